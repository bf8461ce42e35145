//! What a write stored, kept as its difference from the backup, in format 1. `undo` tells by it what has changed since.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Entry, History};
use crate::backend::{Content, Encryption, Snapshot};
use crate::base::{Limit, decode, sha256};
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

impl History {
    pub(super) fn store_patch(
        &self,
        entry: &Entry,
        old: &Snapshot,
        new: &Content,
        encryption: &Encryption,
    ) -> Result<()> {
        let whole = old.bytes.as_ptr_range();
        let pieces = new.0.iter().filter(|piece| !piece.is_empty()).map(|piece| {
            let start = piece.as_ptr().addr().wrapping_sub(whole.start.addr());
            if whole.contains(&piece.as_ptr()) {
                Piece::Kept(start, start + piece.len())
            } else {
                Piece::New(*piece)
            }
        });
        let text = serde_json::to_vec(&StoredPatch { format_version: 1, pieces: pieces.collect() })?;
        self.storage.write(&entry.patch_name(), &text, encryption)
    }

    /// The state as the write of `entry` left it. `backup` is that entry's.
    pub fn read_written(&self, entry: &Entry, backup: &[u8]) -> Result<Vec<u8>> {
        let name = entry.patch_name();
        let read = || {
            let bytes = self.storage.read(&name, Limit::RECORD)?;
            let text = decode(&bytes)?;
            let (_, pieces): (StoredPatch<String>, Vec<Piece<String>>) = match stored::format_version(&text)?
            {
                1 => stored::read_with_long_list(&text, "pieces")?,
                other => return Err(stored::unknown_version(other)),
            };
            drop(text);
            drop(bytes);
            let mut written = Vec::new();
            for piece in &pieces {
                let piece = match piece {
                    Piece::Kept(start, end) => backup.get(*start..*end).context("it is damaged")?,
                    Piece::New(text) => text.as_bytes(),
                };
                Limit::WRITTEN.reserve(&mut written, piece.len() as u64)?;
                written.extend_from_slice(piece);
            }
            // `state push` stores other bytes than it is given.
            ensure!(entry.pulled || sha256(&written) == entry.after_sha256, "it is damaged");
            Ok(written)
        };
        read().with_context(|| format!("cannot read {}", self.storage.describe(&name)))
    }
}
