//! The rules of the source's layout, which `docs/development.md` explains.

use regex::Regex;

use crate::support::repository;

/// Each imports only from those before it.
const LAYERS: [&str; 21] = [
    "base",
    "sys",
    "json",
    "address",
    "hcl",
    "state",
    "redact",
    "evidence",
    "model",
    "migration",
    "encryption",
    "terraform",
    "provider",
    "backend",
    "history",
    "proof",
    "run",
    "commands",
    "authoring",
    "report",
    "cli",
];

/// The path below `src` and the code of each file.
pub fn sources() -> Vec<(String, String)> {
    let root = repository("src");
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let source = |path: std::path::PathBuf| {
        (path.strip_prefix(&root).unwrap().display().to_string(), std::fs::read_to_string(path).unwrap())
    };
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).map(source).collect()
}

pub fn is_test(path: &str) -> bool {
    path.ends_with("tests.rs") || path.ends_with("testing.rs")
}

fn rank(path: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| Some(*layer) == path.split('/').next())
}

/// `path: line` for each line of code that matches, in the files that `applies` picks.
fn lines_matching(pattern: &str, applies: impl Fn(&str) -> bool) -> Vec<String> {
    let (pattern, mut found) = (Regex::new(pattern).unwrap(), Vec::new());
    for (path, text) in sources().iter().filter(|(path, _)| applies(path)) {
        let code = text
            .lines()
            .take_while(|line| *line != "mod tests {")
            .filter(|line| !line.trim().starts_with("//"));
        found.extend(
            code.filter(|line| pattern.is_match(line)).map(|line| format!("{path}: {}", line.trim())),
        );
    }
    found
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    let (import, outward) = (Regex::new(r"\bcrate::(\w*)").unwrap(), Regex::new(r"\b(?:super::)+").unwrap());
    let mut wrong = Vec::new();
    for (path, text) in sources().into_iter().filter(|(path, _)| !is_test(path)) {
        let Some(own) = rank(&path) else {
            assert!(["lib.rs", "main.rs", "fuzzing.rs"].contains(&path.as_str()), "{path} is in no layer");
            continue;
        };
        let later =
            import.captures_iter(&text).filter(|found| rank(&found[1]).is_none_or(|other| other > own));
        wrong.extend(later.map(|found| format!("{path}: {}", &found[0])));
        // `super::` must not be a way around that.
        let depth = path.matches('/').count() - usize::from(path.ends_with("/mod.rs"));
        let code = text.split("mod tests {").next().unwrap();
        let beyond = outward.find_iter(code).filter(|found| found.as_str().matches("super").count() > depth);
        wrong.extend(beyond.map(|found| format!("{path}: {}", found.as_str())));
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn the_layers_from_json_to_migration_and_the_logic_of_commands_touch_no_disk_clock_or_terminal() {
    let is_pure = |path: &str| {
        let is_low = path.starts_with("base/") || (rank("json")..=rank("migration")).contains(&rank(path));
        (is_low || path.contains("/logic/")) && !is_test(path)
    };
    let effects = r"\b(sys|fs|env|process)::|crate::sys|::now\(|std(in|out|err)\(|print(ln)?!|\.(exists|is_file|is_dir|read_dir|canonicalize|metadata)\(";
    assert_eq!(lines_matching(effects, is_pure), [""; 0]);
}

#[test]
fn some_things_are_done_in_one_place() {
    for (pattern, places) in [
        (r"\b(clap|dialoguer|indicatif)\b", &["cli/"][..]),
        (
            r"(process::|[^:])Command::new\(",
            &[
                "terraform/program.rs",
                "terraform/token.rs",
                "provider/process.rs",
                "sys/",
                "backend/remote/cloud/azure_auth.rs",
            ],
        ),
        (r"\bos::(unix|windows)\b|\bnix::|canonicalize", &["sys/"]),
        (r"\bsync_(all|data)\(", &["sys/unix/files.rs", "sys/windows/files.rs"]),
        (r"Operation::new\(", &["commands/"]),
        (r"BackupReceipt::issue", &["history/write.rs"]),
        (r"backend\s*\.lock\(", &["run/commit.rs"]),
    ] {
        let is_there = |path: &str| places.iter().any(|place| path.starts_with(place));
        assert!(!lines_matching(pattern, is_there).is_empty(), "{pattern}");
        assert_eq!(lines_matching(pattern, |path| !is_there(path)), [""; 0]);
    }
}

#[test]
fn every_type_has_a_doc_comment() {
    let definition = Regex::new(r"^(\s*(pub\S* )?(struct|enum|trait)|(pub\S* )?type) \w").unwrap();
    let mut bare = Vec::new();
    for (path, text) in sources() {
        let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().starts_with("#[")));
        let undocumented = lines
            .windows(2)
            .filter(|pair| definition.is_match(pair[1]) && !pair[0].trim().starts_with("///"));
        bare.extend(undocumented.map(|pair| format!("{path}: {}", pair[1])));
    }
    assert_eq!(bare, [""; 0]);
}
