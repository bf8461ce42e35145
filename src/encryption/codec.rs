//! Decrypting and encrypting the stored bytes of one state, and those of its copies.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::key::Key;
use super::method::{Keys, Method};
use super::{Envelope, Meta, Settings};
use crate::base::some_of;

/// The lineage of a state that only carries other bytes through OpenTofu's encryption, which rewrites any real one.
const CARRIER: &str = "tfstate-fix-carrier-1";

const NO_SETTINGS: &str = "no encryption settings were found for it. They come from TF_ENCRYPTION, and from the state's \
                           working directory if you name that";

/// OpenTofu, as it would run for one state.
pub trait OpenTofu: Send + Sync {
    /// The encryption settings that it would read.
    fn settings(&self) -> Settings;

    /// The values that it would be given for the variables of the root module.
    fn variables(&self) -> Map<String, Value>;

    /// Whether it is not known to be too old to hand over a key.
    fn hands_over_keys(&self) -> bool;

    /// The key that the expression `keys` gives for this metadata. `None` if that is of other key providers.
    fn key(&self, keys: &str, meta: &Meta) -> Result<Option<Vec<u8>>>;

    /// The metadata of a new key of `keys`.
    fn new_meta(&self, keys: &str) -> Result<Meta>;

    /// Has it encrypt a state. That rewrites the state's text, and raises its serial.
    fn encrypt(&self, state: &str) -> Result<String>;

    /// Has it decrypt a state, which rewrites its text too.
    fn decrypt(&self, stored: &[u8]) -> Result<Vec<u8>>;
}

/// The error for encrypted bytes that no key at hand opens.
#[derive(Debug, thiserror::Error)]
#[error("OpenTofu has encrypted it, and {reason}")]
pub struct NoKey {
    reason: String,
    /// The serial that the envelope shows in the clear.
    pub serial: Option<u64>,
}

/// The encryption of one state. It reads its settings, and makes each key, when they are first needed.
#[derive(Default)]
pub struct Codec {
    opentofu: Option<Box<dyn OpenTofu>>,
    settings: OnceLock<Settings>,
    methods: OnceLock<Result<Vec<Method>, String>>,
    /// The key that each method has given for some metadata. Each takes a moment, or a request.
    keys: Mutex<KnownKeys>,
    /// The key with which we encrypt.
    writing_key: Mutex<Option<Arc<Key>>>,
}

/// Keys by the position of their method and by their metadata.
type KnownKeys = HashMap<(usize, Meta), Option<Arc<Key>>>;

/// What was in an envelope, and the method and the key that opened it, unless OpenTofu did.
type Opened = (Vec<u8>, Option<(usize, Arc<Key>)>);

impl Codec {
    pub fn new(opentofu: impl OpenTofu + 'static) -> Self {
        Codec { opentofu: Some(Box::new(opentofu)), ..Codec::default() }
    }

    fn opentofu(&self) -> Result<&dyn OpenTofu> {
        self.opentofu.as_deref().context(NO_SETTINGS)
    }

    pub fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| self.opentofu().map(OpenTofu::settings).unwrap_or_default())
    }

    /// The values that the variables of the state's root module are given.
    pub fn variables(&self) -> Map<String, Value> {
        self.opentofu().map(OpenTofu::variables).unwrap_or_default()
    }

    fn methods(&self) -> Result<&[Method]> {
        let evaluate = || self.settings().methods(&self.variables()).map_err(|error| format!("{error:#}"));
        self.methods.get_or_init(evaluate).as_deref().map_err(|error| anyhow!("{error}"))
    }

    fn takes_opentofu(&self, method: &Method) -> bool {
        match method {
            Method::Other => true,
            Method::AesGcm { keys: Keys::FromOpenTofu(_), .. } => {
                !self.opentofu().is_ok_and(OpenTofu::hands_over_keys)
            }
            _ => false,
        }
    }

    /// Whether only OpenTofu can write the state, since we cannot get its key or do not know its method.
    pub fn needs_cli(&self) -> bool {
        self.methods().is_ok_and(|methods| methods.first().is_some_and(|first| self.takes_opentofu(first)))
    }

    /// Whether OpenTofu reads a state that is in the clear.
    pub fn takes_plain_states(&self) -> bool {
        self.methods().is_ok_and(|methods| methods.iter().any(|method| matches!(method, Method::Unencrypted)))
    }

    /// The key that the method at this position has for this metadata.
    fn key(&self, position: usize, keys: &Keys, aad: &[u8], meta: &Meta) -> Result<Option<Arc<Key>>> {
        let mut known = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = known.get(&(position, meta.clone())) {
            return Ok(key.clone());
        }
        let bytes = match keys {
            Keys::Pbkdf2(provider) => provider.key_of(meta)?,
            Keys::FromOpenTofu(keys) => self.opentofu()?.key(keys, meta)?,
        };
        let key = bytes.map(|bytes| Key::new(meta.clone(), &bytes, aad).map(Arc::new)).transpose()?;
        known.insert((position, meta.clone()), key.clone());
        Ok(key)
    }

    /// Tries each method in turn. The error is a [`NoKey`], and tells of the first that had a key.
    fn try_methods(&self, stored: &[u8]) -> Result<Opened> {
        let envelope = Envelope::parse(stored)
            .map_err(|error| NoKey { reason: format!("it cannot be read: {error:#}"), serial: None })?;
        let no_key = |reason| NoKey { reason, serial: envelope.serial };
        let methods = self.methods().map_err(|error| no_key(format!("{error:#}")))?;
        let mut problems = Vec::new();
        for (position, method) in methods.iter().enumerate() {
            let tried = match method {
                Method::Unusable(why) => Err(anyhow!("{why}")),
                Method::AesGcm { keys, aad } if !self.takes_opentofu(method) => {
                    self.key(position, keys, aad, &envelope.meta).and_then(|key| {
                        let open = |key: Arc<Key>| {
                            Ok((key.open(&envelope).with_context(|| misfit(keys))?, Some((position, key))))
                        };
                        key.map(open).transpose()
                    })
                }
                Method::Unencrypted => Ok(None),
                _ => self.opentofu()?.decrypt(stored).map(|plain| Some((plain, None))),
            };
            match tried {
                Ok(Some((plain, key))) => return Ok((carried_by(&plain).unwrap_or(plain), key)),
                Ok(None) => {}
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        let providers = some_of(envelope.meta.keys());
        bail!(no_key(problems.into_iter().next().unwrap_or_else(|| {
            if methods.is_empty() {
                NO_SETTINGS.into()
            } else {
                format!("its key is from {providers}, which no method of the `state` block uses. Add a `fallback` for it")
            }
        })))
    }

    /// Decrypts a copy of the state, or anything else that [`Codec::seal`] made.
    pub fn open(&self, stored: &[u8]) -> Result<Vec<u8>> {
        Ok(self.try_methods(stored)?.0)
    }

    /// Decrypts the state itself, whose key then serves for writing too. But if the settings are its own, and
    /// only a fallback opens it, their first method writes, as in OpenTofu.
    pub fn open_state(&self, stored: &[u8], are_own_settings: bool) -> Result<Vec<u8>> {
        let (plain, key) = self.try_methods(stored)?;
        let is_replaced = are_own_settings && self.settings().ask_for_encryption() == Some(true);
        if let Some((position, key)) = key
            && (position == 0 || !is_replaced)
        {
            *self.writing_key.lock().unwrap_or_else(PoisonError::into_inner) = Some(key);
        }
        Ok(plain)
    }

    /// The key with which we encrypt, which is new if the state had none. `None` if only OpenTofu can encrypt.
    fn writing_key(&self) -> Result<Option<Arc<Key>>> {
        let mut writing_key = self.writing_key.lock().unwrap_or_else(PoisonError::into_inner);
        if writing_key.is_some() || self.needs_cli() {
            return Ok(writing_key.clone());
        }
        let (keys, aad) = match self.methods()?.first() {
            Some(Method::AesGcm { keys, aad }) => (keys, aad),
            Some(Method::Unusable(why)) => bail!("{why}"),
            _ => {
                bail!(NO_SETTINGS)
            }
        };
        let meta = match keys {
            Keys::Pbkdf2(provider) => provider.new_meta()?,
            Keys::FromOpenTofu(keys) => self.opentofu()?.new_meta(keys)?,
        };
        *writing_key = Some(self.key(0, keys, aad, &meta)?.context("its key provider gives no key")?);
        Ok(writing_key.clone())
    }

    /// Gets the key with which [`Codec::seal`] encrypts, so that a write does not fail for lack of it.
    pub fn prepare(&self) -> Result<()> {
        self.writing_key().map(drop).context("this state is to be encrypted, and there is no key for that")
    }

    /// Encrypts bytes, so that [`Codec::open`] gives exactly them. Unless [`Codec::needs_cli`], OpenTofu reads a state
    /// that is encrypted so.
    pub fn seal(&self, plain: &[u8]) -> Result<String> {
        if let Some(key) = self.writing_key()? {
            return key.seal(plain);
        }
        let output = json!({"value": STANDARD.encode(plain), "type": "string"});
        let carrier = json!({"version": 4, "serial": 1, "lineage": CARRIER, "outputs": {CARRIER: output}});
        self.opentofu()?.encrypt(&carrier.to_string())
    }
}

/// The bytes in a state that only carries them. `None` for any other state.
fn carried_by(state: &[u8]) -> Option<Vec<u8>> {
    memchr::memmem::find(&state[..state.len().min(512)], format!("\"{CARRIER}\"").as_bytes())?;
    let state: Value = serde_json::from_slice(state).ok()?;
    STANDARD.decode(state["outputs"][CARRIER]["value"].as_str()?).ok()
}

/// Why a key that its provider made from an envelope's own metadata does not open it.
fn misfit(keys: &Keys) -> String {
    match keys {
        Keys::Pbkdf2(provider) => {
            format!(
                "the passphrase of {} is wrong. If you are sure that it is right, the encrypted data is damaged",
                provider.name
            )
        }
        Keys::FromOpenTofu(keys) => {
            format!(
                "the key from {keys} does not open it. Either its passphrase or key is wrong, or the encrypted data is damaged"
            )
        }
    }
}
