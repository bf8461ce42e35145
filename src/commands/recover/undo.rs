//! The proposer of `undo`.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};

use super::WayBack;
use super::restore::restore_from;
use crate::address::ObjectAddress;
use crate::base::{sha256, some_of};
use crate::commands::Request;
use crate::history::{
    Entry, History, JournalTransfer, RunRecord, UnfinishedMove, standing, without_doubtful_undos,
};
use crate::model::{Operation, OperationKind, Proposal, Remark, Rewind, RewindSource, Transfer};
use crate::redact::Difference;
use crate::run::{ChangeSet, Group, Loaded, MoveRecord, Profile, Proposer, RunOptions, StateRun};
use crate::state::{Conflict, Merge, MergeRule, Merged, Side, State, Work};

pub const UNDO: Operation = Operation::new("undo", OperationKind::WayBack);

/// The proposer that takes back what one run wrote, and keeps what was written since.
pub struct UndoProposer<'a> {
    pub run: &'a RunRecord,
    /// The request that undoes this run, without any consent.
    pub request: Request,
}

/// The details of a proposal for a state whose journal has no write of the run.
struct NotInJournal;

/// The text of `current` without what `entry` changed, and the entries in it that may be of one object.
fn taken_back(entry: &Entry, history: &History, current: &State, loaded: &mut Loaded) -> Result<Merged> {
    let backup = history.read_backup(entry)?.bytes;
    // Only a move or an import creates a state by naming its objects. A repair of the storage names none.
    let names_objects = !entry.record.is_way_back()
        && entry.record.patches.iter().any(|patch| patch.address != ObjectAddress::default().to_string());
    ensure!(
        entry.record.before_serial.is_some()
            || (backup.is_empty() && (entry.record.transfer.is_some() || names_objects)),
        "this write replaced a damaged or missing state, so there is nothing to go back to. `tfstate-fix restore --from` \
         puts another copy in its place"
    );
    // A write that created the state is taken back by emptying it.
    let text_of = |backup: Vec<u8>| {
        let blank = || Ok(State::blank(Some(current), current.lineage.as_deref().unwrap_or_default()));
        if backup.is_empty() { blank() } else { State::into_text(backup) }
    };
    if loaded.snapshot.sha256() == entry.after_sha256 {
        return Ok(Merged { text: text_of(backup)?, conflicts: Vec::new() });
    }

    let way_out = match entry.record.transfer.as_ref().and_then(JournalTransfer::way_back_in_words) {
        Some(commands) => {
            format!(
                "Move the resources back from where they are now. Right after the run, that was {commands}"
            )
        }
        None => format!(
            "`{}` goes back to before the run, and discards the later work",
            restore_from(&entry.id, loaded)
        ),
    };
    let cannot_merge = |error| anyhow!("the later work cannot be kept, since {error:#}. {way_out}");
    // After a write through the CLI, the checksum can differ although the content does not.
    if !entry.pulled {
        Work::Merge.check(current).map_err(cannot_merge)?;
    }
    let written = State::into_text(history.read_written(entry, &backup)?)?;
    let (before, written) = (text_of(backup)?, State::parse(&written)?);
    if current.has_content_of(&written) {
        return Ok(Merged { text: before, conflicts: Vec::new() });
    }
    let original = State::parse(&before)?;
    // A secret that has been rotated since is known only to the backup.
    *loaded.secrets = loaded.secrets.with_all_of(&original);
    ensure!(
        current.lineage.as_deref() == entry.record.lineage.as_deref(),
        "this is now another state, with another lineage"
    );
    let merge = Merge { base: Some(&written), ours: current, theirs: &original, rule: MergeRule::Value };
    let merged = merge.run(&|_| Side::Both).map_err(cannot_merge)?;
    let changed = Vec::from_iter(merged.conflicts.iter().filter(|conflict| conflict.namesake.is_none()));
    ensure!(
        changed.is_empty(),
        "what the run changed in {} has changed again since, so this state is left as it is. {way_out}",
        some_of(changed.iter().map(|Conflict { address, .. }| address.to_string()))
    );
    Ok(merged)
}

/// The proposal that takes back the write that one of `runs` made to this state, unless that is undone already.
fn proposal_for(runs: &[&str], loaded: &mut Loaded) -> Result<Proposal> {
    let (history, is_own) = (loaded.history()?, |entry: &&Entry| runs.iter().any(|run| entry.is_of_run(run)));
    let writes = history.writes(loaded.snapshot.sha256())?;
    // An undo that was cut short may or may not have been made. If the guess is wrong, the merge finds nothing to take back.
    let certain = without_doubtful_undos(&writes, loaded.snapshot.sha256());
    let Some(entry) =
        [&certain, &writes].into_iter().find_map(|writes| standing(writes).into_iter().rfind(is_own))
    else {
        let is_known = writes.iter().any(|entry| is_own(&entry));
        let proposal = Proposal::default();
        return Ok(if is_known { proposal } else { proposal.with_details(NotInJournal) });
    };
    ensure!(
        !loaded.snapshot.bytes.is_empty(),
        "the state is missing or empty. Bring it back with `tfstate-fix doctor`, and then run this again"
    );
    let current = loaded.state.get()?;
    ensure!(
        !entry.pulled || loaded.handle.takes_pulled_copies(),
        "the run wrote this state through the CLI, so give --via-cli"
    );
    let Merged { text, conflicts } = taken_back(entry, &history, current, loaded)?;
    if current.has_content_of(&State::parse(&text)?) {
        return Ok(Proposal::default());
    }
    let rewind = Rewind {
        later_writes: vec![entry.id.clone()],
        is_named: true,
        is_encrypted: entry.encrypted && loaded.handle.own_settings_ask() != Some(false),
        ..Rewind::new(entry.id.clone(), RewindSource::Undo)
    };
    let mut way = WayBack::new(text, rewind);
    way.doubt_namesakes(&conflicts);
    way.compare(loaded, &writes, false)?;
    let reversed = |JournalTransfer { from, to, .. }| Transfer { from: to, to: from, ..Transfer::default() };
    let transfer = entry.record.transfer.clone().map(reversed).unwrap_or_default();
    let remarks = Vec::from_iter(configuration_remark(&way.rewind.differences));
    Ok(Proposal { transfer, remarks, ..way.into_proposal(loaded)? })
}

/// The reminder that the configuration has to go back too, if the state will have other addresses.
fn configuration_remark(differences: &[Difference]) -> Option<Remark> {
    let [added, removed, moved, ..] = Difference::counts(differences);
    let text = "If you changed the configuration to go with that run, change it back before the next apply. Otherwise \
                Terraform destroys what the configuration lacks, and creates what the state lacks.";
    (added + removed + moved > 0).then(|| Remark { text: text.into(), block: String::new() })
}

impl UndoProposer<'_> {
    /// The records to clear once all is undone: those of the move itself, if it was cut short, and those of this undo.
    ///
    /// `entries` are all that `runs` have left in the journals.
    fn moves(
        &self,
        all: &[Loaded],
        proposals: &[Proposal],
        runs: &[&str],
        entries: &[&Entry],
    ) -> Result<Vec<MoveRecord>> {
        let transfers = Vec::from_iter(entries.iter().flat_map(|entry| &entry.record.transfer));
        let requests = HashSet::<_>::from_iter(transfers.iter().flat_map(|transfer| &transfer.requests));
        let checksum = sha256(format!("undo {}", runs[0]).as_bytes());
        let is_ended = |record: &UnfinishedMove| match &record.run {
            _ if record.request == checksum => true,
            Some(run) => runs.contains(&run.as_str()),
            None => requests.contains(&record.request),
        };
        let mut moves = Vec::new();
        for (state, loaded) in all.iter().enumerate() {
            let open = loaded.history()?.unfinished_moves()?.into_iter().filter(is_ended);
            moves.extend(open.map(|record| MoveRecord { state, record }));
        }
        ensure!(
            moves.is_empty() || transfers.iter().any(|transfer| !transfer.from.is_empty()),
            "nothing was undone. The move is unfinished, and the journal of its destination has no entry of it. Finish the \
             move, and then move the resources back"
        );
        let positions = |role: fn(&Transfer) -> &Vec<String>| {
            Vec::from_iter((0..all.len()).filter(|index| !role(&proposals[*index].transfer).is_empty()))
        };
        let (givers, takers) = (positions(|transfer| &transfer.to), positions(|transfer| &transfer.from));
        // Between these writes, the objects are in both states, as they are in any move.
        if !givers.is_empty() && !takers.is_empty() {
            let [from, to] = [&givers, &takers]
                .map(|positions| some_of(positions.iter().map(|at| &all[*at].handle.location)));
            let record = UnfinishedMove::new(checksum.clone(), self.request.line(), from, to);
            for state in givers.into_iter().chain(takers) {
                if !moves.iter().any(|known| known.state == state && known.record.request == checksum) {
                    moves.push(MoveRecord { state, record: record.clone() });
                }
            }
        }
        Ok(moves)
    }
}

impl Proposer for UndoProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        let all_or_nothing =
            self.run.joint.then_some("these states are undone together, so nothing was written");
        Profile { is_joint: self.run.joint, all_or_nothing, ..Profile::of(UNDO) }
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        proposal_for(&[&self.run.id], loaded)
    }

    /// The states come in the reverse of the run's order, so that each step leads to a moment that the run went through.
    fn propose_together(&self, all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        let mut entries = Vec::new();
        for loaded in all.iter() {
            entries.extend(loaded.history()?.journal()?.entries);
        }
        // A move that was cut short and then finished is undone as one, whichever of its runs is named.
        let of_run = entries.iter().filter(|entry| entry.record.audit.run.as_ref() == Some(&self.run.id));
        let first = of_run.filter_map(|entry| entry.record.audit.resumes.as_deref()).next();
        let runs = Vec::from_iter(first.into_iter().chain([self.run.id.as_str()]));
        let mut proposals = Vec::new();
        for loaded in all.iter_mut() {
            let location = &loaded.handle.location;
            let proposal = proposal_for(&runs, loaded);
            proposals.push(proposal.with_context(|| format!("nothing was undone. {location}"))?);
        }
        let entries =
            Vec::from_iter(entries.iter().filter(|entry| runs.iter().any(|run| entry.is_of_run(run))));
        let moves = self.moves(all, &proposals, &runs, &entries)?;
        Ok((proposals, Group { order: (0..all.len()).collect(), moves, resumes: None }))
    }

    fn check(&self, changes: &mut ChangeSet, _: &RunOptions) -> Result<()> {
        changes.undoes = Some(self.run.id.clone());
        // A state that the run could not write has no entry either, so only the number tells that one is missing.
        let is_unknown = |state: &StateRun| state.proposal.details::<NotInJournal>().is_some();
        let known = changes.states.iter().filter(|state| !is_unknown(state)).count();
        if known < self.run.written.max(usize::from(self.run.finished)) {
            let error = anyhow!(
                "its journal has no write of this run, so it cannot be undone. Its backups may have been deleted, or be in \
                 another --backup-dir. If the run was started in another directory, undo it from there"
            );
            changes.states.iter_mut().filter(|state| is_unknown(state)).for_each(|state| state.fail(&error));
        }
        Ok(())
    }

    fn command_with(&self, loaded: &Loaded, _: &Proposal) -> Option<String> {
        Some(self.request.clone().again(loaded.options).with_switch("force", true).line())
    }
}
