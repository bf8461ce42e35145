//! The order in which built-in migrations run, and when a general one gives way to a particular one.

use super::{Locator, Migration, Structure};
use crate::json::Path;

/// A part of a run. All that change the structure come first, so that the others make one pass over the instances.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Structure,
    StructureFallback,
    Values,
    ValuesFallback,
}

/// What two migrations cannot both repair in one instance.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Address,
    Provider,
    SchemaVersion,
}

impl Migration {
    /// Whether it judges any type by the evidence alone. A migration for the particular type knows better.
    pub fn is_fallback(&self) -> bool {
        self.selector.takes_every_type() && self.requirement.is_some()
    }

    pub fn phase(&self) -> Phase {
        match (self.structure().is_some(), self.is_fallback()) {
            (true, false) => Phase::Structure,
            (true, true) => Phase::StructureFallback,
            (false, false) => Phase::Values,
            (false, true) => Phase::ValuesFallback,
        }
    }

    fn subject(&self) -> Option<Subject> {
        self.rules.iter().find_map(|rule| match &rule.locator {
            Locator::Structure(Structure::Address | Structure::Retype | Structure::Renames) => {
                Some(Subject::Address)
            }
            Locator::Structure(Structure::Provider) => Some(Subject::Provider),
            Locator::Paths { patterns, .. } => {
                let is_of_version = patterns.iter().any(|at| at.start().0 == Path::field("schema_version"));
                is_of_version.then_some(Subject::SchemaVersion)
            }
            _ => None,
        })
    }

    /// Whether it passes over an instance for which `other` has a finding that stays unpatched.
    pub fn gives_way_to(&self, other: &Migration) -> bool {
        self.is_built_in
            && self.is_fallback()
            && !other.selector.takes_every_type()
            && self.subject().is_some_and(|subject| other.subject() == Some(subject))
    }
}
