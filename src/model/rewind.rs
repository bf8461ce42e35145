//! What a proposal says of the copy to which it goes back.

use crate::redact::Difference;

/// A way back: `restore`, `undo`, or a repair of storage. The accounting judges all of them alike.
pub struct Rewind {
    /// The id of the backup, or the name of the copy.
    pub copy: String,
    pub source: RewindSource,
    /// What the preview shows.
    pub differences: Vec<Difference>,
    /// For a state that cannot be read, the text of all that still can. The differences start from that.
    pub readable: Option<String>,
    /// For a state that cannot be read, the text of its newest copy, if that is not the one which is put back.
    pub newest: Option<String>,
    /// The ids of our writes that came after the copy, or may have, oldest first.
    pub later_writes: Vec<String>,
    /// The whole state goes back to before those writes.
    pub is_whole: bool,
    /// The user has named all that is taken back: it is only our own writes, or a side that they chose.
    pub is_named: bool,
    /// The copy is from before a write of which there is no copy, and which may have lifted a taint.
    pub is_stale: bool,
    /// OpenTofu had encrypted the copy.
    pub is_encrypted: bool,
}

/// What a [`Rewind`] takes its content from.
#[derive(Clone, Copy, PartialEq)]
pub enum RewindSource {
    /// One of our backups, as `restore --backup` names it.
    Backup,
    /// Any copy, or a part of it.
    Copy,
    /// The backup of a write that is undone, for what that write changed.
    Undo,
    /// The copies that `doctor` has found. Its finding shows the differences.
    Repair,
}

impl Rewind {
    pub fn new(copy: String, source: RewindSource) -> Self {
        Rewind {
            copy,
            source,
            differences: Vec::new(),
            readable: None,
            newest: None,
            later_writes: Vec::new(),
            is_whole: false,
            is_named: false,
            is_stale: false,
            is_encrypted: false,
        }
    }
}
