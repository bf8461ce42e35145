//! Where `init` has put the providers of a working directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{cli_config, data_folder};
use crate::address::Provider;
use crate::base::{LOCK_FILE, Limit, name_of, parse_version};
use crate::evidence::{LockedProvider, ProviderVersion, read_lock_entries};
use crate::hcl::Source;
use crate::sys::{self, Disk, visible_entries};

/// What `init` has set up for one root module.
pub struct Installation {
    pub folder: PathBuf,
    pub data_folder: PathBuf,
    pub lock_file: Option<PathBuf>,
}

/// One provider on the disk.
#[derive(Clone)]
pub struct Package {
    pub provider: Provider,
    /// The version, which a development build does not have.
    pub version: Option<Version>,
    pub folder: PathBuf,
    pub program: PathBuf,
    pub checksums: Checksums,
}

/// The checksums that `init` has recorded for a package.
#[derive(Clone, PartialEq)]
pub enum Checksums {
    /// The checksums in the lock file, one of which is that of the package's folder.
    OfFolder(Vec<String>),
    /// The SHA-256 of the program, as Terraform 0.12 records it.
    OfProgram(String),
    /// It is a development build, which the user's own CLI configuration names in `dev_overrides`.
    None,
}

/// What Terraform 0.13 records of a provider.
#[derive(Deserialize)]
struct Selection {
    hash: String,
    version: String,
}

/// The system and the processor, as the folder of a package names them.
pub(super) fn platform() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{processor}")
}

/// The files in a folder that are named as the program of this provider is.
fn programs_in(folder: &Path, provider: &Provider) -> Vec<PathBuf> {
    let prefix = format!("terraform-provider-{}", provider.name);
    let is_program = |file: &PathBuf| {
        let name = name_of(file);
        name.strip_prefix(&prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
            && file.is_file()
    };
    visible_entries(folder).unwrap_or_default().into_iter().filter(is_program).collect()
}

fn read_json<T: DeserializeOwned + Default>(file: &Path) -> T {
    let text = sys::read_text(file, Limit::SOURCE).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

impl Package {
    /// The package of a locked provider below `root`, which has a folder for each host.
    pub(super) fn below(root: &Path, locked: &LockedProvider) -> Option<Self> {
        let LockedProvider { provider, version, hashes } = locked.clone();
        let of_version = root.join(provider.to_string()).join(version.to_string());
        // A Terraform that runs under emulation installs for another processor.
        let native = of_version.join(platform());
        let folder = if native.exists() {
            native
        } else {
            visible_entries(&of_version).ok()?.into_iter().find(|entry| entry.is_dir())?
        };
        let program = programs_in(&folder, &provider).into_iter().next()?;
        Some(Package {
            provider,
            version: Some(version),
            folder,
            program,
            checksums: Checksums::OfFolder(hashes),
        })
    }

    pub fn provider_version(&self) -> Option<ProviderVersion> {
        Some(ProviderVersion { provider: self.provider.clone(), version: self.version.clone()? })
    }

    /// The provider and its version, as in `hashicorp/aws 6.46.0`.
    pub fn title(&self) -> String {
        let version = self.version.as_ref().map_or("(a development build)".into(), Version::to_string);
        format!("{} {version}", self.provider.short())
    }
}

impl Installation {
    /// What `init` would have set up in this folder.
    pub fn in_folder(folder: &Path) -> Self {
        let lock_file = Some(folder.join(LOCK_FILE)).filter(|file| file.exists());
        Installation { folder: folder.into(), data_folder: data_folder(folder), lock_file }
    }

    pub fn locked(&self) -> Result<Vec<LockedProvider>> {
        let read = |file: &PathBuf| read_lock_entries(&Source::read(&Disk, file)?);
        self.lock_file.as_ref().map_or(Ok(Vec::new()), read)
    }

    /// The providers that a plan would run. There are none if `init` has not run.
    pub fn packages(&self) -> Result<Vec<Package>> {
        if !self.data_folder.is_dir() {
            return Ok(Vec::new());
        }
        let (mut packages, root) = (overrides(), self.data_folder.join("providers"));
        let mut installed =
            Vec::from_iter(self.locked()?.iter().filter_map(|locked| Package::below(&root, locked)));
        if self.lock_file.is_none() {
            installed = self.of_terraform_0_13();
        }
        if self.lock_file.is_none() && installed.is_empty() {
            installed = self.of_terraform_0_12();
        }
        installed
            .retain(|package| !packages.iter().any(|other| other.provider.agrees_with(&package.provider)));
        packages.append(&mut installed);
        Ok(packages)
    }

    fn of_terraform_0_13(&self) -> Vec<Package> {
        let root = self.data_folder.join("plugins");
        let selections: BTreeMap<String, Selection> = read_json(&root.join("selections.json"));
        let package = |(source, Selection { hash, version }): (String, Selection)| {
            let (provider, version) = (Provider::parse(&source)?, parse_version(&version).ok()?);
            Package::below(&root, &LockedProvider { provider, version, hashes: vec![hash] })
        };
        selections.into_iter().filter_map(package).collect()
    }

    /// Terraform 0.12 records only a checksum, and looks for the program in several folders.
    fn of_terraform_0_12(&self) -> Vec<Package> {
        let own = self.data_folder.join("plugins").join(platform());
        let named: Vec<PathBuf> = read_json(&self.data_folder.join("plugin_path"));
        let mut folders = Vec::from_iter(named.iter().map(|folder| self.folder.join(folder)));
        folders.extend([
            own.clone(),
            self.folder.clone(),
            self.folder.join("terraform.d/plugins").join(platform()),
        ]);
        folders.extend(
            cli_config::plugin_folders().into_iter().flat_map(|folder| [folder.join(platform()), folder]),
        );
        let package = |(name, hash): (String, String)| {
            let provider = Provider::parse(&name)?;
            let mut programs =
                Vec::from_iter(folders.iter().flat_map(|folder| programs_in(folder, &provider)));
            if programs.len() > 1 {
                programs.retain(|program| sys::sha256_of_file(program).is_ok_and(|found| found == hash));
            }
            let program = programs.into_iter().next()?;
            let version = name_of(&program)
                .split("_v")
                .nth(1)
                .and_then(|rest| parse_version(rest.trim_end_matches(".exe").split('_').next()?).ok());
            let folder = program.parent()?.into();
            Some(Package { provider, version, folder, program, checksums: Checksums::OfProgram(hash) })
        };
        read_json::<BTreeMap<String, String>>(&own.join("lock.json"))
            .into_iter()
            .filter_map(package)
            .collect()
    }
}

/// The development builds that take the place of installed providers.
fn overrides() -> Vec<Package> {
    let package = |(source, folder): (String, PathBuf)| {
        let provider = Provider::parse(&source)?.qualified();
        let program = programs_in(&folder, &provider).into_iter().next()?;
        Some(Package { provider, version: None, folder, program, checksums: Checksums::None })
    };
    cli_config::development_overrides().into_iter().filter_map(package).collect()
}
