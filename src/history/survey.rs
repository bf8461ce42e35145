//! Reading the newest copies of a state, to tell which was written last.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::{Copies, CopyKind, StateCopy};
use crate::backend::Digest;
use crate::base::distinct;
use crate::encryption::NoKey;
use crate::state::{State, StateError};

/// How many of the newest copies are read.
const MOST_SURVEYED: usize = 20;

/// What a whole copy holds.
#[derive(Clone)]
pub struct CopySummary {
    pub serial: u64,
    pub lineage: Option<String>,
    pub resources: usize,
    pub instances: usize,
    is_blank: bool,
}

/// A copy that is a whole state.
pub struct WholeCopy {
    pub copy: StateCopy,
    pub summary: CopySummary,
    pub sha256: String,
    pub digest: Digest,
    /// Whether it must not be stored in the clear.
    pub is_encrypted: bool,
}

/// The newest copies of a state.
#[derive(Default)]
pub struct Survey {
    /// The copies that are whole states. The one that was written last comes first.
    pub whole: Vec<WholeCopy>,
    /// The copies that could not be fetched or decoded, each with the reason.
    pub unread: Vec<(StateCopy, String)>,
    /// Of the unread copies, those that are encrypted, and that no key at hand opens. Each has the reason.
    pub locked: Vec<(StateCopy, String)>,
    /// The copies that are damaged, or no states, each with the reason.
    pub damaged: Vec<(StateCopy, String)>,
    /// The highest serial that the journal or a copy shows.
    pub highest_serial: u64,
}

impl CopySummary {
    pub fn of(bytes: &[u8]) -> Result<Self, StateError> {
        let text = State::decode(bytes)?;
        let state = State::parse(&text)?;
        Ok(CopySummary {
            serial: state.serial,
            lineage: state.lineage.as_deref().map(Into::into),
            resources: state.resources.len(),
            instances: state.instances().count(),
            is_blank: state.is_blank(),
        })
    }
}

impl Copies<'_> {
    /// Reads the newest copies. `current_sha256` is the state's checksum, which the newest version has too.
    pub fn survey(&self, current_sha256: &str) -> Survey {
        let mut survey = Survey::default();
        // The backup of what was no state has nothing to offer.
        let is_of_state = |copy: &&StateCopy| {
            copy.kind != CopyKind::Backup
                || self.entry(&copy.id).is_some_and(|entry| entry.record.before_serial.is_some())
        };
        for has_time in [true, false] {
            let copies = self.all.iter().filter(is_of_state).filter(|copy| copy.time.is_some() == has_time);
            for (copy, bytes) in self.contents_of(copies).take(MOST_SURVEYED) {
                match bytes.map(|read| (CopySummary::of(&read.bytes), read.sha256().to_owned(), read)) {
                    Ok((Ok(summary), sha256, read)) => {
                        let (digest, is_encrypted) =
                            (Digest::of(&read.as_stored().bytes), self.is_encrypted(&copy.id, &read));
                        survey.whole.push(WholeCopy {
                            copy: copy.clone(),
                            summary,
                            sha256,
                            digest,
                            is_encrypted,
                        });
                    }
                    Ok((_, sha256, _)) if sha256 == current_sha256 => {}
                    // A state that only we cannot read may well be the best copy.
                    Ok((Err(error), ..)) if !error.is_damage() && !error.is_another_kind() => {
                        survey.unread.push((copy.clone(), error.to_string()));
                    }
                    Ok((Err(error), ..)) => survey.damaged.push((copy.clone(), format!("{error:#}"))),
                    Err(error) => {
                        if let Some(no_key) = error.downcast_ref::<NoKey>() {
                            survey.highest_serial = survey.highest_serial.max(no_key.serial.unwrap_or(0));
                            survey.locked.push((copy.clone(), no_key.to_string()));
                        }
                        survey.unread.push((copy.clone(), format!("{error:#}")));
                    }
                }
            }
        }
        let ours = self.entries.iter().map(|entry| entry.record.after_serial);
        survey.highest_serial = ours
            .chain(survey.whole.iter().map(|whole| whole.summary.serial))
            .fold(survey.highest_serial, u64::max);
        sort_by_writing(&mut survey.whole);
        survey
    }
}

/// Puts the copy that was written last first. Where times do not tell that, the higher serial does.
fn sort_by_writing(copies: &mut Vec<WholeCopy>) {
    let is_version = |whole: &WholeCopy| whole.copy.kind == CopyKind::Version;
    // The backend's own order holds, even if our clock is not the server's.
    let versions = copies.iter().filter(|whole| is_version(whole));
    let versions = HashSet::<_>::from_iter(versions.map(|whole| whole.sha256.clone()));
    copies.retain(|whole| is_version(whole) || !versions.contains(&whole.sha256));
    let has_times = copies.iter().all(|whole| whole.copy.time.is_some());
    // The journal has only seconds.
    let second =
        |whole: &WholeCopy| if has_times { whole.copy.time.map(|time| time.as_second()) } else { None };
    // A version that rolls back has a lower serial than the one before it, and still comes after it.
    let (mut highest, mut ranks) = (HashMap::new(), HashMap::new());
    for version in copies.iter().rev().filter(|whole| is_version(whole)) {
        let rank = highest.entry(second(version)).or_insert(0);
        *rank = version.summary.serial.max(*rank);
        ranks.insert(version.copy.id.clone(), *rank);
    }
    let rank = |whole: &WholeCopy| ranks.get(&whole.copy.id).copied().unwrap_or(whole.summary.serial);
    copies.sort_by_key(|whole| Reverse((second(whole), rank(whole), is_version(whole))));
}

impl Survey {
    /// The copies that were the state once. An `errored.tfstate` never was, and may be that of another workspace.
    pub fn stored(&self) -> impl Iterator<Item = &WholeCopy> {
        self.whole.iter().filter(|whole| whole.copy.kind != CopyKind::Errored && !whole.summary.is_blank)
    }

    /// The copy of this lineage that was written last. Without a lineage, the last copy of any.
    pub fn newest(&self, lineage: Option<&str>) -> Option<&WholeCopy> {
        let fits = |whole: &&WholeCopy| lineage.is_none() || whole.summary.lineage.as_deref() == lineage;
        let errored = self.whole.iter().filter(|whole| whole.copy.kind == CopyKind::Errored);
        self.stored().chain(errored).chain(&self.whole).find(fits)
    }

    /// The copies that could not be fetched, and may be newer than `chosen`.
    pub fn unread_since(&self, chosen: Option<&StateCopy>) -> impl Iterator<Item = &(StateCopy, String)> {
        self.unread.iter().filter(move |(copy, _)| may_be_newer(copy, chosen))
    }

    /// The last copy that no key opens, with the reason, unless a later one can be read.
    pub fn last_locked(&self) -> Option<&(StateCopy, String)> {
        let read = self.stored().next();
        // A time does not order the copies of one second, but the serial does.
        let is_latest = read.is_some_and(|read| read.summary.serial >= self.highest_serial);
        let read = read.map(|whole| &whole.copy);
        self.locked.iter().find(|(copy, _)| !is_latest && may_be_newer(copy, read))
    }

    /// The sentences about the copies that are of no use. Those that lack a key for the same reason share one.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let is_locked = |copy: &StateCopy| self.locked.iter().any(|(locked, _)| locked.id == copy.id);
        let useless = self.unread.iter().filter(move |(copy, _)| !is_locked(copy)).chain(&self.damaged);
        let of_one = |id: &str, why: &str| format!("the copy {id} cannot be read: {why}");
        let of_reason = move |why: &String| {
            let ids = self.locked.iter().filter(|(_, other)| other == why).map(|(copy, _)| &copy.id);
            match Vec::from_iter(ids)[..] {
                [id] => of_one(id, why),
                ref ids => format!("{} copies cannot be read. The reason for each: {why}", ids.len()),
            }
        };
        let locked = distinct(self.locked.iter().map(|(_, why)| why)).into_iter().map(of_reason);
        useless.map(move |(copy, why)| of_one(&copy.id, why)).chain(locked)
    }
}

fn may_be_newer(copy: &StateCopy, than: Option<&StateCopy>) -> bool {
    let second = |copy: &StateCopy| Some(copy.time?.as_second());
    second(copy).is_none() || second(copy) >= than.and_then(second)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn the_newest_copy_is_the_one_that_was_written_last() {
        use CopyKind::{Backup, Errored, TerraformBackup, Version, Written};
        // Each copy has its kind, its time in milliseconds and its serial. Copies with one serial have the same bytes.
        for (copies, newest) in [
            (vec![(TerraformBackup, Some(9000), 4), (TerraformBackup, Some(1000), 9)], 4),
            (vec![(TerraformBackup, Some(1200), 4), (Written, Some(1000), 6), (Backup, Some(1000), 5)], 6),
            (vec![(Version, Some(1900), 4), (Version, Some(1100), 9), (Written, Some(1000), 9)], 4),
            (vec![(Written, Some(60_000), 7), (Version, Some(2000), 8), (Version, Some(1000), 7)], 8),
            (vec![(Written, Some(1000), 7), (Version, None, 9), (Version, None, 8)], 9),
            (vec![(Errored, Some(9000), 9), (Backup, Some(1000), 5)], 5),
        ] {
            let whole = |(number, (kind, time, serial)): (usize, (CopyKind, Option<i64>, u64))| WholeCopy {
                copy: StateCopy {
                    id: number.to_string(),
                    kind,
                    time: time.map(|at| Timestamp::from_millisecond(at).unwrap()),
                },
                summary: CopySummary { serial, lineage: None, resources: 1, instances: 1, is_blank: false },
                sha256: serial.to_string(),
                digest: Digest::of(b""),
                is_encrypted: false,
            };
            let mut survey =
                Survey { whole: copies.into_iter().enumerate().map(whole).collect(), ..Survey::default() };
            sort_by_writing(&mut survey.whole);
            assert_eq!(survey.newest(None).unwrap().summary.serial, newest);
        }
    }
}
