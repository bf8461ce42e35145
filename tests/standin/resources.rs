//! The resource types, and the fault of each.

use std::time::Duration;

use serde_json::{Value, json};

use crate::server::with_objects;

/// In the place of an attribute that is known only after the apply.
pub const UNKNOWN: &str = "\0unknown";

/// A resource type.
pub struct Kind {
    pub name: &'static str,
    /// The argument under which the server keeps an object.
    pub key: &'static str,
    others: &'static [&'static str],
}

pub const KINDS: [Kind; 10] = [
    // It refuses a stored entry without a listener, as Terraform 0.12.6 did.
    Kind { name: "standin_balancer", key: "name", others: &["listener"] },
    // Version 2 finds none of them.
    Kind { name: "standin_database", key: "name", others: &["comment"] },
    // A read leaves the stored engine as it is, and another engine forces a replacement.
    Kind { name: "standin_db_instance", key: "identifier", others: &["engine"] },
    // The server draws its id, but it is read by its key, which can change.
    Kind { name: "standin_environment", key: "key", others: &["name"] },
    // The id has a prefix in version 1, and a suffix in version 2.
    Kind { name: "standin_privacy", key: "application_id", others: &["masking"] },
    // A failed update stores its content, and a read renders the stored content.
    Kind { name: "standin_release_set", key: "name", others: &["content"] },
    // Version 2 has a default, which it plans only once every argument is known.
    Kind {
        name: "standin_repository_environment",
        key: "environment",
        others: &["deployed_at", "prevent_self_review"],
    },
    // The server adds a table, and the apply returns it.
    Kind { name: "standin_schema_config", key: "connector", others: &["tables"] },
    // The server keeps the log on, which only the next read shows.
    Kind { name: "standin_sql_instance", key: "name", others: &["binary_log_enabled"] },
    // Reading one that is gone is an error.
    Kind { name: "standin_stack", key: "name", others: &[] },
];

fn is_version_2() -> bool {
    std::env::args().next().unwrap().ends_with("_v2.0.0")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn missing_chart(object: &Value) -> Option<String> {
    let is_missing = text(&object["content"]).contains("9.9.9");
    is_missing
        .then(|| "helmfile: exit status 1: failed to download \"example/web\" at version \"9.9.9\"".into())
}

/// Acts on the `fault` that a test has given to an object on the server.
fn misbehave(object: &Value) {
    match text(&object["fault"]) {
        "hang" => std::thread::sleep(Duration::MAX),
        // So that it is still being read when another read crashes.
        "slow" => std::thread::sleep(Duration::from_millis(400)),
        "crash" => {
            std::thread::sleep(Duration::from_millis(100));
            eprintln!("panic: runtime error: invalid memory address or nil pointer dereference");
            std::process::exit(2)
        }
        _ => {}
    }
}

impl Kind {
    pub fn named(name: &str) -> &'static Kind {
        KINDS.iter().find(|kind| kind.name == name).unwrap()
    }

    /// The name and the type of each.
    pub fn attributes(&self) -> impl Iterator<Item = (&'static str, Value)> {
        ["id", self.key].into_iter().chain(self.others.iter().copied()).map(|name| match name {
            "masking" | "prevent_self_review" | "binary_log_enabled" => (name, json!("bool")),
            "tables" => (name, json!(["map", "bool"])),
            _ => (name, json!("string")),
        })
    }

    /// The object with each attribute of the schema, and no other.
    fn complete(&self, object: &Value) -> Value {
        self.attributes().map(|(name, _)| (name, object[name].clone())).collect()
    }

    pub fn upgrade(&self, stored: &Value) -> Result<Value, String> {
        if stored["listener"] == json!([]) {
            return Err("insufficient items for attribute \"listener\"; must have at least 1".into());
        }
        Ok(self.complete(stored))
    }

    fn new_id(&self, key: &str) -> String {
        match self.name {
            "standin_privacy" if is_version_2() => format!("{key}-data-privacy"),
            "standin_privacy" => format!("data-privacy-{key}"),
            "standin_environment" => format!("{:024x}", fastrand::u128(..1 << 96)),
            _ => key.into(),
        }
    }

    /// The key under which a stored entry is looked up.
    fn key_of<'e>(&self, entry: &'e Value) -> &'e str {
        let id = text(&entry["id"]);
        match self.name {
            "standin_privacy" if is_version_2() => id.strip_suffix("-data-privacy").unwrap_or(id),
            "standin_privacy" => id.strip_prefix("data-privacy-").unwrap_or(id),
            "standin_environment" => text(&entry["key"]),
            _ => id,
        }
    }

    /// Null if the provider takes the object to be gone.
    pub fn read(&self, stored: &Value) -> Result<Value, String> {
        let key = self.key_of(stored);
        missing_chart(stored).map_or(Ok(()), Err)?;
        let Some(mut found) = with_objects(self.name, |objects| objects.get(key).cloned()) else {
            return match self.name {
                "standin_stack" => Err(format!("ValidationError: Stack with id {key} does not exist")),
                "standin_environment" => {
                    Err(format!("404 Not Found: Environment with key '{key}' not found"))
                }
                "standin_privacy" => Err(format!("404 Not Found: no application has the id {key}")),
                _ => Ok(Value::Null),
            };
        };
        misbehave(&found);
        let mut keep = |name: &str| found[name] = stored[name].clone();
        match self.name {
            "standin_database" if is_version_2() => return Ok(Value::Null),
            "standin_privacy" if stored["id"] != self.new_id(key) => {
                return Err(format!("invalid id {}", stored["id"]));
            }
            "standin_privacy" => keep("id"),
            "standin_db_instance" => keep("engine"),
            "standin_repository_environment" => keep("prevent_self_review"),
            _ => {}
        }
        Ok(self.complete(&found))
    }

    pub fn import(&self, id: &str) -> Result<Value, String> {
        let entry = json!({"id": id, "key": id});
        let found = with_objects(self.name, |objects| objects.get(self.key_of(&entry)).cloned());
        let mut found = found.ok_or_else(|| format!("404 Not Found: nothing has the id {id}"))?;
        if self.name == "standin_privacy" {
            found["id"] = id.into();
        }
        Ok(self.complete(&found))
    }

    /// The planned object, and the attributes that force a replacement.
    pub fn plan(&self, prior: &Value, mut wanted: Value) -> (Value, Vec<&'static str>) {
        if wanted.is_null() {
            return (wanted, Vec::new());
        }
        let has_default = self.name == "standin_repository_environment" && is_version_2();
        if has_default && wanted["prevent_self_review"].is_null() && wanted["deployed_at"] != UNKNOWN {
            wanted["prevent_self_review"] = false.into();
        }
        if prior.is_null() {
            wanted["id"] = UNKNOWN.into();
            return (wanted, Vec::new());
        }
        let mut fixed =
            if self.name == "standin_environment" { Vec::new() } else { vec![self.key, "engine"] };
        fixed.retain(|name| prior[name] != wanted[name]);
        (wanted, fixed)
    }

    /// The object to store, and the error if the apply has failed.
    pub fn apply(&self, prior: &Value, mut planned: Value) -> (Value, Option<String>) {
        if let Some(failure) = missing_chart(&planned) {
            return (if prior.is_null() { Value::Null } else { planned }, Some(failure));
        }
        with_objects(self.name, |objects| {
            let key = text(&planned[self.key]).to_owned();
            if prior.is_null() && objects.contains_key(&key) {
                return (Value::Null, Some(format!("409 Conflict: \"{key}\" already exists")));
            }
            objects.remove(self.key_of(prior));
            if planned.is_null() {
                return (planned, None);
            }
            if prior.is_null() {
                planned["id"] = self.new_id(&key).into();
            }
            if self.name == "standin_schema_config" {
                planned["tables"]["audit"] = true.into();
            }
            let kept = objects.entry(key).or_insert(planned.clone());
            if self.name == "standin_sql_instance" {
                kept["binary_log_enabled"] = true.into();
            }
            (planned, None)
        })
    }
}
