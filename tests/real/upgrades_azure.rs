//! The migrations for azurerm's renamed types, with the real provider against a stand-in for Azure.

use serde_json::json;

use crate::azure_mock::Azure;
use crate::support::{STATE, fixture};
use crate::workdir::{Workdir, resource};

#[test]
fn renamed_types_are_kept_and_a_lower_cased_id_is_recased() {
    let mut workdir = Workdir::of_upgrade("azurerm", "azurerm-4.74.0");
    let _azure = Azure::serve(&mut workdir.sandbox);
    workdir.terraform("apply -auto-approve").ok();

    // As azurerm 3 stored it.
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

#[test]
fn what_is_written_for_an_older_provider_is_upgraded_by_a_newer_one() {
    let mut workdir = Workdir::of_upgrade("azurerm", "azurerm-4.74.0");
    let _azure = Azure::serve(&mut workdir.sandbox);
    workdir.terraform("apply -auto-approve").ok();
    workdir.use_new_types("azurerm");
    workdir.patch("--provider-version azurerm=3.87.0");
    let stored = resource(&mut workdir.sandbox.json(STATE), "web").take();
    assert_eq!(stored["type"], "azurerm_service_plan");
    assert_eq!(stored["instances"][0]["schema_version"], 0);
    workdir.patch("");
    workdir.plans_no_change();

    // The stand-in has no apps, so their upgrade is seen in a plan that does not refresh.
    let case = "migrations/azurerm-web-and-function-apps/made-up";
    workdir.sandbox.write("apps/main.tf", fixture(&format!("{case}/main.tf")));
    workdir.sandbox.write("apps/terraform.tfstate", fixture(&format!("{case}/broken.tfstate")));
    assert_eq!(workdir.patch("apps --include-suspected").len(), 2);
    let apps = workdir.sandbox.read("apps/terraform.tfstate");
    assert!(apps.contains("serverfarms") && !apps.contains("serverFarms"));
    workdir.sandbox.write(STATE, apps);
    workdir
        .terraform("plan -destroy -refresh=false -no-color")
        .ok()
        .says("azurerm_linux_web_app.shop")
        .says("serverFarms");
}
