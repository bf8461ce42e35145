//! What some migrations do beyond their cases, which `tests/migrations.rs` runs.

use serde_json::json;

use crate::support::*;
use crate::terminal::Terminal;

const DROP_EDGE: &str = "--var drop_edge=null_resource.a,null_resource.b";

#[test]
fn missing_evidence_is_asked_for_once_and_stops_a_named_migration() {
    for (id, flag) in [
        ("random-import-inputs", "--plan-json"),
        ("random-pet-separator", "--plan-json"),
        ("eks-bootstrap-addons", "--plan-json"),
        ("undecodable-identity", "--schema-json"),
    ] {
        let sandbox = Sandbox::with_case(&format!("{id}/basic"));
        let ran =
            sandbox.run("plan . broken.tfstate --detailed-exitcode").ok().says(&format!("{id} may apply"));
        assert_eq!(ran.all().matches(flag).count(), 1, "{id}");
        sandbox.run(&format!("apply -y --only {id}")).fails(flag);
    }
}

#[test]
fn a_legacy_address_needs_a_lock_file_or_its_name() {
    let sandbox = Sandbox::with_fixture("migrations/legacy-provider-address/basic/broken.tfstate");
    sandbox.run("apply -y --include-suspected").ok().says("No findings");
    sandbox.write(
        "main.tf",
        "terraform {\nrequired_providers {\nnull = { source = \"hashicorp/null\" }\n}\n}\n",
    );
    let ran = sandbox.run("apply -y --include-suspected").ok().says("0 to patch, 1 left");
    ran.says("`--only legacy-provider-address` would patch it");
    sandbox.run("apply -y --only legacy-provider-address").ok();
    assert_eq!(sandbox.read(STATE), fixture("migrations/legacy-provider-address/basic/repaired.tfstate"));

    let foreign = fixture("migrations/legacy-provider-address/basic/broken.tfstate")
        .replace("provider.null", "provider.acme");
    Sandbox::with_state(foreign)
        .run("apply -y --only legacy-provider-address")
        .fails("whose provider acme is");
}

#[test]
fn a_named_legacy_address_survives_a_saved_plan_and_asks_for_no_input() {
    let broken = fixture("migrations/legacy-provider-address/basic/broken.tfstate");
    let sandbox = Sandbox::with_state(&broken);
    sandbox.run("plan --only legacy-provider-address --out saved").ok();
    sandbox.run("apply -y --plan saved").ok().says("Patched");
    sandbox.write(STATE, broken.replace("provider.null", "provider.acme"));
    sandbox.run("plan --only legacy-provider-address").says("(not known)").never_says("needs an input");
}

#[test]
fn a_state_of_version_3_beside_a_lock_file_gets_advice() {
    let resource = json!({"type": "null_resource", "provider": "provider.null", "primary": {"id": "1", "attributes": {}}});
    let state =
        json!({"version": 3, "modules": [{"path": ["root"], "resources": {"null_resource.a": resource}}]});
    let sandbox = Sandbox::with_state(state.to_string());
    sandbox.run("plan").ok().says("No findings");
    sandbox.write(
        ".terraform.lock.hcl",
        fixture("migrations/legacy-provider-address/basic/.terraform.lock.hcl"),
    );
    sandbox.migration("m", "edit {\nfield = provider\nset = \"acme/null\"\n}");
    let ran = sandbox
        .run("apply -y --format json --migrations fixes")
        .ok()
        .says("with Terraform 0.12")
        .says("Effect: advice");
    assert_eq!(
        (ran.findings(), sandbox.json(STATE)),
        (vec!["legacy-provider-address confirmed".into()], state)
    );
}

#[test]
fn types_wait_for_the_configuration_to_be_renamed() {
    let sandbox = Sandbox::with_case("kubernetes-v1-types/basic");
    assert_eq!(
        sandbox.run("plan broken.tfstate --plan-json plan.json --format json").ok().findings().len(),
        3
    );
    sandbox.write("main.tf", sandbox.read("main.tf").replace("_v1", ""));
    sandbox.run("apply -y --only kubernetes-v1-types").ok().says("No findings");
}

#[test]
fn copies_that_differ_are_both_kept() {
    let broken =
        fixture("migrations/duplicate-instance/basic/broken.tfstate").replacen("3644823459444606626", "1", 1);
    let sandbox = Sandbox::with_state(&broken);
    sandbox.run("apply -y --detailed-exitcode").exits(2).says("lines 14 and 24").says("the copies differ");
    assert_eq!(sandbox.read(STATE), broken);
}

#[test]
fn the_edge_of_a_cycle_is_the_users_choice() {
    let sandbox = Sandbox::with_case("dependency-cycle/basic");
    for flags in ["apply -y", "apply -y --var drop_edge=null_resource.a,null_resource.c", "plan --out saved"]
    {
        sandbox.run(flags).ok().says("0 to patch").says(DROP_EDGE);
    }
    let mut session = Terminal::start(&sandbox, ".");
    session
        .choose("Patch")
        .prompt("drop_edge:")
        .keys(&["\x1b[B", "\r"])
        .choose("Patch")
        .answer("(yes/no)", "yes")
        .finish(0);
    assert_eq!(sandbox.read(STATE), sandbox.read("repaired.tfstate"));
}

#[test]
fn a_team_can_move_a_value_and_change_a_type_and_a_provider() {
    let mark = |name| json!([[{"type": "get_attr", "value": name}]]);
    let sandbox = Sandbox::with_state(state_of(
        "a_b",
        json!({"attributes": {"old": "FAKE-moved"}, "sensitive_attributes": mark("old")}),
    ));
    sandbox.migration("1-move", "edit {\nat = old\nmove_to = new\n}");
    sandbox.migration("2-type", "edit {\nfield = type\nset = \"a_c\"\n}");
    sandbox.migration("3-provider", "edit {\nfield = provider\nset = \"acme/a\"\n}");
    sandbox.run("apply -y --migrations fixes").ok().says("Patched 3 findings").never_says("FAKE");
    let expected =
        state_of("a_c", json!({"attributes": {"new": "FAKE-moved"}, "sensitive_attributes": mark("new")}));
    assert_eq!(
        sandbox.read(STATE),
        expected.replace("hashicorp/", "acme/").replace("\"serial\": 1", "\"serial\": 2")
    );
}

#[test]
fn a_schema_from_opentofu_says_nothing_about_identities() {
    let sandbox = Sandbox::with_case("undecodable-identity/basic");
    sandbox.write("schema.json", sandbox.read("schema.json").replace("terraform.io", "opentofu.org"));
    sandbox.run("plan --schema-json schema.json --only undecodable-identity").ok().says("No findings");
}
