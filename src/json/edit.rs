//! The same edits, made on text and on a tree. The second is the check on the first.
//!
//! All paths of one call refer to the value as it was before the call, and none may lie inside another.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Node, Path, Step, Style};

/// A new value for one path, or its removal.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: Path,
    /// The new value. `None` removes the key or element. A key that is absent is added.
    pub value: Option<Value>,
}

/// The steps that are left of an edit's path, and its value.
type Pending<'e> = (&'e [Step], Option<&'e Value>);

const NO_SUCH_PATH: &str = "an edit names a path that does not exist";

/// Edits the text of a value that starts on a line indented by `margin`.
pub fn edit_text(text: &str, edits: &[Edit], style: &Style, margin: &str) -> Result<String> {
    let pending: Vec<Pending> = edits.iter().map(|edit| (&edit.path.0[..], edit.value.as_ref())).collect();
    rewrite(Node::parse(text)?, &pending, style, margin)?.context("the root cannot be removed")
}

/// The new text of `node`, or `None` if it is removed.
fn rewrite(node: Node, edits: &[Pending], style: &Style, margin: &str) -> Result<Option<String>> {
    if let [([], value)] = edits {
        return Ok(value.map(|value| style.render(value, margin)));
    }
    let mut by_step: BTreeMap<&Step, Vec<Pending>> = BTreeMap::new();
    for (path, value) in edits {
        let (step, rest) = path.split_first().context("two edits overlap")?;
        by_step.entry(step).or_default().push((rest, *value));
    }
    let text = node.text();
    let items = items_of(node)?;
    // Of duplicate keys the last counts, so that is the one to edit.
    let position: BTreeMap<&Step, usize> =
        items.iter().enumerate().map(|(i, item)| (&item.step, i)).collect();
    let mut additions = Vec::new();
    for (step, edits) in by_step.iter().filter(|(step, _)| !position.contains_key(*step)) {
        match (step, &edits[..]) {
            (Step::Key(name), [([], Some(value))]) if text.starts_with('{') => additions.push((name, *value)),
            _ => bail!(NO_SUCH_PATH),
        }
    }
    let (Some(first), Some(last)) = (items.first(), items.last()) else {
        let members = additions.iter().map(|(name, value)| (name.to_string(), (*value).clone()));
        return Ok(Some(style.render(&Value::Object(members.collect()), margin)));
    };

    let (head, tail) = (&text[..first.span.start], &text[last.span.end..]);
    let item_margin = style.margin(head).unwrap_or(margin);
    let usual_gap = match items.get(1) {
        Some(second) => text[first.span.end..second.span.start].to_owned(),
        None => style.separator(item_margin),
    };
    let mut additions = additions.into_iter().peekable();
    // Each item with the gap before it, and with its key.
    let mut pieces: Vec<[Cow<str>; 3]> = Vec::new();
    let added = |(name, value): (&String, &Value)| {
        [(&usual_gap).into(), "".into(), style.member(name, value, item_margin).into()]
    };
    for (index, item) in items.iter().enumerate() {
        // Terraform sorts keys, so a new one goes before the first greater one.
        while let Some(addition) =
            additions.next_if(|(name, _)| matches!(&item.step, Step::Key(key) if key > *name))
        {
            pieces.push(added(addition));
        }
        let gap = if index == 0 { &usual_gap } else { &text[items[index - 1].span.end..item.span.start] };
        let new_value = match by_step.get(&item.step).map(Vec::as_slice) {
            // Duplicates go too, or an earlier one would come to light.
            Some([([], None)]) => None,
            Some(edits) if position[&item.step] == index => {
                rewrite(item.value, edits, style, style.margin(gap).unwrap_or(item_margin))?.map(Cow::Owned)
            }
            _ => Some(item.value.text().into()),
        };
        let key = &text[item.span.start..item.value.span_in(text).start];
        pieces.extend(new_value.map(|value| [gap.into(), key.into(), value]));
    }
    pieces.extend(additions.map(added));

    let Some([first_gap, ..]) = pieces.first_mut() else {
        return Ok(Some(format!("{}{}", head.trim_end(), tail.trim_start())));
    };
    *first_gap = head.into();
    pieces.push(["", "", tail].map(Cow::Borrowed));
    Ok(Some(pieces.as_flattened().concat()))
}

/// One member or element, as it stands in the text.
struct Item<'a> {
    step: Step,
    /// The span of the value, and in an object also of its key.
    span: Range<usize>,
    value: Node<'a>,
}

fn items_of(node: Node<'_>) -> Result<Vec<Item<'_>>> {
    let text = node.text();
    if let Some(members) = node.members() {
        let items = members.0.iter().map(|member| Item {
            step: member.name().as_ref().into(),
            span: member.key.span_in(text).start..member.value.span_in(text).end,
            value: member.value,
        });
        return Ok(items.collect());
    }
    let elements = node.elements().context(NO_SUCH_PATH)?.into_iter().enumerate();
    Ok(elements.map(|(index, value)| Item { step: index.into(), span: value.span_in(text), value }).collect())
}

pub fn edit_tree(root: &mut Value, edits: &[Edit]) -> Result<()> {
    let mut ordered: Vec<&Edit> = edits.iter().collect();
    // Last first, so that a removal never moves an element that another edit names.
    ordered.sort_by(|a, b| b.path.cmp(&a.path));
    for edit in ordered {
        let (last, parents) = edit.path.0.split_last().context("the root cannot be replaced")?;
        let parent = parents.iter().try_fold(&mut *root, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
        });
        match (parent, last, edit.value.clone()) {
            (Some(Value::Object(map)), Step::Key(key), Some(value)) => _ = map.insert(key.clone(), value),
            (Some(Value::Object(map)), Step::Key(key), None) => {
                ensure!(map.shift_remove(key).is_some(), NO_SUCH_PATH);
            }
            (Some(Value::Array(items)), &Step::Index(index), value) if index < items.len() => match value {
                Some(value) => items[index] = value,
                None => _ = items.remove(index),
            },
            _ => bail!(NO_SUCH_PATH),
        }
    }
    Ok(())
}

#[cfg(test)]
#[path = "edit_tests.rs"]
pub mod tests;
