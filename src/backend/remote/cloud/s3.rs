//! The s3 backend.

mod acl;
mod lock_evidence;
mod object;
mod versions;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_sdk_s3::config::{RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use object::S3Object;
use sha2::{Digest, Sha256};

use super::aws;
use super::aws::send;
use crate::backend::Version;
use crate::backend::remote::encoding::{base64, from_base64, md5};
use crate::backend::remote::net::{Net, RequestError, fails_with, unless};
use crate::backend::remote::runtime::Lazy;
use crate::backend::remote::{Bucket, Encryption, JSON, Service, StoredObject};
use crate::backend::settings::BackendSettings;
use crate::sys::block_on;

/// The settings that the driver honours. A `skip_…` setting that is never read skips a check that we never make.
pub const SETTINGS: &str = "bucket key region workspace_key_prefix use_lockfile dynamodb_table acl encrypt kms_key_id
    sse_customer_key access_key secret_key token profile shared_config_files shared_credentials_file
    shared_credentials_files role_arn session_name external_id assume_role.role_arn assume_role.session_name
    assume_role.external_id assume_role.duration assume_role.policy assume_role.policy_arns
    assume_role_with_web_identity.role_arn assume_role_with_web_identity.session_name
    assume_role_with_web_identity.web_identity_token_file endpoint dynamodb_endpoint sts_endpoint iam_endpoint
    endpoints.s3 endpoints.dynamodb endpoints.sts endpoints.iam use_path_style force_path_style use_fips_endpoint
    use_dualstack_endpoint custom_ca_bundle max_retries skip_s3_checksum skip_metadata_api_check
    skip_credentials_validation skip_requesting_account_id skip_region_validation skip_get_ec2_platforms
    found_by_prefix";

/// The setting that marks a state as one of many that share their lock settings. As a setting, it reaches saved plans.
pub const FOUND_BY_PREFIX: &str = "found_by_prefix";

const METADATA: &str = "x-amz-meta-";

/// The encryption that the settings ask for. Terraform uses a key only together with `encrypt`.
pub fn configured_encryption(settings: &BackendSettings) -> Encryption {
    if !settings.is_on("encrypt", &[]).unwrap_or(false) {
        return Encryption::default();
    }
    let key = settings.text("kms_key_id");
    let algorithm = Some(if key.is_some() { "aws:kms" } else { "AES256" }.to_owned());
    let is_customer_supplied = settings.or_env("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]).is_some();
    Encryption { service: "s3", algorithm, key, is_customer_supplied, ..Encryption::default() }
}

/// The customer-supplied key and its MD5, both in base64.
fn customer_key(settings: &BackendSettings) -> Result<Option<(String, String)>> {
    let Some(key) = settings.or_env("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]) else { return Ok(None) };
    let bytes = from_base64(&key).filter(|bytes| bytes.len() == 32);
    let digest = md5(&bytes.context("`sse_customer_key` must be 32 bytes in base64")?);
    Ok(Some((key, base64(&digest))))
}

/// One S3 bucket, with its lock table if it has one.
pub struct S3 {
    settings: BackendSettings,
    net: Net,
    bucket: String,
    uses_lock_file: bool,
    table: Option<String>,
    skips_checksum: bool,
    /// The encryption that the settings ask for.
    encryption: Encryption,
    /// The customer-supplied key and its MD5, both in base64.
    customer_key: Option<(String, String)>,
    /// Whether the bucket stores in the clear what is not asked to be encrypted.
    has_no_default: OnceLock<bool>,
    clients: Lazy<(aws_sdk_s3::Client, aws_sdk_dynamodb::Client)>,
}

/// Has the next PUT name the algorithm of `like`, if `refusal` may come from a policy that demands it.
fn insist_on_algorithm(refusal: &RequestError, like: &mut Encryption) -> bool {
    let was_left_out = like.service == "s3" && like.algorithm.is_some() && like.key.is_none();
    refusal.status == Some(403) && was_left_out && !std::mem::replace(&mut like.is_demanded, true)
}

impl S3 {
    pub fn new(settings: &BackendSettings, timeout: Duration) -> Result<Self> {
        // Terraform uses either key only together with `encrypt`.
        let customer_key = if settings.is_on("encrypt", &[])? { customer_key(settings) } else { Ok(None) };
        let usual = Net::new(timeout);
        Ok(S3 {
            settings: settings.clone(),
            net: Net { retries: settings.number("max_retries", &[])?.unwrap_or(usual.retries), ..usual },
            bucket: settings.required("bucket")?,
            uses_lock_file: settings.is_on("use_lockfile", &[])?,
            table: settings.text("dynamodb_table"),
            skips_checksum: settings.is_on("skip_s3_checksum", &[])?,
            encryption: configured_encryption(settings),
            customer_key: customer_key?,
            has_no_default: OnceLock::new(),
            clients: Lazy::new(),
        })
    }

    fn client(&self) -> Result<&aws_sdk_s3::Client> {
        Ok(&self.clients()?.0)
    }

    fn clients(&self) -> Result<&(aws_sdk_s3::Client, aws_sdk_dynamodb::Client)> {
        self.clients.get(|| {
            let settings = &self.settings;
            let config = block_on(aws::load(settings, self.net.timeout))?;
            let mut s3 = aws_sdk_s3::config::Builder::from(&config)
                .force_path_style(
                    settings.is_on("use_path_style", &[])? || settings.is_on("force_path_style", &[])?,
                )
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
            let mut dynamodb = aws_sdk_dynamodb::config::Builder::from(&config);
            if let Some(url) = aws::endpoint(settings, "s3") {
                s3 = s3.endpoint_url(url);
            }
            if let Some(url) = aws::endpoint(settings, "dynamodb") {
                dynamodb = dynamodb.endpoint_url(url);
            }
            let s3 = aws_sdk_s3::Client::from_conf(s3.build());
            Ok((s3, aws_sdk_dynamodb::Client::from_conf(dynamodb.build())))
        })
    }

    fn get_once(&self, key: &str, version: Option<&str>, limit: Option<u64>) -> Result<Option<StoredObject>> {
        let range = limit.map(|limit| format!("bytes=0-{}", limit - 1));
        let request = self.client()?.get_object().bucket(&self.bucket).key(key);
        let mut request = request.set_version_id(version.map(Into::into)).set_range(range);
        if let Some((key, digest)) = &self.customer_key {
            request =
                request.sse_customer_algorithm("AES256").sse_customer_key(key).sse_customer_key_md5(digest);
        }
        let answer = send("reading from S3", request.send());
        if fails_with(&answer, RequestError::is_empty_object) {
            return Ok(Some(StoredObject::default()));
        }
        let answer = unless(answer, |error| ["NoSuchKey", "NoSuchVersion"].contains(&error.code.as_str()))?;
        let Some(mut object) = answer else { return Ok(None) };
        // The client has read the whole body already.
        let bytes = block_on(std::mem::take(&mut object.body).collect())?.into_bytes();
        Ok(Some(self.stored(object, bytes.into())))
    }

    fn stored(&self, object: GetObjectOutput, bytes: Vec<u8>) -> StoredObject {
        let headers = [
            ("content-type", object.content_type),
            ("cache-control", object.cache_control),
            ("content-disposition", object.content_disposition),
            ("content-language", object.content_language),
            ("storage-class", object.storage_class.map(|class| class.as_str().to_owned())),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let metadata =
            object.metadata.into_iter().flatten().map(|(name, value)| (format!("{METADATA}{name}"), value));
        let encryption = Encryption {
            service: "s3",
            algorithm: object.server_side_encryption.map(|algorithm| algorithm.as_str().to_owned()),
            key: object.ssekms_key_id,
            uses_bucket_key: object.bucket_key_enabled,
            is_customer_supplied: self.customer_key.is_some(),
            is_demanded: false,
        };
        let kept = headers.chain(metadata).collect();
        let has_version_id = object.version_id.is_some_and(|id| id != "null");
        StoredObject {
            bytes,
            has_version_id,
            version: object.e_tag,
            encryption,
            kept,
            ..StoredObject::default()
        }
    }

    /// Whether a PUT must name the algorithm that `like` has without a key. Naming it overrides the bucket's default.
    fn must_repeat_algorithm(&self, like: &Encryption) -> Result<bool> {
        if like.algorithm.is_none() {
            return Ok(false);
        }
        let request = self.client()?.get_bucket_encryption().bucket(&self.bucket);
        let has_no_default = self.has_no_default.get_or_init(|| {
            let ask = || send("reading the bucket's encryption", request.clone().send());
            // Without the right to ask, the bucket is taken to have a default, as every bucket of AWS has.
            unless(self.net.retry(ask), |error| error.status != Some(403))
                .is_ok_and(|default| default.is_none())
        });
        Ok(*has_no_default || like.is_demanded)
    }

    /// Stores an object other than the state. `finish` completes the request.
    fn put_like(
        &self,
        what: &'static str,
        (key, bytes): (&str, &[u8]),
        like: &Encryption,
        finish: fn(PutObjectFluentBuilder) -> PutObjectFluentBuilder,
    ) -> Result<()> {
        let put = |like: &Encryption| send(what, finish(self.upload(key, bytes, like)?).send()).map(drop);
        let mut like = like.clone();
        let answer = put(&like);
        if fails_with(&answer, |refusal| insist_on_algorithm(refusal, &mut like)) {
            put(&like)
        } else {
            answer
        }
    }

    /// A PUT with a checksum, the ACL, and the key of `like` or else the encryption of the settings.
    fn upload(&self, key: &str, bytes: &[u8], like: &Encryption) -> Result<PutObjectFluentBuilder> {
        let request = self.client()?.put_object().bucket(&self.bucket).key(key);
        let request = request.body(bytes.to_vec().into()).content_type(JSON);
        let request = request.set_acl(self.settings.text("acl").map(|acl| acl.as_str().into()));
        let request = if self.skips_checksum {
            request.content_md5(base64(&md5(bytes)))
        } else {
            request.checksum_sha256(base64(&Sha256::digest(bytes)))
        };
        if let Some((key, digest)) = &self.customer_key {
            let request = request.sse_customer_algorithm("AES256");
            return Ok(request.sse_customer_key(key).sse_customer_key_md5(digest));
        }
        let follows_like = like.service == "s3"
            && self.encryption.key.is_none()
            && (like.key.is_some() || self.must_repeat_algorithm(like)?);
        let Encryption { algorithm, key, uses_bucket_key, .. } =
            if follows_like { like } else { &self.encryption };
        let uses_bucket_key = if key.is_some() { *uses_bucket_key } else { None };
        let request = request.set_server_side_encryption(algorithm.as_deref().map(Into::into));
        Ok(request.set_ssekms_key_id(key.clone()).set_bucket_key_enabled(uses_bucket_key))
    }

    fn delete_once(&self, key: &str) -> Result<()> {
        let request = self.client()?.delete_object().bucket(&self.bucket).key(key);
        send("deleting from S3", request.send()).map(drop)
    }
}

impl Bucket for S3 {
    fn object(self: Arc<Self>, key: &str) -> Box<dyn Service> {
        Box::new(S3Object { s3: self, key: key.into(), accepts_wrong_digest: false.into() })
    }

    fn get(&self, key: &str, limit: Option<u64>) -> Result<Option<StoredObject>> {
        self.net.retry(|| self.get_once(key, None, limit))
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        let (mut keys, mut token) = (Vec::new(), None);
        loop {
            let request = self.client()?.list_objects_v2().bucket(&self.bucket).prefix(prefix);
            let request = request.set_continuation_token(token.clone());
            let page = self.net.retry(|| send("listing the bucket", request.clone().send()))?;
            let objects = page.contents.into_iter().flatten();
            keys.extend(objects.filter_map(|object| Some((object.key?, object.size?.try_into().ok()?))));
            let Some(next) = page.next_continuation_token.filter(|next| !next.is_empty()) else {
                return Ok(keys);
            };
            ensure!(token.replace(next.clone()) != Some(next), "the bucket's listing does not advance");
        }
    }

    fn each_version(&self, prefix: &str, each: &mut dyn FnMut(&str, Version)) -> Result<()> {
        self.versions_below(prefix, each)
    }

    fn put(&self, key: &str, bytes: &[u8], encryption: &Encryption) -> Result<()> {
        encryption.check_customer_key(self.customer_key.is_some())?;
        self.net.retry(|| self.put_like("writing to S3", (key, bytes), encryption, |put| put))
    }

    fn delete(&self, key: &str) -> Result<()> {
        self.net.retry(|| self.delete_once(key))
    }
}
