//! A move is one thing, whether it is made, resumed or undone.

use crate::crashes::FAULTY_DISK;
use crate::support::states::*;
use crate::support::*;

const A: &str = "a/terraform.tfstate";
const B: &str = "b/terraform.tfstate";
const MOVE: &str = "mv t.x t.x --state a/terraform.tfstate --to-state b/terraform.tfstate -y";
const BEFORE: [&str; 2] = ["t.x=X", "t.o=O"];

fn two_states() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(A, state_text(2, "A", BEFORE[0]));
    sandbox.write(B, state_text(2, "B", BEFORE[1]));
    sandbox
}

/// Whether the command got as far as that rename.
fn kill(sandbox: &Sandbox, command: &str, rename: usize) -> bool {
    let mut run = sandbox.command(command);
    run.env("LD_PRELOAD", &*FAULTY_DISK).env("FAULT", format!("kill rename {rename}"));
    Ran::of(run.env("FAULT_SEEN", sandbox.path("struck")));
    std::fs::remove_file(sandbox.path("struck")).is_ok()
}

fn contents(sandbox: &Sandbox) -> [String; 2] {
    [A, B].map(|name| sandbox.objects(name))
}

fn is_in_both(sandbox: &Sandbox) -> bool {
    contents(sandbox).iter().all(|objects| objects.contains("=X"))
}

/// Two states between whose writes the move was killed.
fn cut_short() -> Sandbox {
    let killed = (1..30).map(|rename| Some(two_states()).filter(|sandbox| kill(sandbox, MOVE, rename)));
    killed.flatten().find(is_in_both).unwrap()
}

#[track_caller]
fn assert_is_as_before(sandbox: &Sandbox) {
    assert_eq!(contents(sandbox), BEFORE);
    sandbox.run("list a b").ok().never_says("unfinished");
}

#[test]
fn a_move_that_was_killed_at_any_step_is_undone_and_leaves_no_warning() {
    let strike = |rename: &usize| {
        let sandbox = two_states();
        let is_killed = kill(&sandbox, MOVE, *rename);
        // The first rename is that of the run's own record.
        sandbox.run("undo -y").exits(i32::from(*rename == 1));
        assert_is_as_before(&sandbox);
        is_killed
    };
    assert!((1..).take_while(strike).count() > 10);
}

#[test]
fn a_move_that_was_resumed_is_undone_as_one_by_either_of_its_runs() {
    for undo in ["undo -y", "undo 1 -y", "undo 2 -y"] {
        let sandbox = cut_short();
        sandbox.run(MOVE).ok().says("this finishes");
        sandbox.run(undo).ok();
        assert_is_as_before(&sandbox);
    }
}

#[test]
fn an_undo_that_is_killed_says_so_and_its_printed_command_finishes_it() {
    let mut in_both = 0;
    for rename in 1.. {
        let sandbox = two_states();
        sandbox.run(MOVE).ok();
        if !kill(&sandbox, "undo -y", rename) {
            break;
        }
        let warnings = ["a", "b"].map(|name| unwrapped(&sandbox.run(&format!("list {name}")).ok().stderr));
        if is_in_both(&sandbox) {
            in_both += 1;
            assert!(warnings.iter().all(|warning| warning.contains("is unfinished")), "{warnings:?}");
        }
        let printed = warnings.iter().find_map(|warning| warning.split("run `").nth(1)?.split('`').next());
        sandbox.shell(&format!("{} -y", printed.unwrap_or("tfstate-fix undo 1"))).ok();
        assert_is_as_before(&sandbox);
    }
    assert!(in_both > 0);
}

#[test]
fn two_opposite_moves_that_are_both_unfinished_can_both_be_finished() {
    const BACK: &str = "mv t.o t.o --state b/terraform.tfstate --to-state a/terraform.tfstate -y";
    let sandbox = cut_short();
    // Two runs that start together do not see each other's records.
    let records = Vec::from_iter(sandbox.files("").into_iter().filter(|name| name.contains("/unfinished-")));
    let rename = |from: &str, to: &str| std::fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    records.iter().for_each(|name| rename(name, &format!("{name}.away")));
    assert!((1..30).any(|rename| kill(&sandbox, BACK, rename) && sandbox.objects(A).contains("t.o")));
    records.iter().for_each(|name| rename(&format!("{name}.away"), name));
    for command in [MOVE, BACK] {
        sandbox.run(command).ok();
    }
    assert_eq!(contents(&sandbox), ["t.o=O", "t.x=X"]);
    sandbox.run("list a b").ok().never_says("unfinished");
}

#[test]
fn a_resumed_move_does_not_bring_an_object_again_that_has_been_renamed() {
    let sandbox = cut_short();
    sandbox.run("mv t.x t.renamed --state b -y").ok().says("is unfinished");
    sandbox.run(MOVE).ok();
    assert_eq!(contents(&sandbox), ["", "t.o=O t.renamed=X"]);
}

#[test]
fn the_entry_that_settled_a_move_by_leaving_does_not_come_back_unasked() {
    let sandbox = cut_short();
    sandbox.run("rm t.x --state a -y").ok();
    sandbox.run(MOVE).ok();
    sandbox.refuses("undo 2 -y", "objection two-states");
}

#[test]
fn a_move_is_not_finished_while_its_source_has_the_object_under_another_name() {
    let sandbox = cut_short();
    sandbox.run("mv t.x t.renamed --state a -y").ok();
    sandbox.refuses(MOVE, "is also at t.renamed in a/terraform.tfstate").says("is unfinished");
    sandbox.run("rm t.renamed --state a -y").ok();
    sandbox.run(MOVE).ok();
    sandbox.run("list a b").ok().never_says("unfinished");
}

#[test]
fn nothing_moves_into_a_file_that_terraform_does_not_read() {
    let sandbox = two_states();
    sandbox.write("b/terraform.tfstate.backup", sandbox.read(B));
    sandbox.write("c/main.tf", "terraform {\n  backend \"local\" {\n    path = \"real.tfstate\"\n  }\n}\n");
    sandbox.refuses(&MOVE.replace(B, "b/terraform.tfstate.backup"), "Terraform does not read");
    sandbox.refuses(&MOVE.replace(B, "c/terraform.tfstate"), "would never read the new file");
}

/// Two states between whose writes the undo of the move was killed.
fn undo_cut_short() -> Sandbox {
    let killed = (1..30).map(|rename| {
        let sandbox = two_states();
        sandbox.run(MOVE).ok();
        Some(sandbox).filter(|sandbox| kill(sandbox, "undo -y", rename))
    });
    killed.flatten().find(is_in_both).unwrap()
}

#[test]
fn an_undo_that_was_killed_is_taken_back_although_terraform_has_written_since() {
    let sandbox = undo_cut_short();
    sandbox.write(A, state_text(9, "A", "t.p=P t.x=X"));
    sandbox.run("undo 2 -y").ok();
    assert_eq!(contents(&sandbox), ["t.p=P", "t.o=O t.x=X"]);
    sandbox.run("list a b").ok().never_says("unfinished");
}

#[test]
fn an_undo_that_was_killed_is_finished_although_terraform_has_written_since() {
    let sandbox = undo_cut_short();
    sandbox.write(B, state_text(9, "B", "t.o=O t.p=P t.x=X"));
    sandbox.run("undo 1 -y").ok();
    assert_eq!(contents(&sandbox), ["t.x=X", "t.o=O t.p=P"]);
}

#[test]
fn an_emptied_destination_is_not_taken_for_a_new_one_after_a_write_that_was_cut_short() {
    let sandbox = cut_short();
    sandbox.write("c/terraform.tfstate", state_text(2, "C", "t.y=Y"));
    sandbox.write(B, "");
    sandbox.run(&format!("mv t.y t.y --state c --to-state {B} -y")).fails("empty");
    assert_eq!([sandbox.read(B), sandbox.objects("c/terraform.tfstate")], ["", "t.y=Y"]);
}

#[test]
fn the_same_move_to_another_state_does_not_finish_it() {
    let sandbox = cut_short();
    sandbox.write("c/terraform.tfstate", state_text(2, "C", "t.y=Y"));
    sandbox.run(&MOVE.replace("b/", "c/")).fails("is part of another move that is unfinished");
    assert_eq!(sandbox.objects("c/terraform.tfstate"), "t.y=Y");
    sandbox.run(MOVE).ok().says("this finishes the move");
}
