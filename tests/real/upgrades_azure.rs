//! The migrations for azurerm's renamed types, with the real provider against a stand-in for Azure.

use serde_json::json;

use crate::azure_mock::Azure;
use crate::workdir::{Workdir, resource};

#[test]
fn renamed_types_are_kept_and_a_lower_cased_id_is_recased() {
    let mut workdir = Workdir::of_upgrade("azurerm", "azurerm-4.74.0");
    let _azure = Azure::serve(&mut workdir.sandbox);
    workdir.terraform("apply -auto-approve").ok();

    // As azurerm 3 stored it. No build of that can be installed.
    workdir.edit_state(|state| {
        let rule = resource(state, "office");
        rule["type"] = json!("azurerm_sql_firewall_rule");
        let attributes = rule["instances"][0]["attributes"].as_object_mut().unwrap();
        attributes.remove("server_id");
        attributes.insert("server_name".into(), json!("demo"));
        attributes.insert("resource_group_name".into(), json!("demo-rg"));
    });
    workdir.terraform("plan").fails("no schema available for azurerm_sql_firewall_rule.office");
    assert_eq!(workdir.patch(""), ["azurerm-sql-to-mssql confirmed"]);
    workdir.plans_no_change();

    workdir.use_new_types("azurerm");
    workdir.terraform("plan").ok().says("2 to add, 0 to change, 2 to destroy");
    assert_eq!(workdir.patch(""), ["azurerm-plan-and-static-site confirmed"; 2]);
    workdir.plans_no_change();

    workdir.edit("web", |plan| {
        let id = &mut plan["attributes"]["id"];
        *id = json!(id.as_str().unwrap().to_lowercase());
    });
    workdir.terraform("plan").fails("parsing segment");
    assert_eq!(workdir.patch("--verify"), ["azure-id-casing confirmed"]);
    workdir.plans_no_change();
}
