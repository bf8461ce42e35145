//! Where the backups of a remote state go, and what a CI job needs.

use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::states::state_text;
use crate::support::*;

const USER_FOLDER: &str = ".local/state/tfstate-fix/backups";

/// A module in `app` whose state is on a server, and the words that name that state by its URL.
fn remote() -> (Sandbox, HttpBackend, String) {
    let (sandbox, server) = (Sandbox::new(), HttpBackend::start());
    server.with("app", |slot| slot.state = Some(state_text(5, "l", "t.a=A t.b=B t.c=C t.d=D")));
    let url = format!("{}/app", server.server.url());
    let lock = format!("{url}/lock");
    let backend = json!({"http": {"address": url, "lock_address": lock, "unlock_address": lock}});
    sandbox.write("app/main.tf.json", json!({"terraform": {"backend": backend}}).to_string());
    sandbox.write("elsewhere/empty", "");
    (
        sandbox,
        server,
        format!("{url} --backend-config lock_address={lock} --backend-config unlock_address={lock}"),
    )
}

fn run_in(sandbox: &Sandbox, folder: &str, command: &str) -> Ran {
    Ran::of(sandbox.command(command).current_dir(sandbox.path(folder)))
}

/// The address that each write changed, oldest first.
fn writes(sandbox: &Sandbox, folder: &str, state: &str) -> String {
    let history = run_in(sandbox, folder, &format!("history {state} --format json")).ok().json();
    let entries = history["entries"].as_array().unwrap().iter().rev();
    Vec::from_iter(entries.map(|entry| entry["patches"][0]["address"].as_str().unwrap())).join(" ")
}

#[test]
fn a_remote_state_has_one_history_outside_its_module_whatever_it_is_called() {
    let (sandbox, server, by_url) = remote();
    run_in(&sandbox, "app", "rm t.a -y").ok();
    run_in(&sandbox, "elsewhere", &format!("rm t.b -y --state {by_url}")).ok();
    assert_eq!(
        [sandbox.files("app"), sandbox.files("elsewhere")].concat(),
        ["app/main.tf.json", "elsewhere/empty"]
    );
    assert!(sandbox.files_ending(".backup").iter().all(|file| file.starts_with(USER_FOLDER)));
    assert_eq!([writes(&sandbox, "app", ""), writes(&sandbox, ".", &by_url)], ["t.a t.b"; 2]);
    run_in(&sandbox, "app", "undo -y").ok();
    assert!(server.state("app").contains("\"A\"") && !server.state("app").contains("\"B\""));
    run_in(&sandbox, ".", "undo -y").fails("there is no record of a run in this directory");
}

#[test]
fn the_user_s_folder_follows_xdg_state_home() {
    let (mut sandbox, _server, _) = remote();
    sandbox.set("XDG_STATE_HOME", sandbox.path("kept").display());
    run_in(&sandbox, "app", "rm t.a -y").ok();
    assert!(sandbox.files_ending(".backup")[0].starts_with("kept/tfstate-fix/backups/"));
}

#[test]
fn what_was_kept_in_the_module_is_still_found_and_comes_in_its_order() {
    let (sandbox, server, by_url) = remote();
    // As version 0.2.0 kept them: one history under the directory, and another where the URL was named.
    for (day, folder, arguments) in
        [(1, "app", "t.a"), (2, "app", "t.b"), (3, ".", &format!("t.c --state {by_url}"))]
    {
        let before = sandbox.files_ending(".json");
        run_in(&sandbox, folder, &format!("rm {arguments} -y --backup-dir .tfstate-fix")).ok();
        let entry = sandbox.files_ending(".json").into_iter().find(|file| !before.contains(file)).unwrap();
        let mut json = sandbox.json(&entry);
        json["time"] = format!("2026-01-0{day}T00:00:00Z").into();
        sandbox.write(&entry, json.to_string());
    }
    let kept = sandbox.files("app");
    sandbox.run("rm t.d -y --state app").ok();
    assert_eq!((writes(&sandbox, ".", "app").as_str(), sandbox.files("app")), ("t.a t.b t.c t.d", kept));
    run_in(&sandbox, "app", "undo 1 -y").ok();
    assert!(server.state("app").contains("\"A\""));
    sandbox.run("history app --prune 1d -y").ok().says("Deleted 3 backups");
}

#[test]
fn a_ci_job_needs_a_way_back_that_outlives_it() {
    let (mut sandbox, server, _) = remote();
    let before = server.state("app");
    sandbox.set("CI", "true");
    sandbox
        .refuses("rm t.a -y --state app", "there would be no way back after this job")
        .says("--backup-dir");
    sandbox.run("rm t.a --dry-run --state app").ok();
    assert_eq!(server.state("app"), before);

    sandbox.run("rm t.a -y --state app --backup-dir kept").ok();
    Ran::of(sandbox.command("rm t.b -y --state app").env("CI", "false")).ok();
    sandbox.write("app/.tfstate-fix.hcl", "backup_dir = \"../kept\"\n");
    sandbox.run("rm t.c -y --state app").ok();
    sandbox.write(STATE, &before);
    sandbox.run("rm t.a -y").ok();
}

#[test]
fn the_private_folder_of_a_killed_run_is_removed_by_the_next_and_no_other_is() {
    let mut sandbox = Sandbox::with_state(state_text(5, "l", "t.a=A"));
    sandbox.set("TMPDIR", sandbox.path("tmp").display());
    sandbox.write("main.tf", "");
    sandbox.write("tmp/tfstate-fix-typed/attributes.jsonc", "{}");
    // It ends when its parent does.
    sandbox.script("terraform", "touch \"$HOME/started\"; while kill -0 $PPID; do sleep 0.1; done");
    let mut doctor = sandbox.command("doctor --cli ./terraform").spawn().unwrap();
    wait_until("Terraform", || sandbox.path("started").exists());
    let folders = || sandbox.path("tmp").read_dir().unwrap().count();
    sandbox.run("list").ok();
    assert_eq!(folders(), 2);
    doctor.kill().unwrap();
    doctor.wait().unwrap();
    assert_eq!(folders(), 2);
    sandbox.run("list").ok();
    assert_eq!((folders(), sandbox.files("tmp").len()), (1, 1));
}

#[test]
fn a_bare_undo_does_not_pass_over_a_run_that_had_its_own_place() {
    let sandbox = crate::encrypted::sample("encrypted-1");
    sandbox.run("taint terraform_data.web -y --backup-dir kept").ok();
    sandbox.refuses("undo -y", "--backup-dir=kept");
    sandbox.run("undo -y --backup-dir kept").ok();
    sandbox.run("rm terraform_data.web -y").ok();
    sandbox.run("undo -y").ok().says("terraform_data.web");
}
