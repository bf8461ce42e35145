//! Two plans that differ only in the patch: which errors go, which come, and what harm the patch adds.

use super::PlanResult;
use super::edits::Edited;
use super::intents::Intents;
use super::plan_result::is_same_error;
use crate::address::{InstanceAddress, ObjectAddress};
use crate::evidence::ResourceChange;
use crate::json::Path;
use crate::model::{Diff, Expectation, Finding, Intent, Verdict};
use crate::redact::ChangeAction;
use crate::terraform::PlanError;

/// The plans of a state as it is, and as it would be.
#[derive(Clone, Copy)]
pub struct PlanPair<'p> {
    pub current: &'p PlanResult,
    pub patched: &'p PlanResult,
}

/// A replacement, a destroy, a forgetting or a second creation that comes with the patch.
pub struct Harm {
    pub address: InstanceAddress,
    /// Such as "a.b is replaced, because of name".
    pub text: String,
}

fn patched(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings.iter().filter(|finding| finding.is_in_patch())
}

/// Whether a finding takes an object's own provider away, so that the plan has to find the object through another.
fn takes_provider_from(finding: &Finding, address: &ObjectAddress) -> bool {
    finding.changes.iter().any(|change| {
        change.action == ChangeAction::Remove
            && change.path.is_field("provider")
            && change.address.as_ref().unwrap_or(&finding.address) == address
    })
}

impl<'p> PlanPair<'p> {
    /// The errors that the patch removes.
    pub fn removed_errors(&self, findings: &[Finding]) -> Vec<&'p PlanError> {
        let moved = patched(findings).flat_map(Finding::moves).collect();
        let remains = |old: &PlanError| self.patched.errors.iter().any(|new| is_same_error(old, new, &moved));
        self.current.errors.iter().filter(|old| !remains(old)).collect()
    }

    /// The errors that come with the patch, without those that were only hidden behind an error that it removes.
    pub fn new_errors(&self, findings: &[Finding]) -> Vec<&'p PlanError> {
        let moved = patched(findings).flat_map(Finding::moves).collect();
        let has_progress = !self.removed_errors(findings).is_empty();
        let is_old = |new: &PlanError| self.current.errors.iter().any(|old| is_same_error(old, new, &moved));
        let is_new = |new: &&PlanError| !(is_old(new) || (has_progress && self.was_hidden(new, findings)));
        self.patched.errors.iter().filter(is_new).collect()
    }

    fn was_hidden(&self, error: &PlanError, findings: &[Finding]) -> bool {
        let mut left = findings.iter().filter(|finding| !finding.is_in_patch());
        let is_harmless = |finding: &Finding| {
            finding.diagnosis.is_some()
                && finding.verdict() == Verdict::Confirmed
                && !finding.changes_values()
        };
        let has_not_begun = self.current.summary.is_none();
        let is_elsewhere = |address| {
            !self.current.reaches(address) && !patched(findings).any(|finding| finding.concerns(address))
        };
        (has_not_begun && (self.patched.summary.is_some() || patched(findings).all(is_harmless)))
            || match &error.address {
                Some(address) => is_elsewhere(address) || left.any(|finding| finding.concerns(address)),
                None => has_not_begun && left.next().is_some(),
            }
    }

    /// The losses that only the plan of the patched state has. Where the current plan fails before it gets to an
    /// object, `may_cause` says whether the patch is to blame for its replacement.
    pub fn harms(&self, findings: &[Finding], may_cause: &dyn Fn(&ResourceChange) -> bool) -> Vec<Harm> {
        let intents = Intents::of(findings);
        let harm = |planned: &ResourceChange| {
            let text =
                intents.harm(planned).unwrap_or_else(|| self.new_loss(planned, findings, may_cause))?;
            Some(Harm { address: planned.address.instance.clone(), text })
        };
        self.patched.summary.iter().flat_map(|summary| &summary.plan.changes).filter_map(harm).collect()
    }

    fn new_loss(
        &self,
        planned: &ResourceChange,
        findings: &[Finding],
        may_cause: &dyn Fn(&ResourceChange) -> bool,
    ) -> Option<String> {
        let ResourceChange { address, change, action_reason, .. } = planned;
        let before = self.current.summary.as_ref().and_then(|current| current.plan.change(&planned.origin));
        let (before, is_whole) = (before.map(|before| &before.change), self.current.errors.is_empty());
        let is_told = is_whole || before.is_some();
        if !change.loses_object() {
            // The refresh no longer finds the object, as with a wrong id.
            let edits_it =
                |finding: &Finding| finding.changes_values() && finding.concerns(&address.instance);
            let is_lost = change.does("create")
                && before.is_none_or(|before| !before.does("create"))
                && (is_told || patched(findings).any(edits_it));
            let is_unfound = change.does("create")
                && patched(findings).any(|finding| takes_provider_from(finding, address));
            return (is_lost || is_unfound).then(|| format!("{address} is created a second time"));
        }
        let old_reasons = before.map(|before| before.replace_paths()).unwrap_or_default();
        let mut reasons = change.replace_paths();
        reasons.retain(|path| !old_reasons.iter().any(|old| old.overlaps(path)));
        let is_known = if is_told {
            // A plan with errors gives no causes.
            let is_alike = before.is_some_and(|before| {
                ["create", "delete", "forget"].iter().all(|action| before.does(action) == change.does(action))
            });
            is_alike && (reasons.is_empty() || !is_whole)
        } else {
            // A deposed, forgotten, undeclared or tainted object goes whatever its values are.
            address.deposed.is_some()
                || change.actions == ["forget"]
                || action_reason.starts_with("delete_because")
                || action_reason.ends_with("_tainted")
                || !may_cause(planned)
        };
        // Only the attribute is named, since a key within it may be a secret.
        let attribute = |path: &Path| path.attribute().to_string();
        let names = Vec::from_iter(reasons.iter().map(attribute));
        let cause =
            if names.is_empty() { String::new() } else { format!(", because of {}", names.join(", ")) };
        let verb = match (change.replaces(), change.does("forget")) {
            (true, _) => "replaced",
            (false, true) => "forgotten",
            (false, false) => "destroyed",
        };
        (!is_known).then(|| format!("{address} is {verb}{cause}"))
    }

    pub fn diff(&self, edited: &Edited, expectation: &Expectation) -> Diff {
        let has_diff = |planned: &PlanResult, address| planned.whole()?.has_diff(address, expectation);
        Diff::between(has_diff(self.current, &edited.before), has_diff(self.patched, &edited.after))
    }

    /// Whether a patched value is one more cause to replace an object that is replaced anyway.
    pub fn has_new_cause(&self, edited: &Edited) -> bool {
        let Some(patched) = self.patched.whole().filter(|patched| patched.replaces(&edited.after)) else {
            return false;
        };
        let mut expectations = edited.finding.expectations.iter();
        expectations
            .any(|each| self.diff(edited, each) == Diff::New && patched.has_cause_at(&edited.after, each))
    }

    /// Whether the plans show trouble with the object before the patch, and none after it.
    pub fn proves(&self, edited: &Edited) -> bool {
        let PlanPair { current, patched } = self;
        let loses = |planned: &PlanResult, address: &ObjectAddress| {
            let change = planned.summary.as_ref().and_then(|summary| summary.plan.change(address));
            change.is_some_and(|each| !each.change.keeps_object())
        };
        let diffs = Vec::from_iter(edited.finding.expectations.iter().map(|each| self.diff(edited, each)));
        let had_trouble = current.summary.is_none()
            || current.failing().contains(&edited.before.instance)
            || loses(current, &edited.before)
            || diffs.contains(&Diff::Gone);
        let is_well = |address: &InstanceAddress| {
            let is_reached = match edited.finding.intent {
                Some(Intent::Remove) => patched.summary.is_some(),
                _ => patched.reaches(address),
            };
            is_reached && !patched.failing().contains(address) && !loses(patched, &address.clone().into())
        };
        let is_mended = if edited.moved_to.is_empty() {
            is_well(&edited.after.instance)
        } else {
            edited.moved_to.iter().all(is_well)
        };
        had_trouble && is_mended && diffs.iter().all(|diff| *diff <= Diff::Unknown)
    }

    /// Whether the patch ends an error at this instance.
    pub fn ends_error_at(&self, address: &InstanceAddress) -> bool {
        let fails =
            |planned: &PlanResult| planned.errors.iter().any(|error| error.address.as_ref() == Some(address));
        fails(self.current) && !fails(self.patched)
    }
}
