//! The part of HCP Terraform's API that `init`, `state pull` and `state push` need, for one workspace.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::server::{Request, Response};

pub const HOST: &str = "hcp.example.test";

#[derive(Clone, Default)]
pub struct Hcp(Arc<Mutex<Workspace>>);

#[derive(Default)]
pub struct Workspace {
    pub state: Option<String>,
    pub is_locked: bool,
    /// `None` is the latest.
    pub terraform_version: Option<&'static str>,
}

fn document(status: u16, kind: &str, id: &str, attributes: Value) -> Response {
    let body = json!({"data": {"type": kind, "id": id, "attributes": attributes}});
    Response::new(status, body.to_string()).with("content-type", "application/vnd.api+json")
}

fn error(status: u16, title: &str) -> Response {
    Response::json(status, json!({"errors": [{"status": status.to_string(), "title": title}]}))
}

impl Hcp {
    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.0.lock().unwrap()
    }

    pub fn handle(&self, request: &Request) -> Response {
        let mut workspace = self.workspace();
        let described = |workspace: &Workspace| {
            let version = workspace.terraform_version.unwrap_or("latest");
            let attributes = json!({"name": "app", "terraform-version": version, "execution-mode": "remote", "operations": true, "locked": workspace.is_locked});
            document(200, "workspaces", "ws-1", attributes)
        };
        let version = |status| {
            let attributes = json!({
                "hosted-state-download-url": format!("https://{HOST}/state"),
                "hosted-state-upload-url": format!("https://{HOST}/state"),
                "hosted-json-state-upload-url": format!("https://{HOST}/json"),
            });
            document(status, "state-versions", "sv-1", attributes)
        };
        match (request.method.as_str(), request.url.path().trim_start_matches("/api/v2")) {
            ("GET", "/.well-known/terraform.json") => {
                Response::json(200, json!({"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/"}))
            }
            ("GET", "/ping") => Response::new(204, "").with("TFP-API-Version", "2.6"),
            ("GET", "/organizations/org/entitlement-set") => {
                document(200, "entitlement-sets", "org", json!({"operations": true}))
            }
            ("GET", "/organizations/org/workspaces/app") => described(&workspace),
            ("POST", "/workspaces/ws-1/actions/lock") if workspace.is_locked => error(409, "conflict"),
            ("POST", path) if path.starts_with("/workspaces/ws-1/actions/") => {
                workspace.is_locked = path.ends_with("/lock");
                described(&workspace)
            }
            ("GET", "/workspaces/ws-1/current-state-version" | "/state-versions/sv-1")
                if workspace.state.is_some() =>
            {
                version(200)
            }
            ("POST", "/workspaces/ws-1/state-versions") if workspace.is_locked => version(201),
            ("GET", "/state") => Response::new(200, workspace.state.clone().unwrap()),
            ("PUT", "/state") => {
                workspace.state = Some(request.text());
                Response::new(200, "")
            }
            ("PUT", "/json") => Response::new(200, ""),
            _ => error(404, "not found"),
        }
    }
}
