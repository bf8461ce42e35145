//! The providers of one run. Each build has one process, however many states and directories use it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Plugin;
use crate::address::Provider;
use crate::base::Constraint;
use crate::evidence::{SchemaSource, Schemas};
use crate::terraform::Package;

/// How many installed providers are kept running. A fleet may have dozens of builds, of half a gigabyte each.
const MOST_RUNNING: usize = 8;

/// The providers that a run has come across. Their processes end when this is dropped.
pub struct Providers {
    /// How long one call may take.
    timeout: Duration,
    /// The installed providers. The one that was wanted last is at the end.
    installed: Mutex<Vec<Arc<Plugin>>>,
    /// The providers that were fetched, or why they could not be, by their source and the constraint.
    fetched: Mutex<HashMap<String, Result<Arc<Plugin>, String>>>,
}

/// Whether two packages are known to be the same build. The files of the first are then checked and run for both.
fn is_same_build(a: &Package, b: &Package) -> bool {
    (&a.provider, &a.version, &a.checksums) == (&b.provider, &b.version, &b.checksums)
}

impl Providers {
    pub fn new(timeout: Duration) -> Self {
        Providers { timeout, installed: Mutex::default(), fetched: Mutex::default() }
    }

    /// The provider of an installed package. Nothing is read or started yet.
    pub fn installed(&self, package: Package) -> Arc<Plugin> {
        let mut all = self.installed.lock().unwrap_or_else(PoisonError::into_inner);
        let plugin = match all.iter().position(|known| is_same_build(&known.package, &package)) {
            Some(position) => all.remove(position),
            None => Arc::new(Plugin::new(package, self.timeout, false)),
        };
        all.push(plugin.clone());
        if let Some(oldest) = all.iter().rev().nth(MOST_RUNNING) {
            oldest.stop();
        }
        plugin
    }

    /// The schemas of these packages. Each is asked for only when an entry needs it.
    pub fn schemas(&self, packages: Vec<Package>) -> Schemas {
        let source =
            |package: Package| (package.provider.clone(), self.installed(package) as Arc<dyn SchemaSource>);
        packages.into_iter().map(source).collect()
    }

    /// The schemas of all these packages at once, and why any is missing. No process is left, so the packages may go.
    pub fn schemas_at_once(&self, packages: Vec<Package>, keeps_all: bool) -> (Schemas, Vec<String>) {
        let (mut sources, mut missing) = (Vec::new(), Vec::new());
        for package in packages {
            let plugin = Plugin::new(package, self.timeout, keeps_all);
            match plugin.try_schema() {
                Ok(schema) => {
                    sources.push((plugin.package.provider.clone(), schema.clone() as Arc<dyn SchemaSource>))
                }
                Err(why) => missing.push(why.into()),
            }
        }
        (sources.into_iter().collect(), missing)
    }

    /// The newest version of a provider that `wanted` allows. A run fetches it once, and does not repeat a failure.
    pub fn fetched(
        &self,
        source: &Provider,
        wanted: &Constraint,
        fetch: impl FnOnce() -> Result<Package>,
    ) -> Result<Arc<Plugin>> {
        let mut all = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        let plugin =
            || Ok(Arc::new(Plugin::new(fetch().map_err(|error| format!("{error:#}"))?, self.timeout, true)));
        all.entry(format!("{source} {wanted}")).or_insert_with(plugin).clone().map_err(|error| anyhow!(error))
    }
}
