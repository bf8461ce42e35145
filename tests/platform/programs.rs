//! Finding, running and stopping Terraform.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::stand_in::LOG;
use crate::support::*;

/// A sandbox with the stand-in as the only program on its `PATH`.
pub fn with_program(name: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let (own, program) = (std::env::current_exe().unwrap(), sandbox.path(&format!("bin/{name}{EXE_SUFFIX}")));
    sandbox.write("temp/.keep", "");
    sandbox.write("bin/.keep", "");
    #[cfg(unix)]
    std::os::unix::fs::symlink(own, program).unwrap();
    #[cfg(windows)]
    fs::copy(own, program).unwrap();
    // As on macOS.
    #[cfg(unix)]
    std::os::unix::fs::symlink("temp", sandbox.path("link")).unwrap();
    for (variable, name) in
        [("USERPROFILE", ""), ("PATH", "bin"), (LOG, "log"), ("TMPDIR", "link"), ("TMP", "temp")]
    {
        sandbox.set(variable, sandbox.path(name).display());
    }
    sandbox
}

pub fn a_patch_is_tried_in_a_copy_below_the_temporary_folder() {
    // The az CLI and many installers of Terraform are batch files.
    for name in ["terraform", "behind-a-batch-file"].into_iter().take(if cfg!(windows) { 2 } else { 1 }) {
        let mut sandbox = with_program(name);
        if name != "terraform" {
            sandbox.write("bin/terraform.cmd", format!("@\"%~dp0{name}.exe\" %*\r\n"));
        }
        sandbox.write("work/above.txt", "");
        sandbox.write("_netrc", "");
        sandbox.write(
            "work/root/main.tf",
            "terraform {\nbackend \"local\" {}\n}\nresource \"a_b\" \"r\" {\nf = \"../above.txt\"\n}\n",
        );
        sandbox.write("work/root/terraform.tfstate", state_of("a_b", json!({"attributes": {"id": "i"}})));
        sandbox.set("STAND_IN_FOLDER", dunce::canonicalize(sandbox.path("work/root")).unwrap().display());
        sandbox.write("work/root/index.db", "");
        let real =
            || Vec::from_iter(sandbox.files("work").into_iter().map(|name| (sandbox.read(&name), name)));
        let before = real();

        let mut options = fs::OpenOptions::new();
        #[cfg(windows)]
        std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0);
        let in_use = options.read(true).open(sandbox.path("work/root/index.db")).unwrap();
        sandbox.run("set a_b.r id j --state work/root --dry-run --verify").ok().says("there is no diff");
        drop(in_use);
        let seen: Value = serde_json::from_str(sandbox.read("log").lines().last().unwrap()).unwrap();
        assert_eq!((&seen["has_state"], &seen["sees_above"]), (&json!(true), &json!(true)));
        assert_eq!(seen["sees_home"], false);
        for name in ["folder", "temporary"] {
            let scratch =
                Path::new(seen[name].as_str().unwrap()).ancestors().find(|above| above.exists()).unwrap();
            assert_eq!(scratch.canonicalize().unwrap(), sandbox.path("temp").canonicalize().unwrap());
        }
        assert_eq!((real(), sandbox.files("temp")), (before, vec!["temp/.keep".into()]));
    }
}

pub fn a_program_that_hangs_is_stopped_with_its_children() {
    let sandbox = with_program("terraform");
    sandbox.write("main.tf", "terraform {\nbackend \"pg\" {}\n}\n");
    sandbox.run("plan --timeout 1s").fails("did not finish within 10s");
    assert_eq!(sandbox.read("log"), "hanging\n");
    wait_until("the child to end", || fs::File::open(sandbox.path("held")).unwrap().try_lock().is_ok());
}
