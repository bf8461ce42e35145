//! Having Terraform fetch a version of a provider into our own cache, so that signatures and mirrors are its concern.
//!
//! Each version has a folder there with its package and its lock file. The folder gets its name only once it is whole.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use semver::Version;
use serde_json::json;

use super::arguments::pass_in_environment;
use super::flags::is_flag;
use super::{Package, Program, secrets_in_environment};
use crate::address::Provider;
use crate::base::{Constraint, LOCK_FILE, clip, name_of, parse_version, sha256};
use crate::evidence::read_lock_entries;
use crate::hcl::Source;
use crate::redact::KnownSecrets;
use crate::sys::process::{self, Asked, Stop};
use crate::sys::{self, Disk};

const CACHE: &str = "providers-1";
/// The folder of a version that Terraform takes for its plugin cache.
const PLUGINS: &str = "plugins";

/// What fetches providers as `init` would in one directory.
pub struct Fetcher<'a> {
    pub program: Program,
    /// The directory, which may have a mirror of its own.
    pub folder: &'a Path,
    pub timeout: Duration,
    /// Says a line that stays.
    pub say: &'a dyn Fn(&str),
    /// Shows what is going on at this moment, or nothing for `None`.
    pub show: &'a dyn Fn(Option<&str>),
}

/// The package in the folder of a version.
fn package_in(folder: &Path) -> Option<Package> {
    let locked = read_lock_entries(&Source::read(&Disk, &folder.join(LOCK_FILE)).ok()?).ok()?;
    Package::below(&folder.join(PLUGINS), locked.first()?)
}

impl Fetcher<'_> {
    /// The newest version of a provider that `wanted` allows. `source` is a whole address.
    pub fn fetch(&self, source: &Provider, wanted: &Constraint) -> Result<Package> {
        let cache =
            sys::cache_folder().context("there is no home directory for the cache; set XDG_CACHE_HOME")?;
        let key = sha256(source.to_string().as_bytes());
        let versions = cache.join(CACHE).join(format!("{}-{}", source.name, &key[..16]));
        sys::create_private_folder(&versions)
            .with_context(|| format!("cannot create {}", versions.display()))?;
        let version_of = |folder: PathBuf| Some((parse_version(&name_of(&folder)).ok()?, folder));
        let kept = sys::visible_entries(&versions)?.into_iter().filter_map(version_of);
        let newest = kept.filter(|(version, _)| wanted.allows(version)).max();
        let newest = newest.and_then(|(_, folder)| Some((package_in(&folder)?, folder)));
        if let Some((package, _)) = &newest
            && wanted.is_exact()
        {
            return Ok(package.clone());
        }
        remove_abandoned(&versions);
        let staging = sys::private_folder_in(&versions)?;
        let requirement = json!({"source": source.to_string(), "version": wanted.to_string()});
        let configuration = json!({"terraform": {"required_providers": {"wanted": requirement}}});
        fs::write(staging.path().join("main.tf.json"), configuration.to_string())?;
        fs::create_dir(staging.path().join(PLUGINS))?;
        if let Some((package, folder)) = &newest {
            offer(package, folder, staging.path())?;
        }
        (self.say)(&format!("Fetching {} {wanted}, with `{} init`", source.short(), self.program.name()));
        self.initialise(staging.path())?;
        let folder = versions.join(chosen_version(staging.path())?.to_string());
        if package_in(&folder).is_none() {
            // What is there is damaged, or leads to a mirror that has gone.
            _ = fs::remove_dir_all(&folder);
            settle(staging.path())?;
            // This fails if another run has just put the same version there.
            _ = fs::rename(staging.path(), &folder);
        }
        package_in(&folder)
            .context("`init` has installed nothing. A `dev_overrides` block may have kept it from that")
    }

    fn initialise(&self, staging: &Path) -> Result<()> {
        if let Ok(mirror) = sys::real_path(&self.folder.join("terraform.d")) {
            sys::link(&mirror, &mirror, &staging.join("terraform.d"))?;
        }
        let mut init = self.program.command(staging);
        for name in
            ["TF_DATA_DIR", "TF_WORKSPACE", "TF_ENCRYPTION", "TF_LOG_PATH", "TF_CLI_ARGS", "TF_CLI_ARGS_init"]
        {
            init.env_remove(name);
        }
        init.env("PWD", staging).env("TF_PLUGIN_CACHE_DIR", staging.join(PLUGINS));
        init.args(["init", "-backend=false", "-input=false", "-no-color", "-upgrade"]);
        pass_in_environment(&mut init, &["init"], &self.plugin_dirs()?)?;
        let (start, name) = (Instant::now(), self.program.name());
        let ended = process::watch(&mut init, self.timeout, Stop::AtOnce, |printed| {
            let printed = String::from_utf8_lossy(printed);
            let step = printed.lines().rev().find_map(|line| line.strip_prefix("- ")).unwrap_or("Starting");
            (self.show)(Some(&format!("{step} ({} s)", start.elapsed().as_secs())));
            false
        });
        (self.show)(None);
        match ended.with_context(|| format!("`{name} init` could not be run (see --cli)"))? {
            Asked::Ended(output) if output.status.success() => Ok(()),
            Asked::Ended(output) => {
                // This configuration has no secret, so the whole of the error can be shown.
                let said = String::from_utf8_lossy(&output.stderr);
                let error = said.split_once("Error: ").map_or(&*said, |(_, error)| error);
                // That advice is about the modules of a configuration, and this one is ours.
                let error =
                    error.split("To see which modules").next().unwrap_or(error).replacen("\n\n", ". ", 1);
                let secrets = KnownSecrets::default().with(secrets_in_environment().collect());
                let line = Vec::from_iter(secrets.scrub(&error).split_whitespace()).join(" ");
                bail!("`{name} init` fails: {}", clip(&line, 500))
            }
            Asked::Waiting(_) => bail!("`{name} init` waits for an answer"),
        }
    }

    /// The `-plugin-dir` flags that the environment gives every `init`. Its other flags are about the real directory.
    fn plugin_dirs(&self) -> Result<Vec<String>> {
        let words =
            sys::variable("TF_CLI_ARGS_init").and_then(|words| shlex::split(&words)).unwrap_or_default();
        let mut flags = Vec::new();
        for (index, word) in words.iter().enumerate().filter(|(_, word)| is_flag(word, "plugin-dir")) {
            let folder =
                word.split_once('=').map(|(_, folder)| folder).or(words.get(index + 1).map(String::as_str));
            let folder = std::path::absolute(self.folder.join(folder.unwrap_or_default()))?;
            flags.push(format!("-plugin-dir={}", folder.display()));
        }
        Ok(flags)
    }
}

/// Shows `init` a version that is in the cache as installed, so that it downloads nothing if that is still the newest.
fn offer(package: &Package, folder: &Path, staging: &Path) -> Result<()> {
    // A link leads into a mirror of the user's, through which `init` must not write. Nor does a mirror take a download.
    if package.folder.is_symlink() {
        return Ok(());
    }
    let place = staging.join(".terraform/providers").join(package.folder.strip_prefix(folder.join(PLUGINS))?);
    fs::create_dir_all(place.parent().context("a package has no folder")?)?;
    sys::link(&package.folder, &package.folder, &place)?;
    fs::copy(folder.join(LOCK_FILE), staging.join(LOCK_FILE))?;
    Ok(())
}

fn chosen_version(staging: &Path) -> Result<Version> {
    let lock_file = Source::read(&Disk, &staging.join(LOCK_FILE));
    let lock_file = lock_file.context("`init` has written no lock file. That takes Terraform 0.14 or later, and no `dev_overrides` for this provider")?;
    Ok(read_lock_entries(&lock_file)?.pop().context("`init` has chosen no version")?.version)
}

/// Leaves only the package and the lock file in the folder of an `init`, so that the folder can be renamed.
fn settle(staging: &Path) -> Result<()> {
    // A link into the directory's own mirror would lead through this folder.
    if let Some(Package { folder, .. }) = package_in(staging).filter(|package| package.folder.is_symlink()) {
        let real = sys::real_path(&folder)?;
        fs::remove_dir_all(&folder)?;
        sys::link(&real, &real, &folder)?;
    }
    for name in [".terraform", "terraform.d"] {
        _ = fs::remove_dir_all(staging.join(name));
    }
    Ok(())
}

/// Removes the downloads of runs that were killed long ago.
fn remove_abandoned(versions: &Path) {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    for folder in sys::visible_entries(versions).unwrap_or_default() {
        let age = || folder.metadata().ok()?.modified().ok()?.elapsed().ok();
        if parse_version(&name_of(&folder)).is_err() && age().is_some_and(|age| age > DAY) {
            _ = fs::remove_dir_all(folder);
        }
    }
}
