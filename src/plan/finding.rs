//! One thing to change in one instance.

use super::Expectation;
use crate::address::ObjectAddress;
use crate::model::{
    Diagnosis, Input, Intent, NotPatched, NotPatchedReason, Operation, Origin, Verdict, Verified,
};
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
    /// Quoted for a POSIX shell.
    pub commands: Vec<String>,
    pub inputs: Vec<Input>,
    /// `None` if it is to be patched.
    pub not_patched: Option<NotPatched>,
    pub expectations: Vec<Expectation>,
    /// Set if it concerns the instance as a whole, and not a value in it.
    pub intent: Option<Intent>,
    pub verified: Option<Verified>,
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
    pub(super) fn of_command(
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
            inputs: Vec::new(),
            not_patched: None,
            expectations: Vec::new(),
            intent: None,
            verified: None,
            secrets: secrets.clone(),
        }
    }

    pub fn masked_address(&self) -> ObjectAddress {
        self.secrets.mask_address(&self.address)
    }

    /// What the user named is taken as confirmed.
    pub fn verdict(&self) -> Verdict {
        self.diagnosis.as_ref().map_or(Verdict::Confirmed, |diagnosis| diagnosis.verdict)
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
