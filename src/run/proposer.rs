//! What the pipeline asks of a command.

use anyhow::{Result, bail};

use super::{ChangeSet, Gathering, Group, Loaded, RunOptions, StateRun, Ui};
use crate::model::{About, Operation, Proposal};
use crate::redact::KnownSecrets;

/// What the pipeline must know of a command in order to run it.
pub struct Profile<'a> {
    pub operation: Operation,
    /// It proposes for all states at once, with [`Proposer::propose_together`], and has them written as a group.
    pub is_joint: bool,
    /// It asks the user, and so takes one state at a time. It may then fail with [`Cancelled`].
    pub is_interactive: bool,
    /// It brings a lost state back, so that a missing state is no error.
    pub takes_lost_state: bool,
    /// It makes real plans of each state itself.
    pub makes_plans: bool,
    /// The evidence that the pipeline is to get from Terraform for it.
    pub gathering: Gathering,
    /// The error for the whole run if any state fails. Without one, the other states are still written.
    pub all_or_nothing: Option<&'static str>,
    /// The migrations that it runs.
    pub migrations: Vec<About>,
    /// The names that `--var` may have, beside the variables of the configuration.
    pub variables: Vec<&'a str>,
    /// The secrets among the values of those variables.
    pub secrets: KnownSecrets,
}

impl Profile<'_> {
    /// The profile of a command that takes each state on its own, and needs nothing but the state.
    pub fn of(operation: Operation) -> Self {
        Profile {
            operation,
            is_joint: false,
            is_interactive: false,
            takes_lost_state: false,
            makes_plans: false,
            gathering: Gathering::Nothing,
            all_or_nothing: None,
            migrations: Vec::new(),
            variables: Vec::new(),
            secrets: KnownSecrets::default(),
        }
    }
}

/// The part of a command that is its own: what to do to each state, and what makes a run a mistake.
pub trait Proposer: Sync {
    fn profile(&self) -> Profile<'_>;

    /// Looks at the states before any is read. An error ends the run.
    fn prepare(&self, _states: &[StateRun], _ui: &dyn Ui) -> Result<()> {
        Ok(())
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal>;

    /// One proposal for each state.
    fn propose_together(&self, _all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        bail!("this command takes one state at a time")
    }

    /// Looks at the proposals of the run as a whole. An error stops every write.
    fn check(&self, _changes: &mut ChangeSet, _options: &RunOptions) -> Result<()> {
        Ok(())
    }

    /// Called once the user has agreed to write states in place. An error stops every write.
    fn before_writing(&self, _changes: &ChangeSet) -> Result<()> {
        Ok(())
    }

    /// Called after those writes, whether or not all were made. An error is the run's error.
    fn after_writing(&self, _changes: &ChangeSet, _options: &RunOptions) -> Result<()> {
        Ok(())
    }

    /// The command that does the same, and answers all objections of `proposal`. `None` if no flag answers them.
    fn command_with(&self, _loaded: &Loaded, _proposal: &Proposal) -> Option<String> {
        None
    }
}

/// The error with which an interactive proposer ends the run.
#[derive(Debug, thiserror::Error)]
#[error("the user quit")]
pub struct Cancelled;
