//! The manual's page of known faults, which is made from the built-in migrations.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use similar::TextDiff;

use super::test_case::Case;
use crate::migration::{Catalogue, Migration, Side};
use crate::sys::Disk;

fn filled(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(120)
        .subsequent_indent(indent)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

/// A table of the migrations by each of their keys.
fn index(title: &str, column: &str, all: &[Migration], keys: impl Fn(&Migration) -> Vec<String>) -> String {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for migration in all {
        for key in keys(migration) {
            rows.entry((key.to_lowercase(), key))
                .or_default()
                .push(format!("[{0}](#{0})", migration.about.id));
        }
    }
    let rows =
        String::from_iter(rows.iter().map(|((_, key), links)| format!("| {key} | {} |\n", links.join(", "))));
    format!("\n## {title}\n\n| {column} | Faults |\n|---|---|\n{rows}")
}

fn providers(migration: &Migration) -> Vec<String> {
    let names = migration.selector.providers.iter().map(|provider| provider.name.clone());
    let mut names = Vec::from_iter(names.filter(|name| !name.contains('*') && !name.ends_with("-beta")));
    names.dedup();
    if names.is_empty() { vec!["Any provider".into()] } else { names }
}

/// Adds one line for each value that holds no block.
fn lines(path: &str, value: &Value, out: &mut Vec<String>) {
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().for_each(|(name, value)| lines(&format!("{path}.{name}"), value, out))
        }
        Value::Array(all) if all.iter().any(Value::is_object) && !path.ends_with("sensitive_attributes") => {
            all.iter().enumerate().for_each(|(at, value)| lines(&format!("{path}[{at}]"), value, out))
        }
        _ => out.push(format!("  {} = {value}\n", path.trim_start_matches('.'))),
    }
}

/// The state of a test, with the attributes and the fields of each instance below its address.
fn listing(case: &Case, side: &Side, shows_provider: bool) -> String {
    let mut out = String::new();
    for resource in case.resources(side, false).as_array().unwrap() {
        let data = if resource["mode"] == "data" { "data." } else { "" };
        let [kind, name] = ["type", "name"].map(|key| resource[key].as_str().unwrap());
        for instance in resource["instances"].as_array().unwrap() {
            let mut fields = instance.as_object().unwrap().clone();
            let key = fields.remove("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
            let mut listed = Vec::new();
            for (name, value) in fields.remove("attributes").iter().filter_map(Value::as_object).flatten() {
                lines(name, value, &mut listed);
            }
            fields.iter().for_each(|(name, value)| lines(&format!("(instance).{name}"), value, &mut listed));
            let provider = if shows_provider { resource["provider"].as_str() } else { None };
            listed.extend(provider.map(|provider| format!("  (provider) = {provider}\n")));
            listed.sort();
            out += &format!("{data}{kind}.{name}{key}\n{}", listed.concat());
        }
    }
    for result in &side.check_results {
        out += &format!("check result {}\n", Value::from(result.clone()));
    }
    out
}

/// The state before and after, from the first test that patches. For advice, the first that has a finding.
fn example(migration: &Migration) -> String {
    let patching = migration.tests.iter().find(|test| test.after != test.before);
    let test =
        patching.or(migration.tests.iter().find(|test| test.expects_finding())).expect("each has a test");
    let case = Case::new(test, &migration.selector).unwrap();
    let shows_provider =
        test.before.resources.iter().flatten().any(|resource| resource.contains_key("provider"));
    let [before, after] = [&test.before, &test.after].map(|side| listing(&case, side, shows_provider));
    let diff = TextDiff::from_lines(&before, &after);
    let body = String::from_iter(diff.iter_all_changes().map(|change| format!("{} {change}", change.tag())));
    let lead = if patching.is_some() {
        "Before (`-`) and after (`+`):"
    } else {
        "Before and after, as it is advice:"
    };
    format!("{lead}\n\n```diff\n{body}```")
}

fn section(migration: &Migration) -> String {
    let Migration { about, selector, requirement, caution, proven, errors, symptom, .. } = migration;
    assert!(!errors.is_empty() || symptom.is_some(), "{} needs `errors` or a `symptom`", about.id);
    let mut facts = vec![format!("Revision {}. Effect: {}.", about.revision, about.effect.name())];
    facts.extend(selector.versions.iter().map(|versions| format!("Provider versions: `{versions}`.")));
    facts.extend(
        requirement.iter().map(|requirement| format!("It needs {}.", requirement.need.description())),
    );
    facts.extend(about.links.iter().map(|link| format!("<{link}>")));
    let items = [
        format!("- **Caution:** {}", caution.as_ref().expect("each has a `caution`")),
        format!("- **Proven:** {}", proven.as_ref().expect("each has a `proven`")),
        format!("- {}", facts.join(" ")),
    ];
    format!(
        "\n## {}\n\n{}\n\n{}\n\n{}\n",
        about.id,
        filled(&format!("**{}.** {}", about.summary, about.why), ""),
        items.map(|item| filled(&item, "  ")).join("\n"),
        example(migration)
    )
}

#[test]
fn the_catalogue_page_is_current() {
    let committed = fs::read_to_string("docs/faults.md").unwrap();
    let all = Catalogue::load(&Disk, &[]).and_then(Catalogue::with_tests).unwrap().migrations;
    let current = [
        committed.split("\n## ").next().unwrap().to_owned(),
        index("By error", "The error says", &all, |migration| migration.errors.clone()),
        index("By symptom", "What you see", &all, |migration| Vec::from_iter(migration.symptom.clone())),
        index("By provider", "Provider", &all, providers),
        String::from_iter(all.iter().map(section)),
    ]
    .concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write("docs/faults.md", current).unwrap();
    }
    assert!(committed == current, "run scripts/update-docs");
}
