//! The text that `edit` opens in an editor: comments that say what to do, and then the attributes as JSON.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::base::{printable, quoted};
use crate::json::{Allowance, Node, describe_error};
use crate::redact::MASK;
use crate::state::MOST_VALUES;

/// How many lines [`with_heading`] puts before the attributes if it names a mistake.
const HEADING_LINES: usize = 6;

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with("//")
}

/// The text for the editor. `body` has the attributes, and `mistake` says what was wrong with them.
pub fn with_heading(address: &str, mistake: Option<&str>, body: &str) -> String {
    let mistake = mistake.map(|text| format!("//\n// ERROR: {}\n//\n", printable(&text.replace('\n', " "))));
    format!(
        "// The attributes of {}.\n\
         // Save and close to see the diff. To give up, delete everything.\n\
         // A secret stands as \"{MASK}\". Leave that as it is to keep the secret.\n{}{body}",
        printable(address),
        mistake.unwrap_or_default()
    )
}

/// The text without the comments at its start.
pub fn body_of(text: &str) -> &str {
    let heading = text.split_inclusive('\n').take_while(|line| is_comment(line));
    &text[heading.map(str::len).sum()..]
}

/// The attributes in a body, or `None` if it is empty. An error has the line that it will have below a heading.
pub fn parse(body: &str) -> Result<Option<Value>> {
    let lines = body.lines().map(|line| if is_comment(line) { "" } else { line });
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
            ("{\r\n\"a\": 1,\r\n\"a\": 2\r\n}", "\"a\": 2"),
        ] {
            let mistake = parse(body).unwrap_err().to_string();
            let text = with_heading("t.a", Some(&mistake), body);
            let line = text.lines().position(|line| line == wrong).unwrap() + 1;
            assert!(mistake.contains(&format!("at line {line}")), "{text}");
            assert_eq!(body_of(&text), body);
        }
    }
}
