//! The proposer of `mv`, `rm`, `taint`, `untaint`, `replace-provider`, `reimport` and `run`.

mod action_file;
mod action_words;
mod destination;
mod importer;
mod logic;
pub mod move_command;
mod part;
mod past;
mod repeats;
pub mod tfmigrate;
mod transfer;

use std::collections::BTreeMap;
use std::ops::Range;

pub use action_file::ActionFile;
use anyhow::{Context, Result, anyhow, bail, ensure};
use importer::ScratchImporter;
use logic::Outcome;
pub use logic::{
    Action, Importer, KeyExpression, Mapping, MoveRequest, Step, Subject, moved_block, only_copy_warning,
    propose_actions, secret_attributes,
};
pub use part::Part;
use part::Route;
use past::Past;
use repeats::{RememberingImporter, repeating};

use super::saved_plan::{SavedAction, SavedCommand, SavedFile, SavedPart, SavedPlan};
use crate::base::{distinct, name_of, portable, shell_line};
use crate::history::Entry;
use crate::model::{ActionFileId, Consent, Details, Objection, ObjectionKind, Operation, Proposal};
use crate::redact::is_secret_id;
use crate::run::{ChangeSet, Group, Loaded, Proposer, RunOptions};
use crate::state::State;

/// The proposer that carries out actions on whole instances.
pub struct ActionProposer {
    operation: Operation,
    pub(super) parts: Vec<Part>,
    pub prints_blocks: bool,
    /// The values of `--agree`. `None` for a saved plan, whose states are exactly those for which it was agreed to.
    pub agreed: Option<Vec<String>>,
}

/// A part that is carried out on one state, with the positions of its steps.
struct Due<'a> {
    part: &'a Part,
    state: usize,
    steps: Range<usize>,
}

impl ActionProposer {
    pub fn new(operation: Operation, parts: Vec<Part>) -> Self {
        ActionProposer { operation, parts, prints_blocks: false, agreed: Some(Vec::new()) }
    }

    /// The proposer of a saved plan that has this many states.
    pub(super) fn of_saved(command: &SavedCommand, states: usize, options: &RunOptions) -> Result<Self> {
        let operation = Operation::named(&command.name).context("the plan is of an unknown command")?;
        let part = |SavedPart { action, file, routes }: &SavedPart| {
            let is_sound =
                |&(from, to): &Route| from < states && to.is_none_or(|to| to < states && to != from);
            ensure!(
                routes.iter().all(is_sound),
                "the plan is damaged: it refers to a state that it does not have"
            );
            let part = match (action, file) {
                (Some(action), None) => action.to_action(operation)?.into(),
                (None, Some(SavedFile { path, sha256 })) => {
                    let mut file = [ActionFile::read(path)?];
                    tfmigrate::look_up(&mut file, !routes.is_empty(), options)?;
                    let [ActionFile { part, .. }] = file;
                    ensure!(
                        part.file.as_ref().is_some_and(|file| file.sha256 == *sha256),
                        "{} has changed since the plan. Plan again",
                        path.display()
                    );
                    part
                }
                _ => bail!("the plan is damaged: a part has no action"),
            };
            Ok(Part { routes: routes.clone(), ..part })
        };
        Ok(ActionProposer {
            agreed: None,
            ..ActionProposer::new(operation, command.parts.iter().map(part).collect::<Result<_>>()?)
        })
    }

    /// The objections to the files that may have run before, and would then change the state again.
    fn repeats(
        &self,
        subjects: &[Subject],
        steps: &[Step],
        due: &[Due],
        past: &Past,
        importer: &dyn Importer,
    ) -> Result<Vec<(usize, Objection)>> {
        let is_open = |Due { part, state, .. }: &Due| {
            self.agreed.is_some()
                && !part.is_known_new
                && part.file.as_ref().is_some_and(|file| !past.can_tell(file, *state))
        };
        let files = Vec::from_iter(due.iter().map(|own| (&steps[own.steps.clone()], is_open(own))));
        let objection = |number: usize| {
            let Due { part, state, .. } = &due[number];
            let path = &part.file.as_ref()?.path;
            let reason = format!(
                "{} would change the state again on a second run, and no history that outlives this checkout says that it \
                 has not run yet. With backups or tfmigrate's history in a bucket, only a file that was edited after it ran needs this consent",
                path.display()
            );
            Some((
                *state,
                Objection {
                    subject: Some(name_of(path)),
                    ..Objection::new(ObjectionKind::MayRepeat, reason)
                },
            ))
        };
        Ok(repeating(subjects, &files, importer)?.into_iter().filter_map(objection).collect())
    }

    /// The steps that are left to do. A file is passed over on a state on which it has run.
    fn steps(
        &self,
        all: &mut [Loaded],
        past: &Past,
        proposals: &mut [Proposal],
    ) -> Result<(Vec<Step<'_>>, Vec<Due<'_>>)> {
        let (mut steps, mut due) = (Vec::new(), Vec::new());
        for (part, &(state, to_state)) in
            self.parts.iter().flat_map(|part| part.routes().iter().map(move |route| (part, route)))
        {
            if let Some((file, entry)) =
                part.file.as_ref().and_then(|file| Some((file, past.run_of(file, state)?)))
            {
                let (name, Entry { time, id, .. }) = (file.path.display(), entry);
                all[state].warnings.push(format!(
                    "{name} has run on this state already, at {time} (backup {id}), so it is passed over"
                ));
                continue;
            }
            if let Some(listing) = &part.listing
                && let Some(reason) = listing.reason_to_pass_over(part, &all[state])?
            {
                all[state].warnings.push(reason);
                continue;
            }
            for (place, check) in [Some(state), to_state].into_iter().zip(part.plan_checks) {
                if let Some(proposal) = place.map(|place| &mut proposals[place]) {
                    proposal.files.extend(part.file.clone());
                    proposal.plan_check = proposal.plan_check.max(check);
                }
            }
            let to_state = to_state.map(|to| (to, past.arrival(part, all, state, to)));
            due.push(Due { part, state, steps: steps.len()..steps.len() + part.actions.len() });
            steps.extend(part.actions.iter().enumerate().map(|(number, action)| {
                let label = part.file.as_ref().map(|file| {
                    format!("{}: action {} ({})", file.path.display(), number + 1, action.operation().name())
                });
                Step { action, state, to_state, label, prints_blocks: self.prints_blocks }
            }));
        }
        Ok((steps, due))
    }
}

impl Proposer for ActionProposer {
    fn operation(&self) -> Operation {
        self.operation
    }

    fn is_joint(&self) -> bool {
        self.parts.iter().any(|part| !part.routes.is_empty())
    }

    fn needs_schemas(&self) -> bool {
        let mut actions = self.parts.iter().flat_map(|part| &part.actions);
        actions.any(|action| matches!(action, Action::Move(request) if request.retypes))
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        Ok(self.propose_together(std::slice::from_mut(loaded))?.0.remove(0))
    }

    fn propose_together(&self, all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        let (handles, options, ui) =
            (Vec::from_iter(all.iter().map(|loaded| loaded.handle)), all[0].options, all[0].ui);
        // In a group, an error must say which state it is about.
        let located = |place: usize, error: anyhow::Error| {
            if self.is_joint() { error.context(handles[place].location.clone()) } else { error }
        };
        let texts = transfer::blanks(all, &located)?;
        let blanks: Vec<_> = texts
            .iter()
            .map(|text| text.as_deref().map(State::parse).transpose())
            .collect::<Result<_, _>>()?;
        let (mut states, mut evidence) = (Vec::new(), Vec::new());
        for (place, (blank, loaded)) in blanks.iter().zip(all.iter_mut()).enumerate() {
            let state = blank
                .as_ref()
                .map_or(loaded.state.get(), Ok)
                .map_err(|error| located(place, error.into()))?;
            evidence.push(loaded.evidence_for(state).map_err(|error| located(place, error))?);
            loaded.note_secrets();
            states.push(state);
        }
        let subjects = states.iter().zip(&evidence).zip(&handles);
        let subjects = Vec::from_iter(subjects.map(|((state, evidence), handle)| Subject {
            state,
            evidence,
            location: &handle.location,
        }));

        let past = Past::read(self, all)?;
        let mut marks = Vec::from_iter(all.iter().map(|_| Proposal::default()));
        let (steps, due) = self.steps(all, &past, &mut marks)?;
        let importer = ScratchImporter { handles: handles.clone(), options, ui };
        let importer = RememberingImporter::new(&importer);
        let Outcome { mut proposals, reversals, misses } = propose_actions(&subjects, &steps, &importer)?;
        evidence.iter().try_for_each(|own| own.check_limits())?;
        for (place, (proposal, own)) in proposals.iter_mut().zip(marks).enumerate() {
            (proposal.files, proposal.plan_check) = (own.files, own.plan_check);
            if let Some(blank) = &texts[place] {
                proposal.patch.start_from(blank.clone());
            }
            all[place].check_size(proposal).map_err(|error| located(place, error))?;
        }
        // In a group, each source has reported on its own. Otherwise a repeat is an argument that was given twice.
        proposals[0].details = Details::Misses(if self.is_joint() { misses } else { distinct(misses) });
        let group = transfer::group(self, all, &past, &reversals, &mut proposals)?;
        if !group.is_resumed() {
            for (place, objection) in self.repeats(&subjects, &steps, &due, &past, &importer)? {
                proposals[place].objections.push(objection);
            }
        }
        Ok((proposals, group))
    }

    fn check(&self, changes: &mut ChangeSet) -> Result<()> {
        changes.check_is_complete()?;
        // An argument may match in a state that could not be read, or have done its work before the run was cut short.
        if changes.has_errors() || changes.is_resumed() {
            return Ok(());
        }
        let sources = if self.is_joint() {
            self.parts.iter().map(|part| part.routes.len()).sum()
        } else {
            changes.states.len()
        };
        let mut misses = BTreeMap::<_, Vec<_>>::new();
        for state in &changes.states {
            if let Details::Misses(own) = &state.proposal.details {
                for (argument, error) in own {
                    misses.entry(argument).or_default().push(error);
                }
            }
        }
        let everywhere = misses.into_values().find(|errors| errors.len() >= sources).unwrap_or_default();
        // The longest has a hint.
        everywhere
            .into_iter()
            .max_by_key(|error| (error.len(), *error))
            .map_or(Ok(()), |error| Err(anyhow!("{error}")))
    }

    fn consent(&self) -> Consent<'_> {
        Consent { agreed: self.agreed.as_deref().unwrap_or_default(), ..Consent::default() }
    }

    fn command_with(&self, loaded: &Loaded, proposal: &Proposal) -> Option<String> {
        if proposal.objections.iter().any(|objection| objection.kind != ObjectionKind::MayRepeat) {
            return None;
        }
        let mut words = vec!["tfstate-fix".into(), "run".into()];
        words.extend(self.parts.iter().flat_map(move_command::words));
        // Without routes, the flags have named the states.
        if !self.is_joint() {
            let mut state = loaded.handle.arg.words();
            state[0].insert_str(0, "--state=");
            words.extend(state);
        }
        words.extend(move_command::shared_flags(std::slice::from_ref(loaded), 0));
        words.extend(self.agreed.iter().flatten().map(|name| format!("--agree={name}")));
        words.extend(proposal.objections.iter().map(Objection::agree_flag));
        Some(shell_line(&distinct(words)))
    }

    fn save(&self, changes: &ChangeSet, plan: &mut SavedPlan) -> Result<()> {
        let mut command = SavedCommand { name: self.operation.name().into(), ..SavedCommand::default() };
        for Part { actions, file, routes, .. } in &self.parts {
            if let [Action::Reimport { address, id: Some(id), .. }] = &actions[..] {
                ensure!(
                    !is_secret_id(&address.resource.type_name, id),
                    "no plan was saved, because the ID of such a resource is a secret"
                );
            }
            let file = file
                .clone()
                .map(|ActionFileId { path, sha256, .. }| SavedFile { path: portable(&path), sha256 });
            let action = actions.first().filter(|_| file.is_none()).and_then(SavedAction::of);
            command.parts.push(SavedPart { action, file, routes: routes.clone() });
        }
        ensure!(
            !changes.is_resumed(),
            "no plan was saved, because this move is unfinished. Run it without --out"
        );
        plan.set_command(command);
        Ok(())
    }

    fn before_writing(&self, changes: &ChangeSet) -> Result<()> {
        tfmigrate::check_before_writing(&self.parts, changes)
    }

    fn after_writing(&self, changes: &ChangeSet, options: &RunOptions) -> Result<()> {
        tfmigrate::record(&self.parts, changes, options)
    }

    fn all_or_nothing(&self) -> Option<&'static str> {
        self.is_joint().then_some("these states are written together, so nothing was written")
    }
}
