//! The real plans that `doctor` adds to a forecast.

use anyhow::{Context, Result};

use super::ForecastProposer;
use crate::evidence::Evidence;
use crate::model::{Forecast, PlanComparison};
use crate::proof::{Prover, compare_versions};
use crate::run::{Loaded, configured_workdir, remote_variables};
use crate::state::State;

impl ForecastProposer<'_> {
    /// The real plans of `doctor`, with the versions that the directory has and with the other ones.
    pub(super) fn plans(
        &self,
        loaded: &Loaded,
        state: &State,
        evidence: &Evidence,
        forecast: &mut Forecast,
        warnings: &mut Vec<String>,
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
                forecast.providers.extend(plugin.package.provider_version());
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
        warnings.extend(remote_variables::warning(handle, &maker.runner));
        Ok(compare_versions(&maker, prover, &packages, &secrets)
            .map_err(|error| secrets.mask_keys(&format!("{error:#}"))))
    }
}
