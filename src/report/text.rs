//! The report for a terminal.

use std::collections::BTreeMap;

use super::finding::Fact;
use super::groups::{self, Arranged, Group};
use super::style::commands;
use super::{
    BOLD, DifferenceReport, FindingReport, GREEN, Outcome, RED, Report, StateReport, Status, change, checkup,
    field, paint, wrap,
};
use crate::address::object_text;
use crate::base::{count, printable};
use crate::model::{Remark, Rewind, RewindSource};
use crate::redact::{ChangePath, DifferenceAction, OUTPUTS};

/// The findings of each state, and what a write would do.
pub fn preview(report: &Report) -> String {
    let (arranged, is_fleet) = (Arranged::of(report), report.states.len() > 1);
    let mut out = String::from_iter(arranged.groups.iter().map(|alike| group(alike, is_fleet)));
    if is_fleet {
        for (mode, states) in arranged.locks() {
            out += &(wrap("  Lock: ", &format!("{mode} ({})", count(states, "state"))) + "\n");
        }
    }
    for (state, findings) in &arranged.states {
        // The groups of a single state go under its name.
        let grouped = if is_fleet { String::new() } else { std::mem::take(&mut out) };
        let body = grouped + &state_body(state, findings);
        if !body.is_empty() {
            out += &format!("{}\n{}\n{body}", paint(BOLD.underline(), state.location), lock(state));
        }
    }
    if report.is_restore {
        return out.strip_suffix('\n').unwrap_or_default().into();
    }
    let advice = groups::advice(report);
    out.extend(advice.iter().map(|(label, text)| wrap(&format!("{label}: "), text)));
    out + if advice.is_empty() { "" } else { "\n" } + &totals(report)
}

fn fields(facts: &[Fact]) -> String {
    facts.iter().map(|(label, text)| field(label, text)).collect()
}

/// The explanation once, and then each diff under the addresses that have it.
fn group(group: &Group, names_states: bool) -> String {
    let first @ FindingReport { summary, migration, .. } = group.first();
    let about = if first.is_edit { String::new() } else { format!(" ({migration}): {}", group.size()) };
    let mut out = wrap("", &format!("{summary}{about}")) + &fields(&first.explanation());
    for members in &group.by_diff {
        out.push('\n');
        for (state, finding) in members {
            let name = if names_states { format!("{}: ", state.location) } else { String::new() };
            let declared = finding.configuration.map(|at| format!(" in {}:{}", printable(&at.file), at.line));
            let heading = paint(BOLD, &format!("# {name}{}", finding.address));
            out += &format!("  {heading}{}\n", declared.unwrap_or_default());
        }
        let (_, finding) = members[0];
        out.extend(finding.changes.iter().map(change::render));
        out += &(steps(finding) + &consents(finding));
    }
    out + "\n"
}

/// What is to be said of one state. `findings` are those that no group has shown.
fn state_body(state: &StateReport, findings: &[&FindingReport]) -> String {
    let mut out = String::new();
    for together in findings.chunk_by(|a, b| a.is_edit && b.is_edit) {
        for finding in together {
            out += &if finding.is_edit { edit(finding) } else { fault(finding) };
        }
        out.push('\n');
    }
    out.extend(state.restore.iter().map(restoration));
    for Remark { text, block } in state.remarks {
        out += &(wrap("  ", text) + "\n");
        let line = |line: &str| format!("{}\n", format!("    {}", printable(line)).trim_end());
        out.extend(block.lines().map(line).chain((!block.is_empty()).then(|| "\n".into())));
    }
    for dropped in state.ruled_out {
        out += &format!("  # {}\n", printable(&dropped.address.to_string()));
        out += &wrap("    ", &format!("{} is ruled out: {}.", dropped.migration, dropped.because));
        out.push('\n');
    }
    out.extend(state.checkup.map(checkup::details));
    out
}

pub fn lock(state: &StateReport) -> String {
    state.lock.as_ref().map(|mode| wrap("  Lock: ", mode)).unwrap_or_default()
}

pub fn heading(finding: &FindingReport) -> String {
    format!("  {}\n", paint(BOLD, &format!("# {}", finding.address)))
}

fn declaration(finding: &FindingReport) -> String {
    let Some(at) = finding.configuration else { return String::new() };
    format!("    in {}:{}\n", printable(&at.file), at.line)
}

/// The address, the fault and its diff.
pub fn finding_diff(finding: &FindingReport) -> String {
    let title = wrap("    ", &format!("{} ({})", finding.summary, finding.migration));
    let diff = String::from_iter(finding.changes.iter().map(change::render));
    heading(finding) + &title + &declaration(finding) + &diff
}

/// Findings of one migration, with the explanation once for all that share it.
pub fn list(findings: &[FindingReport]) -> String {
    let mut out = String::new();
    for alike in groups::gather(findings, |finding| (finding.because, finding.next)) {
        let FindingReport { summary, migration, next, .. } = alike[0];
        out += &format!(
            "\n{}{}{}\n",
            wrap("", &format!("{summary} ({migration})")),
            judgement(alike[0]),
            field("Next", next)
        );
        for finding in alike {
            out += &heading(finding);
            out.extend(finding.changes.iter().map(change::render));
        }
    }
    out
}

/// The verdict and the effect.
pub fn judgement(finding: &FindingReport) -> String {
    fields(&finding.judgement())
}

/// The block and the commands of the next step.
fn steps(finding: &FindingReport) -> String {
    commands(finding.block.iter().flat_map(|block| block.lines())) + &commands(finding.commands)
}

pub fn next_step(finding: &FindingReport) -> String {
    field("Next", finding.next) + &steps(finding)
}

/// The command that patches a finding which is left, or one for each choice.
fn consents(finding: &FindingReport) -> String {
    match finding.consents {
        [] => String::new(),
        [_] if finding.has_joint_consent => String::new(),
        [command] => format!("    To patch it:\n{}", commands([command])),
        choices => format!("    To patch it, choose one:\n{}", commands(choices)),
    }
}

fn fault(finding: &FindingReport) -> String {
    let left = finding.why_left.as_ref().map(|why| field("Left", why)).unwrap_or_default();
    finding_diff(finding) + &fields(&finding.facts()) + &next_step(finding) + &left + &consents(finding)
}

/// A change that the user named. Its summary gives any new address.
fn edit(finding: &FindingReport) -> String {
    let address = paint(BOLD, &format!("# {}:", finding.address));
    let mut out = format!("  {address} {}\n{}", printable(finding.summary), declaration(finding));
    let changes = finding.changes.iter().filter(|change| change.path != ChangePath::Address);
    out.extend(changes.map(change::render));
    out + &fields(&finding.facts())
}

/// The differences between two states. `verbs` say what becomes of an object that is added, and of one that is removed.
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
    let objects = all.iter().filter(|difference| difference.address != OUTPUTS).count();
    let total = count(objects, "object") + if objects < all.len() { " and the outputs" } else { "" };
    let out = differences(all, ["comes back", "is forgotten"]);
    format!("{out}\n{} {what} {}, which changes {total}.\n\n", paint(BOLD, verb), printable(&rewind.copy))
}

fn totals(report: &Report) -> String {
    let summary = report.summary();
    let examined = report.states.iter().filter(|state| state.status == Status::Clean).count();
    let affected = count(report.states.iter().filter(|state| !state.findings.is_empty()).count(), "state");
    let total = format!("{} {} in {affected}", paint(BOLD, "Plan:"), count(summary.findings, report.noun()));
    let mut out = match (summary.findings, examined) {
        (0, _) if report.error.is_some() => String::new(),
        (0, _) if let Some(alarm) = checkup::alarm_without_findings(report) => alarm,
        (0, 0) => String::new(),
        (0, _) => {
            let none = paint(GREEN.bold(), &format!("No {}s", report.noun()));
            format!("{none} in {}.\n", count(examined, "state"))
        }
        _ if report.is_edit && summary.left == 0 => format!("{total}.\n"),
        _ => format!("{total}: {} {}, {} left.\n", summary.planned, report.verbs()[0], summary.left),
    };
    out.extend(report.caveat().map(|caveat| caveat + "\n"));
    out += &ignored(report);
    // Where edits could not be worked out at all, no state is "unchanged".
    let has_stopped = report.is_edit && report.error.is_some() && summary.findings == 0;
    // Where an edit changes every state, the total has counted them already.
    let is_affected = |state: &StateReport| state.status == Status::Affected;
    let is_counted = report.is_edit && report.not_states.is_empty() && report.states.iter().all(is_affected);
    let is_many = report.states.len() + report.not_states.len() > 1;
    if (is_many && !has_stopped && !is_counted) || !report.not_checked.is_empty() {
        out += &statuses(report);
    }
    out
}

pub fn ignored(report: &Report) -> String {
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for ignored in report.states.iter().flat_map(|state| state.ignored) {
        *counts.entry((&ignored.migration, &ignored.reason)).or_default() += 1;
    }
    let line = |((id, reason), number)| wrap("  Ignored: ", &format!("{id} ({number}): {reason}"));
    counts.into_iter().map(line).collect()
}

/// The counts by status and by migration.
pub fn statuses(report: &Report) -> String {
    let summary = report.summary();
    let mut out = format!("States: {}.\n", report.statuses());
    if !report.not_states.is_empty() {
        out +=
            &format!("Passed over: {} of another kind, such as:\n", count(report.not_states.len(), "object"));
        out.extend(report.not_states.iter().take(5).map(|location| format!("  {}\n", printable(location))));
    }
    if summary.findings > 0 && !report.is_edit {
        out += "Findings:\n";
        out.extend(summary.migrations.iter().map(|(id, number)| format!("{number:>6} {id}\n")));
    }
    out
}

/// The end of a run that writes.
pub fn outcome(report: &Report) -> String {
    let was_tried = |state: &StateReport| state.status != Status::Affected && !state.findings.is_empty();
    let has_tried = report.states.iter().any(was_tried) || (report.is_restore && report.run.is_some());
    let mut out = each_written(report);
    if has_tried && report.states.len() > 1 {
        out += &format!("\nStates: {}.\n", report.statuses());
    }
    out + &undo_of_all(report)
}

/// What was written, and the way back.
pub fn written(report: &Report) -> String {
    each_written(report) + &undo_of_all(report)
}

fn undo_of_all(report: &Report) -> String {
    let Some(undo) = report.undo_of_all() else { return String::new() };
    format!("\nEach old state is backed up. To undo the whole run:\n  {}\n", paint(BOLD, undo))
}

/// A line for each state that was written, with its own way back unless one command undoes all.
fn each_written(report: &Report) -> String {
    let (mut out, is_brief) = (String::new(), report.undo_of_all().is_some());
    for state in &report.states {
        let Some(written) = &state.written else { continue };
        let patched = state.findings.iter().filter(|finding| finding.outcome == Outcome::Patched).count();
        let (verb, what) = match &state.restore {
            Some(_) => ("Restored", String::new()),
            None if report.is_edit => ("Made", count(patched, "change") + " in "),
            None => ("Patched", count(patched, "finding") + " in "),
        };
        let location = printable(state.location);
        let gap = if is_brief && !out.is_empty() { "" } else { "\n" };
        out += &format!("{gap}{} {what}{location} (serial {}).\n", paint(GREEN.bold(), verb), written.serial);
        if let Some(output) = &written.output {
            out += &format!("  The result went to {}; the source is unchanged.\n", printable(output));
        }
        if !is_brief && let Some(backup) = &written.backup {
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
