//! The stage that puts each entry which a patch changes to the provider that is installed for it.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use anyhow::Result;

use super::Loaded;
use crate::base::some_of;
use crate::model::{OperationKind, Proposal};
use crate::provider::{Reading, read_built_in};
use crate::redact::KnownSecrets;
use crate::state::{Instance, State, changed_entries, pairs};
use crate::terraform::Package;

/// What the providers make of a patch.
#[derive(Default)]
pub struct ProviderCheck {
    /// Why the patch must not be written.
    pub refusal: Option<String>,
    pub warnings: Vec<String>,
}

/// Whether two entries are the same to a provider, wherever they stand.
fn reads_alike(a: Instance, b: Instance) -> bool {
    let text = |entry: Instance, name| entry.member(name).map(|value| value.text().to_owned());
    (a.provider(), &a.resource.type_name, a.schema_version())
        == (b.provider(), &b.resource.type_name, b.schema_version())
        && ["identity", "identity_schema_version"].iter().all(|name| text(a, name) == text(b, name))
        && a.has_attributes_of(b)
}

impl Loaded<'_> {
    /// Whether the patch of this run is put to the providers. A way back must stay open whatever they say, real plans
    /// judge what `doctor` writes, and `plan` runs no provider.
    fn is_put_to_providers(&self, proposal: &Proposal) -> bool {
        let is_checked = match self.operation.kind {
            OperationKind::Edit => true,
            OperationKind::Repair => !self.is_dry_run && !self.operation.runs_terraform,
            OperationKind::WayBack | OperationKind::Forecast | OperationKind::Look => false,
        };
        is_checked && proposal.rewind.is_none() && !proposal.patch.is_empty()
    }

    /// The name of the provider that reads an entry here, and what it makes of the entry. `None` if the user has said that
    /// another version is in use, or if no provider at all is installed.
    fn reading(
        &self,
        packages: &[Package],
        entry: Instance,
        secrets: &dyn Fn() -> KnownSecrets,
    ) -> Option<(String, Reading)> {
        let provider = entry.provider();
        if provider.is_built_in() {
            return Some(("Terraform".into(), read_built_in(entry)));
        }
        let agreeing = || packages.iter().filter(|package| package.provider.agrees_with(provider));
        let Some(package) =
            agreeing().find(|package| package.provider == *provider).or_else(|| agreeing().next())
        else {
            let name = provider.short().to_string();
            return (!packages.is_empty()).then(|| {
                (name.clone(), Reading::CannotTell(format!("{name} is not installed in this directory")))
            });
        };
        let stated = self
            .options
            .evidence
            .provider_versions
            .iter()
            .rfind(|stated| stated.provider.agrees_with(provider));
        let is_in_use = stated.is_none_or(|stated| Some(&stated.version) == package.version.as_ref());
        is_in_use.then(|| {
            (package.title(), self.options.providers.installed(package.clone()).read(entry, secrets))
        })
    }

    /// Refuses a patch after which an installed provider cannot read an entry, unless that could not be read before either.
    /// `others` are the states that are written together with this one, from which an entry may come.
    pub fn ask_providers(&self, proposal: &Proposal, others: &[Loaded]) -> Result<ProviderCheck> {
        if !self.is_put_to_providers(proposal) {
            return Ok(ProviderCheck::default());
        }
        let packages = self.options.installed_packages(self.handle)?;
        let has_built_in =
            |state: &State| state.resources.iter().any(|resource| resource.provider.is_built_in());
        if packages.is_empty() && !(self.handle.workdir.is_some() && self.state.get().is_ok_and(has_built_in))
        {
            return Ok(ProviderCheck::default());
        }
        let text = proposal.patch.result(&self.snapshot.bytes)?;
        let (old, new) = (self.state.get().ok(), State::parse(&text)?);
        let secrets = LazyCell::new(|| {
            let states = old.into_iter().chain([&new]);
            let of_states = states.fold(self.secrets.clone(), |known, state| known.with_all_of(state));
            proposal.findings.iter().fold(of_states, |known, finding| known.and(&finding.secrets))
        });
        let [before, after] = changed_entries(old, &new);
        let (mut broken, mut doubts) = (Vec::new(), BTreeMap::<(String, String), Vec<String>>::new());
        for pair in pairs(&before, &after, true) {
            let [earlier, Some(entry)] = pair else { continue };
            if entry.resource.is_data || earlier.is_some_and(|earlier| reads_alike(earlier, entry)) {
                continue;
            }
            let Some((title, reading)) = self.reading(&packages, entry, &|| secrets.clone()) else {
                continue;
            };
            let was_read = || match earlier {
                Some(earlier) => self.reads(&packages, earlier),
                None => Some(!others.iter().any(|other| other.has_unreadable(entry))),
            };
            let address = || secrets.mask_address(&entry.address()).to_string();
            let doubt = match reading {
                Reading::Read(_) => continue,
                Reading::Unreadable(_, why) => match was_read() {
                    Some(true) => {
                        broken.push(format!("{title} could not read {} after this change: {why}", address()));
                        continue;
                    }
                    Some(false) => (format!("{title} still cannot read"), why),
                    None => (format!("{title} cannot read"), why),
                },
                Reading::CannotTell(why) => ("only a plan can tell whether the provider reads".into(), why),
            };
            doubts.entry(doubt).or_default().push(address());
        }
        let warning = |((lead, why), addresses)| format!("{lead} {}: {why}", some_of(addresses));
        Ok(ProviderCheck { refusal: refusal(&broken), warnings: doubts.into_iter().map(warning).collect() })
    }

    /// Whether the installed provider reads an entry. `None` if that cannot be told.
    fn reads(&self, packages: &[Package], entry: Instance) -> Option<bool> {
        match self.reading(packages, entry, &KnownSecrets::default)?.1 {
            Reading::Read(_) => Some(true),
            Reading::Unreadable(..) => Some(false),
            Reading::CannotTell(_) => None,
        }
    }

    /// Whether this state has such an entry, and its own provider cannot read it.
    fn has_unreadable(&self, entry: Instance) -> bool {
        let (Ok(state), Ok(packages)) = (self.state.get(), self.options.installed_packages(self.handle))
        else {
            return false;
        };
        let mut own = state.instances().map(|(_, own)| own).filter(|own| reads_alike(*own, entry));
        own.any(|own| self.reads(&packages, own) == Some(false))
    }
}

/// The error for the entries that a patch would break, if there are any.
fn refusal(broken: &[String]) -> Option<String> {
    let (first, others) = broken.split_first()?;
    let others =
        if others.is_empty() { String::new() } else { format!(" The same goes for {} more.", others.len()) };
    Some(format!(
        "{first}.{others} The plan would fail, so nothing is written. If the change is meant for another version of the provider, install that first"
    ))
}
