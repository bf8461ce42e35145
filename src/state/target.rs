//! The patterns that choose among addresses.

use std::collections::HashSet;

use wildmatch::WildMatch;

use super::State;
use super::address::{step_ends, steps};

const WILDCARDS: [char; 2] = ['*', '?'];

/// An instance, a resource, a module, or a glob over any of them. Brackets are literal.
#[derive(Clone)]
pub struct AddressPattern {
    pub text: String,
    glob: WildMatch,
    /// A wildcard stands in a quoted key, where it may be meant as it is.
    has_wildcard_key: bool,
}

fn is_wildcard_key(step: &str) -> bool {
    step.starts_with("[\"") && step.contains(WILDCARDS)
}

/// The keys of a state's instances and modules that have a wildcard character in them, such as `["*.example.com"]`.
pub(super) fn wildcard_keys(state: &State) -> HashSet<String> {
    let addresses = state.instances().map(|(_, instance)| instance.address().instance);
    let keys = |address: String| {
        Vec::from_iter(steps(&address).filter(|step| is_wildcard_key(step)).map(str::to_owned))
    };
    addresses.flat_map(keys).collect()
}

fn matches_whole_steps(glob: &WildMatch, address: &str) -> bool {
    glob.matches(address) || step_ends(address).any(|end| glob.matches(&address[..end]))
}

impl AddressPattern {
    pub fn new(text: &str) -> Self {
        let text = text.trim();
        AddressPattern {
            text: text.to_owned(),
            glob: WildMatch::new(text),
            has_wildcard_key: steps(text).any(is_wildcard_key),
        }
    }

    /// Whether it covers an address of `state`. A key that the state has, character for character, is no glob.
    pub fn covers(&self, state: &State, address: &str) -> bool {
        if !self.has_wildcard_key {
            return matches_whole_steps(&self.glob, address);
        }
        // An address has no control characters, so these stand for nothing else.
        let literal = |step: &str| match state.wildcard_keys().contains(step) {
            true => step.replace('*', "\u{1}").replace('?', "\u{2}"),
            false => step.to_owned(),
        };
        let [text, address] = [&self.text, address].map(|text| String::from_iter(steps(text).map(literal)));
        matches_whole_steps(&WildMatch::new(&text), &address)
    }

    /// The longest text that every address which it covers must contain.
    pub fn longest_literal(&self) -> &str {
        self.text.split(WILDCARDS).max_by_key(|piece| piece.len()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATE: &str = r#"{"version": 4, "resources": [{"mode": "managed", "type": "a", "name": "b",
        "instances": [{"index_key": "*"}, {"index_key": "*.x"}, {"index_key": "w.x"}]}]}"#;

    #[test]
    fn a_target_covers_whole_steps_only() {
        let (state, address) =
            (State::parse(STATE).unwrap(), r#"module.many["z[\"0\"].x"].module.inner.null_resource.deep[1]"#);
        for target in
            ["module.many", r#"module.many["z[\"0\"].x"]"#, "*.deep", "*.deep[1]", "module.m*", address]
        {
            assert!(AddressPattern::new(target).covers(&state, address), "{target}");
        }
        for target in ["module.man", r#"module.many["z"#, "*.deep[0]", "null_resource.deep", ""] {
            assert!(!AddressPattern::new(target).covers(&state, address), "{target}");
        }
    }

    #[test]
    fn a_key_that_the_state_has_is_no_glob() {
        let state = State::parse(STATE).unwrap();
        for (target, expected) in
            [(r#"a.b["*"]"#, 1), (r#"*["*.x"]"#, 1), (r#"a.b["?.x"]"#, 2), ("a.b[*]", 3)]
        {
            let is_covered = |(_, instance): &(_, crate::state::Instance)| {
                AddressPattern::new(target).covers(&state, &instance.address().instance)
            };
            assert_eq!(state.instances().filter(is_covered).count(), expected, "{target}");
        }
    }
}
