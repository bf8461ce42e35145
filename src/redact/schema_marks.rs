//! What the providers' schemas call sensitive.
//!
//! A schema that a run knows of holds for every state and every copy that the run reads. So the schemas are kept here,
//! for the whole process, where no command has to pass them on and none can forget to.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};

use crate::json::Path;

/// Schemas, as far as they tell secrets. A type's name stands for the resources and data sources of every provider.
pub trait SchemaMarks: Send + Sync {
    /// The attributes of a type that are sensitive, or have a sensitive part.
    fn attributes_with_secrets(&self, type_name: &str) -> Vec<String>;

    /// Whether the schema marks exactly this path.
    fn is_sensitive(&self, type_name: &str, path: &Path) -> bool;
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

/// The schemas' marks for one resource type.
#[derive(Default)]
pub(super) struct TypeMarks {
    type_name: String,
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
        for schema in schemas.iter() {
            let attributes = schema.attributes_with_secrets(type_name);
            if !attributes.is_empty() {
                marks.attributes.extend(attributes);
                marks.schemas.push(schema.clone());
            }
        }
        by_type.entry(type_name.into()).or_insert(marks.into()).clone()
    }

    pub fn is_sensitive(&self, path: &Path) -> bool {
        self.schemas.iter().any(|schema| schema.is_sensitive(&self.type_name, path))
    }
}
