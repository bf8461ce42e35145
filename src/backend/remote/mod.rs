//! States that we reach over the network ourselves, with Terraform's own locks.
//!
//! Each service supplies the requests, and [`commit`] puts them in order.

// Without the drivers, much of what they share has no user.
#![cfg_attr(not(feature = "cloud"), allow(dead_code))]

mod claim;
#[cfg_attr(not(feature = "cloud"), path = "no_cloud.rs")]
mod cloud;
mod commit;
mod http;
mod net;
mod places;
mod transfer;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

pub use places::{is_native, unsupported};

use super::lock::{Attempt, LockInfo};
use super::settings::BackendSettings;
use claim::Claim;
use net::RequestError;

const JSON: &str = "application/json";

/// A stored object, with what a write must send again or lose.
#[derive(Default)]
pub struct Stored {
    pub bytes: Vec<u8>,
    /// What a write is conditional on: an ETag or a generation.
    version: Option<String>,
    /// The write goes without its condition, which the server has refused although it held.
    is_unconditional: bool,
    encryption: Encryption,
    /// Under the service's own names.
    kept: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct Encryption {
    /// The kind of backend that these values mean something to.
    pub service: &'static str,
    algorithm: Option<String>,
    /// A KMS key or an encryption scope, by name.
    key: Option<String>,
    uses_bucket_key: Option<bool>,
    /// The key is in the backend's settings.
    is_customer_supplied: bool,
    /// The bucket has refused a write that did not name `algorithm`.
    is_demanded: bool,
}

impl Encryption {
    /// What the settings ask for, which is all that is known of a state that the CLI reads.
    pub(super) fn configured(settings: &BackendSettings) -> Self {
        let (service, key, customer_key) = match settings.kind.as_str() {
            "s3" if settings.is_on("encrypt", &[]).unwrap_or(false) => (
                "s3",
                settings.text("kms_key_id"),
                settings.or_env("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]),
            ),
            "gcs" => (
                "gcs",
                settings.or_env("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"]),
                settings.or_env("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]),
            ),
            _ => return Encryption::default(),
        };
        let algorithm =
            (service == "s3").then(|| if key.is_some() { "aws:kms" } else { "AES256" }.to_owned());
        Encryption {
            service,
            algorithm,
            key,
            uses_bucket_key: None,
            is_customer_supplied: customer_key.is_some(),
            is_demanded: false,
        }
    }

    /// What a new version of an object, or its lock, takes over from it.
    ///
    /// Terraform takes over nothing, and so a bucket's new default applies. But only settings that `init` recorded are
    /// known to be whole. With any others, what the object has may be what Terraform asks for.
    fn inherited(&self, settings: &BackendSettings) -> Self {
        if settings.is_initialized { Encryption::default() } else { self.clone() }
    }

    /// Fails if a copy needs a customer-supplied key that its bucket was not given.
    fn check_customer_key(&self, has_key: bool) -> Result<()> {
        ensure!(
            has_key || !self.is_customer_supplied,
            "the state has a customer-supplied key; give it with --backup-config too"
        );
        Ok(())
    }

    /// Whether reading takes more than the right to read the bucket.
    pub fn has_own_key(&self) -> bool {
        self.key.is_some() || self.is_customer_supplied
    }
}

pub enum LockMode {
    Known(String),
    /// Terraform is set up not to lock either.
    Absent,
    /// Nothing says how this team locks. The text names the flags that would.
    Unstated(&'static str),
}

pub trait Service: Send + Sync {
    /// The object, or its first `limit` bytes. `None` if there is none.
    fn get(&self, key: &str, limit: Option<u64>) -> Result<Option<Stored>>;

    fn lock_mode(&self) -> LockMode;

    fn lock_address(&self) -> Option<String> {
        None
    }

    /// What `--lock=false` risks here, beyond a lost write.
    fn unlocked_risk(&self) -> &'static str {
        ""
    }

    /// One try to take the lock. Its requests go through `claim`.
    fn lock(&self, key: &str, claim: &Claim, seen: &Seen) -> Result<Attempt<()>>;

    /// Leaves alone a lock that is not ours.
    fn unlock(&self, key: &str, info: &LockInfo) -> Result<()>;

    /// Whether [`Service::unlock`] is safe without knowing that we hold the lock.
    fn checks_lock_id(&self) -> bool {
        true
    }

    /// Whatever must come before the write, and leaves the state readable.
    fn prepare(
        &self,
        _key: &str,
        _content: &[u8],
        _current: &mut Stored,
        _lock: Option<&LockInfo>,
        _warnings: &mut Vec<String>,
    ) -> Result<()> {
        Ok(())
    }

    /// One request, never repeated, that replaces `current` and nothing else.
    fn write(&self, key: &str, current: &Stored, bytes: &[u8], lock: Option<&LockInfo>) -> Result<()>;

    /// Changes the next write so that it may pass where the last got this refusal. False if nothing is left to try.
    fn adapt(&self, _refusal: &RequestError, _current: &mut Stored) -> bool {
        false
    }

    /// Completes [`Service::prepare`], once the state is known to hold `content`.
    fn settle(&self, _key: &str, _content: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// A service that holds many objects, and so can be listed and can keep backups.
pub trait Bucket: Service {
    /// Every key that starts with `prefix`, with its size.
    fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>>;
    fn put(&self, key: &str, bytes: &[u8], encryption: &Encryption) -> Result<()>;
    fn delete(&self, key: &str) -> Result<()>;
}

/// What the last read of a state showed.
#[derive(Clone, Default)]
pub struct Seen {
    exists: bool,
    encryption: Encryption,
}
