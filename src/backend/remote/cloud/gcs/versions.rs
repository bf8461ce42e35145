//! The generations of an object in Google Cloud Storage.

use std::cmp::Reverse;

use anyhow::Result;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;

use super::{Gcs, GcsObject};
use crate::backend::remote::cloud::past_locks::{self, LockSpan};
use crate::backend::{Version, VersionKind, VersionList, Versioning, Writer};

/// One generation of an object.
struct Generation {
    number: u64,
    version: Version,
    /// When it was replaced or deleted.
    end: Option<Timestamp>,
}

impl Generation {
    fn of(object: &Value) -> Option<Self> {
        let number = object["generation"].as_str()?.parse().ok()?;
        let time = |name: &str| object[name].as_str()?.parse().ok();
        let version = Version {
            id: format!("version:{number}"),
            kind: if object.get("timeDeleted").is_some() { VersionKind::Older } else { VersionKind::Present },
            time: time("timeCreated"),
            checksum: object["md5Hash"].as_str().map(Into::into),
            size: object["size"].as_str().and_then(|size| size.parse().ok()).unwrap_or(0),
            ..Version::default()
        };
        Some(Generation { number, version, end: time("timeDeleted") })
    }

    /// Its end, as the deletion of its object.
    fn deletion(&self) -> Option<Version> {
        self.end.map(|end| Version { kind: VersionKind::Deletion, time: Some(end), ..Version::default() })
    }
}

impl Gcs {
    fn each_generation(&self, prefix: &str, mut each: impl FnMut(&str, Generation)) -> Result<()> {
        self.list_objects(prefix, "&versions=true", |object| {
            if let Some((name, generation)) = object["name"].as_str().zip(Generation::of(object)) {
                each(name, generation);
            }
        })
    }

    pub(super) fn versions_below(&self, prefix: &str, each: &mut dyn FnMut(&str, Version)) -> Result<()> {
        self.each_generation(prefix, |name, generation| {
            generation
                .deletion()
                .into_iter()
                .chain([generation.version])
                .for_each(|version| each(name, version));
        })
    }

    /// The generations of one object, newest first.
    fn generations(&self, key: &str) -> Result<Vec<Generation>> {
        let mut all = Vec::new();
        self.each_generation(key, |name, generation| all.extend((name == key).then_some(generation)))?;
        all.sort_by_key(|generation| Reverse(generation.number));
        Ok(all)
    }

    fn read_generation(&self, key: &str, id: &str) -> Result<Option<Vec<u8>>> {
        let generation = id.strip_prefix("version:").and_then(|id| id.parse::<u64>().ok());
        let Some(generation) = generation else { return Ok(None) };
        let query = format!("?generation={generation}");
        Ok(self.net.retry(|| self.get_once(key, &query, None))?.map(|object| object.bytes))
    }
}

impl Versioning for GcsObject {
    fn keeps_versions(&self) -> Result<bool> {
        let path = format!("{}b/{}?fields=versioning", self.gcs.api, self.gcs.bucket);
        match self.gcs.call("asking whether the bucket has versions", Method::GET, &path) {
            Ok(answer) => Ok(answer.json()?["versioning"]["enabled"] == true),
            // The rights to a bucket's objects do not include those to its settings.
            Err(_) => Ok(!self.list_versions(None, None)?.older(None).is_empty()),
        }
    }

    fn list_versions(&self, _: Option<u64>, _: Option<Timestamp>) -> Result<VersionList> {
        let all = self.gcs.generations(&self.key)?;
        // A pause between two generations proves no deletion, since one between them may have been removed.
        let deletion = all.first().and_then(Generation::deletion);
        Ok(Vec::from_iter(deletion.into_iter().chain(all.into_iter().map(|each| each.version))).into())
    }

    fn writers(&self, versions: &[&Version]) -> Result<Vec<Option<Writer>>> {
        let span = |lock: Generation| {
            Some(LockSpan { id: lock.version.id, taken: lock.version.time?, released: lock.end })
        };
        let spans = Vec::from_iter(self.gcs.generations(&self.lock_key)?.into_iter().filter_map(span));
        past_locks::writers(&spans, versions, |id| self.gcs.read_generation(&self.lock_key, id))
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.gcs.read_generation(&self.key, id)
    }
}
