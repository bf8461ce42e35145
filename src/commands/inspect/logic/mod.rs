//! Searching a state, and showing its values with the secrets masked.

mod list;
mod places;
mod show;

pub use list::{Condition, Query, Row, names_output};
pub use places::{Place, Places, Wanted};
pub use show::{LaterSecrets, Shown, Viewer};
