//! States that we reach over the network ourselves, with Terraform's own locks.
//!
//! A [`Driver`] finds a backend's states, a [`Service`] makes its requests, and [`state`] puts those in order.

// Without the cloud drivers, much of what they share has no user.
#![cfg_attr(not(feature = "cloud"), allow(dead_code))]

mod bucket;
mod claim;
#[cfg(feature = "cloud")]
mod cloud;
mod driver;
mod encoding;
mod encryption;
mod hcp;
mod http;
mod net;
mod runtime;
mod shared_object;
mod state;
mod transfer;

use std::collections::BTreeMap;

use anyhow::Result;
pub use bucket::BackupBucket;
use claim::Claim;
pub use driver::{Driver, configured_encryption, driver_for_url, driver_of};
pub use encryption::Encryption;
pub use hcp::{HcpClients, narrow_organization};
use net::RequestError;
pub use shared_object::SharedObject;

use super::lock::Attempt;
use super::{LockSearch, RemoteVariables, Version};
use crate::terraform::LockInfo;

const JSON: &str = "application/json";

/// A stored object, with what a write must send again or lose.
#[derive(Default)]
pub struct Stored {
    pub bytes: Vec<u8>,
    /// What a write is conditional on: an ETag or a generation.
    version: Option<String>,
    /// As [`super::Provenance::serial`].
    serial: Option<u64>,
    /// The write goes without its condition, which the server has refused although it held.
    is_unconditional: bool,
    /// The write goes ahead although the state does not match its digest.
    may_have_wrong_digest: bool,
    /// A digest of the new state is stored after the write.
    gets_digest: bool,
    encryption: Encryption,
    /// Under the service's own names.
    kept: BTreeMap<String, String>,
}

/// The MD5 of a state, in hexadecimal, as the s3 backend keeps it in DynamoDB.
#[derive(PartialEq)]
pub struct Digest(String);

impl Digest {
    pub fn of(content: &[u8]) -> Self {
        Digest(base16ct::lower::encode_string(&encoding::md5(content)))
    }
}

/// How a service locks a state.
pub enum LockMode {
    Known(String),
    /// Terraform is set up not to lock either.
    Absent,
    /// Nothing says how this team locks. The text names the flags that would.
    Unstated(&'static str),
}

/// The requests of one kind of server.
pub trait Service: Send + Sync {
    /// The object, or its first `limit` bytes. `None` if there is none.
    fn get(&self, key: &str, limit: Option<u64>) -> Result<Option<Stored>>;

    /// As [`super::Backend::check_writable`].
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    fn lock_mode(&self) -> LockMode;

    /// Fails if the settings say too little about the lock for a write. It makes no request.
    fn check_lock_settings(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if the server shows that the state's team may lock it in another way than the settings say.
    fn check_lock_is_own(&self, _key: &str) -> Result<()> {
        Ok(())
    }

    /// What `--lock=false` risks here, beyond a lost write.
    fn unlocked_risk(&self) -> &'static str {
        ""
    }

    /// One try to take the lock. Its requests go through `claim`.
    fn lock(&self, key: &str, claim: &Claim, seen: &Seen) -> Result<Attempt<()>>;

    /// Leaves alone a lock that is not ours.
    fn unlock(&self, key: &str, info: &LockInfo) -> Result<()>;

    /// As [`super::Backend::holder`].
    fn holder(&self, key: &str, search: LockSearch) -> Result<Option<LockInfo>>;

    /// Releases the lock that [`Service::holder`] gave.
    fn break_lock(&self, key: &str, holder: &LockInfo) -> Result<()> {
        self.unlock(key, holder)
    }

    /// As [`super::Backend::versions`].
    fn versions(&self, key: &str, serial: Option<u64>) -> Result<Vec<Version>>;

    fn read_version(&self, key: &str, id: &str) -> Result<Option<Vec<u8>>>;

    fn digest(&self, _key: &str) -> Result<Option<Digest>> {
        Ok(None)
    }

    /// As [`super::Backend::remote_variables`].
    fn remote_variables(&self) -> Option<RemoteVariables> {
        None
    }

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
    fn settle(&self, _key: &str, _current: &Stored, _content: &[u8]) -> Result<()> {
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
    serial: Option<u64>,
    encryption: Encryption,
}
