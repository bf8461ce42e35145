//! Any other backend, through `state pull` and `state push`.
//!
//! Pull takes no lock, and push locks only for itself. What protects a concurrent write is push's own check of the
//! serial, so we push exactly the next serial, never with `-force`. Push skips that check on a state that a destroy
//! has emptied. So it never waits for the lock: we see the lock free, then pull and compare, and only then push.

mod complaint;
mod pulled;

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::sys::process::Stopped;
use anyhow::{Context, Result, anyhow, bail, ensure};

use super::lock::{Attempt, acquire};
use super::settings::{BackendSettings, variable};
use super::workdir::program_for;
use super::{
    Access, Aftermath, Backend, BackendError, Commit, Content, Encryption, Provenance, Restamped, Snapshot,
    StateArg, StuckLock, or_empty,
};
use crate::base::{name_of, quoted};
use crate::state::State;
use crate::sys;
use crate::sys::process;
use complaint::Stderr;

pub struct Terraform {
    chosen: Option<PathBuf>,
    folder: PathBuf,
    settings: BackendSettings,
    workspace: String,
    without_lock: bool,
    has_overrides: bool,
    /// For one run of the program, which starts up and makes many requests.
    timeout: Duration,
    /// Set once the state has been seen to be encrypted, which only OpenTofu can open.
    pub is_encrypted: AtomicBool,
    /// The version of the program, as the first pull showed it.
    version: OnceLock<Option<semver::Version>>,
}

impl Terraform {
    pub fn new(access: &Access, reference: &StateArg, settings: &BackendSettings, workspace: &str) -> Self {
        Terraform {
            chosen: access.cli.clone(),
            folder: reference.argument.clone(),
            settings: settings.clone(),
            workspace: workspace.to_owned(),
            without_lock: reference.without_lock,
            has_overrides: !reference.config.is_empty(),
            timeout: access.timeout.saturating_mul(10),
            is_encrypted: AtomicBool::new(false),
            version: OnceLock::new(),
        }
    }

    fn program(&self) -> PathBuf {
        program_for(&self.folder, self.chosen.as_deref(), self.is_encrypted.load(Ordering::Relaxed))
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        // The CLI would go by what `init` recorded, and so perhaps to another state than the one we name.
        ensure!(
            !self.has_overrides,
            "this state goes through the CLI, which --backend-config cannot reach; give the setting to `terraform init`"
        );
        let program = self.program();
        let mut command = Command::new(&program);
        if arguments[0] == "workspace" && name_of(&program).starts_with("terragrunt") {
            command.args(["run", "--"]);
        }
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env_remove("TF_LOG")
            .env_remove("TF_CLI_ARGS_state_rm");
        command.envs([
            ("TF_INPUT", "0"),
            ("TF_IN_AUTOMATION", "1"),
            ("CHECKPOINT_DISABLE", "1"),
            ("TG_NON_INTERACTIVE", "true"),
        ]);
        for (name, value) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("TF_CLI_ARGS") && value.to_string_lossy().contains("-force")
            {
                command.env_remove(name);
            }
        }
        // The listing sees the user's own TF_WORKSPACE, from which a `cloud` block may take its one workspace.
        if arguments[0] == "workspace" {
            command.env("TG_TF_FORWARD_STDOUT", "true");
        } else if self.workspace != "default"
            || super::workdir::current_workspace(&self.folder)? != "default"
            || variable("TF_WORKSPACE").is_some()
        {
            command.env("TF_WORKSPACE", &self.workspace);
        }
        let name = name_of(&program);
        process::run(&mut command, input, self.timeout).map_err(|error| {
            let context = match error.is::<Stopped>() {
                true => format!("`{name} {}` failed", arguments[..2].join(" ")),
                false => {
                    format!("this state is reached through `{name}` (see --cli), which could not be run")
                }
            };
            error.context(context)
        })
    }

    fn failure(&self, what: &str, output: &Output) -> anyhow::Error {
        anyhow!(
            "`{} {what}` failed: {}",
            name_of(&self.program()),
            self.settings.scrub(&Stderr::of(output).text)
        )
    }

    fn output_of(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.run(arguments, b"")?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(&arguments.join(" "), &output))
        }
    }

    fn workspaces(&self) -> Result<Vec<String>> {
        let listing = String::from_utf8(self.output_of(&["workspace", "list"])?)?;
        let names = listing.lines().filter_map(|line| line.strip_prefix("* ").or(line.strip_prefix("  ")));
        Ok(names
            .map(str::trim)
            .filter(|name| !name.is_empty() && !name.contains(' '))
            .map(str::to_owned)
            .collect())
    }

    /// `default` is always listed, so it counts only if it has a state.
    pub fn workspaces_with_state(&self) -> Result<Vec<String>> {
        let mut names = match self.workspaces() {
            Err(error) if error.to_string().contains("not supported") => Vec::new(),
            names => names?,
        };
        if names.len() > 1 && names.contains(&"default".into()) && or_empty(self.read())?.bytes.is_empty() {
            names.retain(|name| name != "default");
        }
        Ok(names)
    }

    /// Whether the state is in HCP Terraform or Terraform Enterprise.
    fn is_hosted(&self) -> bool {
        ["cloud", "remote"].contains(&self.settings.kind.as_str())
    }

    /// What `force-unlock` takes there, which is the organisation and the workspace.
    fn hosted_lock_id(&self) -> Option<String> {
        let settings = Some(&self.settings).filter(|_| self.is_hosted())?;
        let prefixed = || settings.text("workspaces.prefix").unwrap_or_default() + &self.workspace;
        let name = settings.text("workspaces.name").unwrap_or_else(prefixed);
        Some(format!("{}/{name}", settings.or_env("organization", &["TF_CLOUD_ORGANIZATION"])?))
    }

    fn pull(&self) -> Result<Snapshot> {
        match pulled::state_in(&self.output_of(&["state", "pull"])?) {
            Err(error) if self.is_hosted() && error.is::<BackendError>() => {
                Err(error.context("the token may not read this workspace's states, or else"))
            }
            text => Ok(text?.into_bytes().into()),
        }
    }

    /// Runs a `state` command that takes the lock, and notes in `aftermath` if it may have left the lock behind.
    fn run_locking(
        &self,
        arguments: &[&str],
        input: &[u8],
        aftermath: &mut Aftermath,
    ) -> Result<Attempt<Output>> {
        let (verb, rest) = (arguments[0], &arguments[1..]);
        // Both are always given, since they must override any in TF_CLI_ARGS.
        let lock = format!("-lock={}", !self.without_lock);
        let result = self.run(&[&["state", verb, &lock, "-lock-timeout=0s"], rest].concat(), input);
        let said = result.as_ref().ok().map(|output| (output.status, Stderr::of(output)));
        let holder = said.as_ref().and_then(|(_, said)| said.holder(&sys::who()));
        let cause = match &said {
            None => result.as_ref().is_err_and(|error| error.is::<Stopped>()).then_some("was stopped"),
            Some((status, _)) if !matches!(status.code(), Some(0 | 1)) => Some("crashed"),
            Some((_, said)) if said.failed_to_unlock() => Some("could not release it"),
            Some((_, said)) if said.failed_to_upload() && self.is_hosted() => {
                Some("keeps it after a failed upload")
            }
            Some((_, said)) => (said.failed_to_lock() && holder.is_none() && !said.is_denied())
                .then_some("got no clear answer when it asked for it"),
        };
        if let Some(cause) = cause.filter(|_| !self.without_lock) {
            let cause = format!("`{} state {verb}` {cause}", name_of(&self.program()));
            aftermath.stuck_lock = Some(StuckLock { cause, id: self.hosted_lock_id() });
        }
        match holder {
            Some(holder) => Ok(Attempt::HeldBy(self.settings.scrub(&holder.to_string()))),
            None => result.map(Attempt::Taken),
        }
    }

    /// Takes the lock and releases it at once, with the one command that does so and can change nothing.
    fn see_lock_free(&self, aftermath: &mut Aftermath) -> Result<Attempt<()>> {
        if self.without_lock {
            return Ok(Attempt::Taken(()));
        }
        match self.run_locking(&["rm", "-dry-run", "tfstate_fix.nothing"], b"", aftermath)? {
            Attempt::HeldBy(holder) => Ok(Attempt::HeldBy(holder)),
            Attempt::Taken(output)
                if aftermath.stuck_lock.is_some() || Stderr::of(&output).failed_to_lock() =>
            {
                Err(self
                    .failure("state rm -dry-run", &output)
                    .context("cannot lock the state, so nothing was written"))
            }
            // It also fails where there is no state. Any failure that matters will stop the push too.
            Attempt::Taken(_) => Ok(Attempt::Taken(())),
        }
    }

    /// One try. Once an upload may have been made, the push's own failure is the inner result.
    fn push(&self, old: &Snapshot, new: &str, aftermath: &mut Aftermath) -> Result<Attempt<Result<()>>> {
        if let Attempt::HeldBy(holder) = self.see_lock_free(aftermath)? {
            return Ok(Attempt::HeldBy(holder));
        }
        ensure!(*or_empty(self.read())?.bytes == *old.bytes, BackendError::Changed);
        let pushed = match self.run_locking(&["push", "-"], new.as_bytes(), aftermath) {
            Ok(Attempt::HeldBy(holder)) => return Ok(Attempt::HeldBy(holder)),
            Ok(Attempt::Taken(output)) if output.status.success() => Ok(()),
            Ok(Attempt::Taken(output)) => {
                let (said, failure) = (Stderr::of(&output), self.failure("state push", &output));
                if said.stopped_before_upload() {
                    ensure!(!said.found_a_newer_state(), BackendError::Changed);
                    return Err(failure.context("nothing was written"));
                }
                Err(failure)
            }
            Err(error) => Err(error),
        };
        aftermath.is_sent = true;
        Ok(Attempt::Taken(pushed))
    }
}

/// Fails unless `state push` of `new` would notice a write that came after `old`.
fn check_push_is_safe(old: &Snapshot, new: &State) -> Result<()> {
    ensure!(
        new.lineage.as_deref().is_some_and(|lineage| !lineage.is_empty()),
        "the state has no lineage, so `state push` would not notice another writer"
    );
    if old.bytes.is_empty() {
        return Ok(());
    }
    let text = State::decode(&old.bytes)?;
    let old = State::parse(&text)?;
    if old.lineage != new.lineage {
        // Some backends store an empty state as soon as a missing one is read.
        ensure!(pulled::is_empty(&old), "`state push` does not replace a state with one of another lineage");
    } else if old.serial.checked_add(1) != Some(new.serial) {
        bail!("`state push` is safe only with the very next serial, and this would be {}", new.serial);
    }
    Ok(())
}

impl Backend for Terraform {
    fn read(&self) -> Result<Snapshot> {
        // Pulling a workspace that does not exist would create it.
        if self.workspace != "default" {
            let known = self.workspaces()?;
            ensure!(
                known.contains(&self.workspace),
                "there is no workspace {}; there are: {}",
                quoted(&self.workspace),
                known.join(", ")
            );
        }
        let snapshot = self.pull()?;
        self.version.get_or_init(|| pulled::stamped_version(&snapshot.bytes));
        Ok(snapshot)
    }

    fn commit(&self, snapshot: &Snapshot, content: &Content, commit: &mut Commit) -> Result<()> {
        let text = content.joined();
        let (wanted, lineage) = {
            let new = State::parse(&text)?;
            check_push_is_safe(snapshot, &new)?;
            (pulled::meaning(&new)?, new.lineage)
        };
        (commit.back_up)()?;
        let pushed = acquire(commit.wait, || self.push(snapshot, &text, commit.aftermath))?;

        let stored = self.pull().context("reading back").context(BackendError::Unconfirmed)?;
        let stored_text = State::decode(&stored.bytes).context(BackendError::Unconfirmed)?;
        let state = State::parse(&stored_text).context(BackendError::Unconfirmed)?;
        let has_new_lineage = state.lineage != lineage;
        let is_written = pulled::meaning(&state).context(BackendError::Unconfirmed)? == wanted
            && *stored.bytes != *snapshot.bytes
            && (!has_new_lineage || snapshot.bytes.is_empty());
        if !is_written {
            let error = pushed.err().unwrap_or(anyhow!("the state reads back differently"));
            return Err(error.context(BackendError::Unconfirmed));
        }
        let Aftermath { warnings, stored: restamped, .. } = commit.aftermath;
        warnings.extend(
            pushed
                .err()
                .map(|error| format!("the state is written, as reading it back shows, although {error:#}")),
        );
        warnings.extend(has_new_lineage.then(|| {
            "the backend had no state, so Terraform gave this one a new lineage and started its serial again".into()
        }));
        let lineage = state.lineage.as_deref().map(str::to_owned);
        *restamped = Some(Restamped { serial: state.serial, lineage, sha256: stored.sha256().into() });
        Ok(())
    }

    fn write_warning(&self) -> Option<String> {
        let version =
            self.version.get()?.as_ref().filter(|version| (version.major, version.minor) < (1, 12))?;
        Some(format!(
            "the state is pulled with `{}`, at version {version}, which drops resource identities. If version 1.12 or \
             later has stored any, both the written state and its backup lose them",
            name_of(&self.program())
        ))
    }

    fn lock_mode(&self) -> Option<String> {
        let name = name_of(&self.program());
        Some(if self.without_lock {
            "none (--lock=false)".into()
        } else {
            format!("taken by `{name} state push`, for the push only")
        })
    }

    fn provenance(&self) -> Provenance {
        Provenance { is_pulled: true, encryption: Encryption::configured(&self.settings) }
    }
}
