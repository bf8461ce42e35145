//! Looking for addresses in every copy of a state.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::Sources;
use crate::address::InstanceAddress;
use crate::backend::{Snapshot, location_of};
use crate::base::{Limit, distinct};
use crate::commands::DOCTOR;
use crate::history::{Copies, CopyKind, Entry, Patched, standing};
use crate::migration::DoctorCheck;
use crate::state::{Excerpt, State};
use crate::sys;

/// The most copies that are read, and the most bytes of them. A new resource is in none, and would have them all read.
const MOST_COPIES: usize = 100;
const MOST_BYTES: usize = 512 << 20;

/// An entry that a copy has, and the state has not.
#[derive(Clone)]
pub struct OlderEntry {
    pub excerpt: Excerpt,
    /// The name of the copy.
    copy: String,
    serial: u64,
    pub time: Option<Timestamp>,
    /// Whether the copy was never this state: it is `errored.tfstate`, or a file beside a remote backend.
    is_stray: bool,
    pub is_of_other_lineage: bool,
    pub departure: Departure,
}

/// How an entry has left the state, by the journal.
#[derive(Clone)]
pub enum Departure {
    /// No write of ours took it out.
    Unknown,
    /// A command took it out, as this clause tells.
    Removal(String),
    /// It went to these states.
    Move(String),
    /// `doctor` forgot or moved it, with the user's consent.
    Repair,
    /// `doctor` forgot it because it kept the plan from ending, and not because the object was gone.
    Blocking,
}

impl OlderEntry {
    /// What is higher for the better one of two entries at an address. An older copy may have the id that a newer has lost.
    fn rank(&self) -> (bool, bool, bool, u64) {
        (self.excerpt.id.is_some(), !self.is_of_other_lineage, !self.is_stray, self.serial)
    }

    /// Where the entry was found, and when it left.
    pub fn sentence(&self) -> String {
        let OlderEntry { copy, serial, .. } = self;
        let time = self.time.map(|time| format!(" of {time:.0}")).unwrap_or_default();
        match &self.departure {
            _ if self.is_stray => format!("The file {copy}{time} has it."),
            Departure::Removal(how) => format!("The copy {copy} has it, and {how}."),
            _ => {
                format!("It left the state after serial {serial}. The last copy that has it is {copy}{time}.")
            }
        }
    }
}

/// One copy that is to be searched.
struct Searched {
    name: String,
    time: Option<Timestamp>,
    is_version: bool,
    is_errored: bool,
    is_stray: bool,
    content: Result<Snapshot>,
}

impl<'a> Sources<'a> {
    fn copies(&self) -> Option<&Copies<'a>> {
        let (lineage, serial) = self.stored;
        let history = || self.options.history(self.handle).ok();
        let copies = || Some(Copies::ours(self.handle, history()?.of_lineage(lineage)).with_all(serial));
        self.read.copies.get_or_init(copies).as_ref()
    }

    /// Our last write that names an address, if that has not been taken back.
    fn last_write_at(&self, address: &InstanceAddress) -> Option<&Entry> {
        let address = address.to_string();
        let names_it = |entry: &&Entry| entry.record.patches.iter().any(|patch| patch.address == address);
        standing(&self.copies()?.entries).into_iter().rfind(names_it)
    }

    pub fn was_moved_away(&self, address: &InstanceAddress) -> bool {
        self.last_write_at(address)
            .and_then(|entry| entry.record.transfer.as_ref())
            .is_some_and(|transfer| !transfer.to.is_empty())
    }

    /// How an entry has left that the copy with this serial still had.
    fn departure(&self, address: &InstanceAddress, serial: u64) -> Departure {
        let is_later = |entry: &&Entry| entry.record.before_serial == Some(serial);
        let Some(Entry { record, who, time, .. }) = self.last_write_at(address).filter(is_later) else {
            return Departure::Unknown;
        };
        let is_blocking = |patch: &Patched| {
            patch.address == address.to_string()
                && patch
                    .migration
                    .as_ref()
                    .is_some_and(|check| check.id == DoctorCheck::BlockingEntry.about().id)
        };
        match &record.transfer {
            Some(transfer) if !transfer.to.is_empty() => Departure::Move(transfer.to.join(" or ")),
            _ if record.patches.iter().any(is_blocking) => Departure::Blocking,
            _ if record.operation == DOCTOR.name => Departure::Repair,
            _ => Departure::Removal(format!(
                "{who} took it out with `tfstate-fix {}` at {time:.0}",
                record.operation
            )),
        }
    }

    /// The local state, and its backup, in a directory whose backend is remote. They are those of the default workspace.
    fn files_beside(&self) -> impl Iterator<Item = Searched> {
        let is_default = self.handle.workdir.as_ref().is_some_and(|workdir| workdir.workspace == "default");
        let file = self.handle.unused_file.iter().filter(move |_| is_default);
        let files = file.flat_map(|file| [file.clone(), file.with_added_extension("backup")]);
        let read = |path: &Path| self.handle.decode(sys::read(path, Limit::STATE)?.into());
        files.filter(|path| path.is_file()).map(move |path| Searched {
            name: location_of(&path),
            time: path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.try_into().ok()),
            is_version: false,
            is_errored: false,
            is_stray: true,
            content: read(&path),
        })
    }

    /// The newest entry at each address that any copy has, and what could not be searched.
    pub fn older_entries(
        &self,
        addresses: &[InstanceAddress],
    ) -> Result<(BTreeMap<InstanceAddress, OlderEntry>, Vec<String>)> {
        let known = &mut *self.read.older.borrow_mut();
        let mut wanted =
            HashSet::<_>::from_iter(addresses.iter().filter(|address| !known.contains_key(address)).cloned());
        known.extend(wanted.iter().map(|address| (address.clone(), None)));
        let mut unsearched = self.read.unsearched.borrow_mut();
        let (mut room, mut first_unread) = ((MOST_COPIES, MOST_BYTES), None);
        let stored = self.copies().into_iter().flat_map(Copies::contents).map_while(|(copy, content)| {
            let size = content.as_ref().map_or(0, |content| content.bytes.len());
            let left = room.0.checked_sub(1).zip(room.1.checked_sub(size));
            first_unread = left.is_none().then_some(&copy.id);
            room = left?;
            let is_errored = copy.kind == CopyKind::Errored;
            Some(Searched {
                name: copy.id.clone(),
                time: copy.time,
                is_version: copy.kind == CopyKind::Version,
                is_errored,
                is_stray: is_errored,
                content,
            })
        });
        let mut all = stored.chain(self.files_beside());
        while !wanted.is_empty()
            && let Some(copy) = all.next()
        {
            for (address, old) in self.search(&copy, &wanted, &mut unsearched) {
                // The time of a file says little, so only the backend's own order, or the serial, shows that none is newer.
                let is_last = copy.is_version || self.stored.1.is_some_and(|serial| old.serial + 1 == serial);
                if old.excerpt.id.is_some() && !old.is_of_other_lineage && !old.is_stray && is_last {
                    wanted.remove(&address);
                }
                let slot = known.entry(address).or_default();
                if slot.as_ref().is_none_or(|best| old.rank() > best.rank()) {
                    *slot = Some(old);
                }
            }
        }
        drop(all);
        unsearched.extend(
            first_unread.map(|id| format!("whether {id}, or an older copy, has what the plan creates")),
        );
        let problems = self.copies().into_iter().flat_map(|copies| &copies.unsearched);
        unsearched.extend(
            problems.map(|why| format!("whether an older copy has what the plan creates, since {why}")),
        );
        let found = addresses.iter().filter_map(|address| Some((address.clone(), known[address].clone()?)));
        Ok((found.collect(), distinct(unsearched.iter().cloned())))
    }

    fn search(
        &self,
        copy: &Searched,
        wanted: &HashSet<InstanceAddress>,
        unsearched: &mut Vec<String>,
    ) -> Vec<(InstanceAddress, OlderEntry)> {
        let content = copy.content.as_ref().inspect_err(|error| {
            unsearched.push(format!(
                "whether {} has what the plan creates, since it cannot be read: {error:#}",
                copy.name
            ))
        });
        // What is no state has no entry.
        let Some(text) = content.ok().and_then(|content| State::decode(&content.bytes).ok()) else {
            return Vec::new();
        };
        let Ok(state) = State::parse(&text) else { return Vec::new() };
        let is_of_other_lineage = state.lineage.as_deref() != self.stored.0;
        // Such a file may be that of another workspace.
        if copy.is_errored && (is_of_other_lineage || self.leaves_errored) {
            return Vec::new();
        }
        let entries = state.instances().map(|(_, entry)| entry);
        let entries =
            entries.filter(|entry| entry.deposed().is_none() && wanted.contains(&entry.address().instance));
        let older = entries.filter_map(|entry| {
            let address = entry.address().instance;
            let old = OlderEntry {
                excerpt: Excerpt::of(entry).ok()?,
                copy: copy.name.clone(),
                serial: state.serial,
                time: copy.time,
                is_stray: copy.is_stray,
                is_of_other_lineage,
                departure: self.departure(&address, state.serial),
            };
            Some((address, old))
        });
        older.collect()
    }
}
