//! From a STATE argument to the states that it names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::encrypted::{UnlessEncrypted, is_encrypted_file};
use super::local::LocalFile;
use super::remote::Bucket;
use super::settings::BackendSettings;
use super::stream::Stream;
use super::terraform::Terraform;
use super::workdir::{backend_of, current_workspace};
use super::{Config, Identity, StateArg, StateHandle, Workdir, is_url, location_of, remote};
use crate::base::{BACKUP_FOLDER, LOCK_FILE, STATE_FILE, WORKSPACE_FOLDER, folder_of, name_of, quoted};
use crate::sys::visible_entries;

/// What the flags say about reaching any state.
pub struct Access {
    pub config: Config,
    pub without_lock: bool,
    pub via_cli: bool,
    pub cli: Option<PathBuf>,
    pub timeout: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Workspaces {
    /// The one that a reference names, or else the current one.
    One,
    All,
}

pub struct StateResolver {
    pub access: Access,
    /// By their settings, so that many states in one bucket sign in once.
    pub(super) buckets: Mutex<HashMap<String, Arc<dyn Bucket>>>,
}

impl StateResolver {
    pub fn new(access: Access) -> Self {
        StateResolver { access, buckets: Mutex::default() }
    }

    pub fn discover(&self, reference: &StateArg, workspaces: Workspaces) -> Result<Vec<StateHandle>> {
        let mut config = self.access.config.clone();
        config.extend(&reference.config);
        let reference = StateArg {
            config,
            via_cli: reference.via_cli || self.access.via_cli,
            without_lock: reference.without_lock || self.access.without_lock,
            ..reference.clone()
        };
        let argument = &reference.argument;
        reference.workspace.as_deref().map(check_workspace_name).transpose()?;
        if argument.is_dir() {
            return self.working_directory(&reference, workspaces);
        }
        ensure!(!reference.via_cli, "--via-cli needs a working directory");
        if is_url(argument) {
            return self.url(&reference, workspaces);
        }
        ensure!(reference.workspace.is_none(), "--workspace needs a working directory or a URL, not a file");
        let is_stdin = argument == Path::new("-");
        if is_stdin || (argument.exists() && !argument.is_file()) {
            let backend = Box::new(Stream((!is_stdin).then(|| argument.clone())));
            return Ok(vec![StateHandle::new(
                location_of(argument),
                StateArg::to(argument),
                Identity::Stream(argument.clone()),
                backend,
            )]);
        }
        let mut source = local(argument)?;
        if let Some(remote) = backend_of_sibling(argument) {
            source.warnings.push(format!("this directory keeps its state in the {} backend, so this file may be stale; name the directory to reach that", quoted(&remote)));
        }
        Ok(vec![source])
    }

    fn working_directory(&self, reference: &StateArg, workspaces: Workspaces) -> Result<Vec<StateHandle>> {
        let folder = &reference.argument;
        let mut settings = backend_of(folder)?;
        let is_local = settings.kind == "local" && settings.computed.is_none();
        // In a mixed run, the rest of the settings are meant for the remote states.
        let overrides = if is_local {
            reference.config.only(&["path", "workspace_dir"])
        } else {
            reference.config.clone()
        };
        settings.config.extend(&overrides);
        let reference = &StateArg { config: overrides, ..reference.clone() };
        let unsupported = remote::unsupported(&settings)?;
        let is_native = is_local || (remote::is_native(&settings.kind) && unsupported.is_none());
        let cli = |workspace: &str| Terraform::new(&self.access, reference, &settings, workspace);
        let (names, warning) = match (workspaces, &reference.workspace) {
            (_, Some(name)) => (vec![name.clone()], None),
            (Workspaces::One, None) => (vec![current_workspace(folder)?], None),
            (Workspaces::All, None) if is_local => (local_workspaces(folder, &settings)?, None),
            (Workspaces::All, None) if is_native => self.workspaces(&settings)?,
            (Workspaces::All, None) => (cli("default").workspaces_with_state()?, None),
        };
        let names = if names.is_empty() { vec![current_workspace(folder)?] } else { names };
        let is_implied = workspaces == Workspaces::One && reference.workspace.is_none();

        let source = |name: &String| -> Result<StateHandle> {
            check_workspace_name(name)?;
            let reference = StateArg { workspace: Some(name.clone()), ..reference.clone() };
            let mut source = match is_native {
                true if is_local => local_workspace(folder, &settings, name, is_implied)?,
                true => self.remote(&settings, name, reference.clone())?,
                false => {
                    let suffix =
                        if name == "default" { String::new() } else { format!(" (workspace {name})") };
                    let identity = Identity::Workspace(folder.canonicalize()?, name.clone());
                    let mut source = StateHandle::new(
                        location_of(folder) + &suffix,
                        reference.clone(),
                        identity,
                        Box::new(cli(name)),
                    );
                    let why = |setting| match settings.is_initialized && settings.computed.is_some() {
                        true => format!(
                            "the backend block's `{setting}` is not what `init` recorded, so this goes through the CLI"
                        ),
                        false => format!(
                            "the native {} driver lacks `{setting}`, so this goes through the CLI",
                            settings.kind
                        ),
                    };
                    source.warnings.extend(unsupported.iter().map(why));
                    source
                }
            };
            source.warnings.extend(warning.clone());
            if is_native {
                source.backend = Box::new(UnlessEncrypted::new(source.backend, cli(name), reference.via_cli));
            }
            if !is_local {
                source.home = folder.clone();
            }
            // A file is named as a file, unless it takes the directory to find its lock file or to decrypt it.
            if !is_local
                || reference.via_cli
                || settings.text("path").or(settings.text("workspace_dir")).is_some()
                || source.file().is_some_and(is_encrypted_file)
            {
                source.reference = reference;
            }
            source.lock_file = Some(folder.join(LOCK_FILE)).filter(|file| file.exists()).or(source.lock_file);
            source.workdir = Some(Workdir { folder: folder.clone(), workspace: name.clone() });
            Ok(source)
        };
        names.iter().map(source).collect()
    }
}

/// A name becomes part of a path or a key, and may come from the environment.
fn check_workspace_name(name: &str) -> Result<()> {
    ensure!(name_of(Path::new(name)) == name && !name.is_empty(), "{} is not a workspace name", quoted(name));
    Ok(())
}

/// The remote backend of the directory in which this is the default state file.
fn backend_of_sibling(file: &Path) -> Option<String> {
    file.ends_with(STATE_FILE)
        .then(|| backend_of(folder_of(file)).ok())
        .flatten()
        .map(|settings| settings.kind)
        .filter(|kind| kind != "local")
}

fn local(path: &Path) -> Result<StateHandle> {
    let backend = LocalFile::new(path)?;
    let real = backend.real.clone();
    let above_workspaces = folder_of(&real).parent().filter(|folder| folder.ends_with(WORKSPACE_FOLDER));
    let folders = [Some(folder_of(path)), Some(folder_of(&real)), above_workspaces.and_then(Path::parent)];
    let lock_file =
        folders.into_iter().flatten().map(|folder| folder.join(LOCK_FILE)).find(|file| file.exists());
    Ok(StateHandle {
        lock_file,
        home: folder_of(&real).to_owned(),
        size: real.metadata().ok().map(|metadata| metadata.len()),
        ..StateHandle::new(location_of(path), StateArg::to(path), Identity::File(real), Box::new(backend))
    })
}

fn workspace_folder(folder: &Path, settings: &BackendSettings) -> PathBuf {
    folder.join(settings.text("workspace_dir").unwrap_or(WORKSPACE_FOLDER.into()))
}

fn workspace_file(folder: &Path, settings: &BackendSettings, name: &str) -> PathBuf {
    match name {
        "default" => folder.join(settings.text("path").unwrap_or(STATE_FILE.into())),
        _ => workspace_folder(folder, settings).join(name).join(STATE_FILE),
    }
}

/// Those that have a state.
fn local_workspaces(folder: &Path, settings: &BackendSettings) -> Result<Vec<String>> {
    let (mut names, others) = (vec!["default".to_owned()], workspace_folder(folder, settings));
    if others.is_dir() {
        names.extend(visible_entries(&others)?.iter().map(|path| name_of(path)));
    }
    names.retain(|name| workspace_file(folder, settings, name).is_file());
    Ok(names)
}

fn local_workspace(
    folder: &Path,
    settings: &BackendSettings,
    name: &str,
    is_implied: bool,
) -> Result<StateHandle> {
    let file = workspace_file(folder, settings, name);
    if file.exists() && !is_implied {
        return local(&file);
    }
    let mut others = local_workspaces(folder, settings)?;
    others.retain(|other| other != name);
    let others = others.join(", ");
    // A state that was deleted, and has backups, is still worth naming: it can be restored.
    if !file.exists() && !folder_of(&file).join(BACKUP_FOLDER).exists() {
        ensure!(
            others.is_empty(),
            "workspace {name} has no state; these do: {others}. Choose with --workspace"
        );
        let mut nearby = visible_entries(folder)?;
        nearby.retain(|path| path.extension().is_some_and(|extension| extension == "tfstate"));
        let example =
            nearby.first().map(|path| format!(", such as {}", location_of(path))).unwrap_or_default();
        bail!(
            "there is no {} in this directory. Name a state file{example}, or search with --recursive",
            name_of(&file)
        );
    }
    let mut source = local(&file)?;
    if is_implied && !others.is_empty() {
        source
            .warnings
            .push(format!("this is workspace {name} only; --workspace or --all-workspaces reaches {others}"));
    }
    Ok(source)
}
