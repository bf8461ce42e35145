//! Writing a planned value into the state, so that an imported resource is not replaced.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{InstanceDraft, absence, resolve};
use crate::hcl::wholly_known;
use crate::json::{Path, Step, equal};
use crate::state::dynamic::{is_scalar, type_of};
use crate::state::{Edit, EditAction};

pub const NEXT: &str = "This tells Terraform that the change is already real, and nothing will make it so. \
                        Go on only if the real object has this value. Then run `terraform plan`.";

pub fn edits(draft: &mut InstanceDraft, named: &[Path], warnings: &mut Vec<String>) -> Result<Vec<Edit>> {
    if draft.instance.resource.is_data {
        return Ok(Vec::new());
    }
    let change = draft.evidence.change().context("the plan leaves it out")?;
    ensure!(!change.after.is_null(), "the plan destroys or forgets it, so there is no value to adopt");
    ensure!(!change.before.is_null(), "the plan creates it anew, as its refresh did not find it");
    let paths = if named.is_empty() { change.replace_paths() } else { named.to_vec() };
    ensure!(
        !paths.is_empty() || !change.replaces(),
        "the plan replaces it, and gives no attribute as the cause. Name the paths, unless it is tainted"
    );
    let mut edits = Vec::new();
    for path in paths {
        let (stored, planned) = (&draft.object.attributes, draft.evidence.planned());
        let path = resolve(&path, planned);
        if path.get(&change.before).is_none()
            && wholly_known(&draft.evidence.planned_at(&path)).is_ok()
            && let Some(absence) = absence(draft, &path, planned)
        {
            bail!("the plan {absence}");
        }
        let path = widened(path, [stored, planned]);
        let shown = draft.redactor().path(&path);
        let new = draft.evidence.planned_at(&path);
        ensure!(wholly_known(&new).is_ok(), "{shown} is known only after the apply, so it cannot be adopted");
        check_positions(draft, &path, &change.before)?;
        let mut for_path = match (path.get(stored), path.get(planned)) {
            (Some(_), None) => vec![Edit { path: path.clone(), action: EditAction::Remove }],
            (None, _) if new.is_null() => Vec::new(),
            _ => draft.setting(&path, &new),
        };
        let whole = with_type(draft, &path, &new).with_context(|| format!("{shown} cannot be adopted"))?;
        if let Some(whole) = whole {
            if for_path.is_empty() {
                warnings.push(format!(
                    "{shown} keeps its value, and gets the type that the configuration gives it"
                ));
                for_path.push(Edit { path: path.clone(), action: EditAction::Set(new.clone()) });
            }
            draft.retyped.push(whole);
        }
        ensure!(
            !(for_path.is_empty()
                && change.replace_paths().contains(&path)
                && path.get(&change.before) == Some(&new)),
            "the plan replaces it because of {shown}, although the state has the planned value. The two may \
             differ in type, which a plan does not show. {TELL_THE_TYPE}"
        );
        if for_path.is_empty() && change.replace_paths().contains(&path) {
            warnings.push(format!(
                "the state has the planned value of {shown} already. If a new plan still replaces the object, the \
                 provider reads another value, and no edit of the state helps"
            ));
        }
        edits.extend(for_path);
    }
    Ok(edits)
}

/// The text of the instance with the edits, and with the sensitive marks that the plan gives their values.
pub fn text_after(draft: &InstanceDraft, edits: &[Edit]) -> Result<String> {
    Ok(draft.marked(draft.edited(edits)?, &draft.planned_marks(edits))?.text)
}

const TELL_THE_TYPE: &str = "The configuration tells the type if the argument is a literal, a variable with \
                             a type, or a call of `tolist`, `toset` or `tomap`; name the working directory, \
                             or give --config-dir. `set --json --verify` can try a value under the stored \
                             type";

/// The edit that gives the dynamic value at `path` another type with the value `new`, if it needs one.
///
/// Terraform replaces a resource over a type alone, and plan JSON has no types.
fn with_type(draft: &InstanceDraft, path: &Path, new: &Value) -> Result<Option<Edit>> {
    let InstanceDraft { object, evidence, .. } = draft;
    let untyped = Value::from("dynamic");
    let (root, old) = match object.dynamic_around(path) {
        Some(stored) => stored,
        None if evidence.is_dynamic(path) && !object.is_flat() => (path.clone(), &untyped),
        None => return Ok(None),
    };
    // The stored type proves nothing, since the argument may have been rewritten.
    let kind = evidence
        .configured_type(path, new)
        .or_else(|| is_scalar(new).then(|| type_of(new)))
        .with_context(|| {
            format!(
                "it is stored with its type, and a plan does not tell a list from a set, or a map from an \
                 object. {TELL_THE_TYPE}"
            )
        })?;
    // Within a dynamic value, the edits keep its type true by themselves.
    let is_needed = root == *path && kind != *old;
    Ok(is_needed.then(|| Edit { path: root, action: EditAction::SetTyped(new.clone(), kind) }))
}

/// Says so if the edits leave a cause of the replacement.
pub fn warning(draft: &InstanceDraft, edits: &[Edit]) -> Option<String> {
    let (redactor, mut causes) = (draft.redactor(), draft.evidence.change()?.replace_paths());
    causes.retain(|cause| !edits.iter().any(|edit| edit.path.overlaps(cause)));
    let causes = Vec::from_iter(causes.iter().map(|cause| redactor.path(cause).to_string()));
    (!causes.is_empty()).then(|| {
        format!("The plan also replaces it because of {}, which this leaves as it is.", causes.join(", "))
    })
}

/// A block or an element that one side lacks is adopted with what holds it.
fn widened(mut path: Path, sides: [&Value; 2]) -> Path {
    let has_place = |path: &Path, root: &Value| match path.0.last() {
        Some(Step::Index(_)) => path.get(root).is_some(),
        _ => path.parent().get(root).is_some_and(Value::is_object),
    };
    while path.0.len() > 1 && !sides.iter().all(|root| has_place(&path, root)) {
        path = path.parent();
    }
    path
}

/// The plan's lists are refreshed, and its sets have an order of their own.
fn check_positions(draft: &InstanceDraft, path: &Path, refreshed: &Value) -> Result<()> {
    let object = &draft.object;
    for length in 1..path.0.len() {
        let (list, element) = (Path(path.0[..length].to_vec()), Path(path.0[..=length].to_vec()));
        if list.get(&object.attributes).and_then(Value::as_array).is_none_or(|items| items.len() < 2) {
            continue;
        }
        let ours = element.get(&object.attributes).unwrap_or(&Value::Null);
        let is_ours = |root| element.get(root).is_some_and(|theirs| equal(theirs, ours, object.is_flat()));
        ensure!(
            is_ours(refreshed) || is_ours(draft.evidence.planned()),
            "the plan's {list} is not the state's, so a position in it may mean another element; adopt \
             {list} as a whole"
        );
    }
    Ok(())
}
