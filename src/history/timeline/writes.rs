//! The writes that lead from each point of a state to the next.

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use super::changes::Changes;
use super::points::{Point, Source};
use super::reader::{Read, Reader};
use crate::backend::{Snapshot, Version, VersionKind, Writer};
use crate::encryption::NoKey;
use crate::history::{Copies, Entry};
use crate::state::{State, starts_like_a_state};

/// One write to a state, or its deletion.
pub struct Write {
    pub when: When,
    /// The id of the copy that has what was written, if there is one.
    pub id: Option<String>,
    /// The id of the copy with which it is compared.
    pub previous_id: Option<String>,
    pub serial: Option<u64>,
    pub previous_serial: Option<u64>,
    pub instances: Option<usize>,
    pub is_deletion: bool,
    /// Nothing has replaced what it left.
    pub is_present: bool,
    pub writer: Option<Writer>,
    /// The id of its entry in our journal.
    pub entry: Option<String>,
    /// `None` if they cannot be told, for the reason in `error`, or else because no earlier copy is kept.
    pub changes: Option<Changes>,
    pub error: Option<String>,
}

/// The time of a [`Write`].
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    At(Timestamp),
    /// Only the states at these two times are known, and there may have been several writes between them.
    Between(Timestamp, Timestamp),
}

impl When {
    pub fn latest(self) -> Timestamp {
        let (When::At(time) | When::Between(_, time)) = self;
        time
    }
}

/// A write, with what can tell who made it.
pub struct FoundWrite<'a> {
    pub write: Write,
    pub version: Option<&'a Version>,
    pub entry: Option<&'a Entry>,
    /// The SHA-256 of what was written, if that could be read.
    pub sha256: Option<String>,
}

/// The error for an object that a listing has found, and that is some other kind of file.
#[derive(Debug, thiserror::Error)]
#[error("it is not a state")]
pub struct NotAState;

/// The writes from `since` on. Only their points are read, and the one before the first of them.
pub fn writes_among<'a>(
    copies: &Copies,
    points: &[Point<'a>],
    since: Timestamp,
) -> Result<Vec<FoundWrite<'a>>, NotAState> {
    let (mut reader, mut found) = (Reader::new(copies, points), Vec::<FoundWrite>::new());
    let mut is_state = !copies.handle.may_be_foreign;
    for (position, point) in points.iter().enumerate().filter(|(_, point)| point.time >= since) {
        let previous = position.checked_sub(1);
        let is_new = match previous {
            Some(previous) => !is_repeat(points, previous, &mut reader),
            None => point.is_write,
        };
        if is_new {
            let before = previous.map(|previous| (&points[previous], reader.read(previous)));
            let after = reader.read(position);
            is_state =
                is_state || shows_a_state(copies, before.iter().map(|(_, read)| read).chain([&after]))?;
            found.push(write(before.as_ref().map(|(point, read)| (*point, &**read)), (point, &after)));
        }
    }
    let ends_now = points.last().is_some_and(|last| match last.source {
        Source::Listed(version) => version.kind != VersionKind::Older,
        ref other => matches!(other, Source::Present),
    });
    if let Some(last) = found.last_mut() {
        last.write.is_present = ends_now && !last.write.is_deletion;
    }
    Ok(found)
}

/// Whether the point after this position shows nothing but what that one has shown.
fn is_repeat(points: &[Point], previous: usize, reader: &mut Reader) -> bool {
    let [before, point] = [&points[previous], &points[previous + 1]];
    if before.version().is_some() {
        // A backend stores the same bytes again only if they are written again.
        let is_same = point.checksum().is_some() && point.checksum() == before.checksum();
        if point.is_write || is_same {
            return !point.is_write || (point.is_deletion() && before.is_deletion());
        }
    }
    if matches!(point.source, Source::After(_)) {
        return false;
    }
    let mut sha256 = |position: usize| match &points[position] {
        point if point.version().is_none() && point.checksum().is_some() => {
            point.checksum().map(str::to_owned)
        }
        _ => (*reader.read(position)).as_ref().ok().map(|read| read.sha256().to_owned()),
    };
    let (old, new) = (sha256(previous), sha256(previous + 1));
    old.is_some() && old == new
}

/// Whether these contents show that an object with an unusual name is a state. Fails if it is something else.
fn shows_a_state<'r>(copies: &Copies, reads: impl Iterator<Item = &'r Read>) -> Result<bool, NotAState> {
    let contents =
        reads.filter_map(|read| (**read).as_ref().ok()).map(|read| &read.bytes[..read.bytes.len().min(4096)]);
    let starts = Vec::from_iter(contents.filter(|start| !start.is_empty()));
    if starts.is_empty() || starts.iter().any(|start| starts_like_a_state(start)) {
        return Ok(!starts.is_empty());
    }
    if copies.handle.backend.peek().is_ok_and(|start| starts_like_a_state(&start)) {
        Ok(true)
    } else {
        Err(NotAState)
    }
}

/// A state with nothing in it, which stands for one that does not exist.
const NOTHING: &str = r#"{"version": 4, "outputs": {}, "resources": []}"#;

/// Calls `work` with the state that was read.
fn with_state<R>(read: &Result<Snapshot>, work: impl FnOnce(Result<&State>) -> R) -> R {
    let bytes = match read {
        Ok(read) if read.bytes.is_empty() => NOTHING.as_bytes(),
        Ok(read) => &read.bytes,
        Err(error) => return work(Err(anyhow!("{error:#}"))),
    };
    match State::decode(bytes) {
        Ok(text) => work(State::parse(&text).as_ref().map_err(|error| error.clone().into())),
        Err(error) => work(Err(error.into())),
    }
}

/// The serial of a point. Even an encrypted state shows its own.
fn serial_of((point, read): (&Point, &Result<Snapshot>), state: &Result<&State>) -> Option<u64> {
    match read {
        Ok(read) if read.bytes.is_empty() => None,
        Ok(_) => state.as_ref().ok().map(|state| state.serial).or(point.serial()),
        Err(error) => error.downcast_ref::<NoKey>().and_then(|no_key| no_key.serial).or(point.serial()),
    }
}

fn write<'a>(
    before: Option<(&Point, &Result<Snapshot>)>,
    after @ (point, read): (&Point<'a>, &Result<Snapshot>),
) -> FoundWrite<'a> {
    let nothing = Ok(Snapshot::default());
    let is_empty = read.as_ref().is_ok_and(|read| read.bytes.is_empty());
    let write = with_state(before.map_or(&nothing, |(_, read)| read), |old| {
        with_state(read, |new| {
            let (serial, previous_serial) =
                (serial_of(after, &new), before.and_then(|side| serial_of(side, &old)));
            let instances = new.as_ref().ok().map(|state| state.instances().count());
            // Without an earlier copy, only the serial can tell that there was no state before.
            let has_base = before.is_some() || serial.is_some_and(|serial| serial <= 1);
            let changes = new.context("what it wrote cannot be read").and_then(|new| {
                let old = old.context("the copy before it cannot be read")?;
                has_base.then(|| Changes::between(old, new)).transpose()
            });
            Write {
                when: match before {
                    Some((earlier, _)) if !point.is_write => {
                        When::Between(earlier.time.min(point.time), point.time)
                    }
                    _ => When::At(point.time),
                },
                id: point.copy().map(|copy| copy.id),
                previous_id: before.and_then(|(point, _)| point.copy()).map(|copy| copy.id),
                serial,
                previous_serial,
                instances,
                is_deletion: is_empty && point.copy().is_none() && (point.is_deletion() || !point.is_write),
                is_present: false,
                writer: None,
                entry: None,
                error: changes.as_ref().err().map(|error| format!("{error:#}")),
                changes: changes.unwrap_or_default(),
            }
        })
    });
    let entry = if let Source::After(entry) = point.source { Some(entry) } else { None };
    let sha256 = read.as_ref().ok().map(|read| read.sha256().to_owned());
    FoundWrite { write, version: point.version(), entry, sha256 }
}
