//! An http backend that misreports, crawls, or loses the answers about its lock.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::http::{backend_with, is_write, locked};
use crate::support::driver_rules::Driver;
use crate::support::http_backend::HttpBackend;
use crate::support::server::{Fate, Response, Server};
use crate::support::*;

fn apply(backend: &HttpBackend) -> Ran {
    Sandbox::new().run(&format!("apply -y {}", locked(backend, "a", "--backend-config=")))
}

#[test]
fn the_rules_of_every_driver_hold() {
    let (backend, sandbox) = (backend_with(&["a"]), Sandbox::new());
    let state = locked(&backend, "a", "--backend-config=") + " --backend-config=retry_max=0";
    Driver { sandbox: &sandbox, front: &backend.server, state: &state, patch: "", is_write }.check_all();
}

#[test]
fn a_steady_download_may_take_longer_than_the_timeout() {
    let backend = HttpBackend::start();
    backend.with("a", |slot| slot.state = Some(fixture(PHANTOM) + &" ".repeat(400_000)));
    backend.server.intercept(|_| Fate::Drip(8000));
    Sandbox::new().run(&format!("plan {}/a --timeout 3s", backend.server.url())).ok().says("1 to patch");
    assert_eq!(backend.server.requests().len(), 1);
}

#[test]
fn a_lock_that_may_be_ours_is_reported_with_the_command_that_clears_it() {
    for (method, fates) in [
        ("LOCK", [Fate::LoseAnswer, Fate::Refuse(423)]),
        ("LOCK", [Fate::LoseAnswer, Fate::Refuse(403)]),
        ("LOCK", [Fate::Misreport(302); 2]),
        ("UNLOCK", [Fate::Refuse(423); 2]),
    ] {
        let (backend, tries) = (backend_with(&["a"]), AtomicUsize::new(0));
        backend.server.intercept(move |request| {
            if request.method == method { fates[tries.fetch_add(1, SeqCst).min(1)] } else { Fate::Pass }
        });
        let (ran, lock) = (apply(&backend), backend.with("a", |slot| slot.lock.clone().unwrap()));
        ran.fails("our lock may be left behind")
            .says(&format!("`terraform force-unlock {}`", lock["ID"].as_str().unwrap()));
    }
}

#[test]
fn a_lock_that_is_not_ours_is_never_called_ours() {
    let backend = backend_with(&["a"]);
    for status in [403, 423] {
        backend.server.intercept(
            move |request| if request.method == "LOCK" { Fate::Refuse(status) } else { Fate::Pass },
        );
        apply(&backend).exits(1).never_says("force-unlock");
    }
    // As GitLab answers, with the caller's own operation.
    backend.with("a", |slot| {
        slot.lock = Some(json!({"ID": "theirs", "Who": "colleague", "Operation": "tfstate-fix"}))
    });
    let tries = AtomicUsize::new(0);
    backend.server.intercept(move |request| {
        if request.method == "LOCK" && tries.fetch_add(1, SeqCst) == 0 {
            Fate::LoseAnswer
        } else {
            Fate::Pass
        }
    });
    apply(&backend).fails("locked by colleague (lock ID theirs)").never_says("force-unlock");
}

#[test]
fn a_server_that_gives_an_etag_and_takes_no_condition_is_written() {
    let backend = backend_with(&["a"]);
    let port = backend.server.port;
    let front = Server::start(move |request| match request.header("if-match") {
        Some(_) => Response::new(412, ""),
        None => request.forward(port).with("etag", "\"1-gzip\""),
    });
    let state = locked(&backend, "a", "--backend-config=").replace(&backend.server.url(), &front.url());
    Sandbox::new().run(&format!("apply -y {state}")).ok().says("written without a condition");
    assert_ne!(backend.state("a"), fixture(PHANTOM));
}

#[test]
fn a_refused_write_keeps_its_backup_and_is_not_what_a_restore_undoes() {
    let (backend, sandbox) = (backend_with(&["a"]), Sandbox::new());
    let state = locked(&backend, "a", "--backend-config=");
    sandbox.run(&format!("apply -y {state}")).ok();
    backend.server.intercept(|request| if is_write(request) { Fate::Refuse(403) } else { Fate::Pass });
    sandbox.run(&format!("set * id other -y --state {state}")).fails("it is unchanged");
    backend.server.intercept(|_| Fate::Pass);
    backend.with("a", |slot| slot.state = slot.state.take().map(|text| text + "\n"));
    sandbox.run(&format!("history {state}")).ok().says("The server refused this write");
    sandbox.run(&format!("restore -y {state}")).fails("since backup 0001");
}
