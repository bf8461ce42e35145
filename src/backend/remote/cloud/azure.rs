//! The azurerm backend. The lock is a lease on the blob, with the lock info in the blob's metadata.
//!
//! A lease without that metadata cannot be force-unlocked. So while the metadata is being added or removed,
//! our lease is one that expires by itself.

mod versions;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder};

use super::azure_auth::{StorageAccount, setting};
use crate::backend::lock::LockAttempt;
use crate::backend::remote::claim::Claim;
use crate::backend::remote::encoding::{base64, escape, from_base64, md5};
use crate::backend::remote::net::{HttpAnswer, Net, RequestError, fails_with, unless};
use crate::backend::remote::runtime::Lazy;
use crate::backend::remote::{Bucket, Encryption, JSON, LockMode, Seen, Service, StoredObject, runtime};
use crate::backend::settings::BackendSettings;
use crate::backend::{Abilities, LockSearch, Locks, Version};
use crate::base::decode;
use crate::sys;
use crate::sys::variable;
use crate::terraform::LockInfo;

/// The settings that the driver honours. `blob_endpoint` is our own, for emulators and private endpoints.
pub const SETTINGS: &str = "storage_account_name container_name key snapshot environment metadata_host
    lookup_blob_endpoint blob_endpoint resource_group_name subscription_id tenant_id access_key sas_token
    use_azuread_auth client_id client_id_file_path client_secret client_secret_file_path use_oidc oidc_token
    oidc_token_file_path oidc_request_url oidc_request_token use_aks_workload_identity use_msi msi_endpoint use_cli";

const LOCK_INFO: &str = "x-ms-meta-terraformlockid";
const SCOPE: &str = "x-ms-encryption-scope";
/// The id that we give a lease that has no lock info.
const NAMELESS_LEASE: &str = "lease";
const SHORT_LEASE: &str = "60";
const ENDLESS_LEASE: &str = "-1";

/// HTTP headers by name.
type Headers = BTreeMap<String, String>;

/// A key or a way of signing in that the environment asks for, and that only Terraform or OpenTofu has.
pub fn unsupported_variable(settings: &BackendSettings) -> Result<Option<String>> {
    // OpenTofu reads the scope under this misspelled name.
    let mut names = vec!["ARM_CUSTOMER_PROVIDED_KEY", "ARM_ENCYRPTION_SCOPE", "ARM_ENCRYPTION_SCOPE"];
    if setting(settings, "access_key").or(setting(settings, "sas_token")).is_none() {
        names.extend([
            "ARM_CLIENT_CERTIFICATE",
            "ARM_CLIENT_CERTIFICATE_PATH",
            "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
            "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
        ]);
        // Azure Pipelines sets this one for any task, whether or not it is used to sign in.
        if settings.is_on("use_oidc", &["ARM_USE_OIDC"])? && setting(settings, "oidc_token").is_none() {
            names.push("AZURESUBSCRIPTION_SERVICE_CONNECTION_ID");
        }
    }
    Ok(names.into_iter().find(|name| variable(name).is_some()).map(str::to_owned))
}

/// One container of Azure Blob Storage.
pub struct Azure {
    settings: BackendSettings,
    net: Net,
    container: String,
    takes_snapshots: bool,
    account: Lazy<StorageAccount>,
}

fn headers<const N: usize>(pairs: [(&str, &str); N]) -> Headers {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn leased(lock: Option<&LockInfo>) -> Headers {
    lock.map(|lock| headers([("x-ms-lease-id", &lock.id)])).unwrap_or_default()
}

fn metadata(answer: &HttpAnswer) -> Headers {
    let metadata = answer.headers.iter().filter(|(name, _)| name.as_str().starts_with("x-ms-meta-"));
    metadata
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .collect()
}

/// The text of the first element of that name below `node`.
fn text_in<'a>(node: roxmltree::Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.descendants().find(|child| child.has_tag_name(name))?.text()
}

fn read_xml<T>(answer: &HttpAnswer, read: impl FnOnce(roxmltree::Node) -> T) -> Result<T> {
    let text = decode(&answer.body)?;
    Ok(read(roxmltree::Document::parse(&text).ok().context("Azure's answer is not XML")?.root()))
}

impl Azure {
    pub fn new(settings: &BackendSettings, timeout: Duration) -> Result<Self> {
        Ok(Azure {
            settings: settings.clone(),
            net: Net::new(timeout),
            container: escape(&settings.required("container_name")?),
            takes_snapshots: settings.is_on("snapshot", &["ARM_SNAPSHOT"])?,
            account: Lazy::new(),
        })
    }

    /// Sends a request once. An empty `key` means the container.
    fn once(
        &self,
        what: &'static str,
        method: &Method,
        (key, query): (&str, &str),
        headers: &Headers,
        body: &[u8],
    ) -> Result<HttpAnswer> {
        let account = self.account.get(|| StorageAccount::sign_in(&self.settings, self.net))?;
        let has_dots = key.split('/').any(|part| part == "." || part == "..");
        ensure!(!has_dots, "a blob's name cannot have . or .. as a part");
        let parts = key.split('/').map(|part| format!("/{}", escape(part)));
        let blob = if key.is_empty() { String::new() } else { parts.collect() };
        let now = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&sys::now())?;
        let request = runtime::client()?
            .request(method.clone(), format!("{}/{}{blob}{query}", account.endpoint, self.container));
        let mut request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        if method == Method::PUT {
            request = request.header("content-length", body.len()).body(body.to_vec());
        }
        let (client, request) =
            request.header("x-ms-version", "2021-12-02").header("x-ms-date", now).build_split();
        let mut request = request.ok().context("the blob's URL or metadata is not valid")?;
        account.authorize(&mut request)?;
        self.net.send(what, RequestBuilder::from_parts(client, request))
    }

    fn call(
        &self,
        what: &'static str,
        method: Method,
        target: (&str, &str),
        headers: &Headers,
    ) -> Result<HttpAnswer> {
        self.net.retry(|| self.once(what, &method, target, headers, b""))
    }

    fn upload(
        &self,
        what: &'static str,
        key: &str,
        bytes: &[u8],
        encryption: &Encryption,
        more: Headers,
    ) -> Result<()> {
        let mut all = headers([
            ("x-ms-blob-type", "BlockBlob"),
            ("x-ms-blob-content-type", JSON),
            ("content-md5", &base64(&md5(bytes))),
        ]);
        if let Some(scope) = &encryption.key
            && encryption.service == "azurerm"
        {
            all.insert(SCOPE.into(), scope.clone());
        }
        all.extend(more);
        self.once(what, &Method::PUT, (key, ""), &all, bytes).map(drop)
    }

    /// Calls `each` with every blob whose name starts with `prefix`. `include` names what else counts as a blob.
    fn list_blobs(&self, prefix: &str, include: &str, mut each: impl FnMut(roxmltree::Node)) -> Result<()> {
        let mut marker = String::new();
        loop {
            let given = [("prefix", prefix), ("marker", &marker), ("include", include)];
            let given = given.iter().filter(|(_, value)| !value.is_empty());
            let more = String::from_iter(given.map(|(name, value)| format!("&{name}={}", escape(value))));
            let query = format!("?restype=container&comp=list{more}");
            let page = self.call("listing the container", Method::GET, ("", &query), &Headers::new())?;
            let next = read_xml(&page, |root| {
                root.descendants().filter(|node| node.has_tag_name("Blob")).for_each(&mut each);
                text_in(root, "NextMarker").map(str::to_owned)
            })?;
            let Some(next) = next else { return Ok(()) };
            ensure!(next != marker, "the container's listing does not advance");
            marker = next;
        }
    }
}

impl Bucket for Azure {
    fn object(self: Arc<Self>, key: &str) -> Box<dyn Service> {
        Box::new(Blob { azure: self, key: key.into() })
    }

    fn get(&self, key: &str, limit: Option<u64>) -> Result<Option<StoredObject>> {
        let range = limit.map(|limit| ("x-ms-range".into(), format!("bytes=0-{}", limit - 1)));
        let answer = self.call("reading from Azure", Method::GET, (key, ""), &Headers::from_iter(range));
        if fails_with(&answer, RequestError::is_empty_object) {
            return Ok(Some(StoredObject::default()));
        }
        let Some(answer) = unless(answer, |error| error.code == "BlobNotFound")? else { return Ok(None) };
        let mut kept = metadata(&answer);
        for name in ["content-type", "content-language", "content-disposition", "cache-control"] {
            kept.extend(answer.header(name).map(|value| (format!("x-ms-blob-{name}"), value.into())));
        }
        if answer.header("x-ms-tag-count").is_some_and(|count| count != "0") {
            kept.insert("x-ms-tags".into(), String::new());
        }
        let scope = answer.header(SCOPE).map(str::to_owned);
        let encryption = Encryption { service: "azurerm", key: scope, ..Encryption::default() };
        let version = answer.header("etag").map(str::to_owned);
        Ok(Some(StoredObject { version, encryption, kept, bytes: answer.body, ..StoredObject::default() }))
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        let mut keys = Vec::new();
        self.list_blobs(prefix, "", |blob| {
            let size = text_in(blob, "Content-Length").and_then(|size| size.parse::<u64>().ok());
            keys.extend(text_in(blob, "Name").map(str::to_owned).zip(size));
        })?;
        Ok(keys)
    }

    fn each_version(&self, prefix: &str, each: &mut dyn FnMut(&str, Version)) -> Result<()> {
        self.versions_below(prefix, each)
    }

    fn put(&self, key: &str, bytes: &[u8], encryption: &Encryption) -> Result<()> {
        self.net.retry(|| self.upload("writing to Azure", key, bytes, encryption, Headers::new()))
    }

    fn delete(&self, key: &str) -> Result<()> {
        let answer = self.call("deleting from Azure", Method::DELETE, (key, ""), &Headers::new());
        unless(answer, RequestError::is_not_found).map(drop)
    }
}

/// One state in an [`Azure`] container.
struct Blob {
    azure: Arc<Azure>,
    key: String,
}

/// The lock info in a blob's metadata.
fn lock_info(blob: &HttpAnswer) -> Option<LockInfo> {
    LockInfo::parse(&blob.header(LOCK_INFO).and_then(from_base64)?)
}

impl Blob {
    fn call(&self, what: &'static str, method: Method, query: &str, headers: &Headers) -> Result<HttpAnswer> {
        self.azure.call(what, method, (&self.key, query), headers)
    }

    /// The blob's properties. With a `lock`, this is a conflict unless that is the blob's lease.
    fn head(&self, what: &'static str, lock: Option<&LockInfo>) -> Result<HttpAnswer> {
        self.call(what, Method::HEAD, "", &leased(lock))
    }

    /// Requests the lease once. Acquiring again under the same id changes the duration.
    fn lease(&self, info: &LockInfo, duration: &str) -> Result<HttpAnswer> {
        let acquire = headers([
            ("x-ms-lease-action", "acquire"),
            ("x-ms-proposed-lease-id", &info.id),
            ("x-ms-lease-duration", duration),
        ]);
        self.azure.once("leasing the blob", &Method::PUT, (&self.key, "?comp=lease"), &acquire, b"")
    }

    /// Adds or removes the lock info. Setting metadata replaces all of it, so the rest is sent again.
    fn set_lock_info(&self, info: &LockInfo, is_present: bool) -> Result<()> {
        let blob = self.head("reading the blob's metadata", Some(info))?;
        let mut all = metadata(&blob);
        all.remove(LOCK_INFO);
        all.extend(is_present.then(|| (LOCK_INFO.into(), base64(info.to_json().as_bytes()))));
        all.extend(blob.header(SCOPE).map(|scope| (SCOPE.into(), scope.into())));
        all.extend(leased(Some(info)));
        self.call("writing the lock info", Method::PUT, "?comp=metadata", &all).map(drop)
    }

    /// The blob's tags, as the header of an upload takes them.
    fn tags(&self, lock: Option<&LockInfo>) -> Result<String> {
        let pair = |tag: roxmltree::Node| {
            let (key, value) = (text_in(tag, "Key")?, text_in(tag, "Value").unwrap_or_default());
            Some(format!("{}={}", escape(key), escape(value)))
        };
        let answer = self.call("reading the blob's tags", Method::GET, "?comp=tags", &leased(lock))?;
        read_xml(&answer, |root| {
            let tags = root.descendants().filter(|node| node.has_tag_name("Tag"));
            Vec::from_iter(tags.filter_map(pair)).join("&")
        })
    }
}

impl Service for Blob {
    fn get(&self, limit: Option<u64>) -> Result<Option<StoredObject>> {
        self.azure.get(&self.key, limit)
    }

    fn abilities(&self) -> Abilities<'_> {
        Abilities { locks: Some(self), versions: Some(self), ..Abilities::default() }
    }

    fn lock_mode(&self) -> LockMode {
        LockMode::Known("blob lease".into())
    }

    fn lock(&self, claim: &Claim, seen: &Seen) -> Result<LockAttempt<()>> {
        let Blob { azure, key } = self;
        // Only a blob can be leased, so a deleted state is first made empty, as Terraform does.
        if !seen.exists {
            let if_missing = || headers([("if-none-match", "*")]);
            let create = || azure.upload("creating the blob", key, b"", &seen.encryption, if_missing());
            unless(azure.net.retry(create), RequestError::is_conflict)?;
        }
        let lease = |duration| claim.request(azure.net, || self.lease(&claim.info, duration));
        if unless(lease(SHORT_LEASE), RequestError::is_conflict)?.is_none() {
            return Ok(claim.against(lock_info(&self.head("reading the lock info", None)?)));
        }
        self.set_lock_info(&claim.info, true)?;
        lease(ENDLESS_LEASE)?;
        Ok(LockAttempt::Taken(()))
    }

    fn unlock(&self, info: &LockInfo) -> Result<()> {
        if unless(self.head("checking the lease", Some(info)), RequestError::is_conflict)?.is_none() {
            return Ok(());
        }
        // If the lease cannot be made short, the lock info stays, so that it can still be force-unlocked.
        // Once the lease is released, leftover lock info stops nobody.
        if self.azure.net.retry(|| self.lease(info, SHORT_LEASE)).is_ok() {
            _ = self.set_lock_info(info, false);
        }
        let release = headers([("x-ms-lease-action", "release"), ("x-ms-lease-id", &info.id)]);
        let answer = self.call("releasing the lease", Method::PUT, "?comp=lease", &release);
        unless(answer, RequestError::is_conflict).map(drop)
    }

    fn prepare(&self, _: &[u8], current: &mut StoredObject, lock: Option<&LockInfo>) -> Result<()> {
        if current.version.is_none() {
            return Ok(());
        }
        let blob = self.head("reading the blob's properties", lock)?;
        if let Some(tier) = blob.header("x-ms-access-tier")
            && blob.header("x-ms-access-tier-inferred") != Some("true")
        {
            current.kept.insert("x-ms-access-tier".into(), tier.into());
        }
        if let Some(tags) = current.kept.get_mut("x-ms-tags") {
            *tags = self.tags(lock)?;
        }
        if self.azure.takes_snapshots {
            let mut all = leased(lock);
            all.extend(current.encryption.key.clone().map(|scope| (SCOPE.into(), scope)));
            self.call("taking a snapshot", Method::PUT, "?comp=snapshot", &all)?;
        }
        Ok(())
    }

    fn write(&self, current: &StoredObject, bytes: &[u8], lock: Option<&LockInfo>) -> Result<()> {
        let mut all = match &current.version {
            Some(tag) => headers([("if-match", tag)]),
            None => headers([("if-none-match", "*")]),
        };
        all.extend(current.kept.clone());
        all.extend(leased(lock));
        self.azure.upload("writing the state", &self.key, bytes, &current.encryption, all)
    }
}

impl Locks for Blob {
    fn holder(&self, _: LockSearch) -> Result<Option<LockInfo>> {
        let blob = unless(self.head("reading the lock info", None), RequestError::is_not_found)?;
        let mut nameless = LockInfo::default();
        nameless.id = NAMELESS_LEASE.into();
        let leased = blob.filter(|blob| blob.header("x-ms-lease-status") == Some("locked"));
        Ok(leased.map(|blob| lock_info(&blob).unwrap_or(nameless)))
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        if holder.id != NAMELESS_LEASE {
            return self.unlock(holder);
        }
        let at_once = headers([("x-ms-lease-action", "break"), ("x-ms-lease-break-period", "0")]);
        self.azure
            .once("breaking the lease", &Method::PUT, (&self.key, "?comp=lease"), &at_once, b"")
            .map(drop)
    }
}
