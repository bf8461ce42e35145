//! Remote states, with the http backend as the case, since it needs no other program.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::server::{Fate, Request};
use crate::support::*;
use crate::terminal::Terminal;

pub fn backend_with(names: &[&str]) -> HttpBackend {
    let backend = HttpBackend::start();
    names.iter().for_each(|name| backend.with(name, |slot| slot.state = Some(fixture(PHANTOM))));
    backend
}

/// The URL and the lock settings of one state, each after `flag`.
pub fn locked(backend: &HttpBackend, name: &str, flag: &str) -> String {
    let url = format!("{}/{name}", backend.server.url());
    format!("{url} {flag}lock_address={url}/lock {flag}unlock_address={url}/lock")
}

pub fn is_write(request: &Request) -> bool {
    request.text().contains("\"resources\"")
}

#[test]
fn the_lock_mode_is_never_guessed() {
    let (backend, sandbox) = (backend_with(&["a"]), Sandbox::with_fixture(PHANTOM));
    let url = format!("{}/a", backend.server.url());
    sandbox.run(&format!("plan {url}")).ok().says("Lock: not stated");
    sandbox.run(&format!("apply -y . {url}")).fails("--backend-config lock_address=URL").says("--lock=false");
    assert!(backend.server.requests().iter().all(|request| request.method == "GET"));
    assert_eq!((sandbox.read(STATE), sandbox.files("").len()), (fixture(PHANTOM), 1));

    let report = sandbox.run(&format!("apply -y {url} --lock=false --format json")).ok().json();
    assert_ne!(backend.state("a"), fixture(PHANTOM));
    sandbox.shell(&format!("{} -y", report["states"][0]["written"]["backup"]["undo"].as_str().unwrap())).ok();
    sandbox.run(&format!("plan {url}")).ok().says("1 to patch");
    sandbox.run(&format!("history {url}")).ok().says("restore of 0001");
}

#[test]
fn gitlab_is_spoken_and_no_credential_is_repeated() {
    let (backend, mut sandbox) = (backend_with(&["a"]), Sandbox::new());
    sandbox.set("TF_HTTP_USERNAME", "me");
    let gitlab = "--backend-config=lock_method=POST --backend-config=unlock_method=DELETE --backend-config=password=hunter2";
    let state = locked(&backend, "a", "--backend-config=").replacen("/a ", "/a?token=hunter3 ", 1);
    let mut seen = sandbox.run(&format!("plan {state} {gitlab} --out p.json")).ok().all();
    seen += &sandbox.run(&format!("apply -y {state} {gitlab}")).ok().all();
    let requests = backend.server.requests();
    assert_eq!(
        requests.iter().map(|request| request.method.as_str()).collect::<Vec<_>>(),
        ["GET", "GET", "POST", "GET", "POST", "GET", "DELETE"]
    );
    assert!(requests.iter().all(|request| request.header("authorization") == Some("Basic bWU6aHVudGVyMg==")));
    assert_eq!(requests[4].query("token").as_deref(), Some("hunter3"));

    backend.server.intercept(|_| Fate::LoseRequest);
    seen += &sandbox
        .run(&format!("plan {} --format json", state.replacen("://", "://me:hunter4@", 1)))
        .fails("reading the state failed")
        .all();
    seen += &sandbox.run("plan azurerm://account?sig=hunter5 s3://bucket/key?X-Amz-Signature=hunter6 ftp://me:hunter7@host").exits(1).all();
    seen.extend(sandbox.files_ending(".json").iter().map(|name| sandbox.read(name)));
    assert!(!seen.contains("hunter"), "{seen}");
}

#[test]
fn a_setting_is_never_dropped() {
    let (backend, sandbox) = (backend_with(&["a"]), Sandbox::new());
    let url = format!("{}/a", backend.server.url());
    sandbox.run(&format!("plan {url} --backend-config lock_adress=x")).fails("did you mean lock_address?");
    for (setting, message) in
        [("headers = { a = \"b\" }", "lacks `headers.a`"), ("username = var.name", "lacks `username`")]
    {
        sandbox.write(
            "main.tf",
            format!(
                "terraform {{\n  backend \"http\" {{\n    address = \"{url}\"\n    {setting}\n  }}\n}}\n"
            ),
        );
        sandbox.run("plan --cli absent-program").fails("reached through `absent-program`").says(message);
    }
    assert!(backend.server.requests().is_empty());
}

#[test]
fn a_saved_plan_and_a_session_reach_a_working_directorys_backend() {
    let (backend, sandbox) = (backend_with(&["a", "b"]), Sandbox::new());
    for name in ["a", "b"] {
        let url = format!("{}/{name}", backend.server.url());
        let config = json!({"address": url, "lock_address": format!("{url}/lock"), "unlock_address": format!("{url}/lock")});
        sandbox.write(
            &format!("{name}/main.tf.json"),
            json!({"terraform": {"backend": {"http": config}}}).to_string(),
        );
    }
    sandbox.run("plan a --out p").ok();
    sandbox.run("apply -y --plan p").ok().says("tfstate-fix restore a --workspace=default");
    Terminal::start(&sandbox, "")
        .choose("Patch")
        .answer("(yes/no)", "yes")
        .ends_with(0, "Lock: LOCK http://127.0.0.1");
    sandbox.run("plan --recursive --detailed-exitcode --skip two-owners").ok().says("States: 2 clean");
    assert_eq!(
        Vec::from_iter(sandbox.files_ending(".backup").iter().map(|name| &name[..14])),
        [".local/state/t"; 2]
    );
}

#[test]
fn reads_are_retried_and_time_out() {
    let (backend, sandbox) = (backend_with(&["a"]), Sandbox::new());
    let plan = format!("plan {}/a --timeout 200ms --backend-config retry_max=2", backend.server.url());
    let tries = AtomicUsize::new(0);
    backend.server.intercept(move |_| {
        [Fate::Refuse(503), Fate::LoseAnswer, Fate::Pass][tries.fetch_add(1, Ordering::SeqCst).min(2)]
    });
    sandbox.run(&plan.replace("200ms", "1m")).ok();
    backend.server.intercept(|_| {
        loop {
            std::thread::park()
        }
    });
    sandbox.run(&plan).fails("timed out");
    backend.server.intercept(|_| Fate::Refuse(403));
    backend.server.requests();
    sandbox.run(&plan.replace("200ms", "1m")).fails("HTTP 403");
    assert_eq!(backend.server.requests().len(), 1);
}

#[test]
fn a_write_whose_answer_is_lost_is_read_back_and_never_repeated() {
    for (fate, code, message, backups) in [
        (Fate::LoseAnswer, 0, "as reading it back shows", 1),
        (Fate::LoseRequest, 1, "could not be confirmed", 1),
        (Fate::Refuse(503), 1, "could not be confirmed", 1),
        (Fate::Refuse(403), 1, "writing the state failed: HTTP 403", 1),
    ] {
        let (backend, sandbox) = (backend_with(&["a"]), Sandbox::new());
        backend.server.intercept(move |request| if is_write(request) { fate } else { Fate::Pass });
        sandbox
            .run(&format!("apply -y {}", locked(&backend, "a", "--backend-config=")))
            .exits(code)
            .says(message);
        assert_eq!(backend.server.requests().iter().filter(|request| is_write(request)).count(), 1);
        assert_eq!(
            (backend.state("a") != fixture(PHANTOM), sandbox.files_ending(".backup").len()),
            (code == 0, backups)
        );
        assert!(backend.with("a", |slot| slot.lock.is_none()));
    }
}

#[test]
fn a_lock_that_cannot_be_released_is_an_error() {
    let (backend, sandbox) = (backend_with(&["a"]), Sandbox::new());
    backend
        .server
        .intercept(|request| if request.method == "UNLOCK" { Fate::Refuse(403) } else { Fate::Pass });
    let ran = sandbox.run(&format!("apply -y --format json {}", locked(&backend, "a", "--backend-config=")));
    assert_eq!(ran.fails("terraform force-unlock").statuses(), ["patched"]);
}

#[test]
fn a_list_gives_each_state_its_own_lock() {
    let (backend, sandbox) = (backend_with(&["a", "b"]), Sandbox::new());
    let shared = format!("{} {}/b", locked(&backend, "a", "--backend-config="), backend.server.url());
    sandbox.run(&format!("apply -y {shared}")).fails("the same lock_address");
    backend.with("a", |slot| slot.lock = Some(json!({"ID": "theirs", "Who": "ci@runner"})));
    sandbox.write(
        "list",
        format!(
            "\u{feff}# states\r\n{}\r\n\r\n  {}  \r\n",
            locked(&backend, "a", ""),
            locked(&backend, "b", "")
        ),
    );
    let apply = || sandbox.run("apply -y --states-from list --format json");
    assert_eq!(apply().fails("locked by ci@runner").statuses(), ["locked", "patched"]);
    backend.with("a", |slot| slot.lock = None);
    assert_eq!(apply().ok().statuses(), ["patched", "clean"]);
}

#[test]
fn a_signal_finishes_the_writes_under_way_and_releases_every_lock() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let names = ["a", "b", "c", "d"];
        let (backend, sandbox) = (backend_with(&names), Sandbox::new());
        sandbox.write("list", names.map(|name| locked(&backend, name, "")).join("\n"));
        let gate = Arc::new(Barrier::new(3));
        let writers_gate = gate.clone();
        backend.server.intercept(move |request| {
            (0..2).filter(|_| is_write(request)).for_each(|_| _ = writers_gate.wait());
            Fate::Pass
        });
        let log = std::fs::File::create(sandbox.path("log")).unwrap();
        let child = sandbox
            .command("apply -y --states-from list --jobs 2 --format json")
            .stderr(log)
            .spawn()
            .unwrap();
        gate.wait();
        kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
        wait_until("the signal to be seen", || {
            sandbox.read("log").contains("Finishing the writes under way")
        });
        gate.wait();
        assert_eq!(Ran::finish(child).exits(1).statuses(), ["patched", "patched", "skipped", "skipped"]);
        assert!(names.iter().all(|name| backend.with(name, |slot| slot.lock.is_none())));
    }
}

fn block(url: &str) -> String {
    format!("terraform {{\n  backend \"http\" {{\n    address = \"{url}\"\n  }}\n}}\n")
}

#[test]
fn a_directory_leads_to_the_state_that_terraform_would_use() {
    let backend = backend_with(&["right"]);
    let [right, wrong] = ["right", "wrong"].map(|name| format!("{}/{name}", backend.server.url()));
    for (loser, winner) in
        [("a_override.tf", "z_override.tf"), ("main.tf", "main.tofu"), ("zoverride.tf", "override.tf")]
    {
        let sandbox = Sandbox::new();
        sandbox.write(loser, block(&wrong));
        sandbox.write(winner, block(&right));
        sandbox.run("plan").ok().says(&right);
    }
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", block(&wrong));
    sandbox
        .run(&format!("apply -y --via-cli --backend-config address={right}"))
        .fails("--backend-config cannot reach");
    sandbox.write(
        ".terraform/terraform.tfstate",
        json!({"backend": {"type": "http", "config": {"address": right}}}).to_string(),
    );
    sandbox.run("plan --cli absent").fails("`address` is not what `init` recorded");
    sandbox.write("main.tf", block(&right));
    sandbox.run("plan").ok().says("1 to patch");
}

#[test]
fn a_withheld_query_is_asked_for_again() {
    let (backend, mut sandbox) = (backend_with(&["a"]), Sandbox::new());
    let url = format!("{}/a?env=prod", backend.server.url());
    sandbox.run(&format!("plan {url} --out p")).ok();
    sandbox.run("apply -y --plan p --lock=false").fails("give the whole URL in TF_HTTP_ADDRESS");
    sandbox.set("TF_HTTP_ADDRESS", url);
    sandbox.run("apply -y --plan p --lock=false").ok();
    assert!(backend.server.requests().iter().all(|request| request.query("env").as_deref() == Some("prod")));
    sandbox.run("plan http://u:123/hunter2@127.0.0.1:1/a").fails("ambiguous").never_says("hunter2");
}
