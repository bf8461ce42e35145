//! The programs that `scripts/test-real` installs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Ran, Sandbox};

pub fn installed(path: &str) -> PathBuf {
    let tools = std::env::var_os("TFSTATE_FIX_TOOLS").expect("run these tests with scripts/test-real");
    let path = PathBuf::from(tools).join(path);
    assert!(path.exists(), "{} is not installed", path.display());
    path
}

/// The namespace under which a provider is published. The packages have every one under `hashicorp`.
pub fn namespace(name: &str) -> &'static str {
    match name {
        "github" => "integrations",
        "postgresql" => "cyrilgdn",
        _ => "hashicorp",
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tool {
    program: &'static str,
    null: &'static str,
}

pub const TERRAFORM_0_11: Tool = Tool { program: "terraform-0.11.14/bin/terraform", null: "null-2.1.2" };
pub const TERRAFORM_0_12: Tool = Tool { program: "terraform-0.12.31/bin/terraform", null: "null-2.1.2" };
pub const TERRAFORM_0_13: Tool = Tool { program: "terraform-0.13.7/bin/terraform", null: "null-3.2.4" };
pub const TERRAFORM_1_3: Tool = Tool { program: "terraform-1.3.9/bin/terraform", null: "null-3.2.4" };
pub const TERRAFORM: Tool = Tool { program: "terraform-1.15.5/bin/terraform", null: "null-3.2.4" };
pub const OPENTOFU: Tool = Tool { program: "opentofu-1.11.5/bin/tofu", null: "null-3.2.4" };
/// The last release that cannot hand over a key.
pub const OPENTOFU_1_9: Tool = Tool { program: "opentofu-1.9.1/bin/tofu", null: "null-3.2.4" };
pub const ALL: [Tool; 4] = [TERRAFORM_0_11, TERRAFORM_0_12, TERRAFORM, OPENTOFU];

impl Tool {
    pub fn path(self) -> PathBuf {
        installed(self.program)
    }

    /// `terraform` or `tofu`.
    pub fn name(self) -> &'static str {
        self.program.rsplit('/').next().unwrap()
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

    /// Initialises a directory with providers as `scripts/test-real` names them, such as `random-3.9.0`.
    pub fn init(self, sandbox: &Sandbox, providers: &[&str]) -> Ran {
        self.init_in(sandbox, "", providers)
    }

    /// The same, for a folder of the sandbox. For OpenTofu, it writes a `versions.tf` there.
    pub fn init_in(self, sandbox: &Sandbox, directory: &str, providers: &[&str]) -> Ran {
        let mut init = self.command(sandbox, "init");
        init.current_dir(sandbox.path(directory));
        for provider in providers {
            let (name, version) = provider.split_once('-').unwrap();
            let mut folder = installed(provider).join("plugins");
            let flat = installed(provider).join(format!("bin/terraform-provider-{name}_v{version}_x4"));
            if [TERRAFORM_0_11, TERRAFORM_0_12].contains(&self) {
                folder = installed(provider).join("bin");
            } else if namespace(name) != "hashicorp" {
                let old =
                    folder.join(format!("registry.terraform.io/hashicorp/{name}/{version}/linux_amd64"));
                folder = sandbox.path(".plugins");
                let new = folder.join(format!("registry.terraform.io/{}/{name}/{version}", namespace(name)));
                std::fs::create_dir_all(&new).unwrap();
                _ = std::os::unix::fs::symlink(old, new.join("linux_amd64"));
            } else if !folder.exists() {
                // Old packages have only the flat layout.
                folder = sandbox.path(".plugins");
                let platform =
                    folder.join(format!("registry.terraform.io/hashicorp/{name}/{version}/linux_amd64"));
                std::fs::create_dir_all(&platform).unwrap();
                std::os::unix::fs::symlink(&flat, platform.join(flat.file_name().unwrap())).unwrap();
            }
            init.arg("-plugin-dir").arg(folder);
        }
        if self == OPENTOFU {
            let names = providers.iter().map(|provider| provider.split('-').next().unwrap());
            let sources: String = names
                .map(|name| {
                    format!("{name} = {{ source = \"registry.terraform.io/{}/{name}\" }}\n", namespace(name))
                })
                .collect();
            let file = Path::new(directory).join("versions.tf");
            sandbox.write(
                file.to_str().unwrap(),
                format!("terraform {{\nrequired_providers {{\n{sources}}}\n}}\n"),
            );
        }
        Ran::of(&mut init)
    }

    /// Initialises a directory with the null provider, and applies `configuration`.
    pub fn create(self, configuration: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("main.tf", configuration);
        self.init(&sandbox, &[self.null]).ok();
        self.run(&sandbox, "apply -auto-approve").ok();
        sandbox
    }

    /// Writes `plan.json`.
    pub fn save_plan(self, sandbox: &Sandbox) {
        self.run(sandbox, "plan -out=.tfplan").ok();
        sandbox.write("plan.json", self.run(sandbox, "show -json .tfplan").ok().stdout);
    }

    /// Our flags for a proof with this program.
    pub fn verify(self) -> String {
        format!("--verify --cli {}", self.path().display())
    }
}

/// Offers the providers under the names of both registries, so that a plain `init` works. It gives the CLI's settings file.
pub fn write_mirror(outside: &Sandbox, providers: &[&str]) -> String {
    let mirror = outside.path("mirror");
    std::fs::create_dir(&mirror).unwrap();
    for provider in providers {
        let (name, version) = provider.split_once('-').unwrap();
        let package =
            installed(&format!("{provider}/plugins/registry.terraform.io/hashicorp/{name}/{version}"));
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            let folder = mirror.join(format!("{host}/hashicorp/{name}/{version}"));
            std::fs::create_dir_all(&folder).unwrap();
            std::os::unix::fs::symlink(package.join("linux_amd64"), folder.join("linux_amd64")).unwrap();
        }
    }
    outside.write(
        "cli.tfrc",
        format!("provider_installation {{\nfilesystem_mirror {{\npath = {mirror:?}\n}}\n}}\n"),
    );
    outside.path("cli.tfrc").display().to_string()
}
