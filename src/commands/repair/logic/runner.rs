//! Having the reviewer decide on what a migration found, and recording that in the proposal.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::Result;

use super::detect::Detected;
use super::fix::ProposedFix;
use super::group::{Candidate, group};
use super::{Claims, Decision, MigrationContext, Reviewer};
use crate::address::{AddressPattern, ObjectAddress, ResourceAddress};
use crate::commands::edit::InstanceDraft;
use crate::json::Lines;
use crate::migration::{Ignore, Migration};
use crate::model::{NotPatched, NotPatchedReason, Proposal, RuledOut};
use crate::redact::KnownSecrets;
use crate::state::{Instance, Refusal, State};

/// A run of migrations on one version of a state.
pub struct MigrationRunner<'a> {
    pub state: &'a State<'a>,
    pub context: &'a MigrationContext<'a>,
    pub reviewer: &'a mut dyn Reviewer,
    pub proposal: &'a mut Proposal,
    pub lines: Lines<'a>,
    pub claims: Claims,
    /// The resources that the state lists twice with different providers, once they are asked for.
    pub ambiguous: OnceCell<HashSet<ResourceAddress>>,
}

/// What the reviewer decided about the matches of one migration.
#[derive(Default)]
pub struct Reviewed {
    pub chosen: Vec<ProposedFix>,
    /// How many matches stay as they are.
    pub left: usize,
    pub secrets: Option<KnownSecrets>,
}

impl<'a> MigrationRunner<'a> {
    pub fn new(
        state: &'a State,
        context: &'a MigrationContext,
        reviewer: &'a mut dyn Reviewer,
        proposal: &'a mut Proposal,
    ) -> Self {
        MigrationRunner {
            state,
            context,
            reviewer,
            claims: Claims::of(&proposal.findings),
            proposal,
            lines: Lines::new(state.text),
            ambiguous: OnceCell::new(),
        }
    }

    pub fn secrets(&self) -> KnownSecrets {
        KnownSecrets::of(self.state)
    }

    pub fn decoded<'i>(&self, instance: Instance<'i>) -> Result<InstanceDraft<'i>>
    where
        'a: 'i,
    {
        InstanceDraft::new(self.state, instance, self.context.evidence, &KnownSecrets::default())
    }

    pub fn ignore(&self, migration: &Migration, address: &ObjectAddress) -> Option<&'a Ignore> {
        self.context.ignores?.find(&migration.about.id, address)
    }

    /// Whether the run's targets and the migration's own both cover an address.
    pub fn takes_address(&self, migration: &Migration, address: impl Fn() -> ObjectAddress) -> bool {
        let covers = |targets: &[AddressPattern]| {
            targets.is_empty() || {
                let address = address().instance.to_string();
                targets.iter().any(|target| target.covers(&address))
            }
        };
        covers(self.context.targets) && covers(&migration.selector.addresses)
    }

    /// Whether a migration takes an object by its type, its provider and its address.
    pub fn takes(&self, migration: &Migration, object: Instance) -> bool {
        migration.selector.takes_resource(object.resource)
            && migration.selector.takes_provider(object.provider())
            && self.takes_address(migration, || object.address())
    }

    /// Has the reviewer decide on each finding. `detect` runs again whenever the reviewer has new inputs. `try_out`
    /// fails with a [`Refusal`] for a patch that the state cannot hold, so that nobody is offered one.
    pub fn review(
        &mut self,
        migration: &Migration,
        detect: impl Fn(&Self) -> Result<Detected>,
        try_out: impl Fn(&Candidate) -> Result<()>,
    ) -> Result<Reviewed> {
        'detecting: loop {
            let Detected { mut matches, ruled_out, secrets } = detect(self)?;
            matches
                .retain(|found| !self.claims.keep_from(migration, &found.address, self.context.migrations));
            let mut result = Reviewed { secrets, ..Reviewed::default() };
            let (mut candidates, mut ignored, id) = (Vec::new(), Vec::new(), &migration.about.id);
            for mut candidate in group(matches, migration, self.context, (self.state, &self.lines)) {
                if let Some(ignore) = self.ignore(migration, &candidate.finding.address) {
                    ignored.push(ignore.record(id, candidate.finding.masked_address()));
                    result.left += candidate.matches;
                    continue;
                }
                if candidate.finding.not_patched.is_none()
                    && let Err(error) = try_out(&candidate)
                {
                    candidate
                        .finding
                        .leave(NotPatched::new(NotPatchedReason::Held, error.downcast::<Refusal>()?));
                }
                match self.reviewer.review(&candidate.finding, &candidate.uses)? {
                    Decision::Reconsider => continue 'detecting,
                    Decision::Leave(reason) => candidate.finding.leave(reason),
                    Decision::Patch => {}
                }
                candidates.push(candidate);
            }
            for (address, because) in ruled_out {
                let address = self.secrets().mask_address(&address);
                self.proposal.ruled_out.push(RuledOut { migration: id.clone(), address, because });
            }
            self.proposal.ignored.extend(ignored);
            for Candidate { finding, fix, uses, matches } in candidates {
                if !finding.is_left_as(NotPatchedReason::Declined) {
                    self.proposal.input_uses.extend(uses);
                }
                if finding.is_in_patch() {
                    result.chosen.push(fix);
                } else {
                    result.left += matches;
                }
                self.claims.add(&finding);
                self.proposal.add(finding)?;
            }
            return Ok(result);
        }
    }
}
