//! Getting schemas and plans in a scratch copy of a working directory. No plan is made twice.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use crate::base::sha256;
use crate::evidence::Schemas;
use crate::json::splice;
use crate::state::State;
use crate::sys::interrupt::after_cleaning_up;
use crate::terraform::{Caching, PlanError, PlanRunner};
use crate::verify::{PathEffects, Planned};

/// What asks Terraform about one working directory.
pub struct Gatherer<'a> {
    pub runner: PlanRunner<'a>,
    pub path_effects: PathEffects,
    announce: Box<dyn Fn(&str) + 'a>,
    /// By the checksum of the state without its serial.
    plans: RefCell<HashMap<String, Arc<Planned>>>,
}

impl<'a> Gatherer<'a> {
    /// `announce` is told of each run of Terraform, since one may take minutes.
    pub fn new(
        runner: impl FnOnce() -> Result<PlanRunner<'a>>,
        announce: impl Fn(&str) + 'a,
    ) -> Result<Self> {
        Ok(Gatherer {
            runner: after_cleaning_up(runner)?,
            path_effects: PathEffects::Dropped,
            announce: Box::new(announce),
            plans: RefCell::default(),
        })
    }

    pub fn schemas(&self, caching: Caching) -> Result<Schemas> {
        after_cleaning_up(|| self.runner.schemas(caching, &self.announce))
    }

    /// Installs the providers and the modules in the copy, and gives the errors of that.
    pub fn initialise(&self) -> Result<Vec<PlanError>> {
        (self.announce)(&format!(
            "{} init -backend=false, in a private copy of the directory",
            self.runner.name()
        ));
        self.plans.borrow_mut().clear();
        after_cleaning_up(|| self.runner.initialise())
    }

    /// The refreshed plan of `state`, which the progress calls `which`.
    pub fn plan(&self, state: &State, which: &str) -> Result<Arc<Planned>> {
        let key = sha256(splice(state.text, &[state.serial_splice(0)])?.as_bytes());
        if let Some(known) = self.plans.borrow().get(&key) {
            return Ok(known.clone());
        }
        (self.announce)(&format!("{} plan -refresh=true, on {which}", self.runner.name()));
        let planned =
            Arc::new(after_cleaning_up(|| Planned::run(&self.runner, state.text, true, self.path_effects))?);
        self.plans.borrow_mut().insert(key, planned.clone());
        Ok(planned)
    }
}
