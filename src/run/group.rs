//! States that are written together.

use crate::history::UnfinishedMove;

/// States that are locked, checked and backed up together, before any of them is written.
#[derive(Default)]
pub struct Group {
    /// The positions of the states, in the order in which they are written: each destination before its sources.
    pub order: Vec<usize>,
    pub moves: Vec<MoveRecord>,
    /// The run that began the move which this one finishes.
    pub resumes: Option<String>,
}

/// The record that one state of a [`Group`] has of a move, for as long as that is unfinished.
pub struct MoveRecord {
    /// The position of the state.
    pub state: usize,
    pub record: UnfinishedMove,
}

impl Group {
    /// Whether it takes up a move that an earlier run left unfinished.
    pub fn is_resumed(&self) -> bool {
        self.moves.iter().any(|each| each.record.is_stored())
    }
}
