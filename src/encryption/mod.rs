//! OpenTofu's encryption: a codec between the bytes that a backend stores and the text of a state.

mod codec;
mod envelope;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod key;
mod method;
mod pbkdf2;
mod private;
mod settings;
#[cfg(test)]
mod tests;

pub use codec::{Codec, NoKey, OpenTofu};
pub use envelope::{Envelope, Meta, is_encrypted, looks_encrypted};
#[cfg(any(test, fuzzing))]
pub use fuzzing::read_every_way;
pub use private::PrivateEncryption;
pub use settings::{Settings, asks_for_encryption, environment_asks_for_encryption};
