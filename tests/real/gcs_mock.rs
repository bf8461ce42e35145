//! The part of Google Cloud Storage that a state needs, strict about generations, checksums and keys.
//!
//! No emulator honours `ifGenerationMatch`. Real Terraform runs against this one, which is its proof.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::Engine;
use md5::{Digest, Md5};
use serde_json::{Value, json};

use crate::support::server::{Request, Response};

/// Small, so that every listing has to turn pages.
const PAGE: usize = 3;

#[derive(Clone, Default)]
pub struct Gcs(Arc<Mutex<Objects>>);

#[derive(Default)]
struct Objects {
    generation: u64,
    by_name: BTreeMap<String, (Value, Vec<u8>)>,
    /// The generations that were replaced, oldest first.
    noncurrent: Vec<(Value, Vec<u8>)>,
}

fn error(status: u16, reason: &str) -> Response {
    Response::json(
        status,
        json!({"error": {"code": status, "message": reason, "errors": [{"reason": reason}]}}),
    )
}

fn now() -> String {
    jiff::Timestamp::now().to_string()
}

fn base64(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

impl Gcs {
    pub fn properties(&self, name: &str) -> Value {
        self.0.lock().unwrap().by_name[name].0.clone()
    }

    pub fn names(&self) -> Vec<String> {
        self.0.lock().unwrap().by_name.keys().cloned().collect()
    }

    pub fn put(&self, properties: Value, content: &str) {
        self.0.lock().unwrap().store(properties, content.into());
    }

    pub fn handle(&self, request: &Request) -> Response {
        if request.header("authorization").is_none_or(|token| !token.starts_with("Bearer ")) {
            return error(401, "required");
        }
        let mut objects = self.0.lock().unwrap();
        let path = percent_encoding::percent_decode_str(request.url.path()).decode_utf8().unwrap();
        // Terraform's client downloads through the XML API.
        let (name, is_media) =
            match (path.strip_prefix("/storage/v1/b/states/o/"), path.strip_prefix("/states/")) {
                (Some(name), _) => (name, request.query("alt").as_deref() == Some("media")),
                (_, Some(name)) => (name, true),
                _ if path == "/storage/v1/b/states/o" => return objects.list(request),
                _ if path == "/upload/storage/v1/b/states/o" => return objects.upload(request),
                _ => return error(404, "notFound"),
            };
        let is_wanted = |(properties, _): &&(Value, _)| {
            request.query("generation").is_none_or(|wanted| properties["generation"] == wanted)
        };
        let older = objects
            .noncurrent
            .iter()
            .filter(|(own, _)| own["name"] == name && request.query("generation").is_some());
        let Some((properties, content)) =
            objects.by_name.get(name).into_iter().chain(older).find(is_wanted).cloned()
        else {
            return error(404, "notFound");
        };
        match request.method.as_str() {
            _ if !objects.meets_condition(name, request) => error(412, "conditionNotMet"),
            "DELETE" => {
                objects.retire(name, &now());
                Response::new(204, "")
            }
            "GET" if !is_media => Response::json(200, properties),
            "GET"
                if properties["customerEncryption"]["keySha256"].as_str()
                    != request.header("x-goog-encryption-key-sha256") =>
            {
                error(400, "customerEncryptionKey")
            }
            "GET" => Response::new(200, content)
                .with("x-goog-generation", properties["generation"].as_str().unwrap()),
            _ => error(405, "methodNotAllowed"),
        }
    }
}

impl Objects {
    fn meets_condition(&self, name: &str, request: &Request) -> bool {
        let current =
            self.by_name.get(name).map_or("0", |(properties, _)| properties["generation"].as_str().unwrap());
        request.query("ifGenerationMatch").is_none_or(|wanted| wanted == current)
    }

    fn retire(&mut self, name: &str, time: &str) {
        if let Some(mut old) = self.by_name.remove(name) {
            old.0["timeDeleted"] = time.into();
            self.noncurrent.push(old);
        }
    }

    fn store(&mut self, mut properties: Value, content: Vec<u8>) -> Value {
        self.generation += 1;
        let stamps = [
            ("generation", self.generation.to_string()),
            ("size", content.len().to_string()),
            ("md5Hash", base64(&Md5::digest(&content))),
        ];
        stamps.into_iter().for_each(|(name, value)| properties[name] = value.into());
        properties["crc32c"] = base64(&crc32c::crc32c(&content).to_be_bytes()).into();
        let (name, now) = (properties["name"].as_str().unwrap().to_owned(), now());
        self.retire(&name, &now);
        properties["timeCreated"] = now.into();
        self.by_name.insert(name, (properties.clone(), content));
        properties
    }

    fn upload(&mut self, request: &Request) -> Response {
        let boundary = request.header("content-type").unwrap().split("boundary=").nth(1).unwrap();
        let body = format!("\r\n{}", request.text());
        let parts: Vec<&str> = body
            .split(&format!("\r\n--{boundary}"))
            .filter_map(|part| Some(part.split_once("\r\n\r\n")?.1))
            .collect();
        let (mut properties, content): (Value, _) = (serde_json::from_str(parts[0]).unwrap(), parts[1]);
        if properties["md5Hash"].as_str().is_some_and(|hash| hash != base64(&Md5::digest(content))) {
            return error(400, "invalid");
        }
        if !self.meets_condition(properties["name"].as_str().unwrap(), request) {
            return error(412, "conditionNotMet");
        }
        match (request.query("kmsKeyName"), request.header("x-goog-encryption-key-sha256")) {
            (Some(key), None) if !key.contains("cryptoKeyVersions") => {
                properties["kmsKeyName"] = format!("{key}/cryptoKeyVersions/1").into()
            }
            (Some(_), _) => return error(400, "invalid"),
            (None, Some(hash)) => {
                properties["customerEncryption"] = json!({"encryptionAlgorithm": "AES256", "keySha256": hash})
            }
            (None, None) => {}
        }
        Response::json(200, self.store(properties, content.into()))
    }

    fn list(&self, request: &Request) -> Response {
        let [prefix, after, delimiter] =
            ["prefix", "pageToken", "delimiter"].map(|name| request.query(name).unwrap_or_default());
        if request.query("versions").is_some() {
            let all = self.noncurrent.iter().chain(self.by_name.values()).map(|(own, _)| own);
            let items = Vec::from_iter(all.filter(|own| own["name"].as_str().unwrap().starts_with(&prefix)));
            return Response::json(200, json!({"items": items}));
        }
        let is_listed = |name: &str| {
            *name > *after
                && name
                    .strip_prefix(&prefix)
                    .is_some_and(|rest| delimiter.is_empty() || !rest.contains(&delimiter))
        };
        let items: Vec<&Value> = self
            .by_name
            .iter()
            .filter(|(name, _)| is_listed(name))
            .map(|(_, (properties, _))| properties)
            .take(PAGE)
            .collect();
        Response::json(
            200,
            json!({"items": items, "nextPageToken": items.get(PAGE - 1).map(|last| &last["name"])}),
        )
    }
}
