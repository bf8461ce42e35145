//! How a state is reached, written and backed up.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{ArgAction, Args};

use crate::backend::{AccessFlags, Config, Place, Reach, StateResolver};
use crate::commands::operations;
use crate::model::Consent;
use crate::provider::Providers;
use crate::redact::{MASK, has_credential};
use crate::run::{Batch, GivenEvidence, Goal, RunOptions, SettingsFile};
use crate::sys;

/// The flags of a command that writes what it has proposed.
#[derive(Args)]
pub struct CommitArgs {
    #[command(flatten)]
    pub write: WriteArgs,
    /// Write the patched state here (- for standard output) and leave the source alone
    #[arg(long, value_name = "FILE", help_heading = "Writing")]
    pub output: Option<PathBuf>,
    /// Patch only the first N states that need it
    #[arg(long, value_name = "N", help_heading = "Many states")]
    pub limit: Option<NonZeroUsize>,
}

/// The flags of any command that asks before it writes.
#[derive(Args)]
pub struct WriteArgs {
    /// Write without asking
    #[arg(short = 'y', long, help_heading = "Writing")]
    pub auto_approve: bool,
    #[command(flatten)]
    pub options: WriteOptions,
}

/// The flags for locks and backups.
#[derive(Args, Default)]
pub struct WriteOptions {
    /// How long to wait for a lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_wait)]
    #[arg(help_heading = "Writing")]
    pub lock_timeout: Duration,
    /// Why this is written, for the journal
    #[arg(long, value_name = "TEXT", help_heading = "Writing")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub backups: BackupArgs,
}

/// The flags that say where backups are.
#[derive(Args, Clone, Default)]
pub struct BackupArgs {
    /// The directory or bucket URL of backups and the journal [default: .tfstate-fix beside a local state, and your own
    /// state directory for a remote one]
    #[arg(long, value_name = "DIR", help_heading = "Backups")]
    pub backup_dir: Option<PathBuf>,
    /// A setting of that bucket, where it differs from the state's own
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Backups")]
    pub backup_config: Vec<String>,
}

/// The flags that say how remote states are reached.
#[derive(Args)]
pub struct AccessArgs {
    /// A backend's setting under Terraform's name for it, or a file of them
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Remote states")]
    pub backend_config: Vec<String>,
    /// With false, write a remote state without a lock
    #[arg(long, value_name = "BOOL", default_value = "true", action = ArgAction::Set, help_heading = "Remote states")]
    pub lock: bool,
    /// Go through `state pull` and `state push`, even where there is a native driver
    #[arg(long, help_heading = "Remote states")]
    pub via_cli: bool,
    /// The program for that: terraform, tofu, terragrunt or a path [default: the one the directory uses]
    #[arg(long, value_name = "PROGRAM", help_heading = "Remote states")]
    pub cli: Option<PathBuf>,
    /// How long a request may stall, or move less than 1 KB a second; a run of the CLI gets ten times as long.
    /// Also how long a provider may take to read one entry
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_wait, help_heading = "Remote states")]
    pub timeout: Duration,
}

impl CommitArgs {
    pub fn result_flags(&self) -> Vec<String> {
        self.output.iter().map(|path| format!("--output={}", path.display())).collect()
    }

    pub fn goal(&self) -> Goal<'_> {
        let output = self
            .output
            .as_deref()
            .map(|path| if sys::is_standard_output(path) { Path::new("-") } else { path });
        Goal::Write { output, limit: self.limit.map(usize::from) }
    }
}

impl WriteArgs {
    /// The options of a run on one state, without evidence, and with no consent but that of `--auto-approve`.
    pub fn options(&self, access: &AccessArgs, settings: &SettingsFile) -> Result<RunOptions> {
        let mut options = self.options.options(access, settings)?;
        options.consent.writes = self.auto_approve;
        Ok(options)
    }
}

impl WriteOptions {
    /// The options of a run on one state, without evidence.
    pub fn options(&self, access: &AccessArgs, settings: &SettingsFile) -> Result<RunOptions> {
        let options = self.backups.options(access, settings)?;
        // The reason goes into the journal, and into the commands that a report prints.
        let reason = self.reason.as_deref().map(|text| if has_credential(text) { MASK } else { text }.into());
        Ok(RunOptions { lock_timeout: self.lock_timeout, reason, ..options })
    }
}

impl BackupArgs {
    /// The options of a run on one state that waits for no lock.
    pub fn options(&self, access: &AccessArgs, settings: &SettingsFile) -> Result<RunOptions> {
        let AccessArgs { backend_config, lock, via_cli, cli, timeout } = access;
        let config = Config::parse(backend_config).context("--backend-config")?;
        let access = AccessFlags {
            config,
            without_lock: !lock,
            via_cli: *via_cli,
            cli: cli.clone(),
            timeout: *timeout,
            plan_arguments: Arc::default(),
            reach: Reach::Present,
        };
        let mut backups =
            settings.backup_place(Config::parse(&self.backup_config).context("--backup-config")?);
        if let Some(dir) = &self.backup_dir {
            backups.dir = Some(Place::of_backups(dir).context("--backup-dir")?);
            backups.named_by = "--backup-dir".into();
        }
        let mut resolver = StateResolver::new(access);
        resolver.directories = settings.of_directories();
        Ok(RunOptions {
            resolver,
            batch: Batch { jobs: 1, failures_left: usize::MAX },
            lock_timeout: Duration::ZERO,
            backups,
            backup_settings: self.backup_dir.is_none().then(|| settings.clone()),
            evidence: GivenEvidence::default(),
            providers: Providers::new(*timeout),
            consent: Consent::default(),
            operations: operations(),
            verify: false,
            result_flags: Vec::new(),
            reason: None,
        })
    }
}

pub(super) fn parse_wait(text: &str) -> anyhow::Result<Duration> {
    let wait = humantime::parse_duration(text)?;
    anyhow::ensure!(wait <= Duration::from_secs(24 * 3600), "the limit is one day");
    Ok(wait)
}
