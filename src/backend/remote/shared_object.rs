//! An object in a bucket that is not a state, and that others write too, without a lock.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::drivers::bucket_kind;
use super::net::RequestError;
use super::{Service, StoredObject};
use crate::backend::Config;
use crate::backend::settings::BackendSettings;

const MOST_TRIES: usize = 10;

/// An object in a bucket that others write too.
pub struct SharedObject {
    pub url: String,
    object: Box<dyn Service>,
    /// The environment gives the driver a key with which it would encrypt what it writes.
    has_customer_key: bool,
}

impl SharedObject {
    pub(in crate::backend) fn connect(
        kind: &str,
        config: Config,
        key: &str,
        timeout: Duration,
    ) -> Result<Self> {
        let bucket = bucket_kind(kind).with_context(|| {
            format!("this build has no {kind} driver, since it lacks the `cloud` feature")
        })?;
        let settings = BackendSettings::new(kind, config);
        Ok(SharedObject {
            url: format!("{}://{}/{key}", bucket.scheme, settings.required("bucket")?),
            object: (bucket.connect)(&settings, timeout)?.object(key),
            has_customer_key: (bucket.encryption)(&settings).is_customer_supplied,
        })
    }

    fn get(&self) -> Result<StoredObject> {
        Ok(self.object.get(None)?.unwrap_or_default())
    }

    /// The object's bytes, which are empty if it does not exist.
    pub fn read(&self) -> Result<Vec<u8>> {
        Ok(self.get()?.bytes)
    }

    /// Writes what `change` makes of the bytes, on the condition that they are still the same, and else starts again.
    pub fn update(&self, change: &dyn Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        ensure!(
            !self.has_customer_key,
            "the encryption key in the environment would make it unreadable to others. Give that key with \
             --backend-config instead"
        );
        let mut current = self.get()?;
        let mut version = current.version.clone();
        for _ in 0..MOST_TRIES {
            let new = change(&current.bytes)?;
            let Err(error) = self.object.write(&current, &new, None) else { return Ok(()) };
            let now = self.get()?;
            if now.version != version {
                (version, current) = (now.version.clone(), now);
                continue;
            }
            let refusal = error.downcast::<RequestError>()?;
            if !refusal.is_refusal() || !self.object.adapt(&refusal, &mut current) {
                bail!(RequestError { what: "writing to the bucket", ..refusal });
            }
        }
        bail!("others have written it {MOST_TRIES} times in a row")
    }
}
