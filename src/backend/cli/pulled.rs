//! What `state pull` prints, and what of a state survives a push.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::address::without_keys;
use crate::backend::BackendError;
use crate::base::{Limit, pattern, sha256};
use crate::json::{Splice, describe_error, splice};
use crate::state::{Instance, State};

/// What a pull shows of the program and of the state's providers.
#[derive(Clone, Default)]
pub struct PulledSigns {
    /// The version of the program, which it stamps on the state.
    pub version: Option<semver::Version>,
    /// The source address of one provider. Terraform 0.12 and earlier print none.
    pub provider: Option<String>,
    /// Whether Terraform 0.12 or earlier stored a provider's address.
    pub has_legacy_provider: bool,
}

impl PulledSigns {
    fn of(state: &State) -> Self {
        let sources = state.resources.iter().filter_map(|resource| {
            let (_, rest) = resource.provider_spelling.as_deref()?.rsplit_once("provider[\"")?;
            Some(rest.split_once('"')?.0)
        });
        PulledSigns {
            version: stamped_version(state.text.as_bytes()),
            provider: sources.clone().next().map(str::to_owned),
            has_legacy_provider: sources.clone().any(|source| source.contains("/-/")),
        }
    }
}

/// The state in the output of `state pull`, the same for each pull of one stored state.
pub fn state_in(output: &[u8]) -> Result<(String, PulledSigns)> {
    Limit::REWRITTEN.check(output.len()).context("the pulled state")?;
    ensure!(!output.trim_ascii().is_empty(), BackendError::Missing);
    // HCP Terraform's notices of retries come first, on the same stream.
    let notices = output.split_inclusive(|byte| *byte == b'\n').take_while(|line| !line.starts_with(b"{"));
    let text = State::decode(&output[notices.map(<[u8]>::len).sum()..])?;
    let Ok(state) = State::parse(&text) else { bail!("`state pull` did not print a state") };
    // In place of a state that does not exist, most backends make up a blank one.
    let is_blank =
        state.serial == 0 && state.lineage.as_deref().is_none_or(str::is_empty) && is_empty(&state);
    ensure!(!is_blank, BackendError::Missing);
    Ok((in_stable_order(&state)?, PulledSigns::of(&state)))
}

/// The version of the program that pulled or stored a state, which it stamps near the start.
pub fn stamped_version(state: &[u8]) -> Option<semver::Version> {
    let start = String::from_utf8_lossy(&state[..state.len().min(256)]);
    pattern(r#""terraform_version": ?"([^"]+)""#).captures(&start)?[1].parse().ok()
}

/// Whether a state has neither resources nor outputs. `state push` overwrites such a state without any check.
pub fn is_empty(state: &State) -> bool {
    state.resources.is_empty() && state.outputs().0.is_empty()
}

/// Whether these bytes are no state, or the empty one that some backends store as soon as a missing one is read.
pub fn is_nothing(bytes: &[u8]) -> bool {
    bytes.is_empty()
        || State::decode(bytes).is_ok_and(|text| State::parse(&text).is_ok_and(|state| is_empty(&state)))
}

fn sort(list: &mut Value) {
    if let Value::Array(items) = list {
        items.sort_by_cached_key(Value::to_string);
    }
}

/// The state's text with `check_results` sorted, since their order differs from one pull to the next.
fn in_stable_order(state: &State) -> Result<String> {
    let Some(node) = state.member("check_results") else { return Ok(state.text.to_owned()) };
    let mut checks: Value = node.decode()?;
    checks.as_array_mut().into_iter().flatten().filter_map(|check| check.get_mut("objects")).for_each(sort);
    sort(&mut checks);
    let span = node.span_in(state.text);
    let text = state.style.render(&checks, state.style.margin(&state.text[..span.start]).unwrap_or_default());
    splice(state.text, &[Splice { span, text }])
}

/// A hash of each instance and output, which is the same however Terraform orders and spells them.
pub fn meaning(state: &State) -> Result<Vec<String>> {
    let hash = |mut item: Value| {
        item.sort_all_objects();
        sha256(item.to_string().as_bytes())
    };
    let outputs = state.outputs().0.into_iter();
    let outputs = outputs.map(|output| Ok(json!([output.name(), without_defaults(output.value.decode()?)])));
    let items = state.instances().map(|(_, instance)| of_instance(instance)).chain(outputs);
    let hashes: serde_json::Result<Vec<_>> = items.map(|item| item.map(hash)).collect();
    let mut hashes = hashes.map_err(|error| anyhow!(describe_error(&error)))?;
    hashes.sort();
    Ok(hashes)
}

fn of_instance(instance: Instance) -> serde_json::Result<Value> {
    let mut fields = without_defaults(instance.node().decode()?);
    if let Some(Value::Array(names)) = fields.get_mut("dependencies") {
        *names = names.iter().filter_map(Value::as_str).map(|name| without_keys(name).into()).collect();
    }
    for name in ["dependencies", "sensitive_attributes"] {
        if let Some(list) = fields.get_mut(name) {
            sort(list);
        }
    }
    Ok(json!([instance.address().to_string(), instance.resource.provider_spelling, fields]))
}

/// An object without its empty fields, which Terraform leaves out or adds at will. An output's value always stays.
fn without_defaults(mut holder: Value) -> Value {
    let defaults = [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})];
    if let Some(fields) = holder.as_object_mut() {
        fields.retain(|name, value| name == "value" || !defaults.contains(value));
    }
    holder
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning_of(resources: &[(&str, Value)]) -> Vec<String> {
        let resource = |(name, instance): &(&str, Value)| {
            json!({
                "mode": "managed", "type": "a_b", "name": name, "instances": [instance],
            })
        };
        let text =
            json!({"version": 4, "resources": Value::from_iter(resources.iter().map(resource))}).to_string();
        meaning(&State::parse(&text).unwrap()).unwrap()
    }

    #[test]
    fn order_and_empty_fields_mean_nothing_and_the_rest_does() {
        let ours = json!({"attributes": {"on": false}, "create_before_destroy": false, "dependencies": ["b.b", "a.a"]});
        let theirs =
            json!({"schema_version": 0, "dependencies": ["a.a", "b.b"], "attributes": {"on": false}});
        let expected = meaning_of(&[("y", ours), ("x", json!({"status": ""}))]);
        assert_eq!(meaning_of(&[("x", json!({"attributes": {}})), ("y", theirs.clone())]), expected);
        for other in
            [json!({"status": "tainted"}), json!({"attributes": {"a": null}}), json!({"index_key": 0})]
        {
            assert_ne!(meaning_of(&[("x", other), ("y", theirs.clone())]), expected);
        }
    }
}
