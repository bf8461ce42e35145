//! Telling a secret by its name, by its look, or by its being a copy of one.
//!
//! The state's own marks are not enough: old versions have none, and new ones leave copies unmarked.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;
use serde_json::Value;

use super::Veil;
use crate::state::{Object, State};
use crate::text::pattern;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "passw(or)?d|passphrase|secret|token|credential|sensitive|authorization|bearer|cookie|webhook",
        "|(private|api|access|master|account|license)_?key|connection_?str|kube_?(admin_)?config|keystore",
        "|(^|_)(pwd?|pass|psk|sas|dsn|pfx|jwt|salt|creds)($|_)|_keys?(_[0-9]+|_base64|_data|_material)?$",
        "|(^|_)(custom|user)_data|bcrypt|^key[0-9]*$|^(basic_)?auth$|auth_string",
    ))
});

/// Names that refer to a secret or describe one, and keys that are not the locking kind.
static HARMLESS_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "_(name|arn|enabled|type|ttl|length|count|version|policy|interval|days)s?$|(key|vault|token)_id$",
        "|(public|kms|hash|range|sort|partition|row|tag|topology)_keys?$",
    ))
});

/// Resource types that exist to hold a secret, under a name as plain as `value`.
static SECRET_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "secret|password|credential|token|sensitive|private_key|_key$|ssm_parameter|^vault_|^random_(string|id|bytes)$",
    )
});
static PAYLOAD_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern("^(result|hex|dec|b64_.*|base64|plaintext.*|content.*|(.*_)?(value|data)(_.*)?)$")
});

static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)PRIVATE KEY( BLOCK)?-----|://[a-z0-9._%+-]*:[!-.0-~]+@|[?&]sig=|\bbearer [a-z0-9._~+/-]{8}",
        r#"|(passw(or)?d|pwd|secret|token|(api|access|account|private|client)[_-]?key)[a-z_-]*\\?["']?[ \t]*[:=]"#,
        r"|\b(AKIA|ASIA)[A-Z0-9]{16}\b|\bgh[pousr]_[a-z0-9]{30}|\beyJ[a-z0-9_-]{8,}\.eyJ",
    ))
});

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_snake_case();
    SECRET_NAME.is_match(&name) && !HARMLESS_NAME.is_match(&name)
}

pub fn is_payload(resource_type: &str, attribute: &str) -> bool {
    let is_the_secret = resource_type == "random_string" && attribute == "id";
    is_the_secret || (SECRET_TYPE.is_match(resource_type) && PAYLOAD_NAME.is_match(attribute))
}

pub fn looks_secret(text: &str) -> bool {
    SECRET_TEXT.is_match(text)
}

pub fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(map) => map.values().flat_map(strings_in).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

/// Values that are secret wherever they turn up.
#[derive(Clone, Default)]
pub struct KnownSecrets(Vec<String>);

/// A shorter value turns up in other text by chance.
const SHORTEST_TRACEABLE: usize = 6;

impl KnownSecrets {
    /// The values of the state's sensitive outputs.
    pub fn of(state: &State) -> Self {
        let outputs = state.outputs().0.into_iter().filter_map(|output| output.value.members());
        let sensitive =
            outputs.filter(|output| output.get("sensitive").is_some_and(|flag| flag.text() == "true"));
        let values = sensitive.filter_map(|output| output.get("value")?.decode::<Value>().ok());
        KnownSecrets::default().with(values.flat_map(|value| strings_in(&value)).collect())
    }

    pub fn with(&self, mut more: Vec<String>) -> Self {
        more.retain(|secret| secret.len() >= SHORTEST_TRACEABLE);
        more.extend_from_slice(&self.0);
        more.sort_unstable();
        more.dedup();
        KnownSecrets(more)
    }

    /// With the secrets of every instance, which takes decoding them all.
    pub fn with_all_of(&self, state: &State) -> Self {
        let mut found = KnownSecrets::of(state).0;
        for (_, instance) in state.instances() {
            let Ok(object) = Object::read(instance) else { continue };
            found.extend_from_slice(
                &Veil::new(&instance.resource.kind, &object, &[], KnownSecrets::default()).known_secrets().0,
            );
        }
        self.with(found)
    }

    /// Text from another program, without these secrets.
    pub fn scrub(&self, text: &str) -> String {
        let mut longest_first: Vec<&String> = self.0.iter().collect();
        longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        longest_first.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, super::MASK))
    }

    pub fn occur_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        for name in [
            "client_secret",
            "DB_PASSWORD",
            "apiKey",
            "primary_access_key",
            "client_key",
            "kube_config_raw",
            "secret_id",
            "custom_data",
            "db-pass",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in [
            "start_date",
            "client_id",
            "secret_name",
            "kms_key_id",
            "public_key",
            "key_name",
            "bypass",
            "keepers",
        ] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn payloads() {
        assert!(is_payload("random_password", "result") && is_payload("kubernetes_secret_v1", "binary_data"));
        assert!(!is_payload("random_password", "length") && !is_payload("aws_ec2_tag", "value"));
    }

    #[test]
    fn texts() {
        for text in [
            "postgres://u:p@db/x",
            "a: 1\ntoken: t",
            r#"{"password":"p"}"#,
            "Server=s;AccountKey=k",
            "https://a/b?sv=1&sig=x",
            "-----BEGIN RSA PRIVATE KEY-----",
        ] {
            assert!(looks_secret(text), "{text}");
        }
        for text in ["https://example.com:443/a@b", "2023-07-14T00:00:00Z", "rotate the password soon"] {
            assert!(!looks_secret(text), "{text}");
        }
    }
}
