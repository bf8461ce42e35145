//! Typed and ordered addresses, the patterns that choose among them, and provider addresses.

mod any;
mod capture;
mod key;
mod module;
mod pattern;
mod provider;
mod provider_config;
mod resource;
mod steps;
pub mod syntax;
mod wildcard;

pub use any::AnyAddress;
pub use capture::Rewrite;
pub use key::{Key, respelled};
pub use module::{ModuleCall, ModulePath};
pub use pattern::AddressPattern;
pub use provider::Provider;
pub use provider_config::ProviderConfig;
pub use resource::{InstanceAddress, OUTPUT_PREFIX, ObjectAddress, ResourceAddress, object_text};
pub use steps::without_keys;
pub use wildcard::{has_quoted_wildcard, is_glob};
