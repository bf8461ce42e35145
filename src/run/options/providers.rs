//! Finding the providers that are installed for a state, and fetching other versions.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::RunOptions;
use crate::address::Provider;
use crate::backend::StateHandle;
use crate::base::{Constraint, folder_of, printable};
use crate::provider::Plugin;
use crate::run::Ui;
use crate::sys::interrupt::after_cleaning_up;
use crate::terraform::{Fetcher, Installation, Package, Program};

impl RunOptions {
    /// The providers that `init` has installed for a state: in `--config-dir`, in its working directory, or beside its file.
    pub fn installed_packages(&self, handle: &StateHandle) -> Result<Vec<Package>> {
        let of_workdir = handle.workdir.as_ref().and_then(|workdir| {
            let program = self.program(handle, workdir);
            // Terragrunt is asked only if it has put the module elsewhere.
            if program.is_terragrunt() && workdir.folder.join(".terragrunt-cache").exists() {
                program.module_folder(workdir, self.plan_arguments().timeout)
            } else {
                Some(workdir.folder.clone())
            }
        });
        let beside = handle.lock_file.as_deref().map(|file| folder_of(file).to_owned());
        for folder in [self.evidence.files.config_dir.clone(), of_workdir, beside].into_iter().flatten() {
            let packages = Installation::in_folder(&folder).packages()?;
            if !packages.is_empty() {
                return Ok(packages);
            }
        }
        Ok(Vec::new())
    }

    /// The newest version of a provider that `wanted` allows, fetched as the state's directory would fetch it.
    pub fn fetch_provider(
        &self,
        handle: &StateHandle,
        source: &Provider,
        wanted: &Constraint,
        ui: &dyn Ui,
    ) -> Result<Arc<Plugin>> {
        let own = handle
            .workdir
            .as_ref()
            .map(|workdir| workdir.folder.as_path())
            .or(handle.lock_file.as_deref().map(folder_of));
        let folder = self.evidence.files.config_dir.as_deref().or(own).unwrap_or(Path::new("."));
        let fetcher = Fetcher {
            program: Program::for_providers(folder, self.resolver.access.cli.as_deref(), handle.is_encrypted),
            folder,
            timeout: self.plan_arguments().timeout,
            say: &|line| ui.say(&printable(line)),
            show: &|activity| ui.show_activity(activity),
        };
        let source = &fetcher.program.completed(source);
        let fetch = || after_cleaning_up(|| fetcher.fetch(source, wanted));
        self.providers
            .fetched(source, wanted, fetch)
            .with_context(|| format!("cannot fetch {} {wanted}", source.short()))
    }
}
