//! All the code that exists only to read what earlier releases stored. None of it can go: a backup must restore years
//! later, a reviewed plan may wait through an upgrade, and a move that one release began must be finished by the next.
//!
//! - A saved plan becomes one of the present format when it is read.
//! - A journal entry stays as it was stored, since `history --format json` shows it so. Each field that it may lack has
//!   a function here, except the `directory` of a move, without which its way back is only printed with no directory.
//! - Version 0.1 reached HCP Terraform through the CLI, and 0.2 did so for Terragrunt and for encrypted states. The checksums
//!   that they stored fit only a pulled state.

mod saved_plan;

use std::path::Path;

use anyhow::Result;
pub use saved_plan::read_saved_plan;

use super::owner::{Owner, Shelf};
use super::{BackupPlace, Entry, Patched, Record, SavedPlan, UnfinishedMove};
use crate::backend::{StateArg, StateHandle};
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::terraform::is_unit;

/// Adds the masked addresses that version 0.1 did not store. The entry's backup tells which keys are secret.
pub(super) fn mask_addresses(entry: &mut Entry, read_backup: impl FnOnce(&Entry) -> Result<Vec<u8>>) {
    let is_unmasked = |patch: &Patched| patch.masked_address.is_none() && patch.address.contains("[\"");
    let of_backup = || {
        let bytes = read_backup(entry).ok()?;
        Some(KnownSecrets::of(&State::parse(&State::decode(&bytes).ok()?).ok()?))
    };
    let secrets = if entry.record.patches.iter().any(is_unmasked) { of_backup() } else { None };
    let (is_known, secrets) = (secrets.is_some(), secrets.unwrap_or_default());
    for patch in &mut entry.record.patches {
        // Once the backup is deleted, any key may be a secret.
        patch.masked_address.get_or_insert_with(|| match patch.address.split_once("[\"") {
            Some((start, _)) if !is_known => format!("{start}[…]"),
            _ => secrets.mask_keys(&patch.address),
        });
        patch.paths = patch.paths.iter().map(|path| secrets.mask_keys(path)).collect();
    }
}

/// The copy that a restore of version 0.2.0 put back, in place of the `back_before` that it did not store.
pub(super) fn back_before(entry: &Entry) -> Option<&String> {
    let Record { restored, restored_from, .. } = &entry.record;
    if entry.owner.is_some() { None } else { restored.as_ref().or(restored_from.as_ref()) }
}

/// The test for an entry of version 0.2.0, which named no owner: true if nothing speaks against `owner`.
pub(super) fn presumed_of(owner: &Owner, entries: &[&Entry]) -> impl Fn(&Entry) -> bool + use<> {
    let is_like_first =
        |entry: &&Entry| entry.owner.is_none() && entry.record.lineage == entries[0].record.lineage;
    let is_only_one = owner.lineage.is_none() && entries.iter().all(is_like_first);
    let shelf = owner.shelf;
    move |entry| {
        // The first versions of the state format have no lineage.
        let is_plausible = is_only_one || shelf == Shelf::Beside || entry.record.lineage.is_none();
        entry.owner.is_none() && shelf != Shelf::Bucket && is_plausible
    }
}

/// The folder in which version 0.2.0 filed a state. It counted paths from the current directory even in a bucket.
pub(super) fn folder(owner: &Owner, location: &str, origin: &Path) -> Result<String> {
    Owner { shelf: Shelf::Directory, ..owner.clone() }.folder(location, origin)
}

/// Whether a run in a bucket may have been started here. Version 0.2.0 did not store where, so any of its runs may.
pub(super) fn may_be_from(started_in: Option<String>, here: Option<String>) -> bool {
    started_in.is_none() || started_in == here
}

/// The other states of the moves of version 0.2.0, which stored no `peers`, but only how its run named them.
pub fn peers(entries: &[Entry], unfinished: &[UnfinishedMove]) -> Vec<StateArg> {
    let records = entries.iter().map(|entry| &entry.record).filter(|record| record.peers.is_empty());
    let finished =
        records.flat_map(|record| &record.transfer).flat_map(|moved| moved.from.iter().chain(&moved.to));
    let begun = unfinished.iter().filter(|record| record.peers.is_empty());
    finished.chain(begun.flat_map(|record| [&record.from, &record.to])).map(StateArg::to).collect()
}

/// The run that began a move of version 0.2.0, which noted that only in the journal.
pub fn first_run<'e>(record: &UnfinishedMove, writes: impl IntoIterator<Item = &'e Entry>) -> Option<String> {
    let is_its_write = |entry: &&Entry| {
        entry.time >= record.time
            && entry.record.transfer.iter().any(|moved| moved.requests.contains(&record.request))
    };
    writes.into_iter().find(is_its_write)?.record.audit.run.clone()
}

/// The folders in whose `.tfstate-fix` version 0.2.0 kept the backups of a remote state or of a Terragrunt unit: its working
/// directory, or the current one if it was named by its URL.
pub(super) fn homes<'h>(place: &BackupPlace, handle: &'h StateHandle) -> Vec<&'h Path> {
    let is_moved =
        place.is_user_folder_for(handle) || (place.dir.is_none() && handle.directory_identity.is_some());
    let workdir = handle.workdir.as_ref().map(|workdir| workdir.folder.as_path());
    if is_moved { workdir.into_iter().chain([Path::new(".")]).collect() } else { Vec::new() }
}

/// Reaches a state of a saved plan through the CLI, if the version that saved the plan did.
pub fn route_as_saved(handle: &mut StateHandle, plan: &SavedPlan) {
    let is_of_unit = handle.workdir.as_ref().is_some_and(|workdir| is_unit(&workdir.folder));
    let was_pulled = match plan.tool_version.as_str() {
        "0.1.0" if handle.directory_identity.is_some() => true,
        "0.1.0" | "0.2.0" => is_of_unit || handle.own_settings_ask() == Some(true),
        _ => false,
    };
    if was_pulled {
        handle.use_former_route();
    }
}
