//! The proposer of `plan --upgrade` and `doctor --upgrade`, which forecasts and proposes no patch.

mod asking;
mod logic;
mod mending;
mod plans;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Result, bail, ensure};
use log::debug;
pub use logic::Upgrade;

use super::repair::MigrationProposer;
use crate::address::Provider;
use crate::base::{shell_line, suggestion};
use crate::evidence::Evidence;
use crate::model::{Operation, OperationKind, Proposal};
use crate::provider::Plugin;
use crate::run::{ChangeSet, Loaded, Profile, Proposer, RunOptions, Stage, match_targets};
use crate::state::State;

const PLAN: Operation = Operation::new("plan", OperationKind::Forecast);
const DOCTOR: Operation = Operation::new("doctor", OperationKind::Forecast).running_terraform();

/// The proposer that asks other versions of providers about every entry of theirs.
pub struct ForecastProposer<'a> {
    /// What tells which migrations mend a finding, and which addresses are wanted.
    migrations: &'a MigrationProposer<'a>,
    upgrades: &'a [Upgrade],
    operation: Operation,
    /// Why a version could not be fetched, which stops the run as a whole.
    failure: OnceLock<String>,
    /// Why a version that was fetched could not be asked anything.
    unusable: OnceLock<String>,
    /// The providers that the states and their lock files name.
    seen: Mutex<BTreeSet<String>>,
}

impl<'a> ForecastProposer<'a> {
    /// With `makes_plans`, it is that of `doctor`.
    pub fn new(
        migrations: &'a MigrationProposer<'a>,
        upgrades: &'a [Upgrade],
        makes_plans: bool,
    ) -> Result<Self> {
        for (position, upgrade) in upgrades.iter().enumerate() {
            let is_repeat =
                upgrades[..position].iter().any(|earlier| earlier.provider.agrees_with(&upgrade.provider));
            ensure!(
                !is_repeat,
                "--upgrade names {} twice. Ask about one version at a time",
                upgrade.provider
            );
        }
        let operation = if makes_plans { DOCTOR } else { PLAN };
        Ok(ForecastProposer {
            migrations,
            upgrades,
            operation,
            failure: OnceLock::new(),
            unusable: OnceLock::new(),
            seen: Mutex::default(),
        })
    }

    /// The other version of a provider. `None` if it cannot be fetched.
    fn plugin(&self, loaded: &Loaded, upgrade: &Upgrade, source: &Provider) -> Option<Arc<Plugin>> {
        let fetched = loaded.options.fetch_provider(loaded.handle, source, &upgrade.versions, loaded.ui);
        fetched.inspect_err(|error| _ = self.failure.set(format!("--upgrade: {error:#}"))).ok()
    }

    fn note_providers(&self, state: &State, evidence: &Evidence) {
        let stored =
            BTreeSet::from_iter(state.resources.iter().map(|resource| resource.provider.to_string()));
        let locked = evidence.locked.iter().map(|entry| entry.provider.to_string());
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).extend(stored.into_iter().chain(locked));
    }
}

impl Proposer for ForecastProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        Profile {
            makes_plans: self.operation == DOCTOR,
            migrations: logic::abouts(),
            variables: self.migrations.profile().variables,
            ..Profile::of(self.operation)
        }
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let state = loaded.state.get()?;
        let evidence = loaded.evidence_for(state)?;
        *loaded.targets = match_targets(state, &self.migrations.targets);
        self.note_providers(state, &evidence);
        let Some((mut proposal, plugins)) = self.forecast(loaded, state, &evidence)? else {
            return Ok(Proposal::default());
        };
        if let Some(why) = plugins.iter().find_map(|plugin| plugin.failure()) {
            _ = self.unusable.set(why);
        }
        if !proposal.findings.is_empty() {
            let named = self.name_migrations(
                loaded,
                &mut proposal,
                &plugins,
                loaded.options.evidence.without_terraform(loaded.handle)?,
            );
            // The findings hold without that.
            if named.is_err() {
                debug!("{}: the migrations could not be tried", loaded.handle.location);
            }
        }
        if self.operation == DOCTOR
            && let Some(forecast) = &mut proposal.forecast
        {
            let plans = self.plans(loaded, state, &evidence, forecast, &mut proposal.warnings)?;
            forecast.plans = (!forecast.providers.is_empty()).then_some(plans);
        }
        Ok(proposal)
    }

    fn check(&self, changes: &mut ChangeSet, _: &RunOptions) -> Result<()> {
        let flags = Vec::from_iter(self.upgrades.iter().map(Upgrade::flag));
        changes.unchecked = (self.operation == PLAN).then(|| {
            format!(
                "Only a plan shows new defaults, and the changes that the configuration needs. For that, run `{}` in a state's directory.",
                shell_line(&[vec!["tfstate-fix".into(), "doctor".into()], flags].concat())
            )
        });
        if let Some(failure) = self.failure.get() {
            for state in changes
                .states
                .iter_mut()
                .filter(|state| state.is_ready() && state.proposal.forecast.is_none())
            {
                state.stage = Stage::Skipped;
            }
            bail!("{failure}");
        }
        // A check in CI must not pass when nothing was checked. The real plans of `doctor` still tell.
        if let (Some(why), PLAN) = (self.unusable.get(), self.operation) {
            bail!("--upgrade: {why}");
        }
        changes.check_is_complete()?;
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = Vec::from_iter(seen.iter().filter_map(|source| Provider::parse(source)));
        for Upgrade { provider, .. } in self.upgrades {
            if seen.iter().any(|known| known.agrees_with(provider)) || changes.has_errors() {
                continue;
            }
            let nearest = suggestion(
                &provider.name,
                seen.iter().map(|known| known.name.as_str()).filter(|name| *name != provider.name),
            );
            let problem = format!("--upgrade: no state of this run uses the provider {provider}{nearest}");
            // A whole address comes from a lock file, which may be that of another directory. It is no slip.
            ensure!(provider.is_whole(), problem);
            changes.warnings.push(problem);
        }
        changes.check_targets(&self.migrations.targets, "--target")
    }
}
