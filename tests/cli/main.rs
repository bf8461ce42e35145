//! The built binary, used as a person or a script would use it.

#[path = "../support/mod.rs"]
mod support;

mod adopting;
mod catalogue;
mod choosing;
mod evidence;
mod fleet;
mod formats;
mod http;
mod inputs;
mod manual;
mod reading;
mod readme;
mod reports;
mod restoring;
mod saved_plans;
mod secrets;
mod session;
mod team;
mod terminal;
mod verifying;
mod writing;
