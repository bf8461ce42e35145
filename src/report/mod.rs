//! What a run found and did, derived from its [`ChangeSet`] and never read back.
//!
//! Values get here only as redacted changes, and addresses only with their secret keys masked.

pub mod blocks;
mod change;
pub mod checkup;
pub mod comparison;
mod finding;
pub mod forecast;
mod groups;
pub mod history;
pub mod json;
pub mod listing;
pub mod markdown;
mod markup;
pub mod migrations;
mod pieces;
pub mod places;
pub mod sarif;
mod style;
pub mod text;
pub mod timeline;
pub mod unified;
mod value;

use std::collections::BTreeMap;

pub use finding::{FindingReport, Outcome, input_fact};
pub use style::{BOLD, GREEN, RED, YELLOW, field, paint, wrap};

use crate::model::{
    About, Checkup, Finding, Forecast, Ignored, OperationKind, Proposal, Readiness, Remark, Rewind,
    RewindSource, RuledOut, Standing,
};
use crate::redact::{Change, Difference, DifferenceAction, KnownSecrets};
use crate::run::{ChangeSet, Stage, StateRun, Written};

/// A whole run, as every format shows it.
#[derive(Default)]
pub struct Report<'a> {
    pub states: Vec<StateReport<'a>>,
    pub migrations: &'a [About],
    pub not_states: &'a [String],
    pub not_checked: &'a [String],
    pub warnings: &'a [String],
    pub error: Option<String>,
    /// The line on what the migrations could not check.
    pub unchecked: Option<&'a str>,
    /// The id of the run, and the command that undoes all of it.
    pub run: Option<(&'a str, &'a str)>,
    pub is_restore: bool,
    /// Whether the user has named each change.
    pub is_edit: bool,
    pub is_forecast: bool,
}

/// One state of a [`Report`].
pub struct StateReport<'a> {
    pub location: &'a str,
    pub status: Status,
    pub lock: Option<&'a str>,
    pub findings: Vec<FindingReport<'a>>,
    pub ignored: &'a [Ignored],
    pub ruled_out: &'a [RuledOut],
    pub warnings: &'a [String],
    pub remarks: &'a [Remark],
    /// What is put back, and what that changes.
    pub restore: Option<(&'a Rewind, Vec<DifferenceReport<'a>>)>,
    pub checkup: Option<&'a Checkup>,
    pub forecast: Option<(&'a Forecast, Readiness)>,
    /// What Terraform's plan does after the run, if the run has seen that.
    pub standing: Option<&'a Standing>,
    pub written: Option<&'a Written>,
    pub error: Option<String>,
}

/// What a restore does to one object, or to the outputs.
pub struct DifferenceReport<'a> {
    pub address: String,
    pub deposed: Option<String>,
    pub action: DifferenceAction,
    pub moved_from: Option<String>,
    pub changes: &'a [Change],
}

impl<'a> DifferenceReport<'a> {
    pub fn new(difference: &'a Difference, secrets: &KnownSecrets) -> Self {
        let (address, deposed) = difference.subject();
        let (address, action) = (secrets.mask_keys(&address), difference.action);
        let moved_from = difference.moved_from.as_ref().map(|from| secrets.mask_address(from).to_string());
        DifferenceReport { address, deposed, action, moved_from, changes: &difference.changes }
    }
}

/// The one word that says how a state fared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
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

/// The counts of a [`Report`].
#[derive(Default)]
pub struct Summary<'a> {
    pub states: BTreeMap<Status, usize>,
    pub findings: usize,
    pub planned: usize,
    pub patched: usize,
    pub left: usize,
    pub ignored: usize,
    pub migrations: BTreeMap<&'a str, usize>,
}

/// Each number but 0 with its words, such as `2 to patch`.
fn nonzero(counts: &[(usize, &str)]) -> Vec<String> {
    counts.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}")).collect()
}

impl<'a> From<&'a StateRun> for StateReport<'a> {
    fn from(state: &'a StateRun) -> Self {
        let Proposal { findings, ignored, ruled_out, rewind, checkup, .. } = &state.proposal;
        // A repair is shown as its finding.
        let restoration = rewind.as_ref().filter(|rewind| rewind.source != RewindSource::Repair);
        let is_alarming = state.has_failing_plan() || state.standing().is_some_and(Standing::is_alarming);
        let is_in_doubt =
            matches!(state.proposal.readiness(), Some(Readiness::NeedsWork | Readiness::NeedsPlan));
        let is_clean = findings.is_empty() && restoration.is_none() && !is_alarming && !is_in_doubt;
        let (status, error, written) = match &state.stage {
            Stage::Ready | Stage::NotAState if is_clean => (Status::Clean, None, None),
            Stage::Ready | Stage::NotAState => (Status::Affected, None, None),
            Stage::Skipped | Stage::NoKey(_) => (Status::Skipped, None, None),
            Stage::Locked(error) => (Status::Locked, Some(error), None),
            Stage::Outdated(error) | Stage::Failed(error) => (Status::Failed, Some(error), None),
            Stage::Written(written) => (Status::Patched, None, Some(written)),
        };
        let errors = Vec::from_iter(error.into_iter().chain(&state.stuck_lock).map(String::as_str));
        let difference = |difference| DifferenceReport::new(difference, &state.secrets);
        let finding = |finding: &'a Finding| {
            let mut report = FindingReport::new(finding, written.is_some());
            if state.proposal.is_hidden(finding) && !finding.consents.is_empty() {
                report.why_left =
                    Some("it comes to light once the suspected findings above are patched.".into());
            }
            report.has_joint_consent = checkup.iter().any(|checkup| {
                finding.consents.iter().any(|command| checkup.joint_commands.contains(command))
            });
            report
        };
        StateReport {
            location: &state.location,
            status,
            lock: state.lock.as_deref(),
            findings: findings.iter().map(finding).collect(),
            ignored,
            ruled_out,
            warnings: &state.warnings,
            remarks: &state.proposal.remarks,
            restore: restoration.map(|rewind| (rewind, rewind.differences.iter().map(difference).collect())),
            checkup: checkup.as_ref(),
            forecast: state.proposal.forecast.as_deref().zip(state.proposal.readiness()),
            standing: state.standing(),
            written,
            error: (!errors.is_empty()).then(|| errors.join(". Also, ")),
        }
    }
}

impl<'a> From<&'a ChangeSet> for Report<'a> {
    fn from(changes: &'a ChangeSet) -> Self {
        let ChangeSet { migrations, not_states, not_checked, warnings, .. } = changes;
        let mut states = Vec::from_iter(changes.states.iter().map(StateReport::from));
        let mut error = changes.error.as_ref().map(|error| format!("{error:#}"));
        let is_way_back = changes.operation.kind == OperationKind::WayBack;
        // A restore has one state, and its errors are that state's.
        if let [state] = &mut states[..]
            && is_way_back
            && changes.undoes.is_none()
            && error.is_some()
        {
            state.error = error.take();
        }
        Report {
            states,
            migrations,
            not_states,
            not_checked,
            warnings,
            error,
            unchecked: changes.unchecked.as_deref(),
            run: changes.run.as_ref().map(|run| (run.record.id.as_str(), run.undo.as_str())),
            is_restore: is_way_back,
            is_edit: changes.operation.kind == OperationKind::Edit,
            is_forecast: changes.operation.kind == OperationKind::Forecast,
        }
    }
}

impl Report<'_> {
    /// The word for one entry of [`StateReport::findings`].
    pub fn noun(&self) -> &'static str {
        if self.is_edit { "change" } else { "finding" }
    }

    /// The words for such an entry before the write, and after it.
    pub fn verbs(&self) -> [&'static str; 2] {
        if self.is_edit { ["to make", "made"] } else { ["to patch", "patched"] }
    }

    /// The word for a status, for a person. Only faults are "patched".
    pub fn status_name(&self, status: Status) -> &'static str {
        match status {
            Status::Patched if self.is_restore => "restored",
            Status::Patched if self.is_edit => "changed",
            Status::Clean if self.is_edit => "unchanged",
            _ => status.name(),
        }
    }

    /// `3 clean, 1 affected`
    pub fn statuses(&self) -> String {
        let counted = |(status, number)| format!("{number} {}", self.status_name(status));
        let not_checked = nonzero(&[(self.not_checked.len(), "not checked")]);
        Vec::from_iter(self.summary().states.into_iter().map(counted).chain(not_checked)).join(", ")
    }

    /// The one command that undoes a run which wrote several states, if that run has a record.
    pub fn undo_of_all(&self) -> Option<&str> {
        let written = self.states.iter().filter(|state| state.written.is_some()).count();
        if written > 1 { self.run.map(|(_, undo)| undo) } else { None }
    }

    pub fn findings(&self) -> impl Iterator<Item = &FindingReport<'_>> {
        self.states.iter().flat_map(|state| &state.findings)
    }

    /// What to say after "No findings".
    pub fn caveat(&self) -> Option<String> {
        let is_due =
            self.findings().next().is_none() && self.states.iter().any(|state| state.status == Status::Clean);
        let line = self.unchecked?;
        (is_due && self.error.is_none()).then(|| line.into())
    }

    pub fn has_errors(&self) -> bool {
        self.error.is_some() || self.states.iter().any(|state| state.error.is_some())
    }

    pub fn summary(&self) -> Summary<'_> {
        let mut summary = Summary::default();
        for state in &self.states {
            summary.ignored += state.ignored.len();
            *summary.states.entry(state.status).or_default() += 1;
        }
        for finding in self.findings() {
            summary.findings += 1;
            *summary.migrations.entry(finding.migration).or_default() += 1;
            *match finding.outcome {
                Outcome::Planned => &mut summary.planned,
                Outcome::Patched => &mut summary.patched,
                Outcome::Left => &mut summary.left,
            } += 1;
        }
        summary
    }
}
