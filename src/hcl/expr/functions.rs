//! The functions of the migration language. One with a Terraform name behaves as Terraform's does.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde_json::{Map, Value};
use sha1::{Digest, Sha1};

use super::budget;
use crate::base::{Constraint, parse_version};
use crate::json::convert;
use crate::json::convert::{StaticError, decimal, equal_if, list, map, sorted, to_bool, to_index, to_text};

/// The result of a function.
type Outcome = Result<Value, StaticError>;

/// A function that expressions can call.
pub struct Function {
    pub name: &'static str,
    pub arity: RangeInclusive<usize>,
    body: fn(&Arguments) -> Outcome,
}

/// The values with which a function is called.
struct Arguments<'a> {
    values: &'a [&'a Value],
    is_untyped: &'a dyn Fn() -> bool,
}

impl Function {
    pub fn call(&self, values: &[&Value], is_untyped: &dyn Fn() -> bool) -> Outcome {
        if !self.arity.contains(&values.len()) {
            return Err("wrong number of arguments");
        }
        (self.body)(&Arguments { values, is_untyped })
    }
}

impl Arguments<'_> {
    fn text(&self, position: usize) -> Result<Cow<'_, str>, StaticError> {
        to_text(self.values[position])
    }

    fn list(&self, position: usize) -> Result<&Vec<Value>, StaticError> {
        list(self.values[position])
    }

    fn texts(&self, position: usize) -> Result<Vec<Cow<'_, str>>, StaticError> {
        self.list(position)?.iter().map(to_text).collect()
    }

    fn bools(&self) -> Result<Vec<bool>, StaticError> {
        self.list(0)?.iter().map(|item| if item.is_null() { Ok(false) } else { to_bool(item) }).collect()
    }

    fn numbers(&self) -> Result<Vec<bigdecimal::BigDecimal>, StaticError> {
        self.values.iter().copied().map(decimal).collect()
    }

    fn time(&self, position: usize) -> Result<Timestamp, StaticError> {
        self.text(position)?.parse().map_err(|_| "a time in RFC 3339 form is required")
    }

    fn duration(&self, position: usize) -> Result<SignedDuration, StaticError> {
        self.text(position)?.parse().map_err(|_| "a duration such as \"-24h\" is required")
    }

    fn regex(&self, position: usize) -> Result<Rc<Regex>, StaticError> {
        /// The size of the cache. It has a bound, since a pattern may be computed from each instance's values.
        const MOST_KEPT: usize = 64;
        thread_local!(static COMPILED: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
        let pattern = self.text(position)?;
        COMPILED.with_borrow_mut(|compiled| {
            if !compiled.contains_key(&*pattern) {
                let regex = Regex::new(&pattern).map_err(|_| "the regular expression is not valid")?;
                if compiled.len() == MOST_KEPT {
                    compiled.clear();
                }
                compiled.insert(pattern.to_string(), regex.into());
            }
            Ok(compiled[&*pattern].clone())
        })
    }

    fn convert(&self, conversion: fn(&Value) -> Outcome) -> Outcome {
        if self.values[0].is_null() { Ok(Value::Null) } else { conversion(self.values[0]) }
    }
}

const fn function(
    name: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&Arguments) -> Outcome,
) -> Function {
    Function { name, arity, body }
}

const MANY: usize = usize::MAX;

pub static FUNCTIONS: &[Function] = &[
    function("abs", 1..=1, |a| convert::from_decimal(&decimal(a.values[0])?.abs())),
    function("alltrue", 1..=1, |a| Ok((!a.bools()?.contains(&false)).into())),
    function("anytrue", 1..=1, |a| Ok(a.bools()?.contains(&true).into())),
    function("coalesce", 1..=MANY, |a| {
        let first = a.values.iter().copied().find(|value| is_filled(value));
        first.cloned().ok_or("every argument is null or empty")
    }),
    function("compact", 1..=1, |a| a.list(0)?.iter().filter(|item| is_filled(item)).map(to_text).collect()),
    function("concat", 1..=MANY, |a| {
        let lists = a.values.iter().map(|value| list(value).cloned()).collect::<Result<Vec<_>, _>>()?;
        Ok(lists.concat().into())
    }),
    function("contains", 2..=2, |a| {
        Ok(a.list(0)?.iter().any(|item| equal_if(item, a.values[1], a.is_untyped)).into())
    }),
    function("distinct", 1..=1, distinct),
    function("element", 2..=2, |a| {
        let items = a.list(0)?;
        Ok(items[to_index(a.values[1])?.checked_rem(items.len()).ok_or("the list is empty")?].clone())
    }),
    function("endswith", 2..=2, |a| Ok(a.text(0)?.ends_with(&*a.text(1)?).into())),
    function("flatten", 1..=1, |a| Ok(flatten(a.list(0)?).into())),
    function("join", 2..=2, |a| {
        budget::check(a.list(1)?.len().saturating_mul(a.text(0)?.len()))?;
        Ok(a.texts(1)?.join(&*a.text(0)?).into())
    }),
    function("jsondecode", 1..=1, |a| {
        budget::check_count(crate::json::count_items(&a.text(0)?))?;
        serde_json::from_str(&a.text(0)?).map_err(|_| "the text is not valid JSON")
    }),
    function("jsonencode", 1..=1, |a| {
        let mut value = a.values[0].clone();
        value.sort_all_objects();
        Ok(crate::json::go_escapes(&value.to_string()).into())
    }),
    function("keys", 1..=1, |a| {
        Ok(sorted(map(a.values[0])?).into_iter().map(|(key, _)| key.clone()).collect())
    }),
    function("length", 1..=1, |a| match a.values[0] {
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(members) => Ok(members.len().into()),
        Value::String(text) => Ok(text.chars().count().into()),
        _ => Err("a list, map or string is required"),
    }),
    function("lookup", 2..=3, |a| {
        let found = map(a.values[0])?.get(&*a.text(1)?);
        found.or(a.values.get(2).copied()).cloned().ok_or("the map has no such key")
    }),
    function("lower", 1..=1, |a| Ok(a.text(0)?.to_lowercase().into())),
    function("max", 1..=MANY, |a| convert::from_decimal(&a.numbers()?.into_iter().max().unwrap_or_default())),
    function("merge", 0..=MANY, |a| {
        let maps = a.values.iter().filter(|value| !value.is_null()).map(|value| map(value).cloned());
        Ok(maps.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }),
    function("min", 1..=MANY, |a| convert::from_decimal(&a.numbers()?.into_iter().min().unwrap_or_default())),
    function("nanoseconds", 1..=1, |a| convert::number_literal(&a.duration(0)?.as_nanos().to_string())),
    function("one", 1..=1, |a| match &a.list(0)?[..] {
        [] => Ok(Value::Null),
        [only] => Ok(only.clone()),
        _ => Err("the list has more than one element"),
    }),
    function("regex", 2..=2, |a| {
        let (regex, text) = (a.regex(0)?, a.text(1)?);
        Ok(captured(&regex, &regex.captures(&text).ok_or("the pattern does not match")?))
    }),
    function("regexall", 2..=2, |a| {
        let (regex, text) = (a.regex(0)?, a.text(1)?);
        let copies = regex.captures_len();
        let count = regex.find_iter(&text).count();
        budget::check_count(count.saturating_mul(copies))?;
        budget::check(text.len().saturating_mul(copies))?;
        if count == 0 {
            return Ok(Value::Array(Vec::new()));
        }
        Ok(regex.captures_iter(&text).map(|captures| captured(&regex, &captures)).collect())
    }),
    function("replace", 3..=3, |a| {
        // Terraform takes "/a/" for a regular expression, and in an id it is meant as text. Neither is guessed.
        if a.text(1)?.strip_prefix('/').is_some_and(|rest| rest.ends_with('/')) {
            return Err("a pattern between slashes is ambiguous; use `replace_text` or `replace_regex`");
        }
        replace_text(a)
    }),
    function("replace_regex", 3..=3, |a| {
        let (text, regex, new) = (a.text(0)?, a.regex(1)?, a.text(2)?);
        budget::check(regex.find_iter(&text).count().saturating_mul(new.len()))?;
        budget::check(new.matches('$').count().saturating_mul(text.len()))?;
        Ok(regex.replace_all(&text, &*new).into())
    }),
    function("replace_text", 3..=3, replace_text),
    function("sha1", 1..=1, |a| {
        Ok(base16ct::lower::encode_string(&Sha1::digest(a.text(0)?.as_bytes())).into())
    }),
    function("sort", 1..=1, |a| {
        let mut texts = a.texts(0)?;
        texts.sort();
        Ok(texts.into())
    }),
    function("split", 2..=2, |a| {
        let (separator, text) = (a.text(0)?, a.text(1)?);
        budget::check_count(text.matches(&*separator).count())?;
        Ok(text.split(&*separator).filter(|piece| !(separator.is_empty() && piece.is_empty())).collect())
    }),
    function("startswith", 2..=2, |a| Ok(a.text(0)?.starts_with(&*a.text(1)?).into())),
    function("strcontains", 2..=2, |a| Ok(a.text(0)?.contains(&*a.text(1)?).into())),
    function("timeadd", 2..=2, |a| {
        Ok(a.time(0)?.checked_add(a.duration(1)?).map_err(|_| "the time is out of range")?.to_string().into())
    }),
    function("timecmp", 2..=2, |a| Ok((a.time(0)?.cmp(&a.time(1)?) as i8).into())),
    function("tobool", 1..=1, |a| a.convert(|value| Ok(to_bool(value)?.into()))),
    function("tonumber", 1..=1, |a| a.convert(convert::to_number)),
    function("tostring", 1..=1, |a| a.convert(|value| Ok(to_text(value)?.into()))),
    function("trimprefix", 2..=2, |a| {
        let text = a.text(0)?;
        Ok(text.strip_prefix(&*a.text(1)?).unwrap_or(&text).into())
    }),
    function("trimspace", 1..=1, |a| Ok(a.text(0)?.trim().into())),
    function("trimsuffix", 2..=2, |a| {
        let text = a.text(0)?;
        Ok(text.strip_suffix(&*a.text(1)?).unwrap_or(&text).into())
    }),
    function("upper", 1..=1, |a| Ok(a.text(0)?.to_uppercase().into())),
    function("values", 1..=1, |a| {
        Ok(sorted(map(a.values[0])?).into_iter().map(|(_, value)| value.clone()).collect())
    }),
    function("version_in", 2..=2, |a| {
        let constraint = Constraint::parse(&a.text(1)?).map_err(|_| "the version constraint is not valid")?;
        if a.values[0].is_null() {
            return Ok(false.into());
        }
        Ok(constraint.allows(&parse_version(&a.text(0)?).map_err(|_| "a version is required")?).into())
    }),
];

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value != ""
}

fn replace_text(a: &Arguments) -> Outcome {
    let (text, old, new) = (a.text(0)?, a.text(1)?, a.text(2)?);
    budget::check(text.matches(&*old).count().saturating_mul(new.len()))?;
    Ok(text.replace(&*old, &new).into())
}

fn distinct(a: &Arguments) -> Outcome {
    let mut unique: Vec<Value> = Vec::new();
    for item in a.list(0)? {
        if !unique.iter().any(|seen| equal_if(seen, item, a.is_untyped)) {
            unique.push(item.clone());
        }
    }
    Ok(unique.into())
}

fn flatten(items: &[Value]) -> Vec<Value> {
    items
        .iter()
        .flat_map(|item| item.as_array().map_or_else(|| vec![item.clone()], |inner| flatten(inner)))
        .collect()
}

/// The whole match, a list of its groups, or a map of its named groups.
fn captured(regex: &Regex, captures: &Captures) -> Value {
    let text = |group: Option<regex::Match>| Value::from(group.map(|group| group.as_str()));
    let named: Map<_, _> =
        regex.capture_names().flatten().map(|name| (name.into(), text(captures.name(name)))).collect();
    match captures.len() {
        1 => text(captures.get(0)),
        _ if named.is_empty() => captures.iter().skip(1).map(text).collect(),
        _ => named.into(),
    }
}
