//! The method `aes_gcm`, with one key.

use anyhow::{Context, Result, bail};
use aws_lc_rs::aead::{
    AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey,
};
use serde::Deserialize;

use super::{Envelope, Meta};

/// A key, with the metadata from which its provider makes it again.
pub(super) struct Key {
    meta: Meta,
    cipher: LessSafeKey,
    aad: Vec<u8>,
}

/// The fields of a state that its envelope repeats.
#[derive(Default, Deserialize)]
struct Stamps {
    serial: Option<u64>,
    lineage: Option<String>,
}

pub(super) fn random_bytes(length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    aws_lc_rs::rand::fill(&mut bytes).ok().context("the system gives no random numbers")?;
    Ok(bytes)
}

impl Key {
    pub fn new(meta: Meta, bytes: &[u8], aad: &[u8]) -> Result<Self> {
        let algorithm = match bytes.len() {
            16 => &AES_128_GCM,
            24 => &AES_192_GCM,
            32 => &AES_256_GCM,
            other => bail!("the key has {other} bytes, and aes_gcm takes 16, 24 or 32"),
        };
        let key = UnboundKey::new(algorithm, bytes).ok().context("the key is not valid")?;
        Ok(Key { meta, cipher: LessSafeKey::new(key), aad: aad.into() })
    }

    /// The envelope of these bytes, with a new nonce.
    pub fn seal(&self, plain: &[u8]) -> Result<String> {
        let Stamps { serial, lineage } = serde_json::from_slice(plain).unwrap_or_default();
        let mut data = random_bytes(NONCE_LEN)?;
        let nonce = Nonce::try_assume_unique_for_key(&data).ok().context("the nonce is not valid")?;
        data.extend_from_slice(plain);
        let tag = self.cipher.seal_in_place_separate_tag(nonce, Aad::from(&self.aad), &mut data[NONCE_LEN..]);
        data.extend_from_slice(tag.ok().context("the state cannot be encrypted")?.as_ref());
        Envelope { serial, lineage, meta: self.meta.clone(), data }.into_text()
    }

    /// What is in an envelope. `None` if this is not its key, or if it has been changed.
    pub fn open(&self, envelope: &Envelope) -> Option<Vec<u8>> {
        let (nonce, sealed) = envelope.data.split_first_chunk::<NONCE_LEN>()?;
        let mut plain = sealed.to_vec();
        let length = self
            .cipher
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(&self.aad), &mut plain)
            .ok()?
            .len();
        plain.truncate(length);
        Some(plain)
    }
}
