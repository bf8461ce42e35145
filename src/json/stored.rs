//! Reading the files that this program stores. Each reader asks for the format version first, and has an arm for each.

use std::collections::HashMap;

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::json::{Allowance, Node, Path, Step, decode};

/// The most values that a file may have outside its one long list.
pub const MOST_VALUES: usize = 2_000_000;
/// The most values of a file's long list. They are decoded into plain structs, and so take less memory.
const MOST_VALUES_OF_LIST: usize = 8_000_000;

pub fn format_version(text: &str) -> Result<u64> {
    /// The field that every stored file has.
    #[derive(serde::Deserialize)]
    struct Versioned {
        format_version: u64,
    }
    Ok(decode::<Versioned>(text).context("it has no format version that can be read")?.format_version)
}

/// The error for a version that a reader has no arm for. Versions count from 1, and none is ever dropped.
pub fn unknown_version(version: u64) -> Error {
    match version {
        0 => anyhow!("it has format version 0, which does not exist; the first is 1"),
        _ => anyhow!("it has format version {version}, which needs a newer tfstate-fix"),
    }
}

/// Reads a record of the past, and passes over the fields that a later release has added.
pub fn read_known_parts<T: DeserializeOwned>(text: &str) -> Result<T> {
    Allowance::check(MOST_VALUES, text)?;
    decode(text).context("it is damaged")
}

/// Reads a record whose member `list` grows with the state. Gives the record with that list empty, and the elements.
pub fn read_with_long_list<T: DeserializeOwned, E: DeserializeOwned>(
    text: &str,
    list: &str,
) -> Result<(T, Vec<E>)> {
    let list = decode::<Node>(text).context("it is damaged")?.member(list);
    if list.is_null() {
        return Ok((read_known_parts(text)?, Vec::new()));
    }
    Allowance::check(MOST_VALUES_OF_LIST, list.text())?;
    let (span, mut elements) = (list.span_in(text), Vec::new());
    let record = read_known_parts(&[&text[..span.start], "[]", &text[span.end..]].concat())?;
    list.try_each_element(|element| read_known_parts(element.text()).map(|element| elements.push(element)))?;
    Ok((record, elements))
}

/// Reads instructions, of which no part may be passed over.
///
/// serde cannot refuse unknown fields beside flattened ones, so the result is written again and compared.
pub fn read_whole<T: Serialize + DeserializeOwned>(text: &str) -> Result<T> {
    let understood: T = read_known_parts(text)?;
    match first_missing(Node::parse(text)?, Node::parse(&serde_json::to_string(&understood)?)?) {
        Some(path) => bail!("it has the field {path}, which needs a newer tfstate-fix"),
        None => Ok(understood),
    }
}

/// A member of `given` that `understood` lacks.
fn first_missing(given: Node, understood: Node) -> Option<Path> {
    let below = |step: Step, item: Node, known: Option<Node>| {
        let inner = match known {
            Some(known) => first_missing(item, known)?,
            None if item.is_null() => return None,
            None => Path::default(),
        };
        Some(Path(vec![step]).join(&inner.0))
    };
    if let Some(items) = given.elements() {
        let known = understood.elements().unwrap_or_default();
        return (0..)
            .zip(items)
            .find_map(|(index, item)| below(index.into(), item, known.get(index).copied()));
    }
    let known = understood.members().unwrap_or_default();
    let known = HashMap::<_, _>::from_iter(known.0.iter().map(|member| (member.name(), member.value)));
    given.members()?.0.iter().find_map(|member| {
        let name = member.name();
        below(name.as_ref().into(), member.value, known.get(&name).copied())
    })
}
