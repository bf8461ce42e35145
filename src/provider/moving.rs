//! What a provider's own mover makes of an entry, and the provider as a source of schemas.

use super::Plugin;
use super::answers::first_error;
use super::entry::{fitting, identity, stored};
use super::errors::{lacks_mover, may_lack_configuration, shown};
use super::messages::{MoveRequest, ObjectAnswer, RawState};
use super::process::Method;
use crate::evidence::{MovedObject, Moving, ProviderSchema, SchemaSource};
use crate::json::Node;
use crate::redact::KnownSecrets;
use crate::state::{Instance, decode_private};

impl Plugin {
    fn try_move(&self, entry: Instance, to: &str, secrets: &KnownSecrets) -> Result<Moving, String> {
        let (Some(schema), true) = (self.try_schema()?.of(false, to), self.has_mover()?) else {
            return Ok(Moving::NoMover);
        };
        let (identity, identity_version) = identity(entry);
        let private = entry.member("private").and_then(Node::string).and_then(|text| decode_private(&text));
        let request = MoveRequest {
            provider: entry.provider().completed(self.package.provider.is_from_opentofu()).to_string(),
            type_name: entry.resource.type_name.to_string(),
            version: entry.schema_version(),
            stored: stored(entry),
            new_type: to.into(),
            private: private.unwrap_or_default(),
            identity: identity
                .map(|identity| RawState { json: identity.text().into(), ..RawState::default() }),
            identity_version,
        };
        let kind = format!("a move from {} to {to}", request.type_name);
        let answer: ObjectAnswer = self.ask(&kind, Method::MoveState, &request)?;
        let own = self.try_schema()?.of(false, &request.type_name);
        let shown = |error: &str| shown(error, entry, own, secrets.clone());
        Ok(match first_error(&answer.diagnostics) {
            Some(error) if lacks_mover(&error) => Moving::NoMover,
            Some(error) if may_lack_configuration(&error) => Moving::CannotTell(shown(&error)),
            Some(error) => Moving::Refused(shown(&error)),
            None => {
                let attributes = schema.expanded(&fitting(&answer, schema)?);
                Moving::Moved(MovedObject { attributes, private: answer.private })
            }
        })
    }
}

impl SchemaSource for Plugin {
    fn schema(&self) -> Option<&ProviderSchema> {
        self.try_schema().ok().map(|schema| &**schema)
    }

    fn move_object(&self, entry: Instance, to: &str, secrets: &KnownSecrets) -> Moving {
        self.try_move(entry, to, secrets).unwrap_or_else(Moving::CannotTell)
    }
}
