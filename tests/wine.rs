//! The Windows build, run by Wine, together with the Linux build and with PowerShell. `scripts/test-windows` runs these.

#![cfg(target_os = "linux")]

#[allow(unused_imports)]
mod support;

use std::process::Command;

use serde_json::json;
use support::*;

fn given(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run scripts/test-windows"))
}

fn with_wine(mut command: Command) -> Command {
    command.envs(std::env::vars().filter(|(name, _)| name.starts_with("WINE"))).env("LC_ALL", "C.UTF-8");
    command
}

fn on_windows(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    Ran::of(with_wine(sandbox.program("wine")).arg(given("WINDOWS_BINARY")).args(arguments))
}

/// Runs a line in PowerShell, where `tfstate-fix` is the Windows build.
fn in_powershell(sandbox: &Sandbox, line: &str) -> Ran {
    sandbox.script("tfstate-fix", &format!("exec wine {} \"$@\"", given("WINDOWS_BINARY")));
    let mut command = with_wine(sandbox.program(given("POWERSHELL")));
    command.envs([
        ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
        ("POWERSHELL_UPDATECHECK", "Off"),
        ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
    ]);
    Ran::of(command.args(["-NoProfile", "-Command", &format!("$env:PATH = \"${{PWD}}:$env:PATH\"; {line}")]))
}

fn line_with(ran: &Ran, start: &str) -> String {
    let all = ran.all();
    all.lines().map(str::trim).find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("{all}")).into()
}

#[test]
fn each_system_takes_back_what_the_other_wrote() {
    let sandbox = Sandbox::new();
    sandbox.write("envs/prod/terraform.tfstate", fixture(PHANTOM));
    sandbox.write(".tfstate-fix.hcl", "backup_dir = \"kept/here\"\n");
    let is_patched = || sandbox.run("plan envs/prod --detailed-exitcode").code == Some(0);

    sandbox.run("apply envs/prod -y").ok();
    on_windows(&sandbox, &["restore", "envs\\prod", "-y"]).ok();
    assert!(!is_patched());
    on_windows(&sandbox, &["plan", ".\\envs\\prod", "--out", "plan.json"]).ok();
    sandbox.run("apply --plan plan.json -y").ok();
    on_windows(&sandbox, &["undo", "-y"]).ok();
    assert!(!is_patched());
    on_windows(&sandbox, &["apply", "envs\\prod", "-y"]).ok();
    assert!(is_patched());
    let below = |arguments| Ran::of(sandbox.command(arguments).current_dir(sandbox.path("envs")));
    below("undo -y").fails("was started elsewhere");
    sandbox.run("undo --dry-run").ok().says("Run 0005-");
    below("undo 5 -y").ok();
    assert!(!is_patched());
    let folders = sandbox
        .files_ending(".tfstate.backup")
        .into_iter()
        .map(|name| name.rsplit_once('/').unwrap().0.to_owned());
    assert_eq!(std::collections::HashSet::<_>::from_iter(folders).len(), 1);
}

#[test]
fn printed_commands_work_in_powershell() {
    let sandbox = Sandbox::new();
    let name = "it's $(a) `b`; c,d @e \u{2019}é";
    sandbox.write(&format!("{name}/{STATE}"), fixture(PHANTOM));
    let patched = on_windows(&sandbox, &["apply", name, "-y"]).ok();
    in_powershell(&sandbox, &(line_with(&patched, "tfstate-fix restore") + " -y")).ok().says("Restored");

    for key in ["a \"b\" $c\\", "\u{202e}'; New-Item ran; '$(New-Item ran)\""] {
        sandbox.write(STATE, state_of("a_b", json!({"index_key": key, "attributes": {"id": "i"}})));
        sandbox.write("other/main.tf", "");
        let address = format!("a_b.r[{}]", json!(key));
        let moved = on_windows(
            &sandbox,
            &["mv", &address, &address, "--to-state", "other", "-y", "--format", "json"],
        )
        .ok();
        in_powershell(&sandbox, &moved.says("tfstate-fix mv").move_back()).ok();
        assert_eq!(sandbox.json(STATE)["resources"][0]["instances"][0]["index_key"], key);
        assert!(!sandbox.path("ran").exists());
    }
}

#[test]
fn the_commands_that_clear_a_lock_and_a_stray_file_work_in_powershell() {
    let (backend, sandbox) = (http_backend::HttpBackend::start(), Sandbox::new());
    backend.with("a", |slot| slot.state = Some(fixture(PHANTOM)));
    let url = format!("{}/a", backend.server.url());
    let block = format!(
        "address = \"{url}\"\nlock_address = \"{url}/lock\"\nunlock_address = \"{url}/lock\"\nretry_max = 0"
    );
    sandbox.write("[my] dir/main.tf", format!("terraform {{\nbackend \"http\" {{\n{block}\n}}\n}}\n"));
    sandbox.write("[my] dir/terraform.tfstate", "");
    in_powershell(&sandbox, &line_with(&on_windows(&sandbox, &["plan", "[my] dir"]).ok(), "Remove-Item"))
        .ok();
    assert!(!sandbox.path("[my] dir/terraform.tfstate").exists());

    backend.server.intercept(|request| {
        if request.method == "UNLOCK" { server::Fate::Refuse(500) } else { server::Fate::Pass }
    });
    let stuck = on_windows(&sandbox, &["apply", "[my] dir", "-y"]).fails("may be left behind");
    sandbox.script("terraform", r#"echo "${PWD##*/} $TF_WORKSPACE $1""#);
    let line = format!(
        "$env:TF_WORKSPACE = 'mine'; {}; terraform after",
        stuck.stderr.split('`').rfind(|part| part.contains("force-unlock")).unwrap()
    );
    let ran = in_powershell(&sandbox, &line).ok().says("[my] dir default force-unlock").says(" mine after");
    ran.never_says("dir mine");
}
