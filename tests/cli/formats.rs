//! The reports for pull requests and for programs.

use insta::assert_snapshot;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::support::report_schema::misfit;
use crate::support::*;

#[test]
fn the_demo_as_markdown_diff_and_sarif() {
    let sandbox = Sandbox::demo();
    assert_snapshot!("demo_markdown", sandbox.run("plan --format markdown").ok().stdout);
    assert_snapshot!("demo_diff", sandbox.run("plan --format diff --var client_secret=s3cret").ok().stdout);
    let sarif = sandbox.run("plan --format sarif --only aks-stale-start-date").ok().stdout;
    assert_snapshot!("demo_sarif", sarif.replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn git_reads_the_diff() {
    let sandbox = Sandbox::demo();
    sandbox
        .write("advice", fixture("migrations/aks-autoscaler-pool-count/tf0.11.14-az1.35.0/broken.tfstate"));
    sandbox.write(
        "flat",
        fixture("migrations/aks-service-principal-set-keys/tf0.11.14-az1.33-derived/broken.tfstate"),
    );
    sandbox
        .write("text", state_of("a_b", json!({"attributes": {"script": "same\n-- old\nsame", "pass": "a"}})));
    sandbox.migration("m", "edit {\nat = [script, pass]\nset = \"same\\n++ new\\nsame\"\n}");
    let counts = sandbox
        .shell("tfstate-fix plan . advice flat text --migrations fixes --format diff | git apply --numstat")
        .ok();
    assert_eq!(counts.stdout, "4\t25\tterraform.tfstate\n2\t2\tflat\n2\t2\ttext\n");
}

/// What a reader's Markdown renderer makes of a comment: its structure, and its text outside code.
fn rendered(markdown: &str) -> (Vec<String>, String) {
    let (mut structure, mut prose, mut is_in_code) = (Vec::new(), String::new(), false);
    for event in Parser::new_ext(markdown, Options::all()) {
        match event {
            Event::Start(tag) => {
                is_in_code = matches!(tag, Tag::CodeBlock(_));
                structure.push(format!("{:?}", tag.to_end()));
            }
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Html(html) | Event::InlineHtml(html) => {
                structure
                    .extend(html.split('<').skip(1).map(|tag| tag.split('>').next().unwrap().to_owned()));
                prose += &html;
            }
            Event::Text(text) if !is_in_code => prose += &text,
            _ => {}
        }
    }
    (structure, prose)
}

#[test]
fn no_name_or_value_breaks_out_of_the_comment() {
    let comment = |text: &str| {
        let sandbox = Sandbox::new();
        let file = format!("s{}", text.replace('/', ""));
        sandbox.write(
            &file,
            state_of(
                "a_b",
                json!({"index_key": text, "attributes": {"map": {text: "x"}, "v": text.replace('\n', "")}}),
            ),
        );
        sandbox.migration("m", "next = \"See ${keys(self.map)[0]} and `${self.v}`.\"\ncommands = [[\"echo\", self.v]]\nedit {\nat = [map[*], v]\nset = \"new\"\n}");
        let ran = Ran::of(
            sandbox
                .command("plan --migrations fixes --format markdown")
                .arg(&file)
                .arg(format!("absent{file}")),
        )
        .exits(1);
        assert!(!ran.stdout.contains('\x1b') && ran.stdout.starts_with("<!-- tfstate-fix -->\n"));
        rendered(&ran.stdout)
    };
    let harmless = comment("plain").0;
    for hostile in [
        "a|b\\|c\\\\|d",
        "`",
        "`` @victim ``",
        "` @victim `",
        "\n```\n@victim\n# heading\n````\n~~~",
        "</code></summary></details><img src=x> @victim",
        "[link](//evil) ![i](x) *a* __b__ ~~c~~ $d$ www.evil.example #12 @victim",
        "&#64;victim \\@victim <!-- \x1b[2J",
    ] {
        let (structure, prose) = comment(hostile);
        assert_eq!(structure, harmless, "{hostile}");
        assert!(
            ["@victim", " #12", "www.evil"].iter().all(|live| !prose
                .replace("<code>s", "\0")
                .split('\n')
                .any(|line| !line.contains('\0') && line.contains(live))),
            "{hostile}: {prose}"
        );
    }
}

#[test]
fn a_comment_fits_and_says_what_it_left_out() {
    let sandbox = Sandbox::new();
    let instance = |key: usize| json!({"index_key": key, "sensitive_attributes": [], "attributes": {"owner": "OWNER", "v": if key == 0 { "日".repeat(100_000) } else { "old".into() }}});
    let mut state: Value = serde_json::from_str(&state_of("a_b", json!({}))).unwrap();
    state["resources"][0]["instances"] = (0..3).map(instance).collect();
    let names: Vec<String> = (0..300).map(|number| format!("{number:0>90}")).collect();
    sandbox.write(&names[0], state.to_string());
    state["resources"][0]["instances"] = (1..4).map(instance).collect();
    names[1..200]
        .iter()
        .for_each(|name| sandbox.write(name, state.to_string().replace("OWNER", &name[87..])));
    // Findings that are alike would share one explanation, and fit.
    sandbox.migration(
        "m",
        "next = \"Ask ${self.owner} about ${resource.key}.\"\nedit {\nat = v\nset = \"new\"\n}",
    );
    let comment = sandbox
        .run(&format!("plan --migrations fixes --format markdown {}", names.join(" ")))
        .exits(1)
        .stdout;
    let shown = comment.matches("```diff").count();
    assert!(comment.len() <= 65_536 && shown > 50, "{} bytes, {shown} findings", comment.len());
    assert!(comment.contains("100 states failed; 600 findings in 300 states"));
    assert!(comment.contains(&format!("**{} of 600 findings are left out**", 600 - shown)));
    assert_eq!(comment.matches("<details>").count(), comment.matches("</details>").count());
}

#[test]
fn sarif_has_what_code_scanning_requires_and_stable_fingerprints() {
    let sandbox = Sandbox::new();
    let name = "my#env/terraform.tfstate";
    let run = || sandbox.run(&format!("plan --format sarif {name} absent")).exits(1).json()["runs"][0].take();
    sandbox.write(name, fixture("demo/terraform.tfstate"));
    let first = run();
    assert_eq!(first["invocations"][0]["executionSuccessful"], false);
    let results = first["results"].as_array().unwrap();
    for result in results {
        let rule = &first["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
        let texts = [&rule["shortDescription"], &rule["fullDescription"], &rule["help"], &result["message"]];
        assert!(texts.iter().all(|text| !text["text"].as_str().unwrap().is_empty()));
        let location = &result["locations"][0]["physicalLocation"];
        assert_eq!(location["artifactLocation"]["uri"], "my%23env/terraform.tfstate");
        let line = location["region"]["startLine"].as_u64().unwrap() as usize;
        assert!(sandbox.read(name).lines().nth(line).unwrap().contains("schema_version"));
    }
    let fingerprints = |run: &Value| -> std::collections::BTreeSet<String> {
        run["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|r| r["partialFingerprints"]["primaryLocationLineHash"].as_str().unwrap().into())
            .collect()
    };
    assert_eq!(fingerprints(&first).len(), 4);
    sandbox.write(name, sandbox.json(name).to_string().replace("2023-07-14", "2022-01-01"));
    sandbox.write("my#env/.terraform.lock.hcl", fixture("demo/.terraform.lock.hcl"));
    assert_eq!(fingerprints(&run()), fingerprints(&first));
}

#[test]
fn sarif_has_no_rule_index_for_an_edit() {
    let sandbox = Sandbox::with_state(state_of("a_b", json!({"attributes": {"id": "1", "size": "s"}})));
    for edit in ["set a_b.r size m", "mv a_b.r a_b.other"] {
        let sarif = sandbox.run(&format!("{edit} --dry-run --format sarif")).ok().never_says(": null").json();
        let result = &sarif["runs"][0]["results"][0];
        assert!(result["ruleId"].is_string() && result.get("ruleIndex").is_none(), "{result}");
    }
}

#[test]
fn every_json_report_fits_the_schema() {
    assert!(misfit(&json!({"format_version": "1.0", "states": [{"status": "odd"}]})).is_some());

    let sandbox = Sandbox::demo();
    sandbox.write(
        "flat",
        format!(
            "\u{feff}{}",
            fixture("migrations/aks-service-principal-set-keys/tf0.11.14-az1.33-derived/broken.tfstate")
        ),
    );
    sandbox
        .write("advice", fixture("migrations/aks-autoscaler-pool-count/tf0.12.31-az1.35.0/broken.tfstate"));
    sandbox.write("deposed", fixture("by-version/terraform-1.15.5.tainted-deposed.tfstate"));
    sandbox.migration("m", "edit {\nat = triggers.gen\nremove = true\n}");
    sandbox.write(".tfstate-fix.hcl", "migrations = [\"fixes\"]\nignore {\naddress = \"*.spot\"\nreason = \"r\"\nexpires = \"2999-01-01\"\n}");
    for arguments in [
        "plan . flat advice deposed absent --verbose --provider-version google=7.0.0",
        "apply",
        "apply -y --output out",
        "apply -y . flat deposed --include-suspected --var client_secret=s3cret",
        "restore -y",
        "restore -y deposed",
        "restore -y advice",
        "mv -y azurerm_kubernetes_cluster.main azurerm_kubernetes_cluster.main --to-state new.tfstate",
        "mv -y google_container_cluster.main google_container_cluster.other",
        "rm -y google_container_cluster.other",
    ] {
        let report = sandbox.run(&format!("{arguments} --format json")).json();
        assert_eq!(misfit(&report), None, "{arguments}");
    }
}

#[test]
fn sarif_says_when_github_will_not_show_it_all_and_puts_confirmed_findings_first() {
    let instances = Vec::from_iter((0..5001).map(|key| json!({"index_key": key, "attributes": {"a": key}})));
    let resource = json!({"mode": "managed", "type": "a_b", "name": "r", "instances": instances});
    let sandbox = Sandbox::with_state(json!({"version": 4, "resources": [resource]}).to_string());
    sandbox.migration("m", "edit {\nat = a\nset = -1\n}\nsuspect {\nwhen = it < 5000\nbecause = \"b\"\n}");
    let sarif = sandbox
        .run("plan --migrations fixes --format sarif")
        .ok()
        .says("shows only 5000 of these 5001")
        .json();
    assert_eq!(sarif["runs"][0]["results"][0]["level"], "warning");
}
