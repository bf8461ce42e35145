//! Who wrote a version, as the locks that a bucket has kept show it.

use std::collections::HashMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::backend::{Version, Writer, WriterSource};
use crate::terraform::LockInfo;

/// The most time that a run takes from its last write to the release of its lock.
const LONGEST_RELEASE: SignedDuration = SignedDuration::from_secs(30);

/// The most time from the start of a run to a write that is taken for that run's.
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(3);

/// Whether a run that began at `start` can be believed to have written at `time`.
fn is_within_a_run(start: Timestamp, time: Timestamp) -> bool {
    time.duration_since(start).abs() <= LONGEST_RUN
}

/// The time for which one lock was held.
pub struct LockSpan {
    /// The id of the lock file's version.
    pub id: String,
    pub taken: Timestamp,
    pub released: Option<Timestamp>,
}

impl Writer {
    /// The holder of a lock as the writer of what was stored under it at `time`. A plan stores nothing, and a lock that
    /// is older than a run may have been stuck.
    pub fn of_lock(lock: &LockInfo, time: Timestamp) -> Option<Self> {
        if lock.since().is_some_and(|created| !is_within_a_run(created, time)) {
            return None;
        }
        let operation =
            lock.operation.strip_prefix("OperationType").map_or(lock.operation.clone(), str::to_lowercase);
        (!lock.who.is_empty() && operation != "plan").then(|| Writer {
            who: lock.who.clone(),
            operation: (!operation.is_empty()).then_some(operation),
            source: WriterSource::Lock,
        })
    }
}

/// The one lock that was surely held at this time. Equal times do not tell what came first.
fn held_at(spans: &[LockSpan], time: Timestamp) -> Option<&LockSpan> {
    let mut touching =
        spans.iter().filter(|span| span.taken <= time && span.released.is_none_or(|end| time <= end));
    let span = touching.next()?;
    (touching.next().is_none() && span.taken != time && span.released != Some(time)).then_some(span)
}

/// Whether a lock was released right after the last write under it, as a run that ends by itself releases it.
///
/// Any other lock may have been stuck, and that is when people give `-lock=false`.
fn has_ended_well(span: &LockSpan, versions: &[&Version]) -> bool {
    let Some(end) = span.released else { return false };
    let mut times = versions.iter().filter_map(|version| version.time);
    times.any(|time| span.taken < time && time <= end && end.duration_since(time) <= LONGEST_RELEASE)
}

/// The writer of each version. `read` gives a version of the lock file, and is called once for each that is needed.
pub fn writers(
    spans: &[LockSpan],
    versions: &[&Version],
    read: impl Fn(&str) -> Result<Option<Vec<u8>>>,
) -> Result<Vec<Option<Writer>>> {
    let mut holders = HashMap::new();
    let writer = |version: &&Version| {
        let Some(time) = version.time else { return Ok(None) };
        let Some(span) = held_at(spans, time).filter(|span| is_within_a_run(span.taken, time)) else {
            return Ok(None);
        };
        if !holders.contains_key(&span.id) {
            let stored = if has_ended_well(span, versions) { read(&span.id)? } else { None };
            let lock = stored.and_then(|bytes| LockInfo::parse(&bytes));
            holders.insert(&span.id, lock);
        }
        Ok(holders[&span.id].as_ref().and_then(|lock| Writer::of_lock(lock, time)))
    };
    versions.iter().map(writer).collect()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_lock_from_long_before_the_write_names_nobody_even_if_it_is_released_at_once() {
        let before = |seconds: i64| Timestamp::from_second(10_000_000 - seconds).unwrap();
        let (version, month) = (Version { time: Some(before(0)), ..Version::default() }, 30 * 86_400);
        for (taken, created, is_named) in [(45, 50, true), (45, month, false), (month, 50, false)] {
            let span = LockSpan { id: "1".into(), taken: before(taken), released: Some(before(-1)) };
            let lock = format!(r#"{{"ID":"1","Who":"job1","Created":"{}"}}"#, before(created));
            let found = writers(&[span], &[&version], |_| Ok(Some(lock.clone().into()))).unwrap();
            assert_eq!(found[0].is_some(), is_named);
        }
    }

    #[test]
    fn only_a_write_strictly_within_one_lock_that_can_write_and_was_not_stuck_has_a_writer() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let spans = [("job1 Apply", 10, Some(20)), ("job2 Plan", 30, Some(40)), ("job3 Apply", 40, Some(50))]
            .into_iter()
            .chain([("job4 Apply", 60, Some(200)), ("job5 Apply", 210, Some(400)), ("job6 Apply", 500, None)])
            .map(|(id, taken, end)| LockSpan { id: id.into(), taken: at(taken), released: end.map(at) });
        let versions = [5, 10, 11, 19, 20, 25, 35, 40, 45, 65, 199, 220, 510]
            .map(|second| Version { time: Some(at(second)), ..Version::default() });
        let reads = Cell::new(0);
        let read = |id: &str| {
            reads.update(|reads| reads + 1);
            let (who, operation) = id.split_once(' ').unwrap();
            Ok(Some(format!(r#"{{"ID":"1","Who":"{who}","Operation":"OperationType{operation}"}}"#).into()))
        };
        let found = writers(&Vec::from_iter(spans), &versions.each_ref(), read).unwrap();
        let names =
            Vec::from_iter(found.iter().map(|writer| writer.as_ref().map_or("?", |writer| &writer.who)));
        assert_eq!((&*names.join(" "), reads.get()), ("? ? job1 job1 ? ? ? ? job3 job4 job4 ? ?", 4));
    }
}
