//! The provider `lab/standin`, which real Terraform can use. It has the faults of providers that cannot run in a test.
//!
//! Its version is the end of its file's name, as in `terraform-provider-standin_v2.0.0`. Its server is the JSON file that
//! `STANDIN_SERVER` names.

#[path = "../support/plugin.rs"]
mod plugin;

mod resources;
mod server;

use plugin::{Stored, dynamic, field, number, packed};
use prost::Message;
use resources::{KINDS, Kind, UNKNOWN};
use serde_json::Value;

/// A value in a request.
#[derive(Message)]
struct Dynamic {
    #[prost(bytes, tag = "1")]
    msgpack: Vec<u8>,
}

/// The request to plan or to apply, or to read. A read has its private data, which is empty, in the place of `wanted`.
#[derive(Message)]
struct Change {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(message, optional, tag = "2")]
    prior: Option<Dynamic>,
    #[prost(message, optional, tag = "3")]
    wanted: Option<Dynamic>,
}

/// The request to decode a stored entry.
#[derive(Message)]
struct Upgrade {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(message, optional, tag = "3")]
    stored: Option<Stored>,
}

/// The request to import.
#[derive(Message)]
struct Import {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    id: String,
}

fn unpacked(value: &rmpv::Value) -> Value {
    match value {
        rmpv::Value::Nil => Value::Null,
        rmpv::Value::Boolean(flag) => (*flag).into(),
        rmpv::Value::Integer(number) => number.as_i64().into(),
        rmpv::Value::Array(items) => items.iter().map(unpacked).collect(),
        rmpv::Value::String(text) => text.as_str().into(),
        rmpv::Value::Map(map) => {
            map.iter().map(|(key, item)| (key.as_str().unwrap(), unpacked(item))).collect()
        }
        rmpv::Value::Ext(..) => UNKNOWN.into(),
        other => panic!("no attribute has the type of {other}"),
    }
}

fn decoded(value: Option<Dynamic>) -> Value {
    unpacked(&rmpv::decode::read_value(&mut &value.unwrap().msgpack[..]).unwrap())
}

fn encoded(object: &Value) -> Vec<u8> {
    let attribute = |(name, value): (&String, &Value)| {
        (name.as_str().into(), if value == UNKNOWN { rmpv::Value::Ext(0, vec![0]) } else { packed(value) })
    };
    dynamic(
        &object
            .as_object()
            .map_or(rmpv::Value::Nil, |all| rmpv::Value::Map(all.iter().map(attribute).collect())),
    )
}

/// Each response has its diagnostics in a field of its own.
fn error(place: u8, summary: String) -> Vec<u8> {
    field(place, [number(1, 1), field(2, summary)].concat())
}

fn schema() -> Vec<u8> {
    let (required, optional, computed) = (number(4, 1), number(5, 1), number(6, 1));
    let of_kind = |kind: &Kind| {
        let attribute = |(name, of_type): (&str, Value)| {
            let flags = match name {
                "listener" => {
                    let port =
                        field(2, [field(1, "lb_port"), field(2, "\"number\""), required.clone()].concat());
                    // A list of at least one block.
                    return field(3, [field(1, name), field(2, port), number(3, 2), number(4, 1)].concat());
                }
                "id" => computed.clone(),
                "prevent_self_review" => [&optional[..], &computed].concat(),
                _ if name == kind.key => required.clone(),
                _ => optional.clone(),
            };
            field(2, [field(1, name), field(2, of_type.to_string()), flags].concat())
        };
        let block = Vec::from_iter(kind.attributes().flat_map(attribute));
        field(2, [field(1, kind.name), field(2, field(2, block))].concat())
    };
    [field(1, field(2, [])), KINDS.iter().flat_map(of_kind).collect()].concat()
}

fn answer(method: &str, message: &[u8]) -> Option<Vec<u8>> {
    let object = |found: Result<Value, String>| {
        found.map_or_else(|text| error(2, text), |own| field(1, encoded(&own)))
    };
    Some(match method {
        "GetProviderSchema" => schema(),
        "ValidateProviderConfig" | "ValidateResourceConfig" | "ConfigureProvider" | "StopProvider" => {
            Vec::new()
        }
        "UpgradeResourceState" => {
            let Upgrade { kind, stored } = Upgrade::decode(message).unwrap();
            object(Kind::named(&kind).upgrade(&serde_json::from_slice(&stored?.json).unwrap()))
        }
        "ReadResource" => {
            let Change { kind, prior, .. } = Change::decode(message).unwrap();
            object(Kind::named(&kind).read(&decoded(prior)))
        }
        "PlanResourceChange" => {
            let Change { kind, prior, wanted } = Change::decode(message).unwrap();
            let (planned, replacing) = Kind::named(&kind).plan(&decoded(prior), decoded(wanted));
            let paths = replacing.iter().flat_map(|name| field(2, field(1, field(1, name))));
            [field(1, encoded(&planned)), paths.collect()].concat()
        }
        "ApplyResourceChange" => {
            let Change { kind, prior, wanted } = Change::decode(message).unwrap();
            let (stored, failure) = Kind::named(&kind).apply(&decoded(prior), decoded(wanted));
            [field(1, encoded(&stored)), failure.map(|text| error(3, text)).unwrap_or_default()].concat()
        }
        "ImportResourceState" => {
            let Import { kind, id } = Import::decode(message).unwrap();
            match Kind::named(&kind).import(&id) {
                Ok(found) => field(1, [field(1, kind), field(2, encoded(&found))].concat()),
                Err(text) => error(2, text),
            }
        }
        _ => return None,
    })
}

fn main() {
    // Terraform's client certificate is that of an authority, which rustls does not take from a client.
    let (acceptor, certificate) =
        plugin::tls(&rustls::version::TLS13, rustls::server::WebPkiClientVerifier::no_client_auth());
    let answer = |path: String, message: Vec<u8>| async move {
        let method = path.strip_prefix("/tfplugin6.Provider/")?.to_owned();
        tokio::task::spawn_blocking(move || answer(&method, &message)).await.ok()?
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let name = format!("plugin{}", std::process::id());
        let (listener, address) = plugin::listen(&name);
        println!("1|6|{address}|grpc|{certificate}");
        let stream = listener.accept().await.unwrap().0;
        // Now, so that a crash leaves no file behind.
        _ = std::fs::remove_file(std::env::temp_dir().join(name));
        plugin::serve(stream, acceptor, answer).await;
        // A read that hangs must not keep the process alive once its client has gone.
        std::process::exit(0)
    })
}
