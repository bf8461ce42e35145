//! The patterns that choose among addresses.

use wildmatch::WildMatch;

use super::steps::step_ends;
use super::{respelled, wildcard};

/// A pattern that names an instance, a resource or a module, or is a glob over any of them. Brackets and quoted keys
/// are literal.
#[derive(Clone)]
pub struct AddressPattern {
    pub text: String,
    glob: WildMatch,
    longest_literal: String,
}

/// The stand-in for a literal `*` or `?`, since `WildMatch` has no escapes. An address has no control characters.
fn inert(c: char) -> char {
    match c {
        '*' => '\u{1}',
        '?' => '\u{2}',
        other => other,
    }
}

impl AddressPattern {
    pub fn new(text: &str) -> Self {
        let text = text.trim();
        let characters = Vec::from_iter(wildcard::in_glob(&respelled(text)));
        let glob = characters.iter().map(|&(c, is_wildcard)| if is_wildcard { c } else { inert(c) });
        let longest = characters.split(|(_, is_wildcard)| *is_wildcard).max_by_key(|piece| piece.len());
        AddressPattern {
            text: text.to_owned(),
            glob: WildMatch::new(&String::from_iter(glob)),
            longest_literal: longest.unwrap_or_default().iter().map(|(c, _)| c).collect(),
        }
    }

    /// Whether the pattern matches the address, or a module or resource around it.
    pub fn covers(&self, address: impl ToString) -> bool {
        let address = address.to_string();
        let mut address = respelled(&address);
        if address.contains(['*', '?']) {
            address = address.chars().map(inert).collect();
        }
        self.glob.matches(&address) || step_ends(&address).any(|end| self.glob.matches(&address[..end]))
    }

    /// The longest text that is in the [`respelled`] form of every address that the pattern covers.
    pub fn longest_literal(&self) -> &str {
        &self.longest_literal
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_whole_steps_only() {
        let address = r#"module.many["z[\"0\"].x"].module.inner.null_resource.deep[1]"#;
        for target in
            ["module.many", r#"module.many["z[\"0\"].x"]"#, "*.deep", "*.deep[1]", "module.m*", address]
        {
            assert!(AddressPattern::new(target).covers(address), "{target}");
        }
        for target in ["module.man", r#"module.many["z"#, "*.deep[0]", "null_resource.deep", ""] {
            assert!(!AddressPattern::new(target).covers(address), "{target}");
        }
    }

    #[test]
    fn a_quoted_key_is_no_glob() {
        let addresses = [r#"a.b["*"]"#, r#"a.b["*.x"]"#, r#"a.b["w.x"]"#, r#"a.b["\"w"]"#];
        for (target, expected) in [
            (r#"a.b["*"]"#, 1),
            (r#"*["*.x"]"#, 1),
            (r#"a.b["?.x"]"#, 0),
            (r#"a.b["w*"]"#, 0),
            (r#"a.b["\"*"]"#, 0),
            (r#"a.b["\u0077.x"]"#, 1),
            ("a.b[*.x*]", 2),
            ("a.b[*]", 4),
        ] {
            let pattern = AddressPattern::new(target);
            assert_eq!(
                addresses.iter().filter(|address| pattern.covers(address)).count(),
                expected,
                "{target}"
            );
        }
    }
}
