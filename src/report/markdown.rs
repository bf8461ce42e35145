//! The report as a comment on a pull request.

use super::finding::{Fact, FindingReport, Outcome};
use super::groups::{self, Arranged, Group};
use super::markup::{code, code_in_cell, code_in_html, fence, prose};
use super::{Report, StateReport, Status, checkup, nonzero, unified};
use crate::base::{clip, count, printable};
use crate::model::Remark;
use crate::redact::Change;

/// The first line, by which CI finds the comment to update.
const MARKER: &str = "<!-- tfstate-fix -->";
/// GitHub allows 65,536 characters. Counting bytes is safe however it counts, and the rest is for the footer.
pub(super) const BUDGET: usize = 65_000;
const TABLE_BUDGET: usize = 12_000;
const LIST_BUDGET: usize = 8_000;
const CHECKUP_BUDGET: usize = 20_000;
/// Limits within one finding, so that a huge one does not crowd out the others.
const MAX_LINES: usize = 60;
pub(super) const MAX_LINE: usize = 300;
const MAX_PROSE: usize = 1_500;

pub fn render(report: &Report) -> String {
    let summary = report.summary();
    let mut out = format!("{MARKER}\n### tfstate-fix: {}\n\n", headline(report));
    let arranged = Arranged::of(report);
    let (groups, has_groups) = (&arranged.groups, !arranged.groups.is_empty());
    if has_groups && !report.is_edit {
        out += &faults(report);
    }
    // The headline says all that a table would of one finding, or of the edits in one state.
    if report.states.len() > 1 || (summary.findings != 1 && !report.is_edit) {
        out += &table(report, has_groups);
    }
    let lock = |(mode, states)| format!("Lock: {} ({})\n\n", short_code(mode), count(states, "state"));
    out += &within(TABLE_BUDGET / 6, arranged.locks().into_iter().map(lock)).0;
    out += &problems(report);
    out.extend(report.caveat().map(|caveat| prose(&caveat) + "\n\n"));
    out += &checkups(report);
    out += &remarks(report);
    out += &list(groups::advice(report).iter().map(item).collect());
    // A state whose findings are all in groups has no section that could hold its own way back.
    let undo_of_run = if has_groups { report.run.map(|(_, undo)| undo) } else { report.undo_of_all() };
    out.extend(undo_of_run.map(undo));
    let mut shown = 0;
    // The diffs of one group must not crowd out the addresses of the next.
    let least = Vec::from_iter(groups.iter().map(|alike| group(alike, BUDGET, usize::MAX).0.len()));
    let mut reserved: usize = least.iter().sum();
    for (alike, least) in groups.iter().zip(least) {
        reserved -= least;
        let (text, taken) = group(alike, BUDGET.saturating_sub(out.len()), reserved);
        (out, shown) = (out + &text, shown + taken);
    }
    for (state, findings) in arranged.states.iter().filter(|(_, findings)| !findings.is_empty()) {
        let name = code_in_html(&clip(state.location, MAX_LINE));
        let lock = state.lock.map(|mode| format!("Lock: {}\n\n", short_code(mode))).unwrap_or_default();
        let open =
            format!("<details><summary>{name}: {}</summary>\n\n{lock}", count(findings.len(), report.noun()));
        let undo_of_state = state.written.and_then(|written| written.backup.as_ref()?.undo.as_deref());
        let undo_of_state = if undo_of_run.is_some() { None } else { undo_of_state };
        let close = undo_of_state.map(undo).unwrap_or_default() + "</details>\n\n";
        let room = BUDGET.saturating_sub(out.len() + open.len() + close.len());
        let (body, taken) = within(room, findings.iter().copied().map(finding));
        if taken > 0 {
            out += &(open + &body + &close);
        }
        shown += taken;
    }
    if shown < summary.findings {
        let (missing, all) = (summary.findings - shown, count(summary.findings, report.noun()));
        out +=
            &format!("**{missing} of {all} are left out** to fit a comment. The job's log shows them all.\n");
    }
    out.trim_end().to_owned() + "\n"
}

pub(super) fn short_code(text: &str) -> String {
    code(&clip(text, MAX_LINE))
}

/// The leading pieces that fit in `room` bytes, and their number.
pub(super) fn within(room: usize, pieces: impl Iterator<Item = String>) -> (String, usize) {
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
    let [planned, patched] = report.verbs();
    let counts = [
        (summary.planned, planned),
        (summary.patched, patched),
        (summary.left, "left"),
        (summary.ignored, "ignored"),
    ];
    let parts = nonzero(&counts);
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

/// The table of faults, which is complete even if the groups are cut short.
fn faults(report: &Report) -> String {
    let row = |(id, findings): (&str, usize)| {
        let has_fault = |state: &&StateReport| state.findings.iter().any(|finding| finding.migration == id);
        let states = report.states.iter().filter(has_fault).count();
        format!("| {} | {findings} | {states} |\n", code_in_cell(&clip(id, MAX_LINE)))
    };
    let (rows, _) = within(TABLE_BUDGET / 2, report.summary().migrations.into_iter().map(row));
    format!("| Fault | Findings | States |\n|---|--:|--:|\n{rows}\n")
}

/// As much of a group as fits in `room` bytes, and the number of its findings in that. Diffs give way to addresses,
/// and leave `reserved` bytes free.
fn group(group: &Group, room: usize, reserved: usize) -> (String, usize) {
    let first = group.first();
    let size = if first.is_edit { String::new() } else { format!(": {}", group.size()) };
    let head =
        format!("{}{size}\n\n{}<details><summary>Where</summary>\n\n", title(first), explanation(first));
    let close = "\n</details>\n\n";
    let note = "\nThe other diffs do not fit. The job's log shows them.\n";
    let line =
        |(state, finding): &groups::Member| format!("- {}: {}\n", short_code(state.location), place(finding));
    let lines = Vec::from_iter(group.members().map(line));
    let room = room.saturating_sub(head.len() + close.len() + note.len());
    let mut spare = room.saturating_sub(reserved).saturating_sub(lines.iter().map(String::len).sum());
    let (mut rest, mut body) = (lines.into_iter(), Vec::new());
    let mut is_whole = true;
    for members in &group.by_diff {
        body.extend(rest.by_ref().take(members.len()));
        let details = format!("\n{}{}", diff(&members[0].1.changes), steps(members[0].1));
        is_whole &= details.len() <= spare;
        if is_whole && let Some(last) = body.last_mut() {
            (*last, spare) = (std::mem::take(last) + &details, spare - details.len());
        }
    }
    match within(room, body.into_iter()) {
        (_, 0) => (String::new(), 0),
        (body, taken) => (head + &body + if is_whole { "" } else { note } + close, taken),
    }
}

/// The table of states. With `has_groups`, a fleet's states are named under their faults, so only failed ones are here.
fn table(report: &Report, has_groups: bool) -> String {
    let mut states: Vec<&StateReport> = report.states.iter().collect();
    states.sort_by_key(|state| (state.error.is_none(), state.status == Status::Clean));
    // In a fleet, the clean states are only counted.
    let listed = states.iter().filter(|state| {
        states.len() <= 20 || state.error.is_some() || (state.status != Status::Clean && !has_groups)
    });
    let row = |state: &&StateReport| {
        let with = |outcome| state.findings.iter().filter(|finding| finding.outcome == outcome).count();
        let (planned, patched, left) = (with(Outcome::Planned), with(Outcome::Patched), with(Outcome::Left));
        let name = code_in_cell(&clip(state.location, MAX_LINE));
        let ignored = if report.is_edit { String::new() } else { format!(" {} |", state.ignored.len()) };
        let status = report.status_name(state.status);
        format!("| {name} | {status} | {planned} | {patched} | {left} |{ignored}\n")
    };
    let head = if report.is_edit {
        "| State | Status | To make | Made | Left |\n|---|---|--:|--:|--:|"
    } else {
        "| State | Status | To patch | Patched | Left | Ignored |\n|---|---|--:|--:|--:|--:|"
    };
    let (rows, taken) = within(TABLE_BUDGET, listed.map(row));
    let mut out = if taken > 0 { format!("{head}\n{rows}\n") } else { String::new() };
    if taken < states.len() {
        if !has_groups {
            out += &format!("{} not listed. ", count(states.len() - taken, "state"));
        }
        out += &format!("In all: {}.\n\n", report.statuses());
    }
    out
}

pub(super) fn problems(report: &Report) -> String {
    let item = |kind: &str, place: &str, message: &String| {
        format!("- **{kind}** in {}: {}\n", short_code(place), prose(&clip(message, 600)))
    };
    let mut items = Vec::from_iter(report.error.iter().map(|error| item("Error", "tfstate-fix", error)));
    for state in &report.states {
        items.extend(state.error.iter().map(|error| item("Error", state.location, error)));
    }
    for state in &report.states {
        items.extend(state.warnings.iter().map(|text| item("Warning", state.location, text)));
    }
    items.extend(report.warnings.iter().map(|text| item("Warning", "tfstate-fix", text)));
    list(items)
}

fn remarks(report: &Report) -> String {
    let remark = |Remark { text, block }: &Remark| {
        let lines = Vec::from_iter(block.lines().map(|line| printable(&clip(line, MAX_LINE)).into_owned()));
        let block = if lines.is_empty() { String::new() } else { fence("hcl", &lines) };
        format!("{}\n\n{block}", prose(&clip(text, MAX_PROSE)))
    };
    let all = Vec::from_iter(report.states.iter().flat_map(|state| state.remarks).map(remark));
    let (out, taken) = within(LIST_BUDGET, all.iter().cloned());
    out + if taken < all.len() { "The other blocks do not fit. The job's log shows them.\n\n" } else { "" }
}

/// As many items of a list as its budget allows.
fn list(items: Vec<String>) -> String {
    let total = items.len();
    match within(LIST_BUDGET, items.into_iter()) {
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
    let (mut standings, mut details) = (Vec::new(), Vec::new());
    for (state, checkup) in report.states.iter().filter_map(|state| Some((state, state.checkup?))) {
        let location = short_code(state.location);
        standings.push(format!("{location}: {}\n\n", text(&checkup::standing(state).join(" "))));
        for error in checkup.log.errors.iter().chain(&checkup.errors) {
            let at = checkup::error_place(error).map(|place| format!(" at {}", short_code(&place)));
            let (at, summary, why) = (at.unwrap_or_default(), short_code(&error.summary), text(&error.why));
            let head = format!("**Error** in {location}{at}: {summary}. {why}\n\n");
            details.push(head + &commands(&error.commands));
        }
        for loss in &checkup.losses {
            let (address, verb) = (short_code(&loss.address.to_string()), loss.action.words().1);
            let head = format!(
                "{address} in {location} **{verb}**{}. {}\n\n",
                text(&checkup::cause(loss)),
                text(&loss.why)
            );
            details
                .push(head + &diff(&loss.changes) + &text(&loss.next) + "\n\n" + &commands(&loss.commands));
        }
        for each in &checkup.not_imported {
            let facts = checkup::not_imported(each)
                .map(|(label, fact)| format!("{label}: {}", text(&fact)))
                .join(" ");
            details.push(format!(
                "{} in {location} **could not be imported**. {facts}\n\n",
                short_code(&each.address.to_string())
            ));
        }
        for command in &checkup.joint_commands {
            let lead = checkup::joint_lead(state, command);
            details.push(format!(
                "In {location}: {}\n\n{}\n",
                text(&lead),
                fence("sh", &[printable(command).into()])
            ));
        }
        details.extend(checkup.find_command.iter().map(|command| {
            format!(
                "To look for the objects that exist already:\n\n{}",
                commands(std::slice::from_ref(command))
            )
        }));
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
    let lines = changes.iter().flat_map(unified::signed_lines);
    limited_fence("diff", lines.map(|line| clip(&line, MAX_LINE)).collect(), 0)
}

fn commands(all: &[String]) -> String {
    // Half a command would be worse than none.
    let whole = Vec::from_iter(all.iter().filter(|command| command.len() <= MAX_LINE).cloned());
    let too_long = all.len() - whole.len();
    limited_fence("sh", whole, too_long)
}

fn title(finding: &FindingReport) -> String {
    let id = if finding.is_edit { String::new() } else { format!(" ({})", short_code(finding.migration)) };
    format!("**{}**{id}", prose(clip(finding.summary, MAX_LINE).trim()))
}

/// The address, and where the configuration declares it.
fn place(finding: &FindingReport) -> String {
    let place = finding.configuration.as_ref().map(|at| format!("{}:{}", clip(&at.file, MAX_LINE), at.line));
    let declared = place.map(|place| format!(", at {}", code(&place))).unwrap_or_default();
    short_code(&finding.address.to_string()) + &declared
}

fn item((label, text): &Fact) -> String {
    format!("- **{label}:** {}\n", prose(&clip(text, MAX_PROSE)))
}

fn explanation(finding: &FindingReport) -> String {
    let items = String::from_iter(finding.explanation().iter().map(item));
    if items.is_empty() { items } else { items + "\n" }
}

/// The block and the commands.
fn steps(finding: &FindingReport) -> String {
    let block = finding.block.iter().filter(|block| block.len() <= MAX_PROSE).flat_map(|block| block.lines());
    limited_fence("hcl", block.map(|line| printable(line).into()).collect(), 0)
        + &commands(
            &[finding.commands, if finding.has_joint_consent { &[] } else { finding.consents }].concat(),
        )
}

fn finding(finding: &FindingReport) -> String {
    let (title, place) = (title(finding), place(finding));
    let head = if finding.is_edit { format!("{place}: {title}") } else { format!("{title} in {place}") };
    format!("{head}\n\n{}{}{}", diff(&finding.changes), explanation(finding), steps(finding))
}

fn limited_fence(language: &str, mut lines: Vec<String>, already_cut: usize) -> String {
    let cut = already_cut + lines.len().saturating_sub(MAX_LINES);
    lines.truncate(MAX_LINES);
    cut_fence(language, lines, cut).map(|fence| fence + "\n").unwrap_or_default()
}

/// A fence that says how many more lines were cut, or `None` if it would be empty.
pub(super) fn cut_fence(language: &str, mut lines: Vec<String>, cut: usize) -> Option<String> {
    lines.extend((cut > 0).then(|| format!("# {} not shown", count(cut, "more line"))));
    (!lines.is_empty()).then(|| fence(language, &lines))
}

fn undo(command: &str) -> String {
    format!("To undo:\n\n{}\n", fence("sh", &[command.into()]))
}
