//! What a change of type must not leak, lose or promise.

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

#[test]
fn a_retype_to_a_type_that_the_provider_lacks_is_not_made() {
    let sandbox = Sandbox::with_case("aws-security-group-rule/aws6.46.0");
    let with_types = |types: &[&str]| {
        let schemas = Value::from_iter(types.iter().map(|name| (*name, json!({"version": 9, "block": {}}))));
        let provider = json!({"registry.terraform.io/hashicorp/aws": {"resource_schemas": schemas}});
        sandbox
            .write("schema.json", json!({"format_version": "1.0", "provider_schemas": provider}).to_string());
        sandbox
            .run("plan --include-suspected --schema-json schema.json --target aws_security_group_rule.https")
            .ok()
    };
    with_types(&["aws_security_group_rule"])
        .says("has no aws_vpc_security_group_ingress_rule")
        .says("0 to patch");
    with_types(&["aws_security_group_rule", "aws_vpc_security_group_ingress_rule"]).says("1 to patch");
}

#[test]
fn instances_with_a_value_are_counted_over_the_state_without_deposed_objects() {
    let mut state: Value = serde_json::from_str(&state_of("a_b", json!({}))).unwrap();
    let object = |key: u8, name: &str| json!({"index_key": key, "attributes": {"name": name, "count": 0}});
    let mut deposed = object(2, "y");
    deposed["deposed"] = json!("00000001");
    state["resources"][0]["instances"] = json!([object(0, "x"), object(1, "x"), object(2, "y"), deposed]);
    let sandbox = Sandbox::with_state(state.to_string());
    sandbox.migration("m", "edit {\nat = count\nset = count_stored(resource.type, \"name\", self.name)\n}");
    sandbox.run("apply -y --migrations fixes").ok();
    assert_eq!(sandbox.run("list --select count").ok().stdout, "a_b.r[0]\t2\na_b.r[1]\t2\na_b.r[2]\t1\n");
    sandbox.migration("m", "edit {\nat = count\nset = count_stored(resource.type, \"name\", null)\n}");
    sandbox.run("plan --migrations fixes").fails("`count_stored` takes a type");
}

#[test]
fn the_count_of_a_secret_is_masked_in_a_message() {
    let sandbox =
        Sandbox::with_state(state_of("a_b", json!({"attributes": {"password": "hidden-1", "n": 0}})));
    let because = r#"because = "shared by ${count_stored("a_b", "password", self.password)}""#;
    sandbox.migration("m", &format!("edit {{\nat = n\nset = 1\n}}\nsuspect {{\n{because}\n}}"));
    sandbox
        .run("plan --migrations fixes")
        .ok()
        .says("suspected")
        .never_says("shared by 0")
        .never_says("hidden-1");
}
