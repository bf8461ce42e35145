//! What the errors in a log say about the entries of a state.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::address::{InstanceAddress, ObjectAddress};
use crate::base::pattern;
use crate::commands::{RM, Request};
use crate::json::Path;
use crate::state::{Instance, State};
use crate::terraform::{LoggedError, PlanError, Verb};

/// The entry that an apply has failed to destroy. `None` if the log does not tell which, or the state has another
/// object there by now.
pub fn destroyed_by<'s>(logged: &LoggedError, state: &'s State) -> Option<Instance<'s>> {
    let operation = logged.operation.as_ref().filter(|operation| operation.verb == Verb::Destroy)?;
    let is_meant = |entry: &Instance| {
        let has_id = operation.id.as_ref().map(|id| entry.text_attribute("id").is_some_and(|own| own == *id));
        // JSON does not say that an object is deposed, and only an id tells it from the current one.
        let has_key = match (operation.deposed.as_deref(), entry.address().deposed) {
            (Some(key), Some(own)) => key.is_empty() || key == own,
            (Some(_), None) => false,
            (None, own) => own.is_none() || has_id.is_some(),
        };
        entry.address().instance == operation.address && has_key && has_id != Some(false)
    };
    match Vec::from_iter(state.instances().map(|(_, entry)| entry).filter(is_meant))[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// The request that forgets just this object.
pub fn removal(ObjectAddress { instance, deposed }: &ObjectAddress) -> Request {
    Request::new(RM, [instance]).with("deposed", deposed)
}

/// The id that an error gives for the object which exists already.
pub fn existing_id(error: &PlanError) -> Option<String> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)resource with the ID "([^"]+)" already exists|'([^' ]+)' already exists|^(?:error )?creating [\w ]+ \(([^() ]+)\)"#,
        )
    });
    let found = ID.captures(&error.summary).or_else(|| ID.captures(&error.detail))?;
    found.iter().skip(1).flatten().next().map(|id| id.as_str().into())
}

/// The value that a provider has put in the place of a null during an apply, where that made its plan inconsistent.
pub fn value_for_null(error: &PlanError) -> Option<(InstanceAddress, Path, Value)> {
    static NULL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"expanding the plan for (.+?) to include .* invalid new value for \.(\S+): was null, but now cty\.(?:(True|False)|NumberIntVal\((-?[0-9]+)\)|StringVal\((""|"[\w-]+")\))"#,
        )
    });
    let text = Vec::from_iter(error.detail.split_whitespace()).join(" ");
    let found = NULL.captures(&text)?;
    let flag = found.get(3).map(|flag| flag.as_str().to_lowercase());
    let value = flag.or(found.get(4).or(found.get(5)).map(|value| value.as_str().into()))?;
    Some((
        InstanceAddress::parse(&found[1])?,
        Path::parse(&found[2]).ok()?,
        serde_json::from_str(&value).ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::terraform::RunLog;

    #[test]
    fn an_error_gives_the_id_of_what_exists() {
        for (summary, id) in [
            (
                r#"A resource with the ID "/subscriptions/s/x" already exists - to be managed"#,
                Some("/subscriptions/s/x"),
            ),
            ("creating IAM Role (app): operation error IAM: EntityAlreadyExists", Some("app")),
            (
                "Error creating Network: 409: The resource 'projects/p/global/networks/n' already exists",
                Some("projects/p/global/networks/n"),
            ),
            ("it already exists", None),
        ] {
            assert_eq!(
                existing_id(&PlanError { summary: summary.into(), ..PlanError::default() }).as_deref(),
                id
            );
        }
    }

    #[test]
    fn only_the_object_of_the_log_is_meant() {
        let objects = json!([{"attributes": {"id": "live"}}, {"deposed": "k1", "attributes": {"id": "old"}}]);
        let text = json!({"version": 4, "resources": [{"mode": "managed", "type": "t", "name": "a", "instances": objects}]});
        let text = text.to_string();
        let state = State::parse(&text).unwrap();
        for (line, id) in [
            ("t.a (deposed object k1): Destroying... [id=old]", Some("old")),
            ("t.a: Destroying... [id=old]", Some("old")),
            ("t.a: Destroying...", Some("live")),
            ("t.a (deposed object k2): Destroying... [id=old]", None),
            ("t.a: Destroying... [id=earlier]", None),
            ("t.a: Creating...", None),
        ] {
            let log = RunLog::parse(format!("{line}\nError: not found\n").as_bytes()).unwrap();
            assert_eq!(
                destroyed_by(&log.errors[0], &state).and_then(|entry| entry.text_attribute("id")).as_deref(),
                id,
                "{line}"
            );
        }
    }
}
