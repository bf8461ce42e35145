//! Where the schema of one provider comes from: a file, or the provider itself.

use serde_json::Value;

use super::ProviderSchema;
use crate::redact::KnownSecrets;
use crate::state::Instance;

/// What knows the types of one provider.
pub trait SchemaSource: Send + Sync {
    /// The schema, which may be asked for only now. `None` if it cannot be had.
    fn schema(&self) -> Option<&ProviderSchema>;

    /// What the provider's own mover makes of an entry that is to get the type `to`.
    fn move_object(&self, _entry: Instance, _to: &str, _secrets: &KnownSecrets) -> Moving {
        Moving::NoMover
    }
}

impl SchemaSource for ProviderSchema {
    fn schema(&self) -> Option<&ProviderSchema> {
        Some(self)
    }
}

/// A provider's answer to a move between types. Its texts have passed the redactor.
pub enum Moving {
    Moved(MovedObject),
    /// The provider has no mover for this pair of types.
    NoMover,
    /// The mover refuses this entry, for this reason.
    Refused(String),
    /// There is no answer, for this reason.
    CannotTell(String),
}

/// An object under its new type, as a state stores it.
pub struct MovedObject {
    pub attributes: Value,
    pub private: Vec<u8>,
}
