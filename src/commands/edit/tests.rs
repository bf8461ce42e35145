//! `set` and `unset`, on states in memory.

use serde_json::json;

use super::lacks_value;
use crate::commands::proposer_of;
use crate::commands::testing::{Team, errors, request};
use crate::run::Goal;

#[test]
fn a_value_takes_the_type_that_is_there_unless_it_is_json() {
    for (line, name, value) in [
        ("set t.a size 2", "size", json!(2)),
        ("set t.a password 2", "password", json!("2")),
        ("set t.a size [2] --json", "size", json!([2])),
        (r#"set t.a note "hello" --create --json"#, "note", json!("hello")),
        ("set t.a size 3 --expect=1", "size", json!(3)),
        ("unset t.a size", "size", json!(null)),
    ] {
        let team = Team::with(&["a=1"]);
        assert_eq!(errors(&team.edit(line)), "", "{line}");
        assert_eq!(team.attribute(0, name), value, "{line}");
    }
}

#[test]
fn an_edit_that_does_not_fit_writes_nothing() {
    for (line, error) in [
        ("set t.a size big", "it holds a number"),
        ("set t.a note hello --create", "no schema tells its type"),
        ("set t.a sise 2", "has no sise"),
        ("set t.a size 3 --expect=2", "another value at size"),
        ("set t.b size 2", "matches no resource"),
    ] {
        let team = Team::with(&["a=1"]);
        let before = team.text(0);
        assert!(errors(&team.edit(line)).contains(error), "{line}");
        assert_eq!(team.text(0), before, "{line}");
    }
}

#[test]
fn the_saved_request_has_no_secret_and_no_expected_value() {
    let team = Team::with(&["a=1"]);
    let saved = |line: &str| {
        let proposer = proposer_of(&request(line)).unwrap();
        proposer.request(&team.run(&*proposer, Goal::Save)).unwrap()
    };
    assert_eq!(saved("set t.a size 2 --expect=1").words(), ["t.a", "size", "2"]);
    let secret = saved("set t.a password FAKE-new --expect=FAKE-password");
    assert_eq!(secret.words(), ["t.a", "password", "--sensitive"]);
    assert!(lacks_value(&secret) && !lacks_value(&saved("unset t.a password")));
}
