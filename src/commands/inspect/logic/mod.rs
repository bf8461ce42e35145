//! TODO

mod list;
mod show;

pub use list::{Condition, Query, Row};
pub use show::{Shown, Viewer};
