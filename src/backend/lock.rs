//! What a lock says about its holder, and waiting for one.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{BackendError, Commit};
use crate::text::printable;

/// Terraform shows a lock, and waits for it, only if all of these are well formed.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    operation: String,
    info: String,
    who: String,
    version: String,
    created: String,
    path: String,
}

impl LockInfo {
    pub fn new(path: &str) -> Self {
        LockInfo {
            id: uuid::Uuid::new_v4().to_string(),
            operation: env!("CARGO_PKG_NAME").into(),
            info: String::new(),
            who: crate::unix::who(),
            version: env!("CARGO_PKG_VERSION").into(),
            created: crate::clock::now().to_string(),
            path: path.into(),
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into_bytes()
    }

    pub fn is_in(&self, stored: &[u8]) -> bool {
        serde_json::from_slice::<LockInfo>(stored).is_ok_and(|stored| stored.id == self.id)
    }

    /// What it means for this lock that `stored` was in its place.
    pub fn against(&self, stored: &[u8]) -> Attempt<()> {
        self.against_shown_as(stored, None)
    }

    pub fn against_shown_as(&self, stored: &[u8], id: Option<String>) -> Attempt<()> {
        match serde_json::from_slice::<LockInfo>(stored) {
            Ok(holder) if holder.id == self.id => Attempt::Taken(()),
            Ok(holder) if !holder.id.is_empty() || id.is_some() => {
                Attempt::HeldBy(LockInfo { id: id.unwrap_or(holder.id.clone()), ..holder }.to_string())
            }
            _ => Attempt::HeldBy("someone who left no name".into()),
        }
    }
}

impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LockInfo { who, operation, created, id, .. } = self;
        f.write_str(&printable(&format!("{who} ({operation}, since {created}, lock ID {id})")))
    }
}

pub enum Attempt<T> {
    Taken(T),
    HeldBy(String),
}

/// Repeats `attempt` until it takes the lock or the time is up.
pub fn acquire<T>(commit: &Commit, mut attempt: impl FnMut() -> Result<Attempt<T>>) -> Result<T> {
    let (start, first_pause) = (Instant::now(), Duration::from_millis(25));
    let mut pause = first_pause;
    loop {
        let holder = match attempt()? {
            Attempt::Taken(lock) => return Ok(lock),
            Attempt::HeldBy(holder) => holder,
        };
        let Some(remaining) = commit.lock_timeout.checked_sub(start.elapsed()) else {
            bail!(BackendError::Locked(holder));
        };
        if pause == first_pause {
            (commit.on_wait)(&holder);
        }
        std::thread::sleep(pause.min(remaining));
        pause = (pause * 2).min(Duration::from_millis(500));
        ensure!(!crate::interrupt::is_requested(), "interrupted while waiting for the lock");
    }
}
