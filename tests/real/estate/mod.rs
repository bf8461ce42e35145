//! A platform team's week on one repository: an incident, a leak, an object with two owners, and a split into three.

mod repository;

use std::collections::{BTreeMap, BTreeSet};

use repository::{NETWORK, PASSWORD, Repository, remote_state, resource, web};
use serde_json::{Value, json};

use crate::support::*;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("no list: {value}"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A location without its bucket and its ending.
fn short(location: &Value) -> &str {
    text(location).trim_start_matches("s3://states/").trim_end_matches(".tfstate")
}

/// The steps share one repository, since it takes most of the time to build it.
#[test]
fn a_dozen_roots_are_questioned_and_one_is_split_in_three() {
    let repository = Repository::build();
    the_bad_write_is_named(&repository);
    the_password_is_found_in_every_copy(&repository);
    only_the_queue_has_two_owners(&repository);
    doctor_is_right_for_every_root(&repository);
    the_split_is_proven_and_plans_clean(&repository);
}

fn the_bad_write_is_named(repository: &Repository) {
    let sandbox = &repository.sandbox;
    repository.within("dns", "terraform state rm terraform_data.record");
    let author = sandbox.shell("echo $(id -un)@$(uname -n)").ok().stdout;
    let report = sandbox.run("history -r . --since 1d --format json").ok().json();
    let writes = list(&report["writes"]);
    let states = BTreeSet::from_iter(writes.iter().map(|write| text(&write["state"])));
    assert_eq!(states.len(), 14, "{states:?}");
    let removing = Vec::from_iter(
        writes
            .iter()
            .filter(|write| short(&write["state"]) == "dns" && write["changes"]["removed"] != json!([])),
    );
    let [bad] = removing[..] else { panic!("{report:#}") };
    assert_eq!(Some(bad), writes.last());
    assert_eq!(bad["changes"]["removed"], json!(["terraform_data.record[0]", "terraform_data.record[1]"]));
    assert_eq!((text(&bad["writer"]["who"]), text(&bad["writer"]["operation"])), (author.trim(), "state-rm"));
    sandbox.run(&format!("list dns {}", text(&bad["previous_id"]))).ok().says("terraform_data.record[1]");
}

fn the_password_is_found_in_every_copy(repository: &Repository) {
    let sandbox = &repository.sandbox;
    // `iam` gets a backup that has the password, and then a present state that has not.
    sandbox.run("taint terraform_data.user --state iam -y").ok();
    sandbox.write("iam/terraform.tfvars", "password = \"FAKE-rotated-0001\"\n");
    repository.within("iam", "terraform apply -auto-approve");
    let outside = Sandbox::new();
    outside.write("leaked", format!("{PASSWORD}\n"));
    let search = format!("list -r . --holding-file {} --format json", outside.path("leaked").display());
    let found = |flag: &str| {
        let report = sandbox.run(&format!("{search} {flag}")).ok().never_says("w0rd").json();
        let mut copies = BTreeMap::<_, BTreeSet<_>>::new();
        for place in list(&report["places"]) {
            copies
                .entry(short(&place["state"]).to_owned())
                .or_default()
                .insert(text(&place["copy"]).to_owned());
        }
        copies
    };
    assert_eq!(Vec::from_iter(found("").into_keys()), ["edge", "vault"]);
    let all = found("--all-copies");
    assert_eq!(Vec::from_iter(all.keys()), ["edge", "iam", "vault"]);

    // Every copy that `history` knows has the password exactly if `show` finds it there.
    let history = sandbox.run("history iam --all --format json").ok().json();
    let ids = list(&history["copies"]).iter().chain(list(&history["entries"])).map(|copy| text(&copy["id"]));
    let has_it = |id: &&str| {
        sandbox
            .run(&format!("show terraform_data.user input --state iam --from {id} --reveal"))
            .stdout
            .contains(PASSWORD)
    };
    let holding = Vec::from_iter(ids.filter(has_it));
    assert!(holding.len() >= 3 && holding.iter().all(|id| all["iam"].contains(*id)), "{holding:?} {all:?}");
    assert!(!all["iam"].contains(""), "{all:?}");
}

fn only_the_queue_has_two_owners(repository: &Repository) {
    let ran = repository.sandbox.run("plan -r . --format json").ok();
    assert_eq!(
        (ran.findings(), ran.statuses().len()),
        (vec!["two-owners suspected".into()], 14),
        "{}",
        ran.all()
    );
    ran.says("terraform_data.old_queue").says("terraform_data.queue").says("tfstate-fix rm");
}

fn doctor_is_right_for_every_root(repository: &Repository) {
    let sandbox = &repository.sandbox;
    repository.root("cdn", &resource("cdn", "triggers_replace = \"two\""));
    let report = sandbox.run("doctor -r . --format json").ok().never_says("w0rd").json();
    let verdict = |state: &Value| {
        let counts = state["doctor"]["current"].as_object().unwrap_or_else(|| panic!("{state:#}")).iter();
        let counts =
            counts.filter(|(_, number)| **number != 0).map(|(name, number)| format!("{name}={number}"));
        let findings = list(&state["findings"]).iter().map(|finding| text(&finding["migration"]).to_owned());
        format!("{}: {}", short(&state["location"]), Vec::from_iter(counts.chain(findings)).join(" "))
    };
    let (clean, others): (Vec<_>, Vec<_>) =
        list(&report["states"]).iter().map(verdict).partition(|line| line.ends_with(": "));
    assert_eq!(others, ["cdn: replace=1", "dns: create=2 lost-entry lost-entry", "queue: two-owners"]);
    assert_eq!(
        clean.concat(),
        "api@prod: api@test: edge: iam: legacy: logs: mail: mono: vault: web: env:/green/web: "
    );
}

fn the_split_is_proven_and_plans_clean(repository: &Repository) {
    let sandbox = &repository.sandbox;
    repository.unit(
        "net",
        "",
        &(NETWORK.to_owned() + "output \"subnets\" { value = terraform_data.subnet[*].id }\n"),
    );
    let preview =
        sandbox.run("mv terraform_data.vpc terraform_data.vpc --state mono --to-state net --dry-run").ok();
    preview
        .says("key = \"net.tfstate\" region = \"us-east-1\" skip_credentials_validation = true")
        .never_says("use_lockfile =");
    repository.unit(
        "data",
        "dependency \"net\" {\nconfig_path = \"../net\"\n}\ninputs = { first = dependency.net.outputs.subnets[0], \
         second = dependency.net.outputs.subnets[1] }\n",
        &("variable \"first\" {}\nvariable \"second\" {}\noutput \"db\" { value = terraform_data.db.id }\n".to_owned()
            + &resource("db", "input = \"db-1\"\ntriggers_replace = [var.first, var.second]")),
    );
    let needs = "triggers_replace = [data.terraform_remote_state.data.outputs.db, data.terraform_remote_state.net.outputs.vpc]";
    repository.root("mono", &(remote_state("net") + &remote_state("data") + &resource("app", needs)));
    for (part, addresses) in
        [("net", "terraform_data.vpc terraform_data.subnet output.vpc"), ("data", "terraform_data.db")]
    {
        let actions = Vec::from_iter(addresses.split(' ').map(|address| format!("mv {address} {address}")));
        let body = format!("from_dir = \"mono\"\nto_dir = \"{part}\"\nactions = {}", json!(actions));
        sandbox
            .write(&format!("{part}.hcl"), format!("migration \"multi_state\" \"{part}\" {{\n{body}\n}}\n"));
    }
    let before = repository.within("mono", "terraform state pull").stdout;
    sandbox
        .run("run net.hcl data.hcl -y")
        .fails("web reads outputs of this state")
        .says("It is read by web (data.terraform_remote_state.mono), workspace green of web");
    assert_eq!(repository.within("mono", "terraform state pull").stdout, before);

    repository.root("web", &web("net"));
    sandbox
        .run("run net.hcl data.hcl -y")
        .ok()
        .says("workspace green of web reads outputs that change. With the new ones, its plan has no changes");
    assert_eq!(sandbox.run("list mono").ok().stdout, "terraform_data.app\n");
    repository.within("mono", "terraform plan -detailed-exitcode");
    for unit in ["net", "data"] {
        repository.within(unit, "terragrunt plan -detailed-exitcode");
    }
    for workspace in ["default", "green"] {
        repository.within(
            "web",
            &format!(
                "TF_WORKSPACE={workspace} terraform plan -detailed-exitcode -var-file={workspace}.tfvars"
            ),
        );
    }
}
