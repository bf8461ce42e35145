//! Tests with real Terraform and OpenTofu. `scripts/test-real` installs them and runs these.

#[path = "../support/mod.rs"]
mod support;

mod local;
mod recipes;
mod tools;
