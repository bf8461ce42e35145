//! What the user has asked for, in the one form that is saved, replayed and printed as a command.

use std::fmt::Display;

use anyhow::anyhow;

use crate::backend::{StateArg, StateHandle};
use crate::model::{Consent, Operation, OperationKind};
use crate::redact::KnownSecrets;
use crate::run::{Loaded, RunOptions};
use crate::sys::command_line;
use crate::terraform::current_workspace;

/// A command with its own arguments, spelled as on the command line. Those spellings keep working in every release.
#[derive(Clone)]
pub struct Request {
    pub operation: Operation,
    pub arguments: Vec<String>,
    /// Each as `--name` or `--name=value`. In a request that is printed, the words that name its state are here too.
    pub flags: Vec<String>,
    /// A last argument that came from a file, a pipe or a prompt. It is never saved or printed.
    pub secret: Option<String>,
}

impl Request {
    pub fn new(operation: Operation, arguments: impl IntoIterator<Item = impl ToString>) -> Self {
        let arguments = arguments.into_iter().map(|argument| argument.to_string()).collect();
        Request { operation, arguments, flags: Vec::new(), secret: None }
    }

    /// A request without arguments.
    pub fn of(operation: Operation) -> Self {
        Request::new(operation, [""; 0])
    }

    /// Adds a flag once for each of `values`.
    pub fn with(self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.with_words(values.into_iter().map(|value| format!("--{name}={value}")))
    }

    /// Adds a flag that has no value, if it is given.
    pub fn with_switch(self, name: &str, is_given: bool) -> Self {
        self.with_words(is_given.then(|| format!("--{name}")))
    }

    /// Adds flags that are spelled already.
    pub fn with_words(mut self, words: impl IntoIterator<Item = String>) -> Self {
        self.flags.extend(words);
        self
    }

    /// Adds the flags that give a consent, with the secret keys in its addresses masked.
    pub fn with_consent(self, consent: &Consent, secrets: &KnownSecrets) -> Self {
        self.with_words(consent.flags().iter().map(|flag| secrets.mask_keys(flag)))
    }

    /// The values of a flag, in order.
    pub fn values(&self, name: &str) -> Vec<&str> {
        let start = format!("--{name}=");
        self.flags.iter().filter_map(|flag| flag.strip_prefix(&start)).collect()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }

    pub fn has(&self, switch: &str) -> bool {
        self.flags.iter().any(|flag| flag.strip_prefix("--") == Some(switch))
    }

    /// The error for arguments that the command does not take. Only a saved plan can have such.
    pub fn misfit(&self) -> anyhow::Error {
        anyhow!("the plan is damaged: its arguments do not fit `{}`", self.operation.name)
    }

    /// Adds the words that name a state. The current directory needs no name.
    pub fn on(self, state: &StateArg) -> Self {
        let mut words = state.words();
        match words.remove(0) {
            here if here == "." => {}
            place if self.operation.kind == OperationKind::Edit => {
                words.insert(0, format!("--state={place}"))
            }
            place => words.insert(0, place),
        }
        self.with_words(words)
    }

    /// Adds the flags of this run that say where a state's backups are, and which program runs in its directory.
    pub fn with_run_flags(self, handle: &StateHandle, options: &RunOptions) -> Self {
        let has_backups = self.operation.kind != OperationKind::Look;
        let history = has_backups.then(|| options.history(handle).ok()).flatten();
        let program = options.resolver.access.cli.iter().map(|program| program.display());
        self.with_words(history.into_iter().flat_map(|history| history.flags)).with("cli", program)
    }

    /// Adds the flags that give the plans in a state's directory what this run gives them. No value of a variable is in them.
    pub fn with_plan_flags(self, handle: &StateHandle, options: &RunOptions) -> Self {
        self.with_words(handle.workdir.iter().flat_map(|workdir| options.plan_arguments().flags_for(workdir)))
    }

    /// Adds the flags for variables, if OpenTofu may need them to reach a state. No value of a variable is in them.
    pub fn with_key_flags(self, handle: &StateHandle, options: &RunOptions) -> Self {
        if !handle.backend.provenance().is_pulled && !handle.is_encrypted {
            return self;
        }
        let plans = Request::of(self.operation).with_plan_flags(handle, options);
        self.with("var-file", plans.values("var-file")).with("var", plans.values("var"))
    }

    /// Adds the flags that say where the result of this run goes and how it is written, for a request that repeats the run.
    pub fn again(self, options: &RunOptions) -> Self {
        let wait =
            (!options.lock_timeout.is_zero()).then(|| humantime::format_duration(options.lock_timeout));
        self.with_words(options.result_flags.clone())
            .with_switch("verify", options.verify)
            .with("lock-timeout", wait)
            .with("reason", &options.reason)
    }

    /// Adds all the words that reach a state as this run does.
    pub fn on_loaded(self, Loaded { handle, options, .. }: &Loaded) -> Self {
        self.on(&handle.arg).with_run_flags(handle, options)
    }

    /// The arguments, and then the flags.
    pub fn words(&self) -> Vec<String> {
        [&self.arguments[..], &self.flags].concat()
    }

    /// The command, for the user's shell.
    pub fn line(&self) -> String {
        command_line(&[vec![self.operation.name.into()], self.words()].concat())
    }
}

/// The argument that names a state by its working directory, if it has one, since a plan needs that.
///
/// It names the workspace too wherever there is a choice, since another may be selected by the time that it is used.
pub fn by_directory(handle: &StateHandle) -> StateArg {
    let Some(workdir) = &handle.workdir else { return handle.arg.clone() };
    let is_current = current_workspace(&workdir.folder).is_ok_and(|current| current == workdir.workspace);
    let workspace = (!is_current || handle.may_have_other_workspaces()).then(|| workdir.workspace.clone());
    StateArg { place: StateArg::to(&workdir.folder).place, workspace, ..handle.arg.clone() }
}
