//! Whether a provider can read an entry, and what its mover makes of one.
//!
//! This does what Terraform does before it plans: it makes its own checks against the schema, and then has the provider
//! upgrade the entry.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Plugin;
use super::answers::{attributes, first_error};
use super::messages::{IdentityAnswer, MoveRequest, ObjectAnswer, RawState, UpgradeRequest};
use super::process::Method;
use crate::base::pattern;
use crate::evidence::{MovedObject, Moving, ProviderSchema, Schema, SchemaSource};
use crate::json::{Edit, Node, edit_tree};
use crate::redact::{KnownSecrets, Redactor};
use crate::state::{Instance, Object, decode_private};
use crate::terraform::is_about_access;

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

/// Whether an error may come only from the provider's not being configured.
fn may_lack_configuration(error: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(un)?configur|\bclients?\b|\bkubeconfig|\bconfig\b|\bcredential|\bconnect|\bauthenticat|\bAPI\b",
            r"|\bprovider ?(meta|data)\b|\bnil\b|\bpanic|deadline|\bcancell?ed\b|\b(region|project|zone)\b.*\b(set|specif)",
        ))
    });
    let is_of_decoding = ["Unable to Read Previously Saved State", "expecting an implementation for version"];
    !is_of_decoding.iter().any(|text| error.contains(text))
        && (WORDS.is_match(error) || is_about_access(error))
}

/// A provider's error about an entry, as it may be shown.
fn shown(error: &str, entry: Instance, secrets: KnownSecrets) -> String {
    // The framework puts the same advice around the cause of every error.
    static ADVICE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"There was an error reading the saved[^\n]*|If this resource state was last refreshed[^\n]*",
            r"|This is always an issue with[^\n]*|This resource was implemented with an UpgradeState\(\) method, however",
        ))
    });
    let Ok(object) = Object::read(entry) else { return "(a message that may hold a secret)".into() };
    let redactor = Redactor::new(&entry.resource.type_name, &object, &[], secrets);
    redactor.message(ADVICE.replace_all(error, "").trim().trim_end_matches(['.', ':']))
}

/// The attributes of an entry as they are stored. `None` if it has none that could be sent.
fn stored(entry: Instance) -> Option<RawState> {
    let nested = entry.member("attributes").filter(|nested| !nested.is_null() && !entry.resource.is_legacy);
    if let Some(nested) = nested {
        return Some(RawState { json: nested.text().into(), ..RawState::default() });
    }
    let name = if entry.resource.is_legacy { "attributes" } else { "attributes_flat" };
    Some(RawState { flat: entry.member(name)?.decode().ok()?, ..RawState::default() })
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

fn identity(entry: Instance<'_>) -> (Option<Node<'_>>, u64) {
    let version = entry.member("identity_schema_version").and_then(|version| version.decode().ok());
    (entry.member("identity").filter(|identity| !identity.is_null()), version.unwrap_or(0))
}

/// The attributes in an answer, if they are of the type's schema.
fn fitting(answer: &ObjectAnswer, schema: &Schema) -> Result<Value, String> {
    let unusable = |why: String| format!("the provider's answer is unusable: {why}");
    let attributes = attributes(answer.attributes.as_ref()).map_err(|error| unusable(error.to_string()))?;
    if schema.misfits(&attributes).is_empty() && schema.keys_outside(&attributes).is_empty() {
        Ok(attributes)
    } else {
        Err(unusable("it does not fit the provider's own schema".into()))
    }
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
            let why = shown(&error, entry, secrets());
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
            Some(error) if may_lack_configuration(&error) => Err(shown(&error, entry, secrets())),
            error => Ok(error.map(|error| (Obstacle::Content, shown(&error, entry, secrets())))),
        }
    }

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
        let lacks_mover =
            pattern("(?i)not supported|does not (include .*)?support|unsupported (source|resource)");
        Ok(match first_error(&answer.diagnostics) {
            Some(error) if lacks_mover.is_match(&error) => Moving::NoMover,
            Some(error) if may_lack_configuration(&error) => {
                Moving::CannotTell(shown(&error, entry, secrets.clone()))
            }
            Some(error) => Moving::Refused(shown(&error, entry, secrets.clone())),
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
