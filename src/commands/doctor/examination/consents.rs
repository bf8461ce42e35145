//! Trying in the private copy what `doctor` leaves for the user's consent, so that it offers only what works, and shows
//! all that the consent would patch.

use std::collections::HashSet;

use anyhow::Result;

use super::{Blocked, Examination};
use crate::commands::repair::{Policy, why_suspected};
use crate::migration::DoctorCheck;
use crate::model::{
    Consent, Finding, NotPatched, NotPatchedReason, Proposal, awaited_choice, missing_inputs,
};
use crate::state::State;

/// How many choices of one finding are tried. Each costs a plan. Further choices get no command.
const MOST_CHOICES: usize = 4;

/// Whether a finding waits for nothing but a consent, or a choice.
fn is_open(finding: &Finding) -> bool {
    let has_choice = awaited_choice(&finding.inputs).is_some();
    (finding.is_left_as(NotPatchedReason::Suspected)
        && (has_choice || missing_inputs(&finding.inputs).is_none()))
        || (finding.is_left_as(NotPatchedReason::Input) && has_choice)
}

fn hold(finding: &mut Finding, why: &str) {
    finding.not_patched = None;
    finding.leave(NotPatched::new(NotPatchedReason::Held, why));
}

impl Examination<'_, '_> {
    /// Holds back the findings of `proposal` that no consent would get written, and adds those that a consent would bring
    /// to light. Gives the names of the added ones.
    pub(super) fn try_consents(&self, state: &State, proposal: &mut Proposal) -> Result<Vec<String>> {
        let with_all = &Consent { suspected: true, ..self.policy.consent.clone() };
        let is_in_bulk =
            |finding: &Finding| with_all.includes(finding) && awaited_choice(&finding.inputs).is_none();
        let open = (0..proposal.findings.len()).filter(|position| {
            let finding = &proposal.findings[*position];
            is_open(finding) && DoctorCheck::of(finding).is_none()
        });
        let (in_bulk, by_name): (Vec<_>, Vec<_>) =
            open.partition(|position| is_in_bulk(&proposal.findings[*position]));
        self.try_by_name(state, &mut proposal.findings, &by_name)?;
        if in_bulk.is_empty() {
            return Ok(Vec::new());
        }
        let (attempt, blocked) = self.settle(state, &mut Policy { consent: with_all, ..self.policy })?;
        for position in in_bulk {
            let finding = &mut proposal.findings[position];
            if let Some((_, why)) = blocked.get(finding) {
                hold(finding, why);
            }
        }
        let known = HashSet::<_>::from_iter(proposal.findings.iter().map(Finding::name));
        let mut hidden = attempt.proposal.findings;
        hidden.retain(|finding| finding.is_in_patch() && !known.contains(&finding.name()));
        for finding in &mut hidden {
            let why = "it comes to light once the suspected findings above are patched; --include-suspected would patch it too";
            finding.leave(NotPatched::new(NotPatchedReason::Suspected, why));
        }
        let names = hidden.iter().map(Finding::name).collect();
        proposal.findings.extend(hidden);
        Ok(names)
    }

    /// Judges all that the checks of `doctor` have found as one patch, since a child is kept only together with its
    /// parent. That patch has been planned already.
    pub(super) fn try_together(&self, state: &State, findings: &mut [Finding]) -> Result<()> {
        let is_declined = |finding: &Finding| finding.is_left_as(NotPatchedReason::Declined);
        let mut own =
            Vec::from_iter(findings.iter_mut().filter(|finding| DoctorCheck::of(finding).is_some()));
        if own.iter().all(|finding| finding.is_in_patch()) || own.iter().any(|finding| is_declined(finding)) {
            return Ok(());
        }
        let consent = &self.policy.consent.agreeing_to(own.iter().map(|finding| finding.name()));
        let (attempt, blocked) = self.settle(state, &mut Policy { consent, ..self.policy })?;
        let passed = HashSet::<_>::from_iter(attempt.proposal.chosen().map(Finding::name));
        for finding in own.iter_mut().filter(|finding| !finding.is_in_patch()) {
            if let Some((_, why)) = blocked.get(finding) {
                hold(finding, why);
            } else if finding.is_left_as(NotPatchedReason::Held) && passed.contains(&finding.name()) {
                finding.not_patched = None;
                finding.leave(NotPatched::new(
                    NotPatchedReason::Suspected,
                    "it is kept only together with a finding that needs --agree",
                ));
            }
        }
        Ok(())
    }

    /// Tries the findings at `positions` together, once for each of their choices.
    fn try_by_name(&self, state: &State, findings: &mut [Finding], positions: &[usize]) -> Result<()> {
        let choices = Vec::from_iter(
            positions.iter().map(|position| awaited_choice(&findings[*position].inputs).cloned()),
        );
        let rounds = choices.iter().map(|input| input.as_ref().map_or(1, |input| input.choices.len())).max();
        let names = positions.iter().map(|position| findings[*position].name());
        let consent = &self.policy.consent.agreeing_to(names);
        for round in 0..rounds.unwrap_or(0).min(MOST_CHOICES) {
            // Findings with the same candidates each take another.
            let choice = |number: usize| {
                let input = choices[number].as_ref()?;
                Some((&input.name, &input.choices[(number + round) % input.choices.len()]))
            };
            let mut inputs = self.policy.inputs.clone();
            for (name, choice) in (0..positions.len()).filter_map(choice) {
                inputs.choose(name, choice);
            }
            let policy = &mut Policy { inputs: &inputs, consent, ..self.policy };
            let (attempt, rejections) = Examination { inquires: false, ..*self }.judged_attempt(
                state,
                policy,
                &Blocked::default(),
                None,
            )?;
            let mut blocked = Blocked::default();
            // Where several may be to blame, the command stays. It is judged again before it writes.
            for rejection in rejections.iter().filter(|rejection| rejection.culprits.len() == 1) {
                blocked.add(&attempt.proposal.findings, rejection, self.context.catalogue);
            }
            for (number, position) in positions.iter().enumerate() {
                let finding = &mut findings[*position];
                let Some((_, why)) = blocked.get(finding) else { continue };
                if choice(number).is_none_or(|(_, choice)| !withdraw(finding, choice)) {
                    hold(finding, why);
                }
            }
        }
        Ok(())
    }
}

/// Takes a choice that the plans have disproved out of a finding. False if it was the last one, which then stays.
fn withdraw(finding: &mut Finding, choice: &String) -> bool {
    let Some(input) = finding.inputs.iter_mut().find(|input| input.choices.contains(choice)) else {
        return true;
    };
    if input.choices.len() == 1 {
        return false;
    }
    input.choices.retain(|other| other != choice);
    let missing = missing_inputs(&finding.inputs).unwrap_or_default();
    if let Some(NotPatched { reason, .. }) = finding.not_patched.take() {
        let is_suspected = reason == NotPatchedReason::Suspected;
        let why = if is_suspected { format!("{}, and {missing}", why_suspected(finding)) } else { missing };
        finding.leave(NotPatched::new(reason, why));
    }
    finding.next += &format!(" A plan has ruled out the choice {choice}.");
    true
}
