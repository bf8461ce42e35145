//! Proving a patch with real plans: of the state as it is and as it would be, without and with a refresh.

mod intents;
mod plan_check;
mod summary;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use intents::Intents;
pub use plan_check::check_plan;
use summary::PlanSummary;

use crate::address::ObjectAddress;
use crate::base::clip;
use crate::evidence::ResourceChange;
use crate::model::{Diff, Intent, Verified};
use crate::plan::{Expectation, Finding};
use crate::redact::{KnownSecrets, looks_secret};
use crate::terraform::{PlanOutput, PlanRunner};

/// How many causes a message lists.
const SHOWN: usize = 8;

/// A plan, or the first line of each of its errors.
type Planned = Result<PlanSummary, Vec<String>>;

/// Two plans that differ only in the patch.
struct BeforeAfter {
    current: Planned,
    patched: Planned,
}

/// The four plans that show what a patch does.
pub struct Verification {
    without_refresh: BeforeAfter,
    with_refresh: BeforeAfter,
}

fn run_plan(planner: &PlanRunner, state: &str, refresh: bool) -> Result<Planned> {
    Ok(match planner.plan(state, refresh)? {
        PlanOutput::Json(json) => Ok(PlanSummary::from_json(&json)?),
        PlanOutput::Text(text) => Ok(PlanSummary::from_text(&text)?),
        PlanOutput::Errors(errors) => Err(errors),
    })
}

/// The errors of a program as a list, without any secret.
pub fn shown_errors<'e>(errors: impl IntoIterator<Item = &'e String>, secrets: &KnownSecrets) -> String {
    let shown = |error: &String| match secrets.scrub(&secrets.mask_keys(error)) {
        error if looks_secret(&error) => "(an error that may hold a secret)".into(),
        error => clip(&error, 300),
    };
    list(errors.into_iter().map(shown).collect())
}

impl Verification {
    pub fn run(planner: &PlanRunner, current: &str, patched: &str, announce: impl Fn(&str)) -> Result<Self> {
        let pair = |refresh| -> Result<BeforeAfter> {
            let plan = |which, state| {
                announce(&format!("{} plan -refresh={refresh}, on the {which} state", planner.name()));
                run_plan(planner, state, refresh)
            };
            Ok(BeforeAfter { current: plan("current", current)?, patched: plan("patched", patched)? })
        };
        Ok(Verification { without_refresh: pair(false)?, with_refresh: pair(true)? })
    }

    /// Records in each patched finding what the plans show there.
    pub fn judge(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|finding| finding.is_in_patch()) {
            let pairs = [&self.without_refresh, &self.with_refresh];
            finding.verified =
                finding.intent.as_ref().map(|intent| intents::verified(finding, intent, pairs));
        }
        for finding in
            findings.iter_mut().filter(|finding| finding.is_in_patch() && !finding.expectations.is_empty())
        {
            let Finding { address, expectations, secrets, .. } = &*finding;
            let patched =
                [&self.without_refresh, &self.with_refresh].into_iter().flat_map(|pair| &pair.patched);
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
            let worst = |pair: &BeforeAfter| {
                let worst = expectations.iter().map(|expectation| pair.diff(address, expectation)).max();
                worst.filter(|worst| is_compared || *worst != Diff::None).unwrap_or(Diff::Unknown)
            };
            let (without_refresh, after_refresh) = (worst(&self.without_refresh), worst(&self.with_refresh));
            let has_reverted = |summary: &PlanSummary| {
                expectations.iter().any(|expectation| summary.has_reverted(address, expectation))
            };
            let returns = without_refresh <= Diff::Gone
                && (after_refresh == Diff::Remains
                    || self.with_refresh.patched.as_ref().is_ok_and(has_reverted));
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
        let pairs = [&self.without_refresh, &self.with_refresh];
        let (errors, intents) = (|errors: Vec<&String>| shown_errors(errors, secrets), Intents::of(findings));
        let new_errors: Vec<_> = pairs.iter().flat_map(|pair| pair.new_errors()).collect();
        ensure!(
            new_errors.is_empty(),
            "--verify blocks the write. With the patch, the plan fails:{}",
            errors(new_errors)
        );

        // Where the plan of the current state fails, the other one is the best that there is to compare with.
        let fallback = pairs.iter().find_map(|pair| pair.current.as_ref().ok());
        let mut harm = Vec::new();
        for pair in pairs {
            let current = pair.current.as_ref().ok().or(fallback);
            let changes = pair.patched.iter().flat_map(|patched| &patched.plan.changes);
            harm.extend(
                changes.filter_map(|planned| {
                    intents.harm(planned).unwrap_or_else(|| new_harm(planned, current))
                }),
            );
        }
        let doubt = if fallback.is_none() {
            ", and without it the plan fails, so there is none to compare with"
        } else {
            ""
        };
        ensure!(
            harm.is_empty(),
            "--verify blocks the write. With the patch, the plan does harm{doubt}:{}",
            list(harm)
        );

        match pairs.map(|pair| pair.patched.as_ref().err()) {
            [None, None] => Ok(None),
            [Some(first), Some(_)] => bail!(
                "--verify proves nothing, and so blocks the write. The plan fails with and without the patch:{}\n\
                 Check that `init` has run, and pass what the plan needs with --verify-arg",
                errors(first.iter().collect())
            ),
            [Some(only), None] | [None, Some(only)] => Ok(Some(format!(
                "--verify proves only part: one of its plans fails with and without the patch:{}",
                errors(only.iter().collect())
            ))),
        }
    }

    /// Fails if a plan leaves a patched resource out, or has a new cause to replace one that it replaces anyway.
    /// Otherwise it says which patches do not help.
    pub fn check_findings(&self, findings: &[Finding]) -> Result<Vec<String>> {
        let pairs = [&self.without_refresh, &self.with_refresh];
        if let Some(address) =
            Intents::of(findings).left_out(&Vec::from_iter(pairs.iter().flat_map(|pair| &pair.patched)))
        {
            bail!("--verify proves nothing, and so blocks the write: the plan leaves {address} out");
        }
        let mut warnings = Vec::new();
        let patched = findings.iter().filter(|finding| finding.is_in_patch());
        for (address, expectation) in
            patched.flat_map(|finding| finding.expectations.iter().map(|each| (&finding.address, each)))
        {
            let is_replaced =
                |pair: &&BeforeAfter| pair.patched.as_ref().is_ok_and(|patched| patched.replaces(address));
            ensure!(
                !pairs.into_iter().filter(is_replaced).any(|pair| pair.is_new_cause(address, expectation)),
                "--verify blocks the write. With the patch, the plan has one more cause to replace {address}"
            );
            ensure!(
                expectation.path.in_fields().is_some()
                    || pairs.iter().flat_map(|pair| &pair.patched).any(|patched| patched.covers(address)),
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

impl BeforeAfter {
    fn is_new_cause(&self, address: &ObjectAddress, expectation: &Expectation) -> bool {
        self.diff(address, expectation) == Diff::New
            && self.patched.as_ref().is_ok_and(|patched| patched.has_cause_at(address, expectation))
    }

    fn diff(&self, address: &ObjectAddress, expectation: &Expectation) -> Diff {
        let has_diff = |planned: &Planned| planned.as_ref().ok()?.has_diff(address, expectation);
        Diff::between(has_diff(&self.current), has_diff(&self.patched))
    }

    /// Request ids and times make each run's error differ in its words with digits.
    fn new_errors(&self) -> Vec<&String> {
        let gist = |error: &String| -> String {
            error.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect()
        };
        let old: Vec<String> = self.current.as_ref().err().into_iter().flatten().map(gist).collect();
        self.patched
            .as_ref()
            .err()
            .into_iter()
            .flatten()
            .filter(|error| !old.contains(&gist(error)))
            .collect()
    }
}

/// A replacement, destroy or second creation that the plan of the current state does not have, or has for
/// fewer reasons.
fn new_harm(planned: &ResourceChange, current: Option<&PlanSummary>) -> Option<String> {
    let ResourceChange { address, change, action_reason, .. } = planned;
    let before =
        current.and_then(|current| current.plan.change(&planned.origin)).map(|before| &before.change);
    if !change.does("delete") && !change.replaces() {
        // The refresh no longer finds the object, as with a wrong id.
        let is_lost =
            change.does("create") && current.is_some() && before.is_none_or(|before| !before.does("create"));
        return is_lost.then(|| format!("{address} is created a second time"));
    }
    let old_reasons = before.map(|before| before.replace_paths()).unwrap_or_default();
    let mut reasons = change.replace_paths();
    reasons.retain(|path| !old_reasons.iter().any(|old| old.overlaps(path)));
    let is_known = match current {
        Some(_) => before.is_some_and(|before| before.actions == change.actions) && reasons.is_empty(),
        // No value in a state decides these.
        None => {
            address.deposed.is_some()
                || action_reason.starts_with("delete_because")
                || action_reason.ends_with("_tainted")
        }
    };
    // Only the attribute is named, since a key within it may be a secret.
    let names: Vec<String> = reasons
        .iter()
        .map(|path| crate::json::Path(path.0.iter().take(1).cloned().collect()).to_string())
        .collect();
    let cause = if names.is_empty() { String::new() } else { format!(", because of {}", names.join(", ")) };
    (!is_known)
        .then(|| format!("{address} is {}{cause}", if change.replaces() { "replaced" } else { "destroyed" }))
}

fn list(mut items: Vec<String>) -> String {
    items.sort();
    items.dedup();
    let more = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    items.into_iter().take(SHOWN).chain(more).map(|item| format!("\n  {item}")).collect()
}
