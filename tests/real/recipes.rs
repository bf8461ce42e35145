//! The CI recipes in `docs/ci`: linted, and their shell steps run with a stand-in for `gh`.

use std::fs;

use serde_json::json;
use yaml_rust2::{Yaml, YamlLoader};

use crate::servers::{Daemon, sign_in_to_s3};
use crate::support::*;
use crate::tools::installed;

const BACKUPS: &str = "s3://states/backups/";

fn recipe(name: &str) -> Yaml {
    YamlLoader::load_from_str(&fs::read_to_string(repository("docs/ci").join(name)).unwrap())
        .unwrap()
        .remove(0)
}

fn step(sandbox: &Sandbox, script: &str, head: &str) -> Ran {
    let folders = [sandbox.path("bin"), repository("tests/real"), installed("jq-1.7.1/bin")];
    let path = folders.map(|folder| folder.display().to_string()).join(":");
    let mut command = sandbox.program("bash");
    command.args(["-eo", "pipefail", "-c", &format!("PATH={path}:$PATH\n{script}")]).envs([
        ("STATES", ". second"),
        ("BACKUP_DIR", BACKUPS),
        ("TOOL_GIT", "file:///tool"),
        ("TOOL_REV", "abc"),
        ("PULL_REQUEST", "7"),
        ("HEAD_SHA", head),
        ("ARTIFACT", "plan-7"),
        ("GITHUB_REPOSITORY", "o/r"),
        ("GITHUB_STEP_SUMMARY", "summary.md"),
        ("RUNNER_TEMP", "temp"),
        ("WORKSPACE", "default"),
        ("PLANFILE", "default.tfplan"),
    ]);
    // Only the step that applies gets the secret: as text in GitHub, and as a file elsewhere.
    if script.contains("tfstate-fix apply") {
        command.env(
            "VARIABLES",
            if script.contains("printenv") { sandbox.read("secrets") } else { "secrets".into() },
        );
    }
    Ran::of(&mut command)
}

/// Runs a job on a new runner, as GitHub would: after a failure, only steps with an `if`. True if none failed.
fn job(sandbox: &Sandbox, name: &str, head: &str) -> bool {
    _ = fs::remove_dir_all(sandbox.path("temp"));
    sandbox.write("temp/.keep", "");
    let mut is_ok = true;
    for item in recipe("github.yml")["jobs"][name]["steps"].as_vec().unwrap() {
        if !is_ok && item["if"].is_badvalue() {
            continue;
        }
        if let Some(script) = item["run"].as_str() {
            let ran = step(sandbox, script, head);
            eprintln!("{}", ran.stderr);
            is_ok &= ran.code == Some(0);
        } else if item["uses"].as_str().unwrap().contains("upload-artifact")
            && sandbox.path("temp/plan.json").exists()
        {
            let mut list = sandbox.json("artifacts.json");
            let artifacts = list["artifacts"].as_array_mut().unwrap();
            let id = artifacts.len();
            artifacts.push(
                json!({"expired": false, "created_at": id, "workflow_run": {"id": id, "head_sha": head}}),
            );
            sandbox.write(&format!("runs/{id}/plan.json"), sandbox.read("temp/plan.json"));
            sandbox.write("artifacts.json", list.to_string());
        }
    }
    is_ok
}

fn repository_with_faults(minio: &Daemon) -> Sandbox {
    let mut sandbox = Sandbox::demo();
    sign_in_to_s3(&mut sandbox, minio.port);
    sandbox.write("secrets", format!("client_secret = \"{SECRET}\""));
    sandbox.write("second", fixture(PHANTOM));
    sandbox
}

fn assert_patched(sandbox: &Sandbox) {
    sandbox.run("plan --detailed-exitcode").ok();
    sandbox.run(&format!("history --backup-dir {BACKUPS}")).ok().says("aks-empty-client-secret");
    assert!(sandbox.read(STATE).contains(SECRET));
}

#[test]
fn actionlint_accepts_the_workflow() {
    let tools = installed("actionlint-1.7.12/bin");
    let mut command = Sandbox::new().program(tools.join("actionlint"));
    command
        .current_dir(repository(""))
        .arg("-shellcheck")
        .arg(tools.join("shellcheck"))
        .arg("docs/ci/github.yml");
    assert_eq!(Ran::of(&mut command).ok().all(), "");
}

#[test]
fn the_workflow_keeps_one_comment_and_applies_the_reviewed_plan() {
    let minio = Daemon::minio();
    let sandbox = repository_with_faults(&minio);
    sandbox.shell("mkdir bin; printf '#!/bin/sh\\n' > bin/cargo; chmod +x bin/cargo").ok();
    sandbox.write("artifacts.json", r#"{"artifacts": []}"#);
    let imitation = json!({"id": 1, "user": {"login": "someone"}, "body": "<!-- tfstate-fix --> mine"});
    sandbox.write("comments.json", json!([imitation]).to_string());
    let comment = || {
        let comments = sandbox.json("comments.json");
        assert_eq!((comments.as_array().unwrap().len(), &comments[0]), (2, &imitation));
        comments[1]["body"].as_str().unwrap().to_owned()
    };

    assert!(job(&sandbox, "plan", "one") && comment().contains("5 findings in 2 states"));
    sandbox.write(".tfstate-fix.hcl", "not hcl");
    assert!(!job(&sandbox, "plan", "two") && comment().contains("failed"));
    sandbox.write(".tfstate-fix.hcl", "ignore {\naddress = \"*\"\nstate = \"second\"\nreason = \"r\"\n}");
    assert!(job(&sandbox, "plan", "three") && comment().contains("1 ignored"));

    assert!(!job(&sandbox, "apply", "two"));
    assert_eq!(sandbox.read(STATE), fixture("demo/terraform.tfstate"));
    assert!(job(&sandbox, "apply", "three") && sandbox.read("summary.md").contains("3 patched"));
    assert_patched(&sandbox);
    assert_eq!(sandbox.read("second"), fixture(PHANTOM));
}

#[test]
fn the_gitlab_and_atlantis_steps_plan_and_apply() {
    let (gitlab, atlantis) = (recipe("gitlab.yml"), recipe("atlantis.yml"));
    let workflow = &atlantis["workflows"]["tfstate-fix"];
    for scripts in [
        [&gitlab["tfstate-fix-plan"]["script"][0], &gitlab["tfstate-fix-apply"]["script"][0]],
        [&workflow["plan"]["steps"][1]["run"], &workflow["apply"]["steps"][0]["run"]],
    ] {
        let minio = Daemon::minio();
        let sandbox = repository_with_faults(&minio);
        scripts.iter().for_each(|script| _ = step(&sandbox, script.as_str().unwrap(), "").ok());
        assert_patched(&sandbox);
    }
}
