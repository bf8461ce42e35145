//! Getting the providers' schemas, and keeping them for each build of a provider.
//!
//! They are asked for in a folder that only requires the providers, so that neither the state nor a mistake in the
//! configuration can stop that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use log::debug;
use semver::Version;
use serde_json::{Map, Value, json};

use super::{FailedPlan, PlanRunner, cli_config};
use crate::base::{LOCK_FILE, Limit, decode, folder_of, sha256};
use crate::evidence::Schemas;
use crate::hcl::{Fields, Source};
use crate::redact::{SchemaMarks, mask_by_schemas};
use crate::sys;
use crate::sys::{Disk, create_private_folder, variable, write_private};

const CACHE: &str = "schemas-1";
const BUILT_IN: &str = "terraform.io/builtin/terraform";
/// The bytes from which a schema is large. A provider prints a smaller schema within a second.
const LARGE: usize = 1 << 20;

/// Which schemas a run adds to the cache.
#[derive(Clone, Copy, PartialEq)]
pub enum Caching {
    All,
    /// For a run that otherwise leaves nothing behind.
    OnlyLarge,
}

/// One provider of the lock file.
struct Build {
    source: String,
    /// Where its schema is kept, if that can be trusted.
    file: Option<PathBuf>,
}

/// Whether the provider that runs may be another than the one that the lock file describes.
fn has_development_overrides() -> bool {
    let has_overrides =
        |file: &PathBuf| sys::read_text(file, Limit::SOURCE).is_ok_and(|text| text.contains("dev_overrides"));
    variable("TF_REATTACH_PROVIDERS").is_some() || cli_config::files(false).iter().any(has_overrides)
}

/// The providers of a lock file. Terraform checks each against the file's checksums, so those identify its build.
fn builds(lock_file: Option<&Path>) -> Result<Vec<Build>> {
    let folder = if has_development_overrides() { None } else { sys::cache_folder() };
    let file = |build: &str| Some(folder.as_ref()?.join(CACHE).join(sha256(build.as_bytes())));
    let mut builds = vec![Build { source: BUILT_IN.into(), file: file(BUILT_IN) }];
    let Some(lock_file) = lock_file else { return Ok(builds) };
    let source = Source::read(&Disk, lock_file)?;
    let body = source.parse()?;
    for block in Fields::of_file(&source, &body).blocks("provider", 1)? {
        let version: String = block.required("version", "a string")?;
        let hashes: Vec<String> = block.optional("hashes", "a list of strings")?.unwrap_or_default();
        let build = format!("{} {version} {hashes:?}", block.label());
        let file = if hashes.is_empty() { None } else { file(&build) };
        builds.push(Build { source: block.label().into(), file });
    }
    Ok(builds)
}

/// Has the run mask by the schemas that earlier runs have kept of the providers in a lock file, whichever program
/// printed them. Nothing is read until a value is to be masked.
pub fn mask_by_cached_schemas(lock_file: PathBuf) {
    /// The schemas that have been read, since many lock files name the same builds.
    static READ: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let cached = |file: PathBuf| -> Option<Arc<dyn SchemaMarks>> {
        if !READ.lock().unwrap_or_else(PoisonError::into_inner).insert(file.clone()) {
            return None;
        }
        let kept = sys::visible_entries(folder_of(&file)).ok()?;
        let kept = kept.into_iter().find(|entry| entry.with_extension("") == file)?;
        Some(Arc::new(Schemas::parse_those_with_secrets(&sys::read_text(&kept, Limit::SCHEMA).ok()?).ok()?))
    };
    mask_by_schemas(move || {
        if !sys::cache_folder().is_some_and(|folder| folder.join(CACHE).is_dir()) {
            return Vec::new();
        }
        let files = builds(Some(&lock_file)).into_iter().flatten().filter_map(|build| build.file);
        files.filter_map(cached).collect()
    });
}

impl PlanRunner<'_> {
    /// The schemas of the directory's providers. `announce` is called before each run of Terraform.
    pub fn schemas(&self, caching: Caching, announce: &dyn Fn(&str)) -> Result<Schemas> {
        if !self.has_json() {
            bail!("{} prints no schemas", self.version);
        }
        let lock_file = self.lock_file();
        // From 0.14 on, every provider that is installed in the usual way is in the lock file.
        let has_unlocked =
            self.is_at_least(Version::new(0, 14, 0)) == Some(false) || has_development_overrides();
        if lock_file.is_none() && has_unlocked {
            announce(&format!("{} providers schema", self.name()));
            let mut command = self.copy_command("providers")?;
            self.pass_variables(&mut command, &["providers", "schema"])?;
            return Schemas::parse(&self.print_schemas(command)?);
        }
        let (mut schemas, mut missing) = (Schemas::default(), Vec::new());
        for mut build in builds(lock_file.as_deref())? {
            // What a schema says about identities depends on the program that printed it.
            let program = sha256(self.version.as_bytes());
            build.file = build.file.map(|file| file.with_extension(&program[..16]));
            let kept = build.file.as_ref().and_then(|file| sys::read_text(file, Limit::SCHEMA).ok());
            match kept.and_then(|text| Schemas::parse(&text).ok()) {
                Some(kept) => schemas.extend(kept),
                None => missing.push(build),
            }
        }
        if missing.is_empty() {
            return Ok(schemas);
        }
        announce(&format!("{} providers schema", self.name()));
        let mut command =
            self.private_command(&self.folder_requiring(&missing, lock_file.as_deref())?, "providers");
        // The encryption may refer to variables, which that folder does not declare.
        command.env_remove("TF_ENCRYPTION");
        let text = self.print_schemas(command)?;
        schemas.extend(Schemas::parse(&text)?);
        for (source, schema) in Schemas::split(&text) {
            let file =
                missing.iter().find(|build| build.source == source).and_then(|build| build.file.as_ref());
            if let Some(file) = file
                && (caching == Caching::All || schema.len() >= LARGE)
            {
                let kept = create_private_folder(folder_of(file))
                    .and_then(|()| write_private(file, schema.as_bytes()));
                debug!("keeping the schema of {source} in {}: {kept:?}", file.display());
            }
        }
        Ok(schemas)
    }

    fn folder_requiring(&self, builds: &[Build], lock_file: Option<&Path>) -> Result<PathBuf> {
        let folder = self.scratch_dir.path().join("schemas");
        let requirement =
            |(number, build): (usize, &Build)| (format!("p{number}"), json!({"source": build.source}));
        let required = builds.iter().enumerate().map(requirement);
        let configuration: Value = json!({"terraform": {"required_providers": Map::from_iter(required)}});
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("main.tf.json"), configuration.to_string())?;
        if let Some(lock_file) = lock_file {
            fs::copy(lock_file, folder.join(LOCK_FILE))?;
        }
        Ok(folder)
    }

    fn print_schemas(&self, mut command: Command) -> Result<String> {
        command.args(["schema", "-json"]);
        let output = self.run(command)?;
        if !output.status.success() {
            let failed = FailedPlan::of(&output, false);
            bail!("`{} providers schema` fails: {}", self.name(), failed.errors[0].summary);
        }
        Ok(decode(&output.stdout).context("the schemas are not text")?.into_owned())
    }
}
