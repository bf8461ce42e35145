//! A state in S3 whose digest in DynamoDB is that of other content.

use anyhow::Result;

use super::{Fault, changes_between, choice};
use crate::backend::Digest;
use crate::base::count;
use crate::migration::StorageCheck;
use crate::plan::Inputs;
use crate::redact::KnownSecrets;
use crate::run::{Loaded, NamedCopy};
use crate::state::State;

const STORED: &str = "stored";

pub fn find(loaded: &Loaded) -> Result<Option<Fault>> {
    let wrong =
        loaded.handle.backend.digest()?.filter(|digest| *digest != Digest::of(&loaded.snapshot.bytes));
    let because = "the state was written without its digest, as when an old version is copied back, so Terraform refuses it";
    Ok(wrong.map(|_| Fault::new(StorageCheck::WrongDigest, because.into(), "Run `terraform plan`.")))
}

/// Any write stores the right digest, so the repair is to write the state that is to stay.
pub fn repair(fault: &Fault, loaded: &mut Loaded, state: &State, inputs: &Inputs) -> Result<Fault> {
    let (digest, copies) =
        (loaded.handle.backend.digest()?, loaded.options.copies(loaded.handle, Some(state.serial))?);
    let seen = copies.highest_serial(&copies.survey());
    let matching = copies.find(|bytes| Some(Digest::of(bytes)) == digest);
    let Some(NamedCopy { name, text }) =
        matching.and_then(|(copy, bytes)| NamedCopy::of(copy.id.clone(), &bytes).ok())
    else {
        let unread = String::from_iter(copies.warnings.iter().map(|warning| format!(" ({warning})")));
        let because = format!(
            "{}. No older version was found that matches{unread}, so the stored state is kept",
            fault.because
        );
        return Ok(Fault {
            repair: Some((state.text.into(), seen)),
            ..Fault::new(fault.check, because, &fault.next)
        });
    };
    let copy = State::parse(&text)?;
    *loaded.secrets = loaded.secrets.and(&KnownSecrets::of(&copy));
    let about =
        |state: &State| format!("serial {} and {}", state.serial, count(state.resources.len(), "resource"));
    let because = format!(
        "{}. The stored state has {}. The digest is that of {name}, with {}",
        fault.because,
        about(state),
        about(&copy)
    );
    let description =
        format!("`{STORED}` keeps the stored state. `matching` brings back {name}, with the changes above");
    let (input, chosen) = choice(inputs, description, vec![STORED.into(), "matching".into()]);
    let keeps_stored = chosen.as_deref() == Some(STORED);
    Ok(Fault {
        changes: if keeps_stored { Vec::new() } else { changes_between(state, &copy)? },
        inputs: vec![input],
        repair: chosen.map(|_| (if keeps_stored { state.text } else { &text }.into(), seen)),
        ..Fault::new(fault.check, because, &fault.next)
    })
}
