//! Importing the objects that the plan would create, and that exist already.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::lead::{Care, Repair};
use super::locating::NO_ID;
use super::{Fate, Inquiry, Lead, asks_no_server};
use crate::address::{InstanceAddress, Provider};
use crate::base::distinct;
use crate::evidence::PlanJson;
use crate::migration::DoctorCheck::ExistingObject;
use crate::model::NotImported;
use crate::state::State;
use crate::terraform::{Import, Verb};

/// The most batches. The objects that one finds give the next one the ids of their children.
const MOST_BATCHES: usize = 8;
const WHICH: &str = "the state with the imported objects";

impl Inquiry<'_, '_> {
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
                let failing =
                    Vec::from_iter(found.extract_if(.., |lead| failing.contains(&lead.address.instance)));
                if !failing.is_empty() {
                    planned = self.plan_with(&found, WHICH)?;
                }
                let why = "it was found, but the plan then fails on it";
                failures.extend(failing.into_iter().map(|lead| (lead.address.instance, why.into())));
                // A provider may get its address or its credentials from what has just been found.
                for import in self.maker.forget_failures_to_connect() {
                    tried.remove(&import);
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
            let id = fetched.as_ref().ok().and_then(|excerpt| excerpt.id.clone());
            let lead = match fetched {
                Ok(excerpt) => self.entering(ExistingObject, &excerpt, &state, found)?,
                Err(why) => Err(format!("the import fails: {why}")),
            };
            let creation = self.sources.log.and_then(|log| log.last_at(&import.address, Verb::Create));
            let logged =
                creation.filter(|creation| creation.is_complete).and_then(|creation| creation.id.as_ref());
            let (because, next) = if logged
                .zip(id)
                .is_some_and(|(logged, id)| logged.eq_ignore_ascii_case(&id))
            {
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
