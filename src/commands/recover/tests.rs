//! The ways back, on states in memory.

use super::{RestoreProposer, RestoreSource, UNDO, UndoProposer, release_lock};
use crate::backend::LockSearch;
use crate::commands::Request;
use crate::commands::testing::{Team, errors, state};
use crate::run::{ChangeSet, Goal};

fn restore(team: &Team) -> String {
    errors(
        &team.run(
            &RestoreProposer { source: RestoreSource::Backup(None), targets: Vec::new() },
            Goal::WRITE_ALL,
        ),
    )
}

fn undo(team: &Team, changes: &ChangeSet) -> String {
    let run = &changes.run.as_ref().unwrap().record;
    errors(&team.run(&UndoProposer { run, request: Request::new(UNDO, [&run.id]) }, Goal::WRITE_ALL))
}

#[test]
fn both_ways_back_take_back_any_edit() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20 {
        let name = ["a", "b", "c"][random.usize(..3)];
        let edits = [
            format!("rm t.{name}"),
            format!("mv t.{name} t.x"),
            format!("taint t.{name}"),
            format!("set t.{name} size 9"),
        ];
        let (team, line) = (Team::with(&["a=1 b=2 c=3"]), &edits[random.usize(..4)]);
        let changes = team.edit(line);
        assert_eq!(if random.bool() { restore(&team) } else { undo(&team, &changes) }, "", "{line}");
        assert_eq!(team.text(0), state(3, "a=1 b=2 c=3"), "{line}");
    }
}

#[test]
fn undo_keeps_the_later_work_that_restore_objects_to_discarding() {
    let mut team = Team::with(&["a=1 b=2"]);
    let changes = team.edit("rm t.a");
    team.states[0].write_as_terraform(state(3, "b=2 c=3"));
    let refusal = restore(&team);
    assert!(refusal.contains("later-work") && refusal.contains("forgets-objects"), "{refusal}");
    assert_eq!(refusal.matches("`tfstate-fix ").count(), 1, "{refusal}");
    assert_eq!(undo(&team, &changes), "");
    assert_eq!(team.objects(0), "a=1 b=2 c=3");

    team.states[0].write_as_terraform(state(5, "d=4"));
    team.options.consent.writes = true;
    assert_ne!(restore(&team), "");
    team.options.consent.force = true;
    assert_eq!(restore(&team), "");
    assert_eq!(team.objects(0), "b=2 c=3");
}

#[test]
fn only_the_lock_that_was_shown_is_released() {
    let team = Team::with(&["a=1"]);
    let backend = team.states[0].handle("s0", &team.path("")).backend;
    team.states[0].lock_as("first@host");
    let first = backend.holder(LockSearch::Thorough).unwrap().unwrap();
    release_lock(&*backend, &first).unwrap();
    assert!(!team.states[0].is_locked());
    team.states[0].lock_as("second@host");
    assert!(release_lock(&*backend, &first).is_err() && team.states[0].is_locked());
}
