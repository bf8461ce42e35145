//! The states of a run, examined. One that fails does not stop the rest.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::batch::Batch;
use super::examine::{Examined, Keep, Pending, examine};
use super::find::Found;
use super::settings::Settings;
use crate::base::{count, quoted, suggestion};
use crate::plan::{AssignStats, InputUse, NeedsEvidence, OneOff, Policy, Reviewer, TargetMatch};
use crate::redact::KnownSecrets;
use crate::report::{NotPatchedReason, Outcome, Report, StateReport, Status};

pub struct Run<'a> {
    pub settings: &'a Settings<'a>,
    pub batch: Batch,
    pub report: Report,
    pub pending: Vec<Pending>,
    pub input_uses: Vec<InputUse>,
    pub stats: AssignStats,
    needs_evidence: Vec<NeedsEvidence>,
    targets_seen: Vec<TargetMatch>,
}

impl<'a> Run<'a> {
    pub fn new(settings: &'a Settings<'a>) -> Self {
        let migrations = settings.migrations.iter().map(|migration| migration.about.clone()).collect();
        Run {
            settings,
            batch: settings.batch,
            report: Report { migrations, ..Report::default() },
            pending: Vec::new(),
            input_uses: Vec::new(),
            stats: AssignStats::default(),
            needs_evidence: Vec::new(),
            targets_seen: vec![TargetMatch::Absent(Vec::new()); settings.targets.len()],
        }
    }

    /// Examines every state, each with the reviewer that is made for its location.
    pub fn in_parallel<R: Reviewer>(
        settings: &'a Settings<'a>,
        found: Vec<Found>,
        keep: Keep,
        reviewer: impl Fn(&str) -> R + Sync,
    ) -> Self {
        let (mut run, is_alone) = (Run::new(settings), found.len() == 1);
        let location = |found: &Found| {
            found.as_ref().map_or_else(|report| report.location.clone(), |source| source.location.clone())
        };
        if found.iter().flatten().any(|source| {
            source.is_listed && source.settings.as_ref().is_some_and(|settings| settings.kind == "s3")
        }) {
            run.report.warnings.push(
                "one lock mode applies to every state below an S3 prefix. A team on another mode would be neither \
                 locked out nor have its digest updated; give such states their own settings with --states-from".into(),
            );
        }
        let results = run.batch.run("Reading", found, |found| {
            let mut reviewer = reviewer(&location(&found));
            let examined = examine(found, settings, keep, is_alone, &mut reviewer);
            let has_failed = examined.report.error.is_some();
            (examined, has_failed)
        });
        for result in results {
            let skipped = |found| Examined {
                report: StateReport { status: Status::Skipped, ..StateReport::new(&location(&found)) },
                ..Examined::default()
            };
            run.add(result.unwrap_or_else(skipped));
        }
        run.warn_of_unjudged();
        run
    }

    /// Once for each migration, however many states have its telling shape.
    fn warn_of_unjudged(&mut self) {
        for migration in &self.settings.migrations {
            let mut places = self
                .needs_evidence
                .iter()
                .filter(|needs_evidence| needs_evidence.migration == migration.about.id);
            let Some(NeedsEvidence { migration, need, address }) = places.next() else { continue };
            let others = Some(places.count()).filter(|others| *others > 0);
            let others = others.map(|others| format!(" and {}", count(others, "other"))).unwrap_or_default();
            self.report.warnings.push(format!(
                "{migration} may apply to {address}{others}; to tell, it needs {}",
                need.description()
            ));
        }
    }

    /// Examines every state by the flags alone.
    pub fn by_policy(settings: &'a Settings<'a>, policy: Policy, found: Vec<Found>, keep: Keep) -> Self {
        let mut run = Run::in_parallel(settings, found, keep, |_| policy);
        run.report.error = run.check().err().map(|error| format!("{error:#}"));
        if run.stats.reached > 0 && run.stats.missed > 0 {
            run.report
                .warnings
                .push(format!("passed over {} without this path", count(run.stats.missed, "instance")));
        }
        run
    }

    pub fn add(&mut self, examined: Examined) {
        if examined.is_foreign {
            return self.report.not_states.push(examined.report.location);
        }
        self.targets_seen.iter_mut().zip(examined.targets_present).for_each(|(seen, here)| seen.merge(here));
        self.input_uses.extend(examined.input_uses);
        self.needs_evidence.extend(examined.needs_evidence);
        self.stats.merge(examined.stats);
        self.pending.extend(examined.pending.map(|mut pending| {
            pending.number = self.report.states.len();
            pending
        }));
        self.report.states.push(examined.report);
    }

    /// The mistakes that only the run as a whole shows. Any of them stops every write.
    fn check(&self) -> Result<()> {
        let Settings { inputs, only, .. } = self.settings;
        ensure!(!self.report.states.is_empty(), "there is no state here, only other files");
        ensure!(
            self.batch.failures_left > 0,
            "stopped by --max-failures while reading, so nothing is written"
        );
        inputs.check_single_values(self.input_uses.iter())?;
        for finding in self.report.findings().filter(|finding| only.contains(&finding.migration)) {
            if let Some(left) = finding
                .left
                .as_ref()
                .filter(|left| matches!(left.reason, NotPatchedReason::Input | NotPatchedReason::Held))
            {
                bail!(
                    "{} was named with --only, but cannot patch {}: {}",
                    finding.migration,
                    finding.address,
                    left.detail
                );
            }
        }
        self.check_targets()?;
        if matches!(self.settings.one_off, Some(OneOff::Assign(_)))
            && self.stats.reached == 0
            && !self.report.has_errors()
        {
            bail!(
                "{}",
                self.stats
                    .reason
                    .as_ref()
                    .map_or("the address has only deposed objects", |(_, reason)| reason)
            );
        }
        Ok(())
    }

    /// A mistyped target must not read as a clean state. It may be in a state that could not be read.
    pub fn check_targets(&self) -> Result<()> {
        for (target, seen) in self.settings.targets.iter().zip(&self.targets_seen) {
            let hint = if target.text.contains('[') {
                "; put it in single quotes, so that the shell keeps its double quotes"
            } else {
                ""
            };
            let flag = if self.settings.one_off.is_some() { "the address" } else { "--target" };
            if let TargetMatch::Absent(near) = seen
                && !self.report.has_errors()
            {
                let nearest = suggestion(&target.text, near.iter().map(String::as_str));
                bail!(
                    "{flag} {} matches no resource{nearest}{hint}",
                    quoted(&KnownSecrets::default().mask_keys(&target.text))
                );
            }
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
