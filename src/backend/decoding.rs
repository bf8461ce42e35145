//! Between the bytes that a backend stores and the text of a state, which differ if OpenTofu encrypts it.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::cli::CliRoute;
use super::encrypted::{check_plain_is_allowed, encrypting_directory};
use super::handle::ReadOnly;
use super::{Backend, BackendError, Content, Encrypts, Place, Snapshot, StateHandle, Wait};
use crate::base::folder_of;
use crate::encryption::{
    asks_for_encryption, environment_asks_for_encryption, is_encrypted, looks_encrypted,
};
use crate::state::{State, StateError};

/// Whether these bytes are an encrypted state that is not cut short.
fn is_whole_envelope(bytes: &[u8]) -> bool {
    looks_encrypted(bytes)
        && State::decode(bytes).is_ok_and(|text| matches!(State::parse(&text), Err(StateError::Encrypted)))
}

impl StateHandle {
    /// Reads the state and decrypts it. It waits while another run is in the middle of writing the state.
    ///
    /// From the first read on, a state that is encrypted, or is meant to be, is written encrypted or not at all.
    pub fn read(&mut self, wait: Wait) -> Result<Snapshot> {
        let read = self.read_as_stored(wait);
        let stored = match &read {
            Ok(snapshot) => &snapshot.bytes[..],
            Err(error) if matches!(error.downcast_ref(), Some(BackendError::Missing)) => &[],
            Err(_) => return read,
        };
        if let Some(cli_encrypts) = self.backend.facts().abilities.encrypts.map(Encrypts::encrypts) {
            self.is_encrypted = cli_encrypts || self.own_settings_ask() == Some(true);
            return read;
        }
        let is_envelope = is_encrypted(stored);
        let asked = self.what_is_asked(is_envelope, stored.trim_ascii().is_empty());
        self.is_encrypted = asked.unwrap_or(is_envelope);
        if !is_envelope && !self.is_encrypted {
            return read;
        }
        // HCP Terraform reads what it is sent, so its driver cannot store an envelope.
        if self.backend.facts().abilities.remote_runs.is_some() || self.codec.needs_cli() {
            match self.cli_route.take() {
                Some(route) => return self.go_through_opentofu(route, stored)?.map_or(read, Ok),
                None => self
                    .refuse_writes("only OpenTofu can encrypt this state. Name its working directory".into()),
            }
        }
        if !is_whole_envelope(stored) {
            self.is_wrongly_plain = !is_envelope
                && !self.codec.takes_plain_states()
                && State::decode(stored).is_ok_and(|text| State::parse(&text).is_ok());
            return read;
        }
        let plain = self.codec.open_state(stored, asked.is_some())?;
        Ok(Snapshot::decrypted(plain, read?))
    }

    /// Reads a state that [`StateHandle::read`] has read before.
    pub fn read_again(&self) -> Result<Snapshot> {
        self.decode(self.backend.read()?)
    }

    /// Decrypts stored bytes of this state or of a copy, if they are encrypted and whole.
    pub fn decode(&self, stored: Snapshot) -> Result<Snapshot> {
        if !is_whole_envelope(&stored.bytes) {
            return Ok(stored);
        }
        Ok(Snapshot::decrypted(self.codec.open(&stored.bytes)?, stored))
    }

    /// What the backend is to store for a new state. `None` if that is the state's own text.
    pub fn encode(&self, new: &Content) -> Result<Option<String>> {
        let is_ours_to_encrypt = self.is_encrypted && !self.backend.provenance().is_pulled;
        is_ours_to_encrypt.then(|| self.codec.seal(new.joined().as_bytes())).transpose()
    }

    /// Whether the state's working directory asks for encryption. `None` if it has none, or says nothing about that.
    pub fn own_settings_ask(&self) -> Option<bool> {
        self.module_folder.as_ref().and_then(|_| self.codec.settings().ask_for_encryption())
    }

    /// Whether the state is to be encrypted. `None` if it is to stay as it is stored.
    fn what_is_asked(&self, is_envelope: bool, is_empty: bool) -> Option<bool> {
        let is_asked = match self.file() {
            _ if self.module_folder.is_some() => return self.own_settings_ask(),
            _ if self.is_stream() || !(is_envelope || is_empty) => false,
            Some(file) => {
                encrypting_directory(file).is_some()
                    || (is_empty && asks_for_encryption(folder_of(file)) == Some(true))
            }
            None => is_empty && environment_asks_for_encryption(),
        };
        is_asked.then_some(true)
    }

    /// Says why a write would be refused, before anything is written. `replaces_all` says that it puts a copy back.
    pub fn check_writable(&self, replaces_all: bool) -> Result<()> {
        self.backend.check_writable()?;
        if !self.is_encrypted {
            // The link by which a file is named may lie in another working directory than the file.
            let named = if let Place::Path(path) = &self.arg.place { Some(path.as_path()) } else { None };
            let files = self.file().into_iter().flat_map(|file| [file].into_iter().chain(named));
            return files.filter(|file| !file.is_dir()).try_for_each(check_plain_is_allowed);
        }
        self.codec.prepare()?;
        // Anyone who can write to the backend can put a plain state there, and encrypting that would vouch for it.
        ensure!(
            replaces_all || !self.is_wrongly_plain,
            "this state is stored in the clear, and OpenTofu refuses to read it so. If you trust it, give the `state` block a \
             `fallback` with the method `unencrypted`. Otherwise put an encrypted copy back with `tfstate-fix restore`"
        );
        Ok(())
    }

    /// Changes over to OpenTofu, and gives the pulled state, unless the `stored` bytes are all that there is to read.
    fn go_through_opentofu(&mut self, route: CliRoute, stored: &[u8]) -> Result<Option<Snapshot>> {
        let opentofu = route.open_encrypted(self.backend.provenance().encryption, stored);
        let opentofu: Arc<dyn Backend> = Arc::new(opentofu.beside(self.backend.clone()));
        // Some backends would answer a pull by creating the state.
        let pulled = if stored.is_empty() { Ok(None) } else { opentofu.read().map(Some) };
        let error = match pulled {
            Ok(pulled) => {
                self.backend = opentofu;
                return Ok(pulled);
            }
            Err(error) => error,
        };
        if is_whole_envelope(stored) {
            bail!(error.context("this is an encrypted OpenTofu state, which needs `tofu state pull`"));
        }
        self.refuse_writes(format!(
            "only OpenTofu may write this state, since it is meant to be encrypted, and OpenTofu cannot read it. If \
             it is damaged, move it away, and then restore it. The cause: {error:#}"
        ));
        Ok(None)
    }

    fn refuse_writes(&mut self, reason: String) {
        self.backend = Arc::new(ReadOnly { backend: self.backend.clone(), reason });
    }
}
