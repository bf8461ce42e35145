//! The states of a working directory, each through a native backend or through the CLI.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use log::debug;

use super::cli::CliRoute;
use super::declared::{TERRAGRUNT, backend_of};
use super::directories::DirectorySettings;
use super::encrypted::is_encrypted_file;
use super::environments::{ChosenEnvironment, Environments};
use super::remote::{Driver, Drivers, configured_encryption};
use super::settings::BackendSettings;
use super::unit::{Units, settings_of};
use super::workspaces::{check_workspace_name, has_copy_beside, local_workspaces, workspace_file};
use super::{AccessFlags, Identity, Reach, StateArg, StateHandle, Workspaces, local, location_of};
use crate::base::{BACKUP_FOLDER, ERRORED_FILE, LOCK_FILE, STATE_FILE, folder_of, name_of};
use crate::encryption::Codec;
use crate::sys::{real_path, visible_entries};
use crate::terraform::{Environment, Unit, Workdir, current_workspace};

/// How the states of a working directory are reached.
enum StateRoute<'a> {
    Local,
    Native(Box<dyn Driver + 'a>),
    /// Through the CLI, with the reason for which a native driver was passed over, if there is one.
    Cli(Option<String>),
}

/// A working directory whose backend is known.
pub struct WorkingDirectory<'a> {
    access: &'a AccessFlags,
    folder: &'a Path,
    arg: StateArg,
    settings: BackendSettings,
    /// The unit, if this is one of Terragrunt's and it could be prepared.
    unit: Option<Arc<Unit>>,
    route: StateRoute<'a>,
    of_directory: DirectorySettings,
    environment: Option<Arc<Environment>>,
    /// What the user should know about each of its states.
    warning: Option<String>,
}

impl<'a> WorkingDirectory<'a> {
    pub fn read(
        access: &'a AccessFlags,
        (drivers, units): (&'a Drivers, &Units),
        folder: &'a Path,
        of_directory: DirectorySettings,
        arg: &StateArg,
    ) -> Result<Self> {
        let environments = Environments::of(folder, of_directory.environments()?)?;
        let (mut settings, environment, warning) = match environments.choose(arg)? {
            Some(ChosenEnvironment { environment, settings }) => (settings, Some(environment), None),
            None => (backend_of(folder)?, None, environments.warning_for_none(arg)),
        };
        let (mut unit, mut obstacle) = (None, None);
        if settings.kind == TERRAGRUNT {
            // If Terragrunt does not get that far, the CLI route shows its error.
            let prepared = units.get(access, folder, arg.workspace.as_deref());
            unit = prepared.inspect_err(|error| debug!("{}: {error:#}", folder.display())).ok();
            match unit.as_deref().map(settings_of) {
                Some(Ok(of_unit)) => settings = of_unit,
                Some(Err(error)) => obstacle = Some(format!("{error:#}")),
                None => {}
            }
        }
        let is_local = settings.kind == "local" && settings.computed.is_none();
        // In a mixed run, the rest of the settings are meant for the remote states.
        let config = if is_local { arg.config.only(&["path", "workspace_dir"]) } else { arg.config.clone() };
        settings.config.extend(&config);
        let route = match drivers.of_kind(access, &settings.kind) {
            _ if is_local => StateRoute::Local,
            Some(_) if arg.via_cli && settings.is_hosted() => StateRoute::Cli(None),
            Some(driver) => reason_for_cli(&*driver, &settings)?
                .map_or(StateRoute::Native(driver), |reason| StateRoute::Cli(Some(reason))),
            None => StateRoute::Cli(obstacle),
        };
        Ok(WorkingDirectory {
            access,
            folder,
            arg: StateArg {
                config,
                environment: environment.as_ref().map(|chosen| chosen.name.clone()),
                ..arg.clone()
            },
            settings,
            unit,
            route,
            of_directory,
            environment,
            warning,
        })
    }

    pub fn states(&self, workspaces: Workspaces) -> Result<Vec<StateHandle>> {
        let (mut names, warning) = match &self.arg.workspace {
            Some(name) => (vec![name.clone()], None),
            None if workspaces == Workspaces::One => (Vec::new(), None),
            None => match &self.route {
                StateRoute::Local => {
                    (local_workspaces(self.module_folder(), &self.settings, self.access.reach)?, None)
                }
                StateRoute::Native(driver) => driver.workspaces(&self.settings)?,
                StateRoute::Cli(_) => (self.cli_route("default")?.open().workspaces_with_state()?, None),
            },
        };
        if names.is_empty() {
            names.push(self.current_workspace()?);
        }
        let is_implied = workspaces == Workspaces::One && self.arg.workspace.is_none();
        let all = match self.route {
            StateRoute::Local => local_workspaces(self.module_folder(), &self.settings, Reach::Present).ok(),
            _ if workspaces == Workspaces::All && self.arg.workspace.is_none() => Some(names.clone()),
            _ => None,
        };
        let state = |name: &String| {
            let mut handle = self.state(name, is_implied)?.beside_unlisted(warning.clone());
            if let Some(all) = &all {
                handle.has_other_workspaces = all.iter().any(|other| other != name).into();
            }
            handle.warnings.extend(self.warning.clone());
            Ok(handle)
        };
        names.iter().map(state).collect()
    }

    fn module_folder(&self) -> &Path {
        self.unit.as_ref().map_or(self.folder, |unit| &unit.folder)
    }

    fn current_workspace(&self) -> Result<String> {
        let of_unit = self.unit.as_ref().and_then(|unit| unit.variable("TF_WORKSPACE"));
        let current = of_unit.map_or_else(|| current_workspace(self.module_folder()), Ok)?;
        Ok(match &self.route {
            StateRoute::Native(driver) if current == "default" => {
                driver.default_workspace(&self.settings).unwrap_or(current)
            }
            _ => current,
        })
    }

    /// The location and the identity of a workspace, where only the directory names it.
    fn names_of(&self, name: &str) -> Result<(String, Identity)> {
        let suffix = if name == "default" { String::new() } else { format!(" (workspace {name})") };
        let mut folder = real_path(self.folder)?;
        folder.extend(self.environment.iter().map(|environment| format!("@{}", environment.name)));
        Ok((self.arg.location() + &suffix, Identity::Workspace(folder, name.into())))
    }

    fn workdir(&self, workspace: &str) -> Result<Workdir> {
        let plan_args = self.of_directory.plan_args(self.arg.environment.as_deref(), workspace)?;
        Ok(Workdir {
            plan_args,
            environment: self.environment.clone(),
            ..Workdir::new(self.folder, workspace)
        })
    }

    fn cli_route(&self, workspace: &str) -> Result<CliRoute> {
        Ok(CliRoute {
            chosen: self.access.cli.clone(),
            variables: self.access.plan_arguments.clone(),
            workdir: self.workdir(workspace)?,
            settings: self.settings.clone(),
            encryption: configured_encryption(&self.settings),
            without_lock: self.arg.without_lock,
            has_overrides: !self.arg.config.is_empty(),
            timeout: self.access.program_timeout(),
        })
    }

    fn state(&self, name: &str, is_implied: bool) -> Result<StateHandle> {
        check_workspace_name(name)?;
        let (WorkingDirectory { folder, settings, .. }, module) = (self, self.module_folder());
        let arg = StateArg { workspace: Some(name.into()), ..self.arg.clone() };
        let mut handle = match &self.route {
            StateRoute::Local if arg.may_be_new => {
                let file = workspace_file(module, settings, name);
                ensure!(
                    folder_of(&file).is_dir(),
                    "there is no workspace {name}; create it with `terraform workspace new`"
                );
                local::handle(&file)?
            }
            // The cache or the environment may be new, and its state is then missing like a remote one.
            StateRoute::Local if self.unit.is_some() || self.environment.is_some() => {
                local::handle(&workspace_file(module, settings, name))?
            }
            StateRoute::Local => local_workspace(folder, settings, name, is_implied)?,
            StateRoute::Native(driver) => driver.open_state(settings, name, arg.clone())?,
            StateRoute::Cli(reason) => self.through_cli(name, arg.clone(), reason.as_deref())?,
        };
        match self.route {
            StateRoute::Cli(_) => {}
            _ if self.environment.is_some() => handle.rename(self.names_of(name)?.0),
            _ if settings.is_hosted() || self.unit.is_some() => {
                handle.name_by_directory(self.names_of(name)?)
            }
            _ => {}
        }
        match self.route {
            StateRoute::Cli(_) => {}
            _ if arg.via_cli => {
                handle.backend = Arc::new(self.cli_route(name)?.open().beside(handle.backend.clone()))
            }
            _ => handle.cli_route = Some(self.cli_route(name)?),
        }
        let is_local = matches!(self.route, StateRoute::Local);
        // Terragrunt's cache is often deleted, and is no place for backups.
        if !is_local || handle.home.iter().any(|part| part == ".terragrunt-cache") {
            handle.home = folder.into();
        }
        if !is_local {
            handle.unused_file = Some(folder.join(STATE_FILE));
        }
        handle.module_folder = Some(module.to_owned());
        handle.directory_backend = Some(settings.clone());
        let workdir = self.workdir(name)?;
        let found = Workdir { folder: module.to_owned(), ..workdir.clone() };
        let keeper = self.access.key_keeper(move || Some(found.clone())).for_unit(self.unit.clone());
        handle.codec = Codec::new(keeper).into();
        // A file is named as a file, unless it takes the directory to find its lock file or its settings, or to decrypt it.
        let has_settings = workdir.environment.is_some() || !workdir.plan_args.is_empty();
        let has_own_path = settings.text("path").or(settings.text("workspace_dir")).is_some();
        let needs_opentofu =
            || handle.own_settings_ask() == Some(true) || handle.file().is_some_and(is_encrypted_file);
        if !is_local || self.unit.is_some() || arg.via_cli || has_own_path || has_settings || needs_opentofu()
        {
            handle.arg = arg;
        }
        handle.lock_file = Some(folder.join(LOCK_FILE)).filter(|file| file.exists()).or(handle.lock_file);
        handle.workdir = Some(workdir);
        Ok(handle)
    }

    fn through_cli(&self, name: &str, arg: StateArg, reason: Option<&str>) -> Result<StateHandle> {
        let (location, identity) = self.names_of(name)?;
        let backend = Box::new(self.cli_route(name)?.open());
        let warnings = Vec::from_iter(reason.map(|reason| format!("{reason}, so this goes through the CLI")));
        Ok(StateHandle { warnings, ..StateHandle::new(location, arg, identity, backend) })
    }
}

fn reason_for_cli(driver: &dyn Driver, settings: &BackendSettings) -> Result<Option<String>> {
    Ok(match driver.unsupported(settings)? {
        Some(setting) if settings.is_initialized && settings.computed.is_some() => {
            Some(format!("the backend block's `{setting}` is not what `init` recorded"))
        }
        Some(setting) => Some(format!("the native {} driver lacks `{setting}`", settings.kind)),
        None => driver.needs_cli(settings),
    })
}

fn local_workspace(
    folder: &Path,
    settings: &BackendSettings,
    name: &str,
    is_implied: bool,
) -> Result<StateHandle> {
    let file = workspace_file(folder, settings, name);
    if file.exists() && !is_implied {
        return local::handle(&file);
    }
    let mut others = local_workspaces(folder, settings, Reach::Present)?;
    others.retain(|other| other != name);
    let others = others.join(", ");
    // A state that was deleted is still worth naming if there is a copy to bring it back from.
    let may_have_copy = [BACKUP_FOLDER, ERRORED_FILE].iter().any(|name| folder_of(&file).join(name).exists());
    if !file.exists() && !may_have_copy && !has_copy_beside(&file) {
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
    let mut handle = local::handle(&file)?;
    if is_implied && !others.is_empty() {
        let warning =
            format!("this is workspace {name} only; --workspace or --all-workspaces reaches {others}");
        handle.warnings.push(warning);
    }
    Ok(handle)
}
