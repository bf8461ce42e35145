//! What a run of Terraform that failed says about its errors, and about how far it got.

use std::process::Output;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use crate::address::InstanceAddress;
use crate::base::pattern;
use crate::evidence::{PlannedChange, ResourceChange};
use crate::json::items;

/// One error of Terraform. Any part of it may hold a secret.
#[derive(Clone, Default, PartialEq)]
pub struct PlanError {
    pub summary: String,
    /// The long text. It quotes the configuration and its values, so it is never shown.
    pub detail: String,
    pub address: Option<InstanceAddress>,
    /// The file and the line in the configuration.
    pub place: Option<String>,
    /// The `terraform_remote_state` whose outputs the failing expression reads, or the local that may hold those.
    pub upstream: Option<String>,
}

/// How the error starts that stands for a refresh which has not ended.
const HANG: &str = "The refresh did not end within";

impl PlanError {
    pub(super) fn of_hang(address: InstanceAddress, limit: Duration) -> Self {
        let summary = format!("{HANG} {}", humantime::format_duration(limit));
        PlanError { summary, address: Some(address), ..PlanError::default() }
    }

    /// The name of the attribute that an object lacks, if that is the error.
    pub fn missing_attribute(&self) -> Option<&str> {
        Some(self.detail.split_once("does not have an attribute named \"")?.1.split_once('"')?.0)
    }

    /// Whether a `terraform_remote_state` finds no state.
    pub fn is_missing_upstream(&self) -> bool {
        self.summary.contains("Unable to find remote state")
    }

    pub fn is_hang(&self) -> bool {
        self.summary.starts_with(HANG)
    }

    /// Whether a provider has died. Every entry that it was working on then has such an error.
    pub fn is_crash(&self) -> bool {
        ["Plugin did not respond", "Request cancelled", "Plugin error"].contains(&self.summary.as_str())
            || self.summary.ends_with(" plugin crashed!")
            || ["rpc error: code = Unavailable", "rpc error: code = Canceled", "unexpected EOF"]
                .iter()
                .any(|start| self.summary.starts_with(start))
    }

    /// Whether it is about the directory, the variables, or the reading and saving of the state, and so about no object.
    pub fn is_of_whole_run(&self) -> bool {
        static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)state lock|(load|loading|persist|save|saving|upload|uploading|read|reading) (the )?state\b|state (file|snapshot|data)|required variable|(execution halted|operation cancell?ed)$",
            )
        });
        self.asks_for_init() || (self.address.is_none() && WHOLE.is_match(&self.summary))
    }

    /// Whether it has this id as a whole word.
    pub fn names(&self, id: &str) -> bool {
        let is_part = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        let has_it = |text: &String| {
            text.match_indices(id)
                .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + id.len()..].starts_with(is_part))
        };
        !id.is_empty() && [&self.summary, &self.detail].into_iter().any(has_it)
    }

    /// The summary and the detail without the address, whose words say nothing about the error.
    fn words(&self) -> String {
        let text = format!("{} {}", self.summary, self.detail);
        self.address.as_ref().map_or(text.clone(), |address| text.replace(&address.to_string(), ""))
    }

    /// Whether it speaks of credentials or of the network anywhere.
    pub fn mentions_access(&self) -> bool {
        is_about_access(&self.words())
    }

    /// Whether it says that something does not exist. That need not be the object itself.
    pub fn says_gone(&self) -> bool {
        static GONE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\b(404|410)\b|not ?found|(does ?n[o']t|no longer) exists?|no ?such|couldn't find|could not (find|be found)|(was|been|already) deleted",
            )
        });
        GONE.is_match(&self.words()) && !self.mentions_access()
    }

    /// Whether it says that something of that name exists already.
    pub fn says_exists(&self) -> bool {
        static EXISTS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)already ?(exists?|owned|in use|taken|been taken)|still in use|\.Duplicate|ResourceInUseException|ResourceExistsException|NameExists",
            )
        });
        EXISTS.is_match(&self.words())
    }

    pub fn is_from_prevent_destroy(&self) -> bool {
        ["Instance cannot be destroyed", "Resource instance cannot be destroyed"]
            .contains(&self.summary.as_str())
    }

    /// Whether the directory needs `init`: for its backend, its providers or its modules.
    pub fn asks_for_init(&self) -> bool {
        let summaries = [
            "Inconsistent dependency lock file",
            "Required plugins are not installed",
            "Module not installed",
            "Module source has changed",
            "Module version requirements have changed",
        ];
        summaries.contains(&self.summary.as_str()) || self.is_of_uninitialised_backend()
    }

    pub fn is_of_uninitialised_backend(&self) -> bool {
        self.summary.contains("nitialization required")
    }

    /// Whether the lock file has a version that the configuration no longer allows, which a plain `init` refuses too.
    pub fn asks_for_upgrade(&self) -> bool {
        self.asks_for_init() && self.detail.contains("init -upgrade")
    }

    /// Sorts the members of a cycle. Terraform lists them in any order, and two plans must give the same error.
    fn sort_cycle(&mut self) {
        if let Some(members) = self.summary.strip_prefix("Cycle: ") {
            let mut members = Vec::from_iter(members.split(", "));
            members.sort_unstable();
            self.summary = format!("Cycle: {}", members.join(", "));
        }
    }

    /// Replaces a path wherever the error names it.
    pub(super) fn replace_path(&mut self, ours: &str, users: &str) {
        for text in [&mut self.summary, &mut self.detail].into_iter().chain(&mut self.place) {
            *text = text.replace(ours, users);
        }
    }
}

/// Whether the text of an error speaks of credentials or of the network.
pub fn is_about_access(text: &str) -> bool {
    static ACCESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b40[13]\b|\bcredentials\b|unauthori[sz]ed|unauthenticated|forbidden|access ?denied|permission denied",
            "|authentication (has )?failed|login failed|expired ?token|token (has |is )?expired|x509: |tls: |dial tcp",
            "|connection refused|no such host|network is unreachable|i/o timeout",
        ))
    });
    ACCESS.is_match(text)
}

/// A run that ended in errors.
pub struct FailedPlan {
    /// The errors, of which there is at least one.
    pub errors: Vec<PlanError>,
    /// The changes planned all the same, without values. `None` if it stopped before it planned, or does not tell.
    pub changes: Option<Vec<ResourceChange>>,
    /// The whole plan, if its only errors are that it must not destroy what it would.
    pub json: Option<Vec<u8>>,
}

impl From<Vec<PlanError>> for FailedPlan {
    fn from(errors: Vec<PlanError>) -> Self {
        FailedPlan { errors, changes: None, json: None }
    }
}

impl FailedPlan {
    pub(super) fn of(output: &Output, lists_changes: bool) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout);
        let log = Vec::from_iter(stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
        let diagnostics =
            log.iter().map(|event| &event["diagnostic"]).filter(|each| each["severity"] == "error");
        let mut errors = Vec::from_iter(diagnostics.map(logged_error));
        if errors.is_empty() {
            errors = printed_errors(&String::from_utf8_lossy(&output.stderr));
        }
        errors.iter_mut().for_each(PlanError::sort_cycle);
        FailedPlan { changes: lists_changes.then(|| logged_changes(&log)), ..errors.into() }
    }
}

fn address_in(resource: &Value) -> Option<InstanceAddress> {
    InstanceAddress::parse(resource["addr"].as_str()?)
}

pub(super) fn logged_error(diagnostic: &Value) -> PlanError {
    let (text, range) = (|name: &str| diagnostic[name].as_str().unwrap_or_default(), &diagnostic["range"]);
    PlanError {
        // Some providers put the whole response there.
        summary: text("summary").lines().next().unwrap_or_default().into(),
        detail: text("detail").into(),
        address: InstanceAddress::parse(text("address")),
        place: range["filename"].as_str().map(|file| format!("{file}:{}", range["start"]["line"])),
        upstream: upstream_in(&diagnostic["snippet"]["values"]),
    }
}

/// The remote state among the values that a diagnostic quotes, if they stop at its outputs as a whole, or else a local at
/// which they stop. An output that exists would be quoted by its name.
fn upstream_in(values: &Value) -> Option<String> {
    let traversals = || items(values).filter_map(|value| value["traversal"].as_str());
    let is_data = |source: &&str| source.starts_with("data.terraform_remote_state.");
    let is_local =
        |traversal: &&str| traversal.strip_prefix("local.").is_some_and(|name| !name.contains(['.', '[']));
    let data = traversals().filter_map(|traversal| traversal.strip_suffix(".outputs")).find(is_data);
    data.or_else(|| traversals().find(is_local)).map(Into::into)
}

/// The headlines of the errors in plain output. The text below them cannot be told from the configuration it quotes.
fn printed_errors(said: &str) -> Vec<PlanError> {
    let said = anstream::adapter::strip_str(said).to_string();
    let lines = said.lines().map(|line| line.trim_start_matches(['│', ' ', '\t']));
    let starts = ["Error: ", "* ", "panic: ", "Failed to marshal "];
    let mut headlines =
        Vec::from_iter(lines.filter_map(|line| starts.iter().find_map(|start| line.strip_prefix(start))));
    headlines.dedup();
    // Terraform 0.11 puts each error under lines that only count them.
    if headlines.iter().any(|line| !line.ends_with(" occurred:")) {
        headlines.retain(|line| !line.ends_with(" occurred:"));
    }
    headlines.extend(headlines.is_empty().then_some("it gave no reason"));
    let error = |summary: &str| PlanError { summary: summary.into(), ..PlanError::default() };
    headlines.into_iter().map(error).collect()
}

/// A change of which only the address and the actions are known.
fn bare_change(address: InstanceAddress, actions: &[&str]) -> ResourceChange {
    let actions = actions.iter().map(|action| action.to_string()).collect();
    let change = PlannedChange { actions, ..PlannedChange::default() };
    ResourceChange { origin: address.clone().into(), address: address.into(), change, ..Default::default() }
}

/// The changes in a plan's log. It leaves out what does not change, so each refreshed object starts as a no-op.
fn logged_changes(log: &[Value]) -> Vec<ResourceChange> {
    let of_type = |kind: &'static str| log.iter().filter(move |event| event["type"] == kind);
    let refreshed = of_type("refresh_complete")
        .filter_map(|event| Some(bare_change(address_in(&event["hook"]["resource"])?, &["no-op"])));
    let planned = of_type("planned_change").map(|event| &event["change"]).filter_map(|planned| {
        let actions = match planned["action"].as_str()? {
            // The log does not give the key of a deposed object, which is destroyed for no other reason.
            "delete" if planned["reason"].is_null() => return None,
            "replace" => &["delete", "create"][..],
            "noop" | "move" | "import" => &["no-op"],
            "remove" => &["forget"],
            action => &[action],
        };
        let reason = match planned["reason"].as_str().unwrap_or_default() {
            "tainted" => "replace_because_tainted",
            "requested" => "replace_by_request",
            "replace_triggered_by" => "replace_by_triggers",
            reason => reason,
        };
        let change = bare_change(address_in(&planned["resource"])?, actions);
        let origin = address_in(&planned["previous_resource"]).map_or(change.origin, Into::into);
        Some(ResourceChange { origin, action_reason: reason.into(), ..change })
    });
    // The later entry for an address is the one that counts.
    refreshed.chain(planned).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_words_of_the_log_become_those_of_plan_json() {
        for (action, reason, actions, translated) in [
            ("replace", "tainted", "delete create", "replace_because_tainted"),
            ("replace", "requested", "delete create", "replace_by_request"),
            ("replace", "replace_triggered_by", "delete create", "replace_by_triggers"),
            ("remove", "", "forget", ""),
        ] {
            let change = json!({"resource": {"addr": "a_b.c"}, "action": action, "reason": reason});
            let planned = &logged_changes(&[json!({"type": "planned_change", "change": change})])[0];
            assert_eq!((&*planned.change.actions.join(" "), &*planned.action_reason), (actions, translated));
            assert_eq!(planned.is_forced(), action == "replace");
        }
    }

    #[test]
    fn a_cycle_is_the_same_error_in_any_order() {
        for members in ["x.a (destroy), x.b (destroy)", "x.b (destroy), x.a (destroy)"] {
            let stderr = format!("Error: Cycle: {members}\n").into_bytes();
            let output = Output { status: Default::default(), stdout: Vec::new(), stderr };
            assert_eq!(
                FailedPlan::of(&output, false).errors[0].summary,
                "Cycle: x.a (destroy), x.b (destroy)"
            );
        }
    }
}
