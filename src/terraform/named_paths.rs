//! Finding the folders and files outside a module that its configuration and its scripts name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::{Limit, folder_of, name_of, pattern, tidy};
use crate::evidence::{installed_modules, module_files};
use crate::hcl::Source;
use crate::sys;
use crate::sys::{Disk, visible_entries};

const SCRIPTS: [&str; 6] = ["sh", "bash", "py", "ps1", "rb", "cmd"];

/// The root module in `root` and the modules that it calls: those that `init` has recorded in `data_folder`, and local
/// ones that it has yet to see.
pub fn module_folders(root: &Path, data_folder: &Path) -> BTreeSet<PathBuf> {
    static SOURCE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bsource"?\s*[=:]\s*"(\.\.?/[^"$]*)""#));
    let installed = installed_modules(&Disk, data_folder).into_iter();
    let installed = installed.filter_map(|entry| entry["Dir"].as_str().map(PathBuf::from));
    let relative = installed.filter(|folder| folder.is_relative());
    let mut unread = Vec::from_iter(relative.map(|folder| tidy(&root.join(folder))));
    unread.push(root.into());
    let (mut found, mut real) = (BTreeSet::new(), BTreeSet::new());
    while let Some(folder) = unread.pop() {
        let Ok(behind_links) = sys::real_path(&folder) else { continue };
        if real.insert(behind_links) {
            for source in sources_in(&folder) {
                unread.extend(SOURCE.captures_iter(&source.text).map(|call| tidy(&folder.join(&call[1]))));
            }
        }
        found.insert(folder);
    }
    found
}

fn sources_in(module: &Path) -> impl Iterator<Item = Source> {
    let files = module_files(&Disk, module).unwrap_or_default().into_iter();
    files.filter_map(|file| Source::read_configuration(&Disk, &file.path).ok())
}

/// The paths that the configuration and the files of variables in `module` name. A plain one starts at `root`.
pub fn named_by_module(module: &Path, root: &Path) -> Vec<PathBuf> {
    static ABOVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(dirname\(\s*)+(abspath\(\s*)?path\.\w+"));
    let variables = visible_entries(module).unwrap_or_default().into_iter();
    let variables = variables.filter(|file| module == root && name_of(file).contains(".tfvars"));
    let mut named = Vec::new();
    for source in sources_in(module).chain(variables.filter_map(|file| Source::read(&Disk, &file).ok())) {
        for (before, path) in relative_paths(&source.text) {
            let is_of_module =
                before.ends_with("path.module}/") || before.trim_start().starts_with("source ");
            named.push(path.below(if is_of_module { module } else { root }));
        }
        for found in ABOVE.captures_iter(&source.text) {
            let start = if found[0].ends_with("module") { module } else { root };
            named.extend(start.ancestors().nth(found[0].matches("dirname").count()).map(PathBuf::from));
        }
    }
    named
}

/// The paths that `file` names, if it is a script. They may start at its folder, or at the `root` module where it runs.
pub fn named_by_script(file: &Path, root: &Path) -> Vec<PathBuf> {
    if !file.extension().is_some_and(|ending| SCRIPTS.iter().any(|script| ending == *script)) {
        return Vec::new();
    }
    let text = sys::read_text(file, Limit::SOURCE).unwrap_or_default();
    [named_in(&text, folder_of(file)), named_in(&text, root)].concat()
}

/// The relative paths in any text, resolved from `folder`.
pub fn named_in(text: &str, folder: &Path) -> Vec<PathBuf> {
    relative_paths(text).map(|(_, path)| path.below(folder)).collect()
}

/// A path that starts with `..`, as far as it is spelled out.
struct RelativePath<'t> {
    text: &'t str,
    /// A variable or a wildcard completes its last name.
    is_open: bool,
}

impl RelativePath<'_> {
    fn below(&self, folder: &Path) -> PathBuf {
        let text = self.text.replace('\\', "/");
        let known = match text.rsplit_once('/') {
            Some((above, _)) if self.is_open => above,
            _ => &text,
        };
        tidy(&folder.join(known))
    }
}

/// Each path that starts with `..` outside a comment, with the part of its line before it.
fn relative_paths(text: &str) -> impl Iterator<Item = (&str, RelativePath<'_>)> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[^\w.])(\.\.(?:[/\\]+[\w.@+-]*)*)([$*%{]|\.)?"));
    let lines =
        text.lines().filter(|line| !["#", "//"].iter().any(|start| line.trim_start().starts_with(start)));
    lines.flat_map(|line| {
        PATH.captures_iter(line).filter_map(move |found| {
            let (path, next) = (found.get(1)?, found.get(2).map(|next| next.as_str()));
            let relative = RelativePath { text: path.as_str(), is_open: next.is_some() };
            (next != Some(".")).then_some((&line[..path.start()], relative))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_counts_as_far_as_it_is_spelled_out() {
        for (text, expected) in [
            (r#"source_dir = "${path.module}/../src""#, &["/a/b/src"][..]),
            ("find ../src ../../lib/x.py -type f", &["/a/b/src", "/a/lib/x.py"]),
            (r#"file("../keys/${var.env}.pub")"#, &["/a/b/keys"]),
            (r#"file("../env-${var.env}/key")"#, &["/a/b"]),
            (r#"["git", "-C", "..", "status"]"#, &["/a/b"]),
            ("[for a in b : a...] and 1..2 and ...", &[]),
            ("# see ../docs", &[]),
        ] {
            let expected = Vec::from_iter(expected.iter().map(PathBuf::from));
            assert_eq!(named_in(text, Path::new("/a/b/c")), expected, "{text}");
        }
    }
}
