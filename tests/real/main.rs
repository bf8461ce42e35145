//! Tests with real Terraform and OpenTofu. `scripts/test-real` installs them and runs these.

#[path = "../support/mod.rs"]
mod support;

mod azure_mock;
mod backends;
mod buckets;
mod clusters;
mod console;
mod credentials;
mod disks;
mod doctor;
mod doctor_cases;
mod doctor_damage;
mod encrypted;
mod gathering;
mod gcs_mock;
mod github;
mod gke_mock;
mod hcp;
mod held_lock;
mod histories;
mod incidents;
mod kubernetes_server;
mod letter_case;
mod like_terraform;
mod listing;
mod loading;
mod local;
mod moves;
mod named;
mod recipes;
mod releases;
mod s3_by_url;
mod servers;
mod team_program;
mod tfmigrate_history;
mod through_cli;
mod tools;
mod upgrades_aws;
mod upgrades_azure;
mod upgrades_github;
mod upgrades_kubernetes;
mod verify;
mod without_cloud;
mod workdir;
