//! A backend in memory, for the unit tests of the layers above.
//!
//! It behaves as an S3 bucket with versions and a lock table does.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;

use super::abilities::Digests;
use super::lock::{LockAttempt, acquire};
use super::{
    Abilities, Backend, BackendError, BackendFacts, BackupReceipt, Content, Digest, Identity, LockError,
    LockGuard, LockSearch, Locks, Released, Restamped, Snapshot, StateArg, StateHandle, Version, VersionKind,
    VersionList, Versioning, Wait, WriteError,
};
use crate::terraform::LockInfo;

/// One state in memory. Its clones and its handles share that state. The default has no state yet.
#[derive(Clone, Default)]
pub struct MemoryBackend(Arc<Mutex<MemoryStore>>);

/// What a [`MemoryBackend`] holds.
#[derive(Default)]
struct MemoryStore {
    current: Option<Vec<u8>>,
    /// The older versions, oldest first. Each has its index as its id.
    older: Vec<Vec<u8>>,
    digest: Option<Digest>,
    lock: Option<LockInfo>,
    has_times: bool,
    version_reads: Vec<usize>,
}

impl MemoryStore {
    fn replace(&mut self, bytes: &[u8]) {
        self.older.extend(self.current.replace(bytes.into()));
    }

    fn replace_with_digest(&mut self, bytes: &[u8]) {
        self.replace(bytes);
        self.digest = Some(Digest::of(bytes));
    }

    fn unlock(&mut self, id: &str) {
        self.lock.take_if(|lock| lock.id == id);
    }
}

impl MemoryBackend {
    /// A backend to which Terraform has written this state.
    pub fn with(state: impl AsRef<[u8]>) -> Self {
        let backend = MemoryBackend::default();
        backend.write_as_terraform(state);
        backend
    }

    /// A handle on the state, named `memory://NAME`. Its backups go to `.tfstate-fix` in `home`.
    pub fn handle(&self, name: &str, home: &Path) -> StateHandle {
        let url = format!("memory://{name}");
        let client = Box::new(MemoryClient { memory: self.clone(), accepts_wrong_digest: false.into() });
        let handle = StateHandle::new(url.clone(), StateArg::to(&url), Identity::Url(url), client);
        StateHandle { home: home.into(), ..handle }
    }

    /// The state as it is stored. `None` if there is none.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        self.store().current.clone()
    }

    /// Writes the state and its digest. Panics if the state is locked, since Terraform could not write it then.
    pub fn write_as_terraform(&self, state: impl AsRef<[u8]>) {
        assert!(!self.is_locked(), "Terraform does not write a locked state");
        self.store().replace_with_digest(state.as_ref());
    }

    /// Writes the state as `aws s3 cp` would: in spite of any lock, and without its digest.
    pub fn overwrite(&self, state: impl AsRef<[u8]>) {
        self.store().replace(state.as_ref());
    }

    /// Gives the lock to `who` until it is broken, and returns its id.
    pub fn lock_as(&self, who: &str) -> String {
        assert!(!self.is_locked(), "the state is locked already");
        let mut info = LockInfo::new("memory");
        (info.who, info.operation) = (who.into(), "OperationTypeApply".into());
        self.store().lock.insert(info).id.clone()
    }

    /// Gives the version with the index N the time of N minutes after the start of 1970.
    pub fn give_times(&self) {
        self.store().has_times = true;
    }

    /// The indexes of the versions that have been read since the last call.
    pub fn take_version_reads(&self) -> Vec<usize> {
        std::mem::take(&mut self.store().version_reads)
    }

    pub fn is_locked(&self) -> bool {
        self.store().lock.is_some()
    }

    fn store(&self) -> MutexGuard<'_, MemoryStore> {
        self.0.lock().unwrap()
    }
}

/// The [`Backend`] of one handle. What one run accepts does not hold for another.
struct MemoryClient {
    memory: MemoryBackend,
    accepts_wrong_digest: AtomicBool,
}

impl Backend for MemoryClient {
    fn read(&self) -> Result<Snapshot> {
        Ok(self.memory.bytes().ok_or(BackendError::Missing)?.into())
    }

    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    fn lock<'a>(&'a self, old: &'a Snapshot, wait: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        let lock_id = acquire(wait, || {
            Ok(match &mut self.memory.store().lock {
                Some(holder) => LockAttempt::HeldBy(holder.to_string()),
                free => LockAttempt::Taken(free.insert(LockInfo::new("memory")).id.clone()),
            })
        })?;
        Ok(Box::new(LockedMemory { client: self, old, lock_id }))
    }

    fn facts(&self) -> BackendFacts<'_> {
        let abilities = Abilities {
            locks: Some(self),
            versions: Some(self),
            digests: Some(self),
            ..Abilities::default()
        };
        BackendFacts { lock_mode: Some("in memory".into()), abilities, ..BackendFacts::default() }
    }
}

impl Locks for MemoryClient {
    fn holder(&self, _: LockSearch) -> Result<Option<LockInfo>> {
        Ok(self.memory.store().lock.clone())
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.memory.store().unlock(&holder.id);
        Ok(())
    }
}

impl Versioning for MemoryClient {
    fn keeps_versions(&self) -> Result<bool> {
        Ok(true)
    }

    fn list_versions(&self, _: Option<u64>, _: Option<Timestamp>) -> Result<VersionList> {
        let store = self.memory.store();
        let version = |(index, bytes): (usize, &Vec<u8>)| Version {
            id: format!("version:{index}"),
            kind: if index < store.older.len() { VersionKind::Older } else { VersionKind::Present },
            time: if store.has_times { Timestamp::from_second(60 * index as i64).ok() } else { None },
            checksum: Some(Digest::of(bytes).0),
            ..Version::default()
        };
        let mut versions = Vec::from_iter(store.older.iter().chain(&store.current).enumerate().map(version));
        versions.reverse();
        Ok(VersionList::from(versions))
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let index = id.strip_prefix("version:").and_then(|index| index.parse::<usize>().ok());
        let mut store = self.memory.store();
        store.version_reads.extend(index);
        Ok(index.and_then(|index| store.older.iter().chain(&store.current).nth(index).cloned()))
    }
}

impl Digests for MemoryClient {
    fn digest(&self) -> Result<Option<Digest>> {
        Ok(self.memory.store().digest.clone())
    }

    fn accept_wrong_digest(&self) {
        self.accepts_wrong_digest.store(true, Ordering::Relaxed);
    }
}

/// A [`MemoryBackend`] under its lock.
struct LockedMemory<'a> {
    client: &'a MemoryClient,
    old: &'a Snapshot,
    lock_id: String,
}

impl LockGuard for LockedMemory<'_> {
    fn check(&mut self) -> Result<()> {
        ensure!(self.client.memory.bytes().unwrap_or_default() == self.old.bytes, BackendError::Changed);
        Ok(())
    }

    fn write(&mut self, new: &Content, _: &BackupReceipt) -> Result<Option<Restamped>, WriteError> {
        let (mut store, old) = (self.client.memory.store(), &self.old.bytes);
        let may_be_wrong = self.client.accepts_wrong_digest.load(Ordering::Relaxed);
        if !may_be_wrong && store.digest.as_ref().is_some_and(|digest| digest.forbids_replacing(old)) {
            return Err(WriteError::NotSent(anyhow!("the state does not match its digest")));
        }
        if store.current.as_deref().unwrap_or_default() != old {
            return Err(WriteError::Sent(BackendError::Overtaken.into()));
        }
        store.replace_with_digest(new.joined().as_bytes());
        Ok(None)
    }

    fn release(self: Box<Self>) -> Released {
        Released::default()
    }
}

impl Drop for LockedMemory<'_> {
    fn drop(&mut self) {
        self.client.memory.store().unlock(&self.lock_id);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::backend::handle::ReadOnly;
    use crate::backend::{MemoryBackend, or_empty};

    const NO_WAIT: Wait = Wait { timeout: Duration::ZERO, on_start: &|_| () };

    fn backend_of(memory: &MemoryBackend) -> Arc<dyn Backend> {
        memory.handle("a", Path::new("unused")).backend
    }

    /// Takes the steps of a commit, and runs `meanwhile` between its check and its write.
    fn commit(state: &dyn Backend, old: &Snapshot, new: &str, meanwhile: impl Fn()) -> Result<()> {
        let mut guard = state.lock(old, NO_WAIT).map_err(|failed| failed.error)?;
        guard.check()?;
        meanwhile();
        match guard.write(&Content(vec![new]), &BackupReceipt::issue()) {
            Ok(_) => Ok(()),
            Err(WriteError::NotSent(error) | WriteError::Sent(error) | WriteError::Refused(error)) => {
                Err(error)
            }
        }
    }

    fn refusal(result: Result<()>) -> BackendError {
        result.unwrap_err().downcast().unwrap()
    }

    #[test]
    fn a_write_is_shared_and_leaves_an_older_version_and_a_digest() {
        let memory = MemoryBackend::default();
        let state = backend_of(&memory);
        assert!(matches!(refusal(state.read().map(drop)), BackendError::Missing));
        for new in ["1", "2", "3"] {
            commit(&*state, &or_empty(state.read()).unwrap(), new, || assert!(memory.is_locked())).unwrap();
        }
        assert!(!memory.is_locked());
        assert_eq!(memory.clone().handle("a", Path::new("unused")).read(NO_WAIT).unwrap().bytes, b"3");
        let versions = state.versions(None).unwrap().into_iter();
        let older = Vec::from_iter(versions.map(|version| state.read_version(&version.id).unwrap().unwrap()));
        assert_eq!(older, [b"2", b"1"]);
        assert_eq!(state.read_version("version:3").unwrap(), None);
        assert!(state.digest().unwrap() == Some(Digest::of(b"3")));
    }

    #[test]
    fn a_state_that_has_changed_is_not_replaced() {
        let memory = MemoryBackend::with("1");
        let state = backend_of(&memory);
        let old = state.read().unwrap();
        memory.write_as_terraform("2");
        assert!(matches!(refusal(commit(&*state, &old, "ours", || ())), BackendError::Changed));
        let overtaken = commit(&*state, &state.read().unwrap(), "ours", || memory.overwrite("3"));
        assert!(matches!(refusal(overtaken), BackendError::Overtaken));
        assert_eq!((memory.bytes().unwrap(), memory.is_locked()), (b"3".into(), false));
    }

    #[test]
    fn a_held_lock_stops_a_write_until_that_very_lock_is_broken() {
        let memory = MemoryBackend::with("1");
        let (state, id) = (backend_of(&memory), memory.lock_as("ci@host"));
        let write = || commit(&*state, &state.read().unwrap(), "2", || ());
        state.break_lock(&LockInfo::new("another")).unwrap();
        assert!(matches!(refusal(write()), BackendError::Locked(holder) if holder.contains("ci@host")));
        let holder = state.holder(LockSearch::Quick).unwrap().unwrap();
        assert_eq!(holder.id, id);
        state.break_lock(&holder).unwrap();
        write().unwrap();
    }

    #[test]
    fn a_wrong_digest_stops_a_write_unless_its_own_handle_accepts_that() {
        let memory = MemoryBackend::with("1");
        memory.overwrite("2");
        let [state, other] = [backend_of(&memory), backend_of(&memory)];
        let write = || commit(&*state, &state.read().unwrap(), "3", || ());
        other.accept_wrong_digest();
        assert!(write().is_err());
        state.accept_wrong_digest();
        write().unwrap();
        assert!(state.digest().unwrap() == Some(Digest::of(b"3")));
    }

    #[test]
    fn a_read_only_state_keeps_every_ability() {
        let memory = MemoryBackend::with("1");
        memory.write_as_terraform("2");
        let state: &dyn Backend = &ReadOnly { backend: backend_of(&memory), reason: "no".into() };
        assert!(state.check_writable().is_err());
        assert!(commit(state, &state.read().unwrap(), "3", || ()).is_err());
        memory.lock_as("ci@host");
        assert!(state.holder(LockSearch::Quick).unwrap().is_some());
        assert!(state.digest().unwrap().is_some());
        assert_eq!(state.versions(None).unwrap().len(), 1);
    }
}
