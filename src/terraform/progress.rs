//! Following the log of a plan while it runs, to know which entries it is waiting for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::address::InstanceAddress;

/// What a plan that is running has begun to read, and has not finished.
#[derive(Default)]
pub struct Activity {
    /// The time at which each read began, by its address.
    open: BTreeMap<String, Instant>,
    /// The providers that have refreshed an entry, by the first word of its type.
    answering: BTreeSet<String>,
    /// How much of the log has been read.
    read: usize,
}

/// One line of the log, as far as it tells of progress.
#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    hook: Hook,
}

/// What an [`Event`] is about.
#[derive(Deserialize)]
struct Hook {
    resource: HookResource,
}

/// The instance in a [`Hook`].
#[derive(Deserialize)]
struct HookResource {
    addr: String,
}

fn provider_of(address: &InstanceAddress) -> &str {
    address.resource.type_name.split('_').next().unwrap_or_default()
}

impl Activity {
    /// Reads on in `log`, which is all that the plan has printed so far.
    pub(super) fn follow(&mut self, log: &[u8]) {
        let Some(end) = memchr::memrchr(b'\n', &log[self.read..]).map(|last| self.read + last + 1) else {
            return;
        };
        for line in log[self.read..end].split(|byte| *byte == b'\n') {
            // The read of a data source is logged as an apply.
            let Ok(Event { kind, hook }) = serde_json::from_slice(line) else { continue };
            if kind.ends_with("_start") {
                self.open.insert(hook.resource.addr, Instant::now());
            } else if kind.ends_with("_complete") || kind.ends_with("_errored") {
                self.open.remove(&hook.resource.addr);
                let refreshed =
                    InstanceAddress::parse(&hook.resource.addr).filter(|_| kind == "refresh_complete");
                self.answering.extend(refreshed.map(|address| provider_of(&address).to_owned()));
            }
        }
        self.read = end;
    }

    /// Whether the provider of an address has refreshed any entry, and so can reach its server.
    pub(super) fn has_answered(&self, address: &InstanceAddress) -> bool {
        self.answering.contains(provider_of(address))
    }

    /// The address of each entry that is being read, and for how long it has been. The longest comes first.
    pub fn waiting_for(&self) -> Vec<(&str, Duration)> {
        let mut open = Vec::from_iter(&self.open);
        open.sort_by_key(|(_, start)| **start);
        open.into_iter().map(|(address, start)| (address.as_str(), start.elapsed())).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_has_begun_and_not_ended_is_waited_for_however_the_log_is_cut() {
        let events = [
            ("refresh_start", "a.done"),
            ("refresh_start", "a.hung"),
            ("apply_start", "data.a.failed"),
            ("refresh_complete", "a.done"),
            ("apply_errored", "data.a.failed"),
            ("apply_progress", "a.hung"),
        ];
        let line =
            |(kind, address)| format!("{}\n", json!({"type": kind, "hook": {"resource": {"addr": address}}}));
        let log = format!("not JSON\n{}", events.map(line).concat());
        for cut in 0..log.len() {
            let mut activity = Activity::default();
            activity.follow(&log.as_bytes()[..cut]);
            activity.follow(log.as_bytes());
            assert_eq!(
                Vec::from_iter(activity.waiting_for().iter().map(|(address, _)| *address)),
                ["a.hung"]
            );
        }
    }
}
