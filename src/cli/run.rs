//! Examining the states of a run. One that fails does not stop the rest.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::settings::Settings;
use crate::apply::Record;
use crate::backend::{Snapshot, Source, Workspaces, discover, location_of};
use crate::plan::{Context, InputUse, Patch, Policy, Reviewer, Stamp, examine, targets_present};
use crate::report::{LeftReason, Outcome, Report, StateReport, Status};
use crate::state::State;
use crate::text::{byte_order_mark, quoted};

pub struct Run<'a> {
    pub settings: &'a Settings<'a>,
    pub report: Report,
    /// The states that have something to write, if the run is to write.
    pub pending: Vec<Pending>,
    /// For each state in the report, if [`Keep`] asks for them.
    pub stamps: Vec<Option<Stamp>>,
    keep: Keep,
    pub input_uses: Vec<InputUse>,
    targets_seen: Vec<bool>,
}

/// What a run keeps of each state beside its report. Bytes cost memory, and a stamp costs a hash.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    /// The stamps of those with findings.
    Stamps,
    /// The bytes of those with a patch.
    Patched,
    /// The bytes of those with findings.
    Affected,
    /// The bytes of all.
    All,
    /// The bytes and stamps of all.
    Stamped,
}

pub struct Pending {
    /// Its place in the report.
    pub number: usize,
    pub source: Source,
    pub snapshot: Snapshot,
    pub patch: Patch,
}

/// A state that an argument names, or the report on an argument that names none.
pub type Found = Result<Source, Box<StateReport>>;

pub fn find_states(arguments: &[PathBuf], workspaces: Workspaces) -> Vec<Found> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for argument in arguments {
        match discover(argument, workspaces) {
            // A state that is named twice, as by a link, is patched once.
            Ok(sources) => found.extend(
                sources
                    .into_iter()
                    .filter(|source| seen.insert(source.backend.file().unwrap_or(argument).to_owned()))
                    .map(Ok),
            ),
            Err(error) => found.push(Err(Box::new(StateReport::failed(&location_of(argument), &error)))),
        }
    }
    found
}

impl<'a> Run<'a> {
    pub fn new(settings: &'a Settings<'a>, keep: Keep) -> Self {
        let migrations = settings.migrations.iter().map(|migration| migration.about.clone()).collect();
        Run {
            settings,
            report: Report { migrations, ..Report::default() },
            pending: Vec::new(),
            stamps: Vec::new(),
            keep,
            input_uses: Vec::new(),
            targets_seen: vec![false; settings.targets.len()],
        }
    }

    /// Examines every state by the flags alone.
    pub fn by_policy(settings: &'a Settings<'a>, mut policy: Policy, found: Vec<Found>, keep: Keep) -> Self {
        let mut run = Run::new(settings, keep);
        found.into_iter().for_each(|found| run.add(found, &mut policy));
        run.report.error = run.check().err().map(|error| format!("{error:#}"));
        run
    }

    pub fn add(&mut self, found: Found, reviewer: &mut dyn Reviewer) {
        let report = found.map_or_else(
            |report| *report,
            |source| {
                let mut report =
                    StateReport { warnings: source.warnings.clone(), ..StateReport::new(&source.location) };
                if let Err(error) = self.examine(source, reviewer, &mut report) {
                    report.fail(Status::Failed, &error);
                }
                report
            },
        );
        self.report.states.push(report);
        self.stamps.resize(self.report.states.len(), None);
    }

    fn examine(
        &mut self,
        source: Source,
        reviewer: &mut dyn Reviewer,
        report: &mut StateReport,
    ) -> Result<()> {
        let settings = self.settings;
        let snapshot = source.backend.read()?;
        let text = State::decode(&snapshot.bytes)?;
        let state = State::parse(&text)?;
        if let Some(encoding) = byte_order_mark(&snapshot.bytes) {
            report.warnings.push(format!(
                "the file is {encoding} with a byte-order mark, which Terraform refuses; a patch writes it as plain UTF-8"
            ));
        }
        let evidence = settings.evidence(source.lock_file.as_deref())?;
        let ignores = settings
            .team
            .map(|team| team.ignores_for(&source.location, source.backend.file(), settings.now))
            .unwrap_or_default();
        let context = Context {
            migrations: &settings.migrations,
            targets: &settings.targets,
            ignores: &ignores,
            evidence: &evidence,
            now: settings.now,
        };
        let plan = examine(&state, &context, reviewer)?;
        for (seen, present) in self.targets_seen.iter_mut().zip(targets_present(&state, &settings.targets)?) {
            *seen |= present;
        }
        self.input_uses.extend(plan.input_uses);
        report.status = if plan.findings.is_empty() { Status::Clean } else { Status::Affected };
        (report.findings, report.ignored) = (plan.findings, plan.ignored);
        report.ruled_out = if settings.verbose { plan.ruled_out } else { Vec::new() };
        let is_affected = report.status == Status::Affected;
        if self.keep == Keep::Stamped || (self.keep == Keep::Stamps && is_affected) {
            self.stamps.push(Some(Stamp::of(&state, &snapshot.bytes)));
        }
        let keeps_bytes = match self.keep {
            Keep::Nothing | Keep::Stamps => false,
            Keep::Patched => !plan.patch.is_empty(),
            Keep::Affected => is_affected,
            Keep::All | Keep::Stamped => true,
        };
        if keeps_bytes {
            self.pending.push(Pending {
                number: self.report.states.len(),
                source,
                snapshot,
                patch: plan.patch,
            });
        }
        Ok(())
    }

    /// The mistakes that only the run as a whole shows. Any of them stops every write.
    pub fn check(&self) -> Result<()> {
        let Settings { inputs, only, .. } = self.settings;
        inputs.check_single_values(self.input_uses.iter())?;
        for finding in self.report.findings().filter(|finding| only.contains(&finding.migration)) {
            if let Some(left) = finding
                .left
                .as_ref()
                .filter(|left| matches!(left.reason, LeftReason::Input | LeftReason::Held))
            {
                bail!(
                    "{} was named with --only, but cannot patch {}: {}",
                    finding.migration,
                    finding.address,
                    left.detail
                );
            }
        }
        self.check_targets()
    }

    /// A mistyped target must not read as a clean state. It may be in a state that could not be read.
    pub fn check_targets(&self) -> Result<()> {
        for (target, seen) in self.settings.targets.iter().zip(&self.targets_seen) {
            let hint = if target.text.contains('[') {
                "; put it in single quotes, so that the shell keeps its double quotes"
            } else {
                ""
            };
            ensure!(
                *seen || self.report.has_errors(),
                "--target {} matches no resource{hint}",
                quoted(&target.text)
            );
        }
        Ok(())
    }

    pub fn exit_code(&self, detailed: bool) -> ExitCode {
        let policy = self.settings.policy();
        let mut remaining = self.report.findings().filter(|finding| finding.outcome != Outcome::Patched);
        match self.report.has_errors() {
            true => ExitCode::FAILURE,
            false if detailed && remaining.any(|finding| policy.includes(finding)) => ExitCode::from(2),
            false => ExitCode::SUCCESS,
        }
    }
}

impl Pending {
    /// The text to write, checked, and its journal record. With no patch, the state as it is.
    pub fn render(&self, report: &Report) -> Result<(String, Option<Record>)> {
        let text = State::decode(&self.snapshot.bytes)?;
        let state = State::parse(&text)?;
        let Some(patched) = self.patch.apply(&state)? else { return Ok((state.text.to_owned(), None)) };
        let lineage = state.lineage.as_deref().map(str::to_owned);
        let findings = report.states[self.number].planned();
        Ok((patched, Some(Record::of_patch(lineage, state.serial, findings, &report.migrations))))
    }
}
