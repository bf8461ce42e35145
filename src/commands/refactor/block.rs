//! A block in one of tfmigrate's files.

use std::borrow::Cow;

use anyhow::Result;
use serde_json::Value;

use crate::hcl::{Fields, Scope, Vocabulary};
use crate::json::{to_bool, to_text};

fn environment() -> Value {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .collect()
}

/// A block in one of tfmigrate's files, whose values may use `env.NAME`.
pub struct Block<'a> {
    pub fields: Fields<'a>,
    pub environment: Value,
}

impl<'a> Block<'a> {
    pub fn new(fields: Fields<'a>) -> Self {
        Block { fields, environment: environment() }
    }

    pub fn evaluate(&self, key: &str, environment: &Value) -> Result<Value> {
        let Some(expr) = self.fields.expression(key, &Vocabulary::new(self.fields.source, &["env"]))? else {
            return Ok(Value::Null);
        };
        Ok(expr.eval_wholly(&Scope::new(&[("env", environment)]))?.into_owned())
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        let value =
            Some(self.evaluate(key, &self.environment)?).filter(|value| !value.is_null() && value != "");
        value
            .map(|value| {
                to_text(&value)
                    .map(Cow::into_owned)
                    .map_err(|_| self.fields.error(key, format!("`{key}` must be a string")))
            })
            .transpose()
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        let value = self.evaluate(key, &self.environment)?;
        Ok(!value.is_null()
            && to_bool(&value)
                .map_err(|_| self.fields.error(key, format!("`{key}` must be true or false")))?)
    }
}
