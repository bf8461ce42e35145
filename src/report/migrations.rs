//! What migrations say about themselves.

use serde_json::json;

use super::style::{BOLD, field, paint, wrap};
use crate::base::{printable, printable_lines};
use crate::json::pretty_json;
use crate::migration::{Catalogue, Hit, Migration, StorageCheck};
use crate::model::About;

pub fn list(catalogue: &Catalogue) -> String {
    catalogue.migrations.iter().map(|migration| heading(&migration.about)).collect()
}

pub fn list_json(catalogue: &Catalogue) -> String {
    let all =
        Vec::from_iter(catalogue.migrations.iter().map(|migration| super::json::migration(&migration.about)));
    pretty_json(&json!({"format_version": super::json::FORMAT_VERSION, "migrations": all}))
}

/// The best matches of a search, each with what has matched.
pub fn hits(hits: &[Hit]) -> String {
    const SHOWN: usize = 8;
    let Some(best) = hits.first() else {
        return "No migration matches. `tfstate-fix doctor` also finds faults that no migration knows.\n"
            .into();
    };
    let entry = |hit: &Hit| heading(&hit.about) + &field("Matches", &hit.reasons.join(", and "));
    let mut out = String::from_iter(hits.iter().take(SHOWN).map(entry));
    if hits.len() > SHOWN {
        out += &format!("... and {} more, which `--format json` lists.\n", hits.len() - SHOWN);
    }
    let id = &best.about.id;
    out + &format!(
        "\nTo read about the first: tfstate-fix migrations show {id}\nTo see which one fits your state: tfstate-fix doctor\n"
    )
}

pub fn hits_json(hits: &[Hit]) -> String {
    let entry = |hit: &Hit| {
        let mut entry = super::json::migration(&hit.about);
        entry["matches"] = hit.reasons.clone().into();
        entry
    };
    let all = Vec::from_iter(hits.iter().map(entry));
    pretty_json(&json!({"format_version": super::json::FORMAT_VERSION, "migrations": all}))
}

pub fn show(migration: &Migration) -> String {
    let Migration { about, source, .. } = migration;
    format!(
        "{}\n{}\n# {}\n# sha256 {}\n{}",
        heading(about),
        explanation(migration),
        printable(&source.name),
        about.sha256,
        printable_lines(&source.text.replace('\t', "  "))
    )
}

/// The explanation of a check of the storage, which has no file to print.
pub fn show_check(check: StorageCheck) -> String {
    let about = check.about();
    heading(&about) + &field("Why", &about.why) + &field("Next", "Run `tfstate-fix doctor` to look for it.")
}

fn heading(about: &About) -> String {
    format!(
        "{} (revision {}, {})\n{}",
        paint(BOLD, &about.id),
        about.revision,
        about.effect.name(),
        wrap("    ", &about.summary)
    )
}

pub fn explanation(Migration { about, caution, proven, .. }: &Migration) -> String {
    let mut out = field("Why", &about.why);
    out.extend(caution.iter().map(|caution| field("Caution", caution)));
    out.extend(proven.iter().map(|proven| field("Proven", proven)));
    out.extend(about.links.iter().map(|link| format!("    {}\n", printable(link))));
    out
}
