//! Edits in a directory that has the scripted provider installed.

use std::env::consts::EXE_SUFFIX;

use serde_json::{Value, json};

use crate::providers::{SECRET, calls, state};
use crate::stand_in::install;
use crate::support::*;

fn initialised(state: &Value) -> Sandbox {
    let sandbox = crate::providers::sandbox(json!({"protocol": 6}), state);
    install(&sandbox.path(".terraform/providers"), &sandbox.path(""));
    sandbox
}

/// Runs `edit` with an editor that replaces one text by another in each round. Gives what the editor was shown.
fn edit(sandbox: &Sandbox, arguments: &str, rounds: Value) -> (Ran, Vec<String>) {
    sandbox.write("log", "");
    let mut command = sandbox.command(&format!("edit {arguments}"));
    command
        .env("VISUAL", format!("\"{}\" edit", sandbox.path(&format!("bin/terraform{EXE_SUFFIX}")).display()))
        .env("EDITOR", "absent");
    let ran = Ran::of(command.env("STAND_IN_EDITS", rounds.to_string()));
    (ran, sandbox.read("log").lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

pub fn an_entry_that_the_provider_could_no_longer_read_is_refused() {
    let sandbox = initialised(&state("a.one b.refuse"));
    let before = sandbox.read(STATE);
    for arguments in [
        "set fake_a.one name refuse",
        "set fake_a.one (instance).schema_version 2",
        "set fake_a.one name refuse --state terraform.tfstate",
    ] {
        for flag in ["-y", "--dry-run"] {
            sandbox
                .run(&format!("{arguments} {flag}"))
                .fails("could not read fake_a.one after this change")
                .never_says("marker");
        }
    }
    sandbox.migration("break", "edit {\nat = [name]\nwhen = it == \"one\"\nset = \"refuse\"\n}");
    sandbox.run("apply --migrations fixes --only break -y").fails("could not read fake_a.one");
    assert_eq!(sandbox.read(STATE), before);

    // A repair may take several steps, and the way back stays open.
    sandbox.run("set fake_b.refuse size 1 -y").ok().says("still cannot read fake_b.refuse");
    sandbox.run("set fake_b.refuse name mended -y").ok().never_says("warning");
    sandbox.run("undo -y").ok();
    assert_eq!(sandbox.json(STATE)["resources"][1]["instances"][0]["attributes"]["name"], "refuse");
    sandbox
        .run("set fake_a.one name crash -y")
        .ok()
        .says("only a plan can tell whether the provider reads fake_a.one");

    let starts = calls(&sandbox, "start");
    for arguments in ["mv fake_a.one fake_a.two", "taint fake_a.two", "rm fake_a.two"] {
        sandbox.run(&format!("{arguments} -y")).ok();
    }
    assert_eq!(calls(&sandbox, "start"), starts);
}

pub fn an_entry_moves_only_to_a_state_whose_provider_reads_it() {
    let sandbox = initialised(&state("a.one"));
    sandbox.write(&format!("other/{STATE}"), state("gone.x b.two").to_string());
    sandbox
        .run("mv fake_gone.x fake_gone.x --state other --to-state . -y")
        .fails("has no resource type fake_gone");
    sandbox.run("mv fake_b.two fake_b.two --state other --to-state . -y").ok();
    assert_eq!(sandbox.json(&format!("other/{STATE}"))["resources"][0]["name"], "x");
}

pub fn a_provider_that_does_not_match_the_lock_file_is_not_run() {
    let sandbox = initialised(&state("a.one"));
    sandbox.write(".terraform/providers/registry.terraform.io/hashicorp/fake/2.0.0/any_platform/added", "");
    sandbox.run("set fake_a.one name two -y").ok().says("do not match any checksum in the lock file");
    assert_eq!(sandbox.read("calls"), "");
}

pub fn a_null_takes_its_type_from_the_schema() {
    let sandbox = initialised(&state("a.one"));
    for (arguments, error) in [
        ("size big", "a number"),
        ("tags x", "with --json"),
        ("any 5", "allows any type"),
        ("sise 5 --create", "no such attribute"),
    ] {
        sandbox.run(&format!("set fake_a.one {arguments} -y")).fails(error);
    }
    sandbox.run("set fake_a.one size 5 --out saved").ok();
    sandbox.run("apply --plan saved -y").ok();
    sandbox.run("set fake_a.one any --json 5 -y").ok();
    assert_eq!(
        (&sandbox.attributes()["size"], &sandbox.attributes()["any"]),
        (&json!(5), &json!({"value": 5, "type": "number"}))
    );
    sandbox.run("set fake_a.one blob other --dry-run").ok().never_says("marker").never_says("other");
}

pub fn a_value_of_the_wrong_type_is_replaced_by_one_of_the_schemas_type() {
    let mut stored = state("a.one");
    stored["resources"][0]["instances"][0]["attributes"]["size"] = "zz".into();
    let sandbox = initialised(&stored);
    // With --json, the schema would refuse these too.
    for arguments in ["size big", "sise 5 --create"] {
        sandbox
            .run(&format!("set fake_a.one {arguments} -y"))
            .fails("the provider's schema")
            .never_says("--json");
    }
    sandbox.run("set fake_a.one size 8 -y").ok();
    assert_eq!(sandbox.attributes()["size"], 8);
}

pub fn a_new_type_is_the_work_of_the_providers_mover() {
    let mut state = state("a.one a.stuck b.two");
    state["resources"][0]["instances"][0]["sensitive_attributes"] =
        json!([[{"type": "get_attr", "value": "blob"}]]);
    let sandbox = initialised(&state);
    sandbox
        .run("mv fake_a.stuck fake_new.stuck --retype -y")
        .fails("mover refuses it: this one has two parts");
    sandbox.run("mv fake_b.two fake_gone.two --retype -y").fails("has no type fake_gone");
    sandbox.run("mv fake_b.two fake_new.two --retype -y").ok().says("keeps the attributes that fit");
    sandbox
        .run("mv fake_a.one fake_new.one --retype -y")
        .ok()
        .says("with the provider's own mover")
        .never_says("marker");
    let resources = sandbox.json(STATE)["resources"].take();
    let moved = &resources.as_array().unwrap().iter().find(|resource| resource["name"] == "one").unwrap()["instances"]
        [0];
    let expected = json!({"any": null, "blob": null, "id": "moved", "name": SECRET, "rules": null, "size": 7, "tags": null});
    assert_eq!((&moved["attributes"], &moved["private"]), (&expected, &json!("bnVsbA==")));
    assert_eq!(
        moved["sensitive_attributes"],
        json!(["blob", "name"].map(|name| [json!({"type": "get_attr", "value": name})]))
    );
    sandbox.run("undo -y").ok();
    assert_eq!(sandbox.attributes()["blob"], SECRET);
}

pub fn an_editor_sees_no_secret_and_is_opened_again_after_a_mistake() {
    let mut state = state("a.one");
    state["resources"][0]["instances"][0]["attributes"]["rules"] =
        json!([{"host": "a", "blob": "FAKE-first"}]);
    let sandbox = initialised(&state);
    let rounds = json!([
        ["\"size\": null", "\"size\" 5"],
        ["\"size\" 5", "\"sise\": 5"],
        ["\"sise\": 5", "\"size\": 5"],
        ["\"one\"", "\"two\""]
    ]);
    let (ran, shown) = edit(&sandbox, "fake_a.one -y", rounds);
    ran.ok().says("size = null -> 5").never_says("FAKE");
    assert!(shown.len() == 3 && !shown.concat().contains("FAKE"), "{shown:#?}");
    assert!(
        shown[1].contains("ERROR: this is not valid JSON") && shown[2].contains("no such attribute"),
        "{shown:#?}"
    );
    state["resources"][0]["instances"][0]["attributes"]["size"] = 5.into();
    assert_eq!(sandbox.json(STATE)["resources"], state["resources"]);
    assert_eq!(sandbox.files("temp"), ["temp/.keep"]);

    // The same text a second time gives up, and the typing is kept.
    let (ran, shown) = edit(&sandbox, "fake_a.one -y", json!([["\"one\"", "\"refuse\""]]));
    let ran = ran.fails("could not read fake_a.one").never_says("marker");
    assert!(
        shown.len() == 2 && shown[1].contains("could not read") && !shown[1].contains("marker"),
        "{shown:#?}"
    );
    let kept = std::fs::read_to_string(ran.stderr.lines().last().unwrap().trim()).unwrap();
    assert!(kept.contains("\"name\": \"refuse\""), "{kept}");
    edit(&sandbox, "fake_a.one -y", json!([])).0.ok().says("No changes");
    sandbox.run("undo -y").ok();
    assert_eq!(sandbox.attributes()["size"], Value::Null);
}
