//! The encryption of the private copy and of the plans that we save, under a passphrase that is never stored.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::Envelope;
use super::key::{Key, random_bytes};
use super::pbkdf2::{FEWEST_ITERATIONS, Passphrase, Pbkdf2, Recipe};
use crate::evidence::json_blocks;

/// The name of our key provider and of our method.
const NAME: &str = "tfstate_fix_private";

/// A key that lives as long as this run. The user's own key provider is then not needed for a copy.
pub struct PrivateEncryption {
    passphrase: String,
    provider: Pbkdf2,
    key: Key,
}

impl PrivateEncryption {
    pub fn new() -> Result<Self> {
        let passphrase = base16ct::lower::encode_string(&random_bytes(32)?);
        // The passphrase is random, so it needs no more work than OpenTofu insists on.
        let recipe = Recipe {
            salt: String::new(),
            iterations: FEWEST_ITERATIONS,
            hash_function: "sha256".into(),
            key_length: 32,
        };
        let name = format!("key_provider.pbkdf2.{NAME}");
        let provider =
            Pbkdf2 { name, passphrase: Passphrase::Text(passphrase.clone()), recipe, salt_length: 32 };
        let meta = provider.new_meta()?;
        let key = provider.key_of(&meta)?.context("the private key cannot be made")?;
        Ok(PrivateEncryption { passphrase, provider, key: Key::new(meta, &key, &[])? })
    }

    pub fn seal(&self, state: &str) -> Result<String> {
        self.key.seal(state.as_bytes())
    }

    /// Decrypts a state that OpenTofu has written in the copy.
    pub fn open(&self, stored: &[u8]) -> Result<Vec<u8>> {
        let envelope = Envelope::parse(stored)?;
        let key = self.provider.key_of(&envelope.meta)?.map(|key| Key::new(envelope.meta.clone(), &key, &[]));
        key.transpose()?
            .and_then(|key| key.open(&envelope))
            .context("the state of the private copy has another key")
    }

    /// A value of `TF_ENCRYPTION` that has `settings`, which may be in either syntax, and encrypts each of `targets`.
    pub fn added_to(&self, settings: &str, targets: &[&str]) -> String {
        let (provider, method) = (&self.provider.name, format!("method.aes_gcm.{NAME}"));
        let Ok(mut theirs) = serde_json::from_str::<Map<String, Value>>(settings) else {
            let targets =
                String::from_iter(targets.iter().map(|target| format!("{target} {{ method = {method} }}\n")));
            return format!(
                "{settings}\nkey_provider \"pbkdf2\" \"{NAME}\" {{\npassphrase = \"{}\"\niterations = {FEWEST_ITERATIONS}\n\
                 hash_function = \"sha256\"\n}}\nmethod \"aes_gcm\" \"{NAME}\" {{ keys = {provider} }}\n{targets}",
                self.passphrase
            );
        };
        let arguments = json!({"passphrase": self.passphrase, "iterations": FEWEST_ITERATIONS, "hash_function": "sha256"});
        let ours = [
            ("key_provider", json!({"pbkdf2": {NAME: arguments}})),
            ("method", json!({"aes_gcm": {NAME: {"keys": format!("${{{provider}}}")}}})),
        ];
        for (kind, block) in ours {
            let others = theirs.get(kind).map(json_blocks).unwrap_or_default();
            let all = others.iter().cloned().chain([block]).collect();
            theirs.insert(kind.into(), all);
        }
        theirs.extend(targets.iter().map(|target| ((*target).to_owned(), json!({"method": method}))));
        Value::from(theirs).to_string()
    }
}
