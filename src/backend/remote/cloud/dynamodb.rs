//! The s3 backend's lock table, which also holds a digest of each state.

use anyhow::{Context, Result, ensure};
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue;

use super::aws::send;
use crate::backend::Digest;
use crate::backend::lock::LockAttempt;
use crate::backend::remote::claim::Claim;
use crate::backend::remote::net::{Net, RequestError, unless};
use crate::terraform::LockInfo;

/// The rows of one state in a lock table.
pub struct Table<'a> {
    pub client: &'a Client,
    pub net: Net,
    pub name: &'a str,
    /// The state's name in the table: `BUCKET/KEY`.
    pub state: String,
}

fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.to_owned())
}

impl Table<'_> {
    fn digest_row(&self) -> String {
        format!("{}-md5", self.state)
    }

    fn get(&self, row: &str, field: &str) -> Result<Option<String>> {
        let request = self.client.get_item().table_name(self.name).key("LockID", text(row));
        let request = request.consistent_read(true);
        let answer = self.net.retry(|| send("reading the lock table", request.clone().send()))?;
        Ok(answer.item.and_then(|item| item.get(field)?.as_s().ok().cloned()))
    }

    /// Creates a row, in one request, which is a conflict if the row exists.
    fn create(&self, row: &str, field: &str, value: &str) -> Result<()> {
        let put =
            self.client.put_item().table_name(self.name).item("LockID", text(row)).item(field, text(value));
        let request = put.condition_expression("attribute_not_exists(LockID)").send();
        send("writing the lock table", request).map(drop)
    }

    /// Removes a row if it still has that value, so that a late or repeated request removes nobody else's.
    fn remove(&self, row: &str, field: &str, value: &str) -> Result<()> {
        let delete = self.client.delete_item().table_name(self.name).key("LockID", text(row));
        let request = delete
            .condition_expression("#field = :value")
            .expression_attribute_names("#field", field)
            .expression_attribute_values(":value", text(value));
        let answer = self.net.retry(|| send("deleting from the lock table", request.clone().send()));
        unless(answer, RequestError::is_conflict).map(drop)
    }

    pub fn lock(&self, claim: &Claim) -> Result<LockAttempt<()>> {
        let info = claim.info.to_json();
        let created = claim.request(self.net, || self.create(&self.state, "Info", &info));
        if unless(created, RequestError::is_conflict)?.is_some() {
            return Ok(LockAttempt::Taken(()));
        }
        let held = claim.unless_shown(self.get(&self.state, "Info"))?;
        Ok(claim.against(LockInfo::parse(held.unwrap_or_default().as_bytes())))
    }

    pub fn unlock(&self, info: &LockInfo) -> Result<()> {
        self.remove(&self.state, "Info", &info.to_json())
    }

    pub fn lock_text(&self) -> Result<Option<String>> {
        self.get(&self.state, "Info")
    }

    pub fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        let stored = self.lock_text()?.filter(|text| holder.is_in(text.as_bytes()));
        stored.map_or(Ok(()), |text| self.remove(&self.state, "Info", &text))
    }

    pub fn digest(&self) -> Result<Option<Digest>> {
        Ok(self.get(&self.digest_row(), "Digest")?.map(Digest))
    }

    /// Removes the digest before a write. False if there was none. Terraform refuses a state with a wrong digest and
    /// accepts one with none, so a crash before the new digest is stored leaves the state readable.
    pub fn withdraw_digest(&self, content: &[u8], may_be_wrong: bool) -> Result<bool> {
        let Some(recorded) = self.digest()? else { return Ok(false) };
        ensure!(
            may_be_wrong || !recorded.forbids_replacing(content),
            "the state does not match its digest in DynamoDB table {}, so Terraform refuses it too. \
             `tfstate-fix doctor` shows which version matches, and repairs it",
            self.name
        );
        self.remove(&self.digest_row(), "Digest", &recorded.0)?;
        Ok(true)
    }

    pub fn record_digest(&self, content: &[u8]) -> Result<()> {
        let created = self.net.retry(|| self.create(&self.digest_row(), "Digest", &Digest::of(content).0));
        unless(created, RequestError::is_conflict).map(drop).context(
            "the state has no digest in DynamoDB now, which Terraform accepts, and mends at its next write",
        )
    }
}
