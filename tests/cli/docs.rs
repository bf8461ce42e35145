//! The manual's links, and its examples, which are the binary's own output. `scripts/update-docs` rewrites those.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use crate::manual::listed;
use crate::support::*;

fn comment() -> String {
    Sandbox::demo()
        .run("plan --format markdown --only aks-stale-start-date")
        .ok()
        .stdout
        .trim()
        .lines()
        .map(|line| format!("> {line}").trim_end().to_owned() + "\n")
        .collect()
}

fn finding() -> String {
    let command = "plan --only aks-stale-start-date";
    format!("```console\n$ tfstate-fix {command}\n{}```", Sandbox::demo().run(command).ok().stdout)
}

/// The table of commands, from what each says in its help.
fn commands() -> String {
    let (sandbox, page) = (Sandbox::new(), Regex::new(r"has more in docs/(\S+)\.\n").unwrap());
    let (help, mut table, mut last) =
        (sandbox.run("-h").ok().stdout, "| Task | Command | What it does |\n|---|---|---|\n".to_owned(), "");
    for [task, name, about] in listed(&help) {
        let page = &page.captures(&sandbox.run(&format!("{name} -h")).ok().stdout).unwrap()[1].to_owned();
        let task = if std::mem::replace(&mut last, task) == task { "" } else { task };
        table += &format!("| {task} | [`{name}`]({page}) | {about} |\n");
    }
    table
}

#[test]
fn the_manual_shows_real_output() {
    let backup_id = Regex::new("0001-[0-9TZ]+-[0-9a-f]+").unwrap();
    for (page, name, output) in [
        ("docs/commands.md", "commands", commands()),
        ("docs/repairing.md", "finding", finding()),
        ("docs/pull-requests.md", "comment", comment()),
    ] {
        let committed = fs::read_to_string(repository(page)).unwrap();
        let mut current = committed.clone();
        let (start, end) = (format!("<!-- {name}: start -->\n"), format!("<!-- {name}: end -->"));
        let span = current.find(&start).unwrap() + start.len()..current.find(&end).unwrap();
        current.replace_range(span, &format!("\n{}\n\n", output.trim_end()));
        if backup_id.replace_all(&committed, "") != backup_id.replace_all(&current, "") {
            assert!(
                std::env::var_os("UPDATE_DOCS").is_some(),
                "{page} is out of date: run scripts/update-docs"
            );
            fs::write(repository(page), current).unwrap();
        }
    }
}

/// The anchor of a heading, as GitHub makes it.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let pages = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(repository)) {
        for event in Parser::new_ext(&fs::read_to_string(&page).unwrap(), Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url: link, .. }) = event else { continue };
            if link.contains("://") {
                continue;
            }
            let (file, wanted) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = fs::read_to_string(target).is_ok_and(|text| {
                wanted.is_empty() || text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            });
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}
