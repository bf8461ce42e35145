//! The output of `terraform show -json PLAN`. It holds secrets in the clear.

mod read;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use crate::address::{InstanceAddress, Key, ObjectAddress, ResourceAddress, without_keys};
use crate::hcl::unknown;
use crate::json::{Path, Step, items, items_with_steps};
use crate::redact::strings_in;
use crate::state::{Instance, Resource, State, identifier};

/// One of Terraform's plans, indexed by address.
#[derive(Default)]
pub struct PlanJson {
    pub changes: Vec<ResourceChange>,
    /// The variables of the root module.
    pub variables: Map<String, Value>,
    /// The names of the outputs that change.
    pub changed_outputs: Vec<String>,
    /// The arguments and the outputs of each `terraform_remote_state` that the plan has read.
    pub remote_states: Vec<(InstanceAddress, Arc<Value>)>,
    has_errors: bool,
    /// Objects that the plan's refresh found changed or gone.
    drift: Vec<ResourceChange>,
    /// The `expressions` of each declaration, by its address.
    declared: HashMap<String, Arc<Value>>,
    /// The provider configuration of each declaration, such as `aws.west` or `module.a:aws`, by its address.
    providers: HashMap<String, String>,
    /// The `depends_on` of each declaration that has one, by its address.
    depends_on: HashMap<String, Arc<Value>>,
    /// Positions in `changes`, by the address that the object had in the state.
    by_address: HashMap<ObjectAddress, usize>,
    /// Positions in `changes`, by the address of their resource.
    by_resource: HashMap<ResourceAddress, Vec<usize>>,
}

/// What a plan does to one object.
#[derive(Clone, Default)]
pub struct ResourceChange {
    pub address: ObjectAddress,
    /// The object's address in the state, before any `moved` block.
    pub origin: ObjectAddress,
    pub action_reason: String,
    pub change: PlannedChange,
}

impl ResourceChange {
    pub fn type_name(&self) -> &str {
        &self.address.instance.resource.type_name
    }

    /// Whether an apply would do anything about the object, if only to import it or to follow a `moved` block.
    pub fn is_pending(&self) -> bool {
        !self.change.does("no-op") || self.origin != self.address || !self.change.importing.is_null()
    }

    /// Whether an `import` block brings the object, only for the plan to replace it.
    pub fn is_replaced_import(&self) -> bool {
        !self.change.importing.is_null() && self.change.replaces()
    }

    /// Whether the change creates an object where the plan has none.
    pub fn is_creation(&self) -> bool {
        self.change.actions == ["create"]
    }

    /// Whether the change destroys a current object that might be wanted at another address.
    pub fn may_have_left(&self) -> bool {
        self.change.does("delete")
            && self.address.deposed.is_none()
            && self.origin == self.address
            && self.has_free_cause()
    }

    /// Whether the change creates an object that might exist at another address.
    pub fn may_have_arrived(&self) -> bool {
        self.change.does("create") && self.origin == self.address && self.has_free_cause()
    }

    /// Whether the change is anything but a replacement that a taint, a trigger or `-replace` has forced.
    fn has_free_cause(&self) -> bool {
        !self.change.replaces() || !self.is_forced()
    }

    /// Whether the object is replaced for a reason other than its attributes.
    pub fn is_forced(&self) -> bool {
        ["replace_by_triggers", "replace_by_request", "replace_because_tainted"]
            .contains(&self.action_reason.as_str())
    }
}

/// The actions and the values that a plan has for one object. Values that are alike are shared.
#[derive(Clone, Default)]
pub struct PlannedChange {
    pub actions: Vec<String>,
    /// The present values. They are refreshed and upgraded, so they may differ from the state's.
    pub before: Arc<Value>,
    pub after: Arc<Value>,
    pub after_unknown: Arc<Value>,
    pub before_sensitive: Arc<Value>,
    pub after_sensitive: Arc<Value>,
    pub replace_paths: Arc<Value>,
    pub importing: Arc<Value>,
}

impl PlannedChange {
    pub fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|planned| planned == action)
    }

    pub fn replaces(&self) -> bool {
        self.does("create") && self.actions.len() > 1
    }

    /// Whether the object leaves the state: it is destroyed or forgotten, perhaps for a new one.
    pub fn loses_object(&self) -> bool {
        self.does("delete") || self.does("forget")
    }

    /// Whether the object that the state has stays, and no other is made.
    pub fn keeps_object(&self) -> bool {
        !self.does("create") && !self.loses_object()
    }

    /// The attributes in which a value that the plan knows differs from the present one.
    pub fn changed_attributes(&self) -> Vec<&str> {
        let (Value::Object(_), Value::Object(after)) = (&*self.before, &*self.after) else {
            return Vec::new();
        };
        let is_changed =
            |name: &&str| known_to_differ(&self.before[name], &after[*name], &self.after_unknown[name]);
        after.keys().map(String::as_str).filter(is_changed).collect()
    }

    pub fn replace_paths(&self) -> Vec<Path> {
        self.replace_paths.as_array().into_iter().flatten().filter_map(Path::from_json).collect()
    }

    /// The clause that names the attributes which force a replacement. A key within one may be a secret, and is left out.
    pub fn because_of(&self) -> String {
        let attribute = |path: &Path| path.attribute().to_string();
        let names = Vec::from_iter(BTreeSet::from_iter(self.replace_paths().iter().map(attribute)));
        if names.is_empty() { String::new() } else { format!(", because of {}", names.join(" and ")) }
    }

    pub fn sensitive_paths(&self) -> Vec<Path> {
        [flagged(&self.before_sensitive), self.planned_sensitive_paths()].concat()
    }

    pub fn planned_sensitive_paths(&self) -> Vec<Path> {
        flagged(&self.after_sensitive)
    }

    /// The values after the change, with those that only the apply will tell as unknown.
    pub fn planned(&self) -> Value {
        fn fill(value: &Value, flags: &Value) -> Value {
            match (value, flags) {
                (_, Value::Bool(true)) => unknown("the plan has it as known after apply"),
                (Value::Array(items), _) => {
                    items.iter().enumerate().map(|(i, item)| fill(item, &flags[i])).collect()
                }
                (Value::Object(map), Value::Object(open)) => {
                    let names = map.keys().chain(open.keys().filter(|name| !map.contains_key(*name)));
                    names.map(|name| (name, fill(&value[name], &flags[name]))).collect()
                }
                _ => value.clone(),
            }
        }
        if self.after.is_null() {
            return unknown("the plan destroys or forgets it");
        }
        fill(&self.after, &self.after_unknown)
    }
}

/// Whether a value that is not `unknown` differs. What a change leaves unknown is its consequence.
pub fn known_to_differ(before: &Value, after: &Value, unknown: &Value) -> bool {
    match (before, after) {
        _ if *unknown == true => false,
        (Value::Object(old), Value::Object(new)) => {
            old.keys().chain(new.keys()).any(|key| known_to_differ(&before[key], &after[key], &unknown[key]))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).any(|index| known_to_differ(&old[index], &new[index], &unknown[index]))
        }
        _ => before != after,
    }
}

/// The paths at which a tree of flags has `true`.
fn flagged(flags: &Value) -> Vec<Path> {
    if *flags == true {
        return vec![Path::default()];
    }
    let below = |(step, item): (Step, _)| {
        flagged(item).into_iter().map(move |path| Path(vec![step.clone()]).join(&path.0))
    };
    items_with_steps(flags).flat_map(below).collect()
}

/// The address without an index of 0. Terraform 0.11 gives the only instance of a `count` none, and later versions do.
fn without_zero(address: &ObjectAddress) -> ObjectAddress {
    let mut address = address.clone();
    if address.instance.key == Key::Index(0) {
        address.instance.key = Key::None;
    }
    address
}

/// The [`identifier`] of an object in a state.
fn identifier_of(stored: Instance) -> Option<String> {
    identifier(|name| stored.text_attribute(name).map(String::from))
}

impl PlanJson {
    /// Whether these bytes are a plan as `plan -out` saves it, which only Terraform can read.
    pub fn is_binary(bytes: &[u8]) -> bool {
        bytes.starts_with(b"PK\x03\x04")
    }

    pub fn of(mut changes: Vec<ResourceChange>) -> Self {
        changes.retain(|change| !change.address.instance.resource.is_data);
        let mut positions: Vec<usize> = (0..changes.len()).collect();
        // Where one object leaves an address and another is created there, the state has the first.
        positions.sort_by_key(|position| !changes[*position].change.before.is_null());
        let by_address =
            positions.into_iter().map(|position| (without_zero(&changes[position].origin), position));
        let by_address = by_address.collect();
        let mut by_resource: HashMap<_, Vec<_>> = HashMap::new();
        for (position, planned) in changes.iter().enumerate() {
            by_resource.entry(planned.address.instance.resource.clone()).or_default().push(position);
        }
        PlanJson { changes, by_address, by_resource, ..PlanJson::default() }
    }

    /// The same plan with other changes.
    pub fn with_changes(&self, changes: Vec<ResourceChange>, changed_outputs: Vec<String>) -> Self {
        PlanJson {
            changed_outputs,
            variables: self.variables.clone(),
            remote_states: self.remote_states.clone(),
            has_errors: self.has_errors,
            drift: self.drift.clone(),
            declared: self.declared.clone(),
            providers: self.providers.clone(),
            depends_on: self.depends_on.clone(),
            ..PlanJson::of(changes)
        }
    }

    /// Whether the provider has told the refresh that this object is gone.
    pub fn found_gone(&self, address: &ObjectAddress) -> bool {
        self.drift.iter().any(|drifted| drifted.address == *address && drifted.change.does("delete"))
    }

    /// The texts that the plan marks as sensitive, before or after any change.
    pub fn sensitive_values(&self) -> Vec<String> {
        let sides = self.changes.iter().map(|planned| &planned.change).flat_map(|change| {
            [(&change.before, &change.before_sensitive), (&change.after, &change.after_sensitive)]
        });
        let marked = sides
            .flat_map(|(values, flags)| flagged(flags).into_iter().filter_map(move |path| path.get(values)));
        marked.flat_map(strings_in).collect()
    }

    /// The change of the object that the state has at this address.
    pub fn change(&self, address: &ObjectAddress) -> Option<&ResourceChange> {
        // The text of Terraform 0.11 does not tell one deposed object from another.
        let unkeyed = || {
            address.deposed.as_ref()?;
            self.by_address.get(&ObjectAddress { deposed: Some(String::new()), ..without_zero(address) })
        };
        self.by_address.get(&without_zero(address)).or_else(unkeyed).map(|position| &self.changes[*position])
    }

    /// The changes of all objects of a resource.
    pub fn of_resource(&self, resource: &ResourceAddress) -> impl Iterator<Item = &ResourceChange> + use<'_> {
        self.by_resource.get(resource).into_iter().flatten().map(|position| &self.changes[*position])
    }

    /// Whether the configuration had this resource, where the plan shows that.
    pub fn has(&self, resource: &ResourceAddress) -> Option<bool> {
        let planned = self.of_resource(resource).next()?;
        let is_undeclared = planned.action_reason == "delete_because_no_resource_config";
        (is_undeclared || !planned.change.after.is_null()).then_some(!is_undeclared)
    }

    /// Fails unless addresses and ids match the state's, since a plan has no lineage. No id is printed: it may be secret.
    pub fn check_is_for(&self, state: &State) -> Result<()> {
        let managed =
            state.instances().map(|(_, instance)| instance).filter(|instance| !instance.resource.is_data);
        let ids: HashMap<_, _> =
            managed.map(|instance| (without_zero(&instance.address()), identifier_of(instance))).collect();
        let mut shared = 0;
        let existing = |planned: &&ResourceChange| {
            !planned.change.before.is_null()
                && planned.change.importing.is_null()
                && !planned.address.instance.resource.is_data
        };
        for planned in self.changes.iter().chain(&self.drift).filter(existing) {
            let address = &planned.origin;
            let id = identifier(|name| planned.change.before[name].as_str());
            // A refresh may change the letter case of an id.
            let agrees = |stored: &Option<String>| {
                stored.as_ref().zip(id).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
            };
            let created = self.changes.iter().filter(|other| other.change.before.is_null());
            let mut renamed = created.filter_map(|other| ids.get(&without_zero(&other.address)));
            match ids.get(&without_zero(address)).or_else(|| ids.get(&without_zero(&planned.address))) {
                Some(stored) if agrees(stored) => shared += 1,
                Some(_) => bail!("the plan is not for this state: {address} has another id in it"),
                // The object has since been given the address under which the plan would create it.
                None if id.is_some() && renamed.any(|stored| stored.is_some() && agrees(stored)) => {
                    shared += 1
                }
                None => bail!("the plan is not for this state: it has {address}, and the state does not"),
            }
        }
        // An object that has lost its id is planned as a new one.
        let has_no_id = |planned: &&ResourceChange| ids.get(&without_zero(&planned.address)) == Some(&None);
        shared += self.changes.iter().filter(has_no_id).count();
        // So is one that Terraform passes over, because only its instances have a provider.
        let without_provider = state.resources.iter().filter(|resource| resource.provider_spelling.is_none());
        let with_own = without_provider
            .flat_map(|resource| resource.instances())
            .filter(|instance| instance.member("provider").is_some());
        shared += with_own
            .filter(|instance| !instance.resource.is_legacy && self.change(&instance.address()).is_some())
            .count();
        ensure!(shared > 0 || ids.is_empty(), "the plan is not for this state: it has none of its resources");
        Ok(())
    }

    /// False if the plan shows that the configuration does not give a resource this argument.
    pub fn may_configure(&self, resource: &ResourceAddress, argument: &str) -> bool {
        let expressions = self.declared.get(&resource.in_configuration());
        expressions.is_none_or(|expressions| !expressions[argument].is_null())
    }

    /// The configuration of a resource's provider, such as `aws.west`, if the root module has that.
    pub fn root_provider(&self, resource: &ResourceAddress) -> Option<&str> {
        self.providers.get(&resource.in_configuration()).map(String::as_str).filter(|key| !key.contains(':'))
    }

    /// What the declaration with this address refers to, as addresses from the root module without keys. Not all of them
    /// name resources.
    pub fn needs(&self, declaration: &str) -> impl Iterator<Item = String> + use<> {
        fn references(expressions: &Value) -> Vec<String> {
            match expressions.get("references") {
                Some(names) => strings_in(names),
                None if expressions.get("constant_value").is_some() => Vec::new(),
                None => items(expressions).flat_map(references).collect(),
            }
        }
        let module =
            String::from(declaration.rmatch_indices('.').nth(1).map_or("", |(at, _)| &declaration[..=at]));
        let mut names =
            self.declared.get(declaration).map(|expressions| references(expressions)).unwrap_or_default();
        names.extend(self.depends_on.get(declaration).into_iter().flat_map(|names| strings_in(names)));
        names.into_iter().map(move |name| without_keys(&format!("{module}{name}")))
    }

    /// The references in an argument of a resource, as addresses from the root module without keys. Not all of them name
    /// resources.
    pub fn references(&self, resource: &Resource, argument: &str) -> Vec<String> {
        let Some(expressions) = self.declared.get(&resource.as_dependency()) else { return Vec::new() };
        let module = without_keys(&resource.module);
        let from_root = |name: String| without_keys(format!("{module}.{name}").trim_start_matches('.'));
        strings_in(&expressions[argument]["references"]).into_iter().map(from_root).collect()
    }

    /// A resource's arguments as the plan records them. A plan leaves `dynamic` blocks out, so every list that
    /// is not as long as in `planned` is unknown.
    pub fn literals(&self, resource: &Resource, planned: &Value) -> Option<Value> {
        Some(literals(self.declared.get(&resource.as_dependency())?, planned))
    }
}

fn literals(expressions: &Value, planned: &Value) -> Value {
    let open = || unknown("the plan does not show whether the configuration sets it; give --config-dir too");
    let names = [expressions, planned].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    let argument = |name: &String| match (&expressions[name], &planned[name]) {
        (Value::Array(blocks), Value::Array(after)) if blocks.len() == after.len() => {
            blocks.iter().zip(after).map(|(block, after)| literals(block, after)).collect()
        }
        (Value::Null, Value::Array(after)) if !after.is_empty() => open(),
        (Value::Null, _) => Value::Null,
        (expression, _) => expression.get("constant_value").cloned().unwrap_or_else(open),
    };
    names.map(|name| (name, argument(name))).collect()
}
