//! Giving the private copy other versions of some providers than the directory has.
//!
//! Any module may have a constraint that rules the new version out. So the copy keeps the number that its lock file has,
//! and gets the other package under that number.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::installation::platform;
use super::{Package, PlanRunner, Proof};
use crate::base::{LOCK_FILE, folder_of, quoted};
use crate::evidence::LockedProvider;
use crate::sys::{self, write_private};

impl PlanRunner<'_> {
    /// Has all later plans in the copy run these packages. With `takes_their_numbers`, the lock file gets their own
    /// versions, which a configuration needs that has been changed for them already.
    pub fn use_packages(&self, others: &[Package], takes_their_numbers: bool) -> Result<()> {
        let installation = self.installation();
        ensure!(
            installation.lock_file.is_some(),
            "the directory has no lock file, which takes Terraform 0.14 or later"
        );
        let (installed, mut text, mut links) = (installation.packages()?, String::new(), Vec::new());
        for LockedProvider { provider, mut version, mut hashes } in installation.locked()? {
            let mut package = installed.iter().find(|package| package.provider.agrees_with(&provider));
            if let Some(other) = others.iter().find(|other| other.provider.agrees_with(&provider)) {
                ensure!(
                    package.is_none_or(|package| package.proof != Proof::Override),
                    "`dev_overrides` puts a development build in the place of every version of {}",
                    provider.short()
                );
                if let Proof::Hashes(others) = &other.proof {
                    hashes.clone_from(others);
                }
                if takes_their_numbers && let Some(own) = &other.version {
                    version = own.clone();
                }
                package = Some(other);
            }
            let hashes = Vec::from_iter(hashes.iter().map(|hash| quoted(hash))).join(", ");
            text += &format!(
                "provider {} {{\n  version = \"{version}\"\n  hashes = [{hashes}]\n}}\n",
                quoted(&provider.to_string())
            );
            if let Some(package) = package {
                links
                    .push((format!("{provider}/{version}/{}", platform()), sys::real_path(&package.folder)?));
            }
        }
        // The old folder is a link to the user's own, or has the packages of the copy's `init`, which are still needed.
        let (root, aside) = (
            self.scratch_dir.data_folder().join("providers"),
            tempfile::tempdir_in(self.scratch_dir.path())?.keep(),
        );
        let (real_root, moved) =
            (sys::real_path(&self.scratch_dir.data_folder())?.join("providers"), aside.join("providers"));
        if root.symlink_metadata().is_ok() {
            fs::rename(&root, &moved)?;
        }
        for (place, folder) in links {
            let folder = folder.strip_prefix(&real_root).map_or(folder.clone(), |within| moved.join(within));
            fs::create_dir_all(folder_of(&root.join(&place)))?;
            sys::link(&folder, &folder, &root.join(place)).context("cannot link to a provider")?;
        }
        // This replaces the file, so a link to the user's own is not written through.
        Ok(write_private(&self.copy()?.folder()?.join(LOCK_FILE), text.as_bytes())?)
    }
}
