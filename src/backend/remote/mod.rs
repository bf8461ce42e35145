//! States that we reach over the network ourselves, with Terraform's own locks.
//!
//! Each service supplies the requests. The order of a commit, and what each failure means, is here once.

// Without the drivers, much of what they share has no user.
#![cfg_attr(not(feature = "cloud"), allow(dead_code))]

#[cfg_attr(not(feature = "cloud"), path = "no_cloud.rs")]
mod cloud;
mod http;
mod net;
mod places;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use places::{is_native, unsupported};

use super::lock::{Attempt, LockInfo, acquire};
use super::settings::BackendSettings;
use super::{Backend, BackendError, Commit, Content, Provenance, Snapshot};
use net::RequestError;

/// How much of an object is enough to tell a state from anything else.
const PEEK: u64 = 4096;
const JSON: &str = "application/json";

/// A stored object, with what a write must send again or lose.
#[derive(Default)]
pub struct Stored {
    pub bytes: Vec<u8>,
    /// What a write is conditional on: an ETag or a generation.
    version: Option<String>,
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
        }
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

    /// A lock that has `info`'s id already is ours: the answer to an earlier try was lost.
    fn lock(&self, key: &str, info: &LockInfo, seen: &Seen) -> Result<Attempt<()>>;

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
        _current: &mut Stored,
        _lock: Option<&LockInfo>,
        _warnings: &mut Vec<String>,
    ) -> Result<()> {
        Ok(())
    }

    /// One request, never repeated, that replaces `current` and nothing else.
    fn write(&self, key: &str, current: &Stored, bytes: &[u8], lock: Option<&LockInfo>) -> Result<()>;

    /// Undoes or completes [`Service::prepare`], once it is certain what the state holds.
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

struct RemoteState {
    service: Arc<dyn Service>,
    key: String,
    location: String,
    without_lock: bool,
    seen: Mutex<Seen>,
}

impl RemoteState {
    fn fetch(&self) -> Result<Option<Stored>> {
        let stored = self.service.get(&self.key, None)?;
        let seen = stored.as_ref().map(|stored| Seen { exists: true, encryption: stored.encryption.clone() });
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = seen.unwrap_or_default();
        Ok(stored)
    }

    fn seen(&self) -> Seen {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn replace(
        &self,
        snapshot: &Snapshot,
        bytes: &[u8],
        lock: Option<&LockInfo>,
        commit: &mut Commit,
    ) -> Result<()> {
        let mut current = self.fetch()?.unwrap_or_default();
        ensure!(current.bytes == *snapshot.bytes, BackendError::Changed);
        (commit.back_up)()?;
        let warnings = &mut commit.aftermath.warnings;
        let settle = |content, warnings: &mut Vec<String>| {
            warnings.extend(self.service.settle(&self.key, content).err().map(|error| format!("{error:#}")));
        };
        self.service.prepare(&self.key, &mut current, lock, warnings)?;
        current.bytes = Vec::new();

        let written = self.service.write(&self.key, &current, bytes, lock);
        if let Err(error) = written {
            match error.downcast_ref::<RequestError>() {
                Some(refusal) if refusal.is_lease_conflict() => {
                    bail!(BackendError::Locked("a lease on the blob".into()))
                }
                Some(refusal) if refusal.is_conflict() => bail!(BackendError::Changed),
                Some(refusal) if refusal.is_final() => {
                    settle(&snapshot.bytes, warnings);
                    return Err(error);
                }
                // The answer was lost. A request that has not arrived yet still may, so nothing is settled.
                _ if !self.holds(bytes)? => return Err(error.context(BackendError::Unconfirmed)),
                _ => warnings
                    .push(format!("the state is written, as reading it back shows, although {error:#}")),
            }
        } else if !self.holds(bytes)? {
            return Err(anyhow!("the state reads back differently").context(BackendError::Unconfirmed));
        }
        settle(bytes, warnings);
        Ok(())
    }

    fn holds(&self, bytes: &[u8]) -> Result<bool> {
        Ok(self.fetch().context(BackendError::Unconfirmed)?.is_some_and(|stored| stored.bytes == bytes))
    }
}

impl Backend for RemoteState {
    fn read(&self) -> Result<Snapshot> {
        Ok(self.fetch()?.ok_or(BackendError::Missing)?.bytes.into())
    }

    fn peek(&self) -> Result<Vec<u8>> {
        Ok(self.service.get(&self.key, Some(PEEK))?.unwrap_or_default().bytes)
    }

    fn commit(&self, snapshot: &Snapshot, content: &Content, commit: &mut Commit) -> Result<()> {
        self.check_writable()?;
        let text = content.joined();
        let bytes = text.as_bytes();
        if self.without_lock || matches!(self.service.lock_mode(), LockMode::Absent) {
            return self.replace(snapshot, bytes, None, commit);
        }
        let (info, seen) = (LockInfo::new(&self.location), self.seen());
        let mut may_hold = true;
        let locked = acquire(commit, || {
            let attempt = self.service.lock(&self.key, &info, &seen);
            // After a lost answer, the lock may be ours without our knowing.
            may_hold = match &attempt {
                Ok(attempt) => matches!(attempt, Attempt::Taken(())),
                Err(error) => error.downcast_ref::<RequestError>().is_some(),
            };
            attempt
        });
        let is_locked = locked.is_ok();
        let is_refused =
            locked.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(RequestError::is_final));
        let result = locked.and_then(|()| self.replace(snapshot, bytes, Some(&info), commit));
        let released = match may_hold {
            true if is_locked || self.service.checks_lock_id() => self.service.unlock(&self.key, &info),
            true => Err(anyhow!("it is not known whether it was taken")),
            false => Ok(()),
        };
        if let (Err(error), false) = (released, is_refused) {
            commit.aftermath.stuck_lock = Some(format!(
                "our lock may be left behind ({error:#}). If Terraform reports a lock with the operation \
                 tfstate-fix, clear it with `terraform force-unlock` and the ID that it shows"
            ));
        }
        result
    }

    fn check_writable(&self) -> Result<()> {
        match self.service.lock_mode() {
            LockMode::Unstated(flags) if !self.without_lock => {
                bail!(
                    "it is not known how this state is locked. Give {flags}; or --lock=false, to write without a lock"
                )
            }
            _ => Ok(()),
        }
    }

    fn lock_mode(&self) -> Option<String> {
        Some(match self.service.lock_mode() {
            _ if self.without_lock => format!("none (--lock=false){}", self.service.unlocked_risk()),
            LockMode::Known(mode) => mode,
            LockMode::Absent => "none, since the backend is set up without one".into(),
            LockMode::Unstated(_) => "not stated, so a write would be refused".into(),
        })
    }

    fn lock_address(&self) -> Option<String> {
        self.service.lock_address()
    }

    fn provenance(&self) -> Provenance {
        Provenance { encryption: self.seen().encryption, is_pulled: false }
    }
}
