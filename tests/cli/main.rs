//! The built binary, used as a person or a script would use it.

#[path = "../support/mod.rs"]
mod support;

mod catalogue;
mod choosing;
mod inputs;
mod reading;
mod reports;
mod restoring;
mod secrets;
mod writing;
