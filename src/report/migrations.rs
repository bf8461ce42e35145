//! What migrations say about themselves.

use serde_json::json;

use super::{BOLD, field, paint, wrap};
use crate::base::{printable, printable_lines};
use crate::json::pretty_json;
use crate::migration::{Catalogue, Migration};
use crate::model::About;

pub fn list(catalogue: &Catalogue) -> String {
    catalogue.migrations.iter().map(|migration| heading(&migration.about)).collect()
}

pub fn list_json(catalogue: &Catalogue) -> String {
    let all =
        Vec::from_iter(catalogue.migrations.iter().map(|migration| super::json::migration(&migration.about)));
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
