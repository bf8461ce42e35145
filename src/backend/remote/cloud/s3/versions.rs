//! The older versions of an object in S3.

use anyhow::{Result, ensure};
use aws_sdk_s3::types::BucketVersioningStatus;
use jiff::Timestamp;

use super::{S3Object, send};
use crate::backend::remote::Bucket;
use crate::backend::{Version, Versioning};

impl Versioning for S3Object {
    fn keeps_versions(&self) -> Result<bool> {
        let s3 = &self.s3;
        // Even a bucket whose versioning is suspended keeps a version that has an id. Reading that takes no further right.
        if s3.get(&self.key, Some(1))?.is_some_and(|object| object.has_version_id) {
            return Ok(true);
        }
        let request = s3.client()?.get_bucket_versioning().bucket(&s3.bucket);
        let answer =
            s3.net.retry(|| send("asking whether the bucket has versions", request.clone().send()))?;
        Ok(answer.status == Some(BucketVersioningStatus::Enabled))
    }

    fn versions(&self, _: Option<u64>) -> Result<Vec<Version>> {
        let (s3, key) = (&self.s3, self.key.as_str());
        let (mut versions, mut markers) = (Vec::new(), (None, None));
        loop {
            let request = s3.client()?.list_object_versions().bucket(&s3.bucket).prefix(key);
            let request = request.set_key_marker(markers.0.clone()).set_version_id_marker(markers.1.clone());
            let page = s3.net.retry(|| send("listing the state's versions", request.clone().send()))?;
            // The prefix also matches the lock file, which comes after the state.
            let (of_state, past): (Vec<_>, Vec<_>) =
                page.versions().iter().partition(|object| object.key() == Some(key));
            let older = of_state.iter().filter(|object| object.is_latest != Some(true));
            versions.extend(older.map(|object| Version {
                id: format!("version:{}", object.version_id().unwrap_or("null")),
                time: object.last_modified.and_then(|time| Timestamp::from_nanosecond(time.as_nanos()).ok()),
            }));
            if !past.is_empty() || page.is_truncated != Some(true) {
                return Ok(versions);
            }
            let next = (page.next_key_marker, page.next_version_id_marker);
            ensure!(next != markers, "the listing of versions does not advance");
            markers = next;
        }
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = id.strip_prefix("version:").filter(|id| !id.is_empty()) else { return Ok(None) };
        Ok(self.s3.net.retry(|| self.s3.get_once(&self.key, Some(id), None))?.map(|object| object.bytes))
    }
}
