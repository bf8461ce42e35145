//! Repairs known provider faults in Terraform and OpenTofu state.
//!
//! The command line is the interface, so the library exports nothing but its entry point.

mod apply;
mod backend;
mod cli;
mod clock;
mod evidence;
mod expr;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hcl;
mod interrupt;
mod json;
mod migration;
mod plan;
mod process;
mod report;
mod state;
mod stored;
mod team;
mod text;
mod threads;
mod unix;
mod verify;

pub use cli::run;
