//! What the providers' schemas call sensitive.
//!
//! A schema that a run knows of holds for every state and every copy that the run reads. So the schemas are kept here,
//! for the whole process, where no command has to pass them on and none can forget to.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use super::built_in_marks;
use crate::json::{Path, Step};

/// Schemas, as far as they tell secrets. A type's name stands for the resources and data sources of every provider.
pub trait SchemaMarks: Send + Sync {
    /// The attributes of a type that are sensitive, or have a sensitive part. `None` if the type is not known here.
    fn attributes_with_secrets(&self, type_name: &str) -> Option<Vec<String>>;

    /// Whether the schema marks exactly this path.
    fn is_sensitive(&self, type_name: &str, path: &Path) -> bool;
}

/// The table of the widely used providers.
struct BuiltInMarks;

impl SchemaMarks for BuiltInMarks {
    fn attributes_with_secrets(&self, type_name: &str) -> Option<Vec<String>> {
        built_in_marks::attributes_with_secrets(type_name)
    }

    fn is_sensitive(&self, type_name: &str, path: &Path) -> bool {
        built_in_marks::is_sensitive(type_name, path)
    }
}

/// A function that reads schemas.
type Loader = Box<dyn FnOnce() -> Vec<Arc<dyn SchemaMarks>> + Send>;

/// The schemas of this run.
#[derive(Default)]
struct Known {
    unread: Vec<Loader>,
    schemas: Vec<Arc<dyn SchemaMarks>>,
    by_type: HashMap<String, Arc<TypeMarks>>,
}

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

/// Has the rest of the run mask what these schemas mark. `load` is called when a value is first to be masked.
pub fn mask_by_schemas(load: impl FnOnce() -> Vec<Arc<dyn SchemaMarks>> + Send + 'static) {
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.unread.push(Box::new(load));
    known.by_type.clear();
}

/// The types of which a text has been hidden because nothing can tell whether it is a secret.
static WITH_HIDDEN_TEXTS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(super) fn note_hidden_text(type_name: &str) {
    WITH_HIDDEN_TEXTS.lock().unwrap_or_else(PoisonError::into_inner).insert(type_name.into());
}

/// The types of which a text has been hidden since the last call, because nothing can tell whether it is a secret.
pub fn take_types_with_hidden_texts() -> BTreeSet<String> {
    std::mem::take(&mut WITH_HIDDEN_TEXTS.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The schemas' marks for one resource type.
#[derive(Default)]
pub(super) struct TypeMarks {
    type_name: String,
    /// Whether any schema has the type.
    pub is_known: bool,
    /// The attributes that are sensitive, or have a sensitive part.
    pub attributes: HashSet<String>,
    schemas: Vec<Arc<dyn SchemaMarks>>,
}

impl TypeMarks {
    pub fn of(type_name: &str) -> Arc<Self> {
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let Known { unread, schemas, by_type } = &mut *known;
        if let Some(marks) = by_type.get(type_name) {
            return marks.clone();
        }
        schemas.extend(unread.drain(..).flat_map(|load| load()));
        let mut marks = TypeMarks { type_name: type_name.into(), ..TypeMarks::default() };
        let built_in: Arc<dyn SchemaMarks> = Arc::new(BuiltInMarks);
        for schema in schemas.iter().chain([&built_in]) {
            let Some(attributes) = schema.attributes_with_secrets(type_name) else { continue };
            marks.is_known = true;
            if !attributes.is_empty() {
                marks.attributes.extend(attributes);
                marks.schemas.push(schema.clone());
            }
        }
        by_type.entry(type_name.into()).or_insert(marks.into()).clone()
    }

    pub fn is_sensitive(&self, path: &Path) -> bool {
        matches!(path.0.first(), Some(Step::Key(attribute)) if self.attributes.contains(attribute))
            && self.schemas.iter().any(|schema| schema.is_sensitive(&self.type_name, path))
    }
}
