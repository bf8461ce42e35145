//! Which states a command takes, beyond its STATE arguments.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::backend::{StateArg, Workspaces, narrow_organization, read_list};
use crate::base::{Limit, decode};
use crate::run::{Batch, Pipeline, StateRun};
use crate::sys;

/// The flags that add workspaces, lists and whole trees.
#[derive(Args)]
pub struct StateSelection {
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME", help_heading = "Choosing")]
    pub workspace: Option<String>,
    /// Every workspace of a working directory
    #[arg(long, conflicts_with = "workspace", help_heading = "Choosing")]
    pub all_workspaces: bool,
    /// More states, one on each line, each followed by its own KEY=VALUE backend settings
    #[arg(long, value_name = "FILE", help_heading = "Many states")]
    pub states_from: Vec<PathBuf>,
    /// Every working directory and state file below each directory, but no copy of a state
    #[arg(short, long, help_heading = "Many states")]
    pub recursive: bool,
    /// Of hcp://HOST/ORG/, only the workspaces with this tag; repeat it to require several
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = NonEmptyStringValueParser::new(), help_heading = "Many states")]
    pub tag: Vec<String>,
    /// Of hcp://HOST/ORG/, only the workspaces in this project
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = "Many states")]
    pub project: Option<String>,
    #[command(flatten)]
    pub batch: BatchArgs,
}

/// The flags that say how a run works through many states.
#[derive(Args)]
pub struct BatchArgs {
    /// How many states to work on at once
    #[arg(short, long, value_name = "N", default_value = "8", help_heading = "Many states")]
    jobs: NonZeroUsize,
    /// Start no more states once this many have failed or were locked
    #[arg(long, value_name = "N", help_heading = "Many states")]
    max_failures: Option<NonZeroUsize>,
}

impl BatchArgs {
    pub fn get(&self) -> Batch {
        // Each job is a thread.
        const MOST_JOBS: usize = 256;
        let failures_left = self.max_failures.map_or(usize::MAX, usize::from);
        Batch { jobs: self.jobs.get().min(MOST_JOBS), failures_left }
    }
}

impl StateSelection {
    pub fn workspaces(&self) -> Workspaces {
        if self.all_workspaces { Workspaces::All } else { Workspaces::One }
    }

    /// Whether the flags alone can make several states of one argument.
    pub fn widens(&self) -> bool {
        self.recursive || self.all_workspaces
    }

    /// The states of the STATE arguments and of these flags.
    pub fn find_all(&self, states: &[PathBuf], pipeline: &Pipeline) -> Result<Vec<StateRun>> {
        self.find(&self.state_args(states)?, pipeline)
    }

    /// The states that `args` name or, with `--recursive`, that lie below them.
    pub fn find(&self, args: &[StateArg], pipeline: &Pipeline) -> Result<Vec<StateRun>> {
        if self.recursive {
            pipeline.search(args, self.workspaces(), usize::MAX)
        } else {
            pipeline.find(args, self.workspaces())
        }
    }

    /// The STATE arguments and the lines of `--states-from`, with `--workspace` worked in.
    pub fn state_args(&self, states: &[PathBuf]) -> Result<Vec<StateArg>> {
        let mut named = Vec::from_iter(states.iter().map(StateArg::to));
        for path in &self.states_from {
            let bytes = read_input(path, Limit::SOURCE)?;
            let name = path.to_string_lossy();
            named.extend(read_list(&name, &decode(&bytes).context(name.to_string())?)?);
        }
        if named.is_empty() {
            named.push(StateArg::to("."));
        }
        for arg in &mut named {
            ensure!(
                (self.tag.is_empty() && self.project.is_none())
                    || narrow_organization(arg, &self.tag, self.project.as_deref()),
                "--tag and --project narrow a URL of the form hcp://HOST/ORG/, and {} is not one",
                arg.place.location()
            );
            arg.workspace = arg.workspace.take().or(self.workspace.clone());
        }
        Ok(named)
    }
}

/// The bytes of a file that a flag names, where `-` is standard input.
pub fn read_input(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    if path.as_os_str() == "-" {
        limit.read_from(std::io::stdin(), 0).context("standard input")
    } else {
        sys::read(path, limit)
    }
}
