//! SHA-256, in hexadecimal.

use sha2::{Digest, Sha256};

pub fn sha256(bytes: &[u8]) -> String {
    sha256_of_all([bytes])
}

pub fn sha256_of_all(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    base16ct::lower::encode_string(&pieces.into_iter().fold(Sha256::new(), Digest::chain_update).finalize())
}
