//! What `list --secrets` and `list --holding-file` print.

use serde_json::{Value, json};

use super::history::kind;
use super::json::FORMAT_VERSION;
use super::pieces::with_long_list;
use crate::base::{count, printable};
use crate::commands::inspect::{Place, Search, SearchedCopy, SearchedState, Wanted};

/// Each place, with its state and its copy.
fn rows(states: &[SearchedState]) -> impl Iterator<Item = (&SearchedState, &SearchedCopy, &Place)> {
    let copies = states.iter().flat_map(|state| state.copies.iter().map(move |copy| (state, copy)));
    copies.flat_map(|(state, copy)| copy.places.iter().map(move |place| (state, copy, &**place)))
}

/// One line for each place, with tabs between the state, the copy if there are any, the address and the path.
pub fn text(states: &[SearchedState], names_copies: bool) -> impl Iterator<Item = String> {
    rows(states).map(move |(state, SearchedCopy { copy, .. }, Place { address, path })| {
        let copy = names_copies.then(|| copy.as_ref().map_or("present", |copy| &copy.id));
        let path = if path.is_empty() { "-" } else { path };
        let cells = [Some(&*state.location), copy, Some(address), Some(path)].into_iter().flatten();
        Vec::from_iter(cells.map(printable)).join("\t") + "\n"
    })
}

/// How many states, and how many of their copies, were searched.
fn searched(states: &[SearchedState]) -> [usize; 2] {
    let copies = states.iter().flat_map(|state| &state.copies);
    [
        states.iter().filter(|state| !state.copies.is_empty()).count(),
        copies.filter(|each| each.copy.is_some()).count(),
    ]
}

pub fn json(states: &[SearchedState]) -> impl Iterator<Item = String> {
    let unsearched = states.iter().flat_map(|state| {
        state
            .unsearched
            .iter()
            .map(|(copy, reason)| json!({"state": state.location, "copy": copy, "reason": reason}))
    });
    let [state_count, copies] = searched(states);
    let object = json!({
        "format_version": FORMAT_VERSION, "searched": {"states": state_count, "copies": copies},
        "not_searched": Value::from_iter(unsearched),
    });
    let place = |(state, each, Place { address, path }): (&SearchedState, &SearchedCopy, &Place)| {
        let copy = each.copy.as_ref();
        json!({
            "state": state.location, "copy": copy.map(|copy| &copy.id), "kind": copy.map_or("present", |copy| kind(copy.kind)),
            "time": copy.and_then(|copy| copy.time), "address": address, "path": path,
        })
    };
    with_long_list(&object, "places", rows(states).map(place))
}

/// The sentences that say how much was searched, and with what result.
pub fn summary(states: &[SearchedState], search: &Search) -> String {
    let [state_count, copies] = searched(states);
    let copies = match copies {
        _ if !search.takes_copies => String::new(),
        1 => " and 1 copy".into(),
        more => format!(" and {more} copies"),
    };
    let result = match (&search.wanted, rows(states).count()) {
        (Wanted::Secrets, 0) => "No secret was found".into(),
        (Wanted::Secrets, places) => format!("Secrets are in {}", count(places, "place")),
        (Wanted::Value(value), 0) if value.has_several_lines() => {
            "The value was not found. Its several lines count as one value: if each is a value, search for each alone".into()
        }
        (Wanted::Value(_), 0) => "The value was not found".into(),
        (Wanted::Value(_), places) => format!("The value is in {}", count(places, "place")),
    };
    let is_partial = states.iter().any(|state| !state.unsearched.is_empty());
    let rest = if is_partial { " Not everything could be searched." } else { "" };
    format!("Searched {}{copies}. {result}.{rest}\n", count(state_count, "state"))
}
