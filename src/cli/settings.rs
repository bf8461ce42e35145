//! Arguments, resolved once into what a run needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::args::{ExamineArgs, OneState};
use super::{console, variables};
use crate::backend::{Source, Workspaces, discover, location_of};
use crate::evidence::{Evidence, ProviderVersion, read_lock_file};
use crate::migration::{Catalogue, Migration};
use crate::plan::{Inputs, Policy};
use crate::state::Target;
use crate::team::Team;

/// The team's settings, and the migrations that they and the flags name.
pub struct Project {
    pub team: Team,
    pub migration_folders: Vec<PathBuf>,
    pub catalogue: Catalogue,
}

impl Project {
    pub fn load(team: Team, more_folders: &[PathBuf]) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut migration_folders = [&team.migrations, more_folders].concat();
        migration_folders.retain(|folder| seen.insert(folder.canonicalize().unwrap_or(folder.clone())));
        let catalogue = Catalogue::load(&migration_folders)?;
        for ignore in &team.ignores {
            ignore
                .migration
                .iter()
                .try_for_each(|id| catalogue.get(id).map(drop).map_err(|error| ignore.at.error(error)))?;
        }
        Ok(Project { team, migration_folders, catalogue })
    }
}

pub struct Settings<'a> {
    /// `None` with `--no-ignore`.
    pub team: Option<&'a Team>,
    pub states: Vec<PathBuf>,
    pub workspaces: Workspaces<'a>,
    pub migrations: Vec<&'a Migration>,
    pub only: &'a [String],
    pub targets: Vec<Target>,
    pub include_suspected: bool,
    pub inputs: Inputs,
    pub provider_versions: Vec<ProviderVersion>,
    pub now: Timestamp,
    pub verbose: bool,
}

impl<'a> Settings<'a> {
    pub fn new(args: &'a ExamineArgs, project: &'a Project, now: Option<Timestamp>) -> Result<Self> {
        let (catalogue, now) = (&project.catalogue, now.unwrap_or_else(crate::clock::now));
        for ignore in project.team.ignores.iter().filter(|ignore| ignore.has_expired(now)) {
            console::warn(&format!(
                "{}: this `ignore` has expired, so its findings are reported again",
                ignore.at
            ));
        }
        for stated in &args.provider_version {
            if !catalogue
                .migrations
                .iter()
                .any(|migration| migration.selector.takes_provider(&stated.provider))
            {
                console::warn(&format!(
                    "--provider-version: no migration is about the provider {}",
                    stated.provider
                ));
            }
        }
        Ok(Settings {
            states: if args.states.is_empty() { vec![".".into()] } else { args.states.clone() },
            workspaces: if args.all_workspaces { Workspaces::All } else { workspace(&args.workspace) },
            migrations: catalogue.choose(&args.only, &args.skip)?,
            only: &args.only,
            targets: args.target.iter().map(|target| Target::new(target)).collect(),
            include_suspected: args.include_suspected,
            inputs: variables::resolve(args, catalogue)?,
            provider_versions: args.provider_version.clone(),
            now,
            team: (!args.no_ignore).then_some(&project.team),
            verbose: args.verbose,
        })
    }

    pub fn policy(&self) -> Policy<'_> {
        Policy { include_suspected: self.include_suspected, named: self.only, ..Policy::new(&self.inputs) }
    }

    pub fn evidence(&self, lock_file: Option<&Path>) -> Result<Evidence> {
        let locked = lock_file.map(|path| read_lock_file(&crate::hcl::Source::read(path)?)).transpose()?;
        Ok(Evidence { stated: self.provider_versions.clone(), locked: locked.unwrap_or_default() })
    }
}

fn workspace(name: &Option<String>) -> Workspaces<'_> {
    name.as_deref().map_or(Workspaces::Current, Workspaces::Named)
}

impl OneState {
    pub fn source(&self) -> Result<Source> {
        let sources =
            discover(&self.state, workspace(&self.workspace)).with_context(|| location_of(&self.state))?;
        sources.into_iter().next().context("there is no state here")
    }
}
