//! Telling, for each error of a plan, what is known of its cause.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::{Blocked, Examination};
use crate::address::InstanceAddress;
use crate::base::pattern;
use crate::commands::doctor::inquiry::is_cured_by_import;
use crate::commands::{REIMPORT, Request};
use crate::model::{ErrorCause, ExplainedError, Finding};
use crate::proof::{Ground, PlanResult, Trial, shown_error};
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::terraform::{PlanError, is_about_access};

/// For how many errors a new import is tried. Each costs an import and a plan.
const MOST_IMPORTS: usize = 3;

/// The explainer of the errors in one state's plans.
pub struct ErrorExplainer<'a, 's> {
    pub examination: &'a Examination<'a, 's>,
    /// The patched state.
    pub state: &'a State<'a>,
    pub secrets: KnownSecrets,
    pub blocked: &'a Blocked,
    /// The errors that name no entry, each with the entry that causes it.
    pub culprits: &'a [(PlanError, InstanceAddress)],
}

/// The version that wrote the state, if the error is that it is too new for the program.
fn newer_writer(error: &PlanError) -> Option<String> {
    static NEWER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"was created by ((?:Terraform|OpenTofu) v?[0-9][\w.-]*\w)"));
    [&error.summary, &error.detail].into_iter().find_map(|text| Some(NEWER.captures(text)?[1].to_owned()))
}

impl ErrorExplainer<'_, '_> {
    /// Explains each error. `uninitialised` is the user's own plan, if that stops for lack of `init`.
    pub fn explain(
        &self,
        uninitialised: Option<&PlanResult>,
        trial: &Trial,
        findings: &[Finding],
    ) -> Result<Vec<ExplainedError>> {
        let first = uninitialised.map_or(&[][..], |user_plan| &user_plan.errors);
        let is_new = |error: &&PlanError| !uninitialised.is_some_and(|user_plan| user_plan.has_error(error));
        let mut explained = Vec::new();
        for error in trial.refreshed().removed_errors(findings) {
            explained.push(self.explained(error, ErrorCause::Patched, "The patch removes this error."));
        }
        let mut has_crash = false;
        let (mut imports, user_plan) = (MOST_IMPORTS, self.examination.prover.users_plan()?);
        for error in first.iter().chain(trial.patched.errors.iter().filter(is_new)) {
            let is_same = |known: &PlanError| known == error || (known.is_crash() && error.is_crash());
            if let Some((_, culprit)) = self.culprits.iter().find(|(known, _)| is_same(known)) {
                // A crash gives an error for each entry that the provider was working on.
                if !error.is_crash() || !std::mem::replace(&mut has_crash, true) {
                    explained.push(self.of_culprit(error, culprit, findings)?);
                }
                continue;
            }
            explained.push(match self.known_cause(error, findings) {
                Some((cause, why)) => self.explained(error, cause, &why),
                None if user_plan.as_ref().is_some_and(|user_plan| !user_plan.has_error(error)) => {
                    let why = "Only the private copy has got as far as this error, and the copy may lack a file. Run \
                               `tfstate-fix doctor` again once the other errors are repaired.";
                    self.explained(error, ErrorCause::Unknown, why)
                }
                None => self.investigated(error, findings, &mut imports)?,
            });
        }
        Ok(explained)
    }

    /// An error that names no entry, or the wrong one, and whose entry was found by leaving parts of the state out.
    fn of_culprit(
        &self,
        error: &PlanError,
        culprit: &InstanceAddress,
        findings: &[Finding],
    ) -> Result<ExplainedError> {
        let error = &PlanError { address: Some(culprit.clone()), place: None, ..error.clone() };
        let seen = "Plans of parts of the state have this error with this entry, and not without it.";
        if let Some(finding) = findings.iter().find(|finding| finding.concerns(culprit)) {
            return Ok(self.explained(
                error,
                ErrorCause::Finding,
                &format!("{seen} See the finding {}.", finding.origin.name()),
            ));
        }
        let Examination { maker, prover, evidence, command, .. } = self.examination;
        let is_shown = self.secrets.mask_keys(&culprit.to_string()) == culprit.to_string();
        if is_shown && is_cured_by_import((maker, prover), (self.state, &evidence(None)?), culprit)? {
            let why =
                format!("{seen} After a new import of the object in a private copy, the plan keeps it:");
            let commands = vec![command(Request::new(REIMPORT, [culprit]))];
            return Ok(ExplainedError { commands, ..self.explained(error, ErrorCause::State, &why) });
        }
        let why = format!(
            "The cause is not known. {seen} But no other entry shows that its provider works, so no edit is offered."
        );
        Ok(self.explained(error, ErrorCause::Unknown, &why))
    }

    fn explained(&self, error: &PlanError, cause: ErrorCause, why: &str) -> ExplainedError {
        ExplainedError {
            summary: shown_error(error, &self.secrets),
            address: error.address.clone().map(|address| self.secrets.mask_address(&address.into())),
            place: error.place.clone(),
            cause,
            why: self.secrets.mask_keys(why),
            commands: Vec::new(),
        }
    }

    fn program(&self) -> String {
        self.examination.maker.runner.name()
    }

    /// Whether a finding is left, and no plan has shown that its patch ends no error.
    fn may_be_cause(&self, finding: &Finding) -> bool {
        !finding.is_in_patch()
            && self.blocked.get(finding).is_none_or(|(ground, _)| *ground != Ground::NoProgress)
    }

    /// The cause that the error itself tells, or that a finding does.
    fn known_cause(&self, error: &PlanError, findings: &[Finding]) -> Option<(ErrorCause, String)> {
        let program = self.program();
        if error.asks_for_upgrade() {
            let why = format!(
                "The lock file has a provider version that the configuration no longer allows. Run `{program} init -upgrade`."
            );
            return Some((ErrorCause::NotState, why));
        }
        if error.asks_for_init() {
            let when = if findings.iter().any(Finding::is_in_patch) {
                " If that fails, write the patch first."
            } else {
                ""
            };
            let has_environments = self.examination.sources.handle.arg.environment.is_some();
            let how = if has_environments {
                ", with the -backend-config of any one of its environments"
            } else {
                ""
            };
            return Some((
                ErrorCause::NotState,
                format!("This directory needs `{program} init`{how}.{when}"),
            ));
        }
        if let Some(writer) = newer_writer(error) {
            let why = format!(
                "{writer} wrote the state, and this {program} is too old to read it. Use that version or a later one."
            );
            return Some((ErrorCause::State, why));
        }
        if let Some(why) = self.examination.sources.upstreams().explain(error, self.state) {
            return Some((ErrorCause::NotState, why));
        }
        let mut suspects = findings.iter().filter(|finding| self.may_be_cause(finding));
        let finding = error.address.as_ref().and_then(|at| suspects.find(|finding| finding.concerns(at)));
        // An address, an attribute or the message of a condition may have words that suggest a lack of access.
        let address = error.address.as_ref().map(ToString::to_string).unwrap_or_default();
        let has_telling_detail = finding.is_none()
            && !error.summary.ends_with("condition failed")
            && !error.is_from_prevent_destroy();
        if is_about_access(&error.summary.replace(&address, ""))
            || (has_telling_detail && is_about_access(&error.detail.replace(&address, "")))
        {
            let why = format!(
                "This is about credentials or the network, by its own words. `{program} plan` prints the details."
            );
            return Some((ErrorCause::NotState, why));
        }
        if let Some(finding) = finding {
            let why =
                format!("The finding {} is about this object, and may be the cause.", finding.origin.name());
            return Some((ErrorCause::Finding, why));
        }
        if error.is_hang() {
            let why = "The provider does not answer for this entry. If it is only slow, give a longer --plan-timeout.";
            return Some((ErrorCause::Unknown, why.into()));
        }
        if error.is_from_prevent_destroy() {
            let why = "The plan would replace or destroy it, which its `prevent_destroy` forbids. The reason is given below.";
            return Some((ErrorCause::Unknown, why.into()));
        }
        if error.summary.contains("No value for required variable") {
            let why = "This is not about the state. Pass the variable with --var-file or --var.";
            return Some((ErrorCause::NotState, why.into()));
        }
        None
    }

    /// What a plan of an empty state, and a new import, show about an error. `imports` is how many may still be tried.
    fn investigated(
        &self,
        error: &PlanError,
        findings: &[Finding],
        imports: &mut usize,
    ) -> Result<ExplainedError> {
        let details = format!("`{} plan` prints the details", self.program());
        let blank = State::blank(None, self.state.lineage.as_deref().unwrap_or_default());
        let without_state = self.examination.prover.in_copy(&blank, true, "an empty state")?;
        if without_state.has_error(error) {
            let why = format!(
                "Nothing in this state causes it, since the plan has this error with an empty state too. {details}."
            );
            return Ok(self.explained(error, ErrorCause::NotState, &why));
        }
        if error.address.is_none()
            && let Some(finding) = findings.iter().find(|finding| self.may_be_cause(finding))
        {
            let why = format!(
                "The error names no object. A finding that is left, such as {}, may be its cause.",
                finding.origin.name()
            );
            return Ok(self.explained(error, ErrorCause::Unknown, &why));
        }
        // The plan of an empty state reads no object, and so may not even sign in. It is no evidence against the state.
        let unknown = format!("The cause is not known: no check that ran explains it. {details}.");
        let is_stored = |address: &&InstanceAddress| {
            !address.resource.is_data
                && self.secrets.mask_keys(&address.to_string()) == address.to_string()
                && self.state.instances().any(|(_, instance)| instance.address().instance == **address)
        };
        let Some(address) = error.address.as_ref().filter(|address| *imports > 0 && is_stored(address))
        else {
            return Ok(self.explained(error, ErrorCause::Unknown, &unknown));
        };
        *imports -= 1;
        let Examination { maker, prover, evidence, .. } = self.examination;
        if !is_cured_by_import((maker, prover), (self.state, &evidence(None)?), address)? {
            let why = format!(
                "{unknown} A new import of the object was tried in a private copy, and did not help."
            );
            return Ok(self.explained(error, ErrorCause::Unknown, &why));
        }
        let why = "The error comes from this entry. A new import of the object was tried in a private copy, and the plan then \
                   kept the object without this error:";
        let commands = vec![(self.examination.command)(Request::new(REIMPORT, [address]))];
        Ok(ExplainedError { commands, ..self.explained(error, ErrorCause::State, why) })
    }
}
