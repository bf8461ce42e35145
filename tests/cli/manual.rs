//! Help, completions and man pages.

use std::collections::BTreeMap;

use regex::Regex;

use crate::support::*;

/// The commands that a help lists, each with the heading above it and with what it does.
pub fn listed(help: &str) -> Vec<[&str; 3]> {
    let (mut heading, mut found) = ("", Vec::new());
    for line in help.lines().skip_while(|line| !line.starts_with("Usage:")) {
        match line.strip_prefix("  ").and_then(|line| line.split_once(' ')) {
            Some((name, about)) if name.starts_with(char::is_alphabetic) && name != "help" => {
                found.push([heading, name, about.trim()])
            }
            _ => heading = line.strip_suffix(':').unwrap_or(heading),
        }
    }
    found
}

fn commands(sandbox: &Sandbox, parent: &str) -> Vec<String> {
    let help = sandbox.run(&format!("{parent} --help")).ok().says("Example").stdout;
    let below =
        listed(&help).into_iter().flat_map(|[_, name, _]| commands(sandbox, &format!("{parent} {name}")));
    below.chain([parent.to_owned()]).collect()
}

/// The long flags that a help explains, each with the words after it.
fn flags(help: &str) -> BTreeMap<String, String> {
    let flag = Regex::new(r"(?m)^ {2,6}(?:-\w, )?--([a-z-]+).*\n(?: {10}.*\n)*").unwrap();
    flag.captures_iter(help).map(|found| (found[1].to_owned(), unwrapped(&found[0]))).collect()
}

#[test]
fn the_short_help_fits_a_screen_and_starts_with_an_example() {
    let sandbox = Sandbox::new();
    for command in commands(&sandbox, "") {
        let [short, long] =
            ["-h", "--help"].map(|flag| sandbox.run(&format!("{command} {flag}")).ok().stdout);
        assert!(short.lines().count() <= 50, "{short}");
        assert!(short.find("Example").unwrap() < short.find("Usage:").unwrap(), "{short}");
        assert!(flags(&short).len() <= 12 && flags(&long).contains_key("no-color"), "{short}");
    }
    let top = sandbox.run("-h").ok().says("Find and repair faults:").says("Go back, and recover:").stdout;
    assert!(top.lines().skip(1).all(|line| line.len() <= 80), "{top}");
}

#[test]
fn every_command_that_takes_many_states_has_the_same_flags_for_that() {
    const MANY: [&str; 7] =
        ["recursive", "states-from", "all-workspaces", "tag", "project", "jobs", "max-failures"];
    let sandbox = Sandbox::new();
    let of_plan = flags(&sandbox.run("plan --help").stdout);
    let mut seen = Vec::new();
    for command in commands(&sandbox, "") {
        let help = sandbox.run(&format!("{command} --help")).stdout;
        if help.contains("[STATE]...\n  ") || flags(&help).contains_key("recursive") {
            assert_eq!(
                MANY.map(|name| flags(&help).remove(name)),
                MANY.map(|name| of_plan.get(name).cloned()),
                "{command}"
            );
            seen.push(command);
        }
    }
    assert!(seen.contains(&" history".into()) && seen.contains(&" list".into()));
}

#[test]
fn every_command_has_an_example_and_a_man_page() {
    let sandbox = Sandbox::new();
    let commands = commands(&sandbox, "");
    assert!(commands.contains(&" migrations test".to_owned()));
    sandbox.run("man --out-dir man").ok();
    for command in commands {
        assert!(
            sandbox.read(&format!("man/tfstate-fix{}.1", command.replace(' ', "-"))).contains("Example"),
            "{command}"
        );
    }
    sandbox.run("man").ok().says(".TH tfstate-fix 1");
}

#[test]
fn bash_completes_flags() {
    let script = "set +eu; source <(tfstate-fix completions bash)
        COMP_WORDS=(tfstate-fix apply --auto); COMP_CWORD=2
        $(complete -p tfstate-fix | sed 's/.*-F \\([^ ]*\\).*/\\1/') tfstate-fix --auto apply; echo \"${COMPREPLY[@]}\"";
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.shell(script).ok().stdout, "--auto-approve\n");
    for shell in ["zsh", "fish", "powershell"] {
        sandbox.run(&format!("completions {shell}")).ok().says("include-suspected");
    }
}
