//! `plan --out` and `apply --plan`.

use serde_json::json;

use crate::support::*;

const APPLY: &str = "apply -y --plan p";

#[test]
fn a_plan_needs_no_secret_until_it_is_applied() {
    let sandbox = Sandbox::demo();
    sandbox.run("plan --out p --skip aks-stale-start-date").ok().says("2 to patch, 1 left");
    sandbox.run(APPLY).fails("it needs client_secret");
    sandbox.run("apply --plan p --var client_secret=s3cret").fails("--auto-approve");
    assert_eq!(sandbox.read(STATE), fixture("demo/terraform.tfstate"));

    Ran::of(sandbox.command(APPLY).env("TFSTATE_FIX_VAR_client_secret", "s3cret"))
        .ok()
        .says("Patched 2 findings");
    assert!(sandbox.read(STATE).contains("s3cret"));
    assert_eq!(
        sandbox.run("plan --format json").findings(),
        ["aks-stale-start-date confirmed", "gke-leftover-exclusions suspected"]
    );
    sandbox.run(APPLY).fails("applied already");
}

#[test]
fn the_clock_the_evidence_and_the_choice_are_those_of_the_review() {
    let sandbox = Sandbox::demo();
    sandbox
        .run("plan --out p --now 2021-07-01 --only gke-leftover-exclusions --provider-version google=3.60.0")
        .ok();
    sandbox.write(".terraform.lock.hcl", fixture("demo/.terraform.lock.hcl").replace("3.51.0", "7.0.0"));
    sandbox.run("apply -y --plan p --now 2025-01-01").fails("cannot be used with");
    sandbox.run(APPLY).ok().says("Patched 1 finding");
    assert!(!sandbox.read(STATE).contains("part1") && sandbox.read(STATE).contains("part2"));
}

#[test]
fn any_change_to_one_state_stops_every_write_and_is_named() {
    for (from, to, message) in [
        ("\"serial\": 12", "\"serial\": 13", "its serial was 12 and is now 13"),
        ("\"lineage\": \"5", "\"lineage\": \"6", "its lineage has changed"),
        ("\"imported\"", "\"renamed\"", "its content (SHA-256) has changed"),
    ] {
        let sandbox = Sandbox::demo();
        sandbox.write("first", fixture(PHANTOM));
        sandbox.run("plan first . --out p --skip aks-empty-client-secret").ok();
        sandbox.write(STATE, sandbox.read(STATE).replace(from, to));
        assert_eq!(
            sandbox.run(&format!("{APPLY} --format json")).fails(message).statuses(),
            ["skipped", "failed"]
        );
        assert_eq!((sandbox.read("first"), sandbox.files_ending(".backup").len()), (fixture(PHANTOM), 0));
    }
}

#[test]
fn a_changed_migration_variable_or_provider_is_refused() {
    let sandbox = Sandbox::demo();
    let blocks = "variable \"prefix\" {}\nedit {\nat = dns_prefix\nset = var.prefix\n}";
    sandbox.migration("own", blocks);
    sandbox.run("plan --out p --migrations fixes --var prefix=reviewed --skip aks-empty-client-secret").ok();
    sandbox
        .run(&format!("{APPLY} --var prefix=other"))
        .fails("own no longer makes the reviewed change to dns_prefix");

    sandbox.migration("own", &format!("{blocks} # edited"));
    sandbox.run(APPLY).fails("migration own has changed since the plan");
    sandbox.migration("own", blocks);

    sandbox.write(".terraform.lock.hcl", fixture("demo/.terraform.lock.hcl").replace("3.67.0", "3.84.0"));
    sandbox.run(APPLY).fails("aks-stale-start-date no longer makes the reviewed change");
    assert_eq!(sandbox.read(STATE), fixture("demo/terraform.tfstate"));
    sandbox.write(".terraform.lock.hcl", fixture("demo/.terraform.lock.hcl"));
    sandbox.run(APPLY).ok();
    assert!(sandbox.read(STATE).contains("\"dns_prefix\": \"reviewed\""));
}

#[test]
fn a_built_in_migration_may_change_its_wording_but_not_its_revision() {
    let sandbox = Sandbox::demo();
    sandbox.run("plan --out p --only aks-stale-start-date").ok();
    let mut plan = sandbox.json("p");
    plan["migrations"][0]["sha256"] = json!("0".repeat(64));
    let reworded = plan.to_string();
    plan["migrations"][0]["revision"] = json!(99);
    sandbox.write("p", plan.to_string());
    sandbox.run(APPLY).fails("aks-stale-start-date has changed since the plan");
    sandbox.write("p", reworded);
    sandbox.run(APPLY).ok().says("Patched 1 finding");
}

#[test]
fn a_variable_that_feeds_a_secret_is_not_saved() {
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"password": "old"}})));
    sandbox.migration("own", "variable \"plain\" {}\nedit {\nat = password\nset = var.plain\n}");
    sandbox.run("plan --out p --migrations fixes --var plain=hunter2").ok();
    assert!(!sandbox.read("p").contains("hunter2"));
    sandbox.run(APPLY).fails("it needs plain");
    sandbox.run(&format!("{APPLY} --var plain=hunter2")).ok();
    // Now nothing is masked, because nothing is left to patch.
    sandbox.run("plan --out p --migrations fixes --var plain=hunter2").ok();
    assert!(!sandbox.read("p").contains("hunter2"));
}

#[test]
fn one_secret_is_refused_for_two_client_ids() {
    let sandbox = Sandbox::with_fixture(NO_SECRET);
    sandbox.write("other", fixture(NO_SECRET).replace("11111111-", "22222222-"));
    sandbox.run("plan . other --out p").ok().says("will need a map");
    sandbox.run(&format!("{APPLY} --var client_secret=one")).fails("belongs to one client_id");
    assert_eq!(sandbox.read(STATE), fixture(NO_SECRET));
}

#[test]
fn running_a_plan_again_finishes_the_job() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.write("b/terraform.tfstate", fixture(PHANTOM));
    sandbox.write("b/.tfstate-fix", "in the way");
    sandbox.run("plan . b --out p").ok();
    assert_eq!(sandbox.run(&format!("{APPLY} --format json")).exits(1).statuses(), ["patched", "failed"]);
    std::fs::remove_file(sandbox.path("b/.tfstate-fix")).unwrap();
    assert_eq!(sandbox.run(&format!("{APPLY} --format json")).ok().statuses(), ["clean", "patched"]);
}

#[test]
fn a_plan_and_a_state_are_never_taken_for_each_other() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.run("plan --out terraform.tfstate").fails("exists and is not a saved plan");
    sandbox.run("apply -y --plan terraform.tfstate").fails("is not a plan that");
    sandbox.run("plan --out -").fails("--out takes a file");
    sandbox.run("plan absent --out p").fails("no plan was saved");
    sandbox.run("plan . absent --out p").fails("absent: there is no such state").says("Saved the plan");
    sandbox.write("p", sandbox.read("p").replace("\"format_version\": 3", "\"format_version\": 4"));
    sandbox.run(APPLY).fails("needs a newer tfstate-fix");
    assert_eq!(sandbox.read(STATE), fixture(PHANTOM));
}

#[test]
fn a_plan_of_format_1_applies() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -R '{}/.' .", repository("testdata/formats/plan-1").display())).ok();
    sandbox.run("apply -y --plan plan.json --var token=abc").ok().says("Patched 1 finding");
    assert_eq!(
        sandbox.json(STATE)["resources"][0]["instances"][0]["attributes"],
        json!({"size": 2, "token": "abc"})
    );
}

#[test]
fn a_plan_with_a_part_that_is_not_understood_is_refused() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.run("plan --out saved").ok();
    for place in [
        "",
        "/states/0",
        "/states/0/reference",
        "/states/0/edits/0",
        "/states/0/edits/0/changes/0",
        "/evidence",
    ] {
        let mut plan = sandbox.json("saved");
        plan.pointer_mut(place).unwrap()["later"] = false.into();
        sandbox.write("p", plan.to_string());
        sandbox.run("apply -y --plan p").fails("later, which needs a newer tfstate-fix");
    }
    assert_eq!(sandbox.read(STATE), fixture(PHANTOM));
}
