//! Which environment of a directory an argument means, and the backend of that environment.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::config::is_secret;
use super::declared::{STATE_STORE, declared, read_record, recorded};
use super::directories::ListedEnvironment;
use super::settings::BackendSettings;
use super::{Config, StateArg, StateName};
use crate::base::{quoted, shell_word, some_of, suggestion};
use crate::terraform::{Environment, data_folder, is_unit};

/// The environment that an argument means.
pub struct ChosenEnvironment {
    pub environment: Arc<Environment>,
    pub settings: BackendSettings,
}

/// The environments of one directory.
pub struct Environments<'a> {
    folder: &'a Path,
    /// The name of each, and its backend: the `backend` block with the environment's own settings.
    all: Vec<(String, BackendSettings)>,
    /// The backend that the user's `init` has recorded.
    recorded: Option<BackendSettings>,
}

impl<'a> Environments<'a> {
    /// Fails unless the directory can have these environments, and each has a state of its own.
    pub(super) fn of(folder: &'a Path, listed: Vec<ListedEnvironment>) -> Result<Self> {
        let Some(first) = listed.first() else {
            return Ok(Environments { folder, all: Vec::new(), recorded: None });
        };
        let block = backend_block(folder)
            .map_err(|error| first.at.error(format!("this directory cannot have environments: {error:#}")))?;
        let mut all = Vec::<(String, BackendSettings)>::new();
        for ListedEnvironment { at, name, config } in listed {
            let mut settings = BackendSettings { folder: folder.into(), ..block.clone() };
            settings.config.extend(&config);
            let is_equal = |other: &Config| {
                other.first_difference(&settings.config).or(settings.config.first_difference(other)).is_none()
            };
            if let Some((other, _)) = all.iter().find(|(_, other)| is_equal(&other.config)) {
                return Err(
                    at.error(format!("{name} has the backend settings of {other}, and so the same state"))
                );
            }
            all.push((name, settings));
        }
        Ok(Environments { folder, all, recorded: recorded(folder)? })
    }

    /// The record of `init`, if that was for these settings. It may have more credentials, but nothing else, since one more
    /// setting can lead to another state.
    fn record_for(&self, settings: &BackendSettings) -> Option<&BackendSettings> {
        let recorded = self.recorded.as_ref().filter(|recorded| recorded.kind == settings.kind)?;
        let is_listed = |name: &str| self.all.iter().any(|(_, each)| each.config.0.contains_key(name));
        let mut telling = recorded.config.clone();
        telling.0.retain(|name, value| is_listed(name) || !is_secret(name, value));
        let difference =
            settings.config.first_difference(&telling).or(telling.first_difference(&settings.config));
        difference.is_none().then_some(recorded)
    }

    /// The environment that `arg` names, or else the one for which the directory is initialised. `None` if the directory is
    /// to be taken as it is.
    pub fn choose(&self, arg: &StateArg) -> Result<Option<ChosenEnvironment>> {
        let Some(wanted) = &arg.environment else {
            let current = self.all.iter().find(|(_, settings)| self.record_for(settings).is_some());
            if let Some((name, settings)) =
                current.filter(|(_, settings)| overridden(settings, arg).is_none())
            {
                return self.open(name, settings).map(Some);
            }
            if !self.all.is_empty() && self.recorded.is_none() && arg.config.is_empty() {
                bail!(
                    "this directory has the environments {}, and is initialised for none. Name one, as in {}, or take \
                     all with --recursive",
                    some_of(self.names()),
                    example(arg)
                );
            }
            return Ok(None);
        };
        let Some((name, settings)) = self.all.iter().find(|(name, _)| name == wanted) else {
            ensure!(!self.all.is_empty(), "the settings of this run give this directory no environments");
            let hint = suggestion(wanted, self.names());
            bail!(
                "there is no environment {}{hint}; the settings list {}",
                quoted(wanted),
                some_of(self.names())
            );
        };
        if let Some(setting) = overridden(settings, arg) {
            bail!(
                "--backend-config changes `{setting}`, so this might not be the state of the environment {name}"
            );
        }
        self.open(name, settings).map(Some)
    }

    /// Whether `init` has recorded a backend whose state is that of no environment.
    pub fn is_initialised_for_another_state(&self) -> bool {
        let Some(recorded) = &self.recorded else { return false };
        let name = |settings: &BackendSettings| {
            StateName::of(&BackendSettings { folder: self.folder.into(), ..settings.clone() }, "default")
        };
        let own = name(recorded);
        let is_it =
            |settings| self.record_for(settings).is_some() || (own.is_some() && name(settings) == own);
        !self.all.iter().any(|(_, settings)| is_it(settings))
    }

    /// What the user should know of a directory that is taken as it is, although it has environments.
    pub fn warning_for_none(&self, arg: &StateArg) -> Option<String> {
        self.all.first()?;
        Some(format!(
            "the directory is used without any of its environments ({}), so no environment's `plan_args` apply. To use \
             one, name it, as in {}",
            some_of(self.names()),
            example(arg)
        ))
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.all.iter().map(|(name, _)| name.as_str())
    }

    fn open(&self, name: &str, settings: &BackendSettings) -> Result<ChosenEnvironment> {
        let (current, mut record) = (self.record_for(settings), read_record(self.folder)?);
        let is_of_this_kind = record["backend"]["type"] == *settings.kind;
        if current.is_none() && is_of_this_kind {
            record["backend"]["config"] = as_recorded(&settings.config, &record["backend"]["config"]);
        }
        let record = (current.is_some() || is_of_this_kind).then(|| record.to_string());
        Ok(ChosenEnvironment {
            environment: Environment::new(name, current.is_some(), record, &data_folder(self.folder)).into(),
            settings: BackendSettings { folder: self.folder.into(), ..current.unwrap_or(settings).clone() },
        })
    }
}

/// The `backend` block of a directory, if `-backend-config` completes it and nothing else can.
fn backend_block(folder: &Path) -> Result<BackendSettings> {
    ensure!(!is_unit(folder), "Terragrunt sets its backend");
    let block = declared(folder)?.filter(|block| !["cloud", STATE_STORE].contains(&block.kind.as_str()));
    let block = block.context("it has no `backend` block")?;
    match &block.computed {
        Some(setting) => bail!("`{setting}` in its `backend` block is not a constant"),
        None => Ok(block),
    }
}

/// A setting of an environment's backend to which `--backend-config` gives another value.
fn overridden(settings: &BackendSettings, arg: &StateArg) -> Option<String> {
    let mut given = arg.config.clone();
    given.0.retain(|name, _| settings.config.0.contains_key(name));
    given.first_difference(&settings.config)
}

/// How to name an environment. It chooses none, since a wrong one that is copied would reach another state.
fn example(arg: &StateArg) -> String {
    shell_word(&StateArg { environment: Some("NAME".into()), ..arg.clone() }.argument())
}

/// Settings in the form in which `init` records them. `other` is the record of another environment, of which no value stays.
fn as_recorded(config: &Config, other: &Value) -> Value {
    let mut recorded = json!({});
    // Terraform records an absent block as an empty list, and does not expect null there.
    for (name, _) in other.as_object().into_iter().flatten().filter(|(_, value)| **value == json!([])) {
        recorded[name] = json!([]);
    }
    config.nest_into(&mut recorded);
    recorded
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn config(settings: &[(&str, &str)]) -> Config {
        Config(settings.iter().map(|(name, value)| (name.to_string(), json!(value))).collect())
    }

    fn current(all: &[Config], recorded: &Config) -> Vec<usize> {
        let backend = |config: &Config| BackendSettings::new("s3", config.clone());
        let listed = Environments {
            folder: Path::new("."),
            all: all.iter().map(|config| (String::new(), backend(config))).collect(),
            recorded: Some(backend(recorded)),
        };
        (0..all.len()).filter(|&index| listed.record_for(&listed.all[index].1).is_some()).collect()
    }

    #[test]
    fn a_record_may_have_more_credentials_and_nothing_else() {
        let all = [config(&[("key", "a")]), config(&[("key", "a"), ("conn_str", "postgres://b")])];
        assert_eq!(current(&all, &config(&[("key", "a"), ("secret_key", "s")])), [0]);
        assert_eq!(current(&all, &all[1]), [1]);
        assert!(current(&all, &config(&[("key", "a"), ("workspace_key_prefix", "w")])).is_empty());
    }

    #[test]
    fn a_record_keeps_no_value_of_the_other_environment() {
        let other = json!({"key": "staging", "secret_key": "s", "endpoints": {"sts": "x"}, "exec": []});
        let recorded = as_recorded(&config(&[("key", "prod"), ("endpoints.s3", "y")]), &other);
        assert_eq!(recorded, json!({"exec": [], "endpoints": {"s3": "y"}, "key": "prod"}));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(27), ..ProptestConfig::default() })]

        #[test]
        fn the_record_of_an_environment_is_taken_for_that_one_alone(
            all in prop::collection::btree_set(
                prop::collection::btree_map("key|bucket|conn_str|token|endpoints\\.s3", "[ab]", 0..4), 1..6)
        ) {
            let of = |settings: std::collections::BTreeMap<String, String>| {
                Config(settings.into_iter().map(|(name, value)| (name, value.into())).collect())
            };
            let all = Vec::from_iter(all.into_iter().map(of));
            for (index, config) in all.iter().enumerate() {
                let recorded = Config::of(&as_recorded(config, &json!({"key": "other"})));
                prop_assert_eq!(current(&all, &recorded), [index]);
            }
        }
    }
}
