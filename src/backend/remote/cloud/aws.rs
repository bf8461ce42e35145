//! Signing in to AWS as Terraform's s3 backend does.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::identity::IdentityCache;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider};
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_sdk_s3::config::StalledStreamProtectionConfig;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use crate::backend::remote::net::RequestError;
use crate::backend::remote::transfer::TimedTransfer;
use crate::backend::settings::BackendSettings;
use crate::sys::block_on;
use crate::sys::variable;

const SESSION: &str = "tfstate-fix";

/// A service's endpoint, from `endpoints.NAME`, its older spelling, or Terraform's variables for it.
pub fn endpoint(settings: &BackendSettings, service: &str) -> Option<String> {
    let older = if service == "s3" { "endpoint".into() } else { format!("{service}_endpoint") };
    let name = service.to_uppercase();
    let variables = [&format!("AWS_ENDPOINT_URL_{name}")[..], &format!("AWS_{name}_ENDPOINT")];
    let endpoint =
        settings.text(&format!("endpoints.{service}")).or_else(|| settings.or_env(&older, &variables))?;
    Some(if endpoint.contains("://") { endpoint } else { format!("https://{endpoint}") })
}

pub async fn load(settings: &BackendSettings, timeout: Duration) -> Result<SdkConfig> {
    let (files, profile) = (profile_files(settings), profile_name(settings));
    let region = match settings.or_env("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]) {
        Some(region) => Some(Region::new(region)),
        None => {
            let builder = ProfileFileRegionProvider::builder().profile_files(files.clone());
            profile.iter().fold(builder, |builder, name| builder.profile_name(name)).build().region().await
        }
    };
    let region = region.context("no AWS region is set; give --backend-config region=…, or set AWS_REGION")?;
    let http = super::aws_http::client(settings, timeout)?;
    // The client has limits of its own, which allow for progress.
    let timeouts = TimeoutConfig::disabled();
    let shared = ProviderConfig::without_region()
        .with_region(Some(region.clone()))
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_timeout_config(timeouts.clone())
        .with_http_client(http.clone());
    let mut credentials = base_credentials(settings, &shared, &files)?;

    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .region(region)
        .http_client(http)
        .profile_files(files)
        .timeout_config(timeouts)
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .identity_cache(IdentityCache::lazy().load_timeout(timeout).build())
        .credentials_provider(credentials.clone());
    if let Some(name) = profile {
        loader = loader.profile_name(name);
    }
    if let Some(is_on) = settings.flag("use_fips_endpoint", &[])? {
        loader = loader.use_fips(is_on);
    }
    if let Some(is_on) = settings.flag("use_dualstack_endpoint", &[])? {
        loader = loader.use_dual_stack(is_on);
    }
    let config = loader.load().await;
    if let Some(role) = assumed_role(settings, &config, credentials.clone()).await? {
        credentials = role;
    }
    // Credentials are asked for now, so that a missing sign-in is not mistaken for a network fault and retried.
    // A credential process is a program, and gets as long as any other.
    let signed_in =
        TimedTransfer::start(timeout.saturating_mul(10)).wait(credentials.provide_credentials()).await;
    if let Err(error) = signed_in.map_err(anyhow::Error::from).and_then(|answer| Ok(answer?)) {
        bail!("cannot sign in to AWS: {}", settings.scrub(&format!("{error:#}")));
    }
    // Retrying is ours, since the write of a state must never be repeated.
    Ok(config.into_builder().credentials_provider(credentials).retry_config(RetryConfig::disabled()).build())
}

/// The name of the profile. Here and for keys, Terraform's SDK knows older variables than Rust's does.
fn profile_name(settings: &BackendSettings) -> Option<String> {
    settings.or_env("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])
}

fn keys_in_environment() -> Option<Credentials> {
    let id = variable("AWS_ACCESS_KEY_ID").or_else(|| variable("AWS_ACCESS_KEY"))?;
    let secret =
        ["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "SECRET_ACCESS_KEY"].into_iter().find_map(variable)?;
    Some(Credentials::new(id, secret, variable("AWS_SESSION_TOKEN"), None, "environment"))
}

fn profile_files(settings: &BackendSettings) -> EnvConfigFiles {
    let mut configs = settings.list("shared_config_files");
    if configs.is_empty() {
        configs.extend(variable("AWS_SHARED_CONFIG_FILE"));
    }
    let secrets =
        [settings.list("shared_credentials_files"), settings.list("shared_credentials_file")].concat();
    let builder = EnvConfigFiles::builder()
        .include_default_config_file(configs.is_empty())
        .include_default_credentials_file(secrets.is_empty());
    let configs = configs.iter().map(|path| (EnvConfigFileKind::Config, path));
    let files = configs.chain(secrets.iter().map(|path| (EnvConfigFileKind::Credentials, path)));
    files.fold(builder, |builder, (kind, path)| builder.with_file(kind, settings.path(path))).build()
}

fn base_credentials(
    settings: &BackendSettings,
    shared: &ProviderConfig,
    files: &EnvConfigFiles,
) -> Result<SharedCredentialsProvider> {
    let named = |name: &str| format!("assume_role_with_web_identity.{name}");
    let web_identity = WebIdentityTokenCredentialsProvider::builder().configure(shared);
    if settings.text(&named("role_arn")).or(settings.text(&named("web_identity_token_file"))).is_some() {
        let get = |name, variable| settings.or_env(&named(name), &[variable]);
        let need =
            |name, variable| get(name, variable).with_context(|| format!("web identity needs `{name}`"));
        let role_arn = need("role_arn", "AWS_ROLE_ARN")?;
        let token_file = need("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE")?;
        let configuration = StaticConfiguration {
            role_arn,
            web_identity_token_file: settings.path(&token_file),
            session_name: get("session_name", "AWS_ROLE_SESSION_NAME").unwrap_or(SESSION.into()),
        };
        return Ok(SharedCredentialsProvider::new(web_identity.static_configuration(configuration).build()));
    }
    if let Some(id) = settings.text("access_key") {
        let keys =
            Credentials::new(id, settings.required("secret_key")?, settings.text("token"), None, "backend");
        return Ok(SharedCredentialsProvider::new(keys));
    }
    let profile = ProfileFileCredentialsProvider::builder().configure(shared).profile_files(files.clone());
    let profile = profile_name(settings).iter().fold(profile, |profile, name| profile.profile_name(name));
    // As in Terraform, a profile in the settings wins over keys in the environment.
    if settings.text("profile").is_some() {
        return Ok(SharedCredentialsProvider::new(profile.build()));
    }
    if let Some(keys) = keys_in_environment() {
        return Ok(SharedCredentialsProvider::new(keys));
    }
    let mut chain = CredentialsProviderChain::first_try("web identity", web_identity.build())
        .or_else("profile", profile.build())
        .or_else("container", EcsCredentialsProvider::builder().configure(shared).build());
    if !settings.is_on("skip_metadata_api_check", &[])?
        && variable("AWS_EC2_METADATA_DISABLED").is_none_or(|text| !text.eq_ignore_ascii_case("true"))
    {
        let mut client = aws_config::imds::Client::builder().configure(shared);
        let names = ["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_URL"];
        if let Some(url) = names.into_iter().find_map(variable) {
            client =
                client.endpoint(url).ok().context("the address of the instance metadata is not a URL")?;
        }
        let instance = ImdsCredentialsProvider::builder().configure(shared).imds_client(client.build());
        chain = chain.or_else("instance", instance.build());
    }
    Ok(SharedCredentialsProvider::new(chain))
}

async fn assumed_role(
    settings: &BackendSettings,
    config: &SdkConfig,
    base: SharedCredentialsProvider,
) -> Result<Option<SharedCredentialsProvider>> {
    // Before Terraform 1.6 these settings stood at the top level.
    let get = |name: &str| settings.text(&format!("assume_role.{name}")).or_else(|| settings.text(name));
    let Some(role) = get("role_arn") else { return Ok(None) };
    let mut sts = config.to_builder();
    if let Some(url) = endpoint(settings, "sts") {
        sts = sts.endpoint_url(url);
    }
    let mut builder = AssumeRoleProvider::builder(role)
        .configure(&sts.build())
        .session_name(get("session_name").unwrap_or(SESSION.into()));
    if let Some(id) = get("external_id") {
        builder = builder.external_id(id);
    }
    if let Some(policy) = get("policy") {
        builder = builder.policy(policy);
    }
    if let arns @ [_, ..] = &settings.list("assume_role.policy_arns")[..] {
        builder = builder.policy_arns(arns.to_vec());
    }
    if let Some(duration) = get("duration") {
        let length = humantime::parse_duration(&duration);
        builder = builder.session_length(length.context("`assume_role.duration` is not a duration")?);
    }
    Ok(Some(SharedCredentialsProvider::new(builder.build_from_provider(base).await)))
}

/// Sends an SDK's request once. An error keeps only its status and code: its message can repeat keys and signatures.
pub fn send<T, E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static>(
    what: &'static str,
    request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
) -> Result<T> {
    let error = match block_on(request) {
        Ok(output) => return Ok(output),
        Err(error) => error,
    };
    let Some(answer) = error.raw_response().filter(|answer| !answer.status().is_success()) else {
        return Err(RequestError::unanswered(what, error.into()));
    };
    let mut failure =
        RequestError::new(what, Some(answer.status().as_u16()), error.code().unwrap_or_default());
    if let (Some(301), Some(region)) = (failure.status, answer.headers().get("x-amz-bucket-region")) {
        failure.detail = format!("(the bucket is in {region})");
    }
    Err(failure.into())
}
