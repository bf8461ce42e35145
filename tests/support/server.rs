//! A web server on loopback that can fail, lose or hold up any request.
//!
//! It is also an HTTPS proxy that answers by itself, so a client can be left with its real host names.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};

use super::Sandbox;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: reqwest::Url,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(known, _)| known == name).map(|(_, value)| value.into_owned())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Passes it on, as it is, to another server on loopback.
    pub fn forward(&self, port: u16) -> Response {
        static CLIENT: LazyLock<reqwest::blocking::Client> = LazyLock::new(|| {
            reqwest::blocking::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap()
        });
        let url = format!(
            "http://127.0.0.1:{port}{}{}",
            self.url.path(),
            self.url.query().map(|q| format!("?{q}")).unwrap_or_default()
        );
        let request = CLIENT.request(self.method.parse().unwrap(), url).body(self.body.clone());
        let is_hop = |name: &str| ["transfer-encoding", "expect", "connection"].contains(&name);
        let answer = self
            .headers
            .iter()
            .filter(|(name, _)| !is_hop(name))
            .fold(request, |request, (k, v)| request.header(k, v))
            .send()
            .unwrap();
        let headers = answer.headers().iter().filter(|(name, _)| !is_hop(name.as_str()));
        let headers =
            headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned())).collect();
        Response { status: answer.status().as_u16(), headers, body: answer.bytes().unwrap().into() }
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Response { status, headers: Vec::new(), body: body.into() }
    }

    pub fn json(status: u16, body: serde_json::Value) -> Self {
        Response::new(status, body.to_string()).with("content-type", "application/json")
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Pass,
    Refuse(u16),
    /// The connection breaks before the request has any effect.
    LoseRequest,
    /// It takes effect, and the connection breaks before the answer.
    LoseAnswer,
    /// It takes effect, and the answer has this status all the same.
    Misreport(u16),
    /// A gateway sends it twice, and passes on the second answer.
    Twice,
    /// The answer's body comes in pieces of this size, ten each second.
    Drip(usize),
    /// The answer's body has no length and no end.
    Flood,
}

type Hook = Arc<dyn Fn(&Request) -> Fate + Send + Sync>;

pub struct Server {
    pub port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    hook: Mutex<Hook>,
    log: Mutex<Vec<Request>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            handler: Box::new(handler),
            hook: Mutex::new(Arc::new(|_| Fate::Pass)),
            log: Mutex::default(),
        });
        let server = Server { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || shared.connection(stream));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Decides the fate of each request from now on. The hook may block.
    pub fn intercept(&self, hook: impl Fn(&Request) -> Fate + Send + Sync + 'static) {
        *self.shared.hook.lock().unwrap() = Arc::new(hook);
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.log.lock().unwrap())
    }

    /// Sends every HTTPS request of the sandbox's programs here.
    pub fn stand_in_for_the_clouds(&self, sandbox: &mut Sandbox) {
        sandbox.write(".ca.pem", &TLS.0);
        sandbox.set("SSL_CERT_FILE", sandbox.path(".ca.pem").display());
        sandbox.set("HTTPS_PROXY", self.url());
    }
}

/// A certificate authority in PEM, and a server that it vouches for.
static TLS: LazyLock<(String, Arc<rustls::ServerConfig>)> = LazyLock::new(|| {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
    let names = "*.blob.core.windows.net login.microsoftonline.com management.azure.com *.googleapis.com *.example.test
        graph.windows.net graph.microsoft.com
        *.eu-west-1.amazonaws.com *.s3.eu-west-1.amazonaws.com portal.sso.eu-west-1.amazonaws.com";
    let (names, key) = (
        names.split_whitespace().map(str::to_owned).collect::<Vec<_>>(),
        rcgen::KeyPair::generate().unwrap(),
    );
    let certificate = rcgen::CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
    let config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    (
        authority.pem(),
        Arc::new(
            config
                .with_single_cert(vec![certificate.into()], key.serialize_der().try_into().unwrap())
                .unwrap(),
        ),
    )
});

impl Shared {
    fn connection(&self, mut stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let request = read_request(&mut stream)?;
        if request.method != "CONNECT" {
            return self.answer(request, &mut stream);
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
        let mut stream =
            rustls::StreamOwned::new(rustls::ServerConnection::new(TLS.1.clone()).unwrap(), stream);
        self.answer(read_request(&mut stream)?, &mut stream)?;
        stream.conn.send_close_notify();
        stream.flush().ok()
    }

    fn answer(&self, request: Request, stream: &mut impl Write) -> Option<()> {
        self.log.lock().unwrap().push(request.clone());
        let hook = self.hook.lock().unwrap().clone();
        let fate = hook(&request);
        let mut response = match fate {
            Fate::Pass | Fate::Drip(_) => (self.handler)(&request),
            Fate::Refuse(status) => Response::new(status, ""),
            Fate::Misreport(status) => {
                (self.handler)(&request);
                Response::new(status, "").with("location", request.url.path())
            }
            Fate::Twice => {
                (self.handler)(&request);
                (self.handler)(&request)
            }
            Fate::Flood => {
                stream.write_all(b"HTTP/1.1 200 X\r\nconnection: close\r\n\r\n").ok()?;
                // More than any limit of ours.
                return (0..2048).try_for_each(|_| stream.write_all(&[b' '; 1 << 20]).ok());
            }
            Fate::LoseRequest => return None,
            Fate::LoseAnswer => {
                (self.handler)(&request);
                return None;
            }
        };
        if !response.headers.iter().any(|(name, _)| name == "content-length") {
            response.headers.push(("content-length".into(), response.body.len().to_string()));
        }
        let headers: String =
            response.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} X\r\nconnection: close\r\n{headers}\r\n", response.status);
        let Fate::Drip(size) = fate else {
            return stream.write_all(&[head.as_bytes(), &response.body].concat()).ok();
        };
        [head.as_bytes()].into_iter().chain(response.body.chunks(size)).try_for_each(|piece| {
            stream.write_all(piece).and_then(|()| stream.flush()).ok()?;
            std::thread::sleep(std::time::Duration::from_millis(100));
            Some(())
        })
    }
}

fn read_request(stream: &mut (impl Read + Write)) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let line = |reader: &mut dyn BufRead| {
        let mut line = String::new();
        reader.read_line(&mut line).ok().filter(|length| *length > 0).map(|_| line.trim_end().to_owned())
    };
    let first = line(&mut reader)?;
    let mut words = first.split(' ');
    let (method, target) = (words.next()?.to_owned(), words.next()?);
    let lines = std::iter::from_fn(|| line(&mut reader).filter(|line| !line.is_empty()));
    let headers: Vec<_> = lines
        .filter_map(|line| line.split_once(':').map(|(k, v)| (k.to_lowercase(), v.trim().to_owned())))
        .collect();
    let mut request = Request { method, url: "http://unknown".parse().ok()?, headers, body: Vec::new() };
    if request.method != "CONNECT" {
        request.url = format!("http://{}{target}", request.header("host")?).parse().ok()?;
    }
    if request.header("expect").is_some() {
        reader.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n").ok()?;
    }
    if request.header("transfer-encoding").is_some() {
        while let length @ 1.. = u64::from_str_radix(&line(&mut reader)?, 16).ok()? {
            reader.by_ref().take(length).read_to_end(&mut request.body).ok()?;
            line(&mut reader)?;
        }
        line(&mut reader)?;
    } else {
        request
            .body
            .resize(request.header("content-length").map_or(Some(0), |length| length.parse().ok())?, 0);
        reader.read_exact(&mut request.body).ok()?;
    }
    Some(request)
}
