//! The planner of `restore --from`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::restore::loading_warning;
use crate::address::AddressPattern;
use crate::backend::{StateArg, StateHandle};
use crate::base::{count, distinct, some_of};
use crate::model::Operation;
use crate::plan::{
    Difference, DifferenceAction, MaskedPaths, Proposal, Restoration, RestoreSource, bring_back, compare,
};
use crate::redact::KnownSecrets;
use crate::run::{Loaded, NamedCopy, Planner};
use crate::state::{Patch, Remains, State, StateError};

/// The planner that puts any copy of a state back, or some of its resources.
pub struct CopyPlanner<'a> {
    /// A file, a URL, or the id of a copy.
    pub from: &'a Path,
    pub targets: Vec<AddressPattern>,
    pub allows_other_lineage: bool,
    pub force: bool,
}

impl Planner for CopyPlanner<'_> {
    fn operation(&self) -> Operation {
        Operation::Restore
    }

    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let Loaded { handle, snapshot, options, .. } = *loaded;
        let current_text = State::decode(&snapshot.bytes);
        let current = current_text.as_ref().map_or(Err(StateError::Empty), |text| State::parse(text));
        let (serial, lineage) = match &current {
            Ok(state) => (Some(state.serial), state.lineage.as_deref().map(str::to_owned)),
            Err(error) if !error.is_damage() && !self.force => {
                bail!("{error}. To replace it all the same, give --force")
            }
            Err(_) => {
                let Remains { serial, lineage, .. } = Remains::of(&snapshot.bytes);
                (serial, lineage)
            }
        };
        let (current, mut copies) = (current.ok(), options.copies(handle, serial)?);
        loaded.warnings.append(&mut copies.warnings);
        let NamedCopy { name, text } = if NamedCopy::is_place(self.from) {
            let mut source = options.one_state(&StateArg::to(self.from))?;
            let read = options.read_state(&mut source)?;
            ensure!(
                !source.is_encrypted || handle.backend.provenance().is_pulled,
                "the copy is encrypted, and would be stored here in the clear. Name this state's working directory, with --via-cli"
            );
            NamedCopy::of(source.location, &read.bytes)?
        } else {
            let id = self.from.to_string_lossy();
            copies.check_usable(&id)?;
            NamedCopy::with_id(&id, &copies)?
        };
        let (copy, survey) = (State::parse(&text)?, copies.survey());
        *loaded.secrets =
            current.iter().fold(KnownSecrets::of(&copy), |all, state| all.and(&KnownSecrets::of(state)));
        // Terraform makes an empty state, with a new lineage, in place of one that was deleted.
        let is_blank = current.as_ref().is_some_and(|state| state.resources.is_empty() && state.serial <= 1);
        let known = match lineage.filter(|_| !is_blank) {
            Some(own) => vec![Some(own)],
            None => survey.iter().map(|(_, summary)| summary.lineage.clone()).collect(),
        };
        ensure!(
            self.allows_other_lineage
                || known.is_empty()
                || known.iter().any(|own| own.as_deref() == copy.lineage.as_deref()),
            "{name} has another lineage, so it is a copy of another state. To use it all the same, give --other-lineage"
        );
        let text = match &current {
            _ if self.targets.is_empty() => text.clone(),
            Some(current) => bring_back(current, &copy, &self.targets)?,
            None => bail!(
                "--target keeps the rest of the state, which cannot be read. Restore all of it, or run `tfstate-fix doctor`"
            ),
        };
        let restored = State::parse(&text)?;
        let differences = compare(current.as_ref(), &restored, &MaskedPaths::default())?;
        let is_needless = |current: &State| {
            current.has_content_of(&restored) || (!self.targets.is_empty() && differences.is_empty())
        };
        if current.as_ref().is_some_and(is_needless) {
            return Ok(Proposal::default());
        }
        let warnings = Vec::from_iter(
            [forgotten(&differences), moved_away(loaded, &differences), loading_warning(&restored)]
                .into_iter()
                .flatten(),
        );
        let seen = copies.highest_serial(&survey).max(copy.serial).max(serial.unwrap_or(0));
        let serial_before = current.map(|current| current.serial);
        drop(restored);
        handle.backend.accept_wrong_digest();
        Ok(Proposal {
            patch: Patch::replacing(serial_before, text, next_serial(handle, serial_before, seen)?)?,
            restoration: Some(Restoration { backup: name, source: RestoreSource::Copy, differences }),
            warnings,
            ..Proposal::default()
        })
    }
}

/// A serial above the state's `current` one, and above any that was `seen`. `state push` takes only the very next.
pub(super) fn next_serial(handle: &StateHandle, current: Option<u64>, seen: u64) -> Result<u64> {
    let provenance = handle.backend.provenance();
    let last = match current {
        Some(current) if provenance.is_pulled => current,
        _ => seen.max(current.max(provenance.serial).unwrap_or(0)),
    };
    last.checked_add(1).context("the serial cannot be raised any further")
}

/// The managed objects that these differences remove, or replace with others.
pub(super) fn removed(differences: &[Difference]) -> Vec<String> {
    let gone = differences
        .iter()
        .filter(|difference| difference.action == DifferenceAction::Remove || difference.is_replaced);
    let gone =
        gone.flat_map(|difference| &difference.address).filter(|address| !address.instance.resource.is_data);
    gone.map(ToString::to_string).collect()
}

fn forgotten(differences: &[Difference]) -> Option<String> {
    let gone = Some(removed(differences)).filter(|gone| !gone.is_empty())?;
    Some(format!(
        "Terraform will forget {}, and the real ones stay. They are now at {}. To bring back only some resources, give --target",
        count(gone.len(), "object"),
        some_of(gone)
    ))
}

/// The warning if what comes back may be what was moved to another state.
fn moved_away(loaded: &Loaded, differences: &[Difference]) -> Option<String> {
    differences.iter().find(|difference| difference.action == DifferenceAction::Add)?;
    let writes =
        loaded.options.history(loaded.handle).ok()?.standing_writes(loaded.snapshot.sha256()).ok()?;
    let states = distinct(
        writes.into_iter().filter_map(|entry| entry.record.transfer).flat_map(|transfer| transfer.to),
    );
    (!states.is_empty()).then(|| {
        format!(
            "resources were moved from here to {}. Any of those that come back will be in both states",
            some_of(states)
        )
    })
}
