//! Calls of gRPC, each with one request and one answer.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use h2::client::SendRequest;
use prost::Message;
use tokio_rustls::TlsConnector;

use super::answers::unframed;
use super::tls::HOST;
use crate::base::Limit;
use crate::sys::{block_on, connect_local};

/// How many bytes a provider may send before it waits for us.
const WINDOW: u32 = 4 << 20;
/// The status of gRPC for a method that the server lacks.
const UNIMPLEMENTED: &str = "12";
/// How often a wait looks whether the provider still runs.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Why a call has no answer.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the provider crashed")]
    Crash,
    #[error("the provider did not answer within {}; see --timeout", humantime::format_duration(*.0))]
    Silence(Duration),
    #[error("the provider does not have this call")]
    Unimplemented,
    /// The server's own message is left out, since it may quote a secret.
    #[error("the call failed in the provider, with the gRPC status {0}")]
    Status(u32),
    #[error("the provider's answer is unusable: {0:#}")]
    Nonsense(anyhow::Error),
}

impl CallError {
    /// Whether the process is lost, so that other calls to it may have failed too.
    pub fn is_of_process(&self) -> bool {
        matches!(self, CallError::Crash | CallError::Silence(_))
    }
}

impl From<h2::Error> for CallError {
    fn from(_: h2::Error) -> Self {
        CallError::Crash
    }
}

/// How long to wait for a provider.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub limit: Duration,
    /// Whether its process has ended. The connection does not always show that, since a child may keep it open.
    pub has_ended: &'a dyn Fn() -> bool,
}

impl Wait<'_> {
    /// The result of `work`, unless the provider ends or the time runs out first.
    fn run<T>(self, work: impl Future<Output = T>) -> Result<T, CallError> {
        let (start, mut work) = (Instant::now(), pin!(work));
        block_on(async {
            loop {
                match tokio::time::timeout(LOOK_EVERY.min(self.limit), &mut work).await {
                    Ok(result) => return Ok(result),
                    Err(_) if (self.has_ended)() => return Err(CallError::Crash),
                    Err(_) if start.elapsed() >= self.limit => return Err(CallError::Silence(self.limit)),
                    Err(_) => {}
                }
            }
        })
    }
}

/// A connection to a provider.
pub struct Channel(SendRequest<Bytes>);

impl Channel {
    pub fn open(network: &str, address: &str, tls: &TlsConnector, wait: Wait) -> Result<Self> {
        wait.run(async {
            let stream = connect_local(network, address).await.context("it cannot be reached")?;
            let stream = tls.connect(HOST.try_into()?, stream).await;
            let stream = stream.context("it does not prove that it has the certificate which it named")?;
            let mut builder = h2::client::Builder::new();
            builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
            let (sender, connection) = builder.handshake(stream).await.context("it does not speak HTTP/2")?;
            tokio::spawn(connection);
            Ok(Channel(sender))
        })?
    }

    pub fn call<A: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
        wait: Wait,
    ) -> Result<A, CallError> {
        unframed(wait.run(self.exchange(method, request.encode_to_vec()))??).map_err(CallError::Nonsense)
    }

    async fn exchange(&self, method: &str, message: Vec<u8>) -> Result<Bytes, CallError> {
        let head = http::Request::post(format!("https://{HOST}/{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())
            .map_err(|error| CallError::Nonsense(error.into()))?;
        let (answer, mut sending) = self.0.clone().ready().await?.send_request(head, false)?;
        let length = u32::try_from(message.len()).unwrap_or(u32::MAX).to_be_bytes();
        // A server that lacks the method may have closed the stream already, and its answer says so.
        _ = sending.send_data([&[0][..], &length, &message].concat().into(), true);
        let (head, mut receiving) = answer.await?.into_parts();
        let (mut body, mut status) = (Vec::new(), head.headers.get("grpc-status").cloned());
        if status.is_none() {
            while let Some(piece) = receiving.data().await.transpose()? {
                Limit::ANSWER.reserve(&mut body, piece.len() as u64).map_err(CallError::Nonsense)?;
                body.extend_from_slice(&piece);
                receiving.flow_control().release_capacity(piece.len())?;
            }
            status = receiving.trailers().await?.and_then(|trailers| trailers.get("grpc-status").cloned());
        }
        match status.as_ref().and_then(|status| status.to_str().ok()) {
            Some("0") => Ok(body.into()),
            Some(UNIMPLEMENTED) => Err(CallError::Unimplemented),
            other => {
                Err(other.and_then(|code| code.parse().ok()).map_or(CallError::Crash, CallError::Status))
            }
        }
    }
}
