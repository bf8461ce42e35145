//! Any edit of any fixture, in any style of file, through the binary.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use crate::support::*;

fn written(state: &Value, style: usize) -> String {
    let Some(unit) = [None, Some("  "), Some("    "), Some("\t")][style] else { return state.to_string() };
    let mut text = Vec::new();
    state
        .serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(unit.as_bytes())))
        .unwrap();
    (String::from_utf8(text).unwrap() + "\n").replace('\n', if style == 2 { "\r\n" } else { "\n" })
}

/// The path of everything in `value`, as `set` takes it and as a JSON pointer.
fn places(value: &Value, path: &str, pointer: &str) -> Vec<(String, String)> {
    let children: Vec<(String, String, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(i, item)| (i.to_string(), i.to_string(), item)).collect()
        }
        Value::Object(map) => {
            map.iter().map(|(key, item)| (json!(key).to_string(), key.replace('/', "~1"), item)).collect()
        }
        _ => Vec::new(),
    };
    let below = |(step, name, item)| {
        let own = (format!("{path}[{step}]"), format!("{pointer}/{name}"));
        [places(item, &own.0, &own.1), vec![own]].concat()
    };
    children.into_iter().flat_map(below).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(60) })]

    #[test]
    fn an_edit_is_that_of_the_tree_and_is_undone(
        name in select([fixtures_in("migrations/gke-leftover-exclusions"), vec!["healthy/gke-google3.51.0.still-declared.tfstate".into(), PHANTOM.into(), NO_SECRET.into()]].concat()),
        style in 0..4usize,
        pick: Index,
        new in prop_oneof![Just(json!([{"a": [1, {}], "b": null}])), any::<i64>().prop_map(Value::from), "[a\"\\\\\n日 -]{1,6}".prop_map(Value::from)],
    ) {
        let mut state: Value = serde_json::from_str(&fixture(&name)).unwrap();
        // Marks follow their values, which the unit tests check.
        state["resources"][0]["instances"][0]["sensitive_attributes"] = json!([]);
        let (old, serial) = (state.clone(), state["serial"].as_u64().unwrap());
        let sandbox = Sandbox::with_state(written(&state, style));
        let address = ["type", "name"].map(|part| state["resources"][0][part].as_str().unwrap()).join(".");
        let attributes = &mut state["resources"][0]["instances"][0]["attributes"];
        let (path, pointer) = pick.get(&places(attributes, "", "")).clone();
        prop_assume!(attributes.pointer(&pointer) != Some(&new));
        *attributes.pointer_mut(&pointer).unwrap() = new.clone();
        state["serial"] = json!(serial + 1);

        for _ in 0..2 {
            Ran::of(sandbox.command("set -y --json").args([&address, &path, &new.to_string()])).ok();
            prop_assert_eq!(sandbox.json(STATE), state.clone());
        }
        // A new key may stand elsewhere than in the tree, so the style is held against the file's own order.
        prop_assert_eq!(sandbox.read(STATE), written(&sandbox.json(STATE), style));
        sandbox.run("restore -y").ok();
        let mut restored = old;
        restored["serial"] = json!(serial + 2);
        prop_assert_eq!(sandbox.read(STATE), written(&restored, style));
    }
}
