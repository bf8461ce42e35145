//! What is kept in step with the built-in migrations: their revisions, and their page in the manual.

use std::fs;

use hcl_edit::structure::Body;

use crate::base::sha256;
use crate::migration::{Catalogue, Migration};
use crate::sys::Disk;

const PROSE: [&str; 11] = [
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

fn section(Migration { about, selector, requirement, caution, proven, .. }: &Migration) -> String {
    let mut facts = vec![format!("Revision {}. Effect: {}.", about.revision, about.effect.name())];
    facts.extend(selector.versions.iter().map(|versions| format!("Provider versions: `{versions}`.")));
    facts.extend(
        requirement.iter().map(|requirement| format!("It needs {}.", requirement.need.description())),
    );
    facts.extend(about.links.iter().map(|link| format!("<{link}>")));
    let paragraphs = [
        format!("**{}.** {}", about.summary, about.why),
        format!("- **Caution:** {}", caution.as_ref().expect("each has a `caution`")),
        format!("- **Proven:** {}", proven.as_ref().expect("each has a `proven`")),
        format!("- {}", facts.join(" ")),
    ];
    let options = |indent| {
        textwrap::Options::new(120)
            .subsequent_indent(indent)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
    };
    let [lead, items @ ..] = paragraphs;
    format!(
        "\n## {}\n\n{}\n\n{}\n",
        about.id,
        textwrap::fill(&lead, options("")),
        items.map(|item| textwrap::fill(&item, options("  "))).join("\n")
    )
}

#[test]
fn the_catalogue_page_is_current() {
    let committed = fs::read_to_string("docs/faults.md").unwrap();
    let introduction = committed.split("\n## ").next().unwrap().to_owned();
    let migrations = Catalogue::load(&Disk, &[]).unwrap().migrations;
    for Migration { about, .. } in &migrations {
        assert!(introduction.contains(&format!("(#{})", about.id)), "add {} to the page's index", about.id);
    }
    let current = migrations.iter().map(section).fold(introduction, |page, section| page + &section);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write("docs/faults.md", current).unwrap();
    }
    assert!(committed == current, "run scripts/update-docs");
}
