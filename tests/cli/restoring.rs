//! `history` and `restore`.

use std::fs;

use crate::support::*;

const DEMO: &str = "demo/terraform.tfstate";

fn demo_at(serial: u64) -> String {
    fixture(DEMO).replace("\"serial\": 12,", &format!("\"serial\": {serial},"))
}

fn patched_demo() -> Sandbox {
    let sandbox = Sandbox::demo();
    sandbox.run("apply -y").ok();
    sandbox
}

#[test]
fn the_printed_command_undoes_a_patch_under_the_next_serial() {
    for flags in ["", "--backup-dir=my$backups"] {
        let sandbox = Sandbox::demo();
        let report = sandbox.run(&format!("apply -y --format json {flags}")).ok().json();
        let patched = sandbox.read(STATE);
        let undo = report["states"][0]["written"]["backup"]["undo"].as_str().unwrap();
        sandbox.shell(undo).fails("--auto-approve").says("start_date = \"\" -> \"2023-07-14T00:00:00Z\"");
        assert_eq!(sandbox.read(STATE), patched);
        sandbox.shell(&format!("{undo} -y")).ok();
        assert_eq!(sandbox.read(STATE), demo_at(14));
        assert_eq!(sandbox.read(&sandbox.files_ending(".backup")[1]), patched);
        sandbox.shell(&format!("{undo} -y")).ok().says("nothing to restore");
        assert_eq!(sandbox.path(".tfstate-fix").exists(), flags.is_empty());
    }
}

#[test]
fn history_names_each_revision_and_no_value() {
    let sandbox = patched_demo();
    sandbox.run("restore -y").ok();
    let history = sandbox.run("history --format json").ok().never_says("2023-07-14").json();
    let migrations = sandbox.run("migrations list --format json").json();
    assert_eq!(history["entries"][0]["restored"], history["entries"][1]["id"]);
    assert_eq!(
        history["entries"][1]["patches"][0]["migration"]["sha256"],
        migrations["migrations"]
            .as_array()
            .unwrap()
            .iter()
            .find(|about| about["id"] == "aks-stale-start-date")
            .unwrap()["sha256"]
    );
    sandbox.run("history").ok().says("aks-stale-start-date, revision 2").says("serial 13 -> 14");
    sandbox.run("history absent").fails("no such state");
}

#[test]
fn an_older_backup_can_be_restored_across_our_own_writes() {
    let sandbox = patched_demo();
    sandbox.run("apply -y --include-suspected").ok();
    sandbox.run("restore -y --backup 7").fails("there is no backup \"7\"");
    sandbox.run("restore -y --backup 1").ok();
    assert_eq!(sandbox.read(STATE), demo_at(15));
}

#[test]
fn another_writer_stops_a_restore_unless_it_is_forced() {
    let sandbox = patched_demo();
    let theirs =
        sandbox.read(STATE).replace("\"serial\": 13", "\"serial\": 20").replace("\"imported\"", "\"theirs\"");
    sandbox.write(STATE, &theirs);
    sandbox.run("restore -y").fails("something else has written the state");
    assert_eq!(sandbox.read(STATE), theirs);
    // A later patch of ours does not hide theirs.
    sandbox.run("apply -y --include-suspected").ok();
    sandbox.run("restore -y --backup 1").fails("something else has written the state");
    sandbox.run("restore -y --backup 1 --force").ok().says("is moved from azurerm_kubernetes_cluster.theirs");
    assert_eq!(sandbox.read(STATE), demo_at(22));
}

#[test]
fn an_empty_torn_or_deleted_state_is_rescued() {
    let torn = demo_at(14)[..900].to_owned();
    for (remains, serial) in [(Some(""), 14), (Some("\0\0\0"), 14), (Some(torn.as_str()), 15), (None, 14)] {
        let sandbox = patched_demo();
        remains.map_or_else(
            || fs::remove_file(sandbox.path(STATE)).unwrap(),
            |remains| sandbox.write(STATE, remains),
        );
        sandbox.run("restore -y").ok().says("google_container_cluster.main comes back").never_says("To undo");
        assert_eq!(sandbox.read(STATE), demo_at(serial));
        sandbox.run("restore -y").fails("a file that was not a state");
    }
}

#[test]
fn a_rescue_stops_at_any_sign_of_later_work() {
    let typo = demo_at(50).replace("\"outputs\": {", "\"outputs\": {,");
    for (remains, copy, serial, message, next) in [
        ("", "terraform.tfstate.backup", 40, "is newer than ours (serial 40)", 41),
        ("", "terraform.tfstate.backup", 13, "is newer than ours (serial 13)", 14),
        ("", "terraform.tfstate.1700000000.backup", 17, "1700000000.backup is newer", 18),
        (typo.as_str(), "terraform.tfstate.backup", 11, "the damaged file has serial 50", 51),
    ] {
        let sandbox = patched_demo();
        sandbox.write(STATE, remains);
        sandbox.write(copy, demo_at(serial));
        sandbox.run("restore -y").fails(message);
        sandbox.run("restore -y --force").ok();
        assert_eq!(sandbox.read(STATE), demo_at(next));
    }
}

#[test]
fn rekeying_is_shown_in_both_directions() {
    let sandbox = Sandbox::with_fixture(
        "migrations/aks-service-principal-set-keys/tf0.11.14-az1.33-derived/broken.tfstate",
    );
    sandbox.run("apply -y").ok();
    sandbox.run("restore -y").ok().says("service_principal.0.* -> service_principal.1873144827.*");
    sandbox.run("restore -y").ok().says("service_principal.1873144827.* -> service_principal.0.*");
}

#[test]
fn a_damaged_backup_or_entry_is_never_restored() {
    let sandbox = patched_demo();
    let patched = sandbox.read(STATE);
    sandbox.write(&sandbox.files_ending(".backup")[0], demo_at(11));
    sandbox.run("restore -y --force").fails("its SHA-256 is not the one in the journal");
    sandbox.write(&sandbox.files_ending(".json")[0], "{\"format_version\": 2}");
    sandbox.run("restore -y --force").fails("needs a newer tfstate-fix");
    sandbox.run("history").fails("needs a newer tfstate-fix");
    assert_eq!(sandbox.read(STATE), patched);
    Sandbox::demo().run("restore -y").fails("has no backup");
}

#[test]
fn a_run_that_died_is_judged_by_the_content_that_followed() {
    for has_written in [true, false] {
        let sandbox = patched_demo();
        let first = sandbox.read(STATE);
        sandbox.run("apply -y --include-suspected").ok();
        let entry = &sandbox.files_ending(".json")[1];
        sandbox.write(entry, sandbox.read(entry).replace("\"written\"", "\"started\""));
        if !has_written {
            sandbox.write(STATE, &first);
        }
        sandbox.run("history").ok().says("did not finish");
        sandbox.run("restore -y").ok();
        assert_eq!(
            sandbox.read(STATE),
            if has_written { first.replace("\"serial\": 13", "\"serial\": 15") } else { demo_at(14) }
        );
    }
}

#[test]
fn states_that_share_a_backup_folder_keep_their_own_history() {
    let sandbox = Sandbox::new();
    sandbox.write("backups/mine.txt", "");
    sandbox.write("a/terraform.tfstate", fixture(DEMO));
    sandbox.write("b/terraform.tfstate", fixture(PHANTOM));
    let report = sandbox.run("apply -y a b --backup-dir backups --format json").ok().json();
    assert!(!sandbox.path("backups/.gitignore").exists());
    let of_a = report["states"][0]["written"]["backup"]["id"].as_str().unwrap();
    sandbox.run(&format!("restore -y b --backup-dir backups --backup {of_a}")).fails("another lineage");
    sandbox.write("b/terraform.tfstate", "");
    sandbox
        .run(&format!("restore -y b --backup-dir backups --backup {of_a}"))
        .fails("objection other-lineage");
    sandbox.write("new/terraform.tfstate", "");
    sandbox
        .run(&format!("restore -y new --backup-dir backups --backup {of_a}"))
        .fails("nothing shows that the backup");
    fs::rename(sandbox.path("a"), sandbox.path("moved")).unwrap();
    sandbox.run(&format!("restore -y moved --backup-dir backups --backup {of_a}")).ok();
    assert_eq!(sandbox.read("moved/terraform.tfstate"), demo_at(14));
}

#[test]
fn a_journal_of_format_1_opens_and_restores() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -R '{}/.' .", repository("testdata/formats/journal-1").display())).ok();
    sandbox
        .run("history --backup-dir backups")
        .ok()
        .says("aks-phantom-upgrade-settings, revision 1")
        .says("restore of 0001");
    sandbox.run("restore -y --backup-dir backups --backup 1").ok();
    sandbox.run("plan").ok().says("1 to patch");
}

#[test]
fn an_entry_from_a_later_release_is_listed_and_does_not_block_a_restore() {
    let sandbox = patched_demo();
    let name = &sandbox.files_ending(".json")[0];
    let mut entry = sandbox.json(name);
    (entry["operation"], entry["status"], entry["run"]) =
        ("teleport".into(), "intended".into(), serde_json::json!({"id": 1.5}));
    entry["patches"] = serde_json::json!([{"address": "a.b", "to": "a.c"}]);
    sandbox.write(name, entry.to_string());
    sandbox.run("history").ok().says("teleport, serial");
    assert_eq!(sandbox.run("history --format json").ok().json()["entries"][0]["operation"], "teleport");
    sandbox.run("restore -y").ok().says("made by a newer tfstate-fix").says("Restored");
    sandbox.write(name, r#"{"format_version": 0}"#);
    sandbox.run("history").fails("which does not exist").never_says("newer");
}
