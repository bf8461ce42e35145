//! Naming the migrations that mend the findings of a forecast. One counts only if the provider reads what its patch leaves.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::ForecastProposer;
use super::logic::MISSING_TYPE;
use crate::base::{distinct, some_of};
use crate::commands::repair::{MigrationContext, Policy, migrate};
use crate::evidence::{Evidence, SchemaSource, Schemas};
use crate::migration::{Migration, Structure};
use crate::model::{Consent, Finding, Proposal};
use crate::provider::{Plugin, Reading};
use crate::redact::{ChangeAction, ChangePath, KnownSecrets, strings_in};
use crate::run::Loaded;
use crate::state::{Instance, State, changed_entries, pairs};

const HOW: &str = "Install the version, and run `tfstate-fix doctor` in the state's directory.";

impl ForecastProposer<'_> {
    /// Names the migrations that mend the findings. `evidence` becomes what it will be after the upgrade.
    pub(super) fn name_migrations(
        &self,
        loaded: &Loaded,
        proposal: &mut Proposal,
        plugins: &[Arc<Plugin>],
        mut evidence: Evidence,
    ) -> Result<()> {
        let source =
            |plugin: &Arc<Plugin>| (plugin.package.provider.clone(), plugin.clone() as Arc<dyn SchemaSource>);
        evidence.stated.extend(plugins.iter().filter_map(|plugin| plugin.package.provider_version()));
        evidence.schemas = Some(Arc::new(Schemas::from_iter(plugins.iter().map(source))));
        (evidence.has_gathered_schemas, evidence.will_verify) = (true, true);
        let (state, policy) = (loaded.state.get()?, self.migrations.policy());
        self.migrations.with_context(loaded.handle, &evidence, |context| {
            give_next_steps(&mut proposal.findings, state, plugins, context, policy)
        })
    }
}

/// Gives each finding the next step that the catalogue has for it. `context` has the evidence as it is after the upgrade.
fn give_next_steps(
    findings: &mut [Finding],
    state: &State,
    plugins: &[Arc<Plugin>],
    context: MigrationContext,
    policy: Policy,
) -> Result<()> {
    // To forget every entry of an unknown type would silence the provider, and mend nothing.
    let is_remedy =
        |migration: &&Migration| !(migration.selector.takes_every_type() && migration.structure().is_some());
    let migrations = Vec::from_iter(context.migrations.iter().copied().filter(is_remedy));
    let named = Vec::from_iter(migrations.iter().map(|migration| migration.about.id.clone()));
    let consent = &Consent { suspected: true, migrations: named, ..Consent::default() };
    let found = migrate(
        state,
        &MigrationContext { migrations: &migrations, ..context },
        &mut Policy { consent, ..policy },
    )?;
    let text = found.patch.result(state.text.as_bytes())?;
    let patched = State::parse(&text)?;
    let [before, after] = changed_entries(Some(state), &patched);
    let is_read = |entry: Instance| {
        let plugin = plugins.iter().find(|plugin| plugin.package.provider.agrees_with(entry.provider()));
        plugin.is_some_and(|plugin| matches!(plugin.read(entry, &KnownSecrets::default), Reading::Read(_)))
    };
    let successors =
        pairs(&before, &after, true).into_iter().filter_map(|[old, new]| Some((old?.address(), new)));
    let successors = HashMap::<_, _>::from_iter(successors);
    let entries = HashMap::<_, _>::from_iter(state.instances().map(|(_, entry)| (entry.address(), entry)));
    for finding in findings {
        let address = &finding.address.instance;
        let concerning = Vec::from_iter(found.findings.iter().filter(|other| other.concerns(address)));
        let ids = |is_wanted: fn(&Finding) -> bool| {
            distinct(
                concerning
                    .iter()
                    .filter(|other| is_wanted(other))
                    .map(|other| other.origin.name().to_owned()),
            )
        };
        let (patching, left) = (ids(Finding::is_in_patch), ids(|other| !other.is_in_patch()));
        let is_mended = !patching.is_empty()
            && successors.get(&finding.address).is_some_and(|new| new.is_none_or(is_read));
        let Some(entry) = entries.get(&finding.address) else { continue };
        let retyping = migrations.iter().filter(|migration| {
            matches!(migration.structure(), Some(Structure::Retype | Structure::Type))
                && migration.selector.takes_resource(entry.resource)
                && migration.selector.takes_provider(entry.provider())
        });
        let retyping = Vec::from_iter(retyping.map(|migration| migration.about.id.clone()));
        let is_of_type = finding.origin.name() == MISSING_TYPE;
        if is_mended {
            let forgets = successors[&finding.address].is_none();
            let what = if forgets {
                "mends it, by forgetting the entry"
            } else {
                "mends it: the provider reads the entry after that patch"
            };
            let patched = Vec::from_iter(concerning.iter().copied().filter(|other| other.is_in_patch()));
            finding.next = format!("{} {what}. {}{HOW}", subject(&patching), cautions(&patched));
            finding.mended_by = patching;
        } else if is_of_type && !retyping.is_empty() {
            finding.next = format!(
                "{} moves it to its new type, once the configuration declares that. Then run `tfstate-fix doctor` in the state's directory.",
                subject(&retyping)
            );
            finding.mended_by = retyping;
        } else if !left.is_empty() {
            finding.next =
                format!("{} finds a fault in it, but cannot patch that yet. {HOW}", subject(&left));
        }
    }
    Ok(())
}

/// The sentences on what the patch of these findings removes, and on the consent that it needs.
fn cautions(patched: &[&Finding]) -> String {
    let changes = patched.iter().flat_map(|finding| &finding.changes);
    let lost = changes.filter(|change| {
        change.shown_action() == ChangeAction::Remove
            && matches!(change.path, ChangePath::Value(_))
            && !strings_in(change.before()).concat().is_empty()
    });
    let lost = distinct(lost.map(|change| format!("`{}`", change.path)));
    let mut out = if lost.is_empty() { String::new() } else { format!("It removes {}. ", some_of(lost)) };
    if !patched.iter().all(|finding| Consent::default().includes(finding)) {
        out += "It needs your consent, so `--fix` alone does not write it. ";
    }
    out
}

fn subject(ids: &[String]) -> String {
    format!("The migration {}", ids.join(", together with "))
}
