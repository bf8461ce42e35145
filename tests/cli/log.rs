//! `TFSTATE_FIX_LOG=debug`

use crate::support::http_backend::HttpBackend;
use crate::support::*;

fn logging() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("TFSTATE_FIX_LOG", "debug");
    sandbox
}

#[test]
fn it_shows_each_request_and_no_credential() {
    let (backend, sandbox) = (HttpBackend::start(), logging());
    backend.with("a", |slot| slot.state = Some(fixture(NO_SECRET)));
    let plain = format!("http://127.0.0.1:{}/a", backend.server.port);
    let url = plain.replace("//", "//user:planted-1@");
    let locks = format!(
        "--backend-config lock_address={url}/lock?t=planted-2 --backend-config unlock_address={url}/lock"
    );
    let ran = sandbox
        .run(&format!("apply -y {url}?t=planted-3 {locks} --var client_secret=planted-4 --format json"));
    let ran = ran.ok().never_says("planted").never_says("FAKE");
    assert_eq!(ran.statuses(), ["patched"]);
    let answered =
        ran.stderr.lines().filter_map(|line| Some(line.strip_prefix("debug: ")?.split_once(": HTTP 200")?.0));
    let expected = ["GET A", "LOCK A/lock", "GET A", "POST A", "GET A", "UNLOCK A/lock"];
    assert_eq!(Vec::from_iter(answered), expected.map(|request| request.replace(" A", &format!(" {plain}"))));
}

#[test]
fn it_shows_each_program_without_the_values_of_its_flags() {
    let sandbox = logging();
    sandbox.write(STATE, fixture(PHANTOM));
    sandbox.script("terraform", "[ $1 = version ]");
    let flags = "--plan-arg=-var=a=planted-1 --plan-arg=-var --plan-arg=b=planted-2 --plan-arg=planted-3";
    let ran =
        sandbox.run(&format!("plan --verify --cli ./terraform {flags}")).fails("--verify proves nothing");
    ran.says("terraform plan -input=… -lock=… -no-color")
        .says("ended with exit status: 1")
        .says("since --cli names it")
        .never_says("planted");
}

#[test]
fn it_is_off_unless_it_is_asked_for() {
    let mut sandbox = Sandbox::with_fixture(PHANTOM);
    sandbox.set("RUST_LOG", "trace");
    assert_eq!(sandbox.run("apply -y").ok().stderr, "");
    sandbox.set("TFSTATE_FIX_LOG", "trace");
    sandbox.run("plan").fails("TFSTATE_FIX_LOG takes only the value debug");
}
