//! Reading one state and running the migrations on it.

use anyhow::{Context as _, Result, bail, ensure};

use super::batch::Job;
use super::console;
use super::find::Found;
use super::settings::Settings;
use super::write::status_after;
use crate::backend::{BackendError, Content, Snapshot, StateArg, StateHandle, Wait, or_empty, read_whole};
use crate::base::{Limit, byte_order_mark};
use crate::history::Record;
use crate::migration::About;
use crate::plan;
use crate::plan::{
    AssignStats, Context, Expectation, InputUse, NeedsEvidence, Patch, Reviewer, Stamp, TargetMatch,
    targets_present,
};
use crate::redact::KnownSecrets;
use crate::report::{StateReport, Status};
use crate::state::{State, StateError, starts_like_a_state};

/// Which states a run means to come back to. That costs a hash.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    Patched,
    /// Those with any finding.
    Affected,
    All,
}

#[derive(Default)]
pub struct Examined {
    pub report: StateReport,
    pub pending: Option<Pending>,
    pub input_uses: Vec<InputUse>,
    pub targets_present: Vec<TargetMatch>,
    pub needs_evidence: Vec<NeedsEvidence>,
    pub stats: AssignStats,
    /// It was found in a bucket, and is some other kind of file.
    pub is_foreign: bool,
}

/// A state that may be written later.
pub struct Pending {
    /// Its place in the report.
    pub number: usize,
    pub source: StateHandle,
    pub stamp: Stamp,
    pub patch: Patch,
    pub expectations: Vec<Expectation>,
    size: u64,
    /// Dropped in a run of many states, so that memory does not grow with their number.
    snapshot: Option<Snapshot>,
}

impl Job for &Pending {
    fn size(&self) -> u64 {
        self.size
    }
}

pub fn examine(
    found: Found,
    settings: &Settings,
    keep: Keep,
    is_alone: bool,
    reviewer: &mut dyn Reviewer,
) -> Examined {
    let source = match found {
        Ok(source) => source,
        Err(report) => return Examined { report: *report, ..Examined::default() },
    };
    let report = StateReport { warnings: source.warnings.clone(), ..StateReport::new(&source.location) };
    let (mut examined, may_be_foreign) = (Examined { report, ..Examined::default() }, source.may_be_foreign);
    match examine_source(source, settings, keep, reviewer, &mut examined) {
        Err(error) if may_be_foreign && error.downcast_ref().is_some_and(StateError::is_another_kind) => {
            examined.is_foreign = true
        }
        Err(error) => examined.report.fail(status_after(&error), &error),
        Ok(()) => {}
    }
    if let Some(pending) =
        examined.pending.as_mut().filter(|pending| !is_alone && !pending.source.is_stream())
    {
        pending.snapshot = None;
    }
    examined
}

/// Reads a state, and waits for up to `timeout` if another run is in the middle of writing it.
pub fn read_waiting(source: &StateHandle, timeout: std::time::Duration) -> Result<Snapshot> {
    read_whole(&*source.backend, Wait { timeout, on_start: &console::waiting_for(&source.location) })
}

fn examine_source(
    source: StateHandle,
    settings: &Settings,
    keep: Keep,
    reviewer: &mut dyn Reviewer,
    examined: &mut Examined,
) -> Result<()> {
    ensure!(!source.may_be_foreign || starts_like_a_state(&source.backend.peek()?), StateError::Foreign);
    let snapshot = read_waiting(&source, settings.lock_timeout)?;
    let found = snapshot.hashing_meanwhile(keep != Keep::Nothing, || {
        examine_snapshot(&source, &snapshot, settings, reviewer, examined)
    });
    let (patch, expectations, lineage, serial) = found?;
    let is_kept = match keep {
        Keep::Nothing => false,
        Keep::Patched => !patch.is_empty(),
        Keep::Affected => examined.report.status == Status::Affected,
        Keep::All => true,
    };
    if is_kept {
        let (stamp, size) =
            (Stamp { lineage, serial, sha256: snapshot.sha256().into() }, snapshot.bytes.len() as u64);
        examined.pending =
            Some(Pending { number: 0, source, stamp, patch, expectations, size, snapshot: Some(snapshot) });
    }
    Ok(())
}

/// Fills in the report, and gives the patch and its probes, with the state's lineage and serial.
fn examine_snapshot(
    source: &StateHandle,
    snapshot: &Snapshot,
    settings: &Settings,
    reviewer: &mut dyn Reviewer,
    examined: &mut Examined,
) -> Result<(Patch, Vec<Expectation>, Option<String>, u64)> {
    let text = State::decode(&snapshot.bytes)?;
    let state = State::parse(&text)?;
    let report = &mut examined.report;
    report.secrets = KnownSecrets::of(&state);
    if let Some(encoding) = byte_order_mark(&snapshot.bytes) {
        report.warnings.push(format!("the file is {encoding} with a byte-order mark, which Terraform refuses; a patch writes it as plain UTF-8"));
    }
    let evidence = settings.evidence.about(source)?;
    evidence.plan.iter().try_for_each(|plan| plan.check_is_for(&state)).context("--plan-json")?;
    ensure!(
        settings.verify.is_none() || source.workdir.is_some(),
        "--verify runs plans, so it needs the state's working directory in place of its file or URL"
    );
    let ignores = settings.team.map(|team| team.ignores_for(&source.location, source.file(), settings.now));
    let Settings { migrations, targets, named, now, .. } = settings;
    let context =
        Context { migrations, targets, named, ignores: ignores.as_ref(), evidence: &evidence, now: *now };
    for named in migrations.iter().filter(|migration| settings.only.contains(&migration.about.id)) {
        if let Some(need) = context.lack(named) {
            bail!("{} was named with --only, and needs {}", named.about.id, need.description());
        }
    }
    let plan = match &settings.one_off {
        Some(edit) => edit.examine(&state, &context)?,
        None => plan::examine(&state, &context, reviewer)?,
    };

    if !plan.patch.is_empty() && source.file().is_none() && !source.is_stream() {
        Limit::REWRITTEN
            .check(snapshot.bytes.len())
            .context("a remote state of this size cannot be patched")?;
    }
    report.status = if plan.findings.is_empty() { Status::Clean } else { Status::Affected };
    report.lock = source.backend.lock_mode();
    report.warn(plan.warnings);
    report.warnings.extend(source.backend.write_warning().filter(|_| !plan.patch.is_empty()));
    (report.findings, report.ignored) = (plan.findings, plan.ignored);
    report.ruled_out = if settings.verbose { plan.ruled_out } else { Vec::new() };
    (examined.input_uses, examined.targets_present) = (plan.input_uses, targets_present(&state, targets));
    (examined.needs_evidence, examined.stats) = (plan.needs_evidence, plan.stats);
    Ok((plan.patch, plan.expectations, state.lineage.as_deref().map(str::to_owned), state.serial))
}

impl Pending {
    /// Calls `write` with the state as it was examined, the checked text to write, and its journal record.
    ///
    /// With no patch, the text is the state as it is, and there is no record.
    pub fn render<R>(
        &self,
        report: &StateReport,
        migrations: &[About],
        write: impl FnOnce(&Snapshot, &Content, Option<Record>) -> R,
    ) -> Result<R> {
        let again;
        let snapshot = match &self.snapshot {
            Some(snapshot) => snapshot,
            None => {
                again = match or_empty(self.source.backend.read()) {
                    Err(error) if BackendError::is_locked(&error) => bail!(BackendError::Changed),
                    again => again?,
                };
                ensure!(again.sha256() == self.stamp.sha256, BackendError::Changed);
                &again
            }
        };
        let text = State::decode(&snapshot.bytes)?;
        let patched = self.patch.apply(&text)?;
        let Stamp { lineage, serial, .. } = &self.stamp;
        let record = (!self.patch.is_empty())
            .then(|| Record::of_patch(lineage.clone(), *serial, report.planned(), migrations));
        Ok(write(snapshot, &Content(patched.pieces()?), record))
    }

    pub fn reference(&self) -> StateArg {
        self.source.reference.without_secrets()
    }
}
