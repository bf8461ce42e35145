//! `list`, `show` and the timeline, on states in memory.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;

use super::{
    Condition, LaterSecrets, ListProposer, Query, Search, Shown, Viewer, Wanted, rows_of, timelines,
};
use crate::commands::testing::{Team, state};
use crate::evidence::Evidence;
use crate::history::{Touch, Write};
use crate::json::Path;
use crate::redact::{MASK, SoughtValue};
use crate::run::Goal;
use crate::state::State;

#[test]
fn a_search_gives_the_instances_that_match_with_secrets_masked() {
    let query = Query {
        targets: Vec::new(),
        condition: Some(Condition::parse("self.id != \"2\"").unwrap()),
        columns: vec![Path::key("size"), Path::key("password"), Path::key("absent")],
    };
    let changes = Team::with(&["a=1 b=2", "c=2"])
        .run(&ListProposer { query, later: LaterSecrets::default() }, Goal::Show);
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
    let show = |reveals| {
        Viewer::new(&state, Evidence::default(), &LaterSecrets::default()).show(
            "t.a",
            Some(&Path::key("password")),
            reveals,
        )
    };
    assert!(show(false).is_err());
    assert!(matches!(show(true), Ok(Shown::Value(value)) if value == "FAKE-password"));
}

fn writes_since(team: &Team, minute: usize) -> Vec<Write> {
    let (pipeline, states) = team.found(&[0], Goal::Show);
    timelines(&pipeline, states, Timestamp::from_second(60 * minute as i64).unwrap())
        .remove(0)
        .timeline
        .writes
}

#[test]
fn a_timeline_has_each_write_of_its_period_and_reads_the_same_bytes_once() {
    for seed in 0..60 {
        let (rng, team) = (&mut fastrand::Rng::with_seed(seed), Team::with(&[""]));
        team.states[0].give_times();
        let mut versions = vec![(BTreeSet::new(), state(1, ""))];
        for serial in 2..12 {
            let names = BTreeSet::from_iter(["a", "b", "c", "d"].into_iter().filter(|_| rng.bool()));
            let text = state(serial, &String::from_iter(names.iter().map(|name| format!("{name}={name}1 "))));
            // Someone may upload an old version again.
            let version =
                if rng.u8(..4) == 0 { versions[rng.usize(..versions.len())].clone() } else { (names, text) };
            team.states[0].overwrite(&version.1);
            versions.push(version);
        }
        let first = rng.usize(1..=versions.len());
        let writes = writes_since(&team, first);
        assert_eq!(writes.len(), versions.len() - first, "seed {seed}");
        for (write, pair) in writes.iter().zip(versions[first - 1..].windows(2)) {
            let only_in = |side: usize, touch: Touch| {
                pair[side]
                    .0
                    .difference(&pair[1 - side].0)
                    .map(move |name| (touch.clone(), format!("t.{name}")))
            };
            let wanted = Vec::from_iter(only_in(0, Touch::Removed).chain(only_in(1, Touch::Added)));
            assert_eq!(
                (&write.changes.as_ref().unwrap().addresses, &write.writer),
                (&wanted, &None),
                "seed {seed}"
            );
        }
        let needed = BTreeSet::from_iter(versions[first - 1..].iter().map(|(_, text)| text));
        let reads = if writes.is_empty() { 0 } else { needed.len() };
        assert_eq!(team.states[0].take_version_reads().len(), reads, "seed {seed}");
    }
}

#[test]
fn a_damaged_version_leaves_its_changes_and_those_of_the_next_write_unknown() {
    let team = Team::with(&["a=1"]);
    team.states[0].give_times();
    for text in [&state(2, "a=1 b=2")[..60], &state(3, "b=2"), &state(4, "c=2")] {
        team.states[0].overwrite(text);
    }
    let [damaged, next, last] = &writes_since(&team, 1)[..] else { panic!("not three writes") };
    assert!(damaged.changes.is_none() && damaged.error.as_ref().unwrap().starts_with("what it wrote cannot"));
    assert!(next.changes.is_none() && next.error.as_ref().unwrap().starts_with("the copy before it cannot"));
    assert_eq!(last.changes.as_ref().unwrap().addresses, [(Touch::Moved("t.b".into()), "t.c".into())]);
    assert!(last.is_present && !next.is_present);
}

#[test]
fn a_search_names_each_version_that_holds_the_value_and_reads_equal_ones_once() {
    let team = Team::with(&["a=FAKE-leak"]);
    for text in [state(2, "b=2"), state(1, "a=FAKE-leak"), state(2, "b=2")] {
        team.states[0].overwrite(text);
    }
    let wanted = Wanted::Value(SoughtValue::new("FAKE-leak").unwrap());
    let (pipeline, states) = team.found(&[0], Goal::Show);
    let searched =
        Search::new(wanted, Vec::new(), true, LaterSecrets::default()).run(&pipeline, states).remove(0);
    let holding = searched.copies.iter().filter(|each| !each.places.is_empty());
    assert_eq!(
        Vec::from_iter(holding.map(|each| &each.copy.as_ref().unwrap().id)),
        ["version:2", "version:0"]
    );
    assert_eq!((searched.copies.len(), team.states[0].take_version_reads()), (4, vec![2]));
}
