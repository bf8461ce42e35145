//! Azure's sign-in, and as much of AKS and Front Door as the azurerm provider needs. Other objects are stored as they are sent.
//!
//! The refusal of a past start date follows the error text in public reports. What the provider sends is the evidence.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::server::{Request, Response, Server};

const GUID: &str = "00000000-0000-0000-0000-000000000001";
pub const CLUSTER_ID: &str = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo-rg\
                              /providers/Microsoft.ContainerService/managedClusters/demo";
const KUBECONFIG: &str = "apiVersion: v1
kind: Config
current-context: demo
clusters:
- {name: demo, cluster: {server: 'https://demo.example.invalid:443', certificate-authority-data: RkFLRS1DQQ==}}
contexts:
- {name: demo, context: {cluster: demo, user: clusterUser_demo}}
users:
- {name: clusterUser_demo, user: {client-certificate-data: RkFLRS1DRVJU, client-key-data: RkFLRS1LRVk=, token: FAKE-kube-token}}
";

pub struct Cloud {
    pub today: &'static str,
    /// What a Spot pool without settings is said to have.
    pub spot_upgrade_settings: Value,
    /// By id in lower case.
    pub resources: BTreeMap<String, Value>,
}

pub struct Azure {
    pub server: Server,
    cloud: Arc<Mutex<Cloud>>,
}

impl Azure {
    pub fn serve(sandbox: &mut Sandbox) -> Self {
        let cloud =
            Cloud { today: "2023-07-14", spot_upgrade_settings: json!({}), resources: BTreeMap::new() };
        let cloud = Arc::new(Mutex::new(cloud));
        let shared = cloud.clone();
        let server = Server::start(move |request| {
            let (status, body) = shared.lock().unwrap().answer(request);
            Response::json(status, body).with("retry-after", 1)
        });
        server.stand_in_for_the_clouds(sandbox);
        for name in ["SUBSCRIPTION_ID", "TENANT_ID", "CLIENT_ID"] {
            sandbox.set(&format!("ARM_{name}"), GUID);
        }
        for name in ["USE_MSI", "USE_CLI", "PROVIDER_ENHANCED_VALIDATION"] {
            sandbox.set(&format!("ARM_{name}"), false);
        }
        sandbox.set("ARM_CLIENT_SECRET", "FAKE-login");
        sandbox.set("ARM_SKIP_PROVIDER_REGISTRATION", true);
        Azure { server, cloud }
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock().unwrap()
    }
}

fn with_defaults(value: &mut Value, defaults: Value) {
    for (name, default) in defaults.as_object().unwrap() {
        if [Value::Null, json!(""), json!(0)].contains(&value[name]) {
            value[name] = default.clone();
        }
    }
}

fn token(is_v2: bool) -> Value {
    let expiry = 4_000_000_000u64;
    let claims = json!({"oid": GUID, "tid": GUID, "appid": GUID, "exp": expiry});
    let [head, body] = [json!({"alg": "none"}), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    let number = |number: u64| if is_v2 { json!(number) } else { json!(number.to_string()) };
    json!({
        "access_token": format!("{head}.{body}.x"), "token_type": "Bearer",
        "expires_in": number(3600), "expires_on": number(expiry), "not_before": number(0),
    })
}

impl Cloud {
    fn answer(&mut self, request: &Request) -> (u16, Value) {
        let path = format!("/{}", request.url.path().trim_start_matches('/'));
        let (key, kubeconfig) = (path.to_lowercase(), STANDARD.encode(KUBECONFIG));
        let body = match key.rsplit('/').next().unwrap() {
            "token" => token(key.contains("/v2.0/")),
            "serviceprincipals" => {
                json!({"value": [{"objectId": GUID, "id": GUID, "objectType": "ServicePrincipal"}]})
            }
            "providers" => json!({"value": []}),
            "listsecrets" => json!({"properties": {"apiKey": "FAKE-site-key"}}),
            "listappsettings" => json!({"properties": {}}),
            _ if key.contains("/basicauth") => {
                json!({"properties": {"secretState": "None", "applicableEnvironmentsMode": "SpecifiedEnvironments"}})
            }
            "listcredential" => json!({"properties": {"kubeConfig": kubeconfig}}),
            last if last.ends_with("credential") => {
                json!({"kubeconfigs": [{"name": "clusterUser", "value": kubeconfig}]})
            }
            _ if request.method == "PUT" => {
                return self.put(&path, serde_json::from_slice(&request.body).unwrap());
            }
            _ if request.method == "GET" && self.resources.contains_key(&key) => self.view(&key),
            _ => return (404, json!({"error": {"code": "NotFound", "message": path}})),
        };
        (200, body)
    }

    fn put(&mut self, path: &str, mut resource: Value) -> (u16, Value) {
        // The spelling that Azure gave to a Front Door which had not been edited in the portal.
        let (key, path) = (path.to_lowercase(), &*path.replace("/frontDoors/", "/frontdoors/"));
        let properties = &mut resource["properties"];
        match key.rsplit('/').nth(1).unwrap() {
            "managedclusters" => {
                for pool in properties["agentPoolProfiles"].take().as_array().unwrap() {
                    self.put(
                        &format!("{path}/agentPools/{}", pool["name"].as_str().unwrap()),
                        json!({"properties": pool}),
                    );
                }
                // Azure never returns the secret.
                properties["servicePrincipalProfile"] =
                    json!({"clientId": properties["servicePrincipalProfile"]["clientId"]});
                let network = json!({
                    "networkPlugin": "kubenet", "podCidr": "10.244.0.0/16", "serviceCidr": "10.0.0.0/16", "dnsServiceIP": "10.0.0.10",
                    "dockerBridgeCidr": "172.17.0.1/16", "loadBalancerSku": "standard", "outboundType": "loadBalancer",
                });
                with_defaults(
                    properties,
                    json!({
                        "kubernetesVersion": "1.29.2", "currentKubernetesVersion": "1.29.2", "fqdn": "demo.example.invalid",
                        "nodeResourceGroup": "MC_demo", "networkProfile": network,
                    }),
                );
            }
            "agentpools" => with_defaults(
                properties,
                json!({
                    "count": 1, "maxPods": 110, "osDiskSizeGB": 128, "orchestratorVersion": "1.29.2", "currentOrchestratorVersion": "1.29.2",
                }),
            ),
            "frontdoors" => self.put_front_door(path, properties),
            "staticsites" => with_defaults(
                properties,
                json!({"allowConfigFileUpdates": true, "stagingEnvironmentPolicy": "Enabled"}),
            ),
            "maintenanceconfigurations" => {
                let window = &mut properties["maintenanceWindow"];
                with_defaults(window, json!({"startDate": self.today}));
                if window["startDate"].as_str().unwrap() < self.today {
                    let message = "The input 'maintenanceWindow.startDate' is before the current time.";
                    return (400, json!({"error": {"code": "InvalidParameter", "message": message}}));
                }
            }
            _ => {}
        }
        properties["provisioningState"] = "Succeeded".into();
        (resource["id"], resource["name"]) = (path.into(), path.rsplit('/').next().into());
        self.resources.insert(key.clone(), resource);
        (200, self.view(&key))
    }

    fn put_front_door(&mut self, path: &str, properties: &mut Value) {
        for (kind, parts) in properties.as_object_mut().unwrap() {
            for part in parts.as_array_mut().into_iter().flatten() {
                *part = self.put(&format!("{path}/{kind}/{}", part["name"].as_str().unwrap()), part.take()).1;
            }
        }
        with_defaults(properties, json!({"cname": "demo-fd.azurefd.net", "frontdoorId": GUID}));
    }

    fn view(&self, key: &str) -> Value {
        let mut resource = self.resources[key].clone();
        let properties = &mut resource["properties"];
        let has_settings =
            properties["upgradeSettings"].as_object().is_some_and(|settings| !settings.is_empty());
        if properties["scaleSetPriority"] == "Spot" && !has_settings {
            properties["upgradeSettings"] = self.spot_upgrade_settings.clone();
        }
        if key.rsplit('/').nth(1) == Some("managedclusters") {
            let pools =
                self.resources.keys().filter(|other| other.starts_with(&format!("{key}/agentpools/")));
            let profile = |mut pool: Value| {
                pool["properties"]["name"] = pool["name"].take();
                pool["properties"].take()
            };
            properties["agentPoolProfiles"] = pools.map(|pool| profile(self.view(pool))).collect();
        }
        resource
    }
}
