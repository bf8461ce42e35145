//! The outcome of one real plan: what it would do, and its errors.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::copy_paths::with_real_paths;
use super::doubts::Doubts;
use super::list;
use super::summary::PlanSummary;
use crate::address::InstanceAddress;
use crate::base::clip;
use crate::evidence::PlanJson;
use crate::model::Standing;
use crate::redact::{KnownSecrets, looks_secret};
use crate::state::State;
use crate::terraform::{FailedPlan, PlanError, PlanOutput};

/// What came of one real plan.
#[derive(Clone, Default)]
pub struct PlanResult {
    /// What the plan would do, as far as it got in spite of its errors. `None` if it could not begin.
    pub summary: Option<PlanSummary>,
    pub errors: Vec<PlanError>,
    /// Whether the summary has every value.
    pub(super) has_values: bool,
    /// Where the plan cannot be believed, if it was made in a copy.
    pub doubts: Doubts,
}

impl PlanResult {
    /// Reads the output of a plan of `state`. `roots` are those of the copy in which it was made, if it was.
    pub fn read(output: PlanOutput, state: &str, roots: Option<&[String; 2]>) -> Result<Self> {
        let of_json = |json: &[u8], errors| {
            let real = roots.map(|roots| with_real_paths(json, roots)).transpose()?.flatten();
            let summary = Some(PlanSummary::from_json(real.as_deref().unwrap_or(json))?);
            anyhow::Ok(PlanResult { summary, errors, has_values: true, doubts: Doubts::default() })
        };
        Ok(match output {
            PlanOutput::Json(json) => of_json(&json, Vec::new())?,
            PlanOutput::Text(text) => {
                PlanResult { summary: Some(PlanSummary::from_text(&text)?), ..PlanResult::default() }
            }
            PlanOutput::Failed(FailedPlan { errors, json: Some(json), .. }) => of_json(&json, errors)?,
            PlanOutput::Failed(FailedPlan { mut errors, changes, .. }) => {
                locate(&mut errors, state);
                // Terraform reports them as they come.
                errors.sort_by(|a, b| (&a.address, &a.place).cmp(&(&b.address, &b.place)));
                let mut planned = PlanResult { errors, ..PlanResult::default() };
                let failing = planned.failing();
                planned.summary = changes.map(|mut changes| {
                    changes.retain(|change| !failing.contains(&change.address.instance));
                    PlanSummary::of_actions(changes)
                });
                planned
            }
        })
    }

    pub fn has_error(&self, error: &PlanError) -> bool {
        self.errors.iter().any(|known| is_same_error(known, error, &HashMap::new()))
    }

    pub fn asks_for_init(&self) -> bool {
        self.errors.iter().any(PlanError::asks_for_init)
    }

    /// The plan without what only the path of a copy may have put in it.
    pub fn believed(&self) -> Option<Arc<PlanJson>> {
        let (plan, unsteady) = (&self.summary.as_ref()?.plan, &self.doubts.unsteady);
        if unsteady.is_empty() {
            return Some(plan.clone());
        }
        let steady = plan.changes.iter().filter(|planned| !unsteady.contains(&planned.address.instance));
        Some(plan.with_changes(steady.cloned().collect(), plan.changed_outputs.clone()).into())
    }

    /// The counts of the plan: its errors, or else its changes.
    pub fn standing(&self) -> Standing {
        match self.whole().and(self.believed()) {
            Some(plan) => Standing::of(&plan),
            None => Standing { errors: self.errors.len(), ..Standing::default() },
        }
    }

    /// The plan, unless it has errors.
    pub fn whole(&self) -> Option<&PlanSummary> {
        if self.errors.is_empty() { self.summary.as_ref() } else { None }
    }

    /// The plan as migrations take it, which needs all its values.
    pub fn as_evidence(&self) -> Option<Arc<PlanJson>> {
        if self.has_values { self.believed() } else { None }
    }

    /// The instances at which the plan has errors, other than those of `prevent_destroy`.
    pub fn failing(&self) -> HashSet<InstanceAddress> {
        let failures = self.errors.iter().filter(|error| !error.is_from_prevent_destroy());
        failures.filter_map(|error| error.address.clone()).collect()
    }

    /// Whether the plan fails before it gets to this instance.
    pub fn stops_before(&self, address: &InstanceAddress) -> bool {
        !self.errors.is_empty() && !self.reaches(address)
    }

    /// Whether the plan got as far as this instance.
    pub fn reaches(&self, address: &InstanceAddress) -> bool {
        self.summary.as_ref().is_some_and(|summary| summary.covers(&address.clone().into()))
    }
}

/// An error's text without the words that have digits, since request ids and times differ in each run.
fn gist(text: &str) -> String {
    text.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect()
}

/// Whether two plans have the same error. `moved` gives the new address of each instance that has moved between them.
pub fn is_same_error(
    old: &PlanError,
    new: &PlanError,
    moved: &HashMap<&InstanceAddress, &InstanceAddress>,
) -> bool {
    // Which entries a crash hits differs from one run to the next.
    if old.is_crash() && new.is_crash() {
        return true;
    }
    let address = old.address.as_ref().map(|address| moved.get(address).copied().unwrap_or(address));
    address == new.address.as_ref()
        && gist(&old.summary) == gist(&new.summary)
        && (address.is_some() || (old.place == new.place && gist(&old.detail) == gist(&new.detail)))
}

/// Gives an address to the errors for which Terraform names the instance only in their text.
fn locate(errors: &mut [PlanError], state: &str) {
    let Ok(state) = State::parse(state) else { return };
    let stored = HashSet::<_>::from_iter(state.instances().map(|(_, instance)| instance.address().instance));
    for error in errors.iter_mut().filter(|error| error.address.is_none() && error.place.is_none()) {
        let words = error.summary.split_whitespace().chain(error.detail.split_whitespace());
        let mut named =
            words.filter_map(|word| InstanceAddress::parse(word.trim_end_matches([',', '.', ':'])));
        error.address = named.find(|address| stored.contains(address));
    }
}

/// The first line of an error, without any secret.
pub fn shown_error(error: &PlanError, secrets: &KnownSecrets) -> String {
    match secrets.scrub(&secrets.mask_keys(&error.summary)) {
        error if looks_secret(&error) => "(an error that may hold a secret)".into(),
        error => clip(&error, 300),
    }
}

/// The errors of a program as a list.
pub fn shown_errors<'e>(errors: impl IntoIterator<Item = &'e PlanError>, secrets: &KnownSecrets) -> String {
    let shown = |error: &PlanError| {
        let place = error.address.as_ref().map(|address| secrets.mask_keys(&format!(" (at {address})")));
        shown_error(error, secrets) + &place.unwrap_or_default()
    };
    list(errors.into_iter().map(shown).collect())
}

/// The line that says how to give a plan its variables, if any of its errors is about one.
pub fn hint_on_variables(errors: &[PlanError]) -> &'static str {
    let is_about_variable = errors.iter().any(|error| error.summary.contains("variable"));
    if is_about_variable { "\nPass what the plan needs with --var-file or --plan-arg" } else { "" }
}
