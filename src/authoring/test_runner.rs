//! Running an inline test through the same engine, and the same text edits, as a real state.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};

use super::test_case::Case;
use crate::commands::repair::{Inputs, MigrationContext, Policy, migrate};
use crate::evidence::{Evidence, ProviderVersion};
use crate::json::Path;
use crate::migration::{Encoding, InlineTest, Migration};
use crate::model::{Consent, Finding};
use crate::state::{Edit, State, diff_values, fields};
use crate::sys;

impl Migration {
    pub fn run_test(&self, test: &InlineTest) -> Result<()> {
        if test.encoding != Encoding::Flat {
            self.run_on(test, false)?;
        }
        if test.encoding != Encoding::Nested {
            self.run_on(test, true).context("on flat attributes")?;
        }
        Ok(())
    }

    fn run_on(&self, test: &InlineTest, is_flat: bool) -> Result<()> {
        let case = Case::new(test, &self.selector)?;
        let (resources, checks) = (case.resources(&test.before, is_flat), &test.before.check_results);
        let text = json!({"version": 4, "resources": resources, "check_results": checks}).to_string();
        let (plan, schemas) = (case.plan()?, case.schemas()?);
        let stated = |version| ProviderVersion { provider: case.provider.clone(), version };
        let evidence = Evidence {
            stated: Vec::from_iter(test.provider_version.clone().map(stated)),
            locked: test.locked.clone(),
            configuration: case.configuration()?,
            plan: plan.map(Arc::new),
            schemas: schemas.map(Arc::new),
            general_errors: Vec::from_iter(test.plan_error.clone()),
            ..Evidence::default()
        };
        let named = if test.is_named { std::slice::from_ref(&self.about.id) } else { &[] };
        let context = MigrationContext {
            catalogue: &[],
            named,
            migrations: &[self],
            targets: &[],
            ignores: None,
            evidence: &evidence,
            now: test.now.unwrap_or_else(sys::now),
        };
        let inputs = Inputs::from(test.vars.clone());
        let state = State::parse(&text)?;

        let consent = Consent { migrations: named.to_vec(), ..Consent::default() };
        let proposal = migrate(&state, &context, &mut Policy::new(&inputs, &consent))?;

        match (test.expects_finding(), proposal.findings.is_empty()) {
            (true, true) => bail!("missed: there was no finding"),
            (false, false) => bail!("noisy: there was a finding, and the test has no `after` or `verdict`"),
            _ => {}
        }
        if let Some(verdict) = test.verdict {
            let other = proposal.findings.iter().find(|finding| finding.verdict() != verdict);
            other.map_or(Ok(()), |finding| bail!("another verdict: {}", finding.verdict().name()))?;
        }
        if let Some(wanted) = &test.next_contains {
            let step = |finding: &Finding| format!("{}\n{}", finding.next, finding.commands.join("\n"));
            let steps = Vec::from_iter(proposal.findings.iter().map(step)).join("\n");
            ensure!(steps.contains(wanted), "another next step: {}", steps.trim());
        }
        let mut patched: Value =
            serde_json::from_str(&proposal.patch.apply(text.as_bytes(), |pieces| pieces.concat())?)?;
        let checks = patched["check_results"].as_array().cloned().unwrap_or_default();
        ensure!(json!(checks) == json!(test.after.check_results), "another result at check_results");
        let [actual, expected] =
            [patched["resources"].take(), case.resources(&test.after, is_flat)].map(readable);
        let Some(Edit { path, .. }) =
            diff_values(&Path::default(), Some(&actual), &expected, false).into_iter().next()
        else {
            return Ok(());
        };
        let [expected, actual] =
            [&expected, &actual].map(|side| path.get(side).map_or("nothing".into(), Value::to_string));
        let place = format!("resources{path}").replace("resources[0].instances[0].", "");
        bail!("another result at {place}:\n  expected {expected}\n  got      {actual}")
    }
}

/// The resources, with the `private` data of each instance decoded.
fn readable(mut resources: Value) -> Value {
    let each = resources.as_array_mut().into_iter().flatten();
    let instances = each.filter_map(|resource| resource.get_mut("instances")?.as_array_mut()).flatten();
    instances
        .filter_map(|instance| instance.get_mut("private"))
        .for_each(|private| *private = fields::view("private", private.take()));
    resources
}
