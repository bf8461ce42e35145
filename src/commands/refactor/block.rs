//! A block in one of tfmigrate's files.

use std::ffi::OsString;

use anyhow::Result;
use serde_json::Value;

use crate::hcl::{Fields, Scope, Vocabulary};
use crate::json::{to_bool, to_text};

/// A block in one of tfmigrate's files, whose values may use `env.NAME`.
pub struct Block<'a> {
    pub fields: Fields<'a>,
    pub environment: Value,
}

impl<'a> Block<'a> {
    pub fn new(fields: Fields<'a>) -> Self {
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let environment = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        Block { fields, environment }
    }

    pub fn evaluate(&self, key: &str, environment: &Value) -> Result<Value> {
        let Some(expr) = self.fields.expression(key, &Vocabulary::new(self.fields.source, &["env"]))? else {
            return Ok(Value::Null);
        };
        Ok(expr.eval_wholly(&Scope::new(&[("env", environment)]))?.into_owned())
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        let value = self.evaluate(key, &self.environment)?;
        if value.is_null() || value == "" {
            return Ok(None);
        }
        let text =
            to_text(&value).map_err(|_| self.fields.error(key, format!("`{key}` must be a string")))?;
        Ok(Some(text.into_owned()))
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        let value = self.evaluate(key, &self.environment)?;
        let wrong = |_| self.fields.error(key, format!("`{key}` must be true or false"));
        Ok(!value.is_null() && to_bool(&value).map_err(wrong)?)
    }
}
