//! From a state to findings, and from the chosen findings to a patch.
//!
//! Migrations run in stages. One that changes the state's structure is a stage of its own; those between are
//! one stage, in which each instance passes through them in order. A later migration sees only the edits that
//! were chosen, so choosing is part of examining: see [`Reviewer`].

mod detect;
mod examiner;
mod findings;
mod glance;
mod inputs;
mod instances;
mod narrow;
mod one_off;
mod patch;
mod presence;
mod probe;
mod repair;
mod review;
mod saved;
mod site;
mod structure;
mod subject;

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;

pub use inputs::{InputUse, Inputs, with_several_keys};
pub use narrow::narrow;
pub use one_off::{Assignment, Given, OneOff, Sample, Tally};
pub use patch::Patch;
pub use presence::{Presence, targets_present};
pub use probe::Probe;
pub use review::{Decision, Policy, Reviewer};
pub use saved::{Replay, SavedEdit, SavedPlan, SavedState, Stamp};

use crate::evidence::{Evidence, Need};
use crate::migration::{Migration, Structure};
use crate::report::{Finding, Ignored, RuledOut};
use crate::state::{Address, State, Target};
use crate::team::Ignore;
use examiner::Examiner;

pub struct Context<'a> {
    pub migrations: &'a [&'a Migration],
    /// Empty means every resource.
    pub targets: &'a [Target],
    pub ignores: &'a [&'a Ignore],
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

    fn takes_address(&self, migration: &Migration, address: impl Fn() -> String) -> bool {
        let covers = |targets: &[Target]| {
            targets.is_empty() || {
                let address = address();
                targets.iter().any(|target| target.covers(&address))
            }
        };
        covers(self.targets) && covers(&migration.selector.addresses)
    }

    fn ignore(&self, migration: &Migration, address: &Address) -> Option<&Ignore> {
        self.ignores.iter().copied().find(|ignore| ignore.covers(&migration.about.id, &address.instance))
    }
}

#[derive(Default)]
pub struct Plan {
    pub findings: Vec<Finding>,
    pub ruled_out: Vec<RuledOut>,
    pub ignored: Vec<Ignored>,
    pub unjudged: Vec<Unjudged>,
    pub input_uses: Vec<InputUse>,
    pub patch: Patch,
    pub probes: Vec<Probe>,
    /// Of a one-off edit.
    pub tally: Tally,
}

/// An instance with a migration's telling shape, for which the evidence is missing.
pub struct Unjudged {
    pub migration: String,
    pub need: Need,
    pub address: Address,
}

pub fn examine(state: &State, context: &Context, reviewer: &mut dyn Reviewer) -> Result<Plan> {
    let mut plan = Plan::default();
    run_stages(state, context.migrations, context, reviewer, &mut plan)?;
    Ok(plan)
}

fn run_stages(
    state: &State,
    mut migrations: &[&Migration],
    context: &Context,
    reviewer: &mut dyn Reviewer,
    plan: &mut Plan,
) -> Result<()> {
    let mut examiner = Examiner::new(state, context, reviewer, plan);
    while let Some(first) = migrations.first() {
        let length = migrations.iter().take_while(|migration| migration.structure().is_none()).count().max(1);
        let (stage, later) = migrations.split_at(length);
        let layer = match first.structure() {
            Some(structure) => examiner
                .restructure(first, structure)
                .with_context(|| format!("migration {}", first.about.id))?,
            None => examiner.instances(stage)?,
        };
        migrations = later;
        if layer.is_empty() {
            continue;
        }
        if later.is_empty() && first.structure().is_none() {
            return plan.patch.finish(state, layer);
        }
        let text = plan.patch.push(state, layer)?;
        let next = State::parse(&text)?;
        if let Some(structure @ (Structure::Type | Structure::Provider)) = first.structure() {
            check_convergence(&next, first, structure, context, reviewer.inputs(), plan)?;
        }
        return run_stages(&next, later, context, reviewer, plan);
    }
    plan.patch.finish(state, patch::Layer::default())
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
    Examiner::new(result, context, &mut Policy::new(inputs), &mut second)
        .restructure(migration, structure)?;
    let left = first
        .findings
        .iter()
        .filter(|finding| finding.migration == *id && (finding.left.is_some() || !finding.has_all_inputs()));
    ensure!(second.findings.len() <= left.count(), "migration {id}: {}", detect::NO_CONVERGENCE);
    Ok(())
}
