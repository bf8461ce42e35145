//! Saying why a plan replaces or destroys each object, and which command would keep it.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::instance_draft::InstanceDraft;
use super::{Finding, Loss, LossAction, Standing};
use crate::base::distinct;
use crate::evidence::{Evidence, PlanJson, ResourceChange};
use crate::hcl::wholly_known;
use crate::json::Path;
use crate::redact::{KnownSecrets, MASK};
use crate::state::State;

/// Makes the command line of an editing command on the state at hand, from its name and its arguments.
pub type CommandLine<'a> = &'a dyn Fn(&[&str]) -> String;

impl Standing {
    pub fn of(plan: &PlanJson) -> Self {
        let mut standing = Standing { other: plan.changed_outputs.len(), ..Standing::default() };
        for ResourceChange { address, origin, change, .. } in &plan.changes {
            *match () {
                _ if change.replaces() => &mut standing.replaced,
                _ if change.does("create") => &mut standing.created,
                _ if change.does("delete") => &mut standing.destroyed,
                _ if change.does("update") => &mut standing.updated,
                _ if change.does("forget") || origin != address || !change.importing.is_null() => {
                    &mut standing.other
                }
                _ => continue,
            } += 1;
        }
        standing
    }
}

/// The losses of `plan`, which is of `state`. `left` are the findings that are not patched in it. `secrets` gives
/// those that `state` no longer marks.
pub fn explain(
    state: &State,
    evidence: &Evidence,
    plan: &PlanJson,
    left: &[&Finding],
    (secrets, command): (&dyn Fn() -> KnownSecrets, CommandLine),
) -> Result<Vec<Loss>> {
    let is_loss = |planned: &&ResourceChange| planned.change.does("delete") || planned.change.does("create");
    let mut losses = Vec::new();
    if !plan.changes.iter().any(|planned| is_loss(&planned)) {
        return Ok(losses);
    }
    // A planned value may be a copy of any other instance's secret.
    let secrets = secrets().with_all_of(state).with(plan.sensitive_values());
    let findings =
        HashMap::<_, _>::from_iter(left.iter().map(|finding| (&finding.address, finding.origin.name())));
    for (_, instance) in state.instances().filter(|(_, instance)| !instance.resource.is_data) {
        let address = instance.address();
        let Some(planned) = plan.change(&address).filter(is_loss) else { continue };
        let draft = InstanceDraft::new(state, instance, evidence, &secrets)?;
        let (mut loss, remedy) =
            if planned.change.replaces() { replacement(&draft, planned) } else { removal(planned) };
        loss.address = secrets.mask_address(&planned.address);
        if let Some(id) = findings.get(&address) {
            loss.next = format!("See the finding {id}.");
        } else if !remedy.is_empty() && secrets.mask_address(&address) == address {
            let name = address.instance.to_string();
            let words = [remedy[0].as_str(), &name].into_iter().chain(remedy[1..].iter().map(String::as_str));
            loss.commands.push(command(&Vec::from_iter(words)));
        }
        losses.push(loss);
    }
    Ok(losses)
}

/// A loss, and the words of the command that averts it, without the address.
type Explained = (Loss, Vec<String>);

fn explained(action: LossAction, why: &str, next: &str, remedy: &[&str]) -> Explained {
    let loss = Loss {
        address: Default::default(),
        action,
        changes: Vec::new(),
        why: why.into(),
        next: next.into(),
        commands: Vec::new(),
    };
    (loss, remedy.iter().map(|word| word.to_string()).collect())
}

fn removal(planned: &ResourceChange) -> Explained {
    if planned.change.does("create") {
        let next = "If the real object was deleted, apply the plan. If it exists, the stored id or the provider's account \
                    is wrong; `tfstate-fix reimport ADDRESS ID` reads it anew.";
        return explained(
            LossAction::Create,
            "The refresh did not find the object that the state records.",
            next,
            &[],
        );
    }
    if planned.address.deposed.is_some() {
        let why = "It was left over when a replacement stopped after it had created the new object.";
        return explained(LossAction::Destroy, why, "Apply the plan, to finish that replacement.", &[]);
    }
    let why = match planned.action_reason.trim_start_matches("delete_because_") {
        "wrong_repetition" => "Its resource has changed between `count`, `for_each` and neither.",
        "count_index" => "Its index is beyond the resource's `count`.",
        "each_key" => "Its key is no longer in the resource's `for_each`.",
        "no_module" => "Its module instance has left the configuration.",
        "no_move_target" => "A `moved` block takes it to an address that is not declared.",
        _ => "It has left the configuration.",
    };
    let next = "If it was renamed, use `tfstate-fix mv`. To keep the real object, but no longer manage it:";
    explained(LossAction::Destroy, why, next, &["rm"])
}

fn replacement(draft: &InstanceDraft, planned: &ResourceChange) -> Explained {
    let replaced = |why: &str, next: &str, remedy: &[&str]| explained(LossAction::Replace, why, next, remedy);
    let mut causes = planned.change.replace_paths();
    causes.sort();
    match planned.action_reason.as_str() {
        "replace_because_tainted" => {
            let why = "It is tainted: its creation failed part of the way, or somebody marked it.";
            return replaced(why, "Only if you have checked that the real object is sound:", &["untaint"]);
        }
        "replace_by_triggers" | "triggered_by" => {
            return replaced("Something in its `replace_triggered_by` changes.", "", &[]);
        }
        "replace_by_request" | "requested" => {
            return replaced("The plan was given -replace for it.", "", &[]);
        }
        _ if causes.is_empty() => {
            return replaced("The plan does not tell which value forces that.", "", &[]);
        }
        _ => {}
    }
    let (redactor, mut changes, mut open) = (draft.redactor(), Vec::new(), Vec::new());
    for cause in &causes {
        let new = draft.evidence.planned_at(cause);
        if wholly_known(&new).is_ok() {
            changes.push(redactor.change_from(
                cause,
                cause.get(&planned.change.before).unwrap_or(&Value::Null),
                &new,
                false,
            ));
        } else {
            open.push(redactor.path(cause).to_string());
        }
    }
    let names = distinct(
        causes
            .iter()
            .map(|cause| redactor.path(&Path(cause.0.iter().take(1).cloned().collect())).to_string()),
    );
    let listed = names.join(" and ");
    let (mut loss, remedy) = if open.is_empty() {
        let why =
            format!("The provider cannot change {listed} in place. This may be a change that you want.");
        let next = format!(
            "Only if the real object already is as planned, adopt that. It cancels the replacement, so nothing will carry \
             out the change of {listed}:"
        );
        let paths = Vec::from_iter(causes.iter().map(|cause| redactor.path(cause).to_string()));
        let paths = if paths.iter().any(|path| path.contains(MASK)) { &names } else { &paths };
        replaced(&why, &next, &Vec::from_iter(["adopt"].into_iter().chain(paths.iter().map(String::as_str))))
    } else {
        let why = format!(
            "{} will be known only after the apply, and cannot change in place. It comes from something else that \
             changes, or from a function such as `timestamp`.",
            open.join(" and ")
        );
        replaced(&why, "No edit of this object helps. Look at what it refers to.", &[])
    };
    loss.changes = changes;
    (loss, remedy)
}
