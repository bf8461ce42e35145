//! What a Terraform configuration declares. Files are read when a migration first asks, and no question fails.

mod argument_type;
mod body;
mod evaluate;
mod files;
mod installed;
mod module;
mod providers;
mod references;
mod remote_states;
mod root_scope;
mod values;
mod variable_type;
mod wanted;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

pub use body::json_blocks;
use body::{Body, Item};
use evaluate::Environment;
pub use files::{ModuleFile, module_files};
use hcl_edit::expr::Expression;
pub use installed::{RootModule, installed_modules};
pub use module::REMOTE_STATE;
use module::{Module, TopBlock};
pub use references::{Access, Reference, References, Referrer};
pub use remote_states::{REMOTE_STATE_ARGUMENTS, RemoteState};
pub use root_scope::RootScope;
use serde_json::{Map, Value};
pub use values::{DeclaredOutput, Values};

use crate::address::{ModuleCall, ModulePath, without_keys};
use crate::base::FileSystem;
use crate::hcl::{MOST_TOKENS, Pattern, Position, Source};
use crate::json::Path;
use crate::redact::strings_in;
use crate::state::{Instance, Resource};

/// Arguments that are Terraform's own, and no part of the resource.
const META_ARGUMENTS: [&str; 7] =
    ["count", "for_each", "provider", "depends_on", "lifecycle", "provisioner", "connection"];

/// An answer from the configuration. The error says why the configuration cannot tell.
type Answered<T> = Result<T, String>;

/// A module with the values that one call gives it.
struct ModuleInstance {
    module: Rc<Module>,
    environment: Environment,
    /// The value of each `for_each` that was asked for, by the labels of its block.
    collections: RefCell<HashMap<String, Value>>,
}

impl ModuleInstance {
    /// The environment of one instance of the resource or module call with these labels.
    fn within(&self, labels: &[&str], body: &Body, key: Option<&Value>) -> Environment {
        let evaluate = || body.0.get("for_each").map(|item| self.environment.item(item)).unwrap_or_default();
        let mut collections = self.collections.borrow_mut();
        self.environment.for_instance(collections.entry(labels.join(".")).or_insert_with(evaluate), key)
    }
}

/// The module instances that have been looked up, by the calls that lead to them.
type ModuleInstances = HashMap<Box<[ModuleCall]>, Answered<Rc<ModuleInstance>>>;

/// A root module and the modules that it calls.
pub struct Configuration {
    root: RootModule,
    /// Whether Terraform may be the reader. It passes over `.tofu` files, so a module that has one then cannot tell.
    pub may_be_terraform: bool,
    /// The variables of the root module, from a plan.
    variables: Option<Map<String, Value>>,
    modules: RefCell<HashMap<PathBuf, Rc<Module>>>,
    instances: RefCell<ModuleInstances>,
    /// The error of the first module that was beyond a limit.
    excess: OnceCell<String>,
}

/// One resource instance in the configuration. Nested blocks are lists.
pub struct DeclaredInstance {
    pub at: Position,
    pub literal: Value,
    /// The arguments with the plan's variables worked in, if there is a plan.
    pub evaluated: Value,
    /// The paths of `ignore_changes`. The empty one stands for `all`.
    pub ignored: Vec<Path>,
}

impl Configuration {
    pub fn new(root: RootModule, variables: Option<Map<String, Value>>) -> Self {
        Configuration {
            root,
            variables,
            may_be_terraform: false,
            modules: RefCell::default(),
            instances: RefCell::default(),
            excess: OnceCell::new(),
        }
    }

    /// A root module of one file that is not on disk.
    pub fn of_file(disk: &'static dyn FileSystem, source: &Source) -> anyhow::Result<Self> {
        let root = RootModule { disk, folder: PathBuf::new(), data_folder: PathBuf::new() };
        let configuration = Configuration::new(root, None);
        configuration.modules.borrow_mut().insert(PathBuf::new(), Rc::new(Module::of_file(source)?));
        Ok(configuration)
    }

    pub fn declared(&self, instance: Instance) -> Answered<Rc<DeclaredInstance>> {
        let resource = instance.resource;
        let (holder, labels) = (self.instance(&resource.module)?, key_of(resource, &resource.type_name));
        let (declaration, environment) = (holder.module.find(&labels)?, &holder.environment);
        // Without variables, all instances of a declaration read the same.
        if !environment.has_variables() {
            return declaration.plain.get_or_init(|| DeclaredInstance::of(declaration, environment)).clone();
        }
        let key = instance.key().to_value();
        DeclaredInstance::of(declaration, &holder.within(&labels, &declaration.body, key.as_ref()))
    }

    /// Whether a resource of this module and name is declared with the type `kind`. `None` if that cannot be told.
    pub fn has(&self, resource: &Resource, kind: &str) -> Option<bool> {
        self.instance(&resource.module).ok()?.module.has(&key_of(resource, kind))
    }

    /// Whether the resource is declared, in a module that is still called. `None` if that cannot be told.
    pub fn declares(&self, resource: &Resource) -> Option<bool> {
        Some(self.is_called(&resource.module)? && self.has(resource, &resource.type_name)?)
    }

    /// The texts in the defaults of the root module's sensitive variables.
    pub fn sensitive_defaults(&self) -> Vec<String> {
        let value = |body: &Body, name| {
            body.0.get(name).map(|item| Environment::default().item(item)).unwrap_or_default()
        };
        let root = self.module(self.root.folder.clone());
        let sensitive = root.all("variable").filter(|(_, body)| value(body, "sensitive") == true);
        sensitive.flat_map(|(_, body)| strings_in(&value(body, "default"))).collect()
    }

    /// Whether each call on the way to a module is declared. `None` if that cannot be told.
    fn is_called(&self, module: &str) -> Option<bool> {
        let path = ModulePath::new(module);
        let calls = path.calls()?;
        for (depth, call) in calls.iter().enumerate() {
            let caller = self.instance(ModulePath::of_calls(calls[..depth].to_vec()).as_str()).ok()?;
            if !caller.module.has(&["module", &call.name])? {
                return Some(false);
            }
        }
        Some(true)
    }

    /// The address to which a `moved` block of its module, or of one above, takes a resource. Empty for `removed`.
    pub fn destination(&self, resource: &Resource) -> Option<String> {
        let address = resource.as_dependency();
        let starts =
            resource.module.match_indices(".module.").map(|(end, _)| end).chain([0, resource.module.len()]);
        starts.map(|end| &resource.module[..end]).find_map(|holder| {
            let module = &self.instance(holder).ok()?.module;
            let holder = without_keys(holder);
            let relative = address.strip_prefix(&holder)?.trim_start_matches('.');
            let of_module = |(end, _)| module.moves().get(&relative[..end]).filter(|to| to.is_empty());
            let to =
                module.moves().get(relative).or_else(|| relative.match_indices('.').find_map(of_module))?;
            Some(if to.is_empty() || holder.is_empty() { to.clone() } else { format!("{holder}.{to}") })
        })
    }

    /// The type of a resource's argument that has this value, as a state spells types. `None` if it cannot be told.
    pub fn argument_type(&self, resource: &Resource, name: &str, value: &Value) -> Option<Value> {
        let module = &self.instance(&resource.module).ok()?.module;
        match module.find(&key_of(resource, &resource.type_name)).ok()?.body.0.get(name) {
            Some(argument) => argument_type::of(module, argument, value),
            None => value.is_null().then(|| "dynamic".into()),
        }
    }

    /// Fails if a module that was asked about is beyond a limit, so that the answers about it were not whole.
    pub fn check_limits(&self) -> anyhow::Result<()> {
        self.excess.get().map_or(Ok(()), |excess| Err(anyhow::anyhow!("{excess}")))
    }

    fn module(&self, folder: PathBuf) -> Rc<Module> {
        let mut modules = self.modules.borrow_mut();
        if let Some(known) = modules.get(&folder) {
            return known.clone();
        }
        let is_root = |module: &Module| module.folder == self.root.folder;
        let called: usize =
            modules.values().filter(|module| !is_root(module)).map(|module| module.tokens).sum();
        // Each call of a module may have a copy of its own. The copies that are not in use can be read again.
        if called > MOST_TOKENS / 4 {
            self.instances.borrow_mut().clear();
            modules.retain(|_, module| is_root(module) || Rc::strong_count(module) > 1);
        }
        let room = MOST_TOKENS.saturating_sub(modules.values().map(|module| module.tokens).sum());
        let module = Module::read(self.root.disk, &folder, self.may_be_terraform, room);
        if let Some(excess) = &module.excess {
            self.excess.get_or_init(|| excess.clone());
        }
        modules.entry(folder).or_insert(Rc::new(module)).clone()
    }

    fn instance(&self, address: &str) -> Answered<Rc<ModuleInstance>> {
        let path = ModulePath::new(address);
        let calls = path.calls().ok_or("the module's address is not valid")?;
        if let Some(known) = self.instances.borrow().get(calls) {
            return known.clone();
        }
        let mut found = None;
        for depth in 0..=calls.len() {
            let known = self.instances.borrow().get(&calls[..depth]).cloned();
            let instance = known.unwrap_or_else(|| self.called(found.as_deref(), &calls[..depth]));
            self.instances.borrow_mut().insert(calls[..depth].into(), instance.clone());
            found = Some(instance?);
        }
        Ok(found.expect("the root module is always looked up"))
    }

    /// The module instance to which the last of `calls` leads from `caller`, or the root module.
    fn called(&self, caller: Option<&ModuleInstance>, calls: &[ModuleCall]) -> Answered<Rc<ModuleInstance>> {
        let instance = |folder, given: Option<&Map<String, Value>>| {
            let module = self.module(folder);
            let environment = Environment::of(&module, given);
            Ok(Rc::new(ModuleInstance { module, environment, collections: RefCell::default() }))
        };
        let Some((caller, ModuleCall { name, key })) = caller.zip(calls.last()) else {
            return instance(self.root.folder.clone(), self.variables.as_ref());
        };
        let labels = ["module", name];
        let call = &caller.module.find(&labels)?.body;
        let text = |name| Some(Environment::default().item(call.0.get(name)?).as_str()?.to_owned());
        let names = Vec::from_iter(calls.iter().map(|call| call.name.as_str())).join(".");
        let (from, version) = (&caller.module.folder, text("version"));
        let folder = text("source")
            .and_then(|source| self.root.module_folder(from, &names, &source, version.as_deref()))
            .ok_or_else(|| format!("module {name} is not installed as it is called; run `terraform init`"))?;
        let given =
            || caller.within(&labels, call, key.to_value().as_ref()).body_without(call, &["for_each"]);
        instance(folder, caller.environment.has_variables().then(given).as_ref())
    }
}

fn key_of<'k>(resource: &'k Resource, kind: &'k str) -> [&'k str; 3] {
    [if resource.is_data { "data" } else { "resource" }, kind, &resource.name]
}

impl DeclaredInstance {
    fn of(declaration: &TopBlock, environment: &Environment) -> Answered<Rc<Self>> {
        let arguments = |environment: &Environment| {
            Value::from(environment.body_without(&declaration.body, &META_ARGUMENTS))
        };
        let lifecycle = declaration.body.block("lifecycle");
        let ignored = lifecycle.0.get("ignore_changes").map_or(Some(Vec::new()), ignored_paths);
        Ok(Rc::new(DeclaredInstance {
            at: declaration.at.clone(),
            literal: arguments(&Environment::default()),
            evaluated: arguments(environment),
            ignored: ignored.ok_or("its `ignore_changes` is not a list of paths")?,
        }))
    }
}

/// The paths of `ignore_changes`. Terraform 0.11 and JSON syntax write them in quotes.
fn ignored_paths(item: &Item) -> Option<Vec<Path>> {
    let path = |text: &str| match text.trim().trim_start_matches("${").trim_end_matches('}') {
        "*" => Some(Path::default()),
        text => Path::parse(text).ok(),
    };
    let written = |source, item: &Expression| match item.as_str() {
        Some(text) => path(text),
        None => Pattern::compile_all(source, item).ok()?.pop().map(|pattern| pattern.start().0),
    };
    match item {
        Item::Attribute(_, list) if list.as_variable().is_some_and(|word| word.as_str() == "all") => {
            Some(vec![Path::default()])
        }
        Item::Attribute(source, list) => list.as_array()?.iter().map(|item| written(source, item)).collect(),
        Item::Json(_, all) if all == "all" => Some(vec![Path::default()]),
        Item::Json(_, list) => list.as_array()?.iter().map(|item| path(item.as_str()?)).collect(),
        Item::Blocks(_) => None,
    }
}
