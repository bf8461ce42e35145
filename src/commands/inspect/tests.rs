//! `list` and `show`, on states in memory.

use serde_json::json;

use super::{Condition, ListProposer, Query, Shown, Viewer, rows_of};
use crate::commands::testing::{Team, state};
use crate::evidence::Evidence;
use crate::json::Path;
use crate::redact::MASK;
use crate::run::Goal;
use crate::state::State;

#[test]
fn a_search_gives_the_instances_that_match_with_secrets_masked() {
    let query = Query {
        targets: Vec::new(),
        condition: Some(Condition::parse("self.id != \"2\"").unwrap()),
        columns: vec![Path::key("size"), Path::key("password"), Path::key("absent")],
    };
    let changes = Team::with(&["a=1 b=2", "c=2"]).run(&ListProposer(query), Goal::Show);
    let [row] = rows_of(&changes.states[0]) else { panic!("not one row") };
    assert_eq!(
        (row.address.as_str(), &row.values[..]),
        ("t.a", &[Some(json!(1)), Some(json!(MASK)), None][..])
    );
    assert!(rows_of(&changes.states[1]).is_empty());
}

#[test]
fn a_secret_is_shown_only_when_it_is_to_be_revealed() {
    let text = state(1, "a=1");
    let state = State::parse(&text).unwrap();
    let show =
        |reveals| Viewer::new(&state, Evidence::default()).show("t.a", Some(&Path::key("password")), reveals);
    assert!(show(false).is_err());
    assert!(matches!(show(true), Ok(Shown::Value(value)) if value == "FAKE-password"));
}
