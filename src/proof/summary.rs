//! What one real plan would do.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::address::{InstanceAddress, ObjectAddress};
use crate::base::pattern;
use crate::evidence::{PlanJson, PlannedChange, ResourceChange};
use crate::hcl::wholly_known;
use crate::json::{Path, Step, equal};
use crate::model::{Expectation, Finding};
use crate::state::EditAction;

/// One real plan, as far as a proof reads it.
#[derive(Clone)]
pub struct PlanSummary {
    pub plan: Arc<PlanJson>,
    /// The paths that change, as the text of Terraform 0.11 lists them. That text has no values.
    listed: Option<HashMap<InstanceAddress, Vec<Path>>>,
}

/// A path without its positions, which in flat attributes may be hashes.
fn names(path: &Path) -> Path {
    let is_name = |step: &&Step| matches!(step, Step::Key(key) if key != "#" && key != "%");
    Path(path.0.iter().filter(is_name).cloned().collect())
}

impl PlanSummary {
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let plan = PlanJson::parse_with_errors(bytes).context("`show -json` did not print a plan")?;
        Ok(PlanSummary { plan: plan.into(), listed: None })
    }

    pub fn from_text(text: &str) -> Result<Self> {
        let heading = pattern(r"^ {0,2}([~+-]|-/\+) (\S+)( \(tainted\))?( \(deposed\))?");
        let attribute = pattern(r#"^ {6}(\S.*?): +(["<].*) => (.*?)( \(forces new resource\))?$"#);
        let (mut changes, mut listed) = (Vec::<ResourceChange>::new(), HashMap::<_, Vec<_>>::new());
        for line in text.lines().skip_while(|line| !line.starts_with("Terraform will perform")) {
            if let Some(found) = heading.captures(line)
                && let Some(instance) = InstanceAddress::parse(&found[2])
            {
                let actions: &[&str] = match &found[1] {
                    "~" => &["update"],
                    "+" => &["create"],
                    "-" => &["delete"],
                    _ => &["delete", "create"],
                };
                let actions = actions.iter().map(|action| action.to_string()).collect();
                let address = ObjectAddress { instance, deposed: found.get(4).map(|_| String::new()) };
                changes.push(ResourceChange {
                    origin: address.clone(),
                    address,
                    action_reason: found.get(3).map_or("", |_| "replace_because_tainted").into(),
                    change: PlannedChange { actions, ..PlannedChange::default() },
                });
            } else if let Some((found, last)) = attribute.captures(line).zip(changes.last()) {
                // Every replacement says of the id that it forces a new resource.
                let is_cause = found.get(4).is_some() && &found[1] != "id";
                let differs = found[2] != found[3] && (&found[3] != "<computed>" || is_cause);
                let path = if differs { Path::parse(&found[1]).ok() } else { None };
                listed.entry(last.address.instance.clone()).or_default().extend(path.as_ref().map(names));
            }
        }
        // A destroy that we overlooked would pass for harmless.
        let totals = pattern(r"(?m)^Plan: \d+ to add, \d+ to change, (\d+) to destroy").captures(text);
        let destroys = changes.iter().filter(|planned| planned.change.does("delete")).count();
        ensure!(
            totals.is_none_or(|totals| totals[1].parse().is_ok_and(|total: usize| total <= destroys)),
            "the text of the plan cannot be read"
        );
        Ok(PlanSummary { plan: PlanJson::of(changes).into(), listed: Some(listed) })
    }

    /// A plan of which only the actions are known, and no value.
    pub fn of_actions(changes: Vec<ResourceChange>) -> Self {
        PlanSummary { plan: PlanJson::of(changes).into(), listed: None }
    }

    /// The same plan with other changes.
    pub fn with_changes(&self, changes: Vec<ResourceChange>, changed_outputs: Vec<String>) -> Self {
        let plan = self.plan.with_changes(changes, changed_outputs).into();
        PlanSummary { plan, listed: self.listed.clone() }
    }

    /// Whether the plan has looked at an object. It lists a data source only if it puts off the read, and the text of
    /// Terraform 0.11 lists only what changes.
    pub fn covers(&self, address: &ObjectAddress) -> bool {
        address.instance.resource.is_data || self.listed.is_some() || self.plan.change(address).is_some()
    }

    /// What the plan does to the objects that a finding edits, under their old addresses and their new ones.
    pub fn changes_of(&self, finding: &Finding) -> Vec<&ResourceChange> {
        let mut planned = Vec::from_iter(self.plan.change(&finding.address));
        for change in &finding.changes {
            let Some(address) = &change.address else { continue };
            let is_of_type = change.path.is_field("type");
            if is_of_type || change.path.is_field("provider") {
                let new_type = if is_of_type { change.after().as_str() } else { None };
                let resource = &address.instance.resource;
                let retyped = resource.with_type(new_type.unwrap_or(&resource.type_name));
                planned.extend(self.plan.of_resource(&retyped));
            } else {
                planned.extend(self.plan.change(address));
            }
        }
        planned
    }

    pub fn replaces(&self, address: &ObjectAddress) -> bool {
        self.plan.change(address).is_some_and(|planned| planned.change.replaces())
    }

    /// Whether a cause of the replacement overlaps the edit. The text of 0.11 does not rule that out.
    pub fn has_cause_at(&self, address: &ObjectAddress, expectation: &Expectation) -> bool {
        let causes =
            self.plan.change(address).map(|planned| planned.change.replace_paths()).unwrap_or_default();
        self.listed.is_some() || causes.iter().any(|cause| cause.overlaps(&expectation.path))
    }

    /// Whether the plan has a diff where the edit is. `None` if it leaves the resource out.
    pub fn has_diff(&self, address: &ObjectAddress, expectation: &Expectation) -> Option<bool> {
        // A plan does not show fields. A wrong one makes it fail, and an old type makes it destroy.
        if expectation.path.in_fields().is_some() {
            let is_destroyed = self.plan.change(address).is_some_and(|planned| planned.change.does("delete"));
            return Some(is_destroyed && expectation.path == Path::field("type"));
        }
        if let Some(listed) = &self.listed {
            let mut paths = listed.get(&address.instance).into_iter().flatten();
            return Some(paths.any(|path| path.overlaps(&names(&expectation.path))));
        }
        let change = &self.plan.change(address)?.change;
        if change.before.is_null() || change.after.is_null() {
            return None;
        }
        let planned = change.planned();
        let at = |path: &Path, root| path.get(root).unwrap_or(&Value::Null);
        if is_of_element(expectation) {
            let length = |root| at(&expectation.path.parent(), root).as_array().map_or(0, Vec::len);
            let loses_old = has_old(expectation, &change.before) && !has_old(expectation, &planned);
            return Some(length(&change.before) > length(&planned) || loses_old);
        }
        let forces_replacement =
            change.replace_paths().iter().any(|path| path.starts_with(&expectation.path));
        // What a replacement leaves open until the apply is no diff of its own.
        let is_open = change.replaces() && wholly_known(at(&expectation.path, &planned)).is_err();
        let is_same = equal(at(&expectation.path, &change.before), at(&expectation.path, &planned), false);
        Some(forces_replacement || (!is_open && !is_same))
    }

    /// Whether the refresh has put back what the edit took out.
    pub fn has_reverted(&self, address: &ObjectAddress, expectation: &Expectation) -> bool {
        let is_noticeable = match &expectation.action {
            EditAction::Set(new) | EditAction::SetTyped(new, _) => !equal(new, &expectation.old, true),
            action => *action == EditAction::Remove,
        };
        is_noticeable
            && !expectation.old.is_null()
            && self.plan.change(address).is_some_and(|planned| has_old(expectation, &planned.change.before))
    }
}

/// Whether an edit removes an element of a list, which shifts the positions of the others.
fn is_of_element(expectation: &Expectation) -> bool {
    expectation.action == EditAction::Remove && matches!(expectation.path.0.last(), Some(Step::Index(_)))
}

fn has_old(expectation: &Expectation, root: &Value) -> bool {
    let is_old = |value: &Value| equal(value, &expectation.old, true);
    if is_of_element(expectation) {
        let list = expectation.path.parent().get(root).and_then(Value::as_array);
        list.is_some_and(|items| items.iter().any(is_old))
    } else {
        expectation.path.get(root).is_some_and(is_old)
    }
}
