//! The objections to an import after which the next apply would destroy the object.

use anyhow::Result;

use crate::address::InstanceAddress;
use crate::base::some_of;
use crate::model::{Objection, ObjectionKind, Proposal};
use crate::proof::{PlanCache, PlanMaker, Prover, shown_errors};
use crate::redact::KnownSecrets;
use crate::state::{Instance, State, other_entry_of};
use crate::terraform::PlanError;

/// Adds to the proposal of an `import` what speaks against it. `text` is the state after it.
pub fn check(proposal: &mut Proposal, text: &str, maker: &PlanMaker) -> Result<()> {
    let state = State::parse(text)?;
    let secrets = maker.secrets().with_all_of(&state);
    let imported = Vec::from_iter(proposal.findings.iter().map(|finding| finding.address.clone()));
    let is_imported = |entry: &Instance| imported.contains(&entry.address());
    let twice = state.instances().map(|(_, entry)| entry).filter(is_imported).filter_map(|entry| {
        Some(format!("{} and {}", entry.address(), other_entry_of(entry, &state)?.address()))
    });
    let twice = Vec::from_iter(twice);
    let mut object =
        |kind, reason: String| proposal.objections.push(Objection::new(kind, secrets.mask_keys(&reason)));
    if !twice.is_empty() {
        object(
            ObjectionKind::SameId,
            format!(
                "these entries would have one id, so that destroying one may destroy the object of both: {}. To give an \
                 entry another address, use `tfstate-fix mv`",
                some_of(twice)
            ),
        );
    }
    let prover = Prover { source: maker, state: text, cache: &PlanCache::default() };
    let planned = prover.in_copy(text, true, "the state after the import")?;
    let plan = planned.believed().unwrap_or_default();
    let lost =
        imported.iter().filter_map(|address| plan.change(address)).filter(|each| each.change.loses_object());
    let lost = Vec::from_iter(lost.map(|each| each.address.to_string()));
    if !lost.is_empty() {
        object(
            ObjectionKind::ReplacesImport,
            format!(
                "after the import, the plan replaces or destroys {}. Either that is another object than the configuration \
                 means, or the import has not read one of its arguments. After the write, `tfstate-fix doctor` tells which \
                 value is the cause",
                some_of(lost)
            ),
        );
    }
    let is_unseen = |address: &&InstanceAddress| planned.stops_before(address);
    let unseen = Vec::from_iter(imported.iter().map(|address| &address.instance).filter(is_unseen));
    proposal.warnings.extend((!unseen.is_empty()).then(|| unchecked(&unseen, &planned.errors, &secrets)));
    Ok(())
}

fn unchecked(addresses: &[&InstanceAddress], errors: &[PlanError], secrets: &KnownSecrets) -> String {
    let addresses = secrets.mask_keys(&some_of(addresses.iter().map(ToString::to_string)));
    format!(
        "it is not known whether the next apply keeps {addresses}, since the plan fails:{}",
        shown_errors(errors, secrets)
    )
}
