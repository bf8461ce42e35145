//! What the names in an expression stand for: variables, locals, modules and the entries of the state.

use serde_json::Value;

use super::typed::{Fails, Typed};
use super::{Frame, ModuleScope, Values};
use crate::address::{Key, ResourceAddress};
use crate::base::{portable_text, relative_to};
use crate::evidence::configuration::argument_type::of_constraint;
use crate::evidence::configuration::body::{Body, Item};
use crate::evidence::configuration::module::REMOTE_STATE;
use crate::state::Instance;
use crate::state::dynamic::unwrap;

/// The instances of a block as one value: a tuple for `count`, and an object for `for_each`.
fn gathered(body: &Body, instances: Vec<(Key, Typed)>) -> Typed {
    let named = |(key, value): (Key, Typed)| Some((key.to_value()?.as_str()?.to_owned(), value));
    let is_in_order = |(position, (key, _)): (usize, &(Key, Typed))| *key == Key::Index(position as u64);
    let gathered = if body.0.contains_key("for_each") {
        instances.into_iter().map(named).collect::<Option<Vec<_>>>().map(Typed::object)
    } else if body.0.contains_key("count") {
        let is_whole = instances.iter().enumerate().all(is_in_order);
        is_whole.then(|| Typed::tuple(instances.into_iter().map(|(_, value)| value)))
    } else {
        instances.into_iter().find(|(key, _)| *key == Key::None).map(|(_, value)| value)
    };
    gathered
        .unwrap_or_else(|| Typed::unknown("the state has other instances than the configuration declares"))
}

impl Values<'_> {
    /// The value that starts with the name `root`, and how many of the `names` after that it takes to name it.
    pub(super) fn reference(
        &self,
        scope: &ModuleScope,
        root: &str,
        names: &[&str],
    ) -> Result<(Typed, usize), Fails> {
        if let Some((_, value)) = scope.names.iter().rfind(|(name, _)| name == root) {
            return Ok(((**value).clone(), 0));
        }
        let scope = &ModuleScope { frame: scope.frame.clone(), names: Vec::new() };
        let Frame { module, .. } = &*scope.frame;
        let once =
            |name: String, evaluate: &dyn Fn() -> Result<Typed, String>| self.once(scope, name, evaluate);
        Ok(match (root, names) {
            ("var", [name, ..]) => (once(format!("var.{name}"), &|| self.variable(scope, name)), 1),
            ("local", [name, ..]) => {
                let local = || {
                    module.gap.clone().map_or(Ok(()), Err)?;
                    let item = module.all("locals").filter_map(|(_, body)| body.0.get(*name)).last();
                    Ok(self.item(scope, item.ok_or_else(|| format!("local.{name} is not declared"))?))
                };
                (once(format!("local.{name}"), &local), 1)
            }
            ("terraform", ["workspace", ..]) => (
                self.workspace.map_or_else(|| Typed::unknown("its workspace is not known"), Typed::literal),
                1,
            ),
            ("path", ["root", ..]) => (Typed::literal("."), 1),
            ("path", ["module", ..]) => (
                Typed::literal(portable_text(&relative_to(&module.folder, &self.configuration.root.folder))),
                1,
            ),
            // The other outputs of the module may depend on this very expression.
            ("module", [name, output, ..])
                if let Ok([(Key::None, inner)]) = self.called(scope, name).as_deref() =>
            {
                (self.module_output(inner, output), 2)
            }
            ("module", [name, ..]) => (once(format!("module.{name}"), &|| self.module(scope, name)), 1),
            ("data", [kind, name, ..]) => {
                (once(format!("data.{kind}.{name}"), &|| self.resource(scope, true, kind, name)), 2)
            }
            ("path" | "terraform" | "tofu" | "ephemeral" | "each" | "count" | "self", _) | (_, []) => {
                (Typed::unknown(format!("only Terraform can work out `{root}` in it")), 0)
            }
            (kind, [name, ..]) => {
                (once(format!("{kind}.{name}"), &|| self.resource(scope, false, kind, name)), 1)
            }
        })
    }

    /// The value that has this name in a module instance, which is worked out only once.
    fn once(&self, scope: &ModuleScope, name: String, evaluate: &dyn Fn() -> Result<Typed, String>) -> Typed {
        let key = (scope.frame.path.clone(), name);
        if let Some(known) = self.known.borrow().get(&key) {
            return known.clone();
        }
        self.known.borrow_mut().insert(key.clone(), Typed::unknown(format!("{} depends on itself", key.1)));
        let value = evaluate().unwrap_or_else(Typed::unknown);
        self.known.borrow_mut().insert(key, value.clone());
        value
    }

    fn variable(&self, scope: &ModuleScope, name: &str) -> Result<Typed, String> {
        let Frame { module, caller, .. } = &*scope.frame;
        let declaration = &module.find(&["variable", name])?.body;
        let given = match (caller, &self.variables) {
            (Some((caller, call)), _) => caller
                .frame
                .module
                .find(&["module", call])?
                .body
                .0
                .get(name)
                .map(|item| self.item(caller, item)),
            (None, Some(variables)) => variables.get(name).cloned().map(Typed::literal),
            (None, None) => return Err(format!("it depends on var.{name}, which an apply may be given")),
        };
        let setting = |name| declaration.0.get(name).map(|item| self.item(scope, item));
        let takes_null = setting("nullable").is_none_or(|flag| flag.value != false);
        let value = given.filter(|given| takes_null || !given.value.is_null()).or_else(|| setting("default"));
        let value = value.ok_or_else(|| format!("var.{name} has no value"))?;
        let constraint = match declaration.0.get("type") {
            Some(Item::Attribute(_, constraint)) => Some((**constraint).clone()),
            Some(Item::Json(_, text)) => {
                text.as_str().and_then(|text| hcl_edit::parser::parse_expr(text).ok())
            }
            _ => None,
        };
        match constraint
            .filter(|constraint| constraint.as_variable().is_none_or(|name| name.as_str() != "any"))
        {
            Some(constraint) => {
                let kind =
                    of_constraint(&constraint).ok_or_else(|| format!("the type of var.{name} is open"))?;
                Ok(value.converted_to(&kind))
            }
            None => Ok(value),
        }
    }

    fn module_output(&self, inner: &ModuleScope, name: &str) -> Typed {
        self.once(inner, format!("output.{name}"), &|| {
            let value = inner.frame.module.find(&["output", name])?.body.0.get("value");
            Ok(self.item(inner, value.ok_or("an output has no value")?))
        })
    }

    fn module(&self, scope: &ModuleScope, name: &str) -> Result<Typed, String> {
        let outputs = |(key, inner): (Key, ModuleScope)| {
            let module = &inner.frame.module;
            let all = module
                .all("output")
                .map(|(labels, _)| (labels[0].clone(), self.module_output(&inner, &labels[0])));
            (key, module.gap.clone().map_or_else(|| Typed::object(all), Typed::unknown))
        };
        let instances = self.called(scope, name)?.into_iter().map(outputs).collect();
        Ok(gathered(&scope.frame.module.find(&["module", name])?.body, instances))
    }

    fn resource(
        &self,
        scope: &ModuleScope,
        is_data: bool,
        type_name: &str,
        name: &str,
    ) -> Result<Typed, String> {
        let Frame { module, path, .. } = &*scope.frame;
        let address =
            ResourceAddress { module: path.clone(), is_data, type_name: type_name.into(), name: name.into() };
        let (stored, shown) = (self.resources.get(&address), address.in_configuration());
        self.read.borrow_mut().extend(stored.map(|_| address.clone()));
        if is_data && type_name == REMOTE_STATE {
            return Err(format!("it reads another state, through {shown}"));
        }
        let body = &module.find(&[if is_data { "data" } else { "resource" }, type_name, name])?.body;
        let current =
            stored.iter().flat_map(|resource| resource.instances()).filter(|entry| entry.deposed().is_none());
        let mut entries = Vec::from_iter(current.map(|entry| (entry.key(), entry)));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let is_whole = match self.instances(scope, body) {
            Some(declared) => {
                let mut keys = Vec::from_iter(declared.iter().map(|(key, _)| key));
                keys.sort();
                keys.into_iter().eq(entries.iter().map(|(key, _)| key))
            }
            None => !entries.is_empty(),
        };
        if !is_whole {
            return Err(format!(
                "the state does not have exactly the instances of {shown} that are declared"
            ));
        }
        Ok(gathered(
            body,
            entries.into_iter().map(|(key, entry)| (key, self.attributes(entry, &shown))).collect(),
        ))
    }

    fn attributes(&self, entry: Instance, shown: &str) -> Typed {
        let Some(stored) = entry.member("attributes").and_then(|node| node.decode::<Value>().ok()) else {
            return Typed::unknown(format!("{shown} is stored in an older form"));
        };
        if entry.is_tainted() {
            return Typed::unknown(format!("{shown} is tainted"));
        }
        let mut schemas = self.schemas.iter();
        let schema = schemas
            .find_map(|all| all.of(entry.provider(), entry.resource.is_data, &entry.resource.type_name));
        let schema = schema.filter(|schema| schema.version == entry.schema_version());
        Typed::new(unwrap(&stored), crate::evidence::schema::stored_type(schema, &stored))
    }
}
