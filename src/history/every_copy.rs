//! Going through every copy of a state, for a search that must miss none.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};

use super::copies::{file_copy, terraform_backups};
use super::{Copies, CopyKind, Entry, EntryStatus, ErroredFile, StateCopy, written_id};
use crate::backend::{Snapshot, VersionKind, VersionList, is_kept_copy};
use crate::base::Limit;

/// One copy, with what was seen in it or why it cannot be read.
pub struct SeenCopy<R> {
    pub copy: StateCopy,
    pub seen: Result<R, String>,
}

/// What was seen in the copies of one state.
pub struct EveryCopy<R> {
    pub copies: Vec<SeenCopy<R>>,
    /// Why there may be more copies.
    pub gaps: Vec<String>,
    /// The paths or URLs of the files that are among the copies.
    pub files: Vec<String>,
}

impl Copies<'_> {
    /// Gives `look` each copy and its name, with one or two in memory at a time. Versions with equal bytes are fetched once.
    ///
    /// `present` has what was seen in the state itself, with its bytes, if it could be read.
    pub fn look_at_each<R: Clone>(
        &self,
        present: Option<(&R, &Snapshot)>,
        serial: Option<u64>,
        mut look: impl FnMut(&Snapshot, &str) -> R,
    ) -> EveryCopy<R> {
        let mut all = EveryCopy { copies: Vec::new(), gaps: self.unsearched.clone(), files: Vec::new() };
        let mut by_content = HashMap::new();
        by_content.extend(present.map(|(seen, snapshot)| (snapshot.sha256().to_owned(), seen.clone())));
        let mut look = |read: &Snapshot, id: &str| {
            by_content.entry(read.sha256().into()).or_insert_with(|| look(read, id)).clone()
        };
        match self.handle.backend.list_versions(serial, None) {
            Ok(list) => {
                self.look_at_versions(list, (present.map(|(seen, _)| seen), serial), &mut look, &mut all)
            }
            Err(error) => all.gaps.push(format!("the backend's older versions cannot be listed: {error:#}")),
        }
        // A failed listing is among the gaps already.
        self.look_at_ours(self.history.files().unwrap_or_default(), &mut look, &mut all);
        for copy in self.files_of_terraform() {
            all.files.push(copy.id.clone());
            all.add(copy.clone(), self.read_listed(&copy).map(|read| look(&read, &copy.id)));
        }
        all
    }

    /// A copy that a listing has shown.
    pub(super) fn read_listed(&self, copy: &StateCopy) -> Result<Snapshot> {
        self.read(copy)?.context("it is listed, but the backend does not give it")
    }

    fn look_at_versions<R: Clone>(
        &self,
        list: VersionList,
        (present, serial): (Option<&R>, Option<u64>),
        look: &mut impl FnMut(&Snapshot, &str) -> R,
        all: &mut EveryCopy<R>,
    ) {
        all.gaps.extend(list.gap);
        let mut by_checksum = HashMap::<String, Result<R, String>>::new();
        for version in list.versions {
            if !version.is_older(serial) {
                if version.kind == VersionKind::Present {
                    by_checksum.extend(version.checksum.zip(present.cloned().map(Ok)));
                }
                continue;
            }
            let copy = StateCopy { id: version.id, kind: CopyKind::Version, time: version.time };
            let seen = match version.checksum.as_ref().and_then(|checksum| by_checksum.get(checksum)) {
                Some(known) => known.clone(),
                // A version without a time is only a serial that is tried, and most serials are never stored.
                None if copy.time.is_none() => match self.read(&copy).transpose() {
                    Some(read) => with_reason(read.map(|read| look(&read, &copy.id))),
                    None => continue,
                },
                None => with_reason(self.read_listed(&copy).map(|read| look(&read, &copy.id))),
            };
            by_checksum.extend(version.checksum.map(|checksum| (checksum, seen.clone())));
            all.copies.push(SeenCopy { copy, seen });
        }
    }

    /// Looks at the backups among `files`, and at what each write left. Another state's entries lie here too.
    fn look_at_ours<R>(
        &self,
        mut files: HashSet<String>,
        look: &mut impl FnMut(&Snapshot, &str) -> R,
        all: &mut EveryCopy<R>,
    ) {
        files.retain(|name| is_kept_copy(name));
        all.files.extend(files.iter().map(|name| self.history.storage.describe(name)));
        let copy = |entry: &Entry, id, kind| StateCopy { id, kind, time: Some(entry.time) };
        for entry in self.entries.iter().rev().chain(self.others.iter().rev()) {
            if !files.remove(&entry.backup_name()) {
                continue;
            }
            let backup = self.history.read_backup(entry);
            if let Ok(backup) = &backup
                && files.remove(&entry.patch_name())
            {
                let written = self.history.read_written(entry, &backup.bytes);
                let time = (entry.status == EntryStatus::Written).then_some(entry.time);
                let copy = StateCopy { time, ..copy(entry, written_id(entry), CopyKind::Written) };
                all.add(copy, written.map(|bytes| look(&bytes.into(), &entry.id)));
            }
            all.add(
                copy(entry, entry.id.clone(), CopyKind::Backup),
                backup.map(|read| look(&read, &entry.id)),
            );
        }
        // No entry explains these, as after a crash.
        let mut rest = Vec::from_iter(files);
        rest.sort();
        for name in rest {
            let read = self
                .history
                .storage
                .read(&name, Limit::STATE)
                .and_then(|bytes| self.handle.decode(bytes.into()));
            let copy =
                StateCopy { id: self.history.storage.describe(&name), kind: CopyKind::Backup, time: None };
            all.add(copy, read.map(|read| look(&read, &name)));
        }
    }

    /// The files that Terraform has left, also those from before the state went to a remote backend.
    fn files_of_terraform(&self) -> Vec<StateCopy> {
        let handle = self.handle;
        let is_default = handle.workdir.iter().any(|workdir| workdir.workspace == "default");
        let former = if is_default { handle.unused_file.as_deref() } else { None };
        let mut files = Vec::from_iter(handle.file().into_iter().chain(former).flat_map(terraform_backups));
        files.extend(
            former.filter(|file| file.is_file()).map(|file| file_copy(file, CopyKind::TerraformBackup)),
        );
        files.extend(ErroredFile::of(handle).map(|file| file_copy(&file.path, CopyKind::Errored)));
        files.sort_by(|a, b| a.id.cmp(&b.id));
        files
    }
}

impl<R> EveryCopy<R> {
    fn add(&mut self, copy: StateCopy, seen: Result<R>) {
        self.copies.push(SeenCopy { copy, seen: with_reason(seen) });
    }
}

fn with_reason<R>(result: Result<R>) -> Result<R, String> {
    result.map_err(|error| format!("{error:#}"))
}
