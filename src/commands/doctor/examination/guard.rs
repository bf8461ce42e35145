//! Keeping out of a patch the findings that the plans speak against, or cannot speak for.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use crate::address::{InstanceAddress, ObjectAddress};
use crate::commands::repair::{Decision, Inputs, Reviewer};
use crate::evidence::Need;
use crate::migration::Migration;
use crate::model::{Consent, Finding, InputUse, NotPatched, NotPatchedReason, Verdict};
use crate::proof::{Ground, PlanResult, Rejection};

/// The findings that must stay out of the patch, by their migration and their address, each with the reason as the report
/// has it.
#[derive(Default)]
pub struct Blocked(HashMap<(String, ObjectAddress), (Ground, String)>);

impl Blocked {
    /// Blocks those of `findings` that a rejection blames.
    pub fn add(&mut self, findings: &[Finding], rejection: &Rejection, catalogue: &[Migration]) {
        let Rejection { ground, why, culprits, .. } = rejection;
        for finding in culprits.iter().map(|culprit| &findings[*culprit]) {
            // `apply` has neither a plan nor schemas, unless it is given them.
            let is_found_by_apply = |migration: &Migration| {
                migration.about.id == finding.origin.name()
                    && migration.requirement.as_ref().is_none_or(|needs| needs.need == Need::Configuration)
            };
            let why = match ground {
                Ground::Disproved => format!("the plan blocks it: {why}"),
                _ if catalogue.iter().any(is_found_by_apply) => {
                    format!("nothing is proven: {why}. `tfstate-fix apply` patches without a proof")
                }
                _ => format!("nothing is proven: {why}"),
            };
            self.0.entry((finding.origin.name().into(), finding.address.clone())).or_insert((*ground, why));
        }
    }

    pub fn get(&self, finding: &Finding) -> Option<&(Ground, String)> {
        self.0.get(&(finding.origin.name().into(), finding.address.clone()))
    }
}

/// The [`Reviewer`] that holds blocked findings back, and passes the rest to another reviewer.
pub struct Guard<'g> {
    pub reviewer: &'g mut dyn Reviewer,
    pub blocked: &'g Blocked,
    /// Why no finding at all may be patched.
    pub closed: Option<&'g str>,
    /// The user's own plan, where that can be made.
    pub user_plan: Option<Arc<PlanResult>>,
    /// The values of `--agree`.
    pub agreed: &'g [String],
}

const UNCHECKED_MOVE: &str = "only the private copy shows this, since your own plan fails before it gets here. Run \
                              `tfstate-fix doctor` again once that plan works";

impl Guard<'_> {
    /// Whether a finding moves an object on the word of the copy alone. A file that the copy lacks can make up a rename
    /// or a shift, and the copy would then prove it too.
    fn is_unchecked_move(&self, finding: &Finding) -> bool {
        let Some(plan) = &self.user_plan else { return false };
        let is_unchecked = |(from, to): (&InstanceAddress, &InstanceAddress)| {
            from.resource.type_name == to.resource.type_name && plan.stops_before(from)
        };
        finding.verdict() == Verdict::Suspected
            && finding.moves().into_iter().any(is_unchecked)
            && !self.agreed.contains(&finding.name())
    }
}

impl Reviewer for Guard<'_> {
    fn inputs(&self) -> &Inputs {
        self.reviewer.inputs()
    }

    fn consent(&self) -> &Consent {
        self.reviewer.consent()
    }

    fn introduce(&mut self, findings: &[&Finding]) -> Result<()> {
        let is_free = |finding: &&Finding| self.closed.is_none() && self.blocked.get(finding).is_none();
        self.reviewer.introduce(&Vec::from_iter(findings.iter().copied().filter(is_free)))
    }

    fn review(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision> {
        let obstacle = self.blocked.get(finding).map(|(_, why)| why.as_str());
        let obstacle = obstacle.or(self.is_unchecked_move(finding).then_some(UNCHECKED_MOVE));
        let decision =
            if obstacle.is_some() { Decision::Patch } else { self.reviewer.review(finding, uses)? };
        Ok(match (obstacle.or(self.closed), decision) {
            (Some(why), Decision::Patch) => Decision::Leave(NotPatched::new(NotPatchedReason::Held, why)),
            (_, decision) => decision,
        })
    }
}
