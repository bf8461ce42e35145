//! `import` and `reimport`: taking an entry from a real import into a copy of the state.

use anyhow::{Context, Result, bail, ensure};

use super::editor::field_change;
use super::unread::Unread;
use super::{Action, Editor, IMPORT, Miss, REIMPORT, Step, Subject};
use crate::address::InstanceAddress;
use crate::json::Path;
use crate::model::Intent;
use crate::redact::{Change, KnownSecrets, Redactor, changes_between};
use crate::state::{
    Edit, Instance, MappedInstance, Object, Patch, ResourceMap, Sameness, SelfCheck, State, Within, sameness,
};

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

/// What runs `terraform import` for a proposer.
pub trait Importer {
    /// The text of `state`, which is that of subject `number`, after the import.
    fn import(&self, number: usize, state: &str, address: &InstanceAddress, id: &str) -> Result<String>;
}

/// The state that the step's import leaves, if it has one to run.
pub(super) fn run(step: &Step, subject: &Subject, importer: &dyn Importer) -> Result<Option<String>> {
    let (Action::Import { address, .. } | Action::Reimport { address, .. }) = step.action else {
        return Ok(None);
    };
    let secrets = KnownSecrets::default();
    let mut editor = Editor::new(subject, &secrets);
    editor.check_version(step.action.operation())?;
    ensure!(!address.resource.is_data, "{address} is a data source, which cannot be imported");
    let old = editor.map.remove(address);
    let current = old.as_ref().and_then(MappedInstance::current).map(|object| object.stored);
    let id = match (step.action, current) {
        (Action::Import { id, .. }, None) | (Action::Reimport { id: Some(id), .. }, Some(_)) => id.clone(),
        (Action::Import { .. }, Some(_)) => {
            bail!("the state has {address} already; `reimport` replaces an entry")
        }
        (_, Some(stored)) => {
            let id = stored.text_attribute("id").filter(|id| !id.is_empty() && id != "none");
            id.with_context(|| format!("{address} has no id to import it by; give ID"))?.into_owned()
        }
        (_, None) => return Ok(None),
    };
    let (draft, _) = editor.map.into_draft()?;
    importer.import(step.state, &Patch::default().push(subject.state, &draft)?, address, &id).map(Some)
}

fn imported_instance<'a>(imported: &'a State<'a>, address: &InstanceAddress) -> Result<MappedInstance<'a>> {
    let instance = ResourceMap::of(imported)
        .remove(address)
        .filter(|instance| instance.objects.len() == 1 && imported.version() == 4);
    instance.with_context(|| format!("the import did not leave one object at {address}"))
}

pub(super) fn add<'a>(
    editor: &mut Editor<'a>,
    address: &InstanceAddress,
    imported: Option<&'a State<'a>>,
) -> Result<Vec<Miss>> {
    let mut instance = imported_instance(imported.context(SelfCheck("nothing was imported"))?, address)?;
    // Deposed objects may be all that is left there.
    instance.objects.extend(editor.map.remove(address).into_iter().flat_map(|old| old.objects));
    let change = Change::of_address(None, Some(address), editor.secrets);
    let finding = editor.report(IMPORT, "Import", (address, &instance), Intent::Keep);
    (finding.changes, finding.next) = (vec![change], "Run `terraform plan`.".into());
    editor.map.insert(address.clone(), instance).map(|()| Vec::new())
}

pub(super) fn replace<'a>(
    editor: &mut Editor<'a>,
    address: &InstanceAddress,
    imported: Option<&'a State<'a>>,
    keeps_values: bool,
) -> Result<Vec<Miss>> {
    let Some(imported) = imported else {
        // No similar address is suggested, since the object would then replace that of a sibling.
        let error = format!(
            "{address} matches no resource, so there is no entry to replace. To add an object to the state, use \
             `terraform import`"
        );
        return Ok(vec![Miss::new(address, editor.secrets.mask_keys(&error))]);
    };
    let new = imported_instance(imported, address)?;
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
