//! A kill or a failing disk at each call that changes a file, and two runs at once.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use nix::errno::Errno;
use serde_json::{Value, json};

use crate::support::*;

pub static FAULTY_DISK: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("faulty_disk.so");
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2024", "--crate-type=cdylib", "-o"])
        .arg(&library)
        .arg(repository("tests/support/faulty_disk.rs"));
    assert!(rustc.status().unwrap().success());
    library
});

/// What `command` starts from, and the state that it then makes.
fn prepared(command: &str) -> (Sandbox, String) {
    let [sandbox, undisturbed] = [(); 2].map(|()| Sandbox::with_fixture(PHANTOM));
    if command == "restore" {
        [&sandbox, &undisturbed].iter().for_each(|sandbox| _ = sandbox.run("apply -y").ok());
    }
    undisturbed.run(&format!("{command} -y")).ok();
    (sandbox, undisturbed.read(STATE))
}

/// Strikes at the first call, then at the second, and so on, until a run gets through. Returns how often it struck.
fn at_each_call(command: &str, fault: &str, check: impl Fn(&Sandbox, Ran, [&str; 2])) -> usize {
    let strike = |number: &usize| {
        let (sandbox, new) = prepared(command);
        let (old, mut run) = (sandbox.read(STATE), sandbox.command(&format!("{command} -y")));
        run.env("LD_PRELOAD", &*FAULTY_DISK).env("FAULT", fault.replace('N', &number.to_string()));
        let ran = Ran::of(run.env("FAULT_SEEN", sandbox.path("struck")));
        if std::fs::remove_file(sandbox.path("struck")).is_err() {
            return false;
        }
        println!("{command}, {fault}, {number}: {}", ran.stderr);
        check(&sandbox, ran, [&old, &new]);

        // Nothing needs clearing by hand, and the way back is there.
        if sandbox.read(STATE) == old {
            sandbox.run(&format!("{command} -y")).ok();
        }
        assert_eq!(sandbox.read(STATE), new);
        sandbox.run("restore -y").ok();
        assert_eq!(
            sandbox.json(STATE)["resources"],
            serde_json::from_str::<Value>(&old).unwrap()["resources"]
        );
        assert_eq!(sandbox.files("").iter().filter(|name| !name.starts_with(".tfstate-fix/")).count(), 1);
        let mut hidden = sandbox.files(".tfstate-fix");
        hidden.retain(|name| name.contains("/.") && !name.ends_with("/.gitignore"));
        assert_eq!(hidden, [""; 0]);
        true
    };
    (1..).take_while(strike).count()
}

#[test]
fn a_kill_at_any_moment_leaves_the_old_state_or_the_new() {
    for command in ["apply", "restore"] {
        let struck = at_each_call(command, "kill all N", |sandbox, ran, versions| {
            assert_eq!(ran.code, None);
            assert!(versions.contains(&sandbox.read(STATE).as_str()));
        });
        assert!(struck > 20, "{struck}");
    }
}

/// Once the state is written and read back, only the journal's last word is left to fail, which is a warning.
fn is_unchanged_or_says_so(errno: Errno) -> impl Fn(&Sandbox, Ran, [&str; 2]) {
    move |sandbox, ran, [old, new]| {
        if ran.code == Some(0) {
            assert_eq!(sandbox.read(STATE), new);
        } else {
            ran.fails(&std::io::Error::from(errno).to_string());
            assert_eq!(sandbox.read(STATE), old);
        }
    }
}

#[test]
fn a_full_disk_a_read_only_folder_and_a_failed_sync_change_nothing() {
    for (errno, calls) in [
        (Errno::ENOSPC, "write N"),
        (Errno::EROFS, "open64,mkdir,rename,linkat N"),
        (Errno::EIO, "fsync N"),
        (Errno::EIO, "fsync N!"),
        (Errno::ENOTSUP, "fsync N"),
    ] {
        let struck =
            at_each_call("apply", &format!("{} {calls}", errno as i32), is_unchanged_or_says_so(errno));
        assert!(struck > 4, "{calls}: {struck}");
    }
}

/// An SMB share on macOS answers so to the first way of syncing, and takes the second.
#[test]
fn a_sync_that_is_not_supported_is_tried_the_other_way() {
    let fault = format!("{} fsync N!", Errno::ENOTSUP as i32);
    let struck = at_each_call("apply", &fault, |sandbox, ran, [_, new]| {
        ran.ok().never_says("not supported");
        assert_eq!(sandbox.read(STATE), new);
    });
    assert!(struck > 4, "{struck}");
}

#[test]
fn a_rename_that_is_made_and_reported_as_failed_loses_no_backup() {
    let mut written = 0;
    for number in 1..8 {
        let sandbox = Sandbox::with_fixture(PHANTOM);
        let mut run = sandbox.command("apply -y");
        run.env("LD_PRELOAD", &*FAULTY_DISK).env("FAULT", format!("{} rename {number}!", Errno::EIO as i32));
        let ran = Ran::of(run.env("FAULT_LATE", "1").env("FAULT_SEEN", sandbox.path("struck")));
        assert_eq!(ran.code == Some(0), sandbox.read(STATE) != fixture(PHANTOM), "{}", ran.stderr);
        if ran.code == Some(0) && sandbox.path("struck").is_symlink() {
            written += 1;
            sandbox.run("restore -y").ok();
        }
    }
    assert!(written > 0);
}

#[test]
fn a_state_that_terraform_is_rewriting_is_waited_for() {
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc::{F_WRLCK, flock};
    let sandbox = Sandbox::with_state(&fixture(PHANTOM)[..200]);
    let file = std::fs::OpenOptions::new().write(true).open(sandbox.path(STATE)).unwrap();
    let whole = flock { l_type: F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    fcntl(&file, FcntlArg::F_OFD_SETLK(&whole)).unwrap();
    sandbox.write(LOCK_INFO, r#"{"ID": "theirs", "Who": "ci@runner"}"#);
    for command in ["plan", "apply -y", "restore -y"] {
        let ran = sandbox.run(&format!("{command} --format json")).fails("being written by ci@runner");
        assert_eq!(ran.never_says("killed").statuses(), ["locked"]);
    }
    let log = std::fs::File::create(sandbox.path("log")).unwrap();
    let child = sandbox.command("apply -y --lock-timeout 2m").stderr(log).spawn().unwrap();
    wait_until("the wait", || sandbox.read("log").contains("waiting for the lock"));
    sandbox.write(STATE, fixture(PHANTOM));
    drop(file);
    Ran::finish(child).ok().says("Patched 1 finding");
}

#[test]
fn writers_of_one_state_lose_nothing() {
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"tags": {}}})));
    let until_written = |key: usize| {
        let set = format!("set a_b.r tags.k{key} v --create -y --lock-timeout 1m");
        while let ran @ Ran { code: Some(1), .. } = sandbox.run(&set) {
            ran.fails("has changed since it was read");
        }
    };
    std::thread::scope(|scope| {
        (0..4)
            .for_each(|writer| _ = scope.spawn(move || (writer * 5..writer * 5 + 5).for_each(until_written)))
    });
    assert_eq!(sandbox.attributes()["tags"].as_object().unwrap().len(), 20);
    let history = sandbox.run("history --format json").ok().json();
    let entries = history["entries"].as_array().unwrap();
    assert_eq!((entries.len(), &sandbox.json(STATE)["serial"]), (20, &json!(21)));
    assert!(entries.windows(2).all(|pair| pair[0]["before_sha256"] == pair[1]["after_sha256"]));
}

#[test]
fn writers_of_one_backup_folder_lose_nothing() {
    let sandbox = Sandbox::new();
    let names = Vec::from_iter((0..8).map(|number| format!("{number}.tfstate")));
    names.iter().for_each(|name| sandbox.write(name, fixture(PHANTOM)));
    let runs = Vec::from_iter(
        names.iter().map(|name| sandbox.command(&format!("apply -y {name}")).spawn().unwrap()),
    );
    runs.into_iter().for_each(|run| _ = Ran::finish(run).ok());
    names.iter().for_each(|name| _ = sandbox.run(&format!("restore -y {name}")).ok().says("Restored"));
}

/// A file changes only at these calls, so a kill before each of them leaves every set of files that a kill can leave.
#[test]
fn no_kill_of_any_command_leaves_a_secret_of_an_encrypted_state_in_a_file() {
    let actions = "migration \"state\" \"m\" {\nskip_plan = true\nactions = [\"rm terraform_data.db\"]\n}";
    for command in [
        "apply --migrations fixes --only m",
        "set terraform_data.web input --value-file /dev/stdin",
        "unset terraform_data.db id",
        "edit terraform_data.db",
        "adopt terraform_data.db id --plan-json plan.json",
        "mv terraform_data.db terraform_data.other",
        "mv terraform_data.db terraform_data.db --to-state next",
        "rm terraform_data.db",
        "taint terraform_data.web",
        "untaint terraform_data.db --output patched.tfstate",
        "replace-provider terraform.io/builtin/terraform acme/other",
        "run actions.hcl",
        "undo",
        "restore",
        "doctor terraform.tfstate --fix --include-suspected",
    ] {
        let strike = |number: &usize| {
            let mut sandbox = crate::encrypted::sample("encrypted-1");
            sandbox.migration("m", "edit {\nat = id\nset = \"new\"\n}");
            sandbox.write("actions.hcl", actions);
            sandbox.write("next/main.tf", sandbox.read("main.tf"));
            let change = json!({"actions": ["update"], "before": {}, "after": {"id": "new"}});
            let plan = json!({"resource_changes": [{"address": "terraform_data.db", "change": change}]});
            sandbox.write("plan.json", plan.to_string());
            sandbox.set("EDITOR", "env -u LD_PRELOAD sed -i /\\\"id\\\"/s/-/+/");
            if command.starts_with("doctor") {
                sandbox.write(STATE, &sandbox.read(STATE)[..500]);
            }
            let mut run = sandbox.command(&format!("{command} -y"));
            run.env("LD_PRELOAD", &*FAULTY_DISK)
                .env("FAULT", format!("kill write,pwrite64,rename,unlink {number}"));
            let mut child =
                run.env("FAULT_SEEN", sandbox.path("struck")).stdin(Stdio::piped()).spawn().unwrap();
            _ = child.stdin.take().unwrap().write_all(SECRET.as_bytes());
            let ran = Ran::finish(child);
            assert_eq!(sandbox.files_holding(SECRET), [""; 0], "{command}, {number}");
            sandbox.path("struck").is_symlink() || ran.ok().says("serial").code.is_none()
        };
        let struck = (1..).take_while(strike).count();
        assert!(struck > 8 || (command.contains("--output") && struck > 0), "{command}: {struck}");
    }
}
