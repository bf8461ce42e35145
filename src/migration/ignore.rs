//! The `ignore` blocks of the settings file.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use jiff::Timestamp;
use wildmatch::WildMatch;

use crate::address::{AddressPattern, ObjectAddress, respelled};
use crate::base::{paragraphs, parse_time};
use crate::hcl::{Fields, Position};
use crate::model::Ignored;

/// An `ignore` block.
pub struct Ignore {
    pub at: Position,
    pub migration: Option<String>,
    address: Option<AddressPattern>,
    state: Option<WildMatch>,
    pub reason: String,
    pub expires: Option<Timestamp>,
}

impl Ignore {
    pub fn parse(block: &Fields) -> Result<Self> {
        block.allow(&["migration", "address", "state", "reason", "expires"], &[])?;
        let ignore = Ignore {
            at: block.at.clone(),
            migration: block.optional("migration", "a string")?,
            address: block.parsed("address", |text| Ok(AddressPattern::new(text)))?,
            state: block.parsed("state", |glob| Ok(WildMatch::new(&with_slashes(glob))))?,
            reason: paragraphs(&block.required::<String>("reason", "a string")?),
            expires: block.parsed("expires", parse_time)?,
        };
        if ignore.reason.is_empty() {
            return Err(block.error("reason", "say why this is ignored"));
        }
        if ignore.migration.is_none() && ignore.address.is_none() {
            return Err(block.at.error("`migration` or `address` is required"));
        }
        Ok(ignore)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// The record of a finding that this block covers. `address` must be masked.
    pub fn record(&self, id: &str, address: ObjectAddress) -> Ignored {
        Ignored { migration: id.into(), address, reason: self.reason.clone(), expires: self.expires }
    }
}

/// The `ignore` blocks of one file, indexed so that a finding is compared with few of them.
pub struct Ignores {
    pub all: Vec<Ignore>,
    /// The folder of the file, from which the paths in its `state` globs start.
    pub folder: PathBuf,
    /// For each block, a text that its addresses contain.
    literals: AhoCorasick,
}

impl Ignores {
    pub fn new(all: Vec<Ignore>, folder: PathBuf) -> Result<Self> {
        // A dot is added to every address that is looked up.
        let literals = all.iter().map(|ignore| {
            let literal = ignore.address.as_ref().map(AddressPattern::longest_literal);
            literal.filter(|text| !text.is_empty()).unwrap_or(".")
        });
        Ok(Ignores { literals: AhoCorasick::new(literals)?, all, folder })
    }
}

/// A path with forward slashes, since either slash means the same on every system.
fn with_slashes(path: &str) -> String {
    path.replace('\\', "/")
}

/// The `ignore` blocks as they apply to one state at one time.
pub struct StateIgnores {
    /// For each settings file: the names by which its globs know the state, and its blocks.
    files: Vec<(Vec<String>, Arc<Ignores>)>,
    now: Timestamp,
}

impl StateIgnores {
    pub fn new(mut files: Vec<(Vec<String>, Arc<Ignores>)>, now: Timestamp) -> Self {
        for name in files.iter_mut().flat_map(|(names, _)| names) {
            *name = with_slashes(name);
        }
        StateIgnores { files, now }
    }

    /// The first block that covers a finding of the check `id`.
    pub fn find(&self, id: &str, address: &ObjectAddress) -> Option<&Ignore> {
        let address = &address.instance.to_string();
        let dotted = format!("{}.", respelled(address));
        self.files.iter().find_map(|(names, ignores)| {
            let matches = ignores.literals.find_overlapping_iter(&dotted);
            let candidates = BTreeSet::from_iter(matches.map(|found| found.pattern().as_usize()));
            candidates.into_iter().map(|number| &ignores.all[number]).find(|ignore| {
                !ignore.has_expired(self.now)
                    && ignore.migration.as_ref().is_none_or(|ignored| ignored == id)
                    && ignore.state.as_ref().is_none_or(|glob| names.iter().any(|name| glob.matches(name)))
                    && ignore.address.as_ref().is_none_or(|target| target.covers(address))
            })
        })
    }
}
