//! The http backend, which GitLab also speaks.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use reqwest::{Certificate, Client, Method, RequestBuilder, Url};

use super::claim::Claim;
use super::encoding::{base64, md5};
use super::net::{Net, RequestError, unless};
use super::state::RemoteState;
use super::{Driver, JSON, LockMode, Seen, Service, StoredObject, runtime};
use crate::backend::lock::LockAttempt;
use crate::backend::settings::BackendSettings;
use crate::backend::state_arg::{WITHHELD_QUERY, is_ambiguous};
use crate::backend::{
    Abilities, Config, LockSearch, Locks, StateArg, StateHandle, Version, VersionList, Versioning,
    Workspaces, without_credentials,
};
use crate::sys::{interrupt, variable};
use crate::terraform::LockInfo;

const SETTINGS: &str = "address update_method lock_address lock_method unlock_address unlock_method username password
    skip_cert_verification retry_max retry_wait_min retry_wait_max client_ca_certificate_pem client_certificate_pem
    client_private_key_pem";

const FLAGS: &str = "--backend-config lock_address=URL and unlock_address=URL (for GitLab, ADDRESS/lock for both, with \
    lock_method=POST and unlock_method=DELETE)";

/// How many serials below the present one are tried in GitLab, which has no listing.
const MOST_GITLAB_VERSIONS: usize = 200;

/// A setting, or else the `TF_HTTP_` variable of the same name.
fn setting(settings: &BackendSettings, name: &str) -> Option<String> {
    match settings.raw(name) {
        Some(text) if !text.is_empty() => Some(text),
        Some(_) if !settings.is_initialized => None,
        _ => variable(&format!("TF_HTTP_{}", name.to_uppercase())),
    }
}

/// The settings for a state that is named by its URL.
fn settings_for(url: &str, config: &Config) -> Result<BackendSettings> {
    ensure!(
        !is_ambiguous(url),
        "the URL is ambiguous: write a / in a password as %2F, and an @ in a path as %40"
    );
    let mut settings = BackendSettings::new("http", config.clone());
    match url.strip_suffix(WITHHELD_QUERY) {
        None => settings.config.set("address", &url.into()),
        Some(bare) => ensure!(
            setting(&settings, "address")
                .is_some_and(|address| address.contains('?') && without_credentials(&address) == bare),
            "this URL had a query, which is never stored; give the whole URL in TF_HTTP_ADDRESS"
        ),
    }
    // The environment's lock belongs to the environment's state.
    if variable("TF_HTTP_ADDRESS")
        .is_some_and(|theirs| without_credentials(&theirs) != without_credentials(url))
    {
        for name in ["lock_address", "unlock_address"] {
            settings.config.set(name, &settings.raw(name).unwrap_or_default().into());
        }
    }
    Ok(settings)
}

/// The driver of the http backend.
pub struct HttpDriver {
    pub timeout: Duration,
}

impl Driver for HttpDriver {
    fn settings(&self) -> &'static str {
        SETTINGS
    }

    fn workspaces(&self, _: &BackendSettings) -> Result<(Vec<String>, Option<String>)> {
        Ok((vec!["default".into()], None))
    }

    fn open_state(&self, settings: &BackendSettings, workspace: &str, arg: StateArg) -> Result<StateHandle> {
        ensure!(workspace == "default", "the http backend has no workspaces");
        let server = Http::new(settings, self.timeout)?;
        let lock_address = server.locking.as_ref().map(|[(_, url), _]| url.to_string());
        let mut address = server.address.clone();
        _ = (address.set_username(""), address.set_password(None));
        let handle =
            RemoteState::handle(Box::new(server), without_credentials(address.as_str()), address.into(), arg);
        Ok(StateHandle { lock_address, ..handle })
    }

    fn open_url(&self, url: &str, arg: &StateArg, _: Workspaces) -> Result<Vec<StateHandle>> {
        let settings = settings_for(url, &arg.config)?;
        self.check_supported(&settings)?;
        let workspace = arg.workspace.as_deref().unwrap_or("default");
        Ok(vec![self.open_state(&settings, workspace, arg.clone())?])
    }
}

/// The server of one state.
struct Http {
    client: Client,
    net: Net,
    address: Url,
    update_method: Method,
    locking: Option<[(Method, Url); 2]>,
    user: Option<(String, Option<String>)>,
}

impl Http {
    fn new(settings: &BackendSettings, timeout: Duration) -> Result<Self> {
        let get = |name: &str| setting(settings, name);
        let url = |name: &str| {
            let parse = |text: String| Url::parse(&text).ok().filter(|url| url.scheme().starts_with("http"));
            let problem = || format!("`{name}` is not an http or https URL");
            get(name).map(|text| parse(text).with_context(problem)).transpose()
        };
        let method = |name: &str, default: &str| {
            Method::from_bytes(get(name).as_deref().unwrap_or(default).as_bytes())
                .map_err(|_| anyhow!("`{name}` is not an HTTP method"))
        };
        let locking = match (url("lock_address")?, url("unlock_address")?) {
            (Some(lock), Some(unlock)) => {
                Some([(method("lock_method", "LOCK")?, lock), (method("unlock_method", "UNLOCK")?, unlock)])
            }
            _ => None,
        };
        let pause = |name, variable, usual| {
            anyhow::Ok(settings.number(name, &[variable])?.map_or(usual, |n| Duration::from_secs(n.into())))
        };
        let usual = Net::new(timeout);
        Ok(Http {
            client: client(settings)?,
            net: Net {
                retries: settings.number("retry_max", &["TF_HTTP_RETRY_MAX"])?.unwrap_or(usual.retries),
                first_pause: pause("retry_wait_min", "TF_HTTP_RETRY_WAIT_MIN", usual.first_pause)?,
                longest_pause: pause("retry_wait_max", "TF_HTTP_RETRY_WAIT_MAX", usual.longest_pause)?,
                ..usual
            },
            address: url("address")?
                .context("the http backend needs `address`; run `terraform init`, or set TF_HTTP_ADDRESS")?,
            update_method: method("update_method", "POST")?,
            locking,
            user: get("username").map(|name| (name, get("password"))),
        })
    }

    fn is_gitlab(&self) -> bool {
        self.address.path().contains("/terraform/state/")
    }

    fn request(&self, method: &Method, url: &Url, body: Option<&[u8]>) -> RequestBuilder {
        let mut url = url.clone();
        if self.user.is_some() {
            _ = (url.set_username(""), url.set_password(None));
        }
        let mut request = self.client.request(method.clone(), url);
        if let Some((name, password)) = &self.user {
            request = request.basic_auth(name, password.as_ref());
        }
        let Some(body) = body else { return request };
        request.header("content-type", JSON).header("content-md5", base64(&md5(body))).body(body.to_vec())
    }

    /// Sends the lock info once. A refusal may name the lock that is in the way, which goes into `holder`.
    fn send_info(
        &self,
        what: &'static str,
        which: usize,
        info: &LockInfo,
        holder: &mut Option<LockInfo>,
    ) -> Result<()> {
        let (method, url) = &self.locking.as_ref().context("there is no lock address")?[which];
        let answer = self.net.exchange(what, self.request(method, url, Some(info.to_json().as_bytes())))?;
        *holder = LockInfo::parse(&answer.body);
        if answer.status == 200 { Ok(()) } else { Err(answer.error().into()) }
    }
}

fn client(settings: &BackendSettings) -> Result<Client> {
    let skips_check = settings.is_on("skip_cert_verification", &[])?;
    let [authority, certificate, key] =
        ["client_ca_certificate_pem", "client_certificate_pem", "client_private_key_pem"]
            .map(|name| setting(settings, name));
    if !skips_check && authority.is_none() && certificate.is_none() && key.is_none() {
        return runtime::client().cloned();
    }
    let mut builder = runtime::client_builder().tls_danger_accept_invalid_certs(skips_check);
    if let Some(pem) = authority {
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok();
        builder = builder.tls_certs_only(roots.context("`client_ca_certificate_pem` is not PEM")?);
    }
    match (certificate, key) {
        (Some(certificate), Some(key)) => {
            let identity = reqwest::Identity::from_pem(format!("{key}\n{certificate}").as_bytes());
            builder =
                builder.identity(identity.ok().context("the client certificate or its key is not PEM")?);
        }
        (None, None) => {}
        _ => bail!("`client_certificate_pem` and `client_private_key_pem` go together"),
    }
    Ok(builder.build()?)
}

fn is_held(error: &RequestError) -> bool {
    matches!(error.status, Some(409 | 423))
}

impl Service for Http {
    fn get(&self, _: Option<u64>) -> Result<Option<StoredObject>> {
        let read = || self.net.send("reading the state", self.request(&Method::GET, &self.address, None));
        let answer = unless(self.net.retry(read), RequestError::is_not_found)?;
        let answer = answer.filter(|answer| !answer.body.is_empty());
        Ok(answer.map(|answer| StoredObject {
            // A weak tag never satisfies If-Match.
            version: answer.header("etag").filter(|tag| tag.starts_with('"')).map(str::to_owned),
            bytes: answer.body,
            ..StoredObject::default()
        }))
    }

    fn abilities(&self) -> Abilities<'_> {
        Abilities { locks: Some(self), versions: Some(self), ..Abilities::default() }
    }

    fn lock_mode(&self) -> LockMode {
        match &self.locking {
            Some([(method, url), _]) => {
                LockMode::Known(format!("{method} {}", without_credentials(url.as_str())))
            }
            // Even after `init`: Terraform may get a lock address from an environment that we do not share.
            None => LockMode::Unstated(FLAGS),
        }
    }

    fn lock(&self, claim: &Claim, _: &Seen) -> Result<LockAttempt<()>> {
        let mut holder = None;
        let answer = claim.request(self.net, || self.send_info("locking", 0, &claim.info, &mut holder));
        if unless(answer, is_held)?.is_some() {
            return Ok(LockAttempt::Taken(()));
        }
        // GitLab stores no operation, and repeats the caller's.
        if let Some(holder) = holder.as_mut().filter(|holder| holder.operation == claim.info.operation) {
            holder.operation.clear();
        }
        Ok(claim.against(holder))
    }

    fn unlock(&self, info: &LockInfo) -> Result<()> {
        let mut holder = None;
        let answer = self.net.retry(|| self.send_info("unlocking", 1, info, &mut holder));
        // A conflict that names someone else means that ours is gone, as after a repeated request.
        let is_anothers = holder.is_some_and(|holder| holder.id != info.id);
        unless(answer, |error| is_held(error) && is_anothers).map(drop)
    }

    /// False, since some servers release whatever lock there is.
    fn checks_lock_id(&self) -> bool {
        false
    }

    fn write(&self, current: &StoredObject, bytes: &[u8], lock: Option<&LockInfo>) -> Result<()> {
        let mut url = self.address.clone();
        if let Some(lock) = lock {
            url.query_pairs_mut().append_pair("ID", &lock.id);
        }
        let mut request = self.request(&self.update_method, &url, Some(bytes));
        if !current.is_unconditional
            && let Some(tag) = &current.version
        {
            request = request.header("if-match", tag);
        }
        self.net.send("writing the state", request).map(drop)
    }

    fn adapt(&self, refusal: &RequestError, current: &mut StoredObject) -> bool {
        refusal.is_about_condition()
            && current.version.is_some()
            && !std::mem::replace(&mut current.is_unconditional, true)
    }
}

impl Locks for Http {
    /// Takes the lock and releases it at once, since the protocol has no way to read one.
    fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>> {
        if search == LockSearch::Quick || self.locking.is_none() {
            return Ok(None);
        }
        let (info, mut holder) = (LockInfo::new(&without_credentials(self.address.as_str())), None);
        let left =
            || format!("a lock with the ID {} may be left behind; `tfstate-fix unlock` releases it", info.id);
        interrupt::deferred(|| match self.send_info("locking", 0, &info, &mut holder) {
            Ok(()) => interrupt::unlocking(|| self.unlock(&info)).map(|()| None).with_context(left),
            Err(error) => match error.downcast_ref() {
                Some(refusal) if is_held(refusal) => {
                    let mut holder = holder.unwrap_or_default();
                    holder.operation = holder.operation.replace(&info.operation, "");
                    Ok(Some(holder))
                }
                Some(refusal) if refusal.is_refusal() => Err(error),
                _ => Err(error.context(left())),
            },
        })
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.unlock(holder)
    }
}

impl Versioning for Http {
    fn keeps_versions(&self) -> Result<bool> {
        Ok(self.is_gitlab())
    }

    fn list_versions(&self, serial: Option<u64>, _: Option<Timestamp>) -> Result<VersionList> {
        let (true, Some(current)) = (self.is_gitlab(), serial) else { return Ok(VersionList::unlisted()) };
        let serials = (0..current).rev().take(MOST_GITLAB_VERSIONS);
        let version = |serial| Version { id: format!("version:{serial}"), ..Version::default() };
        let gap = (current > MOST_GITLAB_VERSIONS as u64).then(|| {
            format!("only its last {MOST_GITLAB_VERSIONS} serials are tried, since GitLab lists no versions")
        });
        Ok(VersionList { versions: serials.map(version).collect(), gap })
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        if !self.is_gitlab() {
            return Ok(None);
        }
        let serial = id.strip_prefix("version:").and_then(|serial| serial.parse::<u64>().ok());
        let Some(serial) = serial else { return Ok(None) };
        let (folder, name) = self.address.path().trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        let mut url = self.address.clone();
        // Unlike the route of the state, that of its versions takes a dot in the name only if it is escaped.
        url.set_path(&format!("{folder}/{}/versions/{serial}", name.replace('.', "%2E")));
        let answer = self.net.retry(|| {
            let answer = self.net.exchange("reading a version", self.request(&Method::GET, &url, None))?;
            // GitLab answers a path without a route with `error`, and a missing version with `message`.
            ensure!(
                answer.status != 404 || !answer.json().is_ok_and(|body| body["error"] == "404 Not Found"),
                "GitLab does not know the address of this state's versions, so they may exist but cannot be read"
            );
            answer.success()
        });
        Ok(unless(answer, RequestError::is_not_found)?.map(|answer| answer.body))
    }
}
