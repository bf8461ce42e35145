//! The static paths of `at`, such as `pool[*].settings["a.b"]`.

use anyhow::Result;
use hcl_edit::expr::{Expression, TraversalOperator};
use serde_json::Value;

use crate::hcl::Source;
use crate::json::{FIELDS, Path, Step, items_with_steps};

/// A path with wildcards. `None` stands for `[*]`: every element of a list, or every value of a map.
#[derive(Default)]
pub struct Pattern(Vec<Option<Step>>);

impl Pattern {
    /// Reads one path, or a list of them.
    pub fn compile_all(source: &Source, expression: &Expression) -> Result<Vec<Pattern>> {
        match expression.as_array() {
            Some(paths) if paths.is_empty() => {
                Err(source.at(expression).error("at least one path is needed"))
            }
            Some(paths) => paths.iter().map(|path| Pattern::compile(source, path)).collect(),
            None => Ok(vec![Pattern::compile(source, expression)?]),
        }
    }

    fn compile(source: &Source, expression: &Expression) -> Result<Pattern> {
        let not_static =
            || source.at(expression).error("expected a static path without quotes, such as pool[*].name");
        let (root, operators) = match expression {
            Expression::Traversal(traversal) => (&traversal.expr, &traversal.operators[..]),
            root => (root, &[][..]),
        };
        let position = |index: Option<u64>| index.and_then(|index| index.try_into().ok()).map(Step::Index);
        let mut steps = vec![Some(root.as_variable().ok_or_else(not_static)?.as_str().into())];
        for operator in operators {
            let step = match operator.value() {
                TraversalOperator::FullSplat(_) | TraversalOperator::AttrSplat(_) => {
                    steps.push(None);
                    continue;
                }
                TraversalOperator::GetAttr(name) => Some(name.as_str().into()),
                TraversalOperator::LegacyIndex(index) => position(Some(**index)),
                TraversalOperator::Index(Expression::Number(index)) => position(index.as_u64()),
                TraversalOperator::Index(key) => key.as_str().map(Step::from),
            };
            steps.push(Some(step.ok_or_else(not_static)?));
        }
        Ok(Pattern(steps))
    }

    /// The same path, starting among the fields beside the attributes.
    pub fn among_fields(self) -> Self {
        Pattern([Some(FIELDS.into())].into_iter().chain(self.0).collect())
    }

    /// The steps before the first `[*]`, and whether they are the whole path.
    pub fn start(&self) -> (Path, bool) {
        (Path(self.0.iter().map_while(Clone::clone).collect()), self.0.iter().all(Option::is_some))
    }

    /// The paths in `root` that match. With `allow_missing`, the last key may be absent from its block.
    pub fn locate(&self, root: &Value, allow_missing: bool) -> Vec<Path> {
        let mut found = vec![(Path::default(), root)];
        for (depth, step) in self.0.iter().enumerate() {
            let may_be_absent = allow_missing && depth + 1 == self.0.len();
            let mut below = Vec::new();
            for (path, value) in found {
                match (step, value) {
                    (Some(step @ Step::Key(_)), Value::Object(_)) if may_be_absent => {
                        below.push((path.child(step.clone()), &Value::Null));
                    }
                    (Some(step), _) => {
                        below.extend(step.get(value).map(|child| (path.child(step.clone()), child)))
                    }
                    (None, _) => {
                        below.extend(items_with_steps(value).map(|(step, item)| (path.child(step), item)))
                    }
                }
            }
            found = below;
        }
        found.into_iter().map(|(path, _)| path).collect()
    }
}
