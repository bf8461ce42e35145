//! Judging what the new outputs of other states do to the plan of a directory that reads them.

use anyhow::Result;

use super::intents::verb;
use super::plan_check::described;
use super::prover::{PlanRequest, PlanSource};
use super::{Ground, PlanResult, Rejection, Trial, list, shown_error};
use crate::evidence::ResourceChange;
use crate::model::Finding;
use crate::redact::KnownSecrets;
use crate::terraform::PlanError;

/// The source of plans for a directory in which no plan begins, for this reason.
pub struct NoPlan(pub String);

impl PlanSource for NoPlan {
    fn plans_in_place(&self) -> bool {
        false
    }

    fn initialise_for(&self, _: &[PlanError]) -> Result<bool> {
        Ok(false)
    }

    fn plan(&self, _: PlanRequest) -> Result<PlanResult> {
        let error = PlanError { summary: self.0.clone(), ..PlanError::default() };
        Ok(PlanResult { errors: vec![error], ..PlanResult::default() })
    }
}

/// What speaks against the new outputs, with which the patched plan of `trial` was made. `findings` are those of the
/// directory's own patch.
///
/// A value from another state can reach any object. So each error and each loss counts that the current plan lacks.
/// Without a patch of its own, each other change counts too, if the current plan shows that it is new.
pub fn judge_outputs(findings: &[Finding], trial: &Trial, secrets: &KnownSecrets) -> Vec<Rejection> {
    let (pair, mut reasons) = (trial.refreshed(), Vec::new());
    for error in pair.patched.errors.iter().filter(|error| !pair.current.has_error(error)) {
        let place = error.place.as_ref().map(|place| format!(" in {place}")).unwrap_or_default();
        let name = error.missing_attribute().map(|name| format!(" `{name}`")).unwrap_or_default();
        reasons.push(format!("the plan fails{place}: {}{name}", shown_error(error, secrets)));
    }
    reasons.extend(pair.harms(findings, &|_| true).into_iter().map(|harm| harm.text));
    if let Some((current, patched)) = pair.current.whole().zip(pair.patched.whole())
        && findings.is_empty()
        && reasons.is_empty()
    {
        let is_new = |planned: &&ResourceChange| {
            current.plan.change(&planned.origin).is_none_or(|known| {
                (&known.change.actions, known.change.changed_attributes())
                    != (&planned.change.actions, planned.change.changed_attributes())
            })
        };
        let changes = patched.plan.changes.iter().filter(is_new);
        reasons.extend(
            changes.filter_map(|planned| Some(format!("the plan {} {}", verb(planned)?, planned.address))),
        );
        let outputs =
            patched.plan.changed_outputs.iter().filter(|name| !current.plan.changed_outputs.contains(name));
        reasons.extend(outputs.map(|name| format!("the plan changes output.{name}")));
    }
    let rejection = |reason| Rejection {
        culprits: (0..findings.len()).collect(),
        ground: Ground::Disproved,
        why: format!("with the new outputs of the other states, {reason}"),
    };
    reasons.into_iter().map(rejection).collect()
}

/// The warning about the updates in a plan with the new outputs, which the current plan does not show.
pub fn updates_warning(trial: &Trial) -> Option<String> {
    let is_known = |planned: &ResourceChange| {
        trial
            .current
            .summary
            .iter()
            .filter_map(|current| current.plan.change(&planned.origin))
            .any(|known| known.change.does("update"))
    };
    let updates = trial
        .patched
        .whole()?
        .plan
        .changes
        .iter()
        .filter(|planned| planned.change.does("update") && !is_known(planned));
    let updates = Vec::from_iter(updates.map(described));
    (!updates.is_empty())
        .then(|| format!("with the new outputs of the other states, the plan has changes:{}", list(updates)))
}
