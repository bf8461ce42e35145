//! `.tfstate-fix.hcl`

use crate::support::*;

const SETTINGS: &str = ".tfstate-fix.hcl";

#[test]
fn settings_of_format_1_are_found_above_and_their_paths_start_there() {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, fixture("formats/settings-1/.tfstate-fix.hcl"));
    sandbox.migration("own", "edit {\nat = dns_prefix\nset = \"new\"\n}");
    sandbox.write("envs/prod/terraform.tfstate", fixture("demo/terraform.tfstate"));
    let run = |arguments: &str| Ran::of(sandbox.command(arguments).current_dir(sandbox.path("envs/prod")));
    run("apply -y --now 2026-01-01 --migrations ../../fixes")
        .ok()
        .says("(own)")
        .says("Ignored: gke-leftover-exclusions (1): Declared on purpose");
    assert!(sandbox.files_ending(".backup")[0].starts_with("backups/"));
    run("migrations list").ok().says("own");
    run("history").ok().says("own, revision 1");
    run("history --no-settings").ok().says("no history");
    sandbox.run("restore -y envs/prod").ok();
}

#[test]
fn an_ignored_finding_is_counted_and_neither_patched_nor_remaining() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.write(SETTINGS, "ignore {\nmigration = \"aks-phantom-upgrade-settings\"\naddress = \"*.spot\"\nreason = \"Soon gone\"\nexpires = \"2030-01-01\"\n}");
    let before = "--detailed-exitcode --now 2029-12-31T23:59:59Z";
    let report = sandbox.run(&format!("apply -y {before} --format json")).ok().json();
    assert_eq!(
        (&report["summary"]["ignored"], &report["states"][0]["ignored"][0]["reason"]),
        (&1.into(), &"Soon gone".into())
    );
    for (format, count) in [
        ("text", "(1): Soon gone"),
        ("diff", "1 ignored"),
        ("markdown", "1 ignored"),
        ("sarif", "\"ignored\": 1"),
    ] {
        sandbox.run(&format!("plan {before} --format {format}")).ok().says(count);
    }
    assert_eq!(sandbox.read(STATE), fixture(PHANTOM));
    sandbox.run(&format!("plan {before} --no-ignore")).exits(2);
    sandbox
        .run("plan --detailed-exitcode --now 2030-01-01")
        .exits(2)
        .says(".tfstate-fix.hcl:1:1: this `ignore` has expired");
}

#[test]
fn an_ignore_covers_only_what_it_names() {
    let sandbox = Sandbox::new();
    ["prod", "test"].iter().for_each(|name| sandbox.write(&format!("{name}/{STATE}"), fixture(PHANTOM)));
    let statuses = |fields: &str| {
        sandbox.write(SETTINGS, format!("ignore {{\nreason = \"r\"\n{fields}\n}}"));
        sandbox.run("plan prod test --format json").ok().statuses()
    };
    assert_eq!(statuses("address = \"*.regular\""), ["affected", "affected"]);
    assert_eq!(statuses("address = \"*\"\nmigration = \"aks-stale-start-date\""), ["affected", "affected"]);
    assert_eq!(statuses("address = \"*\"\nstate = \"test/*\""), ["affected", "clean"]);
}

#[test]
fn a_mistake_in_the_settings_stops_the_run() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    for (text, message) in [
        ("backupdir = \"x\"", ".tfstate-fix.hcl:1:1: unknown key `backupdir` (did you mean backup_dir?)"),
        ("migrations = \"fixes\"", "must be a list of folders"),
        ("migrations = [\"absent\"]", "cannot list absent"),
        ("ignore { address = \"a.b\" }", "`reason` is required"),
        ("ignore { reason = \"r\" }", "`migration` or `address` is required"),
        ("ignore {\nmigration = \"aks-stale\"\nreason = \"r\"\n}", "did you mean aks-stale-start-date?"),
        (
            "ignore {\naddress = \"a.b\"\nreason = \"r\"\nexpires = \"01/02/2027\"\n}",
            ":4:11: expected a date",
        ),
        ("format_version = 3\nnew = 1", "needs a newer tfstate-fix"),
    ] {
        sandbox.write(SETTINGS, text);
        sandbox.run("apply -y").fails(message);
    }
    assert_eq!(sandbox.read(STATE), fixture(PHANTOM));
}
