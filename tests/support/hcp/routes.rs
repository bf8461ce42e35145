//! What the stand-in does with each request.

use std::time::{Duration, Instant};

use base64::Engine;
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::documents::{answer, error, object, page};
use super::{HOST, Lock, SIGNATURE, STORAGE, Service, TOKEN, Version, Workspace};
use crate::support::server::{Request, Response};

pub(super) const USER: &str = "user-tester";

fn decoded(value: &Value) -> Option<String> {
    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(value.as_str()?).unwrap()).ok()
}

/// Whether a state is the one that the attributes of its version announce.
fn is_as_announced(state: &str, attributes: &Value) -> bool {
    let own: Value = serde_json::from_str(state).unwrap_or_default();
    attributes["md5"] == base16ct::lower::encode_string(&Md5::digest(state))
        && ["serial", "lineage"].iter().all(|name| attributes[name] == own[name])
}

impl Service {
    pub(super) fn handle(&mut self, request: &Request) -> Response {
        let (token, host) = (request.header("authorization"), request.url.host_str().unwrap());
        if host != HOST {
            if token.is_some() && self.download_address.is_none() {
                self.offences.push(format!("a token went to {}", request.url));
            }
            return self.storage(request).filter(|_| host == STORAGE).unwrap_or(Response::new(404, ""));
        }
        if request.url.path() == "/.well-known/terraform.json" {
            let address = self.api_address.unwrap_or("/api/v2/");
            return Response::json(200, json!({"tfe.v2": address, "tfe.v2.1": address}));
        }
        while self.recent.pop_front_if(|time| time.elapsed() >= Duration::from_secs(1)).is_some() {}
        let response = if token != Some(&format!("Bearer {TOKEN}")) {
            error(401, "unauthorized")
        } else if self.recent.len() >= self.rate_limit {
            self.too_many += 1;
            error(429, "too many requests").with("x-ratelimit-reset", "0.25")
        } else if request.method == "POST"
            && !request.body.is_empty()
            && request.header("content-type") != Some("application/vnd.api+json")
        {
            error(415, "wrong content type")
        } else {
            self.recent.push_back(Instant::now());
            self.route(request).unwrap_or_else(|| error(404, "not found"))
        };
        response.with("x-ratelimit-limit", self.rate_limit)
    }

    fn storage(&mut self, request: &Request) -> Option<Response> {
        let id = request.url.path().strip_prefix(&format!("/{SIGNATURE}/"))?;
        if id == "json" {
            return Some(Response::new(200, ""));
        }
        let (name, number) = self.version_with(id)?;
        let version = &mut self.workspaces.get_mut(name)?.versions[number];
        Some(match (request.method.as_str(), &version.state) {
            ("GET", Some(state)) => Response::new(200, state.clone()),
            ("PUT", None) if is_as_announced(&request.text(), &version.attributes) => {
                version.state = Some(request.text());
                Response::new(200, "")
            }
            _ => Response::new(400, ""),
        })
    }

    fn permitted(&self, name: &str, permission: &str) -> Option<&Workspace> {
        self.workspaces.get(name).filter(|own| !own.denied.contains(&permission))
    }

    pub(super) fn version_with<'i>(&self, id: &'i str) -> Option<(&'i str, usize)> {
        let (number, name) = id.strip_prefix("sv-")?.split_once('-')?;
        let count = self.permitted(name, "can-read-state-versions")?.versions.len();
        Some((name, number.parse().ok().filter(|number| *number < count)?))
    }

    fn route(&mut self, request: &Request) -> Option<Response> {
        let path =
            Vec::from_iter(request.url.path().strip_prefix("/api/")?.trim_start_matches("v2/").split('/'));
        if let Some(response) = self.own_answer(request, &path) {
            return Some(response);
        }
        Some(match (request.method.as_str(), &path[..]) {
            ("GET", ["ping"]) => Response::new(204, "").with("TFP-API-Version", "2.6"),
            ("GET", ["organizations", "org", "entitlement-set"]) => {
                answer(200, json!({"data": object("entitlement-sets", "org", json!({"operations": true}))}))
            }
            ("GET", ["organizations", "org", "projects"]) => {
                let names =
                    std::collections::BTreeSet::from_iter(self.workspaces.values().map(|own| own.project));
                page(
                    request,
                    names
                        .iter()
                        .map(|name| object("projects", &format!("prj-{name}"), json!({"name": name})))
                        .collect(),
                )
            }
            ("GET", ["organizations", "org", "workspaces"]) => page(request, self.matching(request)),
            ("GET", ["organizations", "org", "workspaces", name]) => {
                self.workspaces.get(*name)?;
                self.workspace_answer(name, request)
            }
            ("GET", ["state-versions"]) => {
                let name = request
                    .query("filter[organization][name]")
                    .and(request.query("filter[workspace][name]"))?;
                let all = self.permitted(&name, "can-read-state-versions")?.versions.iter().enumerate().rev();
                let wanted = all.filter(|(_, version)| {
                    version.state.is_some() || request.query("filter[status]").is_none()
                });
                page(request, wanted.map(|(number, _)| self.version_object(&name, number)).collect())
            }
            ("GET", ["state-versions", id]) => {
                let (name, number) = self.version_with(id)?;
                let mut document = json!({"data": self.version_object(name, number)});
                let user = json!({"type": "users", "id": "user-0", "attributes": {"username": format!("writer-{number}")}});
                document["data"]["relationships"]["created-by"] =
                    json!({"data": {"type": "users", "id": "user-0"}});
                if request.query("include").as_deref() == Some("created_by") {
                    document["included"] = json!([user]);
                }
                answer(200, document)
            }
            ("GET", ["state-versions", id, "hosted_state"]) => {
                Response::new(302, "").with("location", format!("https://{STORAGE}/{SIGNATURE}/{id}"))
            }
            ("GET", ["state-version-outputs", id]) => {
                let (key, name) = id.strip_prefix("wsout-")?.split_once('-')?;
                self.outputs_answer(name, Some(key))
            }
            ("GET", ["workspaces", id, what]) => self.read(id.strip_prefix("ws-")?, what, request)?,
            ("POST", ["workspaces", id, "actions", action]) => {
                self.act(id.strip_prefix("ws-")?, action, request)?
            }
            ("POST", ["workspaces", id, "state-versions"]) => {
                self.create(id.strip_prefix("ws-")?, request)?
            }
            ("GET", _) => return None,
            _ => {
                self.offences.push(format!("{} {}", request.method, request.url));
                return None;
            }
        })
    }

    fn matching(&self, request: &Request) -> Vec<Value> {
        let query = |name: &str| request.query(name).unwrap_or_default();
        let is_match = |(name, own): &(&String, &Workspace)| {
            let has_value = |number| {
                let [key, value] =
                    ["key", "value"].map(|part| query(&format!("filter[tagged][{number}][{part}]")));
                key.is_empty() || self.is_old || own.tags.get(&key) == Some(&value)
            };
            name.contains(&query("search[name]"))
                && query("search[tags]").split_terminator(',').all(|tag| own.tags.contains_key(tag))
                && (0..10).all(has_value)
                && request.query("filter[project][id]").is_none_or(|id| id == format!("prj-{}", own.project))
        };
        self.workspaces.iter().filter(is_match).map(|(name, _)| self.workspace_object(name)).collect()
    }

    fn read(&self, name: &str, what: &str, request: &Request) -> Option<Response> {
        Some(match what {
            "current-state-version" => answer(
                200,
                json!({"data": self.version_object(name, self.permitted(name, "can-read-state-versions")?.current()?)}),
            ),
            "current-state-version-outputs" => self.outputs_answer(name, None),
            "tag-bindings" | "effective-tag-bindings" if !self.is_old => {
                let tags = self.workspaces.get(name)?.tags.iter();
                page(
                    request,
                    tags.map(|(key, value)| object(what, key, json!({"key": key, "value": value}))).collect(),
                )
            }
            "all-vars" if self.is_old => return None,
            "vars" | "all-vars" => {
                let all = self.permitted(name, "can-read-variable")?.variables.iter();
                page(
                    request,
                    all.map(|(category, key)| {
                        object(
                            "vars",
                            key,
                            json!({"key": key, "category": category, "value": "FAKE-remote-value"}),
                        )
                    })
                    .collect(),
                )
            }
            _ => return None,
        })
    }

    fn act(&mut self, name: &str, action: &str, request: &Request) -> Option<Response> {
        self.permitted(name, if action == "force-unlock" { "can-force-unlock" } else { "can-lock" })?;
        let (own, body) = (
            self.workspaces.get_mut(name)?,
            serde_json::from_slice::<Value>(&request.body).unwrap_or_default(),
        );
        match (action, &own.lock) {
            ("lock", None) => {
                let reason = body["reason"].as_str().or(body["data"]["attributes"]["reason"].as_str());
                own.lock = Lock::of(USER, reason.unwrap_or_default());
            }
            ("lock", _) | (_, None) => return Some(error(409, "conflict")),
            ("unlock", Some(lock)) if lock.holder != USER => {
                return Some(error(409, "it is locked by Run or User"));
            }
            ("unlock", _) if own.versions.last().is_some_and(|last| last.state.is_none()) => {
                return Some(error(400, "the latest state version is still pending"));
            }
            _ => {
                own.lock = None;
                own.versions.retain(|version| version.state.is_some());
                own.versions.iter_mut().for_each(|version| version.is_intermediate = false);
            }
        }
        Some(self.workspace_answer(name, request))
    }

    fn create(&mut self, name: &str, request: &Request) -> Option<Response> {
        let own = self.permitted(name, "can-create-state-versions")?;
        let body: Value = serde_json::from_slice(&request.body).ok()?;
        let attributes = body["data"]["attributes"].clone();
        let (state, last) = (decoded(&attributes["state"]), own.versions.last().map(|last| &last.attributes));
        if body["data"]["type"] != "state-versions"
            || state.as_ref().is_some_and(|state| !is_as_announced(state, &attributes))
        {
            self.offences.push("a state version is not as it says".into());
            return Some(error(422, "invalid"));
        }
        if own.lock.as_ref().is_none_or(|lock| lock.holder != USER) {
            return Some(error(409, "the workspace is not locked by you"));
        }
        if last.is_some_and(|last| {
            last["serial"].as_u64() >= attributes["serial"].as_u64()
                || (last["lineage"] != attributes["lineage"] && attributes["force"] != true)
        }) {
            return Some(error(409, "the serial is not higher, or the lineage differs"));
        }
        if self.needs_upload && state.is_some() {
            return Some(error(413, "too large"));
        }
        let outputs =
            decoded(&attributes["json-state-outputs"]).map(|text| serde_json::from_str(&text).unwrap());
        let number = own.versions.len();
        self.workspaces.get_mut(name)?.versions.push(Version {
            state,
            outputs,
            attributes,
            is_intermediate: self.has_intermediate_versions,
        });
        Some(answer(201, json!({"data": self.version_object(name, number)})))
    }
}
