//! Telling, for each error of a plan, whether the state is its cause.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::Gatherer;
use super::proof::NO_PROGRESS;
use crate::base::pattern;
use crate::plan::{CommandLine, ErrorCause, ExplainedError, Finding};
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::terraform::PlanError;
use crate::verify::{Comparison, is_same_error, shown_error};

/// What explains the errors of one state.
pub struct ErrorExplainer<'a> {
    pub gatherer: &'a Gatherer<'a>,
    /// The patched one.
    pub state: &'a State<'a>,
    pub secrets: KnownSecrets,
    pub command: CommandLine<'a>,
}

/// Many providers sign in only when they first read an object, so an empty state would not show these.
fn is_about_access(text: &str) -> bool {
    static ACCESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b40[13]\b|\bcredentials\b|unauthori[sz]ed|unauthenticated|forbidden|access ?denied|permission denied",
            "|expired ?token|token (has |is )?expired|connection refused|no such host|network is unreachable|i/o timeout",
        ))
    });
    ACCESS.is_match(text)
}

impl ErrorExplainer<'_> {
    pub fn explain(&self, comparison: Comparison, findings: &[Finding]) -> Result<Vec<ExplainedError>> {
        let removed = comparison.removed_errors(findings).into_iter();
        let removed = removed.map(|error| {
            Ok(self.explained(error, ErrorCause::Patched, "The patch removes this error.".into()))
        });
        removed.chain(comparison.patched.errors.iter().map(|error| self.remaining(error, findings))).collect()
    }

    fn explained(&self, error: &PlanError, cause: ErrorCause, why: String) -> ExplainedError {
        ExplainedError {
            summary: shown_error(error, &self.secrets),
            address: error.address.clone().map(|address| self.secrets.mask_address(&address.into())),
            place: error.place.clone(),
            cause,
            why,
            commands: Vec::new(),
        }
    }

    fn remaining(&self, error: &PlanError, findings: &[Finding]) -> Result<ExplainedError> {
        let details = format!("`{} plan` prints the details", self.gatherer.runner.name());
        let not_state = |why: String| Ok(self.explained(error, ErrorCause::NotState, why));
        let may_be_cause =
            |finding: &&Finding| finding.not_patched.as_ref().is_some_and(|left| left.detail != NO_PROGRESS);
        let left = Vec::from_iter(findings.iter().filter(may_be_cause));
        let finding =
            error.address.as_ref().and_then(|address| left.iter().find(|own| own.concerns(address)));
        // A resource, an attribute or the message of a condition may have any of those words.
        let own = error.address.as_ref().map(ToString::to_string).unwrap_or_default();
        let has_own_detail = finding.is_none()
            && !error.summary.ends_with("condition failed")
            && !error.is_from_prevent_destroy();
        if is_about_access(&error.summary.replace(&own, ""))
            || (has_own_detail && is_about_access(&error.detail.replace(&own, "")))
        {
            return not_state(format!(
                "This is about credentials or the network, and not about the state. {details}."
            ));
        }
        if let Some(finding) = finding {
            let why = format!(
                "The finding {} is about this object, and is the likely cause.",
                finding.origin.name()
            );
            return Ok(self.explained(error, ErrorCause::Finding, why));
        }
        if error.is_from_prevent_destroy() {
            let why = "The plan would replace or destroy it, which its `prevent_destroy` forbids. The reason is given below.";
            return Ok(self.explained(error, ErrorCause::Unknown, why.into()));
        }
        if error.summary.contains("No value for required variable") {
            return not_state(
                "This is not about the state. Pass the variable, as in --plan-arg=-var-file=prod.tfvars."
                    .into(),
            );
        }
        let blank = State::blank(Some(self.state), self.state.lineage.as_deref().unwrap_or_default());
        let without_state = self.gatherer.plan(&State::parse(&blank)?, "an empty state")?;
        if without_state.errors.iter().any(|other| is_same_error(error, other, &HashMap::new())) {
            return not_state(format!(
                "This is not about the state: the plan has this error with an empty state too. {details}."
            ));
        }
        let lead = "The plan does not have this error with an empty state";
        let stored =
            |address| self.state.instances().any(|(_, instance)| instance.address().instance == address);
        let Some(address) = error.address.clone().filter(|address| stored(address.clone())) else {
            let why = if left.is_empty() {
                format!("{lead}, and no check that ran knows its cause. {details}.")
            } else {
                format!("{lead}. A finding that is left may be its cause.")
            };
            return Ok(self.explained(error, ErrorCause::Unknown, why));
        };
        let why = format!(
            "{lead}, and no check that ran knows its cause. {details}. If the real object is sound, the first command reads it \
             anew. If it is gone, the second makes Terraform forget it."
        );
        let name = address.to_string();
        let verbs = ["reimport", "rm"].into_iter().filter(|_| self.secrets.mask_keys(&name) == name);
        let commands = verbs.map(|verb| (self.command)(&[verb, &name])).collect();
        Ok(ExplainedError { commands, ..self.explained(error, ErrorCause::Unknown, why) })
    }
}
