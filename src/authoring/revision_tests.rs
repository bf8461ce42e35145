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

/// The keys that the list of revisions spells out after the checksum.
const PROPERTIES: [&str; 4] = ["phase", "subject", "converts", "stand_in"];

fn properties(file: &Body) -> String {
    let migration = &file.blocks().next().unwrap().body;
    let declared = PROPERTIES.iter().filter_map(|key| Some((key, &migration.get_attribute(key)?.value)));
    declared.map(|(key, value)| format!(" {key}={}", value.to_string().trim().trim_matches('"'))).collect()
}

/// The text of a body without prose, properties, tests, comments and layout.
fn logic(body: &Body) -> String {
    let attributes = body
        .attributes()
        .filter(|attribute| !PROSE.iter().chain(&PROPERTIES).any(|key| attribute.has_key(key)));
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
        let file = source.parse().unwrap();
        let line = format!("{revision}{:.16}{}", sha256(logic(&file).as_bytes()), properties(&file));
        match known.lines().find(|known| known.starts_with(&revision)) {
            Some(known) => {
                assert!(known == line, "the logic of {} has changed: raise its revision", about.id)
            }
            None => missing += &format!("\n{line}"),
        }
    }
    assert!(missing.is_empty(), "add to testdata/revisions.txt:{missing}");
}
