//! What a storage check finds, and the finding that shows it.

use std::path::Path;

use crate::address::ObjectAddress;
use crate::backend::location_of;
use crate::base::remove_command;
use crate::commands::recover::WayBack;
use crate::commands::repair::DOCTOR;
use crate::migration::StorageCheck;
use crate::model::{
    Consent, Diagnosis, Effect, Finding, Input, KEEP, NotPatched, NotPatchedReason, Origin, Proof, Verdict,
};
use crate::redact::KnownSecrets;
use crate::sys;

/// Something that is wrong with a state's storage.
pub struct Fault {
    pub check: StorageCheck,
    pub because: String,
    pub next: String,
    pub commands: Vec<String>,
    /// What the user must choose before there is a repair.
    pub inputs: Vec<Input>,
    /// The values of `keep` that the user may give, and need not.
    pub optional_choices: Vec<String>,
    /// The repair. While a choice is open, it is only shown.
    pub way: Option<WayBack>,
    pub errored_sha256: Option<String>,
    /// The verdict, which is confirmed only if there is just one right repair.
    pub verdict: Verdict,
}

impl Fault {
    pub fn new(check: StorageCheck, because: String, next: impl ToString) -> Self {
        Fault {
            check,
            because,
            next: next.to_string(),
            commands: Vec::new(),
            inputs: Vec::new(),
            optional_choices: Vec::new(),
            way: None,
            errored_sha256: None,
            verdict: Verdict::Suspected,
        }
    }

    /// Whether no patch helps.
    pub fn is_advice(&self) -> bool {
        self.check.about().effect == Effect::Advice
    }

    pub fn finding(&self, secrets: &KnownSecrets) -> Finding {
        let about = self.check.about();
        let differences = self.way.iter().flat_map(|way| &way.rewind.differences);
        Finding {
            origin: Origin::Migration(about.into()),
            diagnosis: Some(Diagnosis {
                verdict: self.verdict,
                only_when_named: false,
                only_when_agreed: false,
                moves_secret: false,
                is_conversion: false,
                because: secrets.mask_keys(&self.because),
                effect: about.effect,
                proof: Proof::NotEnough,
            }),
            next: secrets.mask_keys(&self.next),
            commands: self.commands.clone(),
            inputs: self.inputs.clone(),
            changes: differences.flat_map(|difference| difference.as_changes(secrets)).collect(),
            not_patched: self
                .is_advice()
                .then(|| NotPatched::new(NotPatchedReason::Advice, "no patch helps")),
            ..Finding::of_command(DOCTOR, about.summary.clone(), ObjectAddress::default(), secrets)
        }
    }
}

/// The choice between copies, and what the user has chosen.
pub fn choice(consent: &Consent, description: String, choices: Vec<String>) -> (Input, Option<String>) {
    let chosen = consent.kept_of(&choices);
    let supplied = chosen.is_some();
    (Input { name: KEEP.into(), supplied, description, choices, ..Input::default() }, chosen)
}

/// The command that deletes a file.
pub fn removal(file: &Path) -> String {
    remove_command(&location_of(&sys::from_start(file)))
}
