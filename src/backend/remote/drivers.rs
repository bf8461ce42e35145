//! The table of native drivers.

use std::sync::Mutex;

use anyhow::{Context, Result};

use super::Driver;
use super::bucket::{BucketClients, BucketDriver, BucketKind};
use super::hcp::{HcpClients, HcpDriver};
use super::http::HttpDriver;
use crate::backend::settings::BackendSettings;
use crate::backend::{AccessFlags, Encryption, Place};

#[cfg(feature = "cloud")]
static BUCKETS: &[&BucketKind] = &[&super::cloud::S3, &super::cloud::AZURERM, &super::cloud::GCS];
#[cfg(not(feature = "cloud"))]
static BUCKETS: &[&BucketKind] = &[];

/// The scheme of each URL that we know, and its kind of backend.
const SCHEMES: [(&str, &str); 6] = [
    ("s3", "s3"),
    ("azurerm", "azurerm"),
    ("gs", "gcs"),
    ("hcp", "cloud"),
    ("http", "http"),
    ("https", "http"),
];

/// The native drivers of a run, with the clients that its states share.
#[derive(Default)]
pub struct Drivers {
    buckets: BucketClients,
    hcp: Mutex<HcpClients>,
}

impl Drivers {
    /// The driver for a backend, by its name in a `backend` block.
    pub fn of_kind<'a>(&'a self, access: &'a AccessFlags, kind: &str) -> Option<Box<dyn Driver + 'a>> {
        Some(match kind {
            "http" => Box::new(HttpDriver { timeout: access.timeout }),
            "cloud" | "remote" => {
                Box::new(HcpDriver { is_cloud: kind == "cloud", access, clients: &self.hcp })
            }
            _ => Box::new(self.of_bucket(access, kind)?),
        })
    }

    fn of_bucket(&self, access: &AccessFlags, kind: &str) -> Option<BucketDriver<'_>> {
        Some(BucketDriver {
            kind: bucket_kind(kind)?,
            timeout: access.timeout,
            reach: access.reach,
            clients: &self.buckets,
        })
    }

    pub fn for_url<'a>(&'a self, access: &'a AccessFlags, url: &str) -> Result<Box<dyn Driver + 'a>> {
        let kind = kind_of_url(url)?;
        self.of_kind(access, kind).with_context(|| {
            format!(
                "this build has no {kind} driver, since it lacks the `cloud` feature. Install it without \
                 --no-default-features, or name a state's working directory, which goes through the CLI"
            )
        })
    }

    pub fn for_backups(&self, access: &AccessFlags, url: &str) -> Result<BucketDriver<'_>> {
        // A URL that has no driver at all gets the better message.
        self.for_url(access, url)?;
        self.of_bucket(access, kind_of_url(url)?)
            .context("backups go to a directory, or to an s3://, azurerm:// or gs:// URL")
    }
}

fn kind_of_url(url: &str) -> Result<&'static str> {
    let scheme = url.split("://").next().unwrap_or_default();
    let known = SCHEMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(scheme));
    known.map(|(_, kind)| *kind).context(
        "unknown scheme; use s3://, azurerm://, gs://, hcp://, http:// or https://, or name a working directory",
    )
}

pub fn bucket_kind(name: &str) -> Option<&'static BucketKind> {
    BUCKETS.iter().copied().find(|kind| kind.name == name)
}

/// The encryption that the settings ask for, which is all that is known of a state that the CLI reads.
pub fn configured_encryption(settings: &BackendSettings) -> Encryption {
    bucket_kind(&settings.kind).map(|kind| (kind.encryption)(settings)).unwrap_or_default()
}

impl Place {
    /// Whether it is the URL of a key in a bucket, beside which other workspaces may lie.
    pub fn is_in_bucket(&self) -> bool {
        matches!(self, Place::Url(url) if kind_of_url(url).ok().and_then(bucket_kind).is_some())
    }
}
