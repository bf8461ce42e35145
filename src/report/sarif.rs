//! SARIF 2.1.0, with every property that GitHub code scanning requires.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{FindingReport, Outcome, Report, StateReport, forecast, unified};
use crate::base::{clip, printable_lines, sha256};
use crate::json::pretty_json;
use crate::model::{About, ErrorCause, Verdict};

/// GitHub rejects a run with more results, and cuts longer descriptions.
const MAX_RESULTS: usize = 25_000;
const MAX_DESCRIPTION: usize = 999;
/// How many of the results that it accepts GitHub keeps.
const KEPT_RESULTS: usize = 5_000;
/// GitHub rejects a file that is larger than 10 MB after gzip. This leaves room for a weaker compression.
const MAX_COMPRESSED: usize = 9_000_000;
const MAX_DIFF_LINES: usize = 40;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(report: &Report) -> String {
    let mut results = Vec::new();
    for state in &report.states {
        let mut occurrences = HashMap::new();
        // A patched finding is no longer in the state, so its alert should close.
        for finding in state.findings.iter().filter(|finding| finding.outcome != Outcome::Patched) {
            let occurrence = occurrences.entry((finding.migration, &finding.address)).or_insert(0);
            *occurrence += 1;
            results.push(result(report, state, finding, *occurrence));
        }
    }
    fitted(report, results, MAX_COMPRESSED)
}

/// The document with as many results as GitHub accepts, the confirmed ones first if it will not show all.
fn fitted(report: &Report, mut results: Vec<Value>, max_compressed: usize) -> String {
    let mut kept = results.len().min(MAX_RESULTS);
    if results.len() > KEPT_RESULTS {
        results.sort_by_key(|result| result["level"] != "warning");
    }
    loop {
        let text = document(report, &results[..kept], results.len() - kept);
        let size = if text.len() > max_compressed { compressed_size(&text) } else { 0 };
        if size <= max_compressed || kept == 0 {
            return text;
        }
        kept = (kept * max_compressed / size).min(kept * 9 / 10);
    }
}

fn compressed_size(text: &str) -> usize {
    let mut packer = flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast());
    std::io::copy(&mut packer, &mut std::io::sink()).map_or(text.len(), |size| size as usize)
}

fn document(report: &Report, results: &[Value], left_out: usize) -> String {
    let notification = |level, text: String| json!({"level": level, "message": {"text": message(&text)}});
    let mut notifications =
        Vec::from_iter(report.error.iter().map(|error| notification("error", error.clone())));
    notifications.extend(report.warnings.iter().map(|warning| notification("warning", warning.clone())));
    for state in &report.states {
        let located = |text: &String| format!("{}: {text}", state.location);
        notifications.extend(state.error.iter().map(|error| notification("error", located(error))));
        let errors = state.checkup.iter().flat_map(|checkup| &checkup.errors);
        let remaining = errors.filter(|error| state.written.is_none() || error.cause != ErrorCause::Patched);
        let failures = remaining.map(|error| format!("the plan fails: {}. {}", error.summary, error.why));
        notifications.extend(failures.map(|failure| notification("error", located(&failure))));
        notifications.extend(state.warnings.iter().map(|warning| notification("warning", located(warning))));
        notifications
            .extend(forecast::remarks(state).iter().map(|(level, text)| notification(level, located(text))));
    }
    if left_out > 0 {
        notifications.push(notification("warning", format!("{left_out} results are left out.")));
    }
    if results.len() > KEPT_RESULTS {
        let text =
            format!("GitHub code scanning shows only {KEPT_RESULTS} of these {} results.", results.len());
        notifications.push(notification("warning", text));
    }
    pretty_json(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": report.migrations.iter().map(|about| rule(about, report.is_forecast)).collect::<Value>(),
            }},
            "invocations": [{"executionSuccessful": !report.has_errors(), "toolExecutionNotifications": notifications}],
            "results": results,
            "properties": {"summary": super::json::summary(&report.summary())},
        }],
    }))
}

/// Text as a message of SARIF, in which `[text](target)` is a link and `{0}` a placeholder.
fn message(text: &str) -> String {
    printable_lines(text).replace("](", "] (").replace('{', "{{").replace('}', "}}")
}

fn rule(about: &About, is_forecast: bool) -> Value {
    let mut help = vec![about.why.clone()];
    help.extend((!is_forecast).then(|| format!("Effect: {}.", about.effect.meaning())));
    help.extend_from_slice(&about.links);
    json!({
        "id": about.id,
        "name": about.id,
        "shortDescription": {"text": message(&clip(&about.summary, MAX_DESCRIPTION))},
        "fullDescription": {"text": message(&clip(&about.why, MAX_DESCRIPTION))},
        "help": {"text": message(&help.join("\n"))},
        "defaultConfiguration": {"level": "warning"},
        "properties": {"tags": ["terraform"], "precision": "high", "problem.severity": "warning"},
    })
}

/// A location as a relative reference, since GitHub refuses a scheme other than that of the checkout.
fn uri(location: &str) -> String {
    let path = if location == "-" { "stdin" } else { location }.replacen("://", "/", 1);
    utf8_percent_encode(path.trim_start_matches('/'), IN_PATH).to_string()
}

fn result(report: &Report, state: &StateReport, finding: &FindingReport, occurrence: usize) -> Value {
    let FindingReport { migration, address, summary, .. } = finding;
    // Code scanning can show only a file of the repository, which a state seldom is.
    let (file, line) =
        finding.configuration.as_ref().map_or((state.location, finding.line), |at| (&at.file, at.line));
    let (file, uri) = (uri(file), uri(state.location));
    // No line, value or verdict goes in, so that an alert outlives unrelated changes.
    let fingerprint = sha256(format!("{migration}\0{uri}\0{address}").as_bytes());
    let mut text = vec![format!("{summary} in {address}, in {}.", state.location)];
    let diff = finding.changes.iter().flat_map(unified::signed_lines);
    text.extend(diff.take(MAX_DIFF_LINES).map(|line| clip(&line, 300)));
    // Unlike text, SARIF has a judgement of the user's edit of values too.
    let mut facts = if finding.edits_values() { finding.judgement().to_vec() } else { Vec::new() };
    facts.extend(finding.facts());
    // A forecast has no patch whose effect could be told.
    facts.retain(|(label, _)| !report.is_forecast || *label != "Effect");
    text.extend(facts.iter().map(|(label, fact)| format!("{label}: {fact}")));
    text.push(format!("Next: {}", finding.next));
    text.extend(finding.commands.iter().cloned());
    let rule_index = report.migrations.iter().position(|about| about.id == *migration);
    let mut result = json!({
        "ruleId": migration,
        "ruleIndex": rule_index,
        "level": if finding.verdict == Verdict::Confirmed { "warning" } else { "note" },
        "message": {"text": message(&text.join("\n"))},
        "locations": [{
            "physicalLocation": {
                "artifactLocation": {"uri": file},
                "region": {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2},
            },
            "logicalLocations": [{"fullyQualifiedName": address.to_string(), "kind": "resource"}],
        }],
        "partialFingerprints": {"primaryLocationLineHash": format!("{}:{occurrence}", &fingerprint[..16])},
        "properties": {"verdict": finding.verdict.name(), "effect": finding.effect.name()},
    });
    // A command such as `set` has no rule, and SARIF allows no null.
    if let (None, Some(fields)) = (rule_index, result.as_object_mut()) {
        fields.shift_remove("ruleIndex");
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_left_out_until_the_compressed_file_fits() {
        let results =
            Vec::from_iter((0..1000u32).map(|number| json!({"text": sha256(&number.to_be_bytes())})));
        let text = fitted(&Report::default(), results, 10_000);
        assert!((5_000..=10_000).contains(&compressed_size(&text)) && text.contains("results are left out"));
    }
}
