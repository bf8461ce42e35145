//! Gathering evidence from Terraform and the providers, and the rounds in which `doctor` finds and proves a patch.

mod errors;
mod gather;
mod proof;
mod rounds;

pub use gather::Gatherer;
pub use rounds::{Examination, Examined};
