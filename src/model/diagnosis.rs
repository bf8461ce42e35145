//! How sure a finding is, what its patch achieves, and why it may stay unpatched.

use serde::Deserialize;

/// A migration's judgement of a finding. An edit that the user named has none.
#[derive(Clone)]
pub struct Diagnosis {
    pub verdict: Verdict,
    /// `--include-suspected` is not enough, since a wanted change looks the same.
    pub only_when_named: bool,
    /// Only `--agree` is enough, since no plan can show that the user wants the patch.
    pub only_when_agreed: bool,
    /// Its patch takes a secret to another owner, or forgets it, so no flag for many findings is enough.
    pub moves_secret: bool,
    /// Its patch changes only how values are stored, and none of the values.
    pub is_conversion: bool,
    /// The evidence that confirms the finding, or that would.
    pub because: String,
    pub effect: Effect,
    pub proof: Proof,
}

/// Whether a finding is suspected for no other reason than that no real provider has shown its patch to work.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    /// It is confirmed, or there are other doubts too.
    NotEnough,
    Missing,
    /// The real plans of this run will confirm it, or keep it from being written.
    Pending,
}

/// How sure it is that a finding is a fault. The surer one comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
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

/// How long a patch helps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Lasting,
    UntilRefresh,
    Advice,
    /// The effect of an edit that the user asked for is not known.
    #[serde(skip_deserializing)]
    Unknown,
}

impl Effect {
    pub fn name(self) -> &'static str {
        match self {
            Effect::Lasting => "lasting",
            Effect::UntilRefresh => "until-refresh",
            Effect::Advice => "advice",
            Effect::Unknown => "unknown",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Effect::Lasting => "the patch survives a refresh",
            Effect::UntilRefresh => "the provider writes the value back at the next refresh",
            Effect::Advice => "no patch helps, so none is offered",
            Effect::Unknown => "a refresh may write the old value back",
        }
    }
}

/// Why a finding stays as it is.
#[derive(Clone)]
pub struct NotPatched {
    pub reason: NotPatchedReason,
    pub detail: String,
}

/// The kinds of [`NotPatched`].
#[derive(Clone, Copy, PartialEq)]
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
