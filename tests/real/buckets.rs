//! Buckets named by URL: what an object keeps, backups in a bucket, a rival writer, and a fleet.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use aws_sdk_s3::Client;
use serde_json::{Value, json};

use crate::gcs_mock::Gcs;
use crate::servers::{Daemon, KEY, KMS_KEY, account_sas, block_on, sign_in_to_s3};
use crate::support::server::{Fate, Server};
use crate::support::*;

const LOCK_FILE: &str = "--backend-config use_lockfile=true --backend-config use_path_style=true";
const NO_TABLE: &str = "--backend-config dynamodb_table=";

fn pool(settings: Value) -> String {
    state_of(
        "azurerm_kubernetes_cluster_node_pool",
        json!({"attributes": {"node_count": 0, "upgrade_settings": settings}}),
    )
}

fn broken() -> String {
    pool(json!([{"max_surge": ""}]))
}

fn s3_sandbox(port: u16) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sign_in_to_s3(&mut sandbox, port);
    sandbox
}

fn upload(
    s3: &Client,
    key: &str,
    content: &str,
) -> aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder {
    s3.put_object().bucket("states").key(key).body(content.as_bytes().to_vec().into())
}

fn put(s3: &Client, key: &str, content: &str) {
    block_on(upload(s3, key, content).send()).unwrap();
}

fn get(s3: &Client, key: &str) -> String {
    let object = block_on(s3.get_object().bucket("states").key(key).send()).unwrap();
    String::from_utf8(block_on(object.body.collect()).unwrap().to_vec()).unwrap()
}

fn delete(s3: &Client, key: &str) {
    block_on(s3.delete_object().bucket("states").key(key).send()).unwrap();
}

/// Applies, and returns the backup's location and the undo command.
fn apply(sandbox: &Sandbox, arguments: &str) -> (String, String) {
    let report = sandbox.run(&format!("apply -y --format json {arguments}")).ok().json();
    let field = |name: &str| report["states"][0]["written"]["backup"][name].as_str().unwrap().to_owned();
    (field("location"), format!("{} -y", field("undo")))
}

#[test]
fn an_s3_object_and_its_backup_keep_the_key_and_the_object_its_tags() {
    let minio = Daemon::minio();
    let (s3, sandbox) = (minio.s3(), s3_sandbox(minio.port));
    let request = upload(&s3, "a", &broken()).server_side_encryption("aws:kms".into()).ssekms_key_id(KMS_KEY);
    block_on(
        request
            .tagging("team=a%20b")
            .metadata("owner", "ops")
            .content_type("text/x-state")
            .cache_control("no-store")
            .send(),
    )
    .unwrap();
    sandbox
        .run("apply -y s3://states/a --backend-config use_path_style=true")
        .fails("use_lockfile=true, or dynamodb_table=TABLE");
    sandbox
        .run(&format!("apply s3://states/a {LOCK_FILE}"))
        .exits(1)
        .says("its backup on this disk is in the clear");
    sandbox
        .run(&format!("apply -y s3://states/a {LOCK_FILE} --backup-dir gs://other/"))
        .fails("cannot protect a backup");
    sandbox
        .run(&format!("apply -y s3://states/a {LOCK_FILE} --backup-dir s3://absent/"))
        .fails("cannot make a backup");
    assert_eq!(get(&s3, "a"), broken());

    let (backup, undo) =
        apply(&sandbox, &format!("s3://states/a {LOCK_FILE} --backup-dir s3://states/backups"));
    let head = |key: &str| block_on(s3.head_object().bucket("states").key(key).send()).unwrap();
    let (state, backup) = (head("a"), backup.strip_prefix("s3://states/").unwrap());
    assert!(
        state.ssekms_key_id.as_ref().unwrap().ends_with(KMS_KEY)
            && head(backup).ssekms_key_id == state.ssekms_key_id
    );
    assert_eq!(
        [state.content_type(), state.cache_control(), Some(&state.metadata().unwrap()["owner"])],
        ["text/x-state", "no-store", "ops"].map(Some)
    );
    assert_eq!(
        block_on(s3.get_object_tagging().bucket("states").key("a").send()).unwrap().tag_set[0].value,
        "a b"
    );
    assert_eq!((get(&s3, backup), sandbox.files_ending(".backup").len()), (broken(), 0));
    assert_eq!(
        sandbox.run(&format!("plan s3://states/ {LOCK_FILE} --format json")).ok().json()["summary"]["states"],
        json!({"clean": 1})
    );

    // From a new runner, and although the state has been deleted.
    delete(&s3, "a");
    s3_sandbox(minio.port).shell(&undo).ok();
    assert_eq!(get(&s3, "a"), broken().replace("\"serial\": 1", "\"serial\": 3"));
}

#[test]
fn a_blob_keeps_its_metadata_and_tags_under_a_key_or_a_sas() {
    let azurite = Daemon::azurite();
    let kept = [
        ("x-ms-meta-owner", "ops"),
        ("x-ms-blob-content-type", "text/x-state"),
        ("x-ms-tags", "team=a%20b"),
        ("x-ms-blob-type", "BlockBlob"),
    ];
    let endpoint = format!(
        "--backend-config blob_endpoint=http://127.0.0.1:{}/lab --backup-dir azurerm://lab/states/backups/",
        azurite.port
    );
    for (name, query, key) in [("a", String::new(), KEY), ("b", format!("?{}", account_sas()), "")] {
        assert_eq!(azurite.azure("PUT", &format!("/{name}.tfstateenv:dev"), &kept, &broken()).status, 201);
        let mut sandbox = Sandbox::new();
        sandbox.set("ARM_ACCESS_KEY", key);
        let (_, undo) = apply(
            &sandbox,
            &format!("azurerm://lab/states/{name}.tfstate{query} --workspace dev {endpoint}"),
        );
        let blob = azurite.azure("GET", &format!("/{name}.tfstateenv:dev"), &[], "");
        let header = |name: &str| {
            blob.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
        };
        let wanted = [Some("ops"), Some("text/x-state"), Some("1"), None, Some("unlocked")];
        assert_eq!(
            [
                "x-ms-meta-owner",
                "content-type",
                "x-ms-tag-count",
                "x-ms-meta-terraformlockid",
                "x-ms-lease-status"
            ]
            .map(header),
            wanted
        );
        assert!(!undo.contains("sig="));
        sandbox.set("ARM_SAS_TOKEN", account_sas());
        assert_eq!(azurite.azure("DELETE", &format!("/{name}.tfstateenv:dev"), &[], "").status, 202);
        sandbox.shell(&undo).ok();
    }
    azurite.azure("PUT", "/empty", &kept, "");
    let ran = Sandbox::new().run(&format!(
        "plan azurerm://lab/states/?{} {} --format json",
        account_sas(),
        endpoint.split(" --backup").next().unwrap()
    ));
    assert_eq!(ran.ok().never_says("sig=").statuses(), ["affected", "affected"]);
}

#[test]
fn a_gcs_object_and_its_backup_keep_the_key_and_a_prefix_turns_pages() {
    let (store, mut sandbox) = (Gcs::default(), Sandbox::new());
    let served = store.clone();
    let server = Server::start(move |request| served.handle(request));
    sandbox.set("GOOGLE_STORAGE_CUSTOM_ENDPOINT", server.url());
    sandbox.set("GOOGLE_OAUTH_ACCESS_TOKEN", "dummy-token");
    let kept = json!({"kmsKeyName": "keys/k/cryptoKeyVersions/1", "contentType": "text/x-state", "metadata": {"owner": "ops"}});
    for number in 0..7 {
        let mut properties = kept.clone();
        properties["name"] = format!("app/{number}?.tfstate").into();
        store.put(properties, &broken());
    }
    let (backup, undo) = apply(&sandbox, "gs://states/app/ --backup-dir gs://states/app/backups");
    assert!(
        kept.as_object()
            .unwrap()
            .iter()
            .all(|(name, value)| store.properties("app/6?.tfstate")[name] == *value)
    );
    assert_eq!(
        store.properties(backup.strip_prefix("gs://states/").unwrap())["kmsKeyName"],
        kept["kmsKeyName"]
    );
    let is_for_undo =
        |name: &String| name.ends_with(".tfstate-fix-patch") || name.ends_with(".tfstate-fix-run");
    let (for_undo, others): (Vec<_>, Vec<_>) = store.names().into_iter().partition(is_for_undo);
    assert_eq!(others.len(), 7 * 3);
    let is_encrypted = |name: &&String| store.properties(name)["kmsKeyName"] == kept["kmsKeyName"];
    let unencrypted = Vec::from_iter(for_undo.iter().filter(|name| !is_encrypted(name)));
    assert_eq!(for_undo.len(), 7 + 1);
    assert!(unencrypted.iter().all(|name| name.ends_with("-run")), "{unencrypted:?}");
    sandbox.shell(&undo).ok();
    sandbox.run("plan gs://states/app/").ok().says("States: 6 clean, 1 affected").never_says("Passed over");
}

/// Raises `node_count` as Terraform writes: under the lock file, and with no condition on the state.
fn rival_write(s3: &Client) {
    wait_until("the lock", || {
        block_on(upload(s3, "race.tflock", r#"{"ID": "rival"}"#).if_none_match("*").send()).is_ok()
    });
    let mut state: Value = serde_json::from_str(&get(s3, "race")).unwrap();
    state["serial"] = (state["serial"].as_u64().unwrap() + 1).into();
    state["resources"][0]["instances"][0]["attributes"]["node_count"] = 1.into();
    put(s3, "race", &state.to_string());
    delete(s3, "race.tflock");
}

#[test]
fn a_writer_that_races_with_us_loses_nothing_in_100_rounds() {
    let minio = Daemon::minio();
    let (s3, port) = (minio.s3(), minio.port);
    let front = Server::start(move |request| request.forward(port));
    let (sandbox, mut outcomes) = (s3_sandbox(front.port), [0, 0]);
    for round in 0..100 {
        put(&s3, "race", &broken());
        // The rival sets off at each of our first requests in turn, and we wait for it a varying while.
        let (start, number) = (Arc::new(Barrier::new(2)), AtomicUsize::new(0));
        let our_start = start.clone();
        front.intercept(move |_| {
            if number.fetch_add(1, Ordering::SeqCst) == round % 5 {
                our_start.wait();
                std::thread::sleep(std::time::Duration::from_millis(round as u64 / 5 * 2));
            }
            Fate::Pass
        });
        let ours = sandbox
            .command(&format!("apply -y s3://states/race {LOCK_FILE} --lock-timeout 1m"))
            .spawn()
            .unwrap();
        start.wait();
        rival_write(&s3);
        let ours = Ran::finish(ours);
        let (state, we_wrote) =
            (serde_json::from_str::<Value>(&get(&s3, "race")).unwrap(), ours.code == Some(0));
        let attributes = &state["resources"][0]["instances"][0]["attributes"];
        assert!(we_wrote || ours.stderr.contains("has changed since it was read"), "{}", ours.stderr);
        assert_eq!(
            (&attributes["node_count"], attributes["upgrade_settings"] == json!([])),
            (&json!(1), we_wrote),
            "round {round}"
        );
        assert_eq!(state["serial"], 2 + u64::from(we_wrote));
        outcomes[usize::from(we_wrote)] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 0), "{outcomes:?}");
}

#[test]
fn a_writer_without_a_lock_is_not_overwritten_either() {
    let minio = Daemon::minio();
    let (s3, port) = (minio.s3(), minio.port);
    let front = Server::start(move |request| request.forward(port));
    put(&s3, "a", &broken());
    let (rival, theirs) = (s3.clone(), pool(json!([{"max_surge": "1"}])));
    let written = theirs.clone();
    front.intercept(move |request| {
        if request.header("if-match").is_some() {
            put(&rival, "a", &written);
        }
        Fate::Pass
    });
    s3_sandbox(front.port)
        .run(&format!("apply -y s3://states/a {LOCK_FILE}"))
        .fails("has changed since it was read");
    assert_eq!(get(&s3, "a"), theirs);
}

#[test]
fn a_bucket_of_1200_states_is_reported_exactly() {
    let minio = Daemon::minio();
    let (s3, sandbox) = (minio.s3(), s3_sandbox(minio.port));
    let key = |n: usize| {
        [
            format!("fleet/{n:04}.tfstate"),
            format!("fleet/env:/w{n}/no extension"),
            format!("fleet/{n}/é+%.json"),
        ][n % 3]
            .clone()
    };
    let status = |n: usize| match (n % 100, n % 4) {
        (7, _) => "failed",
        (8, _) => "locked",
        (_, 0) => "patched",
        _ => "clean",
    };
    let mut objects: Vec<(String, String)> = Vec::new();
    for n in 0..1200 {
        let content = match status(n) {
            "failed" => broken()[..100].to_owned(),
            "clean" => pool(json!([])),
            _ => broken(),
        };
        objects.push((key(n), content));
        objects.extend(
            (status(n) == "locked")
                .then(|| (key(n) + ".tflock", r#"{"ID": "theirs", "Who": "ci@runner"}"#.into())),
        );
    }
    let foreign = [
        ("fleet/README.md", "# states".into()),
        ("fleet/big.bin", "x".repeat(3 << 20)),
        ("fleet/empty", String::new()),
        ("fleet/package.json", r#"{"version": "1.0.0"}"#.into()),
        ("fleet/plan.json", fixture("not-state/terraform-1.15.5.plan.json")),
    ];
    objects.extend(foreign.iter().map(|(key, content)| (key.to_string(), content.clone())));
    objects.extend(
        [
            "fleet/a.tfstate.backup",
            "fleet/x/.terraform/terraform.tfstate",
            "fleet/.tfstate-fix/a.tfstate",
            "fleeting.tfstate",
        ]
        .map(|key| (key.into(), broken())),
    );
    std::thread::scope(|scope| {
        objects.chunks(200).for_each(|chunk| {
            _ = scope.spawn(|| chunk.iter().for_each(|(key, content)| put(&s3, key, content)))
        })
    });

    let apply = || {
        sandbox
            .run(&format!(
                "apply -y s3://states/fleet/ {LOCK_FILE} {NO_TABLE} --backup-dir s3://states/fleet/backups --format json"
            ))
            .exits(1)
    };
    let report = apply().says("Lock: S3 lock file").json();
    let mut expected: Vec<_> =
        (0..1200).map(|n| (format!("s3://states/{}", key(n)), status(n).to_owned())).collect();
    expected.sort();
    let text = |state: &Value, name: &str| state[name].as_str().unwrap().to_owned();
    assert_eq!(
        report["states"]
            .as_array()
            .unwrap()
            .iter()
            .map(|state| (text(state, "location"), text(state, "status")))
            .collect::<Vec<_>>(),
        expected
    );
    assert_eq!(report["not_states"], json!(foreign.map(|(key, _)| format!("s3://states/{key}"))));
    assert_eq!(report["summary"]["migrations"], json!({"aks-phantom-upgrade-settings": 300}));

    (0..1200).filter(|n| status(*n) == "locked").for_each(|n| delete(&s3, &(key(n) + ".tflock")));
    let again = apply().json();
    assert_eq!(
        (&again["summary"]["states"], &again["not_states"]),
        (&json!({"clean": 1176, "patched": 12, "failed": 12}), &report["not_states"])
    );
}

#[test]
fn a_states_own_line_beats_a_prefix_and_two_servers_are_two_states() {
    let servers = [Daemon::minio(), Daemon::minio()];
    let sandbox = s3_sandbox(servers[0].port);
    for server in &servers {
        ["a%3F%25?.tfstate", "b.tfstate"].iter().for_each(|key| put(&server.s3(), key, &broken()));
    }
    let other = format!("s3://states/b.tfstate endpoints.s3=http://127.0.0.1:{}", servers[1].port);
    sandbox.write("list", format!("s3://states/b.tfstate dynamodb_table=locks\n{other}"));
    let report =
        sandbox.run(&format!("plan s3://states/ --states-from list {LOCK_FILE} --format json")).ok().json();
    let locks: Vec<_> =
        report["states"].as_array().unwrap().iter().map(|state| state["lock"].clone()).collect();
    assert_eq!(locks, ["S3 lock file", "S3 lock file and DynamoDB table locks", "S3 lock file"]);
    sandbox
        .run(&format!("plan s3://states/b.tfstate --states-from list {LOCK_FILE}"))
        .fails("different lock modes");

    sandbox.run(&format!("plan s3://states/ {LOCK_FILE} --out p")).ok();
    sandbox
        .run("apply -y --plan p --backend-config use_lockfile=false")
        .fails("it is not known how this state is locked");
    sandbox.run("apply -y --plan p").fails("may lock with DynamoDB");
    assert_eq!(
        sandbox.run(&format!("apply -y --plan p {NO_TABLE} --format json")).ok().statuses(),
        ["patched", "patched"]
    );
}
