//! Finding the directories of a repository that read the outputs of a state, or share its module.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Directory, RunOptions};
use crate::backend::{Place, StateArg, StateHandle, StateName};
use crate::base::distinct;
use crate::sys::{from_here, real_path};
use crate::terraform::{Workdir, dependents_below, is_unit, units_with_source_of};

/// How many folders below the top of a repository are looked into.
const DEPTH: usize = 12;

/// The top of the git repository of a folder. Without one, it is the folder that has both it and the current directory,
/// unless that holds much else.
fn repository_of(folder: &Path) -> Option<PathBuf> {
    let (folder, here) = (real_path(folder).ok()?, real_path(Path::new(".")).ok()?);
    let holds_much_else = |above: &Path| {
        let others =
            [std::env::home_dir().and_then(|home| Some(home.parent()?.into())), Some(std::env::temp_dir())];
        others
            .into_iter()
            .flatten()
            .any(|other: PathBuf| real_path(&other).is_ok_and(|other| other.starts_with(above)))
    };
    let shared =
        || folder.ancestors().find(|above| here.starts_with(above)).filter(|above| !holds_much_else(above));
    folder.ancestors().find(|above| above.join(".git").exists()).or_else(shared).map(from_here)
}

/// The tops of the repositories in which these states are used.
fn repositories(handles: &[&StateHandle]) -> Vec<PathBuf> {
    let folder = |handle: &&StateHandle| {
        Directory::of(handle).map_or(handle.home.clone(), |found| found.workdir.folder)
    };
    let all =
        distinct(distinct(handles.iter().map(folder)).iter().filter_map(|folder| repository_of(folder)));
    let is_below = |inner: &Path, outer: &Path| {
        inner != outer
            && real_path(inner)
                .is_ok_and(|inner| real_path(outer).is_ok_and(|outer| inner.starts_with(outer)))
    };
    Vec::from_iter(all.iter().filter(|inner| !all.iter().any(|outer| is_below(inner, outer))).cloned())
}

impl RunOptions {
    /// The working directories that share a repository with these states, once for each environment.
    fn directories_beside(&self, handles: &[&StateHandle]) -> Vec<StateArg> {
        let found = repositories(handles).into_iter().flat_map(|top| self.resolver.args_below(&top, DEPTH));
        let plain = |arg: StateArg| {
            let place = Place::Path(from_here(&real_path(arg.place.folder()?).ok()?));
            Some(StateArg { place, ..arg })
        };
        found.filter_map(plain).collect()
    }

    /// The state with this name, by its working directory in the repository of `reader`. Terragrunt's units are left out,
    /// since it would have to prepare each.
    pub fn owner_of(&self, name: &StateName, reader: &StateHandle) -> Option<StateHandle> {
        if let Some(Workdir { folder, workspace, .. }) = name.local_directory() {
            let arg =
                StateArg { workspace: Some(workspace), may_be_new: true, ..StateArg::to(from_here(&folder)) };
            return self.one_state(&arg).ok();
        }
        let workspaces =
            distinct(reader.workdir.iter().map(|workdir| workdir.workspace.as_str()).chain(["default"]));
        let mut directories = self.directories_beside(&[reader]);
        directories.retain(|arg| !arg.place.folder().is_some_and(is_unit));
        let each = |arg: StateArg| {
            workspaces.iter().map(move |name| StateArg {
                workspace: Some((*name).into()),
                may_be_new: true,
                ..arg.clone()
            })
        };
        let mut handles = directories.into_iter().flat_map(each).filter_map(|arg| self.one_state(&arg).ok());
        handles.find(|handle| StateName::all_of(handle).contains(name))
    }

    /// The other Terragrunt units of a state's repository that seem to take the same module.
    pub fn units_with_module_of(&self, handle: &StateHandle) -> Result<Vec<PathBuf>> {
        let Some(workdir) = &handle.workdir else { return Ok(Vec::new()) };
        let program = self.program(handle, workdir);
        let top = program.is_terragrunt().then(|| repository_of(&workdir.folder)).flatten();
        let Some(top) = top else { return Ok(Vec::new()) };
        units_with_source_of(&program, &workdir.folder, &top, self.resolver.access.program_timeout())
            .ok()
            .context("Terragrunt does not tell which other units take the same module")
    }

    /// The directories that may read any of `outputs` from one of these states, and what could not be searched.
    pub(super) fn possible_readers(
        &self,
        handles: &[&StateHandle],
        outputs: &[&str],
    ) -> (Vec<StateArg>, Vec<String>) {
        let may_read = |arg: &StateArg| {
            let directory = arg
                .place
                .folder()
                .and_then(|folder| Directory::at(folder.into(), Workdir::new(folder, "default")));
            let all = directory.map(|directory| directory.values(None).remote_states()).unwrap_or_default();
            all.iter().any(|data| outputs.iter().any(|output| data.reads(output)))
        };
        let (mut found, mut problems) = (self.directories_beside(handles), Vec::new());
        found.retain(may_read);
        let units = handles.iter().filter_map(|handle| Some((*handle, handle.workdir.as_ref()?)));
        let units = Vec::from_iter(units.filter(|(_, workdir)| is_unit(&workdir.folder)));
        let Some((handle, workdir)) = units.first() else { return (found, problems) };
        let folders = Vec::from_iter(units.iter().filter_map(|(_, workdir)| real_path(&workdir.folder).ok()));
        let (program, timeout) = (self.program(handle, workdir), self.resolver.access.program_timeout());
        for top in repositories(handles) {
            match dependents_below(&program, &top, timeout) {
                Ok(all) => {
                    let depending = all
                        .into_iter()
                        .filter(|(_, needed)| needed.iter().any(|unit| folders.contains(unit)));
                    found.extend(depending.map(|(unit, _)| StateArg::to(unit)));
                }
                Err(_) => problems.push(format!(
                    "`terragrunt find` fails in {}, so the units that read its outputs are not known",
                    top.display()
                )),
            }
        }
        (found, problems)
    }
}
