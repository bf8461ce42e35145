//! The API of one host: where it is, who gets the token, and how its lists are paged.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;

use super::rate_limit::RateLimit;
use crate::backend::remote::net::{HttpAnswer, Net, RequestError};
use crate::backend::remote::runtime::{Lazy, client};

const MEDIA_TYPE: &str = "application/vnd.api+json";
const MOST_REDIRECTS: usize = 5;
const MOST_PAGES: u64 = 1000;

/// The names and values after the `?` of a URL.
pub type QueryPairs = [(String, String)];

/// HCP Terraform or Terraform Enterprise, with one token.
pub struct Api {
    pub host: String,
    token: String,
    pub net: Net,
    rate_limit: Arc<RateLimit>,
    base: Lazy<Url>,
}

pub fn pair(name: &str, value: impl ToString) -> (String, String) {
    (name.into(), value.to_string())
}

impl Api {
    pub fn new(host: String, token: String, rate_limit: Arc<RateLimit>, timeout: Duration) -> Self {
        Api { host, token, net: Net::new(timeout), rate_limit, base: Lazy::new() }
    }

    fn base(&self) -> Result<&Url> {
        self.base.get(|| {
            let (host, token) = (&self.host, &self.token);
            let address = Url::parse(&format!("https://{host}/.well-known/terraform.json"))?;
            let request = || anyhow::Ok(client()?.get(address.clone()).bearer_auth(token));
            let services = self.patiently(|| self.send("finding the API", request()?)).and_then(|answer| answer.json());
            let services = services.with_context(|| format!("cannot reach HCP Terraform or Terraform Enterprise at {host}"))?;
            let path = ["tfe.v2", "tfe.v2.1"].into_iter().find_map(|name| services[name].as_str());
            let base = path.and_then(|path| address.join(&format!("{}/", path.trim_end_matches('/'))).ok());
            let base = base.with_context(|| format!("{host} does not have the API of HCP Terraform"))?;
            ensure!(
                base.origin() == address.origin(),
                "{host} says that its API is at {}, and its token is not sent there. In a working directory, --via-cli leaves that to Terraform",
                base.origin().ascii_serialization()
            );
            Ok(base)
        })
    }

    /// Sends a request to this host once, within its limit. Any status is an answer.
    fn exchange(&self, net: Net, what: &'static str, request: RequestBuilder) -> Result<HttpAnswer> {
        let answer = self.rate_limit.admit(|| net.exchange(what, request))?;
        let number = |name| answer.header(name).and_then(|text| text.parse().ok());
        if let Some(limit) = number("x-ratelimit-limit") {
            self.rate_limit.set(limit);
        }
        if answer.status == 429 {
            self.rate_limit.pause(number("x-ratelimit-reset"), self.net.timeout);
        }
        Ok(answer)
    }

    fn send(&self, what: &'static str, request: RequestBuilder) -> Result<HttpAnswer> {
        success(self.exchange(self.net, what, request)?)
    }

    /// Repeats a request while it is refused as one too many, until the timeout. The rate limit does the waiting.
    pub fn until_admitted<T>(&self, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        while start.elapsed() <= self.net.timeout {
            match request() {
                Err(error) if error.downcast_ref().is_some_and(RequestError::is_too_many) => {}
                result => return result,
            }
        }
        bail!(
            "{} keeps saying that there are too many requests. Another program may be using a token of the same user; see --timeout",
            self.host
        )
    }

    /// Repeats a request until it is admitted, and after any other passing failure.
    fn patiently<T>(&self, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        self.net.retry(|| self.until_admitted(&mut request))
    }

    fn request(&self, method: Method, path: &[&str], query: &QueryPairs) -> Result<RequestBuilder> {
        let mut url = self.base()?.clone();
        url.path_segments_mut().map_err(|()| anyhow!("the API has no path"))?.pop_if_empty().extend(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(client()?.request(method, url).bearer_auth(&self.token).header("accept", MEDIA_TYPE))
    }

    pub fn get(&self, what: &'static str, path: &[&str], query: &QueryPairs) -> Result<Value> {
        self.patiently(|| self.send(what, self.request(Method::GET, path, query)?))?.json()
    }

    /// Sends a POST once, and never again. An answer that is not JSON gives null.
    pub fn post(&self, what: &'static str, path: &[&str], body: &Value) -> Result<Value> {
        let request =
            self.request(Method::POST, path, &[])?.header("content-type", MEDIA_TYPE).body(body.to_string());
        Ok(self.send(what, request)?.json().unwrap_or_default())
    }

    /// The items of every page, or of as many pages as give `most`.
    pub fn list(
        &self,
        what: &'static str,
        path: &[&str],
        query: &QueryPairs,
        most: usize,
    ) -> Result<Vec<Value>> {
        let (mut items, mut number) = (Vec::new(), 1);
        loop {
            let paging = [pair("page[number]", number), pair("page[size]", most.min(100))];
            let mut page = self.get(what, path, &[query, &paging].concat())?;
            let data = page.get_mut("data").and_then(Value::as_array_mut);
            items.append(data.with_context(|| format!("{what} failed: the answer is not a list"))?);
            match page["meta"]["pagination"]["next-page"].as_u64() {
                None => return Ok(items),
                Some(_) if items.len() >= most => return Ok(items),
                Some(next) if next > number && next <= MOST_PAGES => number = next,
                Some(_) => bail!("{what} failed: its pages do not end, or are more than {MOST_PAGES}"),
            }
        }
    }

    /// An address for a state's bytes that the host has given. Its path may be as secret as a token.
    fn storage_url(&self, from: &Url, address: &str) -> Result<Url> {
        let url = from.join(address).ok().filter(|url| url.scheme() == "https");
        url.with_context(|| {
            format!("{} gave an address for the state that is not HTTPS, so it was not used", self.host)
        })
    }

    /// Sends a request to such an address once. Only this host's requests count against its limit.
    fn to_storage(&self, what: &'static str, url: &Url, request: RequestBuilder) -> Result<HttpAnswer> {
        let net = Net { has_secret_paths: true, ..self.net };
        if url.authority() == self.host {
            self.exchange(net, what, request)
        } else {
            net.exchange(what, request)
        }
    }

    /// Downloads a state. The token goes to the address that the host gave, and not to another host that it leads to.
    pub fn download(&self, address: &str) -> Result<Vec<u8>> {
        let (what, first) = ("downloading the state", self.storage_url(self.base()?, address)?);
        self.patiently(|| {
            let mut url = first.clone();
            for _ in 0..=MOST_REDIRECTS {
                let mut request = client()?.get(url.clone());
                if url == first || url.authority() == self.host {
                    request = request.bearer_auth(&self.token);
                }
                let answer = self.to_storage(what, &url, request)?;
                match answer.header("location") {
                    Some(next) if (300..400).contains(&answer.status) => {
                        url = self.storage_url(&url, next)?
                    }
                    _ => return Ok(success(answer)?.body),
                }
            }
            bail!("{what} failed: it was redirected more than {MOST_REDIRECTS} times")
        })
    }

    /// Uploads a state, without the token. The address takes only the announced bytes, so a repeat does no harm.
    pub fn upload(&self, address: &str, bytes: &[u8]) -> Result<()> {
        let url = self.storage_url(self.base()?, address)?;
        self.net.retry(|| {
            let request = client()?.put(url.clone()).body(bytes.to_vec());
            let request = request.header("content-type", "application/octet-stream");
            self.to_storage("uploading the state", &url, request)?.success().map(drop)
        })
    }
}

/// Our code for an unlock that came too early. The API has no codes.
pub const STILL_PENDING: &str = "StillPending";

/// Our code for an unlock that OTF refuses, with the status 500.
pub const HELD_BY_ANOTHER: &str = "HeldByAnother";

/// Fails unless the answer is a success. The server's own words are not passed on, since they may repeat the request.
fn success(answer: HttpAnswer) -> Result<HttpAnswer> {
    if (200..300).contains(&answer.status) {
        return Ok(answer);
    }
    let says = |text: &str| memchr::memmem::find(&answer.body, text.as_bytes()).is_some();
    let (code, detail) = match answer.status {
        401 => ("", "(the token is wrong, or has expired)"),
        _ if says("state version is still pending") => {
            (STILL_PENDING, "(the newest state version is still pending)")
        }
        _ if says("locked by different user") => (HELD_BY_ANOTHER, "(another user has the lock)"),
        _ => ("", ""),
    };
    Err(RequestError { code: code.into(), detail: detail.into(), ..answer.error() }.into())
}
