//! One state in an S3 bucket: its two kinds of lock, its digest, and what a write keeps of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::{METADATA, S3, acl, insist_on_algorithm, send};
use crate::backend::abilities::Digests;
use crate::backend::lock::LockAttempt;
use crate::backend::remote::claim::Claim;
use crate::backend::remote::cloud::dynamodb::Table;
use crate::backend::remote::encoding::escape;
use crate::backend::remote::net::{RequestError, unless};
use crate::backend::remote::{Bucket, JSON, LockMode, Seen, Service, StoredObject};
use crate::backend::{Abilities, Digest, LockSearch, Locks};
use crate::terraform::LockInfo;

const FLAGS: &str =
    "--backend-config use_lockfile=true, or dynamodb_table=TABLE, or both, as the backend block has it";

/// One state in an [`S3`] bucket.
pub struct S3Object {
    pub s3: Arc<S3>,
    pub key: String,
    pub accepts_wrong_digest: AtomicBool,
}

impl S3Object {
    fn table(&self) -> Result<Option<Table<'_>>> {
        let S3 { table, net, bucket, .. } = &*self.s3;
        let (client, state) = (&self.s3.clients()?.1, format!("{bucket}/{}", self.key));
        Ok(table.as_deref().map(|name| Table { client, net: *net, name, state }))
    }

    pub fn lock_key(&self) -> String {
        format!("{}.tflock", self.key)
    }

    fn lock_file(&self, claim: &Claim, seen: &Seen) -> Result<LockAttempt<()>> {
        let (file, text) = (self.lock_key(), claim.info.to_json().into_bytes());
        let encryption = seen.encryption.inherited(&self.s3.settings);
        let create =
            || self.s3.put_like("locking", (&file, &text), &encryption, |put| put.if_none_match("*"));
        if unless(claim.request(self.s3.net, create), RequestError::is_conflict)?.is_some() {
            return Ok(LockAttempt::Taken(()));
        }
        let held = claim.unless_shown(self.s3.get(&file, None))?;
        Ok(claim.against(LockInfo::parse(&held.unwrap_or_default().bytes)))
    }

    /// Deletes the lock file if it is this lock's. Each try looks first: after a lost answer, it may be another's.
    fn unlock_file(&self, info: &LockInfo) -> Result<()> {
        if !self.s3.uses_lock_file {
            return Ok(());
        }
        self.s3.net.retry(|| match self.s3.get_once(&self.lock_key(), None, None)? {
            Some(lock) if info.is_in(&lock.bytes) => self.s3.delete_once(&self.lock_key()),
            _ => Ok(()),
        })
    }

    fn keep_tags(&self, current: &mut StoredObject) -> Result<()> {
        let request = self.s3.client()?.get_object_tagging().bucket(&self.s3.bucket).key(&self.key);
        let answer = self.s3.net.retry(|| send("reading the state's tags", request.clone().send()));
        match unless(answer, RequestError::is_unavailable)? {
            Some(tags) if tags.tag_set.is_empty() => {}
            Some(tags) => {
                let pairs =
                    tags.tag_set.iter().map(|tag| format!("{}={}", escape(&tag.key), escape(&tag.value)));
                current.kept.insert("tagging".into(), Vec::from_iter(pairs).join("&"));
            }
            None => current.warnings.push(
                "the state's tags cannot be read (s3:GetObjectTagging), so any that it has are lost, as in \
                 Terraform's own writes"
                    .into(),
            ),
        }
        Ok(())
    }
}

impl Service for S3Object {
    fn get(&self, limit: Option<u64>) -> Result<Option<StoredObject>> {
        self.s3.get(&self.key, limit)
    }

    fn abilities(&self) -> Abilities<'_> {
        Abilities { locks: Some(self), versions: Some(self), digests: Some(self), ..Abilities::default() }
    }

    fn check_writable(&self, takes_lock: bool) -> Result<()> {
        if takes_lock { self.check_table_is_stated() } else { Ok(()) }
    }

    fn check_lock_is_own(&self) -> Result<()> {
        self.check_lock_evidence()
    }

    fn lock_mode(&self) -> LockMode {
        match (self.s3.uses_lock_file, &self.s3.table) {
            (true, None) => LockMode::Known("S3 lock file".into()),
            (true, Some(table)) => LockMode::Known(format!("S3 lock file and DynamoDB table {table}")),
            (false, Some(table)) => LockMode::Known(format!("DynamoDB table {table}")),
            (false, None) if self.s3.settings.is_initialized => LockMode::Absent,
            (false, None) => LockMode::Unstated(FLAGS),
        }
    }

    fn unlocked_risk(&self) -> &'static str {
        let risk = ". If this state uses DynamoDB, give dynamodb_table too, or Terraform will find a wrong \
                    digest and refuse it";
        if matches!(self.lock_mode(), LockMode::Unstated(_)) { risk } else { "" }
    }

    /// Takes the lock file first and then the table's row, as Terraform does.
    fn lock(&self, claim: &Claim, seen: &Seen) -> Result<LockAttempt<()>> {
        if self.s3.uses_lock_file
            && let held @ LockAttempt::HeldBy(_) = self.lock_file(claim, seen)?
        {
            return Ok(held);
        }
        let attempt = self.table()?.map_or(Ok(LockAttempt::Taken(())), |table| table.lock(claim))?;
        if matches!(attempt, LockAttempt::HeldBy(_)) {
            claim.unless_shown(self.unlock_file(&claim.info))?;
        }
        Ok(attempt)
    }

    fn unlock(&self, info: &LockInfo) -> Result<()> {
        let row = self.table()?.map_or(Ok(()), |table| table.unlock(info));
        self.unlock_file(info).and(row)
    }

    fn prepare(&self, old: &[u8], current: &mut StoredObject, _: Option<&LockInfo>) -> Result<()> {
        if current.version.is_some() {
            current.kept.extend(self.s3.grants_to_keep(&self.key)?);
            self.keep_tags(current)?;
        }
        let Some(table) = self.table()? else { return Ok(()) };
        let had_digest = table.withdraw_digest(old, self.accepts_wrong_digest.load(Ordering::Relaxed))?;
        // A team that has only the lock file would not keep a new digest up to date.
        current.gets_digest = had_digest || self.s3.settings.is_initialized || !self.s3.uses_lock_file;
        Ok(())
    }

    fn write(&self, current: &StoredObject, bytes: &[u8], _: Option<&LockInfo>) -> Result<()> {
        let kept = |name: &str| current.kept.get(name).cloned();
        let as_metadata = |(name, value): (&String, &String)| {
            Some((name.strip_prefix(METADATA)?.to_owned(), value.clone()))
        };
        let request = self.s3.upload(&self.key, bytes, &current.encryption.inherited(&self.s3.settings))?;
        let request = request
            .content_type(kept("content-type").unwrap_or(JSON.into()))
            .set_cache_control(kept("cache-control"))
            .set_content_disposition(kept("content-disposition"))
            .set_content_language(kept("content-language"))
            .set_storage_class(kept("storage-class").map(|class| class.as_str().into()))
            .set_tagging(kept("tagging"))
            .set_metadata(Some(current.kept.iter().filter_map(as_metadata).collect()));
        let request = acl::with_grants(request, &current.kept);
        let request = match &current.version {
            _ if current.is_unconditional => request,
            Some(tag) => request.if_match(tag),
            None => request.if_none_match("*"),
        };
        send("writing the state", request.send()).map(drop)
    }

    /// Unquotes the ETag, as Ceph needs it, and then drops the condition, which some servers do not take at all.
    fn adapt(&self, refusal: &RequestError, current: &mut StoredObject) -> bool {
        if !refusal.is_about_condition() {
            return !self.s3.settings.is_initialized && insist_on_algorithm(refusal, &mut current.encryption);
        }
        match &mut current.version {
            Some(tag) if tag.contains('"') => tag.retain(|c| c != '"'),
            _ => return !std::mem::replace(&mut current.is_unconditional, true),
        }
        true
    }

    fn settle(&self, current: &StoredObject, content: &[u8]) -> Result<()> {
        match self.table()? {
            Some(table) if current.gets_digest => table.record_digest(content),
            _ => Ok(()),
        }
    }
}

impl Locks for S3Object {
    fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>> {
        let row = self.table()?.map_or(Ok(None), |table| table.lock_text())?;
        let mut stored = row.map(String::into_bytes);
        let may_ask_again = self.s3.table.is_none() || search == LockSearch::Thorough;
        if stored.is_none() && self.s3.uses_lock_file && may_ask_again {
            stored = self.s3.get(&self.lock_key(), None)?.map(|file| file.bytes);
        }
        Ok(stored.map(|bytes| LockInfo::parse(&bytes).unwrap_or_default()))
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.table()?.map_or(Ok(()), |table| table.break_lock(holder))?;
        self.unlock_file(holder)
    }

    fn unreadable_lock_file(&self) -> Option<String> {
        let file = self.s3.get(&self.lock_key(), None).ok()??;
        LockInfo::parse(&file.bytes).is_none().then(|| format!("s3://{}/{}", self.s3.bucket, self.lock_key()))
    }
}

impl Digests for S3Object {
    fn digest(&self) -> Result<Option<Digest>> {
        self.table()?.map_or(Ok(None), |table| table.digest())
    }

    fn accept_wrong_digest(&self) {
        self.accepts_wrong_digest.store(true, Ordering::Relaxed);
    }
}
