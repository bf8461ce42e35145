//! Every write to one state within a period, ours or not.
//!
//! The backend's versions tell of each write. Where it keeps none, our journal and Terraform's backups tell of some.

mod changes;
mod points;
mod reader;
mod writes;

use anyhow::Result;
pub use changes::{Changes, Touch};
use jiff::{SignedDuration, Timestamp};
use points::{Point, without_versions};
use writes::{FoundWrite, NotAState, writes_among};
pub use writes::{When, Write};

use super::{Copies, Entry, EntryStatus, History};
use crate::backend::{StateHandle, Version, VersionKind, VersionList, Writer, WriterSource};

/// How far the time of a journal entry may be from that of its version. Clouds refuse a clock that is further off.
const MOST_SKEW: SignedDuration = SignedDuration::from_mins(15);

/// The writes to one state within a period.
#[derive(Default)]
pub struct Timeline {
    /// Oldest first.
    pub writes: Vec<Write>,
    /// Whether there is neither a state nor any trace of one.
    pub is_missing: bool,
    /// Why there may have been more writes, as the backend is set up.
    pub gap: Option<String>,
    pub warnings: Vec<String>,
    /// What could not be listed or read.
    pub errors: Vec<String>,
}

impl Timeline {
    /// The writes from `since` on. `history` is called only if the period may have any.
    pub fn of(
        handle: &StateHandle,
        since: Timestamp,
        history: impl FnOnce() -> Result<History>,
    ) -> Result<Self> {
        let mut timeline = Timeline::default();
        let list = handle.backend.list_versions(None, Some(since)).unwrap_or_else(|error| {
            timeline.errors.push(format!("the backend's versions cannot be listed: {error:#}"));
            VersionList::default()
        });
        let listed = Vec::from_iter(list.versions.iter().rev().filter_map(Point::of_version));
        if listed.last().is_some_and(|last| last.time < since) {
            return Ok(timeline);
        }
        let copies = Copies::ours(handle, history()?);
        timeline.errors.extend(copies.unsearched.iter().cloned());
        let has_versions = list.versions.iter().any(|version| version.kind != VersionKind::Present);
        let points = if has_versions { listed } else { without_versions(&copies, list.versions.first()) };
        let mut found = match writes_among(&copies, &points, since) {
            Ok(found) => found,
            Err(NotAState) => return Ok(Timeline::default()),
        };
        let mut unmatched = Vec::from_iter(&copies.entries);
        unmatched.retain(|entry| !found.iter().any(|each| each.entry.is_some_and(|own| own.id == entry.id)));
        for each in found.iter_mut().filter(|each| each.entry.is_none()) {
            let position = unmatched.iter().position(|entry| has_made(entry, each, &list.versions));
            each.entry = position.map(|position| unmatched.remove(position));
        }
        // The bucket may no longer have the version of one of our writes.
        for entry in unmatched.into_iter().filter(|_| has_versions) {
            for own in writes_among(&copies, &Point::of_entry(entry), since).unwrap_or_default() {
                found.insert(found.partition_point(|each| each.write.when.latest() <= entry.time), own);
            }
        }
        if let Err(error) = name_writers(handle, &mut found) {
            timeline.warnings.push(format!("it cannot be told who wrote its versions: {error:#}"));
        }
        if timeline.errors.is_empty() {
            let has_no_trace = matches!(&points[..], [only] if only.version().is_none() && !only.is_write);
            timeline.is_missing = has_no_trace && list.gap.is_none();
            if !timeline.is_missing && !is_whole(&points, &found, has_versions, since) {
                timeline.gap =
                    list.gap.clone().or((!has_versions).then(|| "no older version of it is kept".into()));
            }
        }
        timeline.writes = found.into_iter().map(|each| each.write).collect();
        Ok(timeline)
    }
}

/// Whether the points show that the writes which were found are all that the period has.
fn is_whole(points: &[Point], found: &[FoundWrite], has_versions: bool, since: Timestamp) -> bool {
    if has_versions {
        return points.first().is_some_and(|first| first.time < since);
    }
    let is_first_write = |write: &Write| write.previous_id.is_none() && write.changes.is_some();
    points.last().is_some_and(|last| last.is_write && last.time < since)
        || matches!(found, [only] if is_first_write(&only.write))
}

/// Whether this entry is surely that of this write. Someone else may later store the same bytes again.
fn has_made(entry: &Entry, found: &FoundWrite, versions: &[Version]) -> bool {
    let is_near = |time: Timestamp| time.duration_since(entry.time).abs() <= MOST_SKEW;
    // Where the bytes cannot be compared, the serial of a write that was confirmed has to do.
    let has_serial =
        entry.status == EntryStatus::Written && found.write.serial == Some(entry.record.after_serial);
    let has_content = found.sha256.as_ref() == Some(&entry.after_sha256)
        || (has_serial && (entry.pulled || found.sha256.is_none()));
    let has_earlier_twin = |own: &Version| {
        let mut earlier = versions.iter().skip_while(|version| !std::ptr::eq(*version, own)).skip(1);
        own.checksum.is_some()
            && earlier.any(|other| other.checksum == own.checksum && other.time.is_some_and(is_near))
    };
    let is_in_time = match found.write.when {
        When::At(time) => is_near(time),
        When::Between(first, last) => is_near(first) || is_near(last) || (first..last).contains(&entry.time),
    };
    !entry.refused && has_content && is_in_time && !found.version.is_some_and(has_earlier_twin)
}

/// Gives each write its writer: from our journal, or else as the backend knows it.
fn name_writers(handle: &StateHandle, found: &mut [FoundWrite]) -> Result<()> {
    let mut open = Vec::new();
    for FoundWrite { write, version, entry, .. } in found {
        if let Some(entry) = entry {
            let operation = Some(format!("tfstate-fix {}", entry.record.operation));
            write.writer = Some(Writer { who: entry.who.clone(), operation, source: WriterSource::Journal });
            write.entry = Some(entry.id.clone());
            if let When::Between(..) = write.when {
                write.when = When::At(entry.time);
            }
        } else if let (Some(version), When::At(_)) = (*version, write.when) {
            open.push((write, version));
        }
    }
    if open.is_empty() {
        return Ok(());
    }
    let writers = handle.backend.writers(&Vec::from_iter(open.iter().map(|(_, version)| *version)))?;
    open.into_iter().zip(writers).for_each(|((write, _), writer)| write.writer = writer);
    Ok(())
}
