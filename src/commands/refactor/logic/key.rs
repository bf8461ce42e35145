//! `mv --key`: working out an instance's new key from its own attributes.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::address::Key;
use crate::commands::edit::InstanceDraft;
use crate::hcl::{Expr, Scope};
use crate::redact::KnownSecrets;

/// An expression over `self` and `key` that gives a key.
pub struct KeyExpression(Expr);

impl KeyExpression {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(KeyExpression(Expr::of_flag("--key", text, &["self", "key"])?))
    }

    /// `secrets` are those of the whole state. An address is printed everywhere, so none may get into a key.
    pub fn key_of(&self, draft: &InstanceDraft, old: &Key, secrets: &KnownSecrets) -> Result<Key> {
        let old = old.to_value().unwrap_or_default();
        let value = |attributes: &Value| {
            self.0.eval_wholly(&Scope::new(&[("self", attributes), ("key", &old)])).map(Cow::into_owned)
        };
        let real = value(&draft.object.attributes)?;
        ensure!(
            value(draft.redactor_with(secrets).without_secrets()).is_ok_and(|masked| masked == real)
                && !(real != old && real.as_str().is_some_and(|key| secrets.is_secret_key(key))),
            "--key would make a key from a secret, and keys are shown wherever the address is"
        );
        match real {
            Value::String(name) => Ok(Key::Name(name.into())),
            Value::Number(number) if number.as_i64().is_some_and(|index| index >= 0) => {
                Ok(Key::from_json(number.into()))
            }
            _ => bail!("--key must give a string, or a whole number that is not negative"),
        }
    }
}
