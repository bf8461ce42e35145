use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

fn style_of(text: &str) -> Style {
    Style::of(text, &Node::parse(text).unwrap().members().unwrap())
}

fn edited(text: &str, edits: &[(Path, Option<Value>)]) -> Result<String> {
    let edits: Vec<Edit> = edits.iter().cloned().map(|(path, value)| Edit { path, value }).collect();
    edit_text(text, &edits, &style_of(text), "")
}

#[test]
fn untouched_values_keep_their_spelling() {
    let text = r#"{"a":1E5,  "b":"x" ,"c":"\u0041\/","d":123456789012345678901234567890}"#;
    let result = edited(text, &[(Path::key("b"), Some(json!("<&>")))]).unwrap();
    assert_eq!(result, text.replace("\"x\"", r#""\u003c\u0026\u003e""#));
}

#[test]
fn the_last_duplicate_is_set_and_all_are_removed() {
    let text = r#"{"a":1,"b":0,"\u0061":2}"#;
    assert_eq!(edited(text, &[(Path::key("a"), Some(json!(3)))]).unwrap(), r#"{"a":1,"b":0,"\u0061":3}"#);
    assert_eq!(edited(text, &[(Path::key("a"), None)]).unwrap(), r#"{"b":0}"#);
}

#[test]
fn overlapping_and_missing_paths_are_errors() {
    let text = r#"{"a":[1]}"#;
    assert!(edited(text, &[(Path::key("a"), None), (Path::key("a").child(0), None)]).is_err());
    assert!(edited(text, &[(Path::key("a").child(1), Some(json!(1)))]).is_err());
    assert!(edited(text, &[(Path::key("b").child("c"), Some(json!(1)))]).is_err());
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(400) }
}

fn any_value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[a<&\"\\\\\n日\\],]{0,4}".prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 40, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-d<.]{1,2}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

pub fn all_paths(value: &Value, at: &Path) -> Vec<Path> {
    let steps: Vec<Step> = match value {
        Value::Array(items) => (0..items.len()).map(Step::Index).collect(),
        Value::Object(map) => map.keys().cloned().map(Step::Key).collect(),
        _ => Vec::new(),
    };
    let below = |step: Step| {
        let path = at.child(step.clone());
        let mut paths = all_paths(step.get(value).unwrap(), &path);
        paths.push(path);
        paths
    };
    steps.into_iter().flat_map(below).collect()
}

/// Another writer than ours, as the reference for what the whole file should look like.
fn write(value: &Value, layout: usize) -> String {
    use serde::Serialize;
    let Some(unit) = [None, Some("  "), Some("    "), Some("\t")][layout] else {
        return crate::json::go_escapes(&value.to_string());
    };
    let mut out = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(unit.as_bytes());
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, formatter)).unwrap();
    let text = crate::json::go_escapes(std::str::from_utf8(&out).unwrap());
    if layout == 2 { text.replace('\n', "\r\n") } else { text }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn editing_text_equals_writing_the_edited_tree(
        inner in any_value(),
        picks in prop::collection::vec((any::<prop::sample::Index>(), prop::option::of(any_value()), any::<bool>()), 1..5),
        layout in 0..4usize,
    ) {
        let mut tree = json!({"a": inner, "z": {}});
        let text = write(&tree, layout);
        let paths = all_paths(&tree, &Path::default());
        let mut edits: Vec<Edit> = Vec::new();
        for (pick, value, add) in picks {
            let mut path = pick.get(&paths).clone();
            if add && value.is_some() && path.get(&tree).unwrap().is_object() {
                path = path.child("bnew");
            }
            if !edits.iter().any(|edit| edit.path.starts_with(&path) || path.starts_with(&edit.path)) {
                edits.push(Edit { path, value });
            }
        }
        let result = edit_text(&text, &edits, &style_of(&text), "").unwrap();
        edit_tree(&mut tree, &edits).unwrap();
        tree.sort_all_objects();
        prop_assert_eq!(result, write(&tree, layout));
    }
}
