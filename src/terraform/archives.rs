//! Putting back the archives that a run in the private copy writes at an absolute path, which leads out of the copy.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

const TYPE: &str = "archive_file";

/// The absolute paths at which the `archive_file` data sources of a directory are known to write.
#[derive(Default)]
pub struct Archives(RefCell<BTreeSet<PathBuf>>);

impl Archives {
    /// Notes the archives that the JSON of a state or of a plan names.
    pub fn learn(&self, json: &[u8]) {
        if memchr::memmem::find(json, TYPE.as_bytes()).is_some()
            && let Ok(value) = serde_json::from_slice(json)
        {
            collect(&value, false, &mut self.0.borrow_mut());
        }
    }

    /// Runs `work`, and then puts back each archive that it wrote. They are kept in `scratch` meanwhile.
    pub fn kept_during<T>(&self, scratch: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        let mut kept = Vec::new();
        for path in self.0.borrow().iter().filter(|path| path.is_file() || !path.exists()) {
            let (saved, before) = (scratch.join(format!("archive-{}", kept.len())), modified(path));
            if before.is_some() {
                fs::copy(path, &saved)
                    .with_context(|| format!("cannot keep a copy of {}", path.display()))?;
            }
            kept.push((path.clone(), saved, before));
        }
        let result = work();
        for (path, saved, before) in kept {
            if modified(&path) != before {
                let undone =
                    if before.is_some() { fs::copy(&saved, &path).map(drop) } else { fs::remove_file(&path) };
                undone.with_context(|| format!("cannot undo what a plan wrote to {}", path.display()))?;
            }
            _ = fs::remove_file(saved);
        }
        result
    }
}

fn collect(value: &Value, is_in_archive: bool, paths: &mut BTreeSet<PathBuf>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, is_in_archive, paths)),
        Value::Object(members) => {
            let is_in_archive = is_in_archive || (value["type"] == TYPE && value["mode"] == "data");
            let path = value["output_path"].as_str().map(PathBuf::from);
            paths.extend(path.filter(|path| is_in_archive && path.is_absolute()));
            members.values().for_each(|member| collect(member, is_in_archive, paths));
        }
        _ => {}
    }
}
