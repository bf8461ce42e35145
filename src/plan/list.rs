//! The instances of a state that a search selects.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use anyhow::Result;
use serde_json::{Value, json};

use super::Viewer;
use crate::address::{AddressPattern, Key, ModulePath};
use crate::hcl::{EvalError, Evaluated, Expr, Host, Scope};
use crate::json::Path;
use crate::state::{Instance, Object, State, dynamic};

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
                Cow::Borrowed(
                    &object.ok_or(EvalError::BadInput("its attributes cannot be read".into()))?.attributes,
                )
            }
            _ => Cow::Owned(json!({
                "address": self.stored.address().instance.to_string(), "module": resource.module,
                "type": resource.type_name, "name": resource.name, "key": key,
            })),
        })
    }

    fn member(&self, name: &str, member: &str) -> Option<Value> {
        let attributes =
            self.stored.member("attributes").filter(|_| name == "self" && !self.is_untyped())?.members()?;
        let Some(found) = attributes.find(member) else {
            self.lacks_attribute.set(!self.may_catch);
            return (!self.may_catch).then_some(Value::Null);
        };
        Some(dynamic::unwrap(&found.value.decode().ok()?))
    }

    fn is_untyped(&self) -> bool {
        self.stored.resource.is_legacy || self.stored.member("attributes").is_none()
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

/// The order of `terraform state list`: by the depth of the module, and data sources before resources.
fn order<'s>(
    module: &'s ModulePath,
    stored: Instance<'s>,
) -> (usize, &'s ModulePath, bool, &'s str, &'s str, Key) {
    let resource = stored.resource;
    (
        module.calls().map_or(0, <[_]>::len),
        module,
        !resource.is_data,
        &resource.type_name,
        &resource.name,
        stored.key(),
    )
}

impl Query {
    /// The rows, and the reason if the condition could be judged for no instance.
    pub fn run<'v>(
        &self,
        state: &State,
        viewer: impl FnOnce() -> Result<Viewer<'v>>,
    ) -> Result<(Vec<Row>, Option<String>)> {
        let mut modules = foldhash::HashMap::default();
        for resource in &state.resources {
            modules
                .entry(&*resource.module)
                .or_insert_with(|| ModulePath::new(&resource.module).normalized());
        }
        let (mut found, mut failure, mut is_judged) = (Vec::new(), None, self.condition.is_none());
        for (_, stored) in state.instances() {
            let is_covered = |target| state.is_covered(target, stored.address().instance);
            let is_wanted = self.targets.is_empty() || self.targets.iter().any(is_covered);
            if !is_wanted || (self.condition.is_some() && stored.deposed().is_some()) {
                continue;
            }
            let verdict = self.condition.as_ref().map_or(Ok(true), |condition| condition.holds(stored));
            is_judged |= verdict.is_ok();
            match verdict {
                Ok(true) => found.push((
                    order(&modules[&*stored.resource.module], stored),
                    stored.deposed().is_some(),
                    stored,
                )),
                Ok(false) | Err(EvalError::MissingInput) => {}
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        found.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        found.dedup_by(|a, b| a.0 == b.0);
        let may_show_secret = |((_, module, .., key), ..): &((_, &ModulePath, _, _, _, Key), _, _)| {
            !self.columns.is_empty() || matches!(key, Key::Name(_)) || module.as_str().contains('"')
        };
        let viewer = found.iter().any(may_show_secret).then(viewer).transpose()?;
        let secrets = viewer.as_ref().map(|viewer| viewer.secrets.clone()).unwrap_or_default();
        let warning = (!is_judged).then(|| {
            failure.map_or("none has the attributes that it names".into(), |error| error.to_string())
        });
        let row = |((_, module, is_managed, kind, name, key), _, stored): (
            (_, &ModulePath, bool, _, _, Key),
            _,
            _,
        )| {
            let (dot, mode) =
                (if module.as_str().is_empty() { "" } else { "." }, if is_managed { "" } else { "data." });
            let address = format!("{}{dot}{mode}{kind}.{name}{key}", module.as_str());
            let values = viewer
                .as_ref()
                .filter(|_| !self.columns.is_empty())
                .map(|viewer| viewer.columns(stored, &self.columns))
                .transpose()?;
            Ok(Row {
                address: if address.contains('"') { secrets.mask_keys(&address) } else { address },
                values: values.unwrap_or_default(),
            })
        };
        Ok((found.into_iter().map(row).collect::<Result<_>>()?, warning))
    }
}
