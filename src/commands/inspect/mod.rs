//! The commands that only look: `list` and `show`.

mod list;
mod logic;
#[cfg(test)]
mod tests;

pub use list::{ListProposer, rows_of};
pub use logic::{Condition, Query, Row, Shown, Viewer};
