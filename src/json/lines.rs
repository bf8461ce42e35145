//! Line numbers.

use std::cell::Cell;

/// A finder of line numbers, which counts on from its last answer.
pub struct Lines<'a> {
    text: &'a str,
    /// The offset that was last asked for, and its line.
    last: Cell<(usize, usize)>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Lines { text, last: Cell::new((0, 1)) }
    }

    pub fn of(&self, offset: usize) -> usize {
        let (known, line) = self.last.get();
        let breaks =
            memchr::memchr_iter(b'\n', &self.text.as_bytes()[known.min(offset)..known.max(offset)]).count();
        let line = if offset >= known { line + breaks } else { line - breaks };
        self.last.set((offset, line));
        line
    }
}
