//! The versions of an object in S3.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use aws_sdk_s3::operation::list_object_versions::ListObjectVersionsOutput;
use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::BucketVersioningStatus;
use jiff::Timestamp;

use super::{S3, S3Object, send};
use crate::backend::remote::Bucket;
use crate::backend::remote::cloud::past_locks::{self, LockSpan};
use crate::backend::{Version, VersionKind, VersionList, Versioning, Writer};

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

    fn list_versions(&self, _: Option<u64>, since: Option<Timestamp>) -> Result<VersionList> {
        Ok(VersionList::from(self.s3.versions_of(&self.key, since)?))
    }

    fn writers(&self, versions: &[&Version]) -> Result<Vec<Option<Writer>>> {
        let (file, since) = (self.lock_key(), versions.iter().filter_map(|version| version.time).min());
        let spans = lock_spans(&self.s3.versions_of(&file, since)?);
        past_locks::writers(&spans, versions, |id| self.s3.read_version(&file, id))
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.s3.read_version(&self.key, id)
    }
}

/// The locks among the versions of a lock file. Each ends with the first deletion that may have come after it.
fn lock_spans(versions: &[Version]) -> Vec<LockSpan> {
    let (deletions, locks): (Vec<_>, Vec<_>) =
        versions.iter().partition(|version| version.kind == VersionKind::Deletion);
    let deletions = BTreeSet::from_iter(deletions.iter().filter_map(|deletion| deletion.time));
    let span = |lock: &Version| {
        let taken = lock.time?;
        Some(LockSpan { id: lock.id.clone(), taken, released: deletions.range(taken..).next().copied() })
    };
    locks.into_iter().filter_map(span).collect()
}

fn timestamp(time: Option<DateTime>) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time?.as_nanos()).ok()
}

/// One version or delete marker of a listing.
struct Listed {
    key: String,
    version: Version,
    is_latest: bool,
}

fn listed_in(page: &ListObjectVersionsOutput) -> Vec<Listed> {
    let markers = page.delete_markers().iter().map(|marker| Listed {
        key: marker.key().unwrap_or_default().into(),
        version: Version {
            kind: VersionKind::Deletion,
            time: timestamp(marker.last_modified),
            ..Version::default()
        },
        is_latest: marker.is_latest == Some(true),
    });
    let objects = page.versions().iter().map(|object| {
        let (id, is_latest) = (object.version_id().unwrap_or("null"), object.is_latest == Some(true));
        let version = Version {
            // Without versioning, the next write takes over the id `null`.
            id: if is_latest && id == "null" { String::new() } else { format!("version:{id}") },
            kind: if is_latest { VersionKind::Present } else { VersionKind::Older },
            time: timestamp(object.last_modified),
            checksum: object.e_tag.clone().filter(|tag| !tag.trim_matches('"').is_empty()),
            size: object.size.and_then(|size| size.try_into().ok()).unwrap_or(0),
            ..Version::default()
        };
        Listed { key: object.key().unwrap_or_default().into(), version, is_latest }
    });
    markers.chain(objects).collect()
}

impl S3 {
    /// Gives `take` each page of the versions below a prefix, for as long as it asks for more.
    fn version_pages(&self, prefix: &str, mut take: impl FnMut(Vec<Listed>) -> bool) -> Result<()> {
        let mut markers = (None, None);
        loop {
            let request = self.client()?.list_object_versions().bucket(&self.bucket).prefix(prefix);
            let request = request.set_key_marker(markers.0.clone()).set_version_id_marker(markers.1.clone());
            let page = self.net.retry(|| send("listing the state's versions", request.clone().send()))?;
            if !take(listed_in(&page)) || page.is_truncated != Some(true) {
                return Ok(());
            }
            let next = (page.next_key_marker, page.next_version_id_marker);
            ensure!(next != markers, "the listing of versions does not advance");
            markers = next;
        }
    }

    pub(super) fn versions_below(&self, prefix: &str, each: &mut dyn FnMut(&str, Version)) -> Result<()> {
        self.version_pages(prefix, |page| {
            for listed in page {
                each(&listed.key, listed.version);
            }
            true
        })
    }

    /// The versions of one key, newest first, at least back to the last one before `since`.
    fn versions_of(&self, key: &str, since: Option<Timestamp>) -> Result<Vec<Version>> {
        let mut all = Vec::new();
        self.version_pages(key, |page| {
            // The prefix also matches longer keys, which come after this one.
            let is_last = |listed: &Listed| {
                listed.key != key
                    || (listed.version.kind != VersionKind::Deletion && listed.version.time < since)
            };
            let needs_more = !page.iter().any(is_last);
            all.extend(page.into_iter().filter(|listed| listed.key == key));
            needs_more
        })?;
        // The answer has the deletions apart. The versions keep the server's order, which holds where times tie.
        let (deletions, mut all): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|listed| listed.version.kind == VersionKind::Deletion);
        for deletion in deletions {
            let is_later = |other: &Listed| {
                !deletion.is_latest && (other.is_latest || other.version.time > deletion.version.time)
            };
            all.insert(all.partition_point(is_later), deletion);
        }
        Ok(all.into_iter().map(|listed| listed.version).collect())
    }

    fn read_version(&self, key: &str, id: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = id.strip_prefix("version:").filter(|id| !id.is_empty()) else { return Ok(None) };
        Ok(self.net.retry(|| self.get_once(key, Some(id), None))?.map(|object| object.bytes))
    }
}
