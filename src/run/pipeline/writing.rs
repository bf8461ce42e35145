//! The stages that write: whether each state can be written, and then the writes.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Pipeline;
use super::recording::Recording;
use crate::backend::{Place, StateHandle, StuckLock, write_output};
use crate::base::{count, shell_line};
use crate::model::{ObjectionKind, RewindSource};
use crate::run::commit::{Committed, Write, commit};
use crate::run::{ChangeSet, Goal, Stage, StateRun, Written};
use crate::sys::{self, FileId, command_line, interrupt};

impl Pipeline<'_> {
    fn output(&self) -> Option<&Path> {
        if let Goal::Write { output, .. } = self.goal { output } else { None }
    }

    /// Fails, before anything is read, if the result would have nowhere to go.
    pub(super) fn check_destination(&self, states: &[StateRun]) -> Result<()> {
        let Goal::Write { output, .. } = self.goal else { return Ok(()) };
        let mut handles = states.iter().flat_map(|state| &state.handle);
        let Some(output) = output else {
            let mut streams = handles.filter(|handle| handle.is_stream());
            return streams.try_for_each(|handle| handle.backend.check_writable());
        };
        ensure!(
            !Place::parse(output).is_url(),
            "--output takes a file, and not a URL; leave it out to patch a remote state in place"
        );
        ensure!(states.len() == 1, "--output takes one state, and this run has {}", states.len());
        let files = handles.find_map(|handle| FileId::at(handle.file()?).ok()).zip(FileId::at(output).ok());
        ensure!(
            files.is_none_or(|(source, output)| source != output),
            "--output names the state itself; leave it out to patch in place, with a lock and a backup"
        );
        Ok(())
    }

    /// Adds what the user should know before agreeing. One refusal stops the whole run, since the flags are wrong.
    pub fn check_writable<'s>(&self, states: impl Iterator<Item = &'s mut StateRun>) -> Result<()> {
        let mut refusals = Vec::new();
        for state in states {
            if let Some(output) = self.output() {
                check_output(state.handle()?, output)?;
                continue;
            }
            match self
                .options
                .check_writable(state.handle()?, state.proposal.rewind.iter().any(|rewind| rewind.is_whole))
            {
                Ok(warning) => state.warnings.extend(warning.map(str::to_owned)),
                Err(error) => refusals.push((&state.location, error)),
            }
        }
        let Some(((location, error), others)) = refusals.split_first() else { return Ok(()) };
        let others =
            if others.is_empty() { String::new() } else { format!(", and {}", count(others.len(), "other")) };
        bail!("nothing was written. {location}{others}: {error:#}")
    }

    /// Writes the pending states, unless the run as a whole has failed.
    pub(super) fn commit(&self, changes: &mut ChangeSet) {
        let has_work = changes.states.iter().any(StateRun::is_pending)
            || changes.group.is_some()
            || changes.undoes.is_some();
        let is_in_place = has_work && changes.error.is_none() && self.output().is_none();
        let recording = is_in_place.then(|| self.start_recording(changes));
        self.write_all(changes, recording.as_ref());
        if let Some(recording) = recording {
            self.end_recording(changes, recording);
        }
        // The report of many findings needs the memory.
        changes.states.iter_mut().for_each(StateRun::release_bytes);
    }

    /// Writes each state, or the group. There is a `recording` if states are written in place.
    fn write_all(&self, changes: &mut ChangeSet, recording: Option<&Recording>) {
        if let Some((group, recording)) = changes.group.as_ref().zip(recording) {
            changes.error = self.write_group(recording, group, &mut changes.states).err();
            for state in changes.states.iter_mut().filter(|state| state.is_pending()) {
                state.stage = Stage::Skipped;
            }
            return;
        }
        let is_due =
            |state: &&mut StateRun| state.is_pending() || (state.is_ready() && self.output().is_some());
        let mut unwritten = Vec::from_iter(changes.states.iter_mut().filter(is_due).enumerate());
        if changes.error.is_none() {
            let progress = self.ui.progress("Writing", unwritten.len());
            let write = |(_, state): (_, &mut StateRun)| {
                ((), self.write(recording, state).inspect_err(|error| state.fail(error)).is_err())
            };
            unwritten =
                changes.batch.run(&progress, unwritten, write).into_iter().filter_map(Result::err).collect();
            let cause = if interrupt::is_requested() { "interrupted" } else { "stopped by --max-failures" };
            changes.error =
                unwritten.first().map(|_| anyhow!("{cause}; run again to write the skipped states"));
        }
        for (_, state) in unwritten {
            state.stage = Stage::Skipped;
        }
    }

    fn write(&self, recording: Option<&Recording>, state: &mut StateRun) -> Result<()> {
        let (handle, patch) = (state.handle()?, &state.proposal.patch);
        if let Some(output) = self.output() {
            check_output(handle, output)?;
            state.with_content(|_, new| {
                let encrypted = if is_pulled_out(handle, output) { None } else { handle.encode(new)? };
                write_output(output, encrypted.map_or_else(|| new.joined(), Into::into).as_bytes())
            })??;
            if !patch.is_empty() {
                let output = Some(output.to_string_lossy().into());
                state.stage = Stage::Written(Written { serial: patch.serial_after, output, backup: None });
            }
            return Ok(());
        }
        if state.proposal.rewind.as_ref().is_some_and(|rewind| rewind.source != RewindSource::Undo) {
            handle.backend.accept_wrong_digest();
        }
        // A write gets this far only if each of its objections is answered.
        if state.proposal.objections.iter().any(|objection| objection.kind == ObjectionKind::ForcedWrite) {
            handle.backend.allow_forced_write();
        }
        let recording = recording.context("the run has no record")?;
        let (history, record, before_backup) =
            (self.options.history(handle)?, recording.record_of(state), &|| recording.save_once());
        let mut committed = state.with_content(|old, new| {
            let new = Some((new, record));
            let write = Write { handle, history: &history, old, new, moves: Vec::new(), before_backup };
            self.waiting(&handle.location, |wait| commit(&[write], wait))
        })?;
        self.record(state, committed.remove(0))
    }

    /// Notes in a state how its commit went, and gives its error.
    pub(super) fn record(&self, state: &mut StateRun, committed: Committed) -> Result<()> {
        let Committed { result, released, .. } = committed;
        let handle = state.handle()?;
        state.stuck_lock = released.stuck_lock.map(|lock| self.way_to_clear(&lock, handle));
        state.warnings.extend(released.warnings);
        if let Some(written) = result {
            state.stage = Stage::Written(written?);
        }
        Ok(())
    }

    fn way_to_clear(&self, StuckLock { cause, id }: &StuckLock, handle: &StateHandle) -> String {
        let id_word = id.as_deref().unwrap_or("ID");
        let unlock = [vec!["unlock".into()], handle.arg.words()].concat();
        let command = match &handle.workdir {
            // Terraform's own command would reach whichever environment the directory is initialised for.
            Some(workdir) if workdir.environment.is_some() => {
                format!("`{}`", command_line(&[unlock, vec![format!("--id={id_word}")]].concat()))
            }
            Some(workdir) => {
                format!("`{}`", self.options.program(handle, workdir).force_unlock_command(workdir, id_word))
            }
            None => format!(
                "`{}`, in a directory that uses this state. `{}` shows the lock, and can release it too",
                shell_line(&["terraform", "force-unlock", id_word]),
                command_line(&unlock)
            ),
        };
        let first = match id {
            Some(_) => "Clear it".into(),
            None => format!(
                "If a plan reports a lock that {} took during this run, clear it under its ID",
                sys::who()
            ),
        };
        format!("our lock may be left behind ({cause}). {first} with {command}")
    }
}

/// Whether `--output` prints the state of a working directory, which it does in the clear, as `state pull` would.
fn is_pulled_out(handle: &StateHandle, output: &Path) -> bool {
    output == Path::new("-") && handle.workdir.is_some()
}

/// Fails if `--output` would give out in the clear what OpenTofu has encrypted.
fn check_output(handle: &StateHandle, output: &Path) -> Result<()> {
    if !handle.is_encrypted || is_pulled_out(handle, output) {
        return Ok(());
    }
    ensure!(
        !handle.backend.provenance().is_pulled && !handle.codec.needs_cli(),
        "only OpenTofu can encrypt {}, so --output would store it in the clear. Leave --output out to patch it in place",
        handle.location
    );
    handle.codec.prepare()
}
