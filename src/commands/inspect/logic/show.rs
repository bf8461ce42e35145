//! Whole values of a state, masked with all that is known of its secrets.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::address::InstanceAddress;
use crate::base::{some_of, suggestion};
use crate::commands::edit::{InstanceDraft, absence, resolve};
use crate::evidence::Evidence;
use crate::json::Path;
use crate::redact::{KnownSecrets, MASK, Redactor, Subject, strings_in};
use crate::state::{Instance, Object, State};

/// What shows the values of one state.
pub struct Viewer<'a> {
    state: &'a State<'a>,
    evidence: Evidence,
    /// Those of every instance, since any value may be a copy of one.
    pub secrets: KnownSecrets,
}

/// What `show` prints.
pub enum Shown {
    Instance {
        /// It is masked, as the attributes are.
        address: InstanceAddress,
        is_tainted: bool,
        attributes: Value,
    },
    /// A value that has no secret, or that was to be revealed.
    Value(Value),
}

impl<'a> Viewer<'a> {
    pub fn new(state: &'a State<'a>, evidence: Evidence) -> Self {
        Viewer { state, secrets: KnownSecrets::of(state), evidence }
    }

    fn draft<'d>(&'d self, stored: Instance<'d>) -> Result<InstanceDraft<'d>> {
        InstanceDraft::new(self.state, stored, &self.evidence, &self.secrets)
            .with_context(|| self.secrets.mask_keys(&stored.address().to_string()))
    }

    pub(super) fn columns(&self, stored: Instance, paths: &[Path]) -> Result<Vec<Option<Value>>> {
        let draft = self.draft(stored)?;
        let (redactor, object) = (draft.redactor(), &draft.object);
        let paths = paths.iter().map(|path| resolve(path, object.root(path)));
        Ok(paths.map(|path| Some(redactor.whole(&path, object.get(&path)?))).collect())
    }

    /// `subject` is the address of an instance, or `output.NAME`.
    pub fn show(&self, subject: &str, path: Option<&Path>, reveals: bool) -> Result<Shown> {
        let outputs = self.state.outputs();
        let name = subject.strip_prefix("output.");
        if let Some((name, output)) =
            name.and_then(|name| Some((name, outputs.get(name)?.decode::<Value>().ok()?)))
        {
            let object = Object::with_attributes(json!({name: [output["value"]]}))?;
            let start = Path::key(name).child(0);
            let marks = Vec::from_iter((output["sensitive"] == true).then(|| Path::key(name)));
            let path = resolve(&start.join(path.map_or(&[], |path| &path.0)), &object.attributes);
            let value = object.get(&path).with_context(|| format!("{subject} has nothing at that path"))?;
            let redactor = Redactor::new(Subject::OUTPUTS, &object, &marks, self.secrets.clone());
            return bare(value, &redactor.whole(&path, value), reveals);
        }
        let stored = self.find(subject)?;
        let draft = self.draft(stored)?;
        let address = self.secrets.mask_address(&draft.address);
        let Some(path) = path else {
            ensure!(!reveals, "--reveal shows one value, so name its path");
            return Ok(Shown::Instance {
                address: address.instance,
                is_tainted: stored.is_tainted(),
                attributes: draft.redactor().attributes().clone(),
            });
        };
        let (root, path) = (draft.object.root(path), resolve(path, draft.object.root(path)));
        let missing = || format!("{address} {}", absence(&draft, &path, root).unwrap_or_default());
        let value = path.get(root).with_context(missing)?;
        bare(value, &draft.redactor().whole(&path, value), reveals)
    }

    fn find(&self, subject: &str) -> Result<Instance<'a>> {
        let wanted = InstanceAddress::parse(subject).map(InstanceAddress::normalized);
        let all =
            || self.state.instances().map(|(_, stored)| (stored.address().instance.normalized(), stored));
        let objects = Vec::from_iter(all().filter(|(address, _)| Some(address) == wanted.as_ref()));
        if let Some((_, stored)) = objects.iter().find(|(_, stored)| stored.deposed().is_none()) {
            return Ok(*stored);
        }
        let subject = self.secrets.mask_keys(subject);
        let shown = |address: &InstanceAddress| self.secrets.mask_keys(&address.to_string());
        ensure!(objects.is_empty(), "{subject} has only deposed objects");
        let resource = wanted.as_ref().map(|wanted| &wanted.resource);
        let siblings = || all().filter(|(address, _)| Some(&address.resource) == resource);
        ensure!(
            siblings().next().is_none(),
            "{}name one instance, in single quotes: {}",
            if subject.ends_with(']') { format!("the state has no {subject}; ") } else { String::new() },
            some_of(siblings().map(|(address, _)| shown(&address)))
        );
        let outputs = self.state.outputs().0.into_iter().map(|output| format!("output.{}", output.name()));
        let names = Vec::from_iter(all().map(|(address, _)| shown(&address)).chain(outputs));
        bail!("the state has no {subject}{}", suggestion(&subject, names.iter().map(String::as_str)))
    }
}

/// A script would take a mask for the value, so there never is one.
fn bare(real: &Value, masked: &Value, reveals: bool) -> Result<Shown> {
    let is_secret = strings_in(masked).iter().any(|text| text.contains(MASK));
    let what = if is_secret {
        "that value is a secret, or holds one"
    } else {
        "nothing tells whether that value is a secret"
    };
    ensure!(reveals || real == masked, "{what}. Give --reveal to print it");
    Ok(Shown::Value(real.clone()))
}
