//! Work in which two numbers grow together, so that comparing each with each would show.

use crate::support::states::{NULL_PROVIDER, state_with};
use serde_json::{Value, json};

use crate::support::{STATE, Sandbox};

/// Some work of a size N.
pub struct Workload {
    pub name: &'static str,
    /// The smaller N.
    pub size: usize,
    /// Writes the files for an N.
    pub prepare: fn(&Sandbox, usize),
    pub arguments: &'static str,
    /// What the report must say, with `N` for that number.
    pub expected: &'static str,
}

const PLAN: &str = "plan --migrations fixes";

pub const ALL: [Workload; 9] = [
    Workload {
        name: "`mv` with a wildcard over N resources that depend on each other",
        size: 1000,
        prepare: write_chain,
        arguments: "mv 'null_resource.old_*' 'null_resource.new_$1' --dry-run",
        expected: "N changes",
    },
    Workload {
        name: "`run` of a file with N `mv` actions",
        size: 1000,
        prepare: write_chain,
        arguments: "run renames.hcl --dry-run",
        expected: "N changes",
    },
    Workload {
        name: "N strings in a sensitive output, and N findings",
        size: 400,
        prepare: |sandbox, size| {
            let value = Value::from_iter((0..size).map(secret));
            write_state(
                sandbox,
                "a_b",
                size,
                json!({"o": {"value": value, "type": ["list", "string"], "sensitive": true}}),
            );
        },
        arguments: PLAN,
        expected: "N to patch",
    },
    Workload {
        name: "`set --save-as` over N instances with a password each",
        size: 400,
        prepare: |sandbox, size| write_state(sandbox, "a_b", size, json!({})),
        arguments: "set '*' note another --dry-run --save-as saved --migrations saved",
        expected: "Plan: N changes",
    },
    Workload {
        name: "N kubernetes renames beside N `moved` blocks",
        size: 250,
        prepare: |sandbox, size| {
            write_state(sandbox, "kubernetes_service", size, json!({}));
            let blocks =
                "resource \"kubernetes_service_v1\" \"rN\" {}\nmoved {\nfrom = a_b.oldN\nto = a_b.newN\n}\n";
            sandbox.write("main.tf", repeated(blocks, size));
        },
        arguments: "plan",
        expected: "N to patch",
    },
    Workload {
        name: "N findings, and N resources in one `.tf` file",
        size: 700,
        prepare: |sandbox, size| {
            write_state(sandbox, "a_b", size, json!({}));
            sandbox.write("main.tf", repeated("resource \"a_b\" \"rN\" {\n  note = \"the new note\"\n  tags = {\n    a = \"b\"\n  }\n}\n\n", size));
        },
        arguments: PLAN,
        expected: "N to patch",
    },
    Workload {
        name: "N findings in a resource and a module with `for_each`, with a plan",
        size: 400,
        prepare: write_for_each,
        arguments: "plan --migrations fixes --plan-json plan.json",
        expected: "N to patch",
    },
    Workload {
        name: "N sensitive marks in one instance",
        size: 1000,
        prepare: |sandbox, size| {
            let mark = |index| json!([{"type": "get_attr", "value": "list"}, {"type": "index", "value": {"value": index, "type": "number"}}]);
            let attributes = json!({"list": Value::from_iter((0..size).map(secret)), "note": "the old note"});
            let instance = json!({"attributes": attributes, "sensitive_attributes": Value::from_iter((0..size).map(mark))});
            sandbox.write(STATE, crate::support::state_of("a_b", instance));
        },
        arguments: PLAN,
        expected: "1 to patch",
    },
    Workload {
        name: "N `ignore` blocks and N findings",
        size: 500,
        prepare: |sandbox, size| {
            write_state(sandbox, "a_b", size, json!({}));
            sandbox.write(
                ".tfstate-fix.hcl",
                repeated("ignore {\naddress = \"*.rN\"\nreason = \"known\"\n}\n", size),
            );
        },
        arguments: PLAN,
        expected: "(N): known",
    },
];

/// Half of the instances are those of one resource, and half are in the instances of one module.
fn write_for_each(sandbox: &Sandbox, size: usize) {
    let keys = || (0..size / 2).map(|number| format!("k{number}"));
    let attributes = json!({"note": "the old note"});
    let resource = |module: String, instances: Value| {
        json!({
            "module": module, "mode": "managed", "type": "a_b", "name": "r", "provider": "provider.a",
            "instances": instances,
        })
    };
    let own = keys().map(|key| json!({"index_key": key, "attributes": attributes})).collect();
    let called =
        keys().map(|key| resource(format!("module.m[\"{key}\"]"), json!([{"attributes": attributes}])));
    let resources = Value::from_iter(called.chain([resource(String::new(), own)]));
    sandbox.write(STATE, format!("{:#}", json!({"version": 4, "resources": resources})));
    let addresses =
        keys().flat_map(|key| [format!("a_b.r[\"{key}\"]"), format!("module.m[\"{key}\"].a_b.r")]);
    let change = json!({"actions": ["no-op"], "before": attributes, "after": attributes});
    let changes = Value::from_iter(addresses.map(|address| json!({"address": address, "change": change})));
    let notes = Value::from_iter(keys().map(|key| (key, "the new note")));
    sandbox.write(
        "plan.json",
        json!({"variables": {"notes": {"value": notes}}, "resource_changes": changes}).to_string(),
    );
    let body = "{\nfor_each = local.notes\nnote = var.notes[each.key]\n";
    sandbox.write(
        "main.tf",
        format!("variable \"notes\" {{}}\nlocals {{\nnotes = var.notes\n}}\nresource \"a_b\" \"r\" {body}}}\nmodule \"m\" {body}source = \"./m\"\n}}\n"),
    );
    sandbox.write("m/main.tf", "variable \"note\" {}\nresource \"a_b\" \"r\" {\nnote = var.note\n}\n");
    sandbox.migration("m", "edit {\nat = note\nset = config.note\n}");
}

fn secret(number: usize) -> String {
    format!("FAKE-secret-{number:08}")
}

fn repeated(text: &str, size: usize) -> String {
    (0..size).map(|number| text.replace('N', &number.to_string())).collect()
}

fn write_state(sandbox: &Sandbox, kind: &str, size: usize, outputs: Value) {
    let provider =
        format!("provider[\"registry.terraform.io/hashicorp/{}\"]", kind.split('_').next().unwrap());
    let resource = |number| {
        let attributes = json!({"id": format!("default/name-{number}"), "note": "the old note", "password": secret(number)});
        json!({
            "mode": "managed", "type": kind, "name": format!("r{number}"), "provider": provider,
            "instances": [{"attributes": attributes}],
        })
    };
    let state =
        json!({"version": 4, "outputs": outputs, "resources": Value::from_iter((0..size).map(resource))});
    sandbox.write(STATE, format!("{state:#}"));
}

/// A state in which each resource depends on the one before, and a file of actions that renames them all.
pub fn write_chain(sandbox: &Sandbox, size: usize) {
    let resource = |number: usize| {
        let dependencies =
            Vec::from_iter(number.checked_sub(1).map(|before| format!("null_resource.old_{before}")));
        let instance = json!({
            "schema_version": 0, "attributes": {"id": number.to_string(), "triggers": null},
            "dependencies": dependencies,
        });
        json!({
            "mode": "managed", "type": "null_resource", "name": format!("old_{number}"),
            "provider": NULL_PROVIDER, "instances": [instance],
        })
    };
    let mut state = state_with("");
    state["resources"] = (0..size).map(resource).collect();
    sandbox.write(STATE, format!("{state:#}\n"));
    let actions = Value::from_iter(
        (0..size).map(|number| format!("mv null_resource.old_{number} null_resource.new_{number}")),
    );
    sandbox.write(
        "renames.hcl",
        format!("migration \"state\" \"renames\" {{\nskip_plan = true\nactions = {actions}\n}}\n"),
    );
}
