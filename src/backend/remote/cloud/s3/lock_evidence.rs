//! Whether the lock settings that came with a URL are those of the state's own team.
//!
//! A team's table holds a digest of its state. Its lock file leaves old versions, if the bucket keeps those. Nothing in
//! the bucket shows a table, so only the user can say which one there is.

use anyhow::{Result, bail, ensure};
use aws_sdk_s3::primitives::DateTime;

use super::{Bucket, FOUND_BY_PREFIX, RequestError, S3Object, send, unless};
use crate::backend::abilities::Digests;

const OWN_LINE: &str = "give the state its own settings, on a line of --states-from";

/// What the bucket shows of a state's lock file.
#[derive(PartialEq)]
enum LockFile {
    /// The lock is held, or has been since the state was last written.
    InUse,
    /// The bucket keeps versions, and has none of the lock file from the state's last write or later.
    Unused,
    Unknown,
}

impl S3Object {
    fn is_found_by_prefix(&self) -> Result<bool> {
        self.s3.settings.is_on(FOUND_BY_PREFIX, &[])
    }

    /// Fails for a prefix with only a lock file. Even a team that takes that lock may also have a digest to keep.
    pub(super) fn check_table_is_stated(&self) -> Result<()> {
        ensure!(
            !self.is_found_by_prefix()? || self.s3.settings.raw("dynamodb_table").is_some(),
            "a team below this prefix may lock with DynamoDB, which the bucket does not show. A lock file alone would \
             not keep that team out, and would leave its digest wrong. Also give --backend-config dynamodb_table=TABLE, \
             or --backend-config dynamodb_table= if no team has a table. If there are several tables, give each state \
             its own settings with --states-from"
        );
        Ok(())
    }

    pub(super) fn check_lock_evidence(&self) -> Result<()> {
        let (is_found, is_named_by_url) =
            (self.is_found_by_prefix()?, self.s3.settings.folder.as_os_str().is_empty());
        if !is_found && (self.s3.uses_lock_file || !is_named_by_url) {
            return Ok(());
        }
        let is_in_table = self.digest()?.is_some();
        if is_in_table && self.s3.uses_lock_file {
            return Ok(());
        }
        match (self.s3.uses_lock_file, self.lock_file_use()?) {
            (true, LockFile::Unused) => bail!(
                "the bucket's versions show that this state was last written without a lock file, and no table that \
                 you named has its digest. Its team may lock in another way, so nothing was written. To write it, \
                 {OWN_LINE}"
            ),
            (false, LockFile::InUse) => bail!(
                "the bucket shows that this state is locked with a lock file, which a table does not keep out, so \
                 nothing was written. Also give --backend-config use_lockfile=true"
            ),
            (false, _) if is_found && !is_in_table => bail!(
                "the table has no digest of this state, so its team may lock in another way, and nothing was written. \
                 Also give --backend-config use_lockfile=true, or {OWN_LINE}"
            ),
            _ => Ok(()),
        }
    }

    fn lock_file_use(&self) -> Result<LockFile> {
        let file = self.lock_key();
        if unless(self.s3.get(&file, None), RequestError::is_unavailable)?.flatten().is_some() {
            return Ok(LockFile::InUse);
        }
        let (writes, locks) = (self.latest_changes(&self.key)?, self.latest_changes(&file)?);
        Ok(if !locks.is_empty() && locks.last() >= writes.last() {
            LockFile::InUse
        } else if writes.len() > 1 || !locks.is_empty() {
            // A rule that expires old versions takes the state's older version along with its lock's.
            LockFile::Unused
        } else {
            LockFile::Unknown
        })
    }

    /// The times of an object's last few writes and deletions, oldest first. There are none if they cannot be listed.
    fn latest_changes(&self, key: &str) -> Result<Vec<DateTime>> {
        let request =
            self.s3.client()?.list_object_versions().bucket(&self.s3.bucket).prefix(key).max_keys(10);
        let page = self.s3.net.retry(|| send("listing the state's versions", request.clone().send()));
        let Some(page) = unless(page, RequestError::is_unavailable)? else { return Ok(Vec::new()) };
        let writes = page.versions().iter().map(|object| (object.key(), object.last_modified));
        let deletions = page.delete_markers().iter().map(|marker| (marker.key(), marker.last_modified));
        let changes = writes.chain(deletions).filter(|(name, _)| *name == Some(key));
        let mut times = Vec::from_iter(changes.filter_map(|(_, time)| time));
        times.sort();
        Ok(times)
    }
}
