//! Splits whose parts read each other's outputs, and what `doctor` says of the state upstream.

use crate::keys::with_passphrase;
use crate::servers::Daemon;
use crate::support::*;
use crate::through_cli::sandbox;

const VPC: &str = "resource \"terraform_data\" \"vpc\" {\ninput = \"vpc-1234\"\n}\n\
    output \"vpc\" {\nvalue = terraform_data.vpc.output\n}\n";
const MOVE: &str = "mv terraform_data.vpc terraform_data.vpc --state mono --to-state net -y";

fn db(vpc: &str) -> String {
    format!("resource \"terraform_data\" \"db\" {{\ntriggers_replace = {vpc}\n}}\n")
}

fn reading(name: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\nbackend = \"local\"\nconfig = {{ path = \"../{name}/terraform.tfstate\" }}\n}}\n"
    )
}

fn up(sandbox: &Sandbox, program: &str, roots: &str) {
    sandbox
        .shell(&format!(
            "for root in {roots}; do (cd $root; {program} init; {program} apply -auto-approve); done"
        ))
        .ok();
}

fn plan_clean(sandbox: &Sandbox, program: &str, roots: &str) {
    sandbox
        .shell(&format!("for root in {roots}; do (cd $root; {program} plan -detailed-exitcode); done"))
        .ok();
}

/// `mono` is applied, and `net` declares its `vpc`. Each also has `common`.
fn monolith(program: &str, common: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("mono/main.tf", VPC.to_owned() + &db("terraform_data.vpc.output"));
    sandbox.write("net/main.tf", VPC);
    for root in ["mono", "net"] {
        sandbox.write(&format!("{root}/common.tf"), common);
    }
    up(&sandbox, program, "mono");
    sandbox.shell(&format!("cd net; {program} init")).ok();
    sandbox
}

#[test]
fn a_wrong_wire_is_refused_and_the_printed_blocks_are_proven() {
    let sandbox = monolith("terraform", "");
    let preview = sandbox.run(&MOVE.replace("-y", "--dry-run --format json")).ok().json();
    let block = preview["states"][0]["remarks"][0]["block"].as_str().unwrap().to_owned();
    let reference = block.lines().last().unwrap().split_once(" becomes ").unwrap().1.to_owned();
    assert_eq!(reference, "data.terraform_remote_state.net.outputs.vpc");

    sandbox.write("net/other.tf", "output \"other\" {\nvalue = terraform_data.vpc.id\n}\n");
    sandbox.write("mono/main.tf", block.clone() + &db(&reference.replace("outputs.vpc", "outputs.other")));
    sandbox.refuses(&format!("{MOVE} --verify"), "terraform_data.db is replaced");
    sandbox.write("mono/main.tf", block.clone() + &db(&reference.replace("outputs.vpc", "outputs.typo")));
    sandbox.refuses(&format!("{MOVE} --verify"), "the plan fails");
    sandbox.write("mono/main.tf", block.replace("path =", "typo = 1\npath =") + &db(&reference));
    sandbox.refuses(&format!("{MOVE} --verify"), "cannot read its state, whatever outputs that has");
    sandbox.write("mono/main.tf", block + &db(&reference));
    let ran =
        sandbox.run("doctor mono").exits(1).says("If you are splitting a state").never_says("tfstate-fix rm");
    ran.says("tfstate-fix mv terraform_data.vpc terraform_data.vpc --state=mono");
    sandbox.run(&format!("{MOVE} --verify")).ok().says("move or remove output.vpc too");
    sandbox.run("mv output.vpc output.vpc --state mono --to-state net -y").ok().says("To undo:");
    plan_clean(&sandbox, "terraform", "mono net");
}

#[test]
fn an_encrypted_state_is_read_through_for_each_in_a_module_and_never_in_the_clear() {
    let settings =
        with_passphrase() + "remote_state_data_sources {\ndefault {\nmethod = method.aes_gcm.m\n}\n}\n";
    let mut sandbox = monolith("tofu", &format!("terraform {{\nencryption {{\n{settings}}}\n}}\n"));
    sandbox.write("dns/common.tf", sandbox.read("net/common.tf"));
    sandbox.write("dns/main.tf", "output \"suffix\" {\nvalue = \"1234\"\n}\n");
    up(&sandbox, "tofu", "dns");
    sandbox.write(
        "mono/peers/main.tf",
        "variable \"names\" {\ntype = set(string)\n}\ndata \"terraform_remote_state\" \"peer\" {\nfor_each = var.names\n\
         backend = \"local\"\nconfig = { path = \"${path.module}/../../${each.key}/terraform.tfstate\" }\n}\n\
         output \"vpc\" {\nvalue = \"${substr(data.terraform_remote_state.peer[\"net\"].outputs.vpc, 0, 4)}\
         ${data.terraform_remote_state.peer[\"dns\"].outputs.suffix}\"\n}\n",
    );
    let call = "module \"peers\" {\nsource = \"./peers\"\nnames = [\"net\", \"dns\"]\n}\n";
    sandbox.write("mono/main.tf", call.to_owned() + &db("module.peers.vpc"));
    sandbox.shell("cd mono; tofu init").ok();
    sandbox.write(
        "split.hcl",
        "migration \"multi_state\" \"net\" {\nfrom_dir = \"mono\"\nto_dir = \"net\"\n\
         actions = [\"mv terraform_data.vpc terraform_data.vpc\", \"mv output.vpc output.vpc\"]\n}\n",
    );
    // Each time OpenTofu starts, no state in the temporary folder may be plain.
    let outside = Sandbox::new();
    outside.write("tmp/.keep", "");
    sandbox.set("TMPDIR", outside.path("tmp").display());
    let seen = outside.path("seen");
    outside.script(
        "tofu",
        &format!(
            "grep -rls --include='*.tfstate' vpc-1234 {:?} >> {seen:?}; exec tofu \"$@\"",
            outside.path("tmp")
        ),
    );
    sandbox.run(&format!("run split.hcl -y --cli {}", outside.path("tofu").display())).ok();
    assert_eq!(outside.read("seen"), "");
    plan_clean(&sandbox, "tofu", "mono net");
}

#[test]
fn a_reader_in_the_repository_is_planned_and_doctor_names_the_state_upstream() {
    let sandbox = sandbox();
    sandbox.write("net/main.tf", format!("{VPC}output \"spare\" {{\nvalue = 1\n}}\n"));
    let locals = "locals {\nnet = data.terraform_remote_state.net.outputs\n}\n";
    sandbox.write("app/main.tf", reading("net") + locals + &db("\"in-${local.net.vpc}\""));
    up(&sandbox, "terraform", "net app");

    sandbox
        .refuses("rm output.vpc --state net --verify -y", "app reads outputs of this state")
        .says("It is read by app (data.terraform_remote_state.net)");
    // Another state that fails its own proof does not spare this one the plan of its reader.
    sandbox.write("broken/main.tf", "not a configuration");
    sandbox.write("broken/terraform.tfstate", with_lineage(&sandbox.read("net/terraform.tfstate"), "other"));
    sandbox
        .refuses("rm output.vpc --state broken --state net --verify -y", "app reads outputs of this state");
    sandbox.shell("rm -r broken").ok();
    sandbox.run("rm output.spare --state net --dry-run").ok().never_says("read by");
    sandbox.run("rm output.vpc --state net -y").ok();
    sandbox
        .run("doctor app")
        .exits(1)
        .says("net/terraform.tfstate, which data.terraform_remote_state.net reads, lacks");

    sandbox.write("net/main.tf", VPC.replace("1234", "5678"));
    up(&sandbox, "terraform", "net");
    let ran = sandbox
        .run("doctor app")
        .says("output.vpc of net/terraform.tfstate")
        .says("has changed since the last apply");
    ran.never_says("tfstate-fix adopt");
    up(&sandbox, "terraform", "app");
    sandbox.run("rm output.vpc --state net -y").ok();
    let whole = "data.terraform_remote_state.net.outputs";
    sandbox.write(
        "app/main.tf",
        reading("net") + &db(&format!("\"in-${{lookup({whole}, \"vpc\", \"none\")}}\"")),
    );
    sandbox
        .run("doctor app")
        .says("lacks output.vpc, so the plan takes a fallback")
        .never_says("tfstate-fix adopt");
    sandbox.write("app/main.tf", reading("net") + &db(&format!("[for all in [{whole}] : all.vpc]")));
    sandbox.run("doctor app").exits(1).says("reads, lacks output.vpc");
    sandbox.shell("rm net/terraform.tfstate").ok();
    sandbox.run("doctor app").exits(1).says("reads, does not exist");
}

#[test]
fn units_are_split_before_the_dependency_has_any_output() {
    let mut sandbox = sandbox();
    sandbox.set("TG_TF_PATH", "terraform");
    sandbox.write(
        "root.hcl",
        "remote_state {\nbackend = \"local\"\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n\
         config = { path = \"${get_parent_terragrunt_dir()}/${path_relative_to_include()}.state\" }\n}\n",
    );
    let unit = |name: &str, module: &str, rest: &str| {
        let root = "include \"root\" {\npath = find_in_parent_folders(\"root.hcl\")\n}\n";
        sandbox.write(&format!("{name}/terragrunt.hcl"), root.to_owned() + rest);
        sandbox.write(&format!("{name}/main.tf"), module);
    };
    let depending = |on: &str| {
        format!(
            "dependency \"{on}\" {{\nconfig_path = \"../{on}\"\n}}\ninputs = {{ vpc = dependency.{on}.outputs.vpc }}\n"
        )
    };
    let user = "variable \"vpc\" {}\n".to_owned() + &db("var.vpc");
    unit("mono", &(VPC.to_owned() + &db("terraform_data.vpc.output")), "");
    unit("app", &user, &depending("mono"));
    sandbox.shell("for unit in mono app; do (cd $unit; terragrunt apply -auto-approve); done").ok();
    unit("net", VPC, "");
    sandbox
        .run(&MOVE.replace("-y", "--dry-run"))
        .ok()
        .says("dependency \"net\" { config_path = \"../net\" } inputs = { vpc = dependency.net.outputs.vpc }")
        .says("# terraform_data.vpc.output becomes var.vpc");

    unit("mono", &user, &depending("net"));
    sandbox.run("doctor mono").exits(1).says("which dependency.net reads, lacks output.vpc");
    sandbox.write(
        "split.hcl",
        "migration \"multi_state\" \"net\" {\nfrom_dir = \"mono\"\nto_dir = \"net\"\n\
         actions = [\"mv terraform_data.vpc terraform_data.vpc\", \"mv output.vpc output.vpc\"]\n}\n",
    );
    let before = sandbox.read("mono.state");
    sandbox
        .run("run split.hcl -y")
        .fails("app reads outputs of this state")
        .says("It is read by app (dependency.mono)");
    assert_eq!(sandbox.read("mono.state"), before);
    unit("app", &user, &depending("net"));
    sandbox.run("run split.hcl -y").ok().says("With the new ones, its plan has no changes");
    plan_clean(&sandbox, "terragrunt", "mono net app");

    unit("net", &VPC.replace("1234", "5678"), "");
    sandbox.shell("cd net; terragrunt apply -auto-approve").ok();
    sandbox.run("doctor app").says("The new value is in output.vpc of net");
    sandbox.run("rm output.vpc --state net -y").ok().says("app (dependency.net)");
    unit(
        "app",
        &user,
        &depending("net").replace("config_path", "mock_outputs = { vpc = \"mock\" }\nconfig_path"),
    );
    sandbox
        .run("doctor app")
        .says("lacks output.vpc, so the plan takes a fallback")
        .never_says("tfstate-fix adopt");
}

#[test]
fn the_other_workspaces_are_named_where_only_the_cli_reaches_them() {
    let (database, sandbox) = (Daemon::postgresql(), sandbox());
    let backend =
        format!("terraform {{\nbackend \"pg\" {{\nconn_str = \"{}\"\n}}\n}}\n", database.connection());
    sandbox.write("mono/main.tf", backend + VPC);
    sandbox.write("net/main.tf", VPC);
    up(&sandbox, "terraform", "mono");
    sandbox
        .shell(
            "cd mono; terraform workspace new unused; terraform workspace new green; terraform apply -auto-approve; \
             terraform workspace select default; cd ../net; terraform init",
        )
        .ok();
    sandbox
        .run(&MOVE.replace("-y", "--dry-run"))
        .ok()
        .says("take out of the configuration: workspace green of mono")
        .never_says("workspace unused")
        .never_says("whether other states");
}

#[test]
fn the_other_units_with_the_same_module_are_named() {
    let mut sandbox = sandbox();
    sandbox.set("TG_TF_PATH", "terraform");
    for module in ["mono", "monolith", "net"] {
        sandbox.write(&format!("modules/{module}/main.tf"), VPC);
    }
    let remote = "git::http://127.0.0.1:9/modules.git//net?ref=v1";
    for (unit, source) in [
        ("prod/mono", "../../modules/mono"),
        ("prod/net", "../../modules/net"),
        ("test/same", "${get_terragrunt_dir()}/../../modules//mono/"),
        ("test/longer", "../../modules/monolith"),
        ("test/remote", remote),
    ] {
        sandbox
            .write(&format!("{unit}/terragrunt.hcl"), format!("terraform {{\nsource = \"{source}\"\n}}\n"));
    }
    sandbox.shell("cd prod/mono; terragrunt apply -auto-approve; cd ../net; terragrunt init").ok();
    sandbox
        .run("mv terraform_data.vpc terraform_data.vpc --state prod/mono --to-state prod/net --dry-run")
        .ok()
        .says("destroys what you take out: test/same")
        .never_says("test/longer")
        .never_says("test/remote");
    assert!(!sandbox.path("test/same/.terragrunt-cache").exists());
}
