//! The commands that only look: `list`, `show`, and the timeline of `history`.

mod copy;
mod each_state;
mod list;
mod logic;
mod search;
#[cfg(test)]
mod tests;
mod timeline;

pub use copy::{is_copy_id, open_copy};
pub use each_state::for_each_state;
pub use list::{ListProposer, rows_of};
pub use logic::{Condition, LaterSecrets, Place, Query, Row, Shown, Viewer, Wanted};
pub use search::{Search, SearchedCopy, SearchedState};
pub use timeline::{StateTimeline, timelines};
