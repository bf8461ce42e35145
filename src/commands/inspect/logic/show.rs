//! Whole values of a state, masked with all that is known of its secrets.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::address::InstanceAddress;
use crate::base::{some_of, suggestion};
use crate::commands::edit::{InstanceDraft, absence, resolve};
use crate::evidence::Evidence;
use crate::json::{Member, Path, decode};
use crate::redact::{Hidden, KnownSecrets, MASK, Redactor, Subject, strings_in};
use crate::state::{Instance, Object, State};

/// What shows the values of one state.
pub struct Viewer<'a> {
    state: &'a State<'a>,
    evidence: Evidence,
    /// Those of every instance, since any value may be a copy of one.
    pub secrets: KnownSecrets,
    hidden: Arc<Hidden>,
}

/// What the present state and its journal show to be secret. A copy from before a value was marked cannot tell.
#[derive(Clone, Default)]
pub struct LaterSecrets {
    pub known: KnownSecrets,
    pub hidden: Arc<Hidden>,
}

/// One output, as the only attribute of an object.
pub(super) struct Output {
    pub object: Object,
    /// The path of its value in that object.
    pub start: Path,
    marks: Vec<Path>,
}

impl Output {
    pub fn read(member: &Member) -> Result<Self> {
        let (name, stored) = (member.name(), decode::<Value>(member.value.text())?);
        // In version 1, an output is its bare value.
        let value = if stored.is_object() { &stored["value"] } else { &stored };
        Ok(Output {
            object: Object::with_attributes(json!({&*name: [value]}))?,
            start: Path::key(&name).child(0),
            marks: Vec::from_iter((stored["sensitive"] == true).then(|| Path::key(&name))),
        })
    }

    pub fn redactor(&self, secrets: &KnownSecrets) -> Redactor<'_> {
        Redactor::new(Subject::OUTPUTS, &self.object, &self.marks, secrets.clone())
    }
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
    pub fn new(state: &'a State<'a>, evidence: Evidence, later: &LaterSecrets) -> Self {
        Viewer { state, secrets: later.known.with_all_of(state), evidence, hidden: later.hidden.clone() }
    }

    pub(super) fn draft<'d>(&'d self, stored: Instance<'d>) -> Result<InstanceDraft<'d>> {
        let mut draft = InstanceDraft::new(self.state, stored, &self.evidence, &self.secrets)
            .with_context(|| self.secrets.mask_keys(&stored.address().to_string()))?;
        if !self.hidden.paths.is_empty() {
            draft.tainted = self.hidden.paths_of(&draft.masked_address());
        }
        Ok(draft)
    }

    /// The columns of an output, which has a `value`, a `type` and the flag `sensitive`.
    pub(super) fn output_columns(&self, member: &Member, paths: &[Path]) -> Result<Vec<Option<Value>>> {
        let output = Output::read(member)?;
        let redactor = output.redactor(&self.secrets);
        let is_secret = !redactor.secret_paths().is_empty();
        let column = |path: &Path| match &path.0[..] {
            [first, rest @ ..] if *first == "value".into() => {
                let path = resolve(&output.start.join(rest), &output.object.attributes);
                Some(redactor.whole(&path, output.object.get(&path)?))
            }
            [only] if *only == "sensitive".into() => Some((!output.marks.is_empty()).into()),
            // The type of an object has its keys.
            [only] if *only == "type".into() => match member.value.members()?.get("type")?.decode().ok()? {
                Value::Array(_) if is_secret => Some(MASK.into()),
                kind => Some(kind),
            },
            _ => None,
        };
        Ok(paths.iter().map(column).collect())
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
        if let Some(member) = subject.strip_prefix("output.").and_then(|name| outputs.find(name)) {
            let output = Output::read(member)?;
            let path =
                resolve(&output.start.join(path.map_or(&[], |path| &path.0)), &output.object.attributes);
            let value =
                output.object.get(&path).with_context(|| format!("{subject} has nothing at that path"))?;
            return bare(value, &output.redactor(&self.secrets).whole(&path, value), reveals);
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
