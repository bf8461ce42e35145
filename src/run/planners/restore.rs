//! The planner of `restore`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::way_back::WayBack;
use crate::address::AddressPattern;
use crate::backend::{Place, StateArg};
use crate::base::{quoted, sha256, shell_line};
use crate::history::{Copies, CopyKind, Entry, FoundCopy, Survey};
use crate::model::Operation;
use crate::plan::{Consent, Merged, Objection, ObjectionKind, Proposal, Rewind, RewindSource, bring_back};
use crate::run::{Loaded, NamedCopy, Planner};
use crate::state::{State, StateError, Work};

/// The planner that puts a copy of a state back, or some of its resources.
pub struct RestorePlanner<'a> {
    pub source: RestoreSource<'a>,
    pub targets: Vec<AddressPattern>,
    pub consent: Consent<'a>,
}

/// How the user has named the copy.
#[derive(Clone, Copy)]
pub enum RestoreSource<'a> {
    /// A backup's id or number, or `None` for the latest. This takes back our own writes, and objects to any other.
    Backup(Option<&'a str>),
    /// A file, a URL, or the id of any copy.
    Copy(&'a Path),
}

/// The copy that the user means.
struct Chosen {
    name: String,
    text: String,
    sha256: String,
    is_encrypted: bool,
}

/// The command that restores a state with these flags.
fn command(loaded: &Loaded, flags: impl IntoIterator<Item = String>) -> String {
    let words = ["tfstate-fix".into(), "restore".into()].into_iter().chain(loaded.handle.arg.words());
    let backups = loaded.history().map(|history| history.flags).unwrap_or_default();
    shell_line(&Vec::from_iter(words.chain(flags).chain(backups)))
}

impl RestorePlanner<'_> {
    fn choose(&self, loaded: &mut Loaded, copies: &mut Copies) -> Result<Chosen> {
        let id = match self.source {
            RestoreSource::Copy(place) if NamedCopy::is_place(place) => {
                let mut source = loaded.options.one_state(&StateArg::to(place))?;
                let snapshot = loaded.options.read_state(&mut source)?;
                let sha256 = snapshot.sha256().to_owned();
                let NamedCopy { name, text } = NamedCopy::of(source.location, snapshot.bytes)?;
                let is_own = |entry: &&Entry| entry.before_sha256 == sha256;
                let is_encrypted =
                    source.is_encrypted || copies.entries.iter().filter(is_own).any(|entry| entry.encrypted);
                return Ok(Chosen { name, text, sha256, is_encrypted });
            }
            RestoreSource::Copy(id) => id.to_string_lossy().into_owned(),
            RestoreSource::Backup(Some(id)) => id.into(),
            RestoreSource::Backup(None) => latest_backup(loaded, copies)?,
        };
        if let Some(entry) = copies.adopt(&id)? {
            loaded.warnings.push(format!("backup {} was made of {}", entry.id, entry.state));
        }
        if matches!(self.source, RestoreSource::Backup(_)) && copies.entry(&id).is_none() {
            let problem =
                String::from_iter(copies.unsearched.first().map(|problem| format!(". But {problem}")));
            bail!(
                "there is no backup {} in {}; `tfstate-fix history` lists them{problem}",
                quoted(&id),
                copies.location()
            );
        }
        ensure!(
            copies.is_usable(&id),
            "backup {id} is a pulled copy, in the clear, so it goes back through the CLI: name the working directory, with \
             --via-cli"
        );
        let FoundCopy { id, bytes, entry } = copies.resolve(&id)?;
        let (sha256, own) = (sha256(&bytes), entry.as_ref().filter(|entry| entry.id == id));
        let text = match (own.map(|entry| &entry.record), loaded.state.get()) {
            // The move created this state, so the way back leads to one with nothing in it.
            (Some(record), Ok(now)) if bytes.is_empty() && record.transfer.is_some() => {
                State::blank(Some(now), now.lineage.as_deref().unwrap_or_default())
            }
            (Some(record), _) if record.before_serial.is_none() => bail!(
                "backup {id} is of a file that was not a state; choose another with --backup, or any copy that `history \
                 --all` lists with --from"
            ),
            _ => NamedCopy::of(id.clone(), bytes)?.text,
        };
        Ok(Chosen { name: id, text, sha256, is_encrypted: entry.is_some_and(|entry| entry.encrypted) })
    }
}

fn latest_backup(loaded: &Loaded, copies: &Copies) -> Result<String> {
    if let Some(problem) = copies.unsearched.first() {
        bail!("{problem}. Name a backup with --backup");
    }
    let last = copies.writes(loaded.snapshot.sha256()).pop().map(|write| write.id.clone());
    last.with_context(|| {
        format!(
            "this state has no backup in {}. `tfstate-fix history --all` lists other copies, for `restore --from`",
            copies.location()
        )
    })
}

/// The objection to a copy that nothing shows to be of this state. `own` are the lineages of the state's own journal.
fn other_lineage(
    loaded: &Loaded,
    name: &str,
    copy: &State,
    own: &[Option<String>],
    survey: &Survey,
    is_adopted: bool,
) -> Option<Objection> {
    let stored = survey.stored().map(|own| own.summary.lineage.as_deref());
    let known = match loaded.state.lineage() {
        Some(lineage) => vec![Some(lineage)],
        None => Vec::from_iter(own.iter().map(Option::as_deref).chain(stored)),
    };
    let reason = match known.contains(&copy.lineage.as_deref()) {
        false if !known.is_empty() => format!("{name} has another lineage, so it is a copy of another state"),
        false if is_adopted => format!("nothing shows that the backup {name} is of this state"),
        _ => return None,
    };
    Some(Objection::new(ObjectionKind::OtherLineage, reason))
}

/// The sign that something else wrote a state that is lost now, after our last write.
fn later_work(loaded: &Loaded, journal: &[Entry], survey: &Survey, lineage: Option<&str>) -> Option<String> {
    let ours = journal.iter().map(|entry| entry.record.after_serial).max().unwrap_or(0);
    let mut copies = survey.stored().filter(|own| own.summary.lineage.as_deref() == lineage).enumerate();
    let newer = copies.find(|(rank, own)| match own.copy.kind {
        // Terraform makes that copy just before it writes, so one with our serial means that it wrote after us.
        CopyKind::TerraformBackup => own.summary.serial >= ours,
        CopyKind::Version => *rank == 0 && own.summary.serial != ours,
        _ => false,
    });
    if let Some((_, own)) = newer {
        let (id, serial) = (&own.copy.id, own.summary.serial);
        return Some(format!(
            "the copy {id} is newer than ours (serial {serial}). To put that copy back, run `{}`",
            command(loaded, [format!("--from={id}")])
        ));
    }
    // One more than ours is the write that tore it.
    let serial = loaded.state.remains().serial.filter(|serial| *serial > ours.saturating_add(1))?;
    Some(format!(
        "the damaged file has serial {serial}, and our last write had {ours}, so it holds later work, which `tfstate-fix \
         doctor` can salvage"
    ))
}

impl Planner for RestorePlanner<'_> {
    fn operation(&self) -> Operation {
        Operation::Restore
    }

    /// The proposal is empty if the state has the copy's content already.
    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let (now, is_strict) = (loaded.state.get(), matches!(self.source, RestoreSource::Backup(_)));
        if let Err(error @ StateError::Encrypted) = now {
            bail!(error);
        }
        let (is_lost, mut copies) = (now.is_err() || loaded.state.is_blank(), loaded.our_copies()?);
        let own_lineages = Vec::from_iter(copies.entries.iter().map(|entry| entry.record.lineage.clone()));
        Work::Compare.check_size(loaded.snapshot.bytes.len())?;
        now.iter().try_for_each(|now| {
            if self.targets.is_empty() { Work::Compare } else { Work::Merge }.check(now)
        })?;
        let mut survey = Survey::default();
        if is_lost || !is_strict {
            copies = copies.with_all(loaded.state.serial());
            survey = copies.survey(loaded.snapshot.sha256());
        }
        let Chosen { name, text, sha256, is_encrypted } = self.choose(loaded, &mut copies)?;
        let is_adopted = copies.entries.len() > own_lineages.len();
        loaded.warn_once(copies.unsearched.iter().cloned().chain(survey.warnings()));
        let source = if is_strict { RewindSource::Backup } else { RewindSource::Copy };
        let rewind =
            Rewind { is_whole: self.targets.is_empty(), is_encrypted, ..Rewind::new(name.clone(), source) };
        let mut way =
            WayBack { highest_serial: survey.highest_serial, ..WayBack::new(String::new(), rewind) };
        let (copy, writes) = (State::parse(&text)?, copies.writes(loaded.snapshot.sha256()));
        way.objections.extend(other_lineage(loaded, &name, &copy, &own_lineages, &survey, is_adopted));
        let (is_chain, last) =
            (way.follow(&writes, &sha256, copy.serial), writes.last().map(|write| &write.record));
        let others_work = match &now {
            Err(error) if !error.is_damage() => {
                Some(format!("something else has replaced the state ({error})"))
            }
            Ok(_)
                if writes
                    .last()
                    .is_some_and(|last| is_chain && last.after_sha256 == loaded.snapshot.sha256()) =>
            {
                None
            }
            Ok(now) if !is_lost && is_chain => Some(format!(
                "something else has written the state since backup {name} (our last serial was {}, and it is now {})",
                last.map_or(0, |last| last.after_serial),
                now.serial
            )),
            _ if !is_chain => Some(format!("something else has written the state since backup {name}")),
            _ => later_work(loaded, &copies.entries, &survey, copy.lineage.as_deref()),
        };
        let is_torn_later = loaded.state.remains().serial > last.map(|last| last.after_serial);
        way.rewind.is_named = others_work.is_none() && !is_torn_later;
        let is_foreign = now.as_ref().is_err_and(|error| !error.is_damage());
        let objection = others_work.filter(|_| is_strict || is_foreign);
        let mut unknown = writes.iter().filter(|write| way.rewind.later_writes.contains(&write.id));
        let unknown = unknown.rfind(|write| Operation::named(&write.record.operation).is_none());
        loaded.warnings.extend(unknown.map(|Entry { id, .. }| {
            format!("write {id} was made by a newer tfstate-fix. If it changed other states too, they stay as they are")
        }));
        // A state does not mark all its secrets, and only our own writes have noted theirs.
        let hides_values = is_strict && (objection.is_some() || unknown.is_some() || is_lost);
        way.objections.extend(objection.map(|reason| Objection::new(ObjectionKind::LaterWork, reason)));
        if is_lost {
            let newest = survey.newest(copy.lineage.as_deref());
            if is_strict {
                way.doubt_choice(&copies, &survey, newest.map(|own| &own.copy));
            }
            if let Some(newest) = newest.filter(|own| own.sha256 != sha256) {
                way.rewind.newest = Some(NamedCopy::with_id(&newest.copy.id, &copies)?.text);
            }
        }
        if self.targets.is_empty() {
            if now.is_ok_and(|now| now.has_content_of(&copy)) {
                return Ok(Proposal::default());
            }
            drop(copy);
            way.text = text;
        } else {
            let now = now.ok().context(
                "--target keeps the rest of the state, which cannot be read. Restore all of it, or run `tfstate-fix doctor`",
            )?;
            let Merged { text: merged, conflicts } = bring_back(now, &copy, &self.targets)?;
            way.doubt_namesakes(&conflicts);
            (way.text, way.rewind.newest) = (merged, None);
            drop(copy);
            drop(text);
        }
        way.compare(loaded, &copies.entries, hides_values)?;
        if !self.targets.is_empty() && way.rewind.differences.is_empty() {
            return Ok(Proposal::default());
        }
        way.into_proposal(loaded)
    }

    fn consent(&self) -> Consent<'_> {
        self.consent
    }

    fn command_with(&self, loaded: &Loaded, proposal: &Proposal) -> Option<String> {
        let copy = match self.source {
            RestoreSource::Backup(_) => format!("--backup={}", proposal.rewind.as_ref()?.copy),
            RestoreSource::Copy(place) => format!("--from={}", Place::parse(place).safe_argument()),
        };
        let targets =
            self.targets.iter().map(|target| format!("--target={}", loaded.secrets.mask_keys(&target.text)));
        let is_lineage = |objection: &Objection| objection.kind == ObjectionKind::OtherLineage;
        let flags = [
            (proposal.objections.iter().any(is_lineage), "--other-lineage"),
            (!proposal.objections.iter().all(is_lineage), "--force"),
        ];
        let flags = flags.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, flag)| flag.into());
        Some(command(loaded, [copy].into_iter().chain(targets).chain(flags)))
    }
}
