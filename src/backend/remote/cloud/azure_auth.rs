//! Signing in to Azure as Terraform's azurerm backend does.

use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Request, RequestBuilder};
use serde_json::Value;

use crate::backend::remote::encoding::{escape, from_base64};
use crate::backend::remote::net::{Net, RequestError, unless};
use crate::backend::remote::runtime;
use crate::backend::settings::BackendSettings;
use crate::base::Limit;
use crate::sys;
use crate::sys::{process, variable};

const STORAGE: &str = "https://storage.azure.com";
/// How long a token is used. The az CLI may hand out a cached one with no more than five minutes left.
const TOKEN_LIFE: Duration = Duration::from_secs(240);

/// A setting, or else the `ARM_` variable of the same name.
pub fn setting(settings: &BackendSettings, name: &str) -> Option<String> {
    settings.or_env(name, &[&format!("ARM_{}", name.to_uppercase())])
}

/// The secret that authorises a request to a storage account.
enum Credential {
    Key(Vec<u8>),
    Sas(String),
    Token(Mutex<(Instant, String)>),
}

/// The endpoints of one Azure cloud.
struct Cloud {
    login: String,
    manager: String,
    audience: String,
    storage_suffix: String,
}

/// One storage account, signed in.
pub struct StorageAccount {
    settings: BackendSettings,
    net: Net,
    cloud: Cloud,
    name: String,
    /// The blob service's URL, without a slash at the end.
    pub endpoint: String,
    credential: Credential,
}

impl StorageAccount {
    pub fn sign_in(settings: &BackendSettings, net: Net) -> Result<Self> {
        let name = settings.required("storage_account_name")?;
        let cloud = Cloud::of(settings, net)?;
        let endpoint = format!("https://{name}.blob.{}", cloud.storage_suffix);
        let credential = Credential::Sas(String::new());
        let mut account =
            StorageAccount { settings: settings.clone(), net, cloud, name, endpoint, credential };
        let key =
            |text: &str| from_base64(text).map(Credential::Key).context("the account key is not base64");
        let mut has_listed_keys = false;
        account.credential = if let Some(text) = setting(settings, "access_key") {
            key(&text)?
        } else if let Some(sas) = setting(settings, "sas_token") {
            Credential::Sas(sas.trim().trim_start_matches('?').to_owned())
        } else if settings.is_on("use_azuread_auth", &["ARM_USE_AZUREAD"])? {
            Credential::Token(Mutex::new((Instant::now(), account.token(STORAGE)?)))
        } else {
            has_listed_keys = true;
            let keys = account.manage(reqwest::Method::POST, "/listKeys")?;
            key(keys["keys"][0]["value"].as_str().context("Azure listed no account key")?)?
        };
        let must_look_up = settings.is_on("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"])?;
        if let Some(endpoint) = settings.text("blob_endpoint") {
            account.endpoint = endpoint;
        } else if must_look_up || has_listed_keys {
            // OpenTofu and older Terraforms do not look, so their users may have no right to.
            let may_go_on = |error: &RequestError| error.is_refusal() && !must_look_up;
            if let Some(found) = unless(account.manage(reqwest::Method::GET, ""), may_go_on)? {
                let endpoint = found["properties"]["primaryEndpoints"]["blob"].as_str();
                account.endpoint = endpoint.context("Azure named no blob endpoint")?.into();
            }
        }
        account.endpoint = account.endpoint.trim_end_matches('/').into();
        Ok(account)
    }

    /// Asks the Resource Manager about the account.
    fn manage(&self, method: reqwest::Method, action: &str) -> Result<Value> {
        let group = self.settings.text("resource_group_name").context(
            "there is no way to sign in to this storage account. Give --backend-config \
             use_azuread_auth=true, or resource_group_name=GROUP to look up its key; or set ARM_ACCESS_KEY \
             or ARM_SAS_TOKEN",
        )?;
        let subscription = match setting(&self.settings, "subscription_id") {
            Some(id) => id,
            None => {
                let account = self.az(&["account", "show"]).context("ARM_SUBSCRIPTION_ID is not set")?;
                account["id"].as_str().unwrap_or_default().into()
            }
        };
        let url = format!(
            "{}/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Storage/storageAccounts/{}{action}?\
             api-version=2023-01-01",
            self.cloud.manager,
            escape(&subscription),
            escape(&group),
            self.name
        );
        let token = self.token(&self.cloud.audience)?;
        let request = || anyhow::Ok(runtime::client()?.request(method.clone(), &url).bearer_auth(&token));
        self.ask("looking up the storage account", || Ok(request()?.header("content-length", "0")))
    }

    fn ask(&self, what: &'static str, request: impl Fn() -> Result<RequestBuilder>) -> Result<Value> {
        self.net.retry(|| self.net.send(what, request()?))?.json()
    }

    /// A setting, or the content of the file that `NAME_file_path` names.
    fn value_or_file(&self, name: &str) -> Result<Option<String>> {
        let file = setting(&self.settings, &format!("{name}_file_path"));
        let content =
            file.map(|path| sys::read_text(&self.settings.path(&path), Limit::SOURCE)).transpose()?;
        Ok(setting(&self.settings, name).or(content.map(|text| text.trim().to_owned())))
    }

    /// An Entra token, from the first way of signing in that is set up.
    fn token(&self, resource: &str) -> Result<String> {
        let settings = &self.settings;
        let is_workload = settings.is_on("use_aks_workload_identity", &["ARM_USE_AKS_WORKLOAD_IDENTITY"])?;
        let of_workload = |name| if is_workload { variable(name) } else { None };
        let client_id = self.value_or_file("client_id")?.or_else(|| of_workload("AZURE_CLIENT_ID"));
        let tenant = setting(settings, "tenant_id").or_else(|| of_workload("AZURE_TENANT_ID"));
        let exchange = |proof: &[(&str, &str)]| {
            let ids = tenant.as_ref().zip(client_id.as_ref());
            let (tenant, client_id) =
                ids.context("signing in to Azure needs ARM_TENANT_ID and ARM_CLIENT_ID")?;
            let scope = format!("{}/.default", resource.trim_end_matches('/'));
            let grant = [("grant_type", "client_credentials"), ("client_id", client_id), ("scope", &scope)];
            let form = [&grant, proof].concat();
            let url = format!("{}/{}/oauth2/v2.0/token", self.cloud.login, escape(tenant));
            self.ask("signing in to Azure", || Ok(runtime::client()?.post(&url).form(&form)))
        };
        let answer = if let Some(secret) = self.value_or_file("client_secret")? {
            exchange(&[("client_secret", &secret)])?
        } else if is_workload || settings.is_on("use_oidc", &["ARM_USE_OIDC"])? {
            // OpenTofu reads this file for any OIDC. Terraform would request a token, where it can.
            let takes_file = is_workload || settings.is_for_opentofu() || self.token_request_url().is_none();
            let file = if takes_file { variable("AZURE_FEDERATED_TOKEN_FILE") } else { None };
            let projected = file.map(|path| sys::read_text(path.as_ref(), Limit::SOURCE)).transpose()?;
            let given = self.value_or_file("oidc_token")?.or(projected);
            let assertion = given.map_or_else(|| self.token_from_github(), Ok)?;
            exchange(&[
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                ("client_assertion", assertion.trim()),
            ])?
        } else if settings.is_on("use_msi", &["ARM_USE_MSI"])? {
            // The metadata address is called only when it is asked for.
            let endpoint = setting(settings, "msi_endpoint")
                .unwrap_or("http://169.254.169.254/metadata/identity/oauth2/token".into());
            let mut url = format!("{endpoint}?api-version=2018-02-01&resource={}", escape(resource));
            url.extend(client_id.as_deref().map(|id| format!("&client_id={}", escape(id))));
            self.ask("signing in with a managed identity", || {
                Ok(runtime::client_builder().no_proxy().build()?.get(&url).header("metadata", "true"))
            })?
        } else {
            let may_use_cli = settings.flag("use_cli", &["ARM_USE_CLI"])? != Some(false);
            ensure!(may_use_cli, "no way of signing in to Azure is set up");
            let mut arguments = vec!["account", "get-access-token", "--resource", resource];
            arguments.extend(tenant.iter().flat_map(|tenant| ["--tenant", tenant]));
            self.az(&arguments)?
        };
        let token = answer.get("access_token").or(answer.get("accessToken")).and_then(Value::as_str);
        Ok(token.context("signing in to Azure gave no token")?.to_owned())
    }

    fn token_request_url(&self) -> Option<String> {
        self.settings.or_env("oidc_request_url", &["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL"])
    }

    fn token_from_github(&self) -> Result<String> {
        let variables = ["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"];
        let request = self.token_request_url().zip(self.settings.or_env("oidc_request_token", &variables));
        let (url, bearer) =
            request.context("OIDC needs ARM_OIDC_TOKEN, or a job that may request one (id-token: write)")?;
        let mut url = reqwest::Url::parse(&url).ok().context("`oidc_request_url` is not a URL")?;
        if !url.query_pairs().any(|(name, _)| name == "audience") {
            url.query_pairs_mut().append_pair("audience", "api://AzureADTokenExchange");
        }
        let request = || Ok(runtime::client()?.get(url.clone()).bearer_auth(&bearer));
        let answer = self.ask("requesting an OIDC token", request)?;
        Ok(answer["value"].as_str().context("no OIDC token came")?.to_owned())
    }

    fn az(&self, arguments: &[&str]) -> Result<Value> {
        let mut az = Command::new(sys::program_path("az".as_ref()));
        let output = process::run(az.args(arguments).args(["--output", "json"]), b"", self.net.timeout);
        let output = output.context(
            "cannot sign in to Azure: no ARM_* credentials are set, and the az CLI could not be run",
        )?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the az CLI failed: {}", self.settings.scrub(&said));
        serde_json::from_slice(&output.stdout).ok().context("the az CLI did not print JSON")
    }

    pub fn authorize(&self, request: &mut Request) -> Result<()> {
        let header = match &self.credential {
            Credential::Sas(sas) => {
                let query = request.url().query().map_or(sas.clone(), |query| format!("{query}&{sas}"));
                request.url_mut().set_query(Some(&query));
                return Ok(());
            }
            Credential::Token(cached) => {
                let mut cached = cached.lock().unwrap_or_else(PoisonError::into_inner);
                if cached.0.elapsed() > TOKEN_LIFE {
                    *cached = (Instant::now(), self.token(STORAGE)?);
                }
                format!("Bearer {}", cached.1)
            }
            Credential::Key(key) => super::shared_key::authorization(&self.name, key, request)?,
        };
        let header = header.parse().ok().context("the Azure token is not valid")?;
        request.headers_mut().insert("authorization", header);
        Ok(())
    }
}

impl Cloud {
    /// `manager` is the URL of the Resource Manager. As it is spelled, it is also the audience of the manager's tokens.
    fn new(login: &str, manager: &str, storage_suffix: &str) -> Self {
        Cloud {
            login: login.trim_end_matches('/').into(),
            manager: manager.trim_end_matches('/').into(),
            audience: manager.into(),
            storage_suffix: storage_suffix.into(),
        }
    }

    /// The cloud that the settings name, by its metadata host or by its name.
    fn of(settings: &BackendSettings, net: Net) -> Result<Self> {
        if let Some(host) = settings.or_env("metadata_host", &["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"])
        {
            let url = format!("https://{host}/metadata/endpoints?api-version=2022-09-01");
            let read = || net.send("reading the cloud's endpoints", runtime::client()?.get(&url));
            let found = net.retry(read)?.json()?;
            let field = |pointer| {
                let text = found.pointer(pointer).and_then(Value::as_str);
                text.with_context(|| format!("the cloud's endpoints lack {pointer}"))
            };
            let login = field("/authentication/loginEndpoint")?;
            return Ok(Cloud::new(login, field("/resourceManager")?, field("/suffixes/storage")?));
        }
        let name = setting(settings, "environment").unwrap_or("public".into()).to_lowercase();
        let (login, manager, storage) = match name.as_str() {
            "public" | "global" => ("login.microsoftonline.com", "management.azure.com", "core.windows.net"),
            "usgovernment" => {
                ("login.microsoftonline.us", "management.usgovcloudapi.net", "core.usgovcloudapi.net")
            }
            "china" => ("login.chinacloudapi.cn", "management.chinacloudapi.cn", "core.chinacloudapi.cn"),
            _ => bail!("`environment` must be public, usgovernment or china"),
        };
        Ok(Cloud::new(&format!("https://{login}"), &format!("https://{manager}"), storage))
    }
}
