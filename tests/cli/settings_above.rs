//! The settings above a state hold wherever the run starts.

use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::*;

const PROD: &str = "infra/prod/terraform.tfstate";

fn ignore(fields: &str) -> String {
    format!(
        "ignore {{\nmigration = \"aks-phantom-upgrade-settings\"\nreason = \"On purpose\"\n{fields}\n}}\n"
    )
}

fn with_settings(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(PROD, fixture(PHANTOM));
    sandbox.write("infra/.tfstate-fix.hcl", settings);
    sandbox.write("elsewhere/.keep", "");
    sandbox
}

fn run_in(sandbox: &Sandbox, folder: &str, arguments: &str) -> Ran {
    Ran::of(sandbox.command(arguments).current_dir(sandbox.path(folder)))
}

#[test]
fn an_ignore_block_holds_wherever_the_run_starts() {
    let sandbox = with_settings(&ignore("state = \"prod/*\""));
    sandbox.write("infra/prod/.tfstate-fix.hcl", "");
    for (folder, state) in
        [("", "infra/prod"), ("", PROD), ("", "-r"), ("elsewhere", "../infra/prod"), ("infra/prod", ".")]
    {
        run_in(&sandbox, folder, &format!("apply -y {state}")).ok().says("On purpose");
    }
    assert_eq!(sandbox.read(PROD), fixture(PHANTOM));
    sandbox.run("plan infra/prod --no-settings --detailed-exitcode").exits(2);

    sandbox.write("infra/.tfstate-fix.hcl", ignore(""));
    sandbox.write("other/terraform.tfstate", fixture(PHANTOM));
    assert_eq!(sandbox.run("plan infra/prod other --format json").ok().statuses(), ["clean", "affected"]);
    sandbox.write("infra/.tfstate-fix.hcl", ignore("expires = \"2001-01-01\""));
    sandbox.run("plan infra/prod").ok().says("infra/.tfstate-fix.hcl:1:1: this `ignore` has expired");
}

#[test]
fn a_state_glob_matches_a_directory_whose_state_is_remote() {
    let (sandbox, backend) = (Sandbox::new(), HttpBackend::start());
    backend.with("app", |slot| slot.state = Some(fixture(PHANTOM)));
    let block = json!({"terraform": {"backend": {"http": {"address": backend.server.url() + "/app"}}}});
    sandbox.write("envs/prod/main.tf.json", block.to_string());
    for (glob, code) in
        [("envs/prod*/*", 0), ("envs/prod", 0), ("http://*/app", 0), ("envs/test/*", 2), ("prod", 2)]
    {
        sandbox.write(".tfstate-fix.hcl", ignore(&format!("state = \"{glob}\"")));
        run_in(&sandbox, "envs", "plan prod --detailed-exitcode").exits(code);
    }
}

#[test]
fn backups_go_to_one_place_wherever_the_run_starts() {
    let sandbox = with_settings("backup_dir = \"kept\"");
    sandbox.run("apply -y infra/prod").ok();
    run_in(&sandbox, "infra/prod", "restore -y").ok();
    run_in(&sandbox, "elsewhere", "apply -y ../infra/prod/terraform.tfstate").ok();
    run_in(&sandbox, "elsewhere", "undo -y").ok();
    let backups = sandbox.files_ending(".backup");
    assert!(backups.len() == 4 && backups.iter().all(|file| file.starts_with("infra/kept/")), "{backups:?}");
}

#[test]
fn the_way_back_of_a_move_keeps_each_state_to_its_own_place() {
    let sandbox = with_settings("backup_dir = \"kept\"");
    let ran = sandbox.run("mv -y * $1 --state infra/prod --to-state elsewhere --format json").ok();
    sandbox.shell(&ran.never_says("--backup-dir").says("tfstate-fix mv").move_back()).ok();
    assert!(
        sandbox.files("infra/prod/.tfstate-fix").is_empty()
            && !sandbox.files("elsewhere/.tfstate-fix").is_empty()
    );
}

#[test]
fn a_setting_that_cannot_be_honoured_stops_the_run() {
    let sandbox = with_settings("backup_dir = \"kept\"");
    sandbox.write(".tfstate-fix.hcl", "backup_dir = \"other\"");
    sandbox.refuses("apply -y infra/prod", "puts those of this state in infra/kept");
    sandbox.write("elsewhere/terraform.tfstate", fixture(PHANTOM));
    std::fs::remove_file(sandbox.path(".tfstate-fix.hcl")).unwrap();
    run_in(&sandbox, "infra", "apply -y ../elsewhere").fails("this state lies outside that directory");
    run_in(&sandbox, "infra", "apply -y ../elsewhere --backup-dir kept").ok();

    sandbox.write("infra/.tfstate-fix.hcl", "migrations = [\"../fixes\"]");
    sandbox.migration("own", "edit {\nat = dns_prefix\nset = \"new\"\n}");
    sandbox.refuses("apply -y infra/prod", "give --migrations=infra/../fixes");
    sandbox.run("plan infra/prod --migrations=fixes").ok().says("(own)");

    sandbox.write("infra/.tfstate-fix.hcl", "backupdir = \"x\"");
    for command in ["apply -y infra/prod", "rm -y * --state infra/prod"] {
        sandbox.refuses(command, "unknown key `backupdir`");
    }
}

#[test]
fn a_place_for_backups_is_never_a_folder_by_mistake() {
    let sandbox = with_settings("");
    for (place, message) in
        [("s3:/bucket/b/", "a URL has two slashes"), ("~other/b", "your own home directory")]
    {
        sandbox.refuses(&format!("apply -y infra/prod --no-settings --backup-dir={place}"), message);
        sandbox.write("infra/.tfstate-fix.hcl", format!("backup_dir = \"{place}\""));
        sandbox.refuses("apply -y infra/prod", message);
    }
    sandbox.write("infra/.tfstate-fix.hcl", "backup_dir = \"~/kept\"");
    run_in(&sandbox, "infra", "apply -y prod").ok();
    assert!(sandbox.files_ending(".backup")[0].starts_with("kept/"));
    run_in(&sandbox, "infra", "restore -y prod --no-settings --backup-dir=~/kept").ok();
}
