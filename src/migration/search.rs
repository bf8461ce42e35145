//! Ranking migrations by how well they match a pasted error or the name of a type.

use std::collections::BTreeSet;

use super::Migration;

/// What a whole error text counts for, beside one point for each of its words.
const ERROR: usize = 200;
const TYPE: usize = 150;
/// For a type that only a glob takes, such as `azurerm_*`.
const FAMILY: usize = 20;
const WORD: usize = 5;
/// A longer text is an error, whose single words match nearly everything.
const MOST_KEYWORDS: usize = 12;

/// A migration that matches a search.
pub struct Hit<'a> {
    pub migration: &'a Migration,
    /// What has matched, in the migration's own words. The text that was searched for may hold a secret.
    pub reasons: Vec<String>,
    score: usize,
}

/// The words of a text in lower case, without frames, colours, quotes and line breaks.
fn words(text: &str) -> Vec<String> {
    let plain = anstream::adapter::strip_str(text).to_string().to_lowercase();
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
    let tested =
        tested.filter(|word| migration.is_retype() && prefixes.iter().any(|own| word.starts_with(own)));
    selector.types.iter().map(ToString::to_string).chain(mentioned).chain(tested).collect()
}

fn hit<'a>(migration: &'a Migration, text: &[String], distinct: &BTreeSet<&String>) -> Option<Hit<'a>> {
    let Migration { about, selector, errors, symptom, .. } = migration;
    let mut hit = Hit { migration, reasons: Vec::new(), score: 0 };
    let named = named_types(migration);
    let own_type = named.iter().find(|name| distinct.contains(name));
    let mut globs = selector.types.iter().filter(|_| !selector.takes_every_type());
    let family = globs.find(|glob| distinct.iter().any(|word| glob.matches(word)));
    if let Some(name) = own_type {
        hit.score += TYPE;
        hit.reasons.push(format!("the type {name}"));
    } else if let Some(glob) = family {
        hit.score += FAMILY;
        hit.reasons.push(format!("the types {glob}"));
    }
    // Many faults share an error, and only the type in it tells which one it is.
    let names_a_type = distinct.iter().any(|word| word.contains('_') && !word.starts_with('_'));
    let best = errors.iter().filter_map(|error| Some((matched_words(error, text)?, error))).max();
    if let Some((length, error)) = best {
        let is_for_another_type = names_a_type && hit.score == 0 && !selector.takes_every_type();
        if is_for_another_type && !error.contains('_') {
            return None;
        }
        hit.score += ERROR + length + if selector.takes_every_type() { FAMILY } else { 0 };
        // A migration lists its usual error first.
        hit.score += usize::from(errors.first() == Some(error));
        hit.reasons.insert(0, format!("the error \"{error}\""));
    } else if let Some(reason) = hit.reasons.first_mut().filter(|_| text.iter().any(|word| word == "error")) {
        *reason += ", but not the error";
    }
    if distinct.len() <= MOST_KEYWORDS {
        let providers = selector.providers.iter().map(|provider| &provider.name);
        let prose = [&about.id, &about.summary].into_iter().chain(symptom).chain(errors).chain(providers);
        let own = BTreeSet::from_iter(prose.flat_map(|text| words(text)));
        let shared =
            Vec::from_iter(distinct.iter().filter(|word| own.contains(**word)).map(|word| word.as_str()));
        // Most of the words must be there, or "the" would match everything.
        if shared.len() * 4 >= distinct.len() * 3 && !shared.is_empty() {
            hit.score += WORD * shared.len();
            hit.reasons.extend(hit.reasons.is_empty().then(|| format!("the words {}", shared.join(", "))));
        }
    }
    (hit.score > 0).then_some(hit)
}

/// The migrations that match, the best first.
pub fn search<'a>(migrations: &'a [Migration], text: &str) -> Vec<Hit<'a>> {
    let text = words(text);
    let distinct = BTreeSet::from_iter(&text);
    let mut hits = Vec::from_iter(migrations.iter().filter_map(|migration| hit(migration, &text, &distinct)));
    hits.sort_by_key(|hit| std::cmp::Reverse(hit.score));
    hits
}
