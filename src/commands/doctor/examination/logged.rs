//! Telling, for each error in the log of `--log`, whether an edit of the state can help.

use std::sync::Arc;

use crate::base::{count, some_of};
use crate::commands::doctor::logic::{CommandLine, destroyed_by, removal};
use crate::evidence::PlanJson;
use crate::model::{ErrorCause, ExplainedError, Finding, LogReport};
use crate::proof::{PlanResult, shown_error};
use crate::redact::{KnownSecrets, is_secret_id};
use crate::state::State;
use crate::terraform::{LoggedError, LoggedOperation, PlanError, RunLog, Verb};

const NOT_THE_CAUSE: &str = "The state is not the cause";

/// The explainer of one log.
pub struct LogExplainer<'a> {
    pub log: &'a RunLog,
    /// The state as it is stored.
    pub state: &'a State<'a>,
    pub findings: &'a [Finding],
    /// The plan of that state, and what is said of its errors. `None` if no plan can be made.
    pub today: Option<(&'a PlanResult, &'a [ExplainedError])>,
    /// Whether the log has told of an object that could not be imported.
    pub has_missing: bool,
    pub secrets: &'a KnownSecrets,
    pub command: CommandLine<'a>,
}

impl LogExplainer<'_> {
    pub fn explain(&self) -> LogReport {
        // What an apply has failed to create is in no state, so only the plan and the log know its secrets.
        let secret_id = |each: &LoggedOperation| {
            each.id.clone().filter(|id| is_secret_id(&each.address.resource.type_name, id))
        };
        let ids = self.log.operations.iter().filter_map(secret_id).collect();
        let secrets = &self.secrets.with(self.plan().sensitive_values()).with(ids);
        LogExplainer { secrets, ..*self }.report()
    }

    fn report(&self) -> LogReport {
        let is_told = |logged: &&LoggedError| {
            let is_same = |error: &PlanError| {
                error.summary == logged.error.summary
                    && (error.address == logged.error.address || logged.error.address.is_none())
            };
            self.today.is_some_and(|(planned, _)| {
                planned.has_error(&logged.error) || planned.errors.iter().any(is_same)
            })
        };
        let errors = Vec::from_iter(
            self.log.errors.iter().filter(|logged| !is_told(logged)).map(|logged| self.error(logged)),
        );
        let of_plan = self.today.into_iter().flat_map(|(_, errors)| errors);
        let causes = Vec::from_iter(errors.iter().chain(of_plan).map(|error| error.cause));
        let is_innocent = self.findings.is_empty()
            && !self.has_missing
            && causes.iter().all(|cause| *cause == ErrorCause::NotState);
        let verdict = match &self.updated_again()[..] {
            _ if !is_innocent => None,
            [] if self.log.errors.is_empty() => self.today.map(|_| {
                format!("The log has no error, and nothing that it has created is missing. {NOT_THE_CAUSE} of anything that it shows.")
            }),
            [] => Some(format!("{NOT_THE_CAUSE} of the {} in the log. No edit of it can help.", count(self.log.errors.len(), "error"))),
            again => Some(self.secrets.mask_keys(&format!(
                "The log has an update of {} that worked, and the plan has an update there again. If that is the same change, the \
                 state is not the cause: each refresh reads the old value from the real object, so no edit lasts. Change the \
                 configuration, or list the value in `ignore_changes`.",
                some_of(again)
            ))),
        };
        LogReport { errors, verdict }
    }

    fn plan(&self) -> Arc<PlanJson> {
        self.today.and_then(|(planned, _)| planned.believed()).unwrap_or_default()
    }

    fn updated_again(&self) -> Vec<String> {
        let plan = self.plan();
        let updated = self.log.operations.iter().filter(|each| each.verb == Verb::Update && each.is_complete);
        let again = updated.filter(|each| {
            plan.change(&each.address.clone().into()).is_some_and(|planned| planned.change.does("update"))
        });
        again.map(|each| each.address.to_string()).collect()
    }

    fn error(&self, logged: &LoggedError) -> ExplainedError {
        let (error, destroyed) = (&logged.error, destroyed_by(logged, self.state));
        let address = destroyed.map(|entry| entry.address()).or(error.address.clone().map(Into::into));
        // With a plan, a finding offers that.
        let gone = destroyed.map(|entry| entry.address()).filter(|address| {
            self.today.is_none() && error.says_gone() && self.secrets.mask_address(address) == *address
        });
        let (cause, why) = match &gone {
            Some(_) => (
                ErrorCause::State,
                "The object is gone already, by the error's words, so its entry only has to be forgotten:"
                    .into(),
            ),
            None => self.cause(logged),
        };
        ExplainedError {
            summary: shown_error(error, self.secrets),
            address: address.map(|address| self.secrets.mask_address(&address)),
            place: error.place.clone(),
            cause,
            why,
            commands: Vec::from_iter(gone.map(|address| (self.command)(removal(&address)))),
        }
    }

    fn cause(&self, logged: &LoggedError) -> (ErrorCause, String) {
        let error = &logged.error;
        let not_state = |why: &str| (ErrorCause::NotState, format!("{NOT_THE_CAUSE}: {why}"));
        let finding =
            error.address.as_ref().and_then(|at| self.findings.iter().find(|finding| finding.concerns(at)));
        let is_stored = self
            .state
            .instances()
            .any(|(_, entry)| Some(&entry.address().instance) == error.address.as_ref());
        let has_plan = self.today.is_some_and(|(planned, _)| planned.errors.is_empty());
        let is_pending = error
            .address
            .as_ref()
            .is_some_and(|at| self.plan().change(&at.clone().into()).is_some_and(|each| each.is_pending()));
        match () {
            _ if let Some(finding) = finding => (ErrorCause::Finding, format!("The finding {} is about this object.", finding.origin.name())),
            _ if error.summary.contains("the state lock") => {
                (ErrorCause::Unknown, "The run did not get the lock. If a lock has stayed, a warning here names its holder.".into())
            }
            _ if error.is_of_whole_run() && error.summary.to_lowercase().contains("state") => {
                (ErrorCause::Unknown, "The run could not read or save the state. If it left errored.tfstate, run doctor in that directory.".into())
            }
            _ if error.summary.starts_with("Provider produced") => not_state(
                "the provider has broken Terraform's rules for its answers. Removing or editing the entry does not mend that. Try a newer version of the provider.",
            ),
            _ if error.mentions_access() => not_state("this is about credentials or the network, by its own words."),
            _ if logged.is_of(Verb::Create) && error.says_exists() && (is_pending || !is_stored) => {
                (ErrorCause::State, "An object of this name exists, and the state does not have it here. If it is yours, bring it in with `tfstate-fix import`.".into())
            }
            _ if logged.is_of(Verb::Create) && !error.says_exists() && !error.is_crash() => {
                not_state("the server or the provider has refused to create a new object. Look at the arguments that the configuration gives it.")
            }
            _ if has_plan && (logged.operation.is_none() || !is_pending) && !error.is_crash() => {
                (ErrorCause::NotState, "Today's plan has neither this error nor a change that is known to have had it, so it shows no need for an edit.".into())
            }
            _ if logged.is_of(Verb::Destroy) && !error.says_gone() && !error.is_crash() => {
                not_state("the server has refused to delete an object that it still has.")
            }
            _ => (ErrorCause::Unknown, "The cause is not known: no check that ran finds a fault in the state that explains it.".into()),
        }
    }
}
