//! The addresses of module instances.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::Key;
use super::steps::steps;

/// One step of a [`ModulePath`], such as `module.a["x"]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleCall {
    pub name: String,
    pub key: Key,
}

/// The address of a module instance. The default is the root module, which comes first.
/// Two spellings of one key are equal, since programs differ in which characters they escape.
#[derive(Clone, Debug, Default)]
pub struct ModulePath {
    calls: Vec<ModuleCall>,
    /// The address as the state spells it. A damaged state may have any text here, and then there are no calls.
    text: String,
}

impl ModulePath {
    pub fn new(text: &str) -> Self {
        let calls = Some(leading_calls(text)).filter(|(_, length)| *length == text.len());
        ModulePath { calls: calls.unwrap_or_default().0, text: text.into() }
    }

    /// The address of these calls, spelled as Terraform spells it.
    pub fn of_calls(calls: Vec<ModuleCall>) -> Self {
        let steps =
            Vec::from_iter(calls.iter().map(|ModuleCall { name, key }| format!("module.{name}{key}")));
        ModulePath { calls, text: steps.join(".") }
    }

    /// The same address as Terraform spells it.
    pub fn normalized(self) -> Self {
        if self.calls.is_empty() { self } else { ModulePath::of_calls(self.calls) }
    }

    /// Splits an address into its module and what follows that.
    pub(super) fn split_off(address: &str) -> (Self, &str) {
        let (calls, length) = leading_calls(address);
        let (text, rest) = address.split_at(length);
        let rest = if length > 0 { rest.strip_prefix('.').unwrap_or(rest) } else { rest };
        (ModulePath { calls, text: text.into() }, rest)
    }

    /// The calls from the root module down. `None` if the address is not valid.
    pub fn calls(&self) -> Option<&[ModuleCall]> {
        (self.calls.is_empty() == self.text.is_empty()).then_some(&self.calls)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The part of the address that is compared: its calls, or its text if it is not valid.
    fn meaning(&self) -> (&[ModuleCall], &str) {
        (&self.calls, if self.calls.is_empty() { &self.text } else { "" })
    }
}

impl PartialEq for ModulePath {
    fn eq(&self, other: &Self) -> bool {
        self.meaning() == other.meaning()
    }
}

impl Eq for ModulePath {}

impl PartialOrd for ModulePath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for ModulePath {
    fn cmp(&self, other: &Self) -> Ordering {
        self.meaning().cmp(&other.meaning())
    }
}

impl Hash for ModulePath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.meaning().hash(state);
    }
}

/// The module calls with which an address starts, and the length of their text.
fn leading_calls(address: &str) -> (Vec<ModuleCall>, usize) {
    let (mut calls, mut length, mut steps) = (Vec::new(), 0, steps(address).peekable());
    while let Some(word) = steps.next_if_eq(&if calls.is_empty() { "module" } else { ".module" })
        && let Some(name) = steps.next_if(|name| name.starts_with('.'))
    {
        let key = steps.next_if(|key| Key::parse(key).is_some()).unwrap_or_default();
        calls.push(ModuleCall { name: name[1..].into(), key: Key::parse(key).unwrap_or_default() });
        length += word.len() + name.len() + key.len();
    }
    (calls, length)
}
