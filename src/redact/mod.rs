//! What is secret, and the only way for a value of a state into a report.

mod change;
mod change_path;
mod difference;
mod heuristics;
mod known_secrets;
mod mask;
mod message;
mod redactor;
mod schema_marks;
mod search;

pub use change::{Change, ChangeAction};
pub use change_path::ChangePath;
pub use difference::{Difference, DifferenceAction, Hidden, OUTPUTS, changes_between, compare};
pub use heuristics::{is_secret_id, is_secret_name, looks_secret, strings_in};
pub use known_secrets::KnownSecrets;
pub use mask::{HIDDEN, HIDDEN_MESSAGE, MASK};
pub use redactor::Redactor;
pub use schema_marks::{SchemaMarks, mask_by_schemas};
