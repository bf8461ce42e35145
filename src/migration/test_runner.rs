//! Running an inline test through the same engine, and the same text edits, as a real state.

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};

use super::inline_test::{Encoding, InlineTest};
use super::{Migration, Mode};
use crate::evidence::{Evidence, ProviderVersion};
use crate::expr::equal;
use crate::plan::{Context, Inputs, Policy, examine};
use crate::state::{Provider, State, flatten};

impl Migration {
    pub fn run_test(&self, test: &InlineTest) -> Result<()> {
        if test.encoding != Encoding::Flat {
            self.run_on(test, "attributes", Value::clone)?;
        }
        if test.encoding != Encoding::Nested {
            self.run_on(test, "attributes_flat", |value| json!(flatten(value)))
                .context("on flat attributes")?;
        }
        Ok(())
    }

    fn run_on(&self, test: &InlineTest, key: &str, encode: fn(&Value) -> Value) -> Result<()> {
        let selector = &self.selector;
        let provider =
            selector.providers.first().cloned().or_else(|| Provider::parse("test")).context("no provider")?;
        let kind = test.resource_type.clone().unwrap_or_else(|| selector.types[0].to_string());
        let text = json!({"version": 4, "resources": [{
            "mode": if selector.mode == Mode::Data { "data" } else { "managed" },
            "type": kind,
            "name": "test",
            "provider": format!("provider[\"{provider}\"]"),
            "instances": [{key: encode(&test.before)}],
        }]})
        .to_string();
        let (plan, schemas) = (test.plan(&kind)?, test.schemas(&provider, &kind)?);
        let stated = test.provider_version.clone().map(|version| ProviderVersion { provider, version });
        let evidence = Evidence {
            stated: stated.into_iter().collect(),
            locked: Vec::new(),
            configuration: test.configuration(&kind)?,
            plan: plan.as_ref(),
            schemas: schemas.as_ref(),
        };
        let context = Context {
            migrations: &[self],
            targets: &[],
            ignores: &[],
            evidence: &evidence,
            now: test.now.unwrap_or_else(crate::clock::now),
        };
        let inputs = Inputs::from(test.vars.clone());
        let state = State::parse(&text)?;
        let plan =
            examine(&state, &context, &mut Policy { include_suspected: true, ..Policy::new(&inputs) })?;

        match (test.expects_finding(), plan.findings.is_empty()) {
            (true, true) => bail!("missed: there was no finding"),
            (false, false) => bail!("noisy: there was a finding, and the test has no `after` or `verdict`"),
            _ => {}
        }
        if let Some(verdict) = test.verdict {
            let other = plan.findings.iter().find(|finding| finding.verdict != verdict);
            other.map_or(Ok(()), |finding| bail!("another verdict: {}", finding.verdict.name()))?;
        }
        if let Some(wanted) = &test.next_contains {
            let steps =
                plan.findings.iter().flat_map(|finding| [finding.next.clone(), finding.commands.join("\n")]);
            let steps = steps.collect::<Vec<_>>().join("\n");
            ensure!(steps.contains(wanted), "another next step: {}", steps.trim());
        }
        let patched: Value = serde_json::from_str(plan.patch.apply(&state)?.as_deref().unwrap_or(&text))?;
        let actual = &patched["resources"][0]["instances"][0][key];
        let expected = encode(test.after.as_ref().unwrap_or(&test.before));
        ensure!(
            equal(actual, &expected, false),
            "another result:\n  expected {expected}\n  got      {actual}"
        );
        Ok(())
    }
}
