//! One thing to change in one instance.

use super::{
    Diagnosis, Expectation, Input, Intent, NotPatched, NotPatchedReason, Operation, Origin, Proof, Verdict,
    Verified,
};
use crate::address::{InstanceAddress, ObjectAddress};
use crate::json::Path;
use crate::redact::{Change, KnownSecrets};

/// A fault that a migration found, or an edit that the user named.
///
/// Its addresses may have secret keys, and its expectations hold real values, so it is never shown as it is.
pub struct Finding {
    pub origin: Origin,
    pub summary: String,
    pub address: ObjectAddress,
    /// The line at which the instance starts in the state.
    pub line: usize,
    pub declaration: Option<Declaration>,
    pub diagnosis: Option<Diagnosis>,
    pub changes: Vec<Change>,
    pub next: String,
    /// The commands of the next step, quoted for the user's shell.
    pub commands: Vec<String>,
    /// The block with which the configuration can do the same as the patch.
    pub block: Option<String>,
    /// The commands that would patch it, if it waits for the user's consent or choice.
    pub consents: Vec<String>,
    pub inputs: Vec<Input>,
    /// Why the finding is left. `None` if it is to be patched.
    pub not_patched: Option<NotPatched>,
    pub expectations: Vec<Expectation>,
    /// What becomes of the instance, if the finding concerns it as a whole and not a value in it.
    pub intent: Option<Intent>,
    pub verified: Option<Verified>,
    /// For a finding of a forecast, the migrations that mend it.
    pub mended_by: Vec<String>,
    /// What tells the secret keys in its addresses.
    pub secrets: KnownSecrets,
}

/// Where the configuration declares a resource.
#[derive(Clone)]
pub struct Declaration {
    pub file: String,
    pub line: usize,
}

impl Finding {
    /// A change that the user named. The rest is for the caller to fill in.
    pub fn of_command(
        operation: Operation,
        summary: String,
        address: ObjectAddress,
        secrets: &KnownSecrets,
    ) -> Self {
        Finding {
            origin: Origin::Command(operation),
            summary: secrets.mask_keys(&summary),
            address,
            line: 1,
            declaration: None,
            diagnosis: None,
            changes: Vec::new(),
            next: String::new(),
            commands: Vec::new(),
            block: None,
            consents: Vec::new(),
            inputs: Vec::new(),
            not_patched: None,
            expectations: Vec::new(),
            intent: None,
            verified: None,
            mended_by: Vec::new(),
            secrets: secrets.clone(),
        }
    }

    pub fn masked_address(&self) -> ObjectAddress {
        self.secrets.mask_address(&self.address)
    }

    /// The name of the output that it is about, if it is about one.
    pub fn output(&self) -> Option<&str> {
        self.address.instance.resource.output()
    }

    /// What names it in `--agree`.
    pub fn name(&self) -> String {
        format!("{}:{}", self.origin.name(), self.address.instance)
    }

    /// The moves that it makes within its state.
    pub fn moves(&self) -> Vec<(&InstanceAddress, &InstanceAddress)> {
        self.intent.as_ref().map(|intent| intent.moves(&self.address.instance)).unwrap_or_default()
    }

    /// Whether it is about this instance, about its whole resource, or moves something to it.
    pub fn concerns(&self, address: &InstanceAddress) -> bool {
        let is_changed = |change: &Change| {
            let changed = &change.address.as_ref().unwrap_or(&self.address).instance;
            let is_of_resource = change.path.is_field("provider") || change.path.is_field("type");
            changed == address || (changed.resource == address.resource && is_of_resource)
        };
        self.address.instance == *address
            || self.changes.iter().any(is_changed)
            || self.moves().iter().any(|(from, to)| *from == address || *to == address)
    }

    /// Whether it changes what a provider reads: an attribute, or the version of their schema.
    pub fn changes_values(&self) -> bool {
        let is_read = |path: &Path| path.in_fields().is_none() || *path == Path::field("schema_version");
        self.expectations.iter().any(|expectation| is_read(&expectation.path))
    }

    /// The verdict of its diagnosis. What the user named counts as confirmed.
    pub fn verdict(&self) -> Verdict {
        self.diagnosis.as_ref().map_or(Verdict::Confirmed, |diagnosis| diagnosis.verdict)
    }

    pub fn moves_secret(&self) -> bool {
        self.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.moves_secret)
    }

    /// Whether no flag and no answer for many findings covers it.
    pub fn needs_agreement(&self) -> bool {
        self.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.moves_secret || diagnosis.only_when_agreed)
    }

    pub fn proof(&self) -> Proof {
        self.diagnosis.as_ref().map_or(Proof::NotEnough, |diagnosis| diagnosis.proof)
    }

    /// Keeps it from being patched. The first reason stands.
    pub fn leave(&mut self, reason: NotPatched) {
        self.not_patched
            .get_or_insert(NotPatched { detail: self.secrets.mask_keys(&reason.detail), ..reason });
    }

    pub fn is_left_as(&self, reason: NotPatchedReason) -> bool {
        self.not_patched.as_ref().is_some_and(|left| left.reason == reason)
    }

    /// Whether its edits are in the patch. In a plan that is saved, one may be planned and still wait for an input.
    pub fn is_in_patch(&self) -> bool {
        self.not_patched.is_none() && self.inputs.iter().all(|input| input.supplied)
    }
}
