//! Whether a provider can read an entry.
//!
//! This does what Terraform does before it plans: it makes its own checks against the schema, and then has the provider
//! upgrade the entry.

use serde_json::Value;

use super::Plugin;
use super::answers::first_error;
use super::entry::{fitting, identity, stored};
use super::errors::{may_lack_configuration, shown};
use super::messages::{IdentityAnswer, ObjectAnswer, RawState, UpgradeRequest};
use super::process::Method;
use crate::evidence::{ProviderSchema, Schema};
use crate::json::{Edit, edit_tree};
use crate::redact::KnownSecrets;
use crate::state::{Instance, Object};

/// What a provider makes of an entry. Its texts have passed the redactor.
pub enum Reading {
    /// The provider reads the entry, and makes these attributes of it.
    Read(Value),
    Unreadable(Obstacle, String),
    /// Only a real plan can tell, for this reason.
    CannotTell(String),
}

/// What keeps Terraform from reading an entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    MissingType,
    NewerVersion,
    /// The provider gives an error, or the entry's identity does not fit.
    Content,
}

/// The attributes without those that the schema lacks. Terraform drops them too, unless the entry is to be upgraded.
fn without_unknown(raw: RawState, schema: &Schema) -> RawState {
    let Ok(mut tree) = serde_json::from_slice::<Value>(&raw.json) else { return raw };
    let removals =
        Vec::from_iter(schema.keys_outside(&tree).into_iter().map(|path| Edit { path, value: None }));
    if removals.is_empty() || edit_tree(&mut tree, &removals).is_err() {
        return raw;
    }
    RawState { json: tree.to_string().into(), ..raw }
}

impl Plugin {
    /// Puts the entry of a managed resource to the provider. `secrets` gives what its errors must not repeat.
    pub fn read(&self, entry: Instance, secrets: &dyn Fn() -> KnownSecrets) -> Reading {
        self.try_read(entry, secrets).unwrap_or_else(Reading::CannotTell)
    }

    fn try_read(&self, entry: Instance, secrets: &dyn Fn() -> KnownSecrets) -> Result<Reading, String> {
        let (type_name, version, all) =
            (&entry.resource.type_name, entry.schema_version(), self.try_schema()?);
        let Some(schema) = all.of(false, type_name) else {
            return Ok(Reading::Unreadable(
                Obstacle::MissingType,
                format!("it has no resource type {type_name}"),
            ));
        };
        if version > schema.version {
            let why = format!(
                "the entry has schema version {version}, and it knows {type_name} only up to version {}",
                schema.version
            );
            return Ok(Reading::Unreadable(Obstacle::NewerVersion, why));
        }
        let raw = stored(entry).ok_or("the entry has no attributes that could be put to the provider")?;
        let raw = if version == schema.version { without_unknown(raw, schema) } else { raw };
        let request = UpgradeRequest { type_name: type_name.to_string(), version, stored: Some(raw) };
        let kind = format!("{type_name} at schema version {version}");
        let answer: ObjectAnswer = self.ask(&kind, Method::UpgradeState, &request)?;
        if let Some(error) = first_error(&answer.diagnostics) {
            let has_misfits = || {
                let object = Object::read(entry).ok().filter(|object| !object.is_flat());
                version == schema.version
                    && object.is_some_and(|object| !schema.misfits(&object.attributes).is_empty())
            };
            let why = shown(&error, entry, Some(schema), secrets());
            if may_lack_configuration(&error) && !has_misfits() {
                return Err(format!("the provider may only lack its configuration, where it says: {why}"));
            }
            return Ok(Reading::Unreadable(Obstacle::Content, why));
        }
        let attributes = fitting(&answer, schema)?;
        let is_for_opentofu = entry.provider().is_from_opentofu() || self.package.provider.is_from_opentofu();
        Ok(match self.identity_obstacle(entry, all, secrets)? {
            Some((_, why)) if is_for_opentofu => {
                Reading::CannotTell(format!("{why}, which not every release of OpenTofu minds"))
            }
            Some((obstacle, why)) => Reading::Unreadable(obstacle, why),
            None => Reading::Read(attributes),
        })
    }

    fn identity_obstacle(
        &self,
        entry: Instance,
        all: &ProviderSchema,
        secrets: &dyn Fn() -> KnownSecrets,
    ) -> Result<Option<(Obstacle, String)>, String> {
        let (type_name, (stored, version)) = (&entry.resource.type_name, identity(entry));
        let schema = all.identity_of(type_name);
        let known = schema.map_or(0, |schema| schema.version);
        if version > known {
            let why = format!(
                "the entry's identity has version {version}, and it knows that of {type_name} only up to version {known}"
            );
            return Ok(Some((Obstacle::NewerVersion, why)));
        }
        let Some(stored) = stored else { return Ok(None) };
        let schema = schema.ok_or("the entry has an identity, and the provider has none for its type. Some releases of Terraform refuse that")?;
        if version == known {
            // A provider would accept such a key. It is Terraform that fails on it.
            let members = stored.members().unwrap_or_default().0;
            let why = "the entry's identity has an attribute that it does not know";
            return Ok(members
                .iter()
                .any(|member| !schema.has(&member.name()))
                .then(|| (Obstacle::Content, why.into())));
        }
        let stored = Some(RawState { json: stored.text().into(), ..RawState::default() });
        let request = UpgradeRequest { type_name: type_name.to_string(), version, stored };
        let kind = format!("the identity of {type_name} at version {version}");
        let answer: IdentityAnswer = self.ask(&kind, Method::UpgradeIdentity, &request)?;
        match first_error(&answer.diagnostics) {
            Some(error) if may_lack_configuration(&error) => {
                Err(shown(&error, entry, all.of(false, type_name), secrets()))
            }
            error => Ok(error
                .map(|error| (Obstacle::Content, shown(&error, entry, all.of(false, type_name), secrets())))),
        }
    }
}
