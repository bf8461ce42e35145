//! Telling a secret by its name, or by the type of its resource.
//!
//! The state's own marks are not enough: old versions have none, and new ones leave copies unmarked.

use std::borrow::Cow;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;
use serde_json::Value;

use super::secrecy::Secrecy;
use super::texts::has_credential;
use crate::base::pattern;
use crate::json::to_text;

/// Words that stand for a secret.
const SECRET_WORDS: &str = concat!(
    "passw(or)?d|passphrase|secret|token|credential|authorization|bearer|bcrypt|auth_string|connection_?str(ing)?",
    "|(private|api|access|master|account|license)_?key|kube_?(admin_)?config",
);
/// Short words that do, if they stand alone.
const SHORT_WORDS: &str = "(^|_)(pwd?|pass|(pg|db|ssh|require|key|store)pass|psk|sas|dsn|jwt|creds)";

static NAMES_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("{SECRET_WORDS}|{SHORT_WORDS}($|_)")));
static ENDS_IN_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("({SECRET_WORDS}|{SHORT_WORDS})$")));

/// Names under which some values are secrets, and many are not.
static MAY_NAME_A_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "sensitive|cookie|webhook|keystore|(^|_)(pfx|salt|netrc)($|_)|_keys?(_[0-9]+|_base64|_data|_material)?$",
        "|(^|_)(custom|user)_data|^key[0-9]*$|^(basic_)?auth$|^x_.*(auth|verify)",
    ))
});

/// Names that refer to a secret or describe one, and keys that are not the locking kind.
static HARMLESS_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "_(name|arn|enabled|type|ttl|length|count|version|policy|interval|days|seconds|minutes|mode|format|status",
        "|state|source|method|endpoint|lifetime|duration|validity|validity_unit|algorithm|expiry|expiration|date|time)s?$",
        "|(key|vault|token)_id$|^http_tokens$|(^|oauth2?_|oidc_)(token|authorization)_ur[il]$",
        "|(public|kms|hash|range|sort|partition|row|tag|topology|s3|object|label|cache|dimension|attribute)_keys?$",
    ))
});

/// Resource types that exist to hold a secret, under a name as plain as `value`.
static SECRET_TYPE: LazyLock<Regex> =
    LazyLock::new(|| pattern("secret|password|credential|token|sensitive|private_key|_key$|^vault_"));
static PAYLOAD_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "^(result|hex|dec|b64_.*|base64|plaintext.*|content.*|(.*_)?(value|data)(_.*)?|secret_(string|binary))$",
    )
});

/// The fewest bytes of a `random_id` that is taken for a key. A shorter one makes a name unique.
const SHORTEST_RANDOM_KEY: u64 = 16;

fn in_snake_case(name: &str) -> Cow<'_, str> {
    let is_snake_case =
        name.split('_').all(|word| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase()));
    if is_snake_case { name.into() } else { name.to_snake_case().into() }
}

/// What a name says about the values at and below it.
pub(super) fn secrecy_of_name(name: &str) -> Secrecy {
    let name = in_snake_case(name);
    let secrecy = if NAMES_A_SECRET.is_match(&name) {
        // A `secret_id` is a secret to Vault, and the name of one to most others.
        if is_identifier(&name) { Secrecy::Likely } else { Secrecy::Named }
    } else if MAY_NAME_A_SECRET.is_match(&name) {
        Secrecy::Likely
    } else {
        return Secrecy::Open;
    };
    if HARMLESS_NAME.is_match(&name) { Secrecy::Open } else { secrecy }
}

pub fn is_secret_name(name: &str) -> bool {
    secrecy_of_name(name) > Secrecy::Open
}

/// Whether a name is that of the secret itself, as `db_password` is and `password_rules` is not.
pub(super) fn is_name_of_the_secret(name: &str) -> bool {
    ENDS_IN_A_SECRET.is_match(&in_snake_case(name))
}

/// Whether a name is that of an id or a name.
pub(super) fn is_identifier(name: &str) -> bool {
    let name = in_snake_case(name);
    matches!(name.rsplit('_').next(), Some("id" | "ids" | "name" | "names" | "arn" | "arns"))
}

/// The names of the member `key` of `holder`: its own, and its label, as in `{ name = "DB_PASSWORD", value = "…" }`.
pub(super) fn names_of<'a>(key: &'a str, holder: Option<&'a Value>) -> impl Iterator<Item = &'a str> {
    let member = move |name: &str| holder?.get(name);
    let labels = ["name", "key", "Name", "Key", "header_name"].into_iter();
    let labels = labels.filter(move |_| ["value", "Value", "header_value"].contains(&key));
    // In such a pair, `key` is the label and not a secret key.
    let is_label = ["key", "Key"].contains(&key) && member("value").or(member("Value")).is_some();
    labels.filter_map(move |label| member(label)?.as_str()).chain((!is_label).then_some(key))
}

/// What its names and its neighbours say about the member `key` of `holder`.
pub(super) fn secrecy_of_member(key: &str, holder: Option<&Value>) -> Secrecy {
    let is_kubernetes_secret = || holder.is_some_and(|holder| holder["kind"] == "Secret");
    if ["data", "stringData"].contains(&key) && is_kubernetes_secret() {
        return Secrecy::Named;
    }
    names_of(key, holder).map(secrecy_of_name).max().unwrap_or(Secrecy::Open)
}

/// What the element before it says about an element of a list, as in `["--password", "…"]`.
pub(super) fn secrecy_of_element(index: usize, list: Option<&Value>) -> Secrecy {
    let before = list.zip(index.checked_sub(1)).and_then(|(list, before)| list.get(before)?.as_str());
    let is_flag = |word: &str| word.starts_with('-') && !word.contains(['=', ' ']);
    let is_value =
        list.and_then(|list| list.get(index)?.as_str()).is_some_and(|word| !word.starts_with("--"));
    match before {
        Some(flag) if is_flag(flag) && is_value && is_name_of_the_secret(flag) => Secrecy::Named,
        _ => Secrecy::Open,
    }
}

/// What the type of a resource says about one of its attributes.
pub(super) fn secrecy_of_attribute(
    resource_type: &str,
    attribute: &str,
    attributes: Option<&Value>,
) -> Secrecy {
    let is_payload = || PAYLOAD_NAME.is_match(attribute);
    let is_long = || {
        let length = attributes.map(|attributes| to_text(&attributes["byte_length"]));
        length
            .and_then(|length| length.ok()?.parse::<u64>().ok())
            .is_some_and(|length| length >= SHORTEST_RANDOM_KEY)
    };
    match (resource_type, attribute) {
        ("random_string", "id" | "result") | ("helm_release", "manifest") => Secrecy::Likely,
        ("random_id", _) if (attribute == "id" || is_payload()) && is_long() => Secrecy::Likely,
        // These come from elsewhere, and lose their marks on the way.
        ("terraform_remote_state", "outputs") | ("external", "result") => Secrecy::Unknown,
        _ if SECRET_TYPE.is_match(resource_type) && is_payload() => Secrecy::Named,
        _ => Secrecy::Open,
    }
}

/// Whether Helm's provider repeats its inputs here in another form, which loses their marks and cannot be traced.
pub(super) fn is_rendered_input(resource_type: &str, attribute: &str, key: &str) -> bool {
    resource_type == "helm_release" && attribute == "metadata" && ["values", "notes"].contains(&key)
}

/// Whether the ID by which a resource is imported is a secret, as that of a `random_password` is.
pub fn is_secret_id(resource_type: &str, id: &str) -> bool {
    ["random_password", "random_string", "random_id", "random_bytes"].contains(&resource_type)
        || has_credential(id)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names() {
        for (secrecy, names) in [
            (
                Secrecy::Named,
                "client_secret DB_PASSWORD apiKey primary_access_key kube_config_raw db-pass PGPASS",
            ),
            (Secrecy::Likely, "client_key secret_id custom_data key X-Origin-Verify"),
            (
                Secrecy::Open,
                "start_date client_id secret_name kms_key_id public_key key_name bypass keepers s3_key token_url",
            ),
        ] {
            for name in names.split(' ') {
                assert!(secrecy_of_name(name) == secrecy, "{name}");
            }
        }
    }

    #[test]
    fn payloads() {
        let is_secret = |kind, name, length| {
            secrecy_of_attribute(kind, name, Some(&json!({"byte_length": length}))) > Secrecy::Open
        };
        assert!(
            is_secret("random_password", "result", 0) && is_secret("kubernetes_secret_v1", "binary_data", 0)
        );
        assert!(!is_secret("random_password", "length", 0) && !is_secret("aws_ec2_tag", "value", 0));
        assert!(is_secret("random_id", "id", 32) && !is_secret("random_id", "hex", 4));
    }
}
