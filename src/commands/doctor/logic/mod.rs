//! The rounds in which `doctor` finds a patch and has it judged, and what it says of the plan beyond its findings.

mod losses;

pub use losses::{CommandLine, Explained, LossExplainer, Remedy};
