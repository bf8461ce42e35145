//! The route by which earlier releases reached some states: through the CLI, by their working directories.
//!
//! Release 0.1 did so for HCP Terraform, and 0.2 still for Terragrunt. This stays because users have stored what that route
//! made. Backups, saved plans and `ignore` blocks name such a state by its directory. Their checksums are those of a pulled
//! state, which differs from the stored bytes.

use std::sync::Arc;

use super::{Identity, StateHandle};

impl StateHandle {
    /// Gives a state that a native driver reaches the location that it has through the CLI, where it has this identity.
    pub(super) fn name_by_directory(&mut self, (location, identity): (String, Identity)) {
        self.rename(location);
        self.directory_identity = Some(identity);
    }

    /// Goes through the CLI from now on, if the state was named by its working directory.
    pub fn use_former_route(&mut self) {
        if let Some(route) = self.cli_route.take() {
            // As with --via-cli, a hosted state is left to the CLI alone.
            let is_hosted = self.backend.facts().abilities.remote_runs.is_some();
            let cli = route.open();
            self.backend = Arc::new(if is_hosted { cli } else { cli.beside(self.backend.clone()) });
            self.arg.via_cli = true;
        }
    }

    /// Whether a backup that `state pull` printed may be written here. Its entry may not say whether the state was encrypted.
    pub fn takes_pulled_copies(&self) -> bool {
        self.backend.provenance().is_pulled || self.directory_identity.is_some() || self.is_encrypted
    }
}
