//! Arguments, resolved once into what a run needs.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::args::{AccessArgs, BackupArgs, ExamineArgs, OneState};
use super::batch::Batch;
use super::evidence::GivenEvidence;
use super::find::Found;
use super::{console, find, variables};
use crate::backend::{Access, Config, StateArg, StateHandle, StateResolver, Workspaces, location_of};
use crate::evidence::EvidenceFiles;
use crate::history::BackupPlace;
use crate::migration::{Catalogue, Migration};
use crate::plan::{Inputs, OneOff, Policy};
use crate::state::AddressPattern;
use crate::sys;
use crate::sys::Disk;
use crate::team::SettingsFile;

/// Each is a thread.
const MAX_JOBS: usize = 256;

/// The team's settings, and the migrations that they and the flags name.
pub struct Project {
    pub team: SettingsFile,
    pub migration_folders: Vec<PathBuf>,
    pub catalogue: Catalogue,
}

impl Project {
    pub fn load(team: SettingsFile, more_folders: &[PathBuf]) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut migration_folders = [&team.migrations, more_folders].concat();
        migration_folders.retain(|folder| seen.insert(folder.canonicalize().unwrap_or(folder.clone())));
        let catalogue = Catalogue::load(&Disk, &migration_folders)?;
        for ignore in &team.ignores.all {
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
    pub team: Option<&'a SettingsFile>,
    pub references: Vec<StateArg>,
    pub workspaces: Workspaces,
    pub resolver: StateResolver,
    pub batch: Batch,
    /// How long to wait for a state that another run is in the middle of writing.
    pub lock_timeout: Duration,
    pub migrations: Vec<&'a Migration>,
    pub only: &'a [String],
    /// The migrations that the user asked for: with `--only`, or by a saved plan.
    pub named: Vec<String>,
    pub targets: Vec<AddressPattern>,
    pub include_suspected: bool,
    pub inputs: Inputs,
    /// In place of the migrations.
    pub one_off: Option<OneOff>,
    pub evidence: GivenEvidence,
    /// With `--verify`, the arguments for its plans.
    pub verify: Option<&'a [String]>,
    pub now: Timestamp,
    pub verbose: bool,
}

impl<'a> Settings<'a> {
    pub fn new(args: &'a ExamineArgs, project: &'a Project) -> Result<Self> {
        Settings::as_of(args, project, args.choice.now.unwrap_or_else(sys::now), args.common.evidence.clone())
    }

    pub fn as_of(
        args: &'a ExamineArgs,
        project: &'a Project,
        now: Timestamp,
        files: EvidenceFiles,
    ) -> Result<Self> {
        let catalogue = &project.catalogue;
        if args.common.verify {
            crate::verify::check_arguments(&args.common.verify_arg)?;
        }
        for ignore in project.team.ignores.all.iter().filter(|ignore| ignore.has_expired(now)) {
            console::warn(&format!(
                "{}: this `ignore` has expired, so its findings are reported again",
                ignore.at
            ));
        }
        for stated in &args.choice.provider_version {
            let mut named = catalogue.migrations.iter().flat_map(|migration| &migration.selector.providers);
            if !named.any(|provider| provider.agrees_with(&stated.provider)) {
                console::warn(&format!(
                    "--provider-version: no migration is about the provider {}",
                    stated.provider
                ));
            }
        }
        Ok(Settings {
            inputs: variables::resolve(args, catalogue)?,
            references: find::references(args)?,
            workspaces: if args.common.all_workspaces { Workspaces::All } else { Workspaces::One },
            resolver: args.common.access.resolver()?,
            batch: Batch {
                jobs: args.common.jobs.get().min(MAX_JOBS),
                failures_left: args.common.max_failures.map_or(usize::MAX, usize::from),
            },
            migrations: catalogue.choose(&args.choice.only, &args.choice.skip)?,
            only: &args.choice.only,
            named: args.choice.only.clone(),
            targets: args.choice.target.iter().map(|target| AddressPattern::new(target)).collect(),
            include_suspected: args.choice.include_suspected,
            one_off: None,
            lock_timeout: Duration::ZERO,
            evidence: GivenEvidence::read(files, args.choice.provider_version.clone())?,
            verify: args.common.verify.then_some(&args.common.verify_arg),
            now,
            team: (!args.choice.no_ignore).then_some(&project.team),
            verbose: args.common.verbose,
        })
    }

    pub fn find_states(&self) -> Vec<Found> {
        find::find_states(&self.resolver, &self.references, self.workspaces, self.batch.jobs)
    }

    pub fn policy(&self) -> Policy<'_> {
        Policy { include_suspected: self.include_suspected, named: self.only, ..Policy::new(&self.inputs) }
    }
}

impl AccessArgs {
    pub fn resolver(&self) -> Result<StateResolver> {
        let config = Config::parse(&self.backend_config).context("--backend-config")?;
        Ok(StateResolver::new(Access {
            config,
            without_lock: !self.lock,
            via_cli: self.via_cli,
            cli: self.cli.clone(),
            timeout: self.timeout,
        }))
    }
}

impl BackupArgs {
    pub fn place<'a>(
        &'a self,
        team: &'a SettingsFile,
        resolver: &'a StateResolver,
    ) -> Result<BackupPlace<'a>> {
        let config = Config::parse(&self.backup_config).context("--backup-config")?;
        Ok(BackupPlace { dir: self.backup_dir.as_deref().or(team.backup_dir.as_deref()), config, resolver })
    }
}

impl OneState {
    pub fn source(&self, resolver: &StateResolver) -> Result<StateHandle> {
        let reference = StateArg { workspace: self.workspace.clone(), ..StateArg::to(&self.state) };
        let mut sources =
            resolver.discover(&reference, Workspaces::One).with_context(|| location_of(&self.state))?;
        sources.pop().filter(|source| !source.is_listed).context("this command takes one state, not a prefix")
    }
}
