//! What a provider says about an entry, without the secrets that it may quote.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{HIDDEN_MESSAGE, MASK, Redactor, looks_secret, strings_in};
use crate::base::{clip, pattern};

impl Redactor<'_> {
    /// A message about this instance, on one line. A parser may quote any part of a value, however short.
    pub fn message(&self, text: &str) -> String {
        static PIECE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#""((?:[^"\\]|\\.)*)"|'([^'\s]*)'|`([^`]*)`|([^\s"'`,:;()\[\]{}]+)"#));
        let shown = strings_in(self.attributes());
        let mut secrets = strings_in(self.real_attributes());
        secrets.retain(|text| !shown.contains(text));
        let masked = |found: &Captures| {
            let quoted = (1..=3).find_map(|group| found.get(group)).map(|piece| piece.as_str());
            let is_secret = match quoted {
                Some(piece) => {
                    let plain = serde_json::from_str::<String>(&found[0]).unwrap_or(piece.into());
                    let is_markup = plain.len() == 1 && "[]{}".contains(&plain);
                    !plain.is_empty() && !is_markup && secrets.iter().any(|secret| secret.contains(&plain))
                }
                None => {
                    let word = found[0].trim_end_matches('.');
                    let is_prose = word.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                    let is_part = |secret: &String| !is_prose && word.len() > 3 && secret.contains(word);
                    secrets.iter().any(|secret| secret == word || is_part(secret))
                }
            };
            if is_secret { MASK.to_owned() } else { found[0].to_owned() }
        };
        let scrubbed = self.known_secrets().scrub(text);
        let line = Vec::from_iter(PIECE.replace_all(&scrubbed, masked).split_whitespace()).join(" ");
        if looks_secret(&line) { HIDDEN_MESSAGE.into() } else { clip(&line, 400) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::redact::{KnownSecrets, Subject};
    use crate::state::Object;

    #[test]
    fn no_part_of_a_secret_is_repeated() {
        let attributes = json!({"password": "pg9x-long\"er/k3y4", "token": "ab1", "name": "visible"});
        let object = Object::with_attributes(attributes).unwrap();
        let redactor = Redactor::new(Subject::OUTPUTS, &object, &[], KnownSecrets::default());
        for (said, shown) in [
            (r#"parsing "pg9x-long\"er/k3y4": bad"#, r#"parsing "MASK": bad"#),
            (r#"segment "er/k" of "visible""#, r#"segment MASK of "visible""#),
            ("got ab1, and\n  near pg9x-long", "got MASK, and near MASK"),
            (r#"expected "[", got "{""#, r#"expected "[", got "{""#),
        ] {
            assert_eq!(redactor.message(said), shown.replace("MASK", MASK));
        }
    }
}
