//! What `doctor` reads from a plan, without running anything.

mod losses;

pub use losses::{CommandLine, Explained, LossExplainer, Remedy};
