//! Any backend without a native driver, through `state pull` and `state push`.

mod guard;
mod holding;
mod program_check;
mod pulled;

use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use guard::Push;
use jiff::Timestamp;
use pulled::PulledSigns;

use super::declared::recorded;
use super::settings::BackendSettings;
use super::{
    Abilities, Backend, BackendError, BackendFacts, Encryption, Encrypts, LockError, LockGuard, LockSearch,
    Locks, Provenance, RemoteRuns, RemoteVariables, Snapshot, Version, VersionList, Versioning, Wait, Writer,
    or_empty,
};
use crate::base::{decode, quoted};
use crate::encryption::{asks_for_encryption, looks_encrypted};
use crate::sys;
use crate::terraform::{LockInfo, PlanArguments, Program, Release, Stderr, Workdir};

/// An address that no state has, for a command that is run only to take the lock.
const NO_ADDRESS: &str = "tfstate_fix.nothing";

/// What it takes to reach the state of a working directory through the CLI.
#[derive(Clone)]
pub struct CliRoute {
    /// The program that `--cli` names.
    pub chosen: Option<PathBuf>,
    pub variables: Arc<PlanArguments>,
    pub workdir: Workdir,
    pub settings: BackendSettings,
    /// How the state's bucket encrypts it, which a pull does not show.
    pub encryption: Encryption,
    pub without_lock: bool,
    /// Whether `--backend-config` changes a setting.
    pub has_overrides: bool,
    /// The time limit for one run of the program, which starts up and makes many requests.
    pub timeout: Duration,
}

/// A state that is pulled and pushed.
pub struct CliState {
    route: CliRoute,
    program: Program,
    /// The native backend of the same state, which can show what is stored.
    native: Option<Arc<dyn Backend>>,
    stored: OnceLock<StoredSigns>,
    /// What the last pull showed.
    pulled_signs: Mutex<PulledSigns>,
    module_folder: OnceLock<Option<PathBuf>>,
    release: OnceLock<Option<Release>>,
}

/// What the stored bytes show and a pull hides. Nothing is known where no native backend can read them.
#[derive(Default)]
struct StoredSigns {
    version: Option<semver::Version>,
    is_encrypted: bool,
}

impl StoredSigns {
    fn of(start: &[u8]) -> Self {
        StoredSigns { version: pulled::stamped_version(start), is_encrypted: looks_encrypted(start) }
    }
}

impl CliRoute {
    pub fn open(self) -> CliState {
        self.open_with(false)
    }

    /// Opens a state that needs OpenTofu. `encryption` is what its bucket adds, and `stored` is what that holds.
    pub fn open_encrypted(self, encryption: Encryption, stored: &[u8]) -> CliState {
        CliState { stored: StoredSigns::of(stored).into(), ..CliRoute { encryption, ..self }.open_with(true) }
    }

    fn open_with(self, needs_opentofu: bool) -> CliState {
        CliState {
            program: Program::for_directory(&self.workdir.folder, self.chosen.as_deref(), needs_opentofu)
                .with_variables(self.variables.clone()),
            route: self,
            native: None,
            stored: OnceLock::new(),
            pulled_signs: Mutex::default(),
            module_folder: OnceLock::new(),
            release: OnceLock::new(),
        }
    }
}

impl CliState {
    /// Adds the state's native backend, through which the stored bytes can be seen.
    pub fn beside(self, native: Arc<dyn Backend>) -> Self {
        CliState { native: Some(native), ..self }
    }

    fn stored(&self) -> &StoredSigns {
        let peek = || Some(StoredSigns::of(&self.native.as_ref()?.peek().ok()?));
        self.stored.get_or_init(|| peek().unwrap_or_default())
    }

    fn pulled_signs(&self) -> PulledSigns {
        self.pulled_signs.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The folder with the configuration and the record of `init`. With Terragrunt, they are there after a pull.
    fn module_folder(&self) -> &Path {
        let CliRoute { workdir, timeout, .. } = &self.route;
        let found = self.module_folder.get_or_init(|| self.program.module_folder(workdir, *timeout));
        found.as_ref().unwrap_or(&workdir.folder)
    }

    /// The provider by which the lock can be held, if it can be.
    fn provider_to_hold_by(&self) -> Option<String> {
        let CliRoute { settings, workdir, without_lock, .. } = &self.route;
        let provider = self.pulled_signs().provider?;
        let behind_terragrunt =
            if self.program.is_terragrunt() { recorded(self.module_folder()).ok().flatten() } else { None };
        let settings = behind_terragrunt.as_ref().unwrap_or(settings);
        (!without_lock && holding::lets_a_push_pass(settings, &workdir.workspace)).then_some(provider)
    }

    fn check_reachable(&self) -> Result<()> {
        // The CLI would go by what `init` recorded, and so perhaps to another state than the one we name.
        ensure!(
            !self.route.has_overrides,
            "this state goes through the CLI, which --backend-config cannot reach; give the setting to `terraform init`"
        );
        Ok(())
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        self.check_reachable()?;
        self.program.run(&self.route.workdir, arguments, input, self.route.timeout)
    }

    fn failure(&self, what: &str, output: &Output) -> anyhow::Error {
        let said = self.route.settings.scrub(&Stderr::of(output).text);
        anyhow!("`{} {what}` failed: {said}", self.program.name())
    }

    /// Runs a command, and gives its standard output if it succeeds.
    fn output_of(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.run(arguments, b"")?;
        ensure!(output.status.success(), self.failure(&arguments.join(" "), &output));
        Ok(output.stdout)
    }

    /// The workspaces that have a state. `default` is always listed, so its state is read to see.
    pub fn workspaces_with_state(&self) -> Result<Vec<String>> {
        let listing = self.run(&["workspace", "list"], b"")?;
        if !listing.status.success() {
            ensure!(Stderr::of(&listing).lacks_workspaces(), self.failure("workspace list", &listing));
            return Ok(Vec::new());
        }
        let mut names = workspaces_in(&listing.stdout)?;
        if names.len() > 1 && names.contains(&"default".into()) && or_empty(self.read())?.bytes.is_empty() {
            names.retain(|name| name != "default");
        }
        Ok(names)
    }

    /// The id that `force-unlock` takes in HCP Terraform, which is the organisation and the workspace.
    fn hosted_lock_id(&self) -> Option<String> {
        let settings = &self.route.settings;
        if !settings.is_hosted() {
            return None;
        }
        let prefixed =
            || settings.text("workspaces.prefix").unwrap_or_default() + &self.route.workdir.workspace;
        let name = settings.text("workspaces.name").unwrap_or_else(prefixed);
        Some(format!("{}/{name}", settings.or_env("organization", &["TF_CLOUD_ORGANIZATION"])?))
    }

    fn write_warning(&self) -> Option<String> {
        let version =
            self.pulled_signs().version.filter(|version| (version.major, version.minor) < (1, 12))?;
        Some(format!(
            "the state is pulled with `{}`, at version {version}, which drops resource identities. If version 1.12 or \
             later has stored any, both the written state and its backup lose them",
            self.program.name()
        ))
    }

    fn pull(&self) -> Result<Snapshot> {
        match pulled::state_in(&self.output_of(&["state", "pull"])?) {
            Err(error) if self.route.settings.is_hosted() && error.is::<BackendError>() => {
                Err(error.context("the token may not read this workspace's states, or else"))
            }
            pulled => {
                let (text, pulled_signs) = pulled?;
                *self.pulled_signs.lock().unwrap_or_else(PoisonError::into_inner) = pulled_signs;
                Ok(text.into_bytes().into())
            }
        }
    }
}

/// The names in the output of `workspace list`.
fn workspaces_in(listing: &[u8]) -> Result<Vec<String>> {
    let listing = decode(listing)?;
    let names = listing.lines().filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")));
    let names = names.map(str::trim).filter(|name| !name.is_empty() && !name.contains(' '));
    Ok(names.map(str::to_owned).collect())
}

impl Backend for CliState {
    fn read(&self) -> Result<Snapshot> {
        // Pulling a workspace that does not exist would create it.
        let workspace = &self.route.workdir.workspace;
        if workspace != "default" {
            let known = workspaces_in(&self.output_of(&["workspace", "list"])?)?;
            let (wanted, all) = (quoted(workspace), known.join(", "));
            ensure!(known.contains(workspace), "there is no workspace {wanted}; there are: {all}");
        }
        self.pull()
    }

    fn lock<'a>(&'a self, old: &'a Snapshot, wait: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        self.check_writable()?;
        Ok(Box::new(Push::start(self, old, wait)?))
    }

    fn check_writable(&self) -> Result<()> {
        self.check_program_encrypts().and_then(|()| self.check_version_stays())
    }

    fn facts(&self) -> BackendFacts<'_> {
        let (name, holds_lock) = (self.program.name(), self.provider_to_hold_by().is_some());
        let lock_mode = if self.route.without_lock {
            "none (--lock=false)".into()
        } else if holds_lock {
            format!("held by `{name}`, from the check until the state has been read back")
        } else {
            format!("taken by `{name} state push`, for the push only")
        };
        let encryption = self.route.encryption.clone();
        BackendFacts {
            lock_mode: Some(lock_mode),
            lacks_lock: !holds_lock,
            lock_problem: None,
            write_warning: self.write_warning(),
            provenance: Provenance { is_pulled: true, encryption, serial: None },
            // The digest of a native backend is of stored bytes, which a pull does not give.
            abilities: Abilities {
                versions: Some(self),
                locks: Some(self),
                encrypts: Some(self),
                remote_runs: Some(self),
                ..Abilities::default()
            },
        }
    }
}

impl Locks for CliState {
    fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>> {
        if search == LockSearch::Quick {
            return Ok(None);
        }
        let output =
            self.run(&["state", "rm", "-lock=true", "-lock-timeout=0s", "-dry-run", NO_ADDRESS], b"")?;
        let said = Stderr::of(&output);
        let Some(mut holder) = said.holder(&sys::who()) else {
            let has_failed = said.failed_to_lock() || said.failed_to_unlock();
            ensure!(!has_failed, self.failure("state rm -dry-run", &output));
            return Ok(None);
        };
        holder.id = self.hosted_lock_id().unwrap_or(holder.id);
        Ok(Some(holder))
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.output_of(&["force-unlock", "-force", "--", &holder.id]).map(drop)
    }
}

impl Versioning for CliState {
    fn list_versions(&self, serial: Option<u64>, since: Option<Timestamp>) -> Result<VersionList> {
        self.native.as_ref().map_or(Ok(VersionList::unlisted()), |native| native.list_versions(serial, since))
    }

    fn writers(&self, versions: &[&Version]) -> Result<Vec<Option<Writer>>> {
        self.native.as_ref().map_or(Ok(Vec::new()), |native| native.writers(versions))
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.native.as_ref().map_or(Ok(None), |native| native.read_version(id))
    }

    fn keeps_versions(&self) -> Result<bool> {
        self.native.as_ref().map_or(Ok(self.route.settings.is_hosted()), |native| native.keeps_versions())
    }
}

impl Encrypts for CliState {
    /// If the configuration says nothing, the stored bytes decide: OpenTofu encrypts again what it could decrypt.
    fn encrypts(&self) -> bool {
        asks_for_encryption(self.module_folder()).unwrap_or_else(|| self.stored().is_encrypted)
    }
}

impl RemoteRuns for CliState {
    fn remote_variables(&self) -> Option<RemoteVariables> {
        self.route.settings.is_hosted().then_some(RemoteVariables::Unknown)
    }
}
