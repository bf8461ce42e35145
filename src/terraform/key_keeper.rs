//! Having OpenTofu hand over the key of an encrypted state, or encrypt and decrypt for us where it cannot.
//!
//! OpenTofu runs in a private copy of the module, whose state is one of our own making. For a key, the method of that
//! state is `external`, and its program is this one. OpenTofu gives it the key, which it answers with as a state's output.
//! So the key goes only through pipes.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hcl_edit::expr::Expression;
use serde_json::{Map, Value, json};

use super::arguments::{pass_in_environment, variable_flags};
use super::copy::DirectoryCopy;
use super::given_values::given_values;
use super::scratch_dir::ScratchDir;
use super::storage::{ENCRYPTED_BLOCKS, without_blocks};
use super::variables::declared_variables;
use super::{PlanArguments, Program, Release, Stderr, Unit, Workdir, data_folder, secrets_in_environment};
use crate::base::{Limit, STATE_FILE, clip, portable_text};
use crate::encryption::{Envelope, Meta, OpenTofu, Settings};
use crate::redact::{HIDDEN_MESSAGE, KnownSecrets, looks_secret, strings_in};
use crate::sys::{self, process};

/// The variable that makes this program OpenTofu's external method.
const AS_METHOD: &str = "TFSTATE_FIX_HAND_OVER_KEY";
/// The payload that the method answers with the key. It gives any other back as it is.
const QUESTION: &[u8] = b"What is the key?";
const EMPTY_STATE: &str = r#"{"version": 4, "serial": 1, "lineage": "tfstate-fix"}"#;

/// OpenTofu, as it would run for one state.
pub struct KeyKeeper {
    /// Finds the root module whose settings apply, and the workspace. It gives `None` if only `TF_ENCRYPTION` does.
    find_module: Box<dyn Fn() -> Option<Workdir> + Send + Sync>,
    unit: Option<Arc<Unit>>,
    /// The program that `--cli` names.
    chosen: Option<PathBuf>,
    given: Arc<PlanArguments>,
    timeout: Duration,
    release: OnceLock<Option<Release>>,
}

/// A private folder in which OpenTofu runs.
struct Site {
    scratch: ScratchDir,
    folder: PathBuf,
    workspace: String,
    /// The arguments that the settings give to the plans of the module.
    plan_words: Vec<String>,
    state_file: PathBuf,
    /// The value of `TF_ENCRYPTION` there.
    encryption: Option<String>,
}

impl KeyKeeper {
    /// `timeout` is for each run of the program.
    pub fn new(
        find_module: impl Fn() -> Option<Workdir> + Send + Sync + 'static,
        chosen: Option<PathBuf>,
        given: Arc<PlanArguments>,
        timeout: Duration,
    ) -> Self {
        KeyKeeper {
            find_module: Box::new(find_module),
            unit: None,
            chosen,
            given,
            timeout,
            release: OnceLock::new(),
        }
    }

    /// The same, for a working directory that may be a unit of Terragrunt.
    pub fn for_unit(self, unit: Option<Arc<Unit>>) -> Self {
        KeyKeeper { unit, ..self }
    }

    fn program(&self) -> Program {
        match &self.unit {
            Some(unit) => Program::at(unit.program.clone()),
            None => Program::for_keys(self.chosen.as_deref()),
        }
    }

    /// The variables that Terragrunt adds to the environment.
    fn environment(&self) -> &[(OsString, OsString)] {
        self.unit.as_ref().map_or(&[], |unit| &unit.environment)
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.unit.as_ref().and_then(|unit| unit.variable(name)).or_else(|| sys::variable(name))
    }

    /// The flags for variables that the environment and Terragrunt have for OpenTofu's commands.
    fn inherited_flags(&self) -> Vec<String> {
        let names = ["TF_CLI_ARGS_plan", "TF_CLI_ARGS_state", "TF_CLI_ARGS_state_pull", "TF_CLI_ARGS"];
        let words = names.into_iter().filter_map(|name| shlex::split(&self.variable(name)?));
        variable_flags(&Vec::from_iter(
            words.flatten().chain(self.unit.iter().flat_map(|unit| unit.arguments.clone())),
        ))
    }

    /// Makes the private folder. With `keys`, the method of its state is ours, and otherwise it is the user's.
    fn site(&self, keys: Option<&str>) -> Result<Site> {
        let dropped: &[&str] = if keys.is_some() { &ENCRYPTED_BLOCKS } else { &[] };
        let module = (self.find_module)();
        let data = module.as_ref().map(|workdir| data_folder(&workdir.folder)).unwrap_or_default();
        let workspace = module.as_ref().map_or("default", |workdir| &workdir.workspace).into();
        let plan_words = module.as_ref().map(Workdir::plan_words).unwrap_or_default();
        let scratch = ScratchDir::new(&data)?;
        let (folder, state_file) = match module {
            Some(workdir) => {
                let texts = [self.inherited_flags(), plan_words.clone(), self.given.words()].concat();
                let copy = DirectoryCopy::make(&scratch, &workdir, &data, &texts, dropped)?;
                (copy.folder()?, copy.state_file()?)
            }
            None => (scratch.path().into(), scratch.path().join(STATE_FILE)),
        };
        if let Some(keys) = keys {
            let program = Expression::from(portable_text(&std::env::current_exe()?))
                .to_string()
                .replace("${", "$${")
                .replace("%{", "%%{");
            let text = format!(
                "terraform {{\nencryption {{\nmethod \"external\" \"tfstate_fix\" {{\nkeys = {keys}\n\
                 encrypt_command = [{program}]\ndecrypt_command = [{program}]\n}}\n\
                 state {{ method = method.external.tfstate_fix }}\n}}\n}}\n"
            );
            sys::write_private(&folder.join("tfstate_fix_override.tf"), text.as_bytes())?;
        }
        let encryption = self.variable("TF_ENCRYPTION").and_then(|text| without_blocks(&text, dropped));
        Ok(Site { scratch, folder, workspace, plan_words, state_file, encryption })
    }

    fn command(&self, site: &Site) -> Command {
        let mut command = self.program().command(&site.folder);
        command.envs(self.environment().iter().cloned());
        let names = ["", "_state", "_state_pull", "_state_push"].map(|verb| format!("TF_CLI_ARGS{verb}"));
        for name in names.iter().map(String::as_str).chain(["TF_LOG", "TF_LOG_PATH", "TF_ENCRYPTION"]) {
            command.env_remove(name);
        }
        command.envs(site.encryption.iter().map(|text| ("TF_ENCRYPTION", text))).env(AS_METHOD, "1");
        command
            .env("PWD", &site.folder)
            .env("TF_DATA_DIR", site.scratch.data_folder())
            .env("TF_WORKSPACE", &site.workspace);
        command
    }

    fn release(&self) -> Option<&Release> {
        let ask = || {
            let mut command = self.program().command(&std::env::temp_dir());
            Release::named_in(
                &process::run_until_interrupted(command.arg("version"), self.timeout).ok()?.stdout,
            )
        };
        self.release.get_or_init(ask).as_ref()
    }

    /// Runs `state pull`, or `state push` of `input`, and gives its standard output.
    fn run(&self, site: &Site, input: Option<&str>) -> Result<Vec<u8>> {
        let name = self.program().name();
        let release = self.release().filter(|release| release.can_encrypt()).with_context(|| {
            format!("it takes OpenTofu 1.7 or later to get its key, and `{name}` is not that, or cannot be run. Name it with --cli")
        })?;
        let (mut command, verb) = (self.command(site), if input.is_some() { "push" } else { "pull" });
        let prepared = self.given.prepare_with(site.plan_words.clone(), &declared_variables(&site.folder))?;
        if release.takes_variables_in("state") {
            pass_in_environment(
                &mut command,
                &["state", verb],
                &[self.inherited_flags(), variable_flags(&prepared.words)].concat(),
            )?;
        }
        command.args(["state", verb, "-no-color"]).args(input.map(|_| "-"));
        let output = process::run(&mut command, input.unwrap_or_default().as_bytes(), self.timeout)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let secrets = KnownSecrets::default()
            .with(secrets_in_environment().chain(strings_in(&self.variables().into())).collect());
        // OpenTofu quotes the lines of the configuration, which may have a passphrase.
        let said = Stderr::of(&output).text;
        let lines = said.lines().filter(|line| !line.starts_with(' ') || line.trim_start().starts_with('-'));
        let said =
            Vec::from_iter(secrets.scrub(&Vec::from_iter(lines).join(" ")).split_whitespace()).join(" ");
        let said = if looks_secret(&said) { HIDDEN_MESSAGE.into() } else { clip(&said, 600) };
        bail!("`{name}` cannot get its key: {said}")
    }

    /// The state that OpenTofu stores for `state`.
    fn pushed(&self, site: &Site, state: &str) -> Result<String> {
        self.run(site, Some(state))?;
        sys::read_text(&site.state_file, Limit::STATE)
    }

    /// The state that OpenTofu reads from `stored`.
    fn pulled(&self, site: &Site, stored: &[u8]) -> Result<Vec<u8>> {
        sys::write_private(&site.state_file, stored)?;
        self.run(site, None)
    }
}

impl OpenTofu for KeyKeeper {
    fn settings(&self) -> Settings {
        let module = (self.find_module)().map(|workdir| workdir.folder);
        Settings::read(module.as_deref(), self.variable("TF_ENCRYPTION"))
    }

    fn variables(&self) -> Map<String, Value> {
        let Some(module) = (self.find_module)() else { return Map::new() };
        let inherited = [self.inherited_flags(), module.plan_words()].concat();
        given_values(&module.folder, self.environment(), &inherited, &self.given)
    }

    fn hands_over_keys(&self) -> bool {
        self.release().is_none_or(|release| !release.is_opentofu || release.hands_over_keys())
    }

    fn key(&self, keys: &str, meta: &Meta) -> Result<Option<Vec<u8>>> {
        let question =
            Envelope { meta: meta.clone(), data: QUESTION.into(), ..Envelope::default() }.into_text()?;
        let answer: Value =
            serde_json::from_slice(&self.pulled(&self.site(Some(keys))?, question.as_bytes())?)?;
        let key = STANDARD
            .decode(answer["outputs"]["key"]["value"].as_str().context("OpenTofu has handed over no key")?)?;
        Ok((!key.is_empty()).then_some(key))
    }

    fn new_meta(&self, keys: &str) -> Result<Meta> {
        Ok(Envelope::parse(self.pushed(&self.site(Some(keys))?, EMPTY_STATE)?.as_bytes())?.meta)
    }

    fn encrypt(&self, state: &str) -> Result<String> {
        let site = self.site(None)?;
        // What must not be in the clear goes to a program only once that is seen to encrypt.
        ensure!(
            Envelope::parse(self.pushed(&site, EMPTY_STATE)?.as_bytes()).is_ok(),
            "OpenTofu does not encrypt it"
        );
        std::fs::remove_file(&site.state_file)?;
        self.pushed(&site, state)
    }

    fn decrypt(&self, stored: &[u8]) -> Result<Vec<u8>> {
        self.pulled(&self.site(None)?, stored)
    }
}

/// Does the part of an external method if OpenTofu has started this program as one.
pub(super) fn stand_in() -> Option<Result<ExitCode>> {
    // A key provider's own command may be this program too, but then it has arguments.
    std::env::var_os(AS_METHOD).filter(|_| std::env::args_os().len() == 1)?;
    let answer = || {
        let mut stdout = std::io::stdout().lock();
        writeln!(stdout, "{}", json!({"magic": "OpenTofu-External-Encryption-Method", "version": 1}))?;
        stdout.flush()?;
        let asked: Value = serde_json::from_reader(std::io::stdin().lock())?;
        let mut payload = asked["payload"].clone();
        if payload == STANDARD.encode(QUESTION) {
            let key = json!({"value": asked["key"].as_str().unwrap_or_default(), "type": "string"});
            let state = json!({"version": 4, "serial": 1, "lineage": "tfstate-fix", "outputs": {"key": key}});
            payload = STANDARD.encode(state.to_string()).into();
        }
        writeln!(stdout, "{}", json!({"payload": payload}))?;
        Ok(ExitCode::SUCCESS)
    };
    Some(answer())
}
