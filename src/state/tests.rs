use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::json::test_support::{all_paths, seeded};
use crate::json::{Path, Step, splice};
fn path(dotted: &str) -> Path {
    Path(dotted.split('/').map(|step| step.parse().map_or_else(|_| step.into(), Step::Index)).collect())
}

fn set(at: &str, value: Value) -> Edit {
    Edit { path: path(at), action: EditAction::Set(value) }
}

fn remove(at: &str) -> Edit {
    Edit { path: path(at), action: EditAction::Remove }
}

fn object(instance: &Value) -> Object {
    Object::parse(instance.to_string(), false).unwrap()
}

fn apply(object: &Object, edits: &[Edit]) -> anyhow::Result<Value> {
    let style = State::parse(r#"{"version":4}"#).unwrap().style;
    Ok(serde_json::from_str(&object.edited(edits, &style, "")?.text)?)
}

fn apply_flat(attributes: Value, edits: &[Edit]) -> anyhow::Result<Value> {
    Ok(apply(&object(&json!({"attributes_flat": attributes})), edits)?["attributes_flat"].take())
}

fn is_refused(result: anyhow::Result<Value>) -> bool {
    result.is_err_and(|error| error.is::<Refusal>())
}

fn addresses(file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("testdata/by-version/{file}.tfstate")).unwrap();
    let state = State::parse(&text).unwrap();
    state.instances().map(|(_, instance)| instance.address().to_string()).collect()
}

#[test]
fn addresses_are_written_as_terraform_writes_them() {
    let old = addresses("terraform-0.11.14.tainted-deposed");
    for address in [
        "data.null_data_source.d",
        "null_resource.counted[1]",
        "null_resource.cbd (deposed object 0)",
        "module.single.module.inner.null_resource.deep",
    ] {
        assert!(old.iter().any(|found| found == address), "{address}");
    }
    let new = addresses("opentofu-1.11.5.tainted-deposed");
    for address in [
        r#"null_resource.each["0"]"#,
        r#"null_resource.each["q\"uote"]"#,
        "null_resource.cbd (deposed object 0abe3e6a)",
        r#"module.many["z[\"0\"]"].null_resource.in_module[1]"#,
    ] {
        assert!(new.iter().any(|found| found == address), "{address}");
    }
}

#[test]
fn the_serial_is_set_wherever_it_is() {
    for (before, after) in [
        (r#"{"serial":1,"version":4,"serial":7}"#, r#"{"serial":1,"version":4,"serial":8}"#),
        (r#"{"version":4,"serial":null}"#, r#"{"version":4,"serial":1}"#),
        ("{\r\n\t\"version\": 4\r\n}", "{\r\n\t\"version\": 4,\r\n\t\"serial\": 1\r\n}"),
    ] {
        let state = State::parse(before).unwrap();
        assert_eq!(splice(before, &[state.serial_splice(state.next_serial().unwrap())]).unwrap(), after);
    }
    assert!(State::parse(r#"{"version":4,"serial":18446744073709551615}"#).unwrap().next_serial().is_err());
}

#[test]
fn errors_quote_no_value() {
    for text in [
        r#"{"version":4,"resources":"hunter2"}"#,
        r#"{"version":4,"resources":["hunter2"]}"#,
        r#"{"version":4,"serial":"hunter2"}"#,
        r#"{"version":3,"modules":[{"resources":{"a.b":"hunter2"}}]}"#,
        r#"{"version":4,"a":hunter2}"#,
    ] {
        let message = State::parse(text).err().unwrap().to_string();
        assert!(message.contains("line 1 column") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn flat_attributes_read_as_nested_ones() {
    let flat = json!({
        "tags.%": "1", "tags.a.b/c": "v", "old.#": "1", "old.Name": "n",
        "set.#": "2", "set.901.x": "1", "set.1200.x": "2", "nulls.#": "1", "huge.#": "99999999999",
    });
    assert_eq!(
        object(&json!({"attributes_flat": flat})).attributes,
        json!({"tags": {"a.b/c": "v"}, "old": {"Name": "n"}, "set": [{"x": "2"}, {"x": "1"}], "nulls": [{}], "huge": []})
    );
}

#[test]
fn a_flat_set_keeps_its_hashes() {
    let set_of_two = json!({"s.#": "2", "s.12.x": "a", "s.34.x": "b"});
    let edited = apply_flat(set_of_two.clone(), &[remove("s/0"), set("s/1/x", json!(5))]).unwrap();
    assert_eq!(edited, json!({"s.#": "1", "s.34.x": "5"}));
    assert_eq!(apply_flat(set_of_two.clone(), &[set("s", json!([]))]).unwrap(), json!({"s.#": "0"}));
    assert!(is_refused(apply_flat(set_of_two, &[set("s", json!([{"x": "c"}]))])));
    assert!(is_refused(apply_flat(json!({"s.#": "1", "s.12": "a"}), &[set("s/0", json!("b"))])));
}

#[test]
fn rekeying_needs_a_true_count() {
    let rekey = [Edit { path: path("s"), action: EditAction::Rekey }];
    assert_eq!(
        apply_flat(json!({"s.#": "1", "s.1.x": "a"}), &rekey).unwrap(),
        json!({"s.#": "1", "s.0.x": "a"})
    );
    assert!(is_refused(apply_flat(json!({"s.#": "1", "s.0.x": "a", "s.77.x": "b"}), &rekey)));
}

#[test]
fn both_copies_of_a_legacy_id_change() {
    let legacy = Object::parse(json!({"id": "a", "attributes": {"id": "a"}}).to_string(), true).unwrap();
    assert_eq!(
        apply(&legacy, &[set("id", json!("b"))]).unwrap(),
        json!({"id": "b", "attributes": {"id": "b"}})
    );
}

fn marks(indexes: &[usize]) -> Value {
    let mark = |index| json!([{"type": "get_attr", "value": "l"}, {"type": "index", "value": {"value": index, "type": "number"}}]);
    indexes.iter().map(mark).collect()
}

#[test]
fn marks_follow_their_elements() {
    let marked =
        object(&json!({"attributes": {"l": ["a", "b", "c", "d"]}, "sensitive_attributes": marks(&[1, 3])}));
    for (edits, expected) in [
        (vec![remove("l/0"), remove("l/2")], marks(&[0, 1])),
        (vec![remove("l/1")], marks(&[2])),
        (vec![set("l/1", json!("new"))], marks(&[1, 3])),
        (vec![set("l", json!(["d", "x", "b"]))], marks(&[2, 0])),
        (vec![set("l", json!([]))], marks(&[])),
        (vec![remove("l")], marks(&[])),
    ] {
        assert_eq!(apply(&marked, &edits).unwrap()["sensitive_attributes"], expected, "{edits:?}");
    }
}

#[test]
fn a_dynamic_value_keeps_a_true_type() {
    let kind = json!(["object", {"l": ["list", "string"], "t": ["tuple", ["string", "number"]]}]);
    let dynamic =
        object(&json!({"attributes": {"input": {"value": {"l": ["a", "b"], "t": ["x", 1]}, "type": kind}}}));
    let edits =
        [remove("input/l/0"), remove("input/t/0"), set("input/t/1", json!(true)), set("input/n", json!(1))];
    assert_eq!(
        apply(&dynamic, &edits).unwrap()["attributes"]["input"],
        json!({
            "value": {"l": ["b"], "n": 1, "t": [true]},
            "type": ["object", {"l": ["list", "string"], "n": "number", "t": ["tuple", ["bool"]]}],
        })
    );
    assert!(is_refused(apply(&dynamic, &[set("input/l/0", json!([1]))])));
}

#[test]
fn a_block_with_a_type_and_a_value_is_not_dynamic() {
    let attributes = json!({"parameter": [{"type": "string", "value": "x"}]});
    assert_eq!(object(&json!({"attributes": attributes})).attributes, attributes);
}

/// What a provider can store in both encodings: strings, lists of strings, maps, and lists of blocks.
fn any_block(depth: u32) -> BoxedStrategy<Value> {
    let text = || "[a-c.]{0,3}".prop_map(Value::from);
    let mut kinds = vec![
        text().boxed(),
        prop::collection::vec(text(), 0..13).prop_map(Value::from).boxed(),
        prop::collection::btree_map("[a-c][a-c./]{0,3}", text(), 0..3).prop_map(Value::from_iter).boxed(),
    ];
    if depth > 0 {
        kinds.push(prop::collection::vec(any_block(depth - 1), 0..3).prop_map(Value::from).boxed());
    }
    let attribute = prop::strategy::Union::new(kinds);
    prop::collection::btree_map("[a-e]", attribute, 1..4).prop_map(Value::from_iter).boxed()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn flat_and_nested_edits_agree(
        attributes in any_block(2),
        picks in prop::collection::vec((any::<prop::sample::Index>(), any::<bool>()), 1..4),
    ) {
        let flat = object(&json!({"attributes_flat": flatten(&attributes)}));
        prop_assert_eq!(&flat.attributes, &attributes);
        let paths = all_paths(&attributes, &Path::default());
        let mut edits: Vec<Edit> = Vec::new();
        for (pick, removes) in picks {
            let path = pick.get(&paths).clone();
            let action = match path.get(&attributes).unwrap() {
                Value::String(_) if !removes => EditAction::Set(json!(7)),
                Value::Array(_) if !removes => EditAction::Set(json!([{"k": ["v"]}])),
                _ => EditAction::Remove,
            };
            if !edits.iter().any(|edit| edit.path.starts_with(&path) || path.starts_with(&edit.path)) {
                edits.push(Edit { path, action });
            }
        }
        let nested = apply(&object(&json!({"attributes": attributes})), &edits).unwrap();
        prop_assert_eq!(&apply(&flat, &edits).unwrap()["attributes_flat"], &json!(flatten(&nested["attributes"])));
    }
}

#[test]
fn any_set_of_resources_can_be_removed() {
    let state_of = |names: &[usize]| {
        let resource = |name| {
            json!({
                "mode": "managed", "type": "a", "name": format!("r{name}"), "instances": [{"attributes": {}}],
            })
        };
        json!({"version": 4, "serial": 2, "resources": Value::from_iter(names.iter().map(resource))})
    };
    let text = format!("{:#}", state_of(&[0, 1, 2])).replace("\"serial\": 2", "\"serial\": 1");
    let state = State::parse(&text).unwrap();
    for set in 1..8 {
        let (removed, kept): (Vec<usize>, Vec<usize>) = (0..3).partition(|number| set >> number & 1 == 1);
        let mut map = ResourceMap::of(&state);
        map.remove_objects(&Vec::from_iter(
            removed.iter().map(|number| state.resources[*number].representative()),
        ));
        let mut patch = Patch::default();
        patch.finish(&state, &map.into_draft().unwrap().0).unwrap();
        let result = patch.apply(text.as_bytes(), |pieces| pieces.concat()).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&result).unwrap(), state_of(&kept));
        assert!(kept.is_empty() || result == format!("{:#}", state_of(&kept)), "{result}");
    }
}

#[test]
fn a_draft_that_is_not_one_instance_fails_its_check() {
    let text = r#"{"version": 4, "resources": [{"mode": "managed", "type": "a", "name": "b",
        "instances": [{"index_key": "x"}, {"index_key": "y"}]}]}"#;
    let state = State::parse(text).unwrap();
    for text in [r#"{"index_key": 1}, {"index_key": 2}"#, "{", "null"] {
        let mut draft = Draft::default();
        draft.replace_instance(0, state.resources[0].representative(), text);
        assert!(Patch::default().finish(&state, &draft).unwrap_err().is::<SelfCheck>(), "{text}");
    }
}
