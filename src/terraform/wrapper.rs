//! Getting past the wrappers that the `setup-terraform` and `setup-opentofu` actions install.
//!
//! A wrapper passes no input on, and appends all that the program prints to the job's outputs.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sys::variable;
use crate::sys::{self, Scratch};

/// The name of each wrapper, and the variable with its folder. The real program is `NAME-bin` in that folder.
const WRAPPERS: [(&str, &str); 2] = [("terraform", "TERRAFORM_CLI_PATH"), ("tofu", "TOFU_CLI_PATH")];

/// The real program, if this name or path is that of a wrapper.
pub fn behind_wrapper(program: &Path) -> Option<PathBuf> {
    WRAPPERS.into_iter().find_map(|(name, folder)| {
        let folder = sys::real_path(Path::new(&variable(folder)?)).ok()?;
        let is_wrapper = match which::which(program) {
            Ok(found) => sys::real_path(&found).is_ok_and(|found| found == folder.join(name)),
            // Windows does not take the wrapper for a program.
            Err(_) => program == Path::new(name),
        };
        let real = folder.join(format!("{name}-bin{EXE_SUFFIX}"));
        (is_wrapper && real.is_file()).then_some(real)
    })
}

/// The environment that keeps a wrapper out of the way of the programs that Terragrunt or a user's script starts.
pub struct Bypass {
    /// A folder that has the real programs under the wrappers' names.
    links: Option<Scratch>,
}

impl Bypass {
    pub fn new() -> Self {
        let found = WRAPPERS.into_iter().filter_map(|(name, _)| Some((name, behind_wrapper(name.as_ref())?)));
        let found = Vec::from_iter(found);
        let link_all = || {
            let links = sys::private_scratch()?;
            for (name, real) in &found {
                sys::link(real, real, &links.path().join(format!("{name}{EXE_SUFFIX}")))?;
            }
            std::io::Result::Ok(links)
        };
        Bypass { links: if found.is_empty() { None } else { link_all().ok() } }
    }

    pub fn apply_to(&self, command: &mut Command) {
        if let Some(links) = &self.links {
            let path = std::env::var_os("PATH").unwrap_or_default();
            let folders = [links.path().to_owned()].into_iter().chain(std::env::split_paths(&path));
            command.envs(std::env::join_paths(folders).map(|path| ("PATH", path)));
        }
        if let Some(real) = variable("TG_TF_PATH").and_then(|chosen| behind_wrapper(chosen.as_ref())) {
            command.env("TG_TF_PATH", real);
        }
        // Without the variable, a wrapper that is still reached would print its outputs among the program's own.
        if variable("GITHUB_OUTPUT").is_some() {
            command.env("GITHUB_OUTPUT", if cfg!(windows) { "NUL" } else { "/dev/null" });
        }
    }
}
