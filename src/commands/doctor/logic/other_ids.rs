//! The other spellings that a stored id may have to take.

use serde_json::Value;

use crate::base::distinct;

/// The positions of the parts of a path that every id of its kind has, as `resourceGroups` in Azure. The names between
/// them are the user's, and a server may tell those apart by their case.
fn fixed_parts(parts: &[&str]) -> Vec<usize> {
    let first = usize::from(parts[0].is_empty());
    if parts.len() - first < 4 || (parts.len() - first) % 2 == 1 {
        return Vec::new();
    }
    let is_namespace =
        |position: usize| position > 0 && parts[position - 1].eq_ignore_ascii_case("providers");
    (first..parts.len()).filter(|position| (position - first) % 2 == 0 || is_namespace(*position)).collect()
}

/// The id with other letter cases of its fixed parts. `hints` are texts that may have the right ones: the error, and the
/// ids of other entries.
pub fn in_other_cases(id: &str, hints: &[&str]) -> Vec<String> {
    let parts = Vec::from_iter(id.split('/'));
    let fixed = fixed_parts(&parts);
    let Some(&last) = fixed.last() else { return Vec::new() };
    let respelled = |spell: &dyn Fn(usize) -> Option<String>| {
        let part = |position| {
            fixed.contains(&position).then(|| spell(position)).flatten().unwrap_or(parts[position].into())
        };
        Vec::from_iter((0..parts.len()).map(part)).join("/")
    };
    let as_in = |hint: &str| {
        respelled(&|position| {
            let mut words =
                hint.split(|c: char| !c.is_alphanumeric() && c != '.').map(|word| word.trim_end_matches('.'));
            words
                .find(|word| *word != parts[position] && word.eq_ignore_ascii_case(parts[position]))
                .map(String::from)
        })
    };
    let namespace =
        parts.iter().rposition(|part| part.eq_ignore_ascii_case("providers")).map_or(0, |at| at + 1);
    let lower =
        |from: usize| respelled(&|position| (position >= from).then(|| parts[position].to_lowercase()));
    let mut all = Vec::from_iter(hints.iter().map(|hint| as_in(hint)));
    all.extend([lower(last), lower(namespace + 1)]);
    all.retain(|other| other != id);
    distinct(all)
}

/// Where the id is one of the object's own values with a fixed text before or after it: the two the other way round, and
/// the value alone.
pub fn rearranged(id: &str, attributes: &Value) -> Vec<String> {
    let texts = attributes.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let around = |value: &str| {
        let is_separator = |c: &char| ['-', '_', ':', '/', '.', '|'].contains(c);
        let swapped = if let Some(rest) = id.strip_suffix(value) {
            let separator = rest.chars().next_back().filter(is_separator)?;
            format!("{value}{separator}{}", &rest[..rest.len() - 1])
        } else {
            let rest = id.strip_prefix(value)?;
            format!("{}{}{value}", rest.get(1..)?, rest.chars().next().filter(is_separator)?)
        };
        Some(vec![swapped, value.to_owned()])
    };
    // A path has an order of its own.
    if id.matches('/').count() > 1 || id.starts_with("arn:") {
        return Vec::new();
    }
    let longest =
        texts.filter(|value| value.len() > 2 && around(value).is_some()).max_by_key(|value| value.len());
    longest.and_then(around).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DOOR: &str =
        "/subscriptions/S/resourceGroups/FrontDoors/providers/Microsoft.Network/frontDoors/Demo";

    #[test]
    fn only_fixed_parts_change_their_case() {
        assert_eq!(in_other_cases(DOOR, &[]), [DOOR.replace("/frontDoors", "/frontdoors")]);
        let hinted = in_other_cases(DOOR, &["ID was missing the `resourcegroups` element of demo."]);
        assert_eq!(hinted[0], DOOR.replace("resourceGroups", "resourcegroups"));
        assert!(in_other_cases("My/Name", &["my"]).is_empty() && in_other_cases("", &[]).is_empty());
    }

    #[test]
    fn a_fixed_text_changes_sides() {
        let attributes = json!({"id": "data-privacy-APP-1", "application": "APP-1", "other": "1"});
        assert_eq!(rearranged("data-privacy-APP-1", &attributes), ["APP-1-data-privacy", "APP-1"]);
        assert_eq!(rearranged("APP-1:rule", &attributes), ["rule:APP-1", "APP-1"]);
        assert!(rearranged("APP-1", &attributes).is_empty() && rearranged("APP-1é", &attributes).is_empty());
    }
}
