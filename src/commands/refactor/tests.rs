//! Actions on whole instances, on states in memory.

use super::ActionProposer;
use crate::commands::testing::{Team, errors, request, state};
use crate::run::Goal;

#[test]
fn each_action_changes_only_what_it_names() {
    for (line, after) in [
        ("mv t.a t.x", "ab=3! b=2 x=1"),
        ("mv t.a* t.x$1", "b=2 x=1 xb=3!"),
        ("rm t.a t.b", "ab=3!"),
        ("taint t.b", "a=1 ab=3! b=2!"),
        ("untaint t.ab", "a=1 ab=3 b=2"),
    ] {
        let team = Team::with(&["a=1 b=2 ab=3!"]);
        assert_eq!(errors(&team.edit(line)), "", "{line}");
        assert_eq!(team.objects(0), after, "{line}");
    }
}

#[test]
fn an_argument_must_match_in_some_state_and_the_error_has_the_best_hint() {
    let team = Team::with(&["database=1", "z=2"]);
    let error = errors(&team.edit("rm t.databse"));
    assert!(error.contains("t.databse matches no resource") && error.contains("t.database"), "{error}");
    assert_eq!(errors(&team.edit("rm t.database")), "");
    assert_eq!([team.objects(0), team.objects(1)], ["", "z=2"]);
}

fn between_states(line: &str) -> ActionProposer {
    let mut proposer = ActionProposer::of(&request(line)).unwrap();
    proposer.parts[0].routes = vec![(0, Some(1))];
    proposer
}

#[test]
fn a_move_between_states_writes_both_or_neither() {
    let team = Team::with(&["a=1 b=2", "c=3"]);
    assert!(errors(&team.run(&between_states("mv t.a t.c"), Goal::WRITE_ALL)).contains("cannot move to t.c"));
    assert_eq!(errors(&team.run(&between_states("mv t.a t.x"), Goal::WRITE_ALL)), "");
    assert_eq!([team.objects(0), team.objects(1)], ["b=2", "c=3 x=1"]);

    team.states[0].lock_as("ci@host");
    assert!(errors(&team.run(&between_states("mv t.b t.b"), Goal::WRITE_ALL)).contains("locked by ci@host"));
    assert_eq!([team.objects(0), team.objects(1)], ["b=2", "c=3 x=1"]);
    assert!(!team.states[1].is_locked());
}

#[test]
fn a_resource_that_is_listed_with_two_providers_is_not_written_as_one() {
    let team = Team::with(&[""]);
    let mut twice: serde_json::Value = serde_json::from_str(&state(1, "a=1 a=2")).unwrap();
    for (index, resource) in twice["resources"].as_array_mut().unwrap().iter_mut().enumerate() {
        resource["instances"][0]["index_key"] = index.into();
        resource["provider"] = format!("provider[\"registry.terraform.io/hashicorp/t\"].p{index}").into();
    }
    team.states[0].write_as_terraform(format!("{twice:#}"));
    assert!(errors(&team.edit("taint t.a[0]")).contains("twice, with different providers"));
    assert_eq!(errors(&team.edit("replace-provider hashicorp/t.p1 hashicorp/t.p0")), "");
    assert_eq!(errors(&team.edit("taint t.a[0]")), "");
    assert_eq!(team.objects(0), "a=1! a=2");
}
