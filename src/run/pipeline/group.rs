//! Writing the states of a group together.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::Pipeline;
use super::recording::Recording;
use crate::backend::{Content, Place};
use crate::base::distinct;
use crate::history::StoredState;
use crate::run::change_set::Basis;
use crate::run::commit::{Write, commit};
use crate::run::{Group, RunOptions, Stage, StateRun, Written};
use crate::sys::interrupt;

impl Pipeline<'_> {
    pub(super) fn write_group(
        &self,
        recording: &Recording,
        group: &Group,
        states: &mut [StateRun],
    ) -> Result<()> {
        let moves_of = |index| Vec::from_iter(group.moves.iter().filter(|each| each.state == index));
        let members = Vec::from_iter(group.order.iter().map(|index| &states[*index]));
        let histories: Vec<_> =
            members.iter().map(|state| self.options.history(state.handle()?)).collect::<Result<_>>()?;
        if !members.iter().any(|state| state.is_pending()) {
            // The earlier run was cut short after its last write.
            for (history, index) in histories.iter().zip(&group.order) {
                for each in moves_of(*index) {
                    history.end_move(&each.record);
                }
            }
            return Ok(());
        }
        ensure!(!interrupt::is_requested(), "interrupted, so nothing was written");
        let text = |state: &&StateRun| {
            state.is_pending().then(|| state.with_content(|_, new| new.joined().into_owned())).transpose()
        };
        let texts: Vec<_> = members.iter().map(text).collect::<Result<_>>()?;
        let contents =
            Vec::from_iter(texts.iter().map(|text| text.as_deref().map(|text| Content(vec![text]))));
        let (mut writes, before_backup) = (Vec::new(), &|| recording.save_once());
        let members_in_order = members.iter().zip(&group.order);
        for (((state, index), history), new) in members_in_order.zip(&histories).zip(&contents) {
            let (mut record, peers) =
                (recording.record_of(state), group.peers_of(*index, states, self.options)?);
            record.peers.retain(|known| !peers.contains(known));
            record.peers.extend_from_slice(&peers);
            record.audit.resumes.clone_from(&group.resumes);
            let mut moves = Vec::from_iter(moves_of(*index).into_iter().map(|each| each.record.clone()));
            for new in moves.iter_mut().filter(|new| !new.is_stored()) {
                (new.run, new.peers) = (group.resumes.clone().or(record.audit.run.clone()), peers.clone());
            }
            let Basis::Bytes(old) = &state.basis else { bail!("a state of a group was not kept") };
            let new = new.as_ref().map(|new| (new, record));
            writes.push(Write { handle: state.handle()?, history, old, new, moves, before_backup });
        }
        let locations = Vec::from_iter(members.iter().map(|state| state.location.as_str())).join(" or ");
        let committed = self.waiting(&locations, |wait| commit(&writes, wait));
        // The states may be out of reach by now, so only what this run has seen can tell.
        let is_unfinished = group.is_resumed() || committed.iter().any(|outcome| outcome.is_half_done);
        for (index, committed) in group.order.iter().zip(committed) {
            let state = &mut states[*index];
            _ = self.record(state, committed).inspect_err(|error| state.fail(error));
        }
        if states.iter().all(|state| state.is_ready() || state.is_written()) {
            return Ok(());
        }
        // No `mv` leads back from half a move.
        for state in states.iter_mut() {
            if let Stage::Written(Written { backup: Some(backup), .. }) = &mut state.stage {
                backup.undo = recording.undo_command();
            }
        }
        let newest = group.moves.iter().map(|each| &each.record);
        // An undo that has records of its own ends those of the move too.
        let has_new = newest.clone().any(|record| !record.is_stored());
        let newest = newest.filter(|record| !has_new || !record.is_stored());
        let commands = distinct(newest.map(|record| record.command.as_str()));
        ensure!(
            !is_unfinished || commands.is_empty(),
            "the move is unfinished. No resource is lost, but some may be in both states. To finish it, run `{}`",
            commands.join(" && ")
        );
        Ok(())
    }
}

impl Group {
    /// The states that give objects to the one at `index`, or take objects from it.
    fn peers_of(&self, index: usize, states: &[StateRun], options: &RunOptions) -> Result<Vec<StoredState>> {
        let requests = |index| {
            self.moves.iter().filter(move |each| each.state == index).map(|each| &each.record.request)
        };
        let (shared, home) = (HashSet::<_>::from_iter(requests(index)), &states[index].handle()?.home);
        let transfer = |index: usize| &states[index].proposal.transfer;
        let has_same_role = |other: usize| {
            let [a, b] = [index, other].map(transfer).map(|part| (part.from.is_empty(), part.to.is_empty()));
            a == b && a.0 != a.1
        };
        let sharing =
            self.moves.iter().filter(|each| each.state != index && shared.contains(&each.record.request));
        let peers = distinct(sharing.map(|each| each.state).filter(|other| !has_same_role(*other)));
        // A history in the user's folder is read from any directory.
        let is_shared = options.backs_up_for_user(states[index].handle()?)?;
        let stored = |other: usize| {
            let mut arg = states[other].handle()?.arg.clone();
            if is_shared && let Place::Path(path) = &mut arg.place {
                *path = std::path::absolute(&path)?;
            }
            Ok(StoredState::of(&arg, home))
        };
        peers.into_iter().map(stored).collect()
    }
}
