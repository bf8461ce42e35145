//! Ranking the checks of the catalogue by how well they match a pasted error or the name of a type.

use std::collections::BTreeSet;

use super::{Catalogue, Check, Migration, Structure};
use crate::base::pattern;
use crate::model::About;

/// The score of a whole error text, beside one point for each of its words.
const ERROR: usize = 200;
const TYPE: usize = 150;
/// The score of a type that only a glob takes, such as `azurerm_*`.
const FAMILY: usize = 20;
const WORD: usize = 5;
/// The most words of a search by keywords. A longer text is an error, whose single words match nearly everything.
const MOST_KEYWORDS: usize = 12;

/// A check that matches a search.
pub struct Hit {
    pub about: About,
    /// What has matched, in the check's own words. The text that was searched for may hold a secret.
    pub reasons: Vec<String>,
    score: usize,
}

/// The words of a text in lower case, without frames, quotes and line breaks.
fn words(text: &str) -> Vec<String> {
    let plain = text.to_lowercase();
    let words = plain.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// How many words `error` has, if `text` has its parts in their order.
fn matched_words(error: &str, mut text: &[String]) -> Option<usize> {
    let mut total = 0;
    for part in error.split('…').map(words).filter(|part| !part.is_empty()) {
        let start = text.windows(part.len()).position(|window| window == part)?;
        text = &text[start + part.len()..];
        total += part.len();
    }
    Some(total).filter(|total| *total > 0)
}

/// The types that a migration names: those that it takes, and those in its `retype` block or its explanation.
fn named_types(migration: &Migration) -> BTreeSet<String> {
    let selector = &migration.selector;
    let prefixes = Vec::from_iter(selector.providers.iter().map(|provider| format!("{}_", provider.name)));
    let mentioned = words(&migration.about.why).into_iter();
    let mentioned = mentioned.filter(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)));
    let tested = migration.tests.iter().flat_map(|test| words(test.config.as_deref().unwrap_or_default()));
    let retypes = migration.structure() == Some(Structure::Retype);
    let tested = tested.filter(|word| retypes && prefixes.iter().any(|prefix| word.starts_with(prefix)));
    selector.types.iter().map(ToString::to_string).chain(mentioned).chain(tested).collect()
}

/// The part of Terraform's output that tells of a fault. The rest names every type of the configuration.
fn without_progress(output: &str) -> String {
    let plain = anstream::adapter::strip_str(output).to_string();
    let is_error = |line: &str| line.contains("Error:");
    let progress = pattern(
        r": (Refreshing state|Preparing import|(Still )?\w+ing)\.\.\.|: \w+ complete after |: Drift detected ",
    );
    // A plan that fails prints the changes that it has so far, before its warnings and errors.
    let has_failed = is_error(&plain);
    let lines = plain.lines().skip_while(|line| has_failed && !is_error(line) && !line.contains("Warning:"));
    Vec::from_iter(lines.filter(|line| is_error(line) || !progress.is_match(line))).join("\n")
}

fn hit(check: Check, text: &[String], distinct: &BTreeSet<&String>) -> Option<Hit> {
    let (about, errors, migration) = (check.about(), check.errors(), check.migration());
    let named_types = migration.map(named_types).unwrap_or_default();
    let selector = migration.map(|migration| &migration.selector);
    let globs = selector.filter(|selector| !selector.takes_every_type()).map(|selector| &selector.types);
    let (mut score, mut reasons) = (0, Vec::new());
    let named_type = named_types.iter().find(|name| distinct.contains(name));
    let family = globs.into_iter().flatten().find(|glob| distinct.iter().any(|word| glob.matches(word)));
    if let Some(name) = named_type {
        score += TYPE;
        reasons.push(format!("the type {name}"));
    } else if let Some(glob) = family {
        score += FAMILY;
        reasons.push(format!("the types {glob}"));
    }
    // Many faults share an error, and only the type in it tells which one it is.
    let names_a_type = distinct.iter().any(|word| word.contains('_') && !word.starts_with('_'));
    let best = errors.iter().filter_map(|error| Some((matched_words(error, text)?, error))).max();
    if let Some((length, error)) = best {
        let is_for_another_type = names_a_type && score == 0 && globs.is_some();
        if is_for_another_type && !error.contains('_') {
            return None;
        }
        score += ERROR + length + if globs.is_none() { FAMILY } else { 0 };
        // A fault lists its usual error first.
        score += usize::from(errors.first() == Some(error));
        reasons.insert(0, format!("the error \"{error}\""));
    } else if let Some(reason) = reasons.first_mut()
        && text.iter().any(|word| word == "error")
    {
        *reason += ", but not the error";
    }
    if distinct.len() <= MOST_KEYWORDS {
        let symptom = migration.and_then(|migration| migration.symptom.as_ref());
        let providers =
            selector.into_iter().flat_map(|selector| &selector.providers).map(|provider| &provider.name);
        let prose = [&about.id, &about.summary].into_iter().chain(symptom).chain(providers);
        let keywords = BTreeSet::from_iter(prose.map(String::as_str).chain(errors).flat_map(words));
        let shared =
            Vec::from_iter(distinct.iter().map(|word| word.as_str()).filter(|word| keywords.contains(*word)));
        // Most of the words must be there, or "the" would match everything.
        if shared.len() * 4 >= distinct.len() * 3 && !shared.is_empty() {
            score += WORD * shared.len();
            reasons.extend(reasons.is_empty().then(|| format!("the words {}", shared.join(", "))));
        }
    }
    (score > 0).then(|| Hit { about: about.clone(), reasons, score })
}

/// The checks that match, the best first.
pub fn search(catalogue: &Catalogue, text: &str) -> Vec<Hit> {
    let text = words(&without_progress(text));
    let distinct = BTreeSet::from_iter(&text);
    let mut hits = Vec::from_iter(catalogue.checks().filter_map(|check| hit(check, &text, &distinct)));
    hits.sort_by_key(|hit| std::cmp::Reverse(hit.score));
    hits
}
