//! tfmigrate's own settings, as far as they say where its history is.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Storage;
use crate::backend::{Config, SharedObject, StateResolver};
use crate::commands::refactor::block::Block;
use crate::hcl::{Fields, Source};
use crate::sys::{Disk, variable};

const USUAL_FILE: &str = ".tfmigrate.hcl";

/// The keys of an `s3` storage, which mean the same as in Terraform's backend.
const S3_KEYS: [&str; 12] = [
    "bucket",
    "key",
    "region",
    "endpoint",
    "access_key",
    "secret_key",
    "profile",
    "role_arn",
    "skip_credentials_validation",
    "skip_metadata_api_check",
    "force_path_style",
    "kms_key_id",
];

/// The folder in which the names in the history start, and the place of the history. `None` if none is configured.
pub fn read(resolver: &StateResolver) -> Result<Option<(PathBuf, Storage)>> {
    let named = variable("TFMIGRATE_CONFIG");
    if named.is_none() && Path::new(USUAL_FILE).symlink_metadata().is_err() {
        return Ok(None);
    }
    let path = named.unwrap_or(USUAL_FILE.into());
    ensure!(!path.ends_with(".json"), "{path}: tfmigrate's settings are read only in HCL's native syntax");
    let source = Source::read(&Disk, Path::new(&path))?;
    let body = source.parse()?;
    let settings = Block::new(Fields::of_file(&source, &body).one_block("tfmigrate", 0)?);
    settings.fields.allow(&["migration_dir", "is_backend_terraform_cloud"], &["history"])?;
    let Some(history) = settings.fields.optional_block("history", 0)? else { return Ok(None) };
    history.allow(&[], &["storage"])?;
    let folder = settings.text("migration_dir")?.unwrap_or(".".into());
    Ok(Some((folder.into(), storage(&Block::new(history.one_block("storage", 1)?), resolver)?)))
}

fn storage(block: &Block, resolver: &StateResolver) -> Result<Storage> {
    let required = |key: &str| block.text(key)?.ok_or_else(|| block.fields.missing(key));
    let (kind, mut config) = (block.fields.label(), Config::default());
    let key = match kind {
        "local" => {
            block.fields.allow(&["path"], &[])?;
            return Ok(Storage::File(required("path")?.into()));
        }
        "s3" => {
            block.fields.allow(&S3_KEYS, &[])?;
            for key in S3_KEYS {
                config.set(key, &block.text(key)?.into());
            }
            // The backend uses a key only together with `encrypt`.
            config.set("encrypt", &block.text("kms_key_id")?.is_some().into());
            required("key")?
        }
        "gcs" => {
            block.fields.allow(&["bucket", "name"], &[])?;
            required("name")?
        }
        _ => bail!(block.fields.at.error("the type of a storage is \"local\", \"s3\" or \"gcs\"")),
    };
    config.set("bucket", &required("bucket")?.into());
    Ok(Storage::Object(SharedObject::open(resolver, kind, config, &key)?))
}
