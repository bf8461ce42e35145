//! How a record names a state, so that a later run can open it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::{Config, Place, StateArg};
use crate::base::portable_text;
use crate::sys;

/// A STATE argument as a record stores it. It has no secret, and its path starts at a folder that its record knows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredState {
    argument: String,
    workspace: Option<String>,
    config: BTreeMap<String, Value>,
    via_cli: bool,
    without_lock: bool,
}

impl StoredState {
    /// The state that `arg` names, as seen from the folder `from`.
    pub fn of(arg: &StateArg, from: &Path) -> Self {
        let argument = match &arg.place {
            Place::Path(path) if path.is_relative() && from != Path::new(".") => {
                let [path, from] = [path, from].map(normalized);
                let route = pathdiff::diff_paths(&path, from).unwrap_or(path);
                if route.as_os_str().is_empty() { ".".into() } else { portable_text(&route) }
            }
            place => place.safe_argument(),
        };
        // In a field of its own, an older release would overlook the environment, and reach another state.
        let argument = arg.with_environment(argument);
        let StateArg { via_cli, without_lock, .. } = *arg;
        let (workspace, config) = (arg.workspace.clone(), arg.config.without_secrets().0);
        StoredState { argument, workspace, config, via_cli, without_lock }
    }

    /// The argument that names the state from the current directory. `from` is the folder at which its path starts.
    pub fn arg(&self, from: &Path) -> StateArg {
        let StoredState { argument, workspace, config, via_cli, without_lock } = self.clone();
        let named = match Place::parse(&argument) {
            Place::Path(path) if from != Path::new(".") && path.is_relative() => {
                let named = StateArg::to(normalized(from).join(&path));
                let folder = named.environment.as_ref().and(named.place.folder());
                let path = normalized(folder.unwrap_or(&from.join(path)));
                StateArg { place: Place::Path(sys::from_here(&path)), ..named }
            }
            _ => StateArg::to(argument),
        };
        StateArg { workspace, config: Config(config), via_cli, without_lock, ..named }
    }
}

/// An absolute path without `..`. It need not exist.
pub(super) fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}
