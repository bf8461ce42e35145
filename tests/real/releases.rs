//! The release workflow and the action: linted, and their shell steps run against a stand-in for GitHub.

use std::fs;

use crate::github::{self, LINUX, SERVER, context, job, yaml};
use crate::support::server::Fate;
use crate::support::*;
use crate::tools::installed;

pub const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const WORKFLOW: &str = ".github/workflows/release.yml";

fn run(sandbox: &Sandbox, name: &str, tag: &str, target: &str) -> Result<(), String> {
    let names = [
        ("env.GITHUB_REF_NAME", tag),
        ("github.ref_name", tag),
        ("env.GITHUB_REPOSITORY", "o/tool"),
        ("github.repository", "o/tool"),
        ("matrix.target", target),
    ];
    job(sandbox, &yaml(WORKFLOW), name, &context(&names))
}

/// Runs the workflow up to the published release.
pub fn release(sandbox: &Sandbox) {
    for name in ["Cargo.toml", "CHANGELOG.md"] {
        fs::copy(repository(name), sandbox.path(name)).unwrap();
    }
    run(sandbox, "check", TAG, "").unwrap();
    for entry in yaml(WORKFLOW)["jobs"]["build"]["strategy"]["matrix"]["include"].as_vec().unwrap() {
        run(sandbox, "build", TAG, entry["target"].as_str().unwrap()).unwrap();
    }
    fs::rename(sandbox.path("uploaded"), sandbox.path("dist")).unwrap();
    run(sandbox, "publish", TAG, "").unwrap();
    sandbox.write("calls", "");
}

#[test]
fn the_linters_accept_the_workflow_the_action_and_the_recipes() {
    let (tools, sandbox) = (installed("actionlint-1.7.12/bin"), Sandbox::new());
    // In a repository, actionlint also checks the action that the workflow uses.
    sandbox.shell(&format!("cp -r {0}/.github {0}/action.yml .; mkdir .git", repository("").display())).ok();
    let mut command = sandbox.program(tools.join("actionlint"));
    assert_eq!(Ran::of(command.arg("-shellcheck").arg(tools.join("shellcheck"))).ok().all(), "");

    let (action, gitlab) = (yaml("action.yml"), yaml("docs/ci/gitlab.yml"));
    let steps = action["runs"]["steps"].as_vec().unwrap().iter().map(|step| ("bash", &step["run"]));
    for (shell, script) in steps.chain([("sh", &gitlab[".tfstate-fix"]["before_script"][0])]) {
        // An expression in a script would run what an input holds.
        assert!(!script.as_str().unwrap().contains("${{"));
        sandbox.write("script", script.as_str().unwrap());
        Ran::of(sandbox.program(tools.join("shellcheck")).args(["--shell", shell, "script"])).ok();
    }
}

#[test]
fn a_tag_is_published_with_checksums_and_each_system_finds_its_binary() {
    let mut sandbox = Sandbox::new();
    let server = github::start(&mut sandbox);
    release(&sandbox);
    assert!(run(&sandbox, "check", "v9.9.9", "").unwrap_err().contains("The tag must be"));
    let notes = sandbox.read(&format!("releases/{TAG}/notes.md"));
    assert!(
        notes.contains(&format!("]({SERVER}/o/tool/blob/{TAG}/docs/"))
            && !notes.contains("Nineteen migrations")
    );
    assert_eq!(sandbox.read(&format!("releases/{TAG}/SHA256SUMS")).lines().count(), 6);

    sandbox.write("testdata/demo/terraform.tfstate", fixture(PHANTOM));
    std::os::unix::fs::symlink(repository("scripts"), sandbox.path("scripts")).unwrap();
    run(&sandbox, "try", TAG, "").unwrap();
    assert!(sandbox.read("summary.md").contains("1 finding") && sandbox.read("calls").is_empty());

    for (system, processor, name) in [
        ("Linux", "aarch64", "aarch64-unknown-linux-musl"),
        ("Darwin", "arm64", "aarch64-apple-darwin"),
        ("Darwin", "x86_64", "x86_64-apple-darwin"),
        ("MINGW64_NT-10.0", "x86_64", "x86_64-pc-windows-msvc.exe"),
    ] {
        sandbox.script("bin/uname", &format!("[ $1 = -s ] && echo {system} || echo {processor}"));
        sandbox.script("bin/shasum", "exec sha256sum");
        let line = format!(
            "$GITHUB_ACTION_PATH/scripts/install-release {SERVER}/o/tool/releases/download/{TAG} {name}"
        );
        github::shell(&sandbox, &line, &context(&[])).ok();
        assert!(server.requests().last().unwrap().url.path().ends_with(name));
        assert_eq!(sandbox.files(name)[0].ends_with("tfstate-fix.exe"), name.ends_with(".exe"));
    }
}

#[test]
fn the_action_builds_only_where_there_is_no_binary_and_never_runs_a_wrong_one() {
    let mut sandbox = Sandbox::new();
    let server = github::start(&mut sandbox);
    release(&sandbox);
    let install = |reference: &str, sha256: &str| {
        github::new_runner(&sandbox);
        sandbox.write("calls", "");
        let names = [
            ("github.action_repository", "o/tool"),
            ("github.action_ref", reference),
            ("inputs.sha256", sha256),
            ("inputs.plan", "false"),
        ];
        let result = github::action(&sandbox, &context(&names));
        assert_eq!(
            github::shell(&sandbox, "tfstate-fix --version", &context(&[])).code == Some(0),
            result.is_ok()
        );
        result.map(|()| {
            if sandbox.read("calls").contains("cargo install --locked") { "built" } else { "downloaded" }
        })
    };
    let listed = sandbox.read(&format!("releases/{TAG}/SHA256SUMS"))[..64].to_uppercase();
    assert_eq!([install(TAG, ""), install(TAG, &listed)], [Ok("downloaded"), Ok("downloaded")]);
    assert_eq!([install("main", ""), install("v9.9.9", "")], [Ok("built"), Ok("built")]);
    assert!(install("main", &listed).unwrap_err().contains("pins a binary"));
    assert!(install(TAG, "abc").unwrap_err().contains("not the one that you gave"));
    sandbox.write(&format!("releases/{TAG}/{LINUX}"), "#!/bin/sh\n");
    assert!(install(TAG, "").unwrap_err().contains("does not have the checksum"));
    server.intercept(|_| Fate::Refuse(403));
    assert!(install(TAG, "").unwrap_err().contains("HTTP 403"));
}
