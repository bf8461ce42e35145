//! Secrets in the migrations for provider upgrades.

use serde_json::{Value, json};

use crate::support::*;

const PATCH: &str = "apply -y --include-suspected";

/// A case, with an edit of the instance of the resource that has this name.
fn edited(case: &str, name: &str, edit: impl FnOnce(&mut Value)) -> Sandbox {
    let sandbox = Sandbox::with_case(case);
    let mut state = sandbox.json(STATE);
    let resource = state["resources"].as_array_mut().unwrap().iter_mut().find(|own| own["name"] == name);
    edit(&mut resource.unwrap()["instances"][0]);
    sandbox.write(STATE, format!("{state:#}\n"));
    sandbox
}

fn mark(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"type": "get_attr", "value": name})).collect()
}

#[test]
fn a_value_from_a_marked_list_is_marked_under_its_new_name() {
    let sandbox = edited("aws-security-group-rule/aws6.46.0", "https", |rule| {
        rule["sensitive_attributes"] = json!([mark(&["cidr_blocks"])]);
    });
    sandbox.run(PATCH).ok().never_says("10.1.0.0").never_says("only copy");
    sandbox.run("show aws_vpc_security_group_ingress_rule.https").ok().says("443").never_says("10.1.0.0");
}

#[test]
fn a_release_keeps_its_marks_and_does_not_show_its_rendered_values() {
    let sandbox = edited("helm-rollback/helm3.1.1", "app", |release| {
        release["attributes"]["metadata"]["values"] = json!("{\"dsn\":\"hidden-1\"}");
        release["attributes"]["metadata"]["app_version"] = json!("hidden-2");
        release["sensitive_attributes"] = json!([mark(&["metadata", "app_version"])]);
    });
    sandbox.run("plan --only helm-rollback --out saved").ok().never_says("hidden-");
    assert!(!sandbox.read("saved").contains("hidden-"));
    sandbox.run(PATCH).ok().says("Patched 1 finding");
    sandbox.run("show helm_release.app").ok().says("app_version").never_says("hidden-");
}

#[test]
fn a_retype_that_would_drop_the_id_is_not_made() {
    let sandbox = Sandbox::with_state(state_of("a_old", json!({"attributes": {"id": "1", "name": "n"}})));
    let name = sandbox.json(STATE)["resources"][0]["name"].clone();
    sandbox.write("main.tf", format!("resource \"a_new\" {name} {{}}"));
    sandbox.migration("m", "retype {\nto = \"a_new\"\nkeep = [\"nmae\"]\n}");
    sandbox.run("apply -y --migrations fixes").ok().says("would drop its id").says("0 to patch");
}
