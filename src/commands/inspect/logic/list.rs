//! The instances of a state that a search selects.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::Viewer;
use crate::address::{AddressPattern, Key, ModulePath};
use crate::base::{by_halves, join};
use crate::hcl::{EvalError, Evaluated, Expr, Host, Scope};
use crate::json::Path;
use crate::redact::KnownSecrets;
use crate::state::{Instance, Object, Resource, State, dynamic};

/// Which instances to list, and with what values.
pub struct Query {
    pub targets: Vec<AddressPattern>,
    pub condition: Option<Condition>,
    pub columns: Vec<Path>,
}

/// The expression of `--where`.
pub struct Condition {
    expr: Expr,
    /// It may have a value although an attribute is absent.
    may_catch: bool,
}

/// One instance that was found. All of it is masked.
pub struct Row {
    pub address: String,
    /// One for each column. `None` where the instance has no such value.
    pub values: Vec<Option<Value>>,
}

/// What a [`Condition`] sees of an instance. Only the attributes that it asks for are decoded.
struct Subject<'a> {
    stored: Instance<'a>,
    object: OnceCell<Option<Object>>,
    may_catch: bool,
    lacks_attribute: Cell<bool>,
}

impl Host for Subject<'_> {
    fn name(&self, name: &str) -> Evaluated<'_> {
        let (resource, key) = (self.stored.resource, self.stored.key().to_value());
        Ok(match name {
            "self" => {
                let object = self.object.get_or_init(|| Object::read(self.stored).ok()).as_ref();
                let object = object.ok_or(EvalError::BadInput("its attributes cannot be read".into()))?;
                Cow::Borrowed(&object.attributes)
            }
            _ => Cow::Owned(json!({
                "address": self.stored.address().instance.to_string(), "module": resource.module,
                "type": resource.type_name, "name": resource.name, "key": key,
            })),
        })
    }

    fn member(&self, name: &str, member: &str) -> Option<Value> {
        if name != "self" || self.stored.resource.is_legacy {
            return None;
        }
        let attributes = self.stored.member("attributes")?.members()?;
        let Some(found) = attributes.find(member) else {
            self.lacks_attribute.set(!self.may_catch);
            return (!self.may_catch).then_some(Value::Null);
        };
        Some(dynamic::unwrap(&found.value.decode().ok()?))
    }

    /// Whoever searches cannot know whether a provider stores a port as a number or as a string.
    fn is_untyped(&self) -> bool {
        true
    }
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Condition {
            expr: Expr::of_flag("--where", text, &["self", "resource"])?,
            may_catch: text.contains("try") || text.contains("can"),
        })
    }

    /// Each side of an `||` counts by itself, so that their order does not matter. The error says why none can be judged,
    /// and is `MissingInput` if that is for want of an attribute.
    fn holds(&self, stored: Instance) -> Result<bool, EvalError> {
        let subject = Subject {
            stored,
            object: OnceCell::new(),
            may_catch: self.may_catch,
            lacks_attribute: false.into(),
        };
        let mut verdict = Err(EvalError::MissingInput);
        for alternative in self.expr.alternatives() {
            match (alternative.is_true(&Scope::hosted(&[], &subject)), subject.lacks_attribute.take()) {
                (Ok(true), false) => return Ok(true),
                (result, false) => verdict = verdict.or(result),
                (_, true) => {}
            }
        }
        verdict
    }
}

/// The modules of a state in the order of `terraform state list`, which is by depth, and the place of each spelling.
fn modules_in_order<'s>(state: &'s State) -> (Vec<ModulePath>, HashMap<&'s str, usize>) {
    let spellings = HashSet::from_iter(state.resources.iter().map(|resource| &*resource.module));
    let mut all =
        Vec::from_iter(spellings.into_iter().map(|text| (ModulePath::new(text).normalized(), text)));
    let depth = |module: &ModulePath| module.calls().map_or(0, <[_]>::len);
    all.sort_by(|(a, _), (b, _)| (depth(a), a).cmp(&(depth(b), b)));
    let (mut modules, mut places) = (Vec::new(), HashMap::default());
    for (module, spelling) in all {
        if modules.last() != Some(&module) {
            modules.push(module);
        }
        places.insert(spelling, modules.len() - 1);
    }
    (modules, places)
}

/// What `terraform state list` orders resources by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The place of its module.
    module: usize,
    is_managed: bool,
    type_name: SmolStr,
    name: SmolStr,
}

/// The instances that were found in one resource, with their keys.
type Found<'s> = (Rank, Vec<(Key, Instance<'s>)>);

/// In the order of `terraform state list`, with each address once. A current object stands for the deposed ones.
fn in_order<'s>(instances: &[Instance<'s>], places: &HashMap<&str, usize>) -> Vec<Found<'s>> {
    let by_resource = instances.chunk_by(|a, b| std::ptr::eq(a.resource, b.resource));
    let mut all = Vec::from_iter(by_resource.map(|instances| {
        let Resource { module, is_data, type_name, name, .. } = instances[0].resource;
        let rank = Rank {
            module: places[&**module],
            is_managed: !is_data,
            type_name: type_name.clone(),
            name: name.clone(),
        };
        (rank, Vec::from_iter(instances.iter().map(|stored| (stored.key(), *stored))))
    }));
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all.dedup_by(|(rank, later), (first_rank, first)| {
        let is_namesake = rank == first_rank;
        if is_namesake {
            first.append(later);
        }
        is_namesake
    });
    for (_, instances) in &mut all {
        let is_deposed = |stored: &Instance| stored.deposed().is_some();
        instances.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| is_deposed(&a.1).cmp(&is_deposed(&b.1))));
        instances.dedup_by(|a, b| a.0 == b.0);
    }
    all
}

/// A row without values for each instance. `modules` has the masked path of each module, with a dot after it.
fn addresses(resources: &[Found], modules: &[String], secrets: &KnownSecrets) -> Vec<Row> {
    let (mut rows, mut shown_keys) = (Vec::new(), HashMap::default());
    for (Rank { module, is_managed, type_name, name }, instances) in resources {
        let mode = if *is_managed { "" } else { "data." };
        rows.extend(instances.iter().map(|(key, _)| {
            let key = shown_keys.entry(key).or_insert_with(|| secrets.mask_key(key.clone()).to_string());
            Row { address: [&modules[*module], mode, type_name, ".", name, key].concat(), values: Vec::new() }
        }));
    }
    rows
}

impl Query {
    /// The rows, and the reason if the condition could be judged for no instance.
    pub fn run<'v>(
        &self,
        state: &State,
        viewer: impl FnOnce() -> Result<Viewer<'v>>,
    ) -> Result<(Vec<Row>, Option<String>)> {
        let (modules, places) = modules_in_order(state);
        let (mut found, mut failure, mut is_judged) = (Vec::new(), None, self.condition.is_none());
        for (_, stored) in state.instances() {
            let is_covered = |target: &AddressPattern| target.covers(stored.address().instance);
            let is_wanted = self.targets.is_empty() || self.targets.iter().any(is_covered);
            if !is_wanted || (self.condition.is_some() && stored.deposed().is_some()) {
                continue;
            }
            let verdict = self.condition.as_ref().map_or(Ok(true), |condition| condition.holds(stored));
            is_judged |= verdict.is_ok();
            match verdict {
                Ok(true) => found.push(stored),
                Ok(false) | Err(EvalError::MissingInput) => {}
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        let in_order = || in_order(&found, &places);
        let may_show_secret = |stored: &Instance| {
            !self.columns.is_empty()
                || matches!(stored.key(), Key::Name(_))
                || stored.resource.module.contains('"')
        };
        let viewer = || found.iter().any(may_show_secret).then(viewer).transpose();
        let (in_order, viewer) =
            if found.len() > 2000 { join(in_order, viewer) } else { (in_order(), viewer()) };
        let viewer = viewer?;
        let secrets = viewer.as_ref().map(|viewer| viewer.secrets.clone()).unwrap_or_default();
        let prefixes = Vec::from_iter(modules.iter().map(|module| match module.as_str() {
            "" => String::new(),
            path => secrets.mask_keys(path) + ".",
        }));
        let mut rows = by_halves(&in_order, |resources| addresses(resources, &prefixes, &secrets));
        if let Some(viewer) = viewer
            && !self.columns.is_empty()
        {
            let instances = in_order.iter().flat_map(|(_, instances)| instances);
            for (row, (_, stored)) in rows.iter_mut().zip(instances) {
                row.values = viewer.columns(*stored, &self.columns)?;
            }
        }
        let warning = (!is_judged).then(|| {
            failure.map_or("none has the attributes that it names".into(), |error| error.to_string())
        });
        Ok((rows, warning))
    }
}
