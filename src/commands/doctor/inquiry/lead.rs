//! One repair that an inquiry has found, and the finding that shows it.

use anyhow::{Context, Result};

use crate::address::{InstanceAddress, ObjectAddress};
use crate::commands::DOCTOR;
use crate::commands::refactor::{moved_block, secret_attributes};
use crate::json::{FIELDS, Path};
use crate::migration::DoctorCheck;
use crate::model::{Declaration, Diagnosis, Effect, Expectation, Finding, Intent, Origin, Proof, Verdict};
use crate::redact::{Change, KnownSecrets};
use crate::state::{Draft, Excerpt, Instance, ResourceMap, SelfCheck, State};

/// One repair of one object.
#[derive(Clone)]
pub struct Lead {
    pub check: DoctorCheck,
    pub address: ObjectAddress,
    pub repair: Repair,
    pub care: Care,
    /// Whether the repair brings back, moves or forgets a secret.
    pub moves_secret: bool,
    pub because: String,
    pub next: String,
    /// The values that change, or that tell which object comes.
    pub changes: Vec<Change>,
    pub expectations: Vec<Expectation>,
    pub declaration: Option<Declaration>,
}

/// What a [`Lead`] does to the state.
#[derive(Clone)]
pub enum Repair {
    /// This entry becomes the current object.
    Put(Excerpt),
    /// The current object gets this text.
    Rewrite(String),
    Forget,
    Move(InstanceAddress),
}

/// The consent that a [`Lead`] needs. The weakest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Care {
    /// `--include-suspected` is enough.
    Suspected,
    /// It takes `--only` or `--agree`.
    Named,
    /// It takes `--agree`, since no plan can show that the user wants it.
    Agreed,
}

impl Lead {
    pub fn new(check: DoctorCheck, address: impl Into<ObjectAddress>, repair: Repair, care: Care) -> Self {
        let (because, next) = (String::new(), "Run `terraform plan`.".into());
        let (changes, expectations, address) = (Vec::new(), Vec::new(), address.into());
        Lead {
            check,
            address,
            repair,
            care,
            moves_secret: false,
            because,
            next,
            changes,
            expectations,
            declaration: None,
        }
    }

    pub fn forgetting(check: DoctorCheck, entry: Instance, care: Care) -> Self {
        Lead {
            moves_secret: !secret_attributes(entry).is_empty(),
            ..Lead::new(check, entry.address(), Repair::Forget, care)
        }
    }

    /// The address at which the plan has the object after the repair.
    pub fn destination(&self) -> &InstanceAddress {
        if let Repair::Move(to) = &self.repair { to } else { &self.address.instance }
    }

    pub fn finding(&self, secrets: &KnownSecrets) -> Finding {
        let (about, at) = (self.check.about(), &self.address.instance);
        let (intent, change) = match &self.repair {
            Repair::Put(_) => (Some(Intent::Enter), Some(Change::of_address(None, Some(at), secrets))),
            Repair::Rewrite(_) => (None, None),
            Repair::Forget if self.address.deposed.is_some() => {
                let change =
                    Change::of_structure(self.address.clone(), Path::key(FIELDS), "the deposed object", None);
                (Some(Intent::Keep), Some(change.in_own_instance()))
            }
            Repair::Forget => (Some(Intent::Remove), Some(Change::of_address(Some(at), None, secrets))),
            Repair::Move(to) => (
                Some(Intent::Move { to: to.clone(), state: None }),
                Some(Change::of_address(Some(at), Some(to), secrets)),
            ),
        };
        let block = matches!(self.repair, Repair::Move(_)).then(|| moved_block(at, self.destination()));
        Finding {
            origin: Origin::Migration(about.into()),
            diagnosis: Some(Diagnosis {
                verdict: Verdict::Suspected,
                only_when_named: self.care != Care::Suspected || self.moves_secret,
                only_when_agreed: self.care == Care::Agreed,
                moves_secret: self.moves_secret,
                is_conversion: false,
                because: secrets.mask_keys(&self.because),
                effect: Effect::Lasting,
                proof: Proof::NotEnough,
            }),
            changes: change.into_iter().chain(self.changes.iter().cloned()).collect(),
            next: secrets.mask_keys(&self.next),
            block: block.filter(|block| secrets.mask_keys(block) == *block),
            expectations: self.expectations.clone(),
            declaration: self.declaration.clone(),
            intent,
            ..Finding::of_command(DOCTOR, about.summary.clone(), self.address.clone(), secrets)
        }
    }
}

/// The edits that make these repairs in `state`.
pub fn draft_of(state: &State, leads: &[&Lead]) -> Result<Draft> {
    let excerpts = leads.iter().map(|lead| match &lead.repair {
        Repair::Put(excerpt) => excerpt.state().map(Some),
        _ => Ok(None),
    });
    let excerpts: Vec<_> = excerpts.collect::<Result<_>>()?;
    let mut map = ResourceMap::of(state);
    for (Lead { address, repair, .. }, excerpt) in leads.iter().zip(&excerpts) {
        let at = &address.instance;
        if let Some(excerpt) = excerpt {
            map.put_current(at, excerpt.only_entry()?)?;
            continue;
        }
        let mut instance = map.remove(at).context(SelfCheck("the entry of a repair is gone"))?;
        let is_meant = |stored: Instance| stored.address().deposed == address.deposed;
        match repair {
            Repair::Move(to) => {
                map.insert(to.clone(), instance)?;
                continue;
            }
            Repair::Rewrite(text) => {
                for object in instance.objects.iter_mut().filter(|object| is_meant(object.stored)) {
                    object.text = Some(text.clone());
                }
            }
            Repair::Forget | Repair::Put(_) => instance.objects.retain(|object| !is_meant(object.stored)),
        }
        if !instance.objects.is_empty() {
            map.put_back(at.clone(), instance);
        }
    }
    Ok(map.into_draft()?.0)
}
