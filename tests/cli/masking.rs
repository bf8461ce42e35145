//! Every command masks all that `show` masks.

use serde_json::{Value, json};

use crate::support::states::*;
use crate::support::*;

/// A state whose secrets end in `version`. `t.copy` has a copy of each, under names that say nothing.
fn state(version: u8) -> Value {
    let mark = |name: &str| json!([[{"type": "get_attr", "value": name}]]);
    let secret = |name: &str| format!("planted-{name}-{version}");
    let mut state = state_with("t.marked t.named t.flat by_schema.r t.copy t.pin");
    let instances = [
        json!({"attributes": {"id": "0", "a": {"b": secret("marked")}}, "sensitive_attributes": mark("a")}),
        json!({"attributes": {"id": "1", "env": [{"name": "DB_TOKEN", "value": secret("named")}]}}),
        json!({"attributes_flat": {"id": "2", "password": secret("flat")}}),
        json!({"attributes": {"id": "3", "block": [{"blob": secret("schema")}]}}),
        json!({"attributes": {
            "id": "4", "open": format!("open-{version}"), "marked": format!("login {}", secret("marked")),
            "named": secret("named"), "flat": secret("flat"), "schema": secret("schema"), "output": secret("output"),
        }, "sensitive_attributes": []}),
        json!({
            "attributes": {"id": "pin", "input": format!("Zq{version}"), "output": format!("Zq{version}")},
            "sensitive_attributes": mark("input"),
        }),
    ];
    for (number, instance) in instances.into_iter().enumerate() {
        state["resources"][number]["instances"] = json!([instance]);
    }
    state["outputs"] = json!({"db_password": {"value": secret("output"), "type": "string"}});
    state
}

/// The state, an older copy, and a schema as an earlier run has cached it.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::with_json(&state(2));
    sandbox.write("old.tfstate", format!("{:#}\n", state(1)));
    let provider = "registry.terraform.io/hashicorp/null";
    sandbox.write(
        ".terraform.lock.hcl",
        format!("provider \"{provider}\" {{\nversion = \"1.0.0\"\nhashes = [\"h\"]\n}}\n"),
    );
    let block = json!({"attributes": {"blob": {"type": "string", "sensitive": true}}});
    let schema = json!({"block": {"block_types": {"block": {"nesting_mode": "list", "block": block}}}});
    let schemas = json!({"provider_schemas": {provider: {"resource_schemas": {"by_schema": schema}}}});
    let build = sandbox.shell(&format!("printf %s '{provider} 1.0.0 [\"h\"]' | sha256sum")).ok().stdout;
    sandbox.write(&format!("cache/tfstate-fix/schemas-1/{}.0", &build[..64]), schemas.to_string());
    sandbox.set("XDG_CACHE_HOME", sandbox.path("cache").display());
    sandbox
}

#[test]
fn no_command_prints_a_copy_of_a_secret() {
    let copy = |version| state(version)["resources"][4]["instances"][0]["attributes"].take();
    let change = json!({"actions": ["update"], "before": copy(2), "after": copy(1)});
    let names = ["marked", "named", "flat", "schema", "output"];
    let each = |command: &str| Vec::from_iter(names.map(|name| command.replace("NAME", name)));
    let one = |command: &str| vec![command.to_owned()];
    for commands in [
        one("show t.copy"),
        one("show t.pin"),
        one("show by_schema.r"),
        each("list --select NAME"),
        one("diff old.tfstate ."),
        one("diff . old.tfstate --format markdown"),
        one("diff old.tfstate terraform.tfstate --format json"),
        one("restore --from old.tfstate --dry-run"),
        one("restore --from old.tfstate --target t.copy --dry-run"),
        each("set t.copy NAME x --dry-run"),
        each("unset t.copy NAME --dry-run"),
        each("set t.copy open planted-NAME-2 --dry-run"),
        each("adopt t.copy NAME --plan-json plan.json --dry-run"),
        one("set t.pin output x --dry-run"),
        one("set by_schema.r block[0].blob x --dry-run"),
        one("run actions.hcl --dry-run"),
        one("plan --migrations fixes --only m --out saved"),
        vec!["apply -y --migrations fixes --only m".into(), "undo -y".into(), "restore -y".into()],
    ] {
        let sandbox = sandbox();
        sandbox.write(
            "plan.json",
            json!({"resource_changes": [{"address": "t.copy", "change": change}]}).to_string(),
        );
        let actions = json!(each("set t.copy NAME x"));
        sandbox.write(
            "actions.hcl",
            format!("migration \"state\" \"m\" {{\nskip_plan = true\nactions = {actions}\n}}"),
        );
        sandbox.migration("m", &format!("edit {{\nat = [{}]\nset = \"x\"\n}}", names.join(", ")));
        for command in commands {
            let printed = sandbox.run(&command).ok().all();
            assert!(
                printed.contains("(sensitive value)") || printed.contains("(value hidden)"),
                "{command}:\n{printed}"
            );
            assert!(!printed.contains("planted") && !printed.contains("Zq"), "{command}:\n{printed}");
        }
        assert!(!sandbox.path("saved").exists() || !sandbox.read("saved").contains("planted"));
    }
}

#[test]
fn a_value_that_is_no_copy_is_still_shown() {
    let sandbox = sandbox();
    sandbox.run("diff old.tfstate .").ok().says("open-2");
    sandbox.run("set t.copy open Zq2 --dry-run").ok().says("open-2").says("Zq2");
}

#[test]
fn a_short_secret_that_only_one_side_has_is_masked_in_its_copy() {
    let (sandbox, mut old) = (sandbox(), state(2));
    old["resources"][5]["instances"][0]["attributes"] = json!({"id": "pin", "input": null, "output": null});
    sandbox.write("old.tfstate", old.to_string());
    for command in ["diff old.tfstate .", "diff . old.tfstate"] {
        sandbox.run(command).ok().says("output").never_says("Zq");
    }
}

#[test]
fn an_instance_key_that_copies_the_secret_of_another_instance_is_masked() {
    let mut state = state_with("t.a t.b[\"planted-key\"]");
    state["resources"][0]["instances"][0]["attributes"]["password"] = "planted-key".into();
    let sandbox = Sandbox::with_json(&state);
    for command in
        ["list", "taint t.b[*] -y", "mv t.b t.c -y", "set t.c id x -y", "rm t.c -y", "undo -y", "history"]
    {
        sandbox.run(command).ok().never_says("planted");
    }
}
