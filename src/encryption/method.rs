//! The methods of the `state` block, with their arguments evaluated as far as we can.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use icu_normalizer::ComposingNormalizerBorrowed;
use serde_json::{Map, Value};

use super::pbkdf2::{Passphrase, Pbkdf2, Recipe};
use super::settings::{Argument, Settings, is_unencrypted};
use crate::evidence::RootScope;
use crate::json::{to_bool, to_text};
use crate::sys::Disk;

/// The longest chain of key providers. A longer one is a circle.
const LONGEST_CHAIN: usize = 8;

/// One `method` block.
pub(super) enum Method {
    Unencrypted,
    AesGcm {
        keys: Keys,
        aad: Vec<u8>,
    },
    /// Only OpenTofu can encrypt and decrypt in this way.
    Other,
    /// The method cannot be used, for this reason.
    Unusable(String),
}

/// Where a method gets its key.
pub(super) enum Keys {
    Pbkdf2(Pbkdf2),
    /// OpenTofu hands it over. This is the method's `keys` argument.
    FromOpenTofu(String),
}

/// The evaluator of one module's settings.
struct Evaluator<'a> {
    settings: &'a Settings,
    scope: RootScope,
}

impl Settings {
    /// The method that writes, and then the fallbacks. `variables` are the values that the module is given.
    pub(super) fn methods(&self, variables: &Map<String, Value>) -> Result<Vec<Method>> {
        if let Some(error) = &self.unreadable {
            bail!("its encryption settings do not parse: {error}");
        }
        let Some(state) = &self.state else { return Ok(Vec::new()) };
        let evaluator =
            Evaluator { settings: self, scope: RootScope::read(&Disk, self.folder.as_deref(), variables) };
        let first =
            state.method.as_ref().context("the `state` block of the encryption settings has no `method`")?;
        let addresses = Vec::from_iter([first].into_iter().chain(&state.fallbacks));
        let is_on = |flag: &Argument| {
            evaluator.value(flag).is_some_and(|value| to_bool(&value).is_ok_and(|is_on| is_on))
        };
        ensure!(
            !state.enforced.iter().any(is_on) || !addresses.iter().any(|address| is_unencrypted(address)),
            "the `state` block of the encryption settings has `enforced`, which forbids its method `unencrypted`"
        );
        let method = |address: &&String| {
            evaluator.method(address).unwrap_or_else(|error| Method::Unusable(format!("{error:#}")))
        };
        Ok(addresses.iter().map(method).collect())
    }
}

impl Evaluator<'_> {
    fn block(&self, address: &str) -> Result<&BTreeMap<String, Argument>> {
        self.settings.blocks.get(address).with_context(|| {
            format!(
                "the encryption settings have no {address}. It may be one that TF_ENCRYPTION has to supply"
            )
        })
    }

    fn value(&self, argument: &Argument) -> Option<Value> {
        match argument {
            Argument::Hcl(source, expression) => self.scope.of_expression(source, expression),
            Argument::Json(value) => self.scope.of_json(value),
        }
    }

    fn method(&self, address: &str) -> Result<Method> {
        let arguments = self.block(address)?;
        if is_unencrypted(address) {
            return Ok(Method::Unencrypted);
        }
        let aad = match arguments.get("aad") {
            None => Some(Vec::new()),
            Some(aad) => self
                .value(aad)
                .and_then(|aad| serde_json::from_value::<Option<Vec<u8>>>(aad).ok())
                .map(Option::unwrap_or_default),
        };
        let (true, Some(aad)) = (address.starts_with("method.aes_gcm."), aad) else {
            return Ok(Method::Other);
        };
        let keys = arguments.get("keys").with_context(|| format!("{address} has no `keys`"))?;
        let own = keys.reference().map(|provider| self.pbkdf2(&provider, 0)).transpose()?.flatten();
        Ok(Method::AesGcm { keys: own.map_or_else(|| Keys::FromOpenTofu(keys.text()), Keys::Pbkdf2), aad })
    }

    /// The key provider at this address. `None` if it is of another type, or if only OpenTofu can evaluate it.
    fn pbkdf2(&self, address: &str, depth: usize) -> Result<Option<Pbkdf2>> {
        if !address.starts_with("key_provider.") {
            return Ok(None);
        }
        ensure!(depth < LONGEST_CHAIN, "the key providers are chained in a circle");
        let (arguments, mut values) = (self.block(address)?, BTreeMap::new());
        for (name, argument) in arguments.iter().filter(|(name, _)| *name != "chain") {
            let Some(value) = self.value(argument) else {
                let Some(variable) = self.scope.unset_variable_in(&argument.text()) else { return Ok(None) };
                bail!(
                    "the `{name}` of {address} needs the variable {variable}, which has no value. Set TF_VAR_{variable}, or \
                     give --var-file"
                );
            };
            values.extend(to_text(&value).ok().map(|text| (name.as_str(), text.into_owned())));
        }
        if !address.starts_with("key_provider.pbkdf2.") {
            return Ok(None);
        }
        let passphrase = match (arguments.get("chain"), values.get("passphrase")) {
            (Some(chain), _) => {
                let inner =
                    chain.reference().map(|inner| self.pbkdf2(&inner, depth + 1)).transpose()?.flatten();
                let Some(inner) = inner else { return Ok(None) };
                Passphrase::Chain(inner.into())
            }
            // OpenTofu keeps a file's CRLF in a heredoc, and our parser does not.
            (None, Some(text)) if text.contains('\n') => return Ok(None),
            // OpenTofu brings every text into this form.
            (None, Some(text)) => {
                Passphrase::Text(ComposingNormalizerBorrowed::new_nfc().normalize(text).into_owned())
            }
            (None, None) => {
                bail!("{address} has no `passphrase`. It may be one that TF_ENCRYPTION has to supply")
            }
        };
        let number = |name: &str, default: u32| {
            let given = values.get(name).map(|text| text.parse::<u32>()).transpose().ok();
            given
                .map(|given| given.unwrap_or(default))
                .with_context(|| format!("the `{name}` of {address} is not a whole number"))
        };
        Ok(Some(Pbkdf2 {
            name: values.get("encrypted_metadata_alias").map_or(address, String::as_str).into(),
            passphrase,
            recipe: Recipe {
                salt: String::new(),
                iterations: number("iterations", 600_000)?,
                hash_function: values.get("hash_function").map_or("sha512", String::as_str).into(),
                key_length: number("key_length", 32)? as usize,
            },
            salt_length: number("salt_length", 32)? as usize,
        }))
    }
}
