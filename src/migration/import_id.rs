//! The formulas that tell the import id of an object from its arguments.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use serde_json::{Map, Value};

use crate::hcl::{EvalError, Expr, Fields, Scope, Source, Vocabulary, wholly_known};

const BUILT_IN: [(&str, &str); 5] = [
    ("aws.hcl", include_str!("../../import_ids/aws.hcl")),
    ("azurerm.hcl", include_str!("../../import_ids/azurerm.hcl")),
    ("google.hcl", include_str!("../../import_ids/google.hcl")),
    ("kubernetes.hcl", include_str!("../../import_ids/kubernetes.hcl")),
    ("others.hcl", include_str!("../../import_ids/others.hcl")),
];

/// An `import_id` block.
pub struct IdFormula {
    pub types: Vec<String>,
    /// The form of the id, for a person.
    pub form: String,
    id: Option<Expr>,
    /// The type and the arguments of the data source that the id needs.
    data: Option<(String, Vec<(String, Expr)>)>,
    pub is_built_in: bool,
}

/// What a formula makes of one object.
#[derive(Debug, PartialEq)]
pub enum Derived {
    Id(String),
    /// The id needs the attributes of the data source of this type, with these arguments.
    Needs(String, Map<String, Value>),
    /// The id needs a value that is not known yet.
    Waits,
    /// The formula gives no id for these values, for this reason.
    Fails(String),
}

impl IdFormula {
    /// The `import_id` blocks of a file.
    pub fn all_in(source: &Source, file: &Fields) -> Result<Vec<Arc<Self>>> {
        file.blocks("import_id", 1)?
            .iter()
            .map(|block| IdFormula::parse(source, block).map(Arc::new))
            .collect()
    }

    fn parse(source: &Source, block: &Fields) -> Result<Self> {
        block.allow(&["also", "form", "id"], &["data"])?;
        let also: Vec<String> = block.optional("also", "a list of types")?.unwrap_or_default();
        let of_data = |data: Fields| -> Result<_> {
            let names = Vec::from_iter(data.entries().map(|(name, _)| name));
            data.allow(&names, &[])?;
            let vocabulary = Vocabulary::new(source, &["self"]);
            let arguments = data.entries().map(|(name, value)| Ok((name.into(), vocabulary.compile(value)?)));
            Ok((data.label().into(), arguments.collect::<Result<_>>()?))
        };
        let data = block.optional_block("data", 1)?.map(of_data).transpose()?;
        let names: &[&str] = if data.is_some() { &["self", "data"] } else { &["self"] };
        let id = block.expression("id", &Vocabulary::new(source, names))?;
        if id.is_none() && data.is_some() {
            return Err(block.missing("id"));
        }
        let types = [block.label().to_owned()].into_iter().chain(also).collect();
        Ok(IdFormula { types, form: block.required("form", "a string")?, id, data, is_built_in: false })
    }

    pub fn built_in() -> Result<&'static [IdFormula]> {
        static ALL: LazyLock<Result<Vec<IdFormula>>> = LazyLock::new(|| {
            let mut all = Vec::new();
            for (name, text) in BUILT_IN {
                let source = Source::new(name, text);
                for block in Fields::of_file(&source, &source.parse()?).blocks("import_id", 1)? {
                    all.push(IdFormula { is_built_in: true, ..IdFormula::parse(&source, &block)? });
                }
            }
            Ok(all)
        });
        ALL.as_deref().map_err(|error| anyhow!("{error:#}"))
    }

    /// The formula for a type. Those of the team come before the built-in ones.
    pub fn of<'f>(type_name: &str, of_team: &'f [Arc<IdFormula>]) -> Result<Option<&'f IdFormula>> {
        let mut all = of_team.iter().map(|formula| &**formula).chain(IdFormula::built_in()?);
        Ok(all.find(|formula| formula.types.iter().any(|known| known == type_name)))
    }

    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// The id of the object with these `values`. `data` is what an earlier answer has asked for.
    pub fn derive(&self, values: &Value, data: Option<&Value>) -> Derived {
        let names = [("self", values), ("data", data.unwrap_or(&Value::Null))];
        let scope = Scope::new(&names);
        let known = |expr: &Expr| {
            let value = expr.eval(&scope).and_then(|value| wholly_known(&value).map(|()| value.into_owned()));
            value.map_err(|error| match error {
                EvalError::Unknown(_) => Derived::Waits,
                error => Derived::Fails(error.to_string()),
            })
        };
        let derive = || {
            if let (Some((type_name, arguments)), None) = (&self.data, data) {
                let all = arguments.iter().map(|(name, expr)| Ok((name.clone(), known(expr)?)));
                let mut all: Map<_, _> = all.collect::<Result<_, _>>()?;
                all.retain(|_, value| !value.is_null());
                // A lookup that has lost all its arguments would match any object.
                if all.is_empty() && !arguments.is_empty() {
                    return Err(Derived::Fails("every argument of its data source is null".into()));
                }
                return Ok(Derived::Needs(type_name.clone(), all));
            }
            Ok(match self.id.as_ref().map(known).transpose()? {
                Some(Value::String(id)) if !id.is_empty() => Derived::Id(id),
                Some(Value::Number(id)) => Derived::Id(id.to_string()),
                _ => Derived::Fails("its `id` is not a text".into()),
            })
        };
        derive().unwrap_or_else(|reason| reason)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde_json::json;

    use super::*;
    use crate::hcl::unknown;

    fn derived(type_name: &str, values: &Value, data: Option<&Value>) -> Derived {
        IdFormula::of(type_name, &[]).unwrap().unwrap().derive(values, data)
    }

    #[test]
    fn a_hundred_types_have_one_formula_each() {
        let all = IdFormula::built_in().unwrap();
        let types = Vec::from_iter(all.iter().flat_map(|formula| &formula.types));
        assert_eq!(types.len(), HashSet::<_>::from_iter(&types).len());
        let of =
            |start: &str| all.iter().filter(|each| each.has_id() && each.types[0].starts_with(start)).count();
        let numbers = ["aws_", "azurerm_", "google_", "kubernetes_"].map(of);
        assert!(
            numbers.iter().sum::<usize>() >= 100 && numbers.iter().all(|number| *number >= 15),
            "{numbers:?}"
        );
    }

    #[test]
    fn no_formula_makes_an_id_of_nothing() {
        for formula in IdFormula::built_in().unwrap() {
            for values in [json!({}), unknown("after apply")] {
                assert!(!matches!(formula.derive(&values, None), Derived::Id(_)), "{}", formula.types[0]);
            }
        }
    }

    #[test]
    fn an_id_waits_for_what_is_not_known() {
        let policy = |role| json!({"role": role, "name": "read"});
        assert_eq!(
            derived("aws_iam_role_policy", &policy("app".into()), None),
            Derived::Id("app:read".into())
        );
        assert_eq!(derived("aws_iam_role_policy", &policy(unknown("after apply")), None), Derived::Waits);

        let group = |vpc| json!({"name": "db", "vpc_id": vpc});
        let arguments = group("vpc-1".into()).as_object().unwrap().clone();
        let needs = derived("aws_security_group", &group("vpc-1".into()), None);
        assert_eq!(needs, Derived::Needs("aws_security_group".into(), arguments));
        let found = derived("aws_security_group", &group("vpc-1".into()), Some(&json!({"id": "sg-1"})));
        assert_eq!(found, Derived::Id("sg-1".into()));
        assert_eq!(derived("aws_security_group", &group(unknown("after apply")), None), Derived::Waits);
    }
}
