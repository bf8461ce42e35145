//! Which of the writes in a journal were made, and which of those have not been taken back.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::store::Journal;
use super::{Entry, EntryStatus, History, older};
use crate::redact::Hidden;

impl History {
    /// The writes that were made, or may have been, oldest first. Fails if an entry cannot be read.
    pub fn writes(&self, current_sha256: &str) -> Result<Vec<Entry>> {
        let Journal { entries, unreadable, .. } = self.journal()?;
        if let Some(problem) = unreadable.first() {
            bail!("{problem}");
        }
        Ok(made(&entries, current_sha256).into_iter().cloned().collect())
    }

    /// The writes that were made and have not been taken back, oldest first.
    pub fn standing_writes(&self, current_sha256: &str) -> Result<Vec<Entry>> {
        Ok(standing(&self.writes(current_sha256)?).into_iter().cloned().collect())
    }
}

/// Each entry with the checksum of the next content that is known.
fn with_next<'e: 'c, 'c>(
    entries: &'e [Entry],
    current: &'c str,
) -> impl Iterator<Item = (&'e Entry, &'c str)> {
    entries.iter().zip(entries.iter().skip(1).map(|entry| entry.before_sha256.as_str()).chain([current]))
}

/// The entries without those of writes that were refused or never made, which is known from the content that came next.
pub(super) fn made<'e>(entries: &'e [Entry], current_sha256: &str) -> Vec<&'e Entry> {
    let was_made = |(entry, next): &(&Entry, &str)| {
        let has_changed =
            if entry.refused { entry.after_sha256 == *next } else { entry.before_sha256 != *next };
        entry.status == EntryStatus::Written || has_changed
    };
    with_next(entries, current_sha256).filter(was_made).map(|(entry, _)| entry).collect()
}

/// `writes` without each `undo` that was cut short and then overtaken by another write, so that it may never have been made.
pub fn without_doubtful_undos(writes: &[Entry], current_sha256: &str) -> Vec<Entry> {
    let is_doubtful = |(entry, next): &(&Entry, &str)| {
        entry.record.undid.is_some() && entry.status != EntryStatus::Written && entry.after_sha256 != *next
    };
    let sure = with_next(writes, current_sha256).filter(|write| !is_doubtful(write));
    sure.map(|(entry, _)| entry.clone()).collect()
}

/// The writes that no `undo` and no `restore` has taken back, unless that was taken back itself.
pub fn standing(writes: &[Entry]) -> Vec<&Entry> {
    let (mut standing, mut undone, mut rest) = (Vec::new(), HashSet::new(), writes);
    while let Some((last, earlier)) = rest.split_last() {
        rest = earlier;
        if undone.contains(&last.id) {
            continue;
        }
        standing.push(last);
        undone.extend(&last.record.undid);
        let back_before = last.record.back_before.as_ref().or(older::back_before(last));
        if let Some(first) = earlier.iter().position(|write| Some(&write.id) == back_before) {
            rest = &earlier[..first];
        }
    }
    standing.reverse();
    standing
}

/// The paths whose values these writes masked, which every later comparison hides too.
pub fn hidden_by<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Hidden {
    // A way back only repeats what other writes masked, or hides every value.
    let records = entries.into_iter().map(|entry| &entry.record).filter(|record| !record.is_way_back());
    let mut hidden = Hidden::default();
    for patch in records.flat_map(|record| &record.patches) {
        if !patch.sensitive_paths.is_empty() {
            hidden.paths.entry(patch.object()).or_default().extend_from_slice(&patch.sensitive_paths);
        }
    }
    hidden
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `a b<a c!b`: the write b goes back to before a, and c undoes b.
    fn journal(writes: &str) -> Vec<Entry> {
        let entry = |write: &str| {
            let mut entry = json!({
                "format_version": 1, "id": &write[..1], "time": "2026-01-01T00:00:00Z", "who": "", "tool_version": "",
                "status": "written", "state": "", "before_sha256": "", "after_sha256": "", "operation": "set",
                "lineage": null, "before_serial": 1, "after_serial": 2,
            });
            for (sign, field) in
                [('<', "back_before"), ('!', "undid"), ('^', "restored"), ('~', "restored_from")]
            {
                if let Some((_, other)) = write.split_once(sign) {
                    entry[field] = other.into();
                }
            }
            Entry::parse(&entry.to_string()).unwrap()
        };
        writes.split_whitespace().map(entry).collect()
    }

    #[test]
    fn a_write_stands_until_any_way_back_takes_it_and_again_once_that_is_taken_back() {
        for (writes, wanted) in [
            ("a b c<a", "c"),
            ("a b c^b", "ac"),
            ("a b c~b", "ac"),
            ("a b c!a", "bc"),
            ("a b!a c!b", "ac"),
            ("a b c<a d!c", "abd"),
            ("a b c<a d<c", "abd"),
            ("a b!a c<b", "ac"),
        ] {
            let all = journal(writes);
            assert_eq!(String::from_iter(standing(&all).iter().map(|entry| &*entry.id)), wanted, "{writes}");
        }
    }
}
