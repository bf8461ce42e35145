//! The sensitive paths of the widely used providers, which need no schema at hand.
//!
//! `scripts/update-sensitive-paths` writes the table. It has one line for each type, in the order of their names: the
//! name, and then each path that any version calls sensitive. The lines are searched where they lie, so that the table
//! costs nothing at the start.

use std::cmp::Ordering;

use crate::json::{Path, Step};

const TABLE: &str = include_str!("sensitive_paths.txt");

/// The types that Terraform has itself, none of which has a sensitive attribute.
const OWN_TYPES: [&str; 2] = ["terraform_data", "terraform_remote_state"];

/// The sensitive paths of a type, separated by spaces. `None` if the table lacks the type.
fn paths_of(type_name: &str) -> Option<&'static str> {
    let mut lines = TABLE;
    while !lines.is_empty() {
        let start = lines[..lines.len() / 2].rfind('\n').map_or(0, |at| at + 1);
        let (line, after) = lines[start..].split_once('\n')?;
        let (name, paths) = line.trim_end().split_once(' ').unwrap_or((line.trim_end(), ""));
        lines = match type_name.cmp(name) {
            Ordering::Equal => return Some(paths),
            Ordering::Less => &lines[..start],
            Ordering::Greater => after,
        };
    }
    OWN_TYPES.contains(&type_name).then_some("")
}

/// Whether a path of the table, which has no positions and has `*` for the key of a map, stands for `path`.
fn stands_for(listed: &str, path: &Path) -> bool {
    let mut keys = path.0.iter().filter_map(|step| if let Step::Key(key) = step { Some(key) } else { None });
    listed.split('.').all(|name| keys.next().is_some_and(|key| name == key || name == "*"))
        && keys.next().is_none()
}

/// The attributes of a type that are sensitive, or have a sensitive part. `None` if the table lacks the type.
pub(super) fn attributes_with_secrets(type_name: &str) -> Option<Vec<String>> {
    let attribute = |path: &str| path.split('.').next().map(str::to_owned);
    Some(paths_of(type_name)?.split_whitespace().filter_map(attribute).collect())
}

pub(super) fn is_sensitive(type_name: &str, path: &Path) -> bool {
    paths_of(type_name).is_some_and(|paths| paths.split_whitespace().any(|listed| stands_for(listed, path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_of_the_table_is_found_and_no_other() {
        for line in TABLE.lines() {
            let (name, paths) = line.split_once(' ').unwrap_or((line, ""));
            assert_eq!(paths_of(name), Some(paths));
            assert_eq!(paths_of(&format!("{name}-")), None);
        }
        assert!(TABLE.is_ascii() && paths_of("").is_none());
    }

    #[test]
    fn a_path_is_matched_whatever_its_positions() {
        let is_sensitive = |path| is_sensitive("azurerm_kubernetes_cluster", &Path::parse(path).unwrap());
        assert!(is_sensitive("service_principal[0].client_secret"));
        assert!(!is_sensitive("service_principal[0].client_id") && !is_sensitive("service_principal"));
        assert!(stands_for("a.*.b", &Path::parse("a.key.b").unwrap()));
    }
}
