//! JSON report 1.0. Every name of the format is spelled out here, so that no renaming elsewhere can change it.

use serde_json::{Value, json};

use super::{DifferenceReport, FindingReport, Outcome, Report, StateReport, Summary};
use crate::address::ObjectAddress;
use crate::history::Backup;
use crate::json::pretty_json;
use crate::model::{
    About, Checkup, Diff, ErrorCause, ExplainedError, Forecast, Ignored, Input, Loss, NotImported,
    NotPatched, NotPatchedReason, Note, NoteKind, PlanComparison, PlanDifference, Readiness, Remark,
    RuledOut, Standing, UpgradeError, Verified,
};
use crate::redact::{Change, DifferenceAction};
use crate::run::Written;

pub const FORMAT_VERSION: &str = "1.0";

/// An object without those of its `optional` members that are null, false or empty.
fn without_unset(mut object: Value, optional: &[&str]) -> Value {
    let is_unset =
        |value: &Value| value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty);
    if let Some(members) = object.as_object_mut() {
        members.retain(|name, value| !(optional.contains(&name.as_str()) && is_unset(value)));
        // A new map frees the memory of the removed members, which adds up in a long report.
        *members = std::mem::take(members).into_iter().collect();
    }
    object
}

/// `object` with a long list as the value of its member `name`. `json!` would copy that list.
pub(super) fn with(mut object: Value, name: &str, list: Value) -> Value {
    object[name] = list;
    object
}

fn list<'a, T: 'a>(items: impl IntoIterator<Item = &'a T>, item: impl Fn(&'a T) -> Value) -> Value {
    items.into_iter().map(item).collect()
}

pub fn render(report: &Report) -> String {
    let counts = report.summary();
    let found = report.migrations.iter().filter(|about| counts.migrations.contains_key(about.id.as_str()));
    let json = json!({
        "format_version": FORMAT_VERSION, "states": [], "summary": summary(&counts),
        "migrations": list(found, migration), "not_states": report.not_states, "not_checked": report.not_checked,
        "warnings": report.warnings,
        "run": report.run.map(|(id, undo)| json!({"id": id, "undo": undo})), "error": report.error,
    });
    let json = with(json, "states", list(&report.states, state));
    pretty_json(&without_unset(json, &["not_states", "not_checked", "warnings", "run", "error"]))
}

pub(super) fn summary(summary: &Summary) -> Value {
    let Summary { states, findings, planned, patched, left, ignored, migrations } = summary;
    let states = Value::from_iter(states.iter().map(|(status, number)| (status.name(), *number)));
    json!({
        "states": states, "findings": findings, "planned": planned, "patched": patched, "left": left,
        "ignored": ignored, "migrations": migrations,
    })
}

pub(super) fn migration(About { id, revision, sha256, summary, effect, why, links }: &About) -> Value {
    json!({
        "id": id, "revision": revision, "sha256": sha256, "summary": summary, "effect": effect.name(), "why": why,
        "links": links,
    })
}

fn state(state: &StateReport) -> Value {
    let ignored = |Ignored { migration, address, reason, expires }: &Ignored| {
        let json = json!({
            "migration": migration, "address": address.instance.to_string(), "deposed": address.deposed,
            "reason": reason, "expires": expires,
        });
        without_unset(json, &["deposed", "expires"])
    };
    let ruled_out = |RuledOut { migration, address, because }: &RuledOut| {
        let (address, deposed) = (address.instance.to_string(), &address.deposed);
        let json =
            json!({"migration": migration, "address": address, "deposed": deposed, "because": because});
        without_unset(json, &["deposed"])
    };
    let remark = |Remark { text, block }: &Remark| {
        without_unset(json!({"text": text, "block": (!block.is_empty()).then_some(block)}), &["block"])
    };
    let restore = state
        .restore
        .as_ref()
        .map(|(rewind, all)| with(json!({"backup": rewind.copy}), "differences", list(all, difference)));
    let json = json!({
           "location": state.location, "status": state.status.name(), "lock": state.lock,
           "findings": [], "ignored": list(state.ignored, ignored),
           "ruled_out": list(state.ruled_out, ruled_out), "warnings": state.warnings,
           "remarks": list(state.remarks, remark), "restore": null,
           "doctor": state.checkup.map(checkup), "upgrade": state.forecast.map(forecast),
    "written": state.written.map(written), "error": state.error,
       });
    let json = with(with(json, "findings", list(&state.findings, finding)), "restore", restore.into());
    without_unset(
        json,
        &["lock", "ruled_out", "warnings", "remarks", "restore", "doctor", "upgrade", "written", "error"],
    )
}

fn standing(
    Standing { errors, created, updated, replaced, destroyed, forgotten, other, .. }: &Standing,
) -> Value {
    json!({"errors": errors, "create": created, "update": updated, "replace": replaced, "destroy": destroyed, "other": forgotten + other})
}

fn forecast((forecast, readiness): (&Forecast, Readiness)) -> Value {
    let readiness = match readiness {
        Readiness::Ready => "ready",
        Readiness::NeedsWork => "needs-work",
        Readiness::NeedsPlan => "needs-plan",
        Readiness::NotConcerned => "not-concerned",
    };
    let note = |Note { kind, address, text, change: changed }: &Note| {
        let kind = match kind {
            NoteKind::DroppedValue => "dropped-value",
            NoteKind::NewId => "new-id",
            NoteKind::NoWayBack => "no-way-back",
            NoteKind::CannotTell => "cannot-tell",
        };
        let json = json!({
            "kind": kind, "address": address.instance.to_string(), "deposed": address.deposed,
            "type": &*address.instance.resource.type_name, "text": text, "change": changed.as_ref().map(change),
        });
        without_unset(json, &["deposed", "change"])
    };
    let providers = list(
        &forecast.providers,
        |each| json!({"source": each.provider.to_string(), "version": each.version}),
    );
    let json = json!({
        "readiness": readiness, "providers": providers, "entries": forecast.entries, "notes": list(&forecast.notes, note),
        "plans": forecast.comparison().map(comparison), "no_plans": forecast.plans.as_ref().and_then(|plans| plans.as_ref().err()),
    });
    without_unset(json, &["plans", "no_plans"])
}

fn comparison(PlanComparison { today, upgraded, errors, differences, .. }: &PlanComparison) -> Value {
    let error = |UpgradeError { summary, address, place, is_new }: &UpgradeError| {
        let json = json!({"summary": summary, "address": address.as_ref().map(ObjectAddress::to_string), "place": place, "new": is_new});
        without_unset(json, &["address", "place"])
    };
    let difference = |PlanDifference { address, today, upgraded, attributes }: &PlanDifference| json!({"address": address.to_string(), "today": today, "upgraded": upgraded, "attributes": attributes});
    json!({
        "today": standing(today), "upgraded": standing(upgraded), "errors": list(errors, error),
        "differences": list(differences, difference),
    })
}

fn checkup(checkup: &Checkup) -> Value {
    let error = |ExplainedError { summary, address, place, cause, why, commands }: &ExplainedError| {
        let cause = match cause {
            ErrorCause::Patched => "patched",
            ErrorCause::Finding => "finding",
            ErrorCause::State => "state",
            ErrorCause::NotState => "not-state",
            ErrorCause::Unknown => "unknown",
        };
        let json = json!({
            "summary": summary, "address": address.as_ref().map(ObjectAddress::to_string), "place": place, "cause": cause,
            "why": why, "commands": commands,
        });
        without_unset(json, &["address", "place"])
    };
    let loss = |Loss { address, action, changes, why, next, commands, because_of }: &Loss| {
        let json = json!({
            "address": address.instance.to_string(), "deposed": address.deposed, "action": action.words().0,
            "changes": list(changes, change), "why": why, "next": next, "commands": commands,
            "because_of": because_of.as_ref().map(|(address, _)| address.to_string()),
        });
        without_unset(json, &["deposed", "because_of"])
    };
    let not_imported = |NotImported { address, why, form }: &NotImported| {
        without_unset(json!({"address": address.to_string(), "why": why, "id_form": form}), &["id_form"])
    };
    let json = json!({
        "current": checkup.current.as_ref().map(standing), "patched": checkup.patched.as_ref().map(standing),
        "errors": list(&checkup.errors, error), "losses": list(&checkup.losses, loss), "unchecked": checkup.unchecked,
        "not_imported": list(&checkup.not_imported, not_imported), "find_command": checkup.find_command,
        "log_errors": list(&checkup.log.errors, error), "log_verdict": checkup.log.verdict,
    });
    without_unset(json, &["current", "patched", "not_imported", "find_command", "log_errors", "log_verdict"])
}

fn written(Written { serial, output, backup }: &Written) -> Value {
    let backup = backup.as_ref().map(|Backup { id, location, undo, .. }| {
        without_unset(json!({"id": id, "location": location, "undo": undo}), &["undo"])
    });
    without_unset(json!({"serial": serial, "output": output, "backup": backup}), &["output", "backup"])
}

pub(super) fn difference(difference: &DifferenceReport) -> Value {
    let DifferenceReport { address, deposed, action, moved_from, changes } = difference;
    let action = match action {
        DifferenceAction::Add => "add",
        DifferenceAction::Remove => "remove",
        DifferenceAction::Update => "update",
    };
    without_unset(
        json!({"address": address, "deposed": deposed, "action": action, "moved_from": moved_from, "changes": list(*changes, change)}),
        &["deposed", "moved_from"],
    )
}

fn finding(finding: &FindingReport) -> Value {
    let outcome = match finding.outcome {
        Outcome::Planned => "planned",
        Outcome::Patched => "patched",
        Outcome::Left => "left",
    };
    let json = json!({
        "migration": finding.migration, "revision": finding.revision, "summary": finding.summary,
        "address": finding.address.instance.to_string(), "deposed": finding.address.deposed, "line": finding.line,
        "configuration": finding.configuration.map(|at| json!({"file": at.file, "line": at.line})),
        "verdict": finding.verdict.name(), "only_when_named": finding.only_when_named, "because": finding.because,
        "effect": finding.effect.name(), "changes": list(&finding.changes, change), "next": finding.next,
        "commands": finding.commands, "block": finding.block, "consents": finding.consents,
        "inputs": list(finding.inputs, input), "outcome": outcome,
        "left": finding.left.map(left), "verified": finding.verified.map(verified), "mended_by": finding.mended_by,
        "moved_to": finding.moved_to.as_ref().map(|(address, state)| without_unset(json!({"address": address, "state": state}), &["state"])),
        "moved_from": finding.moved_from.as_ref().map(|(address, state)| json!({"address": address, "state": state})),
    });
    without_unset(
        json,
        &[
            "deposed",
            "configuration",
            "block",
            "consents",
            "only_when_named",
            "left",
            "verified",
            "mended_by",
            "moved_to",
            "moved_from",
        ],
    )
}

fn change(change: &Change) -> Value {
    let json = json!({
        "address": change.address.as_ref().map(ObjectAddress::to_string), "path": change.path.to_string(),
        "action": change.action.name(), "before": change.before(), "after": change.after(),
        "sensitive": change.sensitive, "pending": change.pending,
    });
    without_unset(json, &["address"])
}

fn input(Input { name, per, key, supplied, sensitive, description, warning, choices }: &Input) -> Value {
    let json = json!({
        "name": name, "per": per, "key": key, "supplied": supplied, "sensitive": sensitive, "description": description,
        "warning": warning, "choices": choices,
    });
    without_unset(json, &["per", "key", "warning", "choices"])
}

fn left(NotPatched { reason, detail }: &NotPatched) -> Value {
    let reason = match reason {
        NotPatchedReason::Suspected => "suspected",
        NotPatchedReason::Input => "input",
        NotPatchedReason::Advice => "advice",
        NotPatchedReason::Held => "held",
        NotPatchedReason::Declined => "declined",
    };
    json!({"reason": reason, "detail": detail})
}

fn verified(Verified { without_refresh, after_refresh, destroyed, replaced, actions }: &Verified) -> Value {
    let [without_refresh, after_refresh] = [without_refresh, after_refresh].map(|diff| match diff {
        Diff::None => "none",
        Diff::Gone => "gone",
        Diff::Unknown => "unknown",
        Diff::Returns => "returns",
        Diff::Remains => "remains",
        Diff::New => "new",
    });
    let json = json!({
        "without_refresh": without_refresh, "after_refresh": after_refresh, "destroyed": destroyed, "replaced": replaced,
        "actions": actions,
    });
    without_unset(json, &["destroyed", "replaced", "actions"])
}
