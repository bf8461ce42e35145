//! Mending an id, or a value, by which the provider no longer finds or reads an object.

use anyhow::Result;
use serde_json::Value;

use super::lead::{Care, Repair};
use super::{Fate, Inquiry, Lead, asks_no_server, fate};
use crate::base::distinct;
use crate::commands::doctor::logic::{in_other_cases, rearranged, value_for_null};
use crate::commands::edit::InstanceDraft;
use crate::evidence::{PlanJson, agrees};
use crate::hcl::wholly_known;
use crate::json::Path;
use crate::migration::DoctorCheck::StaleId;
use crate::model::Expectation;
use crate::state::{Instance, Object, has_marks_of};
use crate::terraform::PlanError;

/// The most candidates for one entry. Each costs a plan, which it shares with those of other entries.
const MOST_CANDIDATES: usize = 6;
/// How many configured values are tried one by one, before all are tried together.
const MOST_SINGLE_VALUES: usize = 2;
/// The arguments that are there to make an object anew, and by which nothing is looked up.
const TRIGGERS: [&str; 3] = ["keepers", "triggers", "triggers_replace"];
const WHICH: &str = "the state with other ids and values";

/// The lead that stores these values. `None` if they do not fit.
fn storing(draft: &InstanceDraft, values: &[(Path, Value)], care: Care, because: String) -> Option<Lead> {
    let edits = Vec::from_iter(values.iter().flat_map(|(path, value)| draft.setting(path, value)));
    let repair = Repair::Rewrite(draft.edited(&edits).ok().filter(|_| !edits.is_empty())?.text);
    Some(Lead {
        because,
        changes: values.iter().map(|(path, value)| draft.redactor().change(path, value, false)).collect(),
        expectations: edits.iter().map(|edit| Expectation::of(edit, &draft.object)).collect(),
        declaration: draft.declaration(),
        ..Lead::new(StaleId, draft.address.clone(), repair, care)
    })
}

/// The leads that put what the configuration gives an entry in the place of what is stored.
fn with_configured_values(draft: &InstanceDraft, plan: &PlanJson) -> Vec<Lead> {
    let Some(planned) = plan.change(&draft.address).filter(|planned| planned.is_creation()) else {
        return Vec::new();
    };
    let (values, redactor, marks) =
        (planned.change.planned(), draft.redactor(), planned.change.sensitive_paths());
    let is_candidate = |(name, value): &(&String, &Value)| {
        plan.may_configure(&draft.address.instance.resource, name)
            && wholly_known(value).is_ok()
            && !agrees(value, &draft.object.attributes[name])
            && !TRIGGERS.contains(&name.as_str())
            // A stored secret is what the real object has, whatever the next apply is to give it.
            && !redactor.secret_attributes().contains(&name.as_str())
            && !marks.iter().any(|mark| mark.overlaps(&Path::key(name)))
    };
    let differing = values.as_object().into_iter().flatten().filter(is_candidate);
    let mut differing = Vec::from_iter(differing.map(|(name, value)| (Path::key(name), value.clone())));
    // An object is looked up by a text far more often than by anything else.
    differing.sort_by_key(|(_, value)| !value.is_string());
    let together = (differing.len() > 1).then_some(&differing[..]);
    let lead = |values: &[(Path, Value)]| {
        let names = Vec::from_iter(values.iter().map(|(path, _)| path.to_string())).join(" and ");
        let because = format!(
            "with the configured {names} in place of the stored one, a refreshed plan finds the object under its old id"
        );
        let next = format!(
            "Go on only if the real object already has this {names}. If the provider does not read that back, the patch \
             cancels the change that would set it."
        );
        Some(Lead { next, ..storing(draft, values, Care::Named, because)? })
    };
    differing.chunks(1).take(MOST_SINGLE_VALUES).chain(together).filter_map(lead).collect()
}

impl Inquiry<'_, '_> {
    /// The entries that the refresh has taken for deleted.
    pub(super) fn mend_dropped_entries(&mut self) -> Result<()> {
        let (plan, entries) = (self.plan(), self.entries());
        let dropped =
            self.creations(StaleId, &plan).into_iter().filter(|planned| plan.found_gone(&planned.address));
        let dropped = dropped.filter_map(|planned| entries.get(&planned.address.instance));
        let dropped = dropped.filter(|entry| !asks_no_server(entry.provider(), &entry.resource.type_name));
        let dropped = Vec::from_iter(dropped.map(|entry| (*entry, PlanError::default())));
        self.try_candidates(&dropped, &plan)
    }

    /// The entries on which the refresh fails. Only a plan without them tells what the configuration gives them.
    pub(super) fn mend_stale(&mut self, failing: &[(Instance, PlanError)]) -> Result<()> {
        if failing.is_empty() {
            return Ok(());
        }
        let forgotten =
            Vec::from_iter(failing.iter().map(|(entry, _)| Lead::forgetting(StaleId, *entry, Care::Agreed)));
        let without = self.plan_with(&forgotten, "the state without the failing entries")?;
        let mut failing = failing.to_vec();
        failing.retain(|(entry, _)| {
            !without.failing().contains(&entry.address().instance) && without.doubts.errors.is_empty()
        });
        self.try_candidates(&failing, &without.as_evidence().unwrap_or_default())
    }

    /// The candidates for each entry. `plan` creates them.
    fn candidates(&self, entries: &[(Instance, PlanError)], plan: &PlanJson) -> Result<Vec<Vec<Lead>>> {
        let drafts: Vec<_> =
            entries.iter().map(|(entry, _)| self.draft(self.state, *entry)).collect::<Result<_>>()?;
        let stored = Vec::from_iter(
            drafts.iter().map(|draft| (&draft.address.instance, draft.object.attributes.clone())),
        );
        let derived = self.derive_ids(&self.text_with(&[])?, plan, &stored)?;
        let all = self.entries();
        let mut candidates = Vec::new();
        for ((draft, (entry, error)), derived) in drafts.iter().zip(entries).zip(derived) {
            let Some(id) = entry.real_id().and(entry.text_attribute("id")).filter(|id| id != "none") else {
                candidates.push(Vec::new());
                continue;
            };
            let of_type = all.values().filter(|other| other.resource.type_name == entry.resource.type_name);
            let mut others = Vec::from_iter(
                of_type
                    .filter(|other| other.offset() != entry.offset())
                    .filter_map(|other| other.text_attribute("id")),
            );
            others.sort();
            let hints =
                [&*error.summary, &error.detail].into_iter().chain(others.iter().take(1).map(|id| &**id));
            let ids = derived.ok().into_iter().chain(in_other_cases(&id, &Vec::from_iter(hints)));
            // An object that is simply gone is the usual cause of a refresh that finds nothing, and is worth no guess.
            let guesses = if error.summary.is_empty() && id.contains('/') {
                Vec::new()
            } else {
                rearranged(&id, &draft.object.attributes)
            };
            let mut ids = distinct(ids.chain(guesses));
            ids.retain(|new| *new != id && !others.iter().any(|other| other.eq_ignore_ascii_case(new)));
            let with_id = |new: String| {
                let because =
                    "under this id, a refreshed plan finds an object with the same marks, and keeps it";
                storing(draft, &[(Path::key("id"), new.into())], Care::Suspected, because.into())
            };
            let mut leads = with_configured_values(draft, plan);
            // A value comes last, since storing it may cancel a change.
            leads.splice(..0, ids.into_iter().filter_map(with_id).take(MOST_CANDIDATES - leads.len()));
            candidates.push(leads);
        }
        Ok(candidates)
    }

    /// Tries the first candidate of all entries in one plan, then the second of those that still fail, and so on.
    fn try_candidates(&mut self, entries: &[(Instance, PlanError)], plan: &PlanJson) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut waiting = Vec::from_iter(self.candidates(entries, plan)?.into_iter().map(Vec::into_iter));
        let mut mended = Vec::<Lead>::new();
        loop {
            waiting.retain(|rest| {
                rest.as_slice()
                    .first()
                    .is_some_and(|next| !mended.iter().any(|lead| lead.address == next.address))
            });
            if waiting.is_empty() {
                break;
            }
            let round = Vec::from_iter(waiting.iter_mut().filter_map(Iterator::next));
            let planned = self.plan_with(&[&mended[..], &round].concat(), WHICH)?;
            mended.extend(
                round.into_iter().filter(|lead| fate(&planned, &lead.address.instance) == Fate::Kept),
            );
        }
        if mended.is_empty() {
            return Ok(());
        }
        // Only a plan without errors has the values that were read.
        let rest = entries.iter().filter(|(entry, error)| {
            !error.summary.is_empty() && !mended.iter().any(|lead| lead.address == entry.address())
        });
        let rest = Vec::from_iter(rest.map(|(entry, _)| Lead::forgetting(StaleId, *entry, Care::Agreed)));
        let read = self.plan_with(&[&mended[..], &rest].concat(), WHICH)?.as_evidence().unwrap_or_default();
        mended.retain(|lead| {
            let entry = entries.iter().find(|(entry, _)| entry.address() == lead.address);
            let (Some((entry, _)), Some(planned)) = (entry, read.change(&lead.address)) else { return false };
            let (Ok(Object { attributes, .. }), now) = (Object::read(*entry), &planned.change.before) else {
                return false;
            };
            let has_new_id = lead.expectations.iter().any(|expectation| expectation.path == Path::key("id"));
            has_marks_of(now, &attributes) && (has_new_id || now["id"] == attributes["id"])
        });
        self.accept_kept(mended, WHICH).map(drop)
    }

    /// A null that the provider turns into its default only during the apply, which Terraform then refuses.
    pub(super) fn mend_what_the_log_shows_null(&mut self) -> Result<()> {
        let errors = self.sources.log.iter().flat_map(|log| &log.errors);
        let wanted = Vec::from_iter(errors.filter_map(|logged| value_for_null(&logged.error)));
        let (entries, mut candidates) = (self.entries(), Vec::new());
        for address in distinct(wanted.iter().map(|(address, ..)| address)) {
            let Some(entry) = entries.get(address).filter(|_| self.is_open(StaleId, address)) else {
                continue;
            };
            let draft = self.draft(self.state, *entry)?;
            let own = wanted
                .iter()
                .filter(|(at, path, _)| at == address && draft.object.get(path).is_none_or(Value::is_null));
            let values = Vec::from_iter(own.map(|(_, path, value)| (path.clone(), value.clone())));
            let because = "the state has null, and the log says that the provider plans this value in its place during the apply";
            let next = "Apply again. No plan can show that the apply then works.".into();
            candidates.extend(
                storing(&draft, &values, Care::Suspected, because.into()).map(|lead| Lead { next, ..lead }),
            );
        }
        self.accept_kept(candidates, WHICH).map(drop)
    }
}
