//! What `doctor` brings back, and what it leaves, where the plan creates something.

use serde_json::json;

use crate::support::http_backend::HttpBackend;
use crate::support::*;
use crate::tools::{OPENTOFU, TERRAFORM};
use crate::workdir::{APPLY, BACKUP, FIX, RANDOM, Workdir};

const PROVIDER: &str = "terraform {\n  required_providers {\n    standin = { source = \"lab/standin\", version = \"1.0.0\" }\n  }\n}\n";
const FORMULA: &str = "import_id \"standin_database\" {\n  form = \"NAME\"\n  id = self.name\n}\n";

pub fn database(label: &str, name: &str) -> String {
    format!("resource \"standin_database\" \"{label}\" {{\n  name = \"{name}\"\n}}\n")
}

/// An applied directory with the scripted provider, and a formula for its databases.
pub fn scripted(configuration: &str) -> Workdir {
    let workdir = Workdir::empty(TERRAFORM).with_standin();
    workdir.sandbox.write("providers.tf", PROVIDER);
    workdir.sandbox.write("main.tf", configuration);
    workdir.sandbox.write(".tfstate-fix.hcl", FORMULA);
    workdir.init_and_apply();
    workdir
}

#[test]
fn a_new_resource_costs_no_further_plan() {
    let workdir = scripted(&database("a", "a"));
    workdir.reconfigure("\"a\"\n}", "\"a\"\n  comment = \"new\"\n}");
    workdir.terraform(APPLY).ok();
    workdir.sandbox.write("new.tf", database("b", "b"));
    workdir.look("doctor --detailed-exitcode").ok().says("No findings").says("1 to create");
    assert_eq!(workdir.runs_of("plan"), 1);
}

#[test]
fn what_no_server_vouches_for_comes_back_only_by_name() {
    let workdir = scripted(&(database("a", "a") + "resource \"random_pet\" \"p\" {}\n"));
    let ids = workdir.ids();
    workdir.terraform("state rm standin_database.a random_pet.p").ok();
    let ran = workdir.run(&format!("{FIX} --only lost-entry")).ok().says("Patched 1 finding");
    assert_eq!(Vec::from_iter(workdir.ids().into_keys()), ["standin_database.a"]);
    workdir.run_printed(&ran, "tfstate-fix doctor").ok();
    assert_eq!(workdir.ids(), ids);
    workdir.plans_no_change();
}

#[test]
fn the_highest_serial_counts_and_not_the_time_of_a_file() {
    let workdir =
        scripted(&(database("a", "a") + "resource \"random_password\" \"p\" {\n  length = 20\n}\n"));
    workdir.terraform(&format!("{APPLY} -replace=random_password.p")).ok();
    let (before, secret) = (workdir.sandbox.json(STATE), workdir.sandbox.attributes()["result"].clone());
    workdir.run("rm random_password.p standin_database.a -y").ok();
    workdir.sandbox.shell(&format!("touch -d tomorrow {BACKUP}")).ok();
    let ran =
        workdir.look(FIX).ok().says("took it out with `tfstate-fix rm`").never_says(secret.as_str().unwrap());
    workdir.run_printed(&ran, "tfstate-fix doctor").ok();
    assert_eq!(workdir.sandbox.json(STATE)["resources"], before["resources"]);
}

#[test]
fn a_strangers_object_of_the_same_name_is_not_taken() {
    let environment = "resource \"standin_environment\" \"e\" {\n  key = \"e\"\n  name = \"E\"\n}\n";
    let workdir = scripted(&(database("a", "a") + environment));
    workdir.terraform("state rm standin_database.a standin_environment.e").ok();
    workdir.on_server("standin_environment", |objects| objects["e"]["id"] = "another".into());
    workdir.on_server("standin_database", |objects| objects["a"]["comment"] = "team B".into());
    let ran = workdir.look(FIX).ok().says("that has another id").says("differs from the copy in comment");
    ran.never_says("lost-entry:standin_environment.e");
}

#[test]
fn a_file_beside_a_remote_backend_is_searched() {
    let mut workdir = scripted(&database("a", "a"));
    let (ids, local) = (workdir.ids(), workdir.sandbox.read(STATE));
    workdir.terraform("state rm -backup=- standin_database.a").ok();
    let backend = HttpBackend::start();
    backend.with("app", |slot| slot.state = Some(workdir.sandbox.read(STATE)));
    for (name, path) in [("ADDRESS", "app"), ("LOCK_ADDRESS", "app/lock"), ("UNLOCK_ADDRESS", "app/lock")] {
        workdir.sandbox.set(&format!("TF_HTTP_{name}"), format!("{}/{path}", backend.server.url()));
    }
    workdir.sandbox.shell("rm terraform.tfstate*").ok();
    workdir.sandbox.write("backend.tf", "terraform {\n  backend \"http\" {}\n}\n");
    workdir.init_standin();
    workdir.sandbox.write(STATE, local);
    workdir.repair("", "lost-entry").says("terraform.tfstate of");
    assert_eq!(workdir.ids(), ids);
}

#[test]
fn no_object_gets_two_owners() {
    let workdir = scripted(&database("a", "a"));
    workdir.terraform("workspace new dev").ok();
    workdir.look("doctor --find-existing").says("manages that object").never_says("--agree");
    workdir.look("import standin_database.a a -y").fails("objection two-states");

    workdir.terraform("workspace select default").ok();
    workdir.sandbox.shell("mkdir x y; for d in x y; do cp -a *.tf .terraform* $d; done").ok();
    workdir.look("doctor . x").says("has this address with the same values");
    workdir
        .run("doctor x y --find-existing --fix -y --agree existing-object:standin_database.a")
        .ok()
        .says("the same object was found for");
    assert_eq!(["x", "y"].map(|folder| workdir.sandbox.path(folder).join(STATE).exists()), [true, false]);
}

#[test]
fn imports_need_consent_and_the_rest_is_listed() {
    let instance = "resource \"standin_stack\" \"s\" {\n  name = \"s\"\n}\n";
    let workdir = scripted(&(database("a", "a") + &database("b", "b") + instance));
    workdir.lose_state();
    workdir.sandbox.write("new.tf", database("c", "${sensitive(\"FAKE-name-1\")}"));
    workdir.look("doctor").fails("tfstate-fix doctor --find-existing");
    let ran = workdir.look(&format!("{FIX} --find-existing --only existing-object")).ok().never_says("FAKE");
    let ran = ran
        .says("standin_database.c Why: the import fails")
        .says("Id: NAME")
        .says("standin_stack.s Why: its id does not follow");
    workdir.run_printed(&ran, "tfstate-fix doctor").ok();
    assert_eq!(Vec::from_iter(workdir.ids().into_values()), ["a", "b"]);
    let report = workdir.look("doctor --find-existing --format json").json();
    assert_eq!(report["states"][0]["doctor"]["not_imported"][0]["id_form"], "NAME");
    workdir.run("undo -y").ok();
    assert_eq!(workdir.sandbox.json(STATE)["resources"], json!([]));
}

#[test]
fn a_batch_is_imported_into_an_encrypted_state() {
    let encryption = "terraform {\nencryption {\nkey_provider \"pbkdf2\" \"k\" {\npassphrase = \"a passphrase that is long\"\n\
                      iterations = 200000\n}\nmethod \"aes_gcm\" \"m\" {\nkeys = key_provider.pbkdf2.k\n}\n\
                      state {\nmethod = method.aes_gcm.m\n}\n}\n}\n";
    let numbers = "resource \"random_integer\" \"n\" {\ncount = 2\nmin = 1\nmax = 9\n}\n";
    let workdir = Workdir::new(OPENTOFU, RANDOM, &format!("{encryption}{numbers}"));
    workdir.run("import random_integer.n[0] 3,1,9 random_integer.n[1] 4,1,9 -y").ok();
    assert!(!workdir.sandbox.read(STATE).contains("random_integer"));
    assert_eq!(Vec::from_iter(workdir.ids().into_values()), ["3", "4"]);
    workdir.plans_no_change();
}

#[test]
fn an_error_in_a_log_repeats_no_secret_that_the_state_lacks() {
    let workdir = scripted(&database("a", "a"));
    workdir.sandbox.write("new.tf", database("b", "${sensitive(\"FAKE-name-1\")}"));
    let log = "random_string.s: Creation complete after 0s [id=FAKE-text-2]\nstandin_database.b: Creating...\n\n\
               Error: cannot use FAKE-name-1 with FAKE-text-2\n";
    workdir.sandbox.write("apply.log", log);
    workdir.look("doctor --log apply.log").says("Error: cannot use").never_says("FAKE");
}
