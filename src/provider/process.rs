//! Starting a provider's program, and the only calls that we make to it.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use log::debug;
use prost::Message;

use super::channel::{CallError, Channel, Wait};
use super::tls::ClientCertificate;
use crate::sys::Tethered;

/// The value by which a provider knows that it was not started by hand.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const LONGEST_LINE: u64 = 64 << 10;

/// Every call that we make. None configures a provider, or has it reach a real object.
#[derive(Clone, Copy)]
pub enum Method {
    Schema,
    IdentitySchemas,
    UpgradeState,
    UpgradeIdentity,
    MoveState,
}

/// The line that a provider prints when it is ready.
pub struct Handshake {
    protocol: u8,
    network: String,
    address: String,
    certificate: Vec<u8>,
}

impl Handshake {
    pub fn parse(line: &str) -> Result<Self> {
        let ["1", protocol, network, address, ref rest @ ..] = Vec::from_iter(line.trim().split('|'))[..]
        else {
            bail!("what it prints is not the handshake of a provider")
        };
        let (protocol @ ("5" | "6"), ["grpc", rest @ ..]) = (protocol, rest) else {
            bail!("it speaks neither version 5 nor version 6 of the protocol")
        };
        let certificate = rest.first().and_then(|text| STANDARD_NO_PAD.decode(text).ok()).unwrap_or_default();
        ensure!(!certificate.is_empty(), "it offers no TLS, so anyone on this machine could talk to it");
        Ok(Handshake {
            protocol: protocol.parse()?,
            network: network.into(),
            address: address.into(),
            certificate,
        })
    }
}

/// A provider that is running. It is killed when this is dropped, since it has nothing to finish.
pub struct ProviderProcess {
    channel: Channel,
    protocol: u8,
    process: Mutex<Tethered>,
}

fn has_ended(process: &Mutex<Tethered>) -> bool {
    matches!(process.lock().unwrap_or_else(PoisonError::into_inner).child.try_wait(), Ok(Some(_)))
}

impl ProviderProcess {
    pub fn start(program: &Path, limit: Duration) -> Result<Self> {
        debug!("starting {}", program.display());
        let certificate = ClientCertificate::new()?;
        let mut command = Command::new(std::path::absolute(program)?);
        command.env_clear().env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
        command.env("PLUGIN_CLIENT_CERT", certificate.pem());
        // Its log may quote any value of an entry.
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Tethered::spawn(&mut command)?;
        let mut output = BufReader::new(process.child.stdout.take().context("it has no standard output")?);
        let (sender, first_line) = mpsc::channel();
        std::thread::spawn(move || {
            let mut line = Vec::new();
            _ = output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
            _ = sender.send(line);
            // A full pipe would block the provider.
            _ = std::io::copy(&mut output, &mut std::io::sink());
        });
        let line = match first_line.recv_timeout(limit) {
            Err(RecvTimeoutError::Timeout) => bail!(CallError::Silence(limit)),
            line => line.unwrap_or_default(),
        };
        ensure!(!line.is_empty(), "it ends before its handshake");
        let Handshake { protocol, network, address, certificate: its } =
            Handshake::parse(&String::from_utf8_lossy(&line))?;
        let process = Mutex::new(process);
        let wait = Wait { limit, has_ended: &|| has_ended(&process) };
        let channel = Channel::open(&network, &address, &certificate.connector(its)?, wait)?;
        Ok(ProviderProcess { channel, protocol, process })
    }

    pub fn call<A: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
        limit: Duration,
    ) -> Result<A, CallError> {
        let name = match method {
            Method::Schema if self.protocol == 5 => "GetSchema",
            Method::Schema => "GetProviderSchema",
            Method::IdentitySchemas => "GetResourceIdentitySchemas",
            Method::UpgradeState => "UpgradeResourceState",
            Method::UpgradeIdentity => "UpgradeResourceIdentity",
            Method::MoveState => "MoveResourceState",
        };
        let wait = Wait { limit, has_ended: &|| has_ended(&self.process) };
        self.channel.call(&format!("tfplugin{}.Provider/{name}", self.protocol), request, wait)
    }
}
