//! One finding, as every format shows it.

use crate::address::{InstanceAddress, ObjectAddress};
use crate::model::{
    Declaration, Effect, Finding, Input, Intent, NotPatched, NotPatchedReason, Origin, Verdict, Verified,
    awaited_choice, missing_inputs,
};
use crate::redact::Change;

/// A label and a sentence, for any format.
pub type Fact = (&'static str, String);

/// A [`Finding`] with its secret keys masked, and without real values.
pub struct FindingReport<'a> {
    /// The id of its migration, or the name of its command.
    pub migration: &'a str,
    pub revision: u32,
    pub summary: &'a str,
    pub address: ObjectAddress,
    pub line: usize,
    pub configuration: Option<&'a Declaration>,
    pub verdict: Verdict,
    pub only_when_named: bool,
    pub because: &'a str,
    pub effect: Effect,
    pub changes: Vec<Change>,
    pub next: &'a str,
    pub commands: &'a [String],
    pub block: Option<&'a str>,
    pub consents: &'a [String],
    /// Whether its command patches other findings too, so that a text has it only once, at its end.
    pub has_joint_consent: bool,
    pub inputs: &'a [Input],
    pub outcome: Outcome,
    pub left: Option<&'a NotPatched>,
    /// Why it is left, for a person. Unlike `left`, this names no flag where `consents` has the whole command.
    pub why_left: Option<String>,
    pub verified: Option<&'a Verified>,
    pub mended_by: &'a [String],
    /// The new address of an instance that moves, with the location of its state if that is another.
    pub moved_to: Option<(String, Option<&'a str>)>,
    /// The old address and the state of an instance that comes from another state.
    pub moved_from: Option<(String, &'a str)>,
    /// Whether the user asked for it. Only formats for programs then show a verdict and an effect.
    pub is_edit: bool,
}

/// What has become of a finding.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Planned,
    Patched,
    Left,
}

impl<'a> FindingReport<'a> {
    pub fn new(finding: &'a Finding, is_written: bool) -> Self {
        let diagnosis = finding.diagnosis.as_ref();
        let effect_of_edit = if finding.intent.is_some() { Effect::Lasting } else { Effect::Unknown };
        let masked = |address: &InstanceAddress| finding.secrets.mask_keys(&address.to_string());
        FindingReport {
            migration: finding.origin.name(),
            revision: if let Origin::Migration(migration) = &finding.origin { migration.revision } else { 1 },
            summary: &finding.summary,
            address: finding.masked_address(),
            line: finding.line,
            configuration: finding.declaration.as_ref(),
            verdict: finding.verdict(),
            only_when_named: diagnosis.is_some_and(|diagnosis| diagnosis.only_when_named),
            because: diagnosis.map_or("you named it", |diagnosis| &diagnosis.because),
            effect: diagnosis.map_or(effect_of_edit, |diagnosis| diagnosis.effect),
            changes: finding.changes.iter().map(|change| change.with_keys_masked(&finding.secrets)).collect(),
            next: &finding.next,
            commands: &finding.commands,
            block: finding.block.as_deref(),
            consents: &finding.consents,
            has_joint_consent: false,
            inputs: &finding.inputs,
            outcome: match finding.not_patched {
                Some(_) => Outcome::Left,
                None if is_written => Outcome::Patched,
                None => Outcome::Planned,
            },
            left: finding.not_patched.as_ref(),
            why_left: why_left(finding),
            verified: finding.verified.as_ref(),
            mended_by: &finding.mended_by,
            moved_to: match &finding.intent {
                Some(Intent::Move { to, state }) => Some((masked(to), state.as_deref())),
                _ => None,
            },
            moved_from: match &finding.intent {
                Some(Intent::Arrive { from, state }) => Some((masked(from), state)),
                _ => None,
            },
            is_edit: diagnosis.is_none(),
        }
    }

    /// Whether it is the user's edit of values, and not of an instance as a whole.
    pub fn edits_values(&self) -> bool {
        self.effect == Effect::Unknown
    }

    /// The verdict and the effect.
    pub fn judgement(&self) -> [Fact; 2] {
        [
            ("Verdict", format!("{}: {}.", self.verdict.name(), self.because)),
            ("Effect", format!("{}: {}.", self.effect.name(), self.effect.meaning())),
        ]
    }

    /// The judgement of a fault, the proof, and the inputs.
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = if self.is_edit { Vec::new() } else { self.judgement().to_vec() };
        facts.extend(self.verified.map(|verified| ("Proof", verified.sentence())));
        facts.extend(self.inputs.iter().map(input_fact));
        facts
    }

    /// The facts and, for a fault, what to do. The advice on edits is given once, for the whole run.
    pub fn explanation(&self) -> Vec<Fact> {
        let mut facts = self.facts();
        if !self.is_edit {
            facts.push(("Next", self.next.into()));
            facts.extend(self.why_left.clone().map(|why| ("Left", why)));
        }
        facts
    }
}

pub fn input_fact(input: &Input) -> Fact {
    let text = format!("{}. {}", input.title(), input.warning.as_deref().unwrap_or(&input.description));
    (if input.supplied { "Uses" } else { "Needs" }, text.trim_end().to_owned())
}

fn why_left(finding: &Finding) -> Option<String> {
    let left = finding.not_patched.as_ref()?;
    if finding.consents.is_empty() {
        return Some(format!("{}.", left.detail));
    }
    let doubt = match &finding.diagnosis {
        _ if left.reason != NotPatchedReason::Suspected => None,
        _ if finding.moves_secret() => Some("it is only suspected, and the entry holds a secret"),
        _ if finding.needs_agreement() => Some("it is only suspected, and no plan can show that you want it"),
        Some(diagnosis) if diagnosis.only_when_named => {
            Some("it is only suspected, and may be as you want it")
        }
        _ => Some("it is only suspected"),
    };
    // The commands have no value of a variable, and only the first few choices.
    let need = match awaited_choice(&finding.inputs) {
        Some(input) if input.choices.len() <= finding.consents.len() => Some("it needs your choice".into()),
        _ => missing_inputs(&finding.inputs).map(|missing| finding.secrets.mask_keys(&missing)),
    };
    Some(Vec::from_iter(doubt.map(String::from).into_iter().chain(need)).join(", and ") + ".")
}
