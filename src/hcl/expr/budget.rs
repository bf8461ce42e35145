//! The bound on the work and the memory of one evaluation.

use std::cell::Cell;

use serde_json::Value;

use crate::json::convert::Problem;

/// In bytes, for all that an evaluation builds. Each step counts as a small value.
const MOST: usize = 512 << 20;
/// What a value takes in memory beside its text.
const VALUE: usize = 128;

/// Each level is on the stack.
const DEEPEST: usize = 300;

pub const EXCEEDED: Problem = "the expression passes the limit of 512 MiB for all that it computes";

/// What one evaluation has spent.
#[derive(Default)]
pub struct Budget {
    bytes: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    pub fn spend(&self, bytes: usize) -> Result<(), Problem> {
        self.bytes.update(|spent| spent.saturating_add(bytes).saturating_add(VALUE));
        check(self.bytes.get())
    }

    /// Pays for one step, and runs it one level deeper.
    pub fn step<T>(&self, run: impl FnOnce() -> T) -> Result<T, Problem> {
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

/// For a function, before it builds a result that may be far larger than its arguments.
pub fn check(bytes: usize) -> Result<(), Problem> {
    if bytes > MOST { Err(EXCEEDED) } else { Ok(()) }
}

/// The same for a result of this many values.
pub fn check_count(values: usize) -> Result<(), Problem> {
    check(values.saturating_mul(VALUE))
}

/// About what a value takes in memory.
pub fn size_of(value: &Value) -> usize {
    VALUE
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size_of).sum(),
            Value::Object(map) => map.iter().map(|(key, item)| key.len() + size_of(item)).sum(),
            _ => 0,
        }
}
