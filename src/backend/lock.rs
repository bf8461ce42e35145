//! What a lock says about its holder, and waiting for one.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::BackendError;
use crate::base::printable;
use crate::sys;
use crate::sys::interrupt;

/// Terraform shows a lock, and waits for it, only if all of these are well formed.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    info: String,
    pub who: String,
    version: String,
    pub created: String,
    path: String,
}

impl LockInfo {
    pub fn new(path: &str) -> Self {
        LockInfo {
            id: uuid::Uuid::new_v4().to_string(),
            operation: env!("CARGO_PKG_NAME").into(),
            info: String::new(),
            who: sys::who(),
            version: env!("CARGO_PKG_VERSION").into(),
            created: sys::now().to_string(),
            path: path.into(),
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into_bytes()
    }

    /// The lock info in `stored`, if that names a lock.
    pub fn parse(stored: &[u8]) -> Option<Self> {
        serde_json::from_slice(stored).ok().filter(|info: &LockInfo| !info.id.is_empty())
    }

    #[cfg(feature = "cloud")]
    pub fn is_in(&self, stored: &[u8]) -> bool {
        LockInfo::parse(stored).is_some_and(|stored| stored.id == self.id)
    }
}

impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = if self.who.is_empty() { "another run" } else { &self.who };
        let parts = [("", &self.operation), ("since ", &self.created), ("lock ID ", &self.id)];
        let known = parts.iter().filter(|(_, text)| !text.is_empty());
        let details = Vec::from_iter(known.map(|(label, text)| format!("{label}{text}"))).join(", ");
        let details = if details.is_empty() { details } else { format!(" ({details})") };
        f.write_str(&printable(&format!("{who}{details}")))
    }
}

/// A lock of ours that may not have been released.
pub struct StuckLock {
    pub cause: String,
    /// What `force-unlock` takes, where that is known.
    pub id: Option<String>,
}

/// The result of one try to take a lock.
pub enum Attempt<T> {
    Taken(T),
    HeldBy(String),
}

/// How to wait for a lock that someone else holds.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub timeout: Duration,
    /// Told once, with the holder, when the wait starts.
    pub on_start: &'a dyn Fn(&str),
}

/// Repeats `attempt` until it takes the lock or the time is up.
pub fn acquire<T>(wait: Wait, mut attempt: impl FnMut() -> Result<Attempt<T>>) -> Result<T> {
    let (start, first_pause) = (Instant::now(), Duration::from_millis(25));
    let mut pause = first_pause;
    loop {
        let holder = match attempt()? {
            Attempt::Taken(lock) => return Ok(lock),
            Attempt::HeldBy(holder) => holder,
        };
        let Some(remaining) = wait.timeout.checked_sub(start.elapsed()) else {
            bail!(BackendError::Locked(holder));
        };
        if pause == first_pause {
            (wait.on_start)(&holder);
        }
        std::thread::sleep(pause.min(remaining));
        pause = (pause * 2).min(Duration::from_millis(500));
        ensure!(!interrupt::is_requested(), "interrupted while waiting for the lock");
    }
}
