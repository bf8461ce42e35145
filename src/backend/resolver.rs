//! From a STATE argument to the states that it names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::declared::{backend_of, has_state};
use super::directories::Directories;
use super::encrypted::module_with_key;
use super::environments::Environments;
use super::handle::FindAll;
use super::remote::Drivers;
use super::stream::Stream;
use super::unit::Units;
use super::walk::states_below;
use super::working_directory::WorkingDirectory;
use super::workspaces::check_workspace_name;
use super::{
    AccessFlags, BackupBucket, Config, Identity, Place, Reach, SharedObject, StateArg, StateHandle,
    Workspaces, local,
};
use crate::base::{STATE_FILE, distinct, folder_of, quoted};
use crate::encryption::Codec;
use crate::provider::mask_by_cached_schemas;

/// The finder of states, which turns STATE arguments into handles.
pub struct StateResolver {
    pub access: AccessFlags,
    pub directories: Directories,
    drivers: Drivers,
    units: Units,
}

impl StateResolver {
    pub fn new(access: AccessFlags) -> Self {
        StateResolver {
            access,
            directories: Directories::default(),
            drivers: Drivers::default(),
            units: Units::default(),
        }
    }

    pub fn resolve(&self, arg: &StateArg, workspaces: Workspaces) -> Result<Vec<StateHandle>> {
        let mut handles = self.open(arg, workspaces)?;
        for handle in handles.iter_mut().filter(|handle| handle.module_folder.is_none()) {
            // Nothing ties a URL to any directory, so only TF_ENCRYPTION can have its key.
            let (file, is_url) = (handle.file().map(Path::to_owned), arg.place.is_url());
            let directories = self.directories.clone();
            let find_module = move || {
                let module = if is_url { None } else { module_with_key(file.as_deref()) }?;
                // Without the settings, a key that needs their variables fails by itself.
                Some(directories.workdir(&module.folder, &module.workspace).unwrap_or(module))
            };
            handle.codec = Codec::new(self.access.key_keeper(find_module)).into();
        }
        handles.iter().filter_map(|handle| handle.lock_file.clone()).for_each(mask_by_cached_schemas);
        let (may_be_new, find_all) = (arg.may_be_new, Some(self.find_all()));
        let complete = |handle| StateHandle { may_be_new, find_all: find_all.clone(), ..handle };
        Ok(handles.into_iter().map(complete).collect())
    }

    /// The way by which a handle finds the other states of its directory, if it comes to need them.
    fn find_all(&self) -> Arc<FindAll> {
        let access = AccessFlags { reach: Reach::Present, ..self.access.clone() };
        let directories = self.directories.clone();
        Arc::new(move |arg| {
            StateResolver { directories: directories.clone(), ..StateResolver::new(access.clone()) }
                .states_of(arg)
        })
    }

    /// Each workspace of a directory, in the environment that `arg` names or else in each. An error stands for any number.
    pub fn states_of(&self, arg: &StateArg) -> Vec<Result<StateHandle>> {
        let args = if arg.environment.is_some() { vec![arg.clone()] } else { self.each_environment(arg) };
        let states = |arg: &StateArg| match self.resolve(arg, Workspaces::All).context(arg.location()) {
            Ok(handles) => handles.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        };
        let mut all: Vec<_> = args.iter().flat_map(states).collect();
        let gap = all.iter().flatten().find_map(|handle| handle.search_gap.clone());
        all.extend(gap.map(|gap| Err(anyhow!(gap))));
        all
    }

    /// The arguments that name the states up to `depth` folders below `root`, with one for each environment of a directory.
    pub fn args_below(&self, root: &Path, depth: usize) -> Vec<StateArg> {
        let may_have_environments = |folder: &Path| {
            !self.directories.of(folder).is_ok_and(|settings| settings.environment_names().is_empty())
        };
        let named = |path| StateArg { place: Place::Path(path), ..StateArg::default() };
        let below = states_below(root, depth, self.access.reach, &may_have_environments).into_iter();
        below.flat_map(|path| self.each_environment(&named(path))).collect()
    }

    /// The argument for each environment of the directory that `arg` names. `arg` itself is among them if the
    /// directory has no environments, or is initialised for a state that is none of theirs.
    pub fn each_environment(&self, arg: &StateArg) -> Vec<StateArg> {
        // Settings that cannot be read fail when their directory is opened.
        let settings = arg.place.folder().and_then(|folder| self.directories.of(folder).ok());
        let names = distinct(settings.iter().flat_map(|settings| settings.environment_names()));
        if names.is_empty() {
            return vec![arg.clone()];
        }
        let has_unlisted_state = arg.place.folder().zip(settings).is_some_and(|(folder, settings)| {
            let environments = settings.environments().and_then(|listed| Environments::of(folder, listed));
            environments.is_ok_and(|all| all.is_initialised_for_another_state()) && has_state(folder)
        });
        let listed = names.into_iter().map(Some).chain(has_unlisted_state.then_some(None));
        listed.map(|environment| StateArg { environment, ..arg.clone() }).collect()
    }

    pub fn has_unsound_settings(&self, arg: &StateArg) -> bool {
        arg.place.folder().is_some_and(|folder| self.directories.of(folder).is_err())
    }

    /// The bucket of a `--backup-dir` URL. It signs in as `state` does, if both are in one account.
    pub fn backup_bucket(
        &self,
        url: &str,
        state: Option<&StateHandle>,
        overrides: &Config,
    ) -> Result<BackupBucket> {
        self.drivers.for_backups(&self.access, url)?.backup_bucket(url, state, overrides)
    }

    fn open(&self, arg: &StateArg, workspaces: Workspaces) -> Result<Vec<StateHandle>> {
        let mut config = self.access.config.clone();
        config.extend(&arg.config);
        let arg = StateArg {
            config,
            via_cli: arg.via_cli || self.access.via_cli,
            without_lock: arg.without_lock || self.access.without_lock,
            ..arg.clone()
        };
        arg.workspace.as_deref().map(check_workspace_name).transpose()?;
        if let Some(folder) = arg.place.folder() {
            let of_directory = self.directories.of(folder)?;
            return WorkingDirectory::read(
                &self.access,
                (&self.drivers, &self.units),
                folder,
                of_directory,
                &arg,
            )?
            .states(workspaces);
        }
        ensure!(arg.environment.is_none(), "there is no such directory");
        ensure!(!arg.via_cli, "--via-cli needs a working directory");
        let stream = |pipe: Option<&PathBuf>| {
            let identity = Identity::Stream(pipe.cloned());
            StateHandle::new(arg.place.location(), arg.clone(), identity, Box::new(Stream(pipe.cloned())))
        };
        let handle = match &arg.place {
            Place::Url(url) => {
                return self.drivers.for_url(&self.access, url)?.open_url(url, &arg, workspaces);
            }
            _ if arg.workspace.is_some() => {
                bail!("--workspace needs a working directory or a URL, not a file")
            }
            Place::Standard => stream(None),
            Place::Path(pipe) if pipe.exists() && !pipe.is_file() => stream(Some(pipe)),
            Place::Path(file) => {
                let mut handle = local::handle(file)?;
                if let Some(kind) = backend_of_sibling(file) {
                    handle.unused_file = Some(file.clone());
                    handle.warnings.push(format!(
                        "this directory keeps its state in the {} backend, so this file may be stale; name \
                         the directory to reach that",
                        quoted(&kind)
                    ));
                }
                handle
            }
        };
        Ok(vec![handle])
    }
}

impl SharedObject {
    /// Opens the object at `key`. `config` has the settings of a backend of this kind.
    pub fn open(resolver: &StateResolver, kind: &str, config: Config, key: &str) -> Result<Self> {
        SharedObject::connect(kind, config, key, resolver.access.timeout)
    }
}

/// The remote backend of the directory in which this is the default state file.
fn backend_of_sibling(file: &Path) -> Option<String> {
    if !file.ends_with(STATE_FILE) {
        return None;
    }
    Some(backend_of(folder_of(file)).ok()?.kind).filter(|kind| kind != "local")
}
