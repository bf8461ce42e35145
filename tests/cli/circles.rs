//! No two parts of a folder of the source import each other, directly or through others.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;

use crate::layers::{is_test, sources};

/// The paths that each module names, by the path of the module. All of them are joined by `::`.
type Imports = BTreeMap<String, Vec<String>>;

/// The paths of a `use` tree such as `a::{b, c::{self, d}}`.
fn flatten(tree: &str) -> Vec<String> {
    let Some((prefix, rest)) = tree.split_once('{') else {
        return vec![tree.split(" as ").next().unwrap().trim().trim_end_matches("::self").to_owned()];
    };
    let mut depth = 0;
    let is_outer_comma = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    let items = rest
        .trim_end()
        .strip_suffix('}')
        .unwrap()
        .split(is_outer_comma)
        .filter(|item| !item.trim().is_empty());
    items.flat_map(|item| flatten(&format!("{}{}", prefix.trim(), item.trim()))).collect()
}

fn imports(files: &[(String, String)]) -> Imports {
    let paths = Regex::new(r"\buse ([^;]+);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let of_file = |(path, text): &(String, String)| {
        let code =
            text.split("mod tests {").next().unwrap().lines().filter(|line| !line.trim().starts_with("//"));
        // A message may have the word "use" too.
        let code = Vec::from_iter(code.filter(|line| !line.contains('"'))).join("\n");
        let named = paths
            .captures_iter(&code)
            .flat_map(|found| flatten(found.get(1).or(found.get(2)).unwrap().as_str()));
        let module = path.trim_end_matches(".rs").trim_end_matches("/mod").replace('/', "::");
        (format!("crate::{module}"), named.collect())
    };
    files.iter().filter(|(path, _)| path.contains('/') && !is_test(path)).map(of_file).collect()
}

/// The module that defines what `path` names in `module`. It follows re-exports.
fn definer(all: &Imports, module: &str, path: &str) -> String {
    let mut at = module.to_owned();
    for (number, name) in path.split("::").enumerate() {
        let child = format!("{at}::{name}");
        at = match name {
            "crate" => name.into(),
            "super" => at.rsplit_once("::").unwrap().0.into(),
            _ if all.contains_key(&child) => child,
            _ if number == 0 || at == module => return at,
            _ => {
                let export =
                    all.get(&at).into_iter().flatten().find(|path| path.ends_with(&format!("::{name}")));
                return export.map_or(at.clone(), |path| definer(all, &at, path));
            }
        };
    }
    at
}

/// The sets of files and folders that lie side by side and import each other.
fn circles(files: &[(String, String)]) -> Vec<Vec<String>> {
    let (all, mut edges) = (imports(files), BTreeSet::new());
    for (module, paths) in &all {
        for other in paths.iter().map(|path| definer(&all, module, path)) {
            let [from, to] = [module, &other].map(|path| Vec::from_iter(path.split("::")));
            // A module and its own children have no part in which they differ.
            if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                edges.insert((from[..=depth].join("::"), to[..=depth].join("::")));
            }
        }
    }
    let graph = DiGraphMap::<_, ()>::from_edges(edges.iter().map(|(from, to)| (from, to)));
    let sets = tarjan_scc(&graph).into_iter().filter(|set| set.len() > 1);
    sets.map(|set| Vec::from_iter(BTreeSet::from_iter(set.into_iter().cloned()))).collect()
}

#[test]
fn the_source_has_no_circle_of_imports() {
    assert_eq!(circles(&sources()), Vec::<Vec<String>>::new());
}

#[test]
fn a_circle_is_found_through_a_re_export() {
    let files = [
        ("f/mod.rs", "pub use a::A;\npub use b::{B, deep::D};"),
        ("f/a.rs", "use super::{B, Parent};"),
        ("f/b/mod.rs", ""),
        ("f/b/deep.rs", "fn d() { crate::f::A::new() }"),
        ("f/c.rs", "use super::A;"),
    ];
    let files = files.map(|(path, text)| (path.to_owned(), text.to_owned()));
    assert_eq!(circles(&files), [["crate::f::a", "crate::f::b"]]);
}
