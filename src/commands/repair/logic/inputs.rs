//! The values of migrations' variables.

use std::sync::OnceLock;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use crate::base::quoted;
use crate::hcl::{EvalError, Scope};
use crate::json::{to_bool, to_number, to_text};
use crate::migration::{Variable, VariableType};
use crate::model::{InputUse, first_choice, with_several_keys};
use crate::redact::{KnownSecrets, looks_secret, strings_in};

/// The values that the user has given to variables.
#[derive(Clone, Default)]
pub struct Inputs {
    values: Map<String, Value>,
    /// The names that some migration declares sensitive.
    sensitive: Vec<String>,
    /// The values of the sensitive variables, once they are asked for.
    secrets: OnceLock<KnownSecrets>,
}

impl From<Map<String, Value>> for Inputs {
    fn from(values: Map<String, Value>) -> Self {
        Inputs { values, ..Inputs::default() }
    }
}

impl Inputs {
    pub fn new<'v>(values: Map<String, Value>, variables: impl Iterator<Item = &'v Variable>) -> Self {
        let sensitive =
            variables.filter(|variable| variable.is_sensitive).map(|variable| variable.name.clone());
        Inputs { values, sensitive: sensitive.collect(), secrets: OnceLock::new() }
    }

    pub fn secrets(&self) -> &KnownSecrets {
        let values = self.sensitive.iter().filter_map(|name| self.values.get(name));
        self.secrets.get_or_init(|| KnownSecrets::default().with(values.flat_map(strings_in).collect()))
    }

    /// A variable's value, for changing it.
    fn slot(&mut self, name: &str) -> &mut Value {
        self.secrets.take();
        self.values.entry(name).or_insert(Value::Null)
    }

    /// The values of the `wanted` variables, without any that must not be stored.
    pub fn without_secrets(&self, wanted: &[&str]) -> Map<String, Value> {
        let mut values = self.values.clone();
        values.retain(|name, value| {
            !self.sensitive.contains(name)
                && wanted.contains(&name.as_str())
                && !looks_secret(&value.to_string())
        });
        values
    }

    /// Adds the values that are not set already.
    pub fn fill_in(&mut self, values: &Map<String, Value>) {
        for (name, value) in values {
            if !self.values.contains_key(name) {
                *self.slot(name) = value.clone();
            }
        }
    }

    pub fn supply(&mut self, name: &str, key: Option<&str>, value: String) {
        let slot = self.slot(name);
        match key {
            Some(key) if slot.is_object() => slot[key] = value.into(),
            Some(key) => *slot = serde_json::json!({key: value}),
            None => *slot = value.into(),
        }
    }

    /// Adds a choice to those that a variable has.
    pub fn choose(&mut self, name: &str, choice: &str) {
        let slot = self.slot(name);
        *slot = strings_in(slot).into_iter().chain([choice.to_owned()]).collect();
    }

    /// The first of `choices` that was given.
    pub fn chosen(&self, variable: &Variable, choices: &[String]) -> Option<String> {
        first_choice(&choices_in(self.values.get(&variable.name).or(variable.default.as_ref())?), choices)
    }

    /// The choices that were given for a variable. They come in a list, or between semicolons.
    pub fn choices(&self, name: &str) -> Vec<String> {
        self.values.get(name).map(choices_in).unwrap_or_default()
    }

    pub fn get(&self, variable: &Variable, key: Option<&str>) -> Result<Option<Value>, EvalError> {
        let value = match (self.values.get(&variable.name).or(variable.default.as_ref()), key) {
            (Some(Value::Object(by_key)), Some(key)) => {
                let any_case = || by_key.iter().find(|(known, _)| known.eq_ignore_ascii_case(key));
                by_key.get(key).or_else(|| any_case().map(|(_, value)| value))
            }
            (value, _) => value,
        };
        // CI systems pass a secret that was never set as an empty string.
        let is_blank = |value: &Value| {
            variable.is_sensitive && value.as_str().is_some_and(|text| text.trim().is_empty())
        };
        let Some(value) = value.filter(|value| !value.is_null() && !is_blank(value)) else { return Ok(None) };
        for (when, because) in &variable.refusals {
            if when.is_true(&Scope::new(&[("it", value)]))? {
                return Err(EvalError::BadInput(format!("variable {}: {because}", variable.name)));
            }
        }
        let converted = match variable.kind {
            VariableType::Any => Ok(value.clone()),
            VariableType::String => to_text(value).map(Value::from),
            VariableType::Number => to_number(value),
            VariableType::Bool => to_bool(value).map(Value::from),
        };
        converted
            .map(Some)
            .map_err(|problem| EvalError::BadInput(format!("variable {}: {problem}", variable.name)))
    }

    /// Refuses one value where the findings of a whole run need one for each of several keys.
    pub fn check_single_values<'u>(&self, uses: impl Iterator<Item = &'u InputUse>) -> Result<()> {
        let is_single = |used: &&InputUse| {
            used.shown.supplied && self.values.get(&used.shown.name).is_some_and(|value| !value.is_object())
        };
        let Some((name, keys)) = with_several_keys(uses.filter(is_single)) else { return Ok(()) };
        let per = keys.values().find_map(|input| input.per.as_deref()).unwrap_or_default();
        let lines = keys
            .values()
            .map(|input| format!("    {} = \"…\"\n", quoted(input.key.as_deref().unwrap_or_default())));
        bail!(
            "one {name} belongs to one {per}, and this run has {}. Give a map in a --var-file:\n  {name} = {{\n{}  }}",
            keys.len(),
            lines.collect::<String>(),
        )
    }
}

fn choices_in(value: &Value) -> Vec<String> {
    strings_in(value).join(";").split(';').filter(|one| !one.trim().is_empty()).map(str::to_owned).collect()
}
