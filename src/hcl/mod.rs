//! HCL: source files with positions, expressions, and the fields of this program's own formats.

mod expr;
mod fields;
mod size;
mod source;

pub use expr::{
    EvalError, Evaluated, Expr, Host, Pattern, Scope, Vocabulary, opaque, unknown, wholly_known, why_unknown,
};
pub use fields::{Fields, assignments};
pub use size::MOST_TOKENS;
pub use source::{Position, Source};
