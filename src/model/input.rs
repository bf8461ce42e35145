//! The variables that a finding's patch needs.

use std::collections::BTreeMap;

use crate::base::shell_line;

/// A variable that a finding's patch needs. Its value is never here.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Input {
    pub name: String,
    /// With `key`: what one value belongs to, such as a `client_id`.
    pub per: Option<String>,
    pub key: Option<String>,
    pub supplied: bool,
    pub sensitive: bool,
    pub description: String,
    pub warning: Option<String>,
    /// The values that the variable may have. If this is empty, it may have any.
    pub choices: Vec<String>,
}

impl Input {
    /// `client_secret for client_id 1111…`
    pub fn title(&self) -> String {
        match self.per.as_ref().zip(self.key.as_ref()) {
            Some((per, key)) => format!("{} for {per} {key}", self.name),
            None => self.name.clone(),
        }
    }
}

/// The choice that the user has yet to make. Until then, the changes are not known, and so cannot be reviewed.
pub fn awaited_choice(inputs: &[Input]) -> Option<&Input> {
    inputs.iter().find(|input| !input.supplied && !input.choices.is_empty())
}

/// What is missing and how to give it, if anything is.
pub fn missing_inputs(inputs: &[Input]) -> Option<String> {
    if let Some(Input { name, choices, .. }) = awaited_choice(inputs) {
        const SHOWN: usize = 8;
        let flag = |choice| format!("`{}`", shell_line(&["--var", &format!("{name}={choice}")]));
        let more = (choices.len() > SHOWN)
            .then(|| format!("one of {} more in the JSON report", choices.len() - SHOWN));
        let flags = Vec::from_iter(choices.iter().take(SHOWN).map(flag).chain(more));
        return Some(format!("it needs your choice: give {}", flags.join(" or ")));
    }
    let mut names: Vec<&str> = inputs.iter().filter(|i| !i.supplied).map(|i| i.name.as_str()).collect();
    names.dedup();
    let per = inputs.iter().filter(|input| !input.supplied).find_map(|input| input.per.as_ref());
    let in_map = per.map(|per| format!(" (a map there must have this {per})")).unwrap_or_default();
    let ways = |name: &&str| {
        format!("{name}: set TFSTATE_FIX_VAR_{name}, or give `--var {name}=…` or --var-file{in_map}")
    };
    (!names.is_empty())
        .then(|| format!("it needs {}", names.iter().map(ways).collect::<Vec<_>>().join("; and ")))
}

/// A finding's need for a variable.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct InputUse {
    pub shown: Input,
    /// What the value is for. Unlike `shown.key`, it is not redacted.
    pub key: Option<String>,
}

/// The first variable that is needed for more than one key, with one use for each.
pub fn with_several_keys<'u>(
    uses: impl Iterator<Item = &'u InputUse>,
) -> Option<(&'u str, BTreeMap<String, &'u Input>)> {
    let mut keys: BTreeMap<&str, BTreeMap<String, &Input>> = BTreeMap::new();
    for InputUse { shown, key } in uses {
        if let Some(key) = key {
            keys.entry(&shown.name).or_default().insert(key.to_ascii_lowercase(), shown);
        }
    }
    keys.into_iter().find(|(_, keys)| keys.len() > 1)
}

/// The first of `given` that is one of `choices`, as that spells it. White space does not count.
pub fn first_choice(given: &[String], choices: &[String]) -> Option<String> {
    let bare = |text: &str| text.split_whitespace().collect::<String>();
    given.iter().find_map(|given| choices.iter().find(|choice| bare(choice) == bare(given))).cloned()
}
