//! The `directory` blocks of the settings: the arguments of a directory's plans, and its environments.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use wildmatch::WildMatch;

use super::state_arg::is_environment_name;
use super::walk::folders_below;
use super::{Config, location_of};
use crate::base::{portable_text, quoted};
use crate::hcl::{Expr, Fields, Position, Scope, Vocabulary};
use crate::sys::real_path;
use crate::terraform::{SettingArgument, Workdir, is_unit};

/// A `directory` block.
pub struct DirectoryBlock {
    at: Position,
    /// The real folder of its file, from which the glob starts.
    base: PathBuf,
    glob: String,
    matcher: WildMatch,
    plan_args: Option<Expr>,
    environments: Vec<Arc<EnvironmentBlock>>,
}

/// An `environment` block.
struct EnvironmentBlock {
    at: Position,
    name: String,
    backend_config: Option<Expr>,
    plan_args: Option<Expr>,
}

impl DirectoryBlock {
    /// The `directory` blocks of a file that lies in the real folder `base`.
    pub fn all_in(file: &Fields, base: &Path) -> Result<Vec<Arc<Self>>> {
        file.blocks("directory", 1)?.iter().map(|block| Self::parse(block, base).map(Arc::new)).collect()
    }

    fn parse(block: &Fields, base: &Path) -> Result<Self> {
        block.allow(&["plan_args"], &["environment"])?;
        let glob = block.label().replace('\\', "/");
        if glob.is_empty()
            || glob.starts_with('/')
            || glob.starts_with("~/")
            || Path::new(&glob).is_absolute()
        {
            return Err(block
                .at
                .error("the glob is a path from the directory of this file, such as \"envs/*\""));
        }
        let parts = Vec::from_iter(glob.split('/').filter(|part| !["", "."].contains(part)));
        let glob = if parts.is_empty() { ".".into() } else { parts.join("/") };
        let environments = block.blocks("environment", 1)?;
        let parsed = DirectoryBlock {
            at: block.at.clone(),
            base: base.into(),
            matcher: WildMatch::new(&glob),
            glob,
            plan_args: plan_args_of(block)?,
            environments: environments.iter().map(EnvironmentBlock::parse).collect::<Result<_>>()?,
        };
        // A mistyped glob would leave plans without their variables, and environments unseen.
        if !parsed.has_match() {
            return Err(block.at.error(format!(
                "{} matches no directory. It is compared with real paths, from the directory of this file",
                quoted(&parsed.glob)
            )));
        }
        Ok(parsed)
    }

    /// Fails if the block is for directories above which its file does not lie, and for which it would not be found.
    pub fn check_stays_below(&self) -> Result<()> {
        if self.glob.split('/').any(|part| part == "..") {
            return Err(self
                .at
                .error("this glob leaves the directory of its file; move the block to a file above"));
        }
        Ok(())
    }

    fn has_match(&self) -> bool {
        let fixed = self.glob.split('/').take_while(|part| !part.contains(['*', '?']));
        let start = real_path(&fixed.fold(self.base.clone(), |path, part| path.join(part)));
        start.is_ok_and(|start| folders_below(&start).any(|folder| self.path_if_matched(&folder).is_some()))
    }

    /// The path of a real folder from the block's file, if the block is for that folder.
    fn path_if_matched(&self, folder: &Path) -> Option<String> {
        let path = portable_text(&pathdiff::diff_paths(folder, &self.base)?);
        let path = if path.is_empty() { ".".into() } else { path };
        let steps_up = |path: &str| path.split('/').take_while(|part| *part == "..").count();
        (self.matcher.matches(&path) && steps_up(&path) == steps_up(&self.glob)).then_some(path)
    }
}

fn plan_args_of(block: &Fields) -> Result<Option<Expr>> {
    block.expression("plan_args", &Vocabulary::new(block.source, &["directory", "environment", "workspace"]))
}

impl EnvironmentBlock {
    fn parse(block: &Fields) -> Result<Arc<Self>> {
        block.allow(&["backend_config", "plan_args"], &[])?;
        if !is_environment_name(block.label()) {
            return Err(block.at.error("the name of an environment has only letters, digits, - and _"));
        }
        let vocabulary = Vocabulary::new(block.source, &["directory", "environment"]);
        Ok(Arc::new(EnvironmentBlock {
            at: block.at.clone(),
            name: block.label().into(),
            backend_config: block.expression("backend_config", &vocabulary)?,
            plan_args: plan_args_of(block)?,
        }))
    }
}

/// The list of texts that an expression gives for these names.
fn texts(expr: &Expr, names: &[(&str, Value)]) -> Result<Vec<String>> {
    let names = Vec::from_iter(names.iter().map(|(name, value)| (*name, value)));
    let value = expr.eval(&Scope::new(&names))?.into_owned();
    serde_json::from_value(value).map_err(|_| expr.at.error("this must be a list of strings"))
}

/// What gives the `directory` blocks that may count for a real folder, with those of the farthest file first.
type Lookup = dyn Fn(&Path) -> Result<Vec<Arc<DirectoryBlock>>> + Send + Sync;

/// The source of each directory's settings. The default has none.
#[derive(Clone, Default)]
pub struct Directories(Option<Arc<Lookup>>);

impl Directories {
    pub fn new(lookup: impl Fn(&Path) -> Result<Vec<Arc<DirectoryBlock>>> + Send + Sync + 'static) -> Self {
        Directories(Some(Arc::new(lookup)))
    }

    pub(super) fn of(&self, folder: &Path) -> Result<DirectorySettings> {
        let Some((lookup, real)) = self.0.as_ref().zip(real_path(folder).ok()) else {
            return Ok(DirectorySettings { folder: folder.into(), blocks: Vec::new() });
        };
        let matched =
            lookup(&real)?.into_iter().filter_map(|block| Some((block.path_if_matched(&real)?, block)));
        Ok(DirectorySettings { folder: folder.into(), blocks: matched.collect() })
    }

    /// A workspace of a directory that is taken as it is initialised, with the arguments for its plans.
    pub fn workdir(&self, folder: &Path, workspace: &str) -> Result<Workdir> {
        Ok(Workdir {
            plan_args: self.of(folder)?.plan_args(None, workspace)?,
            ..Workdir::new(folder, workspace)
        })
    }
}

/// The blocks that count for one directory.
pub(super) struct DirectorySettings {
    folder: PathBuf,
    /// Each block, with the directory's path from its file.
    blocks: Vec<(String, Arc<DirectoryBlock>)>,
}

/// One environment of a directory, as the settings list it.
pub(super) struct ListedEnvironment {
    pub at: Position,
    pub name: String,
    /// What `init` is given with `-backend-config`.
    pub config: Config,
}

impl DirectorySettings {
    fn environment_blocks(&self) -> impl Iterator<Item = (&str, &EnvironmentBlock)> {
        let blocks = self.blocks.iter();
        blocks.flat_map(|(path, block)| block.environments.iter().map(move |each| (path.as_str(), &**each)))
    }

    pub fn environment_names(&self) -> Vec<String> {
        self.environment_blocks().map(|(_, block)| block.name.clone()).collect()
    }

    pub fn environments(&self) -> Result<Vec<ListedEnvironment>> {
        let mut all = Vec::<ListedEnvironment>::new();
        for (path, EnvironmentBlock { at, name, backend_config, .. }) in self.environment_blocks() {
            if let Some(first) = all.iter().find(|other| other.name == *name) {
                let folder = location_of(&self.folder);
                return Err(
                    at.error(format!("{folder} has the environment {name} already, from {}", first.at))
                );
            }
            let mut config = Config::default();
            if let Some(expr) = backend_config {
                let words =
                    texts(expr, &[("directory", path.into()), ("environment", name.as_str().into())])?;
                config = Config::parse_in(&self.folder, &words)
                    .map_err(|error| expr.at.error(format!("{error:#}")))?;
            }
            all.push(ListedEnvironment { at: at.clone(), name: name.clone(), config });
        }
        Ok(all)
    }

    /// The arguments of the directory's blocks, and then those of the environment.
    pub fn plan_args(&self, environment: Option<&str>, workspace: &str) -> Result<Vec<SettingArgument>> {
        let of_blocks = self.blocks.iter().map(|(path, block)| (path.as_str(), &block.plan_args));
        let chosen = self.environment_blocks().filter(|(_, block)| Some(block.name.as_str()) == environment);
        let mut arguments = Vec::new();
        for (path, expr) in of_blocks.chain(chosen.map(|(path, block)| (path, &block.plan_args))) {
            let Some(expr) = expr else { continue };
            let words_for = |environment: Option<&str>| {
                texts(
                    expr,
                    &[
                        ("directory", path.into()),
                        ("environment", environment.into()),
                        ("workspace", workspace.into()),
                    ],
                )
            };
            let words = words_for(environment);
            if words.is_err() && environment.is_none() {
                let listed = self.environment_names();
                if words_for(Some(listed.first().map_or("any", String::as_str))).is_ok() {
                    arguments.push(SettingArgument::lacking_environment(expr.at.clone()));
                    continue;
                }
            }
            for word in words? {
                arguments.push(SettingArgument::new(self.reaching_its_file(word)?, expr.at.clone())?);
            }
        }
        Ok(arguments)
    }

    /// An argument that finds its file from the directory also where Terragrunt plans in its cache.
    fn reaching_its_file(&self, word: String) -> Result<String> {
        Ok(match word.trim_start_matches('-').strip_prefix("var-file=") {
            Some(file) if word.starts_with('-') && is_unit(&self.folder) => {
                format!("-var-file={}", portable_text(&real_path(&self.folder)?.join(file)))
            }
            _ => word,
        })
    }
}

#[cfg(test)]
mod tests;
