//! What expressions can see of an instance whose attributes are not decoded.
//!
//! A migration of every resource type is cheap if its `when` is false at a glance.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::Context;
use crate::evidence::{Dossier, Need};
use crate::expr::{EvalError, Evaluated, Expr, Host, Scope, to_text};
use crate::state::Instance;

pub struct Glance<'g> {
    pub instance: Instance<'g>,
    pub dossier: &'g Dossier<'g>,
    pub context: &'g Context<'g>,
}

/// `try` does not hide it, so what needs a closer look is never false at a glance.
const LOOK_CLOSER: EvalError = EvalError::MissingInput;

pub fn may_hold(condition: Option<&Expr>, instance: Instance, context: &Context) -> bool {
    let Some(condition) = condition else { return true };
    let glance = Glance { instance, dossier: &Dossier::new(context.evidence, instance), context };
    condition.holds(&Scope::hosted(&[], &glance)).unwrap_or(true)
}

impl<'g> Glance<'g> {
    pub fn value_of(&self, name: &str) -> Evaluated<'g> {
        let Glance { instance, dossier, context } = self;
        let resource = instance.resource;
        Ok(Cow::Owned(match name {
            "now" => json!(context.now),
            "has_lock_file" => (!context.evidence.locked.is_empty()).into(),
            "is_legacy_state" => resource.is_legacy.into(),
            "has_configuration" => context.evidence.meets(Need::Configuration).into(),
            "provider" => {
                json!({"name": instance.provider().name, "version": dossier.provider_version(), "source": dossier.provider_source()})
            }
            "resource" => {
                json!({"address": instance.address().instance, "module": resource.module, "type": resource.kind, "name": resource.name})
            }
            "config" => return Ok(Cow::Borrowed(dossier.config())),
            "moved_to" => dossier.moved_to(),
            "plan" => dossier.plan(),
            "schema" => dossier.schema_outline(),
            _ => return Err(LOOK_CLOSER),
        }))
    }
}

impl Host for Glance<'_> {
    fn name(&self, name: &str) -> Evaluated<'_> {
        self.value_of(name)
    }

    fn member(&self, name: &str, member: &str) -> Option<Value> {
        match (name, member) {
            ("provider", "name") => Some(self.instance.provider().name.as_str().into()),
            ("provider", "version") => Some(json!(self.dossier.provider_version())),
            _ => None,
        }
    }

    fn is_untyped(&self) -> bool {
        self.instance.resource.is_legacy || self.instance.member("attributes").is_none()
    }

    fn answer(&self, question: &str, arguments: &[Value]) -> Result<Value, EvalError> {
        let name = to_text(&arguments[0])
            .map_err(|problem| EvalError::Failed(format!("`{question}`: {problem}")))?;
        match (question, arguments.get(1)) {
            ("field", _) => self.instance.field(&name).map_err(|_| LOOK_CLOSER),
            ("declares_type", _) => Ok(self.dossier.declares_type(&name)),
            (_, wanted @ (None | Some(Value::Object(_)))) => {
                Ok(self.dossier.declares(&Vec::from_iter(name.split('.')), wanted.unwrap_or(&Value::Null)))
            }
            _ => Err(EvalError::Failed("`declares` takes a block such as \"a.b\", and an object".into())),
        }
    }
}
