//! The commands: what each proposes for a state. A folder's `logic/` touches no disk, clock or terminal.

pub mod doctor;
pub mod edit;
pub mod inspect;
mod neighbours;
pub mod recover;
pub mod refactor;
pub mod repair;
mod request;
pub mod saved_plan;
#[cfg(test)]
mod testing;
pub mod upgrade;

use anyhow::{Context, Result, ensure};
use edit::{ADOPT, EDIT, EditProposer, SET, UNSET};
use recover::{RESTORE, UNDO};
use refactor::{
    ActionProposer, AdoptProposer, IMPORT, MV, REIMPORT, REPLACE_PROVIDER, RM, RUN, TAINT, UNTAINT,
};
use repair::{APPLY, DOCTOR};
pub use request::Request;
pub use saved_plan::{ReplayProposer, Replayable, save_plan};

use crate::history::SavedRequest;
use crate::model::Operation;

/// What makes the proposer of an editing command from its request.
type Build = fn(&Request) -> Result<Box<dyn Replayable>>;

/// Every command that edits what the user names, with the flags that its request may have.
const EDITS: &[(Operation, &[&str], Build)] = &[
    (SET, &["json", "create", "sensitive", "expect"], EditProposer::boxed),
    (UNSET, &["json", "sensitive", "expect"], EditProposer::boxed),
    (ADOPT, &[], AdoptProposer::boxed),
    (MV, &["key", "retype", "provider"], ActionProposer::boxed),
    (RM, &["deposed"], ActionProposer::boxed),
    (TAINT, &[], ActionProposer::boxed),
    (UNTAINT, &[], ActionProposer::boxed),
    (REPLACE_PROVIDER, &["target"], ActionProposer::boxed),
    (IMPORT, &[], ActionProposer::boxed),
    (REIMPORT, &["no-keep"], ActionProposer::boxed),
    (RUN, &[], ActionProposer::boxed),
];

const TOO_NEW: &str = "this release cannot apply, so it needs a newer tfstate-fix";

/// Every operation that this release writes to a journal.
pub fn operations() -> Vec<Operation> {
    EDITS.iter().map(|(operation, ..)| *operation).chain([APPLY, DOCTOR, EDIT, RESTORE, UNDO]).collect()
}

/// The proposer that carries out an edit.
pub fn proposer_of(request: &Request) -> Result<Box<dyn Replayable>> {
    let edit = EDITS.iter().find(|(operation, ..)| *operation == request.operation);
    edit.ok_or_else(|| request.misfit()).and_then(|(.., build)| build(request))
}

/// The request of a saved plan. Fails if any part of it is not known, so that no plan is applied by halves.
pub fn request_of(SavedRequest { command, arguments, flags }: &SavedRequest) -> Result<Request> {
    let edits = EDITS.iter().map(|(operation, flags, _)| (*operation, *flags));
    let found = edits.chain([(APPLY, &["target"][..])]).find(|(operation, _)| operation.name == command);
    let (operation, known) = found.with_context(|| format!("it is of a command that {TOO_NEW}"))?;
    let is_known = |flag: &String| {
        let name = flag.strip_prefix("--").and_then(|rest| rest.split('=').next());
        name.is_some_and(|name| known.contains(&name))
    };
    ensure!(flags.iter().all(is_known), "it has a flag that {TOO_NEW}");
    Ok(Request::new(operation, arguments).with_words(flags.clone()))
}
