//! What is secret, and the only way for a value of a state into a report.

mod addresses;
mod built_in_marks;
mod change;
mod change_path;
mod decodings;
mod difference;
mod documents;
mod known_secrets;
mod mask;
mod message;
mod names;
mod outputs;
mod redactor;
mod schema_marks;
mod search;
mod secrecy;
mod sought;
mod sources;
mod texts;

pub use addresses::MaskedAddresses;
pub use change::{Change, ChangeAction};
pub use change_path::ChangePath;
pub use decodings::unpacked;
pub use difference::{Difference, DifferenceAction, Hidden, OUTPUTS, changes_between, compare};
pub use documents::is_document;
pub use known_secrets::KnownSecrets;
pub use mask::{HIDDEN, HIDDEN_MESSAGE, MASK, has_placeholder};
pub use names::{is_secret_id, is_secret_name};
pub use redactor::Redactor;
pub use schema_marks::{SchemaMarks, mask_by_schemas, take_types_with_hidden_texts};
pub use sought::{Sighting, SoughtValue};
pub use sources::Subject;
pub use texts::{has_credential, looks_secret, strings_in};
