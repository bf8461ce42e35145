//! One thing that the user asks to have done to the instances of a state.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::key::KeyExpression;
use super::resolve_move::MoveRule;
use super::{IMPORT, MV, REIMPORT, REPLACE_PROVIDER, RM, TAINT, UNTAINT};
use crate::address::{AddressPattern, AnyAddress, InstanceAddress, ProviderConfig};
use crate::commands::Request;
use crate::commands::edit::ValueEdit;
use crate::model::Operation;
use crate::terraform::{Import, Locator};

/// One thing that the user asks to have done to a state.
pub enum Action {
    Move(MoveRule),
    Remove {
        addresses: Vec<String>,
        /// The key of the one deposed object that goes.
        deposed: Option<String>,
    },
    Taint {
        addresses: Vec<String>,
        is_tainted: bool,
    },
    ReplaceProvider {
        from: ProviderConfig,
        to: ProviderConfig,
        targets: Vec<String>,
    },
    Import(Vec<Import>),
    Reimport {
        address: InstanceAddress,
        /// The id to import. `None` stands for that of the old entry.
        id: Option<String>,
        keeps_values: bool,
    },
    Edit {
        edit: ValueEdit,
        address: AddressPattern,
    },
}

/// The imports of these words, which are addresses and ids in turn.
fn imports(words: &[String]) -> Result<Vec<Import>> {
    let (pairs, rest) = words.as_chunks();
    ensure!(rest.is_empty() && !pairs.is_empty(), "each ADDRESS needs an ID after it");
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for [address, id] in pairs {
        let address = AnyAddress::parse_instance(address)?;
        ensure!(!address.resource.is_data, "{address} is a data source, which cannot be imported");
        ensure!(!id.trim().is_empty(), "the ID of {address} is empty");
        ensure!(seen.insert(address.clone()), "{address} is named twice");
        all.push(Import { address, locator: Locator::Id(id.clone()) });
    }
    Ok(all)
}

impl Action {
    /// The action that a request asks for. Fails on arguments that no state could make right.
    pub fn of(request: &Request) -> Result<Self> {
        let addresses = request.arguments.clone();
        Ok(match (request.operation, &request.arguments[..]) {
            (MV, [from, to]) => {
                let key = request.value("key").map(KeyExpression::parse).transpose()?;
                let provider = request.value("provider").map(ProviderConfig::parse);
                let rule = MoveRule {
                    key,
                    provider: provider.transpose().context("--provider")?,
                    retypes: request.has("retype"),
                    is_unanchored: request.has("unanchored"),
                    ..MoveRule::new(from, to)
                };
                Action::Move(rule.checked()?)
            }
            (RM, [_, ..]) => Action::Remove { addresses, deposed: request.value("deposed").map(Into::into) },
            (TAINT | UNTAINT, [_, ..]) => Action::Taint { addresses, is_tainted: request.operation == TAINT },
            (REPLACE_PROVIDER, [from, to]) => Action::ReplaceProvider {
                from: ProviderConfig::parse(from)?,
                to: ProviderConfig::parse(to)?,
                targets: request.values("target").into_iter().map(Into::into).collect(),
            },
            (IMPORT, pairs) => Action::Import(imports(pairs)?),
            (REIMPORT, [address, id @ ..]) => Action::Reimport {
                address: AnyAddress::parse_instance(address)?,
                id: id.first().cloned(),
                keeps_values: !request.has("no-keep"),
            },
            _ => ValueEdit::of(request).map(|(edit, address)| Action::Edit { edit, address })?,
        })
    }

    pub fn operation(&self) -> Operation {
        match self {
            Action::Move(_) => MV,
            Action::Remove { .. } => RM,
            Action::Taint { is_tainted: true, .. } => TAINT,
            Action::Taint { .. } => UNTAINT,
            Action::ReplaceProvider { .. } => REPLACE_PROVIDER,
            Action::Import(_) => IMPORT,
            Action::Reimport { .. } => REIMPORT,
            Action::Edit { edit, .. } => edit.operation(),
        }
    }

    pub fn needs_schemas(&self) -> bool {
        matches!(self, Action::Move(MoveRule { retypes: true, .. }) | Action::Edit { .. })
    }

    pub fn needs_text(&self) -> bool {
        matches!(self, Action::Import(_) | Action::Reimport { .. } | Action::Edit { .. })
    }
}
