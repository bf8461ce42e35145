//! `run` and the history that tfmigrate keeps in a file. One in a bucket is in the real tests.

use serde_json::{Value, json};

use crate::support::states::state_text;
use crate::support::*;

/// The history of these tests lies in the checkout, so it does not spare a swap its consent.
const RUN: &str = "run -y tfmigrate/1_swap.hcl --agree may-repeat:1_swap.hcl";
const SAVE: &str = "run tfmigrate/1_swap.hcl --out plan --agree may-repeat:1_swap.hcl";
const SWAP: &str = r#"migration "state" "swap" {
  skip_plan = true
  actions   = ["mv t.a t.t", "mv t.b t.a", "mv t.t t.b"]
}
"#;
const ORIGINAL: &str = "t.a=0 t.b=1";
const SWAPPED: &str = "t.a=1 t.b=0";

fn settings(storage: &str) -> String {
    format!("tfmigrate {{\nmigration_dir = \"./tfmigrate\"\nhistory {{\n{storage}\n}}\n}}\n")
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_addresses("t.a t.b");
    sandbox.write("tfmigrate/1_swap.hcl", SWAP);
    sandbox.write(".tfmigrate.hcl", settings("storage \"local\" { path = \"history.json\" }"));
    sandbox
}

fn history_with(file: &str) -> Value {
    json!({"version": 1, "records": {file: {"type": "state", "name": "swap", "applied_at": "2024-01-01T09:00:00.5+09:00"}}})
}

#[test]
fn a_file_that_it_lists_is_passed_over_on_its_own_state() {
    let sandbox = sandbox();
    sandbox.write("history.json", history_with("1_swap.hcl").to_string());
    sandbox.write("other/terraform.tfstate", state_text(1, "other", ORIGINAL));
    let before = sandbox.contents();
    for flags in ["", "--state .", "--state terraform.tfstate"] {
        sandbox.run(&format!("{RUN} {flags}")).ok().says("lists 1_swap.hcl as applied at 2024-01-01");
        assert!(sandbox.contents() == before);
    }
    sandbox.run(&format!("{RUN} -r")).ok();
    assert_eq!([sandbox.listing(STATE), sandbox.listing("other/terraform.tfstate")], [ORIGINAL, SWAPPED]);
    assert_eq!(sandbox.json("history.json"), history_with("1_swap.hcl"));
}

#[test]
fn a_file_that_runs_is_recorded_so_a_fresh_checkout_passes_over_it() {
    for commands in [&[RUN][..], &[SAVE, "apply -y --plan plan"]] {
        let (sandbox, old) = (sandbox(), history_with("0_old.hcl"));
        sandbox.write("history.json", old.to_string());
        for command in ["run tfmigrate/1_swap.hcl --dry-run", &format!("{RUN} --output elsewhere")] {
            sandbox.run(command);
        }
        assert_eq!(sandbox.json("history.json"), old);
        for command in commands {
            sandbox.run(command).ok();
        }
        let records = sandbox.json("history.json")["records"].take();
        assert_eq!(records["0_old.hcl"], old["records"]["0_old.hcl"]);
        assert_eq!([&records["1_swap.hcl"]["type"], &records["1_swap.hcl"]["name"]], ["state", "swap"]);
        assert!(
            sandbox
                .read("history.json")
                .starts_with("{\n    \"version\": 1,\n    \"records\": {\n        \"")
        );
        std::fs::remove_dir_all(sandbox.path(".tfstate-fix")).unwrap();
        sandbox.run(RUN).ok().says("as applied");
        assert_eq!(sandbox.listing(STATE), SWAPPED);
    }
}

#[test]
fn a_saved_plan_is_refused_once_its_file_is_listed() {
    let sandbox = sandbox();
    sandbox.run(SAVE).ok();
    sandbox.write("history.json", history_with("1_swap.hcl").to_string());
    sandbox.refuses("apply -y --plan plan", "as it was reviewed").says("as applied");
}

#[test]
fn a_file_runs_again_after_undo_unless_someone_else_has_applied_it_since() {
    let sandbox = sandbox();
    for _ in 0..2 {
        sandbox.run(RUN).ok();
        assert_eq!(sandbox.listing(STATE), SWAPPED);
        // The history goes by the name, so an edit does not make it a new file.
        sandbox.write("tfmigrate/1_swap.hcl", sandbox.read("tfmigrate/1_swap.hcl") + "\n");
        sandbox.run(RUN).ok().says("as applied");
        sandbox.run("undo -y").ok();
        assert_eq!(sandbox.listing(STATE), ORIGINAL);
    }
    sandbox.write("history.json", history_with("1_swap.hcl").to_string());
    sandbox.run(RUN).ok().says("as applied");
    assert_eq!(sandbox.listing(STATE), ORIGINAL);
}

#[test]
fn a_file_that_only_the_journal_knows_is_recorded_and_not_run() {
    let sandbox = sandbox();
    sandbox.run(RUN).ok();
    let recorded = sandbox.read("history.json");
    sandbox.write("history.json", "");
    sandbox.run(RUN).ok().says("has run on this state already");
    assert_eq!((sandbox.read("history.json"), sandbox.listing(STATE)), (recorded, SWAPPED.into()));
}

#[test]
fn a_file_that_ran_only_on_other_states_is_not_recorded() {
    let sandbox = sandbox();
    sandbox.write("other/terraform.tfstate", sandbox.read(STATE));
    sandbox.run(&format!("{RUN} --state other")).ok();
    assert!(!sandbox.path("history.json").exists());
}

#[test]
fn a_history_that_cannot_be_read_or_written_stops_the_run() {
    let mut sandbox = sandbox();
    sandbox.write("cut.json", "{\"version\": 1, \"rec");
    sandbox.write("newer.json", "{\"version\": 2}");
    for (storage, message) in [
        ("storage \"local\" { path = \"cut.json\" }", "cannot read cut.json: it is damaged"),
        ("storage \"local\" { path = \"newer.json\" }", "it has version 2"),
        ("storage \"local\" { path = \"tfmigrate\" }", "cannot read tfmigrate"),
        ("storage \"local\" { path = \"nowhere/history.json\" }", "cannot record the run"),
        ("storage \"local\" { path = env.UNSET }", "which files tfmigrate has applied"),
        ("storage \"azure\" {}", "the type of a storage"),
    ] {
        sandbox.write(".tfmigrate.hcl", settings(storage));
        sandbox.refuses(RUN, message);
    }
    sandbox.write(".tfmigrate.hcl", "tfmigrate {}\n");
    sandbox.set("TFMIGRATE_CONFIG", "other.hcl");
    sandbox.refuses(RUN, "cannot read other.hcl");
}

#[test]
fn runs_at_the_same_time_keep_the_records_of_each_other() {
    let sandbox = sandbox();
    for number in 0..8 {
        sandbox.write(&format!("{number}/{STATE}"), sandbox.read(STATE));
        sandbox.write(
            &format!("tfmigrate/{number}.hcl"),
            SWAP.replace("skip", &format!("dir = \"{number}\"\nskip")),
        );
    }
    let start = |number| {
        sandbox
            .command(&format!("run -y tfmigrate/{number}.hcl --agree may-repeat:{number}.hcl"))
            .spawn()
            .unwrap()
    };
    for child in Vec::from_iter((0..8).map(start)) {
        Ran::finish(child).ok();
    }
    assert_eq!(sandbox.json("history.json")["records"].as_object().unwrap().len(), 8);
}

#[test]
fn only_a_history_outside_the_checkout_spares_a_swap_its_consent() {
    let (sandbox, outside) = (sandbox(), Sandbox::new());
    sandbox.refuses("run -y tfmigrate/1_swap.hcl", "objection may-repeat");
    let storage = format!("storage \"local\" {{ path = {:?} }}", outside.path("history.json"));
    sandbox.write(".tfmigrate.hcl", settings(&storage));
    // A runner that starts afresh has lost such a file too.
    sandbox.refuses("run -y tfmigrate/1_swap.hcl", "objection may-repeat");
    outside.write("history.json", history_with("0_old.hcl").to_string());
    sandbox.run("run -y tfmigrate/1_swap.hcl").ok();
    assert_eq!(sandbox.listing(STATE), SWAPPED);
}
