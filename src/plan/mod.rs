//! From a state to findings, and from the chosen findings to a patch.
//!
//! Migrations run in stages. One that changes the state's structure is a stage of its own; those between are
//! one stage, in which each instance passes through them in order. A later migration sees only the edits that
//! were chosen, so choosing is part of examining: see [`Reviewer`].

mod detect;
mod diff_values;
mod draft;
mod expectation;
mod findings;
mod inputs;
mod instances;
mod one_off;
mod patch;
mod prefilter;
mod presence;
mod repair;
mod review;
mod runner;
mod saved;
mod scope;
mod structure;

use anyhow::{Context as _, Result};
use jiff::Timestamp;

pub use detect::NoConvergence;
pub use diff_values::diff_values;
pub use expectation::Expectation;
pub use inputs::{InputUse, Inputs, with_several_keys};
pub use one_off::{AssignStats, Assignment, OneOff, RecordedEdit, ValueArg};
pub use patch::Patch;
pub use presence::{TargetMatch, targets_present};
pub use review::{Decision, Policy, Reviewer};
pub use saved::{Replay, SavedEdit, SavedPlan, SavedState, Stamp};

use crate::evidence::{Evidence, Need};
use crate::migration::{Migration, Structure};
use crate::report::{Finding, Ignored, RuledOut};
use crate::state::{Address, AddressPattern, State};
use crate::team::StateIgnores;
use runner::MigrationRunner;

pub struct Context<'a> {
    pub migrations: &'a [&'a Migration],
    /// Empty means every resource.
    pub targets: &'a [AddressPattern],
    /// The migrations that the user asked for by name.
    pub named: &'a [String],
    pub ignores: Option<&'a StateIgnores<'a>>,
    pub evidence: &'a Evidence<'a>,
    pub now: Timestamp,
}

impl Context<'_> {
    /// The evidence that keeps a migration from running.
    pub fn lack(&self, migration: &Migration) -> Option<Need> {
        migration
            .requirement
            .as_ref()
            .map(|requirement| requirement.need)
            .filter(|need| !self.evidence.meets(*need))
    }
}

#[derive(Default)]
pub struct Plan {
    pub findings: Vec<Finding>,
    pub ruled_out: Vec<RuledOut>,
    pub ignored: Vec<Ignored>,
    pub needs_evidence: Vec<NeedsEvidence>,
    pub input_uses: Vec<InputUse>,
    pub patch: Patch,
    pub expectations: Vec<Expectation>,
    /// Of a one-off edit.
    pub stats: AssignStats,
    pub warnings: Vec<String>,
}

/// An instance with a migration's telling shape, for which the evidence is missing.
pub struct NeedsEvidence {
    pub migration: String,
    pub need: Need,
    pub address: Address,
}

pub fn examine(state: &State, context: &Context, reviewer: &mut dyn Reviewer) -> Result<Plan> {
    let mut plan = Plan::default();
    let mut rest = run_stages(state, context.migrations, context, reviewer, &mut plan)?;
    // Each text is dropped once the next is made.
    while let Some(Rest { text, last, migrations }) = rest {
        let state = State::parse(&text)?;
        if let Some(structure @ (Structure::Type | Structure::Provider)) = last.structure() {
            check_convergence(&state, last, structure, context, reviewer.inputs(), &plan)?;
        }
        rest = run_stages(&state, migrations, context, reviewer, &mut plan)?;
    }
    Ok(plan)
}

/// The state after a stage that changed it, and the migrations that have yet to see it.
struct Rest<'a> {
    text: String,
    /// The first migration of that stage.
    last: &'a Migration,
    migrations: &'a [&'a Migration],
}

/// Runs stages until one changes the state, or finishes the patch.
fn run_stages<'m>(
    state: &State,
    mut migrations: &'m [&'m Migration],
    context: &Context,
    reviewer: &mut dyn Reviewer,
    plan: &mut Plan,
) -> Result<Option<Rest<'m>>> {
    let mut runner = MigrationRunner::new(state, context, reviewer, plan);
    while let Some(first) = migrations.first() {
        let length = migrations.iter().take_while(|migration| migration.structure().is_none()).count().max(1);
        let (stage, later) = migrations.split_at(length);
        let in_migration = || format!("migration {}", first.about.id);
        let layer = match first.structure() {
            Some(structure) => runner.restructure(first, structure).with_context(in_migration)?,
            None => runner.instances(stage)?,
        };
        migrations = later;
        if layer.is_empty() {
            continue;
        }
        if later.is_empty() && first.structure().is_none() {
            return plan.patch.finish(state, layer).map(|()| None);
        }
        let text = plan.patch.push(state, layer).with_context(in_migration)?;
        return Ok(Some(Rest { text, last: first, migrations }));
    }
    plan.patch.finish(state, patch::Layer::default()).map(|()| None)
}

/// A second run on the result must find no more than the first one left.
fn check_convergence(
    result: &State,
    migration: &Migration,
    structure: Structure,
    context: &Context,
    inputs: &Inputs,
    first: &Plan,
) -> Result<()> {
    let (mut second, id) = (Plan::default(), &migration.about.id);
    MigrationRunner::new(result, context, &mut Policy::new(inputs), &mut second)
        .restructure(migration, structure)?;
    let left = first
        .findings
        .iter()
        .filter(|finding| finding.migration == *id && (finding.left.is_some() || !finding.has_all_inputs()));
    if second.findings.len() > left.count() {
        return Err(NoConvergence).context(format!("migration {id}"));
    }
    Ok(())
}
