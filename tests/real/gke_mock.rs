//! One GKE cluster, for the google provider.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::server::{Response, Server};

pub struct Gke(Arc<Mutex<Value>>);

fn policy(sent: &Value) -> Value {
    let mut policy = sent["maintenancePolicy"].clone();
    policy["resourceVersion"] = "abcd1234".into();
    policy["window"]["dailyMaintenanceWindow"]["duration"] = "PT4H0M0S".into();
    policy
}

fn created(sent: &Value) -> Value {
    json!({
        "name": sent["name"], "location": "europe-west1-c", "zone": "europe-west1-c", "locations": ["europe-west1-c"],
        "status": "RUNNING", "endpoint": "192.0.2.10", "initialNodeCount": 1,
        "currentMasterVersion": "1.20.9-gke.701", "currentNodeVersion": "1.20.9-gke.701",
        "masterAuth": {"clusterCaCertificate": "ZHVtbXktY2E=", "clientKey": "ZHVtbXkta2V5"},
        "legacyAbac": {}, "shieldedNodes": {}, "addonsConfig": {},
        "networkConfig": {
            "network": "projects/demo/global/networks/default",
            "subnetwork": "projects/demo/regions/europe-west1/subnetworks/default",
        },
        "loggingService": "logging.googleapis.com/kubernetes", "monitoringService": "monitoring.googleapis.com/kubernetes",
        "clusterIpv4Cidr": "10.4.0.0/14", "servicesIpv4Cidr": "10.8.0.0/20", "labelFingerprint": "a9dc16a7",
        "maintenancePolicy": policy(sent),
    })
}

impl Gke {
    pub fn serve(sandbox: &mut Sandbox) -> Self {
        let cluster = Arc::new(Mutex::new(Value::Null));
        let shared = cluster.clone();
        let server = Server::start(move |request| {
            let (mut cluster, path) = (shared.lock().unwrap(), request.url.path());
            let sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            match path.rsplit('/').next().unwrap() {
                "clusters" => *cluster = created(&sent["cluster"]),
                "main:setMaintenancePolicy" => cluster["maintenancePolicy"] = policy(&sent),
                "main" if !cluster.is_null() => return Response::json(200, cluster.clone()),
                "op-1" => {}
                _ => return Response::json(404, json!({"error": {"code": 404, "message": path}})),
            }
            Response::json(200, json!({"name": "op-1", "status": "DONE"}))
        });
        server.stand_in_for_the_clouds(sandbox);
        sandbox.set("GOOGLE_PROJECT", "demo");
        sandbox.set("GOOGLE_OAUTH_ACCESS_TOKEN", "FAKE-token");
        Gke(cluster)
    }

    /// What `gcloud … --remove-maintenance-exclusion` does.
    pub fn remove_exclusion(&self, name: &str) {
        let exclusions = &mut self.0.lock().unwrap()["maintenancePolicy"]["window"]["maintenanceExclusions"];
        assert!(exclusions.as_object_mut().unwrap().remove(name).is_some(), "{name}");
    }
}
