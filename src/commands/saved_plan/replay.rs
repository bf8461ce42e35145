//! The proposer of `apply --plan`.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};

use super::compare::Reviewed;
use super::format::{SavedCommand, SavedMigration, SavedPlan, SavedState};
use crate::address::AddressPattern;
use crate::base::distinct;
use crate::commands::edit::{Assignment, Objects, ValueArg, ValueEdit};
use crate::commands::refactor::ActionProposer;
use crate::commands::repair::{Decision, Inputs, MigrationProposer, ReviewedProposer, Reviewer};
use crate::json::Path;
use crate::migration::Migration;
use crate::model::{Finding, InputUse, NotPatched, NotPatchedReason, Operation, Proposal, missing_inputs};
use crate::run::{ChangeSet, Group, Loaded, Proposer, RunOptions, StateRun};
use crate::state::Draft;

const NOT_AS_REVIEWED: &str = "the plan cannot be applied as it was reviewed, so nothing was written";

/// The proposer that makes the proposals of a saved plan again. If any state is not as it was reviewed, the run as a
/// whole fails.
pub struct ReplayProposer<'a> {
    saved: HashMap<&'a str, &'a SavedState>,
    original: Original<'a>,
    options: &'a RunOptions,
}

/// What made the proposals in the first place.
enum Original<'a> {
    Migrations(MigrationProposer<'a>),
    Edit(ValueEdit),
    Actions(ActionProposer),
}

impl<'a> ReplayProposer<'a> {
    fn new(plan: &'a SavedPlan, original: Original<'a>, options: &'a RunOptions) -> Self {
        ReplayProposer {
            saved: plan.states.iter().map(|saved| (saved.location.as_str(), saved)).collect(),
            original,
            options,
        }
    }

    /// `today` has the catalogue and the secrets of this run. Fails unless each migration is the one that was reviewed.
    pub fn of_migrations(
        plan: &'a SavedPlan,
        mut today: MigrationProposer<'a>,
        options: &'a RunOptions,
    ) -> Result<Self> {
        let catalogue = &today.project.catalogue;
        today.named = distinct(plan.edits().map(|edit| edit.migration.clone()));
        for saved in plan.migrations.iter().filter(|saved| today.named.contains(&saved.id)) {
            let SavedMigration { id, revision, sha256 } = saved;
            let Ok(Migration { about, is_built_in, .. }) = catalogue.get(id) else {
                bail!(
                    "the plan uses migration {id}, which is not loaded; give its directory with --migrations"
                );
            };
            // A test holds the revision of a built-in one to its logic, so only its wording can have changed.
            ensure!(
                *saved == about.into() || (*is_built_in && *revision == about.revision),
                "migration {id} has changed since the plan: it was revision {revision} ({sha256:.12}), and \
                 is revision {} ({:.12}). Plan again",
                about.revision,
                about.sha256
            );
        }
        today.migrations = plan.migrations.iter().filter_map(|saved| catalogue.get(&saved.id).ok()).collect();
        today.targets = plan.targets.iter().map(|target| AddressPattern::new(target)).collect();
        today.inputs.fill_in(&plan.variables);
        Ok(ReplayProposer::new(plan, Original::Migrations(today), options))
    }

    /// `value` is that of `set`: the saved one, or the secret that the user has given again.
    pub fn of_edit(
        plan: &'a SavedPlan,
        command: &SavedCommand,
        value: Option<ValueArg>,
        options: &'a RunOptions,
    ) -> Result<Self> {
        if !command.parts.is_empty() {
            let proposer = ActionProposer::of_saved(command, plan.states.len(), options)?;
            return Ok(ReplayProposer::new(plan, Original::Actions(proposer), options));
        }
        let mut paths: Vec<_> = command.paths.iter().map(|path| Path::parse(path)).collect::<Result<_>>()?;
        let request = if command.name == Operation::Adopt.name() {
            ValueEdit::Adopt(paths)
        } else {
            let path = paths.pop().context("the plan names no path")?;
            let (creates, is_secret) = (command.create, command.sensitive);
            ValueEdit::Assign(Assignment { path, value, expected: Vec::new(), creates, is_secret })
        };
        Ok(ReplayProposer::new(plan, Original::Edit(request), options))
    }

    /// Fails unless the state is as it was reviewed. True if an earlier run of this plan has written it already.
    fn check_state(&self, state: &StateRun) -> Result<bool> {
        let saved = self
            .saved
            .get(state.location.as_str())
            .context("the plan was made for a state in another place. Plan again")?;
        let Some(difference) = saved.difference(state) else {
            return saved.check_findings(&state.proposal).map(|()| false);
        };
        let last = self
            .options
            .history(state.handle()?)
            .and_then(|history| history.of_lineage(state.proposal.patch.lineage.as_deref()).journal())
            .ok()
            .and_then(|mut journal| journal.entries.pop());
        let is_done =
            last.is_some_and(|last| saved.was_written_by(&last) && last.after_sha256 == state.sha256());
        ensure!(is_done, "the state has changed since the plan: {difference}. Plan again");
        Ok(true)
    }
}

impl Proposer for ReplayProposer<'_> {
    fn operation(&self) -> Operation {
        match &self.original {
            Original::Migrations(_) => Operation::Apply,
            Original::Edit(request) => request.operation(),
            Original::Actions(proposer) => proposer.operation(),
        }
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let saved = self.saved.get(loaded.handle.location.as_str());
        let reviewed = saved.map(|saved| Reviewed::of(saved)).unwrap_or_default();
        // Made a second time, a swap would swap back, and the removal of an element would take the next one.
        let is_unchanged = saved.is_some_and(|saved| saved.sha256 == loaded.snapshot.sha256());
        match &self.original {
            Original::Migrations(proposer) => {
                proposer.propose_with(loaded, &mut SavedChoices { reviewed, inputs: &proposer.inputs })
            }
            Original::Actions(proposer) if is_unchanged => proposer.propose(loaded),
            Original::Actions(_) => loaded.with_state(&[], |state, _| {
                let mut proposal = Proposal::default();
                proposal.patch.finish(state, &Draft::default()).map(|()| proposal)
            }),
            Original::Edit(request) => {
                let selection =
                    Objects::Listed(if is_unchanged { reviewed.objects() } else { HashSet::new() });
                loaded.with_state(&[], |state, evidence| Ok(request.propose(state, &selection, evidence)?.0))
            }
        }
    }

    fn is_joint(&self) -> bool {
        matches!(&self.original, Original::Actions(proposer) if proposer.is_joint())
    }

    fn propose_together(&self, all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        let Original::Actions(proposer) = &self.original else { bail!(NOT_AS_REVIEWED) };
        ensure!(all.len() == self.saved.len(), NOT_AS_REVIEWED);
        proposer.propose_together(all).context(NOT_AS_REVIEWED)
    }

    fn check(&self, changes: &mut ChangeSet) -> Result<()> {
        let mut done = 0;
        for state in changes.states.iter_mut().filter(|state| state.is_ready()) {
            match self.check_state(state) {
                Ok(false) => {}
                // So running the plan again finishes the job.
                Ok(true) => {
                    done += 1;
                    let (was, now) = (
                        self.saved[state.location.as_str()].serial,
                        state.proposal.patch.serial_before.unwrap_or_default(),
                    );
                    state.warnings.push(format!("already patched: its serial was {was} and is now {now}"));
                }
                Err(error) => state.fail(&error),
            }
        }
        if let Original::Migrations(proposer) = &self.original {
            proposer.warn_of_missing_evidence(changes);
        }
        ensure!(
            changes.states.len() == self.saved.len() && changes.states.iter().all(StateRun::is_ready),
            NOT_AS_REVIEWED
        );
        ensure!(
            done == 0 || done < self.saved.len() || changes.is_resumed(),
            "the plan has been applied already, and its states have changed since it was saved"
        );
        self.migrations().map_or(Ok(()), |proposer| proposer.inputs.check_single_values(changes.input_uses()))
    }

    fn migrations(&self) -> Option<&MigrationProposer<'_>> {
        if let Original::Migrations(proposer) = &self.original { Some(proposer) } else { None }
    }

    fn before_writing(&self, changes: &ChangeSet) -> Result<()> {
        let Original::Actions(proposer) = &self.original else { return Ok(()) };
        proposer.before_writing(changes)
    }

    fn after_writing(&self, changes: &ChangeSet, options: &RunOptions) -> Result<()> {
        let Original::Actions(proposer) = &self.original else { return Ok(()) };
        proposer.after_writing(changes, options)
    }

    fn all_or_nothing(&self) -> Option<&'static str> {
        Some(NOT_AS_REVIEWED)
    }
}

/// The [`Reviewer`] that patches what the plan has for one state, and nothing else.
struct SavedChoices<'a> {
    reviewed: Reviewed<'a>,
    inputs: &'a Inputs,
}

impl Reviewer for SavedChoices<'_> {
    fn inputs(&self) -> &Inputs {
        self.inputs
    }

    fn review(&mut self, finding: &Finding, _: &[InputUse]) -> Result<Decision> {
        if !self.reviewed.covers(finding) {
            return Ok(Decision::Leave(NotPatched::new(
                NotPatchedReason::Declined,
                "it is not in the saved plan",
            )));
        }
        Ok(Decision::unless_missing(missing_inputs(&finding.inputs)))
    }
}
