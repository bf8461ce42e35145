//! A STATE argument with the settings that go with it, and files that list many.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Config;

pub const WITHHELD_QUERY: &str = "?…";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateArg {
    pub argument: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    #[serde(skip_serializing_if = "Config::is_empty")]
    pub config: Config,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub via_cli: bool,
    /// Never stored: writing without a lock must be asked for each time.
    #[serde(skip)]
    pub without_lock: bool,
}

impl StateArg {
    pub fn to(argument: impl Into<PathBuf>) -> Self {
        StateArg { argument: argument.into(), ..StateArg::default() }
    }

    /// Without its query, an http URL could name another state, so the place of the query is marked.
    fn safe_argument(&self) -> String {
        let text = self.argument.to_string_lossy();
        location_of(&self.argument)
            + if is_url(&self.argument) && text.starts_with("http") && text.contains('?') {
                WITHHELD_QUERY
            } else {
                ""
            }
    }

    pub fn without_secrets(&self) -> Self {
        StateArg {
            argument: self.safe_argument().into(),
            config: self.config.without_secrets(),
            ..self.clone()
        }
    }

    /// The arguments that name it on a command line, without any secret.
    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.safe_argument()];
        words.extend(self.workspace.iter().map(|name| format!("--workspace={name}")));
        words.extend(self.config.as_flags("--backend-config"));
        words.extend(self.via_cli.then(|| "--via-cli".into()));
        words.extend(self.without_lock.then(|| "--lock=false".into()));
        words
    }
}

pub fn is_url(argument: &Path) -> bool {
    argument
        .to_string_lossy()
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+'))
}

/// Whether `user:pass/word@host` and `host:port/path@more` cannot be told apart here.
pub fn is_ambiguous(url: &str) -> bool {
    let rest = url.split_once(":/").map_or(url, |(_, rest)| rest.trim_start_matches('/'));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    authority.contains(':')
        && !authority.contains('@')
        && path.split('?').next().is_some_and(|path| path.contains('@'))
}

/// An argument as reports show it. A URL, even a mistyped one, loses the parts that may be credentials.
pub fn location_of(argument: &Path) -> String {
    let text = argument.to_string_lossy();
    let Some(colon) = text.find(":/").filter(|_| is_url(argument) || !argument.exists()) else {
        return text
            .strip_prefix("./")
            .filter(|rest| !rest.is_empty() && !rest.starts_with(['-', '/']))
            .unwrap_or(&text)
            .into();
    };
    let rest = text[colon + 1..].trim_start_matches('/');
    let user_lies_in = if is_ambiguous(&text) { rest } else { rest.split('/').next().unwrap_or_default() };
    let start = user_lies_in.rfind('@').map_or(0, |at| at + 1);
    format!("{}{}", &text[..text.len() - rest.len()], rest[start..].split('?').next().unwrap_or_default())
}

/// Reads one state on each line, followed by its own `KEY=VALUE` settings, quoted as in a shell.
pub fn read_list(name: &str, text: &str) -> Result<Vec<StateArg>> {
    let lines = text
        .lines()
        .map(str::trim)
        .enumerate()
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let references =
        lines.map(|(number, line)| read_line(line).with_context(|| format!("{name}:{}", number + 1)));
    let references: Vec<_> = references.collect::<Result<_>>()?;
    ensure!(!references.is_empty(), "{name} lists no state");
    Ok(references)
}

fn read_line(line: &str) -> Result<StateArg> {
    // As `find` prints it, spaces and all.
    if Path::new(line).exists() {
        return Ok(StateArg::to(line));
    }
    let words = shlex::split(line).context("a quote is not closed")?;
    let (argument, settings) = words.split_first().context("there is no state on this line")?;
    let mut config = Config::parse(settings)
        .context("after the state come its settings; put a name with spaces in quotes")?;
    let without_lock = match config.take("lock").as_deref() {
        None | Some("true") => false,
        Some("false") => true,
        Some(_) => anyhow::bail!("`lock` must be true or false"),
    };
    Ok(StateArg { workspace: config.take("workspace"), without_lock, config, ..StateArg::to(argument) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_credentials() {
        for (argument, shown) in [
            ("https://user:p@ss@host:8443/a@b?token=t", "https://host:8443/a@b"),
            ("https://user:p/ss@host/a", "https://host/a"),
            ("azurerm://account/c/key?sv=1&sig=s", "azurerm://account/c/key"),
            ("s3://bucket/env:/a@b/key", "s3://bucket/env:/a@b/key"),
            ("https://user:123/pass@host/a", "https://host/a"),
            ("azurerm:/account/c/key?sig=s", "azurerm:/account/c/key"),
            ("./-", "./-"),
        ] {
            assert_eq!(location_of(Path::new(argument)), shown);
        }
    }
}
