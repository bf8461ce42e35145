//! A STATE argument with the settings that go with it, and files that list many.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Config;
use crate::base::{pattern, portable_text};
use crate::sys;

/// The most states in one list. Each takes some kilobytes, however short its name is.
const MOST_LISTED: usize = 100_000;

pub const WITHHELD_QUERY: &str = "?…";

/// A file, a folder or a URL, as the user names it.
#[derive(Clone, Default)]
pub enum Place {
    /// `-`
    #[default]
    Standard,
    Path(PathBuf),
    /// A URL, which may hold credentials.
    Url(String),
}

impl Place {
    pub fn parse(argument: impl Into<PathBuf>) -> Self {
        let path = argument.into();
        let text = path.to_string_lossy();
        match text.split_once("://") {
            Some((scheme, _)) if scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+') => {
                Place::Url(text.into())
            }
            _ if text == "-" => Place::Standard,
            _ => Place::Path(path),
        }
    }

    /// Reads the place for backups. A mistyped URL is refused, since the backups would land in a local folder.
    pub fn of_backups(argument: &Path) -> Result<Self> {
        let Place::Path(path) = Place::parse(argument) else { return Ok(Place::parse(argument)) };
        // One letter before the colon is a drive of Windows.
        ensure!(
            !pattern("^[A-Za-z][A-Za-z0-9+]+:").is_match(&path.to_string_lossy()),
            "a URL has two slashes after its colon, as in s3://bucket/prefix/. For a directory of this name, write ./ \
             before it"
        );
        Ok(Place::Path(sys::with_home(&path)?))
    }

    pub fn is_url(&self) -> bool {
        matches!(self, Place::Url(_))
    }

    /// The folder that it names, if it is one.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Place::Path(path) if path.is_dir() => Some(path),
            _ => None,
        }
    }

    /// The place as reports show it.
    pub fn location(&self) -> String {
        match self {
            Place::Standard => "-".into(),
            Place::Path(path) => location_of(path),
            Place::Url(url) => without_credentials(url),
        }
    }

    /// The argument that names the place again, without any secret. Without its query, an http URL could name another
    /// state, so a mark stands for the query.
    pub fn safe_argument(&self) -> String {
        let has_query =
            matches!(self, Place::Url(url) if url.to_lowercase().starts_with("http") && url.contains('?'));
        self.location() + if has_query { WITHHELD_QUERY } else { "" }
    }
}

/// A STATE argument with the settings that go with it.
#[derive(Clone, Default)]
pub struct StateArg {
    pub place: Place,
    /// The environment of a directory, which follows its path as in `app@prod`.
    pub environment: Option<String>,
    pub workspace: Option<String>,
    pub config: Config,
    pub via_cli: bool,
    pub without_lock: bool,
    /// The state is the destination of a move, and need not exist yet.
    pub may_be_new: bool,
}

impl StateArg {
    pub fn to(argument: impl Into<PathBuf>) -> Self {
        let place = Place::parse(argument);
        match split_environment(&place) {
            Some((folder, name)) => {
                StateArg { place: Place::Path(folder), environment: Some(name), ..StateArg::default() }
            }
            None => StateArg { place, ..StateArg::default() },
        }
    }

    /// The place and the environment as reports show them.
    pub fn location(&self) -> String {
        self.with_environment(self.place.location())
    }

    /// The one word that names the place and the environment again, without any secret.
    pub fn argument(&self) -> String {
        self.with_environment(self.place.safe_argument())
    }

    /// A spelling of the place, followed by the environment.
    pub fn with_environment(&self, place: String) -> String {
        let Some(name) = &self.environment else { return place };
        let trimmed = place.trim_end_matches('/');
        format!("{}@{name}", if trimmed.is_empty() { &place } else { trimmed })
    }

    /// The arguments that name it on a command line, without any secret.
    pub fn words(&self) -> Vec<String> {
        let argument = self.argument();
        let reads_as_flag = matches!(self.place, Place::Path(_)) && argument.starts_with('-');
        let mut words = vec![if reads_as_flag { format!("./{argument}") } else { argument }];
        words.extend(self.workspace.iter().map(|name| format!("--workspace={name}")));
        words.extend(self.config.as_flags("--backend-config"));
        words.extend(self.via_cli.then(|| "--via-cli".into()));
        words.extend(self.without_lock.then(|| "--lock=false".into()));
        words
    }
}

pub(super) fn is_environment_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// The directory and the environment of `DIR@NAME`. A path that exists means itself.
fn split_environment(place: &Place) -> Option<(PathBuf, String)> {
    let Place::Path(path) = place else { return None };
    let (folder, name) = path.to_str()?.rsplit_once('@')?;
    let folder = Path::new(if folder.is_empty() { "." } else { folder });
    (is_environment_name(name) && path.symlink_metadata().is_err() && folder.is_dir())
        .then(|| (folder.into(), name.into()))
}

/// Whether `user:pass/word@host` and `host:port/path@more` cannot be told apart here.
pub fn is_ambiguous(url: &str) -> bool {
    let rest = url.split_once(":/").map_or(url, |(_, rest)| rest.trim_start_matches('/'));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    authority.contains(':')
        && !authority.contains('@')
        && path.split('?').next().is_some_and(|path| path.contains('@'))
}

/// A path as reports show it. One that does not exist may be a mistyped URL.
pub fn location_of(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.contains(":/") && !path.exists() {
        return without_credentials(&text);
    }
    let text = portable_text(path);
    // Without its `./`, such a path would read as a flag, a home directory or a mistyped URL.
    let is_plain =
        |rest: &&str| !rest.is_empty() && !rest.starts_with(['-', '/', '~']) && !rest.contains(":/");
    text.strip_prefix("./").filter(is_plain).unwrap_or(&text).into()
}

/// A URL without its user, its password and its query.
pub fn without_credentials(url: &str) -> String {
    let rest = url.split_once(":/").map_or(url, |(_, rest)| rest.trim_start_matches('/'));
    let user_lies_in = if is_ambiguous(url) { rest } else { rest.split('/').next().unwrap_or_default() };
    let start = user_lies_in.rfind('@').map_or(0, |at| at + 1);
    format!("{}{}", &url[..url.len() - rest.len()], rest[start..].split('?').next().unwrap_or_default())
}

/// Reads one state on each line, followed by its own `KEY=VALUE` settings, quoted as in a shell.
pub fn read_list(name: &str, text: &str) -> Result<Vec<StateArg>> {
    let numbered = text.lines().map(str::trim).enumerate();
    let lines = numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    ensure!(lines.clone().count() <= MOST_LISTED, "{name} lists more states than the limit of {MOST_LISTED}");
    let states =
        lines.map(|(number, line)| read_line(line).with_context(|| format!("{name}:{}", number + 1)));
    let states: Vec<_> = states.collect::<Result<_>>()?;
    ensure!(!states.is_empty(), "{name} lists no state");
    Ok(states)
}

fn read_line(line: &str) -> Result<StateArg> {
    // `find` prints a path with its spaces unquoted.
    if Path::new(line).exists() {
        return Ok(StateArg::to(line));
    }
    // On Windows, a backslash is part of a path.
    let line = if cfg!(windows) { &line.replace('\\', "\0") } else { line };
    let words = shlex::split(line).context("a quote is not closed")?;
    let words = Vec::from_iter(words.iter().map(|word| word.replace('\0', "\\")));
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
            ("./~/backups", "./~/backups"),
        ] {
            assert_eq!(Place::parse(argument).location(), shown);
        }
    }
}
