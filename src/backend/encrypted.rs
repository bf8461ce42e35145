//! Telling that OpenTofu has encrypted a state, and handing it to OpenTofu then.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};

use super::terraform::Terraform;
use super::{Backend, Commit, Content, Provenance, Snapshot};
use crate::base::Limit;
use crate::state::{State, StateError};

/// OpenTofu writes this key before the long ciphertext.
const SIGN: &[u8] = b"\"encrypted_data\":";
const START: usize = 1 << 16;

fn looks_encrypted(bytes: &[u8]) -> bool {
    memchr::memmem::find(&bytes[..bytes.len().min(START)], SIGN).is_some()
}

fn is_encrypted(bytes: &[u8]) -> bool {
    looks_encrypted(bytes)
        && State::decode(bytes).is_ok_and(|text| matches!(State::parse(&text), Err(StateError::Encrypted)))
}

pub fn is_encrypted_file(path: &Path) -> bool {
    let start = |file| Limit::SOURCE.read_from(std::io::Read::take(file, START as u64), 0);
    path.is_file()
        && std::fs::File::open(path).is_ok_and(|file| start(file).is_ok_and(|bytes| looks_encrypted(&bytes)))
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

    fn write_warning(&self) -> Option<String> {
        self.current().write_warning()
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
