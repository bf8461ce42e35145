//! Generated edits beside real Terraform, which must load every state that we write.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM, Tool};

const DEPENDENCY_STEPS: [&str; 20] = [
    ".a",
    ".b-1",
    "._",
    ".é",
    ".module",
    ".module.m",
    ".data",
    ".ephemeral",
    ".resource",
    ".var",
    ".1a",
    ".0",
    ".",
    "[0]",
    "[\"k.\\\"]\"]",
    "[\"${x}\"]",
    "[k]",
    "[-0]",
    "[1.5]",
    ".a.b",
];
const SOURCE_PARTS: [&str; 11] =
    ["a", "a-b", "A1", "a_b", "a--b", "-a", "terraform-a", "terraform-provider-a", "é", "example.com", "a b"];

fn state() -> Value {
    let instance = json!({"attributes": {"id": "1"}, "dependencies": ["old.one"]});
    serde_json::from_str(&state_of("a_b", instance)).unwrap()
}

/// Terraform passes over some of what it cannot read, so the resource must still be there too.
fn loads(tool: Tool, state: &str) -> bool {
    let ran = tool.run(&Sandbox::with_state(state), "state list -no-color");
    assert!(ran.code == Some(0) || ran.stderr.contains("Failed to load state"), "{}", ran.stderr);
    ran.stdout.contains("a_b.r")
}

fn both_load(state: &str) -> bool {
    loads(TERRAFORM, state) && loads(OPENTOFU, state)
}

/// Has a migration make `edit`, and compares our decision with Terraform's on `edited`. True if we wrote it.
fn agrees(edit: &str, edited: &Value) -> bool {
    let sandbox = Sandbox::with_state(state().to_string());
    sandbox.migration("m", &format!("variable \"v\" {{}}\nedit {{\n{edit}\nset = var.v\n}}"));
    sandbox.write("v.json", json!({"v": edited["new"]}).to_string());
    let ran = sandbox.run("apply -y --migrations fixes --var-file v.json");
    let is_written = ran.stdout.contains("Patched");
    if is_written {
        assert!(both_load(&sandbox.read(STATE)), "we wrote {edit} = {}", edited["new"]);
    } else {
        assert!(!both_load(&edited.to_string()), "we refused {edit} = {}: {}", edited["new"], ran.all());
    }
    is_written
}

fn with(pointer: &str, name: &str, new: Value, stored: Value) -> Value {
    let mut edited = state();
    edited.pointer_mut(pointer).unwrap()[name] = stored;
    edited["new"] = new;
    edited
}

fn assert_both_occur(outcomes: impl Iterator<Item = bool>) {
    let (written, refused): (Vec<_>, Vec<_>) = outcomes.partition(|is_written| *is_written);
    assert!(
        written.len() >= 10 && refused.len() >= 10,
        "{} written, {} refused",
        written.len(),
        refused.len()
    );
}

#[test]
fn a_dependency_is_written_exactly_if_terraform_loads_it() {
    let rng = &mut Rng::with_seed(1);
    assert_both_occur((0..200).map(|round| {
        let steps = String::from_iter((0..rng.usize(1..4)).map(|_| rng.choice(DEPENDENCY_STEPS).unwrap()));
        let address = [format!("module.m{steps}.a.b"), format!("{steps}.b"), steps][round % 3].replacen(
            '.',
            "",
            usize::from(round % 3 > 0),
        );
        agrees(
            "field = dependencies",
            &with("/resources/0/instances/0", "dependencies", json!([address]), json!([address])),
        )
    }));
}

#[test]
fn a_provider_is_written_exactly_if_terraform_loads_it() {
    let rng = &mut Rng::with_seed(2);
    assert_both_occur((0..100).map(|_| {
        let [host, namespace, name] =
            [(); 3].map(|()| if rng.bool() { "a" } else { rng.choice(SOURCE_PARTS).unwrap() });
        let source = format!("{host}/{namespace}/{name}");
        agrees(
            "field = provider",
            &with("/resources/0", "provider", json!(source), json!(format!("provider[\"{source}\"]"))),
        )
    }));
}

#[test]
fn a_field_is_written_exactly_if_terraform_loads_it() {
    let values = [
        json!(true),
        json!(1),
        json!(-1),
        json!(1.5),
        json!("tainted"),
        json!(""),
        json!(["a.b", "c.d"]),
        json!([1]),
        json!({"a": 1}),
    ];
    let names = [
        "status",
        "schema_version",
        "identity",
        "identity_schema_version",
        "dependencies",
        "create_before_destroy",
    ];
    assert_both_occur(names.into_iter().flat_map(|name| {
        values.iter().map(move |value| {
            let edited = with("/resources/0/instances/0", name, value.clone(), value.clone());
            agrees(&format!("field = {name}\nallow_missing = true"), &edited)
        })
    }));
}

/// No edit reaches these, so the check shows in the warning of a restore.
#[test]
fn a_backup_is_called_unloadable_exactly_if_it_is() {
    let (resource, instance) = ("/resources/0", "/resources/0/instances/0");
    let index = |key: Value, kind: &str| json!([[{"type": "index", "value": {"value": key, "type": kind}}]]);
    for (pointer, name, value) in [
        (resource, "module", json!("module.a[\"x\"].module.b[0]")),
        (resource, "module", json!("module.a.b")),
        (resource, "module", json!("module.a[x]")),
        (resource, "provider", json!("module.a.provider.null.alias")),
        (instance, "private", json!("bnVsbA==")),
        (instance, "private", json!("bnVsbA")),
        (instance, "deposed", json!("123")),
        (instance, "index_key", json!(true)),
        (instance, "sensitive_attributes", index(json!(0), "number")),
        (instance, "sensitive_attributes", index(json!("a"), "number")),
        (instance, "sensitive_attributes", json!([[{"type": "splat"}]])),
        (instance, "sensitive_attributes", json!([[{"type": "get_attr", "value": 1}]])),
        (instance, "attributes_flat", json!({"a": 1})),
        (instance, "unknown", json!(1)),
    ] {
        let text = with(pointer, name, Value::Null, value.clone()).to_string();
        let sandbox = Sandbox::with_state(&text);
        sandbox.run("set * id 2 --expect 1 -y").ok();
        let is_called_unloadable = sandbox.run("restore -y").ok().stderr.contains("cannot load this backup");
        for tool in [TERRAFORM, OPENTOFU] {
            assert_eq!(is_called_unloadable, !loads(tool, &text), "{tool:?}: {name} = {value}");
        }
    }
}
