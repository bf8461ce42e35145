//! The planner of `restore`.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use crate::base::distinct;
use crate::evidence::identifier_of;
use crate::history::{ChosenBackup, Entry, JournalTransfer, Safety};
use crate::model::Operation;
use crate::plan::{Proposal, Restoration, RestoreSource, differences};
use crate::redact::KnownSecrets;
use crate::run::{Loaded, Planner};
use crate::state::{Patch, State, StateError, loading};

/// The planner that puts a backup's content back, under a serial that Terraform takes for newer.
pub struct RestorePlanner<'a> {
    /// A backup's id or number. `None` for the latest.
    pub backup: Option<&'a str>,
    pub force: bool,
}

impl Planner for RestorePlanner<'_> {
    fn operation(&self) -> Operation {
        Operation::Restore
    }

    /// The proposal is empty if the state has the backup's content already.
    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let Loaded { handle, snapshot, options, .. } = *loaded;
        let mut chosen = options.history(handle)?.choose(self.backup, snapshot)?;
        loaded.warnings.append(&mut chosen.warnings);
        let id = chosen.entry().id.clone();
        ensure!(
            !chosen.entry().pulled || handle.takes_pulled_copies(),
            "backup {id} is a pulled copy, in the clear, so it goes back through the CLI: name the working \
             directory, with --via-cli"
        );
        let unusable = || {
            format!(
                "{} is of a file that was not a state; choose another with --backup, or any copy that `history --all` lists with --from",
                chosen.location()
            )
        };
        let mut text = State::decode(&chosen.read()?).ok().with_context(unusable)?.into_owned();
        let current_text = State::decode(&snapshot.bytes);
        let current = current_text.as_ref().map_or(Err(StateError::Empty), |text| State::parse(text));
        // The move created this state, so the way back leads to one with nothing in it.
        if let (true, Some(_), Ok(current)) = (text.is_empty(), &chosen.entry().record.transfer, &current) {
            text = State::blank(Some(current), current.lineage.as_deref().unwrap_or_default());
        }
        let backup = State::parse(&text).ok().with_context(unusable)?;
        if let Ok(current) = &current
            && current.has_content_of(&backup)
        {
            return Ok(Proposal::default());
        }

        let Safety { last_serial, objection } =
            chosen.safety(&backup, &current, &snapshot.bytes, handle.file());
        let (danger, doubt) = one_sided(&chosen, current.as_ref().ok(), &backup);
        loaded.warnings.extend(doubt);
        if let Some(objection) = danger.or(objection) {
            ensure!(
                self.force,
                "{objection}. To restore all the same, after a look at what changes, give --force"
            );
            loaded.warnings.push(format!("restoring although {objection}"));
        } else if current.is_err() {
            loaded.warnings.push(
                "the state is missing, empty or torn; whatever was written after the backup is lost".into(),
            );
        }
        let serial = super::copy::next_serial(handle, None, last_serial)?;
        if let Some(Entry { id, .. }) = chosen.unknown_write() {
            loaded.warnings.push(format!(
                "write {id} was made by a newer tfstate-fix. If it changed other states too, they stay as \
                 they are"
            ));
        }
        let current = current.ok();
        *loaded.secrets =
            current.iter().fold(KnownSecrets::of(&backup), |all, state| all.and(&KnownSecrets::of(state)));
        let differences = differences(current.as_ref(), &backup, chosen.masked_paths().as_ref())?;
        let warning = loading_warning(&backup);
        options.check_writable(handle)?;

        let serial_before = current.map(|current| current.serial);
        drop(backup);
        Ok(Proposal {
            patch: Patch::replacing(serial_before, text, serial)?,
            restoration: Some(Restoration { backup: id, source: RestoreSource::Backup, differences }),
            warnings: Vec::from_iter(warning),
            ..Proposal::default()
        })
    }
}

/// Only a warning: going back undoes a repair too, if that is what the user wants.
pub(super) fn loading_warning(restored: &State) -> Option<String> {
    let (address, problem) =
        loading::of_state(restored).into_iter().find(|(_, problem)| problem.stops_loading)?;
    Some(format!("Terraform cannot load this backup. In {address}, {}", problem.message))
}

/// What it means to undo only this state's side of a move: the objection if resources would be in no state, and a
/// warning if they would be in two.
fn one_sided(
    chosen: &ChosenBackup,
    current: Option<&State>,
    backup: &State,
) -> (Option<String>, Option<String>) {
    let Some(current) =
        current.filter(|_| chosen.transfers().chain(chosen.undone_transfers()).next().is_some())
    else {
        return (None, None);
    };
    let [now, then] = [current, backup].map(|state| {
        HashSet::<_>::from_iter(
            state.instances().map(|(_, stored)| (stored.address(), identifier_of(stored))),
        )
    });
    let mut taken = JournalTransfer::default();
    for transfer in chosen.transfers() {
        taken.from.extend_from_slice(&transfer.from);
        taken.way_back.extend_from_slice(&transfer.way_back);
    }
    let danger = (!taken.from.is_empty() && !now.is_subset(&then)).then(|| {
        let way_back = taken
            .undo()
            .map_or("the commands under `way_back` in `tfstate-fix history --format json`".into(), |undo| {
                format!("`{undo}`")
            });
        format!(
            "resources were moved here from {} after that backup. Unless they are there again, restoring \
             this state would lose them. To move them back, run {way_back}, and check in the preview that \
             nothing else goes with them",
            distinct(taken.from.clone()).join(", ")
        )
    });
    let doubt = chosen.transfers().find(|transfer| !transfer.to.is_empty() && !then.is_subset(&now)).map(
        |transfer| {
            format!(
                "the resources that were moved to {} come back, and stay in that state too until you remove \
                 them there",
                transfer.to.join(", ")
            )
        },
    );
    let again = chosen
        .undone_transfers()
        .find(|transfer| !transfer.to.is_empty() && !now.is_subset(&then))
        .map(|transfer| {
            format!(
                "this forgets the resources that were moved to {} and then restored here. They are lost \
                 unless that state still has them",
                transfer.to.join(", ")
            )
        });
    (danger.or(again), doubt)
}
