//! Locking, writing and going back in HCP Terraform.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::hcp::{APP, hcp_with};
use crate::support::driver_rules::Driver;
use crate::support::hcp::{Hcp, Lock, ORGANIZATION, declare, is_write};
use crate::support::server::Fate;
use crate::support::*;

const APPLY: &str = "apply -y hcp://hcp.example.test/org/app";

/// The first `times` requests with this ending have this fate.
fn strike(hcp: &Hcp, ending: &'static str, fate: Fate, times: usize) {
    let seen = AtomicUsize::new(0);
    hcp.server.intercept(move |request| {
        let is_meant = request.method == "POST" && request.url.path().ends_with(ending);
        if is_meant && seen.fetch_add(1, SeqCst) < times { fate } else { Fate::Pass }
    });
}

#[test]
fn the_rules_of_every_driver_hold() {
    let (sandbox, hcp) = hcp_with(&["app"]);
    Driver { sandbox: &sandbox, front: &hcp.server, state: APP, patch: "", is_write }.check_all();
}

#[test]
fn a_version_that_is_current_only_after_the_unlock_is_read_back() {
    let (sandbox, hcp) = hcp_with(&["app"]);
    hcp.service().has_intermediate_versions = true;
    Driver { sandbox: &sandbox, front: &hcp.server, state: APP, patch: "", is_write }
        .only_a_read_back_says_what_a_write_did();
}

#[test]
fn the_lock_is_held_from_the_check_to_the_read_back_and_outputs_go_with_the_state() {
    let (sandbox, hcp) = hcp_with(&[]);
    let mut state: serde_json::Value = serde_json::from_str(&fixture(PHANTOM)).unwrap();
    state["outputs"] = json!({"a": {"value": [1], "type": ["list", "number"]}, "b": {"value": SECRET, "type": "string", "sensitive": true}});
    hcp.add("app", &format!("{state:#}"));
    sandbox.run(APPLY).ok().says("Patched 1 finding").says(&format!("restore '{APP}'")).never_says(SECRET);
    let requests = hcp.server.requests();
    let steps = requests.iter().map(|request| request.url.path().rsplit('/').next().unwrap());
    let steps = Vec::from_iter(
        steps.filter(|step| ["hosted_state", "lock", "state-versions", "unlock"].contains(step)),
    );
    assert_eq!(steps, ["hosted_state", "lock", "hosted_state", "state-versions", "hosted_state", "unlock"]);
    state["outputs"]["a"]["sensitive"] = false.into();
    assert_eq!(hcp.with("app", |own| own.versions[1].outputs.take()), Some(state["outputs"].take()));
}

#[test]
fn a_large_state_is_uploaded_and_a_write_outlasts_the_rate_limit() {
    let (sandbox, hcp) = hcp_with(&["app"]);
    hcp.service().needs_upload = true;
    strike(&hcp, "state-versions", Fate::Refuse(429), 2);
    sandbox.run(APPLY).ok().says("Patched 1 finding");
    assert_eq!((hcp.with("app", |own| own.versions.len()), hcp.lock("app")), (2, None));

    hcp.server.intercept(|request| if request.method == "PUT" { Fate::Refuse(500) } else { Fate::Pass });
    sandbox
        .run(&format!("restore -y {APP} --timeout 3s"))
        .fails("could not be confirmed")
        .says("uploading the state failed")
        .says("still pending")
        .says("force-unlock org/app");
}

#[test]
fn the_holder_is_named_and_only_its_lock_is_released() {
    let (sandbox, hcp) = hcp_with(&["app"]);
    for (holder, reason, named) in [
        ("run-abc", "", "locked by run run-abc (applying"),
        ("user-other", "freeze", "locked by user other (freeze"),
        ("user-tester", "Locked by Terraform", "locked by user tester (Locked by Terraform"),
    ] {
        hcp.with("app", |own| own.lock = Lock::of(holder, reason));
        sandbox.run(&format!("plan {APP}")).ok().says(named);
        strike(&hcp, "/lock", Fate::LoseAnswer, 1);
        sandbox.run(APPLY).fails(named).never_says("left behind");
        sandbox.run(&format!("unlock {APP}")).ok().says(&format!("--id={holder}"));
        sandbox.run(&format!("unlock {APP} -y --id run-earlier")).fails("another id");
        hcp.with("app", |own| own.denied = vec!["can-force-unlock"]);
        let unlock = format!("unlock {APP} -y --id {holder}");
        if holder != "user-tester" {
            sandbox.run(&unlock).fails("an administrator");
            hcp.with("app", |own| own.denied.clear());
        }
        assert_eq!(hcp.lock("app"), Lock::of(holder, reason));
        sandbox.run(&unlock).ok().says("The lock is released");
    }
    assert_eq!(hcp.state("app"), fixture(PHANTOM));
}

#[test]
fn a_lost_answer_about_the_lock_is_settled_by_its_reason() {
    for (ending, fate) in [
        ("/lock", Fate::LoseAnswer),
        ("/lock", Fate::Twice),
        ("/unlock", Fate::LoseAnswer),
        ("/unlock", Fate::Twice),
        ("/unlock", Fate::LoseRequest),
    ] {
        let (sandbox, hcp) = hcp_with(&["app"]);
        strike(&hcp, ending, fate, 1);
        sandbox.run(APPLY).ok().says("Patched 1 finding");
        assert_eq!(hcp.lock("app"), None, "{ending} {fate:?}");
    }
    let (sandbox, hcp) = hcp_with(&["app"]);
    strike(&hcp, "/lock", Fate::LoseAnswer, usize::MAX);
    sandbox.run(APPLY).fails("locking failed").never_says("left behind");
    assert_eq!(hcp.lock("app"), None);

    hcp.service().is_old = true;
    strike(&hcp, "/lock", Fate::LoseAnswer, 1);
    sandbox.run(APPLY).fails("may be left behind").says(&format!("tfstate-fix unlock '{APP}'"));
    assert_eq!(hcp.state("app"), fixture(PHANTOM));
    sandbox.run(&format!("unlock {APP} -y --id user-tester")).ok();
    sandbox.run(APPLY).ok();
    assert_eq!(hcp.lock("app"), None);
}

/// Gives the workspace another lock when a request with this ending comes.
pub fn change_lock_at(hcp: &Arc<Hcp>, ending: &'static str, lock: Option<Lock>) {
    let shared = Arc::downgrade(hcp);
    hcp.server.intercept(move |request| {
        if request.url.path().ends_with(ending) {
            shared.upgrade().unwrap().with("app", |own| own.lock = lock.clone());
        }
        Fate::Pass
    });
}

#[test]
fn a_lock_that_someone_has_taken_since_is_left_alone() {
    for (holder, is_old) in [("user-tester", false), ("user-other", true)] {
        let (sandbox, hcp) = hcp_with(&["app"]);
        let (hcp, theirs) = (Arc::new(hcp), Lock::of(holder, "Locked by Terraform"));
        hcp.service().is_old = is_old;
        change_lock_at(&hcp, "sv-1-app", theirs.clone());
        sandbox.run(APPLY).ok();
        assert_eq!(hcp.lock("app"), theirs);

        change_lock_at(&hcp, "/unlock", Lock::of("run-abc", ""));
        sandbox.run(&format!("unlock {APP} -y --id {holder}")).fails("has taken the lock meanwhile");
        assert_eq!(hcp.lock("app"), Lock::of("run-abc", ""));
    }
}

#[test]
fn a_damaged_state_is_replaced_with_a_serial_above_the_one_on_record() {
    for (damage, command) in
        [("", "doctor --fix --include-suspected"), ("garbage", "restore --from version:sv-0-app")]
    {
        let (sandbox, hcp) = hcp_with(&["app"]);
        hcp.with("app", |own| {
            own.push(damage);
            own.versions[1].attributes =
                json!({"serial": 90, "lineage": own.versions[0].attributes["lineage"]});
        });
        sandbox.run(&format!("{command} {APP} -y")).ok();
        assert_eq!(without_serial(&hcp.state("app")), (91, without_serial(&fixture(PHANTOM)).1));
    }
}

#[test]
fn a_write_is_forced_only_to_restore_another_lineage() {
    let (sandbox, hcp) = hcp_with(&["app"]);
    let was_forced = || hcp.with("app", |own| own.versions.last().unwrap().attributes["force"] == true);
    sandbox.run(APPLY).ok();
    assert!(!was_forced());
    hcp.add("app", &state_of("a_b", json!({"attributes": {}})));
    sandbox.run(&format!("restore {APP} -y --from version:sv-0-app")).fails("--other-lineage");
    sandbox.run(&format!("restore {APP} -y --from version:sv-0-app --other-lineage --force")).ok();
    assert!(was_forced());
}

#[test]
fn a_wrong_lineage_on_record_is_named_and_forced_only_with_consent() {
    let (sandbox, hcp) = hcp_with(&["app", "sound"]);
    let was_forced = |name| hcp.with(name, |own| own.versions.last().unwrap().attributes["force"] == true);
    hcp.with("app", |own| own.versions[0].attributes["lineage"] = json!(""));
    let before = hcp.state("app");
    sandbox.run(&format!("doctor {APP}")).never_says("wrong-lineage");
    sandbox.run(APPLY).fails("wrong-lineage").says("--agree forced-write");
    let ran =
        sandbox.run(&format!("doctor {APP} --fix -y --only wrong-lineage")).fails("objection forced-write");
    assert_eq!(hcp.state("app"), before);
    let command =
        ran.all().split('`').find(|part| part.starts_with("tfstate-fix doctor")).unwrap().to_owned();
    let command = format!("{} -y", command.replacen("tfstate-fix", BINARY, 1));
    sandbox.shell(&command).ok();
    assert!(was_forced("app"));
    assert_eq!(without_serial(&hcp.state("app")).1, without_serial(&before).1);
    sandbox.shell(&command).ok().says("No findings");
    sandbox.run(APPLY).ok();
    assert!(!was_forced("app"));

    sandbox.shell(&command.replace("/app", "/sound")).ok();
    assert!(!was_forced("sound"));
}

#[test]
fn a_forced_write_that_is_refused_too_is_not_repeated() {
    let (sandbox, hcp) = hcp_with(&["app"]);
    strike(&hcp, "/state-versions", Fate::Refuse(409), 2);
    let fix = format!("doctor {APP} --fix -y --only wrong-lineage --agree forced-write");
    sandbox.run(&fix).fails("it is unchanged").never_says("run doctor on this state");
    assert_eq!((hcp.with("app", |own| own.versions.len()), hcp.lock("app")), (1, None));
}

#[test]
fn a_token_that_may_not_write_is_refused_before_the_lock() {
    let (sandbox, hcp) = hcp_with(&["app"]);
    hcp.with("app", |own| own.denied = vec!["can-create-state-versions"]);
    sandbox.run(APPLY).fails("may not write this workspace's state");
    declare(&sandbox, "backend \"remote\"", "workspaces {\nprefix = \"a\"\n}");
    sandbox.run("unlock --workspace pp").ok().says("is not locked");
    hcp.with("app", |own| own.denied = vec!["can-lock"]);
    sandbox.run(APPLY).fails("may not lock this workspace").never_says("left behind");
    assert!(sandbox.files_ending(".backup").is_empty());
    sandbox
        .run(&format!("{APPLY} --lock=false"))
        .fails("must be locked by the token's user")
        .says("unchanged");
}

#[test]
fn older_versions_are_listed_and_restored() {
    let (sandbox, hcp) = hcp_with(&["other"]);
    let with_id = |serial: u64| {
        state_of("a_b", json!({"attributes": {"id": serial}}))
            .replace("\"serial\": 1", &format!("\"serial\": {serial}"))
    };
    (1..=3).for_each(|serial| hcp.add("app", &with_id(serial)));
    sandbox
        .run(&format!("history {APP} --all"))
        .ok()
        .says("version:sv-0-app")
        .says("version:sv-1-app")
        .never_says("sv-2-app");
    sandbox
        .run(&format!("restore {APP} -y --force --from version:sv-0-other"))
        .fails("nor a copy of this state");
    sandbox.run(&format!("restore {APP} -y --from version:sv-0-app")).ok();
    assert_eq!(without_serial(&hcp.state("app")), (4, without_serial(&with_id(1)).1));
}

#[test]
fn a_resource_moves_to_a_workspace_without_a_state_and_back() {
    let (sandbox, hcp) = hcp_with(&[]);
    hcp.add("app", &state_of("a_b", json!({"attributes": {"id": "moved-object"}})));
    hcp.with("new", |_| ());
    sandbox.run(&format!("mv a_b.r a_b.r --state {APP} --to-state {ORGANIZATION}new -y")).ok();
    let homes = || ["app", "new"].map(|name| (hcp.state(name).contains("moved-object"), hcp.lock(name)));
    assert_eq!(homes(), [(false, None), (true, None)]);
    sandbox.run("undo -y").ok();
    assert_eq!(homes(), [(true, None), (false, None)]);
}
