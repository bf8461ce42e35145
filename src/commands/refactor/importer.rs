//! Running real imports in a private copy of a state's working directory.

use std::cell::OnceCell;

use anyhow::{Context, Result, bail};

use super::Importer;
use crate::backend::StateHandle;
use crate::proof::{PlanMaker, list};
use crate::redact::KnownSecrets;
use crate::run::{RunOptions, Ui};
use crate::state::{Excerpt, State};
use crate::terraform::{Import, Locator};

/// The [`Importer`] for the states of one plan. It runs each import once, so that trying the actions again asks no
/// provider.
pub struct ScratchImporter<'a> {
    makers: Vec<(&'a StateHandle, OnceCell<PlanMaker<'a>>)>,
    options: &'a RunOptions,
    ui: &'a dyn Ui,
}

impl<'a> ScratchImporter<'a> {
    pub fn new(handles: &[&'a StateHandle], options: &'a RunOptions, ui: &'a dyn Ui) -> Self {
        ScratchImporter {
            makers: handles.iter().map(|handle| (*handle, OnceCell::new())).collect(),
            options,
            ui,
        }
    }

    /// What runs Terraform for the state with this number.
    pub fn maker(&self, number: usize) -> Result<&PlanMaker<'a>> {
        let (handle, maker) = &self.makers[number];
        if let Some(maker) = maker.get() {
            return Ok(maker);
        }
        let workdir = handle.workdir.as_ref().context(
            "an import runs Terraform, so it needs the state's working directory in place of its file or URL",
        )?;
        let made = self.options.plan_maker("an import", (handle, workdir), true, self.ui)?;
        Ok(maker.get_or_init(|| made))
    }
}

impl Importer for ScratchImporter<'_> {
    fn import(&self, number: usize, state: &str, imports: &[Import]) -> Result<Vec<Excerpt>> {
        Importer::import(self.maker(number)?, number, state, imports)
    }
}

impl Importer for PlanMaker<'_> {
    fn import(&self, _: usize, state: &str, imports: &[Import]) -> Result<Vec<Excerpt>> {
        // No plan has told whether an id has a secret in it.
        let id =
            |import: &Import| if let Locator::Id(id) = &import.locator { Some(id.clone()) } else { None };
        let ids = KnownSecrets::default().with(imports.iter().filter_map(id).collect());
        let fetched = PlanMaker::import(self, state, imports, &ids)?;
        let failure = |(import, fetched): (&Import, &Result<_, String>)| {
            Some(format!("{} (at {})", fetched.as_ref().err()?, import.address))
        };
        let failures = Vec::from_iter(imports.iter().zip(&fetched).filter_map(failure));
        if !failures.is_empty() {
            let failures = KnownSecrets::of(&State::parse(state)?).mask_keys(&list(failures));
            bail!("`{} import` failed, and the state is as it was:{failures}", self.runner.name());
        }
        Ok(fetched.into_iter().flatten().collect())
    }
}
