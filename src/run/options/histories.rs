//! The history of each state of a run, and its unfinished moves.

use anyhow::{Result, bail};

use super::RunOptions;
use crate::backend::StateHandle;
use crate::history::{History, UnfinishedMove, UnreadableMove};
use crate::run::{Group, StateRun};
use crate::sys;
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

    /// Whether a state's backups go to the user's own folder.
    pub fn backs_up_for_user(&self, handle: &StateHandle) -> Result<bool> {
        Ok(self.own_backup_place(handle)?.as_ref().unwrap_or(&self.backups).is_user_folder_for(handle))
    }

    /// Fails if the only way back from a write would go with the disk of a CI job, and otherwise says what lasts.
    fn check_way_back_lasts(&self, handle: &StateHandle) -> Result<Option<&'static str>> {
        const ONLY_VERSIONS: &str = "the backup is lost with this CI job, but the backend keeps the old version. After the job, \
                                     `tfstate-fix history --all` lists that, and `restore --from` puts it back";
        // Where there is no state, nothing can be lost.
        if !sys::is_ci() || handle.size == Some(0) || !self.backs_up_for_user(handle)? {
            return Ok(None);
        }
        let why = match handle.backend.keeps_versions() {
            Ok(true) => return Ok(Some(ONLY_VERSIONS)),
            Ok(false) => "its backend is not seen to keep older versions".into(),
            Err(error) => format!("it cannot be told whether its backend keeps older versions ({error:#})"),
        };
        bail!(
            "there would be no way back after this job. CI is set, so the backup would be lost with this machine's disk, and \
             {why}. Name a place that outlives the job, as in --backup-dir s3://BUCKET/PREFIX/, or a directory that the job \
             keeps. Or turn on versioning in the state's bucket"
        )
    }

    /// Fails if the write or its backup would be refused, and otherwise says what the user should know. `replaces_all` says
    /// that the write puts a copy back.
    pub fn check_writable(&self, handle: &StateHandle, replaces_all: bool) -> Result<Option<&'static str>> {
        handle.check_writable(replaces_all)?;
        let in_ci = self.check_way_back_lasts(handle)?;
        Ok(in_ci.or(self.history(handle)?.check(&handle.backend.provenance())?))
    }
}
