//! The proposer of `mv`, `rm`, `taint`, `untaint`, `replace-provider`, `import`, `reimport` and `run`.

mod action_file;
mod action_words;
mod adopting;
mod block;
mod destination;
mod file_states;
mod import_check;
mod importer;
mod logic;
pub mod move_command;
mod part;
mod past;
mod repeats;
mod replay;
mod split;
#[cfg(test)]
mod tests;
pub mod tfmigrate;
mod transfer;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

pub use adopting::AdoptProposer;
use anyhow::{Result, anyhow};
use importer::ScratchImporter;
pub use logic::{
    Action, IMPORT, Importer, MV, Mapping, REIMPORT, REPLACE_PROVIDER, RM, RUN, Step, Subject, TAINT,
    UNTAINT, identifying_changes, import_blocks, moved_block, only_copy_warning, propose_actions, read_pairs,
    secret_attributes,
};
use logic::{Miss, Outcome, parse_each};
pub use move_command::between;
use move_command::with_shared_flags;
use part::Part;
use past::Past;
use repeats::repeating;
use tfmigrate::Listing;

use super::request::by_directory;
use super::{Replayable, Request};
use crate::address::InstanceAddress;
use crate::base::{distinct, name_of, portable_text};
use crate::history::Entry;
use crate::model::{Consent, Objection, ObjectionKind, Proposal};
use crate::redact::{KnownSecrets, is_secret_id};
use crate::run::{ChangeSet, Gathering, Group, Loaded, Profile, Proposer, RunOptions};
use crate::terraform::Locator;

/// The proposer that carries out actions on whole instances.
pub struct ActionProposer {
    request: Request,
    pub parts: Vec<Part>,
    /// What tfmigrate's history says of each part. It is empty where there is no such history.
    listings: Vec<Listing>,
    pub prints_blocks: bool,
    /// It replays a saved plan, whose states are exactly those for which its objections were answered.
    is_reviewed: bool,
    /// The secrets that the plan after an `import` knows, of which its ids may have one.
    import_secrets: OnceLock<KnownSecrets>,
}

/// A part that is carried out on one state, with the positions of its steps.
struct Due<'a> {
    part: &'a Part,
    listing: Option<&'a Listing>,
    state: usize,
    steps: Range<usize>,
}

impl ActionProposer {
    /// The proposer of one action or, for `run`, of the files that the request names.
    pub fn of(request: &Request) -> Result<Self> {
        let mut request = request.clone();
        let parts = if request.operation == RUN {
            let mut files: Vec<_> =
                request.arguments.iter().map(|path| Part::read(path.as_ref())).collect::<Result<_>>()?;
            let mut seen = HashSet::new();
            files.retain(|part| seen.insert(part.file.as_ref().map(|file| file.sha256.clone())));
            request.arguments =
                files.iter().flat_map(|part| &part.file).map(|file| portable_text(&file.path)).collect();
            files
        } else {
            vec![Part { actions: vec![Action::of(&request)?], ..Part::default() }]
        };
        Ok(ActionProposer {
            request,
            parts,
            listings: Vec::new(),
            prints_blocks: false,
            is_reviewed: false,
            import_secrets: OnceLock::new(),
        })
    }

    pub fn boxed(request: &Request) -> Result<Box<dyn Replayable>> {
        Ok(Box::new(ActionProposer::of(request)?))
    }

    fn is_joint(&self) -> bool {
        self.parts.iter().any(|part| !part.routes.is_empty())
    }

    /// Whether the request names an id that is a secret, so that it must be neither printed nor saved.
    fn has_secret_id(&self) -> bool {
        let is_secret = |address: &InstanceAddress, id: &str| {
            is_secret_id(&address.resource.type_name, id)
                || self.import_secrets.get().is_some_and(|secrets| secrets.occur_in(id))
        };
        self.parts.iter().flat_map(|part| &part.actions).any(|action| match action {
            Action::Reimport { address, id: Some(id), .. } => is_secret(address, id),
            Action::Import(imports) if self.request.operation == IMPORT => imports
                .iter()
                .any(|each| matches!(&each.locator, Locator::Id(id) if is_secret(&each.address, id))),
            _ => false,
        })
    }

    /// Drops the objections that a saved plan has had answered, and keeps a secret id out of the way on.
    fn word_import_objections(&self, proposal: &mut Proposal) {
        proposal.objections.retain(|_| !self.is_reviewed);
        if self.has_secret_id() {
            let flags =
                Consent::default().agreeing_to(proposal.objections.iter().map(Objection::name)).flags();
            proposal.better_way =
                Some(format!("To write all the same, add `{}` to your command", flags.join(" ")));
        }
    }

    /// Drops the objections to a new type that need no answer now, and gives those of a move between states their command.
    fn word_objections(&self, all: &[Loaded], proposals: &mut [Proposal], is_resumed: bool) {
        for (index, proposal) in proposals.iter_mut().enumerate() {
            if self.is_reviewed || is_resumed || self.prints_blocks {
                proposal.objections.retain(|objection| objection.kind != ObjectionKind::NoSchema);
            }
            let route = self.parts[0].routes.iter().find(|(from, _)| *from == index);
            let (Some(&(from, to)), MV) = (route, self.request.operation) else { continue };
            for objection in
                proposal.objections.iter_mut().filter(|objection| objection.kind == ObjectionKind::NoSchema)
            {
                let request = self.request.clone().with("agree", [objection.name()]).again(all[from].options);
                let command = move_command::move_line(&request, all, from, to);
                objection.better_way =
                    Some(format!("To write all the same, after a look at what changes, run `{command}`"));
            }
        }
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
        let is_open = |Due { part, listing, state, .. }: &Due| {
            !self.is_reviewed
                && !listing.is_some_and(|listing| listing.is_known_new)
                && part.file.as_ref().is_some_and(|file| !past.can_tell(file, *state))
        };
        let files = Vec::from_iter(due.iter().map(|due| (&steps[due.steps.clone()], is_open(due))));
        let objection = |number: usize| {
            let Due { part, state, .. } = &due[number];
            let path = &part.file.as_ref()?.path;
            let reason = format!(
                "{} would change the state again on a second run, and no history that outlives this checkout says that it \
                 has not run yet",
                path.display()
            );
            let objection = Objection::new(ObjectionKind::MayRepeat, reason);
            Some((*state, Objection { subject: Some(name_of(path)), ..objection }))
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
        let parts = self.parts.iter().enumerate().map(|(number, part)| (part, self.listings.get(number)));
        for (part, listing, &(state, to_state)) in
            parts.flat_map(|(part, listing)| part.routes().iter().map(move |route| (part, listing, route)))
        {
            if let Some(file) = &part.file
                && let Some(Entry { time, id, .. }) = past.run_of(file, state)
            {
                let name = file.path.display();
                all[state].warnings.push(format!(
                    "{name} has run on this state already, at {time} (backup {id}), so it is passed over"
                ));
                continue;
            }
            if let Some(listing) = listing
                && let Some(reason) = listing.reason_to_pass_over(part, &all[state])?
            {
                all[state].warnings.push(reason);
                continue;
            }
            for (index, check) in [Some(state), to_state].into_iter().zip(part.plan_checks) {
                if let Some(proposal) = index.map(|index| &mut proposals[index]) {
                    proposal.files.extend(part.file.clone());
                    proposal.plan_check = proposal.plan_check.max(check);
                }
            }
            let to_state = to_state.map(|to| (to, past.arrival(&self.request, part, all, state, to)));
            due.push(Due { part, listing, state, steps: steps.len()..steps.len() + part.actions.len() });
            steps.extend(part.actions.iter().enumerate().map(|(number, action)| {
                let label = part.file.as_ref().map(|file| {
                    format!("{}: action {} ({})", file.path.display(), number + 1, action.operation().name)
                });
                Step {
                    action,
                    state,
                    to_state,
                    label,
                    prints_blocks: self.prints_blocks,
                    is_reviewed: self.is_reviewed,
                }
            }));
        }
        Ok((steps, due))
    }
}

impl Proposer for ActionProposer {
    fn profile(&self) -> Profile<'_> {
        let (is_joint, mut actions) = (self.is_joint(), self.parts.iter().flat_map(|part| &part.actions));
        Profile {
            is_joint,
            // The types of the outputs that a move stores come from the schemas.
            gathering: if is_joint || actions.any(Action::needs_schemas) {
                Gathering::Schemas
            } else {
                Gathering::Nothing
            },
            all_or_nothing: is_joint
                .then_some("nothing was written, since this run writes all its states or none"),
            ..Profile::of(self.request.operation)
        }
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        Ok(self.propose_together(std::slice::from_mut(loaded))?.0.remove(0))
    }

    fn propose_together(&self, all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        let (handles, options, ui) =
            (Vec::from_iter(all.iter().map(|loaded| loaded.handle)), all[0].options, all[0].ui);
        // In a group, an error must say which state it is about.
        let located = |index: usize, error: anyhow::Error| {
            if self.is_joint() { error.context(handles[index].location.clone()) } else { error }
        };
        let texts = transfer::blanks(all, &located)?;
        let blanks = parse_each(&texts)?;
        let (mut states, mut evidence) = (Vec::new(), Vec::new());
        for (index, (blank, loaded)) in blanks.iter().zip(all.iter_mut()).enumerate() {
            let state = blank.as_ref().map_or(loaded.state.get(), Ok);
            let state = state.map_err(|error| located(index, error.into()))?;
            evidence.push(loaded.evidence_for(state).map_err(|error| located(index, error))?);
            loaded.note_secrets();
            states.push(state);
        }
        let subjects = states.iter().zip(&evidence).zip(&handles);
        let subjects = Vec::from_iter(subjects.map(|((state, evidence), handle)| Subject {
            state,
            evidence,
            location: &handle.location,
        }));

        let past = Past::read(&self.parts, all)?;
        let mut marks = Vec::from_iter(all.iter().map(|_| Proposal::default()));
        let (steps, due) = self.steps(all, &past, &mut marks)?;
        let importer = ScratchImporter::new(&handles, options, ui);
        let Outcome { mut proposals, reversals, misses } = propose_actions(&subjects, &steps, &importer)?;
        evidence.iter().try_for_each(|evidence| evidence.check_limits())?;
        for (index, (proposal, marked)) in proposals.iter_mut().zip(marks).enumerate() {
            (proposal.files, proposal.plan_check) = (marked.files, marked.plan_check);
            if let Some(blank) = &texts[index] {
                proposal.patch.start_from(blank.clone());
            }
            all[index].check_size(proposal).map_err(|error| located(index, error))?;
            if self.request.operation == IMPORT {
                _ = self.import_secrets.set(import_check::check(
                    proposal,
                    &all[index],
                    &evidence[index],
                    importer.maker(index)?,
                )?);
                self.word_import_objections(proposal);
            }
        }
        // In a group, each source has reported on its own. Otherwise a repeat is an argument that was given twice.
        proposals[0].details = Some(Box::new(if self.is_joint() { misses } else { distinct(misses) }));
        let group = transfer::group(self, all, &past, &reversals, &mut proposals)?;
        split::complete(all, &subjects, &mut proposals)?;
        self.word_objections(all, &mut proposals, group.is_resumed());
        if !group.is_resumed() {
            for (index, objection) in self.repeats(&subjects, &steps, &due, &past, &importer)? {
                proposals[index].objections.push(objection);
            }
        }
        Ok((proposals, group))
    }

    fn check(&self, changes: &mut ChangeSet, _: &RunOptions) -> Result<()> {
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
        for miss in changes.states.iter().filter_map(|state| state.proposal.details::<Vec<Miss>>()).flatten()
        {
            misses.entry(&miss.argument).or_default().push(miss);
        }
        let everywhere = misses.into_values().find(|all| all.len() >= sources).unwrap_or_default();
        let clearest =
            everywhere.into_iter().max_by_key(|miss| (!miss.hint.is_empty(), &miss.error, &miss.hint));
        clearest.map_or(Ok(()), |miss| Err(anyhow!(miss.message())))
    }

    fn command_with(&self, loaded: &Loaded, proposal: &Proposal) -> Option<String> {
        use ObjectionKind::{MayRepeat, NoSchema, ReplacesImport, SameId, TwoStates};
        let has_flag = |objection: &Objection| match self.request.operation {
            IMPORT => [ReplacesImport, SameId, TwoStates].contains(&objection.kind),
            _ => [MayRepeat, NoSchema].contains(&objection.kind),
        };
        if !proposal.objections.iter().all(has_flag) {
            return None;
        }
        // Without routes, the flags have named the states.
        let request = if self.is_joint() {
            with_shared_flags(self.request.clone(), std::slice::from_ref(loaded), 0)
        } else if self.request.operation == IMPORT {
            self.request
                .clone()
                .on(&by_directory(loaded.handle))
                .with_run_flags(loaded.handle, loaded.options)
        } else {
            self.request.clone().on_loaded(loaded)
        };
        let consent = loaded.options.consent.agreeing_to(proposal.objections.iter().map(Objection::name));
        let request = request.with_plan_flags(loaded.handle, loaded.options).again(loaded.options);
        Some(request.with_consent(&consent, loaded.secrets).line())
    }

    fn before_writing(&self, changes: &ChangeSet) -> Result<()> {
        tfmigrate::check_before_writing(&self.parts, &self.listings, changes)
    }

    fn after_writing(&self, changes: &ChangeSet, options: &RunOptions) -> Result<()> {
        tfmigrate::record(&self.parts, &self.listings, changes, options)
    }
}
