//! What the stamp of a state says about the marks of its entries.

use super::Resource;

/// Notes which resources have the marks of their schemas, given the version that the state is stamped with.
///
/// Terraform writes them since 1.8. OpenTofu does at least since 1.9, but not for data sources.
pub fn note_writer(resources: &mut [Resource], stamp: Option<&str>) {
    let Some(version) = stamp.and_then(|stamp| stamp.parse::<semver::Version>().ok()) else { return };
    let version = (version.major, version.minor);
    if version < (1, 8) {
        return;
    }
    // Only the providers' registries tell the two programs apart.
    let is_terraform = resources.iter().any(|resource| resource.provider.is_from_terraform())
        && !resources.iter().any(|resource| resource.provider.is_from_opentofu());
    for resource in resources {
        resource.has_schema_marks = is_terraform || (!resource.is_data && version >= (1, 9));
    }
}
