//! How text, Markdown and diffs show the user's own edits, and that they say each thing once.

use serde_json::json;

use crate::support::states::*;
use crate::support::*;

const FORMATS: [&str; 3] = ["text", "markdown", "diff"];
const BOTH: &str = "--state a.tfstate --state b.tfstate";
const REFRESH: &str = "A refresh may write the old value back.";

fn two_states() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.tfstate", state_text(1, "a", "t.a=1:old t.b=2:old t.c=3:other"));
    sandbox.write("b.tfstate", state_text(1, "b", "t.a=4:old t.b=5:old"));
    sandbox
}

fn times(ran: &Ran, text: &str) -> usize {
    unwrapped(&ran.stdout).matches(text).count()
}

#[track_caller]
fn assert_plain(ran: &Ran) {
    let said = ran.all().to_lowercase();
    for word in [
        "verdict",
        "effect",
        "confirmed",
        "finding",
        "fault",
        "to patch",
        "patched",
        "(set)",
        "(`",
        "ignored",
    ] {
        assert!(!said.contains(word), "{word:?} in:\n{}", ran.all());
    }
}

#[test]
fn no_edit_is_dressed_as_a_finding() {
    for edit in ["set t.a v new", "set t.* v new", "unset t.* v", "rm t.a t.b", "taint t.*", "mv t.a t.z"] {
        for (format, states) in
            FORMATS.into_iter().flat_map(|format| [(format, "--state a.tfstate"), (format, BOTH)])
        {
            let ran = two_states().run(&format!("{edit} {states} -y --format {format}")).ok().says("change");
            assert_plain(&ran);
            if format != "diff" {
                assert_eq!((times(&ran, "Next:"), times(&ran, "To undo")), (1, 1), "{}", ran.stdout);
                assert_eq!(times(&ran, REFRESH), usize::from(edit.contains("set")), "{}", ran.stdout);
            }
        }
    }
}

#[test]
fn one_edit_reads_as_a_change() {
    assert_eq!(
        two_states().run("set t.a v new --state a.tfstate --dry-run").ok().stdout,
        "a.tfstate\n\n  # t.a: Set a value\n    ~ v = \"old\" -> \"new\"\n\n\
         Next: Run `terraform plan`. The edit changes the state only, and no real object.\n\
         Note: A refresh may write the old value back.\n\nPlan: 1 change in 1 state.\n"
    );
}

#[test]
fn formats_for_programs_keep_the_verdict_and_the_effect() {
    let run = |format| {
        two_states().run(&format!("set t.a v new --state a.tfstate --dry-run --format {format}")).ok().json()
    };
    let finding = &run("json")["states"][0]["findings"][0];
    assert_eq!(
        json!(["migration", "verdict", "because", "effect"].map(|name| &finding[name])),
        json!(["set", "confirmed", "you named it", "unknown"])
    );
    let message = run("sarif")["runs"][0]["results"][0]["message"]["text"].to_string();
    assert!(message.contains(r"Verdict: confirmed: you named it.\nEffect: unknown: a refresh"), "{message}");
}

#[test]
fn a_file_of_actions_is_shown_in_its_order_and_each_step_names_its_instances() {
    let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=1:old t.b=2:old t.c=3:old"));
    let actions = r#"["mv t.a t.x", "set t.x v 1", "mv t.b t.y", "set t.c v 1"]"#;
    sandbox
        .write("m.hcl", format!("migration \"state\" \"m\" {{\nskip_plan = true\nactions = {actions}\n}}\n"));
    let ran = sandbox.run("run m.hcl -y").ok().says("# t.a: Move to t.x # t.x: Set a value");
    assert_plain(&ran);
    assert_eq!([STATE, "Next:", REFRESH].map(|text| times(&ran, text)), [3, 2, 1], "{}", ran.stdout);
    ran.says("For t.a, t.b: Make the same change").says("For t.x, t.c: Run `terraform plan`");
}

#[test]
fn an_edit_that_verify_holds_back_says_why_once() {
    for format in FORMATS {
        let sandbox = Sandbox::with_state(state_text(1, "l", "t.a=1:old t.b=2:old"));
        sandbox.write("main.tf", "");
        sandbox.script("terraform", "[ \"$1\" = plan ] || exit 0\necho 'Error: broken' >&2; exit 1");
        let ran = sandbox.run(&format!("set t.* v new -y --verify --cli ./terraform --format {format}"));
        let ran = ran.fails("proves nothing").says("0 to make, 2 left");
        assert_plain(&ran);
        assert_eq!(times(&ran, "Left:"), usize::from(format != "diff"), "{}", ran.stdout);
    }
}

#[test]
fn a_move_between_states_prints_one_way_back() {
    for format in ["text", "markdown"] {
        let sandbox = two_states();
        let ran =
            sandbox.run(&format!("mv t.c t.c --state a.tfstate --to-state b.tfstate -y --format {format}"));
        let ran = ran.ok().says("For t.c in a.tfstate: Take it out").says("For t.c in b.tfstate: Declare it");
        assert_plain(&ran);
        let commands =
            Vec::from_iter(ran.stdout.lines().map(str::trim).filter(|line| line.starts_with("tfstate-fix ")));
        assert!(matches!(commands[..], [only] if only.starts_with("tfstate-fix undo ")), "{commands:?}");
        let undone = sandbox.shell(&format!("{} -y", commands[0])).ok().says("States: 2 restored.");
        assert_eq!(
            (times(&undone, "tfstate-fix undo"), times(&undone, "To undo")),
            (1, 1),
            "{}",
            undone.stdout
        );
        assert_eq!(sandbox.objects("a.tfstate"), "t.a=1:old t.b=2:old t.c=3:other");
    }
}

#[test]
fn a_repair_of_many_states_counts_its_faults_once_and_says_once_what_is_left() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        sandbox.write(&format!("{name}/{STATE}"), with_lineage(&fixture("demo/terraform.tfstate"), name));
    }
    let ran = sandbox.run("apply -y -r").ok();
    let counts = ["Findings", "it needs client_secret", "To undo"].map(|text| times(&ran, text));
    assert_eq!(counts, [1, 1, 1], "{}", ran.stdout);
}

#[test]
fn a_finding_with_a_command_for_its_consent_names_no_second_way() {
    let sandbox = Sandbox::demo();
    for format in ["text", "markdown"] {
        let ran =
            sandbox.run(&format!("doctor {STATE} --format {format}")).ok().says("it is only suspected.");
        assert_eq!(times(&ran, "--agree=gke-leftover-exclusions"), 1);
        ran.never_says("--include-suspected").says("--var client_secret=");
    }
    let report = sandbox.run(&format!("doctor {STATE} --format json")).ok().stdout;
    assert!(report.contains("it is only suspected; --include-suspected would patch it"));
}
