//! Putting the entries of one state to the other versions of their providers.

use std::cell::LazyCell;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::{ForecastProposer, logic};
use crate::address::Provider;
use crate::evidence::{Evidence, InstanceEvidence};
use crate::json::Lines;
use crate::model::{Forecast, Note, NoteKind, Proposal};
use crate::provider::{Obstacle, Plugin, Reading};
use crate::redact::KnownSecrets;
use crate::run::Loaded;
use crate::state::{Instance, State};

impl ForecastProposer<'_> {
    /// The findings and the notes of one state, and the providers that were asked. `None` if one cannot be fetched.
    pub(super) fn forecast(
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
            let reading = judge(plugin, entry, evidence, secrets);
            forecast.entries +=
                usize::from(matches!(reading, Some(Reading::Read(_) | Reading::Unreadable(..))));
            match reading {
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
        forecast.providers = plugins.iter().filter_map(|plugin| plugin.package.provider_version()).collect();
        proposal.forecast = Some(forecast.into());
        Ok(Some((proposal, plugins)))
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
