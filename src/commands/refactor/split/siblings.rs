//! The other workspaces, environments and units with a source's configuration, which need the same move.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::Split;
use crate::backend::{StateArg, StateHandle, location_of, or_empty};
use crate::base::some_of;
use crate::model::{Intent, Proposal};
use crate::run::{Directory, Loaded};
use crate::state::State;
use crate::sys::real_path;

/// A sibling as a message names it. Its directory alone could be taken for the workspace of the source.
fn name_of(other: StateHandle, source_workspace: &str) -> String {
    match Directory::of(&other) {
        Some(its) if its.workdir.workspace == source_workspace => its.name_with_workspace(),
        Some(its) => format!("workspace {} of {}", its.workdir.workspace, its.name()),
        None => other.location,
    }
}

impl Split<'_, '_> {
    /// The warnings that other states with a source's configuration have what moves too, or could not be read.
    pub(super) fn sibling_warnings(&self, index: usize, proposal: &Proposal) -> Vec<String> {
        let Loaded { handle, options, .. } = &self.all[index];
        let Some(directory) = self.directories[index].as_ref().filter(|_| !proposal.transfer.to.is_empty())
        else {
            return Vec::new();
        };
        let leaving = proposal
            .findings
            .iter()
            .filter(|finding| matches!(finding.intent, Some(Intent::Move { state: Some(_), .. })));
        let leaving = HashSet::<_>::from_iter(
            leaving.map(|finding| finding.address.instance.resource.in_configuration()),
        );
        if leaving.is_empty() {
            return Vec::new();
        }
        let needs_move = |other: &mut StateHandle| -> Result<bool> {
            if self.all.iter().any(|loaded| loaded.handle.identity == other.identity) {
                return Ok(false);
            }
            let bytes = or_empty(options.read_state(other))?.bytes;
            let text = State::into_text(bytes).context(other.location.clone())?;
            if text.trim().is_empty() {
                return Ok(false);
            }
            let state = State::parse(&text).context(other.location.clone())?;
            Ok(state.resources.iter().any(|resource| leaving.contains(&resource.as_dependency())))
        };
        let whole = StateArg {
            workspace: None,
            environment: None,
            config: handle.arg.config.clone(),
            ..directory.arg()
        };
        let (mut names, mut errors) = (Vec::new(), Vec::new());
        for found in options.resolver.states_of(&whole) {
            match found.and_then(|mut other| Ok(needs_move(&mut other)?.then_some(other))) {
                Ok(Some(other)) => names.push(name_of(other, &directory.workdir.workspace)),
                Ok(None) => {}
                Err(error) => errors.push(format!("{error:#}")),
            }
        }
        if handle.is_beside_initialised_state() {
            errors.push("the directory is initialised for another state than --backend-config names".into());
        }
        let units = options.units_with_module_of(handle).unwrap_or_else(|error| {
            errors.push(format!("{error:#}"));
            Vec::new()
        });
        let is_in_run = |unit: &Path| {
            self.directories
                .iter()
                .flatten()
                .any(|each| real_path(&each.workdir.folder).ok() == real_path(unit).ok())
        };
        let units =
            Vec::from_iter(units.iter().filter(|unit| !is_in_run(unit)).map(|unit| location_of(unit)));
        let mut warnings = Vec::new();
        if !names.is_empty() {
            warnings.push(format!(
                "other states share this configuration. Make the same move in each, or its next apply destroys what you \
                 take out of the configuration: {}",
                some_of(names)
            ));
        }
        if !units.is_empty() {
            warnings.push(format!(
                "other Terragrunt units seem to take the same module. If they do, make the same move in each before it gets \
                 the changed module, or its next apply destroys what you take out: {}",
                some_of(units)
            ));
        }
        if !errors.is_empty() {
            warnings.push(format!(
                "not checked: whether other states of {} need the same move before their next apply: {}",
                directory.name(),
                some_of(errors)
            ));
        }
        warnings
    }
}
