//! Telling that OpenTofu has encrypted a state.

use std::path::Path;

use crate::base::Limit;
use crate::state::{State, StateError};

/// OpenTofu writes this key before the long ciphertext.
const SIGN: &[u8] = b"\"encrypted_data\":";
const START: usize = 1 << 16;

fn looks_encrypted(bytes: &[u8]) -> bool {
    memchr::memmem::find(&bytes[..bytes.len().min(START)], SIGN).is_some()
}

pub fn is_encrypted(bytes: &[u8]) -> bool {
    looks_encrypted(bytes)
        && State::decode(bytes).is_ok_and(|text| matches!(State::parse(&text), Err(StateError::Encrypted)))
}

pub fn is_encrypted_file(path: &Path) -> bool {
    let start = |file| Limit::SOURCE.read_from(std::io::Read::take(file, START as u64), 0);
    path.is_file()
        && std::fs::File::open(path).is_ok_and(|file| start(file).is_ok_and(|bytes| looks_encrypted(&bytes)))
}
