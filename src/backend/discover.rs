//! From a STATE argument to the states that it names.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Backend;
use super::local::LocalFile;
use super::stream::Stream;
use super::workdir::{backend_of, current_workspace};
use crate::evidence::LOCK_FILE;
use crate::files::{folder_of, name_of, visible_entries};
use crate::text::quoted;

pub const STATE_FILE: &str = "terraform.tfstate";
pub const WORKSPACE_FOLDER: &str = "terraform.tfstate.d";

pub struct Source {
    /// How reports name it, and an argument that names it again.
    pub location: String,
    pub backend: Box<dyn Backend>,
    pub lock_file: Option<PathBuf>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Workspaces<'a> {
    Current,
    Named(&'a str),
    All,
}

pub fn discover(argument: &Path, workspaces: Workspaces) -> Result<Vec<Source>> {
    if argument.is_dir() {
        return working_directory(argument, workspaces);
    }
    ensure!(
        !argument.to_string_lossy().contains("://"),
        "remote states are not supported. Pull it with `terraform state pull > pulled.tfstate`"
    );
    ensure!(!matches!(workspaces, Workspaces::Named(_)), "--workspace needs a working directory, not a file");
    let is_stdin = argument == Path::new("-");
    if is_stdin || (argument.exists() && !argument.is_file()) {
        let backend = Box::new(Stream((!is_stdin).then(|| argument.to_owned())));
        return Ok(vec![Source {
            location: location_of(argument),
            backend,
            lock_file: None,
            warnings: Vec::new(),
        }]);
    }
    Ok(vec![local(argument, None)?])
}

/// An argument as reports show it. A URL loses the parts that may be credentials.
pub fn location_of(argument: &Path) -> String {
    let text = argument.to_string_lossy();
    match text.split_once("://") {
        Some((scheme, rest)) => {
            let rest = rest.split('?').next().unwrap_or_default();
            format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default())
        }
        None => text
            .strip_prefix("./")
            .filter(|rest| !rest.is_empty() && !rest.starts_with(['-', '/']))
            .unwrap_or(&text)
            .into(),
    }
}

fn local(path: &Path, working_directory: Option<&Path>) -> Result<Source> {
    let backend = LocalFile::new(path)?;
    let real_folder = backend.file().map(folder_of);
    let above_workspaces =
        real_folder.and_then(Path::parent).filter(|folder| folder.ends_with(WORKSPACE_FOLDER));
    let folders =
        [working_directory, Some(folder_of(path)), real_folder, above_workspaces.and_then(Path::parent)];
    let lock_file =
        folders.into_iter().flatten().map(|folder| folder.join(LOCK_FILE)).find(|file| file.exists());
    Ok(Source { location: location_of(path), backend: Box::new(backend), lock_file, warnings: Vec::new() })
}

fn working_directory(folder: &Path, workspaces: Workspaces) -> Result<Vec<Source>> {
    let settings = backend_of(folder)?;
    if settings.kind != "local" {
        bail!(
            "this directory keeps its state remotely ({}), so it was not examined, and a local file here may be \
             stale. Run `terraform state pull > pulled.tfstate` in it, and name that file",
            quoted(&settings.kind)
        );
    }
    let workspace_folder = folder.join(settings.text("workspace_dir").unwrap_or(WORKSPACE_FOLDER));
    let file_of = |name: &str| match name {
        "default" => folder.join(settings.text("path").unwrap_or(STATE_FILE)),
        _ => workspace_folder.join(name).join(STATE_FILE),
    };
    let mut present = vec!["default".to_owned()];
    if workspace_folder.is_dir() {
        present.extend(visible_entries(&workspace_folder)?.iter().map(|path| name_of(path)));
    }
    present.retain(|name| file_of(name).is_file());

    let name = match workspaces {
        Workspaces::All if !present.is_empty() => {
            return present.iter().map(|name| local(&file_of(name), Some(folder))).collect();
        }
        Workspaces::Named(name) => name.to_owned(),
        _ => current_workspace(folder)?,
    };
    ensure!(
        name_of(Path::new(&name)) == name && !name.is_empty(),
        "{} is not a workspace name",
        quoted(&name)
    );
    let file = file_of(&name);
    let others = present.iter().filter(|other| **other != name).cloned().collect::<Vec<_>>().join(", ");
    // A state that was deleted, and has backups, is still worth naming: it can be restored.
    if !file.exists() && !folder_of(&file).join(crate::apply::FOLDER).exists() {
        ensure!(
            others.is_empty(),
            "workspace {name} has no state; these do: {others}. Choose with --workspace"
        );
        let mut nearby = visible_entries(folder)?;
        nearby.retain(|path| path.extension().is_some_and(|extension| extension == "tfstate"));
        let example =
            nearby.first().map(|path| format!(", such as {}", location_of(path))).unwrap_or_default();
        bail!("there is no {} in this directory. Name a state file{example}", name_of(&file));
    }
    let mut source = local(&file, Some(folder))?;
    if matches!(workspaces, Workspaces::Current) && !others.is_empty() {
        source
            .warnings
            .push(format!("this is workspace {name} only; --workspace or --all-workspaces reaches {others}"));
    }
    Ok(vec![source])
}
