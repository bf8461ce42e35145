//! One table of scenarios through every way back, and the faults that only some ways had.

use serde_json::{Value, json};

use crate::support::states::*;
use crate::support::*;

const A: &str = "a/terraform.tfstate";
const B: &str = "b/terraform.tfstate";
const MOVE: &str = "mv t.x t.x --state a/terraform.tfstate --to-state b/terraform.tfstate -y";
const FIX: &str = "doctor terraform.tfstate --fix --include-suspected -y";

/// What a way back comes to.
#[derive(Clone, Copy)]
enum Outcome {
    /// It writes, and the state then has these objects.
    Written(&'static str),
    Refused,
}

/// A first write of the state `a`, and what happens after it. Each way then tries to take that write back.
struct Scenario {
    name: &'static str,
    prepare: fn(&Sandbox),
    outcome: Outcome,
    /// Only the state itself shows the danger, so there is none to see once it is lost.
    needs_state: bool,
}

fn two_states() -> Sandbox {
    let sandbox = Sandbox::new();
    // The policy has the id of its bucket.
    sandbox.write(A, state_text(1, "A", "policy.x=X t.k=K:old-secret! t.x=X"));
    sandbox.write(B, state_text(1, "B", "t.o=O"));
    sandbox
}

/// Stands for an apply.
fn apply(sandbox: &Sandbox, name: &str, lineage: &str, objects: &str) {
    sandbox.write(name, state_text(sandbox.json(name)["serial"].as_u64().unwrap() + 1, lineage, objects));
}

fn forget_history(sandbox: &Sandbox, directory: &str) {
    std::fs::remove_dir_all(sandbox.path(&format!("{directory}/.tfstate-fix"))).unwrap();
}

const ORIGINAL: &str = "policy.x=X t.k=K:old-secret! t.x=X";
const SCENARIOS: [Scenario; 8] = [
    Scenario {
        name: "a removal",
        prepare: |sandbox| _ = sandbox.run("rm t.x --state a -y").ok(),
        outcome: Outcome::Written(ORIGINAL),
        needs_state: false,
    },
    Scenario {
        name: "a value that was given as a secret",
        prepare: |sandbox| _ = sandbox.run("set t.k v new-secret --sensitive --state a -y").ok(),
        outcome: Outcome::Written(ORIGINAL),
        needs_state: false,
    },
    Scenario {
        name: "a file of actions, which must run again afterwards",
        prepare: |sandbox| {
            sandbox.write(
                "m.hcl",
                "migration \"state\" \"m\" {\nskip_plan = true\nactions = [\"mv t.x t.y\"]\n}\n",
            );
            sandbox.run("run m.hcl --state a -y").ok();
        },
        outcome: Outcome::Written(ORIGINAL),
        needs_state: false,
    },
    Scenario {
        name: "a move from a state whose history is gone",
        prepare: |sandbox| {
            sandbox.run("mv t.o t.o --state b --to-state a -y").ok();
            forget_history(sandbox, "b");
        },
        outcome: Outcome::Refused,
        needs_state: false,
    },
    Scenario {
        name: "a move to a state whose history is gone",
        prepare: |sandbox| {
            sandbox.run(MOVE).ok();
            forget_history(sandbox, "b");
        },
        outcome: Outcome::Refused,
        needs_state: false,
    },
    Scenario {
        name: "a move after which the object has gone on under another name",
        prepare: |sandbox| {
            sandbox.run(MOVE).ok();
            sandbox.run("mv t.x t.z --state b --to-state c.tfstate -y").ok();
        },
        outcome: Outcome::Refused,
        needs_state: false,
    },
    Scenario {
        name: "an untaint of an object that has been replaced since",
        prepare: |sandbox| {
            sandbox.run("untaint t.k --state a -y").ok();
            apply(sandbox, A, "A", "policy.x=X t.k=NEW:old-secret t.x=X");
        },
        outcome: Outcome::Refused,
        needs_state: true,
    },
    Scenario {
        name: "a state that another has replaced",
        prepare: |sandbox| {
            sandbox.run("rm t.x --state a -y").ok();
            apply(sandbox, A, "other", "policy.x=X t.k=K:old-secret!");
        },
        outcome: Outcome::Refused,
        needs_state: true,
    },
];

#[test]
fn every_way_back_has_the_same_outcome() {
    const REPAIR: &str = "doctor a/terraform.tfstate --fix --include-suspected";
    for Scenario { name, prepare, outcome, needs_state } in SCENARIOS {
        for way in ["restore a --backup 1", "restore a --from 1", "restore a --from copy", "undo 1", REPAIR] {
            let sandbox = two_states();
            sandbox.write("copy", sandbox.read(A));
            prepare(&sandbox);
            if way == REPAIR && needs_state {
                continue;
            } else if way == REPAIR {
                // Somebody has gone back by hand, and the state was lost after that.
                sandbox.write("a/terraform.tfstate.4000000000.backup", sandbox.read("copy"));
                sandbox.write(A, "");
            }
            println!("{name}: {way}");
            let before = sandbox.contents();
            let ran = sandbox.run(&format!("{way} -y"));
            match outcome {
                Outcome::Written(objects) => {
                    ran.ok().never_says("-secret");
                    assert_eq!(sandbox.objects(A), objects);
                }
                Outcome::Refused => {
                    ran.exits(1);
                    assert!(sandbox.contents() == before);
                }
            }
            if sandbox.path("m.hcl").exists() {
                sandbox.run("run m.hcl --state a -y").ok().never_says("passed over");
                assert!(sandbox.objects(A).contains("t.y=X"));
            }
        }
    }
}

/// Runs the command with which a refusal says to go ahead.
fn answer(sandbox: &Sandbox, refusal: &Ran) -> Ran {
    let command =
        unwrapped(&refusal.stderr).rsplit_once("after a look at what changes, run `").unwrap().1.to_owned();
    sandbox.shell(&format!("{} -y", command.split('`').next().unwrap()))
}

#[test]
fn diff_hides_a_value_that_was_set_as_a_secret() {
    let sandbox = two_states();
    sandbox.write("copy", sandbox.read(A));
    sandbox.run("set t.k v new-secret --sensitive --state a -y").ok();
    for command in ["diff 1 a", "diff copy a", "diff a copy --format json"] {
        sandbox.run(command).ok().says("t.k").never_says("-secret");
    }
}

#[test]
fn a_moved_object_is_not_lost_by_any_chain_of_ways_back() {
    let sandbox = two_states();
    sandbox.run(MOVE).ok();
    sandbox
        .refuses("restore a -y", "objection two-states")
        .says("`tfstate-fix undo 0001-")
        .never_says("--force");
    sandbox.run("restore a -y --force").ok().says("going ahead although");
    // The source has it again, so the destination may let it go.
    sandbox.run("undo 1 -y").ok();
    assert_eq!([sandbox.objects(A), sandbox.objects(B)], [ORIGINAL, "t.o=O"]);
    let refusal = sandbox.refuses("undo 2 -y", "objection forgets-objects");
    answer(&sandbox, &refusal).ok();
    assert!(!sandbox.objects(A).contains("t.x"));

    let sandbox = two_states();
    for command in [MOVE, "restore a --force -y", "rm t.x --state a -y"] {
        sandbox.run(command).ok();
    }
    sandbox.refuses("undo 1 -y", "in no state: t.x");
    sandbox.refuses("undo 3 -y", "an entry with the same id in b/terraform.tfstate");
}

#[test]
fn a_copy_does_not_taint_or_merge_objects_unasked() {
    let sandbox = Sandbox::with_state(state_text(5, "L", "helm.shop=redis:shop t.a=A"));
    sandbox.write("tainted", state_text(4, "L", "helm.shop=redis:shop t.a=A!"));
    sandbox.write("namesake", state_text(4, "L", "helm.blog=redis:blog t.a=A"));
    sandbox.refuses("restore --from tainted -y", "objection taints-objects").says("\"\" -> \"tainted\"");
    sandbox.refuses("restore --from namesake -y", "objection same-id");
    let refusal = sandbox.refuses("restore --from namesake --target helm.blog -y", "objection same-id");
    answer(&sandbox, &refusal).ok();
    assert_eq!(sandbox.objects(STATE), "helm.blog=redis:blog helm.shop=redis:shop t.a=A");
}

#[test]
fn two_entries_with_one_id_are_a_question_unless_their_scope_tells() {
    let sides = || {
        let sandbox = Sandbox::with_state(state_text(6, "L", "helm.shop=redis:shop"));
        sandbox.write("errored.tfstate", state_text(7, "L", "helm.blog=redis:blog"));
        sandbox
    };
    for (choice, objects) in
        [("both", "helm.blog=redis:blog helm.shop=redis:shop"), ("errored", "helm.blog=redis:blog")]
    {
        let sandbox = sides();
        sandbox.run(FIX).says("helm.shop of `stored` and helm.blog of `errored` have the same id");
        assert_eq!(sandbox.objects(STATE), "helm.shop=redis:shop");
        sandbox.run(&format!("{FIX} --var keep={choice}")).ok();
        assert_eq!(sandbox.objects(STATE), objects);
    }
    let sandbox = sides();
    for name in [STATE, "errored.tfstate"] {
        let text = sandbox.read(name);
        sandbox.write(name, text.replace("\"v\":", &format!("\"namespace\": \"{name}\", \"v\":")));
    }
    sandbox.run(FIX).says("The sides disagree on helm.shop");
    sandbox.run(&format!("{FIX} --var keep=stored")).ok();
    assert_eq!(sandbox.objects(STATE), "helm.blog=redis:blog helm.shop=redis:shop");
}

#[test]
fn an_errored_state_drops_no_object_and_reverts_no_edit_without_a_question() {
    for (stored, errored, [with_stored, with_errored]) in [
        ((9, "t.a=A t.gone=G"), (9, "t.a=A t.n=N"), ["t.a=A t.gone=G t.n=N", "t.a=A t.n=N"]),
        ((6, "t.a=A:theirs"), (7, "t.a=A:old t.n=N"), ["t.a=A:theirs t.n=N", "t.a=A:old t.n=N"]),
    ] {
        for (choice, objects) in [("stored", with_stored), ("errored", with_errored)] {
            let sandbox = Sandbox::with_state(state_text(stored.0, "L", stored.1));
            sandbox.write("errored.tfstate", state_text(errored.0, "L", errored.1));
            sandbox.run(FIX).says("The sides disagree");
            assert_eq!(sandbox.objects(STATE), stored.1);
            sandbox.run(&format!("{FIX} --var keep={choice}")).ok();
            assert_eq!(sandbox.objects(STATE), objects);
        }
    }
}

#[test]
fn a_repair_keeps_what_is_whole_and_newer() {
    let new = state_text(6, "L", "t.a=A:new t.c=C:new t.d=D:new t.e=E:new");
    let cut = &new[..new.find("\"D\"").unwrap()];
    for (damaged, keep, objects, says) in [
        (
            &new[..new.len() - 2],
            "",
            "t.a=A:new t.c=C:new t.d=D:new t.e=E:new",
            "It is kept, with 4 whole instances",
        ),
        (cut, "damaged", "t.a=A:new t.c=C:new t.d=D:old t.z=Z", "Only the copy has t.b"),
        (cut, "both", "t.a=A:new t.b=B t.c=C:new t.d=D:old t.z=Z", "Only the copy has t.b"),
        (
            &new.replace("\"D\"", "D"),
            "damaged",
            "t.a=A:new t.c=C:new t.d=D:old t.e=E:new t.z=Z",
            "The damage is in t.d",
        ),
    ] {
        let sandbox = Sandbox::with_state(damaged);
        sandbox.write(
            "terraform.tfstate.backup",
            state_text(5, "L", "t.a=A:old t.b=B t.c=C:old t.d=D:old t.z=Z"),
        );
        sandbox.refuses("restore --from terraform.tfstate.backup --target t.b -y", "cannot be read");
        if !keep.is_empty() {
            sandbox.run(FIX).exits(1).says("it needs your choice");
        }
        let ran = sandbox.run(&format!("{FIX} --var keep={keep}")).ok().says(says);
        assert_eq!(ran.stdout.contains("t.z"), objects.contains("t.z"), "the diff shows what the copy adds");
        assert_eq!(sandbox.objects(STATE), objects);
    }
    let sandbox = Sandbox::with_state(&new[..new.len() - 2]);
    sandbox.write("old", state_text(5, "L", "t.a=A:old"));
    sandbox.refuses("restore --from old -y", "in no state: t.c, t.d, t.e").says("\"new\" -> \"old\"");
}

#[test]
fn the_newest_copy_is_the_last_written_and_one_that_cannot_be_read_is_named() {
    let sandbox = Sandbox::with_state("");
    sandbox.write("terraform.tfstate.1700000000.backup", state_text(9, "L", "t.abandoned=X"));
    sandbox.write("terraform.tfstate.1700000001.backup", "{\"version\": 4,");
    sandbox.write("terraform.tfstate.backup", state_text(4, "L", "t.a=A"));
    sandbox.run(FIX).ok().says("the copy terraform.tfstate.1700000001.backup cannot be read");
    assert_eq!((sandbox.objects(STATE), &sandbox.json(STATE)["serial"]), ("t.a=A".into(), &json!(10)));

    let sandbox = Sandbox::with_state(state_text(4, "L", "t.a=A t.b=B"));
    sandbox.run("rm t.b -y").ok();
    sandbox.write(&sandbox.files_ending(".tfstate-fix-patch")[0], "damaged");
    sandbox.write(STATE, "");
    let refusal = sandbox.refuses(FIX, "objection unread-copy").says("the copy written:0001");
    answer(&sandbox, &refusal).ok();
    assert_eq!(sandbox.objects(STATE), "t.a=A t.b=B");
}

fn git(sandbox: &Sandbox, script: &str) {
    sandbox
        .shell(&format!(
            "git() {{ command git -c user.name=t -c user.email=t@example.com \"$@\"; }}; {script}"
        ))
        .ok();
}

/// A repository in which the merge of two states has stopped at a conflict.
fn in_conflict([base, ours, theirs]: [&str; 3]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in [("base", base), ("ours", ours), ("theirs", theirs)] {
        sandbox.write(name, text);
    }
    let commit = |name: &str| format!("cp {name} {STATE}; git add {STATE}; git commit -qm {name}");
    let [base, ours, theirs] = ["base", "ours", "theirs"].map(commit);
    git(
        &sandbox,
        &format!(
            "git init -qb main; {base}; git checkout -qb other; {theirs}; git checkout -q main; {ours}; ! git merge other"
        ),
    );
    sandbox
}

#[test]
fn the_sides_of_a_conflict_come_from_git_even_after_a_commit() {
    let texts = [(1, "t.b=B t.d=D t.f=F t.h=H"), (3, "t.a=D t.b=B t.f=F"), (5, "t.b=B! t.d=D t.f=F! t.h=H")]
        .map(|(serial, objects)| state_text(serial, "L", objects));
    for then in [
        "true",
        "git add terraform.tfstate",
        "git commit -qam merge",
        "git commit -qam merge; git commit -q --allow-empty -m later",
    ] {
        let sandbox = in_conflict(texts.each_ref().map(String::as_str));
        git(&sandbox, then);
        sandbox.run(FIX).ok().says("t.b: (instance).status = \"\" -> \"tainted\"");
        assert_eq!(sandbox.objects(STATE), "t.a=D t.b=B! t.f=F!", "{then}");
    }
    let marked = state_text(1, "L", "t.a=A!")
        .replace("  \"serial\": 1,\n", "<<<<<<< a\n\"serial\": 2,\n=======\n\"serial\": 3,\n>>>>>>> b\n");
    let sandbox = Sandbox::with_state(marked);
    let refusal = sandbox.refuses(FIX, "objection sides-unknown").says("such as the taint of t.a");
    answer(&sandbox, &refusal).ok();
}

#[test]
fn a_merge_keeps_what_terraform_notes_for_itself_on_either_side() {
    let side = |serial: u64, fields: Value, check: &str| {
        let mut state: Value = serde_json::from_str(&state_text(serial, "L", "t.a=A")).unwrap();
        state["resources"][0]["instances"][0]
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        state["check_results"] = json!([{"object_kind": "resource", "config_addr": check, "status": "pass"}]);
        format!("{state:#}\n")
    };
    let ours = side(2, json!({"status": "tainted", "dependencies": ["t.y"]}), "t.ours");
    let theirs = side(3, json!({"dependencies": ["t.z"], "private": "bnVsbA=="}), "t.theirs");
    let sandbox = in_conflict([&state_text(1, "L", "t.a=A"), &ours, &theirs]);
    sandbox.run(FIX).ok();
    let state = sandbox.json(STATE);
    let entry = &state["resources"][0]["instances"][0];
    assert_eq!(
        [&entry["status"], &entry["dependencies"], &entry["private"]],
        [&json!("tainted"), &json!(["t.y", "t.z"]), &json!("bnVsbA==")]
    );
    assert_eq!(state["check_results"].as_array().unwrap().len(), 2);
}

#[test]
fn a_file_that_would_change_the_state_again_needs_consent() {
    let file = |actions: &str| {
        format!("migration \"state\" \"m\" {{\nskip_plan = true\nactions = [{actions}]\n}}\n")
    };
    let sandbox = Sandbox::with_state(state_text(1, "L", "t.a=A t.b=B"));
    sandbox.write("swap.hcl", file(r#""mv t.a t.t", "mv t.b t.a", "mv t.t t.b""#));
    sandbox.write("rename.hcl", file(r#""mv t.a t.c""#));
    sandbox.write("prefix.hcl", file(r#""xmv t.* t.new_$1""#));
    sandbox.refuses("run prefix.hcl -y", "objection may-repeat");
    sandbox.refuses("run swap.hcl --out plan", "objection may-repeat");
    // The swap may be an old file, although the run as a whole could not be made twice.
    let refusal = sandbox
        .refuses("run swap.hcl rename.hcl -y", "--agree=may-repeat:swap.hcl")
        .never_says("may-repeat:rename");
    answer(&sandbox, &refusal).ok();
    assert_eq!(sandbox.objects(STATE), "t.b=A t.c=B");
}

#[test]
fn the_instances_before_a_cut_are_kept_too() {
    let (mut new, old) = (state_with("t.a[0] t.a[1] t.a[2] t.a[3]"), state_with("t.a[0]"));
    new["serial"] = 2.into();
    let text = format!("{new:#}");
    let sandbox = Sandbox::with_state(&text[..text.find("\"index_key\": 3").unwrap()]);
    sandbox.write("terraform.tfstate.backup", old.to_string());
    sandbox.run(FIX).ok();
    assert_eq!(sandbox.listing(STATE), "t.a[0]=0 t.a[1]=1 t.a[2]=2");
}

#[test]
fn a_lost_state_gets_no_taint_and_no_stale_copy_in_silence() {
    for way in [FIX, "restore --from terraform.tfstate.backup -y"] {
        let sandbox = Sandbox::with_state("");
        sandbox.write("terraform.tfstate.backup", state_text(4, "L", "t.a=A!"));
        let refusal = sandbox.refuses(way, "objection taints-objects").says("\"\" -> \"tainted\"");
        answer(&sandbox, &refusal).ok();
    }
    let sandbox = Sandbox::with_state(state_text(4, "L", "t.a=A t.b=B"));
    sandbox.run("rm t.b -y").ok();
    sandbox.write(
        "terraform.tfstate.4000000000.backup",
        r#"{"serial": 9, "lineage": "L", "encrypted_data": "x"}"#,
    );
    sandbox.write(STATE, "");
    sandbox.refuses(FIX, "objection unread-copy").says("OpenTofu has encrypted it");
}

#[test]
fn an_object_that_only_the_errored_state_has_can_be_left_out() {
    let sandbox = two_states();
    sandbox.write("a/errored.tfstate", state_text(2, "A", "policy.x=X t.k=K:old-secret! t.n=N t.x=X"));
    sandbox.run(MOVE).ok();
    let fix = "doctor a/terraform.tfstate --fix --include-suspected -y";
    sandbox.refuses(fix, "objection two-states").says("To leave one out");
    sandbox.run(&format!("{fix} --var keep=stored:t.x")).ok();
    assert_eq!(sandbox.objects(A), "policy.x=X t.k=K:old-secret! t.n=N");
}

#[test]
fn the_way_back_from_a_move_works_as_it_is_printed() {
    let sandbox = two_states();
    for command in [MOVE, "undo -y", MOVE] {
        sandbox.run(command).ok();
    }
    let refusal =
        unwrapped(&sandbox.shell("cd b; tfstate-fix restore --backup 1 -y").fails("forgets-objects").stderr);
    let advice =
        regex::Regex::new(r"To move them back, run `([^`&]*)` in (\S+)").unwrap().captures(&refusal).unwrap();
    sandbox.shell(&format!("cd {}; {} -y", &advice[2], &advice[1])).ok();
    assert_eq!(sandbox.objects(A), ORIGINAL);
    let refused = sandbox.run("mv t.x u.x --retype --state a --to-state b -y").fails("objection no-schema");
    let agreeing = refused.stderr.split('`').nth(1).unwrap();
    let ran = sandbox.shell(&format!("{agreeing} -y --format json")).ok();
    sandbox.shell(&format!("{} -y", ran.never_says("tfstate-fix mv").move_back())).ok();
    assert_eq!(sandbox.objects(A), ORIGINAL);
}

#[test]
fn a_swap_that_was_edited_after_it_ran_needs_consent_again() {
    let sandbox = Sandbox::with_state(state_text(1, "L", "t.a=A t.b=B"));
    let swap = "migration \"state\" \"m\" {\nskip_plan = true\nactions = [\"mv t.a t.t\", \"mv t.b t.a\", \"mv t.t t.b\"]\n}\n";
    sandbox.write("moves/swap.hcl", swap);
    sandbox.refuses("run moves/swap.hcl -y --agree may-repeat:other.hcl", "one of the files of this run");
    sandbox.run("run moves/swap.hcl -y --agree may-repeat:moves/swap.hcl").ok();
    sandbox.write("moves/swap.hcl", format!("{swap}# a ticket\n"));
    sandbox.refuses("run moves/swap.hcl -y", "objection may-repeat");
}
