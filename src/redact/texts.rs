//! Telling a secret by the look of a text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::pattern;
use crate::json::items;

/// Text that is a credential, or has one in it.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)PRIVATE KEY( BLOCK)?-----|://[a-z0-9._%+-]*:[!-.0-~]+@|[?&](sig|x-amz-signature)=",
        r"|\bbearer [a-z0-9._~+/-]{8}|\bauthorization: *basic ",
        // A password with a slash in it. In a web address, digits and a slash are a port and a path.
        r#"|://[a-z0-9._%+-]*:(/|[0-9]*[!#-.:-~])[!#-~]*@|\b(postgres(ql)?|mysql|mariadb|mssql|sqlserver|oracle"#,
        r"|mongodb(\+srv)?|rediss?|amqps?|s?ftp|smtps?)://[a-z0-9._%+-]*:[!#-~]+@",
        r"|:[!-~]+@(tcp[46]?|unix|cloudsql)\(|jdbc:oracle:[a-z]+:[a-z0-9_]+/[!-~]+@",
        // Whoever knows the address of a webhook can post to it.
        r"|hooks\.slack\.com/(services|workflows|triggers)/|discord(app)?\.com/api/webhooks/|\.webhook\.office\.com/",
        r"|events\.pagerduty\.com/integration/|https?://[0-9a-f]{32}@",
    ))
});

/// The tokens of well-known services, by the prefixes that their issuers give them, and hashes of passwords.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b|eyJ[\w-]{8,}\.eyJ|\w{14}\.atlasv1\.|AGE-SECRET-KEY-1|\w{3}\dQ~[\w.~-]{8}",
        r"|(?:gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt)-|xox[abeprs]-|xapp-\d-|[sr]k_(?:live|test)_|whsec_|SG\.",
        r"|sk-(?:ant|proj)-|AIza|GOCSPX-|ya29\.|hv[sbr]\.|do[opr]_v1_|dckr_pat_|pypi-AgE|shp(?:at|ss)_|gl(?:sa|c)_",
        r"|NRAK-|dp\.(?:st|pt|sa)\.|tskey-|sntry[su]_|lin_api_)[\w-]{8}|(?:npm_|hf_|dapi)[A-Za-z0-9]{30})",
        r"|\$(?:2[aby]\$\d\d|[156y]|apr1|argon2id?)\$[!-~]{8}",
    ))
});

/// Text that gives a value to a secret's name: in a file of settings, or on a command line.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(passw(or)?d|passphrase|pwd|secret|token|(api|access|account|private|client)[_-]?key|(\\b|_|pg)pass\\b)";
    pattern(&format!(
        concat!(
            r#"(?im-u){name}[a-z_-]*\\?["']?[ \t]*[:=]|<[a-z_-]*{name}[a-z_-]*>|--[a-z-]*{name} +[!-,.-~]"#,
            r#"|\b(name|key)\\?["']? *[:=] *\\?["']?[\w.-]*{name}[\w.-]*\\?["']?[\s,]+\\?["']?value\b"#,
            r"|\blogin\s+[!-~]+\s+password\s|^[ \t]*(requirepass|masterauth|password) +[!-~]+[ \t\r]*$",
            r"|\b(login|mysql[a-z]*|sshpass)\b[ -~]* -p *[!-,.-~]|\bcurl\b[ -~]* (-u|--user) *[!-~]+:",
            r"|\b(identified by|password) +'|\|\s*(sudo +)?chpasswd\b",
        ),
        name = name
    ))
});

/// The address of an object in a cloud, or an action in a policy. Many have `secret:` in them, and none is one.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)^(arn:aws[a-z-]*:|/subscriptions/|projects/|secretsmanager:)[\w:/.@*+-]+$")
});

/// One or two ordinary words, as in `production` or `READ_ONLY`, the name of a region, or an id of AWS.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "^([A-Z]?[a-z]{1,15}([ ._-][A-Z]?[a-z]{1,15})?|[A-Z]{1,15}(_[A-Z]{1,15})?",
        "|[a-z]+-(north|south|east|west|central)[a-z]*-?[0-9][a-z]?|[a-z]+-([0-9a-f]{8}|[0-9a-f]{17}))$",
    ))
});

pub fn looks_secret(text: &str) -> bool {
    has_credential(text) || (ASSIGNMENT.is_match(text) && !is_reference(text))
}

/// Whether a text has a credential in it. The key of an instance gets only this part of [`looks_secret`].
pub fn has_credential(text: &str) -> bool {
    CREDENTIAL.is_match(text) || TOKEN.is_match(text)
}

pub(super) fn is_reference(text: &str) -> bool {
    REFERENCE.is_match(text)
}

/// Whether a text is of a kind that stands in many places by chance, and not as the copy of a secret.
pub(super) fn is_ordinary(text: &str) -> bool {
    WORDS.is_match(text) || is_reference(text)
}

/// Whether a text looks like a key that a machine has made.
pub(super) fn looks_random(text: &str) -> bool {
    let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    text.len() >= 16
        && !text.contains([' ', '.', '\n'])
        && kinds.iter().all(|is| text.as_bytes().iter().any(is))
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
    fn texts() {
        let tokens = ["ghp_", "glpat-", "xoxb-", "sk_live_", "SG.", "hvs.", "AIza"]
            .map(|start| format!("{start}madeup00"));
        let others = [
            "postgres://u:p@db/x",
            "mysql://u:ab/cd@db",
            "mysql://u:12/cd@db",
            "https://u:/cd@host",
            "https://00000000000000000000000000000000@errors.example.com/1",
            "u:p@tcp(db:3306)/x",
            "jdbc:oracle:thin:u/p@db:1521:x",
            "a: 1\ntoken: t",
            r#"{"password":"p"}"#,
            "Server=s;AccountKey=k",
            "https://a/b?sv=1&sig=x",
            "-----BEGIN RSA PRIVATE KEY-----",
            "docker login -u ci -p p",
            "run --db-password p",
            "export DB_PASS=p",
            "{{ x }}\n- name: DB_PASSWORD\n  value: p",
            "port 1\nrequirepass p\n",
            "<password>p</password>",
            "CREATE USER u PASSWORD 'p'",
        ];
        for text in tokens.iter().map(String::as_str).chain(others) {
            assert!(looks_secret(text), "{text}");
        }
        for text in [
            "https://example.com:443/a@b",
            "redis://db:6379 me@example.com",
            "2023-07-14T00:00:00Z",
            "rotate the password soon",
            "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbCdEf",
            "docker login --password-stdin",
            "mkdir -p /srv",
            "bypass: true",
        ] {
            assert!(!looks_secret(text), "{text}");
        }
    }
}
