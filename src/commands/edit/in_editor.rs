//! The proposer of `edit`, which has the user change one instance in an editor.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::logic::{EDIT, InstanceDraft, Objects, ValueEdit, sheet};
use crate::address::AddressPattern;
use crate::base::{Limit, printable, some_of};
use crate::evidence::Evidence;
use crate::model::Proposal;
use crate::redact::KnownSecrets;
use crate::run::{ChangeSet, Gathering, Loaded, Profile, Proposer, RunOptions, StateRun, Ui, match_targets};
use crate::state::{Instance, State};
use crate::sys;

/// How often the editor is opened at most. A script in its place might make new mistakes for ever.
const MOST_ROUNDS: usize = 25;

/// The proposer that takes its edit from an editor.
pub struct EditorProposer<'a> {
    address: AddressPattern,
    /// Opens a file, and returns once the user has closed it.
    editor: &'a (dyn Fn(&Path) -> Result<()> + Sync),
    /// The private folder of the file, so that the editor's swap files and backups go with it.
    folder: TempDir,
    /// The text that the file had at first.
    first_body: OnceLock<Vec<u8>>,
}

/// The message that names the file, unless that is empty or still has the text `first`.
fn kept_message(file: &Path, first: &[u8]) -> Option<String> {
    let is_untouched =
        |saved: Vec<u8>| [first.trim_ascii(), b""].contains(&sheet::body_of(&saved).trim_ascii());
    if !file.exists() || sys::read(file, Limit::CONFIGURATION).is_ok_and(is_untouched) {
        return None;
    }
    let path = printable(&file.to_string_lossy()).into_owned();
    Some(format!("What you typed is kept in this file. Delete it when you no longer need it:\n  {path}\n"))
}

impl<'a> EditorProposer<'a> {
    pub fn new(address: &str, editor: &'a (dyn Fn(&Path) -> Result<()> + Sync)) -> Result<Self> {
        // No later run clears this folder, since it may hold what the user has typed.
        let folder = sys::private_folder_in(&std::env::temp_dir())
            .context("cannot make a private folder for the editor")?;
        Ok(EditorProposer {
            address: AddressPattern::new(address),
            editor,
            folder,
            first_body: OnceLock::new(),
        })
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("attributes.jsonc")
    }

    /// Keeps the file if the user has typed anything in it, and gives the message that says so. It is for a run that has failed.
    pub fn keep_typing(self) -> Option<String> {
        let message = kept_message(&self.file(), self.first_body.get()?)?;
        _ = self.folder.keep();
        Some(message)
    }

    /// The one instance that the address means. `None` if it matches nothing, which the run's check reports.
    fn instance<'s>(&self, state: &'s State) -> Result<Option<Instance<'s>>> {
        let all = state.instances().map(|(_, instance)| instance);
        let covered =
            Vec::from_iter(all.filter(|instance| self.address.covers(&instance.address().instance)));
        let current = Vec::from_iter(covered.iter().copied().filter(|instance| instance.deposed().is_none()));
        match current[..] {
            [] if covered.is_empty() => Ok(None),
            [] => bail!("the address has only deposed objects"),
            [only] => Ok(Some(only)),
            _ => bail!(
                "edit takes one instance, and this address has {}: {}. `tfstate-fix set` changes several at once",
                current.len(),
                some_of(current.iter().map(|instance| instance.address().to_string()))
            ),
        }
    }

    /// Opens the editor until the text gives a patch that the provider takes, or the user gives up.
    fn edit(
        &self,
        loaded: &Loaded,
        state: &State,
        instance: Instance,
        evidence: &Evidence,
    ) -> Result<Proposal> {
        let draft = InstanceDraft::new(state, instance, evidence, &KnownSecrets::default())?;
        let mut body = format!("{:#}\n", draft.redactor().attributes()).into_bytes();
        let (title, address) = (draft.masked_address().to_string(), draft.address.to_string());
        let objects = Objects::Listed([address.clone()].into_iter().collect());
        let (file, first) = (self.file(), self.first_body.get_or_init(|| body.clone()).clone());
        sys::interrupt::spare_on_exit(self.folder.path(), move || kept_message(&file, &first));
        let attempt = |body: &[u8]| {
            let Some(edited) = sheet::parse(body)? else { return Ok(None) };
            let (proposal, _) = ValueEdit::Rewrite(edited).propose(state, &objects, evidence)?;
            loaded.ask_providers(&proposal, &[])?.refusal.map_or(Ok(Some(proposal)), |refusal| bail!(refusal))
        };
        let mut mistake: Option<String> = None;
        for _ in 0..MOST_ROUNDS {
            sys::write_private(&self.file(), &sheet::with_heading(&title, mistake.as_deref(), &body))?;
            (self.editor)(&self.file())?;
            let saved = sheet::body_of(&sys::read(&self.file(), Limit::CONFIGURATION)?);
            // Closing the editor on the same mistake is the way out that keeps the typing.
            if mistake.is_some() && saved == body {
                break;
            }
            body = saved;
            match attempt(&body) {
                Ok(proposal) => return proposal.context("the file is empty, so the edit is given up"),
                Err(error) => {
                    let error = format!("{error:#}");
                    mistake = Some(
                        draft
                            .secrets()
                            .mask_keys(error.strip_prefix(&format!("{address}: ")).unwrap_or(&error)),
                    );
                }
            }
        }
        bail!(mistake.unwrap_or_default())
    }
}

impl Proposer for EditorProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        Profile { gathering: Gathering::SchemasAndProof, ..Profile::of(EDIT) }
    }

    fn prepare(&self, states: &[StateRun], _: &dyn Ui) -> Result<()> {
        ensure!(
            states.len() == 1,
            "edit takes one state, and this run has {}. `tfstate-fix set` changes several at once",
            states.len()
        );
        Ok(())
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let state = loaded.state.get()?;
        *loaded.targets = match_targets(state, std::slice::from_ref(&self.address));
        let Some(instance) = self.instance(state)? else { return Ok(Proposal::default()) };
        let evidence = loaded.evidence_for(state)?;
        let proposal = self.edit(loaded, state, instance, &evidence)?;
        loaded.check_size(&proposal)?;
        Ok(proposal)
    }

    fn check(&self, changes: &mut ChangeSet, _: &RunOptions) -> Result<()> {
        changes.check_targets(std::slice::from_ref(&self.address), "the address")
    }
}
