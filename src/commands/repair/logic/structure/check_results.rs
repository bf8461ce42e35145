//! The results of conditions and checks, which each plan works out anew.

use anyhow::Result;
use serde_json::json;

use super::judge_case;
use crate::address::ObjectAddress;
use crate::base::{count, distinct};
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::fix::ProposedFix;
use crate::json::{Node, Path};
use crate::migration::Migration;
use crate::redact::Change;
use crate::state::{Draft, State};

/// Expressions are evaluated on an instance, and the results belong to none. So they get this empty one.
const NO_INSTANCE: &str = r#"{"version": 4, "resources": [
    {"mode": "managed", "type": "terraform_data", "name": "none", "instances": [{"attributes": {}}]}
]}"#;

/// The kinds that Terraform and OpenTofu write. Any other text from the state might be a secret.
const KINDS: [&str; 4] = ["resource", "output", "check", "var"];

fn kind_of(result: Node) -> &'static str {
    let members = result.members().unwrap_or_default();
    let stored = members.string("object_kind");
    KINDS.into_iter().find(|kind| stored.as_deref() == Some(kind)).unwrap_or("other")
}

impl MigrationRunner<'_> {
    pub(super) fn drop_check_results(&mut self, migration: &Migration) -> Result<Draft> {
        let Some(member) = self.state.member("check_results") else { return Ok(Draft::default()) };
        let results = member.elements().unwrap_or_default();
        if results.is_empty() || !self.context.targets.is_empty() {
            return Ok(Draft::default());
        }
        let it = json!({"kinds": distinct(results.iter().copied().map(kind_of))});
        let (whole_state, offset) = (ObjectAddress::default(), member.span_in(self.state.text).start);
        // A result may have the message of a failed condition, so none is shown.
        let shown = count(results.len(), "result");
        let change = Change::of_structure(whole_state.clone(), Path::key("check_results"), &shown, None);
        let stand_in = State::parse(NO_INSTANCE)?;
        let fixes = self.choose(migration, |this, detected| {
            this.with_scope(migration, stand_in.resources[0].representative(), |scope| {
                let fix = || ProposedFix { changes: vec![change.clone()], ..ProposedFix::default() };
                judge_case(&scope.about(it.clone()), |_, _| Ok(fix()), detected)
            })?;
            for found in &mut detected.matches {
                (found.address, found.offset, found.declaration) = (whole_state.clone(), offset, None);
            }
            for (address, _) in &mut detected.ruled_out {
                *address = whole_state.clone();
            }
            Ok(())
        })?;
        Ok(if fixes.is_empty() { Draft::default() } else { Draft::without_check_results() })
    }
}
