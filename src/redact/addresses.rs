//! Addresses without their secret keys, as they are shown and stored.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::{Captures, Regex};

use super::{KnownSecrets, MASK};
use crate::address::{InstanceAddress, Key, ModulePath, ObjectAddress};
use crate::base::{pattern, quoted};

/// A key in an address, with its text as the first group.
static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\["((?:[^"\\]|\\.)*)"\]"#));

/// Addresses as a journal or a saved plan has them. A masked key stands for any.
#[derive(Default)]
pub struct MaskedAddresses {
    exact: HashSet<String>,
    masked: HashSet<String>,
}

impl<S: Into<String>> FromIterator<S> for MaskedAddresses {
    fn from_iter<I: IntoIterator<Item = S>>(addresses: I) -> Self {
        let (masked, exact) =
            addresses.into_iter().map(Into::into).partition(|address: &String| address.contains(MASK));
        MaskedAddresses { exact, masked }
    }
}

impl MaskedAddresses {
    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.masked.is_empty()
    }

    /// Whether one of them is this true address, with or without the keys that `secrets` call secret.
    pub fn names(&self, address: &str, secrets: impl FnOnce() -> KnownSecrets) -> bool {
        self.exact.contains(address)
            || (!self.masked.is_empty() && self.masked.contains(&secrets().mask_keys(address)))
    }

    /// Whether one of them may stand for this true address.
    pub fn contains(&self, address: &str) -> bool {
        let stands_for = |masked: &String| {
            let mut keys = KEY.captures_iter(masked).zip(KEY.captures_iter(address));
            KEY.split(masked).eq(KEY.split(address))
                && keys.all(|(stored, real)| [MASK, &real[1]].contains(&&stored[1]))
        };
        self.exact.contains(address) || self.masked.iter().any(stands_for)
    }
}

/// An address or a path, or a message with some in it, without the keys that `is_secret` names.
pub(super) fn without_keys(text: &str, is_secret: impl Fn(&str) -> bool) -> String {
    let shown = |found: &Captures| {
        let is_escaped_secret = || matches!(Key::parse(&found[0]), Some(Key::Name(name)) if is_secret(&name));
        if is_secret(&found[1].replace("$${", "${").replace("%%{", "%{"))
            || (found[1].contains('\\') && is_escaped_secret())
        {
            format!("[\"{MASK}\"]")
        } else {
            found[0].to_owned()
        }
    };
    if text.contains("\"]") { KEY.replace_all(text, shown).into_owned() } else { text.to_owned() }
}

impl KnownSecrets {
    /// An address, or a message with addresses in it, without the instance keys that are secret.
    pub fn mask_keys(&self, text: &str) -> String {
        without_keys(text, |key| self.is_secret_key(key))
    }

    /// An instance's key, unless it is secret.
    pub fn mask_key(&self, key: Key) -> Key {
        match key {
            Key::Name(name) if self.is_secret_key(&name) || self.is_secret_key(&quoted(&name)) => {
                Key::Name(MASK.into())
            }
            open => open,
        }
    }

    /// An address without the keys that are secret.
    pub fn mask_address(&self, address: &ObjectAddress) -> ObjectAddress {
        let mut masked = address.clone();
        let InstanceAddress { resource, key } = &mut masked.instance;
        if resource.module.as_str().contains('[') {
            resource.module = ModulePath::new(&self.mask_keys(resource.module.as_str()));
        }
        *key = self.mask_key(key.clone());
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masked_key_stands_for_any_key_in_its_place() {
        let stored = MaskedAddresses::from_iter([format!(r#"module.m["x"].a.b["{MASK}"]"#), "a.c".into()]);
        assert!(stored.contains(r#"module.m["x"].a.b["k"]"#) && stored.contains("a.c"));
        assert!(!stored.contains(r#"module.m["y"].a.b["k"]"#) && !stored.contains(r#"module.m["x"].a.b"#));
    }

    #[test]
    fn only_secret_keys_are_masked() {
        let text = r#"module.m["x\"]${abc}"].a.b["arn:secret:x"], a.c["pg://u:p@h"]"#.replace("${", "$${");
        let masked = format!(r#"module.m["{MASK}"].a.b["arn:secret:x"], a.c["{MASK}"]"#);
        assert_eq!(KnownSecrets::default().with(vec!["\"]${abc}".into()]).mask_keys(&text), masked);
    }
}
