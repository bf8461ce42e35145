//! What `doctor` says of causes, and which commands it offers: only what a real plan has shown.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::servers::Daemon;
use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM, installed};
use crate::workdir::{FIX, RANDOM, Workdir};

/// Points the provider of a case at a port.
fn use_port(workdir: &Workdir, port: u16) {
    let provider = workdir.sandbox.read("prov.tf");
    workdir
        .sandbox
        .write("prov.tf", provider.replace("host =", &format!("port = {port}\nmax_connections = 1\nhost =")));
}

fn psql(server: &Daemon, statement: &str) {
    Ran::of(server.psql().args(["-c", statement])).ok();
}

#[test]
fn a_password_goes_to_another_user_only_by_name() {
    let (workdir, server) = (Workdir::of_case("secret-handed-over"), Daemon::postgresql());
    psql(&server, "create role postgres superuser login; create role alice login; create role bob login");
    use_port(&workdir, server.port);
    let named = "--agree=renamed-resource:random_password.pw[\"bob\"]";
    for command in
        [FIX, "doctor --fix -y --only renamed-resource", "apply -y --verify --only renamed-resource"]
    {
        // `doctor` prints the whole command, and so no flag beside it.
        let way = if command.starts_with("doctor") { named } else { "--agree renamed-resource:ADDRESS" };
        workdir.look(command).ok().says("the entry holds a secret").says(way);
    }
    workdir.run(&format!("doctor --fix -y {named}")).ok().says("Patched 1 finding");
    assert!(workdir.sandbox.read(STATE).contains("\"carol\""));
}

#[test]
fn a_failed_sign_in_gets_no_edit() {
    let (workdir, server) = (Workdir::of_case("wrong-password-suggests-rm"), Daemon::postgresql());
    use_port(&workdir, server.port);
    // The server lacks the role, and its words for that are not among those that `doctor` knows.
    let ran = workdir.look(FIX).exits(1).says("The cause is not known");
    ran.never_says("tfstate-fix rm").never_says("tfstate-fix reimport");

    psql(&server, "create role postgres superuser login password 'right'");
    server.home.write(
        "data/pg_hba.conf",
        "host all test 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n",
    );
    psql(&server, "select pg_reload_conf()");
    let ran =
        workdir.look(FIX).exits(1).says("password authentication failed").says("This is about credentials");
    ran.never_says("tfstate-fix rm").never_says("tfstate-fix reimport");
    assert_eq!(workdir.runs_of("plan"), 1);
}

#[test]
fn a_new_import_is_offered_only_if_it_cures_the_error() {
    let broken = |kind: &str, attribute: &str| {
        let workdir = Workdir::applied(TERRAFORM, RANDOM, &format!("resource \"{kind}\" \"a\" {{}}\n"));
        workdir.edit("a", |instance| instance["attributes"][attribute] = json!([1, 2]));
        let ran = workdir.look("doctor --skip unusable-value").exits(1).never_says("tfstate-fix rm");
        (workdir, ran)
    };
    broken("random_pet", "prefix")
        .1
        .says("was tried in a private copy, and did not help")
        .never_says("reimport");
    let (workdir, ran) = broken("random_uuid", "result");
    workdir.run_printed(&ran, "tfstate-fix reimport random_uuid.a").ok();
    workdir.plans_no_change();
}

#[test]
fn a_refresh_that_hangs_is_named_at_the_deadline_and_on_ctrl_c() {
    let (workdir, silent) =
        (Workdir::of_case("wrong-password-suggests-rm"), TcpListener::bind("127.0.0.1:0").unwrap());
    use_port(&workdir, silent.local_addr().unwrap().port());
    let before = workdir.sandbox.contents();
    let child = workdir.sandbox.command("doctor").spawn().unwrap();
    let _connection = silent.accept().unwrap();
    // The log has the line before the provider connects, and `doctor` reads it many times a second.
    std::thread::sleep(std::time::Duration::from_secs(1));
    send_signal(&child, Signal::SIGINT);
    Ran::finish(child).fails("The refresh never finished for postgresql_").says("Nothing was written");
    assert!(workdir.sandbox.contents() == before);

    let ran =
        workdir.look("doctor --plan-timeout 25s").fails("did not end within 25s").says("--plan-timeout");
    ran.says("still refreshing postgresql_").says("never finished for").says("postgresql_database.d");
}

#[test]
fn a_directory_that_needs_init_is_not_called_healthy() {
    let workdir = Workdir::of_case("backend-not-initialised");
    workdir.sandbox.shell("mkdir -p s; mv terraform.tfstate s/x.tfstate; rm -rf .terraform").ok();
    workdir
        .look(FIX)
        .exits(1)
        .says("This directory needs `terraform init`")
        .never_says("no changes")
        .never_says("No findings");

    let mut workdir = Workdir::applied(TERRAFORM, "random-3.1.0", "resource \"random_pet\" \"a\" {}\n");
    workdir
        .sandbox
        .write("new.tf", "terraform {\nrequired_providers {\nrandom = { version = \">= 3.9\" }\n}\n}\n");
    workdir
        .sandbox
        .set("TF_CLI_ARGS_init", format!("-plugin-dir={}", installed(RANDOM).join("plugins").display()));
    workdir.look(FIX).exits(1).says("Run `terraform init -upgrade`");
}

#[test]
fn each_case_gets_its_own_cause() {
    for (case, code, said, unsaid) in [
        ("newer-terraform", 1, &["Terraform v1.15.5 wrote the state"][..], &["not about the state"][..]),
        (
            "expiry-advice",
            0,
            &["rotation has been due", "due for renewal"],
            &["adopt", "reimport", "stored id"],
        ),
        (
            "tofu-provider-for-each",
            0,
            &["Terraform does not read that", "tofu-provider-keys"],
            &["did not find", "replace-provider", "No findings"],
        ),
        (
            "random-3.4.1-adopt",
            0,
            &["The state has the planned value of", "try another version"],
            &["adopt random_password.b"],
        ),
    ] {
        let workdir = Workdir::of_case(case);
        let ran = said.iter().fold(workdir.look("doctor").exits(code), |ran, text| ran.says(text));
        unsaid.iter().fold(ran, |ran, text| ran.never_says(text));
    }
}

#[test]
fn an_adopt_that_works_is_offered_although_another_cause_is_open() {
    let workdir = Workdir::of_case("time-static-import");
    let ran =
        workdir.look("doctor --skip time-import-triggers").ok().never_says("No edit of this object helps");
    workdir.run_printed(&ran, "tfstate-fix adopt time_static.t triggers").ok();
    workdir.terraform("plan -target=time_static.t -detailed-exitcode").ok();
}

#[test]
fn an_adopt_that_the_refresh_undoes_is_neither_offered_nor_verified() {
    let (workdir, server) = (Workdir::of_case("wrong-password-suggests-rm"), Daemon::postgresql());
    psql(&server, "create role postgres superuser login");
    use_port(&workdir, server.port);
    let database = |collation: &str| {
        format!("resource \"postgresql_database\" \"d\" {{\nname = \"d\"\nlc_collate = \"{collation}\"\n}}\n")
    };
    std::fs::remove_file(workdir.sandbox.path(STATE)).unwrap();
    workdir.sandbox.write("main.tf", database("C"));
    workdir.terraform("apply -auto-approve").ok();
    workdir.sandbox.write("main.tf", database("C.UTF-8"));
    workdir.look(FIX).ok().says("change the configuration back").never_says("tfstate-fix adopt");
    workdir.look("adopt postgresql_database.d --verify -y").fails("the refresh undoes the patch");
    workdir.run("adopt postgresql_database.d -y").ok();
    workdir.look(FIX).ok().says("No edit of the state helps").never_says("tfstate-fix adopt");
}

#[test]
fn a_missing_output_is_blamed_on_the_other_state() {
    let upstream = TERRAFORM.create("output \"other\" {\nvalue = 1\n}\n");
    let data = format!(
        "data \"terraform_remote_state\" \"net\" {{\nbackend = \"local\"\nconfig = {{ path = {:?} }}\n}}\n",
        upstream.path(STATE)
    );
    let workdir = Workdir::applied(TERRAFORM, "", &data);
    workdir.sandbox.write(
        "db.tf",
        "resource \"terraform_data\" \"db\" {\ninput = data.terraform_remote_state.net.outputs.vpc\n}\n",
    );
    workdir
        .look("doctor")
        .exits(1)
        .says("data.terraform_remote_state.net reads, lacks output.vpc")
        .never_says("not about the state");
}

#[test]
fn a_cascade_is_no_swap_and_no_headline_calls_it_clean() {
    let configuration = |cidr: &str| {
        format!("resource \"random_pet\" \"vpc\" {{\nkeepers = {{ cidr = \"{cidr}\" }}\n}}\n")
            + "resource \"random_pet\" \"node\" {\ncount = 2\nkeepers = { vpc = random_pet.vpc.id }\n}\n"
    };
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &configuration("10.0"));
    workdir.sandbox.write("main.tf", configuration("10.2"));
    for command in ["doctor", "doctor --format markdown", "plan --verify", "plan --verify --format markdown"]
    {
        let ran =
            workdir.look(command).ok().says("he plan replaces 3 objects").never_says("renamed-resource");
        ran.never_says("No findings").never_says("0 findings").never_says("clean");
    }
    let ran = workdir.look("doctor").says("It depends on random_pet.vpc, which the plan changes too");
    workdir.run_printed(&ran, "tfstate-fix adopt random_pet.vpc").ok();
    workdir.plans_no_change();
}

#[test]
fn what_refers_to_twins_tells_them_apart() {
    let twins = |a: &str, b: &str| {
        let id = |name| format!("resource \"random_id\" \"{name}\" {{\nbyte_length = 8\n}}\n");
        let user =
            |name, of| format!("resource \"random_pet\" \"{name}\" {{\nprefix = random_id.{of}.hex\n}}\n");
        id(a) + &id(b) + &user("one", a) + &user("two", b)
    };
    let workdir = Workdir::applied(TERRAFORM, RANDOM, &twins("a", "b"));
    workdir.sandbox.write("main.tf", twins("x", "y"));
    let wrong = "doctor --fix -y --agree=renamed-resource:random_id.a --var=rename=random_id.a->random_id.y";
    workdir.look(wrong).says("It depends on random_id.x").says("random_pet.two gets another prefix");
    workdir.repair("", "renamed-resource").never_says("rename=");
    workdir.plans_no_change();
}

#[test]
fn a_resource_that_is_not_enabled_has_not_left_the_configuration() {
    let resource = |enabled: bool| {
        format!("resource \"terraform_data\" \"a\" {{\nlifecycle {{\nenabled = {enabled}\n}}\n}}\n")
    };
    let workdir = Workdir::applied(OPENTOFU, "", &resource(true));
    workdir.sandbox.write("main.tf", resource(false));
    workdir.look("doctor").ok().says("`enabled = false`").never_says("left the configuration");
}

#[test]
fn a_rollback_together_with_a_rename_is_cured() {
    let workdir = Workdir::of_case("rollback-plus-rename");
    let both = "doctor --fix -y --include-suspected --agree=renamed-resource:random_password.old";
    workdir.run(both).ok().says("Patched 2 findings").says("now shows no changes");
    workdir.plans_no_change();

    let workdir = Workdir::of_case("rollback-plus-rename");
    workdir.run(FIX).ok().says("Patched 1 finding").says("only the private copy shows this");
    let ran = workdir.look(FIX).ok().says("the entry holds a secret");
    workdir.run_printed(&ran, "tfstate-fix doctor --fix").ok();
    workdir.plans_no_change();
}
