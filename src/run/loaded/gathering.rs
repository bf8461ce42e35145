//! Getting from Terraform and from the providers the evidence that a command needs and was not given.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::Loaded;
use crate::backend::StateHandle;
use crate::evidence::{PlanJson, module_files};
use crate::model::Operation;
use crate::proof::{Prover, shown_errors};
use crate::run::{GatheredEvidence, Gathering, remote_variables};
use crate::state::State;
use crate::sys::Disk;
use crate::sys::interrupt::after_cleaning_up;
use crate::terraform::{Workdir, current_workspace, is_unit};

/// The working directory of a state, if Terraform could plan there.
pub fn configured_workdir(handle: &StateHandle) -> Option<&Workdir> {
    handle.workdir.as_ref().filter(|workdir| has_configuration(&workdir.folder))
}

pub fn has_configuration(folder: &Path) -> bool {
    is_unit(folder) || module_files(&Disk, folder).is_ok_and(|files| !files.is_empty())
}

impl Loaded<'_> {
    pub(super) fn gather(&mut self, state: &State) -> Result<GatheredEvidence> {
        let Loaded { handle, options, ui, gathering, operation: Operation { name, .. }, .. } = *self;
        let given = &options.evidence;
        let mut gathered = GatheredEvidence::default();
        if let Some(file) = &given.files.plan_json
            && given.plan.is_none()
        {
            gathered.plan = Some(self.read_binary_plan(file, state)?);
        }
        let wants_plan = matches!(gathering, Gathering::ForProof | Gathering::NeedsPlan)
            && given.files.plan_json.is_none();
        let needs_plan = wants_plan && gathering == Gathering::NeedsPlan;
        let wants_schemas = gathering != Gathering::Nothing && given.schemas.is_none();
        if wants_schemas {
            let packages = options.installed_packages(handle)?;
            *self.has_gathered = !packages.is_empty();
            gathered.schemas = self.has_gathered.then(|| Arc::new(options.providers.schemas(packages)));
        }
        gathered.will_verify =
            options.verify && gathering != Gathering::Nothing && configured_workdir(handle).is_some();
        let workdir = if wants_plan { configured_workdir(handle) } else { None };
        ensure!(
            workdir.is_some() || !needs_plan,
            "{name} needs --plan-json, or the state's working directory, in which it can run a plan"
        );
        let has_state = !self.snapshot.bytes.is_empty();
        let Some(workdir) = workdir else { return Ok(gathered) };
        let maker = match options.plan_maker("gathering evidence", (handle, workdir), has_state, ui) {
            Ok(maker) => maker,
            Err(error) if needs_plan => {
                return Err(error.context(format!("{name} needs --plan-json, or a plan of its own")));
            }
            // Whatever keeps Terraform from running, the proof will say it.
            Err(_) => return Ok(gathered),
        };
        self.warnings.extend(remote_variables::warning(handle, &maker.runner));
        let planned = Prover { source: &maker, state: state.text, cache: self.plans }.current()?;
        self.warn_once(maker.init_warning());
        ensure!(
            !needs_plan || planned.errors.is_empty() || planned.as_evidence().is_some(),
            "the plan fails, so it has no value to {name}:{}\nPass what it needs with --var-file or --plan-arg, or run \
                 `tfstate-fix doctor`",
            shown_errors(&planned.errors, &self.secrets.and(&maker.secrets()).with_all_of(state))
        );
        gathered.plan = planned.as_evidence();
        ensure!(
            !needs_plan || gathered.plan.is_some(),
            "{name} needs a plan in JSON, which Terraform 0.11 cannot print"
        );
        // The private copy may have had the `init` that the directory lacks.
        if wants_schemas && (gathered.schemas.is_none() || maker.init_warning().is_some()) {
            let packages = maker.runner.installation().packages()?;
            gathered.schemas = Some(Arc::new(options.providers.schemas_at_once(packages, false).0));
        }
        *self.has_gathered = true;
        gathered.root_module = Some(maker.runner.root_module().into());
        Ok(gathered)
    }

    /// Terraform reads a saved plan where its providers are installed.
    fn read_binary_plan(&self, file: &Path, state: &State) -> Result<Arc<PlanJson>> {
        let Loaded { handle, options, ui, .. } = *self;
        let read = || {
            let folder = options.evidence.files.config_dir.clone().unwrap_or(".".into());
            let named = options.resolver.directories.workdir(&folder, &current_workspace(&folder)?)?;
            let workdir = configured_workdir(handle).unwrap_or(&named);
            ensure!(has_configuration(&workdir.folder), "name the working directory, or give --config-dir");
            let runner = options.plan_maker("--plan-json", (handle, workdir), true, ui)?.runner;
            let json = after_cleaning_up(|| runner.show(file))?;
            let secrets = || self.secrets.with(runner.variable_values()).with_all_of(state);
            let json = json.map_err(|errors| anyhow!("that fails:{}", shown_errors(&errors, &secrets())))?;
            PlanJson::parse(&json)
        };
        read().map(Arc::new).with_context(|| {
            format!(
                "{}: this is a saved plan, not its JSON, and it takes `terraform show -json` to convert it",
                file.display()
            )
        })
    }
}
