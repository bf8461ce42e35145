//! The README's session and comment are the binary's own output. `scripts/update-docs` rewrites them.

use std::fs;

use regex::Regex;

use crate::support::*;
use crate::terminal::Terminal;

fn session() -> String {
    let sandbox = Sandbox::demo();
    let arguments = "--target azurerm_kubernetes_cluster.*";
    let mut session = Terminal::start(&sandbox, arguments);
    session.choose("Patch").answer("client_secret (hidden", SECRET).choose("Skip").answer("(yes/no)", "yes");
    format!("```console\n$ tfstate-fix --target 'azurerm_kubernetes_cluster.*'\n{}\n```", session.finish(0))
}

fn comment() -> String {
    Sandbox::demo()
        .run("plan --format markdown")
        .ok()
        .stdout
        .trim()
        .lines()
        .map(|line| format!("> {line}").trim_end().to_owned() + "\n")
        .collect()
}

#[test]
fn the_readme_shows_real_output() {
    let committed = fs::read_to_string(repository("README.md")).unwrap();
    let mut current = committed.clone();
    for (name, output) in [("session", session()), ("comment", comment())] {
        let (start, end) = (format!("<!-- {name}: start -->\n"), format!("<!-- {name}: end -->"));
        let span = current.find(&start).unwrap() + start.len()..current.find(&end).unwrap();
        current.replace_range(span, &format!("\n{}\n\n", output.trim_end()));
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(repository("README.md"), current).unwrap();
    }
    let backup_id = Regex::new("0001-[0-9TZ]+-[0-9a-f]+").unwrap();
    assert!(
        backup_id.replace_all(&committed, "") == backup_id.replace_all(&current, ""),
        "run scripts/update-docs"
    );
}
