//! What the plans of a trial show at each finding, as the report has it.

use std::collections::BTreeSet;

use super::edits::Edited;
use super::intents::{is_loss, verb};
use super::plan_pair::PlanPair;
use super::summary::PlanSummary;
use super::{PlanResult, Trial, shown_errors};
use crate::base::distinct;
use crate::evidence::{PlanJson, ResourceChange};
use crate::model::{Diff, Finding, Intent, Proof, Verdict, Verified};
use crate::redact::KnownSecrets;

/// What the plans of the patched state do to the objects that a finding edits.
fn changes_of<'p>(
    edited: &Edited,
    summaries: impl Iterator<Item = &'p PlanSummary>,
) -> Vec<&'p ResourceChange> {
    let moved = |summary: &'p PlanSummary| {
        if edited.after == edited.finding.address { None } else { summary.plan.change(&edited.after) }
    };
    summaries
        .flat_map(|summary| summary.changes_of(edited.finding).into_iter().chain(moved(summary)))
        .collect()
}

/// The worst that the plans show at the values of a finding: without a refresh, and with one.
pub(super) fn diffs(edited: &Edited, trial: &Trial) -> [Diff; 2] {
    let (expectations, whole) =
        (&edited.finding.expectations, trial.pairs().filter_map(|pair| pair.patched.whole()));
    let changes = changes_of(edited, whole.clone());
    // A plan has no diff for what it destroys or leaves out, and that proves nothing.
    let is_compared =
        !changes.iter().any(|planned| planned.change.loses_object() && !planned.change.replaces())
            && (!changes.is_empty() || whole.clone().any(|summary| summary.covers(&edited.after)));
    let worst = |pair: PlanPair| {
        let worst = expectations.iter().map(|expectation| pair.diff(edited, expectation)).max();
        let is_cured = pair.patched.whole().is_none() && pair.ends_error_at(&edited.before.instance);
        match worst.filter(|worst| is_compared || *worst != Diff::None).unwrap_or(Diff::Unknown) {
            Diff::Unknown if is_cured => Diff::Gone,
            worst => worst,
        }
    };
    let (without_refresh, after_refresh) = (trial.unrefreshed().map(worst), worst(trial.refreshed()));
    let has_reverted = trial.patched.whole().is_some_and(|summary| {
        expectations.iter().any(|expectation| summary.has_reverted(&edited.after, expectation))
    });
    let returns = match without_refresh {
        Some(diff) => diff <= Diff::Gone && (has_reverted || after_refresh == Diff::Remains),
        None => has_reverted,
    };
    [without_refresh.unwrap_or(Diff::Unknown), if returns { Diff::Returns } else { after_refresh }]
}

fn verified_edit(edited: &Edited, trial: &Trial) -> Verified {
    let changes = changes_of(edited, trial.pairs().filter_map(|pair| pair.patched.summary.as_ref()));
    let lost = |is_replaced: bool| {
        let lost = changes
            .iter()
            .filter(|planned| planned.change.does("delete") && planned.change.replaces() == is_replaced);
        Vec::from_iter(BTreeSet::from_iter(
            lost.map(|planned| edited.finding.secrets.mask_address(&planned.address).to_string()),
        ))
    };
    let ([without_refresh, after_refresh], destroyed, replaced) =
        (diffs(edited, trial), lost(false), lost(true));
    let does = |action| changes.iter().any(|planned| planned.change.does(action));
    let outcome = match () {
        _ if trial.patched.failing().contains(&edited.after.instance) => "still fails here",
        _ if !destroyed.is_empty() => "destroys it",
        _ if does("forget") => "forgets it",
        _ if !replaced.is_empty() => "still replaces it",
        _ if after_refresh == Diff::Returns => "has the old value again",
        _ if after_refresh >= Diff::Remains => "still has a diff at this value",
        _ if does("create") => "still creates it",
        _ if does("update") => "keeps it, and updates it in place",
        _ if !trial.patched.errors.is_empty() && changes.is_empty() => {
            "gets further, and still fails elsewhere"
        }
        _ => "has no change for it",
    };
    let had_no_diff = after_refresh == Diff::None && edited.finding.changes_values();
    let before = if had_no_diff { ". It had no diff at this value before, either" } else { "" };
    // With both pairs of plans, the two diffs say more.
    let has_both = trial.unrefreshed().is_some() && !edited.finding.expectations.is_empty();
    let actions = (!has_both).then(|| format!("with the patch, a refreshed plan {outcome}{before}"));
    Verified { without_refresh, after_refresh, destroyed, replaced, actions }
}

/// What the plans without and with a refresh do at the addresses of a finding that has this intent.
fn verified_intent(finding: &Finding, intent: &Intent, pairs: [Option<PlanPair>; 2]) -> Verified {
    let mut addresses = vec![finding.address.clone()];
    addresses.extend(finding.moves().into_iter().map(|(_, to)| to.clone().into()));
    if let Intent::Shift { spare, .. } = intent {
        addresses.retain(|address| Some(&address.instance) != spare.as_ref());
    }
    let changes = |plan| addresses.iter().filter_map(move |address| PlanJson::change(plan, address));
    let [without_refresh, after_refresh] = pairs.map(|pair| {
        let Some(pair) = pair else { return Diff::Unknown };
        let [before, after] =
            [pair.current, pair.patched].map(|planned| Some(changes(&planned.whole()?.plan).any(is_loss)));
        Diff::between(before, after)
    });
    let patched = Vec::from_iter(pairs.iter().flatten().filter_map(|pair| pair.patched.whole()));
    let planned = Vec::from_iter(patched.iter().flat_map(|summary| changes(&summary.plan)));
    let shown = |planned: &ResourceChange| finding.secrets.mask_address(&planned.address).to_string();
    let those =
        |wanted| distinct(planned.iter().filter(|each| verb(each) == Some(wanted)).map(|each| shown(each)));
    let clauses = planned.iter().filter_map(|each| Some(format!("{} {}", verb(each)?, shown(each))));
    let clauses = distinct(clauses).join(", and ");
    let subject = match intent {
        Intent::Shift { .. } => "the objects that stay",
        _ if addresses.len() > 1 => "either address",
        _ => "it",
    };
    let actions = match (planned.iter().any(|each| is_loss(each)), clauses.is_empty()) {
        _ if patched.is_empty() => "the plan does not tell".into(),
        (true, _) => format!("the plan {clauses}"),
        (false, true) => format!("the plan neither creates nor destroys {subject}"),
        (false, false) => format!("the plan neither creates nor destroys {subject}, and {clauses} in place"),
    };
    let (destroyed, replaced) =
        if *intent == Intent::Taint { Default::default() } else { (those("destroys"), those("replaces")) };
    Verified { without_refresh, after_refresh, destroyed, replaced, actions: Some(actions) }
}

fn verified_output(name: &str, trial: &Trial) -> Verified {
    let changes =
        |planned: &PlanResult| Some(planned.whole()?.plan.changed_outputs.iter().any(|other| other == name));
    let diff = |pair: PlanPair| Diff::between(changes(pair.current), changes(pair.patched));
    let actions = match changes(&trial.patched) {
        None => "the plan does not tell",
        Some(true) => "the plan changes this output",
        Some(false) => "the plan has no change for this output",
    };
    Verified {
        without_refresh: trial.unrefreshed().map_or(Diff::Unknown, diff),
        after_refresh: diff(trial.refreshed()),
        destroyed: Vec::new(),
        replaced: Vec::new(),
        actions: Some(actions.into()),
    }
}

fn verified(edited: &Edited, trial: &Trial) -> Verified {
    let Finding { intent, expectations, .. } = edited.finding;
    let is_told_by_actions =
        if trial.unrefreshed().is_some() { expectations.is_empty() } else { trial.patched.errors.is_empty() };
    match intent {
        _ if let Some(name) = edited.finding.output() => verified_output(name, trial),
        Some(intent) if is_told_by_actions => {
            verified_intent(edited.finding, intent, [trial.unrefreshed(), Some(trial.refreshed())])
        }
        _ => verified_edit(edited, trial),
    }
}

/// Records in each patched finding what the plans show there, and confirms those that only lacked this proof.
pub fn record_proofs(findings: &mut [Finding], trial: &Trial) {
    let doubts = &trial.patched.doubts;
    let is_believed = |edited: &Edited| {
        doubts.errors.is_empty() && !doubts.addresses().any(|address| edited.concerns(address))
    };
    let outcome = |edited: Edited| {
        let is_proven = edited.finding.proof() == Proof::Pending && trial.refreshed().proves(&edited);
        (edited.position, verified(&edited, trial), is_proven)
    };
    let outcomes = Vec::from_iter(Edited::all(findings).into_iter().filter(is_believed).map(outcome));
    for (position, verified, is_proven) in outcomes {
        let finding = &mut findings[position];
        finding.verified = Some(verified);
        if is_proven && let Some(diagnosis) = &mut finding.diagnosis {
            diagnosis.verdict = Verdict::Confirmed;
            diagnosis.because = "real plans in this directory prove the patch".into();
        }
    }
}

/// What the user should know of a patch that has passed, and whose findings have been through [`record_proofs`].
pub fn proof_warnings(findings: &[Finding], trial: &Trial, secrets: &KnownSecrets) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(failing) = trial.pairs().filter(|pair| !pair.patched.errors.is_empty()).last() {
        let lead = if trial.pairs().any(|pair| !pair.removed_errors(findings).is_empty()) {
            "the patch removes an error, and the plan still fails in the private copy"
        } else {
            "only part is proven, since one of the plans fails with and without the patch"
        };
        warnings.push(format!("{lead}:{}", shown_errors(&failing.patched.errors, secrets)));
    }
    for Finding { address, verified, intent, .. } in findings {
        let Some(verified) = verified else { continue };
        let mut problems = Vec::from_iter(verified.losses());
        if problems.is_empty() && *intent == Some(Intent::Remove) && verified.without_refresh >= Diff::Remains
        {
            problems.push(format!("the plan creates {address} again"));
        }
        warnings.extend(problems.iter().map(|problem| format!("with the patch, {problem}")));
    }
    warnings.dedup();
    warnings
}
