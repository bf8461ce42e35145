//! The built binary, used as a person or a script would use it.

#[path = "../support/mod.rs"]
mod support;

mod action_files;
mod adopting;
mod authoring;
mod backup_places;
mod catalogue;
mod choosing;
mod circles;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod crashes;
mod directories;
mod docs;
mod doctor;
mod encrypted;
mod evidence;
mod exact_values;
mod fleet;
mod formats;
mod hcp;
mod hcp_products;
mod hcp_writing;
mod histories;
mod holding;
mod http;
mod http_faults;
mod inputs;
mod layers;
mod letter_case;
mod limits;
mod log;
mod looking;
mod manual;
mod masking;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod model;
mod moving;
mod named_states;
mod outputs;
mod own_edits;
mod particular_faults;
mod properties;
mod quoted_keys;
mod reading;
mod recovering;
mod removing;
mod reports;
mod restoring;
mod retyping;
mod saved_edits;
mod saved_plans;
mod searching;
mod secrets;
mod session;
mod setting;
mod settings_above;
mod spellings;
mod team;
mod tfmigrate_history;
mod through_cli;
mod timeline;
mod transfers;
mod two_owners;
mod undoing;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod unfinished_moves;
mod unlocking;
mod unmarked;
mod verifying;
mod ways_back;
mod ways_on;
mod writing;

use support::terminal;
