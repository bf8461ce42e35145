//! What the flags of a run say, and where the run ends.

mod backup_place;
mod histories;
mod providers;
mod proving;
mod reading;

use std::path::Path;
use std::time::Duration;

pub use reading::{NamedCopy, unreadable};

use super::{Batch, GivenEvidence, SettingsFile};
use crate::backend::StateResolver;
use crate::base::shell_line;
use crate::history::BackupPlace;
use crate::model::{Consent, Operation};
use crate::provider::Providers;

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
    pub providers: Providers,

    pub verify: bool,
    pub consent: Consent,
    /// The operations of this release. A journal entry with any other name is of a later one.
    pub operations: Vec<Operation>,
    /// The flags that send the result elsewhere than into the state: `--out` and `--output`.
    pub result_flags: Vec<String>,
    /// What `--reason` puts in the journal.
    pub reason: Option<String>,
}

/// Where a run ends.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Show,
    /// Show the proposals, and keep what it takes to save them as a plan.
    Save,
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

/// What a run gets from Terraform and from the providers before it proposes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Gathering {
    #[default]
    Nothing,
    /// The schemas, where they can be had.
    Schemas,
    /// With `--verify`, the schemas and a plan, where they can be had. The proof then uses that plan too.
    ForProof,
    /// The schemas and, with `--verify`, a plan, where they can be had.
    SchemasAndProof,
    /// The schemas and a plan. Without the plan, the run fails.
    NeedsPlan,
}

impl RunOptions {
    pub fn knows(&self, operation: &str) -> bool {
        self.operations.iter().any(|known| known.name == operation)
    }

    /// What is gathered for a command that wants this. A saved plan is applied with the evidence of its files, and so is
    /// made without that of `--verify`.
    pub fn gathering(&self, wanted: Gathering, goal: Goal) -> Gathering {
        match wanted {
            Gathering::NeedsPlan if self.evidence.files.plan_json.is_none() => wanted,
            Gathering::Nothing | Gathering::Schemas => wanted,
            _ if self.verify && !matches!(goal, Goal::Save) => Gathering::ForProof,
            Gathering::ForProof => Gathering::Nothing,
            Gathering::SchemasAndProof | Gathering::NeedsPlan => Gathering::Schemas,
        }
    }

    /// Whether getting the evidence about a state may run Terraform.
    pub fn runs_terraform(&self, gathering: Gathering) -> bool {
        !matches!(gathering, Gathering::Nothing | Gathering::Schemas)
            || (self.evidence.files.plan_json.is_some() && self.evidence.plan.is_none())
    }

    /// The line on what migrations cannot check with the evidence of this run, and on the commands that can.
    pub fn unchecked(&self, gathering: Gathering) -> String {
        let is_gathered = gathering == Gathering::ForProof;
        let files = &self.evidence.files;
        let what =
            match (is_gathered || files.schema_json.is_some(), is_gathered || files.plan_json.is_some()) {
                (false, false) => "the providers' schemas and a real plan",
                (false, true) => "the providers' schemas",
                (true, false) => "a real plan",
                (true, true) => "why the plan fails or replaces anything",
            };
        let line = format!("Not checked: {what}. Run `tfstate-fix doctor`.");
        let stated = self.evidence.provider_versions.iter();
        let flags =
            Vec::from_iter(stated.map(|each| format!("--upgrade={}={}", each.provider, each.version)));
        if flags.is_empty() {
            return line;
        }
        let flags = shell_line(&flags);
        format!(
            "{line}\nNot checked: whether that provider version can read the state. Give `{flags}` to `plan`, which asks the provider."
        )
    }
}
