//! The proposer of `plan --upgrade` and `doctor --upgrade`, which forecasts and proposes no patch.

mod logic;
mod mending;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use log::debug;
pub use logic::Upgrade;

use super::repair::MigrationProposer;
use crate::address::Provider;
use crate::base::{shell_line, suggestion};
use crate::evidence::{Evidence, InstanceEvidence, ProviderVersion, SchemaSource, Schemas};
use crate::json::Lines;
use crate::model::{Forecast, Note, NoteKind, Operation, OperationKind, PlanComparison, Proposal};
use crate::proof::{Prover, compare_versions};
use crate::provider::{Obstacle, Plugin, Reading};
use crate::redact::KnownSecrets;
use crate::run::{
    ChangeSet, Loaded, Profile, Proposer, RunOptions, Stage, configured_workdir, match_targets,
};
use crate::state::{Instance, State};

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
    /// The providers that the states and their lock files name.
    seen: Mutex<BTreeSet<String>>,
}

fn version_of(plugin: &Plugin) -> Option<ProviderVersion> {
    Some(ProviderVersion {
        provider: plugin.package.provider.clone(),
        version: plugin.package.version.clone()?,
    })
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

    /// The findings and the notes of one state, and the providers that were asked. `None` if one cannot be fetched.
    fn forecast(
        &self,
        loaded: &Loaded,
        state: &State,
        evidence: &Evidence,
    ) -> Result<Option<(Proposal, Vec<Arc<Plugin>>)>> {
        let (mut proposal, mut forecast, lines) =
            (Proposal::default(), Forecast::default(), Lines::new(state.text));
        let (targets, mut plugins, mut entries) =
            (&self.migrations.targets, Vec::<(Provider, Arc<Plugin>)>::new(), Vec::new());
        for (_, entry) in state.instances() {
            let wanted = self
                .upgrades
                .iter()
                .find_map(|upgrade| Some((upgrade, upgrade.source_for(entry, evidence)?)));
            let Some((upgrade, source)) = wanted else { continue };
            if !targets.is_empty() && !targets.iter().any(|target| target.covers(&entry.address().instance)) {
                continue;
            }
            let position = plugins.iter().position(|(known, _)| *known == source).unwrap_or(plugins.len());
            if position == plugins.len() {
                let Some(plugin) = self.plugin(loaded, upgrade, &source) else { return Ok(None) };
                // The state is searched for secrets only once, so what the schema marks must be known by then.
                _ = plugin.try_schema();
                plugins.push((source, plugin));
            }
            entries.push((entry, position));
        }
        let secrets = LazyCell::new(|| loaded.secrets.with_all_of(state));
        for (entry, position) in entries {
            let (plugin, secrets) = (&plugins[position].1, &|| secrets.clone());
            forecast.entries += usize::from(!entry.resource.is_data);
            match judge(plugin, entry, evidence, secrets) {
                None => {}
                Some(Reading::Read(upgraded)) => {
                    let schema = plugin.try_schema().map_err(|why| anyhow!("{why}"))?;
                    let notes = logic::notes(entry, &upgraded, schema, secrets);
                    forecast.notes.extend(notes.with_context(|| entry.address().to_string())?);
                }
                Some(Reading::Unreadable(obstacle, why)) => {
                    let (place, because) = (
                        (entry, lines.of(entry.offset())),
                        format!("{} cannot read it: {why}", plugin.package.title()),
                    );
                    proposal.add(logic::finding(
                        self.operation,
                        place,
                        (obstacle, because),
                        evidence,
                        &secrets(),
                    ))?;
                }
                Some(Reading::CannotTell(text)) => {
                    let address = secrets().mask_address(&entry.address());
                    forecast.notes.push(Note { kind: NoteKind::CannotTell, address, text, change: None });
                }
            }
        }
        let plugins = Vec::from_iter(plugins.into_iter().map(|(_, plugin)| plugin));
        forecast.providers = plugins.iter().filter_map(|plugin| version_of(plugin)).collect();
        proposal.forecast = Some(forecast.into());
        Ok(Some((proposal, plugins)))
    }

    /// Names the migrations that mend the findings. `evidence` becomes what it will be after the upgrade.
    fn name_migrations(
        &self,
        loaded: &Loaded,
        proposal: &mut Proposal,
        plugins: &[Arc<Plugin>],
        mut evidence: Evidence,
    ) -> Result<()> {
        let source =
            |plugin: &Arc<Plugin>| (plugin.package.provider.clone(), plugin.clone() as Arc<dyn SchemaSource>);
        evidence.stated.extend(plugins.iter().filter_map(|plugin| version_of(plugin)));
        evidence.schemas = Some(Arc::new(Schemas::from_iter(plugins.iter().map(source))));
        (evidence.has_gathered_schemas, evidence.will_verify) = (true, true);
        let (state, policy) = (loaded.state.get()?, self.migrations.policy());
        self.migrations.with_context(loaded.handle, &evidence, |context| {
            mending::name_migrations(&mut proposal.findings, state, plugins, context, policy)
        })
    }

    /// The real plans of `doctor`, with the versions that the directory has and with the other ones.
    fn plans(
        &self,
        loaded: &Loaded,
        state: &State,
        evidence: &Evidence,
        forecast: &mut Forecast,
    ) -> Result<Result<PlanComparison, String>> {
        let Loaded { handle, options, ui, plans: cache, .. } = *loaded;
        let Some(workdir) = configured_workdir(handle) else {
            return Ok(Err("it is not named by a working directory that has a configuration".into()));
        };
        // The configuration may use a provider of which the state has no entry yet.
        let mut packages = Vec::new();
        for upgrade in self.upgrades {
            let mut asked = forecast.providers.iter().chain(&evidence.locked).map(|each| &each.provider);
            let Some(source) = asked.find(|known| known.agrees_with(&upgrade.provider)).cloned() else {
                continue;
            };
            let plugin = self.plugin(loaded, upgrade, &source).context("a provider could not be fetched")?;
            if !forecast.providers.iter().any(|known| known.provider.agrees_with(&source)) {
                forecast.providers.extend(version_of(&plugin));
            }
            // Terraform is about to start its own.
            plugin.stop();
            packages.push(plugin.package.clone());
        }
        if packages.is_empty() {
            return Ok(Err("it does not use these providers".into()));
        }
        let maker = options.plan_maker("doctor", (handle, workdir), true, ui);
        let maker = maker.context(
            "no plan can be made here; `tfstate-fix plan --upgrade` asks the providers without one",
        )?;
        let (prover, secrets) = (
            Prover { source: &maker, state: state.text, cache },
            maker.secrets().and(loaded.secrets).with_all_of(state),
        );
        Ok(compare_versions(&maker, prover, &packages, &secrets)
            .map_err(|error| secrets.mask_keys(&format!("{error:#}"))))
    }
}

/// What a provider makes of an entry, with what the configuration adds to that. `None` for a data source, which a plan
/// reads anew.
fn judge(
    plugin: &Plugin,
    entry: Instance,
    evidence: &Evidence,
    secrets: &dyn Fn() -> KnownSecrets,
) -> Option<Reading> {
    let type_name = &entry.resource.type_name;
    if entry.resource.is_data {
        return match plugin.try_schema() {
            Ok(schema) if schema.of(true, type_name).is_some() => None,
            Ok(_) => Some(Reading::CannotTell(format!(
                "the provider has no data source {type_name}, so the plan fails if the configuration still has one"
            ))),
            Err(why) => Some(Reading::CannotTell(why.into())),
        };
    }
    let reading = plugin.read(entry, secrets);
    let is_retyped = || {
        let destination = InstanceEvidence::new(evidence, entry).moved_to();
        destination
            .as_str()
            .is_some_and(|to| to.rsplit('.').nth(1).is_some_and(|new_type| new_type != type_name))
    };
    Some(match reading {
        Reading::Unreadable(Obstacle::MissingType, _) if is_retyped() => Reading::CannotTell(format!(
            "the provider has no {type_name}, and a `moved` block gives the entry another type"
        )),
        reading => reading,
    })
}

impl Proposer for ForecastProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        Profile {
            makes_plans: self.operation == DOCTOR,
            migrations: logic::abouts(),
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
        if !proposal.findings.is_empty() {
            let named = self.name_migrations(
                loaded,
                &mut proposal,
                &plugins,
                loaded.options.evidence.about_secrets(loaded.handle)?,
            );
            // The findings hold without that.
            if named.is_err() {
                debug!("{}: the migrations could not be tried", loaded.handle.location);
            }
        }
        if self.operation == DOCTOR
            && let Some(forecast) = &mut proposal.forecast
        {
            let plans = self.plans(loaded, state, &evidence, forecast)?;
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
