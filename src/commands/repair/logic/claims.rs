//! The findings that stay unpatched, and that keep a more general migration from the same repair.

use std::collections::HashMap;

use crate::address::ObjectAddress;
use crate::migration::Migration;
use crate::model::Finding;

/// The ids of the migrations that have left a finding, by the addresses that it would change.
#[derive(Default)]
pub struct Claims(HashMap<ObjectAddress, Vec<String>>);

impl Claims {
    pub fn of(findings: &[Finding]) -> Self {
        let mut claims = Claims::default();
        for finding in findings {
            claims.add(finding);
        }
        claims
    }

    pub fn add(&mut self, finding: &Finding) {
        if finding.is_in_patch() {
            return;
        }
        let changed = finding.changes.iter().filter_map(|change| change.address.as_ref());
        for address in changed.chain([&finding.address]) {
            self.0.entry(address.clone()).or_default().push(finding.origin.name().into());
        }
    }

    /// Whether `migration` gives way to one of `all` at this address, or at its whole resource.
    pub fn keep_from(&self, migration: &Migration, address: &ObjectAddress, all: &[&Migration]) -> bool {
        let has_claim = |address: &ObjectAddress| {
            let ids = self.0.get(address).map_or(&[][..], Vec::as_slice);
            all.iter().any(|other| {
                ids.contains(&other.about.id) && migration.properties.gives_way_to(&other.properties)
            })
        };
        migration.properties.is_fallback()
            && (has_claim(address) || has_claim(&address.instance.resource.clone().into()))
    }
}
