//! `set` and `unset`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::locate::{lack, resolve};
use super::{Tally, changes};
use crate::expr::{equal, to_bool, to_number};
use crate::json::{Path, Step};
use crate::plan::subject::Subject;
use crate::report::strings_in;
use crate::state::{Action, Edit};

pub struct Assignment {
    pub path: Path,
    /// `None` removes it.
    pub value: Option<Given>,
    /// Only a value that is this one is changed.
    pub expected: Option<Given>,
    pub creates: bool,
    pub is_secret: bool,
    /// It goes into a migration, so the secrets of every instance count.
    pub is_saved: bool,
}

pub enum Given {
    /// It takes the type of the value that is there.
    Text(String),
    Json(Value),
}

/// One edit as it came out, for writing a migration that makes it.
pub struct Sample {
    pub address: String,
    pub kind: String,
    pub is_data: bool,
    pub path: Path,
    pub new: Option<Value>,
    /// Set if it was expected.
    pub old: Option<Value>,
    pub is_secret: bool,
    pub has_secret_path: bool,
}

impl Given {
    /// No message repeats the text, which may be a secret.
    fn in_place_of(&self, old: Option<&Value>) -> Result<Value> {
        let text = match self {
            Given::Json(value) => return Ok(value.clone()),
            Given::Text(text) => Value::from(text.as_str()),
        };
        match old {
            Some(Value::Number(_)) => {
                to_number(&text).ok().context("it holds a number; to change its type, give --json")
            }
            Some(Value::Bool(_)) => to_bool(&text)
                .ok()
                .map(Value::from)
                .context("it holds true or false; to change its type, give --json"),
            Some(Value::Array(_) | Value::Object(_)) => {
                bail!("it holds a list or a map; name a value in it, or give the whole with --json")
            }
            _ => Ok(text),
        }
    }

    fn is(&self, stored: &Value, is_flat: bool) -> bool {
        self.in_place_of(Some(stored)).is_ok_and(|given| equal(&given, stored, is_flat))
    }
}

impl Assignment {
    pub(super) fn edits(&self, subject: &mut Subject, tally: &mut Tally) -> Result<Vec<Edit>> {
        let object = &subject.object;
        let (root, is_flat) = (object.root(&self.path), object.is_flat());
        let path = resolve(&self.path, root);
        let old = path.get(root).cloned();
        let has_room = matches!(path.0.last(), Some(Step::Key(_)))
            && path.parent().get(root).is_some_and(Value::is_object);
        let mut pass_over = |has_path: bool, reason: String| {
            tally.merge(Tally {
                missed: usize::from(!has_path),
                reason: Some((has_path, format!("{} {reason}", subject.address))),
                ..Tally::default()
            });
            Ok(Vec::new())
        };
        if let Some(lack) = lack(subject, &path, root).filter(|_| !(self.creates && has_room)) {
            return pass_over(
                false,
                lack + if has_room && self.value.is_some() { "; --create adds a key" } else { "" },
            );
        }
        let shown = subject.veil(Vec::new()).path(&path);
        let holds = |given: &Given| old.as_ref().is_some_and(|old| given.is(old, is_flat));
        if self.expected.as_ref().is_some_and(|expected| !holds(expected))
            && !self.value.as_ref().is_some_and(holds)
        {
            return pass_over(true, format!("has another value at {shown} than the expected one"));
        }
        let new = self
            .value
            .as_ref()
            .map(|value| value.in_place_of(old.as_ref()))
            .transpose()
            .with_context(|| shown.to_string())?;
        ensure!(path.in_fields() != Some(&[]), "name one of the fields, such as {}", Path::field("identity"));
        let edits = match &new {
            Some(new) => subject.setting(&path, new),
            None => vec![Edit { path: path.clone(), action: Action::Remove }],
        };
        if self.is_secret {
            subject.secrets = subject.secrets.with(new.iter().chain(&old).flat_map(strings_in).collect());
            subject.tainted.push(path.clone());
        }
        // Judged as a whole, since a saved migration spells out what does not change too.
        let whole = Edit { path: path.clone(), action: new.clone().map_or(Action::Remove, Action::Set) };
        let expected = self.expected.as_ref().and_then(|expected| expected.in_place_of(old.as_ref()).ok());
        let expectation =
            expected.clone().map(|value| Edit { path: path.clone(), action: Action::Set(value) });
        let spelled = changes(subject, &Vec::from_iter(expectation.into_iter().chain([whole])));
        let sample = Sample {
            address: subject.address.instance.clone(),
            kind: subject.instance.resource.kind.to_string(),
            is_data: subject.instance.resource.is_data,
            is_secret: self.is_secret || spelled.iter().any(|change| change.sensitive),
            old: expected,
            has_secret_path: shown != path,
            path,
            new,
        };
        tally.merge(Tally { reached: 1, samples: vec![sample], ..Tally::default() });
        Ok(edits)
    }
}
