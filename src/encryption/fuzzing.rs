//! What the fuzz target for envelopes runs.

use super::key::Key;
use super::pbkdf2::Recipe;
use super::{Envelope, is_encrypted};

pub fn read_every_way(bytes: &[u8]) {
    _ = is_encrypted(bytes);
    let Ok(envelope) = Envelope::parse(bytes) else { return };
    for recipe in envelope.meta.values().filter_map(|meta| Recipe::parse(meta).ok()) {
        // The real number of iterations would leave no time for other inputs.
        _ = Recipe { iterations: recipe.iterations.min(2), ..recipe }.key(b"passphrase");
    }
    let key = Key::new(envelope.meta.clone(), &[7; 32], &[]).expect("the key has 32 bytes");
    assert!(key.open(&envelope).is_none());
    let sealed = Envelope::parse(key.seal(bytes).expect("any bytes are sealed").as_bytes())
        .expect("our envelope is read");
    assert_eq!((key.open(&sealed).as_deref(), &sealed.meta), (Some(bytes), &envelope.meta));
    let written = Envelope::parse(bytes).and_then(Envelope::into_text).expect("what is read is written");
    assert_eq!(Envelope::parse(written.as_bytes()).ok(), Some(envelope));
}
