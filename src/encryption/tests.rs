use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::*;
use crate::hcl::Source;

const STATE: &[u8] = br#"{"version":4,"serial":7,"lineage":"l","outputs":{},"resources":[]}"#;

/// A module on disk with `TF_ENCRYPTION`, and an OpenTofu that hands over one key for any provider.
struct Module {
    folder: tempfile::TempDir,
    environment: &'static str,
    variables: Value,
    requests: AtomicUsize,
}

impl OpenTofu for Module {
    fn settings(&self) -> Settings {
        Settings::read(Some(self.folder.path()), Some(self.environment.into()))
    }

    fn variables(&self) -> Map<String, Value> {
        self.variables.as_object().cloned().unwrap_or_default()
    }

    fn hands_over_keys(&self) -> bool {
        true
    }

    fn key(&self, keys: &str, meta: &Meta) -> Result<Option<Vec<u8>>> {
        assert_eq!(self.requests.fetch_add(1, Ordering::SeqCst), 0, "a key is asked for once");
        Ok(meta.contains_key(keys).then(|| vec![7; 24]))
    }

    fn new_meta(&self, keys: &str) -> Result<Meta> {
        Ok(Meta::from([(keys.into(), "e30=".into())]))
    }

    fn encrypt(&self, _: &str) -> Result<String> {
        bail!("no OpenTofu")
    }

    fn decrypt(&self, _: &[u8]) -> Result<Vec<u8>> {
        bail!("no OpenTofu")
    }
}

fn codec_of(files: &[(&str, &str)], environment: &'static str, variables: Value) -> Codec {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Codec::new(Module { folder, environment, variables, requests: 0.into() })
}

fn in_file(body: &str) -> String {
    format!("terraform {{\nencryption {{\n{body}\n}}\n}}\n")
}

/// A key provider and a method of this name.
fn blocks(name: &str, passphrase: &str) -> String {
    format!(
        "key_provider \"pbkdf2\" \"{name}\" {{\npassphrase = {passphrase}\niterations = 200000\nhash_function = \"sha256\"\n}}\n\
         method \"aes_gcm\" \"{name}\" {{ keys = key_provider.pbkdf2.{name} }}\n"
    )
}

fn codec(passphrase: &str) -> Codec {
    let settings = in_file(&(blocks("a", passphrase) + "state { method = method.aes_gcm.a }"));
    codec_of(&[("main.tf", &settings)], "", Value::Null)
}

const PASSPHRASE: &str = "\"a passphrase that is long\"";

fn error_of<T>(result: Result<T>) -> String {
    format!("{:#}", result.err().unwrap())
}

#[test]
fn the_last_method_of_a_state_block_decides() {
    let json = |method: &str| {
        format!(r#"{{"terraform": [{{"encryption": {{"state": {{"method": "{method}"}}}}}}]}}"#)
    };
    let (aes, plain) =
        ("state { method = method.aes_gcm.m }", "state { method = method[\"unencrypted\"].m }");
    for (files, expected) in [
        (vec![in_file(aes)], Some(true)),
        (vec![in_file("state { enforced = true }")], Some(true)),
        (
            vec![in_file(
                "state {\nmethod = method.aes_gcm.m\nfallback { method = method.unencrypted.m }\n}",
            )],
            Some(true),
        ),
        (vec![in_file(aes) + "{"], Some(true)),
        (vec![in_file(plain), json("${method.aes_gcm.m}")], Some(true)),
        (vec![in_file(aes), json("${method.unencrypted.m}")], Some(false)),
        (vec![in_file(aes), json("method.unencrypted.m")], Some(false)),
        (vec![in_file(plain), in_file("state {}")], Some(false)),
        (vec![in_file("plan { method = method.aes_gcm.m }")], None),
        (vec!["resource \"a\" \"b\" {\nencryption {\nstate {}\n}\n}\n".into()], None),
    ] {
        let mut settings = Settings::default();
        for text in &files {
            settings.add_file(&Source::new("f", text), text.starts_with('{'));
        }
        assert_eq!(settings.ask_for_encryption(), expected, "{files:?}");
    }
}

#[test]
fn the_same_passphrase_opens_a_state_wherever_it_is_given() {
    let sealed = codec("\"a passphrase that is l\u{f6}ng\"").seal(STATE).unwrap();
    let target = "state { method = method.aes_gcm.a }";
    let with = |passphrase: &str| in_file(&(blocks("a", passphrase) + target));
    let declared = "variable \"p\" {\nsensitive = true\n}\nlocals { whole = \"a passphrase ${var.p}\" }\n";
    let in_json = json!({"terraform": {"encryption": {
        "key_provider": {"pbkdf2": {"a": {"passphrase": "${local.whole}"}}},
        "method": {"aes_gcm": {"a": {"keys": "${key_provider.pbkdf2.a}"}}},
        "state": {"method": "method.aes_gcm.a"},
    }}});
    let (wrong, over) =
        (with(PASSPHRASE), in_file("key_provider \"pbkdf2\" \"a\" { passphrase = local.whole }"));
    for (files, environment) in [
        (vec![("main.tf", &*with("local.whole"))], ""),
        (vec![("main.tf", &*with("\"a passphrase that is lo\u{308}ng\""))], ""),
        (vec![("main.tf.json", &*in_json.to_string())], ""),
        (vec![("main.tf", &*wrong), ("a_override.tf", &*over)], ""),
        (vec![("main.tf", &*wrong), ("main.tofu", &*with("local.whole"))], ""),
        (vec![("main.tf", &*wrong)], "key_provider \"pbkdf2\" \"a\" { passphrase = local.whole }"),
        (
            vec![("main.tf", &*wrong)],
            r#"{"key_provider": {"pbkdf2": {"a": {"passphrase": "${local.whole}"}}}}"#,
        ),
    ] {
        let files = [&files[..], &[("variables.tf", declared), ("broken.tf", "resource {")]].concat();
        let codec = codec_of(&files, environment, json!({"p": "that is l\u{f6}ng"}));
        assert_eq!(codec.open(sealed.as_bytes()).unwrap(), STATE, "{files:?} {environment}");
    }
    let unset = codec_of(&[("main.tf", &with("local.whole")), ("variables.tf", declared)], "", Value::Null);
    assert!(error_of(unset.open(sealed.as_bytes())).contains("Set TF_VAR_p"));
}

#[test]
fn an_envelope_repeats_the_stamps_and_keeps_the_key_of_the_state() {
    let first = codec(PASSPHRASE).seal(STATE).unwrap();
    let again = codec(PASSPHRASE);
    again.open_state(first.as_bytes(), true).unwrap();
    let [first, second] =
        [first, again.seal(STATE).unwrap()].map(|text| Envelope::parse(text.as_bytes()).unwrap());
    assert_eq!((second.serial, second.lineage.as_deref(), &second.meta), (Some(7), Some("l"), &first.meta));
    assert_ne!(first.data[..12], second.data[..12]);
}

#[test]
fn a_fallback_reads_and_the_first_method_writes() {
    let old = codec(PASSPHRASE).seal(STATE).unwrap();
    let target = "state {\nmethod = method.aes_gcm.b\nfallback { method = method.aes_gcm.a }\n}";
    let settings =
        in_file(&[&blocks("a", PASSPHRASE), &blocks("b", "\"another long passphrase\""), target].concat());
    for (are_own_settings, provider) in [(true, "key_provider.pbkdf2.b"), (false, "key_provider.pbkdf2.a")] {
        let both = codec_of(&[("main.tf", &settings)], "", Value::Null);
        assert_eq!(both.open_state(old.as_bytes(), are_own_settings).unwrap(), STATE);
        let new = Envelope::parse(both.seal(STATE).unwrap().as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(new.meta.keys()), [provider]);
    }
}

#[test]
fn any_other_key_comes_from_opentofu_once() {
    let settings = in_file(
        "key_provider \"aws_kms\" \"k\" { region = \"r\" }\n\
         method \"aes_gcm\" \"m\" {\nkeys = key_provider.aws_kms.k\naad = [1, 2]\n}\nstate { method = method.aes_gcm.m }",
    );
    let kms = |settings: &str| codec_of(&[("main.tf", settings)], "", Value::Null);
    let codec = kms(&settings);
    let sealed = codec.seal(STATE).unwrap();
    assert_eq!(codec.open(sealed.as_bytes()).unwrap(), STATE);
    assert!(
        error_of(kms(&settings.replace("[1, 2]", "[1]")).open(sealed.as_bytes()))
            .contains("does not open it")
    );
    assert!(!codec.needs_cli() && kms(&settings.replace("aes_gcm", "external")).needs_cli());
}

#[test]
fn what_keeps_a_state_closed_is_named() {
    let sealed = codec(PASSPHRASE).seal(STATE).unwrap();
    let meta = |recipe: Value| {
        let mut envelope = Envelope::parse(sealed.as_bytes()).unwrap();
        envelope.meta.values_mut().for_each(|meta| *meta = STANDARD.encode(recipe.to_string()));
        envelope.into_text().unwrap()
    };
    let recipe = |iterations: u64, length: u64| {
        meta(
            json!({"salt": "AAAA", "iterations": iterations, "hash_function": "sha256", "key_length": length}),
        )
    };
    for (passphrase, stored, message) in [
        ("\"another long passphrase\"", sealed.clone(), "the passphrase of key_provider.pbkdf2.a is wrong"),
        (PASSPHRASE, sealed.replace("pbkdf2.a", "pbkdf2.z"), "its key is from key_provider.pbkdf2.z"),
        (PASSPHRASE, sealed.replace("\"v0\"", "\"v1\""), "is not v0"),
        (PASSPHRASE, recipe(4_000_000_000, 32), "more iterations than the limit"),
        (PASSPHRASE, recipe(1, 1 << 40), "more bytes than the limit"),
        (PASSPHRASE, recipe(0, 32), "is incomplete"),
        (PASSPHRASE, recipe(1, 5), "the key has 5 bytes"),
    ] {
        let error = codec(passphrase).open(stored.as_bytes()).unwrap_err();
        assert!(error.is::<NoKey>() && error.to_string().contains(message), "{error}");
    }
    assert!(error_of(codec("\"short\"").prepare()).contains("shorter than the 16 characters"));
    let enforced = "method \"unencrypted\" \"p\" {}\nstate {\nenforced = true\nmethod = method.aes_gcm.a\n}";
    let settings = in_file(&(blocks("a", PASSPHRASE) + enforced));
    let loosened = "state {\nenforced = false\nfallback { method = method.unencrypted.p }\n}";
    assert!(
        error_of(codec_of(&[("main.tf", &settings)], loosened, Value::Null).prepare()).contains("forbids")
    );
}

#[test]
fn any_bytes_come_back_exactly_and_no_changed_ones_are_opened() {
    let (codec, mut random) = (codec(PASSPHRASE), fastrand::Rng::with_seed(25));
    for _ in 0..300 {
        let plain = Vec::from_iter((0..random.usize(..200)).map(|_| random.u8(..)));
        let sealed = codec.seal(&plain).unwrap();
        assert!(is_encrypted(sealed.as_bytes()));
        assert_eq!(codec.open(sealed.as_bytes()).unwrap(), plain);
        let mut envelope = Envelope::parse(sealed.as_bytes()).unwrap();
        let at = random.usize(..envelope.data.len());
        if random.bool() {
            envelope.data[at] ^= 1 << random.u8(..8)
        } else {
            envelope.data.truncate(at)
        }
        assert!(codec.open(envelope.into_text().unwrap().as_bytes()).is_err());
    }
}
