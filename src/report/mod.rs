//! What a run found and did. Values enter these types only through [`Redactor`], so a renderer has no secret to leak.

mod change;
mod finding;
pub mod markdown;
mod markup;
pub mod sarif;
mod style;
pub mod text;
pub mod unified;
mod value;
mod verified;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::printable_lines;
use crate::migration::About;
use crate::redact::{Change, KnownSecrets};
use crate::state::Address;

pub use finding::{
    Declaration, Finding, Ignored, Input, NotPatched, NotPatchedReason, Outcome, RuledOut, Verdict,
};
pub use style::{BOLD, GREEN, RED, YELLOW, field, paint, wrap};
pub use verified::{Diff, Verified};

#[derive(Default)]
pub struct Report {
    pub states: Vec<StateReport>,
    /// The migrations that ran.
    pub migrations: Vec<About>,
    /// Objects below a prefix that are some other kind of file.
    pub not_states: Vec<String>,
    pub warnings: Vec<String>,
    /// What stopped the run as a whole.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Clean,
    Affected,
    Patched,
    Locked,
    Skipped,
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Clean => "clean",
            Status::Affected => "affected",
            Status::Patched => "patched",
            Status::Locked => "locked",
            Status::Skipped => "skipped",
            Status::Failed => "failed",
        }
    }
}

#[derive(Default, Serialize)]
pub struct StateReport {
    pub location: String,
    pub status: Status,
    /// How a write to a remote state is locked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<String>,
    pub findings: Vec<Finding>,
    pub ignored: Vec<Ignored>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ruled_out: Vec<RuledOut>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restoration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Written>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The write was refused because the state had changed.
    #[serde(skip)]
    pub is_outdated: bool,
    /// For masking the keys of the addresses in its messages.
    #[serde(skip)]
    pub secrets: KnownSecrets,
}

#[derive(Serialize)]
pub struct Written {
    pub serial: u64,
    /// With `--output`, where the result went. The source is then untouched and needs no backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
}

#[derive(Serialize)]
pub struct Backup {
    pub id: String,
    pub location: String,
    /// The command that restores it, unless it is of a file that was not a state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
}

#[derive(Serialize)]
pub struct Restoration {
    pub backup: String,
    pub differences: Vec<Difference>,
}

#[derive(Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub address: Address,
    pub action: DifferenceAction,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceAction {
    Add,
    Remove,
    Update,
}

#[derive(Default, Serialize)]
pub struct Summary<'a> {
    pub states: BTreeMap<Status, usize>,
    pub findings: usize,
    pub planned: usize,
    pub patched: usize,
    pub left: usize,
    pub ignored: usize,
    pub migrations: BTreeMap<&'a str, usize>,
}

impl Summary<'_> {
    /// `3 clean, 1 affected`
    pub fn statuses(&self) -> String {
        self.states
            .iter()
            .map(|(status, number)| format!("{number} {}", status.name()))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl StateReport {
    pub fn failed(location: &str, error: &anyhow::Error) -> Self {
        let mut report = StateReport::new(location);
        report.fail(Status::Failed, error);
        report
    }

    pub fn new(location: &str) -> Self {
        StateReport { location: location.to_owned(), ..StateReport::default() }
    }

    pub fn fail(&mut self, status: Status, error: &anyhow::Error) {
        self.status = status;
        self.error = Some(self.secrets.mask_keys(&format!("{error:#}")));
    }

    /// Adds warnings that may name addresses.
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings.into_iter().map(|warning| self.secrets.mask_keys(&warning)));
    }

    pub fn planned(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.outcome == Outcome::Planned)
    }

    pub fn mark_written(&mut self, written: Written) {
        self.status = Status::Patched;
        self.written = Some(written);
        let planned = self.findings.iter_mut().filter(|finding| finding.outcome == Outcome::Planned);
        planned.for_each(|finding| finding.outcome = Outcome::Patched);
    }
}

impl Report {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.states.iter().flat_map(|state| &state.findings)
    }

    pub fn has_errors(&self) -> bool {
        self.error.is_some() || self.states.iter().any(|state| state.error.is_some())
    }

    pub fn summary(&self) -> Summary<'_> {
        let mut summary = Summary {
            ignored: self.states.iter().map(|state| state.ignored.len()).sum(),
            ..Summary::default()
        };
        self.states.iter().for_each(|state| *summary.states.entry(state.status).or_default() += 1);
        for finding in self.findings() {
            summary.findings += 1;
            *summary.migrations.entry(&finding.migration).or_default() += 1;
            *match finding.outcome {
                Outcome::Planned => &mut summary.planned,
                Outcome::Patched => &mut summary.patched,
                Outcome::Left => &mut summary.left,
            } += 1;
        }
        summary
    }

    /// The migrations that found something.
    pub fn migrations_found(&self) -> Vec<&About> {
        let counts = self.summary().migrations;
        self.migrations.iter().filter(|about| counts.contains_key(about.id.as_str())).collect()
    }

    pub fn to_json(&self) -> String {
        let mut json = serde_json::json!({
            "format_version": JSON_FORMAT_VERSION,
            "states": self.states,
            "summary": self.summary(),
            "migrations": self.migrations_found(),
        });
        for (name, list) in [("not_states", &self.not_states), ("warnings", &self.warnings)]
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
        {
            json[name] = list.clone().into();
        }
        if let Some(error) = &self.error {
            json["error"] = error.as_str().into();
        }
        pretty_json(&json)
    }
}

pub const JSON_FORMAT_VERSION: &str = "1.0";

/// Indented JSON that is also safe on a terminal.
pub fn pretty_json(value: &serde_json::Value) -> String {
    printable_lines(&format!("{value:#}\n"))
}
