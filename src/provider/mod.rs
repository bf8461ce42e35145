//! Asking providers directly, over versions 5 and 6 of their protocol.
//!
//! A provider is never configured. It is asked only for its schema, and to read or to move an entry that it is given.

mod answers;
mod channel;
mod checksum;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod messages;
mod plugin;
mod pool;
mod process;
mod reading;
mod schema_cache;
mod schema_text;
mod tls;

#[cfg(any(test, fuzzing))]
pub use fuzzing::decode_every_way;
pub use plugin::Plugin;
pub use pool::Providers;
pub use reading::{Obstacle, Reading};
pub use schema_cache::mask_by_cached_schemas;
