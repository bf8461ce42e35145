//! One finding, as every format shows it.

use crate::address::{InstanceAddress, ObjectAddress};
use crate::model::{Declaration, Effect, Finding, Input, Intent, NotPatched, Origin, Verdict, Verified};
use crate::redact::Change;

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
    pub inputs: &'a [Input],
    pub outcome: Outcome,
    pub left: Option<&'a NotPatched>,
    pub verified: Option<&'a Verified>,
    /// The new address of an instance that moves, with the location of its state if that is another.
    pub moved_to: Option<(String, Option<&'a str>)>,
    /// The old address and the state of an instance that comes from another state.
    pub moved_from: Option<(String, &'a str)>,
    /// The user asked for it, and it concerns a whole instance. It then needs no verdict and no effect.
    pub is_brief: bool,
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
            effect: diagnosis.map_or(
                if finding.intent.is_some() { Effect::Lasting } else { Effect::Unknown },
                |diagnosis| diagnosis.effect,
            ),
            changes: finding.changes.iter().map(|change| change.with_keys_masked(&finding.secrets)).collect(),
            next: &finding.next,
            commands: &finding.commands,
            block: finding.block.as_deref(),
            consents: &finding.consents,
            inputs: &finding.inputs,
            outcome: match finding.not_patched {
                Some(_) => Outcome::Left,
                None if is_written => Outcome::Patched,
                None => Outcome::Planned,
            },
            left: finding.not_patched.as_ref(),
            verified: finding.verified.as_ref(),
            moved_to: if let Some(Intent::Move { to, state }) = &finding.intent {
                Some((masked(to), state.as_deref()))
            } else {
                None
            },
            moved_from: if let Some(Intent::Arrive { from, state }) = &finding.intent {
                Some((masked(from), state))
            } else {
                None
            },
            is_brief: diagnosis.is_none() && finding.intent.is_some(),
        }
    }
}
