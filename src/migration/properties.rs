//! What a migration declares about its part in a run. Code outside the algorithms knows a migration only by this.

use anyhow::Result;
use serde::Deserialize;

use super::{Locator, Rule, Search};
use crate::hcl::Fields;

/// The declared properties of a migration.
pub struct Properties {
    pub phase: Phase,
    subject: Option<Subject>,
    /// Whether the patch changes only how values are stored, and none of the values.
    pub converts: bool,
    /// Whether the migration can patch with a stand-in, so that `doctor` gets the plan that tells the real value.
    pub has_stand_in: bool,
}

/// A part of a run. The structure comes first, so that the values take one pass over the instances.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Structure,
    StructureFallback,
    Values,
    ValuesFallback,
    Last,
}

/// What two migrations cannot both repair in one instance.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Subject {
    Address,
    Provider,
    SchemaVersion,
}

impl Properties {
    pub(super) fn parse(block: &Fields, rules: &[Rule]) -> Result<Self> {
        let phases = r#""structure", "structure-fallback", "values", "values-fallback" or "last""#;
        // Users' files may be older than these keys, so an algorithm gives the defaults that it needs.
        let flag = |key, algorithms: &[Search]| -> Result<bool> {
            let implies =
                |rule: &Rule| matches!(rule.locator, Locator::Search(used) if algorithms.contains(&used));
            Ok(block.optional(key, "true or false")?.unwrap_or(rules.iter().any(implies)))
        };
        Ok(Properties {
            phase: block.optional("phase", phases)?.unwrap_or(Phase::Last),
            subject: block.optional("subject", r#""address", "provider" or "schema-version""#)?,
            converts: flag("converts", &[Search::WrongTypes, Search::FlatAttributes])?,
            has_stand_in: flag("stand_in", &[Search::WrongTypes])?,
        })
    }

    /// Whether the migration judges by the evidence alone, so that one for the particular type knows better.
    pub fn is_fallback(&self) -> bool {
        matches!(self.phase, Phase::StructureFallback | Phase::ValuesFallback)
    }

    /// Whether the migration passes over an instance for which `other` has a finding that stays unpatched.
    pub fn gives_way_to(&self, other: &Properties) -> bool {
        self.is_fallback() && !other.is_fallback() && self.subject.is_some() && self.subject == other.subject
    }
}
