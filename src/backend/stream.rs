//! A state on standard input, or in a pipe such as `<(terraform state pull)`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Backend, BackendFacts, LockError, LockGuard, Snapshot, Wait};
use crate::base::Limit;
use crate::sys;

const READ_ONLY: &str = "a state from a pipe cannot be written back; give --output FILE, or --output -";

/// A pipe, or standard input for `None`.
pub struct Stream(pub Option<PathBuf>);

impl Backend for Stream {
    fn read(&self) -> Result<Snapshot> {
        let bytes = match &self.0 {
            Some(pipe) => sys::read(pipe, Limit::STATE)?,
            None => {
                ensure!(!std::io::stdin().is_terminal(), "standard input is a terminal; pipe a state in");
                Limit::STATE.read_from(std::io::stdin().lock(), 0).context("cannot read standard input")?
            }
        };
        ensure!(!bytes.is_empty(), "the input is empty; did the command before the pipe fail?");
        Ok(bytes.into())
    }

    fn lock<'a>(&'a self, _: &'a Snapshot, _: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        Err(anyhow!(READ_ONLY).into())
    }

    fn check_writable(&self) -> Result<()> {
        bail!(READ_ONLY)
    }

    fn facts(&self) -> BackendFacts<'_> {
        BackendFacts { lock_problem: Some(READ_ONLY.into()), ..BackendFacts::default() }
    }
}
