//! Keeping the schema of each build of a provider, so that a later run need not start the provider for it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use log::debug;
use semver::Version;

use crate::address::Provider;
use crate::base::{Limit, folder_of, sha256};
use crate::evidence::{LockedProvider, ProviderSchema, read_lock_entries};
use crate::hcl::Source;
use crate::redact::{SchemaMarks, mask_by_schemas};
use crate::sys::{self, Disk, create_private_folder, write_private};
use crate::terraform::{Checksums, Package};

const CACHE: &str = "schemas-1";

/// The name of a build's schema, without its ending. A provider runs only if it has one of these checksums.
fn stem(provider: &Provider, version: &Version, hashes: &[String]) -> Option<PathBuf> {
    let build = sha256(format!("{provider} {version} {hashes:?}").as_bytes());
    if hashes.is_empty() { None } else { Some(sys::cache_folder()?.join(CACHE).join(build)) }
}

fn file_of(package: &Package) -> Option<PathBuf> {
    let Checksums::OfFolder(hashes) = &package.checksums else { return None };
    Some(stem(&package.provider, package.version.as_ref()?, hashes)?.with_extension("json"))
}

pub fn read(package: &Package) -> Option<ProviderSchema> {
    ProviderSchema::parse(&sys::read_text(&file_of(package)?, Limit::SCHEMA).ok()?).ok()
}

/// Keeps a schema if it can. A run does not depend on that.
pub fn keep(package: &Package, text: &str) {
    let Some(file) = file_of(package) else { return };
    let kept = create_private_folder(folder_of(&file)).and_then(|()| write_private(&file, text.as_bytes()));
    debug!("keeping the schema of {} in {}: {kept:?}", package.title(), file.display());
}

/// Has the run mask by the schemas that earlier runs have kept of the providers in a lock file. Nothing is read until a
/// value is to be masked.
pub fn mask_by_cached_schemas(lock_file: PathBuf) {
    /// The schemas that have been read, since many lock files name the same builds.
    static READ: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let cached = |LockedProvider { provider, version, hashes }| -> Option<Arc<dyn SchemaMarks>> {
        let stem = stem(&provider, &version, &hashes)?;
        if !READ.lock().unwrap_or_else(PoisonError::into_inner).insert(stem.clone()) {
            return None;
        }
        let kept = sys::visible_entries(folder_of(&stem)).ok()?;
        let kept = kept.into_iter().find(|entry| entry.with_extension("") == stem)?;
        Some(Arc::new(
            ProviderSchema::parse_those_with_secrets(&sys::read_text(&kept, Limit::SCHEMA).ok()?).ok()?,
        ))
    };
    mask_by_schemas(move || {
        if !sys::cache_folder().is_some_and(|folder| folder.join(CACHE).is_dir()) {
            return Vec::new();
        }
        let locked = Source::read(&Disk, &lock_file).and_then(|source| read_lock_entries(&source));
        locked.unwrap_or_default().into_iter().filter_map(cached).collect()
    });
}
