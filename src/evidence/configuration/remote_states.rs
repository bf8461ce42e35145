//! The `terraform_remote_state` data sources of a configuration, and their arguments.

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;

use super::body::Item;
use super::module::REMOTE_STATE;
use super::references::References;
use super::values::{ModuleScope, Values};
use crate::address::{InstanceAddress, Key, ResourceAddress};
use crate::hcl::opaque;

/// The arguments that say which state is read.
pub const REMOTE_STATE_ARGUMENTS: [&str; 3] = ["backend", "config", "workspace"];
/// The deepest module, and the most module instances, that are looked into.
const DEEPEST_MODULE: usize = 12;
const MOST_MODULES: usize = 2_000;

/// One instance of a `terraform_remote_state`. If the instances of a block are not known, it stands for them all.
#[derive(Clone)]
pub struct RemoteState {
    pub address: InstanceAddress,
    /// The folder of the module that declares it.
    pub folder: PathBuf,
    /// An object of the [`REMOTE_STATE_ARGUMENTS`], of which any part may be unknown. It may hold credentials.
    pub arguments: Value,
    /// The same arguments as they are written. `None` for the JSON syntax.
    pub written: Option<[String; 3]>,
    /// The locals that stand for its outputs, such as `local.net`.
    pub aliases: Vec<String>,
    references: Rc<References>,
}

impl RemoteState {
    /// Another instance of the same block.
    pub fn with(&self, address: InstanceAddress, arguments: Value) -> Self {
        RemoteState { address, arguments, ..self.clone() }
    }

    /// The output that each use of it takes. `None` stands for a use of them all.
    pub fn outputs_taken(&self) -> Vec<Option<&str>> {
        self.references.outputs_taken(&["data", REMOTE_STATE, &self.address.resource.name], &self.aliases)
    }

    /// Whether its module may read this output from it.
    pub fn reads(&self, output: &str) -> bool {
        self.outputs_taken().into_iter().any(|taken| taken.is_none_or(|name| name == output))
    }
}

impl Values<'_> {
    /// The remote states of the root module, and of the modules that it calls.
    pub fn remote_states(&self) -> Vec<RemoteState> {
        let (mut waiting, mut found) = (vec![self.root()], Vec::new());
        for _ in 0..MOST_MODULES {
            let Some(scope) = waiting.pop() else { break };
            found.extend(self.remote_states_at(&scope));
            let is_deepest = scope.frame.path.calls().is_none_or(|calls| calls.len() >= DEEPEST_MODULE);
            for (labels, _) in scope.frame.module.all("module").filter(|_| !is_deepest) {
                match self.called(&scope, &labels[0]) {
                    Ok(instances) => waiting.extend(instances.into_iter().map(|(_, inner)| inner)),
                    Err(_) => waiting.extend(self.enter(scope.clone(), &labels[0], Key::None)),
                }
            }
        }
        found
    }

    fn remote_states_at(&self, scope: &ModuleScope) -> Vec<RemoteState> {
        let module = &scope.frame.module;
        let blocks = Vec::from_iter(module.all("data").filter(|(labels, _)| labels[0] == REMOTE_STATE));
        if blocks.is_empty() {
            return Vec::new();
        }
        let (references, mut found) = (Rc::new(References::of_module(module)), Vec::new());
        for (labels, body) in blocks {
            let (type_name, name) = (REMOTE_STATE.into(), labels[1].clone());
            let resource =
                ResourceAddress { module: scope.frame.path.clone(), is_data: true, type_name, name };
            let written = |name| match body.0.get(name) {
                Some(Item::Attribute(_, expression)) => Some(expression.to_string()),
                Some(_) => None,
                None => Some("null".into()),
            };
            let written = REMOTE_STATE_ARGUMENTS.into_iter().map(written).collect::<Option<Vec<_>>>();
            let instance = |key, arguments| RemoteState {
                address: InstanceAddress { resource: resource.clone(), key },
                folder: module.folder.clone(),
                arguments,
                written: written.clone().and_then(|all| all.try_into().ok()),
                aliases: References::aliases(module, &["data", REMOTE_STATE, &labels[1]]),
                references: references.clone(),
            };
            let arguments = |scope: &ModuleScope| {
                let value = |name| body.0.get(name).map(|item| self.item(scope, item).value);
                Value::from_iter(REMOTE_STATE_ARGUMENTS.map(|name| (name, value(name))))
            };
            match self.instances(scope, body) {
                Some(all) => {
                    found.extend(all.into_iter().map(|(key, scope)| instance(key, arguments(&scope))))
                }
                None => found.push(instance(Key::None, opaque())),
            }
        }
        found
    }
}
