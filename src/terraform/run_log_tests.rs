//! Tests of reading logs.

use super::*;

const APPLY: &str = r#"
module.a["x y"].t.done: Creating...
t.taken: Creating...
t.old (deposed object 1a2b3c4d): Destroying... [id=lc-1]
t.other: Destroying... [id=lc-10]
t.script (local-exec): t.inner: Creation complete after 0s [id=no]
t.taken: Still creating... [10s elapsed]
module.a["x y"].t.done: Creation complete after 1s [id=a/[b] c]
╷
│ Warning: Deprecated
│
│   with t.done,
╵
╷
│ Error: creating Role (app): EntityAlreadyExists
│
│   with t.taken,
│   on main.tf line 7, in resource "t" "taken":
│    7: resource "t" "taken" {
│
│ Error: a line that was
│ wrapped.
╵
╷
│ Error: deleting (lc-1): not found
╵
Error: Process completed with exit code 1.
"#;

fn outline(log: &RunLog) -> Vec<String> {
    let operation = |LoggedOperation { address, verb, deposed, id, is_complete }: &LoggedOperation| {
        format!("{verb:?} {address} {deposed:?} {id:?} {is_complete}")
    };
    let error = |LoggedError { error, operation }: &LoggedError| {
        let at = error.address.as_ref().map(ToString::to_string).unwrap_or_default();
        format!("{at} {:?}: {} / {}", operation.as_ref().map(|each| each.verb), error.summary, error.detail)
    };
    log.operations.iter().map(operation).chain(log.errors.iter().map(error)).collect()
}

fn read(text: &str) -> Vec<String> {
    outline(&RunLog::parse(text.as_bytes()).unwrap())
}

#[test]
fn the_text_gives_ids_and_each_error_its_change() {
    assert_eq!(
        read(APPLY),
        [
            r#"Create module.a["x y"].t.done None Some("a/[b] c") true"#,
            "Create t.taken None None false",
            r#"Destroy t.old Some("1a2b3c4d") Some("lc-1") false"#,
            r#"Destroy t.other None Some("lc-10") false"#,
            "t.taken Some(Create): creating Role (app): EntityAlreadyExists / Error: a line that was wrapped.",
            "t.old Some(Destroy): deleting (lc-1): not found / ",
        ]
    );
}

#[test]
fn what_a_ci_adds_makes_no_difference() {
    let prefixes = [
        "",
        "2026-03-01T10:00:00.1234567Z ",
        "apply\tRun terraform\t2026-03-01T10:00:00.1234567Z ",
        "2026-03-01T10:00:00.123456Z 01E ",
        "[2026-03-01T10:00:00.123Z] ",
        "10:00:00  ",
        "10:00:00.123 STDERR [app] terraform: ",
    ];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let prefix = random.choice(prefixes).unwrap();
        let (escape, ending) =
            (random.choice(["\x1b", "␛", "^[", ""]).unwrap(), random.choice(["\n", "\r\n"]).unwrap());
        let mut coloured = |word: &str| {
            if random.bool() { format!("{escape}[0m{escape}[1;31m{word}{escape}[0m") } else { word.into() }
        };
        let line = |line: &str| {
            format!("{prefix}{}{ending}", Vec::from_iter(line.split(' ').map(&mut coloured)).join(" "))
        };
        let text = String::from_iter(APPLY.lines().map(line));
        assert_eq!(read(&text), read(APPLY), "{text}");
    }
}

#[test]
fn a_log_may_be_cut_anywhere() {
    let whole = RunLog::parse(APPLY.as_bytes()).unwrap().operations;
    for log in (0..APPLY.len()).filter_map(|cut| RunLog::parse(&APPLY.as_bytes()[..cut]).ok()) {
        assert!(log.operations.iter().zip(&whole).all(|(part, all)| part.address == all.address));
    }
}

#[test]
fn json_and_older_releases_are_read_too() {
    let json = r#"10:00:00 {"@level":"info","type":"apply_start","hook":{"resource":{"addr":"t.a"},"action":"create"}}
{"@level":"info","type":"apply_complete","hook":{"resource":{"addr":"t.a"},"action":"create","id_key":"id","id_value":"1"}}
{"@level":"info","type":"apply_start","hook":{"resource":{"addr":"t.b"},"action":"delete","id_key":"id","id_value":"2"}}
{"@level":"error","diagnostic":{"severity":"error","summary":"gone","detail":""}}
{"@level":"info","type":"apply_comp"#;
    assert_eq!(
        read(json),
        [
            r#"Create t.a None Some("1") true"#,
            r#"Destroy t.b None Some("2") false"#,
            "t.b Some(Destroy): gone / "
        ]
    );

    let old = "t.a.1: Creation complete after 0s (ID: 7)\nt.b.deposed: Destroying... (ID: lc)\n\nError: Error applying plan:\n\n\
               1 error(s) occurred:\n\n* t.b (destroy): 1 error(s) occurred:\n\n* t.b: name not found\n\tstatus code: 400\n";
    assert_eq!(
        read(old),
        [
            r#"Create t.a[1] None Some("7") true"#,
            r#"Destroy t.b Some("") Some("lc") false"#,
            "t.b Some(Destroy): name not found / "
        ]
    );

    let unframed = "module.m.t.a[0]: Creating...\nt.b: Creating...\n\nError: exists\n\n  on m/a.tf line 1, in resource \"t\" \"a\":\n   1: resource";
    assert_eq!(read(unframed)[2], "module.m.t.a[0] Some(Create): exists / ");
}

#[test]
fn what_is_no_log_is_refused() {
    for (bytes, problem) in
        [(&b"hello\n"[..], "nothing in it"), (b"", "nothing in it"), (b"PK\x03\x04", "an archive")]
    {
        assert!(RunLog::parse(bytes).err().unwrap().to_string().contains(problem));
    }
    assert!(
        RunLog::parse(&vec![b'\n'; (64 << 20) + 1]).err().unwrap().to_string().contains("limit of 64 MiB")
    );
}
