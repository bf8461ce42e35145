//! From the way in which the user names a copy to its text.

use anyhow::{Context, Result, bail, ensure};

use super::RestoreSource;
use crate::backend::StateArg;
use crate::base::{quoted, sha256};
use crate::history::{Copies, Entry, FoundCopy};
use crate::run::{Loaded, NamedCopy};
use crate::state::State;

/// The copy that the user means.
pub struct Chosen {
    pub name: String,
    pub text: String,
    pub sha256: String,
    pub is_encrypted: bool,
}

impl RestoreSource<'_> {
    /// Finds and reads the copy.
    pub(super) fn choose(self, loaded: &mut Loaded, copies: &mut Copies) -> Result<Chosen> {
        let id = match self {
            RestoreSource::Copy(place) if NamedCopy::is_place(place) => {
                let mut source = loaded.options.one_state(&StateArg::to(place))?;
                let snapshot = loaded.options.read_copy(&mut source, || Some(loaded.handle.codec.clone()))?;
                let sha256 = snapshot.sha256().to_owned();
                let NamedCopy { name, text } = NamedCopy::of(source.location, snapshot.bytes)?;
                let is_own = |entry: &&Entry| entry.before_sha256 == sha256;
                let is_encrypted =
                    source.is_encrypted || copies.entries.iter().filter(is_own).any(|entry| entry.encrypted);
                return Ok(Chosen { name, text, sha256, is_encrypted });
            }
            RestoreSource::Copy(id) => id.to_string_lossy().into_owned(),
            RestoreSource::Backup(Some(id)) => id.into(),
            RestoreSource::Backup(None) => latest_backup(loaded, copies)?,
        };
        if let Some(entry) = copies.adopt(&id)? {
            loaded.warnings.push(format!("backup {} was made of {}", entry.id, entry.state));
        }
        if matches!(self, RestoreSource::Backup(_)) && copies.entry(&id).is_none() {
            let problem =
                String::from_iter(copies.unsearched.first().map(|problem| format!(". But {problem}")));
            bail!(
                "there is no backup {} in {}; `tfstate-fix history` lists them{problem}",
                quoted(&id),
                copies.location()
            );
        }
        ensure!(
            copies.is_usable(&id),
            "backup {id} is a pulled copy, so it goes back through the CLI: name the working directory, with \
             --via-cli"
        );
        let FoundCopy { id, bytes, entry, is_encrypted } = copies.resolve(&id)?;
        let (sha256, backup) = (sha256(&bytes), entry.as_ref().filter(|entry| entry.id == id));
        let text = match (backup.map(|entry| &entry.record), loaded.state.get()) {
            // The move created this state, so the way back leads to one with nothing in it.
            (Some(record), Ok(now)) if bytes.is_empty() && record.transfer.is_some() => {
                State::blank(Some(now), now.lineage.as_deref().unwrap_or_default())
            }
            (Some(record), _) if record.before_serial.is_none() => bail!(
                "backup {id} is of a file that was not a state; choose another with --backup, or any copy that `history \
                 --all` lists with --from"
            ),
            _ => NamedCopy::of(id.clone(), bytes)?.text,
        };
        Ok(Chosen { name: id, text, sha256, is_encrypted })
    }
}

fn latest_backup(loaded: &Loaded, copies: &Copies) -> Result<String> {
    if let Some(problem) = copies.unsearched.first() {
        bail!("{problem}. Name a backup with --backup");
    }
    let last = copies.writes(loaded.snapshot.sha256()).pop().map(|write| write.id.clone());
    last.with_context(|| {
        format!(
            "this state has no backup in {}. `tfstate-fix history --all` lists other copies, for `restore --from`",
            copies.location()
        )
    })
}
