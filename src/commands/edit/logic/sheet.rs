//! The text that `edit` opens in an editor: comments that say what to do, and then the attributes as JSON.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::base::{decode, printable, quoted};
use crate::json::{Allowance, Node, describe_error};
use crate::redact::MASK;
use crate::state::MOST_VALUES;

/// How many lines [`with_heading`] puts before the attributes if it names a mistake.
const HEADING_LINES: usize = 6;

// How the lines of the heading start.
const TITLE: &str = "// The attributes of";
const HELP: &str = "// Save and close to see the diff. To give up, delete everything.";
const ON_SECRETS: &str = "// A secret stands as";
const ERROR: &str = "// ERROR:";

/// Whether a line is one of those that [`with_heading`] writes.
fn is_of_heading(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line == b"//" || [TITLE, HELP, ON_SECRETS, ERROR].iter().any(|start| line.starts_with(start.as_bytes()))
}

/// The text for the editor. `body` has the attributes, and `mistake` says what was wrong with them.
pub fn with_heading(address: &str, mistake: Option<&str>, body: &[u8]) -> Vec<u8> {
    let mistake = mistake.map(|text| format!("//\n{ERROR} {}\n//\n", printable(&text.replace('\n', " "))));
    let heading = format!(
        "{TITLE} {}.\n{HELP}\n{ON_SECRETS} \"{MASK}\". Leave that as it is to keep the secret.\n{}",
        printable(address),
        mistake.unwrap_or_default()
    );
    [heading.as_bytes(), body].concat()
}

/// A saved file without its heading. The user's comments stay, and so do bytes that are no text, so no typing is lost.
pub fn body_of(file: &[u8]) -> Vec<u8> {
    let text = decode(file);
    let bytes = text.as_ref().map_or(file, |text| text.as_bytes());
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| !is_of_heading(line))
        .flatten()
        .copied()
        .collect()
}

/// The attributes in a body, or `None` if it is empty. An error has the line that it will have below a heading.
pub fn parse(body: &[u8]) -> Result<Option<Value>> {
    let body = decode(body)?;
    let lines = body.lines().map(|line| if line.trim_start().starts_with("//") { "" } else { line });
    let json = "\n".repeat(HEADING_LINES) + &Vec::from_iter(lines).join("\n");
    if json.trim().is_empty() {
        return Ok(None);
    }
    Allowance::check(MOST_VALUES, &json)?;
    let invalid = |error| anyhow!("this is not valid JSON: {}", describe_error(&error));
    let attributes: Value = serde_json::from_str(&json).map_err(invalid)?;
    ensure!(attributes.is_object(), "the attributes must stand between {{ and }}");
    check_keys(Node::parse(&json).map_err(invalid)?, &json)?;
    Ok(Some(attributes))
}

/// Fails on a key that an object has twice, of which a parser would keep only one value.
fn check_keys(node: Node, json: &str) -> Result<()> {
    let mut seen = HashSet::new();
    for member in node.members().unwrap_or_default().0 {
        if !seen.insert(member.name()) {
            let line = json[..member.key.span_in(json).start].matches('\n').count() + 1;
            bail!("the key {} comes a second time, at line {line}", quoted(&member.name()));
        }
        check_keys(member.value, json)?;
    }
    node.elements().unwrap_or_default().into_iter().try_for_each(|element| check_keys(element, json))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_has_the_line_at_which_the_editor_shows_it() {
        for (body, wrong) in [
            ("{\n// note\n\"a\": 1,\n\"b\" 2\n}", "\"b\" 2"),
            ("// my note\n{\n\"a\": \"x,\n\"b\": 2\n}", "\"a\": \"x,"),
            ("{\r\n\"a\": 1,\r\n\"a\": 2\r\n}", "\"a\": 2"),
        ] {
            let mistake = parse(body.as_bytes()).unwrap_err().to_string();
            let text = String::from_utf8(with_heading("t.a", Some(&mistake), body.as_bytes())).unwrap();
            let line = text.lines().position(|line| line == wrong).unwrap() + 1;
            assert!(mistake.contains(&format!("at line {line}")), "{text}");
            assert_eq!(body_of(text.as_bytes()), body.as_bytes());
        }
    }
}
