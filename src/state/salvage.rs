//! What is still whole in a damaged state.

use std::sync::LazyLock;

use regex::Regex;

use super::resource_map::rank;
use super::{Resource, State, UNFINISHED_WRITE, Work};
use crate::base::{SUBSTITUTE, decode_damaged, pattern};
use crate::json::{Cursor, Node};

/// All that can still be read of a damaged state.
#[derive(Default)]
pub struct Remains {
    pub serial: Option<u64>,
    pub lineage: Option<String>,
    /// A state of the resources that are whole, if there are any and the file is not too large to merge.
    pub text: Option<String>,
    /// Whether the file ends too early, so that nothing follows the damage.
    pub is_cut: bool,
    /// Whether the damage comes after the last resource, so that none is missing.
    pub is_complete: bool,
    /// How many resources come before the damage.
    pub unbroken: usize,
    /// The type and the name of the resource that is damaged, if they come before the damage.
    pub damaged_resource: Option<String>,
}

fn is_resource(node: Node) -> bool {
    node.members().is_some_and(|members| {
        ["mode", "type", "name"].iter().all(|name| members.string(name).is_some())
            && members.get("instances").is_some_and(|list| list.text().starts_with('['))
    })
}

/// The damaged resource with which `text` starts, with only the instances that come before the damage, if there are any.
fn whole_instances(text: &str) -> Option<String> {
    let mut end = None;
    Cursor { text, at: 0 }.members(|name, cursor| {
        if name != "instances" {
            return Some(false);
        }
        cursor.items(*b"[]", |cursor| {
            cursor.node().filter(|node| node.text().starts_with('{'))?;
            end = Some(cursor.at);
            Some(())
        });
        None
    });
    let resource = format!("{}\n      ]\n    }}", &text[..end?]);
    Node::parse(&resource).is_ok_and(is_resource).then_some(resource)
}

/// The whole resources in a text that starts anywhere in a state.
fn resources_in(text: &str) -> Vec<&str> {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\{\s*"(module|mode|each|instances)"\s*:"#));
    // Each start that is damaged too may be read to the end of the file.
    const MOST_FAILURES: usize = 100;
    let (mut found, mut at, mut failures) = (Vec::new(), 0, 0);
    while failures < MOST_FAILURES
        && let Some(start) = START.find_at(text, at)
    {
        let mut cursor = Cursor { text, at: start.start() };
        match cursor.node() {
            Some(node) if is_resource(node) => at = start.start() + found.push_mut(node.text()).len(),
            node => (at, failures) = (start.end(), failures + usize::from(node.is_none())),
        }
    }
    found
}

impl Remains {
    pub fn of(bytes: &[u8]) -> Self {
        // The rest of such a file is part old and part new.
        if bytes.starts_with(UNFINISHED_WRITE.as_bytes()) {
            return Remains::default();
        }
        let decoded = decode_damaged(bytes);
        // After a power cut, a file can end in zeros, and before them in a part of a character.
        let text = decoded.trim_end_matches(['\0', SUBSTITUTE]);
        let mut remains = Remains::default();
        let (end, partial) = remains.read_start(text);
        if Work::Merge.check_size(bytes.len()).is_err() {
            return remains;
        }
        let mut salvaged = if end == 0 { "{\n  \"version\": 4".to_owned() } else { text[..end].to_owned() };
        let mut later = Vec::new();
        if !remains.is_complete {
            later.extend(partial.as_deref());
            later.extend(text[end..].split(SUBSTITUTE).flat_map(resources_in));
            let opening = if remains.unbroken == 0 { ",\n  \"resources\": [\n    " } else { ",\n    " };
            salvaged.extend((!later.is_empty()).then(|| opening.to_owned() + &later.join(",\n    ")));
            salvaged += "\n  ]";
        }
        salvaged += "\n}\n";
        salvaged.shrink_to_fit();
        let is_state = |text: &String| State::parse(text).is_ok_and(|state| state.version() == 4);
        if remains.is_complete || remains.unbroken + later.len() > 0 {
            remains.text = Some(salvaged).filter(is_state);
        }
        // A number that is cut counts as a wrong one, at the very end.
        let end = (text.matches('\n').count() + 1, text.rsplit('\n').next().unwrap_or_default().len());
        remains.is_cut =
            Node::parse(text).is_err_and(|error| error.is_eof() || (error.line(), error.column()) >= end);
        remains
    }

    /// Whether the serial and the lineage are whole, so that the text can be a state by itself.
    pub fn has_header(&self) -> bool {
        self.serial.is_some() && self.lineage.is_some()
    }

    /// Reads up to the first damage. Gives the offset at which the last whole part ends, and the whole part of the damaged
    /// resource.
    fn read_start(&mut self, text: &str) -> (usize, Option<String>) {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^\{[^{]*"type":\s*"([\w-]+)",\s*"name":\s*"([\w-]+)""#));
        let (mut end, mut partial) = (0, None);
        Cursor { text, at: 0 }.members(|name, cursor| {
            if name == "resources" {
                cursor.items(*b"[]", |cursor| {
                    let start = cursor.at;
                    if !cursor.node().is_some_and(is_resource) {
                        let name = NAME.captures(&text[start..]);
                        self.damaged_resource = name.map(|name| format!("{}.{}", &name[1], &name[2]));
                        partial = whole_instances(&text[start..]);
                        return None;
                    }
                    (end, self.unbroken) = (cursor.at, self.unbroken + 1);
                    Some(())
                })?;
                // A stray bracket ends the list too early.
                resources_in(&text[cursor.at..]).is_empty().then_some(())?;
                (end, self.is_complete) = (cursor.at, true);
                return Some(true);
            }
            let value = cursor.node()?;
            // A number that ends with the file may have lost digits.
            let next = text[cursor.at..].trim_start().chars().next();
            next.filter(|next| [',', '}'].contains(next))?;
            end = cursor.at;
            match name {
                "serial" => self.serial = value.decode().ok(),
                "lineage" => self.lineage = value.string().map(Into::into),
                _ => {}
            }
            Some(true)
        });
        (end, partial)
    }

    /// The resources of an older `copy` that had left their addresses when the damaged state, `salvaged`, was written.
    ///
    /// Terraform sorts resources. So one that belongs before the damage, and is not there, was not lost with the damage.
    pub fn gone_from<'c>(&self, salvaged: &State, copy: &'c State) -> Vec<&'c Resource<'c>> {
        let start = &salvaged.resources[..self.unbroken.min(salvaged.resources.len())];
        let is_sorted =
            [&salvaged.resources, &copy.resources].iter().all(|all| all.iter().map(rank).is_sorted());
        let (true, Some(last)) = (is_sorted, start.last()) else { return Vec::new() };
        let before = copy.resources.iter().take_while(|resource| rank(resource) < rank(last));
        before.filter(|resource| start.binary_search_by_key(&rank(resource), rank).is_err()).collect()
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
                assert!(remains.text.is_some() || kept == 0, "{length}");
                let Some(salvaged) = remains.text else { continue };
                let salvaged: Value = serde_json::from_str(&salvaged).unwrap();
                let [found, all] = [&salvaged, &whole].map(|state| state["resources"].as_array().unwrap());
                assert_eq!(found[..kept], all[..kept]);
                // Of the resource that is cut, exactly the instances that end before the cut are kept.
                let state = State::parse(&text).unwrap();
                let cut_one = state.resources.get(kept).into_iter().flat_map(|resource| resource.instances());
                let wanted = cut_one.filter(|instance| instance.node().span_in(&text).end <= length).count();
                assert_eq!(found.len(), kept + usize::from(wanted > 0), "{length}");
                if let Some(partial) = found.get(kept) {
                    let instances = |resource: &Value| resource["instances"].as_array().unwrap().clone();
                    assert_eq!(instances(partial), instances(&all[kept])[..wanted]);
                }
                assert!(["serial", "lineage", "outputs"].iter().all(|name| salvaged[name] == whole[name]));
            }
        }
    }

    /// A state of three resources, whose ids are `x`, `y` and `z` after a real replacement character.
    fn three_resources() -> String {
        let resource = |name: &str| json!({"mode": "managed", "type": "a", "name": name, "instances": [{"attributes": {"id": format!("\u{fffd}{name}😀")}}]});
        let resources = ["x", "y", "z"].map(resource);
        format!("{:#}", json!({"version": 4, "serial": 12, "lineage": "l", "resources": resources}))
    }

    #[test]
    fn a_state_that_is_cut_gives_the_same_remains_in_every_encoding() {
        let whole = three_resources();
        let encodings: [fn(&str) -> Vec<u8>; 3] = [
            |text| text.into(),
            |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        let summary = |remains: Remains| (remains.text, remains.serial, remains.unbroken, remains.is_cut);
        for (at, next) in whole.char_indices() {
            let expected = summary(Remains::of(&whole.as_bytes()[..at]));
            assert!(expected.0.is_some() || at < whole.find("\"y\"").unwrap(), "{at}");
            for encode in encodings {
                let (start, next) = (encode(&format!("\u{feff}{}", &whole[..at])), encode(&next.to_string()));
                for part in 0..next.len() {
                    assert_eq!(summary(Remains::of(&[&start, &next[..part]].concat())), expected, "{at}");
                }
            }
        }
    }

    #[test]
    fn a_resource_with_an_invalid_byte_is_left_out_and_its_neighbours_are_kept() {
        let whole = three_resources();
        let mut damaged = whole.clone().into_bytes();
        damaged[whole.find("y😀").unwrap()] = 0xff;
        let remains = Remains::of(&damaged);
        assert!(!remains.is_cut && remains.damaged_resource.as_deref() == Some("a.y"));
        let mut expected: Value = serde_json::from_str(&whole).unwrap();
        expected["resources"].as_array_mut().unwrap().remove(1);
        assert_eq!(serde_json::from_str::<Value>(&remains.text.unwrap()).unwrap(), expected);
    }
}
