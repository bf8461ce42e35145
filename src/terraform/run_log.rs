//! Reading what a plan or an apply has printed, as text or as JSON, and as a CI has stored it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::PlanError;
use super::failure::logged_error;
use crate::address::InstanceAddress;
use crate::base::{Limit, decode_damaged, pattern};

/// The most errors that are kept. A run has one for each object at most.
const MOST_ERRORS: usize = 1000;
/// How much of a line, or of an error's detail, is read. The rest is a dump of values.
const LONGEST_TEXT: usize = 16 << 10;
/// An address, with what Terraform 0.11 and later versions add to it for a deposed object.
const OBJECT: &str = concat!(
    r#"(?<address>(?:[\w-]+(?:\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\])?\.)+[\w-]+(?:\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\])?)"#,
    r"(?: \((?:destroy ?)?(?<deposed>deposed(?: object)? ?#?(?<key>\w*))?\))*"
);

/// What one run of Terraform has printed. Any part of it may hold a secret.
#[derive(Default)]
pub struct RunLog {
    /// The changes that were begun, in order.
    pub operations: Vec<LoggedOperation>,
    pub errors: Vec<LoggedError>,
}

/// One change that an apply has begun.
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedOperation {
    pub address: InstanceAddress,
    pub verb: Verb,
    /// The key of the deposed object. It is empty if the log says only that the object is deposed.
    pub deposed: Option<String>,
    pub id: Option<String>,
    pub is_complete: bool,
}

/// The kinds of [`LoggedOperation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Create,
    Update,
    Destroy,
}

/// One error in a log.
pub struct LoggedError {
    pub error: PlanError,
    /// The change that has failed with it, where the log tells that.
    pub operation: Option<LoggedOperation>,
}

impl LoggedError {
    pub fn is_of(&self, verb: Verb) -> bool {
        self.operation.as_ref().is_some_and(|operation| operation.verb == verb)
    }
}

/// A log that is being read.
#[derive(Default)]
struct Reader {
    operations: Vec<LoggedOperation>,
    /// The position of the last operation on each object.
    last: HashMap<(InstanceAddress, Verb, Option<String>), usize>,
    /// The errors, each with the `type.name` of its resource, which is all that Terraform 0.12 to 0.14 give.
    errors: Vec<(PlanError, Option<String>)>,
    /// Whether the lines go on with the last error, and if so, whether that has a frame.
    in_error: Option<bool>,
    is_of_terraform: bool,
}

/// A line without colours, and without what a CI or Terragrunt puts before it.
fn bare(line: &str) -> Cow<'_, str> {
    // A viewer may have shown the escape character as a sign, or have dropped it.
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\x1b|␛|\^\[|\\033|\\e)\[[0-9;]*[A-Za-z]|\[[0-9;]+m"));
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:(?:[^\t]*\t[^\t]*\t)?\x{feff}?\[?(?:[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}[0-9.,]*",
            r"(?:Z|[+-][0-9:]{4,5})?\]? ?(?:[0-9]{2}[OE][+ ])?)*",
            r"(?: *(?:STDOUT|STDERR|INFO|ERROR) +(?:\[[^\]]*\] )?(?:terraform|tofu): ?)?(?:##\[\w+\]|::error::)?"
        ))
    });
    let plain = COLOUR.replace_all(line, "");
    match (PREFIX.find(&plain).map_or(0, |prefix| prefix.end()), plain) {
        (start, Cow::Borrowed(text)) => text[start..].into(),
        (start, Cow::Owned(text)) => text[start..].to_owned().into(),
    }
}

/// An address and the key of its deposed object, from a match of [`OBJECT`].
fn object(found: &regex::Captures) -> Option<(InstanceAddress, Option<String>)> {
    // Terraform 0.11 writes `t.a.0` and `t.a.deposed`.
    static OLD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.([0-9]+)$"));
    let (text, is_deposed) = match found["address"].strip_suffix(".deposed").filter(|rest| rest.contains('.'))
    {
        Some(rest) => (rest, true),
        None => (&found["address"], found.name("deposed").is_some()),
    };
    let key = is_deposed.then(|| found.name("key").map_or("", |key| key.as_str()).to_owned());
    Some((InstanceAddress::parse(&OLD.replace(text, "[$1]"))?, key))
}

impl Reader {
    fn operation(&mut self, new: LoggedOperation) {
        self.is_of_terraform = true;
        if new.address.resource.is_data {
            return;
        }
        let key = (new.address.clone(), new.verb, new.deposed.clone());
        let begun = self.last.get(&key).map(|position| &mut self.operations[*position]);
        match begun.filter(|begun| new.is_complete && !begun.is_complete) {
            Some(begun) => (begun.is_complete, begun.id) = (true, new.id.or(begun.id.take())),
            None => {
                self.last.insert(key, self.operations.len());
                self.operations.push(new);
            }
        }
    }

    fn error(&mut self, error: PlanError) {
        const OF_WRAPPERS: [&str; 7] = [
            "Process completed with exit code",
            "Terraform exited with code",
            "OpenTofu exited with code",
            "The operation was canceled",
            "Error applying plan:",
            "Error refreshing state: 1 error",
            "Error running plan:",
        ];
        let is_wanted = !OF_WRAPPERS.iter().any(|start| error.summary.starts_with(start));
        if is_wanted && self.errors.len() < MOST_ERRORS {
            self.errors.push((error, None));
        } else {
            self.in_error = None;
        }
    }

    fn event(&mut self, event: &Value) {
        self.is_of_terraform = true;
        if event["diagnostic"]["severity"] == "error" {
            self.error(logged_error(&event["diagnostic"]));
        }
        let hook = &event["hook"];
        let verb = match hook["action"].as_str() {
            Some("create") => Verb::Create,
            Some("update") => Verb::Update,
            Some("delete") => Verb::Destroy,
            _ => return,
        };
        let is_complete = event["type"] == "apply_complete";
        if let Some(address) = hook["resource"]["addr"].as_str().and_then(InstanceAddress::parse)
            && (is_complete || event["type"] == "apply_start")
        {
            let id = hook["id_value"].as_str().filter(|_| hook["id_key"] == "id").map(String::from);
            self.operation(LoggedOperation { address, verb, deposed: None, id, is_complete });
        }
    }

    /// Takes a line that tells of a change. False if it is none.
    fn progress(&mut self, line: &str) -> bool {
        static PROGRESS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(
                r"(?:^|\s){OBJECT}: (?<what>Creating\.|Creation complete|Modifying\.|Modifications complete|Destroying\.|Destruction complete|Still |Refreshing state)(?:.*?(?:\[id=(?<id>.*)\]|\(ID: (?<old_id>.*)\)))?"
            ))
        });
        // What a provisioner prints may come from another Terraform.
        let Some(found) = PROGRESS.captures(line).filter(|_| !line.contains("-exec): ")) else {
            return false;
        };
        self.is_of_terraform = true;
        let verb = match &found["what"][..5] {
            "Creat" => Verb::Create,
            "Modif" => Verb::Update,
            "Destr" => Verb::Destroy,
            _ => return true,
        };
        // Terraform 0.11 shortens a long id.
        let id = found.name("id").or(found.name("old_id").filter(|id| !id.as_str().contains("...")));
        if let Some((address, deposed)) = object(&found) {
            let (id, is_complete) =
                (id.map(|id| id.as_str().to_owned()), found["what"].ends_with("complete"));
            self.operation(LoggedOperation { address, verb, deposed, id, is_complete });
        }
        true
    }

    fn detail(&mut self, line: &str) {
        static WITH: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^with {OBJECT},$")));
        static ON: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"^on (\S+) line ([0-9]+)(?:, in resource "([\w-]+)" "([\w-]+)")?.*:$"#)
        });
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern("^[0-9]+:( |$)"));
        let Some((error, resource)) = self.errors.last_mut() else { return };
        if let Some(found) = WITH.captures(line) {
            error.address = object(&found).map(|(address, _)| address);
        } else if let Some(found) = ON.captures(line) {
            error.place = Some(format!("{}:{}", &found[1], &found[2]));
            *resource = found.get(3).map(|kind| format!("{}.{}", kind.as_str(), &found[4]));
        } else if !line.is_empty() && !QUOTED.is_match(line) && error.detail.len() < LONGEST_TEXT {
            error.detail = format!("{} {line}", error.detail).trim_start().into();
        }
    }

    fn line(&mut self, line: &str) {
        static OLD_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^\* {OBJECT}: (?<text>.+)")));
        static OTHER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(?:Warning: |Plan: [0-9]|No changes\.|(?:Apply|Destroy) complete!|(?:Terraform|OpenTofu) (?:will|used|planned|does not)|Initializing the backend|Releasing state lock|Stack trace from)",
            )
        });
        let json = line.find("{\"@level\"").and_then(|start| serde_json::from_str(&line[start..]).ok());
        if let Some(event) = json {
            self.in_error = None;
            return self.event(&event);
        }
        let line = bare(&line[..line.floor_char_boundary(LONGEST_TEXT)]);
        let framed = line.split_once('│').map(|(_, inner)| inner);
        let text = framed.unwrap_or(&line).trim();
        if let Some(summary) = text.strip_prefix("Error: ").filter(|_| self.in_error != Some(true)) {
            (self.in_error, self.is_of_terraform) = (Some(framed.is_some()), true);
            self.error(PlanError { summary: summary.into(), ..PlanError::default() });
        } else if self.in_error == Some(true) && framed.is_some() {
            self.detail(text);
        } else if let Some(found) = OLD_ERROR.captures(text)
            && let Some((address, _)) = object(&found)
        {
            (self.in_error, self.is_of_terraform) = (None, true);
            if !found["text"].ends_with("occurred:") {
                self.error(PlanError {
                    summary: found["text"].into(),
                    address: Some(address),
                    ..PlanError::default()
                });
            }
        } else if line.contains(['╵', '╷']) || OTHER.is_match(text) {
            (self.in_error, self.is_of_terraform) = (None, true);
        } else if !self.progress(text) && self.in_error == Some(false) {
            self.detail(text);
        }
    }

    fn finish(self) -> RunLog {
        // A log may have several runs, of which the last one counts.
        let mut open = Vec::from_iter(
            self.last.into_values().filter(|position| !self.operations[*position].is_complete),
        );
        open.sort_unstable();
        let open =
            Vec::from_iter(open.iter().rev().take(MOST_ERRORS).map(|position| &self.operations[*position]));
        let (mut errors, mut seen) = (Vec::new(), HashSet::new());
        for (mut error, resource) in self.errors {
            // A wrapper may print each error again.
            if seen.insert((error.summary.clone(), error.detail.clone(), error.address.clone())) {
                let operation = failed_operation(&error, resource.as_deref(), &open).cloned();
                error.address =
                    error.address.or(operation.as_ref().map(|operation| operation.address.clone()));
                errors.push(LoggedError { error, operation });
            }
        }
        RunLog { operations: self.operations, errors }
    }
}

/// The one of the `open` operations that an error is about. That of a destroy names no address, only perhaps an id.
fn failed_operation<'o>(
    error: &PlanError,
    resource: Option<&str>,
    open: &[&'o LoggedOperation],
) -> Option<&'o LoggedOperation> {
    let is_possible = |operation: &&LoggedOperation| match (&error.address, resource) {
        (Some(address), _) => operation.address == *address,
        (None, Some(name)) => {
            format!("{}.{}", operation.address.resource.type_name, operation.address.resource.name) == name
        }
        (None, None) => error.place.is_none() && !error.is_of_whole_run(),
    };
    let possible = Vec::from_iter(open.iter().copied().filter(is_possible));
    let is_named = |operation: &&LoggedOperation| operation.id.as_ref().is_some_and(|id| error.names(id));
    match (&possible[..], &Vec::from_iter(possible.iter().copied().filter(is_named))[..]) {
        ([only], _) | (_, [only]) => Some(only),
        _ => None,
    }
}

impl RunLog {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Limit::LOG.check(bytes.len())?;
        ensure!(
            !bytes.starts_with(b"PK\x03\x04") && !bytes.starts_with(b"\x1f\x8b"),
            "this is an archive or a saved plan, and not what a plan or an apply has printed"
        );
        let mut reader = Reader::default();
        decode_damaged(bytes).split(['\n', '\r']).for_each(|line| reader.line(line));
        ensure!(
            reader.is_of_terraform,
            "nothing in it is the output of a plan or an apply. Errors are printed to standard error, so save both streams, as with `2>&1`"
        );
        Ok(reader.finish())
    }

    /// The last operation at an address, unless it is on a deposed object.
    pub fn last_at(&self, address: &InstanceAddress, verb: Verb) -> Option<&LoggedOperation> {
        self.operations
            .iter()
            .rfind(|each| each.address == *address && each.verb == verb && each.deposed.is_none())
    }
}

#[cfg(test)]
#[path = "run_log_tests.rs"]
mod tests;
