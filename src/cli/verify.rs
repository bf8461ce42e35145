//! `--verify`: a state whose patch fails the proof is not written.

use anyhow::{Context, Result};

use super::console;
use super::examine::Pending;
use super::run::Run;
use super::settings::Settings;
use crate::backend::program_for;
use crate::base::printable;
use crate::report::{NotPatched, NotPatchedReason, Report, Status};
use crate::state::State;
use crate::sys::interrupt;
use crate::verify::{Planner, Verification};

/// One state at a time, since each plan is heavy on the machine and on the cloud's API.
pub fn each(Run { settings, report, pending, batch, .. }: &mut Run) {
    let Some(arguments) = settings.verify.filter(|_| report.error.is_none()) else { return };
    pending.retain(|state| {
        if state.patch.is_empty() {
            return true;
        }
        let Err(error) = interrupt::after_cleaning_up(|| verify(state, settings, arguments, report)) else {
            return true;
        };
        let blocked = &mut report.states[state.number];
        blocked.fail(Status::Failed, &error);
        let planned = blocked.findings.iter_mut().filter(|finding| finding.left.is_none());
        planned.for_each(|finding| {
            finding.leave(NotPatched::new(NotPatchedReason::Held, "--verify did not pass its state's patch"))
        });
        batch.failures_left = batch.failures_left.saturating_sub(1);
        false
    });
}

fn verify(state: &Pending, settings: &Settings, arguments: &[String], report: &mut Report) -> Result<()> {
    let source = &state.source;
    let workdir = source.workdir.as_ref().context("--verify needs a working directory")?;
    let program = program_for(
        &workdir.folder,
        settings.resolver.access.cli.as_deref(),
        source.backend.is_for_opentofu(),
    );
    let planner = Planner::new(program, workdir, arguments)?;
    let announce =
        |step: &str| console::say(&(printable(&format!("{}: {step}", source.location)).into_owned() + "\n"));
    let own = &mut report.states[state.number];
    let (trial, secrets) = state.render(own, &report.migrations, |snapshot, patched, _| -> Result<_> {
        let (current, patched) = (State::decode(&snapshot.bytes)?, patched.joined());
        let mut secrets = settings.inputs.secrets().with(planner.variable_values());
        for text in [&*current, &*patched] {
            secrets = secrets.with_all_of(&State::parse(text)?);
        }
        Ok((Verification::run(&planner, &current, &patched, announce)?, secrets))
    })??;
    trial.judge(&mut own.findings, &state.expectations, &own.secrets);
    own.warn(trial.check(&secrets)?);
    own.warn(trial.check_findings(&own.findings, &state.expectations)?);
    Ok(())
}
