//! The programs that `scripts/test-real` installs.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{Ran, Sandbox};

pub fn installed(path: &str) -> PathBuf {
    let tools = std::env::var_os("TFSTATE_FIX_TOOLS").expect("run these tests with scripts/test-real");
    let path = PathBuf::from(tools).join(path);
    assert!(path.exists(), "{} is not installed", path.display());
    path
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tool {
    program: &'static str,
    plugins: &'static str,
}

pub const TERRAFORM_0_11: Tool =
    Tool { program: "terraform-0.11.14/bin/terraform", plugins: "null-2.1.2/bin" };
pub const TERRAFORM_0_12: Tool =
    Tool { program: "terraform-0.12.31/bin/terraform", plugins: "null-2.1.2/bin" };
pub const TERRAFORM: Tool = Tool { program: "terraform-1.15.5/bin/terraform", plugins: "null-3.2.4/plugins" };
pub const OPENTOFU: Tool = Tool { program: "opentofu-1.11.5/bin/tofu", plugins: "null-3.2.4/plugins" };
pub const ALL: [Tool; 4] = [TERRAFORM_0_11, TERRAFORM_0_12, TERRAFORM, OPENTOFU];

impl Tool {
    pub fn path(self) -> PathBuf {
        installed(self.program)
    }

    pub fn command(self, sandbox: &Sandbox, arguments: &str) -> Command {
        let mut command = sandbox.program(self.path());
        command.args(arguments.split_whitespace()).env("TF_INPUT", "0");
        for name in ["init", "plan", "apply"] {
            command.env(format!("TF_CLI_ARGS_{name}"), "-no-color");
        }
        command
    }

    pub fn run(self, sandbox: &Sandbox, arguments: &str) -> Ran {
        Ran::of(&mut self.command(sandbox, arguments))
    }

    /// Initialises a directory with the null provider, and applies `configuration`.
    pub fn create(self, configuration: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("main.tf", configuration);
        if self == OPENTOFU {
            let source = "null = { source = \"registry.terraform.io/hashicorp/null\" }";
            sandbox.write(
                "versions.tf",
                format!("terraform {{\n  required_providers {{\n    {source}\n  }}\n}}\n"),
            );
        }
        Ran::of(self.command(&sandbox, "init -plugin-dir").arg(installed(self.plugins))).ok();
        self.run(&sandbox, "apply -auto-approve").ok();
        sandbox
    }
}
