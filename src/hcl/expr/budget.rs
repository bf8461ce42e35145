//! The bound on the work and the memory of one evaluation.

use std::cell::Cell;

use serde_json::Value;

use crate::json::convert::StaticError;

/// The most bytes that one evaluation may build. Each step counts as a small value.
const MOST: usize = 512 << 20;
/// The bytes that a value takes in memory beside its text.
const VALUE: usize = 128;

/// The deepest nesting of an expression. Each level is on the stack.
const DEEPEST: usize = 300;

pub const EXCEEDED: StaticError = "the expression passes the limit of 512 MiB for all that it computes";

/// The bytes and the depth that one evaluation has used.
#[derive(Default)]
pub struct Budget {
    bytes: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    pub fn spend(&self, bytes: usize) -> Result<(), StaticError> {
        self.bytes.update(|spent| spent.saturating_add(bytes).saturating_add(VALUE));
        check(self.bytes.get())
    }

    /// Pays for one step, and runs it one level deeper.
    pub fn step<T>(&self, run: impl FnOnce() -> T) -> Result<T, StaticError> {
        self.spend(0)?;
        if self.depth.get() == DEEPEST {
            return Err(
                "the expression, with the locals that it uses, is nested deeper than the limit of 300 levels",
            );
        }
        self.depth.update(|depth| depth + 1);
        let result = run();
        self.depth.update(|depth| depth - 1);
        Ok(result)
    }
}

/// Fails if a result of this size is too large. A function asks before it builds one far larger than its arguments.
pub fn check(bytes: usize) -> Result<(), StaticError> {
    if bytes > MOST { Err(EXCEEDED) } else { Ok(()) }
}

/// Fails if a result of this many values is too large.
pub fn check_count(values: usize) -> Result<(), StaticError> {
    check(values.saturating_mul(VALUE))
}

/// About how many bytes a value takes in memory.
pub fn size_of(value: &Value) -> usize {
    VALUE
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size_of).sum(),
            Value::Object(map) => map.iter().map(|(key, item)| key.len() + size_of(item)).sum(),
            _ => 0,
        }
}
