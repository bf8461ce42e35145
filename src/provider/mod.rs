//! Asking providers directly, over versions 5 and 6 of their protocol.
//!
//! A provider is never configured. It is asked only for its schema, and to read or to move an entry that it is given.

mod answers;
mod built_in;
mod channel;
mod checksum;
mod entry;
mod errors;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod messages;
mod moving;
mod plugin;
mod pool;
mod process;
mod reading;
mod schema_cache;
mod schema_text;
mod tls;

pub use built_in::read_built_in;
#[cfg(any(test, fuzzing))]
pub use fuzzing::decode_every_way;
pub use plugin::Plugin;
pub use pool::Providers;
pub use reading::{Obstacle, Reading};
pub use schema_cache::mask_by_cached_schemas;
