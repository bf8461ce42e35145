//! What a forecast says, given what a provider has answered.

mod finding;
mod notes;
mod wanted;

pub use finding::{MISSING_TYPE, abouts, finding};
pub use notes::notes;
pub use wanted::Upgrade;
