//! The versions and snapshots of a blob.
//!
//! Taking and releasing a lock each make a version with the same content, so only some versions are writes.

use anyhow::Result;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::Method;

use super::{Azure, Blob, Headers, text_in};
use crate::backend::remote::encoding::{escape, from_base64};
use crate::backend::remote::net::{HttpAnswer, RequestError, unless};
use crate::backend::{Version, VersionKind, VersionList, Versioning, Writer};
use crate::terraform::LockInfo;

/// One entry of a listing, with the lock that its metadata names.
struct Listed {
    version: Version,
    lock: Option<LockInfo>,
}

impl Listed {
    fn of(blob: roxmltree::Node) -> Self {
        let (snapshot, version) = (text_in(blob, "Snapshot"), text_in(blob, "VersionId"));
        let is_older =
            snapshot.is_some() || (version.is_some() && text_in(blob, "IsCurrentVersion") != Some("true"));
        let id = snapshot.map(|id| format!("snapshot:{id}")).or(version.map(|id| format!("version:{id}")));
        let modified = || DateTimeParser::new().parse_timestamp(text_in(blob, "Last-Modified")?).ok();
        let is_lock = |node: &roxmltree::Node| node.tag_name().name().eq_ignore_ascii_case("terraformlockid");
        let lock = blob.descendants().find(is_lock).and_then(|node| from_base64(node.text()?));
        let version = Version {
            id: id.unwrap_or_default(),
            kind: if is_older { VersionKind::Older } else { VersionKind::Present },
            // Each id is the time at which the version was made.
            time: snapshot.or(version).map_or_else(modified, |id| id.parse().ok()),
            is_only_seen: true,
            checksum: text_in(blob, "Content-MD5").map(Into::into),
            size: text_in(blob, "Content-Length").and_then(|size| size.parse().ok()).unwrap_or(0),
            ..Version::default()
        };
        Listed { version, lock: lock.and_then(|bytes| LockInfo::parse(&bytes)) }
    }
}

/// The entries of one blob, newest first, with the writes among them marked.
fn in_order(mut all: Vec<Listed>) -> Vec<Version> {
    all.sort_by_key(|Listed { version, .. }| (version.kind == VersionKind::Present, version.time));
    let mut before: Option<(Option<String>, Option<String>)> = None;
    for Listed { version, lock } in all.iter_mut().filter(|each| each.version.id.starts_with("version:")) {
        let lock_id = lock.as_ref().map(|lock| lock.id.clone());
        let earlier = before.replace((version.checksum.clone(), lock_id.clone()));
        let Some((Some(checksum), earlier_lock)) = earlier else { continue };
        version.is_only_seen = version.checksum.as_ref().is_none_or(|own| *own == checksum);
        // An old version that is copied back brings its lock along, but not the version that took that lock.
        if !version.is_only_seen && earlier_lock == lock_id {
            version.writer =
                lock.as_ref().zip(version.time).and_then(|(lock, time)| Writer::of_lock(lock, time));
        }
    }
    // Without versioning, the blob's own time has only whole seconds, and may seem older than its last snapshot.
    if let [.., older, last] = &mut all[..] {
        last.version.time = last.version.time.max(older.version.time);
    }
    // Nothing tells when a blob was deleted.
    let is_deleted = all.last().is_some_and(|last| last.version.kind != VersionKind::Present);
    let deletion =
        is_deleted.then(|| Version { kind: VersionKind::Deletion, is_only_seen: true, ..Version::default() });
    deletion.into_iter().chain(all.into_iter().rev().map(|listed| listed.version)).collect()
}

impl Azure {
    pub(super) fn versions_below(&self, prefix: &str, each: &mut dyn FnMut(&str, Version)) -> Result<()> {
        self.list_blobs(prefix, "snapshots,versions", |blob| {
            let version = Listed::of(blob).version;
            // The time of an older version is not that of the last change, which may be the blob's deletion.
            let time = if version.kind == VersionKind::Present { version.time } else { None };
            each(text_in(blob, "Name").unwrap_or_default(), Version { time, ..version });
        })
    }
}

impl Versioning for Blob {
    fn keeps_versions(&self) -> Result<bool> {
        Ok(self.azure.takes_snapshots
            || self.head("asking for the blob's version", None)?.header("x-ms-version-id").is_some())
    }

    fn list_versions(&self, _: Option<u64>, _: Option<Timestamp>) -> Result<VersionList> {
        let mut all = Vec::new();
        self.azure.list_blobs(&self.key, "metadata,snapshots,versions", |blob| {
            all.extend((text_in(blob, "Name") == Some(&self.key)).then(|| Listed::of(blob)));
        })?;
        Ok(VersionList::from(in_order(all)))
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let Some((kind, id)) = id.split_once(':').filter(|(_, id)| !id.is_empty()) else { return Ok(None) };
        let query = format!("?{}={}", if kind == "snapshot" { kind } else { "versionid" }, escape(id));
        let answer = self.call("reading a version", Method::GET, &query, &Headers::new());
        // A server without versions answers with the current blob.
        let is_that =
            |answer: &HttpAnswer| kind == "snapshot" || answer.header("x-ms-version-id") == Some(id);
        Ok(unless(answer, RequestError::is_not_found)?.filter(is_that).map(|answer| answer.body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::remote::encoding::base64;

    #[test]
    fn a_blob_is_no_older_than_a_snapshot_of_the_same_second() {
        let blobs = [
            "<Last-Modified>Thu, 01 Jan 2026 00:00:01 GMT</Last-Modified>",
            "<Snapshot>2026-01-01T00:00:01.5Z</Snapshot>",
        ];
        let all =
            in_order(blobs.map(|text| Listed::of(roxmltree::Document::parse(text).unwrap().root())).into());
        assert!(all[0].kind == VersionKind::Present && all[0].time == all[1].time && all[0].time.is_some());
    }

    #[test]
    fn only_a_version_with_new_content_is_a_write_and_only_its_own_lock_names_the_writer() {
        // One job applies, another plans, someone uploads a file, and the first version is copied back. Then the blob is deleted.
        let steps = [
            ("A", ""),
            ("A", "job1"),
            ("B", "job1"),
            ("B", ""),
            ("B", "job2"),
            ("B", ""),
            ("C", ""),
            ("B", "job1"),
        ];
        let blob = |(second, (content, who)): (usize, &(&str, &str))| {
            let lock = base64(
                format!(r#"{{"ID":"{who}","Who":"{who}","Operation":"OperationTypeApply"}}"#).as_bytes(),
            );
            let text = format!(
                "<Blob><VersionId>2026-01-01T00:00:0{second}.0000001Z</VersionId><Properties><Content-MD5>{content}\
                 </Content-MD5></Properties><Metadata><Terraformlockid>{lock}</Terraformlockid></Metadata></Blob>"
            );
            Listed::of(roxmltree::Document::parse(&text).unwrap().root())
        };
        let shown = |version: &Version| match (&version.writer, version.kind) {
            (_, VersionKind::Deletion) => "deleted".into(),
            _ if version.is_only_seen => "-".into(),
            (writer, _) => writer.clone().map_or("?".into(), |writer| writer.who),
        };
        let versions = in_order(steps.iter().enumerate().map(blob).collect());
        assert_eq!(
            Vec::<String>::from_iter(versions.iter().rev().map(shown)).join(" "),
            "- - job1 - - - ? ? deleted"
        );
    }
}
