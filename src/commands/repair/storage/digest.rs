//! A state in S3 whose digest in DynamoDB is that of other content.

use anyhow::Result;

use super::Fault;
use super::fault::choice;
use crate::backend::Digest;
use crate::base::count;
use crate::commands::recover::WayBack;
use crate::migration::StorageCheck;
use crate::model::{Consent, Rewind, RewindSource};
use crate::run::{Loaded, NamedCopy};
use crate::state::State;

const STORED: &str = "stored";

pub fn find(loaded: &Loaded) -> Result<Option<Fault>> {
    let wrong = loaded
        .handle
        .backend
        .digest()?
        .filter(|digest| *digest != Digest::of(&loaded.snapshot.as_stored().bytes));
    let because = "the state was written without its digest, as when an old version is copied back, so Terraform refuses it";
    Ok(wrong.map(|_| Fault::new(StorageCheck::WrongDigest, because.into(), "Run `terraform plan`.")))
}

/// The repair of a wrong digest. It writes the state that is to stay, since any write stores the right digest.
pub fn repair(fault: &Fault, loaded: &mut Loaded, state: &State, consent: &Consent) -> Result<Fault> {
    let (digest, copies) =
        (loaded.handle.backend.digest()?, loaded.our_copies()?.with_all(Some(state.serial)));
    let survey = copies.survey(loaded.snapshot.sha256());
    loaded.warn_once(copies.unsearched.iter().cloned().chain(survey.warnings()));
    let way = |name: &str, text: String| {
        let rewind = Rewind { is_named: true, ..Rewind::new(name.into(), RewindSource::Repair) };
        WayBack { highest_serial: survey.highest_serial, ..WayBack::new(text, rewind) }
    };
    let Some(matching) = survey.whole.iter().find(|whole| Some(&whole.digest) == digest.as_ref()) else {
        let because = format!(
            "{}. No older version was found that matches, so the stored state is kept",
            fault.because
        );
        let mut way = way("the stored state", state.text.into());
        way.doubt_choice(&copies, &survey, None);
        return Ok(Fault { way: Some(way), ..Fault::new(fault.check, because, &fault.next) });
    };
    let NamedCopy { name, text } = NamedCopy::with_id(&matching.copy.id, &copies)?;
    let about =
        |serial: u64, resources: usize| format!("serial {serial} and {}", count(resources, "resource"));
    let because = format!(
        "{}. The stored state has {}. The digest is that of {name}, with {}",
        fault.because,
        about(state.serial, state.resources.len()),
        about(matching.summary.serial, matching.summary.resources)
    );
    let description =
        format!("`{STORED}` keeps the stored state. `matching` brings back {name}, with the changes above");
    let (input, chosen) = choice(consent, description, vec![STORED.into(), "matching".into()]);
    let way = if chosen.as_deref() == Some(STORED) {
        way("the stored state", state.text.into())
    } else {
        let mut way = way(&name, text);
        way.follow(&copies.writes(loaded.snapshot.sha256()), &matching.sha256, matching.summary.serial);
        way.rewind.is_whole = true;
        way
    };
    Ok(Fault { inputs: vec![input], way: Some(way), ..Fault::new(fault.check, because, &fault.next) })
}
