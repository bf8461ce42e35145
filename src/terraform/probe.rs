//! Having one plan in the private copy import objects and read data sources, and taking them from the saved plan.
//!
//! Nothing is ever applied. A saved plan holds the state as its refresh left it, also if the plan has errors.

use std::io::Cursor;

use anyhow::{Context, Result};
use semver::Version;
use serde_json::{Map, Value, json};

use super::{PlanError, PlanRunner};
use crate::address::InstanceAddress;
use crate::base::{Limit, decode};
use crate::evidence::ResourceChange;
use crate::sys::{self, write_private};

/// The file in the copy that has our blocks, one on each line.
const FILE: &str = "tfstate-fix-probes.tf.json";

/// What tells a provider which object to import. It may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Locator {
    Id(String),
    Identity(Map<String, Value>),
    /// An `import` block of the user's own tells it.
    Declared,
}

/// One object that is to be imported.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Import {
    pub address: InstanceAddress,
    pub locator: Locator,
}

impl Import {
    /// The import that a block of the user's own has put in a plan.
    pub fn declared(planned: &ResourceChange) -> Self {
        Import { address: planned.address.instance.clone(), locator: Locator::Declared }
    }
}

/// One data source that is to be read in the root module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lookup {
    pub type_name: String,
    /// The provider configuration, such as `aws.west`.
    pub provider: String,
    pub arguments: Map<String, Value>,
}

/// One thing that a plan is to fetch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Probe {
    Import(Import),
    Lookup(Lookup),
}

/// What a plan with probes has fetched.
pub struct Probed {
    /// The state with all that was fetched. `None` if the plan could not begin.
    pub state: Option<String>,
    /// The errors, each with the position of its probe, where the error tells that.
    pub errors: Vec<(Option<usize>, PlanError)>,
}

/// A text in which Terraform finds no template.
fn without_templates(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => without_templates(text).into(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (without_templates(key), literal(item))).collect(),
        scalar => scalar.clone(),
    }
}

impl Probe {
    /// The address of what it fetches, if it has this position.
    pub fn address(&self, position: usize) -> String {
        match self {
            Probe::Import(import) => import.address.to_string(),
            Probe::Lookup(lookup) => format!("data.{}.tfstate_fix_{position}", lookup.type_name),
        }
    }

    fn block(&self, position: usize) -> Value {
        match self {
            Probe::Import(Import { address, locator }) => match locator {
                Locator::Id(id) => {
                    json!({"import": {"to": address.to_string(), "id": without_templates(id)}})
                }
                Locator::Identity(identity) => {
                    json!({"import": {"to": address.to_string(), "identity": literal(&identity.clone().into())}})
                }
                Locator::Declared => json!({}),
            },
            Probe::Lookup(Lookup { type_name, provider, arguments }) => {
                let mut body = literal(&arguments.clone().into());
                body["provider"] = provider.as_str().into();
                json!({"data": {type_name: {format!("tfstate_fix_{position}"): body}}})
            }
        }
    }
}

/// The position of the probe that an error is about: by its address, by its line, or by an address or an id in its text.
fn position_of(error: &PlanError, probes: &[Probe]) -> Option<usize> {
    let addresses = || probes.iter().enumerate().map(|(position, probe)| probe.address(position));
    let line = || error.place.as_ref()?.strip_prefix(FILE)?.strip_prefix(':')?.parse::<usize>().ok();
    let at = error.address.as_ref().map(ToString::to_string);
    let is_quoted = |address: String| error.detail.contains(&Value::from(address).to_string());
    let by_id = || {
        let has_id = |position: &usize| matches!(&probes[*position], Probe::Import(Import { locator: Locator::Id(id), .. }) if id.len() > 3 && error.names(id));
        let named = Vec::from_iter((0..probes.len()).filter(has_id));
        (named.len() == 1 && error.place.is_none()).then(|| named[0])
    };
    (addresses().position(|address| Some(address) == at))
        .or_else(|| line()?.checked_sub(1).filter(|position| *position < probes.len()))
        .or_else(|| addresses().position(is_quoted))
        .or_else(by_id)
}

impl PlanRunner<'_> {
    /// Whether the program has `import` blocks.
    pub fn imports_in_plans(&self) -> bool {
        self.is_at_least(Version::new(1, 5, 0)) == Some(true)
    }

    /// Whether an `import` block takes an identity in place of an id.
    pub fn imports_by_identity(&self) -> bool {
        self.is_terraform() && self.is_at_least(Version::new(1, 12, 0)) == Some(true)
    }

    /// Plans `state` in the copy with a block for each probe. The entries that the state has are not refreshed.
    pub fn probe(&self, state: &str, probes: &[Probe]) -> Result<Probed> {
        let (copy, saved) = (self.copy()?, self.scratch_dir.plan_file());
        let file = copy.folder()?.join(FILE);
        let blocks = probes.iter().enumerate().map(|(position, probe)| probe.block(position).to_string());
        write_private(&file, format!("[{}]", Vec::from_iter(blocks).join(",\n")).as_bytes())?;
        let output = self.with_state_in(copy, state, || self.run_plan(Some(copy), false, &mut |_| {}));
        let plan = saved.exists().then(|| sys::read(&saved, Limit::STATE));
        // Both may hold secrets, and no other plan must see the blocks.
        _ = std::fs::remove_file(&saved);
        std::fs::remove_file(&file)?;
        let output = output?;
        let errors = if output.status.success() {
            Vec::new()
        } else {
            self.failure(&output, false, Some(copy))?.errors
        };
        let state = plan.map(|plan| self.state_in(plan?).context("the saved plan cannot be read"));
        Ok(Probed {
            state: state.transpose()?,
            errors: errors.into_iter().map(|error| (position_of(&error, probes), error)).collect(),
        })
    }

    fn state_in(&self, plan: Vec<u8>) -> Result<String> {
        let plan = match &self.encryption {
            Some(encryption) => encryption.open(&plan)?,
            None => plan,
        };
        let mut archive = zip::ZipArchive::new(Cursor::new(plan))?;
        Ok(decode(&Limit::STATE.read_from(archive.by_name("tfstate")?, 0)?)?.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_of_the_user_is_no_template() {
        let arguments = json!({"name": "${file(\"a\")}", "tags": {"%{k}": ["$${b}"]}});
        let arguments = arguments.as_object().unwrap().clone();
        let lookup = Probe::Lookup(Lookup { type_name: "t".into(), provider: "p.a".into(), arguments });
        assert_eq!(
            lookup.block(3)["data"]["t"]["tfstate_fix_3"],
            json!({"name": "$${file(\"a\")}", "tags": {"%%{k}": ["$$${b}"]}, "provider": "p.a"})
        );
    }

    #[test]
    fn an_error_is_given_to_its_own_probe() {
        let import = |(address, id): (&str, &str)| {
            Probe::Import(Import {
                address: InstanceAddress::parse(address).unwrap(),
                locator: Locator::Id(id.into()),
            })
        };
        let probes = [("t.a", "web-1"), ("t.a2[\"k\"]", "web-10")].map(import);
        let at = |place: &str| PlanError { place: Some(place.into()), ..PlanError::default() };
        let quoting = |detail: &str| PlanError { detail: detail.into(), ..PlanError::default() };
        for (error, position) in [
            (at(&format!("{FILE}:2")), Some(1)),
            (at(&format!("{FILE}:3")), None),
            (at("main.tf:1"), None),
            (quoting("no such thing as web-10."), Some(1)),
            (quoting(r#"to import an existing object to "t.a2[\"k\"]", the"#), Some(1)),
            (PlanError { address: InstanceAddress::parse("t.a"), ..at("main.tf:2") }, Some(0)),
        ] {
            assert_eq!(position_of(&error, &probes), position);
        }
    }
}
