//! The forecast as a unified diff of what the upgrade drops and changes. All else stands in comments before it.

use super::{Row, remarks, rows, sentence};
use crate::base::printable;
use crate::report::Report;
use crate::report::unified::{file_diff, signed_lines};

pub fn diff(report: &Report) -> String {
    let mut comments = Vec::new();
    for state in &report.states {
        let findings = state.findings.iter().map(|finding| {
            format!(
                "{}: {}. {} {}",
                finding.address,
                finding.migration,
                sentence(finding.because),
                finding.next
            )
        });
        let remarks = remarks(state).into_iter().map(|(_, text)| text);
        comments.extend(findings.chain(remarks).map(|text| format!("{}: {text}", state.location)));
    }
    comments.extend(report.unchecked.map(String::from));
    comments
        .extend(rows(report).iter().map(|Row { label, states, .. }| format!("{label}: {}", states.len())));
    let mut out = String::from_iter(comments.iter().map(|comment| format!("# {}\n", printable(comment))));
    for state in &report.states {
        let notes = state.forecast.into_iter().flat_map(|(forecast, _)| &forecast.notes);
        let hunks = notes.filter_map(|note| {
            Some((printable(&note.address.to_string()).into_owned(), signed_lines(note.change.as_ref()?)))
        });
        out += &file_diff(state.location, hunks);
    }
    out
}
