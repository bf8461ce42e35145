//! A history belongs to one state, and a run to one directory.

use crate::support::states::*;
use crate::support::*;

#[test]
fn a_bare_undo_takes_back_only_a_run_of_this_directory() {
    let sandbox = Sandbox::new();
    for name in ["alice", "bob", "carol"] {
        sandbox.write(&format!("{name}/{STATE}"), state_text(5, name, "t.a=A t.b=B"));
    }
    sandbox
        .shell("for name in alice bob; do (cd $name; tfstate-fix rm t.a -y --backup-dir ../kept); done")
        .ok();
    sandbox.shell("cd carol; tfstate-fix undo -y --backup-dir ../kept").fails("was started elsewhere");
    sandbox.shell("cd alice; tfstate-fix undo -y --backup-dir ../kept").ok();
    assert_eq!(
        ["alice", "bob"].map(|name| sandbox.objects(&format!("{name}/{STATE}"))),
        ["t.a=A t.b=B", "t.b=B"]
    );
}

#[test]
fn runs_that_share_a_number_must_be_named_in_full() {
    let sandbox = Sandbox::new();
    let mut records = Vec::new();
    for name in ["x", "y"] {
        sandbox.write(name, state_text(5, name, "t.a=A t.b=B"));
        sandbox.run(&format!("rm t.a --state {name} -y")).ok();
        // Neither run sees the other's record, as when they start together.
        let record =
            sandbox.files(".tfstate-fix/runs").into_iter().find(|file| file.ends_with("-run")).unwrap();
        records.push((sandbox.read(&record), record.clone()));
        std::fs::remove_file(sandbox.path(&record)).unwrap();
    }
    records.iter().for_each(|(text, name)| sandbox.write(name, text));
    let id = records[0].1.rsplit('/').next().unwrap().split('.').next().unwrap();
    for command in ["undo -y", "undo 1 -y"] {
        sandbox.refuses(command, "have the same number").says(id);
    }
    sandbox.run(&format!("undo {id} -y")).ok();
    assert_eq!(["x", "y"].map(|name| sandbox.objects(name)), ["t.a=A t.b=B", "t.b=B"]);
}

#[test]
fn a_state_whose_journal_is_gone_is_not_called_undone() {
    let sandbox = Sandbox::new();
    for name in ["x", "y"] {
        sandbox.write(&format!("{name}/{STATE}"), state_text(5, name, "t.a=A t.b=B"));
    }
    sandbox.run("rm t.a --state x --state y -y").ok();
    std::fs::remove_dir_all(sandbox.path("y/.tfstate-fix")).unwrap();
    sandbox.run("undo -y").fails("y/terraform.tfstate: its journal has no write of this run");
    assert_eq!(sandbox.objects("x/terraform.tfstate"), "t.a=A t.b=B");
}

/// Two machines that mount one backup directory, and check different projects out at the same place beside it.
fn two_machines(has_owners: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["alice", "bob"] {
        sandbox
            .write(&format!("{name}/work/{STATE}"), state_text(5, name, &format!("t.a={name} t.b={name}2")));
        sandbox.shell(&format!("[ ! -d kept ] || mv kept {name}; cd {name}/work; tfstate-fix rm t.a -y --backup-dir ../kept; mv ../kept ../..")).ok();
    }
    for entry in sandbox.files_ending(".json").iter().filter(|_| !has_owners) {
        let mut json = sandbox.json(entry);
        json.as_object_mut().unwrap().remove("owner").unwrap();
        // As old as version 0.2.0 would have left it.
        json["time"] = "2026-01-01T00:00:00Z".into();
        sandbox.write(entry, json.to_string());
    }
    assert_eq!(sandbox.files_ending(".backup").iter().filter(|name| name.contains("/0002-")).count(), 1);
    sandbox
}

#[test]
fn two_states_that_have_shared_a_folder_keep_their_own_backups() {
    for has_owners in [true, false] {
        let sandbox = two_machines(has_owners);
        let on = |name: &str, command: &str| {
            let run = format!("tfstate-fix {command} --backup-dir ../kept");
            sandbox.shell(&format!("mv kept {name}; cd {name}/work; trap 'mv ../kept ../..' EXIT; {run}"))
        };
        on("bob", "history --prune 0s -y").ok().says("No backup is old enough");
        let entries =
            on("alice", "history --format json").ok().says("another state made").json()["entries"].clone();
        assert_eq!((entries.as_array().unwrap().len(), &entries[0]["lineage"]), (1, &"alice".into()));
        let of_bob =
            on("bob", "history --format json").json()["entries"][0]["id"].as_str().unwrap().to_owned();
        on("alice", &format!("restore --backup {of_bob} --force -y")).fails("objection other-lineage");
        on("alice", "restore -y").ok();
        assert_eq!(sandbox.objects("alice/work/terraform.tfstate"), "t.a=alice t.b=alice2");
        on("bob", "restore -y").ok();
        sandbox.write("alice/work/terraform.tfstate", "");
        on("alice", "doctor terraform.tfstate --fix --include-suspected -y").ok();
        assert_eq!(sandbox.objects("alice/work/terraform.tfstate"), "t.a=alice t.b=alice2");
    }
}

#[test]
fn a_lost_state_gets_no_backup_that_nothing_shows_to_be_its_own() {
    let sandbox = two_machines(false);
    sandbox.write("alice/work/terraform.tfstate", "");
    let fix = "tfstate-fix doctor terraform.tfstate --fix --include-suspected -y --backup-dir ../kept";
    sandbox
        .shell(&format!("mv kept alice; cd alice/work; {fix}"))
        .fails("nothing shows that they are this state's");
    assert_eq!(sandbox.read("alice/work/terraform.tfstate"), "");
}

#[test]
fn the_backups_of_an_earlier_state_in_the_same_place_are_not_pruned() {
    let sandbox = Sandbox::new();
    for lineage in ["old", "new"] {
        sandbox.write(STATE, state_text(5, lineage, "t.a=A t.b=B"));
        sandbox.run("rm t.a -y").ok();
    }
    for entry in sandbox.files_ending(".json") {
        let mut json = sandbox.json(&entry);
        json["time"] = "2026-01-01T00:00:00Z".into();
        sandbox.write(&entry, json.to_string());
    }
    sandbox.run("history --prune 0s -y").ok().says("No backup is old enough");
}
