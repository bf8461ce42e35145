//! A workspace that refuses every write, because the lineage that it has on record is not that of its state.
//!
//! The API does not show the record. So the fault is named where an apply could not save, and repaired on the user's word.

use super::Fault;
use crate::commands::Request;
use crate::commands::recover::WayBack;
use crate::commands::repair::DOCTOR;
use crate::migration::StorageCheck;
use crate::model::{
    Consent, Finding, NotPatched, NotPatchedReason, Objection, ObjectionKind, Rewind, RewindSource,
};
use crate::run::Loaded;
use crate::state::State;

const CHECK: StorageCheck = StorageCheck::WrongLineage;

fn objection() -> Objection {
    let reason = "a write that the workspace refuses as a conflict is sent again with force. The server then skips its \
                  own checks, and records the lineage of this state";
    Objection::new(ObjectionKind::ForcedWrite, reason)
}

/// The objection that any repair must have in order to be forced, if the user has agreed to that.
pub fn agreed_force(loaded: &Loaded, consent: &Consent) -> Option<Objection> {
    let objection = objection();
    (loaded.handle.backend.records_lineage() && consent.agreed.contains(&objection.name()))
        .then_some(objection)
}

/// The fault, if the user says that the workspace has it.
pub fn find(loaded: &Loaded, consent: &Consent) -> Option<Fault> {
    let is_named = loaded.handle.backend.records_lineage() && consent.migrations.contains(&CHECK.about().id);
    if !is_named && agreed_force(loaded, consent).is_none() {
        return None;
    }
    // Our own writes announce the right lineage.
    let sha256 = loaded.snapshot.sha256();
    let writes = loaded.history().and_then(|history| history.standing_writes(sha256)).unwrap_or_default();
    if writes.last().is_some_and(|write| write.after_sha256 == sha256) {
        return None;
    }
    let because = "you have named this fault, and the API does not show the record. The repair stores the same state \
                   again, under the next serial";
    Some(Fault::new(CHECK, because.into(), "Run `terraform plan`. The next apply should save its state."))
}

pub fn repair(fault: &Fault, state: &State) -> Fault {
    let rewind = Rewind { is_named: true, ..Rewind::new("the stored state".into(), RewindSource::Repair) };
    let way = WayBack { objections: vec![objection()], ..WayBack::new(state.text.into(), rewind) };
    Fault { way: Some(way), ..Fault::new(CHECK, fault.because.clone(), &fault.next) }
}

/// The finding that names this as a possible cause of the finding `errored`, with the command that repairs both.
pub fn possible_cause(loaded: &Loaded, errored: &Finding, consent: &Consent) -> Finding {
    let because =
        "an apply could not save its state. This is one cause of that, and the API does not show the record";
    let next = "If the apply failed with \"409 Conflict\", or with an error about the lineage, use this command. It takes \
                in errored.tfstate, and forces the write only if the workspace refuses it.";
    let consent = consent.agreeing_to([errored.name(), objection().name()]);
    let request = Request::of(DOCTOR).with_switch("fix", true).with_consent(&consent, loaded.secrets);
    let commands = vec![super::by_run(request, loaded)];
    let mut finding = Fault { commands, ..Fault::new(CHECK, because.into(), next) }.finding(loaded.secrets);
    finding.leave(NotPatched::new(
        NotPatchedReason::Advice,
        "only the apply's error tells whether this is the cause",
    ));
    finding
}
