//! The change of one output, as it may be shown.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Change, KnownSecrets, Redactor, Subject};
use crate::json::Path;
use crate::state::Object;

impl Change {
    /// The change between two stored forms of an output. If either is sensitive, both are masked.
    pub fn between_outputs(name: &str, sides: [Option<&Value>; 2], secrets: &KnownSecrets) -> Result<Self> {
        let path = Path::key(name);
        let is_marked = sides.iter().flatten().any(|stored| stored["sensitive"] == true);
        let marks = Vec::from_iter(is_marked.then(|| path.clone()));
        let [before, after] = sides.map(|stored| stored.map(|stored| &stored["value"]));
        let object = Object::with_attributes(json!({name: before.or(after)}))?;
        let redactor = Redactor::new(Subject::OUTPUTS, &object, &marks, secrets.clone());
        let change = match (before, after) {
            (Some(_), Some(after)) => redactor.change(&path, after, false),
            (Some(_), None) => redactor.removal(&path),
            (None, _) => redactor.removal(&path).reversed(),
        };
        Ok(change.of_output())
    }
}
