//! Who decides whether a finding is patched.

use anyhow::Result;

use super::inputs::Inputs;
use crate::model::{
    Finding, InputUse, NotPatched, NotPatchedReason, Proof, Verdict, awaited_choice, missing_inputs,
};

/// What a [`Reviewer`] wants done with a finding.
pub enum Decision {
    /// Has no effect on a finding that is left already, such as advice.
    Patch,
    Leave(NotPatched),
    /// The inputs have changed: look at this instance again.
    Reconsider,
}

impl Decision {
    /// To patch, unless there is a message about missing inputs.
    pub fn unless_missing(missing: Option<String>) -> Self {
        missing.map_or(Decision::Patch, |missing| {
            Decision::Leave(NotPatched::new(NotPatchedReason::Input, missing))
        })
    }
}

/// Whoever decides which findings are patched: the flags, a saved plan, or the user at a prompt.
pub trait Reviewer {
    fn inputs(&self) -> &Inputs;
    fn review(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision>;
}

/// The [`Reviewer`] that decides by the flags alone.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub inputs: &'a Inputs,
    pub include_suspected: bool,
    /// The migrations of `--only`.
    pub named: &'a [String],
    /// The findings of `--agree`, each as `ID:ADDRESS`.
    pub agreed: &'a [String],
    /// A missing input is no obstacle, since it will come when the saved plan is applied.
    pub defers_inputs: bool,
}

impl<'a> Policy<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        Policy { inputs, include_suspected: false, named: &[], agreed: &[], defers_inputs: false }
    }

    /// Whether the flags choose a finding, if nothing else keeps it back.
    pub fn includes(&self, finding: &Finding) -> bool {
        let Some(diagnosis) = &finding.diagnosis else { return true };
        let is_one_of_many = diagnosis.verdict == Verdict::Confirmed
            || diagnosis.proof == Proof::Pending
            || (self.include_suspected && !diagnosis.only_when_named)
            || self.named.iter().any(|id| id == finding.origin.name());
        (is_one_of_many && !diagnosis.moves_secret)
            || (!self.agreed.is_empty() && self.agreed.contains(&finding.name()))
    }
}

impl Reviewer for Policy<'_> {
    fn inputs(&self) -> &Inputs {
        self.inputs
    }

    fn review(&mut self, finding: &Finding, _: &[InputUse]) -> Result<Decision> {
        let is_deferred = self.defers_inputs && awaited_choice(&finding.inputs).is_none();
        let missing = missing_inputs(&finding.inputs).filter(|_| !is_deferred);
        if self.includes(finding) {
            return Ok(Decision::unless_missing(missing));
        }
        let suspected = if finding.moves_secret() {
            let id = finding.origin.name();
            format!(
                "it is only suspected, and the entry holds a secret, so only `--agree {id}:ADDRESS` would patch it"
            )
        } else if finding.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.only_when_named) {
            format!(
                "it is only suspected, and may be as you want it; `--only {}` would patch it",
                finding.origin.name()
            )
        } else if finding.proof() == Proof::Missing {
            "it is only suspected; `tfstate-fix doctor --fix` or --verify would prove and patch it, and \
             --include-suspected would patch it without a proof"
                .into()
        } else {
            "it is only suspected; --include-suspected would patch it".into()
        };
        let missing = missing.map(|missing| format!(", and {missing}")).unwrap_or_default();
        Ok(Decision::Leave(NotPatched::new(NotPatchedReason::Suspected, suspected + &missing)))
    }
}
