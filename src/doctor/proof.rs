//! Holding the plan of a patched state against that of the current one, finding by finding.

use std::collections::HashMap;

use crate::address::{InstanceAddress, without_keys};
use crate::evidence::ResourceChange;
use crate::model::{Diff, Proof, Verdict, Verified};
use crate::plan::Finding;
use crate::state::State;
use crate::verify::{Comparison, Harm, verified_intent};

pub const NO_PROGRESS: &str = "the plan has the same errors with and without the patch, so nothing is proven; \
                               `tfstate-fix apply` patches without a proof";

/// A finding that must stay out of the patch, and why.
type Objection<'f> = (&'f Finding, String);

fn is_suspected(finding: &Finding) -> bool {
    finding.verdict() == Verdict::Suspected
}

/// The findings of a patch, with the state that it gives.
struct Patched<'f> {
    findings: Vec<&'f Finding>,
    /// The migrations whose confirmed findings only convert values.
    conversions: &'f [&'f str],
    /// The names of the resources on which each instance depends.
    dependencies: HashMap<InstanceAddress, Vec<String>>,
}

impl<'f> Patched<'f> {
    fn at(&self, address: &InstanceAddress) -> Vec<&'f Finding> {
        self.findings.iter().copied().filter(|finding| finding.concerns(address)).collect()
    }

    /// Those that change a value of something on which the instance depends.
    fn upstream_of(&self, address: &InstanceAddress) -> Vec<&'f Finding> {
        let names = self.dependencies.get(address).map_or(&[][..], Vec::as_slice);
        let is_upstream = |finding: &&Finding| {
            finding.changes_values() && names.contains(&finding.address.instance.resource.in_configuration())
        };
        self.findings.iter().copied().filter(is_upstream).collect()
    }

    /// A confirmed patch can cause a replacement only at a value that it changes, and a mere conversion changes none.
    fn may_cause(&self, planned: &ResourceChange) -> bool {
        let (address, causes) = (&planned.address.instance, planned.change.replace_paths());
        let is_at_cause = |finding: &Finding| {
            !self.conversions.contains(&finding.origin.name())
                && finding
                    .expectations
                    .iter()
                    .any(|edit| causes.iter().any(|cause| cause.overlaps(&edit.path)))
        };
        self.at(address).into_iter().any(|finding| is_suspected(finding) || is_at_cause(finding))
            || self.upstream_of(address).into_iter().any(is_suspected)
    }

    /// The findings that are most likely behind something at this address, or at none.
    fn culprits(&self, address: Option<&InstanceAddress>) -> Vec<&'f Finding> {
        let near = address.into_iter().flat_map(|address| [self.at(address), self.upstream_of(address)]);
        let mut culprits =
            near.into_iter().find(|near| !near.is_empty()).unwrap_or_else(|| self.findings.clone());
        if culprits.iter().any(|finding| is_suspected(finding)) {
            culprits.retain(|finding| is_suspected(finding));
        }
        culprits
    }
}

/// The worst that the plans show at the values of a finding.
fn diff(finding: &Finding, comparison: Comparison) -> Diff {
    let diffs = finding.expectations.iter().map(|expectation| comparison.diff(&finding.address, expectation));
    diffs.max().unwrap_or(Diff::Unknown)
}

/// Why a patch that does no harm that we can see is still not shown to be safe, or to help.
fn doubt(finding: &Finding, comparison: Comparison) -> Option<&'static str> {
    let address = &finding.address;
    let is_unseen = finding.changes_values() && !comparison.patched.reaches(&address.instance);
    if finding
        .retyped()
        .into_iter()
        .any(|to| !comparison.patched.reaches(to) || comparison.patched.failing().contains(to))
    {
        Some("with the patch, the plan fails before it is done with the new type, so nothing is proven")
    } else if is_unseen && comparison.patched.errors.is_empty() && address.deposed.is_none() {
        Some("the plan leaves it out, so nothing is proven")
    } else if is_unseen && is_suspected(finding) && !comparison.patched.errors.is_empty() {
        Some("with the patch, the plan fails before it is done with this object, so nothing is proven")
    } else if finding.expectations.iter().any(|expectation| comparison.is_new_cause(address, expectation)) {
        Some("with the patch, the plan has one more cause to replace it")
    } else if is_suspected(finding) && diff(finding, comparison) >= Diff::Remains {
        Some("with the patch, the refreshed plan still has a diff here, so it does not help")
    } else if finding.proof() == Proof::Pending && !comparison.proves(finding) {
        Some(
            "the plans do not prove that it helps; `tfstate-fix apply --include-suspected` patches without a proof",
        )
    } else {
        None
    }
}

/// What speaks against the findings in a patch. `state` is the patched one.
pub fn objections<'f>(
    findings: &'f [Finding],
    conversions: &'f [&'f str],
    comparison: Comparison,
    state: &State,
) -> Vec<Objection<'f>> {
    let in_patch = Vec::from_iter(findings.iter().filter(|finding| finding.is_in_patch()));
    if in_patch.is_empty() {
        return Vec::new();
    }
    let dependencies = state.instances().map(|(_, instance)| {
        (instance.address().instance, instance.dependencies().map(|(_, name)| without_keys(&name)).collect())
    });
    let patched = Patched { findings: in_patch, conversions, dependencies: dependencies.collect() };
    let against = |culprits: Vec<&'f Finding>, why: String| {
        culprits.into_iter().map(move |finding| (finding, why.clone()))
    };
    if !comparison.patched.errors.is_empty()
        && comparison.removed_errors(findings).is_empty()
        && comparison.new_errors(findings).is_empty()
    {
        return against(patched.findings.clone(), NO_PROGRESS.into()).collect();
    }
    let mut objections = Vec::new();
    for Harm { address, text } in comparison.harms(findings, &|planned| patched.may_cause(planned)) {
        objections.extend(against(
            patched.culprits(Some(&address)),
            format!("the plan blocks it: with the patch, {text}"),
        ));
    }
    for error in comparison.new_errors(findings) {
        let why = "the plan blocks it: with the patch, it has a new error";
        objections.extend(against(patched.culprits(error.address.as_ref()), why.into()));
    }
    // Until those are out of the way, they may be what keeps the plan from the rest.
    if objections.is_empty() {
        objections.extend(
            patched
                .findings
                .iter()
                .filter_map(|finding| Some((*finding, doubt(finding, comparison)?.into()))),
        );
    }
    objections
}

/// Records in each patched finding what the refreshed plans show there.
pub fn record(findings: &mut [Finding], comparison: Comparison) {
    comparison.confirm(findings);
    for finding in findings.iter_mut().filter(|finding| finding.is_in_patch()) {
        let verified = match &finding.intent {
            Some(intent) if comparison.patched.errors.is_empty() => {
                verified_intent(finding, intent, [comparison; 2])
            }
            _ => verified_edit(finding, comparison),
        };
        finding.verified = Some(Verified { without_refresh: Diff::Unknown, ..verified });
    }
}

fn verified_edit(finding: &Finding, comparison: Comparison) -> Verified {
    let (address, patched) = (&finding.address.instance, comparison.patched);
    let planned = patched.summary.as_ref().map(|summary| summary.changes_of(finding)).unwrap_or_default();
    let those = |test: fn(&ResourceChange) -> bool| {
        Vec::from_iter(
            planned
                .iter()
                .filter(|each| test(each))
                .map(|each| finding.secrets.mask_address(&each.address).to_string()),
        )
    };
    let replaced = those(|each| each.change.replaces());
    let destroyed = those(|each| each.change.does("delete") && !each.change.replaces());
    let after_refresh = match diff(finding, comparison) {
        Diff::Unknown if comparison.ends_error_at(address) => Diff::Gone,
        diff => diff,
    };
    let outcome = match () {
        _ if patched.failing().contains(address) => "still fails here",
        _ if !destroyed.is_empty() => "destroys it",
        _ if planned.iter().any(|each| each.change.does("forget")) => "forgets it",
        _ if !replaced.is_empty() => "still replaces it",
        _ if after_refresh >= Diff::Remains => "still has a diff at this value",
        _ if planned.iter().any(|each| each.change.does("create")) => "still creates it",
        _ if planned.iter().any(|each| each.change.does("update")) => "keeps it, and updates it in place",
        _ if !patched.errors.is_empty() && planned.is_empty() => "gets further, and still fails elsewhere",
        _ => "has no change for it",
    };
    let before = if after_refresh == Diff::None && finding.changes_values() {
        ". It had no diff at this value before, either"
    } else {
        ""
    };
    let actions = Some(format!("with the patch, a refreshed plan {outcome}{before}"));
    Verified { without_refresh: Diff::Unknown, after_refresh, destroyed, replaced, actions }
}
