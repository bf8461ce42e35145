//! TODO

mod list;
mod logic;

pub use list::ListProposer;
pub use logic::{Condition, Query, Row, Shown, Viewer};
