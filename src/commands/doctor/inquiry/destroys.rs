//! Objects that the plan destroys by mistake: another entry still manages them, or they were renamed and changed.

use std::collections::HashMap;

use anyhow::Result;

use super::lead::{Care, Repair};
use super::{Fate, Inquiry, Lead, asks_no_server};
use crate::commands::doctor::logic::{NearMatch, near_matches};
use crate::commands::refactor::secret_attributes;
use crate::hcl::wholly_known;
use crate::json::Path;
use crate::migration::DoctorCheck::{ManagedTwice, NearRename};
use crate::state::{Instance, ResourceMap, Sameness, Within, sameness};

impl Inquiry<'_, '_> {
    pub(super) fn forget_twins(&mut self) -> Result<()> {
        let (plan, mut leads) = (self.plan(), Vec::new());
        let destroyed =
            plan.changes.iter().filter(|each| each.change.does("delete") && each.origin.deposed.is_none());
        let destroyed =
            Vec::from_iter(destroyed.filter(|each| self.is_open(ManagedTwice, &each.origin.instance)));
        if destroyed.is_empty() {
            return Ok(());
        }
        let (entries, mut kept) = (self.entries(), HashMap::<_, Vec<_>>::new());
        for planned in plan.changes.iter().filter(|each| each.change.keeps_object()) {
            let Some(entry) = entries.get(&planned.origin.instance) else { continue };
            kept.entry(entry.real_id()).or_default().push((*entry, planned));
        }
        for planned in destroyed {
            let Some(&entry) = entries.get(&planned.origin.instance) else { continue };
            // To destroy such an entry does nothing to another.
            let is_harmless = asks_no_server(entry.provider(), &entry.resource.type_name)
                && &*entry.provider().name != "local";
            let Some(with_id) = entry.real_id().and_then(|id| kept.get(&Some(id))).filter(|_| !is_harmless)
            else {
                continue;
            };
            // The stored values may be of different ages, and the refreshed ones are not.
            let twin = with_id.iter().find(|(other, of_other)| {
                let has_same_provider = other.resource.provider_spelling == entry.resource.provider_spelling;
                sameness(entry, *other, Within::OneState) == Sameness::Same
                    || (has_same_provider
                        && !planned.change.before.is_null()
                        && of_other.change.before == planned.change.before)
            });
            if let Some((_, twin)) = twin {
                let next = if planned.change.replaces() {
                    "Do not apply before the patch. After it, the plan only creates a new object here."
                } else {
                    "Do not apply before the patch."
                };
                leads.push(Lead {
                    because: format!("it is the same object as {}, which the plan keeps", twin.address),
                    next: next.into(),
                    ..Lead::forgetting(ManagedTwice, entry, Care::Suspected)
                });
            }
        }
        self.accept(leads, "the state without the second entries")
    }

    pub(super) fn follow_near_renames(&mut self) -> Result<()> {
        let Some(plan) = self.planned.as_evidence() else { return Ok(()) };
        let mut matches = near_matches(&plan, self.state);
        matches.retain(|near| {
            [near.old, near.new].iter().all(|each| self.is_open(NearRename, &each.address.instance))
        });
        if matches.is_empty() {
            return Ok(());
        }
        let (entries, map, mut candidates) = (self.entries(), ResourceMap::of(self.state), Vec::new());
        for near in &matches {
            let (from, to) = (&near.old.address.instance, &near.new.address.instance);
            let Some(&entry) = entries.get(from) else { continue };
            let differences = self.differences(entry, near)?;
            let sentence =
                format!("The nearest object that the plan creates is {to}, which differs in {differences}.");
            self.found.nearest.insert(near.old.address.clone(), sentence);
            if near.is_telling && map.get(from).is_some_and(|instance| map.obstacle(to, instance).is_none()) {
                candidates.push(Lead {
                    moves_secret: !secret_attributes(entry).is_empty(),
                    because: format!("the new object differs only in {differences}, and after the move a refreshed plan keeps the old one"),
                    next: "Move it only if you meant to keep the old object. The next apply then changes those values in place. \
                           A `moved` block does the same as this patch."
                        .into(),
                    ..Lead::new(NearRename, from.clone(), Repair::Move(to.clone()), Care::Agreed)
                });
            }
        }
        for (lead, fate, planned) in self.accept_kept(candidates, "the state with the nearest renames")? {
            if let Some(sentence) = self.found.nearest.get_mut(&lead.address).filter(|_| fate == Fate::Lost) {
                let cause = Inquiry::forcing(&planned, lead.destination());
                *sentence +=
                    &format!(" A move there was tried, and the plan then replaces the object{cause}.");
            }
        }
        Ok(())
    }

    /// The values in which the two objects differ, for a sentence.
    fn differences(&self, entry: Instance, near: &NearMatch) -> Result<String> {
        const SHOWN: usize = 4;
        let (draft, planned) = (self.draft(self.state, entry)?, near.new.change.planned());
        let (redactor, marks) = (draft.redactor(), near.new.change.sensitive_paths());
        let shown = |name: &String| {
            let (path, old, new) = (Path::key(name), &near.old.change.before[name], &planned[name]);
            let change = redactor.change_from(&path, old, new, marks.iter().any(|mark| mark.overlaps(&path)));
            let [old, new] = [change.before(), change.after()].map(ToString::to_string);
            if change.sensitive || old.len() + new.len() > 80 || wholly_known(&planned[name]).is_err() {
                name.clone()
            } else {
                format!("{name} ({old} -> {new})")
            }
        };
        let more = (near.differing.len() > SHOWN).then(|| format!("{} more", near.differing.len() - SHOWN));
        Ok(Vec::from_iter(near.differing.iter().take(SHOWN).map(shown).chain(more)).join(" and "))
    }
}
