//! Keeping the ACL of an object, which a PUT replaces with the default.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::types::{Grant, Grantee, ObjectOwnership, Permission};

use super::{RequestError, S3, send};

/// The name under which the grantees of a permission are kept with an object.
fn name_for(permission: &Permission) -> String {
    format!("grant-{}", permission.as_str())
}

/// A grantee as the headers of a PUT name it.
fn spelling(grantee: &Grantee) -> Option<String> {
    let names = [("id", grantee.id()), ("uri", grantee.uri()), ("emailAddress", grantee.email_address())];
    names.into_iter().find_map(|(kind, name)| Some(format!("{kind}=\"{}\"", name?)))
}

/// Adds the grants that [`S3::grants_to_keep`] gave. `WRITE` means nothing for an object, and a PUT cannot grant it.
pub fn with_grants(put: PutObjectFluentBuilder, kept: &BTreeMap<String, String>) -> PutObjectFluentBuilder {
    let grantees = |permission| kept.get(&name_for(&permission)).cloned();
    put.set_grant_full_control(grantees(Permission::FullControl))
        .set_grant_read(grantees(Permission::Read))
        .set_grant_read_acp(grantees(Permission::ReadAcp))
        .set_grant_write_acp(grantees(Permission::WriteAcp))
}

impl S3 {
    /// The grants that a write must send again. There are none if the settings decide the ACL, as they do for Terraform.
    pub(super) fn grants_to_keep(&self, key: &str) -> Result<BTreeMap<String, String>> {
        let mut kept = BTreeMap::<String, String>::new();
        if self.settings.is_initialized || self.settings.raw("acl").is_some() {
            return Ok(kept);
        }
        let request = self.client()?.get_object_acl().bucket(&self.bucket).key(key);
        let answer = self.net.retry(|| send("reading the state's ACL", request.clone().send()));
        let acl = match answer {
            Ok(acl) => acl,
            Err(error) => match error.downcast_ref().and_then(|error: &RequestError| error.status) {
                // The server has no ACLs.
                Some(405 | 501) => return Ok(kept),
                Some(403) if self.has_acls_turned_off()? => return Ok(kept),
                Some(403) => bail!(
                    "the state's ACL cannot be read (s3:GetObjectAcl), and a write would replace it, so nothing was \
                     written. Give --backend-config acl=NAME as the backend block has it, or --backend-config acl= if \
                     it has none"
                ),
                _ => return Err(error),
            },
        };
        let owner = acl.owner().and_then(|owner| owner.id()).unwrap_or_default();
        let is_default = |grant: &Grant| {
            let is_owner =
                |grantee: &Grantee| grantee.uri().is_none() && grantee.id().unwrap_or_default() == owner;
            grant.permission() == Some(&Permission::FullControl) && grant.grantee().is_none_or(is_owner)
        };
        // Sending the default would take a right that is not needed, and a bucket without ACLs would refuse it.
        if acl.grants().iter().all(is_default) {
            return Ok(kept);
        }
        for grant in acl.grants() {
            let (permission, grantee) = grant.permission().zip(grant.grantee().and_then(spelling)).context(
                "the state's ACL has a grant that cannot be kept, so nothing was written. Give --backend-config \
                 acl=NAME as the backend block has it",
            )?;
            kept.entry(name_for(permission))
                .and_modify(|all| *all = format!("{all}, {grantee}"))
                .or_insert(grantee);
        }
        Ok(kept)
    }

    /// Whether the bucket is known to ignore ACLs.
    fn has_acls_turned_off(&self) -> Result<bool> {
        let request = self.client()?.get_bucket_ownership_controls().bucket(&self.bucket);
        let answer = self.net.retry(|| send("reading the bucket's ownership", request.clone().send()));
        let controls = answer.ok().and_then(|answer| answer.ownership_controls);
        let mut rules = controls.iter().flat_map(|controls| controls.rules());
        Ok(rules.any(|rule| *rule.object_ownership() == ObjectOwnership::BucketOwnerEnforced))
    }
}
