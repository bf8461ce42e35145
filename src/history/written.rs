//! What a write stored, kept as its difference from the backup, in format 1. `undo` tells by it what has changed since.

use std::cell::LazyCell;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::storage::parse_record;
use super::{Entry, History};
use crate::backend::{Content, Encryption, Snapshot};
use crate::base::{Limit, sha256};
use crate::json::stored;

/// The way from a backup to the state that replaced it.
#[derive(Serialize, Deserialize)]
struct StoredPatch<T> {
    format_version: u64,
    pieces: Vec<Piece<T>>,
}

/// A part of the state that was written.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Piece<T> {
    /// The bytes of the backup from one offset up to another.
    Kept(usize, usize),
    New(T),
}

/// The ranges of `text` from one instance to the next.
fn sections(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends = memmem::find_iter(text, b"\"schema_version\"").chain([text.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
}

/// `new` as parts of `old` and new text.
fn pieces<'a>(old: &[u8], new: &[&'a str]) -> Vec<Piece<&'a str>> {
    /// The size from which a piece is searched for in the backup. A way back has one piece for the whole state.
    const WORTH_A_SEARCH: usize = 1 << 20;
    let starts =
        LazyCell::new(|| HashMap::from_iter(sections(old).map(|range| (&old[range.clone()], range.start))));
    let mut all = Vec::new();
    let mut add = |text: &'a str, start: Option<usize>| match (start, all.last_mut()) {
        (Some(start), Some(Piece::Kept(_, end))) if *end == start => *end += text.len(),
        (Some(start), _) => all.push(Piece::Kept(start, start + text.len())),
        (None, _) => all.push(Piece::New(text)),
    };
    for &piece in new.iter().filter(|piece| !piece.is_empty()) {
        if old.as_ptr_range().contains(&piece.as_ptr()) {
            add(piece, Some(piece.as_ptr().addr() - old.as_ptr().addr()));
        } else if piece.len() < WORTH_A_SEARCH || old.is_empty() {
            add(piece, None);
        } else {
            for section in sections(piece.as_bytes()).map(|range| &piece[range]) {
                add(section, starts.get(section.as_bytes()).copied());
            }
        }
    }
    all
}

impl History {
    pub(super) fn store_patch(
        &self,
        entry: &Entry,
        old: &Snapshot,
        new: &Content,
        encryption: &Encryption,
    ) -> Result<()> {
        let pieces = pieces(&old.bytes, &new.0);
        let size: usize =
            pieces.iter().map(|piece| if let Piece::New(text) = piece { text.len() } else { 0 }).sum();
        // So large a file could not be read. The write then counts as one whose result is not known.
        if Limit::RECORD.check(size).is_err() {
            return Ok(());
        }
        let mut text = Vec::with_capacity(size + size / 4);
        serde_json::to_writer(&mut text, &StoredPatch { format_version: 1, pieces })?;
        if entry.backup_encrypted {
            text = self.codec.seal(&text)?.into_bytes();
        }
        self.storage.write(&entry.patch_name(), &text, encryption)
    }

    /// The state as the write of `entry` left it. `backup` has the bytes of that entry's backup.
    pub fn read_written(&self, entry: &Entry, backup: &[u8]) -> Result<Vec<u8>> {
        let name = entry.patch_name();
        let read = || {
            let (_, pieces): (StoredPatch<String>, Vec<Piece<String>>) = {
                let stored = self.storage.read(&name, Limit::RECORD)?;
                let plain = if entry.backup_encrypted { self.codec.open(&stored)? } else { stored };
                parse_record(&plain, |text| stored::read_with_long_list(text, "pieces"))?
            };
            let parts = pieces.iter().map(|piece| match piece {
                Piece::Kept(start, end) => backup.get(*start..*end).context("it is damaged"),
                Piece::New(text) => Ok(text.as_bytes()),
            });
            let (parts, mut written) = (parts.collect::<Result<Vec<_>>>()?, Vec::new());
            Limit::WRITTEN.reserve(&mut written, parts.iter().map(|part| part.len() as u64).sum())?;
            for part in parts {
                written.extend_from_slice(part);
            }
            // `state push` stores other bytes than it is given.
            ensure!(entry.pulled || sha256(&written) == entry.after_sha256, "it is damaged");
            Ok(written)
        };
        read().with_context(|| format!("cannot read {}", self.storage.describe(&name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_new_text_is_stored_as_what_the_backup_lacks() {
        let state = |changed: usize| {
            let value = |number: usize| format!("é{}", if number == changed { 0 } else { number });
            String::from_iter(
                (0..50_000).map(|number| format!("{{\"schema_version\":0,\"a\":\"{}\"}},", value(number))),
            )
        };
        let (old, new) = (state(7), state(40_000));
        let pieces = pieces(old.as_bytes(), &[&new]);
        let text = |piece: &Piece<&str>| match piece {
            Piece::Kept(start, end) => old[*start..*end].to_owned(),
            Piece::New(text) => (*text).to_owned(),
        };
        assert!(String::from_iter(pieces.iter().map(text)) == new);
        assert!(pieces.len() < 10 && serde_json::to_vec(&pieces).unwrap().len() < 500);
    }
}
