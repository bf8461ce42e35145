//! Telling that OpenTofu has encrypted a state, and handing it to OpenTofu then.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};

use super::terraform::Terraform;
use super::{Backend, Commit, Content, Provenance, Snapshot};
use crate::files::Limit;
use crate::state::{State, StateError};

fn is_encrypted(bytes: &[u8]) -> bool {
    // The cheap look at the end spares every other state a second parse.
    let tail = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(200)..]);
    tail.contains("encryption_version")
        && State::decode(bytes).is_ok_and(|text| matches!(State::parse(&text), Err(StateError::Encrypted)))
}

pub fn is_encrypted_file(path: &Path) -> bool {
    let start = std::fs::File::open(path)
        .ok()
        .and_then(|file| Limit::SOURCE.read_from(std::io::Read::take(file, 1 << 16), 0).ok());
    start.is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains("\"encrypted_data\":"))
}

/// A working directory's state: native, until it turns out to be one that only OpenTofu can open.
pub struct UnlessEncrypted {
    native: Box<dyn Backend>,
    cli: Terraform,
    is_forced: bool,
}

impl UnlessEncrypted {
    pub fn new(native: Box<dyn Backend>, cli: Terraform, is_forced: bool) -> Self {
        UnlessEncrypted { native, cli, is_forced }
    }

    fn uses_cli(&self) -> bool {
        self.is_forced || self.cli.is_encrypted.load(Ordering::Relaxed)
    }

    fn current(&self) -> &dyn Backend {
        if self.uses_cli() { &self.cli } else { &*self.native }
    }
}

impl Backend for UnlessEncrypted {
    fn read(&self) -> Result<Snapshot> {
        let snapshot = self.current().read()?;
        if self.uses_cli() || !is_encrypted(&snapshot.bytes) {
            return Ok(snapshot);
        }
        self.cli.is_encrypted.store(true, Ordering::Relaxed);
        self.cli.read().context("this is an encrypted OpenTofu state, which needs `tofu state pull`")
    }

    fn commit(&self, snapshot: &Snapshot, content: &Content, commit: &mut Commit) -> Result<()> {
        self.current().commit(snapshot, content, commit)
    }

    fn check_writable(&self) -> Result<()> {
        self.current().check_writable()
    }

    fn lock_mode(&self) -> Option<String> {
        self.current().lock_mode()
    }

    fn is_for_opentofu(&self) -> bool {
        self.cli.is_encrypted.load(Ordering::Relaxed)
    }

    fn lock_address(&self) -> Option<String> {
        self.native.lock_address()
    }

    fn provenance(&self) -> Provenance {
        // With --via-cli the native driver has read nothing.
        let known = if self.is_forced { self.cli.provenance() } else { self.native.provenance() };
        Provenance { is_pulled: self.uses_cli(), ..known }
    }
}
