//! Tests with real Terraform and OpenTofu. `scripts/test-real` installs them and runs these.

#[path = "../support/mod.rs"]
mod support;

mod backends;
mod buckets;
mod credentials;
mod gcs_mock;
mod local;
mod recipes;
mod servers;
mod through_cli;
mod tools;
