//! What Terraform's standard error says about locks, and about how far a command got.

use std::process::Output;
use std::sync::LazyLock;

use regex::Regex;

use super::LockInfo;
use crate::base::pattern;

/// The operations under which the commands that we run take a lock.
const OUR_OPERATIONS: [&str; 3] = ["state-push", "state-rm", "state-replace-provider"];

/// What Terraform wrote to standard error. It has no colours, and may hold credentials.
pub struct Stderr {
    pub text: String,
    /// The text on one line, since Terraform wraps its messages.
    line: String,
}

impl Stderr {
    pub fn of(output: &Output) -> Self {
        Stderr::new(anstream::adapter::strip_str(&String::from_utf8_lossy(&output.stderr)).to_string())
    }

    fn new(text: String) -> Self {
        let line = text.split_whitespace().filter(|word| *word != "│").collect::<Vec<_>>().join(" ");
        Stderr { text, line }
    }

    fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.line.contains(phrase))
    }

    fn lock_info(&self) -> LockInfo {
        let field = |label| {
            let value = self.text.lines().find_map(|line| Some(line.split_once(label)?.1.trim()));
            value.unwrap_or_default().to_owned()
        };
        let mut info = LockInfo::default();
        (info.id, info.who) = (field("  ID: "), field("  Who: "));
        (info.operation, info.created) = (field("  Operation: "), field("  Created: "));
        info
    }

    pub fn failed_to_lock(&self) -> bool {
        self.has_any(&["Error acquiring the state lock"])
    }

    /// Who has the lock, if that is why it could not be taken. `us` is our own `user@host`.
    pub fn holder(&self, us: &str) -> Option<LockInfo> {
        static HELD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                "already locked|PreconditionFailed|ConditionalCheckFailed|ConditionalRequestConflict|conditionNotMet",
                "|LeaseAlreadyPresent|resource temporarily unavailable",
            ))
        });
        static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\(lock ID: "([^"]+)"\)|locked: ID=(\S+)"#));
        let mut info = self.lock_info();
        // pg and HCP Terraform show the caller's own lock info, and GitLab the caller's operation.
        if OUR_OPERATIONS.contains(&info.operation.as_str()) {
            info.operation.clear();
            if info.who == us {
                info = LockInfo::default();
            }
        }
        if let Some(id) = ID.captures(&self.line).and_then(|found| found.get(1).or(found.get(2))) {
            info.id = id.as_str().into();
        }
        (self.failed_to_lock() && (HELD.is_match(&self.line) || !info.who.is_empty())).then_some(info)
    }

    /// Whether the lock was refused for lack of rights, and so was not taken.
    pub fn is_denied(&self) -> bool {
        static DENIED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)\b40[13]\b|requires auth|invalid auth|unauthorized|forbidden|denied|not found")
        });
        DENIED.is_match(&self.line)
    }

    /// Whether `workspace list` says that the backend has no workspaces.
    pub fn lacks_workspaces(&self) -> bool {
        self.has_any(&["not supported"])
    }

    /// Whether `init` has set the backend up, and has then failed to read the state.
    pub fn failed_to_read_state(&self) -> bool {
        self.has_any(&[
            "Error refreshing state",
            "Failed to load state",
            "Error loading state",
            "error loading state",
        ])
    }

    pub fn failed_to_unlock(&self) -> bool {
        self.has_any(&["Error releasing the state lock", "Failed to unlock"])
    }

    pub fn failed_to_upload(&self) -> bool {
        self.has_any(&["Failed to persist state"])
    }

    pub fn found_a_newer_state(&self) -> bool {
        self.has_any(&["cannot import state with", "cannot overwrite existing state"])
    }

    /// Whether `state push` says that it stopped at one of the steps before its upload.
    pub fn stopped_before_upload(&self) -> bool {
        let steps = [
            "Error reading source state",
            "Error: Incompatible Terraform version",
            "Failed to load destination state",
            "Failed to refresh destination state",
        ];
        !self.failed_to_upload()
            && (self.failed_to_lock() || self.found_a_newer_state() || self.has_any(&steps))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_is_named_only_by_what_is_known_of_it() {
        for (message, operation, who, holder) in [
            (
                "already locked: ID=x",
                "OperationTypeApply",
                "ci@a",
                Some("ci@a (OperationTypeApply, lock ID x)"),
            ),
            ("already locked: ID=x", "state-push", "colleague", Some("colleague (lock ID x)")),
            ("already locked (lock ID: \"o/w\")", "state-rm", "me@b", Some("another run (lock ID o/w)")),
            ("Workspace is already locked: default", "state-rm", "me@b", Some("another run")),
            ("pq: connection reset", "state-rm", "me@b", None),
            ("HTTP remote state endpoint invalid auth", "", "", None),
        ] {
            let text = format!(
                "│ Error: Error acquiring the state lock\n│ {message}\n│   ID: x\n│   Operation: \
                 {operation}\n│   Who: {who}\n"
            );
            assert_eq!(Stderr::new(text).holder("me@b").map(|info| info.to_string()).as_deref(), holder);
        }
    }
}
