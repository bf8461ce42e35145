//! The forecast for a terminal.

use super::{Group, Row, coverage, entries, findings, notes, plans, rows, size, unjudged, versions};
use crate::base::{printable, some_of};
use crate::report::groups::gather;
use crate::report::{BOLD, Report, field, paint, wrap};

/// How many entries are named under a note. The JSON report has all.
const MOST_NAMED: usize = 3;

fn heading(text: &str) -> String {
    format!("{}\n\n", paint(BOLD.underline(), text))
}

/// At most `most` entries of a group, one on each line.
fn places(group: &Group, report: &Report, margin: &str, most: usize) -> String {
    let line = |(location, address): &(&str, String)| {
        let state = if report.states.len() > 1 { format!("{location}: ") } else { String::new() };
        format!("{margin}{}\n", paint(BOLD, &format!("# {state}{address}")))
    };
    let more =
        (group.entries.len() > most).then(|| format!("{margin}# and {} more\n", group.entries.len() - most));
    group.entries.iter().take(most).map(line).chain(more).collect()
}

fn section(name: &str, groups: &[Group], report: &Report) -> String {
    let mut out = if groups.is_empty() { String::new() } else { heading(name) };
    for alike in gather(groups, |group| &group.title) {
        let (title, size) = (&alike[0].title, size(&alike));
        let is_sentence = title.ends_with('.');
        out +=
            &wrap("  ", &if is_sentence { format!("{title} ({size})") } else { format!("{title}: {size}") });
        for group in alike {
            out += &places(group, report, "    ", usize::MAX);
            out.extend(group.facts.iter().map(|(label, text)| field(label, text)));
            out.push('\n');
        }
    }
    out
}

pub fn text(report: &Report) -> String {
    let versions = versions(report);
    if versions.is_empty() && report.has_errors() {
        return String::new();
    }
    let mut out = section("Findings", &findings(report), report);
    let notes = notes(report);
    out.extend((!notes.is_empty()).then(|| heading("Notes")));
    for of_type in notes {
        out += &format!("  {}\n", printable(of_type.type_name));
        for group in &of_type.groups {
            out += &wrap("    ", &format!("{} ({})", group.title, entries(group.entries.len())));
            out += &places(group, report, "      ", MOST_NAMED);
        }
        out.push('\n');
    }
    out += &section("Only a plan can tell", &unjudged(report), report);
    for (state, (summary, lines)) in report.states.iter().filter_map(|state| Some((state, plans(state)?))) {
        out += &heading(&format!("The plans of {}", state.location));
        out.extend(lines.iter().map(|line| wrap("  ", line)).chain([wrap("  ", &summary), "\n".into()]));
    }
    if !versions.is_empty() {
        out += &wrap("", &coverage(report));
        out.push('\n');
    }
    out += &format!("{}\n", paint(BOLD, &format!("{:19}  States", "")));
    for Row { label, states, is_named } in rows(report) {
        let counted = format!("{label:19}  {:6}", states.len());
        out += &if is_named && !states.is_empty() {
            wrap(&format!("{counted}  "), &some_of(states))
        } else {
            counted + "\n"
        };
    }
    out
}
