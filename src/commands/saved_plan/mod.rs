//! A reviewed plan in a file.
//!
//! It holds only redacted changes, so it cannot be applied as it is. `apply` works the edits out again, and compares
//! them with the saved ones.

mod action;
mod compare;
mod format;
mod replay;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use format::{SavedAction, SavedCommand, SavedFile, SavedPart, SavedPlan};
use format::{SavedEdit, SavedEvidence, SavedMigration, SavedReference, SavedState, SavedWorkdir};
pub use replay::ReplayProposer;

use crate::backend::{Config, StateArg, StateHandle, Workspaces};
use crate::base::{Limit, decode, portable, sha256};
use crate::evidence::ProviderVersion;
use crate::json::{Allowance, Node, pretty_json, stored};
use crate::run::{
    ChangeSet, EvidenceFiles, Gathering, GivenEvidence, Pipeline, Proposer, RunOptions, StateRun,
};
use crate::sys::{self, write_private};
use crate::terraform::Workdir;

fn is_plan(text: &str) -> bool {
    Node::parse(text).is_ok_and(|top| top.member("kind").string().is_some_and(|kind| kind == SavedPlan::KIND))
}

pub fn save(path: &Path, proposer: &dyn Proposer, changes: &ChangeSet, options: &RunOptions) -> Result<()> {
    // As in a write, one unreadable state does not hold up the rest.
    let has_read_any = changes.states.iter().any(|state| !state.has_error());
    ensure!(
        changes.error.is_none() && has_read_any && !(proposer.is_joint() && changes.has_errors()),
        "no plan was saved, because of the errors above"
    );
    let is_replaceable =
        || sys::read_text(path, Limit::SAVED_PLAN).is_ok_and(|text| text.is_empty() || is_plan(&text));
    ensure!(
        !path.exists() || (path.is_file() && is_replaceable()),
        "{} exists and is not a saved plan",
        path.display()
    );
    let (EvidenceFiles { config_dir, plan_json, schema_json }, versions) =
        (&options.evidence.files, &options.evidence.provider_versions);
    let mut plan = SavedPlan {
        kind: SavedPlan::KIND.into(),
        format_version: 1,
        tool_version: env!("CARGO_PKG_VERSION").into(),
        now: sys::now(),
        migrations: changes.migrations.iter().map(SavedMigration::from).collect(),
        provider_versions: versions
            .iter()
            .map(|each| format!("{}={}", each.provider, each.version))
            .collect(),
        evidence: SavedEvidence {
            config_dir: config_dir.as_deref().map(portable),
            plan_json: plan_json.as_deref().map(portable),
            schema_json: schema_json.as_deref().map(portable),
            gathered: changes.states.iter().any(|state| state.has_gathered),
        },
        states: changes.states.iter().filter_map(|state| saved_state(state, proposer.is_joint())).collect(),
        ..SavedPlan::default()
    };
    proposer.save(changes, &mut plan)?;
    let text = pretty_json(&serde_json::to_value(plan)?);
    Limit::SAVED_PLAN.check(text.len()).and_then(|()| Allowance::check(stored::MOST_VALUES, &text)).context(
        "no plan was saved, since `apply` could not read it. Plan for fewer states or objects at a time",
    )?;
    write_private(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

/// `None` if it has nothing to patch, unless it is part of a group.
fn saved_state(state: &StateRun, is_in_group: bool) -> Option<SavedState> {
    let (edits, patch) =
        (Vec::from_iter(state.proposal.chosen().map(SavedEdit::from)), &state.proposal.patch);
    let StateHandle { arg, workdir, .. } =
        state.handle.as_ref().filter(|_| state.is_ready() && (is_in_group || !edits.is_empty()))?;
    Some(SavedState {
        location: state.location.clone(),
        reference: Some(SavedReference {
            argument: arg.place.safe_argument().into(),
            workspace: arg.workspace.clone(),
            config: arg.config.without_secrets().0,
            via_cli: arg.via_cli,
        }),
        workdir: workdir
            .clone()
            .map(|Workdir { folder, workspace }| SavedWorkdir { folder: portable(&folder), workspace }),
        // A state that does not exist yet gets its lineage only when it is written.
        lineage: patch.serial_before.and(patch.lineage.clone()),
        serial: patch.serial_before.unwrap_or_default(),
        sha256: state.sha256().into(),
        edits,
    })
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self> {
        let not_ours = || format!("{} is not a plan that `tfstate-fix plan --out` saved", path.display());
        let bytes = sys::read(path, Limit::SAVED_PLAN)?;
        let text = decode(&bytes).ok().filter(|text| is_plan(text)).with_context(not_ours)?;
        SavedPlan::parse(&text).with_context(|| format!("cannot use {}", path.display()))
    }

    /// The evidence of the run that saved it. A file that is `given` now takes the place of the saved one.
    pub fn evidence(&self, given: EvidenceFiles) -> Result<GivenEvidence> {
        let files = EvidenceFiles {
            config_dir: given.config_dir.or(self.evidence.config_dir.clone()),
            plan_json: given.plan_json.or(self.evidence.plan_json.clone()),
            schema_json: given.schema_json.or(self.evidence.schema_json.clone()),
        };
        GivenEvidence::read(
            files,
            self.provider_versions.iter().map(|text| ProviderVersion::parse(text)).collect::<Result<_>>()?,
        )
    }

    /// What the run that saved it got from Terraform.
    pub fn gathering(&self) -> Gathering {
        match self.command.as_ref().filter(|_| self.evidence.gathered) {
            Some(command) if command.parts.is_empty() => Gathering::NeedsPlan,
            Some(_) => Gathering::Schemas,
            None => Gathering::Nothing,
        }
    }

    /// Its states, reached with today's credentials.
    pub fn find_states(&self, pipeline: &Pipeline) -> Result<Vec<StateRun>> {
        let arg = |saved: &SavedState| {
            let Some(SavedReference { argument, workspace, config, via_cli }) = &saved.reference else {
                return StateArg::to(&saved.location);
            };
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
        if self.tool_version == "0.1.0" {
            states.iter_mut().flat_map(|state| &mut state.handle).for_each(StateHandle::use_former_route);
        }
        // A local state is saved as its file, which does not lead to its configuration.
        let workdirs =
            HashMap::<_, _>::from_iter(self.states.iter().map(|saved| (&saved.location, &saved.workdir)));
        for handle in
            states.iter_mut().flat_map(|state| &mut state.handle).filter(|handle| handle.workdir.is_none())
        {
            let saved = workdirs.get(&handle.location).and_then(|workdir| workdir.as_ref());
            handle.workdir = saved
                .map(|saved| Workdir { folder: saved.folder.clone(), workspace: saved.workspace.clone() });
        }
        Ok(states)
    }
}
