//! Any other backend, through `state pull` and `state push`.
//!
//! Pull takes no lock, and push locks only for itself. What protects a concurrent write is push's own check
//! of the serial, so we push exactly the next serial, never with `-force`, and pull again just before.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::settings::{BackendSettings, variable};
use super::workdir::program_for;
use super::{
    Access, Backend, BackendError, Commit, Content, Encryption, Provenance, Reference, Snapshot,
    read_or_empty,
};
use crate::files::name_of;
use crate::json::{Splice, splice};
use crate::state::State;
use crate::text::quoted;

pub struct Terraform {
    chosen: Option<PathBuf>,
    folder: PathBuf,
    settings: BackendSettings,
    workspace: String,
    without_lock: bool,
    has_overrides: bool,
    /// For one run of the program, which starts up and makes many requests.
    patience: Duration,
    /// Set once the state has been seen to be encrypted, which only OpenTofu can open.
    pub is_encrypted: AtomicBool,
}

impl Terraform {
    pub fn new(access: &Access, reference: &Reference, settings: &BackendSettings, workspace: &str) -> Self {
        Terraform {
            chosen: access.cli.clone(),
            folder: reference.argument.clone(),
            settings: settings.clone(),
            workspace: workspace.to_owned(),
            without_lock: reference.without_lock,
            has_overrides: !reference.config.is_empty(),
            patience: access.timeout.saturating_mul(10),
            is_encrypted: AtomicBool::new(false),
        }
    }

    fn program(&self) -> PathBuf {
        program_for(&self.folder, self.chosen.as_deref(), self.is_encrypted.load(Ordering::Relaxed))
    }

    fn run(&self, arguments: &[&str], input: &[u8], extra_time: Duration) -> Result<Output> {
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
        command.args(arguments).current_dir(&self.folder).env_remove("TF_LOG").env_remove("TF_WORKSPACE");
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
        if arguments[0] == "workspace" {
            command.env("TG_TF_FORWARD_STDOUT", "true");
        } else if self.workspace != "default"
            || super::workdir::current_workspace(&self.folder)? != "default"
            || variable("TF_WORKSPACE").is_some()
        {
            command.env("TF_WORKSPACE", &self.workspace);
        }
        let name = name_of(&program);
        crate::process::run(&mut command, input, self.patience.saturating_add(extra_time)).with_context(
            || format!("this state is reached through `{name}` (see --cli), which could not be run"),
        )
    }

    fn failure(&self, what: &str, output: &Output) -> anyhow::Error {
        anyhow!("`{} {what}` failed: {}", name_of(&self.program()), self.settings.scrub(&complaint(output)))
    }

    fn output_of(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.run(arguments, b"", Duration::ZERO)?;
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
        if names.len() > 1 && names.contains(&"default".into()) && read_or_empty(self)?.bytes.is_empty() {
            names.retain(|name| name != "default");
        }
        Ok(names)
    }

    fn pull(&self) -> Result<Snapshot> {
        let pulled = self.output_of(&["state", "pull"])?;
        ensure!(!pulled.trim_ascii().is_empty(), BackendError::Missing);
        let text = State::decode(&pulled)?;
        Ok(in_stable_order(&State::parse(&text).context("`state pull` did not print a state")?)?
            .into_bytes()
            .into())
    }

    fn push(&self, bytes: &[u8], lock_timeout: Duration) -> Result<()> {
        // Both are always given, since they must override any in TF_CLI_ARGS.
        let (lock, wait) = (
            format!("-lock={}", !self.without_lock),
            format!("-lock-timeout={}ms", lock_timeout.as_millis()),
        );
        let output = self.run(&["state", "push", &lock, &wait, "-"], bytes, lock_timeout)?;
        let said = complaint(&output);
        let field = |label| {
            said.lines()
                .find_map(|line| Some(line.split_once(label)?.1.trim()))
                .filter(|text| !text.is_empty())
        };
        match said.split_whitespace().collect::<Vec<_>>().join(" ") {
            _ if output.status.success() => Ok(()),
            said if said.contains("Error acquiring the state lock") => {
                bail!(BackendError::Locked(self.settings.scrub(&format!(
                    "{} (lock ID {})",
                    field(" Who: ").unwrap_or("another run"),
                    field(" ID: ").unwrap_or("unknown")
                ))))
            }
            said if said.contains("cannot import state with")
                || said.contains("cannot overwrite existing state") =>
            {
                bail!(BackendError::Changed)
            }
            _ => Err(self.failure("state push", &output)),
        }
    }
}

/// Standard error without its colours. It may hold credentials.
fn complaint(output: &Output) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(&output.stderr)).to_string()
}

/// Terraform prints `check_results` in an order that differs from one pull to the next.
fn in_stable_order(state: &State) -> Result<String> {
    let Some(node) = state.member("check_results") else { return Ok(state.text.to_owned()) };
    let mut checks: Value = node.decode()?;
    let sort = |list: &mut Value| {
        list.as_array_mut().into_iter().for_each(|items| items.sort_by_cached_key(Value::to_string))
    };
    checks.as_array_mut().into_iter().flatten().filter_map(|check| check.get_mut("objects")).for_each(sort);
    sort(&mut checks);
    let span = node.span_in(state.text);
    let text = state.style.render(&checks, state.style.margin(&state.text[..span.start]).unwrap_or_default());
    splice(state.text, &[Splice { span, text }])
}

/// The serial, and what must survive a push, which rewrites the text and raises the serial again.
fn meaning(bytes: &[u8]) -> Result<(u64, [Value; 3])> {
    let mut state: Value =
        serde_json::from_slice(bytes).map_err(|error| anyhow!(crate::json::describe_error(&error)))?;
    let content = if state["version"] == 4 { "resources" } else { "modules" };
    Ok((
        state["serial"].as_u64().unwrap_or(0),
        ["lineage", "outputs", content].map(|name| state[name].take()),
    ))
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
        self.pull()
    }

    fn commit(&self, snapshot: &Snapshot, content: &Content, commit: &mut Commit) -> Result<()> {
        let text = content.joined();
        let bytes = text.as_bytes();
        let (serial, wanted) = meaning(bytes)?;
        ensure!(
            wanted[0].as_str().is_some_and(|lineage| !lineage.is_empty()),
            "the state has no lineage, so `state push` would not notice another writer"
        );
        let is_next = snapshot.bytes.is_empty() || meaning(&snapshot.bytes)?.0.checked_add(1) == Some(serial);
        ensure!(is_next, "`state push` is safe only with the very next serial, and this would be {serial}");
        (commit.back_up)()?;
        ensure!(*read_or_empty(self)?.bytes == *snapshot.bytes, BackendError::Changed);

        let pushed = self.push(bytes, commit.lock_timeout);
        if pushed.as_ref().is_err_and(|error| error.is::<BackendError>()) {
            return pushed;
        }
        let stored = self.pull().context(BackendError::Unconfirmed)?;
        let (serial, actual) = meaning(&stored.bytes).context(BackendError::Unconfirmed)?;
        if actual != wanted {
            let error = pushed.err().unwrap_or(anyhow!("the state reads back differently"));
            return Err(error.context(BackendError::Unconfirmed));
        }
        commit
            .aftermath
            .warnings
            .extend(pushed.err().map(|error| format!("the state is written, although {error:#}")));
        commit.aftermath.stored = Some((serial, stored.sha256().into()));
        Ok(())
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
