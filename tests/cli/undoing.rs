//! `undo`, what the journal records for an audit, and `history --prune`.

use serde_json::{Value, json};

use crate::support::states::state_with;
use crate::support::*;

const SET: &str = "set a.a tags.team new -y --state x --state y --state z";

fn write(sandbox: &Sandbox, name: &str, addresses: &str) {
    let mut state = state_with(addresses);
    for resource in state["resources"].as_array_mut().unwrap() {
        for instance in resource["instances"].as_array_mut().unwrap() {
            instance["attributes"]["tags"] = json!({"team": "old", "size": "small"});
        }
    }
    sandbox.write(name, format!("{state:#}\n"));
}

fn fleet() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["x", "y", "z"] {
        write(&sandbox, name, "a.a a.b");
    }
    sandbox
}

/// Stands for an apply, which sets one value and writes the whole file in its own layout.
fn apply(sandbox: &Sandbox, name: &str, pointer: &str, value: &str) {
    let mut state = sandbox.json(name);
    *state.pointer_mut(&format!("/resources/{pointer}")).unwrap() = value.into();
    state["serial"] = (state["serial"].as_u64().unwrap() + 1).into();
    sandbox.write(name, state.to_string());
}

fn tags(sandbox: &Sandbox, name: &str) -> String {
    let tags = &sandbox.json(name)["resources"][0]["instances"][0]["attributes"]["tags"];
    format!("{} {}", tags["team"].as_str().unwrap(), tags["size"].as_str().unwrap())
}

fn all_tags(sandbox: &Sandbox) -> [String; 3] {
    ["x", "y", "z"].map(|name| tags(sandbox, name))
}

#[test]
fn a_batch_is_undone_resumed_and_redone_and_later_work_is_kept() {
    let sandbox = fleet();
    let original = sandbox.read("x");
    let ran = sandbox.run(SET).ok().never_says("tfstate-fix restore");
    let undo = ran.stdout.lines().last().unwrap().trim();
    apply(&sandbox, "y", "0/instances/0/attributes/tags/size", "large");
    apply(&sandbox, "z", "0/instances/0/attributes/tags/team", "third");
    let before = sandbox.contents();
    sandbox.run("undo --dry-run").exits(1).says(r#"tags.team = "new" -> "old""#);
    assert_eq!(sandbox.contents(), before);

    sandbox.shell(&format!("{undo} -y")).fails("z: what the run changed in a.a has changed again");
    assert_eq!(all_tags(&sandbox), ["old small", "old large", "third small"]);
    assert_eq!(without_serial(&sandbox.read("x")).1, without_serial(&original).1);

    apply(&sandbox, "z", "0/instances/0/attributes/tags/team", "new");
    assert_eq!(sandbox.run("undo -y --format json").ok().statuses(), ["clean", "clean", "patched"]);
    assert_eq!(all_tags(&sandbox), ["old small", "old large", "old small"]);
    sandbox.run("undo 1 -y").ok().says("nothing to undo");

    sandbox.run("undo -y").ok();
    assert_eq!(all_tags(&sandbox), ["new small", "new large", "new small"]);
    sandbox.run("undo 1 -y").ok();
    assert_eq!(all_tags(&sandbox), ["old small", "old large", "old small"]);
    sandbox.run("undo 77").fails("no record of run");
}

#[test]
fn an_old_value_is_not_put_into_an_object_that_was_replaced() {
    let sandbox = fleet();
    sandbox.run(SET).ok();
    apply(&sandbox, "x", "0/instances/0/attributes/id", "another");
    sandbox.run("undo -y").fails("x: what the run changed in a.a");
    assert_eq!(all_tags(&sandbox), ["new small", "old small", "old small"]);
}

#[test]
fn later_work_follows_an_object_back_to_its_old_address() {
    let sandbox = Sandbox::new();
    write(&sandbox, "x", "a.a[0] a.a[1] a.b");
    sandbox.run("mv a.a[*] a.c[$1] --state x -y").ok();
    apply(&sandbox, "x", "1/instances/0/attributes/tags/size", "large");
    sandbox.run("undo -y").ok().says("a.a[0] is moved from a.c[0]");
    assert_eq!(
        (sandbox.listing("x"), tags(&sandbox, "x")),
        (states::listing(&state_with("a.a[0] a.a[1] a.b")), "old large".into())
    );
}

#[test]
fn both_sides_of_a_move_are_undone_or_neither() {
    let sandbox = Sandbox::new();
    write(&sandbox, "x", "a.a a.b");
    let whole = sandbox.listing("x");
    sandbox.run("mv a.a a.a --state x --to-state y.tfstate -y").ok();
    let moved = (sandbox.listing("x"), sandbox.listing("y.tfstate"));
    apply(&sandbox, "x", "0/instances/0/attributes/tags/size", "large");
    apply(&sandbox, "y.tfstate", "0/instances/0/attributes/tags/size", "large");
    let before = sandbox.contents();
    sandbox.run("undo -y").fails("tfstate-fix mv");
    assert_eq!(sandbox.contents(), before);

    apply(&sandbox, "y.tfstate", "0/instances/0/attributes/tags/size", "small");
    sandbox.run("undo -y").ok();
    assert_eq!((sandbox.listing("x"), sandbox.listing("y.tfstate")), (whole, String::new()));
    assert_eq!(sandbox.json("x")["resources"][1]["instances"][0]["attributes"]["tags"]["size"], "large");
    sandbox.run("restore x -y").fails("tfstate-fix undo");
    sandbox.run("undo -y").ok();
    assert_eq!((sandbox.listing("x"), sandbox.listing("y.tfstate")), moved);
}

#[test]
fn a_move_is_not_undone_into_a_source_that_would_not_get_the_object() {
    let sandbox = Sandbox::new();
    write(&sandbox, "x", "a.a a.b");
    sandbox.run("mv a.a a.a --state x --to-state y.tfstate -y").ok();
    sandbox.run("restore x -y --force").ok();
    sandbox.run("rm a.a --state x -y").ok();
    sandbox
        .run("undo 1 -y")
        .fails("y.tfstate: Terraform would forget 1 object, which would then be in no state");
}

#[test]
fn an_object_that_has_gone_on_or_come_back_is_not_recorded_twice() {
    let sandbox = Sandbox::new();
    write(&sandbox, "x", "a.a a.b");
    sandbox.run("mv a.a a.a --state x --to-state y.tfstate -y").ok();
    sandbox.run("mv a.a a.a --state y.tfstate --to-state z.tfstate -y").ok();
    sandbox
        .run("undo 1 -y")
        .fails("a.a would come back, and there is an entry with the same id in z.tfstate");

    write(&sandbox, "x", "a.a a.b");
    sandbox.run("rm a.b --state x -y").ok();
    write(&sandbox, "x", "a.a a.imported");
    apply(&sandbox, "x", "1/instances/0/attributes/tags/size", "large");
    sandbox.refuses(
        "undo -y",
        "these entries have the same id, and the state would have both: a.b and a.imported",
    );
    write(&sandbox, "x", "a.a a.b");
    apply(&sandbox, "x", "1/instances/0/attributes/tags/size", "large");
    let refusal = sandbox.run("undo -y").fails("has changed again").stderr;
    sandbox.shell(&format!("{} -y", refusal.split('`').nth(1).unwrap())).ok();
    assert_eq!(sandbox.json("x")["resources"][1]["instances"][0]["attributes"]["tags"]["size"], "small");
}

#[test]
fn a_key_that_was_a_secret_before_the_run_stays_masked() {
    let (sandbox, mut state) = (Sandbox::new(), state_with("a.k[\"SECRETone111\"] a.b"));
    state["outputs"] = json!({"o": {"value": "SECRETone111", "type": "string", "sensitive": true}});
    sandbox.write("x", state.to_string());
    sandbox.run("rm a.k --state x -y").ok();
    sandbox.write("x", sandbox.read("x").replace("SECRETone111", "SECRETtwo222"));
    sandbox.run("undo -y --format json").ok().says("comes back").never_says("SECRET");
    sandbox.run("history x").ok().never_says("SECRET");
}

#[test]
fn a_run_is_found_through_its_backup_dir_from_another_directory() {
    let sandbox = fleet();
    let report = sandbox.run(&format!("{SET} --backup-dir kept --format json")).ok().json();
    assert!(report["run"]["undo"].as_str().unwrap().ends_with("--backup-dir=kept"));
    assert!(
        report["states"][2]["written"]["backup"]["undo"]
            .as_str()
            .unwrap()
            .starts_with("tfstate-fix restore z")
    );
    sandbox.run("undo -y").fails("--backup-dir");
    sandbox.shell("mkdir -p a/b && cd a/b && tfstate-fix undo 1 -y --backup-dir ../../kept").ok();
    assert_eq!(all_tags(&sandbox), ["old small"; 3]);
    sandbox.run("undo 2 -y --backup-dir kept").ok();
    assert_eq!(all_tags(&sandbox), ["new small"; 3]);
}

#[test]
fn the_journal_has_the_run_the_reason_the_commit_and_the_job() {
    let mut sandbox = fleet();
    let commit = sandbox.shell("git init -q . && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m m && git rev-parse HEAD");
    sandbox.set("CI_JOB_URL", "https://user:hunter2@ci.example.com/jobs/7");
    let run =
        sandbox.shell(&format!("tfstate-fix {SET} --reason 'ticket 12' --format json")).ok().json()["run"]["id"].clone();
    let entry = &sandbox.run("history y --format json").ok().json()["entries"][0];
    let wanted: [Value; 4] =
        [run, "ticket 12".into(), commit.ok().stdout.trim().into(), "https://ci.example.com/jobs/7".into()];
    assert_eq!(["run_id", "reason", "git_commit", "ci_url"].map(|name| entry[name].clone()), wanted);
    sandbox.run("history y").ok().says("Reason: ticket 12");
}

#[test]
fn prune_keeps_the_journal_the_newest_backup_and_those_of_an_unfinished_run() {
    let sandbox = fleet();
    sandbox.run("set a.b tags.team first -y --state x").ok();
    sandbox.run(SET).ok();
    apply(&sandbox, "z", "0/instances/0/attributes/tags/team", "third");
    sandbox.run("undo -y").exits(1);
    for value in ["fourth", "fifth"] {
        sandbox.run(&format!("set a.b tags.team {value} -y --state x")).ok();
    }
    sandbox.run("history x --prune 1day -y").ok().says("No backup is old enough");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let before = sandbox.contents();
    sandbox.run("history x --prune 0s").fails("--auto-approve").says("- 0001-");
    assert_eq!(sandbox.contents(), before);
    sandbox.run("history x --prune 0s -y").ok().says("Deleted 2 backups");
    for ending in [".tfstate.backup", ".tfstate-fix-patch"] {
        let own = sandbox.files_ending(ending).into_iter().filter(|file| file.contains("/x-"));
        assert_eq!(
            Vec::from_iter(own.map(|file| file.rsplit('/').next().unwrap()[..4].to_owned())),
            ["0002", "0003", "0005"]
        );
    }
    assert_eq!(sandbox.run("history x --format json").ok().json()["entries"].as_array().unwrap().len(), 5);
    sandbox.run("restore x --backup 1 -y").fails("has been deleted");
    sandbox.run("restore x -y").ok();
}

#[test]
fn a_run_of_format_1_is_undone() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -R '{}'/. .", repository("testdata/formats/run-1").display())).ok();
    sandbox.run("undo -y --backup-dir backups").ok();
    assert_eq!(tags(&sandbox, "terraform.tfstate"), "old large");
}
