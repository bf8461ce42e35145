//! What only some backends can do. Each ability is a trait, which a [`Backend`] or a driver's service implements.

use anyhow::{Context, Result};
use jiff::Timestamp;
use md5::{Digest as _, Md5};

use super::{Backend, Version, VersionList, Writer};
use crate::terraform::LockInfo;

/// The abilities of one state's backend. They travel as one value, so a wrapper cannot lose one.
#[derive(Default)]
pub struct Abilities<'a> {
    pub locks: Option<&'a dyn Locks>,
    pub versions: Option<&'a dyn Versioning>,
    pub digests: Option<&'a dyn Digests>,
    pub peek: Option<&'a dyn Peek>,
    pub encrypts: Option<&'a dyn Encrypts>,
    pub remote_runs: Option<&'a dyn RemoteRuns>,
    pub lineage_record: Option<&'a dyn LineageRecord>,
}

/// The ability to read and to break a lock that someone else holds.
pub trait Locks {
    /// Who holds the lock, if anyone does.
    fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>>;

    /// Releases the lock that [`Locks::holder`] gave, and no other.
    fn break_lock(&self, holder: &LockInfo) -> Result<()>;

    /// The URL of the lock file, if there is one that Terraform cannot read, and so cannot release.
    fn unreadable_lock_file(&self) -> Option<String> {
        None
    }
}

/// The ability to keep older versions of the state.
pub trait Versioning {
    /// The versions, with the present one and the deletions. `serial` is the serial of the current state. With `since`,
    /// the list may end at the last version before that time.
    fn list_versions(&self, serial: Option<u64>, since: Option<Timestamp>) -> Result<VersionList>;

    /// Who wrote each of these listed versions, where that is known for certain.
    fn writers(&self, versions: &[&Version]) -> Result<Vec<Option<Writer>>> {
        Ok(versions.iter().map(|version| version.writer.clone()).collect())
    }

    /// The bytes of one version. `None` if there is no such version.
    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>>;

    /// Whether the present state is seen to be kept as a version when it is replaced.
    fn keeps_versions(&self) -> Result<bool>;
}

/// The ability to keep a checksum apart from the state.
pub trait Digests {
    /// The checksum that Terraform expects the state to have, if one is stored.
    fn digest(&self) -> Result<Option<Digest>>;

    /// Lets the next write replace a state that does not match its digest.
    fn accept_wrong_digest(&self);
}

/// The ability to keep the lineage apart from the state, and to refuse a write of another. The record cannot be read.
pub trait LineageRecord {
    /// Lets a write that is refused as a conflict be sent again with force, which replaces the record.
    fn allow_forced_write(&self);
}

/// The ability to read only the start of an object, which may be large and no state at all.
pub trait Peek {
    fn peek(&self) -> Result<Vec<u8>>;
}

/// The ability to write through OpenTofu's encryption.
pub trait Encrypts {
    /// Whether OpenTofu encrypts what is written. This is known once the state has been read.
    fn encrypts(&self) -> bool;
}

/// The ability to run the state's plans on the server.
pub trait RemoteRuns {
    /// The variables that those plans get from the server. `None` if the plans run on the user's machine.
    fn remote_variables(&self) -> Option<RemoteVariables>;
}

/// Each ability's methods on any backend. One that lacks the ability answers that there is nothing.
impl dyn Backend + '_ {
    pub fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>> {
        self.facts().abilities.locks.map_or(Ok(None), |locks| locks.holder(search))
    }

    pub fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.facts().abilities.locks.context("this state has no lock")?.break_lock(holder)
    }

    pub fn unreadable_lock_file(&self) -> Option<String> {
        self.facts().abilities.locks?.unreadable_lock_file()
    }

    pub fn list_versions(&self, serial: Option<u64>, since: Option<Timestamp>) -> Result<VersionList> {
        let ability = self.facts().abilities.versions;
        ability.map_or(Ok(VersionList::default()), |versions| versions.list_versions(serial, since))
    }

    /// The versions before the present state, whose serial this is, newest first.
    pub fn versions(&self, serial: Option<u64>) -> Result<Vec<Version>> {
        Ok(self.list_versions(serial, None)?.older(serial))
    }

    pub fn writers(&self, versions: &[&Version]) -> Result<Vec<Option<Writer>>> {
        self.facts().abilities.versions.map_or(Ok(Vec::new()), |ability| ability.writers(versions))
    }

    pub fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.facts().abilities.versions.map_or(Ok(None), |versions| versions.read_version(id))
    }

    pub fn keeps_versions(&self) -> Result<bool> {
        self.facts().abilities.versions.map_or(Ok(false), Versioning::keeps_versions)
    }

    pub fn digest(&self) -> Result<Option<Digest>> {
        self.facts().abilities.digests.map_or(Ok(None), Digests::digest)
    }

    pub fn accept_wrong_digest(&self) {
        if let Some(digests) = self.facts().abilities.digests {
            digests.accept_wrong_digest();
        }
    }

    pub fn records_lineage(&self) -> bool {
        self.facts().abilities.lineage_record.is_some()
    }

    pub fn allow_forced_write(&self) {
        if let Some(record) = self.facts().abilities.lineage_record {
            record.allow_forced_write();
        }
    }

    /// The start of the state, or all of it where less cannot be read.
    pub fn peek(&self) -> Result<Vec<u8>> {
        self.facts().abilities.peek.map_or_else(|| Ok(self.read()?.bytes), Peek::peek)
    }

    pub fn remote_variables(&self) -> Option<RemoteVariables> {
        self.facts().abilities.remote_runs?.remote_variables()
    }
}

/// How far to go to learn who holds a lock.
#[derive(Clone, Copy, PartialEq)]
pub enum LockSearch {
    /// One request that only reads. It may miss a lock.
    Quick,
    /// Where a lock cannot be read, take it and release it at once.
    Thorough,
}

/// The MD5 of a state, in hexadecimal, as the s3 backend keeps it in DynamoDB.
#[derive(Clone, PartialEq)]
pub struct Digest(pub(super) String);

impl Digest {
    pub fn of(content: &[u8]) -> Self {
        Digest(base16ct::lower::encode_string(&Md5::digest(content)))
    }

    /// Whether `content` is a whole state that does not match this digest. A torn state may always be replaced.
    #[cfg(any(feature = "cloud", test))]
    pub(super) fn forbids_replacing(&self, content: &[u8]) -> bool {
        *self != Digest::of(content) && serde_json::from_slice::<serde::de::IgnoredAny>(content).is_ok()
    }
}

/// The names of the variables that HCP Terraform keeps for a workspace.
pub enum RemoteVariables {
    Known {
        inputs: Vec<String>,
        environment: Vec<String>,
    },
    /// The variables could not be listed.
    Unknown,
}
