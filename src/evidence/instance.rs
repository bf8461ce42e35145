//! What the evidence says about one instance. The configuration's literals come first, then the plan.

use std::cell::OnceCell;
use std::rc::Rc;

use semver::Version;
use serde_json::{Value, json};

use super::configuration::DeclaredInstance;
use super::{Evidence, PlannedChange, ResourceChange, Schema};
use crate::address::Provider;
use crate::hcl::{Position, unknown, wholly_known, why_unknown};
use crate::json::{Path, Step, equal};
use crate::state::Instance;

pub(super) const NO_CONFIGURATION: &str =
    "only the configuration can tell; name the working directory, or give --config-dir or --plan-json";

const NO_SCHEMA: &str = "only the provider's schema can tell; give --schema-json";

/// The evidence about one instance.
pub struct InstanceEvidence<'a> {
    pub(super) evidence: &'a Evidence,
    pub(super) instance: Instance<'a>,
    /// The instance's declaration, or an unknown value that says why there is none.
    declared: OnceCell<Result<Rc<DeclaredInstance>, Value>>,
    planned: OnceCell<Value>,
}

impl<'a> InstanceEvidence<'a> {
    pub fn new(evidence: &'a Evidence, instance: Instance<'a>) -> Self {
        InstanceEvidence { evidence, instance, declared: OnceCell::new(), planned: OnceCell::new() }
    }

    pub fn provider_version(&self) -> Option<&'a Version> {
        self.evidence.version_of(self.instance.provider())
    }

    /// The provider's full address. Where the state has only a name, it comes from the configuration or the lock file.
    pub fn provider_source(&self) -> Value {
        let (stored, Evidence { configuration, locked, .. }) = (self.instance.provider(), self.evidence);
        if !stored.is_legacy() {
            return stored.to_string().into();
        }
        let required = configuration.as_ref().and_then(|configuration| {
            configuration.required_provider(&self.instance.resource.module, &stored.name)
        });
        let wanted =
            required.clone().unwrap_or_else(|| Provider::parse(&stored.name).unwrap_or(stored.clone()));
        let providers = locked.iter().map(|entry| &entry.provider);
        let in_lock =
            Vec::from_iter(providers.filter(|entry| entry.agrees_with(&wanted) && !entry.is_legacy()));
        let only = in_lock.last().filter(|last| in_lock.iter().all(|other| other.agrees_with(last)));
        match only.map(|only| (*only).clone()).or(required) {
            Some(source) => source.qualified().to_string().into(),
            None => unknown(format!(
                "neither required_providers nor a lock file tells whose provider {} is",
                stored.name
            )),
        }
    }

    pub fn schema(&self) -> Option<&'a Schema> {
        let resource = self.instance.resource;
        self.evidence.schemas.as_deref()?.of(self.instance.provider(), resource.is_data, &resource.type_name)
    }

    /// Whether the provider has this type, in the resource's mode. `None` without its schema.
    pub fn provider_has(&self, type_name: &str) -> Option<bool> {
        let provider = self.instance.provider();
        let schemas = self.evidence.schemas.as_deref().filter(|all| all.has_provider(provider))?;
        Some(schemas.of(provider, self.instance.resource.is_data, type_name).is_some())
    }

    /// Whether the provider has the resource's type.
    pub fn has_type(&self) -> Value {
        self.provider_has(&self.instance.resource.type_name).map_or_else(|| unknown(NO_SCHEMA), Value::from)
    }

    /// Whether a real plan has an error at this instance.
    pub fn is_failing(&self) -> bool {
        !self.evidence.failing.is_empty() && self.evidence.failing.contains(&self.instance.address().instance)
    }

    /// The schema as expressions see it.
    pub fn schema_outline(&self) -> Value {
        let Some((all, schema)) = self.evidence.schemas.as_deref().zip(self.schema()) else {
            return unknown(NO_SCHEMA);
        };
        let identity = all.identity_of(self.instance.provider(), self.instance.resource);
        json!({"version": schema.version, "has_id": schema.has(&Path::key("id")), "identity": identity})
    }

    pub fn change(&self) -> Option<&'a PlannedChange> {
        self.evidence.plan.as_deref()?.change(&self.instance.address()).map(|planned| &planned.change)
    }

    /// Whether the module declares a resource of this name with the type `kind`.
    pub fn declares_type(&self, kind: &str) -> Value {
        let (resource, Evidence { configuration, plan, .. }) = (self.instance.resource, self.evidence);
        let declared = configuration.as_ref().and_then(|configuration| configuration.has(resource, kind));
        let planned = || plan.as_ref()?.has(&resource.address().with_type(kind));
        declared.or_else(planned).map_or_else(|| unknown(NO_CONFIGURATION), Value::from)
    }

    /// The address, without instance keys, to which the resource is moved. Empty if it is removed, and else null.
    pub fn moved_to(&self) -> Value {
        let planned = || {
            let planned = self.evidence.plan.as_deref()?.change(&self.instance.address())?;
            let to = planned.address.instance.resource.in_configuration();
            let is_moved = to != self.instance.resource.as_dependency();
            planned.change.does("forget").then(String::new).or(is_moved.then_some(to))
        };
        let configured =
            self.evidence.configuration.as_ref().and_then(|all| all.destination(self.instance.resource));
        configured.or_else(planned).into()
    }

    fn declared(&self) -> Result<&DeclaredInstance, &Value> {
        let read = || {
            let configuration =
                self.evidence.configuration.as_ref().ok_or_else(|| unknown(NO_CONFIGURATION))?;
            let remedy = if self.evidence.plan.is_some() { "" } else { "; --plan-json may" };
            let declared = configuration.declared(self.instance);
            declared.map_err(|gap| unknown(format!("the configuration cannot tell, since {gap}{remedy}")))
        };
        self.declared.get_or_init(read).as_deref()
    }

    pub fn position(&self) -> Option<&Position> {
        self.declared().ok().map(|declared| &declared.at)
    }

    /// The resource's arguments.
    pub fn config(&self) -> &Value {
        self.declared().map_or_else(|why| why, |declared| &declared.evaluated)
    }

    fn literals(&self) -> Value {
        let recorded = || {
            self.change().and(self.evidence.plan.as_deref())?.literals(self.instance.resource, self.planned())
        };
        self.declared()
            .map_or_else(|why| recorded().unwrap_or(why.clone()), |declared| declared.literal.clone())
    }

    /// The attributes after the planned change.
    pub fn planned(&self) -> &Value {
        self.planned.get_or_init(|| match self.change() {
            Some(change) => change.planned(),
            None if self.evidence.plan.is_some() => unknown("the plan leaves this resource out"),
            None => unknown("only a plan can tell; give --plan-json"),
        })
    }

    pub fn planned_at(&self, path: &Path) -> Value {
        let step = |value: &'_ Value, step: &Step| match why_unknown(value) {
            Some(_) => value.clone(),
            None => step.get(value).cloned().unwrap_or_default(),
        };
        path.0.iter().fold(self.planned().clone(), |value, next| step(&value, next))
    }

    /// What the plan does to the resource.
    pub fn plan(&self) -> Value {
        let Some(change) = self.change() else { return self.planned().clone() };
        let replace_paths: Vec<_> = change.replace_paths().iter().map(Path::to_string).collect();
        let planned = self.evidence.plan.as_deref().and_then(|plan| plan.change(&self.instance.address()));
        let is_forced = planned.is_some_and(ResourceChange::is_forced);
        json!({
            "actions": change.actions, "is_forced": is_forced, "replace_paths": replace_paths,
            "before": *change.before, "after": self.planned(),
        })
    }

    /// Whether `ignore_changes` covers the path.
    pub fn is_ignored(&self, path: &Path) -> Value {
        let covers =
            |declared: &DeclaredInstance| declared.ignored.iter().any(|ignored| path.starts_with(ignored));
        self.declared().map_or_else(Value::clone, |declared| covers(declared).into())
    }

    /// The value that the configuration gives `path` of `attributes`, or null if it sets none.
    pub fn configured(&self, path: &Path, attributes: &Value) -> Value {
        let literal = argument_at(&self.literals(), &path.0, attributes);
        if wholly_known(&literal).is_ok() {
            return literal;
        }
        // A value that the plan keeps may be configured, or just remembered by the provider.
        let planned = self.planned_at(path);
        let is_kept = self.change().and_then(|change| path.get(&change.before)) == Some(&planned);
        if wholly_known(&planned).is_ok() && (planned.is_null() || !is_kept) {
            return planned;
        }
        match self.declared() {
            Ok(declared) => argument_at(&declared.evaluated, &path.0, attributes),
            Err(_) => literal,
        }
    }

    /// Whether a block is declared at `names`, such as `["policy", "exclusion"]`, with these arguments.
    pub fn declares(&self, names: &[&str], arguments: &Value) -> Value {
        let literal = has_block(&self.literals(), names, arguments);
        if literal.is_boolean() {
            return literal;
        }
        let answers = [self.planned(), self.config()].map(|body| has_block(body, names, arguments));
        answers.into_iter().find(Value::is_boolean).unwrap_or(literal)
    }

    /// The paths that the plan and the schema call sensitive.
    pub fn sensitive_paths(&self, attributes: &Value) -> Vec<Path> {
        let root = Path::default();
        let by_schema = self.schema().into_iter().flat_map(|schema| {
            [attributes, self.planned(), self.config()]
                .map(|tree| schema.sensitive_paths(&root, tree))
                .concat()
        });
        by_schema.chain(self.change().into_iter().flat_map(PlannedChange::sensitive_paths)).collect()
    }

    /// Whether a value at `path` is stored with its type. Terraform's own resources need no schema for that.
    pub fn is_dynamic(&self, path: &Path) -> bool {
        let is_built_in = self.instance.resource.type_name == "terraform_data"
            && path.0.len() == 1
            && *path != Path::key("id");
        is_built_in || self.schema().is_some_and(|schema| schema.is_dynamic(path))
    }

    /// The type of the dynamic value at `path`, if the configuration tells it for `value`.
    pub fn configured_type(&self, path: &Path, value: &Value) -> Option<Value> {
        let [Step::Key(name)] = &path.0[..] else { return None };
        let declared = self.evidence.configuration.as_ref();
        let is_constant = || {
            let recorded = || self.evidence.plan.as_ref()?.literals(self.instance.resource, self.planned());
            !value.is_null() && recorded().is_some_and(|arguments| arguments[name] == *value)
        };
        declared
            .and_then(|configuration| configuration.argument_type(self.instance.resource, name, value))
            .or_else(|| is_constant().then(|| crate::state::dynamic::type_of(value)))
    }

    /// The path at which the schema does not allow `value`. A schema of another version than the instance's has no say.
    pub fn type_mismatch(&self, path: &Path, value: &Value, is_flat: bool) -> Option<(Path, &'static str)> {
        let schema = self.schema()?;
        let is_left_to_plans = self.evidence.has_gathered_schemas && self.evidence.will_verify;
        let has_say = !is_left_to_plans && schema.version == self.instance.schema_version();
        if has_say { schema.type_mismatch(path, value, is_flat) } else { None }
    }
}

/// The blocks that are certainly there, and those that a `dynamic` block may add. `None` if nothing is known.
fn blocks(value: &Value) -> Option<(&[Value], &[Value])> {
    match value {
        _ if why_unknown(value).is_some() => {
            Some((value["certain"].as_array()?, value["possible"].as_array()?))
        }
        Value::Array(items) => Some((items, &[])),
        Value::Null => Some((&[], &[])),
        single => Some((std::slice::from_ref(single), &[])),
    }
}

/// The argument at `path`. A state orders a set in its own way, so a position counts only if all blocks agree.
fn argument_at(body: &Value, path: &[Step], stored: &Value) -> Value {
    let ([step, rest @ ..], false) = (path, body.is_null()) else { return body.clone() };
    let below = step.get(stored).unwrap_or(&Value::Null);
    if let (Step::Key(name), Value::Object(map), None) = (step, body, why_unknown(body)) {
        return map.get(name).map_or(Value::Null, |argument| argument_at(argument, rest, below));
    }
    let Some((certain, possible)) = blocks(body) else { return body.clone() };
    // A single block, such as `timeouts`, is stored as an object.
    let (rest, below) = if matches!(step, Step::Key(_)) { (path, stored) } else { (rest, below) };
    if matches!(step, Step::Key(_)) && !certain.iter().chain(possible).all(Value::is_object) {
        return Value::Null;
    }
    let answers: Vec<Value> =
        certain.iter().chain(possible).map(|block| argument_at(block, rest, below)).collect();
    let is_complete = possible.is_empty() && certain.len() >= stored.as_array().map_or(1, Vec::len);
    match answers.first() {
        Some(first) if is_complete && answers.iter().all(|other| other == first) => first.clone(),
        _ if answers.iter().all(Value::is_null) => Value::Null,
        _ => unknown(
            why_unknown(body).unwrap_or("the configuration has several such blocks, in an order of its own"),
        ),
    }
}

/// Whether `body` has a block at `names` with these arguments: true, false or unknown.
fn has_block(body: &Value, names: &[&str], arguments: &Value) -> Value {
    if why_unknown(body).is_some() {
        return body.clone();
    }
    let Some((name, rest)) = names.split_first() else {
        let agrees = |(name, wanted): (&String, &Value)| match wholly_known(&body[name]) {
            Ok(()) => equal(&body[name], wanted, true).into(),
            Err(why) => unknown(why.to_string()),
        };
        return decided_by(false, arguments.as_object().into_iter().flatten().map(agrees).collect());
    };
    let Some((certain, possible)) = blocks(&body[name]) else { return body[name].clone() };
    let answer = |block| has_block(block, rest, arguments);
    let maybe = possible.iter().filter(|block| answer(block) != false).map(|_| body[name].clone());
    decided_by(true, certain.iter().map(answer).chain(maybe).collect())
}

/// The answers combined: `decisive` if any is that, else an unknown among them, else the opposite of `decisive`.
fn decided_by(decisive: bool, answers: Vec<Value>) -> Value {
    if answers.contains(&decisive.into()) {
        return decisive.into();
    }
    answers.into_iter().find(|answer| !answer.is_boolean()).unwrap_or((!decisive).into())
}
