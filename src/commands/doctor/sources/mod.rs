//! What `doctor` looks at beyond one state and its plans: the state's copies, the other states of the run, and a log.

mod copies;
mod upstream;
mod versions;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

pub use copies::{Departure, OlderEntry};
pub use upstream::Upstreams;

use crate::address::InstanceAddress;
use crate::backend::StateHandle;
use crate::commands::neighbours::Neighbours;
use crate::history::Copies;
use crate::migration::{DoctorCheck, IdFormula};
use crate::run::RunOptions;
use crate::terraform::RunLog;

/// All that the checks of `doctor` may draw on for one state. Nothing is read before it is needed.
pub struct Sources<'a> {
    pub handle: &'a StateHandle,
    pub options: &'a RunOptions,
    pub checks: &'a [DoctorCheck],
    pub log: Option<&'a RunLog>,
    /// `--find-existing`
    pub finds_existing: bool,
    /// The team's own formulas for ids.
    pub formulas: Vec<Arc<IdFormula>>,
    pub neighbours: &'a Neighbours,
    /// The lineage and the serial of the stored state.
    pub stored: (Option<&'a str>, Option<u64>),
    /// Whether another finding is about `errored.tfstate`.
    pub leaves_errored: bool,
    pub read: Read<'a>,
}

/// What [`Sources`] have read so far.
#[derive(Default)]
pub struct Read<'a> {
    copies: OnceCell<Option<Copies<'a>>>,
    /// The newest entry in any copy, for each address that has been looked for.
    older: RefCell<HashMap<InstanceAddress, Option<OlderEntry>>>,
    unsearched: RefCell<Vec<String>>,
}

impl<'a> Sources<'a> {
    pub fn upstreams(&self) -> Upstreams<'a> {
        Upstreams { handle: self.handle, options: self.options }
    }
}
