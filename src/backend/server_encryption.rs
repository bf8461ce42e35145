//! How a bucket encrypts an object.

// Only the cloud drivers read most of this.
#![cfg_attr(not(feature = "cloud"), allow(dead_code))]

use anyhow::{Result, ensure};

use super::settings::BackendSettings;

/// The server-side encryption of one object.
#[derive(Clone, Default)]
pub struct Encryption {
    /// The kind of backend to which these values apply.
    pub service: &'static str,
    pub(super) algorithm: Option<String>,
    /// A KMS key or an encryption scope, by name.
    pub(super) key: Option<String>,
    pub(super) uses_bucket_key: Option<bool>,
    /// The key is in the backend's settings.
    pub(super) is_customer_supplied: bool,
    /// The bucket has refused a write that did not name `algorithm`.
    pub(super) is_demanded: bool,
}

impl Encryption {
    /// What a new version of an object, or its lock, takes over from it.
    ///
    /// Terraform takes over nothing, and so a bucket's new default applies. But only settings that `init` recorded are
    /// known to be whole. With any others, what the object has may be what Terraform asks for.
    pub(super) fn inherited(&self, settings: &BackendSettings) -> Self {
        if settings.is_initialized { Encryption::default() } else { self.clone() }
    }

    /// Fails if a copy needs a customer-supplied key that its bucket was not given.
    pub(super) fn check_customer_key(&self, has_key: bool) -> Result<()> {
        ensure!(
            has_key || !self.is_customer_supplied,
            "the state has a customer-supplied key; give it with --backup-config too"
        );
        Ok(())
    }

    /// Whether reading takes more than the right to read the bucket.
    pub fn has_own_key(&self) -> bool {
        self.key.is_some() || self.is_customer_supplied
    }
}
