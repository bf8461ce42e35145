//! Moves, removals and imports beside real Terraform.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::backends::s3_settings;
use crate::servers::{Daemon, sign_in_to_s3};
use crate::support::http_backend::HttpBackend;
use crate::support::states::*;
use crate::support::*;
use crate::through_cli;
use crate::tools::{ALL, TERRAFORM, TERRAFORM_0_11};

const PLAN: &str = "plan -detailed-exitcode";

fn any_module(rng: &mut Rng) -> &'static str {
    rng.choice([
        "module.m",
        "module.m",
        "module.k[0]",
        "module.k[\"x\"]",
        "module.m.module.n",
        "module.k",
        "module.j",
    ])
    .unwrap()
}

fn any_address(rng: &mut Rng) -> String {
    let module = if rng.bool() { String::new() } else { format!("{}.", any_module(rng)) };
    let name = rng.choice(["t.a", "t.a", "t.b", "t.b", "t.c", "t.c", "t.d", "u.a", "data.t.a"]).unwrap();
    format!("{module}{name}{}", rng.choice(["", "", "", "[0]", "[1]", "[\"k\"]"]).unwrap())
}

/// Mostly an address that is there, or the resource or the module around one.
fn any_source(rng: &mut Rng, state: &Value) -> String {
    let Some((address, _)) = rng.choice(objects(state)).filter(|_| rng.u8(..8) > 0) else {
        return any_address(rng);
    };
    match (rng.u8(..5), address.rfind('[').filter(|_| address.ends_with(']'))) {
        (0, _) => any_module(rng).into(),
        (1 | 2, Some(key)) => address[..key].into(),
        _ => address,
    }
}

fn contents(sandbox: &Sandbox) -> Vec<String> {
    let state = sandbox.json(STATE);
    let line = |(address, object): (String, &Value)| {
        format!("{address} {} {} {}", object["deposed"], object["status"], object["attributes"])
    };
    let mut lines = Vec::from_iter(objects(&state).into_iter().map(line));
    lines.sort();
    lines
}

#[test]
fn generated_moves_and_removals_give_what_terraform_gives() {
    let (mut made, mut refused) = (0, 0);
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        let mut state = state_with(
            "t.a t.b[0] t.b[1] t.c[\"k\"] u.a data.t.a module.m.t.a module.m.t.b[0] module.m.module.n.t.a module.k[0].t.a module.k[\"x\"].t.c[1]",
        );
        state["resources"][0]["instances"]
            .as_array_mut()
            .unwrap()
            .push(json!({"deposed": "00000001", "schema_version": 0, "attributes": {"id": "deposed"}}));
        state["resources"][1]["instances"][1]["status"] = "tainted".into();
        let [ours, theirs] = [(); 2].map(|()| Sandbox::with_json(&state));
        TERRAFORM.init(&theirs, &["null-3.2.4"]).ok();
        for _ in 0..25 {
            let from = any_source(rng, &ours.json(STATE));
            let to = if from.ends_with(any_module(rng)) || !from.contains(['t', 'a']) {
                any_module(rng).into()
            } else {
                any_address(rng)
            };
            let command = if rng.u8(..8) == 0 { format!("rm {from}") } else { format!("mv {from} {to}") };
            let (own, real) =
                (ours.run(&format!("{command} -y")), TERRAFORM.run(&theirs, &format!("state {command}")));
            assert_eq!(
                contents(&ours),
                contents(&theirs),
                "seed {seed}, {command}:\n{}\n{}",
                own.all(),
                real.all()
            );
            assert_eq!(
                own.code == Some(0),
                real.code == Some(0),
                "seed {seed}, {command}:\n{}\n{}",
                own.all(),
                real.all()
            );
            *if own.code == Some(0) { &mut made } else { &mut refused } += 1;
        }
        theirs.write(STATE, ours.read(STATE));
        TERRAFORM.run(&theirs, "state list").ok();
    }
    assert!(made > 40 && refused > 20, "{made} made, {refused} refused");
}

fn pair(first: &str, index: &str) -> String {
    format!(
        "resource \"null_resource\" \"{first}\" {{\n  {index}\n}}\n\
         resource \"null_resource\" \"user\" {{\n  depends_on = [null_resource.{first}]\n}}\n"
    )
}

#[test]
fn plans_are_clean_after_a_rename_and_a_change_to_for_each() {
    for tool in ALL.into_iter().filter(|tool| *tool != TERRAFORM_0_11) {
        let counted = "count = 2\n  triggers = { zone = [\"a\", \"b\"][count.index] }";
        let sandbox = tool.create(&pair("old", counted));
        let rename = format!("mv -y null_resource.old null_resource.new {}", tool.verify());
        sandbox.refuses(&rename, "it creates null_resource.old[0]").says("it destroys null_resource.new[1]");
        sandbox.write("main.tf", pair("new", counted));
        sandbox.run(&rename).ok().says("the plan neither creates nor destroys either address");
        tool.run(&sandbox, PLAN).ok();

        sandbox.write(
            "main.tf",
            pair("new", "for_each = toset([\"a\", \"b\"])\n  triggers = { zone = each.key }"),
        );
        sandbox.run("mv -y null_resource.new null_resource.new --key self.triggers.zone").ok();
        tool.run(&sandbox, PLAN).ok();
        tool.run(&sandbox, "destroy -auto-approve").ok();
    }
}

#[test]
fn the_printed_blocks_do_the_same() {
    let sandbox = TERRAFORM.create(&pair("a", "count = 2"));
    let blocks = ["mv null_resource.a null_resource.b --key \"k${key}\"", "rm null_resource.user"]
        .map(|command| sandbox.run(&format!("{command} --print-blocks")).ok().stdout);
    sandbox.write(
        "main.tf",
        format!(
            "resource \"null_resource\" \"b\" {{\n  for_each = toset([\"k0\", \"k1\"])\n}}\n{}",
            blocks.concat()
        ),
    );
    TERRAFORM.run(&sandbox, "apply -auto-approve").ok().says("0 added, 0 changed, 0 destroyed");
    assert_eq!(
        TERRAFORM.run(&sandbox, "state list").ok().stdout,
        "null_resource.b[\"k0\"]\nnull_resource.b[\"k1\"]\n"
    );
}

#[test]
fn taints_and_removals_are_what_the_plans_show() {
    for tool in ALL {
        let sandbox =
            tool.create("resource \"null_resource\" \"a\" {}\nresource \"null_resource\" \"b\" {}\n");
        let run = |command: &str| sandbox.run(&format!("{command} -y {}", tool.verify())).ok();
        run("taint null_resource.a").says("Proof: the plan replaces null_resource.a.");
        run("untaint null_resource.a").says("Proof: the plan neither creates nor destroys it.");
        run("rm null_resource.b").says("the plan creates null_resource.b again");
        sandbox.write("main.tf", "resource \"null_resource\" \"a\" {}\n");
        tool.run(&sandbox, PLAN).ok();
    }
}

/// Two working directories with these backends. The configuration of `b` has moved from one to the other, and its state
/// has not.
fn split(sandbox: &Sandbox, backend: impl Fn(&str) -> Value) {
    let resource =
        |name: &str| format!("resource \"terraform_data\" \"{name}\" {{\n  input = \"{name}\"\n}}\n");
    for name in ["one", "two"] {
        sandbox.write(
            &format!("{name}/backend.tf.json"),
            json!({"terraform": {"backend": backend(name)}}).to_string(),
        );
        TERRAFORM.run(sandbox, &format!("-chdir={name} init")).ok();
    }
    sandbox.write("one/main.tf", resource("a") + &resource("b"));
    TERRAFORM.run(sandbox, "-chdir=one apply -auto-approve").ok();
    sandbox.write("one/main.tf", resource("a"));
    sandbox.write("two/main.tf", resource("b"));
}

fn assert_is_split(sandbox: &Sandbox) {
    for name in ["one", "two"] {
        TERRAFORM.run(sandbox, &format!("-chdir={name} {PLAN}")).ok();
    }
}

const SPLIT: &str = "mv -y terraform_data.b terraform_data.b --state one --to-state two";

#[test]
fn a_state_in_minio_is_split_in_two() {
    let (minio, mut sandbox) = (Daemon::minio(), through_cli::sandbox());
    sign_in_to_s3(&mut sandbox, minio.port);
    split(&sandbox, |name| {
        let mut settings = s3_settings(&format!("http://127.0.0.1:{}", minio.port));
        (settings["key"], settings["use_lockfile"]) = (format!("{name}.tfstate").into(), true.into());
        json!({"s3": settings})
    });
    sandbox
        .run(&format!("{} --verify", SPLIT.replace(".b --state", ".c --state")))
        .fails("it destroys terraform_data.c");
    let proofs = sandbox
        .run(&format!("{SPLIT} --verify --format json --backup-dir s3://states/backups/"))
        .ok()
        .proofs();
    assert_eq!(proofs, ["gone gone"; 2]);
    assert_is_split(&sandbox);
}

#[test]
fn a_state_is_split_through_the_cli() {
    let (backend, sandbox) = (HttpBackend::start(), through_cli::sandbox());
    split(&sandbox, |name| json!({"http": {"address": format!("{}/{name}", backend.server.url())}}));
    sandbox.run(&format!("{SPLIT} --via-cli")).ok().says("no lock can be held");
    assert_is_split(&sandbox);
}

#[test]
fn a_file_of_tfmigrate_passes_its_plan_check_or_writes_nothing() {
    let sandbox = through_cli::sandbox();
    split(&sandbox, |_| json!({"local": {}}));
    let file = |to: &str, more: &str| {
        let body =
            format!("from_dir = \"one\"\nto_dir = \"two\"\n{more}\nactions = [\"mv terraform_data.b {to}\"]");
        sandbox.write("m.hcl", format!("migration \"multi_state\" \"split\" {{\n{body}\n}}\n"));
    };
    file("terraform_data.c", "");
    sandbox.refuses("run -y m.hcl", "terraform_data.c (delete)");
    file("terraform_data.c", "force = true");
    sandbox.run("run m.hcl --dry-run").ok().says("which `force` allows");
    sandbox.write("two/more.tf", "variable \"needed\" {}\n");
    sandbox.refuses("run -y m.hcl", "the plan of the new state fails");
    sandbox.write("two/more.tf", "output \"new\" {\n  value = md5(\"only Terraform can tell\")\n}\n");
    file("terraform_data.b", "");
    sandbox.refuses("run -y m.hcl", "output.new");
    sandbox.write("two/more.tf", "");
    sandbox.run("run -y m.hcl").ok();
    assert_is_split(&sandbox);
}

#[test]
fn a_file_imports_and_reimport_keeps_what_an_import_cannot_read() {
    let sandbox = through_cli::sandbox();
    sandbox.write(
        "main.tf",
        "variable \"note\" {}\nresource \"terraform_data\" \"a\" {\n  input = sensitive([var.note])\n}\n\
         resource \"random_integer\" \"n\" {\n  min = 1\n  max = 9\n  keepers = { a = \"b\" }\n  depends_on = [terraform_data.a]\n}\n",
    );
    TERRAFORM.init(&sandbox, &["random-3.9.0"]).ok();
    TERRAFORM.run(&sandbox, "apply -auto-approve -var=note=FAKE-note").ok();
    let (applied, variable) = (sandbox.json(STATE), "--plan-arg=-var=note=FAKE-note");
    let number = &applied["resources"][0]["instances"][0]["attributes"]["result"];
    let is_clean = || TERRAFORM.run(&sandbox, &format!("{PLAN} -var=note=FAKE-note")).code == Some(0);

    sandbox.run("set -y random_integer.n max 5").ok();
    assert!(!is_clean());
    sandbox.refuses(&format!("reimport -y random_integer.n {variable}"), "`terraform import` failed");
    sandbox
        .run(&format!("reimport -y random_integer.n {number},1,9 --verify {variable}"))
        .ok()
        .says("max = 5 -> 9")
        .says("kept from the old entry: keepers.");
    assert!(is_clean());
    assert_eq!(sandbox.listing(STATE), listing(&applied));

    sandbox.run("taint -y terraform_data.a").ok();
    sandbox
        .run(&format!("reimport -y terraform_data.a {variable}"))
        .ok()
        .says("kept from the old entry: input")
        .never_says("FAKE");
    assert!(is_clean());
    sandbox
        .run(&format!("reimport terraform_data.a other --dry-run {variable}"))
        .ok()
        .says("another object")
        .says("only copy of a secret")
        .never_says("FAKE");
    sandbox
        .run(&format!("reimport terraform_data.a --no-keep --dry-run {variable}"))
        .ok()
        .says("No value is kept");

    sandbox.run("rm -y random_integer.n").ok();
    let actions = json!([
        format!("import random_integer.n {number},1,9"),
        "set --json random_integer.n keepers '{\"a\": \"b\"}'"
    ]);
    sandbox.write("m.hcl", format!("migration \"state\" \"import\" {{\nactions = {actions}\n}}\n"));
    sandbox.run(&format!("run -y m.hcl {variable}")).ok();
    assert!(is_clean());

    sandbox.write("more.tf", "resource \"terraform_data\" \"more\" {\n  count = 2\n}\n");
    let actions = json!(["import terraform_data.more[0] x", "import terraform_data.more[1] y"]);
    sandbox.write("m.hcl", format!("migration \"state\" \"import\" {{\nactions = {actions}\n}}\n"));
    sandbox.run(&format!("run -y m.hcl {variable}")).ok();
    assert!(is_clean());
}
