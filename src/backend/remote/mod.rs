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
mod drivers;
mod encoding;
mod hcp;
mod http;
mod listing;
mod net;
mod runtime;
mod shared_object;
mod state;
mod transfer;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
pub use bucket::BackupBucket;
use claim::Claim;
pub use driver::Driver;
pub use drivers::{Drivers, bucket_kind, configured_encryption};
pub use hcp::narrow_organization;
pub use listing::{is_bookkeeping, is_kept_copy, is_named_like_a_copy};
use net::RequestError;
pub use shared_object::SharedObject;

use super::lock::LockAttempt;
use super::{Abilities, Encryption, Version};
use crate::terraform::LockInfo;

const JSON: &str = "application/json";

/// A stored object, with what a write must send again or lose.
#[derive(Default)]
pub struct StoredObject {
    pub bytes: Vec<u8>,
    /// The ETag or the generation on which a write is conditional.
    version: Option<String>,
    /// Whether S3 has given this version of the object an id, under which it keeps it.
    has_version_id: bool,
    /// The serial that the server has on record, which a write must exceed.
    serial: Option<u64>,
    /// The write goes without its condition, which the server has refused although it held.
    is_unconditional: bool,
    /// A digest of the new state is stored after the write.
    gets_digest: bool,
    encryption: Encryption,
    /// The properties that a write must send again, under the service's own names.
    kept: BTreeMap<String, String>,
    /// What the write cannot keep, as the user is told.
    warnings: Vec<String>,
}

/// How a service locks a state.
pub enum LockMode {
    Known(String),
    /// Terraform is set up not to lock either.
    Absent,
    /// Nothing says how this team locks. The text names the flags that would.
    Unstated(&'static str),
}

/// The requests for one state on one kind of server.
pub trait Service: Send + Sync {
    /// The object, or its first `limit` bytes. `None` if there is none.
    fn get(&self, limit: Option<u64>) -> Result<Option<StoredObject>>;

    /// Says why a write, with or without the lock, would be refused. This makes no request.
    fn check_writable(&self, _takes_lock: bool) -> Result<()> {
        Ok(())
    }

    fn abilities(&self) -> Abilities<'_>;

    fn lock_mode(&self) -> LockMode;

    /// Fails if the server shows that the state's team may lock it in another way than the settings say.
    fn check_lock_is_own(&self) -> Result<()> {
        Ok(())
    }

    /// What `--lock=false` risks here, beyond a lost write.
    fn unlocked_risk(&self) -> &'static str {
        ""
    }

    /// Tries once to take the lock. The requests go through `claim`.
    fn lock(&self, claim: &Claim, seen: &Seen) -> Result<LockAttempt<()>>;

    /// Releases our lock, and leaves any other alone.
    fn unlock(&self, info: &LockInfo) -> Result<()>;

    /// Whether [`Service::unlock`] is safe without knowing that we hold the lock.
    fn checks_lock_id(&self) -> bool {
        true
    }

    /// Does what must come before `old` is replaced, and leaves the state readable.
    fn prepare(&self, _old: &[u8], _current: &mut StoredObject, _lock: Option<&LockInfo>) -> Result<()> {
        Ok(())
    }

    /// Replaces `current` and nothing else, in one request that is never repeated.
    fn write(&self, current: &StoredObject, bytes: &[u8], lock: Option<&LockInfo>) -> Result<()>;

    /// Changes the next write so that it may pass where the last got this refusal. False if nothing is left to try.
    fn adapt(&self, _refusal: &RequestError, _current: &mut StoredObject) -> bool {
        false
    }

    /// Completes [`Service::prepare`], once the state is known to hold `content`.
    fn settle(&self, _current: &StoredObject, _content: &[u8]) -> Result<()> {
        Ok(())
    }
}

/// A server that holds many objects under keys, and so can be listed and can keep backups.
pub trait Bucket: Send + Sync {
    /// The service for the state at `key`.
    fn object(self: Arc<Self>, key: &str) -> Box<dyn Service>;
    /// The object at `key`, or its first `limit` bytes. `None` if there is none.
    fn get(&self, key: &str, limit: Option<u64>) -> Result<Option<StoredObject>>;
    /// Every key that starts with `prefix`, with its size.
    fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>>;
    /// Calls `each` with every version of every key that starts with `prefix`, also of the keys that were deleted.
    fn each_version(&self, prefix: &str, each: &mut dyn FnMut(&str, Version)) -> Result<()>;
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
