//! Versions and constraints in Terraform's spelling, which differs from Cargo's in `~>`, `!=` and bare versions.

use std::cmp::Ordering;
use std::fmt;

use anyhow::{Result, anyhow};
use semver::Version;

/// Reads `3.67.0`, `v3.67.0` or `3.67`. A major version alone says too little to judge a fault by.
pub fn parse_version(text: &str) -> Result<Version> {
    match pad(text) {
        Some((version, parts)) if parts > 1 => Ok(version),
        _ => Err(anyhow!("expected an exact version, such as 3.67.0")),
    }
}

/// The version with zeros for its missing parts, and the number of parts that were written.
fn pad(text: &str) -> Option<(Version, usize)> {
    let text = text.trim().trim_start_matches('v');
    let parts = text.split('.').count().min(3);
    Some((format!("{text}{}", ".0".repeat(3 - parts)).parse().ok()?, parts))
}

/// A set of versions, such as `>= 3.63.0, < 3.84.0`.
#[derive(Clone)]
pub struct Constraint {
    text: String,
    /// Each bound, with the ways in which an allowed version may compare to it.
    bounds: Vec<(&'static [Ordering], Version)>,
}

impl Constraint {
    pub fn parse(text: &str) -> Result<Self> {
        use Ordering::{Equal, Greater, Less};
        let invalid = || anyhow!("expected a version constraint, such as \">= 3.63.0, < 3.84.0\"");
        let mut bounds: Vec<(&[Ordering], Version)> = Vec::new();
        for term in text.split(',').map(str::trim) {
            let version = term.trim_start_matches(['<', '>', '=', '!', '~']);
            let operator = &term[..term.len() - version.len()];
            let (version, parts) = pad(version).ok_or_else(invalid)?;
            let orderings: &[Ordering] = match operator {
                "" | "=" => &[Equal],
                "!=" => &[Less, Greater],
                "<" => &[Less],
                "<=" => &[Less, Equal],
                ">" => &[Greater],
                ">=" | "~>" => &[Greater, Equal],
                _ => return Err(invalid()),
            };
            match (operator, parts) {
                ("~>", 3) => {
                    bounds.push((&[Less], Version::new(version.major, version.minor.saturating_add(1), 0)))
                }
                ("~>", _) => bounds.push((&[Less], Version::new(version.major.saturating_add(1), 0, 0))),
                _ => {}
            }
            bounds.push((orderings, version));
        }
        Ok(Constraint { text: text.to_owned(), bounds })
    }

    /// Whether it names one version.
    pub fn is_exact(&self) -> bool {
        matches!(self.bounds[..], [([Ordering::Equal], _)])
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.bounds.iter().all(|(orderings, bound)| orderings.contains(&version.cmp_precedence(bound)))
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_read_as_in_terraform() {
        for (constraint, inside, outside) in [
            (">= 3.63.0, < 3.84.0", "3.83.9", "3.84.0"),
            (">=3.63", "v3.63", "3.9.0"),
            ("~> 3.1", "3.110.0", "4.0.0"),
            ("~> 3.1.2", "3.1.9", "3.2.0"),
            ("1.2.3", "1.2.3", "1.2.4"),
            ("!= 1.2.3, > 1, <= 2", "2.0.0", "1.2.3"),
        ] {
            let allows =
                |version| Constraint::parse(constraint).unwrap().allows(&parse_version(version).unwrap());
            assert!(allows(inside) && !allows(outside), "{constraint}");
        }
    }

    #[test]
    fn vague_versions_are_refused() {
        assert!(["3", "3.x", "~> 3.67", ""].iter().all(|text| parse_version(text).is_err()));
        assert!(Constraint::parse("=> 1.0").is_err());
    }
}
