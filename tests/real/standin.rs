//! A working directory with the scripted provider of `tests/standin`, and that provider's server.

use std::path::Path;

use serde_json::Value;

use crate::support::*;
use crate::tools::{TERRAFORM, installed};
use crate::workdir::{APPLY, RANDOM, Workdir};

const SERVER: &str = "server.json";

impl Workdir {
    /// Offers both versions of the provider, with an empty server.
    pub fn with_standin(mut self) -> Self {
        let program = Path::new(BINARY).with_file_name("examples/standin");
        assert!(program.exists(), "run these tests with scripts/test-real");
        for version in ["1.0.0", "2.0.0"] {
            let folder = self
                .outside
                .path(&format!("plugins/registry.terraform.io/lab/standin/{version}/linux_amd64"));
            std::fs::create_dir_all(&folder).unwrap();
            // A child copies it, so that no thread of ours has the file open when it is run.
            let copy = folder.join(format!("terraform-provider-standin_v{version}"));
            Ran::of(self.outside.program("cp").arg(&program).arg(copy)).ok();
        }
        self.outside.write(SERVER, "{}");
        self.sandbox.set("STANDIN_SERVER", self.outside.path(SERVER).display());
        self
    }

    /// A case of `testdata/reported`, applied.
    pub fn of_scripted(case: &str) -> Self {
        let workdir = Workdir::of_report(TERRAFORM, case).with_standin();
        workdir.init_and_apply();
        workdir
    }

    /// A case that needs version 2, applied with version 1 and then upgraded.
    pub fn of_scripted_upgrade(case: &str) -> Self {
        let workdir = Workdir::of_report(TERRAFORM, case).with_standin();
        workdir.reconfigure("2.0.0", "1.0.0");
        workdir.init_and_apply();
        workdir.reconfigure("1.0.0", "2.0.0");
        workdir.init_standin();
        workdir
    }

    pub fn init_and_apply(&self) {
        self.init_standin();
        self.terraform(APPLY).ok();
    }

    /// Installs the version that the configuration names. One that is installed already stays in `.terraform`.
    pub fn init_standin(&self) {
        let mut init = self.tool.command(&self.sandbox, "init -upgrade");
        for folder in [self.outside.path("plugins"), installed(RANDOM).join("plugins")] {
            init.arg("-plugin-dir").arg(folder);
        }
        Ran::of(&mut init).ok();
    }

    /// Changes the server's objects of one type, as somebody might outside Terraform.
    pub fn on_server(&self, kind: &str, edit: impl FnOnce(&mut Value)) {
        let mut all = self.outside.json(SERVER);
        edit(&mut all[kind]);
        self.outside.write(SERVER, all.to_string());
    }
}
