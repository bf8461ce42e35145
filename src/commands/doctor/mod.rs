//! The proposer of `doctor`.

mod examination;
mod logic;
mod moves;
mod printed;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use examination::{Examination, Examined};
use logic::LossExplainer;
use moves::suggest_moves;
use printed::Commands;

use super::DOCTOR;
use super::repair::{MigrationProposer, ReviewedProposer, Reviewer, Storage};
use crate::backend::{BackendError, StateHandle};
use crate::base::distinct;
use crate::evidence::{Evidence, Need, PlanJson, Schemas};
use crate::model::{Checkup, Finding, Proposal};
use crate::proof::{PlanCache, PlanMaker, Prover};
use crate::redact::KnownSecrets;
use crate::run::{
    ChangeSet, GatheredEvidence, Gathering, Loaded, Profile, Proposer, RunOptions, StateRun, Ui,
    configured_workdir, remote_variables,
};
use crate::state::{State, StateError};
use crate::terraform::Workdir;

const NO_WAY_BACK: &str = ". doctor found no whole copy, and nothing to salvage. If you have a copy elsewhere, such as in git or \
                           from a CI job, put it back with `tfstate-fix restore --from FILE`";

/// The proposer that runs the migrations with evidence from Terraform, and proves their patch with real plans.
pub struct DoctorProposer<'a> {
    pub migrations: &'a MigrationProposer<'a>,
}

impl DoctorProposer<'_> {
    fn commands<'c>(&'c self, handle: &'c StateHandle, options: &'c RunOptions) -> Commands<'c> {
        Commands { migrations: self.migrations, options, handle }
    }

    /// The schemas of the providers that the plans run, and why any is missing.
    fn schemas(
        maker: &PlanMaker,
        state: &State,
        options: &RunOptions,
    ) -> Result<(Arc<Schemas>, Vec<String>)> {
        if let Some(given) = &options.evidence.schemas {
            return Ok((given.clone(), Vec::new()));
        }
        let installation = maker.runner.installation();
        let packages = installation.packages()?;
        let mut absent = Vec::from_iter(installation.locked()?.into_iter().map(|locked| locked.provider));
        // Before Terraform 0.14, nothing lists the providers that should be there.
        if installation.lock_file.is_none() {
            absent = distinct(state.resources.iter().map(|resource| (*resource.provider).clone()));
        }
        absent.retain(|wanted| {
            !wanted.is_built_in() && !packages.iter().any(|package| package.provider.agrees_with(wanted))
        });
        let (schemas, mut missing) = options.providers.schemas_at_once(packages, true);
        missing.extend(absent.iter().map(|provider| format!("{} is not installed", provider.short())));
        Ok((Arc::new(schemas), missing))
    }

    fn examine(
        &self,
        (handle, workdir): (&StateHandle, &Workdir),
        (options, ui, cache): (&RunOptions, &dyn Ui, &PlanCache),
        (state, is_new): (&State, bool),
        reviewer: &mut dyn Reviewer,
    ) -> Result<Proposal> {
        ensure!(
            options.evidence.files.plan_json.is_none(),
            "doctor makes its own plans in a working directory, so leave --plan-json out, or name the state's file"
        );
        let maker = options.plan_maker("doctor", (handle, workdir), !is_new, ui);
        let maker =
            maker.context("no plan can be made here; `tfstate-fix plan` checks the state without one")?;
        let prover = Prover { source: &maker, state: state.text, cache };
        // This comes first, since the schemas of a directory that needs `init` are those of the copy.
        prover.current()?;
        let (schemas, missing_schemas) = Self::schemas(&maker, state, options)?;
        let gathered = GatheredEvidence {
            plan: None,
            schemas: Some(schemas),
            root_module: Some(maker.runner.root_module().into()),
            lock_file: maker.runner.lock_file(),
            will_verify: true,
        };
        let evidence = |plan| options.evidence.about(handle, &GatheredEvidence { plan, ..gathered.clone() });
        let commands = self.commands(handle, options);
        let Examined { mut proposal, plan } =
            self.migrations.with_context(handle, &evidence(None)?, |context| {
                let (policy, command) = (self.migrations.policy(), &|request| commands.line(request));
                Examination { maker: &maker, prover, context, policy, evidence: &evidence, command }
                    .run(state, reviewer)
            })?;
        proposal.ruled_out.retain(|_| self.migrations.keeps_ruled_out);
        let is_explained = proposal.checkup.as_ref().is_some_and(|checkup| checkup.needs_init);
        if !is_explained || maker.has_failed_init() {
            proposal.warnings.extend(maker.init_warning());
        }
        proposal.warnings.extend(remote_variables::warning(handle, &maker.runner));
        if let Some(checkup) = &mut proposal.checkup {
            checkup
                .unchecked
                .extend(missing_schemas.iter().map(|why| format!("a provider's schema, since {why}")));
        }
        let may_have_moves = |plan: &Arc<PlanJson>| {
            plan.changes.iter().any(|planned| planned.may_have_left() || planned.may_have_arrived())
        };
        Ok(match plan.filter(may_have_moves) {
            Some(plan) => proposal.with_details(plan),
            None => proposal,
        })
    }

    /// What can be said of a file or a URL, with the evidence that the flags give.
    fn examine_alone(
        &self,
        (handle, options): (&StateHandle, &RunOptions),
        state: &State,
        evidence: &Evidence,
        reviewer: &mut dyn Reviewer,
    ) -> Result<Proposal> {
        let mut proposal = self
            .migrations
            .with_context(handle, evidence, |context| self.migrations.migrate(state, context, reviewer))?;
        let commands = self.commands(handle, options);
        let found: Vec<&Finding> = proposal.findings.iter().collect();
        let losses = evidence.plan.as_ref().map(|plan| {
            let (command, now) = (&|request| commands.line(request), self.migrations.now);
            let explainer = LossExplainer {
                state,
                evidence,
                plan,
                command,
                now,
                is_terraform: false,
                is_checked: &|_| true,
            };
            explainer.explain(&found, &KnownSecrets::default).map(|explained| explained.losses)
        });
        let missing = [
            (Need::Configuration, "the configuration"),
            (Need::Schema, "the providers' schemas"),
            (Need::Plan, "a plan"),
        ];
        let missing = missing.into_iter().filter(|(need, _)| !evidence.meets(*need)).map(|(_, name)| name);
        let what = Vec::from_iter(missing.chain(["whether Terraform can plan with this state"])).join(", ");
        let why = match &handle.workdir {
            Some(_) => "its directory has no configuration",
            None => "a file or a URL has no working directory. Name that directory in its place",
        };
        let (losses, unchecked) =
            (losses.transpose()?.unwrap_or_default(), vec![format!("{what}, since {why}")]);
        proposal.checkup = Some(Checkup { losses, unchecked, ..Checkup::default() });
        Ok(proposal)
    }
}

impl ReviewedProposer for DoctorProposer<'_> {
    fn base(&self) -> &MigrationProposer<'_> {
        self.migrations
    }

    fn propose_with(&self, loaded: &mut Loaded, reviewer: &mut dyn Reviewer) -> Result<Proposal> {
        let Loaded { handle, snapshot, options, ui, plans, .. } = *loaded;
        let commands = self.commands(handle, options);
        let mut storage = Storage { migrations: self.migrations }.examine(loaded, reviewer)?;
        let is_missing = snapshot.bytes.is_empty() && !handle.file().is_some_and(|file| file.exists());
        if storage.is_unusable
            || !storage.patch.is_empty()
            || (snapshot.bytes.is_empty() && !storage.findings.is_empty())
        {
            let unchecked =
                vec!["anything but the state's storage. Run doctor again once that is repaired".into()];
            storage.checkup = Some(Checkup { unchecked, ..Checkup::default() });
            commands.add_to(&mut storage, loaded.is_dry_run);
            return Ok(storage);
        }
        // The new half of a split has no state yet. An empty file is a damaged state, though.
        let is_new = handle.may_be_new && is_missing;
        ensure!(is_new || !is_missing, "{}{NO_WAY_BACK}", BackendError::Missing);
        loaded
            .warnings
            .extend(is_new.then(|| "there is no state here yet, so the plan is that of an empty one".into()));
        let explained = |error: StateError| {
            if error.is_damage() { anyhow!("{error}{NO_WAY_BACK}") } else { error.into() }
        };
        let text = State::blank(None, "new");
        let blank = State::parse(&text)?;
        let state = if is_new { &blank } else { loaded.state.get().map_err(explained)? };
        let examine = |state: &State, evidence: &Evidence| match configured_workdir(handle) {
            Some(workdir) => self.examine((handle, workdir), (options, ui, plans), (state, is_new), reviewer),
            None => self.examine_alone((handle, options), state, evidence, reviewer),
        };
        let mut proposal = loaded.with_parsed(state, &self.migrations.targets, examine)?;
        proposal.prepend(storage);
        commands.add_to(&mut proposal, loaded.is_dry_run);
        Ok(proposal)
    }

    fn relate(&self, changes: &mut ChangeSet, options: &RunOptions) {
        suggest_moves(&mut changes.states, options);
    }
}

impl Proposer for DoctorProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        Profile {
            operation: DOCTOR,
            takes_lost_state: true,
            makes_plans: true,
            gathering: Gathering::Nothing,
            ..self.migrations.profile()
        }
    }

    fn prepare(&self, states: &[StateRun], ui: &dyn Ui) -> Result<()> {
        self.migrations.prepare(states, ui)
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        self.propose_with(loaded, &mut self.migrations.policy())
    }

    fn check(&self, changes: &mut ChangeSet, options: &RunOptions) -> Result<()> {
        self.relate(changes, options);
        self.migrations.check(changes, options)
    }

    fn command_with(&self, loaded: &Loaded, proposal: &Proposal) -> Option<String> {
        Some(self.commands(loaded.handle, loaded.options).answering(proposal))
    }
}
