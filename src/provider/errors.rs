//! The errors that a provider gives about an entry: what they mean, and how they are shown.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::pattern;
use crate::evidence::Schema;
use crate::redact::{HIDDEN_MESSAGE, KnownSecrets, Redactor};
use crate::state::{Instance, Object};
use crate::terraform::is_about_access;

/// Whether an error may come only from the provider's not being configured.
pub fn may_lack_configuration(error: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(un)?configur|\bclients?\b|\bkubeconfig|\bconfig\b|\bcredential|\bconnect|\bauthenticat|\bAPI\b",
            r"|\bprovider ?(meta|data)\b|\bnil\b|\bpanic|deadline|\bcancell?ed\b|\b(region|project|zone)\b.*\b(set|specif)",
        ))
    });
    let is_of_decoding = ["Unable to Read Previously Saved State", "expecting an implementation for version"];
    !is_of_decoding.iter().any(|text| error.contains(text))
        && (WORDS.is_match(error) || is_about_access(error))
}

/// Whether an error says that the provider cannot move entries between these two types at all.
pub fn lacks_mover(error: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?i)not supported|does not (include .*)?support|unsupported (source|resource)")
    });
    WORDS.is_match(error)
}

/// A provider's error about an entry, as it may be shown. `schema` is the provider's own for the entry's type.
pub fn shown(error: &str, entry: Instance, schema: Option<&Schema>, secrets: KnownSecrets) -> String {
    // The framework puts the same advice around the cause of every error.
    static ADVICE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"There was an error reading the saved[^\n]*|If this resource state was last refreshed[^\n]*",
            r"|This is always an issue with[^\n]*|This resource was implemented with an UpgradeState\(\) method, however",
        ))
    });
    let Ok(object) = Object::read(entry) else { return HIDDEN_MESSAGE.into() };
    // This version's schema cannot say whether an attribute that it lacks is a secret.
    let unknown = schema.map(|schema| schema.keys_outside(&object.attributes)).unwrap_or_default();
    let redactor = Redactor::new(entry, &object, &unknown, secrets);
    redactor.message(ADVICE.replace_all(error, "").trim().trim_end_matches(['.', ':']))
}
