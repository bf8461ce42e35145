//! Terraform reads the names of a state's fields in any letter case.

use serde_json::json;

use crate::support::states::*;
use crate::support::*;

fn usual() -> String {
    let mut state = state_with("module.m.t.a[0]<t.b t.b t.c");
    let instance = &mut state["resources"][0]["instances"][0];
    instance["status"] = "tainted".into();
    instance["attributes"] =
        json!({"id": "0", "a": "planted-1", "tags": {"Name": "n", "name": "m", "Type": "t"}});
    instance["sensitive_attributes"] = json!([[{"type": "get_attr", "value": "a"}]]);
    state["outputs"] = json!({"Name": {"value": "planted-2", "type": "string", "sensitive": true}});
    format!("{state:#}\n")
}

/// The state with the first field of that name in capitals.
fn with_capitals(text: &str, field: &str) -> String {
    let key = format!("\"{field}\":");
    assert!(text.contains(&key), "{field}");
    text.replacen(&key, &key.to_uppercase(), 1)
}

#[test]
fn every_command_sees_what_terraform_sees_and_drops_nothing() {
    let outcome = |text: String| {
        let sandbox = Sandbox::with_state(text);
        let mut seen = String::new();
        for command in ["list", "show module.m.t.a[0]", "plan"] {
            seen += &sandbox.run(command).ok().never_says("planted").all();
        }
        sandbox.run("show output.Name").fails("is a secret");
        for command in [
            "rm t.b",
            "taint t.c",
            "undo 1",
            "set module.m id x",
            "untaint module.m.*",
            "mv module.m module.n",
        ] {
            sandbox.run(&format!("{command} -y")).ok().never_says("planted");
        }
        assert_eq!(sandbox.read(STATE).matches("\"Name\"").count(), 2);
        seen + &sandbox.read(STATE).to_lowercase()
    };
    let expected = outcome(usual());
    for field in [
        "version",
        "serial",
        "lineage",
        "outputs",
        "sensitive",
        "resources",
        "module",
        "mode",
        "name",
        "provider",
        "instances",
        "index_key",
        "attributes",
        "dependencies",
        "status",
        "sensitive_attributes",
    ] {
        assert_eq!(outcome(with_capitals(&usual(), field)), expected, "{field}");
    }
    assert_eq!(
        outcome(usual().replace("\"value\":", "\"Value\":").replace("\"type\":", "\"tYpe\":")),
        expected
    );
}

#[test]
fn so_it_is_in_a_state_of_version_3() {
    let resource =
        json!({"Type": "t", "Primary": {"ID": "1", "Attributes": {"id": "1", "Name": "n"}, "Tainted": true}});
    let state = json!({"version": 3, "serial": 1, "Modules": [{"Path": ["root", "m"], "Resources": {"t.a": resource}}]});
    Sandbox::with_json(&state).run("show module.m.t.a").ok().says("tainted").says("Name");
}

#[test]
fn a_name_that_is_not_clear_is_refused_and_is_no_damage() {
    for (key, message) in [
        ("\"Instances\": [], \"instances\":", "has that field twice"),
        ("\"instances\": [], \"INSTANCES\":", "has that field twice"),
        ("\"in\u{17f}tances\":", "Write it as \"instances\""),
        ("\"\\u0049nstances\":", "Write it as \"instances\""),
    ] {
        let sandbox = Sandbox::with_state(usual().replacen("\"instances\":", key, 1));
        sandbox.write("terraform.tfstate.backup", usual());
        for command in ["list", "rm t.b -y", "doctor terraform.tfstate --fix --include-suspected -y"] {
            sandbox.refuses(command, message).says("in any letter case");
        }
    }
}
