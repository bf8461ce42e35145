//! Who decides whether a finding is patched.

use anyhow::Result;

use super::Inputs;
use crate::model::{
    Consent, Finding, InputUse, NotPatched, NotPatchedReason, Proof, awaited_choice, missing_inputs,
};

/// What a [`Reviewer`] wants done with a finding.
pub enum Decision {
    /// Patch the finding, unless it is left already, as advice is.
    Patch,
    Leave(NotPatched),
    /// The inputs have changed: look at this instance again.
    Reconsider,
}

impl Decision {
    /// The decision to patch, unless there is a message about missing inputs.
    pub fn unless_missing(missing: Option<String>) -> Self {
        missing.map_or(Decision::Patch, |missing| {
            Decision::Leave(NotPatched::new(NotPatchedReason::Input, missing))
        })
    }
}

/// Whoever decides which findings are patched: the flags, a saved plan, or the user at a prompt.
pub trait Reviewer {
    fn inputs(&self) -> &Inputs;

    fn consent(&self) -> &Consent;

    /// Shows findings that are about to be reviewed, and that one answer may cover.
    fn introduce(&mut self, _findings: &[&Finding]) -> Result<()> {
        Ok(())
    }

    fn review(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision>;
}

/// The [`Reviewer`] that decides by the flags alone.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub inputs: &'a Inputs,
    pub consent: &'a Consent,
    /// Whether a missing input is no obstacle, since it will come when the saved plan is applied.
    pub defers_inputs: bool,
}

impl<'a> Policy<'a> {
    pub fn new(inputs: &'a Inputs, consent: &'a Consent) -> Self {
        Policy { inputs, consent, defers_inputs: false }
    }
}

/// Why a suspected finding is left, and the one flag that would patch it.
pub fn why_suspected(finding: &Finding) -> String {
    let id = finding.origin.name();
    if finding.moves_secret() {
        format!(
            "it is only suspected, and the entry holds a secret, so only `--agree {id}:ADDRESS` would patch it"
        )
    } else if finding.needs_agreement() {
        format!(
            "it is only suspected, and no plan can show that you want it, so only `--agree {id}:ADDRESS` would patch it"
        )
    } else if finding.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.only_when_named) {
        format!("it is only suspected, and may be as you want it; `--only {id}` would patch it")
    } else if finding.proof() == Proof::Missing {
        "it is only suspected; `tfstate-fix doctor --fix` would prove and patch it".into()
    } else {
        "it is only suspected; --include-suspected would patch it".into()
    }
}

impl Reviewer for Policy<'_> {
    fn inputs(&self) -> &Inputs {
        self.inputs
    }

    fn consent(&self) -> &Consent {
        self.consent
    }

    fn review(&mut self, finding: &Finding, _: &[InputUse]) -> Result<Decision> {
        let is_deferred = self.defers_inputs && awaited_choice(&finding.inputs).is_none();
        let missing = if is_deferred { None } else { missing_inputs(&finding.inputs) };
        if self.consent.includes(finding) {
            return Ok(Decision::unless_missing(missing));
        }
        let missing = missing.map(|missing| format!(", and {missing}")).unwrap_or_default();
        Ok(Decision::Leave(NotPatched::new(NotPatchedReason::Suspected, why_suspected(finding) + &missing)))
    }
}
