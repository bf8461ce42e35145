//! Under what a state's history is filed, and which of the entries there are that state's.
//!
//! A folder is named after the place of its state. Unless that is a URL, or the folder lies beside the state's file, another
//! state can come to have the same place: in another clone, on another machine, or after `init` with another backend. So each
//! entry also names its owner and its lineage.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Entry;
use crate::backend::{Identity, backend_of};
use crate::base::{name_of, portable, portable_text, sha256};
use crate::sys::{self, git};

/// Where the backups of a state lie, as far as that decides who else may use its folder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shelf {
    /// In the `.tfstate-fix` beside the state.
    Beside,
    Directory,
    Bucket,
}

/// The state to which a history belongs.
#[derive(Clone, PartialEq)]
pub(super) struct Owner {
    pub identity: Identity,
    pub shelf: Shelf,
    /// The state's lineage, or `None` if the state has not been read or is lost.
    pub lineage: Option<String>,
}

/// A folder as every checkout of its project names it. Outside a repository that has an origin, its whole path.
pub(super) fn project_path(folder: &Path) -> String {
    let Some((name, root)) = git::project(folder) else { return portable_text(folder) };
    format!("{name}:{}", portable_text(folder.strip_prefix(root).unwrap_or(folder)))
}

impl Owner {
    /// The name of the folder for the state's entries. Paths are counted from `origin`.
    pub fn folder(&self, location: &str, origin: &Path) -> Result<String> {
        let route = |path: &PathBuf| {
            // No path leads from a bucket to a disk.
            if self.shelf == Shelf::Bucket {
                return project_path(path).into_bytes();
            }
            // Relative, so that a project keeps its history when it is moved or checked out elsewhere.
            let route = pathdiff::diff_paths(path, origin).unwrap_or_else(|| path.to_owned());
            portable(&route).into_os_string().into_encoded_bytes()
        };
        let (name, path, rest): (_, Option<&PathBuf>, _) = match &self.identity {
            Identity::File(file) => (name_of(file), Some(file), String::new()),
            Identity::Workspace(folder, name) => (name.clone(), Some(folder), format!("\0{name}")),
            Identity::Url(url) => {
                let is_odd = |c: char| !c.is_ascii_alphanumeric() && c != '.';
                (name_of(Path::new(location)).replace(is_odd, "-"), None, url.clone())
            }
            Identity::Stream(_) => bail!("a state from a pipe has no backups"),
        };
        let name: String = name.trim_start_matches('.').chars().take(40).collect();
        let place = [path.map(route).unwrap_or_default(), rest.into_bytes()].concat();
        Ok(format!("{name}-{}", &sha256(&place)[..12]))
    }

    /// What an entry stores as its owner. It is a checksum, since a path or a setting need not be for others to see.
    pub fn mark(&self) -> String {
        let who = sys::who();
        let machine = who.rsplit('@').next().unwrap_or_default();
        let place = match &self.identity {
            Identity::File(file) => format!("{machine}\0{}", portable_text(file)),
            Identity::Workspace(folder, name) => {
                let backend = backend_of(folder).map(|backend| (backend.kind, backend.config.as_flags("")));
                let (kind, settings) = backend.unwrap_or_default();
                // Each checkout of a project reaches the same remote state.
                let machine = if git::project(folder).is_some() { "" } else { machine };
                format!("{machine}\0{}\0{name}\0{kind}\0{}", project_path(folder), settings.join("\0"))
            }
            Identity::Url(_) | Identity::Stream(_) => String::new(),
        };
        sha256(place.as_bytes())[..16].into()
    }

    /// Whether no other state can have the same folder.
    pub fn is_alone(&self) -> bool {
        match self.identity {
            Identity::File(_) => self.shelf == Shelf::Beside,
            Identity::Workspace(..) => false,
            Identity::Url(_) | Identity::Stream(_) => true,
        }
    }

    /// For each of the entries of its folders, whether a mark or a lineage proves it to be this state's.
    pub fn owns(&self, entries: &[&Entry]) -> Vec<bool> {
        if self.is_alone() || entries.is_empty() {
            return vec![true; entries.len()];
        }
        let mark = Some(self.mark());
        let marked = entries.iter().filter(|entry| entry.owner == mark);
        let mut lineages =
            Vec::from_iter(marked.filter_map(|entry| entry.record.lineage.as_ref()).chain(&self.lineage));
        lineages.dedup();
        let has_lineage =
            |entry: &Entry| entry.record.lineage.iter().any(|lineage| lineages.contains(&lineage));
        entries.iter().map(|entry| entry.owner == mark || has_lineage(entry)).collect()
    }
}
