//! Importing the objects that the plan would create, and that exist already.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use super::lead::{Care, Repair};
use super::{Fate, Inquiry, Lead, asks_no_server};
use crate::address::{InstanceAddress, Provider};
use crate::base::distinct;
use crate::commands::doctor::logic::existing_id;
use crate::evidence::{PlanJson, ResourceChange};
use crate::migration::DoctorCheck::ExistingObject;
use crate::migration::{Derived, IdFormula};
use crate::model::NotImported;
use crate::state::State;
use crate::terraform::{Import, Locator, Lookup, Verb};

/// The most batches. The objects that one finds give the next one the ids of their children.
const MOST_BATCHES: usize = 8;
const WHICH: &str = "the state with the imported objects";
const NO_ID: &str = "its id does not follow from its arguments";

/// Why a formula gives no id. Only a team can mend its own.
fn failure(formula: &IdFormula, why: &str) -> String {
    if formula.is_built_in {
        "its arguments are not enough to tell it from other objects".into()
    } else {
        format!("the `import_id` block of its type gives no id: {why}")
    }
}

impl Inquiry<'_, '_> {
    fn formula(&self, address: &InstanceAddress) -> Result<Option<&IdFormula>> {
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
    fn logged_ids(&self, address: &InstanceAddress) -> Option<Vec<String>> {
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
    fn locators(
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

    pub(super) fn import(&mut self) -> Result<()> {
        if !self.sources.finds_existing && self.sources.log.is_none() {
            return Ok(());
        }
        let (mut found, mut failures) = (Vec::<Lead>::new(), BTreeMap::new());
        let (mut tried, mut planned) = (HashSet::new(), self.planned.clone());
        let first = self.plan();
        for _ in 0..MOST_BATCHES {
            let Some(plan) = planned.as_evidence() else { break };
            self.secrets = self.secrets.with(plan.sensitive_values());
            let mut wanted = self.creations(ExistingObject, &plan);
            wanted.retain(|each| {
                let address = &each.address.instance;
                (self.sources.finds_existing || self.logged_ids(address).is_some())
                    && !found.iter().any(|lead| lead.address.instance == *address)
                    && !self.sources.was_moved_away(address)
            });
            let text = self.text_with(&found)?;
            let mut imports = Vec::new();
            for (each, locators) in wanted.iter().zip(self.locators(&text, &plan, &wanted)?) {
                let address = &each.address.instance;
                let untried = |locator| {
                    Some(Import { address: address.clone(), locator })
                        .filter(|import| !tried.contains(import))
                };
                match locators {
                    Ok(locators) => imports.extend(locators.into_iter().find_map(untried)),
                    Err(why) => _ = failures.insert(address.clone(), why),
                }
            }
            if imports.is_empty() {
                break;
            }
            tried.extend(imports.iter().cloned());
            let before = found.len();
            self.import_batch(&imports, &mut found, &mut failures)?;
            if found.len() > before {
                planned = self.plan_with(&found, WHICH)?;
                // One that the plan fails on would keep it from telling the values of any other.
                let failing = planned.failing();
                if found
                    .extract_if(.., |lead| failing.contains(&lead.address.instance))
                    .map(|lead| {
                        failures.insert(
                            lead.address.instance,
                            "it was found, but the plan then fails on it".into(),
                        )
                    })
                    .count()
                    > 0
                {
                    planned = self.plan_with(&found, WHICH)?;
                }
            }
        }
        if self.planned.as_evidence().is_none() {
            self.found
                .unchecked
                .push("which objects exist already, since that takes a plan without errors".into());
        }
        for (lead, fate, planned) in self.accept_kept(found, WHICH)? {
            let address = lead.address.instance;
            let why = match fate {
                Fate::Lost => format!(
                    "an object was found, but the plan would replace it{}",
                    Inquiry::forcing(&planned, &address)
                ),
                Fate::Dropped => "an object was imported, but the refresh drops it again".into(),
                _ => "an object was found, but no plan shows that it is kept".into(),
            };
            failures.insert(address, why);
        }
        self.tell_differences(&first)?;
        self.list_the_rest(failures)
    }

    fn import_batch(
        &self,
        imports: &[Import],
        found: &mut Vec<Lead>,
        failures: &mut BTreeMap<InstanceAddress, String>,
    ) -> Result<()> {
        // An entry that has lost its id, or its object, is in the way.
        let entries = self.entries();
        let in_the_way = imports.iter().filter_map(|import| entries.get(&import.address));
        let in_the_way = in_the_way.map(|entry| Lead::forgetting(ExistingObject, *entry, Care::Agreed));
        let text = self.text_with(&Vec::from_iter(found.iter().cloned().chain(in_the_way)))?;
        let without_found = self.text_with(&[])?;
        let state = State::parse(&without_found)?;
        for (import, fetched) in imports.iter().zip(self.maker.import(&text, imports, &self.secrets)?) {
            let lead = match fetched {
                Ok(excerpt) => self.entering(ExistingObject, &excerpt, &state, found)?,
                Err(why) => Err(format!("the import fails: {why}")),
            };
            let creation = self.sources.log.and_then(|log| log.last_at(&import.address, Verb::Create));
            let (because, next) = if creation.is_some_and(|creation| creation.is_complete) {
                (
                    "the log says that the apply has created it, and a refreshed plan keeps the imported object",
                    "Check that the log is from this directory and workspace. Do not apply before the patch.",
                )
            } else {
                (
                    "an import finds an object that fits its arguments, and a refreshed plan keeps that",
                    "Check that this is your object. One of the same name may be somebody else's, and an apply would then change it.",
                )
            };
            match lead {
                Ok(lead) => found.push(Lead {
                    because: because.into(),
                    next: next.into(),
                    moves_secret: false,
                    ..lead
                }),
                Err(why) => _ = failures.insert(import.address.clone(), why),
            }
        }
        Ok(())
    }

    /// Says of each imported object in which values it is not as configured, which is the best sign of a stranger's, and
    /// which secrets the import has not read.
    fn tell_differences(&mut self, before: &PlanJson) -> Result<()> {
        let (plan, mut leads) = (self.plan(), std::mem::take(&mut self.found.leads));
        for lead in leads.iter_mut().filter(|lead| lead.check == ExistingObject) {
            let (Repair::Put(excerpt), Some(planned)) = (&lead.repair, plan.change(&lead.address)) else {
                continue;
            };
            let names = planned.change.changed_attributes();
            if planned.change.does("update") && !names.is_empty() {
                lead.next += &format!(
                    " It is not as configured in {}, which the next apply changes.",
                    names.join(", ")
                );
            }
            let is_made_by_server = |name: &str| {
                before.change(&lead.address).is_some_and(|new| new.change.after_unknown[name] == true)
            };
            let unread = excerpt.with(|state, entry| {
                let draft = self.draft(state, entry)?;
                let marks = draft.evidence.sensitive_paths(&draft.object.attributes);
                let empty = marks
                    .iter()
                    .filter(|path| draft.object.get(path).is_none_or(|value| value.is_null() || value == ""));
                Ok(distinct(empty.map(ToString::to_string).filter(|name| is_made_by_server(name))))
            })?;
            if !unread.is_empty() {
                lead.next += &format!(
                    " The import has not read {}, so whatever uses that gets no value.",
                    unread.join(", ")
                );
            }
        }
        self.found.leads = leads;
        Ok(())
    }

    fn list_the_rest(&mut self, failures: BTreeMap<InstanceAddress, String>) -> Result<()> {
        for (address, why) in failures {
            if self.found.leads.iter().any(|lead| lead.address.instance == address) {
                continue;
            }
            let type_name = &address.resource.type_name;
            let identity =
                self.context.evidence.schemas.as_ref().and_then(|schemas| schemas.identity_schema(type_name));
            let by_identity =
                identity.map(|identity| format!("an identity with {}", identity.required().join(", ")));
            let form = self.formula(&address)?.map(|formula| formula.form.clone()).or(by_identity);
            let is_refused =
                ["Import Not Implemented", "doesn't support import"].iter().any(|text| why.contains(text));
            let form = if is_refused {
                Some("none, since its provider cannot import this type".into())
            } else {
                form
            };
            let provider = Provider::parse(type_name.split('_').next().unwrap_or_default());
            let is_unasked =
                why == NO_ID && provider.is_some_and(|provider| asks_no_server(&provider, type_name));
            let why = if is_unasked { "no server has its values, so only you can give them" } else { &why };
            let (address, why) = (self.secrets.mask_address(&address.into()), self.secrets.mask_keys(why));
            self.found.not_imported.push(NotImported { address, why, form });
        }
        Ok(())
    }
}
