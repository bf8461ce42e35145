//! A JSON report with a list that is too long to be in memory at once.

use serde_json::Value;

use crate::json::pretty_json;

/// The pieces of `object`, which is not empty, with the `items` as its last member.
pub fn with_long_list<I: Iterator<Item = Value>>(
    object: &Value,
    name: &str,
    items: I,
) -> impl Iterator<Item = String> + use<I> {
    let start = pretty_json(object);
    let start = format!("{},\n  {}: [", start.trim_end().trim_end_matches('}').trim_end(), Value::from(name));
    let item = |(position, item): (usize, Value)| {
        let comma = if position == 0 { "" } else { "," };
        format!("{comma}\n    {}", pretty_json(&item).trim_end().replace('\n', "\n    "))
    };
    [start].into_iter().chain(items.enumerate().map(item)).chain(["\n  ]\n}\n".into()])
}
