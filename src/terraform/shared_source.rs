//! The units of Terragrunt that take their module from the same `source`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::Program;
use super::dependencies::printed_json;
use crate::json::items;
use crate::sys::{from_here, real_path};

/// The filters of `terragrunt find` that match a source in any version. A path matches by its last part, since each unit
/// may spell it in its own way.
fn filters(source: &str) -> Vec<String> {
    let plain = source.split('?').next().unwrap_or_default().trim_end_matches('/');
    let is_path = plain.starts_with('.') || Path::new(plain).is_absolute();
    let (start, text) =
        if is_path { ("**/", plain.rsplit(['/', '\\']).next().unwrap_or_default()) } else { ("", plain) };
    // Any other character might mean something to the filter, where `?` stands for one character.
    let pattern = text.replace(|each: char| !each.is_ascii_alphanumeric() && !"/._-".contains(each), "?");
    ["", "/", "?ref?**", "/?ref?**", "?version?**"]
        .map(|end| format!("--filter=source={start}{pattern}{end}"))
        .into()
}

/// The other units below `root` that seem to have the `source` of `unit`. None of them is prepared for this.
pub fn units_with_source_of(
    program: &Program,
    unit: &Path,
    root: &Path,
    timeout: Duration,
) -> Result<Vec<PathBuf>> {
    let rendered = printed_json(program, unit, &["render", "--json"], timeout)?;
    let Some(source) = rendered["terraform"]["source"].as_str() else { return Ok(Vec::new()) };
    let (filters, own) = (filters(source), real_path(unit)?);
    let arguments = Vec::from_iter(["find", "--json"].into_iter().chain(filters.iter().map(String::as_str)));
    let found = printed_json(program, root, &arguments, timeout)?;
    let all = items(&found).filter_map(|unit| real_path(&root.join(unit["path"].as_str()?)).ok());
    Ok(all.filter(|other| *other != own).map(|other| from_here(&other)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_has_no_version_and_no_operator_of_the_source() {
        let first = |source| filters(source).swap_remove(0);
        assert_eq!(
            first("git::https://host/all.git//net?ref=v1"),
            "--filter=source=git??https?//host/all.git//net"
        );
        assert_eq!(first("../modules//a|!b/"), "--filter=source=**/a??b");
    }
}
