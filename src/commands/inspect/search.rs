//! The search for secrets, or for one value, in states and in their copies.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};

use super::list::targets_in;
use super::logic::Places;
use super::{LaterSecrets, Place, Viewer, Wanted, for_each_state};
use crate::address::AddressPattern;
use crate::backend::{BackendError, Snapshot, StateHandle, is_kept_copy, location_of, or_empty};
use crate::base::{ERRORED_FILE, PATCH_ENDING, decode_damaged, quoted};
use crate::history::{Copies, EveryCopy, SeenCopy, StateCopy};
use crate::redact::{KnownSecrets, unpacked};
use crate::run::{Pipeline, RunOptions, StateRun, TargetMatch};
use crate::state::{State, starts_like_a_state};
use crate::sys;

/// One search through any number of states.
pub struct Search {
    pub wanted: Wanted,
    /// Each target, and whether any state has been seen to have it.
    targets: (Vec<AddressPattern>, Vec<AtomicBool>),
    pub takes_copies: bool,
    later: LaterSecrets,
}

/// What a search has found in one state and its copies. Nothing in it shows a secret.
#[derive(Default)]
pub struct SearchedState {
    pub location: String,
    /// The state itself comes first.
    pub copies: Vec<SearchedCopy>,
    /// What could not be searched: the id of the copy, if the reason is about one, and the reason.
    pub unsearched: Vec<(Option<String>, String)>,
    pub warnings: Vec<String>,
    /// The paths or URLs of its backups.
    files: Vec<String>,
}

/// The places in a state or in one of its copies.
pub struct SearchedCopy {
    /// `None` for the state itself.
    pub copy: Option<StateCopy>,
    pub places: Vec<Arc<Place>>,
}

/// What one content has shown. Most places are in every version of a state, so the versions share them.
#[derive(Clone, Default)]
struct Seen {
    places: Vec<Arc<Place>>,
    unsearched: Vec<String>,
    is_foreign: bool,
}

impl SearchedState {
    fn add(&mut self, copy: Option<StateCopy>, seen: Result<Seen, String>) {
        let id = copy.as_ref().map(|copy| copy.id.clone());
        let reasons =
            seen.as_ref().map_or_else(|reason| vec![reason.clone()], |seen| seen.unsearched.clone());
        self.unsearched.extend(reasons.into_iter().map(|reason| (id.clone(), reason)));
        self.copies.extend(seen.ok().map(|seen| SearchedCopy { copy, places: seen.places }));
    }
}

impl Search {
    pub fn new(
        wanted: Wanted,
        targets: Vec<AddressPattern>,
        takes_copies: bool,
        later: LaterSecrets,
    ) -> Self {
        let flags = targets.iter().map(|_| AtomicBool::new(false)).collect();
        Search { wanted, targets: (targets, flags), takes_copies, later }
    }

    /// Searches the states. Other kinds of files below a prefix are left out of the result.
    pub fn run(&self, pipeline: &Pipeline, states: Vec<StateRun>) -> Vec<SearchedState> {
        let search = |states: Vec<StateRun>| {
            let has_failed = |state: &SearchedState| !state.unsearched.is_empty();
            let all = for_each_state(
                pipeline,
                states,
                |handle| self.in_state(pipeline.options, handle),
                has_failed,
            );
            Vec::from_iter(all.into_iter().map(|(location, result)| {
                let failed = |error| SearchedState {
                    unsearched: vec![(None, format!("{error:#}"))],
                    ..Default::default()
                };
                SearchedState { location, ..result.unwrap_or_else(failed) }
            }))
        };
        // A backup that a search has found may turn out to be that of one of the states, which also has its key.
        let (mut backups, states): (Vec<_>, Vec<_>) =
            states.into_iter().partition(|state| state.handle.as_ref().is_some_and(is_backup));
        let mut all = search(states);
        let known = HashSet::<String>::from_iter(
            all.iter_mut().flat_map(|state| std::mem::take(&mut state.files)).map(real_name),
        );
        backups.retain(|backup| !backup.handle.iter().any(|handle| known.contains(&file_or_url(handle))));
        all.extend(search(backups));
        all.retain(|state| {
            !state.copies.is_empty() || !state.unsearched.is_empty() || !state.warnings.is_empty()
        });
        for state in &mut all {
            self.mask(state);
        }
        all
    }

    /// Fails on a target that no state has, so that a mistyped one does not read as a clean state.
    pub fn check_targets(&self) -> Result<()> {
        let (targets, flags) = &self.targets;
        let absent = targets.iter().zip(flags).find(|(_, is_present)| !is_present.load(Ordering::Relaxed));
        let Some((target, _)) = absent else { return Ok(()) };
        let shown = self.wanted.mask(&KnownSecrets::default().mask_keys(&target.text));
        bail!("--target {} matches nothing in what was searched", quoted(&shown))
    }

    fn mask(&self, state: &mut SearchedState) {
        let ids = state.copies.iter_mut().filter_map(|each| Some(&mut each.copy.as_mut()?.id));
        let unsearched = state.unsearched.iter_mut().flat_map(|(id, reason)| id.iter_mut().chain([reason]));
        for text in ids.chain(unsearched).chain([&mut state.location]) {
            *text = self.wanted.mask(text);
        }
    }

    fn in_state(&self, options: &RunOptions, handle: &mut StateHandle) -> Result<SearchedState> {
        let mut searched = SearchedState::default();
        searched.unsearched.extend(handle.search_gap.clone().map(|gap| (None, gap)));
        if handle.may_be_foreign {
            let start = handle.backend.peek()?;
            let may_have_been_state = start.is_empty() && self.takes_copies;
            if !starts_like_a_state(&start) && !may_have_been_state {
                return Ok(searched);
            }
        }
        let read = options.read_state(handle);
        let is_missing =
            read.as_ref().is_err_and(|error| matches!(error.downcast_ref(), Some(BackendError::Missing)));
        // A directory may never have been applied, but a file or a URL without any trace is mistyped.
        let may_be_missing = self.takes_copies || handle.workdir.is_some();
        let read = if may_be_missing { or_empty(read) } else { read };
        // The error starts with the location.
        let read =
            read.map_err(|error| Vec::from_iter(error.chain().skip(1).map(ToString::to_string)).join(": "));
        let handle = &*handle;
        searched.warnings = options.warnings_about(handle);
        searched.warnings.retain(|warning| Some(warning) != handle.search_gap.as_ref());
        let mut shared = HashSet::new();
        let mut look = |read: &Snapshot, name: &str, later: &LaterSecrets| {
            self.look(options, handle, (read, name), later, &mut shared)
        };
        let present =
            read.as_ref().map(|read| look(read, &handle.location, &self.later)).map_err(String::clone);
        if !is_missing || !may_be_missing {
            searched.add(None, present.clone());
        } else if !self.takes_copies {
            searched.warnings.push(format!(
                "{}. If it was deleted, --all-copies searches what is left",
                BackendError::Missing
            ));
        }
        if !self.takes_copies {
            return Ok(searched);
        }
        let text = read.as_ref().ok().and_then(|read| State::decode(&read.bytes).ok());
        let state = text.as_ref().and_then(|text| State::parse(text).ok());
        let (serial, lineage) = state.as_ref().map(|state| (state.serial, state.lineage.as_deref())).unzip();
        let every = options.history(handle).map(|history| {
            let copies = Copies::ours(handle, history.of_lineage(lineage.flatten()));
            let later = LaterSecrets::of(state.as_ref(), &copies);
            let present = present.as_ref().ok().zip(read.as_ref().ok());
            copies.look_at_each(present, serial, |read, name| look(read, name, &later))
        });
        let EveryCopy { copies, gaps, files } = every.unwrap_or_else(|error| EveryCopy {
            gaps: vec![format!("its copies cannot be listed: {error:#}")],
            copies: Vec::new(),
            files: Vec::new(),
        });
        let is_other_file = |copy: &SeenCopy<Seen>| copy.seen.as_ref().is_ok_and(|seen| seen.is_foreign);
        if handle.may_be_foreign
            && state.is_none()
            && read.is_ok()
            && gaps.is_empty()
            && copies.iter().all(is_other_file)
        {
            searched.copies.clear();
            return Ok(searched);
        }
        if is_missing && copies.is_empty() && !handle.is_listed {
            ensure!(handle.workdir.is_some(), BackendError::Missing);
            searched.warnings.push(format!("{}, and no copy of it was found", BackendError::Missing));
        }
        for SeenCopy { copy, seen } in copies {
            searched.add(Some(copy), seen);
        }
        searched.unsearched.extend(gaps.into_iter().map(|gap| (None, gap)));
        Ok(SearchedState { files, ..searched })
    }

    /// Searches the bytes of a state or of a copy, which has this name.
    fn look(
        &self,
        options: &RunOptions,
        handle: &StateHandle,
        (read, name): (&Snapshot, &str),
        later: &LaterSecrets,
        shared: &mut HashSet<Arc<Place>>,
    ) -> Seen {
        let (targets, flags) = &self.targets;
        let plain = if read.bytes.starts_with(b"\x1f\x8b") { unpacked(&read.bytes) } else { None };
        let bytes = match &plain {
            Some((_, false)) => {
                let reason = "it unpacks to more than is searched. Unpack it, and name that file";
                return Seen { unsearched: vec![reason.into()], ..Seen::default() };
            }
            Some((plain, true)) if !plain.is_empty() => plain,
            _ => &read.bytes,
        };
        let in_state = || {
            let text = State::decode(bytes)?;
            let state = State::parse(&text)?;
            for (found, flag) in targets_in(&state, targets).iter().zip(flags) {
                flag.fetch_or(matches!(found, TargetMatch::Present), Ordering::Relaxed);
            }
            let evidence = options.evidence.without_terraform(handle)?;
            anyhow::Ok(self.wanted.places(&state, targets, || Viewer::new(&state, evidence, later)))
        };
        let in_text = |error: anyhow::Error| {
            let mut places = self.wanted.places_in_text(&decode_damaged(bytes));
            let is_patch = [name, &handle.location].iter().any(|name| name.ends_with(PATCH_ENDING));
            // The new text of one of our writes is no state, and is not damaged.
            if is_patch && matches!(self.wanted, Wanted::Secrets) {
                let reason = "it is the new text of one of our writes, which can be judged only with its state. Name \
                              that state, and this place with --backup-dir";
                places.unsearched.push(reason.into());
            } else if !is_patch {
                places.unsearched.push(format!("{error:#}"));
            }
            places
        };
        let is_empty = bytes.trim_ascii().is_empty();
        let Places { found, unsearched } =
            if is_empty { Places::default() } else { in_state().unwrap_or_else(in_text) };
        let share = |place: Place| {
            let place = shared.get(&place).cloned().unwrap_or_else(|| Arc::new(place));
            shared.insert(place.clone());
            place
        };
        let is_foreign = !starts_like_a_state(&bytes[..bytes.len().min(4096)]);
        Seen { places: found.into_iter().map(share).collect(), unsearched, is_foreign }
    }
}

fn is_backup(handle: &StateHandle) -> bool {
    let is_former_state = handle.workdir.is_none() && handle.unused_file.is_some();
    is_former_state || is_kept_copy(&handle.location) || handle.location.ends_with(ERRORED_FILE)
}

/// The name that a state would have as the copy of another.
fn file_or_url(handle: &StateHandle) -> String {
    handle.file().map_or(handle.location.clone(), location_of)
}

/// The one spelling of a file's path. A URL stays as it is.
fn real_name(name: String) -> String {
    sys::real_path(Path::new(&name)).map_or(name, |file| location_of(&file))
}
