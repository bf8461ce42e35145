//! How two states differ, in each format.

use anyhow::Result;
use serde_json::json;

use super::markdown::{MAX_LINE, cut_fence, short_code, within};
use super::{BOLD, DifferenceReport, json, paint, text, unified};
use crate::address::object_text;
use crate::base::{clip, count, printable};
use crate::json::pretty_json;
use crate::redact::{Difference, DifferenceAction, Hidden, KnownSecrets, compare};
use crate::state::State;

/// The bytes that fit a comment on a pull request.
const MARKDOWN_BUDGET: usize = 60_000;

/// Two states and their differences.
pub struct StateComparison<'a> {
    /// The name and the content of the old state and of the new one.
    sides: [(&'a str, &'a State<'a>); 2],
    differences: Vec<Difference>,
    secrets: KnownSecrets,
}

impl<'a> StateComparison<'a> {
    pub fn of(sides @ [(_, old), (_, new)]: [(&'a str, &'a State<'a>); 2], hidden: &Hidden) -> Result<Self> {
        let secrets = KnownSecrets::of(old).and(&KnownSecrets::of(new));
        Ok(StateComparison { sides, differences: compare(Some(old), new, hidden)?, secrets })
    }

    /// Whether the states differ in more than their serials and their layout.
    pub fn has_differences(&self) -> bool {
        !self.differences.is_empty() || self.sides[0].1.lineage != self.sides[1].1.lineage
    }

    fn reports(&self) -> Vec<DifferenceReport<'_>> {
        self.differences.iter().map(|difference| DifferenceReport::new(difference, &self.secrets)).collect()
    }

    fn summary(&self) -> String {
        let [added, removed, moved, changed, outputs] = Difference::counts(&self.differences);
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
        let stamps = [("serial", serials), ("lineage", lineages)];
        stamps.into_iter().filter(|(_, [old, new])| old != new).collect()
    }

    pub fn text(&self) -> String {
        let heading = paint(BOLD.underline(), &format!("{} -> {}", self.sides[0].0, self.sides[1].0));
        let stamp = |(name, [old, new]): (&str, [String; 2])| format!("  {name}: {old} -> {new}\n");
        let stamps = String::from_iter(self.stamps().into_iter().map(stamp));
        let body = text::differences(&self.reports(), ["is added", "is removed"]);
        let gap = if body.is_empty() { "" } else { "\n" };
        format!("{heading}\n{stamps}{gap}{body}\n{}\n", paint(BOLD, &self.summary()))
    }

    /// The lines of the diff. Each starts with `-`, `+` or a space.
    fn signed_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, [old, new]) in self.stamps() {
            lines.extend([format!("-{name} = {old}"), format!("+{name} = {new}")]);
        }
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
        let [old, new] = self.sides.map(|(name, _)| short_code(name));
        let mut lines = Vec::from_iter(self.signed_lines().iter().map(|line| clip(line, MAX_LINE)));
        let (_, taken) = within(MARKDOWN_BUDGET, lines.iter().map(|line| format!("{line}\n")));
        let cut = lines.split_off(taken).len();
        let body = cut_fence("diff", lines, cut).map(|fence| format!("\n{fence}")).unwrap_or_default();
        format!("### tfstate-fix: from {old} to {new}\n\n{}\n{body}", self.summary())
    }

    pub fn json(&self) -> String {
        let [old, new] = self
            .sides
            .map(|(name, state)| json!({"location": name, "serial": state.serial, "lineage": state.lineage}));
        let [added, removed, moved, changed, outputs] = Difference::counts(&self.differences);
        let report = json!({
            "format_version": json::FORMAT_VERSION, "old": old, "new": new,
            "differences": [],
            "summary": {"added": added, "removed": removed, "moved": moved, "changed": changed, "outputs": outputs},
        });
        let differences = self.reports().iter().map(json::difference).collect();
        pretty_json(&json::with(report, "differences", differences))
    }
}
