//! How two states differ, in each format.

use anyhow::Result;
use serde_json::{Value, json};

use super::markup::{code, fence};
use super::style::{BOLD, paint};
use super::{DifferenceReport, json, text, unified};
use crate::address::object_text;
use crate::base::{clip, count, printable};
use crate::json::pretty_json;
use crate::redact::{Difference, DifferenceAction, Hidden, KnownSecrets, compare};
use crate::state::State;

/// What fits a comment on a pull request.
const MARKDOWN_BUDGET: usize = 60_000;
const MARKDOWN_LINE: usize = 300;

/// Two states and their differences.
pub struct Comparison<'a> {
    /// The name and the content of the old state and of the new one.
    sides: [(&'a str, &'a State<'a>); 2],
    differences: Vec<Difference>,
    secrets: KnownSecrets,
}

impl<'a> Comparison<'a> {
    pub fn of(sides @ [(_, old), (_, new)]: [(&'a str, &'a State<'a>); 2], hidden: &Hidden) -> Result<Self> {
        let secrets = KnownSecrets::of(old).and(&KnownSecrets::of(new));
        Ok(Comparison { sides, differences: compare(Some(old), new, hidden)?, secrets })
    }

    /// Whether they differ in more than their serials and their layout.
    pub fn has_differences(&self) -> bool {
        !self.differences.is_empty() || self.sides[0].1.lineage != self.sides[1].1.lineage
    }

    fn reports(&self) -> Vec<DifferenceReport<'_>> {
        self.differences.iter().map(|difference| DifferenceReport::new(difference, &self.secrets)).collect()
    }

    /// How many objects are added, removed, moved and changed, and how many outputs are changed.
    fn counts(&self) -> [usize; 5] {
        let mut counts = [0; 5];
        for Difference { address, action, moved_from, changes, .. } in &self.differences {
            match action {
                _ if address.is_none() => counts[4] = changes.len(),
                DifferenceAction::Add => counts[0] += 1,
                DifferenceAction::Remove => counts[1] += 1,
                DifferenceAction::Update => counts[if moved_from.is_some() { 2 } else { 3 }] += 1,
            }
        }
        counts
    }

    fn summary(&self) -> String {
        let [added, removed, moved, changed, outputs] = self.counts();
        match (self.differences.is_empty(), self.has_differences()) {
            (true, false) => "No differences in resources or outputs.".into(),
            (true, true) => "The resources and outputs are the same, but the lineage differs.".into(),
            _ => format!(
                "{added} added, {removed} removed, {moved} moved, {changed} changed; {} changed.",
                count(outputs, "output")
            ),
        }
    }

    /// The serial and the lineage, each with its old and its new value.
    fn stamps(&self) -> Vec<(&'static str, [String; 2])> {
        let serials = self.sides.map(|(_, state)| state.serial.to_string());
        let lineages =
            self.sides.map(|(_, state)| printable(state.lineage.as_deref().unwrap_or("none")).into_owned());
        [("serial", serials), ("lineage", lineages)]
            .into_iter()
            .filter(|(_, [old, new])| old != new)
            .collect()
    }

    pub fn text(&self) -> String {
        let heading = paint(BOLD.underline(), &format!("{} -> {}", self.sides[0].0, self.sides[1].0));
        let stamps = String::from_iter(
            self.stamps().iter().map(|(name, [old, new])| format!("  {name}: {old} -> {new}\n")),
        );
        let body = text::differences(&self.reports(), ["is added", "is removed"]);
        format!(
            "{heading}\n{stamps}{}{body}\n{}\n",
            if body.is_empty() { "" } else { "\n" },
            paint(BOLD, &self.summary())
        )
    }

    /// Each starts with `-`, `+` or a space.
    fn signed_lines(&self) -> Vec<String> {
        let stamps = self
            .stamps()
            .into_iter()
            .flat_map(|(name, [old, new])| [format!("-{name} = {old}"), format!("+{name} = {new}")]);
        let mut lines = Vec::from_iter(stamps);
        for DifferenceReport { address, deposed, action, moved_from, changes } in self.reports() {
            lines.extend(moved_from.as_ref().map(|from| format!("-# {}", printable(from))));
            let sign = match action {
                DifferenceAction::Remove => '-',
                DifferenceAction::Update if moved_from.is_none() => ' ',
                _ => '+',
            };
            let note = if moved_from.is_some() { " (moved)" } else { "" };
            lines.push(format!("{sign}# {}{note}", printable(&object_text(address, deposed.as_deref()))));
            lines.extend(changes.iter().flat_map(unified::signed_lines));
        }
        lines
    }

    pub fn unified(&self) -> String {
        let (lines, [old, new]) = (self.signed_lines(), self.sides.map(|(name, _)| printable(name)));
        let [old_length, new_length] =
            ['+', '-'].map(|other| lines.iter().filter(|line| !line.starts_with(other)).count());
        if lines.is_empty() {
            return String::new();
        }
        format!("--- {old}\n+++ {new}\n@@ -1,{old_length} +1,{new_length} @@\n{}\n", lines.join("\n"))
    }

    pub fn markdown(&self) -> String {
        let (all, [old, new], mut size) =
            (self.signed_lines(), self.sides.map(|(name, _)| code(&clip(name, MARKDOWN_LINE))), 0);
        let fits = |line: &String| {
            size += line.len() + 1;
            size <= MARKDOWN_BUDGET
        };
        let mut lines = Vec::from_iter(all.iter().map(|line| clip(line, MARKDOWN_LINE)).take_while(fits));
        lines.extend(
            (lines.len() < all.len())
                .then(|| format!("# {} not shown", count(all.len() - lines.len(), "more line"))),
        );
        let body = if lines.is_empty() { String::new() } else { format!("\n{}", fence("diff", &lines)) };
        format!("### tfstate-fix: from {old} to {new}\n\n{}\n{body}", self.summary())
    }

    pub fn json(&self) -> String {
        let [old, new] = self
            .sides
            .map(|(name, state)| json!({"location": name, "serial": state.serial, "lineage": state.lineage}));
        let [added, removed, moved, changed, outputs] = self.counts();
        let report = json!({
            "format_version": json::FORMAT_VERSION, "old": old, "new": new,
            "differences": [],
            "summary": {"added": added, "removed": removed, "moved": moved, "changed": changed, "outputs": outputs},
        });
        pretty_json(&json::with(
            report,
            "differences",
            Value::from_iter(self.reports().iter().map(json::difference)),
        ))
    }
}
