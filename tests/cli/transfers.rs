//! Moves between states: what is written, and what a crash at any step leaves.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::errno::Errno;
use serde_json::{Value, json};

use crate::crashes::FAULTY_DISK;
use crate::support::http_backend::HttpBackend;
use crate::support::server::Fate;
use crate::support::states::*;
use crate::support::*;

const OTHER: &str = "other.tfstate";
const MOVE: &str = "mv -y module.db module.data --to-state other.tfstate";
const BEFORE: &str = "t.app<module.db.t.a t.net module.db.t.a<t.net module.db.t.b<module.db.t.a";
const STAYS: &str = "t.app=0<module.db.t.a t.net=1";
const MOVES: &str = "module.data.t.a=2<t.net module.data.t.b=3<module.data.t.a";

/// The command that a message or a report gives after `start`.
fn command_after(text: &str, start: &str) -> String {
    let rest = text.split_once(start).unwrap_or_else(|| panic!("no {start:?} in {text}")).1.trim_start();
    rest.lines().next().unwrap().split('`').next().unwrap().replace("tfstate-fix mv", "tfstate-fix mv -y")
}

#[test]
fn a_state_is_split_and_the_printed_command_joins_it_again() {
    let sandbox = Sandbox::with_addresses(BEFORE);
    let old = sandbox.read(STATE);
    sandbox.run(&MOVE.replace("-y", "--dry-run")).ok().says("will be created");
    assert_eq!(sandbox.files(""), [STATE]);
    let ran = sandbox
        .run(&format!("{MOVE} --format json"))
        .ok()
        .says("module.db.t.a (moves) on t.net (stays), t.app (stays) on module.db.t.a (moves)");
    assert_eq!([sandbox.listing(STATE), sandbox.listing(OTHER)], [STAYS, MOVES]);
    let new = sandbox.json(OTHER);
    assert_eq!(
        (&new["serial"], &new["terraform_version"], new["lineage"].as_str().unwrap().len()),
        (&json!(1), &json!("1.15.5"), 36)
    );
    sandbox.run("plan . other.tfstate").ok().never_says("unfinished");
    sandbox.run("history other.tfstate").ok().says("Took resources from terraform.tfstate");

    let undo = ran.move_back();
    let refusal = sandbox.refuses("restore -y other.tfstate", "would then be in no state");
    assert_eq!(command_after(&refusal.stderr, "run `"), undo);
    sandbox.shell(&undo).ok();
    assert_eq!(
        (without_serial(&sandbox.read(STATE)).1, sandbox.listing(OTHER)),
        (without_serial(&old).1, String::new())
    );
}

#[test]
fn both_sides_can_be_restored_the_source_first() {
    let sandbox = Sandbox::with_addresses(BEFORE);
    sandbox.run(MOVE).ok();
    sandbox.refuses("restore -y", "objection two-states");
    sandbox.run("restore -y --force").ok();
    sandbox.refuses(MOVE, "the same object in both states");
    sandbox.run("restore -y other.tfstate").ok().says("module.data.t.a is forgotten");
    sandbox.refuses("restore -y", "would then be in no state");
    assert_eq!(
        [sandbox.listing(STATE), sandbox.listing(OTHER)],
        [listing(&state_with(BEFORE)), String::new()]
    );
}

#[test]
fn many_moves_go_back_in_one_command_if_that_is_exact() {
    for (others, commands) in [("u.x", 1), ("t.new_c", 2)] {
        let sandbox = Sandbox::with_addresses("t.old_a t.old_b");
        sandbox.write(OTHER, state_with(others).to_string());
        let undo =
            sandbox.run("mv -y t.old_* t.new_$1 --to-state other.tfstate --format json").ok().move_back();
        assert_eq!(undo.matches("tfstate-fix mv").count(), commands);
        sandbox.shell(&undo).ok();
        assert_eq!(
            [sandbox.listing(STATE), sandbox.listing(OTHER)],
            ["t.old_a=0 t.old_b=1", &format!("{others}=0")]
        );
    }
}

#[test]
fn a_wrong_destination_stops_both_writes() {
    let sandbox = Sandbox::with_addresses(BEFORE);
    let mut legacy = state_with("t.x");
    legacy["resources"][0]["provider"] = "provider.t".into();
    sandbox.write("legacy.tfstate", legacy.to_string());
    sandbox.write("taken.tfstate", state_with("module.data.t.x").to_string());
    sandbox.write("torn.tfstate", "{\"version\": 4,");
    sandbox.write("killed.tfstate", "");
    sandbox.write("killed.tfstate.backup", state_with("t.x").to_string());
    for (destination, message) in [
        (".", "names the state itself"),
        ("nowhere/", "there is no directory"),
        ("-", "must be one state"),
        ("legacy.tfstate", "Terraform 0.12"),
        ("taken.tfstate", "has module.data.t.x already"),
        ("torn.tfstate", "torn.tfstate: not valid JSON"),
        ("killed.tfstate", "the file is empty"),
    ] {
        sandbox.refuses(&MOVE.replace(OTHER, destination), message);
    }
    sandbox.refuses("mv -y t.x t.y --to-state other.tfstate", "matches no resource");
}

#[test]
fn many_states_are_merged_into_one() {
    let sandbox = Sandbox::new();
    for (name, addresses) in [("a", "t.a"), ("b", "t.b u.b"), ("c", "u.c")] {
        sandbox.write(&format!("{name}/{STATE}"), with_lineage(&state_with(addresses).to_string(), name));
    }
    sandbox.write("all/main.tf", "");
    sandbox.run("mv t.* t.$1 -r --to-state all --out plan").ok();
    sandbox.run("apply -y --plan plan").ok();
    assert_eq!(
        ["all", "a", "b", "c"].map(|name| sandbox.listing(&format!("{name}/{STATE}"))),
        ["t.a=0 t.b=0", "", "u.b=1", "u.c=0"]
    );
}

/// Fails unless each moved object is in one of the states, and a run on either says so if it is in both.
fn assert_nothing_is_lost([source, destination]: [String; 2], plan: impl Fn(usize) -> Ran) {
    let (has_left, has_come) = (source == STAYS, destination.contains(MOVES));
    assert!(has_come || source == listing(&state_with(BEFORE)), "{source} | {destination}");
    if has_come && !has_left {
        for side in 0..2 {
            plan(side).ok().says("is unfinished").says("tfstate-fix mv module.db module.data");
        }
    }
}

#[test]
fn a_kill_or_a_failing_disk_at_any_step_loses_nothing_and_the_same_command_finishes() {
    for (fault, has_destination) in
        [("kill all N".to_owned(), false), (format!("{} fsync,rename N!", Errno::EIO as i32), true)]
    {
        let mut in_both = 0;
        let strike = |number: &usize| {
            let sandbox = Sandbox::with_addresses(BEFORE);
            if has_destination {
                sandbox.write(OTHER, state_with("").to_string());
            }
            let mut run = sandbox.command(MOVE);
            run.env("LD_PRELOAD", &*FAULTY_DISK).env("FAULT", fault.replace('N', &number.to_string()));
            let ran = Ran::of(run.env("FAULT_SEEN", sandbox.path("struck")));
            println!("{fault}, {number}: {}", ran.stderr);
            let listings = || {
                [STATE, OTHER].map(|name| {
                    let text = std::fs::read_to_string(sandbox.path(name)).unwrap_or_default();
                    if text.is_empty() { text } else { sandbox.listing(name) }
                })
            };
            in_both += usize::from(listings()[0] != STAYS && listings()[1] == MOVES);
            assert_nothing_is_lost(listings(), |side| sandbox.run(&format!("plan {}", [STATE, OTHER][side])));
            let is_recorded = sandbox.files(".tfstate-fix").iter().any(|name| name.contains("/unfinished-"));
            if is_recorded || listings() != [STAYS, MOVES] {
                sandbox.run(MOVE).ok();
            }
            assert_eq!(listings(), [STAYS, MOVES]);
            sandbox.run("plan . other.tfstate").ok().never_says("unfinished");
            sandbox.path("struck").is_symlink()
        };
        assert!((1..).take_while(strike).count() > 15);
        assert!(in_both > 0);
    }
}

fn remote_move(backend: &HttpBackend, arguments: &str, [from, to]: [&str; 2]) -> String {
    let flags = |prefix: &str, name: &str| {
        let url = format!("{}/{name}", backend.server.url());
        format!(
            "--{prefix}state {url} --{prefix}backend-config lock_address={url}/lock --{prefix}backend-config unlock_address={url}/lock"
        )
    };
    format!("mv -y {arguments} {} {}", flags("", from), flags("to-", to))
}

fn remote_listings(backend: &HttpBackend) -> [String; 2] {
    ["a", "b"].map(|name| {
        backend
            .with(name, |slot| {
                slot.state.as_deref().map(|text| listing(&serde_json::from_str(text).unwrap()))
            })
            .unwrap_or_default()
    })
}

#[test]
fn a_server_that_fails_from_any_request_on_loses_nothing() {
    for fate in [Fate::Refuse(403), Fate::Misreport(403)] {
        let strike = |number: &usize| {
            let (backend, sandbox, number) = (HttpBackend::start(), Sandbox::new(), *number);
            backend.with("a", |slot| slot.state = Some(state_with(BEFORE).to_string()));
            let (command, seen) =
                (remote_move(&backend, "module.db module.data", ["a", "b"]), Arc::new(AtomicUsize::new(0)));
            let counter = seen.clone();
            backend
                .server
                .intercept(move |_| if counter.fetch_add(1, SeqCst) >= number { fate } else { Fate::Pass });
            let ran = sandbox.run(&command);
            println!("{fate:?}, {number}: {}", ran.stderr);
            backend.server.intercept(|_| Fate::Pass);
            for name in ["a", "b"] {
                // A lock that the server takes and then refuses cannot be known of.
                let is_told = ran.stderr.contains("force-unlock")
                    || (fate == Fate::Misreport(403) && ran.stderr.contains("locking failed"));
                assert!(backend.with(name, |slot| slot.lock.take()).is_none() || is_told);
            }
            assert_nothing_is_lost(remote_listings(&backend), |side| {
                sandbox.run(&format!("plan {}/{}", backend.server.url(), ["a", "b"][side]))
            });
            if ran.stderr.contains("is unfinished") {
                sandbox.shell(&command_after(&ran.stderr, "To finish it, run `")).ok();
            } else if remote_listings(&backend) != [STAYS, MOVES] {
                sandbox.run(&command).ok();
            }
            assert_eq!(remote_listings(&backend), [STAYS, MOVES]);
            assert_eq!(sandbox.files("").iter().filter(|name| name.contains("unfinished")).count(), 0);
            seen.load(SeqCst) > number
        };
        assert_eq!((0..).take_while(strike).count(), 12);
    }
}

/// Two remote states between which a move has stopped after its first write, and the command of that move.
fn cut_short() -> (HttpBackend, Sandbox, String) {
    let (backend, sandbox) = (HttpBackend::start(), Sandbox::new());
    backend.with("a", |slot| slot.state = Some(state_with("t.a").to_string()));
    let command = remote_move(&backend, "t.a t.a", ["a", "b"]);
    backend.server.intercept(|request| {
        if request.method == "POST" && request.url.path() == "/a" { Fate::Refuse(403) } else { Fate::Pass }
    });
    sandbox.run(&command).fails("the move is unfinished");
    backend.server.intercept(|_| Fate::Pass);
    (backend, sandbox, command)
}

#[test]
fn a_move_is_finished_only_if_the_destination_has_all_that_the_source_has() {
    for (side, attribute, is_finished) in
        [("b", "refreshed", true), ("b", "id", false), ("a", "password", false)]
    {
        let (backend, sandbox, command) = cut_short();
        let mut state: Value = serde_json::from_str(&backend.state(side)).unwrap();
        state["resources"][0]["instances"][0]["attributes"][attribute] = "new".into();
        backend.with(side, |slot| slot.state = Some(state.to_string()));
        sandbox.run(&command).exits(i32::from(!is_finished));
        assert_eq!(remote_listings(&backend)[0].is_empty(), is_finished, "{attribute}");
    }
}

#[test]
fn opposite_moves_take_their_locks_in_one_order() {
    let (backend, sandbox) = (HttpBackend::start(), Sandbox::new());
    for name in ["a", "b"] {
        backend.with(name, |slot| slot.state = Some(state_with(&format!("t.{name}")).to_string()));
    }
    let commands = [("t.a t.a", ["a", "b"]), ("t.b t.b", ["b", "a"])]
        .map(|(arguments, states)| remote_move(&backend, arguments, states) + " --lock-timeout 1h");
    // Each has planned, and waits for the first lock, before either may go on.
    backend.with("a", |slot| slot.lock = Some(json!({"ID": "other"})));
    let runs = commands.each_ref().map(|command| sandbox.command(command).spawn().unwrap());
    let mut waiting = std::collections::HashSet::new();
    wait_until("both runs", || {
        for request in backend.server.requests().iter().filter(|request| request.method == "LOCK") {
            assert_eq!(request.url.path(), "/a/lock");
            waiting.insert(serde_json::from_slice::<Value>(&request.body).unwrap()["ID"].to_string());
        }
        waiting.len() == 2
    });
    backend.with("a", |slot| slot.lock = None);
    for (command, ran) in commands.iter().zip(runs.map(Ran::finish)) {
        if ran.code != Some(0) {
            ran.fails("has changed since it was read");
            sandbox.run(command).ok();
        }
    }
    assert_eq!(remote_listings(&backend), ["t.b=0", "t.a=0"]);
}

#[test]
fn a_locked_source_leaves_no_new_file_and_a_missing_lock_is_named() {
    let (backend, sandbox) = (HttpBackend::start(), Sandbox::new());
    backend.with("a", |slot| {
        (slot.state, slot.lock) = (Some(state_with("t.a").to_string()), Some(json!({"ID": "other"})))
    });
    let command = remote_move(&backend, "t.a t.a", ["a", "b"]);
    let command = format!("{} --to-state {OTHER}", command.split(" --to-state").next().unwrap());
    sandbox.refuses(&command, "the state is locked");
    sandbox
        .run(&format!("{} --lock=false --dry-run", command.replace("-y", "")))
        .ok()
        .says("no lock can be held on this state throughout");
}

#[test]
fn the_samples_of_a_saved_move_and_of_an_unfinished_one_are_carried_out() {
    for (sample, command) in [
        ("plan-2-move", "apply -y --plan plan.json"),
        ("unfinished-move-1", "mv -y t.a t.b --to-state other.tfstate --backup-dir backups"),
    ] {
        let sandbox = Sandbox::new();
        Ran::of(
            sandbox.program("cp").arg("-R").arg(repository(&format!("testdata/formats/{sample}/."))).arg("."),
        )
        .ok();
        sandbox.run(command).ok();
        assert_eq!([sandbox.listing(STATE), sandbox.listing(OTHER)], ["", "t.b=0"]);
    }
}

#[test]
fn an_unfinished_move_is_not_taken_for_another_with_the_same_addresses() {
    let (backend, sandbox, command) = cut_short();
    sandbox.run(&remote_move(&backend, "t.a t.a", ["a", "c"])).fails("Finish that first");
    backend.with("c", |slot| slot.state = Some(state_with("t.a").to_string()));
    sandbox
        .run(&remote_move(&backend, "t.a t.a", ["c", "b"]))
        .fails("has t.a already")
        .never_says("this finishes");
    let taint = format!("{}/a --lock=false -y t.a", backend.server.url());
    sandbox.run(&format!("taint --state {taint}")).ok().says("is unfinished");
    sandbox.run(&command).fails("the same object in both states");
    sandbox.run(&format!("untaint --state {taint}")).ok();
    sandbox.run(&command).ok().says("this finishes");
}

#[test]
fn the_way_back_leaves_what_the_destination_had() {
    let sandbox = Sandbox::with_addresses("module.a.t.one");
    sandbox.write(OTHER, state_with("module.b.module.c.t.own").to_string());
    let ran = sandbox.run("mv -y module.a module.b --to-state other.tfstate --format json").ok();
    sandbox.shell(&ran.move_back()).ok();
    assert_eq!(
        [sandbox.listing(STATE), sandbox.listing(OTHER)],
        ["module.a.t.one=0", "module.b.module.c.t.own=0"]
    );
}
