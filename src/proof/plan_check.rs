//! tfmigrate's check of a migration: the plan of the new state must be empty.

use anyhow::{Result, bail};

use super::{Ground, Rejection, Trial, hint_on_variables, list, shown_errors};
use crate::evidence::{PlannedChange, ResourceChange, known_to_differ};
use crate::model::PlanCheck;
use crate::redact::KnownSecrets;

pub(super) fn described(planned: &ResourceChange) -> String {
    let mut what =
        Vec::from_iter(planned.change.actions.iter().map(String::as_str).filter(|action| *action != "no-op"));
    what.extend((!planned.change.importing.is_null()).then_some("import"));
    what.extend((planned.origin != planned.address).then_some("move"));
    let PlannedChange { before, after, before_sensitive, after_sensitive, .. } = &planned.change;
    what.extend(
        (what == ["update"]
            && before_sensitive != after_sensitive
            && !known_to_differ(before, after, &planned.change.after_unknown))
        .then_some("only in which values are sensitive"),
    );
    format!("{} ({})", planned.address, what.join(", "))
}

/// Fails if the plan of the patched state is not as `check` wants it, and otherwise gives what the user should know.
///
/// The file says what the plan may do, so of the judge's `rejections` only those count that are about the copy.
pub fn check_plan(
    trial: &Trial,
    rejections: &[Rejection],
    check: PlanCheck,
    secrets: &KnownSecrets,
) -> Result<Option<String>> {
    let of_copy = rejections.iter().filter(|rejection| rejection.ground == Ground::CopyDiffers);
    let doubts = Vec::from_iter(of_copy.map(|rejection| rejection.why.clone()));
    if !trial.patched.doubts.errors.is_empty() || (check == PlanCheck::IsEmpty && !doubts.is_empty()) {
        bail!(
            "the plan of the new state cannot be checked, so nothing is written:{}\nTo write without that check, set \
             `skip_plan = true` in the file, or `from_skip_plan` and `to_skip_plan`",
            list(doubts)
        );
    }
    let Some(plan) = trial.patched.whole().and(trial.patched.believed()) else {
        bail!(
            "the plan of the new state fails, so nothing is written:{}{}",
            shown_errors(&trial.patched.errors, secrets),
            hint_on_variables(&trial.patched.errors)
        );
    };
    let resources = plan.changes.iter().filter(|planned| planned.is_pending()).map(described);
    let mut changes =
        Vec::from_iter(resources.chain(plan.changed_outputs.iter().map(|name| format!("output.{name}"))));
    let unsteady = &trial.patched.doubts.unsteady;
    changes.extend(unsteady.iter().map(|address| format!("{address} (the private copy cannot tell)")));
    match check {
        _ if changes.is_empty() => Ok(None),
        PlanCheck::Succeeds => {
            Ok(Some(format!("the plan of the new state has changes, which `force` allows:{}", list(changes))))
        }
        PlanCheck::IsEmpty => bail!(
            "the plan of the new state has changes, so nothing is written:{}\nIf those are as you want \
             them, set `force = true` in the file",
            list(changes)
        ),
    }
}
