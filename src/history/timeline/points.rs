//! The contents that a state is known to have had, in order of time.

use jiff::Timestamp;

use crate::backend::{Version, VersionKind};
use crate::history::copies::terraform_backups;
use crate::history::{Copies, CopyKind, CopySummary, Entry, EntryStatus, StateCopy, written_id};
use crate::sys;

/// One content that the state has had.
#[derive(Clone)]
pub struct Point<'a> {
    pub source: Source<'a>,
    pub time: Timestamp,
    /// Whether it was written at that time. Otherwise it was only the state then.
    pub is_write: bool,
}

/// Where the bytes of a [`Point`] are.
#[derive(Clone)]
pub enum Source<'a> {
    /// A version that the backend lists.
    Listed(&'a Version),
    /// What one of our writes replaced.
    Before(&'a Entry),
    /// What one of our writes left.
    After(&'a Entry),
    /// One of Terraform's backups, with its SHA-256 if it can be read.
    File(StateCopy, Option<String>),
    /// The state as it is now, which may be missing.
    Present,
}

impl<'a> Point<'a> {
    /// The copy that has its bytes. `None` if only the state itself has them, or there are none.
    pub fn copy(&self) -> Option<StateCopy> {
        let (id, kind) = match &self.source {
            Source::Listed(version) if !version.id.is_empty() => (version.id.clone(), CopyKind::Version),
            Source::Before(entry) => (entry.id.clone(), CopyKind::Backup),
            Source::After(entry) => (written_id(entry), CopyKind::Written),
            Source::File(copy, _) => return Some(copy.clone()),
            Source::Listed(_) | Source::Present => return None,
        };
        Some(StateCopy { id, kind, time: Some(self.time) })
    }

    /// A text that tells, without a read, that two points have the same bytes.
    pub fn checksum(&self) -> Option<&str> {
        match &self.source {
            Source::Listed(version) => version.checksum.as_deref(),
            Source::Before(entry) => Some(&entry.before_sha256),
            Source::After(entry) => Some(&entry.after_sha256),
            Source::File(_, sha256) => sha256.as_deref(),
            Source::Present => None,
        }
    }

    pub fn version(&self) -> Option<&'a Version> {
        if let Source::Listed(version) = self.source { Some(version) } else { None }
    }

    pub fn is_deletion(&self) -> bool {
        self.version().is_some_and(|version| version.kind == VersionKind::Deletion)
    }

    /// The serial, where it is known without a read.
    pub fn serial(&self) -> Option<u64> {
        match &self.source {
            Source::Listed(version) => version.serial,
            Source::Before(entry) => entry.record.before_serial,
            Source::After(entry) => Some(entry.record.after_serial),
            Source::File(..) | Source::Present => None,
        }
    }

    /// The point of a listed version. One that has no time has no place among the others.
    pub fn of_version(version: &'a Version) -> Option<Self> {
        let time = version.time.or((version.kind == VersionKind::Deletion).then(sys::now))?;
        Some(Point { source: Source::Listed(version), time, is_write: !version.is_only_seen })
    }

    /// What one of our writes replaced and, if it is known to have been made, what it left.
    pub fn of_entry(entry: &'a Entry) -> Vec<Self> {
        let point = |source, is_write| Point { source, time: entry.time, is_write };
        let after = (entry.status == EntryStatus::Written).then(|| point(Source::After(entry), true));
        [point(Source::Before(entry), false)].into_iter().chain(after).collect()
    }
}

/// The points of a state whose backend has no older version: our writes, Terraform's backups, and then the `present`.
pub fn without_versions<'a>(copies: &'a Copies, present: Option<&'a Version>) -> Vec<Point<'a>> {
    let (mut ranked, mut latest) = (Vec::new(), Timestamp::MIN);
    for entry in &copies.entries {
        // The journal's order holds, even if the clocks of its writers differ.
        latest = latest.max(entry.time);
        let rank =
            (latest.as_second(), entry.record.before_serial.unwrap_or(entry.record.after_serial), true);
        ranked.extend(Point::of_entry(entry).into_iter().map(|point| (rank, point)));
    }
    for copy in copies.handle.file().map(terraform_backups).unwrap_or_default() {
        let (Some(time), read) = (copy.time, copies.read_listed(&copy).ok()) else { continue };
        // Only serials order what happened within one second.
        let serial =
            read.as_ref().and_then(|read| CopySummary::of(&read.bytes).ok()).map(|summary| summary.serial);
        let source = Source::File(copy, read.map(|read| read.sha256().into()));
        ranked
            .push(((time.as_second(), serial.unwrap_or(0), false), Point { source, time, is_write: false }));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let last_second = ranked.last().map(|((second, ..), _)| *second);
    let of_file = || copies.handle.file()?.metadata().ok()?.modified().ok()?.try_into().ok();
    let point = |time| Point { source: Source::Present, time, is_write: true };
    // A file that is moved into place keeps its old time.
    let last = present.and_then(Point::of_version).or(of_file().map(point));
    let last = last.filter(|last| Some(last.time.as_second()) >= last_second);
    let last = last.unwrap_or(Point { is_write: false, ..point(sys::now()) });
    ranked.into_iter().map(|(_, point)| point).chain([last]).collect()
}
