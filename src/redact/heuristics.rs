//! Telling a secret by its name or by its look.
//!
//! The state's own marks are not enough: old versions have none, and new ones leave copies unmarked.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashSet;
use heck::ToSnakeCase;
use regex::Regex;
use serde_json::Value;

use crate::base::pattern;
use crate::json::items;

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

/// Text that is a credential, or has one in it.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)PRIVATE KEY( BLOCK)?-----|://[a-z0-9._%+-]*:[!-.0-~]+@|[?&]sig=|\bbearer [a-z0-9._~+/-]{8}",
        // A password with a slash in it. In a web address, digits and a slash are a port and a path.
        r#"|://[a-z0-9._%+-]*:(/|[0-9]*[!#-.:-~])[!#-~]*@|\b(postgres(ql)?|mysql|mariadb|mssql|sqlserver|oracle"#,
        r"|mongodb(\+srv)?|rediss?|amqps?|s?ftp|smtps?)://[a-z0-9._%+-]*:[!#-~]+@",
        r"|:[!-~]+@(tcp[46]?|unix|cloudsql)\(|jdbc:oracle:[a-z]+:[a-z0-9_]+/[!-~]+@",
        r"|\b(AKIA|ASIA)[A-Z0-9]{16}\b|\bgh[pousr]_[a-z0-9]{30}|\beyJ[a-z0-9_-]{8,}\.eyJ",
    ))
});

/// Text that assigns something to a secret's name.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i-u)(passw(or)?d|pwd|secret|token|(api|access|account|private|client)[_-]?key)[a-z_-]*\\?["']?[ \t]*[:=]"#,
    )
});

pub fn is_secret_name(name: &str) -> bool {
    let is_snake_case =
        name.split('_').all(|word| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase()));
    let name = if is_snake_case { Cow::Borrowed(name) } else { name.to_snake_case().into() };
    SECRET_NAME.is_match(&name) && !HARMLESS_NAME.is_match(&name)
}

pub fn is_payload(resource_type: &str, attribute: &str) -> bool {
    let is_the_secret = resource_type == "random_string" && attribute == "id";
    is_the_secret || (SECRET_TYPE.is_match(resource_type) && PAYLOAD_NAME.is_match(attribute))
}

/// Whether a provider stores its inputs here in another form, which loses their marks and cannot be traced.
pub fn is_rendered_input(resource_type: &str, attribute: &str, key: &str) -> bool {
    resource_type == "helm_release"
        && matches!((attribute, key), ("metadata", "values" | "notes") | ("manifest", _))
}

/// The values that a `terraform_data` has in its `output`, and no longer in its `input`. Terraform marks only the input,
/// so nothing tells any more which of them are secret.
pub fn outdated_copies(resource_type: &str, attributes: &Value) -> Vec<String> {
    if resource_type != "terraform_data" {
        return Vec::new();
    }
    let inputs = HashSet::from_iter(strings_in(&attributes["input"]));
    strings_in(&attributes["output"]).into_iter().filter(|copy| !inputs.contains(copy)).collect()
}

/// Whether the ID by which a resource is imported is a secret, as that of a `random_password` is.
pub fn is_secret_id(resource_type: &str, id: &str) -> bool {
    (resource_type.starts_with("random_") && SECRET_TYPE.is_match(resource_type)) || has_credential(id)
}

pub fn looks_secret(text: &str) -> bool {
    has_credential(text) || ASSIGNMENT.is_match(text)
}

/// Whether a text has a credential in it. Keys get only this part of [`looks_secret`], since many ARNs have `secret:`.
pub fn has_credential(text: &str) -> bool {
    CREDENTIAL.is_match(text)
}

pub fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        _ => items(value).flat_map(strings_in).collect(),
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
            "mysql://u:ab/cd@db",
            "mysql://u:12/cd@db",
            "https://u:/cd@host",
            "u:p@tcp(db:3306)/x",
            "jdbc:oracle:thin:u/p@db:1521:x",
            "a: 1\ntoken: t",
            r#"{"password":"p"}"#,
            "Server=s;AccountKey=k",
            "https://a/b?sv=1&sig=x",
            "-----BEGIN RSA PRIVATE KEY-----",
        ] {
            assert!(looks_secret(text), "{text}");
        }
        for text in [
            "https://example.com:443/a@b",
            "redis://db:6379 me@example.com",
            "2023-07-14T00:00:00Z",
            "rotate the password soon",
        ] {
            assert!(!looks_secret(text), "{text}");
        }
    }
}
