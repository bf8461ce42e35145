//! The keys below a prefix of a bucket, and which of them may be states.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::Bucket;
use super::net::{RequestError, unless};
use crate::backend::Reach;
use crate::base::{BACKUP_FOLDER, PATCH_ENDING, RUN_ENDING, journal_entry_at};

/// The keys below a prefix, in order.
pub struct Listing {
    pub keys: BTreeMap<String, ListedKey>,
    /// Why it may lack keys that were asked for.
    pub gap: Option<String>,
}

/// What a [`Listing`] tells about one key.
#[derive(Default)]
pub struct ListedKey {
    /// The size of its largest version.
    pub size: u64,
    /// The time of its last write or deletion, if that is known.
    pub last_change: Option<Timestamp>,
    /// A lock file was listed for it. The object itself need not exist.
    pub is_locked: bool,
}

impl Listing {
    pub fn of(bucket: &dyn Bucket, prefix: &str, reach: Reach) -> Result<Self> {
        let (mut keys, mut gap) = (BTreeMap::<String, ListedKey>::new(), None);
        if reach >= Reach::Deleted {
            let listed = bucket.each_version(prefix, &mut |key, version| {
                let known = keys.entry(key.into()).or_default();
                known.size = known.size.max(version.size);
                known.last_change = known.last_change.max(version.time);
            });
            if unless(listed, RequestError::is_unavailable)?.is_some() {
                return Ok(Listing { keys, gap });
            }
            gap = Some("the bucket's versions cannot be listed, so no deleted state was looked for".into());
        }
        let present = bucket.list(prefix)?.into_iter();
        Ok(Listing {
            keys: present.map(|(key, size)| (key, ListedKey { size, ..ListedKey::default() })).collect(),
            gap,
        })
    }
}

/// Whether a key or a URL names a backup, ours or Terraform's, or the file that holds the new text of one of our writes.
pub fn is_kept_copy(key: &str) -> bool {
    key.ends_with(".backup") || key.ends_with(PATCH_ENDING)
}

/// Whether a key or a path ends in a name such as `prod.tfstate`, `prod.tfstate.old` or `prod.tfstate.gz`.
pub fn is_named_like_a_copy(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    let is_about_a_state = [".lock.info", ".md5", ".sha256", ".sig"].iter().any(|end| name.ends_with(end));
    name.replace(BACKUP_FOLDER, "").contains(".tfstate") && !is_about_a_state
}

/// Whether a key is one of the files that this program or Terraform keeps among states.
pub fn is_bookkeeping(key: &str) -> bool {
    is_kept_copy(key)
        || [".tflock", "/", RUN_ENDING].iter().any(|ending| key.ends_with(ending))
        || key.split('/').any(|part| part == ".terraform" || part == BACKUP_FOLDER)
        || journal_entry_at(key).is_some()
}
