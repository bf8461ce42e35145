//! Running a real `terraform import` in a private copy of a state's working directory.

use anyhow::{Context, Result};

use super::Importer;
use crate::address::InstanceAddress;
use crate::backend::StateHandle;
use crate::proof::PlanMaker;
use crate::run::{RunOptions, Ui};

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
        self.options.plan_maker("an import", (handle, workdir), true, self.ui)?.import(state, address, id)
    }
}

impl Importer for PlanMaker<'_> {
    fn import(&self, _: usize, state: &str, address: &InstanceAddress, id: &str) -> Result<String> {
        PlanMaker::import(self, state, address, id)
    }
}
