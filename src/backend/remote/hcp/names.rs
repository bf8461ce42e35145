//! How users name workspaces: by a URL, or by the settings of a block.

use anyhow::{Result, bail, ensure};

use crate::backend::settings::BackendSettings;
use crate::backend::{Place, StateArg};
use crate::json::to_text;
use crate::redact::strings_in;

pub const NAME: &str = "workspaces.name";
pub const PREFIX: &str = "workspaces.prefix";
pub const TAGS: &str = "workspaces.tags";
pub const PROJECT: &str = "workspaces.project";

/// Whether the API allows this as the name or the id of something.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// Narrows an argument to some tags and a project. False unless it is `hcp://HOST/ORG/`, which stands for every workspace.
pub fn narrow_organization(arg: &mut StateArg, tags: &[String], project: Option<&str>) -> bool {
    if !matches!(&arg.place, Place::Url(url) if parse_url(url).is_ok_and(|(_, _, name)| name.is_empty())) {
        return false;
    }
    let configured = arg.config.0.get(TAGS).map(strings_in).unwrap_or_default();
    arg.config.set(TAGS, &[&configured, tags].concat().into());
    arg.config.set(PROJECT, &project.into());
    true
}

/// The host, the organisation and the workspace of a URL. The workspace is empty if the URL stands for all.
pub fn parse_url(url: &str) -> Result<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let rest = if scheme.eq_ignore_ascii_case("hcp") { rest } else { "" };
    ensure!(
        !rest.contains(['@', '?']),
        "an hcp:// URL takes no user and no query. Run `terraform login` for a token, and narrow it with --tag and --project"
    );
    match rest.split('/').collect::<Vec<_>>()[..] {
        [host, organization, name] if is_name(organization) && (name.is_empty() || is_name(name)) => {
            Ok((host, organization, name))
        }
        _ => bail!(
            "expected hcp://HOST/ORG/WORKSPACE, or hcp://HOST/ORG/ for every workspace, as in hcp://app.terraform.io/my-org/"
        ),
    }
}

/// The tags in the settings, which are a list, a map, or text with commas. In a list or in text, one may be `KEY=VALUE`.
pub fn tags(settings: &BackendSettings) -> Result<Vec<(String, Option<String>)>> {
    let (listed, mut tags) = (settings.list(TAGS), Vec::new());
    for tag in listed.iter().flat_map(|text| text.split(',')).map(str::trim) {
        ensure!(!tag.is_empty() && !tag.starts_with('='), "a tag is NAME or NAME=VALUE");
        let (key, value) = tag.split_once('=').unzip();
        tags.push((key.unwrap_or(tag).into(), value.map(Into::into)));
    }
    for (name, value) in &settings.config.0 {
        let key = name.strip_prefix(TAGS).and_then(|rest| rest.strip_prefix('.'));
        tags.extend(key.zip(to_text(value).ok()).map(|(key, value)| (key.into(), Some(value.into()))));
    }
    Ok(tags)
}
