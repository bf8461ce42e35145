//! Keeping the revision of each built-in migration in step with its logic.

use std::fs;

use hcl_edit::structure::Body;

use crate::base::sha256;
use crate::migration::{Catalogue, Migration};
use crate::sys::Disk;

const PROSE: [&str; 13] = [
    "errors",
    "symptom",
    "revision",
    "summary",
    "why",
    "caution",
    "proven",
    "links",
    "next",
    "commands",
    "because",
    "description",
    "warning",
];

/// Without prose, tests, comments and layout.
fn logic(body: &Body) -> String {
    let attributes = body.attributes().filter(|attribute| !PROSE.contains(&attribute.key.as_str()));
    let attributes = attributes.map(|attribute| {
        let mut value = attribute.value.clone();
        hcl_edit::Decorate::decor_mut(&mut value).clear();
        format!(
            "{}={};",
            attribute.key.as_str(),
            value.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
        )
    });
    let blocks = body.blocks().filter(|block| !block.has_ident("test")).map(|block| {
        let labels = Vec::from_iter(block.labels.iter().map(|label| label.as_str()));
        format!("{}{labels:?}{{{}}}", block.ident.as_str(), logic(&block.body))
    });
    attributes.chain(blocks).collect()
}

#[test]
fn a_change_of_logic_raises_the_revision() {
    let known = fs::read_to_string("testdata/revisions.txt").unwrap();
    let mut missing = String::new();
    for Migration { about, source, .. } in Catalogue::load(&Disk, &[]).unwrap().migrations {
        let revision = format!("{} {} ", about.id, about.revision);
        let line = format!("{revision}{:.16}", sha256(logic(&source.parse().unwrap()).as_bytes()));
        match known.lines().find(|known| known.starts_with(&revision)) {
            Some(known) => {
                assert!(known == line, "the logic of {} has changed: raise its revision", about.id)
            }
            None => missing += &format!("\n{line}"),
        }
    }
    assert!(missing.is_empty(), "add to testdata/revisions.txt:{missing}");
}
