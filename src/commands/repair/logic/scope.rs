//! What one migration's expressions see on one instance: the real values, or the redacted ones.
//!
//! Conditions and new values are computed from the real values. Text for the user is computed from the
//! redacted ones, so no template can leak a secret.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};

use serde_json::Value;

use super::prefilter::Prefilter;
use super::{Inputs, MigrationContext};
use crate::commands::edit::InstanceDraft;
use crate::hcl::{EvalError, Evaluated, Expr, Host, Scope};
use crate::json::{Path, Step};
use crate::migration::Migration;
use crate::model::{Input, InputUse};
use crate::redact::{MASK, Redactor, has_placeholder, strings_in};

/// What one migration can see of one instance.
pub(super) struct InstanceScope<'a> {
    pub migration: &'a Migration,
    pub draft: &'a InstanceDraft<'a>,
    pub context: &'a MigrationContext<'a>,
    inputs: &'a Inputs,
    /// The instance's redactor. It is built on the first match, since most instances have none.
    redactor: OnceCell<Redactor<'a>>,
}

impl<'a> InstanceScope<'a> {
    pub fn new(
        migration: &'a Migration,
        draft: &'a InstanceDraft<'a>,
        context: &'a MigrationContext,
        inputs: &'a Inputs,
    ) -> Self {
        InstanceScope { migration, draft, context, inputs, redactor: OnceCell::new() }
    }

    pub fn redactor(&self) -> &Redactor<'a> {
        self.redactor.get_or_init(|| self.draft.redactor_with(self.inputs.secrets()))
    }

    pub fn at(&self, path: Path) -> PathScope<'_, 'a> {
        PathScope {
            scope: self,
            path,
            given: None,
            found: Value::Null,
            uses: RefCell::default(),
            has_read_plan: Cell::new(false),
        }
    }

    /// A scope that is no location in the instance. `it` must hold no value from the state.
    pub fn about(&self, it: Value) -> PathScope<'_, 'a> {
        PathScope { given: Some(it), ..self.at(Path::default()) }
    }

    fn prefilter(&self) -> Prefilter<'a> {
        Prefilter { instance: self.draft.instance, evidence: &self.draft.evidence, context: self.context }
    }
}

/// Why an expression has no value yet.
#[derive(Clone, PartialEq)]
pub enum Undecided {
    Input,
    /// The evidence cannot tell, for this reason.
    Evidence(String),
}

/// The value of an expression, why it has none yet, or a mistake in it.
pub type Evaluation<T> = Result<Result<T, Undecided>, EvalError>;

/// Whether an expression sees secrets.
#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Real,
    Redacted,
}

/// One location in the instance, with the inputs that have been asked for there.
pub(super) struct PathScope<'s, 'a> {
    pub scope: &'s InstanceScope<'a>,
    pub path: Path,
    given: Option<Value>,
    /// What the algorithm that found this location says about it.
    pub found: Value,
    pub uses: RefCell<Vec<InputUse>>,
    pub has_read_plan: Cell<bool>,
}

/// The values of the names in an expression.
struct Bindings<'v, 's, 'a> {
    place: &'v PathScope<'s, 'a>,
    visibility: Visibility,
}

impl Bindings<'_, '_, '_> {
    fn stored(&self, path: &Path) -> Cow<'_, Value> {
        let scope = self.place.scope;
        let real = scope.draft.object.get(path).unwrap_or(&Value::Null);
        match self.visibility {
            Visibility::Real => Cow::Borrowed(real),
            Visibility::Redacted if path.in_fields().is_some() => {
                Cow::Owned(scope.redactor().redact(path, real))
            }
            Visibility::Redacted => {
                Cow::Borrowed(path.get(scope.redactor().attributes()).unwrap_or(&Value::Null))
            }
        }
    }

    /// Masks a configured or planned value wherever the state's value at `path` would be masked.
    fn masked_like(&self, path: &Path, value: Value) -> Value {
        match self.visibility {
            Visibility::Real => value,
            Visibility::Redacted => self.place.scope.redactor().redact(path, &value),
        }
    }
}

impl Host for Bindings<'_, '_, '_> {
    fn name(&self, name: &str) -> Evaluated<'_> {
        let PathScope { scope, path, given, found, .. } = self.place;
        let InstanceDraft { evidence, object, .. } = scope.draft;
        let redactor = (self.visibility == Visibility::Redacted).then(|| scope.redactor());
        let root = Path::default();
        let is_from_plan =
            matches!(name, "plan" | "planned") || (name == "found" && found.get("planned").is_some());
        self.place.has_read_plan.update(|has| has || is_from_plan);
        Ok(Cow::Owned(match name {
            "it" => return Ok(given.as_ref().map_or_else(|| self.stored(path), Cow::Borrowed)),
            "parent" => return Ok(self.stored(&path.parent())),
            "self" => return Ok(self.stored(&root)),
            "path" | "key" => match (name, redactor.map_or(path.clone(), |redactor| redactor.path(path))) {
                ("path", path) => path.to_string().into(),
                (_, Path(steps)) => steps.last().map(Step::to_value).into(),
            },
            "resource" if redactor.is_some() => {
                let mut resource = scope.prefilter().value_of(name)?.into_owned();
                for part in ["address", "module"] {
                    resource[part] =
                        scope.draft.secrets().mask_keys(resource[part].as_str().unwrap_or_default()).into();
                }
                if resource["key"].as_str().is_some_and(|key| scope.draft.secrets().is_secret_key(key)) {
                    resource["key"] = MASK.into();
                }
                resource
            }
            "found" => {
                let mut found = found.clone();
                for name in ["converted", "planned", "config"] {
                    if let Some(value) = found.get_mut(name) {
                        *value = self.masked_like(path, value.take());
                    }
                }
                found
            }
            "secret_attributes" => scope.redactor().secret_attributes().into(),
            "hashed" => object.is_hashed(path).into(),
            "config" if redactor.is_some() => self.masked_like(&root, evidence.config().clone()),
            "configured" => self.masked_like(path, evidence.configured(path, &object.attributes)),
            "planned" => self.masked_like(path, evidence.planned_at(path)),
            "ignored" => evidence.is_ignored(path),
            "plan" => {
                let mut plan = evidence.plan();
                let trees = plan.as_object_mut().into_iter().flatten().filter(|(_, value)| value.is_object());
                trees.for_each(|(_, tree)| *tree = self.masked_like(&root, tree.take()));
                plan
            }
            _ => return scope.prefilter().value_of(name),
        }))
    }

    fn member(&self, name: &str, member: &str) -> Option<Value> {
        // An earlier migration may have changed an attribute, and it may be a secret.
        (name != "self").then(|| self.place.scope.prefilter().member(name, member)).flatten()
    }

    fn input(&self, name: &str) -> Result<Value, EvalError> {
        self.place.input(name, self.visibility)
    }

    fn answer(&self, question: &str, arguments: &[Value]) -> Result<Value, EvalError> {
        match (question, arguments[0].as_str()) {
            // An earlier migration may have changed the field. Versions 1 to 3 keep `schema_version` elsewhere.
            ("field", Some(name))
                if name != "schema_version"
                    || self.place.scope.draft.object.get(&Path::field(name)).is_some() =>
            {
                Ok(self.stored(&Path::field(name)).into_owned())
            }
            ("count_stored", _) => match Vec::from_iter(arguments.iter().map(Value::as_str))[..] {
                [.., Some(value)]
                    if has_placeholder(value) && matches!(self.visibility, Visibility::Redacted) =>
                {
                    Err(EvalError::Failed("a secret is not counted".into()))
                }
                [Some(kind), Some(name), Some(value)] => {
                    Ok(self.place.scope.draft.state.count_with(kind, name, value).into())
                }
                _ => Err(EvalError::Failed(
                    "`count_stored` takes a type, the name of an attribute and a string".into(),
                )),
            },
            _ => self.place.scope.prefilter().answer(question, arguments),
        }
    }

    fn is_untyped(&self) -> bool {
        self.place.scope.draft.object.is_flat()
    }
}

impl PathScope<'_, '_> {
    fn with_scope<R>(&self, visibility: Visibility, run: impl FnOnce(&Scope) -> R) -> R {
        run(&Scope::hosted(&[], &Bindings { place: self, visibility }))
    }

    fn input(&self, name: &str, visibility: Visibility) -> Result<Value, EvalError> {
        let variables = &self.scope.migration.variables;
        let variable =
            variables.iter().find(|variable| variable.name == name).ok_or(EvalError::MissingInput)?;
        let per = variable.per.as_ref();
        let key =
            per.map(|(_, key)| self.with_scope(Visibility::Real, |scope| key.text(scope))).transpose()?;
        // The choices are shown, so they come from the redacted values.
        let choices = variable.choices.as_ref().map(|choices| {
            self.with_scope(Visibility::Redacted, |scope| Ok(strings_in(&*choices.eval_wholly(scope)?)))
        });
        let choices = choices.transpose()?;
        let value = match &choices {
            Some(choices) => self.scope.inputs.chosen(variable, choices).map(Value::from),
            None => self.scope.inputs.get(variable, key.as_deref())?,
        };
        if visibility == Visibility::Real {
            let shown = Input {
                name: variable.name.clone(),
                per: per.map(|(label, _)| label.clone()),
                key: per.map(|(_, key)| self.shown_text(key)).transpose()?,
                supplied: value.is_some(),
                choices: choices.unwrap_or_default(),
                sensitive: variable.is_sensitive,
                description: variable.description.clone(),
                warning: variable.warning.clone(),
            };
            self.uses.borrow_mut().push(InputUse { shown, key });
            return value.ok_or(EvalError::MissingInput);
        }
        Ok(if variable.is_sensitive {
            MASK.into()
        } else {
            value.unwrap_or_else(|| format!("<{name}>").into())
        })
    }

    /// Whether a condition holds. An absent one does.
    pub fn is_true(&self, condition: Option<&Expr>) -> Evaluation<bool> {
        let Some(condition) = condition else { return Ok(Ok(true)) };
        or_undecided(self.with_scope(Visibility::Real, |scope| condition.is_true(scope)))
    }

    pub fn value(&self, expr: &Expr) -> Evaluation<Value> {
        or_undecided(self.with_scope(Visibility::Real, |scope| Ok(expr.eval_wholly(scope)?.into_owned())))
    }

    /// An expression's value, as far as it can be computed without any secret.
    pub fn value_without_secrets(&self, expr: &Expr) -> Option<Value> {
        self.with_scope(Visibility::Redacted, |scope| Some(expr.eval(scope).ok()?.into_owned()))
    }

    pub fn shown_text(&self, expr: &Expr) -> Result<String, EvalError> {
        self.with_scope(Visibility::Redacted, |scope| expr.text(scope)).or_else(|_| {
            // An expression that fails only on the mask depends on a secret, and is no mistake.
            let real = or_undecided(self.with_scope(Visibility::Real, |scope| expr.text(scope)))?;
            Ok(if matches!(real, Err(Undecided::Evidence(_))) { "(not known)" } else { MASK }.to_owned())
        })
    }
}

fn or_undecided<T>(result: Result<T, EvalError>) -> Evaluation<T> {
    match result {
        Err(EvalError::MissingInput) => Ok(Err(Undecided::Input)),
        Err(EvalError::Unknown(reason)) => Ok(Err(Undecided::Evidence(reason))),
        other => other.map(Ok),
    }
}
