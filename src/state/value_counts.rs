//! Counting the instances that have a value in common.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::{Resource, State};

/// For each type and attribute that was asked about, how many instances have each string there.
#[derive(Default)]
pub(super) struct ValueCounts(Mutex<HashMap<[String; 2], HashMap<String, usize>>>);

impl State<'_> {
    /// How many current, managed instances of a type have this string as an attribute.
    pub fn count_with(&self, type_name: &str, attribute: &str, value: &str) -> usize {
        let count = || {
            let of_type = self.resources.iter().filter(|each| each.type_name == type_name && !each.is_data);
            let current =
                of_type.flat_map(Resource::instances).filter(|instance| instance.deposed().is_none());
            let mut counts = HashMap::new();
            for text in current.filter_map(|instance| instance.text_attribute(attribute)) {
                *counts.entry(text.into_owned()).or_default() += 1;
            }
            counts
        };
        let mut all = self.value_counts.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry([type_name.into(), attribute.into()]).or_insert_with(count).get(value).copied().unwrap_or(0)
    }
}
