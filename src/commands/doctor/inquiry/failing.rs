//! Entries on which a plan or an apply fails: finding them, and forgetting those that nothing else mends.

use std::collections::BTreeMap;

use anyhow::Result;

use super::lead::{Care, Repair};
use super::{Fate, Inquiry, Lead, fate};
use crate::address::InstanceAddress;
use crate::commands::doctor::logic::{culprit, destroyed_by};
use crate::commands::refactor::{Action, Step, Subject, propose_actions};
use crate::evidence::Evidence;
use crate::migration::DoctorCheck::{BlockingEntry, GoneObject, StaleId};
use crate::proof::{PlanMaker, PlanResult, Prover};
use crate::state::{Instance, State};
use crate::terraform::PlanError;

/// How many times the repair of failing entries may bring others to light.
const MOST_LAYERS: usize = 3;

/// Whether a new import ends the errors at an entry and keeps the object. That also shows that the provider can sign in.
pub fn is_cured_by_import(
    (maker, prover): (&PlanMaker, &Prover),
    (state, evidence): (&State, &Evidence),
    address: &InstanceAddress,
) -> Result<bool> {
    let action = Action::Reimport { address: address.clone(), id: None, keeps_values: true };
    let subject = Subject { state, evidence, location: "" };
    let Ok(outcome) = propose_actions(&[subject], &[Step::alone(&action)], maker) else { return Ok(false) };
    let patch = &outcome.proposals[0].patch;
    if patch.is_empty() {
        return Ok(false);
    }
    let planned = prover.trial(&patch.result(state.text.as_bytes())?, "the state after that import")?.patched;
    Ok(fate(&planned, address) == Fate::Kept)
}

/// Whether an error may come from what an entry holds.
fn may_be_of_entry(error: &PlanError) -> bool {
    !error.is_of_whole_run()
        && !error.is_from_prevent_destroy()
        && !error.summary.ends_with("condition failed")
        && (error.is_crash() || !error.mentions_access())
}

impl<'a> Inquiry<'a, '_> {
    /// The plan can show that an object is to be destroyed, but only the log of an apply shows that this cannot be done.
    pub(super) fn forget_what_the_log_shows_gone(&mut self) -> Result<()> {
        let (plan, mut leads) = (self.plan(), Vec::<Lead>::new());
        for logged in
            self.sources.log.iter().flat_map(|log| &log.errors).filter(|each| each.error.says_gone())
        {
            let Some(entry) = destroyed_by(logged, self.state) else { continue };
            let address = entry.address();
            if self.is_open(GoneObject, &address.instance)
                && plan.change(&address).is_some_and(|planned| planned.change.does("delete"))
                && !leads.iter().any(|lead| lead.address == address)
            {
                leads.push(Lead {
                    because: "the log says that its delete failed as it was not found, and the plan would delete it again".into(),
                    next: "Apply the plan. If the real object does exist, delete it by hand.".into(),
                    ..Lead::forgetting(GoneObject, entry, Care::Suspected)
                });
            }
        }
        self.accept(leads, "the state without what is gone")
    }

    pub(super) fn mend_failing_entries(&mut self) -> Result<()> {
        let mut tried = Vec::new();
        for _ in 0..MOST_LAYERS {
            let mut failing = self.failing_entries()?;
            failing.retain(|(entry, _)| !tried.contains(&entry.address()));
            tried.extend(failing.iter().map(|(entry, _)| entry.address()));
            let before = self.found.leads.len();
            // Each candidate that hangs too would cost the whole time again.
            let may_be_stale = |(entry, error): &&(Instance, PlanError)| {
                !error.is_hang()
                    && !self.state.is_legacy()
                    && self.is_open(StaleId, &entry.address().instance)
            };
            self.mend_stale(&Vec::from_iter(failing.iter().filter(may_be_stale).cloned()))?;
            self.forget_failing(&failing)?;
            if self.found.leads.len() == before {
                break;
            }
        }
        Ok(())
    }

    /// The entries at which the plan fails, each with its error.
    fn failing_entries(&mut self) -> Result<Vec<(Instance<'a>, PlanError)>> {
        let (entries, planned, mut failing) = (self.entries(), self.planned.clone(), BTreeMap::new());
        let mut has_searched = false;
        for error in planned.errors.iter().filter(|error| may_be_of_entry(error)) {
            let address = match &error.address {
                Some(address) if !error.is_crash() => Some(address.clone()),
                // An error with a place is about an expression, which an entry that is left out only makes unknown.
                _ if !has_searched && (error.is_crash() || error.place.is_none()) => {
                    has_searched = true;
                    self.search(error)?
                }
                _ => None,
            };
            if let Some((address, entry)) = address.and_then(|address| entries.get_key_value(&address)) {
                failing.entry(address).or_insert((*entry, error.clone()));
            }
        }
        Ok(failing.into_values().collect())
    }

    /// The entry that causes an error which names none.
    fn search(&mut self, error: &PlanError) -> Result<Option<InstanceAddress>> {
        // A finding that is left is the likelier cause.
        if !self.left.is_empty() || !self.sources.checks.contains(&BlockingEntry) || self.state.version() < 3
        {
            return Ok(None);
        }
        let mut by_provider = BTreeMap::<_, Vec<_>>::new();
        for (address, entry) in BTreeMap::from_iter(self.entries()) {
            if self.is_open(BlockingEntry, &address) {
                let lead = Lead::new(BlockingEntry, address, Repair::Forget, Care::Agreed);
                by_provider.entry(entry.provider().to_string()).or_default().push(lead);
            }
        }
        let fails_without = |left_out: &[Lead]| {
            let which = format!("the state without {} of its entries", left_out.len());
            Ok(self.prover.in_copy(&self.text_with(left_out)?, true, &which)?.has_error(error))
        };
        if by_provider.is_empty()
            || !self.prover.in_copy(&self.text_with(&[])?, true, "the current state")?.has_error(error)
        {
            return Ok(None);
        }
        let found = culprit(&Vec::from_iter(by_provider.into_values()), fails_without)?
            .map(|lead| lead.address.instance);
        self.found.culprits.extend(found.iter().map(|address| (error.clone(), address.clone())));
        Ok(found)
    }

    fn forget_failing(&mut self, failing: &[(Instance, PlanError)]) -> Result<()> {
        let mut candidates = Vec::new();
        for (entry, error) in failing {
            let (check, because) = match error {
                _ if error.is_hang() => {
                    (BlockingEntry, "its refresh does not end, and without the entry the plan does")
                }
                _ if error.is_crash() || error.address.is_none() => {
                    (BlockingEntry, "plans of parts of the state fail with this entry, and not without it")
                }
                _ if error.says_gone() => (
                    GoneObject,
                    "its refresh fails as something is not found, while the provider reads other entries",
                ),
                _ => continue,
            };
            if self.is_open(check, &entry.address().instance) {
                let next = "The real object, if there is one, stays. If the configuration still declares it, the plan creates it \
                            again, so check first whether it exists. If it does, bring it back with `tfstate-fix import`.";
                let lead = Lead::forgetting(check, *entry, Care::Agreed);
                candidates.push((Lead { because: because.into(), next: next.into(), ..lead }, *entry, error));
            }
        }
        if candidates.is_empty() {
            return Ok(());
        }
        let which = "the state without the failing entries";
        let without =
            self.plan_with(&Vec::from_iter(candidates.iter().map(|(lead, ..)| lead.clone())), which)?;
        let (text, mut leads) = (self.text_with(&[])?, Vec::new());
        let state = State::parse(&text)?;
        for (lead, entry, error) in candidates {
            let address = &lead.address.instance;
            let still_fails = without.failing().contains(address) || !without.doubts.errors.is_empty();
            // A provider that cannot sign in fails on every entry, and may call each of them missing.
            if still_fails || !self.reads_another(&without, entry) {
                continue;
            }
            if error.is_hang()
                || !is_cured_by_import((self.maker, &self.prover), (&state, self.context.evidence), address)?
            {
                leads.push(lead);
            }
        }
        self.accept(leads, which)
    }

    /// Whether a plan has read another entry with the provider configuration of `entry`.
    fn reads_another(&self, planned: &PlanResult, entry: Instance) -> bool {
        let is_read = |address: &InstanceAddress| match fate(planned, address) {
            // The text of Terraform 0.11 lists only what changes.
            Fate::Unseen => planned.errors.is_empty() && planned.reaches(address),
            fate => fate == Fate::Kept || fate == Fate::Lost,
        };
        self.entries().into_iter().any(|(address, other)| {
            other.offset() != entry.offset()
                && other.resource.provider_spelling == entry.resource.provider_spelling
                && is_read(&address)
        })
    }
}
