//! Having the reviewer decide on what an inquiry has found.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::{Examination, Guard};
use crate::commands::doctor::inquiry::{Found, Inquiry, draft_of};
use crate::commands::repair::{Decision, Reviewer};
use crate::json::Lines;
use crate::migration::DoctorCheck;
use crate::model::{Finding, Proposal};
use crate::proof::PlanResult;
use crate::state::State;

impl Examination<'_, '_> {
    /// Runs the checks of `doctor` on a state in which the migrations have left only the findings `left`. Gives their
    /// findings with the patch of the chosen ones, and all else that they have learnt.
    pub(super) fn inquire(
        &self,
        state: &State,
        planned: Arc<PlanResult>,
        left: &[Finding],
        guard: &mut Guard,
    ) -> Result<(Proposal, Found)> {
        let is_alarming = planned
            .believed()
            .is_some_and(|plan| plan.changes.iter().any(|each| !each.change.keeps_object()));
        if !is_alarming && planned.errors.is_empty() && self.sources.log.is_none() {
            return Ok(Default::default());
        }
        let Examination { maker, prover, context, sources, .. } = *self;
        let secrets = match planned.as_evidence() {
            Some(plan) => self.stored_secrets(state).with(plan.sensitive_values()),
            None => self.secrets(state),
        };
        let inquiry = Inquiry {
            maker,
            prover,
            context,
            sources,
            state,
            secrets: secrets.clone(),
            left,
            planned,
            found: Found::default(),
        };
        let (found, mut proposal) = (inquiry.run()?, Proposal::default());
        let (mut candidates, lines) = (Vec::new(), Lines::new(state.text));
        let offsets =
            HashMap::<_, _>::from_iter(state.instances().map(|(_, entry)| (entry.address(), entry.offset())));
        for lead in &found.leads {
            let (mut finding, id) = (lead.finding(&secrets), &lead.check.about().id);
            if let Some(ignore) = context.ignores.and_then(|ignores| ignores.find(id, &lead.address)) {
                proposal.ignored.push(ignore.record(id, finding.masked_address()));
                continue;
            }
            finding.line = offsets.get(&lead.address).map_or(1, |offset| lines.of(*offset));
            candidates.push((lead, finding));
        }
        let is_import = |finding: &&Finding| DoctorCheck::of(finding) == Some(DoctorCheck::ExistingObject);
        guard.introduce(&Vec::from_iter(candidates.iter().map(|(_, finding)| finding).filter(is_import)))?;
        let mut chosen = Vec::new();
        for (lead, mut finding) in candidates {
            match guard.review(&finding, &[])? {
                Decision::Leave(why) => finding.leave(why),
                Decision::Patch | Decision::Reconsider => chosen.push(lead),
            }
            proposal.add(finding)?;
        }
        if !chosen.is_empty() {
            proposal.patch.finish(state, &draft_of(state, &chosen)?)?;
        }
        Ok((proposal, found))
    }
}
