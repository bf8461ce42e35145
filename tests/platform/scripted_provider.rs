//! This test program in the place of a provider.
//!
//! It gets no variable of ours, so it reads what to do from a file beside its package. How it treats an entry depends on
//! the entry's `name`.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use prost::Message;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use serde_json::{Value, json};

use crate::plugin::{self, Stored, dynamic, field, number, packed};

/// The variable by which this program knows that it is to be a provider.
pub const COOKIE: &str = "TF_PLUGIN_MAGIC_COOKIE";
/// The types that it has, all with one schema.
const TYPES: [&str; 7] = ["fake_a", "fake_b", "fake_c", "fake_d", "fake_e", "fake_f", "fake_new"];
/// The argument with which it starts itself as the server behind a launcher.
const LAUNCHED: &str = "launched";

/// Whether the whole process has stopped answering.
static IS_FROZEN: AtomicBool = AtomicBool::new(false);

#[derive(Message)]
struct Upgrade {
    #[prost(message, optional, tag = "3")]
    stored: Option<Stored>,
}

#[derive(Message)]
struct Move {
    #[prost(string, tag = "2")]
    from: String,
    #[prost(message, optional, tag = "4")]
    stored: Option<Stored>,
    #[prost(string, tag = "5")]
    to: String,
}

/// The folder with `script.json`, in which it also writes `calls` and locks `running`.
fn home() -> PathBuf {
    let program = PathBuf::from(env::args_os().next().unwrap());
    program.ancestors().find(|above| above.join("script.json").exists()).unwrap().into()
}

fn note(line: &str) {
    let mut log = fs::OpenOptions::new().create(true).append(true).open(home().join("calls")).unwrap();
    log.write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn schema(protocol: u64) -> Vec<u8> {
    let attribute = |name: &str, kind: Value| [field(1, name), field(2, kind.to_string())].concat();
    let text = |name| attribute(name, json!("string"));
    let rule = [text("host"), [text("blob"), number(7, 1)].concat()];
    let mut block = [
        text("id"),
        text("name"),
        attribute("size", json!("number")),
        attribute("tags", json!(["map", "string"])),
        attribute("any", json!("dynamic")),
    ]
    .map(|attribute| field(2, attribute))
    .concat();
    // Field 10 is a flag in version 5, and has the nested attributes in version 6.
    block.extend(if protocol == 5 {
        let rules =
            [field(1, "rules"), field(2, rule.map(|each| field(2, each)).concat()), number(3, 2)].concat();
        [field(2, [text("blob"), number(7, 1), number(10, 1)].concat()), field(3, rules)].concat()
    } else {
        let nested = [rule.map(|each| field(1, each)).concat(), number(3, 2)].concat();
        [
            field(2, [text("blob"), number(7, 1)].concat()),
            field(2, [field(1, "rules"), field(10, nested)].concat()),
        ]
        .concat()
    });
    let of_type =
        |name| field(2, [field(1, name), field(2, [number(1, 1), field(2, &block)].concat())].concat());
    [TYPES.map(of_type).concat(), field(6, number(3, 1))].concat()
}

fn error(summary: &str) -> Vec<u8> {
    field(2, [number(1, 1), field(2, summary)].concat())
}

fn object(attributes: &Value) -> Vec<u8> {
    field(1, dynamic(&packed(attributes)))
}

async fn upgrade(mut attributes: Value) -> Vec<u8> {
    let name = attributes["name"].as_str().unwrap_or_default().to_owned();
    attributes.as_object_mut().unwrap().remove("old");
    IS_FROZEN.fetch_or(name == "freeze", Ordering::Relaxed);
    match name.as_str() {
        _ if IS_FROZEN.load(Ordering::Relaxed) => std::future::pending().await,
        "crash" if is_launched() => {
            eprintln!();
            std::future::pending().await
        }
        "crash" => std::process::exit(2),
        "hang" => std::future::pending().await,
        "huge" => field(1, field(1, vec![0; 65 << 20])),
        "nonsense" => field(1, field(1, b"\xc1\xc1")),
        "misfit" => object(&json!({"size": ["a", "b"]})),
        "refuse" => error(&format!(
            "cannot parse {} near {:?}",
            attributes["blob"],
            &attributes["blob"].as_str().unwrap()[5..]
        )),
        "unconfigured" => error("the provider has not been configured"),
        "new-id" => object(&json!({"id": "new", "name": name})),
        _ if !attributes["size"].is_null() && !attributes["size"].is_number() => {
            error("a number is required")
        }
        _ => object(&attributes),
    }
}

/// The answer to a call. `None` for a method that it does not have.
async fn answer(protocol: u64, path: &str, message: &[u8]) -> Option<Vec<u8>> {
    let method = path.strip_prefix(&format!("/tfplugin{protocol}.Provider/"))?;
    let attributes = |stored: Option<Stored>| serde_json::from_slice::<Value>(&stored.unwrap().json).unwrap();
    note(method);
    Some(match (method, protocol) {
        ("GetSchema", 5) | ("GetProviderSchema", 6) => schema(protocol),
        ("UpgradeResourceState", _) => upgrade(attributes(Upgrade::decode(message).unwrap().stored)).await,
        ("MoveResourceState", _) => match Move::decode(message).unwrap() {
            Move { from, to, stored } if from == "fake_a" && to == "fake_new" => {
                let old = attributes(stored);
                if old["name"] == "stuck" {
                    return Some(error("this one has two parts"));
                }
                [object(&json!({"id": "moved", "name": old["blob"], "size": "7"})), field(3, "null")].concat()
            }
            _ => error("Move Resource State Not Supported"),
        },
        _ => return None,
    })
}

/// What takes only the client whose certificate we were given, and the certificate that we name to it.
fn tls(script: &Value) -> (tokio_rustls::TlsAcceptor, String) {
    let (mut clients, crypto) =
        (rustls::RootCertStore::empty(), Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    clients
        .add(CertificateDer::from_pem_slice(env::var("PLUGIN_CLIENT_CERT").unwrap().as_bytes()).unwrap())
        .unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), crypto).build().unwrap();
    let version = if script["protocol"] == 5 { &rustls::version::TLS12 } else { &rustls::version::TLS13 };
    let (acceptor, own) = plugin::tls(version, verifier.clone());
    let named = match script["start"].as_str() {
        Some("wrong-certificate") => plugin::tls(version, verifier).1,
        Some("no-tls") => String::new(),
        _ => own,
    };
    (acceptor, named)
}

fn is_launched() -> bool {
    env::args().any(|word| word == LAUNCHED)
}

/// Leaves the serving to a child, and ends when that writes to standard error. The connection then stays open.
fn launch() -> std::io::Result<()> {
    let mut server =
        Command::new(env::args_os().next().unwrap()).arg(LAUNCHED).stderr(Stdio::piped()).spawn()?;
    server.stderr.take().unwrap().read_exact(&mut [0])
}

pub fn run() -> ExitCode {
    let script: Value = serde_json::from_slice(&fs::read(home().join("script.json")).unwrap()).unwrap();
    let running = fs::File::create(home().join("running")).unwrap();
    running.lock_shared().unwrap();
    note(&format!("start {}", Vec::from_iter(env::vars().map(|(name, _)| name)).join(" ")));
    match script["start"].as_str() {
        Some("exit") => return ExitCode::FAILURE,
        Some("exit-once") if fs::File::create_new(home().join("exited")).is_ok() => return ExitCode::FAILURE,
        Some("launcher") if !is_launched() => {
            launch().unwrap();
            return ExitCode::FAILURE;
        }
        Some("chatter") => println!("hello"),
        Some("hang") => std::thread::sleep(std::time::Duration::from_secs(300)),
        _ => {}
    }
    let ((acceptor, certificate), protocol) = (tls(&script), script["protocol"].as_u64().unwrap());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (listener, address) = plugin::listen("plugin");
        println!("1|{protocol}|{address}|grpc|{certificate}");
        // As a real one, it goes on when its client has gone.
        loop {
            let answer =
                move |path: String, message: Vec<u8>| async move { answer(protocol, &path, &message).await };
            tokio::spawn(plugin::serve(listener.accept().await.unwrap().0, acceptor.clone(), answer));
        }
    })
}
