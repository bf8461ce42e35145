//! The timeline and the search for a value, on more and more states with versions in MinIO.

use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};
use serde_json::json;

use crate::servers::{Daemon, block_on, sign_in_to_s3};
use crate::{FLEET, MB, OURS, longer, race, sandbox};

const VERSIONS: usize = 10;
const INSTANCES: usize = 20;
const VALUE: &str = "FAKE-leaked&password";

/// A version of a state. Each changes one instance, and all hold the value once.
fn state(number: usize, serial: usize) -> String {
    let resource = |position: usize| {
        let attributes = json!({
            "id": format!("{number}-{position}"), "note": "some text ".repeat(25), "revision": usize::from(position < serial),
            "password": if position == 0 { VALUE.into() } else { format!("FAKE-other-{position}") },
        });
        json!({
            "mode": "managed", "type": "example_thing", "name": format!("r{position}"),
            "provider": "provider[\"registry.terraform.io/example/example\"]",
            "instances": [{"schema_version": 0, "attributes": attributes, "sensitive_attributes": []}],
        })
    };
    let resources = Vec::from_iter((0..INSTANCES).map(resource));
    let state = json!({"version": 4, "serial": serial, "lineage": number.to_string(), "outputs": {}, "resources": resources});
    format!("{state:#}\n").replace('&', "\\u0026")
}

/// Writes each version as Terraform does, under a lock file.
fn write_versions(s3: &aws_sdk_s3::Client, number: usize) {
    let key = format!("{number}/terraform.tfstate");
    let (lock, holder) =
        (format!("{key}.tflock"), r#"{"ID":"1","Who":"ci@runner","Operation":"OperationTypeApply"}"#);
    let put = |key: &str, text: String| {
        block_on(s3.put_object().bucket("states").key(key).body(text.into_bytes().into()).send()).unwrap();
    };
    for serial in 1..=VERSIONS {
        put(&lock, holder.into());
        put(&key, state(number, serial));
        block_on(s3.delete_object().bucket("states").key(&lock).send()).unwrap();
    }
}

/// `BENCHMARK_STATES` gives another number of states than 1,000.
pub fn growth() {
    let most = std::env::var("BENCHMARK_STATES").map_or(FLEET, |number| number.parse().unwrap());
    let (minio, mut sandbox) = (Daemon::minio(), sandbox());
    let (s3, on) =
        (minio.s3(), VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build());
    block_on(s3.put_bucket_versioning().bucket("states").versioning_configuration(on).send()).unwrap();
    sign_in_to_s3(&mut sandbox, minio.port);
    sandbox.write("value", VALUE);
    let command = |name: &str, flags: &str| {
        let bucket = "s3://states/ --backend-config use_path_style=true";
        format!("$TIME -f %M -o {name}.peak {OURS} {name} {bucket} {flags} > {name}.report")
    };
    let scripts = [command("history", "--since 1d"), command("list", "--holding-file value --all-copies")];
    let (sizes, mut written) = ([most / 4, most / 2, most], 0);
    let times = sizes.map(|size| {
        (std::mem::replace(&mut written, size)..size).for_each(|number| write_versions(&s3, number));
        let times = race(&sandbox, 3, "", [&scripts[0], &scripts[1]]);
        let timeline = sandbox.read("history.report");
        assert!(
            timeline.contains(&format!("{} writes to {size} state", size * VERSIONS))
                && timeline.contains("ci@runner")
        );
        assert_eq!(sandbox.read("list.report").lines().count(), size * VERSIONS);
        times
    });
    for (which, (name, flags)) in
        [("history", "--since"), ("list", "--holding-file --all-copies")].iter().enumerate()
    {
        for step in [1, 2] {
            let work = format!("`{name} {flags}`, {} states of {VERSIONS} versions", sizes[step]);
            longer(&work, times[step][which], &format!("{} states", sizes[step - 1]), times[step - 1][which]);
        }
        let peak = sandbox.read(&format!("{name}.peak")).trim().parse::<f64>().unwrap() * 1024.0 / MB as f64;
        println!("| Peak memory of that `{name}` | {peak:.0} MB | | |");
    }
}
