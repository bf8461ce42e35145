//! The forecast as a comment on a pull request.

use super::{Group, Row, coverage, entries, findings, notes, plans, rows, size, unjudged, versions};
use crate::base::{clip, count};
use crate::report::Report;
use crate::report::markdown::{BUDGET, MAX_LINE, problems, short_code, within};
use crate::report::markup::{code_in_cell, prose};

/// The first line, by which CI finds the comment to update. It is not that of the usual report, which stays beside it.
const MARKER: &str = "<!-- tfstate-fix upgrade -->";
/// How many entries are named in one group, and how many states in one row of the table.
const MOST_ENTRIES: usize = 50;
const MOST_STATES: usize = 10;

fn text(text: &str) -> String {
    prose(&clip(text, 1_000))
}

fn places(group: &Group, most: usize) -> Vec<String> {
    let place =
        |(location, address): &(&str, String)| format!("{} in {}", short_code(address), short_code(location));
    let more = (group.entries.len() > most).then(|| format!("and {} more", group.entries.len() - most));
    group.entries.iter().take(most).map(place).chain(more).collect()
}

fn group(group: &Group) -> String {
    let facts =
        String::from_iter(group.facts.iter().map(|(label, fact)| format!("- **{label}:** {}\n", text(fact))));
    let list = String::from_iter(places(group, MOST_ENTRIES).iter().map(|place| format!("- {place}\n")));
    format!(
        "**{}**\n\n{facts}\n<details><summary>{}</summary>\n\n{list}\n</details>\n\n",
        text(&group.title),
        size(&[group])
    )
}

/// The pieces of a section, the first of which has its heading.
fn section(name: &str, pieces: impl Iterator<Item = String>) -> Vec<String> {
    let mut heading = Some(format!("#### {name}\n\n"));
    pieces.map(|piece| heading.take().unwrap_or_default() + &piece).collect()
}

fn table(rows: &[Row]) -> String {
    let row = |Row { label, states, is_named }: &Row| {
        let listed = if *is_named { &states[..] } else { &[] };
        let named = listed.iter().take(MOST_STATES).map(|location| code_in_cell(&clip(location, MAX_LINE)));
        let more = (listed.len() > MOST_STATES).then(|| format!("and {} more", listed.len() - MOST_STATES));
        format!("| {label} | {} | {} |\n", states.len(), Vec::from_iter(named.chain(more)).join(", "))
    };
    format!("| | States | Which |\n|---|--:|---|\n{}", String::from_iter(rows.iter().map(row)))
}

pub fn markdown(report: &Report) -> String {
    let (versions, rows) = (versions(report), rows(report));
    let counted = rows.iter().filter(|row| !row.states.is_empty());
    let counts = Vec::from_iter(
        counted.map(|row| format!("{}: {}", row.label.to_lowercase(), count(row.states.len(), "state"))),
    );
    let subject =
        if versions.is_empty() { "upgrade".into() } else { format!("upgrade to {}", text(&versions)) };
    let failed = if report.has_errors() { "failed; " } else { "" };
    let head = format!(
        "{MARKER}\n### tfstate-fix: {failed}{subject} ({})\n\n{}",
        counts.join("; "),
        problems(report)
    );
    let of_plans = report.states.iter().filter_map(|state| {
        let (summary, lines) = plans(state)?;
        let list =
            String::from_iter(lines.iter().take(MOST_ENTRIES).map(|line| format!("- {}\n", text(line))));
        let more = if lines.len() > MOST_ENTRIES {
            format!("- and {} more\n", lines.len() - MOST_ENTRIES)
        } else {
            String::new()
        };
        Some(format!("{}: {}\n\n{list}{more}\n", short_code(state.location), text(&summary)))
    });
    let of_types = notes(report).into_iter().map(|of_type| {
        let item = |group: &Group| {
            format!(
                "- {} ({}: {})\n",
                text(&group.title),
                entries(group.entries.len()),
                places(group, 3).join(", ")
            )
        };
        format!(
            "{}\n\n{}\n",
            short_code(of_type.type_name),
            String::from_iter(of_type.groups.iter().map(item))
        )
    });
    let pieces = [
        section("Findings", findings(report).iter().map(group)),
        section("Real plans", of_plans),
        section("Only a plan can tell", unjudged(report).iter().map(group)),
        section("Notes", of_types),
    ]
    .concat();
    let foot =
        if versions.is_empty() { String::new() } else { text(&coverage(report)) + "\n\n" } + &table(&rows);
    let total = pieces.len();
    let (body, taken) = within(BUDGET.saturating_sub(head.len() + foot.len()), pieces.into_iter());
    let cut = if taken < total {
        format!(
            "**{} more are left out** to fit a comment. `--format text` shows them all.\n\n",
            total - taken
        )
    } else {
        String::new()
    };
    head + &body + &cut + &foot
}
