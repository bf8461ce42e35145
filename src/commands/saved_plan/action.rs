//! An action in a saved plan, and back.

use anyhow::{Result, bail};

use super::format::SavedAction;
use crate::address::{AnyAddress, ProviderConfig};
use crate::commands::refactor::{Action, KeyExpression, MoveRequest};
use crate::model::Operation;

impl SavedAction {
    /// `None` for an action that only a file can have.
    pub fn of(action: &Action) -> Option<Self> {
        let with = |arguments| SavedAction { arguments, ..SavedAction::default() };
        Some(match action {
            Action::Move(request) => SavedAction {
                key: request.key.as_ref().map(|key| key.text.clone()),
                provider: request.provider.as_ref().map(ProviderConfig::to_string),
                retype: request.retypes,
                ..with(vec![request.from.clone(), request.to.clone()])
            },
            Action::Remove { addresses, deposed } => {
                SavedAction { deposed: deposed.clone(), ..with(addresses.clone()) }
            }
            Action::Taint { addresses, .. } => with(addresses.clone()),
            Action::ReplaceProvider { from, to, targets } => {
                SavedAction { targets: targets.clone(), ..with(vec![from.to_string(), to.to_string()]) }
            }
            Action::Reimport { address, id, keeps_values } => SavedAction {
                no_keep: !keeps_values,
                ..with([address.to_string()].into_iter().chain(id.clone()).collect())
            },
            Action::Import { .. } | Action::Edit { .. } => return None,
        })
    }

    pub fn to_action(&self, operation: Operation) -> Result<Action> {
        let addresses = self.arguments.clone();
        Ok(match (operation, &self.arguments[..]) {
            (Operation::Move, [from, to]) => Action::Move(MoveRequest {
                key: self.key.as_deref().map(KeyExpression::parse).transpose()?,
                provider: self.provider.as_deref().map(ProviderConfig::parse).transpose()?,
                retypes: self.retype,
                ..MoveRequest::new(from, to)
            }),
            (Operation::Remove, _) => Action::Remove { addresses, deposed: self.deposed.clone() },
            (Operation::Taint | Operation::Untaint, _) => {
                Action::Taint { addresses, is_tainted: operation == Operation::Taint }
            }
            (Operation::ReplaceProvider, [from, to]) => Action::ReplaceProvider {
                from: ProviderConfig::parse(from)?,
                to: ProviderConfig::parse(to)?,
                targets: self.targets.clone(),
            },
            (Operation::Reimport, [address, id @ ..]) => Action::Reimport {
                address: AnyAddress::parse_instance(address)?,
                id: id.first().cloned(),
                keeps_values: !self.no_keep,
            },
            _ => bail!("the plan is damaged: its arguments do not fit `{}`", operation.name()),
        })
    }
}
