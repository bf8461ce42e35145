//! Many states in one run.

use crate::support::*;
use crate::terminal::Terminal;

fn fleet(size: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in (0..size).map(|number| format!("s{number}")) {
        sandbox.write(&format!("{name}/{STATE}"), with_lineage(&fixture(PHANTOM), &name));
    }
    sandbox
}

#[test]
fn a_repository_is_searched_without_its_bookkeeping() {
    let sandbox = fleet(2);
    for name in ["s0/terraform.tfstate.d/dev/terraform.tfstate", "deep/er/and/deeper/old.tfstate"] {
        sandbox.write(name, with_lineage(&fixture(PHANTOM), name));
    }
    for name in
        ["s0/terraform.tfstate.backup", "s1/.terraform/modules/m/terraform.tfstate", "s1/x.tfstate.tflock"]
    {
        sandbox.write(name, fixture(PHANTOM));
    }
    sandbox.write("modules/child/main.tf", "resource \"a\" \"b\" {}\n");
    for status in ["patched", "clean"] {
        let ran =
            sandbox.run("apply -y --recursive --all-workspaces --backup-dir backups --format json").ok();
        let locations: Vec<_> =
            ran.json()["states"].as_array().unwrap().iter().map(|state| state["location"].clone()).collect();
        assert_eq!(
            locations,
            [
                "deep/er/and/deeper/old.tfstate",
                "s0/terraform.tfstate",
                "s0/terraform.tfstate.d/dev/terraform.tfstate",
                "s1/terraform.tfstate"
            ]
        );
        assert_eq!(ran.statuses(), [status; 4]);
    }
    sandbox.run("plan --recursive modules").fails("there is no state");
}

#[test]
fn the_report_is_the_same_for_any_number_of_jobs_and_ends_with_counts() {
    let sandbox = fleet(30);
    sandbox.write("s7/terraform.tfstate", "{");
    let report = sandbox.run("plan -r -j1").exits(1).stdout;
    assert_eq!(sandbox.run("plan -r -j16").stdout, report);
    assert!(
        report.ends_with("States: 29 affected, 1 failed.\nFindings:\n    29 aks-phantom-upgrade-settings\n     1 two-owners\n"),
        "{report}"
    );
}

#[test]
fn a_limit_patches_a_few_and_running_again_goes_on() {
    let sandbox = fleet(3);
    let apply = || sandbox.run("apply -y -r --limit 2 --format json").ok().statuses();
    assert_eq!(apply(), ["patched", "patched", "skipped"]);
    assert_eq!(apply(), ["clean", "clean", "patched"]);
}

#[test]
fn too_many_failures_stop_the_run() {
    let sandbox = fleet(5);
    ["s1", "s2"].iter().for_each(|folder| sandbox.write(&format!("{folder}/.tfstate-fix"), "in the way"));
    let ran =
        sandbox.run("apply -y -r -j1 --max-failures 2 --format json").fails("stopped by --max-failures");
    assert_eq!(ran.statuses(), ["patched", "failed", "failed", "skipped", "skipped"]);
    sandbox.write("s1/terraform.tfstate", "{");
    let ran = sandbox.run("apply -y -r --max-failures 1 --format json").fails("so nothing is written");
    assert_eq!(ran.statuses(), ["clean", "failed", "skipped", "skipped", "skipped"]);
}

#[test]
fn one_question_covers_all_and_only_what_was_previewed_is_written() {
    let sandbox = fleet(3);
    let mut terminal = Terminal::start(&sandbox, "apply -r");
    terminal.prompt("Patch 3 findings in 3 states?");
    let changed = fixture(PHANTOM).replace("\"regular\"", "\"renamed\"");
    sandbox.write("s1/terraform.tfstate", &changed);
    terminal.keys(&["yes\r"]).ends_with(1, "States: 2 patched, 1 failed");
    assert!(terminal.raw().contains("Reading [") && terminal.raw().contains("Writing ["));
    assert_eq!(sandbox.read("s1/terraform.tfstate"), changed);
}

#[test]
fn a_list_may_come_from_find_and_its_mistakes_are_named() {
    let sandbox = fleet(1);
    sandbox.write("my states/it's.tfstate", fixture(PHANTOM));
    sandbox
        .shell("find . -name '*.tfstate' | tfstate-fix plan --states-from -")
        .ok()
        .says("States: 2 affected");
    for (text, message) in [
        ("# none\n", "lists no state"),
        ("s0\n'open", "list:2: a quote is not closed"),
        ("s0 hunter2", "list:1: after the state come its settings"),
    ] {
        sandbox.write("list", text);
        sandbox.run("plan --states-from list").fails(message).never_says("hunter2");
    }
}
