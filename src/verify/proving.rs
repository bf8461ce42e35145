//! Confirming a finding whose only doubt was that no real provider had shown its patch to work.

use super::Comparison;
use crate::address::{InstanceAddress, ObjectAddress};
use crate::model::{Diff, Intent, Proof, Verdict};
use crate::plan::Finding;

impl Comparison<'_> {
    /// Whether the refreshed plans show trouble with the object before the patch, and none after it.
    pub fn proves(&self, finding: &Finding) -> bool {
        let (own, Comparison { current, patched }) = (&finding.address, self);
        let loses = |planned: &super::Planned, address: &ObjectAddress| {
            let change = planned.summary.as_ref().and_then(|summary| summary.plan.change(address));
            change.is_some_and(|each| each.change.does("create") || each.change.does("delete"))
        };
        let diffs = Vec::from_iter(finding.expectations.iter().map(|each| self.diff(own, each)));
        let had_trouble = current.summary.is_none()
            || current.failing().contains(&own.instance)
            || loses(current, own)
            || diffs.contains(&Diff::Gone);
        let is_well = |address: &InstanceAddress| {
            let is_reached = match finding.intent {
                Some(Intent::Remove) => patched.summary.is_some(),
                _ => patched.reaches(address),
            };
            is_reached && !patched.failing().contains(address) && !loses(patched, &address.clone().into())
        };
        let moves = finding.moves();
        let is_mended =
            if moves.is_empty() { is_well(&own.instance) } else { moves.iter().all(|(_, to)| is_well(to)) };
        had_trouble && is_mended && diffs.iter().all(|diff| *diff <= Diff::Unknown)
    }

    /// Confirms each patched finding that waits for these plans, if they prove it.
    pub fn confirm(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|own| own.is_in_patch() && own.proof() == Proof::Pending) {
            if self.proves(finding)
                && let Some(diagnosis) = &mut finding.diagnosis
            {
                diagnosis.verdict = Verdict::Confirmed;
                diagnosis.because = "real plans in this directory prove the patch".into();
            }
        }
    }
}
