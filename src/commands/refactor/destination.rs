//! The destination of a move between states, which must not be open to two readings.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::backend::{Place, StateArg, StateHandle, Workspaces, location_of};
use crate::base::{ERRORED_FILE, STATE_FILE, distinct, folder_of, shell_word, some_of};
use crate::run::{Pipeline, StateRun, has_configuration};
use crate::sys::from_here;

/// The workspace of a state. `None` if it was named in a way that has no workspaces.
fn workspace_of(handle: &StateHandle) -> Option<&str> {
    match &handle.workdir {
        Some(workdir) => Some(&workdir.workspace),
        None if handle.arg.place.is_in_bucket() => Some(handle.arg.workspace.as_deref().unwrap_or("default")),
        None => None,
    }
}

/// Fails if a path may be a mistyped directory, or a file in place of a directory.
fn check_path(path: &Path) -> Result<()> {
    let (location, file) = (location_of(path), path.with_added_extension("tfstate"));
    if path.is_dir() {
        ensure!(
            !file.is_file() || has_configuration(path) || location.ends_with('/'),
            "{location} is a directory without a configuration, and there is also the file {}. Name that file, or \
             write {location}/ for the directory",
            location_of(&file)
        );
    } else if path.extension().is_some_and(|ending| ending == "backup") || path.ends_with(ERRORED_FILE) {
        bail!(
            "{location} is a copy that Terraform does not read, and may overwrite. Name the state or its directory"
        );
    } else if !path.exists() {
        ensure!(!location.ends_with('/'), "there is no directory {location}");
        ensure!(
            path.extension().is_some_and(|ending| ending == "tfstate"),
            "there is no directory or file {location}. To move into a new file, give a name that ends in .tfstate"
        );
    }
    Ok(())
}

impl Pipeline<'_> {
    /// Adds the destination of `mv --to-state` to the sources in `states`, and gives its position. `is_workspace_named`
    /// says that the flags have chosen the workspaces of the sources.
    pub fn find_destination(
        &self,
        arg: &StateArg,
        states: &mut Vec<StateRun>,
        is_workspace_named: bool,
    ) -> Result<usize> {
        if let Place::Path(path) = &arg.place {
            check_path(path)?;
        }
        let index = self.find_one(arg, states)?;
        let destination = states[index].handle()?;
        if let Some(file) = destination.file().filter(|file| !file.exists())
            && destination.unused_file.is_some()
        {
            bail!(
                "{} keeps its state in a remote backend, so Terraform would never read the new file {}. Name the \
                 directory",
                location_of(&from_here(folder_of(file))),
                destination.location
            );
        }
        if let Some(file) = destination.file().filter(|file| !file.exists() && file.ends_with(STATE_FILE)) {
            let directory = StateArg {
                workspace: Some("default".into()),
                may_be_new: true,
                ..StateArg::to(from_here(folder_of(file)))
            };
            let used = self.options.resolver.resolve(&directory, Workspaces::One).unwrap_or_default();
            if let Some(used) = used.iter().find(|used| {
                destination.workdir.is_none() && used.file().is_some_and(|its_file| its_file != file)
            }) {
                bail!(
                    "that directory keeps its state in {}, so Terraform would never read the new file {}. Name the directory",
                    used.location,
                    destination.location
                );
            }
        }
        if let Some(implied) = destination.arg.environment.as_ref().filter(|_| arg.environment.is_none()) {
            let mut sources = states.iter().flat_map(|state| &state.handle);
            ensure!(
                sources.all(|source| source.arg.environment.as_ref().is_none_or(|name| name == implied)),
                "the source is of another environment than {implied}, which {} alone means. Name the one that you mean, \
                 as in {}",
                arg.location(),
                shell_word(&destination.arg.argument())
            );
        }
        if arg.workspace.is_some() || !(arg.place.folder().is_some() || arg.place.is_in_bucket()) {
            return Ok(index);
        }
        let Some(implied) = workspace_of(destination) else { return Ok(index) };
        let sources = states.iter().flat_map(|state| &state.handle);
        let names = distinct(
            sources.filter(|source| source.identity != destination.identity).filter_map(workspace_of),
        );
        ensure!(
            names.len() < 2 || !is_workspace_named,
            "the sources are in the workspaces {}, and a move has one destination. Move one workspace at a time, with \
             --workspace and --to-workspace",
            some_of(&names)
        );
        for name in names.into_iter().filter(|name| *name != implied) {
            ensure!(
                !is_workspace_named && !self.has_workspace(arg, name),
                "the source is workspace {name}, and {} alone means its workspace {implied}. Say which one you mean, \
                 with --to-workspace {} or --to-workspace {}",
                arg.location(),
                shell_word(name),
                shell_word(implied)
            );
        }
        Ok(index)
    }

    fn has_workspace(&self, arg: &StateArg, name: &str) -> bool {
        let resolver = &self.options.resolver;
        let named = StateArg { workspace: Some(name.into()), ..arg.clone() };
        // A local workspace opens only if it exists, and is not listed while it has no state.
        let Ok(opened) = resolver.resolve(&named, Workspaces::One) else { return false };
        if opened.iter().any(|handle| handle.file().is_some()) {
            return true;
        }
        // A destination that has no state yet may have nothing to list.
        let all = resolver.resolve(arg, Workspaces::All).unwrap_or_default();
        all.iter().any(|handle| workspace_of(handle) == Some(name))
    }
}
