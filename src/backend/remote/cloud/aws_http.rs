//! The AWS SDK's HTTP client, under the same limits on time and size as our own requests.

use std::time::Duration;

use anyhow::{Result, ensure};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector, tls};
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use http_body_util::BodyExt;

use crate::backend::remote::net::LoggedRequest;
use crate::backend::remote::transfer::TimedTransfer;
use crate::backend::settings::BackendSettings;
use crate::base::Limit;
use crate::sys;

pub fn client(settings: &BackendSettings, timeout: Duration) -> Result<SharedHttpClient> {
    let context = TlsContext::builder().with_trust_store(roots(settings)?).build()?;
    let plain = Builder::new().build_with_connector_fn(move |timeouts, runtime| {
        let mut builder = Connector::builder().proxy_config(ProxyConfig::from_env());
        builder.set_connector_settings(timeouts.cloned());
        builder.set_sleep_impl(runtime.and_then(|runtime| runtime.sleep_impl()));
        let provider = tls::Provider::Rustls(tls::rustls_provider::CryptoMode::AwsLc);
        builder.tls_provider(provider).tls_context(context.clone()).build()
    });
    Ok(http_client_fn(move |timeouts, runtime| {
        SharedHttpConnector::new(Limited { inner: plain.http_connector(timeouts, runtime), timeout })
    }))
}

fn roots(settings: &BackendSettings) -> Result<TrustStore> {
    let Some(bundle) = settings.or_env("custom_ca_bundle", &["AWS_CA_BUNDLE"]) else {
        return Ok(TrustStore::default());
    };
    let pem = sys::read(&settings.path(&bundle), Limit::SOURCE)?;
    // The SDK panics on a bundle that it cannot read.
    let certificates = reqwest::Certificate::from_pem_bundle(&pem).unwrap_or_default();
    ensure!(!certificates.is_empty(), "{bundle} holds no PEM certificate");
    // As in Terraform, a bundle takes the place of the system's roots.
    Ok(TrustStore::empty().with_pem_certificate(pem))
}

/// A connector that makes each request, once it is signed, a [`TimedTransfer`].
#[derive(Debug)]
struct Limited {
    inner: SharedHttpConnector,
    timeout: Duration,
}

impl HttpConnector for Limited {
    fn call(&self, mut request: HttpRequest) -> HttpConnectorFuture {
        let (inner, transfer) = (self.inner.clone(), TimedTransfer::start(self.timeout));
        let failed = |error| ConnectorError::io(Box::new(error));
        HttpConnectorFuture::new(async move {
            let bytes = request.take_body().collect().await.map_err(ConnectorError::user)?.to_bytes();
            *request.body_mut() = SdkBody::from_body_1_x(transfer.upload(bytes));
            let logged = LoggedRequest::start(request.method(), request.uri());
            let response = transfer.wait(inner.call(request)).await.map_err(failed).flatten();
            logged.end(response.as_ref().ok().map(|response| response.status().as_u16()));
            let mut response = response?;
            *response.body_mut() = transfer.download(response.take_body()).await.map_err(failed)?.into();
            Ok(response)
        })
    }
}
