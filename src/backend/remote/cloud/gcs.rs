//! The gcs backend, through Google Cloud Storage's JSON API.

mod versions;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use google_cloud_auth::credentials::Credentials;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::google_auth;
use crate::backend::lock::LockAttempt;
use crate::backend::remote::claim::Claim;
use crate::backend::remote::encoding::{base64, escape, from_base64, md5};
use crate::backend::remote::net::{HttpAnswer, Net, RequestError, unless};
use crate::backend::remote::runtime::Lazy;
use crate::backend::remote::{Bucket, Encryption, JSON, LockMode, Seen, Service, StoredObject, runtime};
use crate::backend::settings::BackendSettings;
use crate::backend::{Abilities, LockSearch, Locks, Version};
use crate::sys::variable;
use crate::terraform::LockInfo;

pub const SETTINGS: &str = "bucket prefix credentials access_token impersonate_service_account
    impersonate_service_account_delegates encryption_key kms_encryption_key storage_custom_endpoint";

/// The properties that a new generation would lose.
const KEPT: [&str; 7] = [
    "contentType",
    "metadata",
    "cacheControl",
    "contentDisposition",
    "contentLanguage",
    "storageClass",
    "customTime",
];

/// The encryption that the settings ask for.
pub fn configured_encryption(settings: &BackendSettings) -> Encryption {
    let key = settings.or_env("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"]);
    let is_customer_supplied = settings.or_env("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]).is_some();
    Encryption { service: "gcs", key, is_customer_supplied, ..Encryption::default() }
}

/// One bucket of Google Cloud Storage.
pub struct Gcs {
    settings: BackendSettings,
    net: Net,
    /// The scheme and the host of the endpoint.
    root: String,
    /// The path of the API below `root`, with a slash at each end.
    api: String,
    bucket: String,
    customer_key: Option<Vec<u8>>,
    kms_key: Option<String>,
    credentials: Lazy<Credentials>,
}

fn custom_endpoint(settings: &BackendSettings) -> Option<String> {
    let variables = ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
    settings.or_env("storage_custom_endpoint", &variables)
}

fn emulator() -> Option<String> {
    variable("STORAGE_EMULATOR_HOST")
        .map(|host| if host.contains("://") { host } else { format!("http://{host}") })
}

pub fn endpoint(settings: &BackendSettings) -> Option<String> {
    custom_endpoint(settings).or_else(emulator)
}

/// A setting from the environment that only OpenTofu has.
pub fn unsupported_variable() -> Option<String> {
    let name = "GOOGLE_BACKEND_UNIVERSE_DOMAIN";
    variable(name).filter(|domain| domain != "googleapis.com").map(|_| name.into())
}

/// The path of the API at an endpoint. As in Terraform's client, `/storage/v1/b` and `/storage/v1/` are the same.
fn api_path(endpoint: &Url) -> String {
    match endpoint.path() {
        "/" => "/storage/v1/".into(),
        path if path.ends_with("/v1") => format!("{path}/"),
        path => path.trim_end_matches(|c| c != '/').into(),
    }
}

impl Gcs {
    pub fn new(settings: &BackendSettings, timeout: Duration) -> Result<Self> {
        let endpoint = endpoint(settings).unwrap_or("https://storage.googleapis.com".into());
        let endpoint = Url::parse(&endpoint).ok().filter(|url| url.origin().is_tuple());
        let endpoint = endpoint.context("`storage_custom_endpoint` is not a URL")?;
        let customer_key = settings.or_env("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]).map(|key| {
            from_base64(&google_auth::content_or_file(settings, &key)?)
                .context("`encryption_key` is not base64")
        });
        Ok(Gcs {
            settings: settings.clone(),
            net: Net::new(timeout),
            root: endpoint.origin().ascii_serialization(),
            api: api_path(&endpoint),
            bucket: escape(&settings.required("bucket")?),
            customer_key: customer_key.transpose()?,
            kms_key: configured_encryption(settings).key,
            credentials: Lazy::new(),
        })
    }

    fn authorization(&self) -> Result<http::HeaderMap> {
        // Terraform's client does not sign in to an emulator.
        if emulator().is_some() && !google_auth::is_configured(&self.settings) {
            return Ok(http::HeaderMap::new());
        }
        let sign =
            |credentials: &Credentials| google_auth::headers(&self.settings, credentials, self.net.timeout);
        let sign_in =
            || google_auth::credentials(&self.settings).and_then(|found| sign(&found).map(|_| found));
        sign(self.credentials.get(sign_in)?)
    }

    fn request(&self, method: Method, path: &str, uses_key: bool) -> Result<RequestBuilder> {
        let request =
            runtime::client()?.request(method, format!("{}{path}", self.root)).headers(self.authorization()?);
        let (true, Some(key)) = (uses_key, &self.customer_key) else { return Ok(request) };
        let request = request
            .header("x-goog-encryption-algorithm", "AES256")
            .header("x-goog-encryption-key", base64(key));
        Ok(request.header("x-goog-encryption-key-sha256", base64(&Sha256::digest(key))))
    }

    /// Sends a request that has no body and needs no key, with retries.
    fn call(&self, what: &'static str, method: Method, path: &str) -> Result<HttpAnswer> {
        self.net.retry(|| self.net.send(what, self.request(method.clone(), path, false)?))
    }

    fn object_path(&self, key: &str) -> String {
        format!("{}b/{}/o/{}", self.api, self.bucket, escape(key))
    }

    /// Reads an object, without retries. `query` may name a generation.
    fn get_once(&self, key: &str, query: &str, limit: Option<u64>) -> Result<Option<StoredObject>> {
        let what = "reading from GCS";
        let described =
            self.net.send(what, self.request(Method::GET, &(self.object_path(key) + query), false)?);
        let Some(described) = unless(described, RequestError::is_not_found)? else { return Ok(None) };
        let object = described.json()?;
        let generation = object["generation"].as_str().context("GCS named no generation")?;
        let is_customer_supplied = object.get("customerEncryption").is_some();
        let path = format!("{}?alt=media&generation={generation}", self.object_path(key));
        let mut request = self.request(Method::GET, &path, is_customer_supplied)?;
        if let Some(limit) = limit
            && object["size"] != "0"
        {
            request = request.header("range", format!("bytes=0-{}", limit - 1));
        }
        let content = unless(self.net.send(what, request), RequestError::is_not_found)?;
        let content =
            content.ok_or_else(|| RequestError::unanswered(what, anyhow!("it keeps being replaced")))?;
        // An object names the version of its key, and a write takes the key.
        let kms_key = object["kmsKeyName"].as_str().and_then(|name| name.split("/cryptoKeyVersions/").next());
        let key = kms_key.map(str::to_owned);
        let kept = KEPT.iter().filter_map(|name| Some((name.to_string(), object.get(name)?.to_string())));
        Ok(Some(StoredObject {
            bytes: content.body,
            version: Some(generation.to_owned()),
            encryption: Encryption { service: "gcs", key, is_customer_supplied, ..Encryption::default() },
            kept: kept.collect(),
            ..StoredObject::default()
        }))
    }

    /// Uploads an object once. `generation` is the one that must be replaced; 0 means that there must be none.
    ///
    /// Without `like`, it uses no encryption key. Keys apply to the state and never to its lock.
    fn upload(
        &self,
        what: &'static str,
        key: &str,
        bytes: &[u8],
        mut properties: Map<String, Value>,
        generation: Option<&str>,
        like: Option<&Encryption>,
    ) -> Result<HttpAnswer> {
        let mut path = format!("/upload/storage/v1/b/{}/o?uploadType=multipart", self.bucket);
        path.extend(generation.map(|generation| format!("&ifGenerationMatch={generation}")));
        if let (Some(like), None) = (like, &self.customer_key) {
            let inherited = if like.service == "gcs" { like.key.as_ref() } else { None };
            let kms_key = self.kms_key.as_ref().or(inherited);
            path.extend(kms_key.map(|name| format!("&kmsKeyName={}", escape(name))));
        }
        properties.extend([("name".into(), json!(key)), ("md5Hash".into(), json!(base64(&md5(bytes))))]);
        let content_type =
            properties.entry("contentType").or_insert(JSON.into()).as_str().unwrap_or(JSON).to_owned();
        let boundary = uuid::Uuid::new_v4().simple();
        let head = format!(
            "--{boundary}\r\nContent-Type: {JSON}\r\n\r\n{}\r\n--{boundary}\r\nContent-Type: {content_type}\r\n\r\n",
            Value::from(properties)
        );
        let body = [head.as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let request = self.request(Method::POST, &path, like.is_some())?;
        let media_type = format!("multipart/related; boundary={boundary}");
        self.net.send(what, request.header("content-type", media_type).body(body))
    }

    /// Calls `each` with the objects whose names start with `prefix`. `query` adds to the request.
    fn list_objects(&self, prefix: &str, query: &str, mut each: impl FnMut(&Value)) -> Result<()> {
        let mut token = String::new();
        loop {
            let mut path = format!("{}b/{}/o?prefix={}{query}", self.api, self.bucket, escape(prefix));
            path.extend((!token.is_empty()).then(|| format!("&pageToken={}", escape(&token))));
            let page = self.call("listing the bucket", Method::GET, &path)?.json()?;
            page["items"].as_array().into_iter().flatten().for_each(&mut each);
            let Some(next) = page["nextPageToken"].as_str().filter(|next| !next.is_empty()) else {
                return Ok(());
            };
            ensure!(next != token, "the bucket's listing does not advance");
            token = next.into();
        }
    }

    fn remove(&self, key: &str, query: &str) -> Result<()> {
        let answer = self.call("deleting from GCS", Method::DELETE, &(self.object_path(key) + query));
        unless(answer, |error| matches!(error.status, Some(404 | 412))).map(drop)
    }
}

impl Bucket for Gcs {
    fn object(self: Arc<Self>, key: &str) -> Box<dyn Service> {
        let lock_key = format!("{}.tflock", key.strip_suffix(".tfstate").unwrap_or(key));
        Box::new(GcsObject { gcs: self, key: key.into(), lock_key })
    }

    fn get(&self, key: &str, limit: Option<u64>) -> Result<Option<StoredObject>> {
        self.net.retry(|| self.get_once(key, "", limit))
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        let key =
            |item: &Value| Some((item["name"].as_str()?.to_owned(), item["size"].as_str()?.parse().ok()?));
        let mut keys = Vec::new();
        self.list_objects(prefix, "", |item| keys.extend(key(item)))?;
        Ok(keys)
    }

    fn each_version(&self, prefix: &str, each: &mut dyn FnMut(&str, Version)) -> Result<()> {
        self.versions_below(prefix, each)
    }

    fn put(&self, key: &str, bytes: &[u8], encryption: &Encryption) -> Result<()> {
        encryption.check_customer_key(self.customer_key.is_some())?;
        let upload = || self.upload("writing to GCS", key, bytes, Map::new(), None, Some(encryption));
        self.net.retry(upload).map(drop)
    }

    fn delete(&self, key: &str) -> Result<()> {
        self.remove(key, "")
    }
}

/// One state in a [`Gcs`] bucket.
struct GcsObject {
    gcs: Arc<Gcs>,
    key: String,
    /// The key of the object that is the state's lock.
    lock_key: String,
}

impl GcsObject {
    fn read_lock(&self) -> Result<Option<StoredObject>> {
        self.gcs.get(&self.lock_key, None)
    }

    fn remove_lock(&self, generation: &str) -> Result<()> {
        self.gcs.remove(&self.lock_key, &format!("?ifGenerationMatch={}", escape(generation)))
    }
}

impl Service for GcsObject {
    fn get(&self, limit: Option<u64>) -> Result<Option<StoredObject>> {
        self.gcs.get(&self.key, limit)
    }

    fn abilities(&self) -> Abilities<'_> {
        Abilities { locks: Some(self), versions: Some(self), ..Abilities::default() }
    }

    fn lock_mode(&self) -> LockMode {
        LockMode::Known("GCS lock object".into())
    }

    /// Creates the lock object. Its generation, and not the id inside it, is what `force-unlock` takes.
    fn lock(&self, claim: &Claim, _: &Seen) -> Result<LockAttempt<()>> {
        let text = claim.info.to_json().into_bytes();
        claim.unlock_id.take();
        let create = || self.gcs.upload("locking", &self.lock_key, &text, Map::new(), Some("0"), None);
        if let Some(created) = unless(claim.request(self.gcs.net, create), RequestError::is_conflict)? {
            let created = created.json().unwrap_or_default();
            claim.unlock_id.replace(created["generation"].as_str().map(Into::into));
            return Ok(LockAttempt::Taken(()));
        }
        let Some(held) = claim.unless_shown(self.read_lock())? else { return Ok(claim.against(None)) };
        let mut holder = LockInfo::parse(&held.bytes).unwrap_or_default();
        if holder.id == claim.info.id {
            claim.unlock_id.replace(held.version);
        } else {
            holder.id = held.version.unwrap_or_default();
        }
        Ok(claim.against(Some(holder)))
    }

    fn unlock(&self, info: &LockInfo) -> Result<()> {
        let ours = self.read_lock()?.filter(|lock| info.is_in(&lock.bytes));
        ours.and_then(|lock| lock.version).map_or(Ok(()), |generation| self.remove_lock(&generation))
    }

    fn write(&self, current: &StoredObject, bytes: &[u8], _: Option<&LockInfo>) -> Result<()> {
        let kept = current.kept.iter().map(|(name, text)| Ok((name.clone(), serde_json::from_str(text)?)));
        let properties = kept.collect::<Result<_>>()?;
        let generation = Some(current.version.as_deref().unwrap_or("0"));
        let like = current.encryption.inherited(&self.gcs.settings);
        self.gcs.upload("writing the state", &self.key, bytes, properties, generation, Some(&like)).map(drop)
    }
}

impl Locks for GcsObject {
    fn holder(&self, _: LockSearch) -> Result<Option<LockInfo>> {
        Ok(self.read_lock()?.map(|held| {
            let mut holder = LockInfo::parse(&held.bytes).unwrap_or_default();
            holder.id = held.version.unwrap_or_default();
            holder
        }))
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.remove_lock(&holder.id)
    }
}
