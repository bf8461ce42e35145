//! What the pipeline asks of a command.

use anyhow::{Result, bail};

use super::change_set::ChangeSet;
use super::group::Group;
use super::loaded::Loaded;
use super::options::RunOptions;
use crate::commands::SavedPlan;
use crate::commands::repair::MigrationProposer;
use crate::model::{Consent, Operation, Proposal};

/// The part of a command that is its own: what to do to each state, and what makes a run a mistake.
pub trait Proposer: Sync {
    fn operation(&self) -> Operation;

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal>;

    /// Whether it plans for all states at once, with [`Proposer::propose_together`], and has them written as a group.
    fn is_joint(&self) -> bool {
        false
    }

    /// One proposal for each state.
    fn propose_together(&self, _all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        bail!("this command plans for one state at a time")
    }

    /// Looks at the planned run as a whole. An error stops every write.
    fn check(&self, _changes: &mut ChangeSet) -> Result<()> {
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

    /// Adds to a plan that is being saved what it takes to make the same proposals again.
    fn save(&self, _changes: &ChangeSet, _plan: &mut SavedPlan) -> Result<()> {
        bail!("this run cannot be saved")
    }

    /// The migrations that it runs, if it runs any.
    fn migrations(&self) -> Option<&MigrationProposer<'_>> {
        None
    }

    /// Whether it does better with the providers' schemas, so that they are worth gathering.
    fn needs_schemas(&self) -> bool {
        false
    }

    /// Whether it makes real plans of each state itself.
    fn runs_terraform(&self) -> bool {
        false
    }

    /// Whether it asks the user, and so takes one state at a time. It may then fail with [`Cancelled`].
    fn is_interactive(&self) -> bool {
        false
    }

    /// The error for the whole run if any state fails. Without one, the other states are still written.
    fn all_or_nothing(&self) -> Option<&'static str> {
        None
    }

    /// The objections that the user has answered.
    fn consent(&self) -> Consent<'_> {
        Consent::default()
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
