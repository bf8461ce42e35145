//! The key provider `pbkdf2`, which makes a key from a passphrase.

use std::num::NonZeroU32;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::pbkdf2::{PBKDF2_HMAC_SHA256, PBKDF2_HMAC_SHA512, derive};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::Meta;
use super::key::random_bytes;

/// OpenTofu's own limits, below which it refuses the settings.
pub(super) const FEWEST_ITERATIONS: u32 = 200_000;
const SHORTEST_PASSPHRASE: usize = 16;
/// Ours, so that no file can make us work for hours or fill the memory.
const MOST_ITERATIONS: u32 = 20_000_000;
const MOST_BYTES: usize = 1024;

/// One `key_provider "pbkdf2"` block.
pub(super) struct Pbkdf2 {
    /// The name of its metadata: its address, or its `encrypted_metadata_alias`.
    pub name: String,
    pub passphrase: Passphrase,
    /// How a new key is made. An old one is made as its metadata says.
    pub recipe: Recipe,
    pub salt_length: usize,
}

/// Where a passphrase comes from.
pub(super) enum Passphrase {
    Text(String),
    /// It is the key of another provider.
    Chain(Box<Pbkdf2>),
}

/// The metadata of a key.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Recipe {
    /// In base64.
    pub salt: String,
    pub iterations: u32,
    pub hash_function: String,
    pub key_length: usize,
}

impl Recipe {
    /// Reads metadata, and fails if it is beyond a limit.
    pub fn parse(meta: &str) -> Result<Self> {
        let recipe = STANDARD.decode(meta).ok().and_then(|json| serde_json::from_slice::<Recipe>(&json).ok());
        let recipe = recipe.context("the metadata of its key is damaged")?;
        ensure!(
            recipe.iterations <= MOST_ITERATIONS,
            "its key takes more iterations than the limit of {MOST_ITERATIONS}"
        );
        ensure!(recipe.key_length <= MOST_BYTES, "its key has more bytes than the limit of {MOST_BYTES}");
        Ok(recipe)
    }

    pub fn key(&self, passphrase: &[u8]) -> Result<Vec<u8>> {
        let algorithm = match self.hash_function.as_str() {
            "sha256" => PBKDF2_HMAC_SHA256,
            "sha512" => PBKDF2_HMAC_SHA512,
            _ => bail!("the `hash_function` of its key is neither sha256 nor sha512"),
        };
        let salt = STANDARD.decode(&self.salt).ok().context("the salt of its key is damaged")?;
        let iterations = NonZeroU32::new(self.iterations).filter(|_| self.key_length > 0 && !salt.is_empty());
        let mut key = vec![0; self.key_length];
        derive(
            algorithm,
            iterations.context("the metadata of its key is incomplete")?,
            &salt,
            passphrase,
            &mut key,
        );
        Ok(key)
    }
}

impl Pbkdf2 {
    /// The key that this metadata stands for. `None` if it has none of this provider.
    pub fn key_of(&self, meta: &Meta) -> Result<Option<Vec<u8>>> {
        let Some(recipe) = meta.get(&self.name).map(|own| Recipe::parse(own)).transpose()? else {
            return Ok(None);
        };
        let passphrase = match &self.passphrase {
            Passphrase::Text(text) => Some(text.clone().into_bytes()),
            Passphrase::Chain(inner) => inner.key_of(meta)?,
        };
        passphrase.map(|passphrase| recipe.key(&passphrase)).transpose()
    }

    /// The metadata of a new key. Fails on settings with which OpenTofu would not read the state again.
    pub fn new_meta(&self) -> Result<Meta> {
        let name = &self.name;
        let mut meta = match &self.passphrase {
            Passphrase::Text(text) if text.len() < SHORTEST_PASSPHRASE => {
                bail!(
                    "the passphrase of {name} is shorter than the {SHORTEST_PASSPHRASE} characters that OpenTofu asks for"
                )
            }
            Passphrase::Text(_) => Meta::new(),
            Passphrase::Chain(inner) => inner.new_meta()?,
        };
        ensure!(
            self.recipe.iterations >= FEWEST_ITERATIONS,
            "{name} has fewer than the {FEWEST_ITERATIONS} iterations that OpenTofu asks for"
        );
        ensure!(
            self.salt_length <= MOST_BYTES,
            "the salt of {name} has more bytes than the limit of {MOST_BYTES}"
        );
        let recipe = Recipe { salt: STANDARD.encode(random_bytes(self.salt_length)?), ..self.recipe.clone() };
        meta.insert(name.clone(), STANDARD.encode(serde_json::to_vec(&recipe)?));
        Ok(meta)
    }
}
