//! A real Kubernetes API server with its etcd, and no nodes.

use serde_json::json;

use crate::servers::{Daemon, free_port};
use crate::support::{Sandbox, wait_until};
use crate::tools::installed;

const TOKEN: &str = "FAKE-kube-login";

pub struct Kubernetes {
    _api: Daemon,
    _etcd: Daemon,
}

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

fn etcd() -> Daemon {
    Daemon::start(|home, port| {
        let mut command = home.program(installed("etcd-3.4.16/bin/etcd"));
        command.args(["--listen-client-urls", &url(port), "--advertise-client-urls", &url(port)]);
        command.args(["--listen-peer-urls", &url(free_port()), "--unsafe-no-fsync"]);
        command
    })
}

impl Kubernetes {
    /// Starts this version, and signs the providers in to it.
    pub fn serve(version: &str, sandbox: &mut Sandbox) -> Self {
        let etcd = etcd();
        let api = Daemon::start(|home, port| {
            let key = rcgen::KeyPair::generate().unwrap();
            home.write("private.pem", key.serialize_pem());
            home.write("public.pem", key.public_key_pem());
            home.write("tokens.csv", format!("{TOKEN},admin,1,system:masters\n"));
            // The server refuses to advertise loopback. Without a reconciler, the address is not used.
            let flags = format!(
                "--etcd-servers {} --bind-address 127.0.0.1 --secure-port {port} --cert-dir certificates
                 --advertise-address 192.0.2.1 --endpoint-reconciler-type none --token-auth-file tokens.csv
                 --service-account-key-file public.pem --service-account-signing-key-file private.pem
                 --service-account-issuer test --service-cluster-ip-range 10.0.0.0/24",
                url(etcd.port)
            );
            let mut command =
                home.program(installed(&format!("kubernetes-server-{version}/bin/kube-apiserver")));
            command.args(flags.split_whitespace());
            command
        });
        let host = format!("https://127.0.0.1:{}", api.port);
        let client = reqwest::blocking::Client::builder()
            .danger_accept_invalid_certs(true)
            .no_proxy()
            .build()
            .unwrap();
        wait_until("the default namespace", || {
            let request = client.get(format!("{host}/api/v1/namespaces/default")).bearer_auth(TOKEN);
            request.send().is_ok_and(|answer| answer.status() == 200)
        });
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": host, "insecure-skip-tls-verify": true}}],
            "users": [{"name": "test", "user": {"token": TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        api.home.write("kubeconfig", config.to_string());
        sandbox.set("KUBE_CONFIG_PATH", api.home.path("kubeconfig").display());
        Kubernetes { _api: api, _etcd: etcd }
    }
}
