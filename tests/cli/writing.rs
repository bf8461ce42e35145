//! `apply`: the lock, the backup, and what survives.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};

use nix::sys::signal::Signal;

use crate::support::*;

fn mode(sandbox: &Sandbox, name: &str) -> u32 {
    fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777
}

fn is_patched(sandbox: &Sandbox, name: &str) -> bool {
    sandbox.run(&format!("plan --format json {name}")).ok().statuses() == ["clean"]
}

#[test]
fn without_a_terminal_or_approval_nothing_is_written() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.pipe("apply", b"yes\n").fails("--auto-approve").says("upgrade_settings");
    assert_eq!(sandbox.run("apply --format json --output out").exits(1).statuses(), ["skipped"]);
    assert_eq!((sandbox.read(STATE), sandbox.files("").len()), (fixture(PHANTOM), 1));
}

#[test]
fn the_backup_is_exact_private_and_ignored_by_git() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    fs::set_permissions(sandbox.path(STATE), Permissions::from_mode(0o664)).unwrap();
    let report = sandbox.run("apply -y --format json").ok().json();
    let backup = report["states"][0]["written"]["backup"]["location"].as_str().unwrap();
    assert_eq!(sandbox.read(backup), fixture(PHANTOM));
    assert_eq!([backup, ".tfstate-fix", STATE].map(|name| mode(&sandbox, name)), [0o600, 0o700, 0o664]);
    assert_eq!(
        sandbox.shell("git init -q && git status --porcelain -uall").ok().stdout,
        "?? terraform.tfstate\n"
    );
}

#[test]
fn no_backup_means_no_write() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.write("file", "");
    sandbox.run("apply -y --backup-dir file/backups").fails("cannot make a backup");
    assert_eq!((sandbox.read(STATE), sandbox.files("").len()), (fixture(PHANTOM), 2));
}

#[test]
fn a_failed_write_leaves_no_trace() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    fs::create_dir(sandbox.path(".terraform.tfstate.tfstate-fix.tmp")).unwrap();
    sandbox.run("apply -y").fails("cannot write the new state");
    assert_eq!(sandbox.read(STATE), fixture(PHANTOM));
    sandbox.run("history").ok().says("has no history");
}

#[test]
fn a_symlink_and_a_hard_link_stay_names_of_the_state() {
    let sandbox = Sandbox::new();
    sandbox.write("real/state", fixture(PHANTOM));
    symlink("real/state", sandbox.path(STATE)).unwrap();
    fs::hard_link(sandbox.path("real/state"), sandbox.path("copy")).unwrap();
    sandbox.run("apply -y").ok().says("another hard link");
    assert!(sandbox.path(STATE).is_symlink() && is_patched(&sandbox, "real/state"));
    assert_eq!(sandbox.read("copy"), sandbox.read("real/state"));
    sandbox.run("history real/state").ok().says("aks-phantom-upgrade-settings");
}

#[test]
fn whoever_has_the_old_file_open_finds_no_state_in_it() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let mut waiting = File::open(sandbox.path(STATE)).unwrap();
    sandbox.run("apply -y").ok();
    let mut text = String::new();
    waiting.read_to_string(&mut text).unwrap();
    assert!(text.starts_with("!! tfstate-fix replaced this state"));
}

#[test]
fn a_held_lock_names_its_holder_and_does_not_stop_plan() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let holder = sandbox.pause_under_lock("apply -y");
    let info = sandbox.json(LOCK_INFO);
    sandbox.run("plan").ok();
    let ran = sandbox.run("apply -y --format json --lock-timeout 100ms").fails(info["ID"].as_str().unwrap());
    assert_eq!(ran.says(info["Who"].as_str().unwrap()).statuses(), ["locked"]);
    assert_eq!(sandbox.json(LOCK_INFO), info);
    holder.resume().ok();
    assert!(!sandbox.path(LOCK_INFO).exists());
}

/// Starts an apply and returns once it says that it waits.
fn waiting_apply(sandbox: &Sandbox) -> impl FnOnce() -> Ran + use<> {
    let mut child = sandbox.command("apply -y --lock-timeout 2m").spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let mut said = String::new();
    stderr.read_line(&mut said).unwrap();
    assert!(said.contains("waiting for the lock"), "{said}");
    move || {
        stderr.read_to_string(&mut said).unwrap();
        Ran { stderr: said, ..Ran::finish(child) }
    }
}

#[test]
fn a_state_that_changed_since_the_diff_is_not_written() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let first = sandbox.pause_under_lock("apply -y");
    let second = waiting_apply(&sandbox);
    first.resume().ok();
    let written = sandbox.read(STATE);
    second().fails("has changed since it was read");
    assert!(sandbox.read(STATE) == written);
}

#[test]
fn after_a_crash_the_state_is_whole_and_a_waiting_run_goes_on() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let crashing = sandbox.pause_under_lock("apply -y");
    sandbox.write(".terraform.tfstate.tfstate-fix.tmp", "half a sta");
    let waiting = waiting_apply(&sandbox);
    drop(crashing);
    waiting().ok();
    assert!(is_patched(&sandbox, STATE));
    assert_eq!(sandbox.files("").iter().filter(|name| !name.starts_with(".tfstate-fix/")).count(), 1);
}

#[test]
fn a_signal_lets_the_write_finish() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let writing = sandbox.pause_under_lock("apply -y");
    writing.signal(Signal::SIGTERM);
    writing.resume().says("To undo");
    assert!(is_patched(&sandbox, STATE) && !sandbox.path(LOCK_INFO).exists());
}

#[test]
fn output_leaves_the_source_alone() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.run("apply -y --output out").ok().says("the source is unchanged");
    assert!(is_patched(&sandbox, "out"));
    assert_eq!((sandbox.read(STATE), mode(&sandbox, "out")), (fixture(PHANTOM), 0o600));
    assert_eq!(sandbox.files(""), ["out", STATE]);
    sandbox.run("apply -y --output out").ok();
    sandbox.run("apply -y --output ./terraform.tfstate").fails("names the state itself");
    sandbox.write("other", fixture(NO_SECRET));
    sandbox.run("apply -y --output other").fails("holds something else");
    sandbox.run("apply -y . other --output new").fails("takes one state");
    assert_eq!(sandbox.read("other"), fixture(NO_SECRET));
}

#[test]
fn a_pipe_carries_the_state_and_nothing_else() {
    let sandbox = Sandbox::new();
    let broken = fixture(PHANTOM);
    let ran = sandbox.pipe("apply - --output - -y --format json", broken.as_bytes()).ok();
    assert!(
        ran.json()["resources"].is_array()
            && ran.stdout != broken
            && ran.stderr.contains("\"status\": \"patched\"")
    );
    assert_eq!(sandbox.pipe("apply - --output - -y", ran.stdout.as_bytes()).ok().stdout, ran.stdout);
    assert_eq!(sandbox.pipe("apply - -y", broken.as_bytes()).fails("give --output").stdout, "");
    assert_eq!(sandbox.pipe("apply - --output - -y", b"").fails("the input is empty").stdout, "");
    sandbox.write("file", broken);
    for name in ["/dev/stdout", "/dev/fd/1"] {
        assert_eq!(
            sandbox.shell(&format!("tfstate-fix apply file -y --output {name} > out; cat out")).ok().stdout,
            ran.stdout
        );
    }
    sandbox.shell("tfstate-fix plan <(cat file)").ok().says("1 to patch");
}

#[test]
fn a_state_that_is_read_in_parts_is_patched_like_a_small_one() {
    let padding = |number| {
        format!(
            r#"{{"mode":"managed","type":"a","name":"r{number}","instances":[{{"attributes":{{"a":"{:999}"}}}}]}},"#,
            ""
        )
    };
    let padded = |text: String| {
        text.replacen(
            "\"resources\": [",
            &format!("\"resources\": [{}", String::from_iter((0..5000).map(padding))),
            1,
        )
    };
    let (small, large) = (Sandbox::demo(), Sandbox::demo());
    large.write(STATE, padded(small.read(STATE)));
    small.run("apply -y").ok();
    large.run("apply -y").ok().says("Patched 2 findings");
    assert!(large.read(STATE).len() > 5_000_000 && large.read(STATE) == padded(small.read(STATE)));
}
