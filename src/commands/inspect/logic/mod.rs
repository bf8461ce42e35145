//! Searching a state, and showing its values with the secrets masked.

mod list;
mod show;

pub use list::{Condition, Query, Row};
pub use show::{Shown, Viewer};
