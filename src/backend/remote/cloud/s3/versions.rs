//! The older versions of an object in S3.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::{S3, block_on, describe};
use crate::backend::Version;

impl S3 {
    /// Newest first, as S3 lists them.
    pub(super) fn list_versions(&self, key: &str) -> Result<Vec<Version>> {
        let (mut versions, mut markers) = (Vec::new(), (None, None));
        loop {
            let request = self.clients()?.0.list_object_versions().bucket(&self.bucket).prefix(key);
            let request = request.set_key_marker(markers.0.clone()).set_version_id_marker(markers.1.clone());
            let page = self.net.retry(|| {
                block_on(request.clone().send())
                    .map_err(|error| describe("listing the state's versions", error))
            })?;
            // The prefix also matches the lock file, which comes after the state.
            let is_past = page.versions().iter().any(|object| object.key() != Some(key));
            let older = page
                .versions()
                .iter()
                .filter(|object| object.key() == Some(key) && object.is_latest != Some(true));
            versions.extend(older.map(|object| Version {
                id: format!("version:{}", object.version_id().unwrap_or("null")),
                time: object.last_modified.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok()),
            }));
            if is_past || page.is_truncated != Some(true) {
                return Ok(versions);
            }
            let next = (page.next_key_marker, page.next_version_id_marker);
            ensure!(
                std::mem::replace(&mut markers, next.clone()) != next,
                "the listing of versions does not advance"
            );
        }
    }
}
