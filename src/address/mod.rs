//! Addresses.

mod provider;
pub mod syntax;

pub use provider::Provider;
