//! The CI recipes in `docs/ci`: linted, and their shell steps run with a stand-in for `gh`.

use serde_json::json;

use crate::github::{self, LINUX, SERVER, context, yaml};
use crate::releases::{TAG, release};
use crate::servers::{Daemon, sign_in_to_s3};
use crate::support::*;
use crate::tools::installed;

const BACKUPS: &str = "s3://states/backups/";

/// True if no step failed.
fn job(sandbox: &Sandbox, name: &str, head: &str) -> bool {
    let names = [
        ("vars.TFSTATE_FIX_STATES", ". second"),
        ("vars.TFSTATE_FIX_BACKUP_DIR", BACKUPS),
        ("vars.TFSTATE_FIX_REPOSITORY", "o/tool"),
        ("vars.TFSTATE_FIX_VERSION", TAG),
        ("secrets.TFSTATE_FIX_VARIABLES", &sandbox.read("secrets")),
        ("github.event.pull_request.number", "7"),
        ("github.event.pull_request.head.sha", head),
        ("runner.temp", "temp"),
        ("env.GITHUB_REPOSITORY", "o/r"),
    ];
    github::job(sandbox, &yaml("docs/ci/github.yml"), name, &context(&names))
        .inspect_err(|printed| eprintln!("{printed}"))
        .is_ok()
}

fn repository_with_faults(minio: &Daemon) -> Sandbox {
    let mut sandbox = Sandbox::demo();
    sign_in_to_s3(&mut sandbox, minio.port);
    sandbox.write("secrets", format!("client_secret = \"{SECRET}\""));
    sandbox.write("second", fixture(PHANTOM));
    github::start(&mut sandbox);
    release(&sandbox);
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
    sandbox.write("artifacts.json", r#"{"artifacts": []}"#);
    let imitation = json!({"id": 1, "user": {"login": "someone"}, "body": "<!-- tfstate-fix --> mine"});
    sandbox.write("comments.json", json!([imitation]).to_string());
    let comment = || {
        let comments = sandbox.json("comments.json");
        assert_eq!((comments.as_array().unwrap().len(), &comments[0]), (2, &imitation));
        comments[1]["body"].as_str().unwrap().to_owned()
    };

    // The demo has the cluster and the pool of the second state too, which gives two of these.
    assert!(job(&sandbox, "plan", "one") && comment().contains("7 findings in 2 states"));
    sandbox.write(".tfstate-fix.hcl", "not hcl");
    assert!(!job(&sandbox, "plan", "two") && comment().contains("failed"));
    sandbox.write(".tfstate-fix.hcl", "ignore {\naddress = \"*\"\nstate = \"second\"\nreason = \"r\"\n}");
    assert!(job(&sandbox, "plan", "three") && comment().contains("3 ignored"));

    assert!(!job(&sandbox, "apply", "two"));
    assert_eq!(sandbox.read(STATE), fixture("demo/terraform.tfstate"));
    assert!(job(&sandbox, "apply", "three") && sandbox.read("summary.md").contains("3 patched"));
    assert_patched(&sandbox);
    assert_eq!(sandbox.read("second"), fixture(PHANTOM));
}

#[test]
fn the_gitlab_and_atlantis_steps_plan_and_apply() {
    let (gitlab, atlantis) = (yaml("docs/ci/gitlab.yml"), yaml("docs/ci/atlantis.yml"));
    let (workflow, install) =
        (&atlantis["workflows"]["tfstate-fix"], gitlab[".tfstate-fix"]["before_script"][0].as_str().unwrap());
    let in_gitlab = [&gitlab["tfstate-fix-plan"]["script"][0], &gitlab["tfstate-fix-apply"]["script"][0]];
    let in_atlantis = [&workflow["plan"]["steps"][1]["run"], &workflow["apply"]["steps"][0]["run"]];
    let url = format!("TOOL_URL={SERVER}/o/tool/releases/download/{TAG}/{LINUX}");
    for (scripts, before) in [
        (in_gitlab, format!("{url} TOOL_SHA256=$(sha256sum < built | cut -c -64)\n{install}")),
        (in_gitlab, format!("TOOL_GIT=file:///tool TOOL_REV=abc\n{install}")),
        (in_atlantis, "cp built bin/tfstate-fix".into()),
    ] {
        let minio = Daemon::minio();
        let sandbox = repository_with_faults(&minio);
        let mut names = context(&[
            ("env.STATES", ". second"),
            ("env.BACKUP_DIR", BACKUPS),
            ("env.WORKSPACE", "default"),
            ("env.PLANFILE", "default.tfplan"),
            ("env.TMPDIR", "temp"),
        ]);
        for script in scripts {
            github::shell(&sandbox, &format!("{before}\n{}", script.as_str().unwrap()), &names).ok();
            // Only the step that applies gets the secret.
            names.insert("env.VARIABLES".into(), "secrets".into());
        }
        assert_patched(&sandbox);
        github::shell(&sandbox, &format!("{url} TOOL_SHA256={}\n{install}", "0".repeat(64)), &names)
            .fails("did NOT match");
    }
}
