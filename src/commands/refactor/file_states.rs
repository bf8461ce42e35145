//! Finding the states on which files of actions run.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::tfmigrate::look_up;
use super::{Action, ActionProposer};
use crate::backend::StateArg;
use crate::base::distinct;
use crate::run::{Pipeline, RunOptions, StateRun};

impl ActionProposer {
    /// The states that the files name. They are written together.
    pub fn route_files(&mut self, pipeline: &Pipeline) -> Result<Vec<StateRun>> {
        self.listings = look_up(&self.parts, true, pipeline.options)?;
        let mut states = Vec::new();
        let mut find = |arg: &StateArg| {
            ensure!(
                arg.place.folder().is_some(),
                "there is no directory {}; a file's directories start at the current one",
                arg.place.location()
            );
            pipeline.find_one(arg, &mut states)
        };
        for part in &mut self.parts {
            let Some((state, to_state)) = &mut part.directories else { continue };
            // A first import may be what creates the state.
            state.may_be_new = matches!(part.actions.first(), Some(Action::Import(_)));
            let route = (find(state)?, to_state.as_ref().map(&mut find).transpose()?);
            ensure!(
                route.1 != Some(route.0),
                "from_dir and to_dir have the same state; use a \"state\" migration"
            );
            part.routes = vec![route];
        }
        Ok(states)
    }

    /// Gets the files ready to run on each state that the flags choose, and gives the directories that the files name.
    pub fn unroute_files(&mut self, options: &RunOptions) -> Result<Vec<PathBuf>> {
        self.listings = look_up(&self.parts, false, options)?;
        let directories = || self.parts.iter().flat_map(|part| &part.directories);
        ensure!(
            directories().all(|(_, to_state)| to_state.is_none()),
            "a multi_state migration names its own states, so the flags cannot"
        );
        Ok(distinct(directories().map(|(state, _)| state.location().into())))
    }
}
