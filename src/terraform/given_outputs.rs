//! Answering Terragrunt when it asks for the outputs of a dependency, with other outputs than those that are stored.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::dependencies::PLACEHOLDER;
use super::storage::BACKEND_BLOCK;
use super::workdir::data_folder;
use super::workdir::module_sources;
use crate::base::{Limit, STATE_FILE, pattern};
use crate::state::dynamic::type_of;
use crate::sys::{self, Scratch, real_path, write_private};

/// The variable that names the folder with the answers.
pub(super) const ANSWERS: &str = "TFSTATE_FIX_DEPENDENCY_OUTPUTS";
const FILE: &str = "outputs.json";

/// The outputs that one unit is to have for those that depend on it.
#[derive(Clone, Serialize, Deserialize)]
pub struct GivenOutputs {
    /// The real paths of the unit, and of its root module.
    unit: PathBuf,
    module: Option<PathBuf>,
    /// The backend that `init` has recorded for it. Terragrunt may ask in a new folder, which has nothing else.
    backend: Option<Value>,
    /// The outputs as a state stores them.
    outputs: Value,
    /// They only stand in for those that the state lacks.
    are_placeholders: bool,
}

/// The recorded backend of a folder, if that alone says where the state is.
fn recorded_backend(folder: &Path) -> Option<Value> {
    let record: Value =
        serde_json::from_slice(&sys::read(&data_folder(folder).join(STATE_FILE), Limit::RECORD).ok()?)
            .ok()?;
    let (kind, config) = (record["backend"]["type"].as_str()?, &record["backend"]["config"]);
    let is_placed =
        kind != "local" || config["path"].as_str().is_some_and(|path| Path::new(path).is_absolute());
    is_placed.then(|| json!([kind, config]))
}

impl GivenOutputs {
    pub fn new(unit: &Path, module: &Path, outputs: Value) -> Result<Self> {
        let (unit, backend) = (real_path(unit)?, recorded_backend(module));
        Ok(GivenOutputs { unit, module: real_path(module).ok(), backend, outputs, are_placeholders: false })
    }

    /// `values` is an object with the value of each output.
    pub(super) fn placeholders(unit: &Path, values: &Value) -> Result<Self> {
        let stored = |(name, value)| (name, json!({"value": value, "type": type_of(value)}));
        let outputs = values.as_object().into_iter().flatten().map(stored).collect();
        Ok(GivenOutputs {
            unit: real_path(unit)?,
            module: None,
            backend: None,
            outputs,
            are_placeholders: true,
        })
    }

    fn is_asked_in(&self, folder: &Path) -> bool {
        folder == self.unit
            || folder.starts_with(self.unit.join(".terragrunt-cache"))
            || self.module.as_deref() == Some(folder)
            || (self.backend.is_some() && self.backend == recorded_backend(folder))
    }
}

/// The answers for one run of Terragrunt. They may hold secrets, and are removed when this is dropped.
pub(super) struct Answers(Option<(Scratch, usize)>);

impl Answers {
    pub fn give(all: &[GivenOutputs], terragrunt: &mut Command) -> Result<Self> {
        if all.is_empty() {
            return Ok(Answers(None));
        }
        let scratch = sys::private_scratch()?;
        write_private(&scratch.path().join(FILE), &serde_json::to_vec(all)?)?;
        terragrunt.env(ANSWERS, scratch.path()).env("TG_DEPENDENCY_FETCH_OUTPUT_FROM_STATE", "false");
        Ok(Answers(Some((scratch, all.len()))))
    }

    /// Fails if Terragrunt has got the outputs of a dependency in some other way.
    pub fn check_were_taken(self) -> Result<()> {
        let Some((scratch, number)) = &self.0 else { return Ok(()) };
        ensure!(
            (0..*number).all(|position| scratch.path().join(position.to_string()).exists()),
            "Terragrunt reads the state of a dependency by itself, so this unit cannot be planned with the new outputs. \
             Turn off its experiment dependency-fetch-output-from-state for this run"
        );
        Ok(())
    }
}

/// What this process, which stands in for `output -json`, is to print. `real` is the command that it stands in for.
pub(super) fn answer(real: &mut Command) -> Result<Option<Value>> {
    let Some(folder) = std::env::var_os(ANSWERS).map(PathBuf::from).filter(|folder| folder.exists()) else {
        return Ok(None);
    };
    let all: Vec<GivenOutputs> = serde_json::from_slice(&sys::read(&folder.join(FILE), Limit::STATE)?)?;
    let here = real_path(Path::new("."))?;
    let Some((position, given)) = all.into_iter().enumerate().find(|(_, given)| given.is_asked_in(&here))
    else {
        return Ok(None);
    };
    std::fs::write(folder.join(position.to_string()), "")?;
    let mut outputs = given.outputs;
    for output in outputs.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        output["sensitive"] = (output["sensitive"] == true).into();
    }
    if given.are_placeholders {
        let printed: Value = serde_json::from_slice(&real.stdout(Stdio::piped()).output()?.stdout)?;
        for (name, stored) in printed.as_object().into_iter().flatten() {
            outputs[name] = stored.clone();
        }
    }
    Ok(Some(outputs))
}

/// Fails if this process, which stands in for `init`, would record a backend that is made of a placeholder.
pub(super) fn check_backend_is_real(arguments: &[std::ffi::OsString]) -> Result<()> {
    let is_in_arguments = arguments.iter().any(|word| word.to_string_lossy().contains(PLACEHOLDER));
    let is_in_file = || {
        let mut files = module_sources(Path::new("."), PLACEHOLDER).into_iter();
        files.any(|(source, _)| {
            source.text.contains("\"backend\"") || pattern(BACKEND_BLOCK).is_match(&source.text)
        })
    };
    ensure!(
        std::env::var_os(ANSWERS).is_none() || !(is_in_arguments || is_in_file()),
        "the backend of this unit depends on an output that is missing"
    );
    Ok(())
}
