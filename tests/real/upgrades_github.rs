//! The github provider's change of namespace, with the real provider against a stand-in for GitHub.

use serde_json::json;

use crate::support::server::{Response, Server};
use crate::support::*;
use crate::workdir::Workdir;

#[test]
fn the_old_namespace_stops_the_plan_until_it_is_rewritten() {
    let github = Server::start(|request| match request.url.path() {
        path if path.contains("/user/keys") => {
            Response::json(200, json!({"id": 1, "title": "deploy", "key": "ssh-ed25519 AAAAexample"}))
        }
        path if path.ends_with("/user") => Response::json(200, json!({"login": "demo"})),
        _ => Response::json(404, json!({})),
    });
    let mut workdir = Workdir::of_upgrade("github", "github-5.45.0");
    workdir.sandbox.set("GITHUB_BASE_URL", format!("{}/", github.url()));
    workdir.sandbox.set("GITHUB_TOKEN", "FAKE-login");
    workdir.terraform("apply -auto-approve").ok();

    workdir.sandbox.write(STATE, workdir.sandbox.read(STATE).replace("integrations/", "hashicorp/"));
    workdir.terraform("plan").fails("hashicorp/github");
    assert_eq!(workdir.patch(""), ["github-namespace confirmed"]);
    workdir.plans_no_change();
}
