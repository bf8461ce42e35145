//! The bytes of a state, as they were read and as they will be written.

use std::borrow::Cow;
use std::io;
use std::io::{BufWriter, Write};
use std::sync::OnceLock;

use crate::base::{sha256, sha256_of_all};

/// A state's bytes at one moment, in the clear. They are empty if the state does not exist.
#[derive(Default)]
pub struct Snapshot {
    pub bytes: Vec<u8>,
    /// What is stored, if that had to be decrypted.
    encrypted: Option<Box<Snapshot>>,
    sha256: OnceLock<String>,
}

impl<B: Into<Vec<u8>>> From<B> for Snapshot {
    fn from(bytes: B) -> Self {
        Snapshot { bytes: bytes.into(), encrypted: None, sha256: OnceLock::new() }
    }
}

impl Snapshot {
    /// The snapshot of a state whose stored bytes are `encrypted`.
    pub fn decrypted(bytes: Vec<u8>, encrypted: Snapshot) -> Self {
        Snapshot { encrypted: Some(encrypted.into()), ..bytes.into() }
    }

    pub fn is_decrypted(&self) -> bool {
        self.encrypted.is_some()
    }

    /// The bytes as the backend has them.
    pub fn as_stored(&self) -> &Snapshot {
        self.encrypted.as_deref().unwrap_or(self)
    }

    pub fn sha256(&self) -> &str {
        self.sha256.get_or_init(|| sha256(&self.bytes))
    }
}

/// A new state in pieces, most of which are parts of the old one, so that it is not in memory twice.
pub struct Content<'a>(pub Vec<&'a str>);

impl Content<'_> {
    pub fn sha256(&self) -> String {
        sha256_of_all(&self.0)
    }

    pub fn joined(&self) -> Cow<'_, str> {
        if let [whole] = self.0[..] { whole.into() } else { self.0.concat().into() }
    }

    pub fn write_to(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = BufWriter::with_capacity(1 << 18, writer);
        self.0.iter().try_for_each(|piece| writer.write_all(piece.as_bytes()))?;
        writer.flush()
    }
}
