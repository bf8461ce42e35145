//! Proving a patch with real plans: of the state as it is and as it would be, without and with a refresh.

mod comparison;
mod copy_paths;
mod intents;
mod plan_check;
mod planned;
mod proving;
mod summary;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
pub use comparison::{Comparison, Harm, is_same_error};
pub use copy_paths::PathEffects;
use intents::Intents;
pub use intents::verified as verified_intent;
pub use plan_check::check_plan;
pub use planned::{Planned, shown_error, shown_errors};
use summary::PlanSummary;

use crate::model::{Diff, Intent, Proof, Verdict, Verified};
use crate::plan::Finding;
use crate::redact::KnownSecrets;
use crate::terraform::PlanRunner;

/// How many causes a message lists.
const SHOWN: usize = 8;

/// The four plans that show what a patch does.
pub struct Verification {
    /// Of the current and the patched state without a refresh, and then of both with one.
    plans: [Arc<Planned>; 4],
}

impl Verification {
    /// `refreshed` is the plan of the current state with a refresh, if the run has made that already.
    pub fn run(
        runner: &PlanRunner,
        [current, patched]: [&str; 2],
        refreshed: Option<Arc<Planned>>,
        announce: impl Fn(&str),
    ) -> Result<Self> {
        let plan = |which, state, refresh| {
            announce(&format!("{} plan -refresh={refresh}, on the {which} state", runner.name()));
            Planned::run(runner, state, refresh, PathEffects::Kept).map(Arc::new)
        };
        let plans = [
            plan("current", current, false)?,
            plan("patched", patched, false)?,
            refreshed.map_or_else(|| plan("current", current, true), Ok)?,
            plan("patched", patched, true)?,
        ];
        Ok(Verification { plans })
    }

    /// Without a refresh, and with one.
    fn pairs(&self) -> [Comparison<'_>; 2] {
        [0, 2].map(|first| Comparison { current: &self.plans[first], patched: &self.plans[first + 1] })
    }

    /// Records in each patched finding what the plans show there.
    pub fn judge(&self, findings: &mut [Finding]) {
        let pairs = self.pairs();
        pairs[1].confirm(findings);
        for finding in findings.iter_mut().filter(|finding| finding.is_in_patch()) {
            finding.verified =
                finding.intent.as_ref().map(|intent| intents::verified(finding, intent, pairs));
        }
        for finding in
            findings.iter_mut().filter(|finding| finding.is_in_patch() && !finding.expectations.is_empty())
        {
            let Finding { address, expectations, secrets, .. } = &*finding;
            let patched = pairs.iter().filter_map(|pair| pair.patched.whole());
            let edited = Vec::from_iter(patched.clone().flat_map(|summary| summary.changes_of(finding)));
            let addresses = |is_replaced: bool| {
                let lost = edited.iter().filter(|planned| {
                    planned.change.does("delete") && planned.change.replaces() == is_replaced
                });
                let masked = lost.map(|planned| secrets.mask_keys(&planned.address.to_string()));
                Vec::from_iter(BTreeSet::from_iter(masked))
            };
            let (destroyed, replaced) = (addresses(false), addresses(true));
            // A plan has no diff for what it destroys or leaves out, and that proves nothing.
            let is_compared = destroyed.is_empty()
                && (!edited.is_empty() || patched.clone().any(|summary| summary.covers(address)));
            let worst = |pair: &Comparison| {
                let worst = expectations.iter().map(|expectation| pair.diff(address, expectation)).max();
                match worst.filter(|worst| is_compared || *worst != Diff::None).unwrap_or(Diff::Unknown) {
                    Diff::Unknown
                        if pair.patched.whole().is_none() && pair.ends_error_at(&address.instance) =>
                    {
                        Diff::Gone
                    }
                    worst => worst,
                }
            };
            let (without_refresh, after_refresh) = (worst(&pairs[0]), worst(&pairs[1]));
            let has_reverted = |summary: &PlanSummary| {
                expectations.iter().any(|expectation| summary.has_reverted(address, expectation))
            };
            let returns = without_refresh <= Diff::Gone
                && (after_refresh == Diff::Remains || pairs[1].patched.whole().is_some_and(has_reverted));
            finding.verified = Some(Verified {
                without_refresh,
                after_refresh: if returns { Diff::Returns } else { after_refresh },
                destroyed,
                replaced,
                actions: None,
            });
        }
    }

    /// Fails if the patch must not be written, and otherwise gives what the user should know.
    pub fn check(&self, findings: &[Finding], secrets: &KnownSecrets) -> Result<Option<String>> {
        let pairs = self.pairs();
        let new_errors: Vec<_> = pairs.iter().flat_map(|pair| pair.new_errors(findings)).collect();
        ensure!(
            new_errors.is_empty(),
            "--verify blocks the write. With the patch, the plan fails:{}",
            shown_errors(new_errors, secrets)
        );

        // Where the plan of the current state fails, the other one is the best that there is to compare with.
        let fallback = pairs.iter().map(|pair| pair.current).find(|current| current.errors.is_empty());
        let harms = pairs.iter().flat_map(|pair| {
            let current = fallback.filter(|_| !pair.current.errors.is_empty()).unwrap_or(pair.current);
            Comparison { current, ..*pair }.harms(findings, &|_| true)
        });
        let harms = Vec::from_iter(harms.map(|harm| harm.text));
        let doubt = if fallback.is_none() {
            ", and without it the plan fails, so there is none to compare with"
        } else {
            ""
        };
        ensure!(
            harms.is_empty(),
            "--verify blocks the write. With the patch, the plan does harm{doubt}:{}",
            list(harms)
        );

        let remaining = |pair: &Comparison| shown_errors(&pair.patched.errors, secrets);
        let has_progress = pairs.iter().any(|pair| !pair.removed_errors(findings).is_empty());
        match Vec::from_iter(pairs.iter().filter(|pair| !pair.patched.errors.is_empty()))[..] {
            [] => Ok(None),
            [.., last] if has_progress => Ok(Some(format!(
                "--verify: the patch removes an error, and the plan still fails:{}",
                remaining(last)
            ))),
            [only] => Ok(Some(format!(
                "--verify proves only part: one of its plans fails with and without the patch:{}",
                remaining(only)
            ))),
            [first, ..] => bail!(
                "--verify proves nothing, and so blocks the write. The plan fails with and without the patch:{}\n\
                 Check that `init` has run, and pass what the plan needs with --verify-arg",
                remaining(first)
            ),
        }
    }

    /// Fails if a plan leaves a patched resource out, or has a new cause to replace one that it replaces anyway.
    /// Otherwise it says which patches do not help.
    pub fn check_findings(&self, findings: &[Finding]) -> Result<Vec<String>> {
        let pairs = self.pairs();
        let is_reached =
            |address| pairs.iter().any(|pair| pair.patched.reaches(address) || pair.ends_error_at(address));
        let intents = Intents::of(findings);
        if let Some(address) = intents.filled().find(|address| !is_reached(*address)) {
            bail!("--verify proves nothing, and so blocks the write: the plan leaves {address} out");
        }
        for finding in findings.iter().filter(|finding| finding.is_in_patch()) {
            let (id, address) = (finding.origin.name(), &finding.address);
            ensure!(
                finding.proof() != Proof::Pending || finding.verdict() == Verdict::Confirmed,
                "--verify blocks the write: the plans do not prove that {id} helps {address}. `--skip {id}` \
                 leaves it out"
            );
            let failing = finding.retyped().into_iter().find(|to| pairs[1].patched.failing().contains(to));
            ensure!(
                failing.is_none(),
                "--verify blocks the write. Under its new type, the plan fails at {address}"
            );
        }
        let mut warnings = Vec::new();
        let patched = findings.iter().filter(|finding| finding.is_in_patch());
        for (address, expectation) in
            patched.flat_map(|finding| finding.expectations.iter().map(|each| (&finding.address, each)))
        {
            ensure!(
                !pairs.iter().any(|pair| pair.is_new_cause(address, expectation)),
                "--verify blocks the write. With the patch, the plan has one more cause to replace {address}"
            );
            let is_covered = || {
                pairs.iter().filter_map(|pair| pair.patched.whole()).any(|patched| patched.covers(address))
            };
            ensure!(
                expectation.path.in_fields().is_some() || is_covered() || is_reached(&address.instance),
                "--verify proves nothing, and so blocks the write: the plan leaves {address} out"
            );
        }
        for Finding { address, verified, intent, .. } in findings {
            let Some(verified) = verified else { continue };
            let mut problems = Vec::from_iter(verified.losses());
            if problems.is_empty() && verified.without_refresh >= Diff::Remains {
                match intent {
                    None => problems.push(format!("{address} has a diff where it was patched")),
                    Some(Intent::Remove) => problems.push(format!("the plan creates {address} again")),
                    Some(_) => {}
                }
            }
            warnings.extend(problems.iter().map(|problem| format!("--verify: with the patch, {problem}")));
        }
        warnings.dedup();
        Ok(warnings)
    }
}

fn list(mut items: Vec<String>) -> String {
    items.sort();
    items.dedup();
    let more = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    items.into_iter().take(SHOWN).chain(more).map(|item| format!("\n  {item}")).collect()
}
