//! What a lock says about its holder.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::printable;
use crate::sys;

/// The holder of a lock, as Terraform stores it. Terraform shows a lock, and waits for it, only if all fields are well
/// formed.
#[derive(Clone, Default, Serialize, Deserialize)]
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

    /// The info of a lock that says nothing about itself.
    pub fn of_unknown(who: String) -> Self {
        LockInfo { who, ..LockInfo::default() }
    }

    /// When the lock was taken, if it tells.
    pub fn since(&self) -> Option<Timestamp> {
        self.created.parse().ok()
    }

    /// The holder, and for how long it has had the lock.
    pub fn with_age(&self) -> String {
        let age = self.since().map(|since| u64::try_from(sys::now().duration_since(since).as_secs()));
        let Some(Ok(seconds)) = age else { return self.to_string() };
        let rounded = if seconds < 60 { seconds } else { seconds - seconds % 60 };
        format!("{self}, for {}", humantime::format_duration(Duration::from_secs(rounded)))
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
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
