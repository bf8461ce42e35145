//! What a plan after an `import` shows: which objects have come, and whether the next apply would destroy one.

use anyhow::Result;

use super::identifying_changes;
use crate::base::some_of;
use crate::commands::edit::InstanceDraft;
use crate::commands::neighbours::Neighbours;
use crate::evidence::Evidence;
use crate::model::{Objection, ObjectionKind, Proposal};
use crate::proof::{PlanCache, PlanMaker, PlanResult, Prover, shown_errors};
use crate::redact::KnownSecrets;
use crate::run::Loaded;
use crate::state::{Instance, State, other_entry_of};

/// The objections to importing `entries`, which `state` has.
fn objections(
    entries: &[Instance],
    state: &State,
    planned: &PlanResult,
    loaded: &Loaded,
    neighbours: &Neighbours,
) -> Vec<Objection> {
    let plan = planned.believed().unwrap_or_default();
    let twice = |entry: Instance| {
        Some(format!("{} has the id of {}", entry.address(), other_entry_of(entry, state)?.address()))
    };
    let elsewhere = |entry: Instance| {
        Some(format!(
            "{} has the object of {}",
            neighbours.owner_of(entry, loaded.handle, loaded.options)?,
            entry.address()
        ))
    };
    let lost = |entry: Instance| {
        let planned = plan.change(&entry.address()).filter(|planned| planned.change.loses_object())?;
        let verb = if planned.change.replaces() { "replace" } else { "destroy" };
        Some(format!("the next apply would {verb} {}{}", planned.address, planned.change.because_of()))
    };
    let objection = |kind, clause: &dyn Fn(Instance) -> Option<String>, advice: &str| {
        let clauses = Vec::from_iter(entries.iter().filter_map(|entry| clause(*entry)));
        (!clauses.is_empty()).then(|| Objection::new(kind, format!("{}. {advice}", some_of(clauses))))
    };
    let all = [
        objection(ObjectionKind::SameId, &twice, "To destroy one entry would destroy the object of both"),
        objection(ObjectionKind::TwoStates, &elsewhere, "Check that you are in the right workspace"),
        objection(
            ObjectionKind::ReplacesImport,
            &lost,
            "Either it is the wrong object, or the import has missed a value",
        ),
    ];
    all.into_iter().flatten().collect()
}

/// Adds to the proposal of an `import` what tells each object, and what speaks against it. Gives the secrets that the
/// plan knows.
pub fn check(
    proposal: &mut Proposal,
    loaded: &Loaded,
    evidence: &Evidence,
    maker: &PlanMaker,
) -> Result<KnownSecrets> {
    let text = proposal.patch.result(&loaded.snapshot.bytes)?.into_owned();
    let state = State::parse(&text)?;
    let prover = Prover { source: maker, state: &text, cache: &PlanCache::default() };
    let planned = prover.in_copy(&text, true, "the state after the import")?;
    // Without the plan's marks, any variable may be a secret.
    let marked = planned
        .as_evidence()
        .map_or_else(|| maker.secrets(), |plan| KnownSecrets::default().with(plan.sensitive_values()));
    let (secrets, mut entries) = (marked.with_all_of(&state), Vec::new());
    for (_, entry) in state.instances() {
        let address = entry.address();
        let Some(finding) = proposal.findings.iter_mut().find(|finding| finding.address == address) else {
            continue;
        };
        let draft = InstanceDraft::new(&state, entry, evidence, &secrets)?;
        finding.changes.extend(identifying_changes(&draft.object, &draft.redactor()));
        entries.push(entry);
    }
    let neighbours = Neighbours::default();
    neighbours.note([loaded.handle].into_iter(), true);
    for objection in objections(&entries, &state, &planned, loaded, &neighbours) {
        proposal.objections.push(Objection { reason: secrets.mask_keys(&objection.reason), ..objection });
    }
    proposal.warnings.extend(neighbours.unchecked(loaded.handle).map(|what| format!("not checked: {what}")));
    let unseen =
        entries.iter().map(|entry| entry.address().instance).filter(|address| planned.stops_before(address));
    let unseen = Vec::from_iter(unseen.map(|address| secrets.mask_keys(&address.to_string())));
    if !unseen.is_empty() {
        let errors = shown_errors(&planned.errors, &secrets.and(&maker.secrets()));
        proposal.warnings.push(format!(
            "it is not known whether the next apply keeps {}, since the plan fails:{errors}",
            some_of(unseen)
        ));
    }
    Ok(secrets)
}
