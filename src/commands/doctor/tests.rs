//! What `doctor` says of a plan's losses, and the commands that it offers.

use serde_json::{Value, json};

use super::LossExplainer;
use crate::commands::testing::state;
use crate::evidence::{Evidence, PlanJson};
use crate::redact::KnownSecrets;
use crate::state::State;

/// The reason and the commands for a plan that does this to `t.a`, whose size is 1.
fn explained(object: &str, actions: Value, reason: &str, after: Value) -> (String, Vec<String>) {
    let before = json!({"id": "1", "size": 1, "password": "FAKE-password"});
    let change = json!({"actions": actions, "before": before, "after": after, "replace_paths": [["size"]]});
    let planned = json!({"address": "t.a", "mode": "managed", "type": "t", "name": "a", "action_reason": reason, "change": change});
    let plan = json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [planned]});
    let plan = std::sync::Arc::new(PlanJson::parse(plan.to_string().as_bytes()).unwrap());
    let text = state(1, object);
    let explainer = LossExplainer {
        upstream: &|| &[],
        state: &State::parse(&text).unwrap(),
        evidence: &Evidence { plan: Some(plan.clone()), ..Evidence::default() },
        plan: &plan,
        command: &|request| request.line(),
        now: jiff::Timestamp::UNIX_EPOCH,
        is_terraform: true,
        is_checked: &|_| true,
    };
    let loss = explainer.explain(&[], &KnownSecrets::default).unwrap().losses.remove(0);
    (loss.why, loss.commands)
}

#[test]
fn each_loss_has_its_cause_and_the_command_that_fits_it() {
    let (replace, bigger) = (json!(["delete", "create"]), json!({"size": 2, "password": "FAKE-password"}));
    for (object, actions, reason, after, cause, command) in [
        (
            "a=1",
            &replace,
            "replace_because_cannot_update",
            &bigger,
            "cannot change size",
            Some("adopt t.a size"),
        ),
        ("a=1!", &replace, "replace_because_tainted", &bigger, "It is tainted", Some("untaint t.a")),
        ("a=1", &replace, "replace_by_triggers", &bigger, "replace_triggered_by", None),
        (
            "a=1",
            &json!(["delete"]),
            "delete_because_no_resource_config",
            &json!(null),
            "left the configuration",
            Some("rm t.a"),
        ),
    ] {
        let (why, commands) = explained(object, actions.clone(), reason, after.clone());
        assert!(why.contains(cause), "{why}");
        assert_eq!(commands, Vec::from_iter(command.map(|words| format!("tfstate-fix {words}"))));
    }
}
