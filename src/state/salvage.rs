//! What is still whole in a damaged state.

use std::sync::LazyLock;

use regex::Regex;

use super::State;
use crate::base::pattern;
use crate::json::{Cursor, Node};

/// The start of a state, up to the first byte that is missing or wrong.
#[derive(Default)]
pub struct Remains {
    pub serial: Option<u64>,
    pub lineage: Option<String>,
    /// A state of the resources that are whole, if there are any.
    pub text: Option<String>,
    /// The file ends too early, so that nothing follows the damage.
    pub is_cut: bool,
    /// The type and the name of the resource that is damaged, if it gets that far.
    pub damaged_resource: Option<String>,
}

impl Remains {
    pub fn of(bytes: &[u8]) -> Self {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^\{[^{]*"type":\s*"([\w-]+)",\s*"name":\s*"([\w-]+)""#));
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        // After a power cut, a file can end in zeros.
        let text = valid.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let (mut cursor, mut remains) = (Cursor { text, at: 0 }, Remains::default());
        // Where the last whole part ends, and what closes the state from there.
        let (mut whole, mut has_resource) = ((0, ""), false);
        cursor.members(|name, cursor| {
            if name == "resources" {
                cursor.items(*b"[]", |cursor| {
                    let Some(_) = cursor.node() else {
                        let name = NAME.captures(&text[cursor.at..]);
                        remains.damaged_resource = name.map(|name| format!("{}.{}", &name[1], &name[2]));
                        return None;
                    };
                    (whole, has_resource) = ((cursor.at, "\n  ]\n}\n"), true);
                    Some(())
                })?;
                return Some(true);
            }
            let value = cursor.node()?;
            // A number that ends with the file may have lost digits.
            let next = text[cursor.at..].trim_start().chars().next();
            next.filter(|next| [',', '}'].contains(next))?;
            whole = (cursor.at, "\n}\n");
            match name {
                "serial" => remains.serial = value.decode().ok(),
                "lineage" => remains.lineage = value.string().map(Into::into),
                _ => {}
            }
            Some(true)
        });
        let is_state = |text: &String| State::parse(text).is_ok_and(|state| state.version() == 4);
        let is_usable = has_resource && remains.serial.is_some() && remains.lineage.is_some();
        remains.text = is_usable.then(|| format!("{}{}", &text[..whole.0], whole.1)).filter(is_state);
        // A character that is cut in two leaves at most three bytes.
        let is_at_end = bytes[valid.len()..].iter().skip(3).all(|byte| *byte == 0);
        // A number that is cut counts as a wrong one, at the very end.
        let end = (text.matches('\n').count() + 1, text.rsplit('\n').next().unwrap_or_default().len());
        remains.is_cut = is_at_end
            && Node::parse(text).is_err_and(|error| error.is_eof() || (error.line(), error.column()) >= end);
        remains
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_state_that_is_cut_at_any_byte_is_salvaged_or_refused_and_never_misread() {
        let resource = |name: &str| {
            let attributes =
                json!({"id": "é}]\"", "n": [10.5, true, null], "inner": {"serial": 7, "resources": [{}]}});
            json!({"mode": "managed", "type": "a", "name": name, "instances": [{"attributes": attributes}, {"index_key": 1}]})
        };
        let whole = json!({
            "version": 4, "serial": 123, "lineage": "lineage", "outputs": {"o": {"value": 12, "type": "number"}},
            "resources": [resource("x"), resource("y"), resource("z")], "check_results": null,
        });
        for text in [whole.to_string(), format!("{whole:#}"), format!("{whole:#}").replace('\n', "\r\n")] {
            let ends = Vec::from_iter(
                State::parse(&text).unwrap().resources.iter().map(|each| each.node().span_in(&text).end),
            );
            for (length, zeros) in (0..text.len()).flat_map(|length| [(length, 0), (length, 9)]) {
                let cut = [&text.as_bytes()[..length], &vec![0; zeros]].concat();
                assert!(State::decode(&cut).map_or(true, |text| State::parse(&text).is_err()), "{length}");
                let (remains, kept) = (Remains::of(&cut), ends.iter().filter(|end| **end <= length).count());
                assert!(remains.is_cut && remains.serial.is_none_or(|serial| serial == 123), "{length}");
                assert_eq!(remains.text.is_some(), kept > 0, "{length}");
                let Some(salvaged) = remains.text else { continue };
                let salvaged: Value = serde_json::from_str(&salvaged).unwrap();
                assert_eq!(
                    salvaged["resources"].as_array().unwrap()[..],
                    whole["resources"].as_array().unwrap()[..kept]
                );
                assert!(["serial", "lineage", "outputs"].iter().all(|name| salvaged[name] == whole[name]));
            }
        }
    }
}
