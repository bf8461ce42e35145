//! Whether a provider's version has changed. A state does not record that.

use jiff::Timestamp;
use semver::Version;

use super::Sources;
use crate::address::Provider;
use crate::base::{name_of, some_of};
use crate::evidence::{LockedProvider, read_lock_entries};
use crate::hcl::Source;
use crate::sys::{git, visible_entries};
use crate::terraform::{Installation, PlanRunner};

fn version_in(locked: Vec<LockedProvider>, provider: &Provider) -> Option<LockedProvider> {
    locked.into_iter().find(|locked| locked.provider.agrees_with(provider))
}

/// The other versions that `init` has installed here, and has not removed.
fn installed_before(installation: &Installation, now: &LockedProvider) -> Vec<String> {
    let folders = visible_entries(&installation.data_folder.join("providers").join(now.provider.to_string()));
    let versions = folders.into_iter().flatten().filter_map(|folder| Version::parse(&name_of(&folder)).ok());
    versions.filter(|version| *version != now.version).map(|version| version.to_string()).collect()
}

impl Sources<'_> {
    /// What is known of a change of the provider's version since a copy of this time, as a sentence.
    pub fn version_change(
        &self,
        provider: &Provider,
        since: Option<Timestamp>,
        runner: &PlanRunner,
    ) -> String {
        let (installation, name) = (runner.installation(), provider.short());
        let unknown = format!("Whether the version of {name} has changed is not known.");
        let Some(now) = installation.locked().ok().and_then(|locked| version_in(locked, provider)) else {
            return unknown;
        };
        // The upgrade may have been committed just before the run that wrote the copy.
        let committed = installation.lock_file.iter().flat_map(|file| git::versions_back_to(file, since));
        let committed = committed
            .filter_map(|text| version_in(read_lock_entries(&Source::new("lock", &text)).ok()?, provider));
        let committed = Vec::from_iter(committed.map(|locked| locked.version));
        let (installed, version) = (installed_before(&installation, &now), &now.version);
        if let Some(old) = committed.iter().find(|old| *old != version) {
            format!("By git, the version of {name} has changed from {old} to {version}.")
        } else if !installed.is_empty() {
            format!(
                "The version of {name} has changed to {version}. This directory has had {} before.",
                some_of(installed)
            )
        } else if committed.is_empty() {
            unknown
        } else {
            format!("By git, the version of {name} has not changed.")
        }
    }
}
