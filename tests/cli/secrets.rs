//! Secrets planted throughout a state must turn up nowhere but in the state and its backups.

use serde_json::json;

use crate::support::*;
use crate::terminal::Terminal;

/// Every secret contains this, in one letter case or the other.
const PLANTED: &str = "planted";

fn sandbox() -> Sandbox {
    let attribute = |name: &str| json!({"type": "get_attr", "value": name});
    let instance = json!({
        "attributes": {
            "marked": "planted-1",
            "marked_tags": {"planted-16": "x"},
            "marked_map": {"planted-2": "planted-3"},
            "input": {"value": {"l": ["a", "planted-4"]}, "type": ["object", {"l": ["list", "string"]}]},
            "admin_password": "planted-5",
            "copy": "before planted-5 after",
            "copy_of_output": "planted-6",
            "env": [{"name": "DB_TOKEN", "value": "planted-7"}],
            "url": "postgres://user:planted-8@db/x",
            "block": [{"size": 1, "api_key": "planted-9", "neighbour": "planted-10"}],
            "removed": [{"size": 1, "privateKey": "planted-11"}],
            "script": "first\nexport TOKEN=planted-12\nlast\n",
            "untouched": "planted-13",
            "from_variable": "", "derived": "", "shown": "old",
        },
        "sensitive_attributes": [
            [attribute("marked")],
            [attribute("marked_tags")],
            [attribute("marked_map")],
            [attribute("input"), attribute("l"), {"type": "index", "value": {"value": 1, "type": "number"}}],
        ],
        "private": "planted-14",
    });
    let outputs =
        r#""outputs": {"o": {"value": "planted-6", "type": "string", "sensitive": true}}, "resources""#;
    let sandbox = Sandbox::with_state(state_of("a_b", instance).replace("\"resources\"", outputs));
    sandbox.migration(
        "1-touch-everything",
        r#"
        next = "Was ${self.admin_password}, ${upper(self.marked)} and ${var.key}."
        commands = [["echo", self.copy, var.key]]
        variable "key" { sensitive = true }
        edit {
          at  = [marked, input.l[1], admin_password, copy, copy_of_output, env[*].value, url, script]
          set = "${trimsuffix(it, "!")}!"
        }
        edit {
          at  = block[*]
          set = merge(it, { size = 2 })
        }
        edit {
          at     = [marked_map, removed[*]]
          remove = true
        }
        edit {
          at   = derived
          when = it == ""
          set  = upper(self.admin_password)
        }
        edit {
          at   = from_variable
          when = it == ""
          set  = upper(var.key)
        }
        edit {
          at  = shown
          set = "new"
        }"#,
    );
    sandbox.migration(
        "2-touch-it-again",
        "edit {\nat = [derived, from_variable, marked_tags[*]]\nwhen = it != \"\"\nset = \"${trimsuffix(it, \"?\")}?\"\n}",
    );
    sandbox
}

#[test]
fn no_report_error_or_record_holds_one() {
    let sandbox = sandbox();
    let original = sandbox.read(STATE);
    sandbox.run("plan --only undecodable-private").ok().says("private").never_says("planted");
    let flags = "--migrations fixes --var key=planted-15 --verbose --skip undecodable-private";
    let mut seen = String::new();
    for format in ["text", "diff", "markdown", "json", "sarif"] {
        seen += &sandbox
            .run(&format!("plan {flags} --format {format} --out plan.json"))
            .ok()
            .says("shown")
            .says("sensitive value")
            .all();
        seen += &sandbox
            .run(&format!(
                "apply -y --plan plan.json --var key=planted-15 --format {format} --output {format}.out"
            ))
            .ok()
            .all();
    }
    let mut session = Terminal::start(&sandbox, flags);
    for _ in 0..2 {
        session.choose("Explain").choose("Patch");
    }
    seen += &session.answer("(yes/no)", "no").finish(0);
    for format in ["text", "json"] {
        seen += &sandbox.run(&format!("apply -y {flags} --format {format}")).ok().all();
        assert!(sandbox.read(STATE).contains("PLANTED-15?") && sandbox.read(STATE).contains("PLANTED-5?"));
        seen += &sandbox.run(&format!("restore -y --format {format}")).ok().says("\"old\"").all();
        seen += &sandbox.run(&format!("history --format {format}")).ok().all();
    }
    // The way back from a restore, and a forced one over somebody else's changes.
    seen += &sandbox.run("restore -y").ok().all();
    sandbox.write(STATE, original.replace("planted-", "planted-again-"));
    seen += &sandbox.run("restore -y --force").ok().says("untouched").all();

    sandbox.migration("3-fail", "edit {\nat = admin_password\nset = tonumber(it)\n}");
    seen += &sandbox.run(&format!("plan {flags}")).fails("a number is required").all();
    sandbox.write(STATE, original.replace("\"planted-13\"", "planted-13"));
    for format in ["text", "diff", "markdown", "json", "sarif"] {
        seen += &sandbox.run(&format!("plan --format {format}")).fails("not valid JSON").all();
    }

    seen.extend(sandbox.files_ending(".json").iter().map(|name| sandbox.read(name)));
    let leaks: Vec<&str> = seen.lines().filter(|line| line.to_lowercase().contains(PLANTED)).collect();
    assert_eq!(leaks, [""; 0]);
}

#[test]
fn a_copy_stays_masked_as_a_number_after_its_original_is_gone_and_in_old_states() {
    let marks = json!([[{"type": "get_attr", "value": "first"}]]);
    let attributes = json!({"first": ["planted", 48151623], "copy": "planted", "pin": 48151623});
    let outputs = json!({"o": {"sensitive": true, "value": "planted"}});
    let resources = json!({"a_b.r": {"primary": {"attributes": {"copy": "planted"}}}});
    for state in [
        state_of("a_b", json!({"attributes": attributes, "sensitive_attributes": marks})),
        json!({"version": 3, "modules": [{"path": ["root"], "outputs": outputs, "resources": resources}]})
            .to_string(),
    ] {
        let sandbox = Sandbox::with_state(state);
        sandbox.migration("1-first", "edit {\nat = first\nremove = true\n}");
        sandbox.migration("2-copies", "edit {\nat = [copy, pin]\nremove = true\n}");
        sandbox
            .run("plan --migrations fixes")
            .ok()
            .says("copy = (sensitive value)")
            .never_says(PLANTED)
            .never_says("48151623");
    }
}

#[test]
fn a_copy_is_masked_however_it_is_spelled() {
    let attributes = json!({
        "password": "planted&1",
        "marked": {"planted-2": "1", "k": "2"},
        "marked_short": {"xq": "1"},
        "a": "mysql://u:ab/planted@db", "b": "u:planted@tcp(db:3306)/x", "c": r#"{"x":"planted\u00261"}"#,
        "d": {"planted-2": "1", "more": "3"}, "e": {"xq": "1"}, "f": ["planted-2"], "g": {"planted&1": "x"}, "h": [{"planted-2": "1"}],
    });
    let marks = ["marked", "marked_short"].map(|name| json!([{"type": "get_attr", "value": name}]));
    for edit in [
        "at = [a, b, c, d, e, f, g, h]\nremove = true",
        "at = [d[*], e[*], f[*], g[*], h[0][*]]\nset = \"new\"",
    ] {
        let sandbox = Sandbox::with_state(state_of(
            "a_b",
            json!({"attributes": attributes, "sensitive_attributes": marks}),
        ));
        sandbox.migration("m", &format!("next = \"At ${{path}}.\"\nedit {{\n{edit}\n}}"));
        sandbox
            .run("apply -y --migrations fixes --format json")
            .ok()
            .says("1 to patch")
            .never_says(PLANTED)
            .never_says("xq");
        sandbox.run("restore -y").ok().never_says(PLANTED).never_says("xq");
    }
}

#[test]
fn a_secret_key_of_an_instance_is_in_no_report_no_saved_plan_and_no_journal() {
    let instances = ["planted-1", "pg://u:planted-2@db", "open"]
        .map(|key| json!({"index_key": key, "attributes": {"a": 1}}));
    let resource = json!({"module": "module.m[\"planted-1\"]", "mode": "managed", "type": "a_b", "name": "r", "instances": instances});
    let outputs = json!({"o": {"value": "planted-1", "type": "string", "sensitive": true}});
    let sandbox =
        Sandbox::with_state(json!({"version": 4, "outputs": outputs, "resources": [resource]}).to_string());
    sandbox.migration("m", "next = \"See ${resource.address}.\"\ncommands = [[\"x\", resource.module]]\nedit {\nat = a\nset = 2\n}");
    sandbox.migration("n", "edit {\nat = a\nset = 3\n}\nrule_out {\nbecause = \"no\"\n}");
    let run = |command: &str| sandbox.run(command).never_says(PLANTED);
    for format in ["text", "diff", "markdown", "json", "sarif"] {
        run(&format!("plan --migrations fixes -v --format {format}")).ok().says("open");
    }
    for failing in ["set * b 1", "set * a text", "set module.n a 1", "set a_b.r a 1", "set * a 2 --expect 7"]
    {
        run(&format!("{failing} -y")).exits(1);
    }
    run("plan --migrations fixes --out saved").ok();
    run("apply -y --plan saved").ok().says("Patched 3 findings");
    for command in ["history", "history --format json", "restore -y", "history", "set * a 5 -y --save-as all"]
    {
        run(command).ok().says("(sensitive value)");
    }
    assert!(!sandbox.read("migrations/0001-all.hcl").contains(PLANTED));
    for record in [sandbox.files_ending(".json"), vec!["saved".into()]].concat() {
        assert!(!sandbox.read(&record).contains(PLANTED), "{record}");
    }
    let key = r#"module.m["planted-1"].a_b.r["pg://u:planted-2@db"]"#;
    run(&format!("taint {key} --out typed")).fails("it would hold an instance key that is a secret");
    assert!(!sandbox.path("typed").exists());
    // As the first release wrote its entries.
    let first = &sandbox.files_ending(".json")[0];
    let older = sandbox.read(first).replace("masked_address", "other");
    sandbox.write(first, older.replace("(sensitive value)", "planted-1"));
    run("history").ok();
    let mut session = Terminal::start(&sandbox, ". --migrations fixes");
    session.choose("Patch all of this migration").answer("(yes/no)", "yes").finish(0);
    assert!(!session.raw().contains(PLANTED));
}
