//! The environments of a directory, each of which is a state of its own.

use serde_json::json;

use crate::support::states::state_text;
use crate::support::*;

const SETTINGS: &str = r#"
directory "app" {
  environment "prod" { backend_config = ["prod.hcl"] }
  environment "test" { backend_config = ["path=${environment}.tfstate"] }
}
"#;

/// A root with two environments, whose states are local.
fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".tfstate-fix.hcl", SETTINGS);
    sandbox.write("app/main.tf", "terraform {\n  backend \"local\" {}\n}\n");
    sandbox.write("app/prod.hcl", "path = \"prod.tfstate\"\n");
    for name in ["prod", "test"] {
        sandbox.write(
            &format!("app/{name}.tfstate"),
            state_text(1, name, &format!("t.a={name}-a t.b={name}-b")),
        );
    }
    sandbox
}

fn initialise(sandbox: &Sandbox, name: &str) {
    let backend =
        json!({"type": "local", "config": {"path": format!("{name}.tfstate"), "workspace_dir": null}});
    sandbox.write("app/.terraform/terraform.tfstate", json!({"version": 3, "backend": backend}).to_string());
}

fn locations(ran: Ran) -> Vec<String> {
    let report = ran.ok().json();
    report["states"]
        .as_array()
        .unwrap()
        .iter()
        .map(|state| state["location"].as_str().unwrap().into())
        .collect()
}

/// The command in a report that has this word.
fn printed(ran: &Ran, word: &str) -> String {
    let all = ran.all();
    let line = all.lines().find(|line| line.contains("tfstate-fix ") && line.contains(word)).expect(&all);
    line[line.find("tfstate-fix ").unwrap()..].to_owned()
}

#[test]
fn a_search_takes_each_environment_once_whatever_init_has_recorded() {
    let sandbox = repository();
    for recorded in [None, Some("prod"), Some("mine")] {
        recorded.inspect(|name| initialise(&sandbox, name));
        for command in ["plan", "list"] {
            assert_eq!(
                locations(sandbox.run(&format!("{command} -r . --format json"))),
                ["app@prod", "app@test"]
            );
        }
    }
    assert_eq!(locations(sandbox.run("plan -r .@test --format json")), ["app@test"]);
    assert_eq!(locations(sandbox.run("--chdir app plan @prod ./@test --format json")), [".@prod", ".@test"]);
    sandbox.run("history -r .").ok().says("app@prod").says("app@test");
    sandbox.run("unlock -r .").ok().says("0 locks held in 2 states.");
    sandbox.run("show t.a id --state app@test").ok().says("test-a");
    sandbox.run("diff app@prod app@test").ok().says("prod-a").says("test-a");
    sandbox.refuses("plan -r .@staging", "no directory below . has the environment staging");
}

#[test]
fn a_directory_alone_means_the_environment_for_which_it_is_initialised() {
    let sandbox = repository();
    sandbox.refuses("plan app", "is initialised for none. Name one, as in 'app@NAME'");
    initialise(&sandbox, "test");
    assert_eq!(locations(sandbox.run("plan app --format json")), ["app@test"]);
    sandbox.refuses("mv -y t.a t.c --state app@prod --to-state app", "another environment than test");

    initialise(&sandbox, "mine");
    sandbox.write("app/mine.tfstate", state_text(1, "mine", "t.a=mine-a"));
    sandbox.run("list app --select id").ok().says("mine-a").says("without any of its environments");
}

#[test]
fn what_is_printed_or_saved_reaches_the_same_environment_after_another_init() {
    let sandbox = repository();
    let (prod, test) = (sandbox.objects("app/prod.tfstate"), sandbox.read("app/test.tfstate"));
    initialise(&sandbox, "prod");
    let removed = sandbox.run("rm -y t.a --state app").ok();
    initialise(&sandbox, "test");
    sandbox.shell(&format!("{} -y", printed(&removed, "app@prod"))).ok();
    assert_eq!(sandbox.objects("app/prod.tfstate"), prod);

    initialise(&sandbox, "prod");
    sandbox.run("rm t.b --state app --out saved").ok();
    initialise(&sandbox, "test");
    let record = sandbox.read("app/.terraform/terraform.tfstate");
    sandbox.run("apply -y --plan saved").ok();
    assert!(!sandbox.read("app/prod.tfstate").contains("prod-b"));
    sandbox.run("undo -y --no-settings").fails("no environments");
    sandbox.run("undo -y").ok();
    assert_eq!(sandbox.objects("app/prod.tfstate"), prod);
    assert_eq!(
        [sandbox.read("app/test.tfstate"), sandbox.read("app/.terraform/terraform.tfstate")],
        [test, record]
    );
}

#[test]
fn a_move_between_environments_has_a_way_back() {
    let sandbox = repository();
    let objects = || ["prod", "test"].map(|name| sandbox.objects(&format!("app/{name}.tfstate")));
    let before = objects();
    let moved = sandbox.run("--chdir app mv -y t.a t.c --state @prod --to-state @test --format json").ok();
    assert!(sandbox.read("app/test.tfstate").contains("prod-a"));
    sandbox.shell(&moved.move_back().replace(" mv ", " mv -y ")).ok();
    assert_eq!(objects(), before);
}

#[test]
fn printed_commands_repeat_the_settings_file_that_gave_the_environment() {
    let sandbox = repository();
    sandbox.write(
        "ci/swapped.hcl",
        SETTINGS.replace("\"app\"", "\"../app\"").replace("${environment}", "other"),
    );
    sandbox.write("app/other.tfstate", state_text(1, "other", "t.a=other-a"));
    let removed = sandbox.run("rm -y t.a --state app@test --settings ci/swapped.hcl").ok();
    sandbox.shell(&format!("{} -y", printed(&removed, "app@test"))).ok();
    assert!(sandbox.read("app/other.tfstate").contains("other-a"));
    assert_eq!(sandbox.json("app/test.tfstate")["serial"], 1);
}

#[test]
fn an_environment_that_is_in_doubt_is_refused() {
    let sandbox = repository();
    sandbox.refuses("rm -y t.a --state app@prd", "did you mean prod?");
    sandbox.refuses("rm -y t.a --state app@prod --backend-config path=test.tfstate", "changes `path`");
    for (config, message) in
        [("prod", "has the backend settings of prod"), ("./prod", "is also the state of app@test")]
    {
        sandbox.write(".tfstate-fix.hcl", SETTINGS.replace("${environment}", config));
        sandbox.refuses("list -r .", message);
    }
    for (text, message) in [
        (format!("format_version = 1\n{SETTINGS}"), "needs format_version = 2"),
        (SETTINGS.replace("directory", "directroy"), "did you mean directory?"),
    ] {
        sandbox.write(".tfstate-fix.hcl", text);
        sandbox.refuses("list -r app", message);
        sandbox.refuses("list -r .@prod", message);
    }
    sandbox.write(".tfstate-fix.hcl", SETTINGS);
    sandbox.write("ci/.tfstate-fix.hcl", "directory \"../app\" {}");
    sandbox.refuses("--chdir ci plan ../app@prod", "leaves the directory of its file");
    sandbox.write("app/terragrunt.hcl", "");
    sandbox.refuses("plan app@prod", "Terragrunt sets its backend");
}

#[test]
fn an_environment_keeps_its_credentials_out_of_reports_and_records() {
    let (backend, sandbox) = (http_backend::HttpBackend::start(), Sandbox::new());
    backend.with("prod", |slot| slot.state = Some(state_text(1, "l", "t.a=a t.b=b")));
    let url = format!("{}/prod", backend.server.url());
    sandbox.write("app/main.tf", "terraform {\n  backend \"http\" {}\n}\n");
    sandbox.write(
        "app/prod.hcl",
        format!("address = \"{url}\"\nlock_address = \"{url}/lock\"\nunlock_address = \"{url}/lock\"\nusername = \"me\"\npassword = \"hunter2-http\"\n"),
    );
    sandbox.write(".tfstate-fix.hcl", SETTINGS);
    sandbox.run("rm t.a --state app@prod --out saved").ok().never_says("hunter2");
    sandbox
        .run("apply -y --plan saved")
        .ok()
        .says("not initialised for this environment")
        .never_says("hunter2");
    assert_eq!(sandbox.files_holding("hunter2-http"), ["app/prod.hcl"]);
    // The backups are those of the state, whatever it is called.
    let by_url = format!("restore -y {url} --lock=false");
    sandbox.run(&by_url).ok();
    assert!(backend.state("prod").contains("\"id\": \"a\""));
}

#[test]
fn the_stored_sample_of_format_2_still_opens() {
    let sandbox = Sandbox::new();
    sandbox
        .shell(&format!(
            "cp -r '{}'/. .",
            crate::support::repository("testdata/formats/settings-2").display()
        ))
        .ok();
    for name in ["prod", "test"] {
        sandbox.write(&format!("envs/app/{name}.tfstate"), state_text(1, name, "t.a=a"));
    }
    assert_eq!(locations(sandbox.run("plan -r . --format json")), ["envs/app@prod", "envs/app@test"]);
}

#[test]
fn a_file_of_actions_can_name_an_environment() {
    let sandbox = repository();
    initialise(&sandbox, "test");
    let block = "dir = \"app@prod\"\nskip_plan = true\nactions = [\"rm t.a\"]";
    sandbox.write("one.hcl", format!("migration \"state\" \"one\" {{\n{block}\n}}\n"));
    sandbox.run("run -y one.hcl").ok();
    assert_eq!(
        ["prod", "test"].map(|name| sandbox.json(&format!("app/{name}.tfstate"))["serial"].clone()),
        [2, 1]
    );
}

#[test]
fn the_errored_file_of_one_environment_is_no_copy_of_another() {
    let sandbox = repository();
    initialise(&sandbox, "prod");
    sandbox.write("app/errored.tfstate", state_text(2, "prod", "t.a=prod-a t.b=prod-b t.c=prod-c"));
    sandbox.run("history app@prod --all").ok().says("errored.tfstate");
    sandbox.run("history app@test --all").ok().never_says("errored.tfstate");
    let repair = "doctor app@test --fix -y --include-suspected";
    sandbox.write("app/test.tfstate", state_text(1, "new", ""));
    sandbox.run(repair).never_says("errored.tfstate");
    std::fs::remove_file(sandbox.path("app/test.tfstate")).unwrap();
    sandbox.run(repair).never_says("errored.tfstate");

    sandbox.write("app/prod.tfstate", "");
    sandbox.run(repair).says("may be that of another environment").says("--agree=other-lineage");
    assert!(!sandbox.path("app/test.tfstate").exists());

    sandbox.write("app/prod.tfstate", state_text(1, "other", "t.a=x"));
    sandbox.run(repair).never_says("may be that of another");
    assert!(sandbox.read("app/test.tfstate").contains("prod-c"));
}

#[test]
fn the_errored_file_of_one_workspace_is_no_copy_of_another() {
    let sandbox = Sandbox::new();
    sandbox.write("a/terraform.tfstate.d/prod/terraform.tfstate", state_text(1, "prod", "t.a=a"));
    sandbox.write("a/errored.tfstate", state_text(2, "prod", "t.a=a t.b=b"));
    sandbox.run("doctor a --workspace default --fix -y --include-suspected").never_says("errored.tfstate");
    assert!(!sandbox.path("a/terraform.tfstate").exists());
    sandbox.run("history a --workspace prod --all").ok().says("errored.tfstate");
}

#[test]
fn a_state_that_no_environment_lists_is_found_and_only_its_plans_need_an_environment() {
    let sandbox = repository();
    let with_arguments = "\"app\" {\n  plan_args = [\"-var-file=${environment}.tfvars\"]";
    sandbox.write(".tfstate-fix.hcl", SETTINGS.replace("\"app\" {", with_arguments));
    sandbox.write("app/dev.tfstate", state_text(1, "dev", "t.a=dev-a"));
    initialise(&sandbox, "dev");
    let warning = "without any of its environments";
    sandbox.run("list app").ok().says("t.a").says(warning);
    sandbox.run("unlock app").ok().says("is not locked").says(warning);
    let all = sandbox.run("plan -r . --format json").says(warning);
    assert_eq!(locations(all), ["app@prod", "app@test", "app/dev.tfstate"]);
    sandbox.script("cli", "exit 1");
    sandbox.run("rm t.a --state app --verify -y --cli ./cli").fails("`plan_args` needs an environment");
}

#[test]
fn a_search_passes_over_an_environment_that_was_never_applied() {
    let sandbox = repository();
    std::fs::remove_file(sandbox.path("app/test.tfstate")).unwrap();
    sandbox.run("list -r . --secrets").ok().says("warning: app@test: there is no such state");
    sandbox
        .run("list -r . --secrets --all-copies")
        .ok()
        .says("Searched 1 state")
        .says("app@test: there is no such state");
    sandbox.run("list app@test --secrets").fails("there is no state here");
}

#[test]
fn a_split_by_backend_config_speaks_of_the_state_that_init_has_recorded() {
    let sandbox = repository();
    initialise(&sandbox, "prod");
    let split = |name: &str| {
        let source = format!("--state app --backend-config path={name}.tfstate");
        sandbox.run(&format!("mv t.a t.a --no-settings {source} --to-state new.tfstate --dry-run")).ok()
    };
    split("test").says("the directory is initialised for another state");
    split("prod").never_says("other states");
}
