//! tfmigrate's check of a migration: one plan of the new state, which must be empty.

use anyhow::{Result, anyhow, bail};

use super::{PathEffects, Planned, list, shown_errors};
use crate::model::PlanCheck;
use crate::redact::KnownSecrets;
use crate::terraform::PlanRunner;

pub fn check_plan(
    runner: &PlanRunner,
    patched: &str,
    check: PlanCheck,
    secrets: &KnownSecrets,
) -> Result<Option<String>> {
    let planned = Planned::run(runner, patched, true, PathEffects::Dropped)?;
    let summary = planned.whole().ok_or_else(|| {
        anyhow!(
            "the plan of the new state fails, so nothing is written:{}\nCheck that `init` has run, and pass \
             what the plan needs with --verify-arg",
            shown_errors(&planned.errors, secrets)
        )
    })?;
    let changing = summary.plan.changes.iter().filter(|planned| !planned.change.does("no-op"));
    let resources =
        changing.map(|planned| format!("{} ({})", planned.address, planned.change.actions.join(", ")));
    let changes = Vec::from_iter(
        resources.chain(summary.plan.changed_outputs.iter().map(|name| format!("output.{name}"))),
    );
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
