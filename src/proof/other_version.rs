//! Planning a state with other versions of its providers, and comparing that with today's plan.
//!
//! Both plans that are compared are made in the private copy, so that the copy's own effects are in both.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::control::{corrected, differences, unmatched_errors};
use super::prover::{PlanRequest, PlanSource};

use super::{PlanMaker, PlanResult, Prover, shown_error, shown_errors};
use crate::address::InstanceAddress;
use crate::base::distinct;
use crate::evidence::{PlannedChange, ResourceChange};
use crate::model::{PlanComparison, PlanDifference, UpgradeError};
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

/// The objects that the plans treat differently, and those that `upgraded` changes where `control` has failed earlier.
fn plan_differences(
    control: &PlanResult,
    upgraded: &PlanResult,
    secrets: &KnownSecrets,
) -> Vec<PlanDifference> {
    let difference = |instance: InstanceAddress| {
        let [old, new] = [control, upgraded].map(|planned| {
            let mut changes =
                planned.summary.iter().flat_map(|summary| summary.plan.of_resource(&instance.resource));
            changes.find(|change| change.address.instance == instance && change.address.deposed.is_none())
        });
        let attributes =
            new.map(|new| new_attributes(old.map(|old| &old.change), &new.change)).unwrap_or_default();
        let today =
            if old.is_none() && control.whole().is_none() { PlanDifference::UNKNOWN } else { action(old) };
        PlanDifference {
            address: secrets.mask_address(&instance.into()),
            today,
            upgraded: action(new),
            attributes,
        }
    };
    let changes = upgraded.summary.iter().flat_map(|summary| &summary.plan.changes);
    let unreached = changes
        .filter(|change| action(Some(change)) != "keep" && control.stops_before(&change.origin.instance));
    let all = differences(control, upgraded)
        .into_keys()
        .chain(unreached.map(|change| change.address.instance.clone()));
    let all = BTreeSet::from_iter(all).into_iter().map(difference);
    all.filter(|found| found.today != found.upgraded || !found.attributes.is_empty()).collect()
}

/// Those of `packages` whose locked version the configuration rules out, as it does once it is changed for the upgrade.
fn required_already<'p>(users_plan: &PlanResult, packages: &'p [Package]) -> Vec<&'p Package> {
    let is_named = |package: &&Package| {
        let words = format!("/{}: locked version selection", package.provider.name);
        users_plan
            .errors
            .iter()
            .any(|error| Vec::from_iter(error.detail.split_whitespace()).join(" ").contains(&words))
    };
    packages.iter().filter(is_named).collect()
}

/// Plans the current state as it is and with `packages`. The copy of `maker` keeps those packages afterwards.
pub fn compare_versions(
    maker: &PlanMaker,
    prover: Prover,
    packages: &[Package],
    secrets: &KnownSecrets,
) -> Result<PlanComparison> {
    let plan = |which: &str| {
        maker.plan(PlanRequest { place: PlanSite::Copy, state: prover.state, refresh: true, which })
    };
    let numbers =
        prover.users_plan()?.map(|users_plan| required_already(&users_plan, packages)).unwrap_or_default();
    let (control, providers) = if numbers.is_empty() {
        (prover.control(true)?, maker.runner.take_providers()?)
    } else {
        let providers = maker.runner.take_providers()?;
        providers.install(&[], &numbers)?;
        (Arc::new(plan("the current state with the installed providers")?), providers)
    };
    ensure!(
        !control.asks_for_init(),
        "the directory needs `init`:{}",
        shown_errors(&control.errors, secrets)
    );
    let users_plan = prover.telling_users_plan()?;
    let unmatched =
        users_plan.as_ref().map(|users_plan| unmatched_errors(users_plan, &control)).unwrap_or_default();
    ensure!(
        unmatched.is_empty(),
        "the private copy does not plan as the directory does. Only one of them has these errors:{}",
        shown_errors(&unmatched, secrets)
    );
    providers.install(packages, &numbers)?;
    let upgraded = plan(&format!(
        "the current state with {}",
        Vec::from_iter(packages.iter().map(Package::title)).join(" and ")
    ))?;
    // Today's error at an object may hide the one that the other version gives.
    let fails_today = |error: &PlanError| {
        error.address.is_some() && control.errors.iter().any(|known| known.address == error.address)
    };
    let shown = |error: &PlanError| UpgradeError {
        summary: shown_error(error, secrets),
        address: error.address.clone().map(|instance| secrets.mask_address(&instance.into())),
        place: error.place.clone(),
        is_new: !control.has_error(error) && !fails_today(error),
    };
    let differences = plan_differences(&control, &upgraded, secrets);
    // Where the copy plans an object in its own way, the user's plan counts, unless the upgrade changes that object.
    let believed = users_plan.as_ref().map(|users_plan| corrected(&upgraded, users_plan, &control));
    let believed = believed
        .filter(|believed| !differences.iter().any(|found| believed.doubts.covers(&found.address.instance)));
    Ok(PlanComparison {
        program: maker.runner.name(),
        is_today_in_copy: users_plan.is_none(),
        today: users_plan.as_ref().unwrap_or(&control).standing(),
        upgraded: believed.as_ref().unwrap_or(&upgraded).standing(),
        errors: upgraded.errors.iter().map(shown).collect(),
        differences,
    })
}
