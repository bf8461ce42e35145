//! The types of what Terraform's functions give. The values come from the one evaluator, where that has the function.

use hcl_edit::expr::Expression;
use serde_json::{Value, json};

use super::typed::{Evaluated, Fails, Typed};
use crate::base::pattern;
use crate::hcl::{EvalError, Scope, Source, Vocabulary};
use crate::json::convert::to_index;
use crate::json::to_text;
use crate::state::dynamic::is_scalar;

/// The name that stands for the operand at this position.
pub fn operand(position: usize) -> String {
    format!("a{position}")
}

/// The value of an expression in which [`operand`] names each of `operands`. Only a scalar gets a type.
pub fn computed(source: &Source, expression: &Expression, operands: &[Typed]) -> Evaluated {
    if let Some(open) = operands.iter().find_map(Typed::first_unknown) {
        return Ok(open);
    }
    let names = Vec::from_iter((0..operands.len()).map(operand));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let Ok(compiled) = Vocabulary::new(source, &names).compile(expression) else {
        let what = expression
            .as_func_call()
            .map_or("an expression".into(), |call| format!("the function `{}`", call.name.name.as_str()));
        return Ok(Typed::unknown(format!("only Terraform can work out {what} in it")));
    };
    let scope = Vec::from_iter(names.into_iter().zip(operands.iter().map(|each| &each.value)));
    match compiled.eval(&Scope::new(&scope)) {
        Ok(value) => Ok(Typed::new(value.into_owned(), Value::Null)),
        Err(EvalError::Failed(_)) => Err(Fails),
        Err(error) => Ok(Typed::unknown(error.to_string())),
    }
}

/// The result of a function. `try` and `can` are no such functions, since their arguments may fail.
pub fn call(name: &str, arguments: &[Typed]) -> Evaluated {
    if let Some(open) = arguments.iter().find(|argument| argument.is_unknown()) {
        return Ok(open.clone());
    }
    let plain = || {
        let source = Source::new(
            "",
            &format!("{name}({})", Vec::from_iter((0..arguments.len()).map(operand)).join(",")),
        );
        computed(&source, &hcl_edit::parser::parse_expr(&source.text).map_err(|_| Fails)?, arguments)
    };
    let typed =
        |result: Typed, kind| if result.is_unknown() { result } else { Typed::new(result.value, kind) };
    Ok(match (name, arguments) {
        ("sensitive" | "nonsensitive", [only]) => only.clone(),
        ("tolist" | "toset" | "tomap", [only]) => only.collected_as(&name[2..]),
        ("length", [only]) if !is_scalar(&only.value) => Typed::literal(only.entries()?.len()),
        ("upper" | "lower" | "length", [text])
            if text.value.as_str().is_some_and(|text| !text.is_ascii()) =>
        {
            Typed::unknown(format!("only Terraform can work out `{name}` of a text that is not ASCII"))
        }
        ("element", [list, index]) if let Ok(index) = to_index(&index.value) => {
            let length = list.value.as_array().map_or(0, Vec::len);
            list.part(&Typed::literal(index.checked_rem(length).ok_or(Fails)?))?
        }
        ("one", [list]) => match &list.elements()?[..] {
            [] if list.shape() == "tuple" => Typed::literal(Value::Null),
            [] => Typed::new(Value::Null, list.kind[1].clone()),
            [only] => only.clone(),
            _ => return Err(Fails),
        },
        ("lookup", [map, key, default]) if map.value.is_object() => map.part(key).unwrap_or_else(|Fails| {
            if map.shape() == "map" { default.converted_to(&map.kind[1]) } else { default.clone() }
        }),
        ("coalescelist", lists) => {
            let is_filled = |list: &&Typed| list.value.as_array().is_some_and(|items| !items.is_empty());
            lists.iter().find(is_filled).ok_or(Fails)?.clone()
        }
        ("keys", [map]) => {
            like(map, "list", &json!("string"), Typed::tuple(map.entries()?.into_iter().map(|(key, _)| key)))
        }
        ("values", [map]) => like(map, "list", &map.kind[1], Typed::tuple(map.elements()?)),
        ("zipmap", [keys, values]) if keys.first_unknown().is_none() => {
            let name = |key: Typed| Ok(to_text(&key.value).map_err(|_| Fails)?.into_owned());
            let (names, all) =
                (keys.elements()?.into_iter().map(name).collect::<Result<Vec<_>, _>>()?, values.elements()?);
            if names.len() != all.len() {
                return Err(Fails);
            }
            like(values, "map", &values.kind[1], Typed::object(names.into_iter().zip(all)))
        }
        ("concat", lists) => {
            let elements = lists.iter().map(Typed::elements).collect::<Result<Vec<_>, _>>()?;
            combined(lists, "tuple", Typed::tuple(elements.concat()))
        }
        ("merge", maps) if maps.iter().all(|map| map.value.is_object()) => {
            let entries = maps.iter().map(Typed::entries).collect::<Result<Vec<_>, _>>()?.concat();
            let named = |(key, item): (Typed, Typed)| (key.value.as_str().unwrap_or_default().into(), item);
            combined(maps, "object", Typed::object(entries.into_iter().map(named)))
        }
        ("flatten", [list]) => list.first_unknown().map_or_else(|| flat(list).map(Typed::tuple), Ok)?,
        ("format", [template, rest @ ..]) => formatted(template, rest)
            .unwrap_or_else(|| Typed::unknown("only Terraform can work out that use of `format`")),
        ("compact" | "split" | "sort", _) => typed(plain()?, json!(["list", "string"])),
        ("distinct", [list]) => match list.collected_as("list") {
            open if open.is_unknown() => open,
            list => typed(plain()?, list.kind),
        },
        ("jsondecode", _) => match plain()? {
            open if open.is_unknown() => open,
            decoded => Typed::literal(decoded.value),
        },
        // Terraform would convert the result to the type that all arguments can take.
        ("coalesce", _) if mixes_types(arguments) => Typed::unknown("`coalesce` converts its arguments"),
        _ => plain()?,
    })
}

fn mixes_types(arguments: &[Typed]) -> bool {
    let given = Vec::from_iter(arguments.iter().filter(|argument| argument.kind != "dynamic"));
    given.windows(2).any(|pair| pair[0].kind != pair[1].kind)
}

/// `result`, which is a tuple or an object. It is a collection of this shape instead, if `source` is a collection.
fn like(source: &Typed, shape: &str, element: &Value, result: Typed) -> Typed {
    match source.shape() {
        "tuple" | "object" => result,
        "" => Typed { kind: Value::Null, ..result },
        _ => Typed { kind: json!([shape, element]), ..result },
    }
}

/// `result`, which joins `parts`. It keeps their type if they are collections of one type, and is `loose` otherwise.
fn combined(parts: &[Typed], loose: &str, result: Typed) -> Typed {
    let is_shared = parts.windows(2).all(|pair| pair[0].kind == pair[1].kind);
    match parts.first() {
        _ if parts.iter().any(|part| part.shape() == loose) => result,
        Some(first) if is_shared => Typed { kind: first.kind.clone(), ..result },
        _ => Typed::unknown("only Terraform can join collections of those types"),
    }
}

fn flat(list: &Typed) -> Result<Vec<Typed>, Fails> {
    let inner = |item: Typed| if item.value.is_array() { flat(&item) } else { Ok(vec![item]) };
    Ok(list.elements()?.into_iter().map(inner).collect::<Result<Vec<_>, _>>()?.concat())
}

/// The result of `format`, if it has only the verbs `%s`, `%d` and `%%`.
fn formatted(template: &Typed, arguments: &[Typed]) -> Option<Typed> {
    let (template, mut arguments, mut text, mut end) =
        (template.value.as_str()?, arguments.iter(), String::new(), 0);
    for verb in pattern("(?s)%.?").find_iter(template) {
        text += &template[end..verb.start()];
        end = verb.end();
        match verb.as_str() {
            "%%" => text.push('%'),
            "%s" => text += &to_text(&arguments.next()?.value).ok()?,
            "%d" => text += &arguments.next()?.value.as_i64()?.to_string(),
            _ => return None,
        }
    }
    arguments.next().is_none().then(|| Typed::literal(text + &template[end..]))
}
