//! Which release a program is, and which one a working directory shows its team to use.

use std::path::Path;

use semver::Version;
use serde_json::Value;

use super::data_folder;
use super::workdir::module_sources;
use crate::base::{Constraint, Limit, STATE_FILE, pattern};
use crate::evidence::json_blocks;
use crate::sys;

/// One release of Terraform or OpenTofu.
#[derive(Clone)]
pub struct Release {
    pub is_opentofu: bool,
    pub version: Version,
}

impl Release {
    /// The release that the output of `version` names.
    pub fn named_in(output: &[u8]) -> Option<Self> {
        let output = String::from_utf8_lossy(output);
        let found = pattern(r"(Terraform|OpenTofu) v(\S+)").captures(&output)?;
        Some(Release { is_opentofu: &found[1] == "OpenTofu", version: found[2].parse().ok()? })
    }

    pub fn can_encrypt(&self) -> bool {
        self.is_opentofu && (self.version.major, self.version.minor) >= (1, 7)
    }

    /// Whether it has the encryption method `external`, through which it hands a key over.
    pub(super) fn hands_over_keys(&self) -> bool {
        self.is_opentofu && (self.version.major, self.version.minor) >= (1, 10)
    }

    /// Whether a command other than `plan` and `import` takes `-var` and `-var-file`. It then needs those variables that
    /// name a module, a backend or a key.
    pub(super) fn takes_variables_in(&self, command: &str) -> bool {
        let release = (self.version.major, self.version.minor);
        match command {
            "init" | "show" | "state" | "providers" => {
                release >= if self.is_opentofu { (1, 8) } else { (1, 15) }
            }
            "workspace" | "force-unlock" => self.is_opentofu && release >= (1, 8),
            _ => false,
        }
    }
}

/// The newest version that a team can be using, by one sign.
pub struct TeamVersion {
    pub version: Version,
    /// The sign, as a clause.
    pub sign: String,
    /// Whether `init -reconfigure` with a newer version removes the sign.
    pub ends_with_init: bool,
}

impl TeamVersion {
    /// The version shown by a state whose providers have no namespace.
    pub fn of_legacy_providers() -> Self {
        let sign = "the state's provider addresses are those of Terraform 0.12 or earlier".into();
        TeamVersion { version: Version::new(0, 12, 31), sign, ends_with_init: false }
    }

    /// The version shown by what `init` has left in a directory. `is_terraform` is asked only if it matters.
    pub fn of_directory(folder: &Path, is_terraform: impl Fn() -> bool) -> Option<Self> {
        let by = |version: Version, name: &str| {
            let (sign, ends_with_init) =
                (format!("this directory was initialised by {name}"), version >= Version::new(0, 14, 0));
            Some(TeamVersion { version, sign, ends_with_init })
        };
        let data = data_folder(folder);
        let plugins = sys::visible_entries(&data.join("plugins")).unwrap_or_default();
        if plugins.iter().any(|entry| entry.ends_with("selections.json")) {
            return by(Version::new(0, 13, 7), "Terraform 0.13");
        }
        if plugins.iter().any(|platform| platform.join("lock.json").exists()) {
            return by(Version::new(0, 12, 31), "Terraform 0.12 or earlier");
        }
        let record: Value =
            serde_json::from_slice(&sys::read(&data.join(STATE_FILE), Limit::RECORD).ok()?).ok()?;
        match record["terraform_version"].as_str() {
            Some(version) => by(version.parse().ok()?, &format!("version {version}")),
            // Terraform has recorded its version since 1.9, and dropped the list of modules then.
            None if record["modules"].is_array() && is_terraform() => {
                by(Version::new(1, 8, 5), "Terraform 1.8 or earlier, or by OpenTofu")
            }
            None => None,
        }
    }

    /// Whether `required_version` in the configuration in `folder` says that the team has left this version for `newer`.
    pub fn is_left_for(&self, newer: &Version, folder: &Path) -> bool {
        let constraints =
            required_versions(folder).into_iter().filter_map(|text| Constraint::parse(&text).ok());
        let constraints = Vec::from_iter(constraints);
        let allows = |version| constraints.iter().all(|constraint| constraint.allows(version));
        allows(newer) && !allows(&self.version)
    }
}

fn required_versions(folder: &Path) -> Vec<String> {
    const NAME: &str = "required_version";
    let mut found = Vec::new();
    for (source, is_json) in module_sources(folder, NAME) {
        if is_json {
            let file: Value = serde_json::from_str(&source.text).unwrap_or_default();
            let values = json_blocks(&file["terraform"]).iter().filter_map(|block| block[NAME].as_str());
            found.extend(values.map(str::to_owned));
        } else if let Ok(file) = source.parse() {
            let blocks = file.get_blocks("terraform");
            let values = blocks.filter_map(|block| block.body.get_attribute(NAME)?.value.as_str());
            found.extend(values.map(str::to_owned));
        }
    }
    found
}
