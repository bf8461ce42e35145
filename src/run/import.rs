//! Running a real `terraform import` for a planner, in a private copy of a state's working directory.

use anyhow::{Context, Result, anyhow};

use super::{RunOptions, Ui};
use crate::address::InstanceAddress;
use crate::backend::StateHandle;
use crate::base::printable;
use crate::plan::Importer;
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::sys::interrupt;
use crate::terraform::PlanRunner;
use crate::verify::shown_errors;

/// The [`Importer`] for the states of one plan.
pub struct ScratchImporter<'a> {
    pub handles: Vec<&'a StateHandle>,
    pub options: &'a RunOptions,
    pub ui: &'a dyn Ui,
}

impl Importer for ScratchImporter<'_> {
    fn import(&self, number: usize, state: &str, address: &InstanceAddress, id: &str) -> Result<String> {
        let handle = self.handles[number];
        let workdir = handle.workdir.as_ref().context(
            "an import runs Terraform, so it needs the state's working directory in place of its file or URL",
        )?;
        interrupt::after_cleaning_up(|| {
            let runner = PlanRunner::new(
                "an import",
                self.options.program(handle, workdir),
                workdir,
                &self.options.plan_arguments,
            )?;
            // For some types, the id is the secret itself.
            let secrets = KnownSecrets::default()
                .with(runner.variable_values())
                .with(vec![id.into()])
                .with_all_of(&State::parse(state)?);
            self.ui.say(&printable(&secrets.mask_keys(&format!(
                "{}: {} import {address}",
                handle.location,
                runner.name()
            ))));
            runner.import(state, &address.to_string(), id)?.map_err(|errors| {
                anyhow!(
                    "`{} import` failed, and the state is as it was:{}",
                    runner.name(),
                    shown_errors(&errors, &secrets)
                )
            })
        })
    }
}
