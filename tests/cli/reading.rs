//! Files as they are really saved, things that are not states, and working directories.

use serde_json::json;

use crate::support::*;

#[test]
fn encodings_and_line_endings_give_the_same_result() {
    let clean = Sandbox::with_fixture(PHANTOM);
    let report = clean.run("plan").ok().stdout;
    clean.run("apply -y").ok();
    let (before, after) = (fixture(PHANTOM), clean.read(STATE));
    let crlf = |text: &str| text.replace('\n', "\r\n");
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", crlf(&before)).encode_utf16().flat_map(to_bytes).collect()
    };
    for (bytes, expected, has_mark) in [
        (crlf(&before).into_bytes(), crlf(&after), false),
        (format!("\u{feff}{before}").into_bytes(), after.clone(), true),
        (utf16(u16::to_le_bytes), crlf(&after), true),
        (utf16(u16::to_be_bytes), crlf(&after), true),
    ] {
        let sandbox = Sandbox::with_state(&bytes);
        assert_eq!(sandbox.run("plan").ok().stdout, report);
        assert_eq!(sandbox.run("apply -y").ok().stderr.contains("writes it as plain UTF-8"), has_mark);
        assert_eq!(sandbox.read(STATE), expected);
        assert_eq!(std::fs::read(sandbox.path(&sandbox.files_ending(".backup")[0])).unwrap(), bytes);
        sandbox.run("restore -y").ok();
        assert_eq!(sandbox.run("plan").ok().stdout, report);
        assert!(sandbox.read(STATE).starts_with('{'));
    }
}

#[test]
fn old_versions_without_serial_or_lineage_are_patched() {
    for version in [1, 2] {
        let attributes = json!({"upgrade_settings.#": "1", "upgrade_settings.0.max_surge": ""});
        let resources = json!({"azurerm_kubernetes_cluster_node_pool.p.1": {"primary": {"id": "x", "attributes": attributes}}});
        let sandbox = Sandbox::with_state(
            json!({"version": version, "modules": [{"path": ["root", "m"], "resources": resources}]})
                .to_string(),
        );
        sandbox.run("apply -y").ok().says("module.m.azurerm_kubernetes_cluster_node_pool.p[1]");
        assert!(sandbox.read(STATE).starts_with(&format!("{{\"version\":{version},\"serial\":1,")));
        assert!(sandbox.read(STATE).contains(r#""attributes":{"upgrade_settings.#":"0"}"#));
    }
}

#[test]
fn what_is_not_a_state_is_named_and_left_alone() {
    let file = |name: &str| std::fs::read(repository("testdata/not-state").join(name)).unwrap();
    let deep = state_of("azurerm_kubernetes_cluster", json!({"attributes": {"a": 0}}));
    let deep = deep.replace("\"a\": 0", &format!("\"a\": {}{}", "[".repeat(100_000), "]".repeat(100_000)));
    for (bytes, what, how) in [
        (file("opentofu-1.11.5.encrypted.tfstate"), "OpenTofu has encrypted it", "TF_ENCRYPTION"),
        (file("terraform-1.15.5.backend-pointer.tfstate"), "backend pointer", "terraform state pull"),
        (file("terraform-1.5.7.backend-pointer.tfstate"), "backend pointer", "terraform state pull"),
        (file("terraform-1.15.5.plan.json"), "a plan in JSON", "terraform state pull"),
        (file("terraform-1.15.5.show.json"), "terraform show -json", "terraform state pull"),
        (file("terraform-1.15.5.schema.json"), "provider schema", "terraform state pull"),
        (file("terraform-1.15.5.tfplan"), "saved Terraform plan", "terraform state pull"),
        (b" \n".to_vec(), "the file is empty", "tfstate-fix doctor"),
        (b"[1]".to_vec(), "JSON but not a state", "terraform state pull"),
        (b"{\"version\": 5, \"resources\": {}}".to_vec(), "version 5 is not supported", "1 to 4"),
        (b"{\n  \"version\": 4,\n}".to_vec(), "not valid JSON", "line 3 column 1"),
        (b"{\"version\": 4}{}".to_vec(), "not valid JSON", "line 1 column 15"),
        (b"{\"version\": 4, \"a\": \"\xe9\"}".to_vec(), "not valid UTF-8", "save it as UTF-8"),
        (deep.into_bytes(), "azurerm_kubernetes_cluster.r", "nesting deeper than 128"),
    ] {
        let sandbox = Sandbox::with_state(&bytes);
        sandbox.run("apply -y terraform.tfstate").fails(what).says(how).never_says("No findings");
        assert_eq!((std::fs::read(sandbox.path(STATE)).unwrap(), sandbox.files("").len()), (bytes, 1));
    }
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path(STATE)).unwrap().set_len(40 << 30).unwrap();
    sandbox.run("plan").fails("larger than the limit of 1024 MiB");
}

#[test]
fn a_directory_with_a_remote_backend_is_never_clean() {
    for (name, text, message) in [
        (
            ".terraform/terraform.tfstate",
            r#"{"version": 3, "backend": {"type": "pg", "config": {}}}"#,
            "reached through `terraform`",
        ),
        (
            "main.tf",
            "terraform {\n  backend \"s3\" {}\n}\n",
            "the s3 backend needs `key`; run `terraform init`",
        ),
        ("main.tofu", "terraform {\n  cloud {}\n}\n", "reached through `tofu`"),
        ("main.tf.json", r#"{"terraform": [{"backend": {"gcs": {}}}]}"#, "the gcs backend needs `bucket`"),
        (
            "old.tf",
            "terraform {\n  backend \"s3\" {}\n}\nlocals { \"a\" = 1, b = 2 }\n",
            "reached through `terraform`",
        ),
        ("terragrunt.hcl", "", "reached through `terragrunt`"),
    ] {
        let sandbox = Sandbox::with_state("{\"version\": 4}");
        sandbox.write(name, text);
        assert_eq!(
            Ran::of(sandbox.command("plan --format json").env("PATH", "")).fails(message).statuses(),
            ["failed"],
            "{name}"
        );
        sandbox.run("plan terraform.tfstate").ok().says("this file may be stale");
    }
    Sandbox::new().run("plan").fails("there is no terraform.tfstate");
}

#[test]
fn a_local_backend_can_move_the_state() {
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", "terraform {\n  backend \"s3\" {}\n}\n");
    sandbox
        .write("z_override.tf", "terraform {\n  backend \"local\" {\n    path = \"states/x.json\"\n  }\n}\n");
    sandbox.write("states/x.json", fixture(PHANTOM));
    sandbox.run("plan --out p").ok();
    sandbox.run("apply -y --plan p").ok().says("Patched 1 finding in states/x.json");
    sandbox.write("y.json", fixture(PHANTOM));
    sandbox.run("apply -y --backend-config path=y.json").ok().says("Patched 1 finding in y.json");
}

#[test]
fn workspaces_are_chosen_as_terraform_chooses_them() {
    let sandbox = Sandbox::demo();
    let dev = "terraform.tfstate.d/dev/terraform.tfstate";
    sandbox.write(dev, fixture("migrations/aks-stale-start-date/tf1.5.7-az3.67-derived/broken.tfstate"));
    let is_dev = |ran: Ran| ran.ok().findings() == ["aks-stale-start-date confirmed"];
    sandbox.run("plan").ok().says("this is workspace default only");
    assert!(is_dev(sandbox.run("plan --format json --workspace dev")));
    assert!(is_dev(sandbox.run(&format!("plan --format json {dev}"))));
    assert!(is_dev(Ran::of(sandbox.command("plan --format json").env("TF_WORKSPACE", "dev"))));
    sandbox.write(".terraform/environment", "dev");
    assert!(is_dev(sandbox.run("plan --format json")));
    sandbox.run("plan --workspace prod").fails("these do: default, dev");
    sandbox.run("plan --workspace ../..").fails("not a workspace name");
    Ran::of(sandbox.command("plan").env("TF_WORKSPACE", "..")).fails("not a workspace name");
    assert_eq!(
        sandbox.run("apply -y --all-workspaces --format json").ok().statuses(),
        ["patched", "patched"]
    );
    sandbox.run("restore -y").ok().says(&format!("Restored {dev}"));
}

#[test]
fn one_bad_state_does_not_stop_the_rest() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.write("torn", "{");
    let ran =
        sandbox.run("apply -y --format json torn . ./terraform.tfstate absent").fails("torn: not valid JSON");
    assert_eq!(ran.statuses(), ["failed", "patched", "failed"]);
}

#[test]
fn a_mistyped_command_is_not_taken_for_a_state() {
    let sandbox = Sandbox::new();
    sandbox.write("prod/terraform.tfstate", fixture(PHANTOM));
    for command in ["aply prod/", "aply prod/ -y", "--no-color aply"] {
        assert_eq!(sandbox.run(command).fails("did you mean apply?").stdout, "");
    }
    sandbox.run("prod").ok().says("1 to patch");
}

#[test]
fn a_stray_file_does_not_stop_a_run() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.write(
        "main.tf",
        b"# caf\xe9, the backend team\nresource \"azurerm_kubernetes_cluster_node_pool\" \"spot\" {}\n",
    );
    sandbox.run("plan").ok().says("in main.tf:2");
    sandbox.write("broken.tf.json", "{\"resource\": ");
    sandbox.shell("mkfifo pipe.tfstate").ok();
    sandbox.shell("timeout 60 tfstate-fix plan --recursive").ok().says("1 to patch");
    sandbox
        .shell("mkdir sub; mkfifo sub/terraform.tfstate; timeout 60 tfstate-fix plan -r")
        .fails("not a regular file");
}

#[test]
fn a_compressed_state_and_a_url_for_a_file_are_named() {
    let sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.shell("gzip < terraform.tfstate > packed; tfstate-fix plan packed").fails("`gzip -d`");
    for command in ["apply -y --output", "plan --out"] {
        sandbox.run(&format!("{command} s3://bucket/key")).fails("takes a file, and not a URL");
    }
}

#[test]
fn a_state_may_start_with_its_resources() {
    let mut state = states::state_with("a.a");
    let members = state.as_object_mut().unwrap();
    let resources = members.shift_remove("resources").unwrap();
    members.shift_insert(0, "resources".into(), resources);
    let sandbox = Sandbox::with_state(format!("{state:#}"));
    sandbox.run("set a.a id new -y").ok();
    (state["serial"], state["resources"][0]["instances"][0]["attributes"]["id"]) = (2.into(), "new".into());
    assert_eq!(sandbox.read("terraform.tfstate"), format!("{state:#}"));
}
