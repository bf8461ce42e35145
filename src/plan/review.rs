//! Who decides whether a finding is patched.

use anyhow::Result;

use super::{InputUse, Inputs};
use crate::report::{Finding, NotPatched, NotPatchedReason, Verdict};

pub enum Decision {
    /// Has no effect on a finding that is left already, such as advice.
    Patch,
    Leave(NotPatched),
    /// The inputs have changed: look at this instance again.
    Reconsider,
}

pub trait Reviewer {
    fn inputs(&self) -> &Inputs;
    fn review(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision>;
}

/// Decides by the flags alone.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub inputs: &'a Inputs,
    pub include_suspected: bool,
    /// The migrations of `--only`.
    pub named: &'a [String],
    /// A missing input is no obstacle, since it will come when the saved plan is applied.
    pub defers_inputs: bool,
}

impl<'a> Policy<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        Policy { inputs, include_suspected: false, named: &[], defers_inputs: false }
    }

    pub fn includes(&self, finding: &Finding) -> bool {
        finding.verdict == Verdict::Confirmed
            || (self.include_suspected && !finding.only_when_named)
            || self.named.contains(&finding.migration)
    }
}

impl Reviewer for Policy<'_> {
    fn inputs(&self) -> &Inputs {
        self.inputs
    }

    fn review(&mut self, finding: &Finding, _: &[InputUse]) -> Result<Decision> {
        let suspected = match finding.only_when_named {
            true => format!(
                "it is only suspected, and may be as you want it; `--only {}` would patch it",
                finding.migration
            ),
            false => "it is only suspected; --include-suspected would patch it".into(),
        };
        Ok(
            match (
                self.includes(finding),
                finding
                    .missing_inputs()
                    .filter(|_| !self.defers_inputs || finding.awaited_choice().is_some()),
            ) {
                (true, None) => Decision::Patch,
                (true, Some(missing)) => Decision::Leave(NotPatched::new(NotPatchedReason::Input, missing)),
                (false, None) => Decision::Leave(NotPatched::new(NotPatchedReason::Suspected, suspected)),
                (false, Some(missing)) => Decision::Leave(NotPatched::new(
                    NotPatchedReason::Suspected,
                    format!("{suspected}, and {missing}"),
                )),
            },
        )
    }
}
