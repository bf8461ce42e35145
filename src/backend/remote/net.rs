//! Requests: their time limits, their retries, and errors that repeat nothing a server or a URL holds.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use http_body_util::BodyExt;
use log::debug;
use reqwest::header::HeaderMap;
use reqwest::{Body, RequestBuilder};

use super::transfer::{TimedTransfer, TransferError};
use crate::backend::without_credentials;
use crate::sys::block_on;
use crate::sys::interrupt;

/// The error for a request that failed or was refused.
#[derive(Debug, thiserror::Error)]
#[error("{what} failed: {}{}{detail}", status.map(|status| format!("HTTP {status}")).unwrap_or_default(), if status.is_some() && !detail.is_empty() { " " } else { "" })]
pub struct RequestError {
    pub what: &'static str,
    /// The HTTP status. `None` if no answer came.
    pub status: Option<u16>,
    /// The service's error code, on which a driver may act. Empty if there is none.
    pub code: String,
    /// What the message says after the status. It is only ever printed.
    pub detail: String,
}

impl RequestError {
    pub fn new(what: &'static str, status: Option<u16>, code: &str) -> Self {
        RequestError { what, status, code: code.into(), detail: code.into() }
    }

    fn is_transient(&self) -> bool {
        let is_throttled = ["Throttl", "ThroughputExceeded"].iter().any(|part| self.code.contains(part));
        is_throttled
            || self.code == "RequestTimeout"
            || matches!(self.status, None | Some(408 | 429 | 500 | 502..=504))
    }

    /// Whether the server says that it did not carry out the request. Of a write, only reading back proves that.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, Some(400..=407 | 409..=499 | 501))
    }

    /// The error for a request that got no whole answer.
    pub fn unanswered(what: &'static str, error: anyhow::Error) -> anyhow::Error {
        match error.chain().find_map(|cause| cause.downcast_ref()) {
            Some(TransferError::TooLarge(problem)) => anyhow!("{what} failed: {problem}"),
            _ => RequestError { detail: error.root_cause().to_string(), ..RequestError::new(what, None, "") }
                .into(),
        }
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self.status, Some(409 | 412 | 423)) || self.code == "ConditionalCheckFailedException"
    }

    /// Whether the server refuses the condition itself, given that the write's condition is known to hold.
    pub fn is_about_condition(&self) -> bool {
        matches!(self.status, Some(412 | 501))
    }

    pub fn is_not_found(&self) -> bool {
        self.status == Some(404)
    }

    /// Whether the user lacks the right to the request, or the server lacks the feature.
    pub fn is_unavailable(&self) -> bool {
        matches!(self.status, Some(403 | 405 | 501))
    }

    pub fn is_too_many(&self) -> bool {
        self.status == Some(429)
    }

    /// Whether a range was refused, as any range of an empty object is.
    pub fn is_empty_object(&self) -> bool {
        self.status == Some(416)
    }

    pub fn is_lease_conflict(&self) -> bool {
        self.code == "LeaseIdMissing"
    }
}

/// Whether a request has failed with an error that `is_meant` picks out.
pub fn fails_with<T>(result: &Result<T>, is_meant: impl FnOnce(&RequestError) -> bool) -> bool {
    result.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(is_meant))
}

/// The result of a request, with `None` for an error that `is_expected` picks out.
pub fn unless<T>(result: Result<T>, is_expected: impl Fn(&RequestError) -> bool) -> Result<Option<T>> {
    if fails_with(&result, is_expected) { Ok(None) } else { result.map(Some) }
}

/// The time limit and the retries of one service's requests.
#[derive(Clone, Copy)]
pub struct Net {
    pub timeout: Duration,
    pub retries: u32,
    pub first_pause: Duration,
    pub longest_pause: Duration,
    /// The path of a URL is a credential, so only the host is logged.
    pub has_secret_paths: bool,
}

impl Net {
    pub fn new(timeout: Duration) -> Self {
        Net {
            timeout,
            retries: 3,
            first_pause: Duration::from_millis(200),
            longest_pause: Duration::from_secs(20),
            has_secret_paths: false,
        }
    }

    /// Repeats, with back-off, a request that does no harm if it arrives twice.
    pub fn retry<T>(&self, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        let mut pause = self.first_pause;
        for _ in 0..self.retries {
            match request() {
                Err(error) if error.downcast_ref().is_some_and(RequestError::is_transient) => {}
                result => return result,
            }
            let end = Instant::now() + pause.mul_f64(0.5 + fastrand::f64() / 2.0);
            while Instant::now() < end && !interrupt::has_given_up() {
                std::thread::sleep(interrupt::POLL);
            }
            pause = pause.saturating_mul(2).min(self.longest_pause);
        }
        request()
    }

    /// Sends a request once. Any status is an answer.
    pub fn exchange(&self, what: &'static str, request: RequestBuilder) -> Result<HttpAnswer> {
        let (client, request) = request.build_split();
        let mut request = request.map_err(|_| anyhow!("{what} failed: a URL or a header is not valid"))?;
        let url = request.url();
        let shown = if self.has_secret_paths { url.origin().ascii_serialization() } else { url.to_string() };
        let transfer = TimedTransfer::start(self.timeout);
        let logged = LoggedRequest::start(request.method().as_str(), &shown);
        if let Some(body) = request.body_mut().take_if(|body| body.as_bytes().is_some()) {
            *request.body_mut() = Some(Body::wrap(transfer.upload(block_on(body.collect())?.to_bytes())));
        }
        let answer = block_on(async {
            let response =
                transfer.wait(client.execute(request)).await?.map_err(reqwest::Error::without_url)?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(HttpAnswer { what, status, headers, body: transfer.download(Body::from(response)).await? })
        });
        logged.end(answer.as_ref().ok().map(|answer: &HttpAnswer| answer.status));
        answer.map_err(|error| RequestError::unanswered(what, error))
    }

    /// Sends a request once, and fails unless it succeeds.
    pub fn send(&self, what: &'static str, request: RequestBuilder) -> Result<HttpAnswer> {
        self.exchange(what, request)?.success()
    }
}

/// A server's whole answer to a request.
pub struct HttpAnswer {
    what: &'static str,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl HttpAnswer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json(&self) -> Result<serde_json::Value> {
        serde_json::from_slice(&self.body)
            .ok()
            .with_context(|| format!("{} failed: the answer is not JSON", self.what))
    }

    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) { Ok(self) } else { Err(self.error().into()) }
    }

    /// The answer as an error. Only a bare code is taken from it, since its prose may repeat the request.
    pub fn error(&self) -> RequestError {
        let json = self.json().unwrap_or_default();
        let in_body = [&json["error"]["errors"][0]["reason"], &json["error"]["code"], &json["error"]];
        let code = self.header("x-ms-error-code").or(in_body.into_iter().find_map(|code| code.as_str()));
        let is_bare =
            |code: &&str| code.len() < 60 && code.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        RequestError::new(self.what, Some(self.status), code.filter(is_bare).unwrap_or_default())
    }
}

/// A request as the debug log has it: without its headers, its body, its query or its user.
pub struct LoggedRequest(String, Instant);

impl LoggedRequest {
    pub fn start(method: &str, url: &str) -> Self {
        let request = format!("{method} {}", without_credentials(url));
        debug!("{request}");
        LoggedRequest(request, Instant::now())
    }

    pub fn end(self, status: Option<u16>) {
        let answer = status.map_or("no answer".into(), |status| format!("HTTP {status}"));
        debug!("{}: {answer} after {} ms", self.0, self.1.elapsed().as_millis());
    }
}
