//! A strict server for the http backend. It locks at `STATE/lock`, with the default methods or with GitLab's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use md5::{Digest, Md5};
use serde_json::Value;

use super::server::{Request, Response, Server};

#[derive(Default)]
pub struct Slot {
    pub state: Option<String>,
    pub lock: Option<Value>,
}

pub struct HttpBackend {
    pub server: Server,
    pub slots: Arc<Mutex<HashMap<String, Slot>>>,
}

impl HttpBackend {
    pub fn start() -> Self {
        let slots = Arc::<Mutex<HashMap<String, Slot>>>::default();
        let shared = slots.clone();
        HttpBackend {
            server: Server::start(move |request| handle(&mut shared.lock().unwrap(), request)),
            slots,
        }
    }

    pub fn with<R>(&self, name: &str, act: impl FnOnce(&mut Slot) -> R) -> R {
        act(self.slots.lock().unwrap().entry(format!("/{name}")).or_default())
    }

    pub fn state(&self, name: &str) -> String {
        self.with(name, |slot| slot.state.clone().unwrap())
    }
}

fn handle(slots: &mut HashMap<String, Slot>, request: &Request) -> Response {
    let checksum = base64::engine::general_purpose::STANDARD.encode(Md5::digest(&request.body));
    if !request.body.is_empty() && request.header("content-md5") != Some(&checksum) {
        return Response::new(400, "wrong Content-MD5");
    }
    let path = request.url.path();
    let slot = slots.entry(path.trim_end_matches("/lock").to_owned()).or_default();
    let info: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    match (request.method.as_str(), path.ends_with("/lock"), slot.lock.clone()) {
        ("GET", false, _) => {
            return slot.state.clone().map_or(Response::new(404, ""), |state| Response::new(200, state));
        }
        ("POST", false, held)
            if held.as_ref().map(|held| held["ID"].as_str().unwrap()) == request.query("ID").as_deref() =>
        {
            slot.state = Some(request.text());
        }
        ("LOCK" | "POST", true, None) => slot.lock = Some(info),
        // `force-unlock` sends no body.
        ("UNLOCK" | "DELETE", true, held)
            if held.as_ref().is_none_or(|held| info.is_null() || held["ID"] == info["ID"]) =>
        {
            slot.lock = None
        }
        (_, _, held) => return Response::json(409, held.unwrap_or_default()),
    }
    Response::new(200, "")
}
