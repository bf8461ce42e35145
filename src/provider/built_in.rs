//! Whether Terraform reads an entry of its own provider, which is no program that could be asked.

use serde_json::Value;

use super::{Obstacle, Reading};
use crate::state::Instance;

/// What Terraform makes of a `terraform_data`, as far as that is the same in all its releases.
pub fn read_built_in(entry: Instance) -> Reading {
    let attributes: Value =
        entry.member("attributes").and_then(|stored| stored.decode().ok()).unwrap_or_default();
    let is_bare = |name: &&str| !attributes[name].is_null() && attributes[name].get("type").is_none();
    if entry.resource.type_name != "terraform_data" {
        Reading::CannotTell("Terraform's own provider cannot be asked".into())
    } else if entry.schema_version() > 0 {
        Reading::Unreadable(Obstacle::NewerVersion, "it knows terraform_data only at schema version 0".into())
    } else if attributes["id"].is_array() || attributes["id"].is_object() {
        Reading::Unreadable(Obstacle::Content, "`id` must be a string".into())
    } else if let Some(name) = ["input", "output", "triggers_replace"].into_iter().find(is_bare) {
        Reading::Unreadable(Obstacle::Content, format!("`{name}` must be stored with its type"))
    } else {
        Reading::Read(attributes)
    }
}
