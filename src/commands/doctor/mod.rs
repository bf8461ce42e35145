//! The proposer of `doctor`.

mod examination;
mod inquiry;
mod logic;
mod moves;
mod printed;
mod sources;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use examination::{Examination, Examined, LogExplainer};
use logic::{LossExplainer, from_their_roots};
use moves::suggest_moves;
use printed::Commands;
use sources::{Sources, Upstreams};

use super::neighbours::Neighbours;
use super::repair::{MigrationProposer, Owners, ReviewedProposer, Reviewer, Storage};
use super::{DOCTOR, Request};
use crate::backend::{BackendError, StateHandle};
use crate::base::distinct;
use crate::evidence::{Evidence, Need, PlanJson, Schemas};
use crate::migration::StorageCheck;
use crate::model::{Checkup, Finding, Proposal, Standing};
use crate::proof::{PlanCache, PlanMaker, Prover};
use crate::redact::KnownSecrets;
use crate::run::{
    ChangeSet, GatheredEvidence, Gathering, Loaded, Profile, Proposer, RunOptions, StateRun, Ui,
    configured_workdir, remote_variables,
};
use crate::state::{State, StateError};
use crate::terraform::{RunLog, StopsBeforePlan, Workdir};

/// The migration that tells of an entry without an id, which only a copy or an import can mend.
const MISSING_ID: &str = "missing-id";
const NO_WAY_BACK: &str = ". doctor found no whole copy, and nothing to salvage. If you have a copy elsewhere, such as in git or \
                           from a CI job, put it back with `tfstate-fix restore --from FILE`";

/// The proposer that runs the migrations with evidence from Terraform, and proves their patch with real plans.
pub struct DoctorProposer<'a> {
    migrations: &'a MigrationProposer<'a>,
    /// The log of `--log`, with the name that the flag gives it.
    pub log: Option<(String, RunLog)>,
    /// `--find-existing`
    pub finds_existing: bool,
    /// Whether several directories are named, of which one may be new and have no state yet.
    pub is_split: bool,
    neighbours: Neighbours,
}

impl<'a> DoctorProposer<'a> {
    pub fn new(migrations: &'a MigrationProposer<'a>) -> Self {
        DoctorProposer {
            migrations,
            log: None,
            finds_existing: false,
            is_split: false,
            neighbours: Neighbours::default(),
        }
    }

    fn commands<'c>(&'c self, handle: &'c StateHandle, options: &'c RunOptions) -> Commands<'c> {
        let searches = Request::of(DOCTOR).with_switch("find-existing", self.finds_existing);
        let searches = searches.with("log", self.log.iter().map(|(name, _)| name)).flags;
        Commands { migrations: self.migrations, options, handle, searches }
    }

    fn sources<'s>(&'s self, loaded: &Loaded<'s>, storage: &Proposal) -> Sources<'s> {
        let Loaded { handle, options, state, .. } = *loaded;
        Sources {
            handle,
            options,
            checks: &self.migrations.checks.of_doctor,
            log: self.log.as_ref().map(|(_, log)| log),
            finds_existing: self.finds_existing,
            formulas: self.migrations.project.import_ids_for(handle),
            neighbours: &self.neighbours,
            stored: (state.lineage(), state.serial()),
            leaves_errored: storage
                .findings
                .iter()
                .any(|finding| finding.origin.name() == StorageCheck::Errored.about().id),
            read: Default::default(),
        }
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
        (sources, workdir): (&Sources, &Workdir),
        (ui, cache): (&dyn Ui, &PlanCache),
        (state, is_new): (&State, bool),
        reviewer: &mut dyn Reviewer,
    ) -> Result<Proposal> {
        let Sources { handle, options, .. } = *sources;
        ensure!(
            options.evidence.files.plan_json.is_none(),
            "doctor makes its own plans in a working directory, so leave --plan-json out, or name the state's file"
        );
        let maker = options.plan_maker("doctor", (handle, workdir), !is_new, ui);
        if maker.as_ref().is_err_and(|error| error.is::<StopsBeforePlan>())
            && let errors @ [_, ..] = &sources.upstreams().missing_dependencies()[..]
        {
            let current = Some(Standing { errors: errors.len(), ..Standing::default() });
            let unchecked =
                vec!["the state, since no plan can be made. `tfstate-fix plan` checks it without one".into()];
            let checkup = Checkup {
                program: "terragrunt".into(),
                current,
                errors: errors.to_vec(),
                unchecked,
                ..Checkup::default()
            };
            return Ok(Proposal { checkup: Some(checkup), ..Proposal::default() });
        }
        let mut maker =
            maker.context("no plan can be made here; `tfstate-fix plan` checks the state without one")?;
        maker.survives_hangs = true;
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
                Examination {
                    maker: &maker,
                    prover,
                    context,
                    policy,
                    evidence: &evidence,
                    command,
                    sources,
                    inquires: true,
                }
                .run(state, reviewer)
            })?;
        proposal.ruled_out.retain(|_| self.migrations.keeps_ruled_out);
        let is_explained = proposal.checkup.as_ref().is_some_and(|checkup| checkup.needs_init);
        if !is_explained || maker.has_failed_init() {
            proposal.warnings.extend(maker.init_warning());
        }
        proposal.warnings.extend(remote_variables::warning(handle, &maker.runner));
        let has_lost_id = proposal.findings.iter().any(|finding| finding.origin.name() == MISSING_ID);
        if let Some(checkup) = &mut proposal.checkup {
            let creates = checkup.standing(true).is_some_and(|standing| standing.created > 0);
            if !self.finds_existing && (has_lost_id || (state.is_blank() && creates && self.log.is_none())) {
                checkup.find_command = Some(commands.finding_existing());
            }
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
        ensure!(
            !self.finds_existing,
            "--find-existing runs imports, so it needs a working directory with a configuration in place of a file or a URL"
        );
        let mut proposal = self
            .migrations
            .with_context(handle, evidence, |context| self.migrations.migrate(state, context, reviewer))?;
        let commands = self.commands(handle, options);
        let found: Vec<&Finding> = proposal.findings.iter().collect();
        let losses = evidence.plan.as_ref().map(|plan| {
            let (command, now) = (&|request| commands.line(request), self.migrations.now);
            let upstream = Upstreams { handle, options }.outputs(state, plan);
            let explainer = LossExplainer {
                upstream: &|| &upstream,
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
        let log = self.log.as_ref().map(|(_, log)| {
            let (secrets, command) = (&KnownSecrets::of(state), &|request| commands.line(request));
            LogExplainer {
                log,
                state,
                findings: &proposal.findings,
                today: None,
                has_missing: false,
                secrets,
                command,
            }
            .explain()
        });
        let (losses, log) = (from_their_roots(losses), log.unwrap_or_default());
        proposal.checkup = Some(Checkup { losses, unchecked, log, ..Checkup::default() });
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
        // The new half of a split has no state yet. Any other that is missing or empty is lost, and can only be imported.
        let workdir = configured_workdir(handle);
        let is_searched = workdir.is_some() && (self.finds_existing || self.log.is_some());
        let is_new =
            (self.is_split && handle.may_be_new && is_missing) || (is_searched && snapshot.bytes.is_empty());
        let mut way_on = NO_WAY_BACK.to_owned();
        if workdir.is_some() && snapshot.bytes.is_empty() {
            way_on += &format!(
                ". If you have none, import the objects that exist into a new state:\n  {}",
                commands.finding_existing()
            );
        }
        ensure!(is_new || !is_missing, "{}{way_on}", BackendError::Missing);
        loaded
            .warnings
            .extend(is_new.then(|| "there is no state here yet, so the plan is that of an empty one".into()));
        let explained =
            |error: StateError| if error.is_damage() { anyhow!("{error}{way_on}") } else { error.into() };
        let text = State::blank(None, &uuid::Uuid::new_v4().to_string());
        let blank = State::parse(&text)?;
        let state = if is_new { &blank } else { loaded.state.get().map_err(explained)? };
        let sources = self.sources(loaded, &storage);
        let examine = |state: &State, evidence: &Evidence| match workdir {
            Some(workdir) => self.examine((&sources, workdir), (ui, plans), (state, is_new), reviewer),
            None => self.examine_alone((handle, options), state, evidence, reviewer),
        };
        let mut proposal = loaded.with_parsed(state, &self.migrations.targets, examine)?;
        if is_new {
            proposal.patch.start_from(text.clone());
        }
        proposal.prepend(storage);
        proposal.holdings = Owners { migrations: self.migrations }.holdings(loaded, state);
        commands.add_to(&mut proposal, loaded.is_dry_run);
        Ok(proposal)
    }

    fn relate(&self, changes: &mut ChangeSet, options: &RunOptions) {
        suggest_moves(&mut changes.states, options);
        self.migrations.relate(changes, options);
    }
}

impl Proposer for DoctorProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        let mut profile = self.migrations.profile();
        profile.migrations.extend(self.migrations.checks.of_doctor.iter().map(|check| check.about().clone()));
        Profile {
            operation: DOCTOR,
            takes_lost_state: true,
            makes_plans: true,
            gathering: Gathering::Nothing,
            ..profile
        }
    }

    fn prepare(&self, states: &[StateRun], ui: &dyn Ui) -> Result<()> {
        ensure!(
            self.log.is_none() || states.len() == 1,
            "a log is that of one state, and this run has {}",
            states.len()
        );
        self.neighbours
            .note(states.iter().flat_map(|state| &state.handle), self.finds_existing || self.log.is_some());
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

/// Takes from the errors of a log all that the checks do.
#[cfg(any(test, fuzzing))]
pub fn read_every_error(log: &RunLog) {
    for error in log.errors.iter().map(|logged| &logged.error) {
        _ = (logic::existing_id(error), logic::value_for_null(error), error.says_gone(), error.says_exists());
    }
}
