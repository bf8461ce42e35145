//! The report as a comment on a pull request.

use super::finding::{FindingReport, Outcome};
use super::groups::{self, Group};
use super::markup::{code, code_in_cell, code_in_html, fence, prose};
use super::{Report, StateReport, Status, checkup, unified};
use crate::base::{clip, count, printable};
use crate::redact::Change;

/// The first line, by which CI finds the comment to update.
const MARKER: &str = "<!-- tfstate-fix -->";
/// GitHub allows 65,536 characters. Counting bytes is safe however it counts, and the rest is for the footer.
const BUDGET: usize = 65_000;
const TABLE_BUDGET: usize = 12_000;
const PROBLEM_BUDGET: usize = 8_000;
const CHECKUP_BUDGET: usize = 20_000;
/// Limits within one finding, so that a huge one does not crowd out the others.
const MAX_LINES: usize = 60;
const MAX_LINE: usize = 300;
const MAX_PROSE: usize = 1_500;

pub fn render(report: &Report) -> String {
    let summary = report.summary();
    let mut out = format!("{MARKER}\n### tfstate-fix: {}\n\n", headline(report));
    let groups = Group::of(report);
    out.extend((!groups.is_empty()).then(|| counts(report, &groups)));
    // The headline and the finding itself say all that a table of one would.
    out.extend((summary.findings != 1 || report.states.len() > 1).then(|| table(report, !groups.is_empty())));
    out += &problems(report);
    out.extend(report.caveat().map(|caveat| prose(&caveat) + "\n\n"));
    out += &checkups(report);
    let mut shown = 0;
    // The diffs of one group must not crowd out the addresses of the next.
    let least = Vec::from_iter(groups.iter().map(|own| group(own, BUDGET, usize::MAX).0.len()));
    let mut reserved: usize = least.iter().sum();
    for (own, least) in groups.iter().zip(least) {
        reserved -= least;
        let (text, taken) = group(own, BUDGET.saturating_sub(out.len()), reserved);
        (out, shown) = (out + &text, shown + taken);
    }
    for (state, findings) in
        report.states.iter().zip(groups::ungrouped(report, &groups)).filter(|(_, own)| !own.is_empty())
    {
        let name = code_in_html(&clip(state.location, MAX_LINE));
        let lock = state
            .lock
            .as_ref()
            .map(|mode| format!("Lock: {}\n\n", code(&clip(mode, MAX_LINE))))
            .unwrap_or_default();
        let open =
            format!("<details><summary>{name}: {}</summary>\n\n{lock}", count(findings.len(), report.noun()));
        let close = undo(state) + "</details>\n\n";
        let room = BUDGET.saturating_sub(out.len() + open.len() + close.len());
        let (body, taken) = within(room, findings.into_iter().map(finding));
        if taken > 0 {
            out += &(open + &body + &close);
        }
        shown += taken;
    }
    if shown < summary.findings {
        out += &format!(
            "**{} of {} are left out** to fit a comment. `tfstate-fix plan` shows them all.\n",
            summary.findings - shown,
            count(summary.findings, report.noun()),
        );
    }
    out.trim_end().to_owned() + "\n"
}

/// The leading pieces that fit in `room` bytes, and their number.
fn within(room: usize, pieces: impl Iterator<Item = String>) -> (String, usize) {
    let (mut out, mut taken) = (String::new(), 0);
    for piece in pieces {
        if out.len() + piece.len() > room {
            break;
        }
        out += &piece;
        taken += 1;
    }
    (out, taken)
}

fn headline(report: &Report) -> String {
    let summary = report.summary();
    let failed = report.states.iter().filter(|state| state.error.is_some()).count();
    let parts = [
        (summary.planned, "to patch"),
        (summary.patched, "patched"),
        (summary.left, "left"),
        (summary.ignored, "ignored"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{number} {what}"))
        .collect();
    let mut line =
        format!("{} in {}", count(summary.findings, report.noun()), count(report.states.len(), "state"));
    if !parts.is_empty() {
        line += &format!(" ({})", parts.join(", "));
    }
    match checkup::alarm(report) {
        Some(alarm) if summary.findings == 0 => line = alarm,
        Some(alarm) => line = format!("{alarm}; {line}"),
        None => {}
    }
    match (failed, &report.error) {
        (0, None) => line,
        (0, Some(_)) => format!("failed; {line}"),
        _ => format!("{} failed; {line}", count(failed, "state")),
    }
}

/// The number of findings of each migration, how the grouped states are locked, and the way back.
fn counts(report: &Report, groups: &[Group]) -> String {
    let row = |(id, (findings, states))| {
        format!("| {} | {findings} | {states} |\n", code_in_cell(&clip(id, MAX_LINE)))
    };
    let lock =
        |(mode, states)| format!("Lock: {} ({})\n\n", code(&clip(mode, MAX_LINE)), count(states, "state"));
    let undo = report
        .run
        .map(|(_, undo)| format!("To undo:\n\n{}\n", fence("sh", &[undo.to_owned()])))
        .unwrap_or_default();
    format!(
        "| Fault | Findings | States |\n|---|--:|--:|\n{}\n{}{undo}",
        within(TABLE_BUDGET / 2, groups::counts(report).into_iter().map(row)).0,
        within(TABLE_BUDGET / 6, groups::locks(groups).into_iter().map(lock)).0
    )
}

/// As much of a group as fits in `room` bytes, and the number of its findings in that. Diffs give way to addresses,
/// and leave `reserved` bytes free.
fn group(group: &Group, room: usize, reserved: usize) -> (String, usize) {
    let first = group.first();
    let head = format!(
        "{}: {}\n\n{}\n<details><summary>Where</summary>\n\n",
        title(first),
        group.size(),
        explanation(first)
    );
    let (close, note) =
        ("\n</details>\n\n", "\nThe other diffs do not fit. `tfstate-fix plan` shows them.\n");
    let line = |(state, own): &groups::Member| {
        format!("- {}: {}\n", code(&clip(state.location, MAX_LINE)), place(own))
    };
    let lines = Vec::from_iter(group.members().map(line));
    let room = room.saturating_sub(head.len() + close.len() + note.len());
    let (mut spare, mut rest, mut body) = (
        room.saturating_sub(reserved).saturating_sub(lines.iter().map(String::len).sum()),
        lines.into_iter(),
        Vec::new(),
    );
    let mut is_whole = true;
    for members in &group.by_diff {
        body.extend(rest.by_ref().take(members.len()));
        let details = format!("\n{}{}", diff(&members[0].1.changes), steps(members[0].1));
        is_whole &= details.len() <= spare;
        if let Some(last) = body.last_mut().filter(|_| is_whole) {
            (*last, spare) = (std::mem::take(last) + &details, spare - details.len());
        }
    }
    match within(room, body.into_iter()) {
        (_, 0) => (String::new(), 0),
        (body, taken) => (head + &body + if is_whole { "" } else { note } + close, taken),
    }
}

/// With `has_groups`, a fleet's states are named under their faults, so only those that failed are listed here.
fn table(report: &Report, has_groups: bool) -> String {
    let mut states: Vec<&StateReport> = report.states.iter().collect();
    states.sort_by_key(|state| (state.error.is_none(), state.status == Status::Clean));
    // In a fleet, the clean ones are only counted.
    let listed = states.iter().filter(|state| {
        states.len() <= 20 || state.error.is_some() || (state.status != Status::Clean && !has_groups)
    });
    let row = |state: &&StateReport| {
        let with = |outcome| state.findings.iter().filter(|finding| finding.outcome == outcome).count();
        let (planned, patched, left) = (with(Outcome::Planned), with(Outcome::Patched), with(Outcome::Left));
        let name = code_in_cell(&clip(state.location, MAX_LINE));
        format!(
            "| {name} | {} | {planned} | {patched} | {left} | {} |\n",
            state.status.name(),
            state.ignored.len()
        )
    };
    let (rows, taken) = within(TABLE_BUDGET, listed.map(row));
    let mut out = String::new();
    if taken > 0 {
        out = format!(
            "| State | Status | To patch | Patched | Left | Ignored |\n|---|---|--:|--:|--:|--:|\n{rows}\n"
        );
    }
    if has_groups && taken < states.len() {
        out += &format!("In all: {}.\n\n", report.summary().statuses());
    } else if taken < states.len() {
        out += &format!(
            "{} not listed. In all: {}.\n\n",
            count(states.len() - taken, "state"),
            report.summary().statuses()
        );
    }
    out
}

fn problems(report: &Report) -> String {
    let item = |kind: &str, place: &str, message: &String| {
        format!("- **{kind}** in {}: {}\n", code(&clip(place, MAX_LINE)), prose(&clip(message, 600)))
    };
    let mut items = Vec::from_iter(report.error.iter().map(|error| item("Error", "tfstate-fix", error)));
    items.extend(
        report
            .states
            .iter()
            .flat_map(|state| state.error.iter().map(|error| item("Error", state.location, error))),
    );
    items.extend(
        report
            .states
            .iter()
            .flat_map(|state| state.warnings.iter().map(|text| item("Warning", state.location, text))),
    );
    items.extend(report.warnings.iter().map(|text| item("Warning", "tfstate-fix", text)));
    let total = items.len();
    match within(PROBLEM_BUDGET, items.into_iter()) {
        _ if total == 0 => String::new(),
        (list, taken) if taken < total => {
            format!("{list}- and {} more; see the job's log\n\n", total - taken)
        }
        (list, _) => list + "\n",
    }
}

/// Where each state stands after `doctor`, and then the errors and the losses of its plan.
fn checkups(report: &Report) -> String {
    let text = |text: &str| prose(&clip(text, MAX_PROSE));
    let name = |name: &str| code(&clip(name, MAX_LINE));
    let (mut standings, mut details) = (Vec::new(), Vec::new());
    for (state, own) in report.states.iter().filter_map(|state| Some((state, state.checkup?))) {
        let location = name(state.location);
        standings.push(format!("{location}: {}\n\n", text(&checkup::standing(state).join(" "))));
        for error in &own.errors {
            let place =
                checkup::error_place(error).map(|place| format!(" at {}", name(&place))).unwrap_or_default();
            let (summary, why) = (name(&error.summary), text(&error.why));
            details.push(format!(
                "**Error** in {location}{place}: {summary}. {why}\n\n{}",
                commands(&error.commands)
            ));
        }
        for loss in &own.losses {
            let (address, verb) = (name(&loss.address.to_string()), loss.action.words().1);
            let (why, next) = (text(&loss.why), text(&loss.next));
            details.push(format!(
                "{address} in {location} **{verb}**. {why}\n\n{}{next}\n\n{}",
                diff(&loss.changes),
                commands(&loss.commands)
            ));
        }
    }
    let total = standings.len() + details.len();
    match within(CHECKUP_BUDGET, standings.into_iter().chain(details)) {
        (out, taken) if taken < total => {
            format!("{out}**{} more are left out.** See the job's log.\n\n", total - taken)
        }
        (out, _) => out,
    }
}

fn diff(changes: &[Change]) -> String {
    limited_fence(
        "diff",
        changes.iter().flat_map(unified::signed_lines).map(|line| clip(&line, MAX_LINE)).collect(),
        0,
    )
}

fn commands(all: &[String]) -> String {
    // Half a command would be worse than none.
    let whole = Vec::from_iter(all.iter().filter(|command| command.len() <= MAX_LINE).cloned());
    let too_long = all.len() - whole.len();
    limited_fence("sh", whole, too_long)
}

fn title(finding: &FindingReport) -> String {
    format!(
        "**{}** ({})",
        prose(clip(finding.summary, MAX_LINE).trim()),
        code(&clip(finding.migration, MAX_LINE))
    )
}

fn place(finding: &FindingReport) -> String {
    let place = finding.configuration.as_ref().map(|at| format!("{}:{}", clip(&at.file, MAX_LINE), at.line));
    let declared = place.map(|place| format!(", at {}", code(&place))).unwrap_or_default();
    code(&clip(&finding.address.to_string(), MAX_LINE)) + &declared
}

fn explanation(finding: &FindingReport) -> String {
    let sentence = |label: &str, text: &str| format!("- **{label}:** {}\n", prose(&clip(text, MAX_PROSE)));
    let mut out =
        String::from_iter(super::text::facts(finding).iter().map(|(label, text)| sentence(label, text)));
    out.extend(finding.left.iter().map(|left| sentence("Left", &format!("{}.", left.detail))));
    out + &sentence("Next", finding.next)
}

/// The block and the commands.
fn steps(finding: &FindingReport) -> String {
    let block = finding.block.iter().filter(|block| block.len() <= MAX_PROSE).flat_map(|block| block.lines());
    limited_fence("hcl", block.map(|line| printable(line).into()).collect(), 0)
        + &commands(&[finding.commands, finding.consents].concat())
}

fn finding(finding: &FindingReport) -> String {
    format!(
        "{} in {}\n\n{}{}\n{}",
        title(finding),
        place(finding),
        diff(&finding.changes),
        explanation(finding),
        steps(finding)
    )
}

fn limited_fence(language: &str, mut lines: Vec<String>, already_cut: usize) -> String {
    let cut = already_cut + lines.len().saturating_sub(MAX_LINES);
    lines.truncate(MAX_LINES);
    lines.extend((cut > 0).then(|| format!("# {} not shown", count(cut, "more line"))));
    if lines.is_empty() { String::new() } else { fence(language, &lines) + "\n" }
}

fn undo(state: &StateReport) -> String {
    let command = state.written.as_ref().and_then(|written| written.backup.as_ref()?.undo.clone());
    command.map(|command| format!("To undo:\n\n{}\n", fence("sh", &[command]))).unwrap_or_default()
}
