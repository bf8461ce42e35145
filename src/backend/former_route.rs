//! The route by which release 0.1 reached the states of HCP Terraform: through the CLI, by their working directories.
//!
//! This stays because users have stored what that route made. Backups, saved plans and `ignore` blocks name such a state
//! by its directory. Their checksums are those of a pulled state, which differs from the stored bytes.

use std::sync::Arc;

use super::settings::BackendSettings;
use super::{Identity, StateHandle};

/// Whether the state of a working directory has the name and the backups that it has through the CLI, on either route.
pub fn is_named_by_directory(settings: &BackendSettings) -> bool {
    settings.is_hosted()
}

impl StateHandle {
    /// Gives a state that a native driver reaches the location and the identity that it has through the CLI.
    pub(super) fn name_by_directory(&mut self, (location, identity): (String, Identity)) {
        (self.location, self.directory_identity) = (location, Some(identity));
    }

    /// Goes through the CLI from now on, if release 0.1 did so for this state.
    pub fn use_former_route(&mut self) {
        if self.directory_identity.is_some()
            && let Some(route) = self.cli_route.take()
        {
            self.backend = Arc::new(route.open());
            self.arg.via_cli = true;
        }
    }

    /// Whether a backup that `state pull` printed may be written here. It is in the clear, even if the state was not.
    pub fn takes_pulled_copies(&self) -> bool {
        // An encrypted state has gone over to the CLI when it was read.
        self.backend.provenance().is_pulled || self.directory_identity.is_some()
    }
}
