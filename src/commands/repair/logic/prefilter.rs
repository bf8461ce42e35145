//! What expressions can see of an instance whose attributes are not decoded.
//!
//! A migration of every resource type is cheap if its `when` is false without them.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::MigrationContext;
use crate::evidence::{InstanceEvidence, Need};
use crate::hcl::{EvalError, Evaluated, Expr, Host, Scope};
use crate::json::to_text;
use crate::state::Instance;

/// The values of those names in an expression that need no decoded attributes.
pub struct Prefilter<'g> {
    pub instance: Instance<'g>,
    pub evidence: &'g InstanceEvidence<'g>,
    pub context: &'g MigrationContext<'g>,
}

/// The error for an expression that needs decoded attributes. `try` must not catch it, or a real match would be skipped.
const NEEDS_ATTRIBUTES: EvalError = EvalError::MissingInput;

pub fn may_match(condition: Option<&Expr>, instance: Instance, context: &MigrationContext) -> bool {
    let Some(condition) = condition else { return true };
    let prefilter =
        Prefilter { instance, evidence: &InstanceEvidence::new(context.evidence, instance), context };
    condition.is_true(&Scope::hosted(&[], &prefilter)).unwrap_or(true)
}

/// Whether a condition may hold, whatever the evidence says. Unlike [`may_match`], it can run on any thread.
pub fn may_match_as_stored(condition: Option<&Expr>, instance: Instance) -> bool {
    condition.is_none_or(|when| when.is_true(&Scope::hosted(&[], &Stored(instance))).unwrap_or(true))
}

/// The values of those names that need neither decoded attributes nor evidence.
struct Stored<'g>(Instance<'g>);

impl Host for Stored<'_> {
    fn name(&self, _: &str) -> Evaluated<'_> {
        Err(NEEDS_ATTRIBUTES)
    }

    fn member(&self, name: &str, member: &str) -> Option<Value> {
        Some(match (name, member) {
            ("self", "id") => self.0.text_attribute("id")?.into(),
            ("resource", "type") => self.0.resource.type_name.as_str().into(),
            ("provider", "name") => self.0.provider().name.as_str().into(),
            _ => return None,
        })
    }

    fn is_untyped(&self) -> bool {
        self.0.resource.is_legacy || self.0.member("attributes").is_none()
    }

    fn answer(&self, question: &str, arguments: &[Value]) -> Result<Value, EvalError> {
        match (question, arguments[0].as_str()) {
            ("field", Some(name)) => self.0.field(name).map_err(|_| NEEDS_ATTRIBUTES),
            _ => Err(NEEDS_ATTRIBUTES),
        }
    }
}

impl<'g> Prefilter<'g> {
    pub fn value_of(&self, name: &str) -> Evaluated<'g> {
        let Prefilter { instance, evidence, context } = self;
        let resource = instance.resource;
        Ok(Cow::Owned(match name {
            "now" => json!(context.now),
            "has_lock_file" => (!context.evidence.locked.is_empty()).into(),
            "is_legacy_state" => resource.is_legacy.into(),
            "has_configuration" => context.evidence.meets(Need::Configuration).into(),
            "is_declared" => evidence.is_declared(),
            "has_type" => evidence.has_type(),
            "is_failing" => evidence.is_failing().into(),
            "will_verify" => context.evidence.will_verify.into(),
            "provider" | "provider_use" => {
                let members =
                    ["name", "version", "source", "configured", "is_locked", "has_block"].into_iter();
                members.filter_map(|member| Some((member, self.member(name, member)?))).collect()
            }
            "resource" => {
                json!({
                    "address": instance.address().instance.to_string(), "module": resource.module,
                    "type": resource.type_name, "name": resource.name, "key": instance.key().to_value(),
                })
            }
            "config" => return Ok(Cow::Borrowed(evidence.config())),
            "moved_to" => evidence.moved_to(),
            "plan" => evidence.plan(),
            "schema" => evidence.schema_outline(),
            _ => return Err(NEEDS_ATTRIBUTES),
        }))
    }
}

impl Host for Prefilter<'_> {
    fn name(&self, name: &str) -> Evaluated<'_> {
        self.value_of(name)
    }

    fn member(&self, name: &str, member: &str) -> Option<Value> {
        Some(match (name, member) {
            ("provider", "version") => json!(self.evidence.provider_version()),
            ("provider", "source") => self.evidence.provider_source(),
            ("provider_use", "configured") => self.evidence.configured_provider(),
            ("provider_use", "is_locked") => self.evidence.is_provider_locked(),
            ("provider_use", "has_block") => self.evidence.has_provider_block(),
            _ => return Stored(self.instance).member(name, member),
        })
    }

    fn is_untyped(&self) -> bool {
        Stored(self.instance).is_untyped()
    }

    fn answer(&self, question: &str, arguments: &[Value]) -> Result<Value, EvalError> {
        let name = to_text(&arguments[0])
            .map_err(|problem| EvalError::Failed(format!("`{question}`: {problem}")))?;
        match (question, arguments.get(1)) {
            ("field", _) => self.instance.field(&name).map_err(|_| NEEDS_ATTRIBUTES),
            ("count_stored", _) => Err(NEEDS_ATTRIBUTES),
            ("fails_with", _) => Ok(self.context.evidence.fails_with(&name).into()),
            ("declares_type", _) => Ok(self.evidence.declares_type(&name)),
            (_, wanted @ (None | Some(Value::Object(_)))) => {
                Ok(self.evidence.declares(&Vec::from_iter(name.split('.')), wanted.unwrap_or(&Value::Null)))
            }
            _ => Err(EvalError::Failed("`declares` takes a block such as \"a.b\", and an object".into())),
        }
    }
}
