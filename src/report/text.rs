//! The report for a terminal.

use std::collections::BTreeMap;

use super::finding::{FindingReport, Outcome};
use super::groups::{self, Group};
use super::style::{BOLD, GREEN, RED, YELLOW, field, paint, wrap};
use super::{DifferenceReport, Report, StateReport, Status, change, checkup};
use crate::address::object_text;
use crate::base::{count, printable};
use crate::model::{Input, Rewind, RewindSource};
use crate::redact::{ChangePath, DifferenceAction, OUTPUTS};

/// The findings of each state, and what a write would do.
pub fn preview(report: &Report) -> String {
    let groups = Group::of(report);
    let mut out = if groups.is_empty() { String::new() } else { counts(report) };
    out.extend(groups.iter().map(|own| group(own, report.states.len() > 1)));
    out.extend(
        groups::locks(&groups)
            .into_iter()
            .map(|(mode, states)| wrap("  Lock: ", &format!("{mode} ({})", count(states, "state"))) + "\n"),
    );
    out.extend(
        report
            .states
            .iter()
            .zip(groups::ungrouped(report, &groups))
            .map(|(own, findings)| state(own, &findings)),
    );
    if !report.is_restore {
        out += &totals(report);
    }
    out
}

fn counts(report: &Report) -> String {
    let heading = if let [only] = &report.states[..] {
        paint(BOLD.underline(), only.location) + "\n\n"
    } else {
        String::new()
    };
    let rows = groups::counts(report)
        .into_iter()
        .map(|(id, (findings, states))| format!("{findings:>8}  {states:>6}  {id}\n"));
    format!("{heading}{}\n{}\n", paint(BOLD, "Findings  States  Fault"), String::from_iter(rows))
}

/// The explanation once, and then each diff under the addresses that have it.
fn group(group: &Group, names_states: bool) -> String {
    let first = group.first();
    let mut out = wrap("", &format!("{} ({}): {}", first.summary, first.migration, group.size()));
    out.extend(facts(first).iter().map(|(label, text)| field(label, text)));
    out += &field("Next", first.next);
    out.extend(first.left.iter().map(|left| field("Left", &format!("{}.", left.detail))));
    for members in &group.by_diff {
        out.push('\n');
        for (state, finding) in members {
            let name = if names_states { format!("{}: ", state.location) } else { String::new() };
            let place = finding
                .configuration
                .map(|at| format!(" in {}:{}", printable(&at.file), at.line))
                .unwrap_or_default();
            out += &format!("  {}{place}\n", paint(BOLD, &format!("# {name}{}", finding.address)));
        }
        let own = members[0].1;
        out.extend(own.changes.iter().map(change::render));
        out += &(commands(own.block.iter().flat_map(|block| block.lines()))
            + &commands(own.commands)
            + &commands(own.consents));
    }
    out + "\n"
}

/// `findings` are those of the state that no group has shown.
fn state(state: &StateReport, findings: &[&FindingReport]) -> String {
    let details = state.checkup.map(checkup::details).unwrap_or_default();
    if findings.is_empty() && state.ruled_out.is_empty() && state.restore.is_none() && details.is_empty() {
        return String::new();
    }
    let mut out = format!("{}\n{}\n", paint(BOLD.underline(), state.location), lock(state));
    for alike in findings.chunk_by(|a, b| a.is_brief && b.is_brief && a.next == b.next) {
        out += &if alike[0].is_brief { brief(alike) } else { finding(alike[0]) };
        out.push('\n');
    }
    for dropped in state.ruled_out {
        out += &format!("  # {}\n", printable(&dropped.address.to_string()));
        out += &wrap("    ", &format!("{} is ruled out: {}.", dropped.migration, dropped.because));
        out.push('\n');
    }
    out.extend(state.restore.iter().map(restoration));
    out + &details
}

pub fn lock(state: &StateReport) -> String {
    state.lock.as_ref().map(|mode| wrap("  Lock: ", mode)).unwrap_or_default()
}

pub fn heading(finding: &FindingReport) -> String {
    format!("  {}\n", paint(BOLD, &format!("# {}", finding.address)))
}

/// The address, the fault and its diff.
pub fn finding_diff(finding: &FindingReport) -> String {
    let mut out = heading(finding) + &wrap("    ", &format!("{} ({})", finding.summary, finding.migration));
    out.extend(
        finding.configuration.iter().map(|at| format!("    in {}:{}\n", printable(&at.file), at.line)),
    );
    out.extend(finding.changes.iter().map(change::render));
    out
}

/// The verdict, the effect and the inputs, as labelled sentences for any format.
pub(super) fn facts(finding: &FindingReport) -> Vec<(&'static str, String)> {
    let verdict = ("Verdict", format!("{}: {}.", finding.verdict.name(), finding.because));
    let effect = ("Effect", format!("{}: {}.", finding.effect.name(), finding.effect.meaning()));
    let proof = finding.verified.as_ref().map(|verified| ("Proof", verified.sentence()));
    [verdict, effect]
        .into_iter()
        .filter(|_| !finding.is_brief)
        .chain(proof)
        .chain(finding.inputs.iter().map(input))
        .collect()
}

pub fn input(input: &Input) -> (&'static str, String) {
    let text = format!("{}. {}", input.title(), input.warning.as_deref().unwrap_or(&input.description));
    (if input.supplied { "Uses" } else { "Needs" }, text.trim_end().to_owned())
}

/// The verdict and the effect.
pub fn judgement(finding: &FindingReport) -> String {
    facts(finding).iter().take(2).map(|(label, text)| field(label, text)).collect()
}

/// A command is never wrapped, so that it can be pasted.
pub(super) fn commands<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> String {
    lines.into_iter().map(|line| format!("      {}\n", paint(BOLD, line.as_ref()))).collect()
}

pub fn next_step(finding: &FindingReport) -> String {
    field("Next", finding.next)
        + &commands(finding.block.iter().flat_map(|block| block.lines()))
        + &commands(finding.commands)
}

fn finding(finding: &FindingReport) -> String {
    let mut out = finding_diff(finding);
    out.extend(facts(finding).iter().map(|(label, text)| field(label, text)));
    out += &next_step(finding);
    out.extend(finding.left.iter().map(|left| field("Left", &format!("{}.", left.detail))));
    out + &commands(finding.consents)
}

/// One line for each instance, and their next step once.
fn brief(alike: &[&FindingReport]) -> String {
    let mut out = String::new();
    for finding in alike {
        out += &format!(
            "  {} {}\n",
            paint(BOLD, &format!("# {}:", finding.address)),
            printable(finding.summary)
        );
        out.extend(
            finding.changes.iter().filter(|change| change.path != ChangePath::Address).map(change::render),
        );
        out.extend(facts(finding).iter().map(|(label, text)| field(label, text)));
    }
    out + &next_step(alike[0])
}

/// `verbs` say what becomes of an object that is added, and of one that is removed.
pub(super) fn differences(all: &[DifferenceReport], verbs: [&str; 2]) -> String {
    let mut out = String::new();
    for difference in all {
        let (style, sign, what) = match (difference.action, &difference.moved_from) {
            (DifferenceAction::Add, _) => (GREEN, '+', format!(" {}", verbs[0])),
            (DifferenceAction::Remove, _) => (RED, '-', format!(" {}", verbs[1])),
            (DifferenceAction::Update, Some(from)) => (BOLD, '#', format!(" is moved from {from}")),
            (DifferenceAction::Update, None) => (BOLD, '#', String::new()),
        };
        let address = object_text(&difference.address, difference.deposed.as_deref());
        out += &format!("  {}\n", paint(style, &format!("{sign} {address}{what}")));
        out.extend(difference.changes.iter().map(change::render));
    }
    out
}

fn restoration((rewind, all): &(&Rewind, Vec<DifferenceReport>)) -> String {
    let (verb, what) = match rewind.source {
        RewindSource::Backup => ("Restore:", "backup"),
        RewindSource::Copy | RewindSource::Repair => ("Restore:", "from"),
        RewindSource::Undo => ("Undo:", "write"),
    };
    let (out, total) = (
        differences(all, ["comes back", "is forgotten"]),
        count(all.iter().filter(|own| own.address != OUTPUTS).count(), "object"),
    );
    let total = if all.iter().any(|own| own.address == OUTPUTS) { total + " and the outputs" } else { total };
    let gap = if rewind.source == RewindSource::Undo { "\n" } else { "" };
    format!("{out}\n{} {what} {}, which changes {total}.\n{gap}", paint(BOLD, verb), printable(&rewind.copy))
}

fn totals(report: &Report) -> String {
    let summary = report.summary();
    let examined = report.states.iter().filter(|state| state.status == Status::Clean).count();
    let affected = count(report.states.iter().filter(|state| !state.findings.is_empty()).count(), "state");
    let mut out = match (summary.findings, examined) {
        (0, _) if report.error.is_some() => String::new(),
        (0, _) if let Some(alarm) = checkup::alarm_without_findings(report) => alarm,
        (0, 0) => String::new(),
        (0, _) => format!(
            "{} in {}.\n",
            paint(GREEN.bold(), &format!("No {}s", report.noun())),
            count(examined, "state")
        ),
        _ if report.is_action && summary.left == 0 => {
            format!("{} {} in {affected}.\n", paint(BOLD, "Plan:"), count(summary.findings, "change"))
        }
        _ => format!(
            "{} {} in {affected}: {} to patch, {} left.\n",
            paint(BOLD, "Plan:"),
            count(summary.findings, report.noun()),
            summary.planned,
            summary.left,
        ),
    };
    out.extend(report.caveat().map(|caveat| caveat + "\n"));
    out.extend((summary.findings > 1).then(|| left(report)));
    out += &ignored(report);
    // Where actions could not be planned at all, no state is "clean".
    let has_stopped = report.is_action && report.error.is_some() && summary.findings == 0;
    if report.states.len() + report.not_states.len() > 1 && !has_stopped {
        out += &statuses(report);
    }
    out
}

/// What was left, and what would include it.
fn left(report: &Report) -> String {
    let mut groups: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for finding in report.findings() {
        if let Some(left) = &finding.left {
            *groups.entry((finding.migration, &left.detail)).or_default() += 1;
        }
    }
    let line = |((migration, detail), number)| {
        wrap(&format!("  {} ", paint(YELLOW, "Left:")), &format!("{migration} ({number}): {detail}."))
    };
    groups.into_iter().map(line).collect()
}

pub fn ignored(report: &Report) -> String {
    let mut groups: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for ignored in report.states.iter().flat_map(|state| state.ignored) {
        *groups.entry((&ignored.migration, &ignored.reason)).or_default() += 1;
    }
    groups
        .into_iter()
        .map(|((migration, reason), number)| {
            wrap("  Ignored: ", &format!("{migration} ({number}): {reason}"))
        })
        .collect()
}

/// The counts by status and by migration.
pub fn statuses(report: &Report) -> String {
    let summary = report.summary();
    let mut out = format!("States: {}.\n", summary.statuses());
    if !report.not_states.is_empty() {
        out +=
            &format!("Passed over: {} of another kind, such as:\n", count(report.not_states.len(), "object"));
        out.extend(report.not_states.iter().take(5).map(|location| format!("  {}\n", printable(location))));
    }
    if summary.findings > 0 && !report.is_action {
        out += "Findings:\n";
        out.extend(summary.migrations.iter().map(|(id, number)| format!("{number:>6} {id}\n")));
    }
    out
}

/// The end of a run that writes.
pub fn outcome(report: &Report) -> String {
    let was_tried = |state: &StateReport| state.status != Status::Affected && !state.findings.is_empty();
    let is_fleet = report.states.len() > 1 && report.states.iter().any(was_tried);
    let is_fleet = is_fleet || (report.is_restore && report.states.len() > 1 && report.run.is_some());
    each_written(report)
        + &if is_fleet { format!("\n{}", statuses(report)) } else { String::new() }
        + &undo_all(report)
}

/// What was written, and the way back.
pub fn written(report: &Report) -> String {
    each_written(report) + &undo_all(report)
}

/// The one command that undoes a run which wrote several states.
fn undo_all(report: &Report) -> String {
    let is_batch = report.states.iter().filter(|state| state.written.is_some()).nth(1).is_some();
    let undo = report.run.filter(|_| is_batch).map(|(_, undo)| paint(BOLD, undo));
    undo.map(|undo| format!("\nEach old state is backed up. To undo the whole run:\n  {undo}\n"))
        .unwrap_or_default()
}

fn each_written(report: &Report) -> String {
    // The way back from a move is shown too, since that also works once the resources have changed.
    let (mut out, is_brief) = (String::new(), !report.is_group && !undo_all(report).is_empty());
    for state in &report.states {
        let Some(written) = &state.written else { continue };
        let patched = state.findings.iter().filter(|finding| finding.outcome == Outcome::Patched).count();
        let (verb, what) = match &state.restore {
            Some(_) => ("Restored", String::new()),
            None => (
                if report.is_action { "Made" } else { "Patched" },
                format!("{} in ", count(patched, report.noun())),
            ),
        };
        let location = printable(state.location);
        let gap = if is_brief && !out.is_empty() { "" } else { "\n" };
        out += &format!("{gap}{} {what}{location} (serial {}).\n", paint(GREEN.bold(), verb), written.serial);
        if let Some(output) = &written.output {
            out += &format!("  The result went to {}; the source is unchanged.\n", printable(output));
        }
        if let Some(backup) = written.backup.as_ref().filter(|_| !is_brief) {
            out += &match &backup.undo {
                Some(undo) if backup.is_empty => format!("  To undo:\n  {}\n", paint(BOLD, undo)),
                Some(undo) => format!("  The old state is backed up. To undo:\n  {}\n", paint(BOLD, undo)),
                None if backup.is_empty => String::new(),
                None => format!("  What was there before is kept in:\n  {}\n", printable(&backup.location)),
            };
        }
    }
    out
}
