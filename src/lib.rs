//! Repairs Terraform and OpenTofu state.
//!
//! The command line is the interface, so the library exports nothing but its entry point. `docs/development.md` has the
//! layers, each of which imports only from those before it.

#![warn(clippy::needless_for_each)]

mod address;
mod authoring;
mod backend;
mod base;
mod cli;
mod commands;
mod encryption;
mod evidence;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hcl;
mod history;
mod json;
mod migration;
mod model;
mod proof;
mod provider;
mod redact;
mod report;
mod run;
mod state;
mod sys;
mod terraform;

pub use cli::run;
