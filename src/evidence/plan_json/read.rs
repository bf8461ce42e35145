//! Reading plan JSON, within a bound on memory.
//!
//! Most of a plan repeats itself: an object that stays has the same values before and after, and objects of one type have
//! the same flags. So each text is decoded only once.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{PlanJson, PlannedChange, ResourceChange};
use crate::address::{InstanceAddress, ObjectAddress};
use crate::base::{Limit, TooLarge, decode};
use crate::evidence::REMOTE_STATE;
use crate::json::{self, Allowance, Node, TooManyValues};

const HOW: &str = "Make one with `terraform plan -out=tfplan` and `terraform show -json tfplan`";
const IS_BINARY: &str = "this is a saved plan, not its JSON; convert it with `terraform show -json`";
const MOST_VALUES: usize = 2_500_000;
/// The most values of one object, which `adopt` has in memory many times.
const MOST_VALUES_OF_AN_OBJECT: usize = 250_000;
/// The memory that a change takes beside its values, counted in values.
const CHANGE: usize = 5;
/// A text of this many bytes takes as much memory as one value, since names are kept several times.
const NAME_BYTES: usize = 40;
/// The most bytes for the paths of one object's sensitive values.
const LONGEST_PATHS: usize = 64 << 20;
const DEEPEST_MODULE: usize = 40;

/// The parts of plan JSON that are read.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Document<'a> {
    planned_values: Node<'a>,
    prior_state: Node<'a>,
    resource_changes: Node<'a>,
    resource_drift: Node<'a>,
    variables: Node<'a>,
    configuration: Node<'a>,
    errored: bool,
    output_changes: Node<'a>,
}

/// A [`ResourceChange`] as Terraform prints it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct PrintedChange<'a> {
    address: String,
    mode: String,
    deposed: Option<String>,
    previous_address: Option<String>,
    action_reason: String,
    change: PrintedValues<'a>,
}

/// A [`PlannedChange`] as Terraform prints it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct PrintedValues<'a> {
    actions: Node<'a>,
    before: Node<'a>,
    after: Node<'a>,
    after_unknown: Node<'a>,
    before_sensitive: Node<'a>,
    after_sensitive: Node<'a>,
    replace_paths: Node<'a>,
    importing: Node<'a>,
}

/// The decoder of the values of one plan.
struct Reader<'a> {
    /// The bound on values. A plan that this program has had Terraform make has none.
    allowance: Option<Allowance>,
    decoded: foldhash::HashMap<Node<'a>, Arc<Value>>,
}

/// The same value without the spare room of its collections, which is half of a small one.
fn compact(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut exact = Vec::with_capacity(items.len());
            exact.extend(items.into_iter().map(compact));
            exact.into()
        }
        Value::Object(members) => {
            let mut exact = Map::with_capacity(members.len());
            exact.extend(members.into_iter().map(|(name, member)| (name, compact(member))));
            exact.into()
        }
        scalar => scalar,
    }
}

/// About how many bytes the paths of all `true` values take. Each starts with `above` bytes.
fn size_of_paths(flags: &Value, above: usize) -> usize {
    const STEP: usize = 64;
    match flags {
        Value::Bool(true) => above,
        Value::Array(items) => items.iter().map(|item| size_of_paths(item, above + STEP)).sum(),
        Value::Object(map) => {
            map.iter().map(|(key, item)| size_of_paths(item, above + STEP + key.len())).sum()
        }
        _ => 0,
    }
}

impl<'a> Reader<'a> {
    fn spend(&mut self, values: usize) -> Result<()> {
        self.allowance.as_mut().map_or(Ok(()), |allowance| allowance.spend(values))
    }

    fn decode<T: Deserialize<'a>>(&mut self, node: Node<'a>) -> Result<T> {
        let Some(allowance) = &mut self.allowance else { return json::decode(node.text()) };
        Limit::PLANNED_OBJECT.check(node.text().len())?;
        Allowance::check(MOST_VALUES_OF_AN_OBJECT, node.text())?;
        allowance.decode(node)
    }

    fn value(&mut self, node: Node<'a>) -> Result<Arc<Value>> {
        if let Some(known) = self.decoded.get(&node) {
            return Ok(known.clone());
        }
        self.spend(1)?;
        let value = Arc::new(compact(self.decode(node)?));
        Ok(self.decoded.entry(node).or_insert(value).clone())
    }

    fn flags(&mut self, node: Node<'a>) -> Result<Arc<Value>> {
        let flags = self.value(node)?;
        ensure!(size_of_paths(&flags, 0) <= LONGEST_PATHS, "the paths of one object's secrets are too long");
        Ok(flags)
    }

    fn actions(&mut self, node: Node<'a>) -> Result<Vec<String>> {
        Ok(self.decode::<Option<_>>(node)?.unwrap_or_default())
    }

    fn changes(&mut self, list: Node<'a>) -> Result<Vec<ResourceChange>> {
        let mut changes = Vec::new();
        list.try_each_element(|node| {
            let PrintedChange { address, mode, deposed, previous_address, action_reason, change } =
                json::decode(node.text())?;
            // OpenTofu lists these too, although no state has them.
            if mode == "ephemeral" {
                return Ok(());
            }
            let names = [Some(&address), deposed.as_ref(), previous_address.as_ref()];
            self.spend(CHANGE + names.into_iter().flatten().map(String::len).sum::<usize>() / NAME_BYTES)?;
            let object = |text| -> Result<_> {
                let instance = InstanceAddress::parse(text).context("an address is not valid")?;
                Ok(ObjectAddress { instance, deposed: deposed.clone() })
            };
            changes.push(ResourceChange {
                origin: object(previous_address.as_ref().unwrap_or(&address))?,
                address: object(&address)?,
                action_reason,
                change: PlannedChange {
                    actions: self.actions(change.actions)?,
                    before: self.value(change.before)?,
                    after: self.value(change.after)?,
                    after_unknown: self.value(change.after_unknown)?,
                    before_sensitive: self.flags(change.before_sensitive)?,
                    after_sensitive: self.flags(change.after_sensitive)?,
                    replace_paths: self.value(change.replace_paths)?,
                    importing: self.value(change.importing)?,
                },
            });
            Ok(())
        })?;
        Ok(changes)
    }

    /// Adds the `expressions` and the providers of the resources in a module of the plan's configuration, and in the modules that it calls.
    fn declarations(
        &mut self,
        module: Node<'a>,
        (prefix, depth): (&str, usize),
        plan: &mut PlanJson,
    ) -> Result<()> {
        ensure!(depth <= DEEPEST_MODULE, "its modules are nested deeper than {DEEPEST_MODULE} levels");
        module.member("resources").try_each_element(|resource| {
            let Some(address) = resource.member("address").string() else { return Ok(()) };
            self.spend(1 + (prefix.len() + address.len()) / NAME_BYTES)?;
            let address = format!("{prefix}{address}");
            if let Some(provider) = resource.member("provider_config_key").string() {
                self.spend(1 + (address.len() + provider.len()) / NAME_BYTES)?;
                plan.providers.insert(address.clone(), provider.into());
            }
            if !resource.member("depends_on").is_null() {
                self.spend(1 + address.len() / NAME_BYTES)?;
                plan.depends_on.insert(address.clone(), self.value(resource.member("depends_on"))?);
            }
            plan.declared.insert(address, self.value(resource.member("expressions"))?);
            Ok(())
        })?;
        module.member("module_calls").try_each_member(|name, call| {
            self.spend(1 + (prefix.len() + name.len()) / NAME_BYTES)?;
            self.declarations(call.member("module"), (&format!("{prefix}module.{name}."), depth + 1), plan)
        })
    }

    /// Adds the remote states in a module of the plan's refreshed state, and in the modules below it.
    fn remote_states(&mut self, module: Node<'a>, depth: usize, plan: &mut PlanJson) -> Result<()> {
        ensure!(depth <= DEEPEST_MODULE, "its modules are nested deeper than {DEEPEST_MODULE} levels");
        module.member("resources").try_each_element(|resource| {
            if resource.member("type").string().as_deref() == Some(REMOTE_STATE)
                && let Some(address) =
                    resource.member("address").string().and_then(|text| InstanceAddress::parse(&text))
            {
                self.spend(CHANGE)?;
                plan.remote_states.push((address, self.value(resource.member("values"))?));
            }
            Ok(())
        })?;
        module.member("child_modules").try_each_element(|child| self.remote_states(child, depth + 1, plan))
    }

    fn plan(&mut self, document: &Document<'a>) -> Result<PlanJson> {
        let mut plan = PlanJson::of(self.changes(document.resource_changes)?);
        (plan.has_errors, plan.drift) = (document.errored, self.changes(document.resource_drift)?);
        document.variables.try_each_member(|name, variable| {
            self.spend(1)?;
            if let Some(value) = self.decode::<Value>(variable)?.get_mut("value") {
                plan.variables.insert(name.into(), value.take());
            }
            Ok(())
        })?;
        document.output_changes.try_each_member(|name, change| {
            self.spend(1)?;
            if !self.actions(change.member("actions"))?.iter().any(|action| action == "no-op") {
                plan.changed_outputs.push(name.into());
            }
            Ok(())
        })?;
        plan.changed_outputs.sort();
        // Most plans have none, and the state is a large part of a plan.
        if document.prior_state.text().contains(REMOTE_STATE) {
            self.remote_states(document.prior_state.member("values").member("root_module"), 0, &mut plan)?;
        }
        self.declarations(document.configuration.member("root_module"), ("", 0), &mut plan)?;
        Ok(plan)
    }
}

impl PlanJson {
    /// Reads a plan that the user has given.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let explain = |error| if PlanJson::is_binary(bytes) { anyhow!(IS_BINARY) } else { error };
        let plan = PlanJson::read(bytes, Some(Allowance::of(MOST_VALUES))).map_err(explain)?;
        ensure!(!plan.has_errors, "this plan ended in an error, so it is incomplete");
        Ok(plan)
    }

    /// Reads a plan that this program has had Terraform make, which may have ended in errors.
    pub fn parse_with_errors(bytes: &[u8]) -> Result<Self> {
        PlanJson::read(bytes, None)
    }

    fn read(bytes: &[u8], allowance: Option<Allowance>) -> Result<Self> {
        let text = decode(bytes)?;
        ensure!(
            !text.lines().next().is_some_and(|line| line.contains("\"@level\"")),
            "this is the log of `terraform plan -json`, not a plan. {HOW}"
        );
        let foreign = |problem| anyhow!("this is not a plan in JSON: {problem}. {HOW}");
        let document: Document = json::decode(&text).map_err(foreign)?;
        ensure!(
            !document.planned_values.is_null() || !document.resource_changes.is_null(),
            "this is JSON but not a plan: it has no `planned_values`. {HOW}"
        );
        let plan = Reader { allowance, decoded: foldhash::HashMap::default() }.plan(&document);
        plan.map_err(|error| {
            if error.is::<TooLarge>() {
                error.context("one object in the plan")
            } else if error.is::<TooManyValues>() {
                error
            } else {
                foreign(error)
            }
        })
    }
}
