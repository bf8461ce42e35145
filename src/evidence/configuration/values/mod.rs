//! The values that a configuration has with the entries of a state, each with the type that Terraform gives it.
//!
//! No plan is needed. Whatever only Terraform or a provider can tell is unknown.

mod expression;
mod functions;
mod names;
mod secrecy;
mod typed;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Map, Value, json};
use typed::Typed;

use super::Configuration;
use super::body::Body;
use super::module::Module;
use crate::address::{Key, ModuleCall, ModulePath, ResourceAddress};
use crate::evidence::Schemas;
use crate::hcl::Source;
use crate::redact::KnownSecrets;
use crate::state::{Resource, State};

/// The most instances of one block that are looked at.
const MOST_INSTANCES: u64 = 10_000;

/// The evaluator of one configuration, with one state.
pub struct Values<'v> {
    pub(super) configuration: &'v Configuration,
    resources: HashMap<ResourceAddress, &'v Resource<'v>>,
    /// The sources of the types of attributes. The first that has a resource type counts.
    pub schemas: Vec<&'v Schemas>,
    pub workspace: Option<&'v str>,
    /// The values that the root module's variables are given. With `None`, even their defaults are unknown.
    pub variables: Option<Map<String, Value>>,
    pub secrets: KnownSecrets,
    /// The texts that the present question has computed from a secret, and that are as secret as that.
    derived: RefCell<HashSet<String>>,
    /// The values of locals, variables and resources, by their module and their name.
    known: RefCell<HashMap<(ModulePath, String), Typed>>,
    /// The resources of the state that the present question has read.
    read: RefCell<BTreeSet<ResourceAddress>>,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

/// One instance of a module.
pub(super) struct Frame {
    pub module: Rc<Module>,
    pub path: ModulePath,
    /// The scope of its call, and the name of that.
    caller: Option<(ModuleScope, String)>,
}

/// Where an expression stands: in which module instance, and with which names of `for`, `each` and `count`.
#[derive(Clone)]
pub(super) struct ModuleScope {
    pub frame: Rc<Frame>,
    names: Vec<(String, Rc<Typed>)>,
}

impl ModuleScope {
    fn with(&self, name: &str, value: Typed) -> Self {
        let mut inner = self.clone();
        inner.names.push((name.into(), Rc::new(value)));
        inner
    }
}

/// One output of the root module.
pub struct DeclaredOutput {
    pub name: String,
    /// The output as a state stores it, which is null if it stores none. The error says why that is not known.
    pub stored: Result<Value, String>,
    /// Its value has a secret, or something that is computed from one.
    pub has_secret: bool,
    /// The resources of the state from which it is made.
    pub reads: BTreeSet<ResourceAddress>,
}

impl<'v> Values<'v> {
    pub fn new(configuration: &'v Configuration, state: Option<&'v State<'v>>) -> Self {
        let resources = state.into_iter().flat_map(|state| &state.resources);
        let normalized = |resource: &Resource| {
            let address = resource.address();
            ResourceAddress { module: address.module.clone().normalized(), ..address }
        };
        let (schemas, known, read, steps, depth) = Default::default();
        Values {
            configuration,
            resources: resources.map(|resource| (normalized(resource), resource)).collect(),
            schemas,
            workspace: None,
            variables: None,
            secrets: KnownSecrets::default(),
            derived: RefCell::default(),
            known,
            read,
            steps,
            depth,
        }
    }

    /// The scope of the root module, for a new question.
    pub(super) fn root(&self) -> ModuleScope {
        self.known.take();
        self.read.take();
        self.derived.take();
        self.steps.set(0);
        let module = self.configuration.module(self.configuration.root.folder.clone());
        ModuleScope {
            frame: Rc::new(Frame { module, path: ModulePath::default(), caller: None }),
            names: Vec::new(),
        }
    }

    /// The outputs of the root module. There are none if a file that cannot be read may override them.
    pub fn outputs(&self) -> Vec<DeclaredOutput> {
        let module = self.root().frame.module.clone();
        let output = |(labels, _): (&[String], _)| {
            let (body, scope) = (&module.find(&["output", &labels[0]]).ok()?.body, self.root());
            let is_sensitive =
                body.0.get("sensitive").is_some_and(|flag| self.item(&scope, flag).value != false);
            let stored = self.item(&scope, body.0.get("value")?).stored().map(|(value, kind)| match value {
                Value::Null => Value::Null,
                _ if is_sensitive => json!({"value": value, "type": kind, "sensitive": true}),
                _ => json!({"value": value, "type": kind}),
            });
            let typed = "it declares a type, to which only Terraform converts it";
            let stored = if body.0.contains_key("type") { Err(typed.into()) } else { stored };
            let has_secret = stored.as_ref().is_ok_and(|stored| self.has_secret(&stored["value"]));
            Some(DeclaredOutput { name: labels[0].clone(), stored, has_secret, reads: self.read.take() })
        };
        module.all("output").filter_map(output).collect()
    }

    /// Whether an expression in the root module has a secret in the parts of its value that are known.
    pub fn gives_secret(&self, text: &str) -> bool {
        let (source, parsed) = (Source::verbatim("", text), hcl_edit::parser::parse_expr(text));
        let evaluated = parsed.ok().and_then(|parsed| self.expression(&self.root(), &source, &parsed).ok());
        evaluated.is_some_and(|evaluated| self.has_secret(&evaluated.value))
    }

    /// The instances that a block declares, each with the scope of its arguments. `None` if they are not known.
    pub(super) fn instances(&self, scope: &ModuleScope, body: &Body) -> Option<Vec<(Key, ModuleScope)>> {
        let scope = ModuleScope { frame: scope.frame.clone(), names: Vec::new() };
        if let Some(count) = body.0.get("count") {
            let count = self.item(&scope, count).value.as_u64().filter(|count| *count <= MOST_INSTANCES)?;
            return Some(
                (0..count)
                    .map(|index| (Key::Index(index), Self::at_key(&scope, &Key::Index(index), None)))
                    .collect(),
            );
        }
        let Some(for_each) = body.0.get("for_each") else { return Some(vec![(Key::None, scope)]) };
        let all = Some(self.item(&scope, for_each)).filter(|all| !all.is_unknown())?;
        let instance = |(key, value): (Typed, Typed)| {
            let key = Key::Name(if all.value.is_array() { &value } else { &key }.value.as_str()?.into());
            Some((key.clone(), Self::at_key(&scope, &key, Some(value))))
        };
        all.entries().ok()?.into_iter().map(instance).collect()
    }

    /// The scope of the instance with this key. `value` is its `each.value`, if that is known.
    fn at_key(scope: &ModuleScope, key: &Key, value: Option<Typed>) -> ModuleScope {
        match key.to_value().map(Typed::literal) {
            None => scope.clone(),
            Some(index) if index.value.is_number() => {
                scope.with("count", Typed::object([("index".into(), index)]))
            }
            Some(key) => {
                let value =
                    value.unwrap_or_else(|| Typed::unknown("the `for_each` of a module is not known"));
                scope.with("each", Typed::object([("key".into(), key), ("value".into(), value)]))
            }
        }
    }

    /// The instances of a module call: those that it declares or, if they are not known, those that the state has.
    /// The error says why there is none to look into.
    pub(super) fn called(&self, scope: &ModuleScope, name: &str) -> Result<Vec<(Key, ModuleScope)>, String> {
        let Frame { module, path, .. } = &*scope.frame;
        let (body, calls) = (&module.find(&["module", name])?.body, path.calls().unwrap_or_default());
        let stored = || {
            let within = self
                .resources
                .keys()
                .filter_map(|address| address.module.calls()?.strip_prefix(calls)?.first());
            let keys = BTreeSet::from_iter(within.filter(|call| call.name == name).map(|call| &call.key));
            let outer = ModuleScope { frame: scope.frame.clone(), names: Vec::new() };
            let all =
                Vec::from_iter(keys.into_iter().map(|key| (key.clone(), Self::at_key(&outer, key, None))));
            (!all.is_empty()).then_some(all)
        };
        let instances = self.instances(scope, body).or_else(stored);
        let instances = instances.ok_or_else(|| format!("the instances of module.{name} are not known"))?;
        instances.into_iter().map(|(key, at)| Ok((key.clone(), self.enter(at, name, key)?))).collect()
    }

    /// The scope within the module instance that is called from `caller`.
    pub(super) fn enter(&self, caller: ModuleScope, name: &str, key: Key) -> Result<ModuleScope, String> {
        let calls = caller.frame.path.calls().unwrap_or_default();
        let path = ModulePath::of_calls([calls, &[ModuleCall { name: name.into(), key }]].concat());
        let module = self.configuration.instance(path.as_str())?.module.clone();
        let frame = Frame { module, path, caller: Some((caller, name.into())) };
        Ok(ModuleScope { frame: Rc::new(frame), names: Vec::new() })
    }
}
