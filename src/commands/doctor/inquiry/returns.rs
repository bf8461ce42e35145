//! Explaining what the plan creates by the copies of the state, and bringing back what they have.

use anyhow::Result;

use super::lead::{Care, Repair};
use super::{Fate, Inquiry, Lead, Rejected, asks_no_server, fate};
use crate::address::InstanceAddress;
use crate::commands::doctor::sources::{Departure, OlderEntry};
use crate::commands::refactor::{identifying_changes, secret_attributes};
use crate::evidence::{ResourceChange, agrees};
use crate::migration::DoctorCheck::{self, LostEntry};
use crate::model::{Loss, LossAction};
use crate::proof::shown_error;
use crate::state::{Excerpt, Instance, Object, Resource, State, has_marks_of, other_entry_of};

const WHICH: &str = "the state with the entries of its copies";

impl Inquiry<'_, '_> {
    /// The lead that puts an entry in the state, or why it cannot go there. `state` has the leads so far.
    pub(super) fn entering(
        &self,
        check: DoctorCheck,
        excerpt: &Excerpt,
        state: &State,
        others: &[Lead],
    ) -> Result<Result<Lead, String>> {
        excerpt.with(|own, entry| {
            let (address, plan) = (entry.address().instance, self.plan());
            if let Some(other) = other_entry_of(entry, state) {
                return Ok(Err(format!("the state has that object already, at {}", other.address())));
            }
            // Another type may stand for the same object, as after a change to its successor.
            let is_destroyed = |planned: &&ResourceChange| {
                planned.change.does("delete")
                    && entry
                        .real_id()
                        .zip(planned.change.before["id"].as_str())
                        .is_some_and(|(id, other)| id.eq_ignore_ascii_case(other))
            };
            if let Some(planned) = plan.changes.iter().find(is_destroyed) {
                return Ok(Err(format!("the plan destroys {}, which has the same id", planned.address)));
            }
            for lead in others {
                let (Repair::Put(other), at) = (&lead.repair, &lead.address.instance) else { continue };
                if other.id == excerpt.id && other_entry_of(entry, &other.state()?).is_some() {
                    return Ok(Err(format!("the same object was found for {at}")));
                }
                if at.resource == address.resource && other.provider != excerpt.provider {
                    return Ok(Err(format!("it has another provider configuration than {at}")));
                }
            }
            if !fits_its_resource(entry, state) {
                return Ok(Err("it has another provider configuration than the rest of its resource".into()));
            }
            if let Some(location) =
                self.sources.neighbours.owner_of(entry, self.sources.handle, self.sources.options)
            {
                return Ok(Err(format!("{location} manages that object")));
            }
            if let Some(location) = self.sources.neighbours.claimant_of(entry, self.sources.handle) {
                return Ok(Err(format!("the same object was found for {location}")));
            }
            let draft = self.draft(own, entry)?;
            Ok(Ok(Lead {
                moves_secret: !secret_attributes(entry).is_empty(),
                changes: identifying_changes(&draft.object, &draft.redactor()),
                declaration: draft.declaration(),
                ..Lead::new(check, address, Repair::Put(excerpt.clone()), Care::Agreed)
            }))
        })
    }

    fn explain_creation(&mut self, address: &InstanceAddress, why: &str, next: &str) {
        let [why, next] = [why, next].map(|text| self.secrets.mask_keys(text));
        let address = self.secrets.mask_address(&address.clone().into());
        self.found.creations.push(Loss::new(address, LossAction::Create, why, next));
    }

    pub(super) fn bring_back(&mut self) -> Result<()> {
        let (plan, entries) = (self.plan(), self.entries());
        let mut wanted = self.creations(LostEntry, &plan);
        wanted.retain(|planned| {
            entries.get(&planned.address.instance).is_none_or(|entry| entry.real_id().is_none())
        });
        if wanted.is_empty() {
            return Ok(());
        }
        let addresses = Vec::from_iter(wanted.iter().map(|planned| planned.address.instance.clone()));
        let (mut older, unsearched) = self.sources.older_entries(&addresses)?;
        self.found.unchecked.extend(unsearched);
        // An entry that never had an id is not mended by an older one.
        older.retain(|address, old| !entries.contains_key(address) || old.excerpt.id.is_some());
        let (text, mut candidates) = (self.text_with(&[])?, Vec::new());
        let state = State::parse(&text)?;
        for (address, old) in &older {
            match &old.departure {
                Departure::Repair => {}
                Departure::Blocking => {
                    let why = "`doctor` has forgotten its entry, which kept the plan from ending. The real object may well exist.";
                    self.explain_creation(
                        address,
                        why,
                        "If it does, bring it in with `tfstate-fix import` before you apply.",
                    );
                }
                Departure::Move(to) => {
                    let why = format!("{} It was moved to {to}.", old.sentence());
                    self.explain_creation(
                        address,
                        &why,
                        "Do not apply this plan. If the object belongs there, take the resource out of this configuration. If it \
                         belongs here, move it back with `tfstate-fix mv --to-state`.",
                    );
                }
                Departure::Removal(_) | Departure::Unknown => {
                    // An object that the state has under another address was moved on purpose, and this one is new.
                    let lead = self.entering(LostEntry, &old.excerpt, &state, &candidates)?;
                    candidates.extend(lead.ok().map(|lead| returning(lead, old)).transpose()?);
                }
            }
        }
        let (known, plan_before) = (self.found.leads.len(), self.planned.clone());
        let mut rejected = self.accept_kept(candidates, WHICH)?;
        let strangers = self.judge_returns(known)?;
        if !strangers.is_empty() {
            let mut rest = self.found.leads.split_off(known);
            rest.retain(|lead| !strangers.contains(&lead.address.instance));
            self.planned = plan_before;
            rejected.extend(self.accept_kept(rest, WHICH)?);
        }
        for address in &strangers {
            let why = format!(
                "{} A refresh finds an object in its place, but that has another id or origin.",
                older[address].sentence()
            );
            let next = "Find out whose object that is. If it is yours, bring it in with `tfstate-fix import` before you apply.";
            self.explain_creation(address, &why, next);
        }
        for rejected in &rejected {
            self.explain_rejected(&older[&rejected.0.address.instance], rejected)?;
        }
        wanted.retain(|planned| !older.contains_key(&planned.address.instance));
        self.look_in_neighbours(&wanted)
    }

    /// Holds what the refresh has read against the entries that the leads from `first` on bring back. Gives the addresses
    /// at which it has read another object, and asks for more care where it may have.
    fn judge_returns(&mut self, first: usize) -> Result<Vec<InstanceAddress>> {
        let (plan, mut strangers) = (self.planned.as_evidence().unwrap_or_default(), Vec::new());
        for lead in &mut self.found.leads[first..] {
            let Repair::Put(excerpt) = &lead.repair else { continue };
            let stored = excerpt.with(|_, entry| Ok(Object::read(entry)?.attributes))?;
            let doubt = match plan.change(&lead.address).map(|planned| &planned.change) {
                None => {
                    " The plan fails elsewhere, and so does not show that this is the same object.".into()
                }
                Some(change) => {
                    let ids = stored["id"].as_str().zip(change.before["id"].as_str());
                    if !has_marks_of(&change.before, &stored)
                        || ids.is_some_and(|(old, new)| !old.eq_ignore_ascii_case(new))
                    {
                        strangers.push(lead.address.instance.clone());
                    }
                    let mut drifted = change.changed_attributes();
                    // What differs from the configuration alone is a change that the user wants.
                    drifted.retain(|name| !agrees(&change.before[name], &stored[name]));
                    if drifted.is_empty() {
                        continue;
                    }
                    format!(
                        " The real object differs from the copy in {}, which the next apply changes. Check that it is not \
                         somebody else's of the same name.",
                        drifted.join(", ")
                    )
                }
            };
            lead.next += &doubt;
            lead.care = lead.care.max(Care::Named);
        }
        Ok(strangers)
    }

    fn explain_rejected(&mut self, old: &OlderEntry, (lead, fate, planned): &Rejected) -> Result<()> {
        let address = &lead.address.instance;
        let (seen, next) = match fate {
            Fate::Dropped => {
                let version = old.excerpt.with(|_, entry| {
                    Ok(self.sources.version_change(entry.provider(), old.time, &self.maker.runner))
                })?;
                let next = "If the object was deleted, apply the plan. If it exists, the provider no longer finds it: go back to \
                            the provider version, the account and the region that you had then, and run `tfstate-fix doctor` again.";
                (format!("the refresh drops it again. {version}"), next)
            }
            Fate::Lost if old.excerpt.with(|_, entry| Ok(entry.is_tainted()))? => (
                "the plan then replaces the object, because the entry is tainted.".into(),
                "If you apply the plan, delete the old object by hand, since no state has it. If that object is sound, bring it \
                 in with `tfstate-fix import`.",
            ),
            Fate::Lost => (
                format!("the plan then replaces the object{}.", Inquiry::forcing(planned, address)),
                "If you want the new object, apply the plan, and delete the old one by hand, since no state has it. To keep the \
                 old one, change the configuration back, and run `tfstate-fix doctor` again.",
            ),
            Fate::Fails => {
                let secrets = self.secrets.and(&self.maker.secrets()).with_all_of(&old.excerpt.state()?);
                let error = planned.errors.iter().find(|error| error.address.as_ref() == Some(address));
                let error = error.map(|error| shown_error(error, &secrets)).unwrap_or_default();
                (
                    format!("the plan then fails on it: \"{error}\"."),
                    "Check whether the real object exists before you apply.",
                )
            }
            Fate::Kept | Fate::Unseen => (
                "no plan there shows what becomes of it.".into(),
                "Check whether the real object exists before you apply. If it does, use `tfstate-fix import`.",
            ),
        };
        self.explain_creation(
            address,
            &format!("{} It was put back in a private copy, and {seen}", old.sentence()),
            next,
        );
        Ok(())
    }

    /// Says which of the `wanted` objects another state of the run manages, under the same address and name.
    fn look_in_neighbours(&mut self, wanted: &[&ResourceChange]) -> Result<()> {
        let (text, mut candidates, mut owners) = (self.text_with(&[])?, Vec::new(), Vec::new());
        let state = State::parse(&text)?;
        for planned in wanted {
            let (address, values) = (&planned.address.instance, planned.change.planned());
            let is_its_object = |excerpt: &Excerpt| {
                excerpt.with(|_, entry| {
                    let stored = Object::read(entry)?.attributes;
                    // Any other object can exist twice, as it does in each environment.
                    let mut texts =
                        values.as_object().into_iter().flatten().filter(|(_, value)| value.is_string());
                    let is_named = texts.any(|(name, value)| name == "name" || *value == stored["id"]);
                    Ok(is_named
                        && agrees(&values, &stored)
                        && !asks_no_server(entry.provider(), &entry.resource.type_name)
                        && fits_its_resource(entry, &state))
                })
            };
            for (location, excerpt) in
                self.sources.neighbours.at(address, self.sources.handle, self.sources.options)
            {
                if is_its_object(&excerpt)? {
                    candidates.push(Lead::new(
                        LostEntry,
                        address.clone(),
                        Repair::Put(excerpt),
                        Care::Agreed,
                    ));
                    owners.push((address, location));
                    break;
                }
            }
        }
        if candidates.is_empty() {
            return Ok(());
        }
        let Ok(planned) = self.plan_with(&candidates, "the state with the entries of other states") else {
            return Ok(());
        };
        for (address, location) in
            owners.into_iter().filter(|(address, _)| fate(&planned, address) == Fate::Kept)
        {
            let why = format!(
                "{location} has this address with the same values, and a refresh from here finds that object."
            );
            let next = "Do not apply this plan. If the object belongs here, move it with `tfstate-fix mv --to-state`. Otherwise \
                        take the resource out of this configuration, or check that you are in the right workspace.";
            self.explain_creation(address, &why, next);
        }
        Ok(())
    }
}

/// Whether an entry has the provider configuration that all instances of its resource share in `state`.
fn fits_its_resource(entry: Instance, state: &State) -> bool {
    let (own, address) = (entry.resource, entry.address());
    let is_in_the_way = |other: &Resource| {
        other.name == own.name
            && other.provider_spelling != own.provider_spelling
            && other.address() == own.address()
            && other.instances().any(|sibling| sibling.address() != address)
    };
    !state.resources.iter().any(is_in_the_way)
}

/// The lead for an entry of a copy, with the consent that it needs.
fn returning(lead: Lead, old: &OlderEntry) -> Result<Lead> {
    let is_unasked =
        old.excerpt.with(|_, entry| Ok(asks_no_server(entry.provider(), &entry.resource.type_name)))?;
    let (care, seen) = match &old.departure {
        _ if is_unasked => (
            Care::Agreed,
            "Its refresh asks no server, so no plan can tell whether it was destroyed on purpose",
        ),
        _ if old.is_of_other_lineage => {
            (Care::Named, "That copy has another lineage, but a refresh finds the object")
        }
        Departure::Removal(_) => (Care::Named, "A refresh still finds the object"),
        _ => (Care::Suspected, "A refresh still finds the object"),
    };
    let sentence = old.sentence();
    let next = "Do not apply before the patch, unless you want a new object.".into();
    Ok(Lead {
        care,
        because: format!("{}{} {seen}", sentence[..1].to_lowercase(), &sentence[1..]),
        next,
        ..lead
    })
}
