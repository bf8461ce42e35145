//! Writing the states of a group together.

use anyhow::{Result, bail, ensure};

use super::change_set::Basis;
use super::commit::Write;
use super::recording::Recording;
use super::{Pipeline, Stage, StatePlan, commit};
use crate::backend::Content;
use crate::base::distinct;
use crate::history::UnfinishedMove;
use crate::sys::interrupt;

/// States that are locked, checked and backed up together, before any of them is written.
#[derive(Default)]
pub struct Group {
    /// The places of the states, in the order in which they are written: each destination before its sources.
    pub order: Vec<usize>,
    pub moves: Vec<MoveRecord>,
}

/// The record that one state of a [`Group`] has of a move, for as long as that is unfinished.
pub struct MoveRecord {
    /// The place of the state.
    pub state: usize,
    pub record: UnfinishedMove,
    /// An earlier run has stored it.
    pub is_stored: bool,
}

impl Pipeline<'_> {
    pub(super) fn write_group(
        &self,
        recording: &Recording,
        group: &Group,
        states: &mut [StatePlan],
    ) -> Result<()> {
        let moves_of = |place| Vec::from_iter(group.moves.iter().filter(|each| each.state == place));
        let members = Vec::from_iter(group.order.iter().map(|place| &states[*place]));
        let histories: Vec<_> =
            members.iter().map(|state| self.options.history(state.handle()?)).collect::<Result<_>>()?;
        if !members.iter().any(|state| state.is_pending()) {
            // The earlier run was cut short after its last write.
            for (history, place) in histories.iter().zip(&group.order) {
                for each in moves_of(*place) {
                    history.end_move(&each.record.request);
                }
            }
            return Ok(());
        }
        ensure!(!interrupt::is_requested(), "interrupted, so nothing was written");
        let text = |state: &&StatePlan| {
            state.is_pending().then(|| state.with_content(|_, new| new.joined().into_owned())).transpose()
        };
        let texts: Vec<_> = members.iter().map(text).collect::<Result<_>>()?;
        let contents =
            Vec::from_iter(texts.iter().map(|text| text.as_deref().map(|text| Content(vec![text]))));
        let (mut writes, before_backup) = (Vec::new(), &|| recording.save_once());
        for (((state, history), new), place) in
            members.iter().zip(&histories).zip(&contents).zip(&group.order)
        {
            let record = recording.record_of(state);
            let Basis::Bytes(old) = &state.basis else { bail!("a state of a group was not kept") };
            writes.push(Write {
                handle: state.handle()?,
                history,
                old,
                new: new.as_ref().map(|new| (new, record)),
                moves: moves_of(*place),
                before_backup,
            });
        }
        let locations = Vec::from_iter(members.iter().map(|state| state.location.as_str())).join(" or ");
        let committed = self.waiting(&locations, |wait| commit::commit(&writes, wait));
        for (place, committed) in group.order.iter().zip(committed) {
            let state = &mut states[*place];
            _ = self.record(state, committed).inspect_err(|error| state.fail(error));
        }
        let has_failed =
            states.iter().any(|state| !state.is_ready() && !matches!(state.stage, Stage::Written(_)));
        let open = histories
            .iter()
            .filter(|_| has_failed)
            .flat_map(|history| history.unfinished_moves().unwrap_or_default());
        let commands = distinct(
            open.filter(|own| group.moves.iter().any(|each| each.record.request == own.request))
                .map(|own| own.command),
        );
        ensure!(
            commands.is_empty(),
            "the move is unfinished. No resource is lost, but some may be in both states. To finish it, run `{}`",
            commands.join(" && ")
        );
        Ok(())
    }
}
