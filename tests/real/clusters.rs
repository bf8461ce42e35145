//! The AKS and GKE migrations, with the real providers against stand-ins for the clouds.

use serde_json::{Value, json};

use crate::azure_mock::{Azure, CLUSTER_ID};
use crate::gke_mock::Gke;
use crate::support::*;
use crate::tools::{TERRAFORM, TERRAFORM_0_11, TERRAFORM_0_12, Tool};

const APPLY: &str = "apply -auto-approve";
const PLAN: &str = "plan -detailed-exitcode";

fn cluster(tool: Tool, provider: &str, variables: &str) -> (Sandbox, Azure) {
    let mut sandbox = Sandbox::new();
    let aks = Azure::serve(&mut sandbox);
    sandbox.write("main.tf", fixture(&format!("providers/azurerm{}.tf", &provider[8..9])));
    sandbox.write("terraform.tfvars", variables);
    tool.init(&sandbox, &[provider]).ok();
    tool.run(&sandbox, APPLY).ok();
    (sandbox, aks)
}

fn import(tool: Tool, sandbox: &Sandbox) {
    std::fs::remove_file(sandbox.path(STATE)).unwrap();
    tool.run(sandbox, &format!("import azurerm_kubernetes_cluster.k8s {CLUSTER_ID}")).ok();
}

#[test]
fn an_imported_cluster_plans_clean_with_its_secret() {
    let (sandbox, _aks) = cluster(TERRAFORM, "azurerm-4.74.0", "");
    import(TERRAFORM, &sandbox);
    TERRAFORM.run(&sandbox, PLAN).exits(2).says("client_secret");
    let ran =
        sandbox.run(&format!("apply -y --format json --var client_secret={SECRET} {}", TERRAFORM.verify()));
    assert_eq!(ran.ok().never_says(SECRET).proofs(), ["gone gone"]);
    TERRAFORM.run(&sandbox, "apply -refresh-only -auto-approve").ok();
    TERRAFORM.run(&sandbox, PLAN).ok();
}

#[test]
fn hash_keys_and_the_secret_are_repaired_for_terraform_0_11() {
    let (sandbox, _aks) = cluster(TERRAFORM_0_11, "azurerm-1.35.0", "");
    import(TERRAFORM_0_11, &sandbox);
    // As azurerm 1.33 stored it, of which there is no build to install.
    sandbox
        .write(STATE, sandbox.read(STATE).replace("service_principal.0.", "service_principal.1873144827."));
    TERRAFORM_0_11.run(&sandbox, PLAN).exits(1).says("panic");
    assert_eq!(sandbox.run("apply -y --format json").ok().findings().len(), 2);
    TERRAFORM_0_11.run(&sandbox, PLAN).exits(2).says("client_secret");
    let ran = sandbox
        .run(&format!("apply -y --format json --var client_secret={SECRET} {}", TERRAFORM_0_11.verify()));
    assert_eq!(ran.ok().proofs(), ["gone gone"]);
    TERRAFORM_0_11.run(&sandbox, "refresh").ok();
    TERRAFORM_0_11.run(&sandbox, PLAN).ok();
}

#[test]
fn an_id_that_the_cloud_does_not_know_is_blocked() {
    let (sandbox, _aks) = cluster(TERRAFORM, "azurerm-4.74.0", "");
    let set = format!("set azurerm_kubernetes_cluster.k8s id {CLUSTER_ID}x -y {}", TERRAFORM.verify());
    sandbox.run(&set).fails("is created a second time");
}

#[test]
fn a_cleared_start_date_is_not_sent() {
    let (sandbox, aks) = cluster(TERRAFORM, "azurerm-4.74.0", "days = [\"Tuesday\"]");
    aks.cloud().today = "2024-01-01";
    sandbox.write("terraform.tfvars", "days = [\"Friday\"]");
    assert!(sandbox.run("plan --format json").ok().findings().is_empty(), "4.74.0 is fixed");
    let ran = sandbox.run("apply -y --format json --provider-version azurerm=3.67.0").ok();
    assert_eq!(ran.findings(), ["aks-stale-start-date confirmed"]);
    aks.server.requests();
    TERRAFORM.run(&sandbox, &format!("{APPLY} -refresh=false")).ok();
    let sent = aks.server.requests().into_iter().rfind(|request| request.method == "PUT").unwrap();
    let window = &serde_json::from_slice::<Value>(&sent.body).unwrap()["properties"]["maintenanceWindow"];
    assert_eq!(
        (&window["schedule"]["weekly"]["dayOfWeek"], window.get("startDate")),
        (&json!("Friday"), None)
    );
}

#[test]
fn phantom_upgrade_settings_return_until_the_cause_is_gone() {
    let (sandbox, aks) = cluster(TERRAFORM, "azurerm-4.74.0", "spot_pools = 1");
    aks.cloud().spot_upgrade_settings = json!({"maxSurge": ""});
    TERRAFORM.run(&sandbox, "apply -refresh-only -auto-approve").ok();
    let verified =
        |command: &str| sandbox.run(&format!("{command} --format json {}", TERRAFORM.verify())).ok().proofs();
    assert_eq!(verified("plan"), ["gone returns"]);
    aks.cloud().spot_upgrade_settings = json!({});
    assert_eq!(verified("apply -y"), ["gone none"]);
    TERRAFORM.run(&sandbox, PLAN).ok();
}

#[test]
fn a_lower_cased_id_stops_the_plan_until_it_is_recased() {
    let (sandbox, _aks) = cluster(TERRAFORM, "azurerm-4.74.0", "spot_pools = 1");
    let own_id = regex::Regex::new(r#"("id": "/subscriptions/[^/]+)/resourceGroups/"#).unwrap();
    sandbox.write(STATE, &*own_id.replace_all(&sandbox.read(STATE), "$1/resourcegroups/"));
    TERRAFORM.run(&sandbox, PLAN).fails("parsing segment");
    assert_eq!(sandbox.run("apply -y --format json").ok().findings(), ["azure-id-casing confirmed"; 2]);
    TERRAFORM.run(&sandbox, PLAN).ok();
}

#[test]
fn a_stored_timeout_stops_the_refresh_until_it_is_the_configured_one() {
    let (sandbox, _aks) = cluster(TERRAFORM, "azurerm-4.74.0", "spot_pools = 1");
    let timeout = "(instance).private.e2bfb730-ecaa-11e6-8f88-34363bc7c4c0.read";
    sandbox.run(&format!("set azurerm_kubernetes_cluster_node_pool.spot {timeout} 1 -y")).ok();
    let priority = "  priority ";
    sandbox.write(
        "main.tf",
        sandbox.read("main.tf").replace(priority, &format!("timeouts {{ read = \"10m\" }}\n{priority}")),
    );
    TERRAFORM.run(&sandbox, PLAN).fails("context deadline exceeded");
    assert_eq!(sandbox.run("apply -y --format json").ok().findings(), ["stored-timeouts confirmed"]);
    TERRAFORM.run(&sandbox, "apply -refresh-only -auto-approve").ok();
}

#[test]
fn a_disabled_routing_block_gets_advice_that_works() {
    let (sandbox, aks) = cluster(TERRAFORM_0_12, "azurerm-1.35.0", "");
    let plain = sandbox.read("main.tf");
    let block = "addon_profile {\nhttp_application_routing {\nenabled = false\n}\n}\nservice_principal {";
    sandbox.write("main.tf", plain.replace("service_principal {", block));
    aks.server.requests();
    TERRAFORM_0_12.run(&sandbox, PLAN).exits(2).says("must be replaced");
    TERRAFORM_0_12.save_plan(&sandbox);
    let plan = "plan --format json --skip legacy-provider-address";
    for evidence in [".", "terraform.tfstate --plan-json plan.json"] {
        let ran = sandbox.run(&format!("{plan} {evidence}")).ok();
        assert_eq!(ran.findings(), ["aks-missing-routing-block confirmed"], "{evidence}");
    }
    sandbox.write("main.tf", plain);
    TERRAFORM_0_12.run(&sandbox, PLAN).ok();
    assert!(sandbox.run(plan).ok().findings().is_empty());
}

#[test]
fn exclusions_in_a_module_are_confirmed_by_the_plan_and_return_until_the_cluster_is_fixed() {
    let mut sandbox = Sandbox::new();
    let gke = Gke::serve(&mut sandbox);
    let call =
        |exclusions| format!("module \"gke\" {{\nsource = \"./gke\"\nexclusions = {{ {exclusions} }}\n}}\n");
    sandbox.write("gke/main.tf", fixture("providers/gke-module.tf"));
    sandbox.write("main.tf", call("kept = 2020, past = 2021, future = 2999"));
    TERRAFORM.init(&sandbox, &["google-3.51.0"]).ok();
    TERRAFORM.run(&sandbox, APPLY).ok();
    sandbox.write("main.tf", call("kept = 2020"));
    TERRAFORM.run(&sandbox, APPLY).ok();
    TERRAFORM.run(&sandbox, "apply -refresh-only -auto-approve").ok();
    TERRAFORM.run(&sandbox, PLAN).exits(2).says("maintenance_exclusion");

    let unproven = sandbox.run("plan --format json").ok().says("gke/main.tf");
    assert_eq!(unproven.findings(), ["gke-leftover-exclusions suspected"]);
    TERRAFORM.save_plan(&sandbox);
    let verified = |command: &str| {
        sandbox.run(&format!("{command} --format json --plan-json plan.json {}", TERRAFORM.verify())).ok()
    };
    let ran = verified("plan").says("future has not expired").never_says("exclusion=kept");
    assert_eq!(
        (ran.findings(), ran.proofs()),
        (vec!["gke-leftover-exclusions confirmed".into()], vec!["gone returns".into()])
    );

    gke.remove_exclusion("past");
    gke.remove_exclusion("future");
    assert_eq!(verified("apply -y").proofs(), ["gone none"]);
    TERRAFORM.run(&sandbox, PLAN).ok();
}
