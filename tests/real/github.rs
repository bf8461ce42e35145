//! A stand-in for GitHub: a runner for the shell steps of workflows and of our action, and a server for releases.

use std::collections::BTreeMap;
use std::fs;

use regex::{Captures, Regex};
use serde_json::json;
use yaml_rust2::{Yaml, YamlLoader};

use crate::support::server::{Response, Server};
use crate::support::*;
use crate::tools::installed;

pub const SERVER: &str = "https://github.example.test";
pub const LINUX: &str = "tfstate-fix-x86_64-unknown-linux-musl";

/// The values of expressions, such as `inputs.plan`. Those that start with `env.` are also the steps' environment.
pub type Context = BTreeMap<String, String>;

pub fn yaml(path: &str) -> Yaml {
    YamlLoader::load_from_str(&fs::read_to_string(repository(path)).unwrap()).unwrap().remove(0)
}

pub fn context(pairs: &[(&str, &str)]) -> Context {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// Enough of GitHub's expressions for our files. What is false is empty.
fn evaluate(value: &Yaml, context: &Context) -> String {
    let term = |term: &str| match term.split_once(" == ") {
        _ if term == "!cancelled()" => "true".into(),
        Some((name, text)) => if context[name] == text.trim_matches('\'') { "true" } else { "" }.into(),
        None => context.get(term).cloned().unwrap_or_default(),
    };
    let all = |part: &str| {
        part.split(" && ").map(term).reduce(|first, next| if first.is_empty() { first } else { next })
    };
    let any = |found: &Captures| {
        found[1].split(" || ").filter_map(all).find(|value| !value.is_empty()).unwrap_or_default()
    };
    let text = value.as_bool().map(|flag| flag.to_string()).or(value.as_str().map(Into::into)).unwrap();
    Regex::new(r"\$\{\{ (.*?) \}\}").unwrap().replace_all(&text, any).into()
}

fn with(context: &Context, prefix: &str, values: &Yaml) -> Context {
    let added = values
        .as_hash()
        .into_iter()
        .flatten()
        .map(|(name, value)| (format!("{prefix}.{}", name.as_str().unwrap()), evaluate(value, context)));
    context.clone().into_iter().chain(added).collect()
}

/// Serves the releases that `gh release create` has put in the sandbox. As on GitHub, a download is redirected.
///
/// `cargo`, `rustup` and `sudo` only note their arguments in `calls`, and a build gives the program under test.
pub fn start(sandbox: &mut Sandbox) -> Server {
    let releases = sandbox.path("releases");
    sandbox.set("RELEASES", releases.display());
    let server =
        Server::start(move |request| match request.url.path().strip_prefix("/o/tool/releases/download") {
            Some(file) => {
                Response::new(302, "").with("location", format!("https://files.example.test{file}"))
            }
            None => fs::read(releases.join(&request.url.path()[1..]))
                .map_or(Response::new(404, ""), |file| Response::new(200, file)),
        });
    server.stand_in_for_the_clouds(sandbox);
    sandbox.set("CURL_CA_BUNDLE", sandbox.path(".ca.pem").display());
    sandbox.write("calls", "");
    sandbox.write("bin/.keep", "");
    sandbox.script("built", &format!("exec {BINARY} \"$@\""));
    let note = r#"echo "${0##*/} $*" >> "$HOME/calls""#;
    let build = r#"[ -n "${TARGET:-}" ] && to=target/$TARGET/release || to=$(sed -n 's/.*--root \([^ ]*\).*/\1/p' <<< "$*")/bin
        [ "$to" = /bin ] || { mkdir -p "$to"; cp "$HOME/built" "$to/tfstate-fix$([[ $to != *msvc* ]] || echo .exe)"; }"#;
    sandbox.script("bin/cargo", &format!("{note}\n{build}"));
    sandbox.script("bin/rustup", &format!("{note}\n[ $1 != run ] || exec \"${{@:4}}\""));
    sandbox.script("bin/sudo", note);
    server
}

/// Runs a script on a machine that has no `tfstate-fix` until a step installs it.
pub fn shell(sandbox: &Sandbox, script: &str, context: &Context) -> Ran {
    let added = fs::read_to_string(sandbox.path("temp/path")).unwrap_or_default();
    let folders = [
        sandbox.path("bin"),
        repository("tests/real"),
        installed("jq-1.7.1/bin"),
        "/usr/bin".into(),
        "/bin".into(),
    ];
    let path = std::env::join_paths(added.lines().map(Into::into).chain(folders)).unwrap();
    let mut command = sandbox.program("/bin/bash");
    command.args(["-eo", "pipefail", "-c", script]).env("PATH", path).env("GITHUB_SERVER_URL", SERVER);
    command.envs(
        [("RUNNER_TEMP", "temp"), ("GITHUB_PATH", "temp/path"), ("GITHUB_STEP_SUMMARY", "summary.md")]
            .map(|(name, file)| (name, sandbox.path(file))),
    );
    command.env("GITHUB_ACTION_PATH", repository(""));
    Ran::of(
        command.envs(context.iter().filter_map(|(name, value)| Some((name.strip_prefix("env.")?, value)))),
    )
}

/// Runs a job of a workflow on a new runner. The error has what the steps printed.
pub fn job(sandbox: &Sandbox, workflow: &Yaml, name: &str, context: &Context) -> Result<(), String> {
    let job = &workflow["jobs"][name];
    new_runner(sandbox);
    steps(sandbox, &job["steps"], &with(&with(context, "env", &workflow["env"]), "env", &job["env"]))
}

pub fn new_runner(sandbox: &Sandbox) {
    _ = fs::remove_dir_all(sandbox.path("temp"));
    sandbox.write("temp/path", "");
}

/// `context` has the inputs that were given.
pub fn action(sandbox: &Sandbox, context: &Context) -> Result<(), String> {
    let (action, mut context) = (yaml("action.yml"), context.clone());
    for (name, input) in action["inputs"].as_hash().unwrap() {
        let usual = evaluate(&input["default"], &context);
        context.entry(format!("inputs.{}", name.as_str().unwrap())).or_insert(usual);
    }
    let given = context.keys().filter_map(|name| name.strip_prefix("inputs."));
    assert!(given.into_iter().all(|name| !action["inputs"][name].is_badvalue()));
    steps(sandbox, &action["runs"]["steps"], &context)
}

/// After a failure, only steps that ask for it are run.
fn steps(sandbox: &Sandbox, steps: &Yaml, context: &Context) -> Result<(), String> {
    let mut result = Ok(());
    for step in steps.as_vec().unwrap() {
        let condition = step["if"].as_str();
        if (result.is_err() && !condition.is_some_and(|text| text.contains("!cancelled()")))
            || (condition.is_some() && evaluate(&step["if"], context).is_empty())
        {
            continue;
        }
        let own = match (step["run"].as_str(), step["uses"].as_str().unwrap_or_default()) {
            (Some(script), _) => {
                let ran = shell(sandbox, script, &with(context, "env", &step["env"]));
                if ran.code == Some(0) { Ok(()) } else { Err(ran.all()) }
            }
            (_, used) if used.starts_with("./") => action(sandbox, &with(context, "inputs", &step["with"])),
            (_, used) if used.contains("upload-artifact") => {
                upload(sandbox, &evaluate(&step["with"]["path"], context), context)
            }
            _ => Ok(()),
        };
        result = result.and(own);
    }
    result
}

fn upload(sandbox: &Sandbox, path: &str, context: &Context) -> Result<(), String> {
    if path == "dist" {
        sandbox.shell("mkdir -p uploaded; mv dist/* uploaded; rmdir dist").ok();
        return Ok(());
    }
    let plan = fs::read(sandbox.path(path)).map_err(|error| error.to_string())?;
    let mut list = sandbox.json("artifacts.json");
    let artifacts = list["artifacts"].as_array_mut().unwrap();
    let id = artifacts.len();
    artifacts.push(json!({"expired": false, "created_at": id, "workflow_run": {"id": id, "head_sha": context["env.HEAD_SHA"]}}));
    sandbox.write(&format!("runs/{id}/plan.json"), plan);
    sandbox.write("artifacts.json", list.to_string());
    Ok(())
}
