//! One action, or the actions of one file, with the states that they are for.

use super::logic::Action;
use super::tfmigrate::Listing;
use crate::model::{ActionFileId, PlanCheck};

/// One action, or the actions of one file.
pub struct Part {
    pub actions: Vec<Action>,
    pub file: Option<ActionFileId>,
    /// The plans that must pass on the source and on the destination.
    pub plan_checks: [Option<PlanCheck>; 2],
    /// Empty if it is for each state of the run on its own.
    pub routes: Vec<Route>,
    /// True only if a history that outlives the checkout says that its file has not run.
    pub is_known_new: bool,
    /// Set if tfmigrate keeps a history of its file.
    pub listing: Option<Listing>,
}

/// The places in the run of a part's state and, for a move between states, of its destination.
pub type Route = (usize, Option<usize>);

impl From<Action> for Part {
    fn from(action: Action) -> Self {
        Part {
            actions: vec![action],
            file: None,
            plan_checks: [None; 2],
            routes: Vec::new(),
            is_known_new: false,
            listing: None,
        }
    }
}

impl Part {
    pub fn routes(&self) -> &[Route] {
        if self.routes.is_empty() { &[(0, None)] } else { &self.routes }
    }
}
