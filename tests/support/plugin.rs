//! The server's side of the provider protocol. It has its own encoder, so that it shares no mistake with the client.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bytes::Bytes;
use prost::Message;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::danger::ClientCertVerifier;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

/// The attributes in a request.
#[derive(Message)]
pub struct Stored {
    #[prost(bytes, tag = "1")]
    pub json: Vec<u8>,
}

pub fn field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoded = vec![number << 3 | 2];
    prost::encode_length_delimiter(content.as_ref().len(), &mut encoded).unwrap();
    [&encoded, content.as_ref()].concat()
}

pub fn number(number: u8, value: u8) -> Vec<u8> {
    vec![number << 3, value]
}

pub fn packed(value: &Value) -> rmpv::Value {
    match value {
        Value::Null => rmpv::Value::Nil,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(packed).collect(),
        Value::Object(map) => {
            rmpv::Value::Map(map.iter().map(|(key, item)| (key.as_str().into(), packed(item))).collect())
        }
    }
}

/// The message that carries a value.
pub fn dynamic(value: &rmpv::Value) -> Vec<u8> {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, value).unwrap();
    field(1, msgpack)
}

/// Serves one connection. `answer` gets the path and the message of a call, and gives `None` for an unknown method.
pub async fn serve<F: Future<Output = Option<Vec<u8>>> + Send>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    tls: tokio_rustls::TlsAcceptor,
    answer: impl Fn(String, Vec<u8>) -> F + Copy + Send + 'static,
) -> Option<()> {
    let mut connection = h2::server::handshake(tls.accept(stream).await.ok()?).await.ok()?;
    loop {
        let (request, mut respond) = connection.accept().await?.ok()?;
        tokio::spawn(async move {
            let ((head, mut receiving), mut body) = (request.into_parts(), Vec::new());
            while let Some(piece) = receiving.data().await {
                let piece = piece.ok()?;
                receiving.flow_control().release_capacity(piece.len()).ok()?;
                body.extend_from_slice(&piece);
            }
            let response = http::Response::builder().header("content-type", "application/grpc");
            let Some(message) = answer(head.uri.path().into(), body.get(5..)?.into()).await else {
                return respond
                    .send_response(response.header("grpc-status", "12").body(()).ok()?, true)
                    .map(drop)
                    .ok();
            };
            let mut sending = respond.send_response(response.body(()).ok()?, false).ok()?;
            sending
                .send_data(
                    Bytes::from([&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()),
                    false,
                )
                .ok()?;
            sending.send_trailers(http::HeaderMap::from_iter([("grpc-status".parse().ok()?, 0.into())])).ok()
        });
    }
}

/// A server with a new certificate, and that certificate as the handshake line has it.
pub fn tls(
    version: &'static rustls::SupportedProtocolVersion,
    clients: Arc<dyn ClientCertVerifier>,
) -> (tokio_rustls::TlsAcceptor, String) {
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der()).into();
    let mut config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![own.cert.der().clone()], key)
            .unwrap();
    // Terraform's gRPC client insists on it.
    config.alpn_protocols = vec![b"h2".into()];
    (Arc::new(config).into(), STANDARD_NO_PAD.encode(own.cert.der()))
}

/// A listener, and its address as the handshake line has it.
#[cfg(unix)]
pub fn listen(name: &str) -> (tokio::net::UnixListener, String) {
    let path = std::env::temp_dir().join(name);
    (tokio::net::UnixListener::bind(&path).unwrap(), format!("unix|{}", path.display()))
}

#[cfg(windows)]
pub fn listen(_name: &str) -> (tokio::net::TcpListener, String) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = format!("tcp|{}", listener.local_addr().unwrap());
    (tokio::net::TcpListener::from_std(listener).unwrap(), address)
}
