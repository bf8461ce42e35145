//! Signing in to Google Cloud as Terraform's gcs backend does.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use google_cloud_auth::credentials;
use google_cloud_auth::credentials::{CacheableResource, Credentials, CredentialsProvider, EntityTag};
use google_cloud_auth::errors::CredentialsError;
use http::{Extensions, HeaderMap};
use serde_json::Value;

use crate::backend::remote::transfer::TimedTransfer;
use crate::backend::settings::BackendSettings;
use crate::base::Limit;
use crate::sys;
use crate::sys::block_on;

const SCOPES: [&str; 1] = ["https://www.googleapis.com/auth/cloud-platform"];

/// The content of a setting that, as in Terraform, is either that content or the name of a file.
pub fn content_or_file(settings: &BackendSettings, text: &str) -> Result<String> {
    let path = settings.path(text);
    if path.is_file() { sys::read_text(&path, Limit::SOURCE) } else { Ok(text.to_owned()) }
}

fn access_token(settings: &BackendSettings) -> Option<String> {
    settings.or_env("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"])
}

fn key_or_file(settings: &BackendSettings) -> Option<String> {
    settings.or_env("credentials", &["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS"])
}

/// Whether the backend has credentials of its own, and does not rely on the application defaults.
pub fn is_configured(settings: &BackendSettings) -> bool {
    access_token(settings).or(key_or_file(settings)).is_some()
}

pub fn credentials(settings: &BackendSettings) -> Result<Credentials> {
    // The builders start a background task, so they need the runtime.
    let built = block_on(async {
        let base = base_credentials(settings)?;
        let variables = ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
        let Some(account) = settings.or_env("impersonate_service_account", &variables) else {
            return Ok(base);
        };
        let delegates = settings.list("impersonate_service_account_delegates");
        let delegates = delegates.iter().map(|name| {
            format!("projects/-/serviceAccounts/{}", name.rsplit('/').next().unwrap_or_default())
        });
        let builder =
            credentials::impersonated::Builder::from_source_credentials(base).with_target_principal(account);
        Ok::<_, anyhow::Error>(builder.with_delegates(delegates).with_scopes(SCOPES).build()?)
    });
    built.map_err(|error| failure(settings, &error))
}

fn base_credentials(settings: &BackendSettings) -> Result<Credentials> {
    if let Some(token) = access_token(settings) {
        let bearer =
            format!("Bearer {}", token.trim()).parse().ok().context("the access token is not valid")?;
        return Ok(Token(HeaderMap::from_iter([(http::header::AUTHORIZATION, bearer)])).into());
    }
    let Some(text) = key_or_file(settings) else {
        return Ok(credentials::Builder::default().with_scopes(SCOPES).build()?);
    };
    let key: Value = serde_json::from_str(&content_or_file(settings, &text)?)
        .ok()
        .context("`credentials` is neither JSON nor a file")?;
    let built = match key["type"].as_str().unwrap_or_default() {
        "service_account" => credentials::service_account::Builder::new(key).build(),
        "authorized_user" => credentials::user_account::Builder::new(key).build(),
        "external_account" => credentials::external_account::Builder::new(key).with_scopes(SCOPES).build(),
        "impersonated_service_account" => {
            credentials::impersonated::Builder::new(key).with_scopes(SCOPES).build()
        }
        _ => bail!("`credentials` has an unknown type"),
    };
    // The library's message can quote a field of the key.
    built.ok().context("`credentials` lacks a field, or has one of the wrong type")
}

/// The headers for one request. The library caches and renews the token.
pub fn headers(settings: &BackendSettings, credentials: &Credentials, limit: Duration) -> Result<HeaderMap> {
    match block_on(TimedTransfer::start(limit).wait(credentials.headers(Extensions::new()))) {
        Ok(Ok(CacheableResource::New { data, .. })) => Ok(data),
        Ok(Err(error)) => Err(failure(settings, &error.into())),
        _ => bail!("cannot sign in to Google Cloud: no token came"),
    }
}

fn failure(settings: &BackendSettings, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("cannot sign in to Google Cloud: {}", settings.scrub(&format!("{error:#}")))
}

/// An access token that the user gave.
struct Token(HeaderMap);

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Token")
    }
}

impl CredentialsProvider for Token {
    async fn headers(&self, _: Extensions) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data: self.0.clone() })
    }

    async fn universe_domain(&self) -> Option<String> {
        None
    }
}
