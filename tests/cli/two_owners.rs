//! Objects that two states of a run manage.

use serde_json::{Value, json};

use crate::support::*;

const VPC: &str = "vpc-0a1b2c3d4e5f67890";

/// A state with one instance for each address, such as `t.a` or `data.t.a`.
fn state(lineage: &str, entries: &[(&str, Value)]) -> String {
    let resource = |(address, instance): &(&str, Value)| {
        let mode = if address.starts_with("data.") { "data" } else { "managed" };
        let (kind, name) = address.trim_start_matches("data.").split_once('.').unwrap();
        let mut instance =
            if instance["attributes"].is_null() { json!({"attributes": instance}) } else { instance.clone() };
        instance["sensitive_attributes"] = json!([]);
        let provider = "provider[\"registry.terraform.io/hashicorp/t\"]";
        json!({"mode": mode, "type": kind, "name": name, "provider": provider, "instances": [instance]})
    };
    let resources = Vec::from_iter(entries.iter().map(resource));
    format!(
        "{:#}\n",
        json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": lineage, "resources": resources})
    )
}

fn two(first: &[(&str, Value)], second: &[(&str, Value)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a/terraform.tfstate", state("a", first));
    sandbox.write("b/terraform.tfstate", state("b", second));
    sandbox
}

fn with_one_vpc() -> Sandbox {
    two(&[("t.main", json!({"id": VPC, "v": 1}))], &[("t.imported", json!({"id": VPC, "v": 2}))])
}

#[test]
fn the_finding_has_both_addresses_and_its_command_ends_it() {
    let sandbox = with_one_vpc();
    for command in ["plan", "doctor"] {
        assert_eq!(
            sandbox.run(&format!("{command} -r . --format json")).ok().findings(),
            ["two-owners suspected"]
        );
    }
    for format in ["text", "markdown", "sarif"] {
        let ran = sandbox.run(&format!("plan a b --format {format}")).ok();
        ran.says("two-owners").says("t.main").says("t.imported").never_says(VPC);
    }
    sandbox.run("plan a b --detailed-exitcode").ok().says("tfstate-fix rm t.imported --state=b");
    sandbox.run("plan a b --detailed-exitcode --include-suspected").exits(2);
    let before = sandbox.contents();
    sandbox.run("apply -y a b --only two-owners").ok().says("t.imported");
    assert!(sandbox.contents() == before);
    sandbox.run("rm t.imported --state=b -y").ok();
    sandbox.run("plan a b").ok().says("No findings in 2 states");
}

#[test]
fn the_command_is_for_the_state_whose_configuration_has_dropped_the_object() {
    let sandbox = with_one_vpc();
    sandbox.write("a/main.tf", "locals {}\n");
    sandbox.write("b/main.tf", "resource \"t\" \"imported\" {}\n");
    sandbox.run("plan a b").ok().says("no longer has this object").says("tfstate-fix rm t.main --state=a");
}

#[test]
fn equal_ids_alone_are_no_finding() {
    let pairs = [
        (
            "t.account",
            json!({"id": "admin", "arn": "arn:aws:iam::1:role/admin"}),
            json!({"id": "admin", "arn": "arn:aws:iam::2:role/admin"}),
        ),
        (
            "google_t.region",
            json!({"id": "logs", "project": "p", "region": "a"}),
            json!({"id": "logs", "project": "p", "region": "b"}),
        ),
        ("t.nowhere", json!({"id": "admin:policy"}), json!({"id": "admin:policy"})),
        ("t.placeholder", json!({"id": "-", "project": "p"}), json!({"id": "-", "project": "p"})),
        ("data.t.read", json!({"id": VPC}), json!({"id": VPC})),
    ];
    let mut first = Vec::from_iter(pairs.iter().map(|(address, entry, _)| (*address, entry.clone())));
    let mut second = Vec::from_iter(pairs.iter().map(|(address, _, entry)| (*address, entry.clone())));
    first.push(("t.owned", json!({"id": VPC})));
    second.push(("u.other_type", json!({"id": VPC})));
    assert_eq!(two(&first, &second).run("plan a b --format json").ok().statuses(), ["clean", "clean"]);
}

#[test]
fn it_is_ignored_and_chosen_as_any_check() {
    let sandbox = with_one_vpc();
    let found = |flags: &str| sandbox.run(&format!("plan a b --format json {flags}")).ok().findings().len();
    assert_eq!(
        ["--skip two-owners", "--only two-owners", "--only wrong-digest", "--target t.main"].map(found),
        [0, 1, 0, 1]
    );
    for (state, address) in [("a", "t.main"), ("b", "t.imported")] {
        let block = format!(
            "migration = \"two-owners\"\nstate = \"{state}\"\naddress = \"{address}\"\nreason = \"Shared\""
        );
        sandbox.write(".tfstate-fix.hcl", format!("ignore {{\n{block}\n}}\n"));
        assert_eq!(["", "--no-ignore"].map(found), [0, 1]);
    }
}

#[test]
fn copies_of_one_state_are_reported_once_and_each_further_owner_once() {
    let (sandbox, names) = (Sandbox::new(), ["t.a", "t.b", "t.c", "t.d"]);
    let entries = names.map(|name| (name, json!({"id": format!("arn:{name}")})));
    sandbox.write("old.tfstate", state("l", &entries[..3]));
    sandbox.write("new.tfstate", state("l", &entries).replace("\"serial\": 1", "\"serial\": 2"));
    sandbox.write("pushed.tfstate", state("other", &entries));
    let all = "plan old.tfstate new.tfstate pushed.tfstate";
    assert_eq!(sandbox.run(&format!("{all} --format json")).ok().statuses(), ["clean", "clean", "affected"]);
    let ran = sandbox.run(all).ok().says("This is a copy of another state").never_says("tfstate-fix rm");
    ran.says("it shares 4 objects with new.tfstate. That state has more copies: old.tfstate");

    for name in ["x", "y", "z"] {
        sandbox.write(&format!("three/{name}.tfstate"), state(name, &entries[..1]));
    }
    assert_eq!(sandbox.run("plan -r three --format json").ok().findings().len(), 2);
}

#[test]
fn a_secret_is_printed_neither_as_an_id_nor_as_a_key() {
    const SECRET: &str = "hunter2-hunter2-hunter2";
    let entry =
        json!({"index_key": SECRET, "attributes": {"id": "none", "result": SECRET, "password": SECRET}});
    let sandbox = two(&[("t.a", entry.clone())], &[("t.b", entry)]);
    for format in ["text", "json", "markdown", "sarif"] {
        sandbox.run(&format!("plan a b --format {format}")).ok().says("two-owners").never_says(SECRET);
    }
}

#[test]
fn a_state_that_cannot_be_read_again_is_named_as_not_checked() {
    let sandbox = with_one_vpc();
    let piped = sandbox.pipe("plan a -", sandbox.read("b/terraform.tfstate").as_bytes());
    piped.ok().says("not checked: whether - and a/terraform.tfstate manage the same objects");
}

#[test]
fn an_id_counts_only_as_far_as_it_is_known_to_reach() {
    let (uuid, arn) = ("6c1f0a5e-2b7d-4c58-9d3e-8f1a2b3c4d5e", "arn:aws:ram:r:1:share/s");
    let (zone, table) = ("Z0123456789ABCDEFGHIJ", "rtb-0123456789abcdef0");
    let findings = |first: (&str, Value), second: (&str, Value)| {
        two(&[first], &[second]).run("plan a b --only two-owners --format json").ok().findings().len()
    };
    for (address, entry, expected) in [
        ("aws_vpc_peering_connection_options.a", json!({"id": "pcx-0123456789abcdef0"}), 0),
        ("aws_securityhub_member.a", json!({"id": "2222", "account_id": "2222"}), 0),
        ("aws_securityhub_member.a", json!({"id": "2222", "account_id": "2222", "region": "r"}), 1),
        ("argocd_application.a", json!({"id": "web:argocd", "project": "default"}), 0),
        ("google_storage_bucket.a", json!({"id": "b", "project": "p"}), 1),
        ("random_uuid.a", json!({"id": uuid, "result": uuid}), 0),
        ("aws_route53_record.a", json!({"id": format!("{zone}_www_A"), "zone_id": zone}), 1),
        ("aws_route.a", json!({"id": format!("r-{table}1080289494"), "route_table_id": table}), 1),
        ("dns_record.a", json!({"id": "example.com/www", "zone_id": "example.com"}), 0),
    ] {
        assert_eq!(findings((address, entry.clone()), (address, entry)), expected, "{address}");
    }
    let accepter = |id| ("aws_ram_resource_share_accepter.a", json!({"id": arn, "receiver_account_id": id}));
    assert_eq!([findings(accepter("2"), accepter("3")), findings(accepter("2"), accepter("2"))], [0, 1]);
    let policy = |text| ("aws_s3_bucket_policy.a", json!({"id": "b", "bucket": "b", "policy": text}));
    assert_eq!(findings(policy("x"), policy("y")), 1);
    assert_eq!(findings(("aws_lb.a", json!({"id": arn})), ("aws_alb.a", json!({"id": arn}))), 1);
}

#[test]
fn the_command_pins_the_workspace_of_a_directory_that_has_others() {
    let sandbox = with_one_vpc();
    sandbox.run("plan a b").ok().never_says("--workspace");
    sandbox.write("b/terraform.tfstate.d/blue/terraform.tfstate", state("blue", &[]));
    for states in ["a b", "-r ."] {
        sandbox.run(&format!("plan {states}")).ok().says("rm t.imported --state=b --workspace=default");
    }
}
