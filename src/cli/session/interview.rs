//! Asking the user about each finding.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use dialoguer::{Input, Password, Select};

use crate::address::ObjectAddress;
use crate::base::printable;
use crate::cli::{console, prompt};
use crate::commands::repair::{Decision, Inputs, ReviewedProposer, Reviewer};
use crate::migration::Migration;
use crate::model::{
    Consent, Effect, Finding, Input as Needed, InputUse, KEEP, NotPatched, NotPatchedReason, Proposal,
    Verdict, missing_inputs,
};
use crate::redact::Change;
use crate::report::migrations::explanation;
use crate::report::{BOLD, FindingReport, field, input_fact, paint, text};
use crate::run::{Cancelled, ChangeSet, Loaded, Profile, Proposer, RunOptions, StateRun, Ui};

/// An item of the menu for a finding.
#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Patch,
    Skip,
    PatchAll,
    Explain,
    Quit,
}

const PATCHABLE: &[(&str, Answer)] = &[
    ("Patch", Answer::Patch),
    ("Skip", Answer::Skip),
    ("Patch all of this migration", Answer::PatchAll),
    ("Explain", Answer::Explain),
    ("Quit", Answer::Quit),
];
const UNPATCHABLE: &[(&str, Answer)] =
    &[("Go on", Answer::Skip), ("Explain", Answer::Explain), ("Quit", Answer::Quit)];

/// The proposer of a session, which runs the migrations and asks about each finding.
pub struct InterviewProposer<'a> {
    proposer: &'a dyn ReviewedProposer,
    interview: Mutex<Interview<'a>>,
}

impl<'a> InterviewProposer<'a> {
    pub fn new(proposer: &'a dyn ReviewedProposer) -> Self {
        let migrations = proposer.base();
        let interview = Interview {
            migrations: &migrations.checks.migrations,
            inputs: migrations.inputs.clone(),
            consent: migrations.consent.clone(),
            ..Interview::default()
        };
        InterviewProposer { proposer, interview: Mutex::new(interview) }
    }

    /// Forgets the answers, but not the secrets.
    pub fn start_over(&self) {
        let mut interview = self.interview.lock().unwrap_or_else(PoisonError::into_inner);
        interview.patch_all.clear();
        interview.asked_for.clear();
    }
}

impl Proposer for InterviewProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        Profile { is_interactive: true, ..self.proposer.profile() }
    }

    fn prepare(&self, states: &[StateRun], ui: &dyn Ui) -> Result<()> {
        self.proposer.prepare(states, ui)
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let mut interview = self.interview.lock().unwrap_or_else(PoisonError::into_inner);
        interview.answers.clear();
        console::say(&format!("\n{}\n", paint(BOLD.underline(), &loaded.handle.location)));
        self.proposer.propose_with(loaded, &mut *interview)
    }

    fn check(&self, changes: &mut ChangeSet, options: &RunOptions) -> Result<()> {
        self.proposer.relate(changes, options);
        // The session has checked them already, on more states than these.
        if self.profile().makes_plans {
            changes.check_targets(&self.proposer.base().targets, "--target")?;
        }
        self.proposer.base().inputs.check_single_values(changes.input_uses())
    }

    fn command_with(&self, loaded: &Loaded, proposal: &Proposal) -> Option<String> {
        self.proposer.command_with(loaded, proposal)
    }
}

/// The [`Reviewer`] that asks the user.
#[derive(Default)]
struct Interview<'a> {
    migrations: &'a [&'a Migration],
    inputs: Inputs,
    consent: Consent,
    /// The variables and keys that have been asked for, so that each is asked for once.
    asked_for: HashSet<(String, Option<String>)>,
    /// Migrations to patch without asking, each up to the verdict at which the user said so.
    patch_all: HashMap<String, Verdict>,
    /// The answers for the current state, by path and by whether it could be patched. An instance's findings come round again after
    /// a new input, and in each round of `doctor`.
    answers: HashMap<AnswerKey, bool>,
}

/// What an answer is about: a migration, an object, a path, and whether that could be patched.
type AnswerKey = (String, ObjectAddress, String, bool);

fn answer_keys(real: &Finding) -> Vec<AnswerKey> {
    let finding = FindingReport::new(real, false);
    // A finding that waits for a choice shows its changes only once that is made, and is then asked about again.
    let next = finding.changes.is_empty().then(|| finding.next.to_owned());
    let paths = finding.changes.iter().map(Change::place).chain(next);
    paths
        .map(|path| (finding.migration.to_owned(), real.address.clone(), path, finding.left.is_some()))
        .collect()
}

impl Interview<'_> {
    fn wants(&mut self, real: &Finding) -> Result<bool> {
        let finding = &FindingReport::new(real, false);
        let keys = answer_keys(real);
        let known: Option<Vec<bool>> = keys.iter().map(|key| self.answers.get(key).copied()).collect();
        if let Some(known) = known {
            return Ok(!known.contains(&false));
        }
        let diff = text::finding_diff(finding);
        // A long diff pushes its address off a small screen.
        let reminder = if diff.lines().count() > 12 { text::heading(finding) } else { String::new() };
        console::say(&format!("\n{diff}{reminder}{}", text::judgement(finding)));
        // For these, the real fix is not the patch.
        let is_advice = finding.effect == Effect::Advice || real.is_left_as(NotPatchedReason::Advice);
        if is_advice || finding.effect == Effect::UntilRefresh {
            console::say(&text::next_step(finding));
        }
        let is_covered = self.patch_all.get(finding.migration).is_some_and(|up_to| finding.verdict <= *up_to);
        let is_wanted = if is_covered && finding.left.is_none() && !real.needs_agreement() {
            console::say("Patch, like the others of this migration.\n");
            true
        } else {
            self.ask(finding)?
        };
        self.answers.extend(keys.into_iter().map(|key| (key, is_wanted)));
        Ok(is_wanted)
    }

    fn ask(&mut self, finding: &FindingReport) -> Result<bool> {
        let menu = if finding.left.is_some() { UNPATCHABLE } else { PATCHABLE };
        if let Some(left) = finding.left.filter(|left| left.reason != NotPatchedReason::Advice) {
            console::say(&field("Left", &format!("{}.", left.detail)));
        }
        loop {
            // The cursor starts on the answer that changes nothing.
            let harmless = menu.iter().position(|(_, answer)| *answer == Answer::Skip).unwrap_or_default();
            let labels = menu.iter().map(|(label, _)| label);
            let select = Select::new().with_prompt("What now").items(labels).default(harmless);
            match prompt::ask(|| select.interact_opt())?.map_or(Answer::Quit, |index| menu[index].1) {
                Answer::Patch => return Ok(true),
                Answer::Skip => return Ok(false),
                Answer::PatchAll => {
                    self.patch_all.insert(finding.migration.to_owned(), finding.verdict);
                    return Ok(true);
                }
                Answer::Explain => {
                    let migration = self.migrations.iter().find(|m| m.about.id == finding.migration);
                    let about = migration.copied().map(explanation).unwrap_or_default();
                    console::say(&(about + &text::next_step(finding)));
                }
                Answer::Quit => bail!(Cancelled),
            }
        }
    }

    /// True if the user gave a value that was missing.
    fn ask_for_inputs(&mut self, uses: &[InputUse]) -> Result<bool> {
        let mut has_news = false;
        for InputUse { shown, key } in uses {
            if !shown.choices.is_empty() {
                has_news |= !shown.supplied && self.ask_for_choice(shown)?;
                continue;
            }
            if !self.asked_for.insert((shown.name.clone(), key.as_deref().map(str::to_ascii_lowercase))) {
                continue;
            }
            let (label, need) = input_fact(shown);
            console::say(&field(label, &need));
            if shown.supplied {
                continue;
            }
            let name = printable(&shown.name);
            let value = prompt::ask(|| {
                if shown.sensitive {
                    let question = format!("{name} (hidden; Enter alone skips)");
                    Password::new().with_prompt(question).allow_empty_password(true).interact()
                } else {
                    let question = format!("{name} (Enter alone skips)");
                    Input::new().with_prompt(question).allow_empty(true).interact()
                }
            })?;
            if !value.trim().is_empty() {
                self.inputs.supply(&shown.name, key.as_deref(), value);
                has_news = true;
            }
        }
        Ok(has_news)
    }

    fn ask_for_choice(&mut self, input: &Needed) -> Result<bool> {
        console::say(&field("Needs", &input_fact(input).1));
        let labels = input.choices.iter().map(|choice| printable(choice)).chain(["None of these".into()]);
        let menu =
            Select::new().with_prompt(printable(&input.name)).items(labels).default(input.choices.len());
        let choice =
            prompt::ask(|| menu.max_length(15).interact_opt())?.and_then(|index| input.choices.get(index));
        if let Some(choice) = choice {
            self.inputs.choose(&input.name, choice);
            self.consent.kept = self.inputs.choices(KEEP);
        }
        Ok(choice.is_some())
    }

    fn decide(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision> {
        if !self.wants(finding)? || finding.not_patched.is_some() {
            return Ok(Decision::Leave(NotPatched::new(NotPatchedReason::Declined, "you skipped it")));
        }
        if self.ask_for_inputs(uses)? {
            return Ok(Decision::Reconsider);
        }
        Ok(Decision::unless_missing(missing_inputs(&finding.inputs)))
    }
}

impl Reviewer for Interview<'_> {
    fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    fn consent(&self) -> &Consent {
        &self.consent
    }

    fn introduce(&mut self, findings: &[&Finding]) -> Result<()> {
        let is_new =
            |finding: &&&Finding| answer_keys(finding).iter().any(|key| !self.answers.contains_key(key));
        let new = Vec::from_iter(findings.iter().filter(is_new));
        if new.len() < 2 {
            return Ok(());
        }
        let reports = new.iter().map(|finding| FindingReport::new(finding, false));
        console::say(&text::list(&Vec::from_iter(reports)));
        let question = format!("Import all {} objects? If not, you are asked about each.", new.len());
        if prompt::agrees(&question).context(Cancelled)? {
            self.answers.extend(new.iter().flat_map(|finding| answer_keys(finding)).map(|key| (key, true)));
        }
        Ok(())
    }

    fn review(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision> {
        // A terminal that can no longer be read ends the session just as quitting does.
        self.decide(finding, uses).context(Cancelled)
    }
}
