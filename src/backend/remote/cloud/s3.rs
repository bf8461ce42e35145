//! The s3 backend.

mod acl;
mod lock_evidence;
mod versions;

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_sdk_s3::config::{RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use sha2::{Digest as _, Sha256};

use super::aws;
use super::aws::describe;
use super::dynamodb::Table;
use crate::backend::lock::Attempt;
use crate::backend::remote::claim::Claim;
use crate::backend::remote::encoding::{base64, escape, from_base64, md5};
use crate::backend::remote::net::{Net, RequestError, unless};
use crate::backend::remote::runtime::{Lazy, block_on};
use crate::backend::remote::{Bucket, Digest, Encryption, JSON, LockMode, Seen, Service, Stored};
use crate::backend::settings::BackendSettings;
use crate::backend::{LockSearch, Version};
use crate::terraform::LockInfo;

/// The `skip_…` checks that are listed and not read are ones that we never make.
pub const SETTINGS: &str = "bucket key region workspace_key_prefix use_lockfile dynamodb_table acl encrypt \
                            kms_key_id
    sse_customer_key access_key secret_key token profile shared_config_files shared_credentials_file
    shared_credentials_files role_arn session_name external_id assume_role.role_arn assume_role.session_name
    assume_role.external_id assume_role.duration assume_role.policy assume_role.policy_arns
    assume_role_with_web_identity.role_arn assume_role_with_web_identity.session_name
    assume_role_with_web_identity.web_identity_token_file endpoint dynamodb_endpoint sts_endpoint \
                            iam_endpoint
    endpoints.s3 endpoints.dynamodb endpoints.sts endpoints.iam use_path_style force_path_style \
                            use_fips_endpoint
    use_dualstack_endpoint custom_ca_bundle max_retries skip_s3_checksum skip_metadata_api_check
    skip_credentials_validation skip_requesting_account_id skip_region_validation skip_get_ec2_platforms
    found_by_prefix";

/// The setting that marks a state as one of many that share their lock settings. As a setting, it reaches saved plans.
pub const FOUND_BY_PREFIX: &str = "found_by_prefix";

const FLAGS: &str =
    "--backend-config use_lockfile=true, or dynamodb_table=TABLE, or both, as the backend block has it";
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

/// One S3 bucket, with its lock table if it has one.
pub struct S3 {
    settings: BackendSettings,
    net: Net,
    bucket: String,
    uses_lock_file: bool,
    table: Option<String>,
    skips_checksum: bool,
    /// What the settings ask for.
    encryption: Encryption,
    /// The key and its MD5, both in base64.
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
        let encrypts = settings.is_on("encrypt", &[])?;
        // Terraform uses either key only together with `encrypt`.
        let customer_key =
            settings.or_env("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]).filter(|_| encrypts).map(|key| {
                let bytes = from_base64(&key)
                    .filter(|bytes| bytes.len() == 32)
                    .context("`sse_customer_key` must be 32 bytes in base64")?;
                Ok::<_, anyhow::Error>((key, base64(&md5(&bytes))))
            });
        let usual = Net::new(timeout);
        Ok(S3 {
            settings: settings.clone(),
            net: Net { retries: settings.number("max_retries", &[])?.unwrap_or(usual.retries), ..usual },
            bucket: settings.required("bucket")?,
            uses_lock_file: settings.is_on("use_lockfile", &[])?,
            table: settings.text("dynamodb_table"),
            skips_checksum: settings.is_on("skip_s3_checksum", &[])?,
            encryption: configured_encryption(settings),
            customer_key: customer_key.transpose()?,
            has_no_default: OnceLock::new(),
            clients: Lazy::new(),
        })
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
            Ok((
                aws_sdk_s3::Client::from_conf(s3.build()),
                aws_sdk_dynamodb::Client::from_conf(dynamodb.build()),
            ))
        })
    }

    fn table(&self, key: &str) -> Result<Option<Table<'_>>> {
        let client = &self.clients()?.1;
        Ok(self.table.as_deref().map(|name| Table {
            client,
            net: self.net,
            name,
            state: format!("{}/{key}", self.bucket),
        }))
    }

    fn get_once(&self, key: &str, version: Option<&str>, limit: Option<u64>) -> Result<Option<Stored>> {
        let mut request = self
            .clients()?
            .0
            .get_object()
            .bucket(&self.bucket)
            .key(key)
            .set_version_id(version.map(Into::into))
            .set_range(limit.map(|limit| format!("bytes=0-{}", limit - 1)));
        if let Some((key, digest)) = &self.customer_key {
            request =
                request.sse_customer_algorithm("AES256").sse_customer_key(key).sse_customer_key_md5(digest);
        }
        let answer = block_on(request.send()).map_err(|error| describe("reading from S3", error));
        let answer = match answer {
            Err(error) if error.downcast_ref().is_some_and(RequestError::is_empty_object) => {
                return Ok(Some(Stored::default()));
            }
            answer => {
                unless(answer, |error| ["NoSuchKey", "NoSuchVersion"].contains(&error.detail.as_str()))?
            }
        };
        let Some(mut object) = answer else { return Ok(None) };
        // The client has read the whole body already.
        let bytes = block_on(std::mem::take(&mut object.body).collect())?.into_bytes();
        Ok(Some(self.stored(object, bytes.into())))
    }

    fn stored(&self, object: GetObjectOutput, bytes: Vec<u8>) -> Stored {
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
        Stored {
            bytes,
            version: object.e_tag,
            encryption,
            kept: headers.chain(metadata).collect(),
            ..Stored::default()
        }
    }

    /// Whether a PUT must name the algorithm that `like` has without a key. Naming it overrides the bucket's default.
    fn must_repeat_algorithm(&self, like: &Encryption) -> Result<bool> {
        if like.algorithm.is_none() {
            return Ok(false);
        }
        let request = self.clients()?.0.get_bucket_encryption().bucket(&self.bucket);
        let has_no_default = self.has_no_default.get_or_init(|| {
            let ask = || {
                block_on(request.clone().send())
                    .map_err(|error| describe("reading the bucket's encryption", error))
            };
            // Without the right to ask, it is taken to have one, as every bucket of AWS has.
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
        let (send, mut like) =
            (|like: &Encryption| self.send(what, finish(self.upload(key, bytes, like)?)), like.clone());
        match send(&like) {
            Err(error)
                if error.downcast_ref().is_some_and(|refusal| insist_on_algorithm(refusal, &mut like)) =>
            {
                send(&like)
            }
            answer => answer,
        }
    }

    /// A PUT with a checksum, the ACL, and the key of `like` or else the encryption of the settings.
    fn upload(&self, key: &str, bytes: &[u8], like: &Encryption) -> Result<PutObjectFluentBuilder> {
        let request = self
            .clients()?
            .0
            .put_object()
            .bucket(&self.bucket)
            .key(key)
            .body(bytes.to_vec().into())
            .content_type(JSON);
        let request = request.set_acl(self.settings.text("acl").map(|acl| acl.as_str().into()));
        let request = if self.skips_checksum {
            request.content_md5(base64(&md5(bytes)))
        } else {
            request.checksum_sha256(base64(&Sha256::digest(bytes)))
        };
        if let Some((key, digest)) = &self.customer_key {
            return Ok(request
                .sse_customer_algorithm("AES256")
                .sse_customer_key(key)
                .sse_customer_key_md5(digest));
        }
        let keeps_own = like.service == "s3"
            && self.encryption.key.is_none()
            && (like.key.is_some() || self.must_repeat_algorithm(like)?);
        let Encryption { algorithm, key, uses_bucket_key, .. } =
            if keeps_own { like } else { &self.encryption };
        let request = request.set_server_side_encryption(algorithm.as_deref().map(Into::into));
        Ok(request
            .set_ssekms_key_id(key.clone())
            .set_bucket_key_enabled(uses_bucket_key.filter(|_| key.is_some())))
    }

    fn send(&self, what: &'static str, request: PutObjectFluentBuilder) -> Result<()> {
        block_on(request.send()).map(drop).map_err(|error| describe(what, error))
    }

    fn delete_once(&self, key: &str) -> Result<()> {
        let request = self.clients()?.0.delete_object().bucket(&self.bucket).key(key);
        block_on(request.send()).map(drop).map_err(|error| describe("deleting from S3", error))
    }

    fn lock_file(&self, key: &str, claim: &Claim, seen: &Seen) -> Result<Attempt<()>> {
        let (file, text) = (format!("{key}.tflock"), claim.info.to_json());
        let encryption = seen.encryption.inherited(&self.settings);
        let created = claim.request(self.net, || {
            self.put_like("locking", (&file, &text), &encryption, |put| put.if_none_match("*"))
        });
        if unless(created, RequestError::is_conflict)?.is_some() {
            return Ok(Attempt::Taken(()));
        }
        let held = claim.unless_shown(self.get(&file, None))?;
        Ok(claim.against(LockInfo::parse(&held.unwrap_or_default().bytes)))
    }

    /// Looks before each try: after a lost answer, the file may be someone else's already.
    fn unlock_file(&self, key: &str, info: &LockInfo) -> Result<()> {
        let file = format!("{key}.tflock");
        self.net.retry(|| match self.get_once(&file, None, None)? {
            Some(lock) if info.is_in(&lock.bytes) => self.delete_once(&file),
            _ => Ok(()),
        })
    }
}

impl Service for S3 {
    fn get(&self, key: &str, limit: Option<u64>) -> Result<Option<Stored>> {
        self.net.retry(|| self.get_once(key, None, limit))
    }

    fn check_lock_settings(&self) -> Result<()> {
        self.check_table_is_stated()
    }

    fn check_lock_is_own(&self, key: &str) -> Result<()> {
        self.check_lock_evidence(key)
    }

    fn lock_mode(&self) -> LockMode {
        match (self.uses_lock_file, &self.table) {
            (true, None) => LockMode::Known("S3 lock file".into()),
            (true, Some(table)) => LockMode::Known(format!("S3 lock file and DynamoDB table {table}")),
            (false, Some(table)) => LockMode::Known(format!("DynamoDB table {table}")),
            (false, None) if self.settings.is_initialized => LockMode::Absent,
            (false, None) => LockMode::Unstated(FLAGS),
        }
    }

    fn unlocked_risk(&self) -> &'static str {
        let risk = ". If this state uses DynamoDB, give dynamodb_table too, or Terraform will find a wrong \
                    digest and refuse it";
        if self.table.is_none() && !self.uses_lock_file && !self.settings.is_initialized { risk } else { "" }
    }

    /// The file comes first, as in Terraform.
    fn lock(&self, key: &str, claim: &Claim, seen: &Seen) -> Result<Attempt<()>> {
        if self.uses_lock_file
            && let held @ Attempt::HeldBy(_) = self.lock_file(key, claim, seen)?
        {
            return Ok(held);
        }
        let attempt = self.table(key)?.map_or(Ok(Attempt::Taken(())), |table| table.lock(claim))?;
        if self.uses_lock_file && matches!(attempt, Attempt::HeldBy(_)) {
            claim.unless_shown(self.unlock_file(key, &claim.info))?;
        }
        Ok(attempt)
    }

    fn unlock(&self, key: &str, info: &LockInfo) -> Result<()> {
        let row = self.table(key)?.map_or(Ok(()), |table| table.unlock(info));
        if self.uses_lock_file { self.unlock_file(key, info).and(row) } else { row }
    }

    fn holder(&self, key: &str, search: LockSearch) -> Result<Option<LockInfo>> {
        let mut stored =
            self.table(key)?.map(|table| table.lock_text()).transpose()?.flatten().map(String::into_bytes);
        if stored.is_none() && self.uses_lock_file && (self.table.is_none() || search == LockSearch::Thorough)
        {
            stored = self.get(&format!("{key}.tflock"), None)?.map(|file| file.bytes);
        }
        Ok(stored.map(|bytes| LockInfo::parse(&bytes).unwrap_or_default()))
    }

    fn break_lock(&self, key: &str, holder: &LockInfo) -> Result<()> {
        self.table(key)?.map_or(Ok(()), |table| table.break_lock(holder))?;
        if self.uses_lock_file { self.unlock_file(key, holder) } else { Ok(()) }
    }

    fn versions(&self, key: &str, _: Option<u64>) -> Result<Vec<Version>> {
        self.list_versions(key)
    }

    fn read_version(&self, key: &str, id: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = id.strip_prefix("version:").filter(|id| !id.is_empty()) else { return Ok(None) };
        Ok(self.net.retry(|| self.get_once(key, Some(id), None))?.map(|object| object.bytes))
    }

    fn digest(&self, key: &str) -> Result<Option<Digest>> {
        self.table(key)?.map_or(Ok(None), |table| table.digest())
    }

    fn prepare(
        &self,
        key: &str,
        content: &[u8],
        current: &mut Stored,
        _: Option<&LockInfo>,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        if current.version.is_some() {
            current.kept.extend(self.grants_to_keep(key)?);
            let request = self.clients()?.0.get_object_tagging().bucket(&self.bucket).key(key);
            let answer = self.net.retry(|| {
                block_on(request.clone().send()).map_err(|error| describe("reading the state's tags", error))
            });
            match unless(answer, |error| matches!(error.status, Some(403 | 405 | 501)))? {
                Some(tags) if tags.tag_set.is_empty() => {}
                Some(tags) => {
                    let pairs: Vec<_> = tags
                        .tag_set
                        .iter()
                        .map(|tag| format!("{}={}", escape(&tag.key), escape(&tag.value)))
                        .collect();
                    current.kept.insert("tagging".into(), pairs.join("&"));
                }
                None => warnings.push(
                    "the state's tags cannot be read (s3:GetObjectTagging), so any that it has are lost, as \
                     in Terraform's own writes"
                        .into(),
                ),
            }
        }
        let Some(table) = self.table(key)? else { return Ok(()) };
        let had_digest = table.withdraw_digest(content, current.may_have_wrong_digest)?;
        // A team that has only the lock file would not keep a new digest up to date.
        current.gets_digest = had_digest || self.settings.is_initialized || !self.uses_lock_file;
        Ok(())
    }

    fn write(&self, key: &str, current: &Stored, bytes: &[u8], _: Option<&LockInfo>) -> Result<()> {
        let kept = |name: &str| current.kept.get(name).cloned();
        let metadata = current
            .kept
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(METADATA)?.to_owned(), value.clone())));
        let request = self
            .upload(key, bytes, &current.encryption.inherited(&self.settings))?
            .content_type(kept("content-type").unwrap_or(JSON.into()))
            .set_cache_control(kept("cache-control"))
            .set_content_disposition(kept("content-disposition"))
            .set_content_language(kept("content-language"))
            .set_storage_class(kept("storage-class").map(|class| class.as_str().into()))
            .set_tagging(kept("tagging"))
            .set_metadata(Some(metadata.collect()));
        let request = acl::with_grants(request, &current.kept);
        let request = match &current.version {
            _ if current.is_unconditional => request,
            Some(tag) => request.if_match(tag),
            None => request.if_none_match("*"),
        };
        self.send("writing the state", request)
    }

    /// Ceph takes an ETag only without its quotes, and some servers take no condition at all.
    fn adapt(&self, refusal: &RequestError, current: &mut Stored) -> bool {
        if !refusal.is_about_condition() {
            return !self.settings.is_initialized && insist_on_algorithm(refusal, &mut current.encryption);
        }
        match &mut current.version {
            Some(tag) if tag.contains('"') => tag.retain(|c| c != '"'),
            _ => return !std::mem::replace(&mut current.is_unconditional, true),
        }
        true
    }

    fn settle(&self, key: &str, current: &Stored, content: &[u8]) -> Result<()> {
        match self.table(key)? {
            Some(table) if current.gets_digest => table.record_digest(content),
            _ => Ok(()),
        }
    }
}

impl Bucket for S3 {
    fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        let (mut keys, mut token) = (Vec::new(), None);
        loop {
            let request = self
                .clients()?
                .0
                .list_objects_v2()
                .bucket(&self.bucket)
                .prefix(prefix)
                .set_continuation_token(token.clone());
            let page = self.net.retry(|| {
                block_on(request.clone().send()).map_err(|error| describe("listing the bucket", error))
            })?;
            let objects = page.contents.into_iter().flatten();
            keys.extend(objects.filter_map(|object| Some((object.key?, object.size?.try_into().ok()?))));
            let Some(next) = page.next_continuation_token.filter(|next| !next.is_empty()) else {
                return Ok(keys);
            };
            ensure!(token.replace(next.clone()) != Some(next), "the bucket's listing does not advance");
        }
    }

    fn put(&self, key: &str, bytes: &[u8], encryption: &Encryption) -> Result<()> {
        encryption.check_customer_key(self.customer_key.is_some())?;
        self.net.retry(|| self.put_like("writing to S3", (key, bytes), encryption, |put| put))
    }

    fn delete(&self, key: &str) -> Result<()> {
        self.net.retry(|| self.delete_once(key))
    }
}
