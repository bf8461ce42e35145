//! The versions that a backend keeps of a state, and who wrote them.

use jiff::Timestamp;

/// A version of a state that its backend keeps, or the deletion of the state.
#[derive(Clone, Default)]
pub struct Version {
    /// `version:ID` or `snapshot:ID`. It is empty if the backend has no lasting id for it.
    pub id: String,
    pub kind: VersionKind,
    /// When it was written, unless it [`is_only_seen`](Version::is_only_seen).
    pub time: Option<Timestamp>,
    /// Its time is only a moment at which it was the state. It may have been written long before.
    pub is_only_seen: bool,
    /// A text that two versions have in common only if their bytes are equal.
    pub checksum: Option<String>,
    /// In bytes, or 0 if the listing does not tell.
    pub size: u64,
    pub serial: Option<u64>,
    /// Who wrote it, where the listing itself tells.
    pub writer: Option<Writer>,
}

/// What a [`Version`] is to its state.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum VersionKind {
    #[default]
    Older,
    Present,
    Deletion,
}

/// All that a backend lists of one state.
#[derive(Default)]
pub struct VersionList {
    /// Newest first.
    pub versions: Vec<Version>,
    /// Why the backend may keep more than these.
    pub gap: Option<String>,
}

/// Who made a write.
#[derive(Clone, Debug, PartialEq)]
pub struct Writer {
    pub who: String,
    /// The command or the run, if that is known.
    pub operation: Option<String>,
    pub source: WriterSource,
}

/// What names a [`Writer`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriterSource {
    /// The lock that was held during the write.
    Lock,
    /// The server's own record of the version.
    Server,
    Journal,
}

impl Version {
    /// Whether `name` is spelled like the id of a version.
    pub fn is_id(name: &str) -> bool {
        name.starts_with("version:") || name.starts_with("snapshot:")
    }

    /// Whether it is a version other than the state that was read, whose serial this is.
    pub fn is_older(&self, serial: Option<u64>) -> bool {
        match self.kind {
            VersionKind::Older => true,
            VersionKind::Present => self.serial.is_some() && self.serial != serial,
            VersionKind::Deletion => false,
        }
    }
}

impl From<Vec<Version>> for VersionList {
    fn from(versions: Vec<Version>) -> Self {
        VersionList { versions, gap: None }
    }
}

impl VersionList {
    /// The list of a backend that may keep versions, and does not show them to us.
    pub fn unlisted() -> Self {
        VersionList {
            versions: Vec::new(),
            gap: Some("its backend has no way to list older versions".into()),
        }
    }

    /// The versions before the present state, whose serial this is. The newest stands for a row of equal ones.
    pub fn older(self, serial: Option<u64>) -> Vec<Version> {
        let mut older = self.versions;
        older.retain(|version| version.is_older(serial));
        older.dedup_by(|before, after| before.checksum.is_some() && before.checksum == after.checksum);
        older
    }
}
