//! Local state: they read what we write, and the locks exclude each other.

use std::fs;

use crate::support::*;
use crate::tools::{ALL, OPENTOFU, TERRAFORM, Tool};

const OLD: &str = "resource \"null_resource\" \"a\" {\n  count = 2\n  triggers = {\n    drop = \"x\"\n    keep = \"old\"\n  }\n}\n";
const APPLY: &str = "apply -y --migrations fixes";

fn new_configuration() -> String {
    OLD.replace("    drop = \"x\"\n", "").replace("\"old\"", "\"<new> é\"")
}

fn with_a_fault(tool: Tool) -> Sandbox {
    let sandbox = tool.create(OLD);
    sandbox.migration(
        "m",
        "edit {\nat = triggers.drop\nremove = true\n}\nedit {\nat = triggers.keep\nset = \"<new> é\"\n}",
    );
    sandbox
}

#[test]
fn a_patch_and_its_restore_each_plan_clean() {
    for tool in ALL {
        let sandbox = with_a_fault(tool);
        sandbox.write("main.tf", new_configuration());
        tool.run(&sandbox, "plan -detailed-exitcode").exits(2);
        sandbox.run(APPLY).ok();
        tool.run(&sandbox, "plan -detailed-exitcode").ok();
        sandbox.run("restore -y").ok();
        sandbox.write("main.tf", OLD);
        tool.run(&sandbox, "plan -detailed-exitcode").ok();
    }
}

#[test]
fn they_read_every_patched_cluster() {
    let is_of_cluster = |name: &&String| name.contains("/aks-") || name.contains("/gke-");
    for repaired in
        fixtures_in("migrations").iter().filter(is_of_cluster).filter(|name| name.contains("repaired"))
    {
        let name = &repaired.replace("repaired", "broken");
        let sandbox = Sandbox::new();
        sandbox.write("patched", fixture(name));
        sandbox.run("apply patched -y --include-suspected --var client_secret=new").ok().says("Patched");
        let readers: &[Tool] =
            if sandbox.json("patched")["version"] == 3 { &ALL } else { &[TERRAFORM, OPENTOFU] };
        for tool in readers {
            tool.run(&sandbox, "state list -state=patched").ok().says("_cluster.");
        }
    }
}

#[test]
fn a_plan_saved_before_the_patch_is_stale() {
    for tool in [TERRAFORM, OPENTOFU] {
        let sandbox = with_a_fault(tool);
        sandbox.write("more.tf", "resource \"null_resource\" \"b\" {}\n");
        tool.run(&sandbox, "plan -out=saved").ok();
        sandbox.run(APPLY).ok();
        tool.run(&sandbox, "apply saved").fails("stale");
    }
}

#[test]
fn a_dynamic_value_and_its_marks_survive_a_removal() {
    for tool in [TERRAFORM, OPENTOFU] {
        let configuration =
            |list| format!("resource \"terraform_data\" \"d\" {{\n  input = {{ l = [{list}] }}\n}}\n");
        let sandbox = tool.create(&configuration("1, sensitive(\"s\"), true"));
        sandbox.migration("m", "edit {\nat = [input.l[*], output.l[*]]\nwhen = it == 1\nremove = true\n}");
        sandbox.run(APPLY).ok();
        sandbox.write("main.tf", configuration("sensitive(\"s\"), true"));
        tool.run(&sandbox, "plan -detailed-exitcode").ok();
    }
}

#[test]
fn their_lock_stops_us() {
    for tool in ALL {
        let sandbox = with_a_fault(tool);
        let wait = "touch started; for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done";
        sandbox.write("slow.tf", format!("resource \"null_resource\" \"slow\" {{\n  provisioner \"local-exec\" {{\n    command = \"{wait}\"\n  }}\n}}\n"));
        let theirs = tool.command(&sandbox, "apply -auto-approve").spawn().unwrap();
        wait_until("the provisioner", || sandbox.path("started").exists());
        let (ours, holder) = (sandbox.run(APPLY), sandbox.json(LOCK_INFO));
        sandbox.write("go", "");
        Ran::finish(theirs).ok();
        ours.fails("the state is locked by").says(holder["ID"].as_str().unwrap()).says("OperationTypeApply");
        sandbox.run(APPLY).ok().says("Patched 2 findings");
    }
}

#[test]
fn our_lock_stops_them() {
    for tool in ALL {
        let sandbox = with_a_fault(tool);
        let ours = sandbox.pause_under_lock(APPLY);
        let id = sandbox.json(LOCK_INFO)["ID"].as_str().unwrap().to_owned();
        tool.run(&sandbox, "apply -auto-approve").exits(1).says(&id).says("Operation: tfstate-fix");
        ours.resume().ok();
    }
}

/// Whether the process, or the child that old versions wrap themselves around, has the state open for writing.
fn has_state_open(pid: u32, sandbox: &Sandbox) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let state = sandbox.path(STATE).canonicalize().unwrap();
    let entries =
        |folder: &str| fs::read_dir(format!("/proc/{pid}/{folder}")).into_iter().flatten().flatten();
    let is_state = |fd: fs::DirEntry| {
        fs::read_link(fd.path()).is_ok_and(|target| target == state)
            && fd.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
    };
    let children: String =
        entries("task").filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    entries("fd").any(is_state)
        || children.split_whitespace().any(|child| has_state_open(child.parse().unwrap(), sandbox))
}

#[test]
fn an_apply_that_waits_on_our_lock_loses_nothing() {
    for tool in ALL {
        let sandbox = with_a_fault(tool);
        sandbox.write("main.tf", new_configuration());
        sandbox.write("more.tf", "resource \"null_resource\" \"b\" {\n  provisioner \"local-exec\" {\n    command = \"echo >> created\"\n  }\n}\n");
        let ours = sandbox.pause_under_lock(APPLY);
        let theirs = tool.command(&sandbox, "apply -auto-approve -lock-timeout=100s").spawn().unwrap();
        wait_until("them to wait", || has_state_open(theirs.id(), &sandbox));
        ours.resume().ok();
        let patched = sandbox.read(STATE);

        // It stops before doing anything, and running it again does the work once.
        Ran::finish(theirs).exits(1);
        assert!(!sandbox.path("created").exists() && sandbox.read(STATE) == patched, "{tool:?}");
        tool.run(&sandbox, "apply -auto-approve").ok().says("1 added, 0 changed, 0 destroyed");
        tool.run(&sandbox, "plan -detailed-exitcode").ok();
        assert_eq!(sandbox.read("created"), "\n", "{tool:?}");
    }
}

#[test]
fn an_apply_that_waits_for_a_state_with_a_hard_link_records_what_it_creates() {
    for tool in ALL {
        let sandbox = with_a_fault(tool);
        sandbox.write("main.tf", new_configuration());
        sandbox.write("more.tf", "resource \"null_resource\" \"b\" {}\n");
        fs::hard_link(sandbox.path(STATE), sandbox.path("snapshot")).unwrap();
        let ours = sandbox.pause_under_lock(APPLY);
        let theirs = tool.command(&sandbox, "apply -auto-approve -lock-timeout=100s").spawn().unwrap();
        wait_until("them to wait", || has_state_open(theirs.id(), &sandbox));
        ours.resume().ok();
        Ran::finish(theirs).ok().says("1 added, 0 changed, 0 destroyed");
        tool.run(&sandbox, "plan -detailed-exitcode").ok();
    }
}

#[test]
fn no_release_reads_a_state_whose_write_in_place_was_cut_short() {
    for tool in ALL {
        let sandbox = tool.create("resource \"null_resource\" \"r\" {}\n");
        let torn = fixture("formats/unfinished-write.tfstate");
        sandbox.write(STATE, &torn);
        tool.run(&sandbox, "apply -auto-approve").exits(1);
        assert_eq!(sandbox.read(STATE), torn);
    }
}
