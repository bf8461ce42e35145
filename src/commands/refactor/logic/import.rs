//! `import` and `reimport`: taking an entry from a real import into a copy of the state.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::editor::field_change;
use super::unread::Unread;
use super::{Action, Editor, IMPORT, Miss, REIMPORT, Step, Subject};
use crate::address::InstanceAddress;
use crate::json::Path;
use crate::model::Intent;
use crate::redact::{Change, KnownSecrets, Redactor, changes_between};
use crate::state::{
    Edit, Excerpt, Instance, Object, Patch, ResourceMap, Sameness, SelfCheck, State, Within, sameness,
};
use crate::terraform::{Import, Locator};

/// The fields of an entry that an import decides, also by leaving them out. Any other, such as `dependencies` or
/// OpenTofu's `skip_destroy`, is recorded only by an apply, and so is kept.
const IMPORTED_FIELDS: [&str; 9] = [
    "index_key",
    "status",
    "deposed",
    "provider",
    "schema_version",
    "sensitive_attributes",
    "identity_schema_version",
    "identity",
    "private",
];

/// The attributes by which a person tells whose object it is.
const IDENTIFYING: [&str; 9] =
    ["id", "name", "arn", "self_link", "create_date", "created_at", "creation_date", "tags", "labels"];

/// What runs real imports for a proposer.
pub trait Importer {
    /// The entry that each import gives in `state`, which is that of subject `number`. It fails if any import does.
    fn import(&self, number: usize, state: &str, imports: &[Import]) -> Result<Vec<Excerpt>>;
}

/// The entries that the step's imports give, if it has any to run.
pub(super) fn run(step: &Step, subject: &Subject, importer: &dyn Importer) -> Result<Vec<Excerpt>> {
    if !matches!(step.action, Action::Import(_) | Action::Reimport { .. }) {
        return Ok(Vec::new());
    }
    let secrets = KnownSecrets::default();
    let mut editor = Editor::new(subject, &secrets);
    editor.check_version(step.action.operation())?;
    let mut take_out = |address| Some(editor.map.remove(address)?.current()?.stored);
    let imports = match step.action {
        Action::Import(imports) => {
            for Import { address, .. } in imports {
                ensure!(
                    take_out(address).is_none(),
                    "the state has {address} already; `reimport` replaces an entry"
                );
            }
            imports.clone()
        }
        Action::Reimport { address, id, .. } => {
            ensure!(!address.resource.is_data, "{address} is a data source, which cannot be imported");
            let Some(stored) = take_out(address) else { return Ok(Vec::new()) };
            let own =
                stored.text_attribute("id").filter(|id| !id.is_empty() && id != "none").map(String::from);
            let id = id
                .clone()
                .or(own)
                .with_context(|| format!("{address} has no id to import it by; give ID"))?;
            vec![Import { address: address.clone(), locator: Locator::Id(id) }]
        }
        _ => bail!(SelfCheck("this action imports nothing")),
    };
    let (draft, _) = editor.map.into_draft()?;
    importer.import(step.state, &Patch::default().push(subject.state, &draft)?, &imports)
}

/// The changes that show which object an entry is, where the entry is new to a state.
pub fn identifying_changes(object: &Object, redactor: &Redactor) -> Vec<Change> {
    let is_told = |name: &&str| match &object.attributes[name] {
        Value::String(text) => !text.is_empty() && (*name == "id" || object.attributes["id"] != **text),
        Value::Object(map) => !map.is_empty(),
        _ => false,
    };
    let change = |name: &str| redactor.addition(&Path::key(name), &object.attributes[name]);
    IDENTIFYING.into_iter().filter(is_told).map(change).collect()
}

pub(super) fn add<'a>(
    editor: &mut Editor<'a>,
    imports: &[Import],
    imported: &'a [State<'a>],
) -> Result<Vec<Miss>> {
    for (Import { address, .. }, state) in imports.iter().zip(imported) {
        let entry = state.only_entry()?;
        editor.map.put_current(address, entry)?;
        let instance = editor.map.get(address).cloned().context(SelfCheck("nothing was imported"))?;
        let changes = vec![Change::of_address(None, Some(address), editor.secrets)];
        let finding = editor.report(IMPORT, "Import", (address, &instance), Intent::Enter);
        (finding.changes, finding.next) = (changes, "Run `terraform plan`.".into());
    }
    Ok(Vec::new())
}

pub(super) fn replace<'a>(
    editor: &mut Editor<'a>,
    address: &InstanceAddress,
    imported: &'a [State<'a>],
    keeps_values: bool,
) -> Result<Vec<Miss>> {
    let [imported] = imported else {
        // No similar address is suggested, since the object would then replace that of a sibling.
        let error = format!(
            "{address} matches no resource, so there is no entry to replace. To add an object to the state, use \
             `tfstate-fix import`"
        );
        return Ok(vec![Miss::new(address, editor.secrets.mask_keys(&error))]);
    };
    let new = ResourceMap::of(imported).remove(address).context(SelfCheck("nothing was imported"))?;
    let mut instance = editor.map.remove(address).context(SelfCheck("the old entry is gone"))?;
    let current = instance.objects.iter_mut().find(|object| object.stored.deposed().is_none());
    let current = current.context(SelfCheck("the old entry is gone"))?;
    let (old, fresh) = (Object::read(current.stored)?, Object::read(new.objects[0].stored)?);
    let [before, after] = [current.stored, new.objects[0].stored];
    let is_same = sameness(before, after, Within::OneState) == Sameness::Same;
    let redactor =
        Redactor::new(before, &old, &fresh.sensitive_paths(), editor.secrets.with_those_in(after, &fresh));
    let has_same_schema =
        !old.is_flat() && current.stored.schema_version() == new.objects[0].stored.schema_version();
    let unread = Unread { old: &old, redactor: &redactor, has_same_schema };
    let kept = if is_same && keeps_values {
        unread.edits(&Path::default(), &old.attributes, &fresh.attributes)
    } else {
        Vec::new()
    };
    let merged = merge(&old, fresh, &kept, editor.map.state, current.stored)?;

    let mut changes = changes_between(&old, &merged, &redactor, |_| false);
    let is_lost = |name: &&str| merged.attributes.get(name) != old.attributes.get(name);
    let lost = Vec::from_iter(redactor.secret_attributes().into_iter().filter(is_lost)).join(", ");
    editor.lost_secrets.extend((!lost.is_empty()).then(|| format!("{address} ({lost})")));
    let next = match (is_same, kept.is_empty()) {
        (false, _) => "The import gave another object, so no value is kept from the old entry. Terraform \
                       forgets the old object."
            .into(),
        (true, true) => "No value is kept from the old entry.".into(),
        (true, false) => format!(
            "The import did not read these values, so they are kept from the old entry: {}. If one of them \
             is the fault, give --no-keep.",
            Vec::from_iter(kept.iter().map(|edit| redactor.path(&edit.path).to_string())).join(", ")
        ),
    };
    if let (Some(old), Some(new)) = (&instance.provider, &new.provider)
        && old != new
    {
        changes.push(field_change(address, "provider", old, Some(new)));
    }
    if changes.is_empty() {
        editor.warnings.push(format!("the import gives just what the state has at {address}"));
    } else {
        (current.text, current.is_tainted, current.provider) =
            (Some(merged.text), false, new.objects[0].provider.clone());
        instance.provider = new.provider;
        let summary = "Replace the entry with a new import";
        let finding = editor.report(REIMPORT, summary, (address, &instance), Intent::Keep);
        (finding.changes, finding.next) = (changes, next + " Run `terraform plan`.");
    }
    editor.map.insert(address.clone(), instance).map(|()| Vec::new())
}

/// The imported object with the `kept` values and their sensitive marks, and with what only an apply records.
fn merge(old: &Object, fresh: Object, kept: &[Edit], state: &State, stored: Instance) -> Result<Object> {
    let (style, margin) = (&state.style, state.margin_at(stored.offset()));
    let mut marks = old.sensitive_paths();
    marks.retain(|mark| {
        kept.iter().any(|edit| edit.path.overlaps(mark)) && !fresh.sensitive_paths().contains(mark)
    });
    let is_kept = |name: &str| !IMPORTED_FIELDS.contains(&name);
    let edited = fresh.edited(kept, style, margin)?;
    edited.with_fields_of(old, is_kept, style, margin)?.marked(&marks, style, margin)
}
