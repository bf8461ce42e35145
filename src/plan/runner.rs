//! Having the reviewer decide on what a migration found, and recording that in the plan.

use anyhow::Result;

use super::detect::Detected;
use super::findings::Candidate;
use super::{Context, Decision, Plan, Reviewer, findings};
use crate::json::Lines;
use crate::migration::Migration;
use crate::redact::KnownSecrets;
use crate::report::{Ignored, NotPatched, NotPatchedReason, Outcome, RuledOut};
use crate::state::{Address, AddressPattern, Refusal, State};
use crate::team::Ignore;

pub struct MigrationRunner<'a> {
    pub state: &'a State<'a>,
    pub context: &'a Context<'a>,
    pub reviewer: &'a mut dyn Reviewer,
    pub plan: &'a mut Plan,
    pub secrets: KnownSecrets,
    pub lines: Lines<'a>,
}

#[derive(Default)]
pub struct Reviewed {
    pub chosen: Vec<Candidate>,
    /// How many matches stay as they are.
    pub left: usize,
    pub secrets: Option<KnownSecrets>,
}

impl<'a> MigrationRunner<'a> {
    pub fn new(
        state: &'a State,
        context: &'a Context,
        reviewer: &'a mut dyn Reviewer,
        plan: &'a mut Plan,
    ) -> Self {
        MigrationRunner {
            state,
            context,
            reviewer,
            plan,
            secrets: KnownSecrets::of(state),
            lines: Lines::new(state.text),
        }
    }

    pub fn ignore(&self, migration: &Migration, address: &Address) -> Option<&'a Ignore> {
        self.context.ignores?.find(&migration.about.id, self.state, &address.instance)
    }

    /// Whether the run's targets and the migration's own both cover an address.
    pub fn takes_address(&self, migration: &Migration, address: impl Fn() -> String) -> bool {
        let covers = |targets: &[AddressPattern]| {
            targets.is_empty() || {
                let address = address();
                targets.iter().any(|target| target.covers(self.state, &address))
            }
        };
        covers(self.context.targets) && covers(&migration.selector.addresses)
    }

    /// `detect` runs again whenever the reviewer has new inputs. `try_out` fails with a [`Refusal`] for a patch
    /// that the state cannot hold, so that nobody is offered one.
    pub fn review(
        &mut self,
        migration: &Migration,
        detect: impl Fn(&Self) -> Result<Detected>,
        try_out: impl Fn(&Candidate) -> Result<()>,
    ) -> Result<Reviewed> {
        'detecting: loop {
            let Detected { matches, ruled_out, secrets } = detect(self)?;
            let (mut reviewed_set, mut reviewed, mut ignored) =
                (Reviewed { secrets, ..Reviewed::default() }, Vec::new(), Vec::new());
            for mut candidate in findings::group(matches, migration, &self.lines) {
                if let Some(ignore) = self.ignore(migration, &candidate.finding.address) {
                    let (reason, expires) = (ignore.reason.clone(), ignore.expires);
                    ignored.push(Ignored {
                        migration: candidate.finding.migration,
                        address: self.secrets.mask_address(&candidate.finding.address),
                        reason,
                        expires,
                    });
                    reviewed_set.left += candidate.matches;
                    continue;
                }
                if candidate.finding.left.is_none()
                    && let Err(error) = try_out(&candidate)
                {
                    candidate
                        .finding
                        .leave(NotPatched::new(NotPatchedReason::Held, error.downcast::<Refusal>()?));
                }
                candidate.finding.mask_keys(&self.secrets);
                match self.reviewer.review(&candidate.finding, &candidate.uses)? {
                    Decision::Reconsider => continue 'detecting,
                    Decision::Leave(left) if candidate.finding.left.is_none() => {
                        candidate.finding.leave(left)
                    }
                    _ => {}
                }
                reviewed.push(candidate);
            }
            let ruled_out = ruled_out.into_iter().map(|(address, because)| RuledOut {
                migration: migration.about.id.clone(),
                address: self.secrets.mask_address(&address),
                because,
            });
            self.plan.ruled_out.extend(ruled_out);
            self.plan.ignored.extend(ignored);
            reviewed.into_iter().for_each(|candidate| self.record(candidate, &mut reviewed_set));
            return Ok(reviewed_set);
        }
    }

    fn record(&mut self, mut candidate: Candidate, reviewed_set: &mut Reviewed) {
        let (finding, number) = (&candidate.finding, self.plan.findings.len());
        self.plan.findings.push(finding.clone());
        if finding.left.as_ref().is_none_or(|left| left.reason != NotPatchedReason::Declined) {
            self.plan.input_uses.append(&mut candidate.uses);
        }
        if finding.outcome == Outcome::Planned && finding.has_all_inputs() {
            self.plan.expectations.extend(
                candidate.repair.expectations.drain(..).map(|expectation| expectation.of_finding(number)),
            );
            reviewed_set.chosen.push(candidate);
        } else {
            reviewed_set.left += candidate.matches;
        }
    }
}
