//! One action, or the actions of one file, with the states that they are for.

use super::Action;
use crate::backend::StateArg;
use crate::model::{ActionFileId, PlanCheck};

/// One action, or the actions of one file.
#[derive(Default)]
pub struct Part {
    pub actions: Vec<Action>,
    pub file: Option<ActionFileId>,
    /// The plans that must pass on the source and on the destination.
    pub plan_checks: [Option<PlanCheck>; 2],
    /// The states that it is for. It is empty if the part is for each state of the run on its own.
    pub routes: Vec<Route>,
    /// The working directories that its file names: the state, and the destination of a `multi_state` migration.
    pub directories: Option<(StateArg, Option<StateArg>)>,
    /// The two labels of its file's block: the type and the name.
    pub labels: [String; 2],
}

/// The positions in the run of a part's state and, for a move between states, of its destination.
pub type Route = (usize, Option<usize>);

impl Part {
    pub fn routes(&self) -> &[Route] {
        if self.routes.is_empty() { &[(0, None)] } else { &self.routes }
    }
}
