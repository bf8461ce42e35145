//! The planner of `undo`.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};

use super::copy::{next_serial, removed};
use super::restore::loading_warning;
use crate::base::{shell_line, some_of};
use crate::evidence::identifier_of;
use crate::history::{Entry, JournalTransfer, RunRecord, is_undone, masked_in};
use crate::model::Operation;
use crate::plan::{
    DifferenceAction, MaskedPaths, Merge, MergeRule, Merged, Proposal, Restoration, RestoreSource, Side,
    Transfer, attributes_of, compare,
};
use crate::redact::KnownSecrets;
use crate::run::group::MoveRecord;
use crate::run::{ChangeSet, Group, Loaded, Planner};
use crate::state::{Instance, Patch, State};

/// The planner that takes back what one run wrote, and keeps what was written since.
pub struct UndoPlanner<'a> {
    pub run: &'a RunRecord,
}

impl UndoPlanner<'_> {
    /// The run's write to this state, unless it made none or that is undone already.
    fn write(&self, loaded: &Loaded) -> Result<Option<Entry>> {
        let mut writes = loaded.options.history(loaded.handle)?.writes(loaded.snapshot.sha256())?;
        let place = writes.iter().rposition(|entry| entry.record.audit.run.as_ref() == Some(&self.run.id));
        Ok(place.filter(|place| !is_undone(&writes, *place)).map(|place| writes.swap_remove(place)))
    }
}

/// The text of `current` without what `entry` changed.
fn taken_back(entry: &Entry, current: &State, loaded: &mut Loaded) -> Result<String> {
    let history = loaded.options.history(loaded.handle)?;
    let backup = history.read_backup(entry)?;
    let before = match entry.record.before_serial {
        Some(_) => State::decode(&backup)?,
        None => {
            ensure!(
                backup.is_empty() && entry.record.transfer.is_some(),
                "this write replaced a damaged or missing state, so there is nothing to go back to. \
                 `tfstate-fix restore --from` puts another copy in its place"
            );
            State::blank(Some(current), current.lineage.as_deref().unwrap_or_default()).into()
        }
    };
    let original = State::parse(&before)?;
    // A secret that has been rotated since is known only to the backup.
    *loaded.secrets = loaded.secrets.and(&KnownSecrets::of(&original));
    if loaded.snapshot.sha256() == entry.after_sha256 {
        return Ok(before.to_string());
    }
    let written = history.read_written(entry, &backup)?;
    let written = State::decode(&written)?;
    let written = State::parse(&written)?;
    if current.has_content_of(&written) {
        return Ok(before.to_string());
    }
    let restore = [
        vec!["tfstate-fix".into(), "restore".into()],
        loaded.handle.arg.words(),
        vec![format!("--from={}", entry.id)],
        history.flags,
    ];
    let way_out = match entry.record.transfer.as_ref().and_then(JournalTransfer::undo) {
        Some(commands) => format!(
            "Move the resources back from where they are now. Right after the run, that was `{commands}`"
        ),
        None => format!(
            "`{}` goes back to before the run, and discards the later work",
            shell_line(&restore.concat())
        ),
    };
    ensure!(
        current.lineage.as_deref() == entry.record.lineage.as_deref(),
        "this is now another state, with another lineage"
    );
    let merge = Merge { base: Some(&written), ours: current, theirs: &original, rule: MergeRule::Value };
    let Merged { text, conflicts } = merge
        .run(&|_| Side::Ours)
        .map_err(|error| anyhow!("the later work cannot be kept, since {error:#}. {way_out}"))?;
    ensure!(
        conflicts.is_empty(),
        "what the run changed in {} has changed again since, so this state is left as it is. {way_out}",
        some_of(conflicts.iter().map(ToString::to_string))
    );
    if entry.record.transfer.as_ref().is_some_and(|transfer| !transfer.from.is_empty()) {
        // The source would get back an object that is in a third state by now, or destroyed.
        let leaving = |from: &State, to: &State| {
            compare(Some(from), to, &MaskedPaths::default()).map(|all| removed(&all))
        };
        let leaves = leaving(current, &State::parse(&text)?)?;
        let gone = Vec::from_iter(
            leaving(&written, &original)?.into_iter().filter(|address| !leaves.contains(address)),
        );
        ensure!(
            gone.is_empty(),
            "{} came here with the run, and has left since. Undo the later run first, if there was one",
            some_of(gone)
        );
    }
    Ok(text)
}

impl Planner for UndoPlanner<'_> {
    fn operation(&self) -> Operation {
        Operation::Undo
    }

    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let Some(entry) = self.write(loaded)? else { return Ok(Proposal::default()) };
        let current = State::decode(&loaded.snapshot.bytes)?;
        let current = State::parse(&current)?;
        *loaded.secrets = KnownSecrets::of(&current);
        ensure!(
            !entry.pulled || loaded.handle.takes_pulled_copies(),
            "the run wrote this state through the CLI, so give --via-cli"
        );
        let text = taken_back(&entry, &current, loaded)?;
        let result = State::parse(&text)?;
        let differences = compare(Some(&current), &result, &masked_in([&entry]))?;
        if current.has_content_of(&result) {
            return Ok(Proposal::default());
        }
        let (warning, serial) =
            (loading_warning(&result), next_serial(loaded.handle, Some(current.serial), result.serial)?);
        drop(result);
        let transfer =
            entry.record.transfer.map(|own| Transfer { from: own.to, to: own.from, ..Transfer::default() });
        Ok(Proposal {
            patch: Patch::replacing(Some(current.serial), text, serial)?,
            restoration: Some(Restoration { backup: entry.id, source: RestoreSource::Undo, differences }),
            transfer: transfer.unwrap_or_default(),
            warnings: Vec::from_iter(warning),
            ..Proposal::default()
        })
    }

    fn is_joint(&self) -> bool {
        self.run.joint
    }

    /// The states come in the reverse of the run's order, so that each step leads to a moment that the run went through.
    fn plan_together(&self, all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        let (mut proposals, mut requests, mut moves) = (Vec::new(), HashSet::new(), Vec::new());
        for loaded in all.iter_mut() {
            let handle = loaded.handle;
            proposals
                .push(self.plan(loaded).with_context(|| format!("nothing was undone. {}", handle.location))?);
            requests.extend(
                self.write(loaded)?
                    .and_then(|entry| entry.record.transfer)
                    .into_iter()
                    .flat_map(|own| own.requests),
            );
        }
        check_nothing_is_lost(all, &proposals)?;
        // A move that was cut short is over once it is undone.
        for (state, loaded) in all.iter().enumerate() {
            let open = loaded.options.history(loaded.handle)?.unfinished_moves()?.into_iter();
            let own = open.filter(|record| requests.contains(&record.request));
            moves.extend(own.map(|record| MoveRecord { state, record, is_stored: true }));
        }
        Ok((proposals, Group { order: (0..all.len()).collect(), moves }))
    }

    fn check(&self, changes: &mut ChangeSet) -> Result<()> {
        changes.undoes = Some(self.run.id.clone());
        Ok(())
    }

    fn all_or_nothing(&self) -> Option<&'static str> {
        self.run.joint.then_some("these states are undone together, so nothing was written")
    }
}

/// Fails if an object leaves the destination of a move, and is in none of the other states afterwards.
fn check_nothing_is_lost(all: &[Loaded], proposals: &[Proposal]) -> Result<()> {
    let identity = |stored: Instance| identifier_of(stored).or(attributes_of(stored).map(Into::into));
    let mut kept = Vec::new();
    for (loaded, proposal) in all.iter().zip(proposals) {
        let text = proposal.patch.apply(&loaded.snapshot.bytes, |pieces| pieces.concat())?;
        let text = if text.is_empty() { State::blank(None, "") } else { text };
        kept.push(HashSet::<_>::from_iter(
            State::parse(&text)?.instances().map(|(_, stored)| identity(stored)),
        ));
    }
    for (place, (loaded, proposal)) in
        all.iter().zip(proposals).enumerate().filter(|(_, (_, own))| !own.transfer.to.is_empty())
    {
        let differences = proposal.restoration.iter().flat_map(|own| &own.differences);
        let gone = HashSet::<_>::from_iter(
            differences.filter(|own| own.action == DifferenceAction::Remove).flat_map(|own| &own.address),
        );
        let text = State::decode(&loaded.snapshot.bytes)?;
        for (_, stored) in State::parse(&text)?
            .instances()
            .filter(|(_, own)| !own.resource.is_data && gone.contains(&own.address()))
        {
            ensure!(
                kept.iter().enumerate().any(|(other, own)| other != place && own.contains(&identity(stored))),
                "nothing was undone: {} would leave {} and be in no state, since a later run has changed its source. Undo that run first",
                stored.address(),
                loaded.handle.location
            );
        }
    }
    Ok(())
}
