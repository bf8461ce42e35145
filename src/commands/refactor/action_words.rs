//! Splitting an action into words, so that a value from the environment is never read as quotes or spaces.
//!
//! The action is computed from variables in which each such character has a stand-in. It is split, and then the
//! characters are put back. Conditions and functions still see the variables' other text.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The characters that mean something to a shell, each with a code point that Unicode reserves for a program's own use.
const STAND_INS: [(char, char); 8] = [
    ('\'', '\u{fdd0}'),
    ('"', '\u{fdd1}'),
    ('\\', '\u{fdd2}'),
    ('#', '\u{fdd3}'),
    (' ', '\u{fdd4}'),
    ('\t', '\u{fdd5}'),
    ('\n', '\u{fdd6}'),
    ('\r', '\u{fdd7}'),
];

/// The value of a variable, with stand-ins.
pub fn shielded(value: &str) -> String {
    let stand_in = |c| STAND_INS.iter().find(|(real, _)| *real == c).map_or(c, |(_, stand_in)| *stand_in);
    value.chars().map(stand_in).collect()
}

fn real(c: char) -> char {
    STAND_INS.iter().find(|(_, stand_in)| *stand_in == c).map_or(c, |(real, _)| *real)
}

/// A text with the characters in place of their stand-ins.
pub fn revealed(text: &str) -> String {
    text.chars().map(real).collect()
}

/// The same for a word that is JSON. Within a string that the file has opened, the characters are escaped.
pub fn revealed_as_json(word: &str) -> String {
    let (mut json, mut in_string, mut is_escaped) = (String::new(), false, false);
    for c in word.chars() {
        if in_string && real(c) != c {
            let string = Value::from(real(c).to_string()).to_string();
            json += &string[1..string.len() - 1];
        } else {
            json.push(real(c));
        }
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
    }
    json
}

/// The words of an action, which still have their stand-ins.
pub fn split(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line).context("a quote is not closed")?;
    // A shell would take the rest for a comment, and tfmigrate does not.
    ensure!(
        shlex::split(&line.replace('#', "_")).is_some_and(|all| all.len() == words.len()),
        "put a word that starts with # in quotes"
    );
    Ok(words)
}
