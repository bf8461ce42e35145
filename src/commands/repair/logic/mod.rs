//! Running migrations on a state.
//!
//! Migrations run in stages. One that changes the state's structure is a stage of its own; those between are one stage,
//! in which each instance passes through them in order. A later migration sees only the edits that were chosen, so
//! choosing is part of proposing: see [`Reviewer`].

mod candidates;
mod claims;
mod detect;
mod fix;
mod group;
mod inputs;
mod instances;
mod judge;
mod locate;
mod prefilter;
mod review;
mod runner;
mod scope;
mod structure;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use claims::Claims;
pub use inputs::Inputs;
use jiff::Timestamp;
pub use review::{Decision, Policy, Reviewer, why_suspected};
use runner::MigrationRunner;

use crate::address::AddressPattern;
use crate::evidence::{Evidence, Need};
use crate::migration::{Migration, StateIgnores, Structure};
use crate::model::{Consent, Proposal};
use crate::state::{Draft, State};

/// All that a run of migrations on one state goes by.
#[derive(Clone, Copy)]
pub struct MigrationContext<'a> {
    /// Every migration that is loaded, whether or not it runs.
    pub catalogue: &'a [Migration],
    pub migrations: &'a [&'a Migration],
    /// The addresses of `--target`. An empty list means every resource.
    pub targets: &'a [AddressPattern],
    /// The migrations that the user asked for by name.
    pub named: &'a [String],
    pub ignores: Option<&'a StateIgnores>,
    pub evidence: &'a Evidence,
    pub now: Timestamp,
}

impl MigrationContext<'_> {
    /// The evidence for lack of which a migration cannot run.
    pub fn missing_evidence(&self, migration: &Migration) -> Option<Need> {
        Some(migration.requirement.as_ref()?.need).filter(|need| !self.evidence.meets(*need))
    }
}

/// The error for a migration that still finds something in its own result.
#[derive(Debug, thiserror::Error)]
#[error("it does not converge: a second run would change the state again")]
pub struct NoConvergence;

pub fn migrate(state: &State, context: &MigrationContext, reviewer: &mut dyn Reviewer) -> Result<Proposal> {
    let mut proposal = Proposal::default();
    let mut rest = run_stages(state, context.migrations, context, reviewer, &mut proposal)?;
    // Each text is dropped once the next is made.
    while let Some(Rest { text, last, migrations }) = rest {
        let state = State::parse(&text)?;
        if let Some(structure @ (Structure::Type | Structure::Provider | Structure::Address)) =
            last.structure()
        {
            check_convergence(&state, last, structure, context, reviewer.inputs(), &proposal)?;
        }
        rest = run_stages(&state, migrations, context, reviewer, &mut proposal)?;
    }
    context.evidence.check_limits()?;
    Ok(proposal)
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
    context: &MigrationContext,
    reviewer: &mut dyn Reviewer,
    proposal: &mut Proposal,
) -> Result<Option<Rest<'m>>> {
    let mut runner = MigrationRunner::new(state, context, reviewer, proposal);
    while let Some(first) = migrations.first() {
        let length = migrations.iter().take_while(|migration| migration.structure().is_none()).count().max(1);
        let (stage, later) = migrations.split_at(length);
        let in_migration = || format!("migration {}", first.about.id);
        let draft = match first.structure() {
            Some(structure) => runner.restructure(first, structure).with_context(in_migration)?,
            None => runner.instances(stage)?,
        };
        migrations = later;
        if draft.is_empty() {
            continue;
        }
        if later.is_empty() && first.structure().is_none() {
            return proposal.patch.finish(state, &draft).map(|()| None);
        }
        let text = proposal.patch.push(state, &draft).with_context(in_migration)?;
        return Ok(Some(Rest { text, last: first, migrations }));
    }
    proposal.patch.finish(state, &Draft::default()).map(|()| None)
}

/// Fails if a second run on the result finds more than the first one left.
fn check_convergence(
    result: &State,
    migration: &Migration,
    structure: Structure,
    context: &MigrationContext,
    inputs: &Inputs,
    first: &Proposal,
) -> Result<()> {
    let (mut second, id) = (Proposal::default(), &migration.about.id);
    let consent = Consent::default();
    let mut policy = Policy::new(inputs, &consent);
    let runner = MigrationRunner::new(result, context, &mut policy, &mut second);
    MigrationRunner { claims: Claims::of(&first.findings), ..runner }.restructure(migration, structure)?;
    let left = first.findings.iter().filter(|finding| finding.origin.name() == id && !finding.is_in_patch());
    if second.findings.len() > left.count() {
        return Err(NoConvergence).context(format!("migration {id}"));
    }
    Ok(())
}
