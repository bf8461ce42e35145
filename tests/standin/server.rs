//! The file that stands in for an API: `{TYPE: {KEY: ATTRIBUTES}}`.

use std::fs::{self, File};

use serde_json::{Map, Value, json};

/// Reads or changes the objects of one type, under a lock, since Terraform makes calls in parallel.
pub fn with_objects<T>(kind: &str, visit: impl FnOnce(&mut Map<String, Value>) -> T) -> T {
    let path = std::env::var_os("STANDIN_SERVER").expect("STANDIN_SERVER names the server's file");
    let file = File::open(&path).unwrap();
    file.lock().unwrap();
    let mut all: Value = serde_json::from_reader(&file).unwrap();
    let before = all[kind].as_object().cloned().unwrap_or_default();
    let mut objects = before.clone();
    let result = visit(&mut objects);
    if objects != before {
        all[kind] = json!(objects);
        fs::write(path, format!("{all:#}\n")).unwrap();
    }
    result
}
