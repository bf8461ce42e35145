//! What the flags of a run say, and where the run ends.

mod backup_place;
mod histories;
mod proving;
mod reading;

use std::path::Path;
use std::time::Duration;

pub use reading::{NamedCopy, unreadable};

use super::batch::Batch;
use super::evidence::GivenEvidence;
use super::settings_file::SettingsFile;
use crate::backend::StateResolver;
use crate::history::BackupPlace;

/// What every command's flags say about reaching, proving and writing states.
pub struct RunOptions {
    pub resolver: StateResolver,
    pub batch: Batch,
    /// How long to wait for a lock, or for a state that another run is in the middle of writing.
    pub lock_timeout: Duration,
    pub backups: BackupPlace,
    /// The settings that gave `backups`, and through which those of each state are found. `None` after `--backup-dir`.
    pub backup_settings: Option<SettingsFile>,
    pub evidence: GivenEvidence,
    pub gathering: Gathering,
    pub verify: bool,
    /// What `--reason` puts in the journal.
    pub reason: Option<String>,
}

/// Where a run ends.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Show,
    /// Show it, and save it as a plan in this file.
    Save(&'a Path),
    Write {
        /// Where the one state goes, in place of over its source.
        output: Option<&'a Path>,
        /// How many states are written at most.
        limit: Option<usize>,
    },
}

impl Goal<'_> {
    pub const WRITE_ALL: Self = Goal::Write { output: None, limit: None };
}

/// What a run gets from Terraform before it plans.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Gathering {
    #[default]
    Nothing,
    /// The schemas, where they can be had.
    Schemas,
    /// The schemas and a plan, where they can be had. `--verify` then uses that plan too.
    ForProof,
    /// The same, but without the plan the run fails.
    NeedsPlan,
}

impl RunOptions {
    /// Whether planning for a state may run Terraform.
    pub fn runs_terraform(&self) -> bool {
        self.gathering != Gathering::Nothing
            || (self.evidence.files.plan_json.is_some() && self.evidence.plan.is_none())
    }

    /// What migrations cannot check with the evidence of this run.
    pub fn unchecked(&self) -> &'static str {
        let is_gathered = self.gathering == Gathering::ForProof;
        let files = &self.evidence.files;
        match (is_gathered || files.schema_json.is_some(), is_gathered || files.plan_json.is_some()) {
            (false, false) => "the providers' schemas and a real plan",
            (false, true) => "the providers' schemas",
            (true, false) => "a real plan",
            (true, true) => "why the plan fails or replaces anything",
        }
    }
}
