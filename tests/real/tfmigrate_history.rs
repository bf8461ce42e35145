//! `run` and the history that tfmigrate keeps in a bucket.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::gcs_mock::Gcs;
use crate::servers::{Daemon, block_on, sign_in_to_s3};
use crate::support::server::{Fate, Response, Server};
use crate::support::*;

const RUN: &str = "run -y swap.hcl";

fn sandbox(storage: &str) -> Sandbox {
    let sandbox = Sandbox::with_addresses("t.a t.b");
    let actions = json!(["mv t.a t.t", "mv t.b t.a", "mv t.t t.b"]);
    sandbox.write(
        "swap.hcl",
        format!("migration \"state\" \"swap\" {{\nskip_plan = true\nactions = {actions}\n}}\n"),
    );
    sandbox.write(".tfmigrate.hcl", format!("tfmigrate {{\nhistory {{\n{storage}\n}}\n}}\n"));
    sandbox
}

fn in_s3(port: u16) -> Sandbox {
    let mut sandbox =
        sandbox("storage \"s3\" {\nbucket = \"states\"\nkey = \"history.json\"\nforce_path_style = true\n}");
    sign_in_to_s3(&mut sandbox, port);
    sandbox
}

fn swaps_once_in_two_checkouts(checkout: impl Fn() -> Sandbox) {
    let [first, second] = [checkout(), checkout()];
    first.run(RUN).ok();
    assert_eq!(first.listing(STATE), "t.a=1 t.b=0");
    second.write(STATE, first.read(STATE));
    second.run(RUN).ok().says("lists swap.hcl as applied");
    assert_eq!(second.read(STATE), first.read(STATE));
}

#[test]
fn a_record_in_s3_keeps_one_that_is_made_at_the_same_time() {
    let minio = Daemon::minio();
    let (s3, port, writes) = (minio.s3(), minio.port, AtomicUsize::new(0));
    let (front, rival) = (Server::start(move |request| request.forward(port)), s3.clone());
    front.intercept(move |request| {
        // The first write only shows that one is allowed.
        if request.method == "PUT" && writes.fetch_add(1, Ordering::SeqCst) == 1 {
            let record = json!({"type": "state", "name": "theirs", "applied_at": "2024-01-01T00:00:00Z"});
            let theirs = json!({"version": 1, "records": {"theirs.hcl": record}}).to_string().into_bytes();
            block_on(rival.put_object().bucket("states").key("history.json").body(theirs.into()).send())
                .unwrap();
        }
        Fate::Pass
    });
    swaps_once_in_two_checkouts(|| in_s3(front.port));
    let object = block_on(s3.get_object().bucket("states").key("history.json").send()).unwrap();
    let history: Value = serde_json::from_slice(&block_on(object.body.collect()).unwrap().to_vec()).unwrap();
    assert_eq!(Vec::from_iter(history["records"].as_object().unwrap().keys()), ["swap.hcl", "theirs.hcl"]);
}

#[test]
fn a_bucket_that_denies_reading_or_writing_stops_the_run() {
    let minio = Daemon::minio();
    let port = minio.port;
    for (denied, message) in
        [("GET", "cannot read s3://states/history.json"), ("PUT", "cannot record the run")]
    {
        let front = Server::start(move |request| {
            if request.method == denied {
                Response::new(403, "<Error><Code>AccessDenied</Code></Error>")
            } else {
                request.forward(port)
            }
        });
        in_s3(front.port).refuses(RUN, message).says("AccessDenied");
    }
}

#[test]
fn a_history_in_gcs_is_kept_too() {
    let store = Gcs::default();
    let served = store.clone();
    let server = Server::start(move |request| served.handle(request));
    swaps_once_in_two_checkouts(|| {
        let mut sandbox = sandbox("storage \"gcs\" {\nbucket = \"states\"\nname = \"a/history.json\"\n}");
        sandbox.set("GOOGLE_STORAGE_CUSTOM_ENDPOINT", server.url());
        sandbox.set("GOOGLE_OAUTH_ACCESS_TOKEN", "dummy-token");
        sandbox
    });
    assert_eq!(store.names(), ["a/history.json"]);
}
