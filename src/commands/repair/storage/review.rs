//! Working out the repair of a storage fault, and having the reviewer decide on it.

use anyhow::{Context, Result};

use super::{Fault, damaged, digest, errored, lineage, merging};
use crate::commands::repair::{Decision, Reviewer};
use crate::migration::StorageCheck;
use crate::model::{Finding, InputUse, NotPatched, NotPatchedReason, Proposal, awaited_choice};
use crate::run::Loaded;
use crate::state::{State, StateError, Work};

/// Works out the repair of a fault, and puts it in `proposal` if the reviewer agrees. `None` if there is no way back.
pub fn review(
    fault: &Fault,
    loaded: &mut Loaded,
    state: Option<&State>,
    reviewer: &mut dyn Reviewer,
    proposal: &mut Proposal,
) -> Result<Option<Finding>> {
    if !fault.is_advice() {
        // A state that can be read is at most put aside for a copy. A damaged one is merged with a copy.
        let is_merged = state.is_none() && !matches!(loaded.state.get(), Err(StateError::Unfinished));
        let work = if is_merged { Work::Merge } else { Work::Compare };
        work.check_size(loaded.snapshot.bytes.len())
            .context("doctor cannot repair it, so use `tfstate-fix restore --from`")?;
    }
    loop {
        let consent = reviewer.consent();
        let mut repaired = match (fault.check, state) {
            _ if !proposal.patch.is_empty() => None,
            (StorageCheck::Damaged, _) => match damaged::repair(fault, loaded, consent)? {
                None => return Ok(None),
                found => found,
            },
            (StorageCheck::Conflict, _) => Some(merging::repair_conflict(fault, loaded, consent)?),
            (StorageCheck::Errored, Some(state)) => Some(errored::repair(fault, loaded, state, consent)?),
            (StorageCheck::WrongDigest, Some(state)) => Some(digest::repair(fault, loaded, state, consent)?),
            (StorageCheck::WrongLineage, Some(state)) => Some(lineage::repair(fault, state)),
            _ => None,
        };
        if let Some(way) = repaired.as_mut().and_then(|repaired| repaired.way.as_mut()) {
            if fault.check != StorageCheck::WrongLineage {
                way.objections.extend(lineage::agreed_force(loaded, consent));
            }
            let journal = loaded.history().and_then(|history| history.journal()).unwrap_or_default();
            way.compare(loaded, &journal.entries, false)?;
        }
        let mut finding = repaired.as_ref().unwrap_or(fault).finding(loaded.secrets);
        if repaired.is_none() {
            let why = "another repair comes first; run doctor again after it";
            finding.leave(NotPatched::new(NotPatchedReason::Held, why));
        }
        let awaited = Vec::from_iter(
            awaited_choice(&finding.inputs).map(|input| InputUse { shown: input.clone(), key: None }),
        );
        match (reviewer.review(&finding, &awaited)?, repaired) {
            (Decision::Reconsider, _) => continue,
            (Decision::Leave(why), _) => finding.leave(why),
            (Decision::Patch, Some(Fault { way: Some(way), errored_sha256, .. })) if awaited.is_empty() => {
                let earlier =
                    std::mem::replace(proposal, Proposal { errored_sha256, ..way.into_proposal(loaded)? });
                proposal.prepend(earlier);
            }
            (Decision::Patch, _) => {
                finding.leave(NotPatched::new(NotPatchedReason::Input, "it needs your choice"))
            }
        }
        return Ok(Some(finding));
    }
}
