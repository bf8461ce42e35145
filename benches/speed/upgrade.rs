//! `plan --upgrade` on a fleet of aws states, beside a loop of real plans.

use serde_json::{Value, json};

use crate::support::{STATE, Sandbox, fixture, unwrapped};
use crate::tools::{TERRAFORM, write_mirror};
use crate::{OURS, faster, longer, race, sandbox};

const STATES: usize = 500;
const ENTRIES: usize = 20;
const AWS: &str = "aws-6.46.0";
const PROVIDER: &str = r#"provider "aws" {
  region                      = "us-east-1"
  access_key                  = "FAKE"
  secret_key                  = "FAKE"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
"#;

/// A state of entries that the real provider has written, each with an id of its own.
fn state(number: usize) -> String {
    let cases = [
        "aws-same-object-types/aws6.46.0",
        "aws-security-group-rule/aws6.46.0",
        "aws-cognito-generate-secret/aws6.46.0",
        "aws-db-instance-rollback/aws5.100.0",
    ];
    let resources = cases.into_iter().flat_map(|case| {
        let state: Value =
            serde_json::from_str(&fixture(&format!("migrations/{case}/broken.tfstate"))).unwrap();
        state["resources"].as_array().unwrap().clone()
    });
    let renamed = |(position, mut resource): (usize, Value)| {
        let mut instance = resource["instances"][0].take();
        instance["attributes"]["id"] = format!("id-{number}-{position}").into();
        instance.as_object_mut().unwrap().retain(|name, _| name != "dependencies" && name != "index_key");
        (resource["name"], resource["instances"]) = (format!("r{position}").into(), json!([instance]));
        resource
    };
    let resources = Value::from_iter(resources.cycle().take(ENTRIES).enumerate().map(renamed));
    format!(
        "{:#}",
        json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": format!("l{number}"), "resources": resources})
    )
}

pub fn beside_a_loop_of_plans() {
    let (mut sandbox, outside) = (sandbox(), Sandbox::new());
    sandbox.set("TF_CLI_CONFIG_FILE", write_mirror(&outside, &[AWS]));
    sandbox.write("main.tf", PROVIDER);
    sandbox.write(STATE, state(0));
    TERRAFORM.init(&sandbox, &[AWS]).ok();
    let sizes = [STATES / 10, STATES, STATES * 4];
    for size in sizes {
        (0..size).for_each(|number| sandbox.write(&format!("{size}/{number}.tfstate"), state(number)));
    }
    let terraform = TERRAFORM.path().display().to_string();
    let [small, ours, large] = sizes
        .map(|size| format!("{OURS} plan {size}/* --upgrade aws=6.46.0 --cli {terraform} > report{size}"));
    // This fetches the provider, as `init` has done for the plan.
    sandbox.shell(&small).ok();
    let plan = format!("{terraform} plan -refresh=false > planned");
    let [small, time, large, theirs] = race(&sandbox, 3, "", [&small, &ours, &large, &plan]);
    for size in sizes {
        let report = unwrapped(&sandbox.read(&format!("report{size}")));
        assert!(
            report.contains(&format!("a verdict on {} entries", size * ENTRIES))
                && report.contains(&format!("Ready {size} ")),
            "{report}"
        );
    }
    let work = |size| format!("`plan --upgrade`, {size} states of {ENTRIES} aws entries");
    faster(
        &work(STATES),
        time,
        "a `terraform plan -refresh=false` loop, scaled up from 1",
        theirs * STATES as f64,
    );
    longer(&work(STATES), time, &format!("{} states", sizes[0]), small);
    longer(&work(sizes[2]), large, &format!("{STATES} states"), time);

    // `time` would count the provider too. The cache is emptied, since a schema takes most memory when it is first read.
    let peak = "grep VmHWM /proc/$!/status | grep -o '[0-9]*' > peak.new && mv peak.new peak";
    sandbox
        .shell(&format!(
            "rm -r .cache/tfstate-fix/schemas-1; {ours} & while {peak}; do sleep 0.01; done; wait $!"
        ))
        .ok();
    let peak = sandbox.read("peak").trim().parse::<f64>().unwrap() * 1024.0 / 1e6;
    println!("| Our own peak memory in that forecast | {peak:.0} MB | | |");
}
