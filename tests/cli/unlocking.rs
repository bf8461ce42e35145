//! `unlock` on many states.

use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::*;

/// Three directories, of which `b` and then `a` have been locked.
fn with_locks() -> (HttpBackend, Sandbox) {
    let (backend, sandbox) = (HttpBackend::start(), Sandbox::new());
    for name in ["a", "b", "c"] {
        let url = format!("{}/{name}", backend.server.url());
        let settings =
            format!("address = \"{url}\"\nlock_address = \"{url}/lock\"\nunlock_address = \"{url}/lock\"");
        sandbox.write(
            &format!("{name}/main.tf"),
            format!("terraform {{\nbackend \"http\" {{\n{settings}\n}}\n}}\n"),
        );
    }
    for (name, hours) in [("a", 2), ("b", 5)] {
        let created = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(hours * 3600 + 5);
        let lock =
            json!({"ID": format!("id-{name}"), "Who": "ci\u{1b}[2J@host", "Created": created.to_string()});
        backend.with(name, |slot| slot.lock = Some(lock));
    }
    (backend, sandbox)
}

fn locked(backend: &HttpBackend) -> [bool; 3] {
    ["a", "b", "c"].map(|name| backend.with(name, |slot| slot.lock.is_some()))
}

#[test]
fn the_locks_are_listed_with_the_oldest_first_and_each_command_releases_its_own() {
    let (backend, sandbox) = with_locks();
    let ran = sandbox.run("unlock -r .").ok().never_says("\u{1b}");
    let lines = Vec::from_iter(ran.stdout.lines());
    assert!(lines[0].contains("/b is locked by") && lines[0].ends_with("for 5h."), "{}", ran.stdout);
    assert!(lines[2].contains("/a is locked by") && lines[2].ends_with("for 2h."), "{}", ran.stdout);
    assert_eq!(lines[4..], ["2 locks held in 3 states."]);
    assert_eq!(locked(&backend), [true, true, false]);
    sandbox.shell(&format!("{} -y", lines[1].split_once(": ").unwrap().1)).ok();
    assert_eq!(locked(&backend), [true, false, false]);
}

#[test]
fn an_id_releases_one_lock_or_none() {
    let (backend, sandbox) = with_locks();
    sandbox.run("unlock a b c --id id-c -y").fails("none was released");
    sandbox.run("unlock a b c --id id-a").exits(1);
    backend.with("c", |slot| slot.lock = Some(json!({"ID": "id-b"})));
    sandbox.run("unlock -r . --id id-b -y").fails("several states have this id");
    assert_eq!(locked(&backend), [true; 3]);
    sandbox.run("unlock -r . --id id-a -y").ok().says("The lock is released");
    assert_eq!(locked(&backend), [false, true, true]);
}

#[test]
fn a_state_whose_lock_cannot_be_found_is_not_called_free() {
    let (backend, sandbox) = with_locks();
    let ran = sandbox.run(&format!("unlock a c {}/b", backend.server.url()));
    ran.fails("lock_address").says("1 lock held in 2 states. 1 could not be checked.");
}

#[test]
fn a_lock_that_cannot_be_looked_for_is_not_called_free_without_locking() {
    let (backend, sandbox) = with_locks();
    for flag in ["", "--lock=false"] {
        let ran = sandbox.run(&format!("unlock {}/a {flag}", backend.server.url()));
        ran.fails("its lock was not checked").never_says("--lock=false");
    }
}
