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
    pub fn add(
        &mut self,
        finding: &Finding,
        Rejection { ground, why, .. }: &Rejection,
        catalogue: &[Migration],
    ) {
        // `apply` has neither a plan nor schemas, unless it is given them.
        let is_found_by_apply = |own: &Migration| {
            own.about.id == finding.origin.name()
                && own.requirement.as_ref().is_none_or(|own| own.need == Need::Configuration)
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

    pub fn get(&self, finding: &Finding) -> Option<&(Ground, String)> {
        self.0.get(&(finding.origin.name().into(), finding.address.clone()))
    }
}

/// The [`Reviewer`] that keeps blocked findings from another.
pub struct Guard<'g> {
    pub reviewer: &'g mut dyn Reviewer,
    pub blocked: &'g Blocked,
    /// Why no finding at all may be patched.
    pub closed: Option<&'g str>,
    /// The user's own plan, where that can be made.
    pub own_plan: Option<Arc<PlanResult>>,
    /// The values of `--agree`.
    pub agreed: &'g [String],
}

const UNCHECKED_MOVE: &str = "only the private copy shows this, since your own plan fails before it gets here. Run \
                              `tfstate-fix doctor` again once that plan works";

impl Guard<'_> {
    /// Whether a finding moves an object on the word of the copy alone. A file that the copy lacks can make up a rename
    /// or a shift, and the copy would then prove it too.
    fn is_unchecked_move(&self, finding: &Finding) -> bool {
        let is_unchecked = |own: &Arc<PlanResult>| {
            let has_type = |(from, to): &(&InstanceAddress, &InstanceAddress)| {
                from.resource.type_name == to.resource.type_name
            };
            finding.moves().iter().filter(|own| has_type(own)).any(|(from, _)| own.stops_before(from))
        };
        finding.verdict() == Verdict::Suspected
            && self.own_plan.as_ref().is_some_and(is_unchecked)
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

    fn review(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision> {
        let own = self.blocked.get(finding).map(|(_, why)| why.as_str());
        let own = own.or(self.is_unchecked_move(finding).then_some(UNCHECKED_MOVE));
        let decision = if own.is_some() { Decision::Patch } else { self.reviewer.review(finding, uses)? };
        Ok(match (own.or(self.closed), decision) {
            (Some(why), Decision::Patch) => Decision::Leave(NotPatched::new(NotPatchedReason::Held, why)),
            (_, decision) => decision,
        })
    }
}
