//! What the checks of the catalogue say about themselves.

use serde_json::{Value, json};

use super::{BOLD, field, paint, wrap};
use crate::base::{printable, printable_lines};
use crate::json::pretty_json;
use crate::migration::{Catalogue, Check, Hit, Migration};
use crate::model::About;

pub fn list(catalogue: &Catalogue) -> String {
    catalogue.checks().map(|check| heading(check.about())).collect()
}

pub fn list_json(catalogue: &Catalogue) -> String {
    document(catalogue.checks().map(|check| super::json::migration(check.about())).collect())
}

fn document(entries: Value) -> String {
    pretty_json(&json!({"format_version": super::json::FORMAT_VERSION, "migrations": entries}))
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
    document(hits.iter().map(entry).collect())
}

/// The explanation of a check, and its file if it has one.
pub fn show(check: Check) -> String {
    let about = check.about();
    let Some(migration @ Migration { source, .. }) = check.migration() else {
        let command = if matches!(check, Check::Fleet(_)) { "plan --recursive ." } else { "doctor" };
        return heading(about)
            + &field("Why", &about.why)
            + &field("Next", &format!("Run `tfstate-fix {command}` to look for it."));
    };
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
    let About { id, revision, effect, summary, .. } = about;
    format!("{} (revision {revision}, {})\n{}", paint(BOLD, id), effect.name(), wrap("    ", summary))
}

pub fn explanation(Migration { about, caution, proven, .. }: &Migration) -> String {
    let mut out = field("Why", &about.why);
    out.extend(caution.iter().map(|caution| field("Caution", caution)));
    out.extend(proven.iter().map(|proven| field("Proven", proven)));
    out.extend(about.links.iter().map(|link| format!("    {}\n", printable(link))));
    out
}
