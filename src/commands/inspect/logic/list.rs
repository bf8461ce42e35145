//! The instances and outputs of a state that a search selects.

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
use crate::json::{Member, Path};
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

/// What a [`Condition`] sees of an output.
struct OutputSubject<'a>(&'a Member<'a>);

impl Host for OutputSubject<'_> {
    fn name(&self, name: &str) -> Evaluated<'_> {
        let own = self.0.name();
        if name != "self" {
            let address = format!("output.{own}");
            return Ok(Cow::Owned(
                json!({"address": address, "module": "", "type": "output", "name": own, "key": null}),
            ));
        }
        let stored: Value =
            self.0.value.decode().map_err(|_| EvalError::BadInput("it cannot be read".into()))?;
        let is_sensitive = stored["sensitive"] == true;
        Ok(Cow::Owned(json!({"value": stored["value"], "type": stored["type"], "sensitive": is_sensitive})))
    }

    fn is_untyped(&self) -> bool {
        true
    }
}

/// Whether a target names an output. Only one that starts with `output.` does, so that `*` still means the instances.
pub fn names_output(target: &AddressPattern, output: &Member) -> bool {
    target.text.starts_with("output.") && target.covers(format!("output.{}", output.name()))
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
        self.verdict(&subject, &subject.lacks_attribute)
    }

    fn verdict(&self, subject: &dyn Host, lacks_attribute: &Cell<bool>) -> Result<bool, EvalError> {
        let mut verdict = Err(EvalError::MissingInput);
        for alternative in self.expr.alternatives() {
            match (alternative.is_true(&Scope::hosted(&[], subject)), lacks_attribute.take()) {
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
        let mut passes = |verdict: Result<bool, EvalError>| {
            is_judged |= verdict.is_ok();
            if let Err(error) = &verdict
                && !matches!(error, EvalError::MissingInput)
            {
                failure.get_or_insert_with(|| error.to_string());
            }
            verdict.unwrap_or(false)
        };
        for (_, stored) in state.instances() {
            let is_covered = |target: &AddressPattern| target.covers(stored.address().instance);
            let is_wanted = self.targets.is_empty() || self.targets.iter().any(is_covered);
            if !is_wanted || (self.condition.is_some() && stored.deposed().is_some()) {
                continue;
            }
            if passes(self.condition.as_ref().map_or(Ok(true), |condition| condition.holds(stored))) {
                found.push(stored);
            }
        }
        let mut outputs = state.outputs().0;
        outputs.retain(|output| {
            let verdict =
                |condition: &Condition| condition.verdict(&OutputSubject(output), &Cell::new(false));
            self.targets.iter().any(|target| names_output(target, output))
                && passes(self.condition.as_ref().map_or(Ok(true), verdict))
        });
        outputs.sort_by_key(Member::name);
        let in_order = || in_order(&found, &places);
        let may_show_secret = |stored: &Instance| {
            !self.columns.is_empty()
                || matches!(stored.key(), Key::Name(_))
                || stored.resource.module.contains('"')
        };
        let viewer = || (!outputs.is_empty() || found.iter().any(may_show_secret)).then(viewer).transpose();
        let (in_order, viewer) =
            if found.len() > 2000 { join(in_order, viewer) } else { (in_order(), viewer()) };
        let viewer = viewer?;
        let secrets = viewer.as_ref().map(|viewer| viewer.secrets.clone()).unwrap_or_default();
        let prefixes = Vec::from_iter(modules.iter().map(|module| match module.as_str() {
            "" => String::new(),
            path => secrets.mask_keys(path) + ".",
        }));
        let mut rows = by_halves(&in_order, |resources| addresses(resources, &prefixes, &secrets));
        if let Some(viewer) = &viewer
            && !self.columns.is_empty()
        {
            let instances = in_order.iter().flat_map(|(_, instances)| instances);
            for (row, (_, stored)) in rows.iter_mut().zip(instances) {
                row.values = viewer.columns(*stored, &self.columns)?;
            }
        }
        for (output, viewer) in outputs.iter().zip(viewer.iter().cycle()) {
            let values = viewer.output_columns(output, &self.columns)?;
            rows.push(Row { address: format!("output.{}", output.name()), values });
        }
        let warning = (!is_judged).then(|| failure.unwrap_or("none has the attributes that it names".into()));
        Ok((rows, warning))
    }
}
