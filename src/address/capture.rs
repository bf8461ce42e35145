//! A pair of patterns that turns one address into another.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};

use super::key::escape_unprintable;
use super::wildcard;
use crate::base::{count, pattern};

/// A source in which each wildcard `*` captures any text, and a destination in which `$1` or `${1}` stands for a capture.
pub struct Rewrite {
    source: Regex,
    destination: String,
}

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(?:([0-9]+)|\{([0-9]+)\})"));

fn number(reference: &Captures) -> usize {
    reference.iter().skip(1).flatten().find_map(|digits| digits.as_str().parse().ok()).unwrap_or(usize::MAX)
}

/// A reference by Go's rules, in which `$$` is a dollar sign and `$1_new` names no capture.
static GO_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$(?:\$|([0-9A-Za-z_]+)|\{([0-9A-Za-z_]+)\})"));

/// For each `*` of the source, whether it is a wildcard.
fn wildcards(source: &str, destination: &str, reference: &Regex) -> Vec<bool> {
    wildcard::in_source(
        source,
        &Vec::from_iter(reference.captures_iter(destination).map(|found| number(&found))),
    )
}

fn expression(source: &str, destination: &str, reference: &Regex) -> String {
    // A literal `*` is a group too, so that the later ones keep their numbers.
    let stars = wildcards(source, destination, reference).into_iter();
    let groups = stars.map(|is_wildcard| if is_wildcard { "(.*)" } else { r"(\*)" }).chain([""]);
    source
        .split('*')
        .zip(groups)
        .map(|(text, group)| regex::escape(&escape_unprintable(text)) + group)
        .collect()
}

impl Rewrite {
    /// Whether the source is a pattern for [`Rewrite::anchored`], and not one address.
    pub fn is_anchored_pattern(source: &str, destination: &str) -> bool {
        wildcards(source, destination, &REFERENCE).contains(&true)
    }

    /// Whether the source is a pattern for [`Rewrite::unanchored`], and not one address.
    pub fn is_unanchored_pattern(source: &str, destination: &str) -> bool {
        wildcards(source, destination, &GO_REFERENCE).contains(&true)
    }

    /// One address, spelled so that it is no pattern even though a key of the destination has `$1` in it.
    pub fn literal_source(address: &str, destination: &str) -> String {
        if Rewrite::is_anchored_pattern(address, destination) {
            address.replace('*', r"\u002a")
        } else {
            address.into()
        }
    }

    /// The source must match a whole address.
    pub fn anchored(source: &str, destination: &str) -> Result<Self> {
        let captures = source.matches('*').count();
        if let Some(wrong) =
            REFERENCE.captures_iter(destination).find(|found| !(1..=captures).contains(&number(found)))
        {
            bail!("TO uses {}, and FROM has {}", &wrong[0], count(captures, "wildcard"));
        }
        let source = format!("^{}$", expression(source, destination, &REFERENCE));
        // Without braces, the regex crate would read `$1_new` as the name of a capture.
        let escaped = Vec::from_iter(REFERENCE.split(destination).map(|text| text.replace('$', "$$")));
        let references = REFERENCE.captures_iter(destination).map(|found| format!("${{{}}}", number(&found)));
        let destination = escaped
            .into_iter()
            .zip(references.chain([String::new()]))
            .map(|(text, reference)| text + &reference)
            .collect();
        Ok(Rewrite { source: Regex::new(&source).context("FROM is too long")?, destination })
    }

    /// As in tfmigrate's `xmv`: the source may match a part of an address, and the destination follows Go's rules.
    pub fn unanchored(source: &str, destination: &str) -> Result<Self> {
        Ok(Rewrite {
            source: Regex::new(&expression(source, destination, &GO_REFERENCE))
                .context("the source is too long")?,
            destination: destination.into(),
        })
    }

    /// The part of `address` that matches, and what that becomes.
    pub fn apply<'t>(&self, address: &'t str) -> Option<(&'t str, String)> {
        let (captures, mut result) = (self.source.captures(address)?, String::new());
        captures.expand(&self.destination, &mut result);
        Some((captures.get(0)?.as_str(), result))
    }

    /// The source and the destination that lead back, if the destination uses each capture once and in order.
    pub fn inverse(source: &str, destination: &str) -> Option<(String, String)> {
        let used = REFERENCE.captures_iter(destination).map(|found| number(&found));
        let pieces = source.split('*').enumerate();
        let back = pieces
            .map(|(number, piece)| if number == 0 { piece.into() } else { format!("${{{number}}}{piece}") });
        used.eq(1..=source.matches('*').count())
            .then(|| (REFERENCE.replace_all(destination, "*").into(), back.collect()))
    }
}
