//! The patterns that choose among addresses.

use wildmatch::WildMatch;

use super::steps::{step_ends, steps};

const WILDCARDS: [char; 2] = ['*', '?'];

/// A pattern that names an instance, a resource or a module, or is a glob over any of them. Brackets are literal.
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

    /// The keys in an address that have a wildcard character in them, such as `["*.example.com"]`.
    pub fn wildcard_keys(address: &str) -> Vec<String> {
        steps(address).filter(|step| is_wildcard_key(step)).map(str::to_owned).collect()
    }

    /// Whether it covers an address. One of the [`Self::wildcard_keys`] that `is_real` is taken literally.
    pub fn covers(&self, address: &str, is_real: impl Fn(&str) -> bool) -> bool {
        if !self.has_wildcard_key {
            return matches_whole_steps(&self.glob, address);
        }
        // An address has no control characters, so these stand for nothing else.
        let literal = |step: &str| {
            if is_real(step) { step.replace('*', "\u{1}").replace('?', "\u{2}") } else { step.to_owned() }
        };
        let [text, address] = [&self.text, address].map(|text| String::from_iter(steps(text).map(literal)));
        matches_whole_steps(&WildMatch::new(&text), &address)
    }

    /// The longest text that every address which it covers must contain.
    pub fn longest_literal(&self) -> &str {
        self.text.split(WILDCARDS).max_by_key(|piece| piece.len()).unwrap_or_default()
    }
}
