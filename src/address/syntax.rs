//! The addresses in a state, as Terraform's parser takes them.

use std::sync::LazyLock;

use hcl_edit::Ident;
use hcl_edit::expr::Expression;
use regex::Regex;

use super::steps::steps;
use crate::base::pattern;

/// Words that begin a reference to something other than a resource.
const RESERVED: [&str; 13] = [
    "count",
    "each",
    "local",
    "module",
    "path",
    "self",
    "terraform",
    "var",
    "template",
    "lazy",
    "arg",
    "list",
    "resource",
];
/// Words that may stand before a resource's type, both for Terraform and for OpenTofu.
const MODES: [&str; 2] = ["data", "ephemeral"];

/// One name or one key of an address.
enum Segment<'a> {
    Name(&'a str),
    /// A string's text, or `None` for a whole number.
    Key(Option<String>),
}

/// Whether a key is one number, or one string without a template. The HCL parser can take very long over anything else.
fn is_literal(key: &str) -> bool {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*("([^"\\]|\\.)*"|[0-9.eE+]+)\s*$"#));
    let unescaped = key.replace("$${", "").replace("%%{", "");
    LITERAL.is_match(key) && !unescaped.contains("${") && !unescaped.contains("%{")
}

/// Whether a name or a key needs no parser. Nearly all are plain, and every address of a large state is checked.
fn is_plain(text: &str, others: &[u8]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
}

fn parse(address: &str) -> Option<Vec<Segment<'_>>> {
    let step = |(position, text)| match (position, str::strip_prefix(text, '[')) {
        (1.., Some(key)) => {
            let text = key.strip_prefix('"').and_then(|rest| rest.strip_suffix("\"]"));
            if let Some(text) = text.filter(|text| is_plain(text, b"_-./")) {
                return Some(Segment::Key(Some(text.into())));
            }
            match hcl_edit::parser::parse_expr(key.strip_suffix(']').filter(|key| is_literal(key))?).ok()? {
                Expression::String(text) => Some(Segment::Key(Some(text.as_str().into()))),
                Expression::Number(number) if !key.contains('-') => {
                    number.as_i64().map(|_| Segment::Key(None))
                }
                _ => None,
            }
        }
        _ => {
            let name = if position == 0 { text } else { text.strip_prefix('.')? }.trim_matches(' ');
            let is_usual = name.starts_with(|c: char| c.is_ascii_alphabetic()) && is_plain(name, b"_-");
            (is_usual || Ident::try_new(name).is_ok()).then_some(Segment::Name(name))
        }
    };
    steps(address).enumerate().map(step).collect()
}

/// The steps that follow the module calls at the start.
fn below_modules<'s, 'a>(mut steps: &'s [Segment<'a>], takes_keys: bool) -> &'s [Segment<'a>] {
    loop {
        steps = match steps {
            [Segment::Name("module"), Segment::Name(_), Segment::Key(_), rest @ ..] if takes_keys => rest,
            [Segment::Name("module"), Segment::Name(_), rest @ ..] => rest,
            rest => return rest,
        }
    }
}

/// Whether a text is the address of a module instance. The empty one is the root's.
pub fn is_module(address: &str) -> bool {
    address.is_empty() || parse(address).is_some_and(|steps| below_modules(&steps, true).is_empty())
}

/// Whether a text is the address of a whole resource, as `dependencies` has them.
pub fn is_resource(address: &str) -> bool {
    parse(address).is_some_and(|steps| match below_modules(&steps, true) {
        [Segment::Name(kind), Segment::Name(_)] => !RESERVED.contains(kind) && !MODES.contains(kind),
        [Segment::Name(mode), Segment::Name(_), Segment::Name(_)] => MODES.contains(mode),
        _ => false,
    })
}

/// Whether a text is the address of a provider configuration, in today's spelling or that of Terraform 0.12.
pub fn is_provider(address: &str) -> bool {
    let is_alias =
        |steps: &[Segment]| matches!(steps, [] | [Segment::Name(_)] | [Segment::Name(_), Segment::Key(_)]);
    parse(address).is_some_and(|steps| match below_modules(&steps, false) {
        [Segment::Name("provider"), Segment::Key(Some(source)), alias @ ..] => {
            is_source(source) && is_alias(alias)
        }
        [Segment::Name("provider"), Segment::Name(name), alias @ ..] => is_label(name) && is_alias(alias),
        _ => false,
    })
}

/// Whether a text follows the rules for a part of a host name, as the name of a provider must.
fn is_label(text: &str) -> bool {
    text.split('-').all(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric))
}

/// Whether a text is a provider's namespace: a label, which since Terraform 1.16 may have underscores inside.
fn is_namespace(text: &str) -> bool {
    !text.starts_with('_') && !text.ends_with('_') && is_label(&text.replace('_', "a"))
}

fn is_source(source: &str) -> bool {
    let is_name = |name: &str| is_label(name) && !name.to_lowercase().starts_with("terraform-");
    let is_host = |host: &str| {
        let (name, port) = host.split_once(':').unwrap_or((host, "443"));
        let is_part = |part: &str| is_label(&part.replace("--", "-")) && !part.starts_with("xn--");
        name.split('.').all(is_part) && port.parse::<u16>().is_ok()
    };
    match source.split('/').collect::<Vec<_>>()[..] {
        [name] | ["-", name] | ["registry.terraform.io" | "registry.opentofu.org", "-", name] => {
            is_name(name)
        }
        [namespace, name] => is_namespace(namespace) && is_name(name),
        [host, namespace, name] => is_host(host) && is_namespace(namespace) && is_name(name),
        _ => false,
    }
}
