//! Real servers, each on a port of its own, and stopped when it is dropped.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region};
use base64::Engine;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use crate::support::server::{Request, Response};
use crate::support::{Ran, Sandbox, wait_until};
use crate::tools::installed;

pub const AWS_KEY: [&str; 2] = ["test-access-key", "test-secret-key"];
/// 32 bytes in base64, for every key that is needed.
pub const KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

/// In a form that Terraform takes for an AWS key id.
pub const KMS_KEY: &str = "11111111-2222-4333-8444-555555555555";

pub struct Daemon {
    pub port: u16,
    child: Child,
    pub home: Sandbox,
}

pub fn free_port() -> u16 {
    // Below the range from which the system hands out ports, so that no connection takes it meanwhile.
    static NEXT: std::sync::atomic::AtomicU16 = std::sync::atomic::AtomicU16::new(20_000);
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, std::sync::atomic::Ordering::SeqCst));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Daemon {
    pub fn start(make: impl FnOnce(&Sandbox, u16) -> Command) -> Self {
        let (home, port) = (Sandbox::new(), free_port());
        let log = std::fs::File::create(home.path("log")).unwrap();
        let child = make(&home, port).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        let mut daemon = Daemon { port, child, home };
        wait_until("a server", || {
            assert!(daemon.child.try_wait().unwrap().is_none(), "{}", daemon.home.read("log"));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        daemon
    }

    /// With the bucket `states`, and [`KMS_KEY`].
    pub fn minio() -> Self {
        let daemon = Daemon::start(|home, port| {
            let mut command = home.program(installed("minio-2025.01.20/bin/minio"));
            command.args(["server", "data", "--address", &format!("127.0.0.1:{port}")]);
            command.envs([
                ("MINIO_ROOT_USER", AWS_KEY[0]),
                ("MINIO_ROOT_PASSWORD", AWS_KEY[1]),
                ("MINIO_UPDATE", "off"),
                ("MINIO_BROWSER", "off"),
            ]);
            command.env("MINIO_KMS_SECRET_KEY", format!("{KMS_KEY}:{KEY}")).env("MINIO_CI_CD", "on");
            command
        });
        wait_until("the bucket", || block_on(daemon.s3().create_bucket().bucket("states").send()).is_ok());
        daemon
    }

    pub fn s3(&self) -> aws_sdk_s3::Client {
        let config = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"));
        let config =
            config.credentials_provider(Credentials::new(AWS_KEY[0], AWS_KEY[1], None, None, "test"));
        aws_sdk_s3::Client::from_conf(
            config.endpoint_url(format!("http://127.0.0.1:{}", self.port)).force_path_style(true).build(),
        )
    }

    pub fn moto() -> Self {
        Daemon::start(|home, port| {
            let mut command = home.program(installed("moto-5.1.22/bin/moto_server"));
            command.args(["-H", "127.0.0.1", "-p", &port.to_string()]);
            command
        })
    }

    /// With the database `demo`.
    pub fn rds() -> Self {
        let daemon = Daemon::moto();
        let scope = "AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/rds/aws4_request, SignedHeaders=host, Signature=0";
        let headers = [("authorization", scope), ("content-type", "application/x-www-form-urlencoded")];
        let database = "Action=CreateDBInstance&Version=2014-10-31&DBInstanceIdentifier=demo&Engine=postgres\
                        &DBInstanceClass=db.t3.micro&AllocatedStorage=20&MasterUsername=demo&MasterUserPassword=FAKE-password-1";
        assert_eq!(daemon.send("POST", "/", &headers, database).status, 200);
        daemon
    }

    /// With the table `locks`.
    pub fn dynamodb() -> Self {
        let daemon = Daemon::moto();
        let table = json!({
            "TableName": "locks", "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
            "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}],
        });
        let scope = "AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0";
        let headers = [
            ("x-amz-target", "DynamoDB_20120810.CreateTable"),
            ("authorization", scope),
            ("content-type", "application/x-amz-json-1.0"),
        ];
        assert_eq!(daemon.send("POST", "/", &headers, &table.to_string()).status, 200);
        daemon
    }

    /// With the account `lab` and its container `states`.
    pub fn azurite() -> Self {
        let daemon = Daemon::start(|home, port| {
            let mut command = home.program(installed("node-20.20.2/bin/node"));
            command.arg(installed("node-20.20.2/azurite-3.35.0/node_modules/azurite/dist/src/blob/main.js"));
            command.args([
                "--silent",
                "--inMemoryPersistence",
                "--disableTelemetry",
                "--skipApiVersionCheck",
                "--blobHost",
                "127.0.0.1",
            ]);
            command.args(["--blobPort", &port.to_string()]).env("AZURITE_ACCOUNTS", format!("lab:{KEY}"));
            command
        });
        assert_eq!(daemon.azure("PUT", "?restype=container", &[], "").status, 201);
        daemon
    }

    /// A request below the container, signed by a SAS, which shares no code with the product's signing.
    pub fn azure(&self, method: &str, target: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let separator = if target.contains('?') { '&' } else { '?' };
        self.send(method, &format!("/lab/states{target}{separator}{}", account_sas()), headers, body)
    }

    pub fn send(&self, method: &str, target: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Request {
            method: method.into(),
            url: format!("http://here{target}").parse().unwrap(),
            headers,
            body: body.into(),
        }
        .forward(self.port)
    }

    /// PostgreSQL refuses to run as root, which everyone is in the tests' namespace.
    pub fn postgresql() -> Self {
        let as_user = |home: &Sandbox, program: &str| {
            let mut command = home.program("unshare");
            command
                .args(["--user", "--map-user=65534", "--map-group=65534"])
                .arg(installed("postgresql-18.4/bin").join(program));
            command
        };
        let daemon = Daemon::start(|home, port| {
            Ran::of(as_user(home, "initdb").args(["-D", "data", "-U", "test", "-A", "trust", "--no-sync"]))
                .ok();
            let mut command = as_user(home, "postgres");
            command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-F", "-p", &port.to_string()]);
            command
        });
        wait_until("the database", || Ran::of(daemon.psql().args(["-c", "select 1"])).code == Some(0));
        daemon
    }

    pub fn connection(&self) -> String {
        format!("postgres://test:hunter2-pg@127.0.0.1:{}/postgres?sslmode=disable", self.port)
    }

    pub fn psql(&self) -> Command {
        let mut command = self.home.program(installed("postgresql-18.4/bin/psql"));
        command.args(["-Atq", &self.connection()]);
        command
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn sign_in_to_s3(sandbox: &mut Sandbox, port: u16) {
    sign_in_to_aws(sandbox, "AWS_ENDPOINT_URL_S3", port);
}

/// `endpoint` is the variable that takes the server's URL.
pub fn sign_in_to_aws(sandbox: &mut Sandbox, endpoint: &str, port: u16) {
    sandbox.set(endpoint, format!("http://127.0.0.1:{port}"));
    for (name, value) in [
        ("AWS_ACCESS_KEY_ID", AWS_KEY[0]),
        ("AWS_SECRET_ACCESS_KEY", AWS_KEY[1]),
        ("AWS_REGION", "us-east-1"),
    ] {
        sandbox.set(name, value);
    }
}

pub fn account_sas() -> String {
    let base64 = base64::engine::general_purpose::STANDARD;
    let signed = "lab\nrwdlact\nb\nsco\n\n2999-01-01T00:00:00Z\n\n\n2019-12-12\n";
    let mac =
        Hmac::<sha2::Sha256>::new_from_slice(&base64.decode(KEY).unwrap()).unwrap().chain_update(signed);
    let signature = base64
        .encode(mac.finalize().into_bytes())
        .replace('+', "%2B")
        .replace('=', "%3D")
        .replace('/', "%2F");
    format!("sv=2019-12-12&ss=b&srt=sco&sp=rwdlact&se=2999-01-01T00%3A00%3A00Z&sig={signature}")
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(future)
}
