//! Planning a state with other versions of its providers, and comparing that with today's plan.
//!
//! Both plans that are compared are made in the private copy, so that the copy's own effects are in both.

use anyhow::{Result, ensure};

use super::control::{corrected, differences, unmatched_errors};
use super::prover::{PlanRequest, PlanSource};
use super::summary::PlanSummary;
use super::{PlanMaker, PlanResult, Prover, shown_error, shown_errors};
use crate::address::ObjectAddress;
use crate::base::distinct;
use crate::evidence::{PlannedChange, ResourceChange};
use crate::model::{NewError, PlanComparison, PlanDifference};
use crate::redact::KnownSecrets;
use crate::terraform::{Package, PlanError, PlanSite};

/// What a plan does to an object, in one word.
fn action(planned: Option<&ResourceChange>) -> &'static str {
    let Some(ResourceChange { change, .. }) = planned else { return "keep" };
    let words = [
        ("create", "create"),
        ("delete", "destroy"),
        ("update", "update"),
        ("forget", "forget"),
        ("read", "read"),
    ];
    if change.replaces() {
        "replace"
    } else {
        words.iter().find(|(action, _)| change.does(action)).map_or("keep", |(_, word)| word)
    }
}

/// The attributes that `new` changes and `old` does not, or not to the same value. Of a replacement, only its causes.
fn new_attributes(old: Option<&PlannedChange>, new: &PlannedChange) -> Vec<String> {
    let causes = Vec::from_iter(
        new.replace_paths().iter().filter_map(|path| path.0.first()?.to_value().as_str().map(String::from)),
    );
    if !causes.is_empty() {
        return distinct(causes);
    }
    let is_old = |name: &str| {
        old.is_some_and(|old| old.changed_attributes().contains(&name) && old.after[name] == new.after[name])
    };
    new.changed_attributes().into_iter().filter(|name| !is_old(name)).map(String::from).collect()
}

fn plan_differences(
    control: &PlanResult,
    upgraded: &PlanResult,
    secrets: &KnownSecrets,
) -> Vec<PlanDifference> {
    let difference = |address: ObjectAddress| {
        let [old, new] = [control, upgraded].map(|planned| {
            let mut changes = planned
                .summary
                .iter()
                .flat_map(|summary| summary.plan.of_resource(&address.instance.resource));
            changes.find(|change| change.address == address)
        });
        let attributes =
            new.map(|new| new_attributes(old.map(|old| &old.change), &new.change)).unwrap_or_default();
        PlanDifference {
            address: secrets.mask_address(&address),
            today: action(old),
            upgraded: action(new),
            attributes,
        }
    };
    let all = differences(control, upgraded).into_keys().map(|instance| difference(instance.into()));
    all.filter(|found| found.today != found.upgraded || !found.attributes.is_empty()).collect()
}

/// Plans the current state as it is and with `packages`. The copy of `maker` keeps those packages afterwards.
pub fn compare_versions(
    maker: &PlanMaker,
    prover: Prover,
    packages: &[Package],
    secrets: &KnownSecrets,
) -> Result<PlanComparison> {
    let (users_plan, control) = (prover.telling_users_plan()?, prover.control(true)?);
    let unmatched =
        users_plan.as_ref().map(|users_plan| unmatched_errors(users_plan, &control)).unwrap_or_default();
    ensure!(
        unmatched.is_empty(),
        "the private copy does not plan as the directory does. Only one of them has these errors:{}",
        shown_errors(&unmatched, secrets)
    );
    let which = format!(
        "the current state with {}",
        Vec::from_iter(packages.iter().map(Package::title)).join(" and ")
    );
    let plan = |takes_their_numbers| {
        maker.runner.use_packages(packages, takes_their_numbers)?;
        maker.plan(PlanRequest { place: PlanSite::Copy, state: prover.state, refresh: true, which: &which })
    };
    let mut upgraded = plan(control.asks_for_init())?;
    if upgraded.asks_for_init() && control.asks_for_init() {
        upgraded = plan(false)?;
    }
    ensure!(
        !upgraded.asks_for_init(),
        "the directory needs `init`:{}",
        shown_errors(&upgraded.errors, secrets)
    );
    let new_error = |error: &PlanError| NewError {
        summary: shown_error(error, secrets),
        address: error.address.clone().map(|instance| secrets.mask_address(&instance.into())),
        place: error.place.clone(),
    };
    let believed = users_plan.as_ref().map(|users_plan| corrected(&upgraded, users_plan, &control));
    // Without a plan of today, all that the other one does is news.
    let nothing = PlanResult { summary: Some(PlanSummary::of_actions(Vec::new())), ..PlanResult::default() };
    let baseline = if control.summary.is_some() { &control } else { &nothing };
    let differences = plan_differences(baseline, &upgraded, secrets);
    // Where the copy plans an object in its own way, the user's plan counts, unless the upgrade changes that object.
    let believed = believed
        .filter(|believed| !differences.iter().any(|found| believed.doubts.covers(&found.address.instance)));
    Ok(PlanComparison {
        program: maker.runner.name(),
        today: users_plan.as_ref().unwrap_or(&control).standing(),
        upgraded: believed.as_ref().unwrap_or(&upgraded).standing(),
        new_errors: upgraded.errors.iter().filter(|error| !control.has_error(error)).map(new_error).collect(),
        differences,
    })
}
