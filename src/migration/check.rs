//! An entry of the catalogue: a migration, or a check that has no file of rules.

use super::{DoctorCheck, FleetCheck, Migration, StorageCheck};
use crate::model::About;

/// Something that looks for one fault, and that users name by its id.
#[derive(Clone, Copy)]
pub enum Check<'a> {
    Storage(StorageCheck),
    Doctor(DoctorCheck),
    Fleet(FleetCheck),
    Migration(&'a Migration),
}

impl<'a> Check<'a> {
    pub fn about(self) -> &'a About {
        match self {
            Check::Storage(check) => check.about(),
            Check::Doctor(check) => check.about(),
            Check::Fleet(check) => check.about(),
            Check::Migration(migration) => &migration.about,
        }
    }

    pub fn migration(self) -> Option<&'a Migration> {
        if let Check::Migration(migration) = self { Some(migration) } else { None }
    }

    /// The texts of the errors by which users meet the fault, as in [`Migration::errors`].
    pub fn errors(self) -> Vec<&'a str> {
        match self {
            Check::Storage(check) => check.errors(),
            Check::Doctor(check) => check.errors(),
            Check::Fleet(_) => Vec::new(),
            Check::Migration(migration) => migration.errors.iter().map(String::as_str).collect(),
        }
    }
}
