//! Working out what an object would be imported by: from its values, a data source, or a log.

use anyhow::Result;
use serde_json::Value;

use super::Inquiry;
use crate::address::InstanceAddress;
use crate::base::distinct;
use crate::commands::doctor::logic::existing_id;
use crate::evidence::{PlanJson, ResourceChange};
use crate::migration::{Derived, IdFormula};
use crate::terraform::{Locator, Lookup, Verb};

pub(super) const NO_ID: &str = "its id does not follow from its arguments";

/// Why a formula gives no id. Only a team can mend its own.
fn failure(formula: &IdFormula, why: &str) -> String {
    if formula.is_built_in {
        "its arguments are not enough to tell it from other objects".into()
    } else {
        format!("the `import_id` block of its type gives no id: {why}")
    }
}

impl Inquiry<'_, '_> {
    pub(super) fn formula(&self, address: &InstanceAddress) -> Result<Option<&IdFormula>> {
        IdFormula::of(&address.resource.type_name, &self.sources.formulas)
    }

    /// The id that the formula of its type gives each object with these values, or why it gives none.
    pub(super) fn derive_ids(
        &self,
        state: &str,
        plan: &PlanJson,
        objects: &[(&InstanceAddress, Value)],
    ) -> Result<Vec<Result<String, String>>> {
        let waiting = || {
            Err("its id needs a value that only the server can tell, or that of a parent which was not found"
                .to_owned())
        };
        let (mut ids, mut lookups) = (Vec::new(), Vec::new());
        for (position, (address, values)) in objects.iter().enumerate() {
            let Some(formula) = self.formula(address)?.filter(|formula| formula.has_id()) else {
                ids.push(Err(NO_ID.into()));
                continue;
            };
            ids.push(match (formula.derive(values, None), plan.root_provider(&address.resource)) {
                (Derived::Id(id), _) => Ok(id),
                (Derived::Waits, _) => waiting(),
                (Derived::Fails(why), _) => Err(failure(formula, &why)),
                (Derived::Needs(..), None) => {
                    Err("its id has to be looked up, and its provider is configured within a module".into())
                }
                (Derived::Needs(type_name, arguments), Some(provider)) => {
                    lookups.push((
                        position,
                        formula,
                        Lookup { type_name, provider: provider.into(), arguments },
                    ));
                    waiting()
                }
            });
        }
        let answers = self.maker.look_up(
            state,
            &Vec::from_iter(lookups.iter().map(|(.., lookup)| lookup.clone())),
            &self.secrets,
        )?;
        for ((position, formula, lookup), answer) in lookups.into_iter().zip(answers) {
            match answer.map(|data| formula.derive(&objects[position].1, Some(&data))) {
                Ok(Derived::Id(id)) => ids[position] = Ok(id),
                Ok(Derived::Fails(why)) => ids[position] = Err(failure(formula, &why)),
                Ok(Derived::Waits | Derived::Needs(..)) => {}
                Err(why) => {
                    ids[position] =
                        Err(format!("the data source {} does not find it: {why}", lookup.type_name))
                }
            }
        }
        Ok(ids)
    }

    /// The ids that the log has for an address. `None` if it gives no reason to look for an object there.
    pub(super) fn logged_ids(&self, address: &InstanceAddress) -> Option<Vec<String>> {
        let log = self.sources.log?;
        let errors = Vec::from_iter(
            log.errors.iter().map(|each| &each.error).filter(|error| error.address.as_ref() == Some(address)),
        );
        if let Some(error) = errors.iter().rfind(|error| error.says_exists()) {
            return Some(Vec::from_iter(existing_id(error)));
        }
        // A create that was cut short may have reached the server. One that was refused has not.
        let creation = log
            .last_at(address, Verb::Create)
            .filter(|creation| creation.is_complete || errors.is_empty())?;
        Some(Vec::from_iter(creation.id.clone().filter(|id| id != "none")))
    }

    /// The ways to find each object, with the likeliest first, or why there is none.
    pub(super) fn locators(
        &self,
        state: &str,
        plan: &PlanJson,
        wanted: &[&ResourceChange],
    ) -> Result<Vec<Result<Vec<Locator>, String>>> {
        let with_values = |planned: &&'_ ResourceChange| {
            let (address, mut values) = (&planned.address.instance, planned.change.planned());
            let creation = self.sources.log.and_then(|log| log.last_at(address, Verb::Create));
            if let Some((id, values)) =
                creation.and_then(|creation| creation.id.clone()).zip(values.as_object_mut())
            {
                values.insert("id".into(), id.into());
            }
            values
        };
        let objects =
            Vec::from_iter(wanted.iter().map(|planned| (&planned.address.instance, with_values(planned))));
        let schemas =
            self.context.evidence.schemas.as_ref().filter(|_| self.maker.runner.imports_by_identity());
        let mut all = Vec::new();
        for ((address, values), derived) in objects.iter().zip(self.derive_ids(state, plan, &objects)?) {
            let identity =
                schemas.and_then(|schemas| schemas.identity_schema(&address.resource.type_name)?.of(values));
            let mut locators = Vec::from_iter(identity.map(Locator::Identity));
            // An identity also names the region, so it takes the place of a built-in formula. A team knows better.
            if locators.is_empty() || self.formula(address)?.is_some_and(|formula| !formula.is_built_in) {
                locators.splice(..0, derived.iter().cloned().map(Locator::Id));
            }
            let logged = self.logged_ids(address).unwrap_or_default().into_iter().map(Locator::Id);
            // What the apply has created is surely the object, and a name is only likely to be.
            locators = distinct(if values["id"].is_string() {
                Vec::from_iter(logged.chain(locators))
            } else {
                locators.into_iter().chain(logged).collect()
            });
            all.push(if locators.is_empty() { derived.map(|_| Vec::new()) } else { Ok(locators) });
        }
        Ok(all)
    }
}
