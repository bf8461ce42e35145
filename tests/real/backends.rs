//! Each native backend, shared with real Terraform. All their requests pass through a server that can interfere.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use regex::Regex;
use serde_json::{Value, json};

use crate::gcs_mock::Gcs;
use crate::servers::{AWS_KEY, Daemon, KEY};
use crate::support::driver_rules::Driver;
use crate::support::http_backend::HttpBackend;
use crate::support::server::{Fate, Request, Server};
use crate::support::*;
use crate::tools::{TERRAFORM, Tool};

pub const APPLY: &str = "apply -y --migrations fixes";
const PATCHED: &str = "patched-value";

/// A working directory with one resource whose value a migration changes.
pub struct Project {
    pub sandbox: Sandbox,
    pub tool: Tool,
}

impl Project {
    pub fn create(sandbox: Sandbox, tool: Tool, backend: Value) -> Self {
        sandbox.write("backend.tf.json", json!({"terraform": {"backend": backend}}).to_string());
        sandbox.migration("m", &format!("edit {{\nat = [input, output]\nset = \"{PATCHED}\"\n}}"));
        let project = Project { sandbox, tool };
        project.configure("old");
        project.terraform("init").ok();
        project.terraform("apply -auto-approve").ok();
        project
    }

    /// The checks make `state pull` print a list whose order varies.
    pub fn configure(&self, value: &str) {
        let checks: String = (0..4).map(|n| format!("check \"c{n}\" {{\n  assert {{\n    condition = terraform_data.a.input != \"\"\n    error_message = \"e\"\n  }}\n}}\n")).collect();
        self.sandbox.write(
            "main.tf",
            format!("resource \"terraform_data\" \"a\" {{\n  input = \"{value}\"\n}}\n{checks}"),
        );
    }

    pub fn terraform(&self, arguments: &str) -> Ran {
        self.tool.run(&self.sandbox, arguments)
    }

    pub fn is_patched(&self) -> bool {
        self.terraform("state pull").ok().stdout.contains(PATCHED)
    }

    /// We patch and restore, and each time Terraform finds nothing to change. Then it applies on top of our patch.
    pub fn round_trip(&self, apply: &str) {
        let restore = apply.replace("apply", "restore").replace("--migrations fixes", "");
        for (command, value) in [(apply, PATCHED), (&restore, "old"), (apply, PATCHED)] {
            self.sandbox.run(command).ok();
            self.configure(value);
            self.terraform("plan -detailed-exitcode").ok();
        }
        self.sandbox.write("more.tf", "resource \"terraform_data\" \"b\" {}\n");
        self.terraform("apply -auto-approve").ok().says("1 added, 0 changed, 0 destroyed");
        self.sandbox.run(&restore).fails("something else has written");
        self.sandbox.run(&restore.replace("restore -y", "history")).ok().says("Backup 0003");
        self.sandbox.run(&format!("{restore} --force")).ok().says("terraform_data.b is forgotten");
        self.sandbox.write("more.tf", "");
        self.configure("old");
        self.terraform("plan -detailed-exitcode").ok();
    }

    /// An apply that holds the lock, and waits for its answer.
    pub fn terraform_at_its_question(&self) -> std::process::Child {
        let log = std::fs::File::create(self.sandbox.path("log")).unwrap();
        let mut command = self.tool.command(&self.sandbox, "apply -replace=terraform_data.a");
        let theirs =
            command.env("TF_INPUT", "1").stdin(std::process::Stdio::piped()).stdout(log).spawn().unwrap();
        wait_until("Terraform's question", || self.sandbox.read("log").contains("Enter a value"));
        theirs
    }

    /// Runs `act` while Terraform holds its lock, at its question.
    pub fn while_terraform_holds_the_lock(&self, act: impl FnOnce() -> Ran) -> Ran {
        let mut theirs = self.terraform_at_its_question();
        let ran = act();
        std::io::Write::write_all(&mut theirs.stdin.take().unwrap(), b"no\n").unwrap();
        Ran::finish(theirs).exits(1);
        ran
    }
}

pub fn is_write(request: &Request) -> bool {
    request.text().contains(PATCHED)
}

/// The ID in Terraform's message about a held lock.
fn lock_id(ran: &Ran) -> String {
    Regex::new(r"\sID: +(\S+)|locked: ID=(\S+)")
        .unwrap()
        .captures(&ran.stderr)
        .unwrap()
        .iter()
        .skip(1)
        .flatten()
        .next()
        .unwrap()
        .as_str()
        .into()
}

fn locks_exclude_each_other(project: &Project, front: &Server) {
    project
        .while_terraform_holds_the_lock(|| project.sandbox.run(APPLY))
        .fails("the state is locked by")
        .says("OperationTypeApply");

    let gate = Arc::new(Barrier::new(2));
    let writers_gate = gate.clone();
    front.intercept(move |request| {
        (0..2).filter(|_| is_write(request)).for_each(|_| _ = writers_gate.wait());
        if is_write(request) { Fate::LoseRequest } else { Fate::Pass }
    });
    let mut ours = project.sandbox.command(APPLY).spawn().unwrap();
    gate.wait();
    ours.kill().unwrap();
    ours.wait().unwrap();
    gate.wait();
    front.intercept(|_| Fate::Pass);
    let theirs = project.terraform("plan").fails("Error acquiring the state lock").says("tfstate-fix");
    project.terraform(&format!("force-unlock -force {}", lock_id(&theirs))).ok();
    project.terraform("plan -detailed-exitcode").ok();
    unlock_releases_the_lock_of_a_killed_apply(project, front);
}

fn unlock_releases_the_lock_of_a_killed_apply(project: &Project, front: &Server) {
    let mut theirs = project.terraform_at_its_question();
    theirs.kill().unwrap();
    theirs.wait().unwrap();
    let (sandbox, id) = (&project.sandbox, lock_id(&project.terraform("plan").exits(1)));
    front.requests();
    let ran = sandbox.run("plan").ok();
    // The http backend has no way to read a lock.
    if !sandbox.read("backend.tf.json").contains("lock_address") {
        ran.says("the state is locked by").says(&format!("tfstate-fix unlock --id={id}"));
    }
    assert!(front.requests().iter().all(|request| request.method != "LOCK" && request.method != "PUT"));
    sandbox.run("unlock --id 12345678 -y").fails("another id").says("OperationTypeApply");
    sandbox.run(&format!("unlock --id {id} -y")).ok().says("released");
    project.terraform("plan -detailed-exitcode").ok();
}

/// Fails each request of a commit in turn: once in either direction, and from there on for good.
fn no_failed_request_damages_the_state(project: &Project, front: &Server, fresh_state: &dyn Fn(usize)) {
    let mut round = 0;
    for (fate, lasts) in [(Fate::LoseRequest, false), (Fate::LoseAnswer, false), (Fate::Refuse(403), true)] {
        for victim in 0.. {
            round += 1;
            fresh_state(round);
            let number = AtomicUsize::new(0);
            front.requests();
            front.intercept(move |_| match number.fetch_add(1, Ordering::SeqCst) {
                number if number == victim || (lasts && number > victim) => fate,
                _ => Fate::Pass,
            });
            let ran = project.sandbox.run(&format!("{APPLY} --format json"));
            let requests = front.requests();
            front.intercept(|_| Fate::Pass);
            if requests.len() <= victim {
                assert!(victim >= 6 && ran.code == Some(0));
                break;
            }
            let case =
                format!("{fate:?} at {} {}: {}", requests[victim].method, requests[victim].url, ran.stderr);
            let is_patched = project.is_patched();
            assert!(requests.iter().filter(|request| is_write(request)).count() <= 1, "{case}");
            assert!(
                is_patched == (ran.statuses() == ["patched"])
                    || ran.stderr.contains("could not be confirmed"),
                "{case}"
            );
            if !lasts {
                assert_eq!(is_patched, !(fate == Fate::LoseRequest && is_write(&requests[victim])), "{case}");
                project.terraform("plan -refresh=false").ok();
            }
        }
    }
}

/// The rules of every driver, and then a lock that stays, which the printed command must clear.
fn keeps_the_drivers_rules(project: &Project, front: &Server) {
    let sandbox = &project.sandbox;
    Driver { sandbox, front, state: ".", patch: "--migrations fixes", is_write }.check_all();

    let is_written = AtomicBool::new(false);
    front.intercept(move |request| {
        let is_after_write = is_written.fetch_or(is_write(request), Ordering::SeqCst);
        if is_after_write && request.method != "GET" { Fate::Refuse(403) } else { Fate::Pass }
    });
    let ran =
        sandbox.run(&format!("{APPLY} --cli {}", project.tool.path().display())).fails("may be left behind");
    front.intercept(|_| Fate::Pass);
    let command = Regex::new("`(.*force-unlock) (.*)`").unwrap().captures(&ran.stderr).unwrap();
    sandbox.shell(&format!("{} -force {}", &command[1], &command[2])).ok();
    sandbox.run("restore -y").ok();
}

/// Everything, for a backend with workspaces.
/// The resource moves into a workspace that does not exist yet, and back.
fn a_move_creates_its_destination(project: &Project) {
    let mv = "mv -y terraform_data.a terraform_data.a --to-state .";
    project.sandbox.run(&format!("{mv} --to-workspace split")).ok().says("will be created");
    Ran::of(project.tool.command(&project.sandbox, "plan -detailed-exitcode").env("TF_WORKSPACE", "split"))
        .ok();
    project.terraform("plan").ok().says("1 to add");
    let back = format!("--to-workspace {}", project.terraform("workspace show").ok().stdout.trim());
    project.sandbox.refuses(&format!("{mv} --workspace split"), &back);
    project.sandbox.run(&format!("{mv} --workspace split {back}")).ok();

    project.terraform("plan -detailed-exitcode").ok();
}

fn exercise(project: &Project, front: &Server) {
    project.round_trip(APPLY);
    locks_exclude_each_other(project, front);
    keeps_the_drivers_rules(project, front);
    project.sandbox.write("seed", project.terraform("state pull").ok().stdout);
    let new_workspace = |number: usize| {
        project.terraform(&format!("workspace new w{number}")).ok();
        project.terraform("state push -force seed").ok();
    };
    new_workspace(0);
    let all = project.sandbox.run(&format!("{APPLY} --all-workspaces --format json")).ok();
    assert!(all.statuses() == ["patched", "patched"] && project.is_patched(), "{}", all.stderr);
    project.configure(PATCHED);
    a_move_creates_its_destination(project);
    project.configure("old");
    no_failed_request_damages_the_state(project, front, &new_workspace);
}

pub fn s3_settings(endpoint: &str) -> Value {
    json!({
        "region": "us-east-1", "endpoints": {"s3": endpoint, "dynamodb": endpoint}, "use_path_style": true,
        "skip_credentials_validation": true, "skip_requesting_account_id": true, "skip_metadata_api_check": true,
        "bucket": "states", "key": "app/state", "access_key": AWS_KEY[0], "secret_key": AWS_KEY[1],
    })
}

pub fn s3(locking: Value) -> (Project, Server, [Daemon; 2]) {
    let daemons = [Daemon::minio(), Daemon::dynamodb()];
    let ports = daemons.each_ref().map(|daemon| daemon.port);
    let front = Server::start(move |request| {
        request.forward(ports[usize::from(request.header("x-amz-target").is_some())])
    });
    let mut settings = s3_settings(&front.url());
    settings.as_object_mut().unwrap().extend(locking.as_object().cloned().unwrap());
    (Project::create(Sandbox::new(), TERRAFORM, json!({"s3": settings})), front, daemons)
}

#[test]
fn s3_with_a_lock_file() {
    let (project, front, _daemons) = s3(json!({"use_lockfile": true, "encrypt": true, "kms_key_id": null}));
    exercise(&project, &front);
}

#[test]
fn s3_with_dynamodb() {
    let (project, front, _daemons) = s3(json!({"dynamodb_table": "locks"}));
    project.round_trip(APPLY);
    locks_exclude_each_other(&project, &front);

    // A write under another lock mode leaves a digest that Terraform refuses, and we do not paper over that.
    project.sandbox.run(APPLY).ok();
    project.sandbox.run("restore -y --backend-config dynamodb_table= --lock=false").ok();
    project.sandbox.run(APPLY).fails("does not match its digest");
}

#[test]
fn s3_with_both_locks() {
    let (project, front, _daemons) = s3(json!({"use_lockfile": true, "dynamodb_table": "locks"}));
    exercise(&project, &front);
}

pub fn on_azure() -> (Project, Server, Daemon) {
    let azurite = Daemon::azurite();
    let (port, mut sandbox) = (azurite.port, Sandbox::new());
    let front = Server::start(move |request| request.forward(port));
    front.stand_in_for_the_clouds(&mut sandbox);
    sandbox.set("ARM_ACCESS_KEY", KEY);
    let settings = json!({"storage_account_name": "lab", "container_name": "states", "key": "app/a state.tfstate", "snapshot": true});
    (Project::create(sandbox, TERRAFORM, json!({"azurerm": settings})), front, azurite)
}

#[test]
fn azurerm() {
    let (project, front, _azurite) = on_azure();
    exercise(&project, &front);
}

pub fn on_gcs() -> (Project, Server) {
    let store = Gcs::default();
    let front = Server::start(move |request| store.handle(request));
    let settings = json!({
        "bucket": "states", "prefix": "app//./x", "access_token": "dummy-token", "encryption_key": KEY,
        "storage_custom_endpoint": format!("{}/storage/v1/", front.url()),
    });
    (Project::create(Sandbox::new(), TERRAFORM, json!({"gcs": settings})), front)
}

#[test]
fn gcs() {
    let (project, front) = on_gcs();
    exercise(&project, &front);
}

#[test]
fn http() {
    let backend = HttpBackend::start();
    let url = format!("{}/app", backend.server.url());
    let settings = json!({"address": url, "lock_address": format!("{url}/lock"), "unlock_address": format!("{url}/lock")});
    let project = Project::create(Sandbox::new(), TERRAFORM, json!({"http": settings}));
    project.round_trip(APPLY);
    locks_exclude_each_other(&project, &backend.server);
    keeps_the_drivers_rules(&project, &backend.server);
    let seed = backend.state("app");
    let reset = |_| backend.with("app", |slot| (slot.state, slot.lock) = (Some(seed.clone()), None));
    no_failed_request_damages_the_state(&project, &backend.server, &reset);
}
