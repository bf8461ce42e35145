//! A reviewed plan in a file.
//!
//! It holds only redacted changes, so it cannot be applied as it is. `apply` works the edits out again, and compares
//! them with the saved ones.

mod compare;
mod replay;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
pub use compare::ReviewedEdits;
pub use replay::ReplayProposer;

use super::Request;
use crate::backend::{Config, StateArg, StateHandle, Workspaces};
use crate::base::{portable, sha256};
use crate::evidence::ProviderVersion;
use crate::history::{
    SavedEdit, SavedEvidence, SavedMigration, SavedPlan, SavedReference, SavedRequest, SavedState,
    SavedWorkdir, older,
};
use crate::model::{Finding, Proposal};
use crate::run::{ChangeSet, EvidenceFiles, GivenEvidence, Loaded, Pipeline, Proposer, RunOptions, StateRun};
use crate::sys;
use crate::terraform::Workdir;

/// A [`Proposer`] whose run can be saved with `--out`, and replayed with `apply --plan`.
pub trait Replayable: Proposer {
    /// The request that makes the same proposals again. It must hold no secret.
    fn request(&self, changes: &ChangeSet) -> Result<Request>;

    /// Adds to a plan what else a replay needs.
    fn save(&self, _changes: &ChangeSet, _plan: &mut SavedPlan) {}

    /// Takes from a plan what [`Replayable::save`] has added.
    fn restore(&mut self, _plan: &SavedPlan, _options: &RunOptions) -> Result<()> {
        Ok(())
    }

    /// The proposal for a state that is as it was reviewed.
    fn propose_again(&self, loaded: &mut Loaded, _reviewed: &ReviewedEdits) -> Result<Proposal> {
        self.propose(loaded)
    }

    /// Looks at the replayed run as a whole, in place of [`Proposer::check`].
    fn check_again(&self, _changes: &mut ChangeSet) -> Result<()> {
        Ok(())
    }
}

/// Saves the proposals of a run as a plan.
pub fn save_plan(
    path: &Path,
    proposer: &dyn Replayable,
    changes: &ChangeSet,
    options: &RunOptions,
) -> Result<()> {
    // As in a write, one unreadable state does not hold up the rest.
    let (has_read_any, is_joint) =
        (changes.states.iter().any(|state| !state.has_error()), proposer.profile().is_joint);
    ensure!(
        changes.error.is_none() && has_read_any && !(is_joint && changes.has_errors()),
        "no plan was saved, because of the errors above"
    );
    let (EvidenceFiles { config_dir, plan_json, schema_json }, versions) =
        (&options.evidence.files, &options.evidence.provider_versions);
    let Request { operation, arguments, flags, .. } = proposer.request(changes)?;
    check_keys_stay_out(&[&arguments[..], &flags].concat(), changes)?;
    let versions = versions.iter().map(|each| format!("{}={}", each.provider, each.version));
    let mut plan = SavedPlan {
        kind: SavedPlan::KIND.into(),
        format_version: SavedPlan::FORMAT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").into(),
        now: sys::now(),
        migrations: changes.migrations.iter().map(SavedMigration::from).collect(),
        provider_versions: versions.collect(),
        evidence: SavedEvidence {
            config_dir: config_dir.as_deref().map(portable),
            plan_json: plan_json.as_deref().map(portable),
            schema_json: schema_json.as_deref().map(portable),
            gathered: changes.states.iter().any(|state| state.has_gathered),
        },
        request: SavedRequest { command: operation.name.into(), arguments, flags },
        states: changes.states.iter().filter_map(|state| saved_state(state, is_joint)).collect(),
        ..SavedPlan::default()
    };
    proposer.save(changes, &mut plan);
    plan.write(path)
}

/// Fails if the plan could not do without an instance key that is a secret. `words` are those of its request.
fn check_keys_stay_out(words: &[String], changes: &ChangeSet) -> Result<()> {
    for StateRun { secrets, proposal, .. } in &changes.states {
        ensure!(
            words.iter().all(|word| secrets.mask_keys(word) == *word),
            "no plan was saved, because it would hold an instance key that is a secret. Write [*] in place of that key, \
             or run the command without --out"
        );
        let masked =
            |finding: &Finding| (finding.origin.name().to_owned(), finding.masked_address().to_string());
        let with_secret_key =
            proposal.findings.iter().filter(|finding| finding.masked_address() != finding.address);
        let (chosen, left): (Vec<_>, Vec<_>) =
            with_secret_key.partition(|finding| finding.not_patched.is_none());
        let chosen = HashSet::<_>::from_iter(chosen.into_iter().map(masked));
        if let Some((_, address)) = left.into_iter().map(masked).find(|left| chosen.contains(left)) {
            bail!(
                "no plan was saved, because it would patch only some of the objects at {address}, and cannot tell them \
                 apart without their keys, which are secrets. Run the command without --out"
            );
        }
    }
    Ok(())
}

/// A state as the plan has it. `None` if it has nothing to patch, unless it is part of a group.
fn saved_state(state: &StateRun, is_in_group: bool) -> Option<SavedState> {
    let (edits, patch) =
        (Vec::from_iter(state.proposal.chosen().map(SavedEdit::from)), &state.proposal.patch);
    if !state.is_ready() || (edits.is_empty() && !is_in_group) {
        return None;
    }
    let StateHandle { arg, workdir, .. } = state.handle.as_ref()?;
    Some(SavedState {
        location: state.location.clone(),
        reference: SavedReference {
            argument: arg.argument().into(),
            workspace: arg.workspace.clone(),
            config: arg.config.without_secrets().0,
            via_cli: arg.via_cli,
        },
        workdir: workdir
            .clone()
            .map(|Workdir { folder, workspace, .. }| SavedWorkdir { folder: portable(&folder), workspace }),
        // A state that does not exist yet gets its lineage only when it is written.
        lineage: patch.serial_before.and(patch.lineage.clone()),
        serial: patch.serial_before.unwrap_or_default(),
        sha256: state.sha256().into(),
        edits,
    })
}

impl SavedPlan {
    /// The evidence of the run that saved it. A file that is `given` now takes the place of the saved one.
    pub fn evidence(&self, given: EvidenceFiles) -> Result<GivenEvidence> {
        let files = EvidenceFiles {
            config_dir: given.config_dir.or(self.evidence.config_dir.clone()),
            plan_json: given.plan_json.or(self.evidence.plan_json.clone()),
            schema_json: given.schema_json.or(self.evidence.schema_json.clone()),
        };
        let versions = self.provider_versions.iter().map(|text| ProviderVersion::parse(text));
        GivenEvidence::read(files, versions.collect::<Result<_>>()?)
    }

    /// The states of the plan, reached with today's credentials.
    pub fn find_states(&self, pipeline: &Pipeline) -> Result<Vec<StateRun>> {
        let arg = |saved: &SavedState| {
            let SavedReference { argument, workspace, config, via_cli } = &saved.reference;
            let mut config = Config(config.clone());
            config.extend(&pipeline.options.resolver.access.config);
            StateArg {
                workspace: workspace.clone(),
                config,
                via_cli: *via_cli,
                may_be_new: saved.sha256 == sha256(b""),
                ..StateArg::to(argument)
            }
        };
        let mut states = pipeline.find(&Vec::from_iter(self.states.iter().map(arg)), Workspaces::One)?;
        for handle in states.iter_mut().flat_map(|state| &mut state.handle) {
            older::route_as_saved(handle, self);
        }
        // A local state is saved as its file, which does not lead to its configuration.
        let workdirs =
            HashMap::<_, _>::from_iter(self.states.iter().map(|saved| (&saved.location, &saved.workdir)));
        for handle in
            states.iter_mut().flat_map(|state| &mut state.handle).filter(|handle| handle.workdir.is_none())
        {
            let saved = workdirs.get(&handle.location).and_then(|workdir| workdir.as_ref());
            let directories = &pipeline.options.resolver.directories;
            handle.workdir =
                saved.map(|saved| directories.workdir(&saved.folder, &saved.workspace)).transpose()?;
        }
        Ok(states)
    }
}
