//! States that are reached with `state pull` and `state push`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::backends::{APPLY, Project, is_write, s3_settings};
use crate::servers::{Daemon, KMS_KEY, block_on, sign_in_to_s3};
use crate::support::driver_rules::Driver;
use crate::support::http_backend::HttpBackend;
use crate::support::server::Fate;
use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM, installed};

pub fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let folders = ["terraform-1.15.5", "opentofu-1.11.5", "terragrunt-1.0.6"]
        .map(|tool| installed(tool).join("bin").display().to_string());
    sandbox.set("PATH", format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap()));
    sandbox
}

pub fn postgresql() -> (Project, Daemon) {
    let database = Daemon::postgresql();
    (Project::create(sandbox(), TERRAFORM, json!({"pg": {"conn_str": database.connection()}})), database)
}

#[test]
fn postgresql_is_patched_and_the_locks_exclude_each_other() {
    let (mut project, database) = postgresql();
    // Otherwise each run waits for the table before it gets to the state's lock.
    project.sandbox.set("PG_SKIP_INDEX_CREATION", "true");
    project.round_trip(APPLY);
    let ours = || Ran::of(project.sandbox.command(APPLY).env("TF_CLI_ARGS_state_push", "-lock=false"));
    project.while_terraform_holds_the_lock(ours).fails("the state is locked by");

    // With the table closed to writes, our push stops while it holds the state's lock.
    let mut blocker = database.psql().stdin(Stdio::piped()).spawn().unwrap();
    let mut statements = blocker.stdin.take().unwrap();
    statements.write_all(b"begin; lock table terraform_remote_state.states in exclusive mode;\n").unwrap();
    let has_lock = |condition: &str| {
        Ran::of(database.psql().args(["-c", &format!("select 1 from pg_locks where {condition}")]))
            .ok()
            .stdout
            .contains('1')
    };
    wait_until("the table's lock", || has_lock("locktype = 'relation' and mode = 'ExclusiveLock'"));
    let ours = project.sandbox.command(APPLY).spawn().unwrap();
    wait_until("our push", || has_lock("not granted"));
    let theirs = project.terraform("plan");
    drop(statements);
    Ran::finish(blocker).ok();
    theirs.fails("Error acquiring the state lock");
    Ran::finish(ours).ok().says("the backup is a pulled copy");
    assert!(project.is_patched());

    drop(database);
    project.sandbox.run("plan").fails("`terraform state pull` failed").never_says("hunter2");
}

#[test]
fn a_mistyped_workspace_is_not_created_and_a_saved_plan_applies() {
    let (project, _database) = postgresql();
    project.sandbox.run("plan --workspace prdo").fails("there is no workspace \"prdo\"");
    Ran::of(project.sandbox.command("plan").env("TF_WORKSPACE", "prdo")).fails("there is no workspace");
    project.terraform("workspace list").ok().never_says("prdo");

    project.terraform("workspace new prod").ok();
    project.terraform("apply -auto-approve").ok();
    project.sandbox.run("plan --migrations fixes --all-workspaces --out p").ok().says(". (workspace prod)");
    assert_eq!(
        project.sandbox.run("apply -y --plan p --format json").ok().statuses(),
        ["patched", "patched"]
    );
    project.sandbox.run("restore -y --workspace default").ok();
    assert!(project.is_patched());
}

#[test]
fn a_write_between_our_pull_and_our_push_is_not_lost_where_no_lock_can_be_held() {
    let (project, _backend) = over_http();
    let rival = "[ \"$2\" != push ] || terraform apply -auto-approve </dev/null >/dev/null";
    project.sandbox.script("racing", &format!("{rival}\nexec terraform \"$@\""));
    project.sandbox.write("more.tf", "resource \"terraform_data\" \"theirs\" {}\n");
    let mut ours = project.sandbox.command(&format!("{APPLY} --via-cli --cli ./racing"));
    Ran::of(ours.env("TF_CLI_ARGS_state_push", "-force"))
        .fails("has changed since it was read")
        .says("for the push only");
    project.terraform("plan -detailed-exitcode").ok();
    assert!(project.sandbox.files_ending(".tfstate.backup").is_empty());
}

#[test]
fn waiting_for_the_lock_does_not_undo_a_destroy() {
    let (mut project, _database) = postgresql();
    project.sandbox.set("PG_SKIP_INDEX_CREATION", "true");
    let wait = "touch destroying; until [ -e go ]; do sleep 0.05; done";
    let slow = format!(
        "resource \"terraform_data\" \"slow\" {{\nprovisioner \"local-exec\" {{\nwhen = destroy\ncommand = \"{wait}\"\n}}\n}}\n"
    );
    project.sandbox.write("slow.tf", slow);
    project.terraform("apply -auto-approve").ok();
    let sandbox = &project.sandbox;
    let destroy = TERRAFORM.command(sandbox, "destroy -auto-approve").spawn().unwrap();
    wait_until("the destroy", || sandbox.path("destroying").exists());

    let log = std::fs::File::create(sandbox.path("log")).unwrap();
    let ours =
        sandbox.command("set terraform_data.slow id new -y --lock-timeout 2m").stderr(log).spawn().unwrap();
    wait_until("our wait", || {
        sandbox.read("log").contains("waiting for the lock, which is held by another run\n")
    });
    sandbox.write("go", "");
    Ran::finish(destroy).ok();
    Ran::finish(ours).exits(1);
    assert!(sandbox.read("log").contains("has changed since it was read"), "{}", sandbox.read("log"));
    assert_eq!(project.terraform("state list").ok().stdout, "");
}

fn over_http() -> (Project, HttpBackend) {
    let backend = HttpBackend::start();
    let url = format!("{}/app", backend.server.url());
    let lock = format!("{url}/lock");
    let settings = json!({"address": url, "lock_address": lock, "unlock_address": lock, "retry_max": 0});
    (Project::create(sandbox(), TERRAFORM, json!({"http": settings})), backend)
}

#[test]
fn only_a_read_back_says_what_a_push_did() {
    let (project, backend) = over_http();
    let (sandbox, front) = (&project.sandbox, &backend.server);
    Driver { sandbox, front, state: "--via-cli", patch: "--migrations fixes", is_write }
        .only_a_read_back_says_what_a_write_did();
}

#[test]
fn a_lock_error_is_not_taken_for_a_holder_and_a_lock_that_stays_is_reported() {
    let (project, backend) = over_http();
    let with = |method: &'static str, fate| {
        backend.with("app", |slot| slot.lock = None);
        backend.server.intercept(move |request| if request.method == method { fate } else { Fate::Pass });
        project.sandbox.run(&format!("{APPLY} --via-cli")).never_says("locked by")
    };
    with("LOCK", Fate::Refuse(403)).fails("invalid auth").never_says("left behind");
    with("LOCK", Fate::LoseAnswer).fails("our lock may be left behind");
    with("UNLOCK", Fate::Refuse(403)).fails("our lock may be left behind");
    assert!(!project.is_patched());
}

#[test]
fn a_deleted_state_is_missing_and_can_be_restored() {
    let (project, backend) = over_http();
    project.sandbox.run(&format!("{APPLY} --via-cli")).ok();
    backend.with("app", |slot| slot.state = None);
    project.sandbox.run("plan --via-cli").fails("there is no such state");
    project.sandbox.run("restore -y --via-cli").ok().says("a new lineage").says("(serial 1)");
    project.terraform("plan -detailed-exitcode").ok();
    project.sandbox.run(&format!("{APPLY} --via-cli")).ok();
    project.sandbox.run("restore -y --via-cli").ok();
}

#[test]
fn a_push_that_terraform_sorts_and_trims_is_confirmed() {
    let (project, backend) = over_http();
    let mut state: serde_json::Value = serde_json::from_str(&backend.state("app")).unwrap();
    let mut other = state["resources"][0].clone();
    other["type"] = "terraform_other".into();
    state["resources"].as_array_mut().unwrap().push(other);
    backend.with("app", |slot| slot.state = Some(state.to_string()));
    project
        .sandbox
        .migration("m", "edit {\nfield = type\nwhen = it == \"terraform_data\"\nset = \"terraform_z\"\n}");
    for command in [APPLY, "set terraform_z.a (instance).create_before_destroy false --json --create -y"] {
        project.sandbox.run(&format!("{command} --via-cli")).ok();
    }
    project.sandbox.run("restore -y --via-cli --backup 1").ok();
}

#[test]
fn an_encrypted_opentofu_state_stays_encrypted() {
    let minio = Daemon::minio();
    let mut in_bucket = s3_settings(&format!("http://127.0.0.1:{}", minio.port));
    in_bucket["use_lockfile"] = true.into();
    for backend in [json!({"local": {}}), json!({"s3": in_bucket})] {
        let sandbox = sandbox();
        let encryption = "key_provider \"pbkdf2\" \"k\" {\npassphrase = \"a passphrase that is long\"\niterations = 200000\n}\n\
            method \"aes_gcm\" \"m\" {\nkeys = key_provider.pbkdf2.k\n}\nstate {\nmethod = method.aes_gcm.m\nenforced = true\n}";
        sandbox.write("encryption.tf", format!("terraform {{\nencryption {{\n{encryption}\n}}\n}}\n"));
        let project = Project::create(sandbox, OPENTOFU, backend.clone());
        project.round_trip(APPLY);
        project.sandbox.run(APPLY).ok().never_says("in the clear").never_says("held by `tofu`");
        assert!(project.is_patched());
        if backend.get("local").is_some() {
            assert!(
                project.sandbox.read(STATE).contains("encrypted_data")
                    && !project.sandbox.read(STATE).contains("patched-value")
            );
            project.sandbox.run("restore -y terraform.tfstate").ok();
            assert!(!project.is_patched());
            project.sandbox.write(STATE, "");
            project.sandbox.run("restore -y --force").ok();
            assert!(project.sandbox.read(STATE).contains("encrypted_data"));
        }
    }
}

#[test]
fn a_setting_that_the_driver_lacks_goes_through_terraform() {
    let minio = Daemon::minio();
    let mut settings = s3_settings(&format!("http://127.0.0.1:{}", minio.port));
    for (name, value) in
        [("retry_mode", json!("standard")), ("encrypt", json!(true)), ("kms_key_id", json!(KMS_KEY))]
    {
        settings[name] = value;
    }
    let mut sandbox = sandbox();
    sign_in_to_s3(&mut sandbox, minio.port);
    let project = Project::create(sandbox, TERRAFORM, json!({"s3": settings}));
    project
        .sandbox
        .run(&format!("{APPLY} --backup-dir s3://states/backups"))
        .ok()
        .says("the native s3 driver lacks `retry_mode`");
    assert!(project.is_patched());
    let backups = block_on(minio.s3().list_objects_v2().bucket("states").prefix("backups/").send())
        .unwrap()
        .contents
        .unwrap();
    let key_of = |name: &str| {
        block_on(minio.s3().head_object().bucket("states").key(name).send()).unwrap().ssekms_key_id.unwrap()
    };
    assert_eq!(key_of(backups[1].key().unwrap()), key_of("app/state"));
}

#[test]
fn terragrunt_units_are_found_and_patched() {
    let sandbox = sandbox();
    let state = "remote_state {\nbackend = \"local\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n\
        config = { path = \"${get_parent_terragrunt_dir()}/.states/${path_relative_to_include()}.json\" }\n}\n";
    sandbox.write("root.hcl", state);
    sandbox
        .write("app/terragrunt.hcl", "include \"root\" {\npath = find_in_parent_folders(\"root.hcl\")\n}\n");
    sandbox.write("app/main.tf", "resource \"terraform_data\" \"a\" {\ninput = \"old\"\n}\n");
    sandbox.migration("m", "edit {\nat = [input, output]\nset = \"new\"\n}");
    sandbox.shell("cd app; terragrunt apply -auto-approve --non-interactive; rm -rf .terragrunt-cache").ok();
    sandbox.run(&format!("{APPLY} --recursive --all-workspaces")).ok().says("Patched 1 finding in app");
    sandbox
        .shell("cd app; sed -i s/old/new/ main.tf; terragrunt plan -detailed-exitcode --non-interactive")
        .ok();
}
