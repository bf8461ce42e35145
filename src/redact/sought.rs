//! One value that the user looks for, and that must never be shown.
//!
//! The text is decoded, and not the value encoded. So it does not matter which characters an encoder has chosen to escape,
//! or how the encodings are nested.

use anyhow::{Result, bail, ensure};
use memchr::memmem::Finder;

use super::MASK;
use super::addresses::without_keys;
use super::decodings::{
    base64_runs, from_each_offset, from_hex, unpacked, without_doubled_quotes, without_json_escapes,
    without_url_escapes, without_xml_escapes,
};
use super::known_secrets::SHORTEST_TRACEABLE;
use crate::base::{distinct, invisible_end};

/// The most encodings that are taken off, one within another. The state's own JSON is the first.
const MOST_LAYERS: usize = 7;

/// A value that is looked for.
#[derive(Clone)]
pub struct SoughtValue {
    /// The value, with either kind of line break.
    spellings: Vec<String>,
    finders: Vec<Finder<'static>>,
    /// The parts between its white space, which YAML indents and folds.
    words: Vec<String>,
    /// The length of the shortest spelling. No encoding but gzip is shorter.
    shortest: usize,
}

/// Whether a text holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sighting {
    Absent,
    /// A part of the text unpacks to more than is searched.
    CannotTell,
    Found,
}

/// The best of these sightings. It goes no further than the first that finds the value.
fn best(mut sightings: impl Iterator<Item = Sighting>) -> Sighting {
    let mut best = Sighting::Absent;
    sightings.any(|sighting| {
        best = best.max(sighting);
        best == Sighting::Found
    });
    best
}

impl SoughtValue {
    /// The white space around the value is left out, since a state may have it with or without that.
    pub fn new(value: &str) -> Result<Self> {
        let value = value.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        ensure!(!value.is_empty(), "it is empty");
        if let Some(end) = invisible_end(value) {
            bail!("the value {end}, and so would hardly be found. Remove that");
        }
        let with_feeds = value.replace("\r\n", "\n");
        let spellings = distinct([value.into(), with_feeds.replace('\n', "\r\n"), with_feeds.clone()]);
        // PowerShell and Windows' answer files take base64 of UTF-16.
        let wide = Vec::from_iter(value.encode_utf16().flat_map(u16::to_le_bytes));
        let all = spellings.iter().map(String::as_bytes).chain([&wide[..]]);
        let finders = all.map(|bytes| Finder::new(bytes).into_owned()).collect();
        let words = value.split_ascii_whitespace().map(Into::into).collect();
        Ok(SoughtValue { shortest: with_feeds.len().min(wide.len()), spellings, finders, words })
    }

    pub fn has_several_lines(&self) -> bool {
        self.spellings[0].contains('\n')
    }

    /// Whether it is so short that it turns up in other text by chance.
    pub fn is_short(&self) -> bool {
        self.shortest < SHORTEST_TRACEABLE
    }

    pub fn look_in(&self, text: &[u8]) -> Sighting {
        self.in_text(text, MOST_LAYERS)
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.look_in(text.as_bytes()) == Sighting::Found
    }

    fn is_plainly_in(&self, bytes: &[u8]) -> bool {
        self.finders.iter().any(|finder| finder.find(bytes).is_some()) || self.is_respaced_in(bytes)
    }

    /// Whether the bytes have its words in order, with any white space between them.
    fn is_respaced_in(&self, mut bytes: &[u8]) -> bool {
        let [first, others @ ..] = &self.words[..] else { return false };
        if others.is_empty() {
            return false;
        }
        let finder = Finder::new(first);
        while let Some(at) = finder.find(bytes) {
            let end = others.iter().try_fold(&bytes[at + first.len()..], |rest, word| {
                rest.first().filter(|byte| byte.is_ascii_whitespace())?;
                rest.trim_ascii_start().strip_prefix(word.as_bytes())
            });
            if end.is_some() {
                return true;
            }
            bytes = &bytes[at + 1..];
        }
        false
    }

    fn in_text(&self, text: &[u8], layers: usize) -> Sighting {
        if self.is_plainly_in(text) {
            return Sighting::Found;
        }
        let Some(layers) = layers.checked_sub(1) else { return Sighting::Absent };
        let has = |byte| memchr::memchr(byte, text).is_some();
        let json = has(b'\\').then(|| without_json_escapes(text));
        let url = has(b'%').then(|| without_url_escapes(text, false));
        let may_be_query = has(b'+') && (has(b'%') || self.spellings[0].contains(' '));
        let query = may_be_query.then(|| without_url_escapes(text, true));
        let xml = has(b'&').then(|| without_xml_escapes(text));
        let quoted = (has(b'\'') && self.spellings[0].contains('\'')).then(|| without_doubled_quotes(text));
        let unescaped =
            [json, url, query, xml, quoted].into_iter().flatten().filter(|decoded| decoded != text);
        // Gzip can make a long value much shorter.
        let runs = base64_runs(text, self.shortest.min(32));
        let decoded =
            runs.iter().flat_map(|run| from_each_offset(run)).chain(from_hex(text, self.shortest.min(32)));
        best(
            unescaped
                .map(|text| self.in_text(&text, layers))
                .chain(decoded.map(|bytes| self.in_bytes(&bytes, layers))),
        )
    }

    /// Looks in what base64 or hex has given. Most of that is noise, so only its stretches of text are decoded further.
    fn in_bytes(&self, bytes: &[u8], layers: usize) -> Sighting {
        if self.is_plainly_in(bytes) {
            return Sighting::Found;
        }
        let texts =
            bytes.utf8_chunks().map(|chunk| chunk.valid()).filter(|text| text.len() >= self.shortest.min(32));
        let packed = unpacked(bytes).into_iter().map(|(plain, is_whole)| {
            self.in_text(&plain, layers).max(if is_whole { Sighting::Absent } else { Sighting::CannotTell })
        });
        best(texts.map(|text| self.in_text(text.as_bytes(), layers)).chain(packed))
    }

    /// A name, an address, a path or a message without the value, in any encoding.
    pub fn mask(&self, text: &str) -> String {
        // A mask may itself have a short value in it, and stays whole.
        let between_masks =
            |text: &str, edit: &dyn Fn(&str) -> String| Vec::from_iter(text.split(MASK).map(edit)).join(MASK);
        let holds = |text: &str| text.split(MASK).any(|part| self.is_in(part));
        let mut masked = without_keys(text, holds);
        if !holds(&masked) {
            return masked;
        }
        for spelling in &self.spellings {
            masked = between_masks(&masked, &|part| part.replace(spelling, MASK));
        }
        let by_words = |part: &str| {
            Vec::from_iter(part.split(' ').map(|word| if self.is_in(word) { MASK } else { word })).join(" ")
        };
        masked = between_masks(&masked, &by_words);
        if holds(&masked) { MASK.into() } else { masked }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use serde_json::Value;

    use super::*;
    use crate::json::go_escapes;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    }

    fn wrapped(text: &str) -> String {
        Vec::from_iter(text.as_bytes().chunks(20).map(|line| str::from_utf8(line).unwrap())).join("\n  ")
    }

    const ENCODERS: [fn(&str) -> String; 11] = [
        |text| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&#34;").replace('\n', "&#xA;"),
        |text| base16ct::upper::encode_string(text.as_bytes()),
        |text| Value::from(text).to_string(),
        |text| go_escapes(&Value::from(text).to_string()),
        |text| text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect(),
        |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
        |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string().replace("%20", "+"),
        |text| STANDARD.encode(text),
        |text| URL_SAFE_NO_PAD.encode(text),
        |text| wrapped(&STANDARD.encode(text)),
        |text| STANDARD.encode(gzip(text.as_bytes())),
    ];

    fn random(rng: &mut fastrand::Rng, alphabet: &str, lengths: std::ops::Range<usize>) -> String {
        let characters = Vec::from_iter(alphabet.chars());
        (0..rng.usize(lengths)).map(|_| characters[rng.usize(..characters.len())]).collect()
    }

    #[test]
    fn a_planted_value_is_found_under_any_encodings_at_any_offset_and_another_is_not() {
        for seed in 0..1500 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let middle = random(rng, "aZ09 &<>\"\\/%+=?~-_$\n{é🔑", 8..20);
            let [value, other] = ["Q", "R"].map(|mark| format!("p{middle}{mark}{seed}"));
            let mut text = value.clone();
            for layer in 0..=rng.usize(..4) {
                let [before, after] = [(); 2].map(|()| random(rng, "ghXYZ-_:/ .", 0..7));
                let encode = if layer == 0 { str::to_owned } else { ENCODERS[rng.usize(..ENCODERS.len())] };
                text = format!("{before}{}{after}", encode(&text));
            }
            let (stored, sought) = (ENCODERS[3](&text), SoughtValue::new(&value).unwrap());
            assert!(sought.is_in(&stored), "seed {seed}");
            assert!(!SoughtValue::new(&other).unwrap().is_in(&stored), "seed {seed}");
            let masked = sought.mask(&format!("t.a[{stored}].b in {text}"));
            assert!(!sought.is_in(&masked) && masked.contains(MASK), "seed {seed}");
        }
    }

    #[test]
    fn line_breaks_and_the_space_around_a_value_do_not_matter() {
        let sought = SoughtValue::new("\u{feff}BEGIN\r\nkey\r\nEND\r\n").unwrap();
        assert!(sought.is_in(r#""BEGIN\nkey\nEND""#) && sought.is_in("BEGIN\r\nkey\r\nEND"));
        assert!(SoughtValue::new("hunter2").unwrap().is_in(&STANDARD.encode("h\0u\0n\0t\0e\0r\x002\0")));
        assert!(SoughtValue::new(" \n").is_err() && SoughtValue::new("hunter2\u{200b}").is_err());
    }

    #[test]
    fn a_value_is_found_however_yaml_lays_it_out() {
        for (value, yaml) in [
            (
                "-----BEGIN KEY-----\nabc\n-----END KEY-----\n",
                "k: |\n  -----BEGIN KEY-----\n  abc\n  -----END KEY-----\n",
            ),
            ("correct horse battery", "k: \"correct horse\n  battery\""),
            ("two  spaces 🔑", "k: \"two\\\n  \\  spaces \\U0001F511\""),
            ("it's o''clock", "k: 'it''s o\'\'\'\'clock'"),
        ] {
            let sought = SoughtValue::new(value).unwrap();
            assert!(
                sought.is_in(&Value::from(yaml).to_string()) && sought.is_in(&STANDARD.encode(yaml)),
                "{yaml}"
            );
            assert!(!sought.is_in(&sought.mask(yaml)));
        }
        assert!(!SoughtValue::new("pass word").unwrap().is_in("password, pass the word"));
    }

    #[test]
    fn what_unpacks_beyond_the_limit_is_not_called_clean() {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        (0..17).for_each(|_| packer.write_all(&[b'.'; 1 << 20]).unwrap());
        let text = STANDARD.encode(packer.finish().unwrap());
        assert_eq!(SoughtValue::new("hunter2").unwrap().look_in(text.as_bytes()), Sighting::CannotTell);
    }

    #[test]
    fn only_the_part_that_holds_the_value_is_masked() {
        let sought = SoughtValue::new("pa${ss").unwrap();
        assert_eq!(sought.mask(r#"t.a["x-pa$${ss"].b["c"]"#), format!(r#"t.a["{MASK}"].b["c"]"#));
        assert_eq!(sought.mask("s3://b/pa${ss/x and pa%24%7Bss"), format!("s3://b/{MASK}/x and {MASK}"));
        assert_eq!(
            SoughtValue::new("value").unwrap().mask(r#"t.value["value"]"#),
            format!(r#"t.{MASK}["{MASK}"]"#)
        );
    }
}
