//! The history of each state of a run, and its unfinished moves.

use anyhow::Result;

use super::RunOptions;
use crate::backend::StateHandle;
use crate::history::{History, UnfinishedMove, UnreadableMove};
use crate::run::{Group, StateRun};
use crate::terraform::{Program, Workdir};

impl RunOptions {
    pub fn history(&self, handle: &StateHandle) -> Result<History> {
        History::of(handle, self.own_backup_place(handle)?.as_ref().unwrap_or(&self.backups), &self.resolver)
    }

    pub fn program(&self, handle: &StateHandle, workdir: &Workdir) -> Program {
        Program::for_directory(&workdir.folder, self.resolver.access.cli.as_deref(), handle.is_encrypted)
    }

    /// The unfinished moves of a state, each with its warning. One whose record cannot be read has only that.
    fn unfinished_moves(&self, handle: &StateHandle) -> Vec<(Option<UnfinishedMove>, String)> {
        // A run that only reads may have no right to the backups, and needs none.
        let Ok(history) = self.history(handle) else { return Vec::new() };
        match history.unfinished_moves() {
            Ok(all) => {
                all.into_iter().map(|record| (Some(record.clone()), record.warning(&history))).collect()
            }
            Err(error) if error.is::<UnreadableMove>() => vec![(None, format!("{error:#}"))],
            Err(_) => Vec::new(),
        }
    }

    /// What a command that reads a state outside the pipeline must say about it.
    pub fn warnings_about(&self, handle: &StateHandle) -> Vec<String> {
        let unfinished = self.unfinished_moves(handle).into_iter().map(|(_, warning)| warning);
        handle.warnings.iter().cloned().chain(unfinished).collect()
    }

    /// Warns of each unfinished move of a state, but for those that this run finishes.
    pub fn note_unfinished(&self, state: &mut StateRun, finishing: Option<&Group>) {
        for (record, warning) in state.handle.iter().flat_map(|handle| self.unfinished_moves(handle)) {
            let mut finished =
                finishing.iter().flat_map(|group| &group.moves).map(|each| &each.record.request);
            if !finished.any(|request| record.as_ref().is_some_and(|record| record.request == *request)) {
                state.warnings.push(warning);
            }
            state.peers.extend(record.into_iter().flat_map(|record| record.peers));
        }
    }

    /// Fails if the write or its backup would be refused, and otherwise says what the user should know.
    pub fn check_writable(&self, handle: &StateHandle) -> Result<Option<&'static str>> {
        handle.backend.check_writable()?;
        self.history(handle)?.check(&handle.backend.provenance())
    }
}
