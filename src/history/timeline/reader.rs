//! Reading the points of a timeline, without fetching the same bytes twice.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::points::{Point, Source};
use crate::backend::{Snapshot, or_empty};
use crate::history::Copies;

/// The most bytes that are kept for a later point of the same state.
const MOST_KEPT: usize = 32 << 20;

/// The bytes of a point, which are empty if there was no state, or why they cannot be read.
pub type Read = Rc<Result<Snapshot>>;

/// The reader of one row of points.
pub struct Reader<'a> {
    copies: &'a Copies<'a>,
    points: &'a [Point<'a>],
    /// The position of the last point with each checksum.
    last_uses: HashMap<&'a str, usize>,
    /// The points that have been read and are still of use, by their positions.
    kept: Vec<(usize, Read)>,
}

impl<'a> Reader<'a> {
    pub fn new(copies: &'a Copies<'a>, points: &'a [Point<'a>]) -> Self {
        let uses =
            points.iter().enumerate().filter_map(|(position, point)| Some((point.checksum()?, position)));
        Reader { copies, points, last_uses: uses.collect(), kept: Vec::new() }
    }

    fn known(&self, checksum: &str) -> Option<Read> {
        let has_it = |(position, read): &&(usize, Read)| {
            self.points[*position].checksum() == Some(checksum) && read.is_ok()
        };
        self.kept.iter().find(has_it).map(|(_, read)| read.clone())
    }

    /// Reads the point at this position. The positions may go back by one, and no further.
    pub fn read(&mut self, position: usize) -> Read {
        if let Some((_, read)) = self.kept.iter().find(|(known, _)| *known == position) {
            return read.clone();
        }
        let point = &self.points[position];
        let read = point.checksum().and_then(|checksum| self.known(checksum));
        let read = read.unwrap_or_else(|| Rc::new(self.fetch(point)));
        let mut room = MOST_KEPT;
        self.kept.retain(|(known, read)| {
            let is_replaced = self.points[*known].checksum() == point.checksum();
            let last_use = self.points[*known].checksum().and_then(|checksum| self.last_uses.get(checksum));
            let size = (**read).as_ref().map_or(0, |read| read.bytes.len());
            let comes_again = !is_replaced && last_use.is_some_and(|last| *last > position) && size <= room;
            room -= if comes_again { size } else { 0 };
            comes_again || known + 1 >= position
        });
        self.kept.push((position, read.clone()));
        read
    }

    fn fetch(&self, point: &Point) -> Result<Snapshot> {
        if let Source::After(entry) = point.source
            && let Some(Ok(backup)) = self.known(&entry.before_sha256).as_deref()
        {
            return Ok(self.copies.history.read_written(entry, &backup.bytes)?.into());
        }
        match point.copy() {
            Some(copy) => self.copies.read_listed(&copy),
            None if point.is_deletion() => Ok(Snapshot::default()),
            None => or_empty(self.copies.handle.read_again()),
        }
    }
}
