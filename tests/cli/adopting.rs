//! `adopt`

use serde_json::{Value, json};

use crate::support::*;

const ADOPT: &str = "adopt a_vm.r --plan-json plan.json";

fn imported(change: Value) -> Sandbox {
    let before = json!({"id": "1", "disk": [{"mode": null}], "motto": null, "size": 1});
    let sandbox = Sandbox::with_state(state_of("a_vm", json!({"attributes": before})));
    let mut whole = json!({
        "actions": ["delete", "create"],
        "before": before,
        "after": {"disk": [{"mode": "Copy"}], "motto": "FAKE-planned", "size": 2},
        "after_unknown": {"id": true},
        "after_sensitive": {"motto": true},
        "replace_paths": [["disk", 0, "mode"], ["motto"]],
    });
    whole.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
    sandbox.write(
        "plan.json",
        json!({"resource_changes": [{"address": "a_vm.r", "change": whole}]}).to_string(),
    );
    sandbox
}

#[test]
fn the_causes_of_the_replacement_are_adopted_masked_and_undone() {
    let sandbox = imported(json!({}));
    let before = sandbox.attributes();
    sandbox.run(&format!("{ADOPT} --dry-run --detailed-exitcode")).exits(2).says("already real");
    sandbox.run(ADOPT).fails("no terminal");
    assert_eq!(sandbox.attributes(), before);
    sandbox.run(&format!("{ADOPT} -y")).ok().says("disk[0].mode = null -> \"Copy\"").never_says("FAKE");
    assert_eq!(
        sandbox.attributes(),
        json!({"id": "1", "disk": [{"mode": "Copy"}], "motto": "FAKE-planned", "size": 1})
    );
    sandbox.run("history").ok().says("adopt");
    sandbox.run("restore -y").ok().never_says("FAKE");
    assert_eq!(sandbox.attributes(), before);
}

#[test]
fn a_named_path_is_adopted_alone() {
    let sandbox = imported(json!({}));
    sandbox.run("adopt a_vm.r size --plan-json plan.json -y").ok();
    assert_eq!(sandbox.attributes(), json!({"id": "1", "disk": [{"mode": null}], "motto": null, "size": 2}));
}

#[test]
fn what_cannot_be_adopted_is_refused() {
    for (arguments, change, message) in [
        ("a_vm.r id", json!({}), "id is known only after the apply"),
        ("a_vm.r", json!({"after_unknown": {"motto": true}}), "motto is known only after the apply"),
        ("a_vm.r sise", json!({}), "did you mean size?"),
        ("a_vm.rr", json!({}), "did you mean a_vm.r?"),
        ("a_vm.r", json!({"replace_paths": []}), "gives no attribute as the cause"),
        ("a_vm.r", json!({"actions": ["delete"], "after": null}), "destroys or forgets"),
    ] {
        let sandbox = imported(change);
        let before = sandbox.contents();
        sandbox.run(&format!("adopt {arguments} --plan-json plan.json -y")).fails(message);
        assert!(sandbox.contents() == before);
    }
    imported(json!({})).run("adopt a_vm.r").fails("needs --plan-json");
}

#[test]
fn a_partial_adoption_says_what_still_replaces_it() {
    imported(json!({}))
        .run("adopt a_vm.r motto --plan-json plan.json --dry-run")
        .ok()
        .says("also replaces it because of disk[0].mode");
}

#[test]
fn what_the_plan_calls_sensitive_is_marked() {
    let sandbox = imported(json!({}));
    sandbox.write(
        STATE,
        state_of("a_vm", json!({"attributes": sandbox.attributes(), "sensitive_attributes": []})),
    );
    sandbox.run(&format!("{ADOPT} -y")).ok();
    let marks = &sandbox.json(STATE)["resources"][0]["instances"][0]["sensitive_attributes"];
    assert_eq!(marks, &json!([[{"type": "get_attr", "value": "motto"}]]));
}

#[test]
fn the_plan_of_another_workspaces_password_is_refused() {
    let sandbox = Sandbox::with_case("random-import-inputs/basic");
    sandbox.write(STATE, sandbox.read(STATE).replace("FAKEpassword0000", "FAKEpassword1111"));
    sandbox
        .run("adopt random_password.p --plan-json plan.json -y")
        .fails("not for this state")
        .never_says("FAKE");
}

#[test]
fn a_dynamic_value_is_adopted_only_with_a_type_that_the_evidence_tells() {
    let adopt = |stored: Value, before: Value, configuration: &str| {
        let sandbox = Sandbox::with_state(state_of(
            "terraform_data",
            json!({"attributes": {"triggers_replace": stored}}),
        ));
        let change = json!({
            "actions": ["delete", "create"], "replace_paths": [["triggers_replace"]],
            "before": {"triggers_replace": before}, "after": {"triggers_replace": ["a"]},
        });
        sandbox.write(
            "plan.json",
            json!({"resource_changes": [{"address": "terraform_data.r", "change": change}]}).to_string(),
        );
        let resource =
            format!("resource \"terraform_data\" \"r\" {{\ntriggers_replace = {configuration}\n}}\n");
        sandbox
            .write("main.tf", resource + "variable \"v\" {\ntype = set(string)\n}\nvariable \"open\" {}\n");
        (
            sandbox.run("adopt terraform_data.r --plan-json plan.json -y"),
            sandbox.attributes()["triggers_replace"]["type"].take(),
        )
    };
    let stored = |value: &str, kind: Value| json!({"value": [value], "type": kind});
    let (list, set, tuple) =
        (json!(["list", "string"]), json!(["set", "string"]), json!(["tuple", ["string"]]));
    assert_eq!(adopt(json!(null), json!(null), "var.v").1, set);
    assert_eq!(adopt(stored("a", tuple.clone()), json!(["a"]), "var.v").1, set);
    adopt(json!(null), json!(null), "var.open").0.fails("does not tell a list from a set");
    adopt(stored("b", list), json!(["b"]), "keys(var.open)").0.fails("does not tell a list from a set");
    adopt(stored("a", tuple), json!(["a"]), "[\"a\"]").0.fails("may differ in type");
}
