//! A scratch folder in which the real binary runs.

// Each test target uses its own part of this.
#![allow(dead_code)]

#[cfg(unix)]
pub mod driver_rules;
#[cfg(unix)]
pub mod hcp;
#[cfg(unix)]
pub mod http_backend;
#[cfg(unix)]
pub mod report_schema;
#[cfg(unix)]
pub mod server;
#[cfg(unix)]
mod signals;
pub mod states;
#[cfg(unix)]
pub mod terminal;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
#[cfg(unix)]
pub use signals::send_signal;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tfstate-fix");
pub const STATE: &str = "terraform.tfstate";
pub const LOCK_INFO: &str = ".terraform.tfstate.lock.info";
pub const SECRET: &str = "FAKE-sp-secret-0000";
/// One confirmed finding that needs no input.
pub const PHANTOM: &str = "migrations/aks-phantom-upgrade-settings/tf1.5.7-az4.74.0/broken.tfstate";
pub const NO_SECRET: &str = "migrations/aks-empty-client-secret/tf1.15.5-az4.74.0/broken.tfstate";

pub fn repository(path: &str) -> PathBuf {
    std::path::absolute(env!("CARGO_MANIFEST_DIR")).unwrap().join(path)
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(repository("testdata").join(name)).unwrap()
}

/// The states at any depth below a folder of `testdata`.
pub fn fixtures_in(folder: &str) -> Vec<String> {
    let root = repository("testdata");
    let entries = walkdir::WalkDir::new(root.join(folder)).sort_by_file_name().into_iter();
    let mut names = Vec::from_iter(
        entries.map(|entry| entry.unwrap().path().strip_prefix(&root).unwrap().display().to_string()),
    );
    names.retain(|name| name.ends_with(".tfstate"));
    assert!(!names.is_empty());
    names
}

/// A state with one instance of `kind`, named `r`, from a Terraform that marks what a schema calls sensitive.
pub fn state_of(kind: &str, mut instance: Value) -> String {
    if instance.is_object() && instance.get("sensitive_attributes").is_none() {
        instance["sensitive_attributes"] = json!([]);
    }
    let provider =
        format!("provider[\"registry.terraform.io/hashicorp/{}\"]", kind.split('_').next().unwrap());
    let resource =
        json!({"mode": "managed", "type": kind, "name": "r", "provider": provider, "instances": [instance]});
    format!(
        "{:#}\n",
        json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "l", "resources": [resource]})
    )
}

/// The text of a state with another lineage, so that a search does not take it for a copy.
pub fn with_lineage(state: &str, lineage: &str) -> String {
    let old = serde_json::from_str::<Value>(state).unwrap()["lineage"].to_string();
    state.replacen(&old, &json!(lineage).to_string(), 1)
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub struct Sandbox(tempfile::TempDir, Vec<(String, String)>);

impl Sandbox {
    pub fn new() -> Self {
        Sandbox(tempfile::tempdir().unwrap(), Vec::new())
    }

    /// Sets a variable for every program that runs here.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.1.push((name.to_owned(), value.to_string()));
    }

    pub fn with_state(text: impl AsRef<[u8]>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(STATE, text);
        sandbox
    }

    pub fn with_fixture(name: &str) -> Self {
        Sandbox::with_state(fixture(name))
    }

    /// A case of `testdata/migrations`, such as `null-identity/basic`, as a working directory with its broken state.
    pub fn with_case(name: &str) -> Self {
        let sandbox = Sandbox::with_fixture(&format!("migrations/{name}/broken.tfstate"));
        Ran::of(
            sandbox
                .program("cp")
                .arg("-R")
                .arg(repository(&format!("testdata/migrations/{name}/.")))
                .arg("."),
        )
        .ok();
        sandbox
    }

    pub fn demo() -> Self {
        let sandbox = Sandbox::with_fixture("demo/terraform.tfstate");
        sandbox.write(".terraform.lock.hcl", fixture("demo/.terraform.lock.hcl"));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Writes a bash script. A child does it, so that no thread of ours has the file open when it is run.
    pub fn script(&self, name: &str, body: &str) {
        let write = r#"printf '#!/bin/bash\n%s\n' "$1" > "$0"; chmod +x "$0""#;
        Ran::of(self.program("bash").args(["-c", write, name, body])).ok();
    }

    /// Writes `fixes/ID.hcl`, a migration of every resource type with these blocks.
    pub fn migration(&self, id: &str, blocks: &str) {
        let next = if blocks.contains("next =") { "" } else { "next = \"Plan again.\"" };
        let head = "revision = 1\nsummary = \"A fault\"\neffect = \"lasting\"\nwhy = \"A bug.\"\nmatch { types = [\"*\"] }";
        self.write(
            &format!("fixes/{id}.hcl"),
            format!("migration \"{id}\" {{\n{head}\n{next}\n{blocks}\n}}\n"),
        );
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Those of the first instance.
    pub fn attributes(&self) -> Value {
        self.json(STATE)["resources"][0]["instances"][0]["attributes"].take()
    }

    /// Every file below `folder`, relative to the sandbox.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.path(folder)).into_iter().flatten() {
            let path = entry.unwrap().path();
            let name = path
                .strip_prefix(self.0.path())
                .unwrap()
                .to_str()
                .unwrap()
                .replace(std::path::MAIN_SEPARATOR, "/");
            if path.is_dir() { files.extend(self.files(&name)) } else { files.push(name) }
        }
        files.sort();
        files
    }

    /// Every file with its bytes, or with none if it is too large to be one that we could write.
    pub fn contents(&self) -> Vec<(String, Option<Vec<u8>>)> {
        let is_small = |name: &str| fs::metadata(self.path(name)).unwrap().len() < 1 << 20;
        self.files("")
            .into_iter()
            .map(|name| (name.clone(), is_small(&name).then(|| fs::read(self.path(&name)).unwrap())))
            .collect()
    }

    /// The files that hold a text, as it is or in base64 at any offset.
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        use base64::Engine;
        let encoded = |skipped: usize| {
            let whole_groups = &text.as_bytes()[skipped..][..(text.len() - skipped) / 3 * 3];
            base64::engine::general_purpose::STANDARD.encode(whole_groups)
        };
        let forms = [text.into(), encoded(0), encoded(1), encoded(2)];
        let holds = |name: &String| {
            let bytes = fs::read(self.path(name)).unwrap_or_default();
            forms.iter().any(|form| memchr::memmem::find(&bytes, form.as_bytes()).is_some())
        };
        self.files("").into_iter().filter(holds).collect()
    }

    pub fn files_ending(&self, ending: &str) -> Vec<String> {
        self.files("").into_iter().filter(|name| name.ends_with(ending)).collect()
    }

    /// Any program, with an environment that is ours alone and makes no call out.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let (binary, inherited) = (std::path::absolute(BINARY).unwrap(), std::env::var_os("PATH").unwrap());
        let path = std::env::join_paths(
            binary.parent().map(Into::into).into_iter().chain(std::env::split_paths(&inherited)),
        );
        command.env_clear().env("PATH", path.unwrap()).env("HOME", self.0.path()).current_dir(self.0.path());
        if cfg!(windows) {
            let needed = ["SystemRoot", "ComSpec", "PATHEXT", "TEMP", "USERNAME"];
            command.envs(needed.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        }
        command.env("CHECKPOINT_DISABLE", "1").env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("GCE_METADATA_HOST", "127.0.0.1:1").envs(self.1.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(std::path::absolute(BINARY).unwrap());
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn shell(&self, script: &str) -> Ran {
        Ran::of(self.program("bash").args(["-euo", "pipefail", "-c", script]))
    }

    pub fn pipe(&self, arguments: &str, input: &[u8]) -> Ran {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        // A run that is refused early does not read its input.
        _ = child.stdin.take().unwrap().write_all(input);
        Ran::finish(child)
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Ran::finish(command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    pub fn finish(child: Child) -> Self {
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        Ran {
            code: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self, message: &str) -> Self {
        assert!(unwrapped(&self.stderr).contains(message), "no {message:?} in:\n{}", self.stderr);
        self.exits(1)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(unwrapped(&self.all()).contains(text), "no {text:?} in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!unwrapped(&self.all()).contains(text), "{text:?} in:\n{}", self.all());
        self
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.all()))
    }

    /// The command that takes back a move between states, from its JSON report. Each `mv` in it gets `-y`.
    pub fn move_back(&self) -> String {
        let report = self.json();
        let mut states = report["states"].as_array().unwrap().iter();
        let command = states.find_map(|state| state["written"]["backup"]["undo"].as_str()).unwrap();
        command.replace("tfstate-fix mv", "tfstate-fix mv -y")
    }

    /// `migration verdict` for each finding of a JSON report.
    pub fn findings(&self) -> Vec<String> {
        self.pairs(["/migration", "/verdict"])
    }

    /// What `--verify` saw without and after a refresh, for each finding.
    pub fn proofs(&self) -> Vec<String> {
        self.pairs(["/verified/without_refresh", "/verified/after_refresh"])
    }

    fn pairs(&self, pointers: [&str; 2]) -> Vec<String> {
        let report = self.json();
        let findings = report["states"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|state| state["findings"].as_array().unwrap());
        findings
            .map(|found| {
                pointers
                    .map(|pointer| found.pointer(pointer).and_then(Value::as_str).unwrap_or("-"))
                    .join(" ")
            })
            .collect()
    }

    pub fn statuses(&self) -> Vec<String> {
        self.json()["states"]
            .as_array()
            .unwrap()
            .iter()
            .map(|state| state["status"].as_str().unwrap().into())
            .collect()
    }
}

pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The serial of a state, and its text without that.
pub fn without_serial(text: &str) -> (u64, String) {
    let serial = serde_json::from_str::<Value>(text).unwrap()["serial"].as_u64().unwrap();
    (serial, text.replacen(&format!("\"serial\": {serial},"), "", 1))
}
