//! Running a real `terraform import` in a private copy of a state's working directory.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Context, Result};

use super::Importer;
use crate::address::InstanceAddress;
use crate::backend::StateHandle;
use crate::proof::PlanMaker;
use crate::run::{RunOptions, Ui};
use crate::state::State;

/// The [`Importer`] for the states of one plan. It runs each import once, so that trying the actions again asks no
/// provider.
pub struct ScratchImporter<'a> {
    pub handles: Vec<&'a StateHandle>,
    pub options: &'a RunOptions,
    pub ui: &'a dyn Ui,
    pub results: RefCell<HashMap<(usize, InstanceAddress, String), String>>,
}

impl Importer for ScratchImporter<'_> {
    fn import(&self, number: usize, state: &str, address: &InstanceAddress, id: &str) -> Result<String> {
        let key = (number, address.clone(), id.to_owned());
        if let Some(known) = self.results.borrow().get(&key) {
            return Ok(known.clone());
        }
        let handle = self.handles[number];
        let workdir = handle.workdir.as_ref().context(
            "an import runs Terraform, so it needs the state's working directory in place of its file or URL",
        )?;
        let maker = self.options.plan_maker("an import", (handle, workdir), true, self.ui)?;
        let result = maker.import(state, address, id)?;
        // Only the imported entry is read from it, and a state may be large.
        let imported = State::parse(&result).ok().and_then(|state| {
            let resource = state.resources.iter().find(|resource| resource.address() == address.resource)?;
            Some(format!("{{\"version\": 4, \"resources\": [{}]}}", resource.node().text()))
        });
        self.results.borrow_mut().extend(imported.map(|text| (key, text)));
        Ok(result)
    }
}

impl Importer for PlanMaker<'_> {
    fn import(&self, _: usize, state: &str, address: &InstanceAddress, id: &str) -> Result<String> {
        PlanMaker::import(self, state, address, id)
    }
}
