//! Where in one state its secrets are, or one value is.

use std::cell::LazyCell;
use std::ops::Range;

use serde_json::Value;

use super::show::Output;
use super::{Viewer, names_output};
use crate::address::AddressPattern;
use crate::base::distinct;
use crate::json::{FIELDS, Lines, Member, Path, items_with_steps};
use crate::redact::{ChangePath, Redactor, Sighting, SoughtValue, looks_secret, strings_in};
use crate::state::{Instance, State};

/// What stands in place of an address for the parts of a file that belong to no instance and no output.
const FILE: &str = "(file)";

/// What a search is for.
pub enum Wanted {
    Secrets,
    Value(SoughtValue),
}

/// One place in a state. It shows no secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: String,
    /// The path within the instance or the output, which is empty for the whole of an output.
    pub path: String,
}

/// What a search has found in one state.
#[derive(Default)]
pub struct Places {
    pub found: Vec<Place>,
    /// The reasons for which parts of it could not be searched.
    pub unsearched: Vec<String>,
}

/// The paths of the scalars and keys that hold a value.
fn paths_holding(sought: &SoughtValue, path: &Path, value: &Value, found: &mut Vec<Path>) {
    let holds = match value {
        Value::String(text) => sought.is_in(text),
        Value::Number(number) => sought.is_in(number.as_str()),
        Value::Object(map) => map.keys().any(|key| key != FIELDS && sought.is_in(key)),
        _ => false,
    };
    // A key is named by its map, so that no path has the value in it.
    found.extend(holds.then(|| path.clone()));
    for (step, item) in items_with_steps(value) {
        paths_holding(sought, &path.child(step), item, found);
    }
}

impl Wanted {
    /// A text without the value that is looked for.
    pub fn mask(&self, text: &str) -> String {
        if let Wanted::Value(sought) = self { sought.mask(text) } else { text.into() }
    }

    /// The places in a state, within the `targets` if there are any.
    pub fn places<'v>(
        &self,
        state: &State,
        targets: &[AddressPattern],
        viewer: impl FnOnce() -> Viewer<'v>,
    ) -> Places {
        let (mut places, viewer) = (Places::default(), LazyCell::new(viewer));
        let mut spans = Vec::new();
        for (_, stored) in state.instances() {
            let (address, node) = (stored.address(), stored.node());
            let is_in_address = matches!(self, Wanted::Value(sought) if sought.mask(&address.to_string()) != address.to_string());
            spans.push((node.span_in(state.text), is_in_address));
            if !targets.is_empty() && !targets.iter().any(|target| target.covers(&address.instance)) {
                continue;
            }
            let may_be_within = self.may_be_in(node.text(), &mut places);
            if may_be_within || is_in_address {
                self.in_instance(&viewer, stored, [may_be_within, is_in_address], &mut places);
            }
        }
        for output in &state.outputs().0 {
            spans.push((output.key.span_in(state.text).start..output.value.span_in(state.text).end, false));
            let is_wanted = targets.is_empty() || targets.iter().any(|target| names_output(target, output));
            if is_wanted
                && [output.key, output.value].iter().any(|node| self.may_be_in(node.text(), &mut places))
            {
                self.in_output(&viewer, output, &mut places);
            }
        }
        if targets.is_empty() {
            self.around(state.text, spans, &mut places);
        }
        self.finished(places)
    }

    /// The places in a file that cannot be read as a state.
    pub fn places_in_text(&self, text: &str) -> Places {
        let mut places = Places::default();
        self.around(text, Vec::new(), &mut places);
        self.finished(places)
    }

    fn finished(&self, Places { found, unsearched }: Places) -> Places {
        let masked = |Place { address, path }| Place { address: self.mask(&address), path: self.mask(&path) };
        Places { found: found.into_iter().map(masked).collect(), unsearched: distinct(unsearched) }
    }

    /// Whether a stored text is worth decoding.
    fn may_be_in(&self, text: &str, places: &mut Places) -> bool {
        let Wanted::Value(sought) = self else { return true };
        let sighting = sought.look_in(text.as_bytes());
        if sighting == Sighting::CannotTell {
            places.unsearched.push("a compressed value in it unpacks to more than the limit".into());
        }
        sighting == Sighting::Found
    }

    /// The true paths of what is wanted among the attributes of an instance or an output.
    fn paths(&self, attributes: &Value, redactor: &Redactor) -> Vec<Path> {
        let Wanted::Value(sought) = self else {
            // This notes the types about whose texts nothing can tell.
            redactor.attributes();
            return redactor.secret_paths();
        };
        let mut paths = Vec::new();
        paths_holding(sought, &Path::default(), attributes, &mut paths);
        paths
    }

    /// The true paths of what is wanted among the fields beside the attributes.
    fn paths_in_fields(&self, fields: &Value, redactor: &Redactor) -> Vec<Path> {
        let mut paths = Vec::new();
        match self {
            Wanted::Value(sought) => paths_holding(sought, &Path::default(), fields, &mut paths),
            // Reports mask all of `private`, but most of it is no secret.
            Wanted::Secrets => {
                let (private, known) = (Path::field("private"), redactor.known_secrets());
                let texts = private.get(fields).map(strings_in).unwrap_or_default();
                paths.extend(
                    texts.iter().any(|text| known.occur_in(text) || looks_secret(text)).then_some(private),
                );
            }
        }
        // The key is part of the address.
        paths.retain(|path| *path != Path::field("index_key"));
        paths
    }

    fn in_instance(
        &self,
        viewer: &Viewer,
        stored: Instance,
        [may_be_within, is_in_address]: [bool; 2],
        places: &mut Places,
    ) {
        let address = viewer.secrets.mask_address(&stored.address());
        let is_secret_address = matches!(self, Wanted::Secrets) && address != stored.address();
        let mut paths =
            Vec::from_iter((is_in_address || is_secret_address).then(|| ChangePath::Address.to_string()));
        match may_be_within.then(|| viewer.draft(stored)) {
            Some(Ok(draft)) => {
                let (redactor, object) = (draft.redactor(), &draft.object);
                let in_fields = self.paths_in_fields(object.root(&Path::key(FIELDS)), &redactor);
                let all = self.paths(&object.attributes, &redactor).into_iter().chain(in_fields);
                // The keys within `private` are as unknown as its values.
                let shown = |path: Path| match path.in_fields() {
                    Some([name, ..]) => Path::key(FIELDS).child(name.clone()).to_string(),
                    _ if path.0.is_empty() => FIELDS.into(),
                    _ => viewer.secrets.mask_keys(&redactor.path(&path).to_string()),
                };
                paths.extend(distinct(all.map(shown)));
            }
            Some(Err(error)) if matches!(self, Wanted::Secrets) => {
                places.unsearched.push(format!("{error:#}"))
            }
            Some(Err(_)) | None => {}
        }
        // The text holds the value, though no attribute shows it.
        if paths.is_empty() && matches!(self, Wanted::Value(_)) {
            paths.push(FIELDS.into());
        }
        places.found.extend(paths.into_iter().map(|path| Place { address: address.to_string(), path }));
    }

    fn in_output(&self, viewer: &Viewer, member: &Member, places: &mut Places) {
        let (address, mut paths) = (format!("output.{}", member.name()), Vec::new());
        match Output::read(member) {
            Ok(output) => {
                let redactor = output.redactor(&viewer.secrets);
                let within = |path: &Path| {
                    let steps = redactor.path(path).0.into_iter().skip(output.start.0.len());
                    viewer.secrets.mask_keys(&Path(steps.collect()).to_string())
                };
                paths = distinct(self.paths(&output.object.attributes, &redactor).iter().map(within));
            }
            Err(error) if matches!(self, Wanted::Secrets) => {
                places.unsearched.push(format!("{address}: {error}"))
            }
            Err(_) => {}
        }
        if paths.is_empty() && matches!(self, Wanted::Value(_)) {
            paths.push(String::new());
        }
        places.found.extend(paths.into_iter().map(|path| Place { address: address.clone(), path }));
    }

    /// Looks for the value in the text outside the `spans`. Each says whether its address has told of the text before it.
    fn around(&self, text: &str, mut spans: Vec<(Range<usize>, bool)>, places: &mut Places) {
        let Wanted::Value(sought) = self else { return };
        spans.sort_by_key(|(span, _)| span.start);
        let (mut start, lines) = (0, LazyCell::new(|| Lines::new(text)));
        for (span, is_told) in spans.into_iter().chain([(text.len()..text.len(), false)]) {
            let gap = text.get(start..span.start).unwrap_or_default();
            if !is_told && self.may_be_in(gap, places) {
                let first = lines.of(start);
                let mut holding = (first..).zip(gap.lines()).filter(|(_, line)| sought.is_in(line));
                let line = holding.next().map_or(first, |(number, _)| number);
                let numbers = [line].into_iter().chain(holding.map(|(number, _)| number));
                places.found.extend(
                    numbers.map(|number| Place { address: FILE.into(), path: format!("line {number}") }),
                );
            }
            start = start.max(span.end);
        }
    }
}
