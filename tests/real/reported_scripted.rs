//! `doctor` on the cases of `testdata/reported` whose provider cannot run here. The scripted one has their faults.

use serde_json::json;

use crate::kubernetes_server::Kubernetes;
use crate::support::*;
use crate::tools::TERRAFORM;
use crate::workdir::{APPLY, LOG, Workdir, resource};

#[test]
fn entries_that_a_provider_drops_come_back_only_under_its_older_version() {
    let workdir = Workdir::of_scripted_upgrade("provider-drops-entries");
    let ids = workdir.ids();
    workdir.terraform("apply -refresh-only -auto-approve").ok();
    workdir.terraform("plan").ok().says("2 to add");
    workdir.look("doctor").says("drops it again").says("1.0.0").never_says("doctor --fix");

    workdir.reconfigure("2.0.0", "1.0.0");
    workdir.init_standin();
    workdir.repair("", "lost-entry");
    assert_eq!(workdir.ids(), ids);
    workdir.plans_no_change();
}

#[test]
fn ids_get_the_format_of_the_new_provider_version() {
    let workdir = Workdir::of_scripted_upgrade("id-format-changed");
    workdir.terraform("plan").fails("no application has the id data-privacy-APP-1A2B");
    workdir.repair("", "stale-id");
    assert_eq!(
        Vec::from_iter(workdir.ids().into_values()),
        ["APP-3C4D-data-privacy", "APP-1A2B-data-privacy"]
    );
    workdir.plans_no_change();
}

#[test]
fn a_key_that_was_renamed_outside_is_taken_from_the_configuration() {
    let workdir = Workdir::of_scripted("key-renamed-outside");
    let ids = workdir.ids();
    // The server and the configuration have the new names.
    workdir.edit("stage", |object| {
        (object["attributes"]["key"], object["attributes"]["name"]) = ("staging".into(), "Staging".into())
    });
    workdir.terraform("plan").fails("404 Not Found");
    workdir.repair("", "stale-id");
    assert_eq!((&workdir.sandbox.attributes()["key"], workdir.ids()), (&json!("preview"), ids));
    workdir.plans_no_change();
}

#[test]
fn content_that_a_failed_apply_stored_is_put_right() {
    let workdir = Workdir::of_scripted("failed-apply-stored");
    let good = workdir.sandbox.attributes();
    workdir.reconfigure("version: 1.0.0", "version: 9.9.9");
    workdir.terraform(APPLY).fails("failed to download");
    workdir.reconfigure("version: 9.9.9", "version: 1.0.0");
    workdir.terraform("plan").fails("failed to download");
    workdir.repair("", "stale-id");
    assert_eq!(workdir.sandbox.attributes(), good);
    workdir.plans_no_change();
}

#[test]
fn a_required_block_that_is_empty_is_filled_again() {
    let workdir = Workdir::of_scripted("required-block-empty");
    let good = workdir.sandbox.attributes();
    workdir.edit("front", |object| object["attributes"]["listener"] = json!([]));
    workdir.terraform("plan").fails("insufficient items for attribute \"listener\"");
    workdir.repair("", "standin_balancer.front");
    assert_eq!(workdir.sandbox.attributes(), good);
    workdir.plans_no_change();
}

#[test]
fn the_entry_whose_refresh_hangs_is_named_and_forgotten() {
    const GUILTY: &str = "standin_release_set.app[\"metrics\"]";
    let workdir = Workdir::of_scripted("refresh-hangs");
    let mut ids = workdir.ids();
    workdir.on_server("standin_release_set", |objects| objects["metrics"]["fault"] = "hang".into());
    workdir.repair("--plan-timeout 10s", "blocking-entry").says(GUILTY);
    ids.remove(GUILTY).unwrap();
    assert_eq!(workdir.ids(), ids);
    workdir.terraform("plan").ok().says("1 to add, 0 to change, 0 to destroy");
}

#[test]
fn the_entry_that_crashes_the_provider_is_found_among_twelve() {
    const GUILTY: &str = "standin_release_set.app[\"r7\"]";
    let workdir = Workdir::of_report(TERRAFORM, "refresh-hangs").with_standin();
    workdir.reconfigure("[\"dns\", \"ingress\", \"metrics\"]", "[for n in range(12) : \"r${n}\"]");
    workdir.init_and_apply();
    let mut ids = workdir.ids();
    workdir.on_server("standin_release_set", |objects| {
        for (name, object) in objects.as_object_mut().unwrap() {
            object["fault"] = if name == "r7" { "crash" } else { "slow" }.into();
        }
    });
    let plan = workdir.terraform("plan").fails("plugin crashed");
    assert!(!plan.stderr.contains("standin_release_set"), "the errors name an entry:\n{}", plan.stderr);
    workdir.repair("", "blocking-entry").says(GUILTY);
    ids.remove(GUILTY).unwrap();
    assert_eq!(workdir.ids(), ids);
    workdir.terraform("plan").ok().says("1 to add, 0 to change, 0 to destroy");
}

fn forgets_a_deleted_stack(workdir: &Workdir, name: &str) {
    let (mut ids, address) = (workdir.ids(), format!("standin_stack.{name}"));
    workdir.on_server("standin_stack", |objects| _ = objects.as_object_mut().unwrap().remove(name));
    workdir.terraform("plan").fails("does not exist");
    workdir.repair("", "gone-object").says("tfstate-fix rm");
    ids.remove(&address).unwrap();
    assert_eq!(workdir.ids(), ids);
    workdir.terraform(APPLY).ok().says("1 added, 0 changed, 0 destroyed");
}

#[test]
fn a_stack_that_was_deleted_by_hand_is_forgotten() {
    forgets_a_deleted_stack(&Workdir::of_scripted("deleted-stack"), "app");
}

#[test]
fn a_deleted_object_is_forgotten_in_a_state_that_a_kubernetes_secret_holds() {
    let mut workdir = Workdir::of_report(TERRAFORM, "rm-in-controller-state").with_standin();
    let _server = Kubernetes::serve("1.34.3", &mut workdir.sandbox);
    workdir.init_and_apply();
    forgets_a_deleted_stack(&workdir, "gone");
}

#[test]
fn nulls_get_the_default_that_the_log_names() {
    let workdir = Workdir::of_scripted_upgrade("null-for-new-default");
    workdir.logged(APPLY).fails("inconsistent final plan").says("was null, but now cty.False");
    let ran = workdir.look(&format!("doctor --log {LOG}"));
    workdir.run_printed(&ran, "tfstate-fix ").ok();
    let stored = resource(&mut workdir.sandbox.json(STATE), "e")["instances"].take();
    let values = [0, 1, 2].map(|place| stored[place]["attributes"]["prevent_self_review"].as_bool());
    assert_eq!(values, [false, true, false].map(Some));
    workdir.terraform(APPLY).ok();
}

#[test]
fn a_stored_value_that_forces_a_replacement_is_adopted() {
    let workdir = Workdir::of_scripted("stored-value-forces-replace");
    workdir.edit("db", |object| object["attributes"]["engine"] = "oracle-se".into());
    workdir.terraform("plan").ok().says("\"oracle-se\" -> \"oracle-se1\" # forces replacement");
    workdir.run_printed(&workdir.look("doctor"), "tfstate-fix ").ok();
    assert_eq!(workdir.sandbox.attributes()["engine"], "oracle-se1");
    workdir.plans_no_change();
}

#[test]
fn the_state_is_not_the_cause_of_an_inconsistent_result() {
    let workdir = Workdir::of_report(TERRAFORM, "inconsistent-result").with_standin();
    workdir.init_standin();
    workdir.sandbox.write(STATE, fixture("reported/inconsistent-result/broken.tfstate"));
    workdir.on_server("standin_schema_config", |objects| objects["warehouse"] = workdir.sandbox.attributes());
    workdir.logged(APPLY).fails("Provider produced inconsistent result after apply");
    workdir.acquits_the_state();
}

#[test]
fn the_state_is_not_the_cause_of_a_value_that_each_refresh_brings_back() {
    let workdir = Workdir::of_scripted("value-returns-on-refresh");
    workdir.terraform("apply -refresh-only -auto-approve").ok();
    assert_eq!(workdir.sandbox.attributes()["binary_log_enabled"], true);
    workdir.logged("plan").ok().says("binary_log_enabled = true -> false");
    workdir.acquits_the_state();
}
