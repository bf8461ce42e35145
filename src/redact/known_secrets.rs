//! Values that are secret wherever a copy of them turns up.

use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::MASK;
use super::sources::Collected;
use super::texts::has_credential;
use crate::json::go_escapes;

/// The length of the shortest secret that is traced. A shorter one turns up in other text by chance.
pub(super) const SHORTEST_TRACEABLE: usize = 6;
/// The length of the longest secret that is also looked for in its encodings.
const LONGEST_ENCODED: usize = 16 << 10;

/// Sets of secrets. They are shared, so adding an instance's few to a state's many copies nothing.
#[derive(Clone, Default)]
pub struct KnownSecrets {
    sets: Vec<Arc<SecretSet>>,
    /// The marked values that are ordinary words, and so no credentials.
    words: Vec<Arc<SecretSet>>,
    /// The keys of marked maps. Many are ordinary words, so only a whole text counts as a copy.
    map_keys: Vec<Arc<HashSet<String>>>,
    /// The secrets of one instance that are too short or too common to trace. Only a whole value of that instance counts
    /// as a copy.
    own: Vec<Arc<HashSet<String>>>,
    /// Whether a state lacks marks that its stamp promises.
    lacks_marks: bool,
}

/// Secrets that can be looked for in time that does not grow with their number.
struct SecretSet {
    plain: Vec<String>,
    /// The length of the shortest secret. No encoding is shorter than its secret.
    shortest: usize,
    /// The index, made when a text is first long enough to hold one of the secrets.
    index: OnceLock<SecretIndex>,
}

/// Secrets in all their encodings, arranged for a search.
struct SecretIndex {
    sorted: Vec<String>,
    /// The first bytes of each secret, which rule out most offsets in a text.
    starts: HashSet<[u8; SHORTEST_TRACEABLE]>,
}

impl SecretSet {
    fn index_for(&self, text: &[u8]) -> Option<&SecretIndex> {
        (text.len() >= self.shortest).then(|| self.index.get_or_init(|| SecretIndex::of(&self.plain)))
    }
}

impl SecretIndex {
    fn of(plain: &[String]) -> Self {
        let short = plain.iter().filter(|secret| secret.len() <= LONGEST_ENCODED);
        let encoded = short.flat_map(|secret| encodings(secret));
        let mut sorted = Vec::from_iter(plain.iter().cloned().chain(encoded));
        sorted.sort_unstable();
        sorted.dedup();
        let starts = sorted.iter().filter_map(|secret| secret.as_bytes().first_chunk().copied()).collect();
        SecretIndex { sorted, starts }
    }

    /// The length of the longest secret with which `text` starts.
    fn longest_at(&self, mut text: &[u8]) -> Option<usize> {
        self.starts.get(text.first_chunk()?)?;
        loop {
            let before =
                self.sorted[..self.sorted.partition_point(|secret| secret.as_bytes() <= text)].last()?;
            let shared = before.bytes().zip(text).take_while(|(a, b)| a == *b).count();
            if shared == before.len() {
                return Some(shared);
            }
            text = &text[..shared];
        }
    }
}

/// A secret as `jsonencode`, once or twice, `urlencode` and `base64encode` spell it.
fn encodings(secret: &str) -> Vec<String> {
    const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    if secret.bytes().all(|c| c.is_ascii_alphanumeric() || b"-._~".contains(&c)) {
        return vec![STANDARD.encode(secret)];
    }
    let in_json = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let (json, url) = (in_json(secret), utf8_percent_encode(secret, IN_QUERY).to_string());
    let by_terraform = go_escapes(&json);
    vec![in_json(&by_terraform), by_terraform, json, url.replace("%20", "+"), url, STANDARD.encode(secret)]
}

/// The sets of both lists, each once.
fn united<T>(first: &[Arc<T>], others: &[Arc<T>]) -> Vec<Arc<T>> {
    let new = others.iter().filter(|other| !first.iter().any(|known| Arc::ptr_eq(known, other)));
    first.iter().chain(new).cloned().collect()
}

/// The sets of the secrets that are long enough to trace.
fn sets_of(mut secrets: Vec<String>) -> impl Iterator<Item = Arc<SecretSet>> {
    secrets.retain(|secret| secret.len() >= SHORTEST_TRACEABLE);
    // Keys and certificates are costly to encode, and few texts are long enough to hold one.
    let (long, short) = secrets.into_iter().partition(|secret| secret.len() > 256);
    let set = |plain: Vec<String>| {
        let shortest = plain.iter().map(String::len).min()?;
        Some(Arc::new(SecretSet { plain, shortest, index: OnceLock::new() }))
    };
    set(long).into_iter().chain(set(short))
}

fn occurs(sets: &[Arc<SecretSet>], text: &str) -> bool {
    let mut indexes = sets.iter().filter_map(|set| set.index_for(text.as_bytes()));
    indexes.any(|index| (0..text.len()).any(|at| index.longest_at(&text.as_bytes()[at..]).is_some()))
}

impl KnownSecrets {
    pub fn with(&self, more: Vec<String>) -> Self {
        let mut all = self.clone();
        all.sets.extend(sets_of(more));
        all
    }

    /// These secrets and those that were found in a state.
    pub(super) fn with_found(mut self, found: Collected) -> Self {
        self.sets.extend(sets_of(Vec::from_iter(found.values)));
        self.words.extend(sets_of(Vec::from_iter(found.words)));
        self.map_keys.push(Arc::new(found.keys));
        self.lacks_marks |= found.lacks_marks;
        self
    }

    /// These secrets and those that were found in the one instance that is to be shown.
    pub(super) fn with_instance(mut self, mut found: Collected) -> Self {
        let short = found.values.iter().chain(&found.words).filter(|value| value.len() < SHORTEST_TRACEABLE);
        let mut own = HashSet::from_iter(short.cloned().chain(found.own.drain()));
        // Flat attributes spell a flag as text.
        own.retain(|value| !["", "true", "false"].contains(&value.as_str()));
        if !own.is_empty() {
            self.own.push(Arc::new(own));
        }
        self.with_found(found)
    }

    pub(super) fn lacks_marks(&self) -> bool {
        self.lacks_marks
    }

    pub(super) fn is_map_key(&self, text: &str) -> bool {
        self.map_keys.iter().any(|keys| keys.contains(text))
    }

    /// These secrets and the secret `values` of the one instance that is to be shown, however short they are.
    pub fn with_own(&self, values: Vec<String>) -> Self {
        self.clone().with_instance(Collected { values: HashSet::from_iter(values), ..Collected::default() })
    }

    /// Whether a value equals a secret of its own instance that is traced nowhere else.
    pub(super) fn is_own_copy(&self, value: &str) -> bool {
        self.own.iter().any(|own| own.contains(value))
    }

    /// Whether a whole value has a secret in it, or equals one of its own instance.
    pub(super) fn are_copied_in(&self, value: &str) -> bool {
        self.is_own_copy(value) || self.occur_in(value)
    }

    /// These secrets and `others`.
    pub fn and(&self, others: &KnownSecrets) -> Self {
        KnownSecrets {
            sets: united(&self.sets, &others.sets),
            map_keys: united(&self.map_keys, &others.map_keys),
            words: united(&self.words, &others.words),
            own: united(&self.own, &others.own),
            lacks_marks: self.lacks_marks || others.lacks_marks,
        }
    }

    fn longest_at(&self, text: &[u8]) -> Option<usize> {
        self.sets.iter().chain(&self.words).filter_map(|set| set.index_for(text)?.longest_at(text)).max()
    }

    /// Text from another program, without these secrets.
    pub fn scrub(&self, text: &str) -> String {
        let (mut out, mut masked_to) = (String::new(), 0);
        for (at, c) in text.char_indices() {
            let end = self.longest_at(&text.as_bytes()[at..]).map(|length| at + length);
            match end {
                _ if at < masked_to => {}
                Some(_) => out += MASK,
                None => out.push(c),
            }
            masked_to = masked_to.max(end.unwrap_or(0));
        }
        out
    }

    pub fn occur_in(&self, text: &str) -> bool {
        occurs(&self.sets, text) || occurs(&self.words, text)
    }

    /// Whether the key of an instance or of a map must not be shown: it is a credential, or has one in it.
    pub fn is_secret_key(&self, key: &str) -> bool {
        occurs(&self.sets, key) || has_credential(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(secrets: &[&str]) -> KnownSecrets {
        KnownSecrets::default().with(secrets.iter().map(|secret| secret.to_string()).collect())
    }

    #[test]
    fn a_copy_is_found_in_each_encoding() {
        let secrets = known(&["a&b c\"d", "short"]);
        for copy in [
            "a&b c\"d",
            r#"a&b c\"d"#,
            r#"a\u0026b c\"d"#,
            r#"a\\u0026b c\\\"d"#,
            "a%26b+c%22d",
            "YSZiIGMiZA==",
        ] {
            assert!(secrets.occur_in(&format!("é{copy}.")), "{copy}");
        }
        assert!(!secrets.occur_in("a&b c\"e short"));
    }

    #[test]
    fn secrets_that_overlap_are_scrubbed_whole() {
        let secrets = known(&["abcdef", "abcdefgh", "abcdefha"]).and(&known(&["fghijklm"]));
        assert_eq!(secrets.scrub("abcdefz abcdefghijklm abcde"), format!("{MASK}z {MASK} abcde"));
    }
}
