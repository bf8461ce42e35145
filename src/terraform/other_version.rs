//! Giving the private copy other versions of some providers than the directory has.
//!
//! Any module may have a constraint that rules a version out. So the number in the copy's lock file is always one that
//! the constraints allow, and the package under that number is whichever is to run.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::installation::platform;
use super::{Checksums, Package, PlanRunner};
use crate::base::{LOCK_FILE, folder_of, quoted};
use crate::evidence::LockedProvider;
use crate::sys::{self, write_private};

/// The providers of a private copy, which can be exchanged.
pub struct CopyProviders<'r> {
    runner: &'r PlanRunner<'r>,
    locked: Vec<LockedProvider>,
    /// What `init` has installed, with the real path of each folder.
    installed: Vec<Package>,
}

impl PlanRunner<'_> {
    /// Takes over the providers of the copy. It has none until [`CopyProviders::install`] is called.
    pub fn take_providers(&self) -> Result<CopyProviders<'_>> {
        let installation = self.installation();
        ensure!(
            installation.lock_file.is_some(),
            "the directory has no lock file, which takes Terraform 0.14 or later"
        );
        let (locked, mut installed) = (installation.locked()?, installation.packages()?);
        // This is a link to the user's own folder, or has the packages of the copy's `init`, which are still needed.
        let root = self.scratch_dir.data_folder().join("providers");
        let aside = tempfile::tempdir_in(self.scratch_dir.path())?.keep().join("providers");
        for package in &mut installed {
            let real = sys::real_path(&package.folder)?;
            package.folder = real.strip_prefix(&root).map_or(real.clone(), |within| aside.join(within));
        }
        if root.symlink_metadata().is_ok() {
            fs::rename(&root, &aside)?;
        }
        Ok(CopyProviders { runner: self, locked, installed })
    }
}

impl CopyProviders<'_> {
    /// Has the next plans run `others` in place of the installed packages. The lock file gets the versions of `numbers`,
    /// and otherwise keeps its own.
    pub fn install(&self, others: &[Package], numbers: &[&Package]) -> Result<()> {
        let (root, mut text) = (self.runner.scratch_dir.data_folder().join("providers"), String::new());
        // It holds only the links of an earlier call.
        _ = fs::remove_dir_all(&root);
        for LockedProvider { provider, version, hashes } in &self.locked {
            let is_it = |package: &&Package| package.provider.agrees_with(provider);
            let (installed, other) = (self.installed.iter().find(is_it), others.iter().find(is_it));
            ensure!(
                other.is_none() || installed.is_none_or(|package| package.checksums != Checksums::None),
                "`dev_overrides` puts a development build in the place of every version of {}",
                provider.short()
            );
            let version = numbers
                .iter()
                .copied()
                .find(is_it)
                .and_then(|package| package.version.as_ref())
                .unwrap_or(version);
            let hashes = if let Some(Package { checksums: Checksums::OfFolder(own), .. }) = other {
                own
            } else {
                hashes
            };
            let hashes = Vec::from_iter(hashes.iter().map(|hash| quoted(hash))).join(", ");
            text += &format!(
                "provider {} {{\n  version = \"{version}\"\n  hashes = [{hashes}]\n}}\n",
                quoted(&provider.to_string())
            );
            if let Some(package) = other.or(installed) {
                let (real, place) = (
                    sys::real_path(&package.folder)?,
                    root.join(format!("{provider}/{version}/{}", platform())),
                );
                fs::create_dir_all(folder_of(&place))?;
                sys::link(&real, &real, &place).context("cannot link to a provider")?;
            }
        }
        // This replaces the file, so a link to the user's own is not written through.
        Ok(write_private(&self.runner.copy()?.folder()?.join(LOCK_FILE), text.as_bytes())?)
    }
}
