//! The proposer of the commands that move, remove and mark whole instances, and of files of such actions.
//!
//! Actions run in stages. Within a stage they change one [`ResourceMap`] for each state, so that many take little more
//! time than one. An action that needs a state's text, such as an import, starts a new stage.

mod action;
mod arrival;
mod blocks;
mod editor;
mod import;
mod key;
mod moving;
mod operations;
mod outputs;
mod pairs;
mod provider;
mod remove;
mod resolve_move;
mod retype;
mod secrets;
mod select;
mod storing;
mod taint;
mod unread;
mod way_back;
pub mod wiring;

use std::iter::zip;

pub use action::Action;
use anyhow::{Result, bail};
pub use arrival::Arrival;
pub use blocks::{import_blocks, moved_block};
use editor::Editor;
pub use import::{Importer, identifying_changes};
pub use operations::{IMPORT, MV, REIMPORT, REPLACE_PROVIDER, RM, RUN, TAINT, UNTAINT};
pub use pairs::read_pairs;
pub use retype::Mapping;
pub use secrets::{only_copy_warning, secret_attributes};
pub use storing::{Crossing, store_outputs};
pub use way_back::Reversal;

use crate::address::AddressPattern;
use crate::commands::edit::{Objects, ValueEdit};
use crate::evidence::Evidence;
use crate::model::Proposal;
use crate::redact::KnownSecrets;
use crate::state::{Draft, Excerpt, SelfCheck, State, StateError, Work};

/// An action, with the states that it is for.
pub struct Step<'a> {
    pub action: &'a Action,
    /// The position of its state among the subjects.
    pub state: usize,
    /// For a move between states, the position of the destination.
    pub to_state: Option<(usize, Arrival)>,
    /// Where it stands in a file. Such an action fails at once if it matches nothing, since later ones may rely on it.
    pub label: Option<String>,
    pub prints_blocks: bool,
    /// A saved plan has shown what it does.
    pub is_reviewed: bool,
}

impl<'a> Step<'a> {
    /// The step of an action on the only state, which no file has asked for.
    pub fn alone(action: &'a Action) -> Self {
        Step { action, state: 0, to_state: None, label: None, prints_blocks: false, is_reviewed: false }
    }
}

/// A state on which actions run.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub state: &'a State<'a>,
    pub evidence: &'a Evidence,
    pub location: &'a str,
}

/// What comes of running actions.
#[derive(Default)]
pub struct Outcome {
    /// The proposal for each subject.
    pub proposals: Vec<Proposal>,
    /// What undoes each move, from the first one between states on.
    pub reversals: Vec<Reversal>,
    pub misses: Vec<Miss>,
}

/// An argument that matches nothing in a state.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Miss {
    pub argument: String,
    /// The error for a run in which it matches nowhere.
    pub error: String,
    /// What the state has instead, for the end of that error. It may be empty.
    pub hint: String,
}

impl Miss {
    fn new(argument: impl ToString, error: String) -> Self {
        Miss { argument: argument.to_string(), error, hint: String::new() }
    }

    pub fn message(&self) -> String {
        format!("{}{}", self.error, self.hint)
    }
}

/// The state of each text that there is.
pub fn parse_each(texts: &[Option<String>]) -> Result<Vec<Option<State<'_>>>, StateError> {
    texts.iter().map(|text| text.as_deref().map(State::parse).transpose()).collect()
}

pub fn propose_actions(subjects: &[Subject], mut steps: &[Step], importer: &dyn Importer) -> Result<Outcome> {
    let mut outcome =
        Outcome { proposals: subjects.iter().map(|_| Proposal::default()).collect(), ..Outcome::default() };
    subjects.iter().try_for_each(|subject| Work::Restructure.check(subject.state))?;
    // A key that is secret in one state stays so in another.
    let secrets =
        subjects.iter().fold(KnownSecrets::default(), |all, each| all.and(&KnownSecrets::of(each.state)));
    let mut texts: Vec<Option<String>> = vec![None; subjects.len()];
    loop {
        let parsed = parse_each(&texts)?;
        let mut current = subjects.to_vec();
        for (subject, changed) in current.iter_mut().zip(&parsed) {
            subject.state = changed.as_ref().unwrap_or(subject.state);
        }
        let length = match steps.split_first() {
            None => 0,
            Some((Step { action: Action::Edit { .. }, .. }, _)) => 1,
            Some((_, later)) => 1 + later.iter().take_while(|step| !step.action.needs_text()).count(),
        };
        let (stage, later) = steps.split_at(length);
        let drafts = run_stage(&current, stage, importer, &secrets, &mut outcome)?;
        let mut changed = Vec::new();
        for ((subject, draft), proposal) in current.iter().zip(&drafts).zip(&mut outcome.proposals) {
            if later.is_empty() {
                proposal.patch.finish(subject.state, draft)?;
            } else {
                let text = (!draft.is_empty()).then(|| proposal.patch.push(subject.state, draft));
                changed.push(text.transpose()?);
            }
        }
        if later.is_empty() {
            return Ok(outcome);
        }
        drop(parsed);
        texts = changed.into_iter().zip(texts).map(|(new, old)| new.or(old)).collect();
        steps = later;
    }
}

fn run_stage(
    subjects: &[Subject],
    steps: &[Step],
    importer: &dyn Importer,
    secrets: &KnownSecrets,
    outcome: &mut Outcome,
) -> Result<Vec<Draft>> {
    let labelled = |step: &Step, error: anyhow::Error| match &step.label {
        Some(label) => error.context(label.clone()),
        None => error,
    };
    if let [step @ Step { action: Action::Edit { edit: request, address }, .. }] = steps {
        let mut drafts = Vec::from_iter(subjects.iter().map(|_| Draft::default()));
        drafts[step.state] = edit(
            &subjects[step.state],
            (request, address),
            step.is_reviewed,
            &mut outcome.proposals[step.state],
        )
        .map_err(|error| labelled(step, error))?;
        return Ok(drafts);
    }
    let imported = match steps.first() {
        Some(step) => {
            import::run(step, &subjects[step.state], importer).map_err(|error| labelled(step, error))?
        }
        None => Vec::new(),
    };
    let imported: Vec<_> = imported.iter().map(Excerpt::state).collect::<Result<_>>()?;
    let mut editors = Vec::from_iter(subjects.iter().map(|subject| Editor::new(subject, secrets)));
    for step in steps {
        let misses = run_step(step, &mut editors, &imported, &mut outcome.reversals)
            .map_err(|error| labelled(step, error))?;
        match (&step.label, misses.first()) {
            (Some(label), Some(miss)) => bail!("{label}: {}", miss.message()),
            _ => outcome.misses.extend(misses),
        }
    }
    zip(editors, &mut outcome.proposals).map(|(editor, proposal)| editor.finish(proposal)).collect()
}

fn run_step<'a>(
    step: &Step,
    editors: &mut [Editor<'a>],
    imported: &'a [State<'a>],
    reversals: &mut Vec<Reversal>,
) -> Result<Vec<Miss>> {
    for state in [step.state].into_iter().chain(step.to_state.map(|(state, _)| state)) {
        // Among several states, the error must say which it is about.
        let located = |error: anyhow::Error| {
            if editors.len() > 1 { error.context(editors[state].location.to_owned()) } else { error }
        };
        editors[state].check_version(step.action.operation()).map_err(located)?;
    }
    let editor = &mut editors[step.state];
    match step.action {
        Action::Move(request) if request.is_of_outputs() => outputs::run(request, step, editors, reversals),
        Action::Move(request) => moving::run(request, step, editors, reversals),
        Action::Remove { addresses, deposed } => {
            let mut misses = remove::run(editor, addresses, deposed.as_deref(), step.prints_blocks)?;
            // In a file, this is `terraform state rm`, which fails only if no address matches.
            if step.label.is_some() && misses.len() < addresses.len() {
                editor.warnings.extend(misses.drain(..).map(|miss| miss.message()));
            }
            Ok(misses)
        }
        Action::Taint { addresses, is_tainted } => taint::run(editor, addresses, *is_tainted),
        Action::ReplaceProvider { from, to, targets } => {
            let mut misses = provider::run(editor, from, to, targets)?;
            // `terraform state replace-provider` succeeds where nothing matches.
            if step.label.is_some() {
                editor.warnings.extend(misses.drain(..).map(|miss| miss.message()));
            }
            Ok(misses)
        }
        Action::Import(imports) => import::add(editor, imports, imported),
        Action::Reimport { address, keeps_values, .. } => {
            import::replace(editor, address, imported, *keeps_values)
        }
        Action::Edit { .. } => bail!(SelfCheck("an edit is a stage of its own")),
    }
}

fn edit(
    subject: &Subject,
    (request, address): (&ValueEdit, &AddressPattern),
    is_reviewed: bool,
    proposal: &mut Proposal,
) -> Result<Draft> {
    let (mut edited, draft, stats) =
        request.draft(subject.state, &Objects::Pattern(address), subject.evidence, is_reviewed)?;
    if matches!(request, ValueEdit::Assign(_)) && stats.reached == 0 {
        let unmatched = || format!("{} matches no resource", address.text);
        bail!(stats.reason.map_or_else(unmatched, |(_, reason)| reason));
    }
    edited.findings.into_iter().try_for_each(|finding| proposal.add(finding))?;
    proposal.warnings.append(&mut edited.warnings);
    Ok(draft)
}
