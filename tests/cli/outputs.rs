//! Moving, removing and storing outputs, and what the preview of a split says.

use serde_json::{Value, json};

use crate::support::report_schema::misfit;
use crate::support::states::*;
use crate::support::*;

const MONO: &str = "mono/terraform.tfstate";
const NET: &str = "net/terraform.tfstate";
const MOVE: &str = "mv t.vpc t.vpc --state mono --to-state net";

fn text(value: &str) -> Value {
    json!({"value": value, "type": "string"})
}

fn with_outputs(addresses: &str) -> Value {
    let mut state = state_with(addresses);
    let key = json!({"value": SECRET, "type": "string", "sensitive": true});
    state["outputs"] =
        json!({"key": key, "vpc": text("0"), "zones": {"value": ["a"], "type": ["set", "string"]}});
    state
}

/// `mono` has a `db` that depends on its `vpc`, and `net` declares that `vpc` and these outputs.
fn monolith(outputs: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(MONO, format!("{:#}\n", with_outputs("t.vpc t.db<t.vpc t.subnet[0] t.subnet[1]")));
    sandbox.write("mono/main.tf", "resource \"t\" \"db\" {}\n");
    sandbox.write("net/main.tf", format!("resource \"t\" \"vpc\" {{}}\n{outputs}"));
    sandbox
}

fn output(name: &str, value: &str) -> String {
    format!("output \"{name}\" {{\n  value = {value}\n}}\n")
}

fn reading(name: &str, path: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\nbackend = \"local\"\nconfig = {{ path = {path} }}\n}}\n"
    )
}

#[test]
fn outputs_are_renamed_and_removed_and_come_back() {
    let sandbox = Sandbox::with_json(&with_outputs("t.a"));
    let old = sandbox.read(STATE);
    sandbox.run("mv output.* output.old_$1 -y").ok().never_says(SECRET);
    let outputs = &sandbox.json(STATE)["outputs"];
    assert_eq!(
        (&outputs["old_key"]["sensitive"], &outputs["old_zones"]["type"][0]),
        (&json!(true), &json!("set"))
    );
    let ran = sandbox.run("rm output.old_k* t.a -y --format json").ok().never_says(SECRET);
    assert_eq!((misfit(&ran.json()), sandbox.json(STATE)["outputs"].as_object().unwrap().len()), (None, 2));
    sandbox.run("undo -y").ok().never_says(SECRET);
    sandbox.run("mv output.old_* output.$1 -y").ok();
    assert_eq!(without_serial(&sandbox.read(STATE)).1, without_serial(&old).1);
    assert!(
        sandbox
            .files_holding(SECRET)
            .iter()
            .all(|file| file.contains(".tfstate") && !file.ends_with(".json"))
    );
}

#[test]
fn what_cannot_be_done_to_an_output_is_refused() {
    let sandbox = Sandbox::with_json(&with_outputs("t.a"));
    for (command, message) in [
        ("mv output.vpc t.b", "one is an output, and the other is not"),
        ("mv t.a output.a", "one is an output, and the other is not"),
        ("mv output.vpc output.zones", "has output.zones already"),
        ("mv output.vpc output.a.b", "is not the address of an output"),
        ("mv output.vpc output.vpc", "nothing moves"),
        ("mv output.vpc output.b --retype", "are for resources"),
        ("mv output.* output.same", "has output.same already"),
        ("rm output.vpk", "matches no output (did you mean output.vpc?)"),
        ("rm output.vpc --deposed 1", "--deposed is for resources"),
    ] {
        sandbox.refuses(&format!("{command} -y"), message);
    }
    sandbox.refuses("rm output.vpc --print-blocks", "no block can do this");
    // A pattern for resources takes no output.
    sandbox.run("rm * -y").ok();
    assert_eq!(sandbox.json(STATE)["outputs"], with_outputs("")["outputs"]);
}

#[test]
fn any_sequence_of_moves_keeps_each_output_in_exactly_one_state() {
    for seed in 0..4 {
        let (mut random, sandbox) =
            (fastrand::Rng::with_seed(seed), Sandbox::with_json(&with_outputs("t.a")));
        let files = [STATE, "other.tfstate"];
        let all = || {
            let existing = files.iter().filter(|file| sandbox.path(file).exists());
            let of = |file: &&'static str| {
                let outputs = sandbox.json(file)["outputs"].as_object().unwrap().clone();
                Vec::from_iter(outputs.into_iter().map(|(name, stored)| (stored.to_string(), name, *file)))
            };
            let mut all = Vec::from_iter(existing.flat_map(of));
            all.sort();
            all
        };
        let stored = || Vec::from_iter(all().into_iter().map(|(stored, ..)| stored));
        let first = stored();
        for _ in 0..8 {
            let ((_, name, from), to) = (random.choice(all()).unwrap(), random.choice(files).unwrap());
            let flag = if from == to { String::new() } else { format!("--to-state {to}") };
            sandbox
                .run(&format!("mv output.{name} output.o{} --state {from} {flag} -y", random.u8(..3)))
                .never_says(SECRET);
            assert_eq!(stored(), first, "seed {seed}");
        }
    }
}

#[test]
fn a_move_stores_what_the_moved_entries_determine_and_says_what_it_cannot() {
    let declared = [
        output("vpc", "t.vpc.id"),
        output("name", "\"net-${terraform.workspace}\""),
        output("by_variable", "\"${t.vpc.id}-${var.suffix}\""),
        output("zones", "cidrsubnets(t.vpc.id, 4)"),
        output("subnets", "t.subnet[*].id"),
        "variable \"suffix\" {\ndefault = \"a\"\n}\nresource \"t\" \"subnet\" {\ncount = 2\n}\n".into(),
    ];
    let sandbox = monolith(&declared.concat());
    sandbox.run(&format!("{MOVE} --out saved.json")).ok();
    sandbox
        .run("apply --plan saved.json -y")
        .ok()
        .says("output.by_variable is not stored until the next apply, because it depends on var.suffix")
        .says("`cidrsubnets` in it. If mono/terraform.tfstate has the right value under that name, move output.zones too");
    assert_eq!(sandbox.json(NET)["outputs"], json!({"name": text("net-default"), "vpc": text("0")}));

    sandbox
        .run("mv t.subnet[0] t.subnet[0] --state mono --to-state net -y")
        .ok()
        .says("not have exactly the instances");
    sandbox.run("mv t.subnet[1] t.subnet[1] --state mono --to-state net/terraform.tfstate -y").ok();
    assert_eq!(
        sandbox.json(NET)["outputs"]["subnets"],
        json!({"value": ["2", "3"], "type": ["tuple", ["string", "string"]]})
    );
    sandbox.run("undo -y").ok();
    assert_eq!(sandbox.json(NET)["outputs"]["subnets"], Value::Null);
}

#[test]
fn a_secret_is_stored_only_in_a_sensitive_output() {
    let sandbox =
        monolith(&(output("open", "t.vpc.password") + &output("closed", "t.vpc.password\nsensitive = true")));
    let mut state = sandbox.json(MONO);
    state["resources"][0]["instances"][0]["attributes"]["password"] = SECRET.into();
    sandbox.write(MONO, state.to_string());
    sandbox
        .run(&format!("{MOVE} -y"))
        .ok()
        .never_says(SECRET)
        .says("holds a secret and is not declared as sensitive");
    assert_eq!(
        sandbox.json(NET)["outputs"],
        json!({"closed": {"value": SECRET, "type": "string", "sensitive": true}})
    );
}

#[test]
fn the_source_stores_the_output_that_what_leaves_will_read() {
    let sandbox = monolith("");
    sandbox.write(
        "mono/main.tf",
        format!("resource \"t\" \"vpc\" {{}}\n{}{}", output("vpc_id", "t.vpc.id"), output("unrelated", "1")),
    );
    sandbox.run("mv t.db t.db --state mono --to-state data.tfstate -y").ok();
    let outputs = &sandbox.json(MONO)["outputs"];
    assert_eq!((&outputs["vpc_id"], &outputs["unrelated"]), (&text("0"), &Value::Null));
}

#[test]
fn the_preview_prints_the_blocks_for_references_that_cross() {
    let sandbox = monolith("");
    sandbox.write(
        "mono/main.tf",
        "resource \"t\" \"vpc\" {\nzone = t.subnet[count.index].zone\n}\nresource \"t\" \"subnet\" {}\nlocals {\nvpc = t.vpc.id\n}\n\
         resource \"t\" \"db\" {\nnetwork {\nid = \"${local.vpc}\"\n}\ndepends_on = [t.vpc]\n}\n",
    );
    let command = "mv t.vpc t.main --state mono --to-state net --dry-run";
    insta::assert_snapshot!(sandbox.run(command).ok().stdout);
    assert_eq!(misfit(&sandbox.run(&format!("{command} --format json")).ok().json()), None);
    sandbox.run(&format!("{command} --format markdown")).ok().says("```hcl output \"t_main_id\" {");
}

#[test]
fn the_readers_of_an_output_that_leaves_are_named() {
    let sandbox = monolith(&output("vpc", "t.vpc.id"));
    let uses = |name: &str| {
        format!("resource \"t\" \"a\" {{\nx = data.terraform_remote_state.up.outputs.{name}\n}}\n")
    };
    for (root, path, name) in [
        ("teams/web", "\"../../${var.from}/terraform.tfstate\"", "vpc"),
        ("other_output", "\"../mono/terraform.tfstate\"", "zones"),
        ("other_state", "\"../web/terraform.tfstate\"", "vpc"),
        ("unsure", "file(\"path\")", "vpc"),
    ] {
        sandbox
            .write(&format!("{root}/main.tf"), reading("up", path) + &uses(name) + "variable \"from\" {}\n");
        sandbox.write(&format!("{root}/terraform.tfvars"), "from = \"mono\"\n");
        sandbox.write(&format!("{root}/{STATE}"), state_with("t.a").to_string());
    }
    let named = "It is read by teams/web (data.terraform_remote_state.up). It may be read by unsure (";
    sandbox.run("rm output.vpc --state mono --dry-run").ok().says(named).never_says("other_");
    sandbox
        .run(&format!("{MOVE} --dry-run"))
        .ok()
        .says(&format!("output.vpc leaves this state with its next apply. {named}"));

    // The last apply has stored what only Terraform can work out.
    let mut state = state_with("data.terraform_remote_state.up");
    state["resources"][0]["instances"][0]["attributes"] =
        json!({"backend": "local", "config": {"path": "../mono/terraform.tfstate"}});
    sandbox.write(&format!("unsure/{STATE}"), state.to_string());
    sandbox.shell("git init -q .").ok();
    let from_within = Ran::of(sandbox.command("rm output.vpc --dry-run").current_dir(sandbox.path("mono")));
    from_within.ok().says("(data.terraform_remote_state.up), ../unsure (data").never_says("may be read");
}

#[test]
fn what_is_computed_from_a_secret_is_neither_shown_nor_stored_in_the_open() {
    let forms = [
        "lower(t.vpc.password)",
        "split(\"-\", t.vpc.password)[1]",
        "{ (upper(t.vpc.password)) = 1 }",
        "local.again",
    ];
    let declared = forms.iter().enumerate().map(|(number, value)| output(&format!("o{number}"), value));
    let locals = "locals {\nagain = \"x${replace(upper(t.vpc.password), \"-\", \"\")}\"\n}\n";
    let sandbox = monolith(&(String::from_iter(declared) + locals + &output("id", "upper(t.vpc.id)")));
    let mut state = sandbox.json(MONO);
    state["resources"][0]["instances"][0]["attributes"]["password"] = "FAKE-Hunter-Two".into();
    sandbox.write(MONO, state.to_string());
    sandbox.write("mono/main.tf", "resource \"t\" \"db\" {\npassword = t.vpc.password\n}\n");
    let ran = sandbox
        .run(&format!("{MOVE} -y"))
        .ok()
        .says("t.vpc.password becomes sensitive(data.")
        .says("sensitive = true");
    assert!(!ran.all().to_lowercase().contains("hunter"), "{}", ran.all());
    assert_eq!(sandbox.json(NET)["outputs"], json!({"id": text("0")}));
}

#[test]
fn a_use_of_all_outputs_reads_each_of_them() {
    let sandbox = monolith("");
    let all = "data.terraform_remote_state.up.outputs";
    for (root, uses) in [
        ("by_lookup", output("a", &format!("lookup({all}, \"vpc\", \"\")"))),
        ("by_passing", format!("locals {{\nup = {all}\n}}\n") + &output("a", "local.up")),
        ("not_by_local", format!("locals {{\nup = {all}\n}}\n") + &output("a", "local.up.zones")),
        ("not_by_settings", output("a", "data.terraform_remote_state.up.config.path")),
    ] {
        sandbox.write(&format!("{root}/main.tf"), reading("up", "\"../mono/terraform.tfstate\"") + &uses);
        sandbox.write(&format!("{root}/{STATE}"), state_with("t.a").to_string());
    }
    sandbox
        .run("rm output.vpc --state mono --dry-run")
        .ok()
        .says("by_lookup (")
        .says("by_passing (")
        .never_says("not_by");
}

#[test]
fn the_preview_says_what_else_a_split_takes() {
    let sandbox = monolith("");
    sandbox.write(
        "mono/main.tf",
        "resource \"t\" \"db\" {\nall = t.subnet[*].id\none = t.subnet[count.index].id\nvpc = t.vpc.id\n}\n",
    );
    for (workspace, addresses) in [("test", "t.subnet[0]"), ("done", "t.db")] {
        sandbox.write(
            &format!("mono/terraform.tfstate.d/{workspace}/{STATE}"),
            state_with(addresses).to_string(),
        );
    }
    sandbox
        .run("mv t.subnet t.subnet --state mono --workspace default --to-state net --dry-run")
        .ok()
        .says("t.subnet[*].id becomes data.terraform_remote_state.net.outputs.t_subnet_id #")
        .says("t.subnet[KEY].id becomes data.terraform_remote_state.net.outputs.t_subnet_id_2[KEY]")
        .says("what you take out of the configuration: workspace test of mono")
        .never_says("workspace done");
    let into_module = "mv t.vpc module.net.t.this --state mono --to-state net --dry-run";
    sandbox.run(into_module).ok().says("No blocks are printed for the references of t.vpc");
}

#[test]
fn the_preview_of_a_split_names_a_workspace_that_it_cannot_read() {
    let sandbox = monolith("");
    let whole = state_with("t.vpc").to_string();
    sandbox.write(&format!("mono/terraform.tfstate.d/unused/{STATE}"), "");
    let split = "mv t.vpc t.vpc --state mono --workspace default --to-state net --dry-run";
    sandbox.run(split).ok().never_says("other states");
    sandbox.write(&format!("mono/terraform.tfstate.d/cut/{STATE}"), &whole[..whole.len() / 2]);
    let ran = sandbox.run(split).ok().says("not checked: whether other states of mono need the same move");
    ran.says("cut").never_says("unused");
}

#[test]
fn a_split_takes_one_workspace_and_its_undo_speaks_of_the_configuration() {
    let sandbox = monolith("");
    sandbox.write(&format!("mono/terraform.tfstate.d/test/{STATE}"), state_with("t.vpc").to_string());
    let split = "mv t.vpc t.vpc --state mono --to-state net -y";
    sandbox.refuses(&format!("{split} --all-workspaces"), "Move one workspace at a time");
    sandbox
        .run(&format!("{split} --workspace test --to-workspace default"))
        .ok()
        .says("take out of the configuration: workspace default of mono");
    sandbox.run("undo -y").ok().says("change it back before the next apply");
    sandbox.run("taint t.vpc --state mono -y").ok();
    sandbox.run("undo -y").ok().never_says("change it back");
}
