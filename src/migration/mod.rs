//! A migration: one HCL file that finds one fault and says what to do about it.

mod catalogue;
mod check;
mod doctor_check;
mod fleet_check;
mod ignore;
mod import_id;
mod inline_test;
mod parse;
mod parse_rule;
mod properties;
mod search;
mod storage_check;

pub use catalogue::{Catalogue, Checks};
pub use check::Check;
pub use doctor_check::DoctorCheck;
pub use fleet_check::FleetCheck;
pub use ignore::{Ignore, Ignores, StateIgnores};
pub use import_id::{Derived, IdFormula};
pub use inline_test::{Encoding, InlineTest, Side};
pub use parse::check_id;
use properties::Properties;
pub use search::{Hit, search};
use serde::Deserialize;
pub use storage_check::StorageCheck;
use wildmatch::WildMatch;

use crate::address::{AddressPattern, Provider, ProviderConfig};
use crate::base::Constraint;
use crate::evidence::Need;
use crate::hcl::{Expr, Pattern, Source};
use crate::json::Path;
use crate::model::About;
use crate::state::Resource;

/// One migration file, parsed.
pub struct Migration {
    pub about: About,
    pub properties: Properties,
    pub source: Source,
    pub selector: Selector,
    pub requirement: Option<Requirement>,
    pub variables: Vec<Variable>,
    pub rules: Vec<Rule>,
    /// Conditions under which a match is no fault.
    pub rule_outs: Vec<Condition>,
    /// Conditions that prove the fault, also when the provider version is unknown.
    pub proofs: Vec<Condition>,
    /// Conditions under which a match is only suspected.
    pub doubts: Vec<Condition>,
    /// Conditions under which the fault is there, but the patch would not help yet.
    pub holds: Vec<Condition>,
    /// Conditions under which the fault is there, and no patch helps.
    pub advice: Vec<Condition>,
    /// The cases in which the patch is wrong.
    pub caution: Option<String>,
    /// What has been shown with real programs, and what has not.
    pub proven: Option<String>,
    /// The texts of the errors by which users meet the fault. `…` stands for a part that varies.
    pub errors: Vec<String>,
    /// What users see, where that is not an error.
    pub symptom: Option<String>,
    pub is_built_in: bool,
    pub next: Expr,
    pub commands: Vec<Vec<Expr>>,
    pub tests: Vec<InlineTest>,
    /// Warnings about parts of the file that are harmless, but cannot be what the author meant.
    pub warnings: Vec<String>,
}

/// The `needs` block. Without this evidence, the migration does not run.
pub struct Requirement {
    pub need: Need,
    /// The condition on an instance under which the user is asked for the missing evidence.
    pub when: Option<Expr>,
}

/// The `match` block.
pub struct Selector {
    pub providers: Vec<Provider>,
    /// Whether the migration also takes every provider whose address has no namespace.
    pub takes_legacy_providers: bool,
    pub types: Vec<WildMatch>,
    /// The addresses that the migration takes. An empty list means all.
    pub addresses: Vec<AddressPattern>,
    pub mode: Mode,
    /// The provider versions that have the fault.
    pub versions: Option<Constraint>,
    pub when: Option<Expr>,
}

/// Whether a migration takes resources, data sources or both.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Managed,
    Data,
    Any,
}

impl Selector {
    pub fn takes_resource(&self, resource: &Resource) -> bool {
        (self.mode == Mode::Any || resource.is_data == (self.mode == Mode::Data))
            && self.types.iter().any(|glob| glob.matches(&resource.type_name))
    }

    pub fn takes_every_type(&self) -> bool {
        self.types.iter().any(|glob| *glob == WildMatch::new("*"))
    }

    pub fn takes_provider(&self, provider: &Provider) -> bool {
        self.providers.iter().any(|wanted| wanted.agrees_with(provider))
            || if self.takes_legacy_providers { provider.is_legacy() } else { self.providers.is_empty() }
    }
}

impl Migration {
    /// The part of the structure that the migration changes, if any. Such a migration has only one rule.
    pub fn structure(&self) -> Option<Structure> {
        if let Locator::Structure(structure) = self.rules.first()?.locator { Some(structure) } else { None }
    }
}

/// An `edit`, `find`, `move`, `forget` or `retype` block.
pub struct Rule {
    pub locator: Locator,
    pub when: Option<Expr>,
    /// What the rule does at a match. `None` in a `find` block.
    pub repair: Option<Repair>,
}

/// Where a rule looks.
pub enum Locator {
    Paths { patterns: Vec<Pattern>, allow_missing: bool },
    Search(Search),
    Structure(Structure),
}

/// An algorithm that finds places within one instance.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    KeysOutsideSchema,
    WrongTypes,
    FlatAttributes,
    ReplacePaths,
    InvalidDependencies,
    InvalidMarks,
    InvalidPrivate,
    InvalidFields,
}

/// A part of a state's structure that a migration can change.
#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    Type,
    Provider,
    Duplicates,
    Cycles,
    /// Deposed objects that have the id of the current one.
    DeposedTwins,
    /// Objects that a plan destroys at one address and creates at another.
    Renames,
    /// The address of an instance, which a `move` block sets and a `forget` block removes.
    Address,
    /// The type of an instance, which a `retype` block changes together with its attributes.
    Retype,
    /// The providers that OpenTofu stores for single instances.
    InstanceProviders,
    /// The results of conditions and checks, which belong to no instance.
    CheckResults,
}

/// What an `edit` block does at a match.
pub enum Repair {
    Set(Expr),
    Remove,
    /// Removes the one of several things that the expression names.
    RemoveChosen(Expr),
    Rekey,
    /// Stores flat attributes as nested ones.
    Expand,
    /// Moves the value to this path, which starts at the block that holds the value.
    MoveTo(Path),
    Retype(Box<Retype>),
}

/// A `retype` block.
pub struct Retype {
    /// The new type, or a list of those that it may have.
    pub to: Expr,
    /// The provider of the new type, if that is another.
    pub provider: Option<ProviderConfig>,
    /// The arguments, by their paths, that the configuration must give the same object under its new type.
    pub same: Option<Expr>,
    /// Whether every instance that has those arguments takes a part of the old one.
    pub splits: bool,
    /// The version of the new type's schema. Without it, both types have one implementation, and the version stays.
    pub schema_version: Option<Expr>,
    /// The attributes that are known to fit, for a run without the schema. By default, all do.
    pub keep: Option<Expr>,
    pub drop: Option<Expr>,
    pub set: Option<Expr>,
}

/// A `rule_out`, `confirm`, `suspect`, `hold` or `advise` block.
pub struct Condition {
    pub when: Option<Expr>,
    pub because: Expr,
    /// `only_when_named` of a `suspect` block, or `unless_named` of a `rule_out` block.
    pub yields_to_name: bool,
    /// `until_proven` of a `suspect` block.
    pub yields_to_proof: bool,
}

/// A `variable` block.
pub struct Variable {
    pub name: String,
    pub description: String,
    pub warning: Option<String>,
    pub is_sensitive: bool,
    pub kind: VariableType,
    pub default: Option<serde_json::Value>,
    /// Conditions on a given value, which is `it`, under which it is refused.
    pub refusals: Vec<(Expr, String)>,
    /// The values that are possible at a match.
    pub choices: Option<Expr>,
    /// The `per` block: the name of what one value belongs to, and the expression that finds that at a match.
    pub per: Option<(String, Expr)>,
}

/// The type to which a variable's value is converted.
#[derive(Clone, Copy)]
pub enum VariableType {
    Any,
    String,
    Number,
    Bool,
}
