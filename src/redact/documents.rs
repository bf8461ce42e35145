//! Looking inside a text that is JSON, YAML or base64, so that only its secret parts are masked.

use std::io::Read;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use flate2::read::GzDecoder;
use foldhash::HashMap;
use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::names::{secrecy_of_element, secrecy_of_member};
use super::secrecy::Secrecy;
use super::texts::{has_credential, is_ordinary, is_reference};
use super::{KnownSecrets, MASK, looks_secret};
use crate::json::{Path, Step, items_with_steps};

/// The longest text that is looked into, in bytes. A longer one is taken for a secret.
pub(super) const LONGEST_TEXT: usize = 1 << 20;
/// The most levels of lists and maps in a document.
const DEEPEST: usize = 64;
/// The most texts that may lie one within the other, as base64 in JSON in YAML.
const MOST_LAYERS: usize = 5;
/// The shortest text that is tried as base64.
const SHORTEST_BASE64: usize = 12;

/// How much of a text is secret.
pub(super) enum Verdict {
    Nothing,
    /// Only `secrets` are, and `shown` is the text with a mask for each.
    Parts {
        shown: String,
        secrets: Vec<String>,
    },
    All,
}

pub(super) fn judge(text: &str, known: &KnownSecrets) -> Verdict {
    Judge { known, layers: 0 }.text(text)
}

/// Whether a text is a list or a map in JSON or YAML.
pub fn is_document(text: &str) -> bool {
    text.len() <= LONGEST_TEXT && Document::parse(text).is_some()
}

/// The documents of a text, as one list in which every scalar is a string or null.
struct Document {
    value: Value,
    /// Where each scalar stands in the text, in bytes, and how it is written.
    places: HashMap<Path, (Range<usize>, ScalarStyle)>,
}

/// A list or a map that is being read, with the key that waits for its value.
struct Open(Value, Option<String>);

impl Open {
    /// The step to the next item. `None` in a map that waits for a key.
    fn next_step(&self) -> Option<Step> {
        match self {
            Open(Value::Array(items), _) => Some(items.len().into()),
            Open(_, key) => key.as_deref().map(Step::from),
        }
    }

    /// Adds an item. `None` if a key is repeated, since one of its values would be overlooked.
    fn add(&mut self, item: Value) -> Option<()> {
        match &mut self.0 {
            Value::Object(map) => map.insert(self.1.take()?, item).is_none().then_some(()),
            list => list.as_array_mut().map(|items| items.push(item)),
        }
    }
}

impl Document {
    /// Reads JSON as the YAML that it is. `None` for any text that is not plainly a document, such as a script.
    fn parse(text: &str) -> Option<Self> {
        if !text.trim_start().starts_with(['{', '[']) && !text.contains(": ") && !text.contains(":\n") {
            return None;
        }
        let offsets = Vec::from_iter(text.char_indices().map(|(at, _)| at).chain([text.len()]));
        let (mut open, mut places) = (vec![Open(Value::Array(Vec::new()), None)], HashMap::default());
        for event in Parser::new_from_str(text) {
            let (event, span) = event.ok()?;
            let path = Option::<Vec<_>>::from_iter(open.iter().map(Open::next_step)).map(Path);
            match (event, path) {
                (Event::Scalar(key, style, ..), None) => {
                    let is_prose = style == ScalarStyle::Plain && key.contains(' ');
                    open.last_mut()?.1 = Some((!is_prose).then_some(key)?.into());
                }
                (Event::Scalar(scalar, style, ..), Some(path)) => {
                    let is_setting =
                        style == ScalarStyle::Plain && ["null", "~", "true", "false"].contains(&&*scalar);
                    open.last_mut()?.add(if is_setting { Value::Null } else { scalar.into() })?;
                    places.insert(
                        path,
                        (*offsets.get(span.start.index())?..*offsets.get(span.end.index())?, style),
                    );
                }
                (Event::SequenceStart(..), Some(_)) => open.push(Open(Value::Array(Vec::new()), None)),
                (Event::MappingStart(..), Some(_)) => open.push(Open(Map::new().into(), None)),
                (Event::SequenceEnd | Event::MappingEnd, _) => {
                    let Open(done, _) = open.pop()?;
                    open.last_mut()?.add(done)?;
                }
                // Through an alias, a value has more than one name.
                (Event::Alias(_) | Event::SequenceStart(..) | Event::MappingStart(..), _) => return None,
                _ => {}
            }
            (open.len() <= DEEPEST).then_some(())?;
        }
        let Open(value, _) = open.pop()?;
        let roots = value.as_array()?;
        (!roots.is_empty() && roots.iter().all(|root| !root.is_string()))
            .then_some(Document { value, places })
    }

    /// The text with a mask in place of each of these scalars, which are in the order of the text.
    fn masked(&self, text: &str, secrets: &[(Path, &str)]) -> Option<String> {
        let (mut shown, mut done) = (String::new(), 0);
        for (path, _) in secrets {
            let (span, style) = self.places.get(path)?;
            let written = text.get(span.clone())?;
            let is_quoted = matches!(style, ScalarStyle::DoubleQuoted | ScalarStyle::SingleQuoted);
            shown += text.get(done..span.start + written.len() - written.trim_start().len())?;
            shown += &if is_quoted { format!("\"{MASK}\"") } else { MASK.into() };
            done = span.start + written.trim_end().len();
        }
        Some(shown + text.get(done..)?)
    }
}

/// The judge of one text, which lies within this many others.
#[derive(Clone, Copy)]
struct Judge<'a> {
    known: &'a KnownSecrets,
    layers: usize,
}

impl Judge<'_> {
    fn has_secret(self, inner: &str) -> bool {
        !matches!(Judge { layers: self.layers + 1, ..self }.text(inner), Verdict::Nothing)
    }

    fn text(self, text: &str) -> Verdict {
        if text.len() > LONGEST_TEXT || self.layers > MOST_LAYERS {
            return Verdict::All;
        }
        if let Some(document) = Document::parse(text) {
            return self.document(text, &document);
        }
        // In a script or in prose, nothing says where a secret ends, or whether it is the only one.
        let is_secret = looks_secret(text)
            || self.known.occur_in(text)
            || decoded(text).is_some_and(|inner| self.has_secret(&inner));
        if is_secret { Verdict::All } else { Verdict::Nothing }
    }

    fn document(self, text: &str, document: &Document) -> Verdict {
        let mut secrets = Vec::new();
        self.find(&Path::default(), &document.value, Secrecy::Open, &mut secrets);
        let Some(shown) = document.masked(text, &secrets) else { return Verdict::All };
        let is_in_comment =
            |line: &str| line.split_once('#').is_some_and(|(_, comment)| looks_secret(comment));
        let is_repeated = |(_, secret): &(Path, &str)| {
            let is_telling = |line: &&str| line.len() > 3 && !is_ordinary(line);
            secret.lines().map(str::trim).filter(is_telling).any(|line| shown.contains(line))
        };
        let has_comments = !text.trim_start().starts_with(['{', '[']);
        // The search for copies takes time for each secret.
        if secrets.len() > 1000
            || secrets.iter().any(is_repeated)
            || self.known.occur_in(&shown)
            || shown.split(['"', '\'']).any(has_credential)
            || (has_comments && shown.lines().any(is_in_comment))
        {
            Verdict::All
        } else if secrets.is_empty() {
            Verdict::Nothing
        } else {
            Verdict::Parts { shown, secrets: secrets.into_iter().map(|(_, secret)| secret.into()).collect() }
        }
    }

    /// Adds the secret scalars of `value`, which stands at `path`.
    fn find<'v>(self, path: &Path, value: &'v Value, secrecy: Secrecy, found: &mut Vec<(Path, &'v str)>) {
        if let Value::String(text) = value {
            let is_named = secrecy > Secrecy::Open && !is_reference(text);
            if !text.is_empty() && (is_named || self.has_secret(text)) {
                found.push((path.clone(), text));
            }
        }
        for (step, item) in items_with_steps(value) {
            let own = match &step {
                Step::Key(key) => secrecy_of_member(key, Some(value)),
                Step::Index(index) => secrecy_of_element(*index, Some(value)),
            };
            self.find(&path.child(step), item, secrecy.max(own), found);
        }
    }
}

/// The text that this one encodes in base64, with or without gzip, as cloud-init takes it.
fn decoded(text: &str) -> Option<String> {
    if text.len() < SHORTEST_BASE64 {
        return None;
    }
    let mut bytes = STANDARD_PAD_INDIFFERENT.decode(text.replace(['\n', '\r'], "")).ok()?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let packed = std::mem::take(&mut bytes);
        GzDecoder::new(&packed[..]).take(LONGEST_TEXT as u64 + 1).read_to_end(&mut bytes).ok()?;
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn shown(text: &str) -> String {
        match judge(text, &KnownSecrets::default().with(vec!["kn0wn-s3cret".into()])) {
            Verdict::Nothing => text.into(),
            Verdict::Parts { shown, .. } => shown.replace(MASK, "X"),
            Verdict::All => "ALL".into(),
        }
    }

    #[test]
    fn only_the_secret_parts_of_a_document_are_masked() {
        for (text, expected) in [
            (
                r#"[{"name":"é","env":[{"name":"DB_PASSWORD","value":"p\u0026w"}]}]"#,
                r#"[{"name":"é","env":[{"name":"DB_PASSWORD","value":"X"}]}]"#,
            ),
            ("{\n\t\"a\": \"x kn0wn-s3cret\",\n\t\"b\": 1\n}", "{\n\t\"a\": \"X\",\n\t\"b\": 1\n}"),
            ("db:\n  password: p4ss # ours\n  host: h\n", "db:\n  password: X # ours\n  host: h\n"),
            ("token: |\n  l1ne\n  tw0o\nnext: 1\n", "token: X\nnext: 1\n"),
            ("a: 1\n---\nkind: Secret\ndata:\n  b: 'c1'\n", "a: 1\n---\nkind: Secret\ndata:\n  b: \"X\"\n"),
            (r#"{"args":["--password","p1","--port","1"]}"#, r#"{"args":["--password","X","--port","1"]}"#),
        ] {
            assert_eq!(shown(text), expected);
        }
        for text in
            [r#"{"secrets":[],"tokenEnabled":true,"Action":"secretsmanager:GetSecretValue"}"#, "a: b\n"]
        {
            assert_eq!(shown(text), text);
        }
    }

    #[test]
    fn a_text_is_masked_whole_if_its_secret_could_stand_elsewhere_in_it() {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(b"#cloud-config\npassword: p").unwrap();
        for text in [
            r#"{"password":"p4ss1","password":""}"#,
            r#"{"password":"p4ss1","copy":"p4ss1"}"#,
            r#"{"kn0wn-s3cret":1}"#,
            "a: &p p4ss1\npassword: *p\n",
            "a: 1\n# password: p4ss1\n",
            "#!/bin/sh\necho a: b\nexport TOKEN=t",
            &STANDARD_PAD_INDIFFERENT.encode(r#"{"access_token":"t"}"#),
            &STANDARD_PAD_INDIFFERENT.encode("x kn0wn-s3cret"),
            &STANDARD_PAD_INDIFFERENT.encode(packed.finish().unwrap()),
            &format!("{}\"password\": 1", "[".repeat(100_000)),
        ] {
            assert_eq!(shown(text), "ALL", "{text}");
        }
    }
}
