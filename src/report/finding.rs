//! One fault in one instance.

use serde::{Deserialize, Serialize};

use super::Verified;
use crate::base::shell_line;
use crate::migration::Effect;
use crate::redact::{Change, KnownSecrets};
use crate::state::Address;

#[derive(Clone, Serialize)]
pub struct Finding {
    pub migration: String,
    pub revision: u32,
    pub summary: String,
    #[serde(flatten)]
    pub address: Address,
    /// Where the instance starts in the state.
    pub line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration: Option<Declaration>,
    pub verdict: Verdict,
    /// `--include-suspected` is not enough, since a wanted change looks the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_when_named: bool,
    /// What confirms it, or what would.
    pub because: String,
    pub effect: Effect,
    pub changes: Vec<Change>,
    pub next: String,
    /// Quoted for a POSIX shell.
    pub commands: Vec<String>,
    pub inputs: Vec<Input>,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<NotPatched>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<Verified>,
    /// The address and the changes from before [`Finding::mask_keys`], if that changed them.
    #[serde(skip)]
    pub exact: Option<Box<(Address, Vec<Change>)>>,
}

/// Where the configuration declares a resource.
#[derive(Clone, Serialize)]
pub struct Declaration {
    pub file: String,
    pub line: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Confirmed,
    Suspected,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Confirmed => "confirmed",
            Verdict::Suspected => "suspected",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Planned,
    Patched,
    Left,
}

#[derive(Clone, Serialize)]
pub struct NotPatched {
    pub reason: NotPatchedReason,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NotPatchedReason {
    Suspected,
    Input,
    Advice,
    Held,
    Declined,
}

impl NotPatched {
    pub fn new(reason: NotPatchedReason, detail: impl ToString) -> Self {
        NotPatched { reason, detail: detail.to_string() }
    }
}

/// A variable that a finding's patch needs. Its value is never here.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Input {
    pub name: String,
    /// With `key`: what one value belongs to, such as a `client_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub supplied: bool,
    pub sensitive: bool,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// If there are any, the value must be one of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}

impl Input {
    /// `client_secret for client_id 1111…`
    pub fn title(&self) -> String {
        match self.per.as_ref().zip(self.key.as_ref()) {
            Some((per, key)) => format!("{} for {per} {key}", self.name),
            None => self.name.clone(),
        }
    }
}

#[derive(Serialize)]
pub struct RuledOut {
    pub migration: String,
    #[serde(flatten)]
    pub address: Address,
    pub because: String,
}

#[derive(Serialize)]
pub struct Ignored {
    pub migration: String,
    #[serde(flatten)]
    pub address: Address,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<jiff::Timestamp>,
}

impl Finding {
    /// Masks the instance keys that are secret, in every address.
    pub fn mask_keys(&mut self, secrets: &KnownSecrets) {
        let is_secret = |address: &String| secrets.mask_keys(address) != *address;
        if is_secret(&self.address.instance)
            || self.changes.iter().flat_map(|change| &change.address).any(is_secret)
        {
            self.exact = Some(Box::new((self.address.clone(), self.changes.clone())));
        }
        let elsewhere = self.changes.iter_mut().flat_map(|change| &mut change.address);
        let detail = self.left.iter_mut().map(|left| &mut left.detail);
        for text in elsewhere.chain(detail).chain([&mut self.address.instance]) {
            *text = secrets.mask_keys(text);
        }
    }

    /// The true address, for the journal, saved plans and real plans. It must not be shown.
    pub fn exact_address(&self) -> &Address {
        self.exact.as_ref().map_or(&self.address, |exact| &exact.0)
    }

    /// The changes with their true addresses.
    pub fn exact_changes(&self) -> &[Change] {
        self.exact.as_ref().map_or(&self.changes, |exact| &exact.1)
    }

    pub fn leave(&mut self, left: NotPatched) {
        self.outcome = Outcome::Left;
        self.left = Some(left);
    }

    pub fn has_all_inputs(&self) -> bool {
        self.inputs.iter().all(|input| input.supplied)
    }

    /// Until it is made, the changes are not known, and so cannot be reviewed.
    pub fn awaited_choice(&self) -> Option<&Input> {
        self.inputs.iter().find(|input| !input.supplied && !input.choices.is_empty())
    }

    /// What is missing and how to give it, if anything is.
    pub fn missing_inputs(&self) -> Option<String> {
        if let Some(Input { name, choices, .. }) = self.awaited_choice() {
            const SHOWN: usize = 8;
            let flags = choices
                .iter()
                .take(SHOWN)
                .map(|choice| format!("`{}`", shell_line(&["--var", &format!("{name}={choice}")])));
            let more = (choices.len() > SHOWN)
                .then(|| format!("one of {} more in the JSON report", choices.len() - SHOWN));
            return Some(format!(
                "it needs your choice: give {}",
                flags.chain(more).collect::<Vec<_>>().join(" or ")
            ));
        }
        let mut names: Vec<&str> =
            self.inputs.iter().filter(|i| !i.supplied).map(|i| i.name.as_str()).collect();
        names.dedup();
        let per = self.inputs.iter().filter(|input| !input.supplied).find_map(|input| input.per.as_ref());
        let in_map = per.map(|per| format!(" (a map there must have this {per})")).unwrap_or_default();
        let ways = |name: &&str| {
            format!("{name}: set TFSTATE_FIX_VAR_{name}, or give `--var {name}=…` or --var-file{in_map}")
        };
        (!names.is_empty())
            .then(|| format!("it needs {}", names.iter().map(ways).collect::<Vec<_>>().join("; and ")))
    }
}
