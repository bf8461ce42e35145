//! The variables and locals of a root module, for expressions that stand outside its resources.

use std::path::Path;

use hcl_edit::expr::Expression;
use serde_json::{Map, Value};

use super::body::Item;
use super::evaluate::{Environment, LOCAL_DEPTH, Secrets};
use super::module::Module;
use crate::base::{FileSystem, distinct, pattern};
use crate::hcl::{MOST_TOKENS, Source, wholly_known};

/// What the expressions in a `terraform` block can refer to, with the values of sensitive variables too.
pub struct RootScope {
    module: Module,
    environment: Environment,
    /// The variables that have neither a value nor a default.
    unset: Vec<String>,
}

impl RootScope {
    /// Reads the module in `folder`, which is given these values for its variables.
    pub fn read(disk: &dyn FileSystem, folder: Option<&Path>, given: &Map<String, Value>) -> Self {
        let mut module =
            folder.map(|folder| Module::read(disk, folder, false, MOST_TOKENS)).unwrap_or_default();
        // A mistake in a file of resources must not keep a state from being read.
        module.gap = None;
        let declared = module.all("variable").filter(|(_, body)| !body.0.contains_key("default"));
        let unset =
            declared.map(|(labels, _)| labels[0].clone()).filter(|name| !given.contains_key(name)).collect();
        RootScope {
            environment: Environment::with_secrets(&module, Some(given), Secrets::Kept),
            module,
            unset,
        }
    }

    /// The value of an expression. `None` if that cannot be told.
    pub fn of_expression(&self, source: &Source, expression: &Expression) -> Option<Value> {
        known(self.environment.expression(source, expression, &source.at(expression)))
    }

    /// The value of an argument in the JSON syntax. `None` if that cannot be told.
    pub fn of_json(&self, value: &Value) -> Option<Value> {
        known(self.environment.json(&Source::new("", "").at_offset(0), value))
    }

    /// A variable without a value to which an expression refers, by itself or through locals.
    pub fn unset_variable_in(&self, expression: &str) -> Option<&str> {
        let (reference, mut texts) = (pattern(r"\b(var|local)\.([\w-]+)"), vec![expression.to_owned()]);
        let local = |name: &str| match self.module.all("locals").find_map(|(_, body)| body.0.get(name))? {
            Item::Attribute(_, expression) => Some(expression.to_string()),
            Item::Json(_, value) => Some(value.to_string()),
            Item::Blocks(_) => None,
        };
        for _ in 0..LOCAL_DEPTH {
            let found = Vec::from_iter(texts.iter().flat_map(|text| reference.captures_iter(text)));
            let is_used =
                |name: &&String| found.iter().any(|found| &found[1] == "var" && found[2] == ***name);
            if let Some(name) = self.unset.iter().find(is_used) {
                return Some(name);
            }
            let locals =
                found.iter().filter(|found| &found[1] == "local").filter_map(|found| local(&found[2]));
            texts = distinct(locals);
        }
        None
    }
}

fn known(value: Value) -> Option<Value> {
    wholly_known(&value).is_ok().then_some(value)
}
