//! A write that meets Terraform's lock, a Terraform that waits, or a kill.

use std::fs;
use std::fs::{File, OpenOptions};
use std::io::Read;

use crate::support::*;

/// Terraform does not let an open file be renamed or deleted on Windows.
fn open_as_terraform(sandbox: &Sandbox) -> File {
    let mut options = OpenOptions::new();
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0x1 | 0x2);
    options.read(true).write(true).open(sandbox.path(STATE)).unwrap()
}

#[cfg(windows)]
fn lock_as_terraform(file: &File) {
    file.try_lock().unwrap();
}

#[cfg(unix)]
fn lock_as_terraform(file: &File) {
    use nix::libc;
    let whole = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    nix::fcntl::fcntl(file, nix::fcntl::FcntlArg::F_SETLK(&whole)).unwrap();
}

pub fn a_held_lock_keeps_a_write_out() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let file = open_as_terraform(&sandbox);
    lock_as_terraform(&file);
    sandbox.write(LOCK_INFO, r#"{"ID": "id", "Operation": "OperationTypeApply", "Who": "runner@ci"}"#);
    sandbox.run("apply -y").fails("by runner@ci");
    sandbox.run("unlock").ok().says("is locked by runner@ci");

    let waiting = sandbox
        .command("apply -y --lock-timeout 2m")
        .stderr(File::create(sandbox.path("log")).unwrap())
        .spawn()
        .unwrap();
    wait_until("the wait to start", || sandbox.read("log").contains("runner@ci"));
    assert!(sandbox.files_ending(".backup").is_empty());
    fs::remove_file(sandbox.path(LOCK_INFO)).unwrap();
    drop(file);
    Ran::finish(waiting).ok().says("Patched 1 finding");
}

pub fn a_waiting_terraform_does_not_write_to_a_lost_file() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    let (mut file, mut seen) = (open_as_terraform(&sandbox), String::new());
    sandbox.run("apply -y").ok();
    lock_as_terraform(&file);
    file.read_to_string(&mut seen).unwrap();
    drop(file);
    if cfg!(windows) {
        assert_eq!(seen, sandbox.read(STATE));
    } else {
        assert!(seen.starts_with("!! "));
    }
    sandbox.run("plan --detailed-exitcode").ok();
}

/// The kill comes as soon as the file has changed. On Windows, that is in the middle of a write in place.
pub fn a_killed_write_leaves_a_state_that_is_whole_or_comes_back() {
    let old = fixture(PHANTOM) + &" ".repeat(16 << 20);
    for _ in 0..20 {
        let sandbox = Sandbox::with_state(&old);
        let stamp =
            || fs::metadata(sandbox.path(STATE)).map(|file| (file.len(), file.modified().unwrap())).ok();
        let (waiting, before) = (open_as_terraform(&sandbox), stamp());
        let mut child = sandbox.command("apply -y").spawn().unwrap();
        while stamp() == before && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        drop(waiting);

        if !sandbox.read(STATE).starts_with("!! ") {
            sandbox.run("plan --detailed-exitcode").ok();
            if cfg!(windows) { continue } else { return }
        }
        sandbox.run("plan").fails("doctor --fix");
        sandbox.run("doctor --fix -y").ok().says("that write's own backup");
        assert!(without_serial(&sandbox.read(STATE)).1 == without_serial(&old).1);
        sandbox.run("apply -y").ok().says("Patched 1 finding");
        return;
    }
    panic!("no kill came in the middle of a write");
}
