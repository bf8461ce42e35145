//! The command lines that `doctor` prints: to give a consent, to edit, and to move between the states of a run.

use crate::backend::{StateArg, StateHandle};
use crate::base::{distinct, shell_line};
use crate::commands::refactor::move_command;
use crate::commands::repair::MigrationProposer;
use crate::evidence::{ResourceChange, alike};
use crate::migration::StorageCheck;
use crate::model::{Details, Finding, NotPatchedReason, Objection, Proposal, awaited_choice};
use crate::run::{RunOptions, StateRun};
use crate::terraform::{LEFT_OUT, current_workspace};

/// What makes command lines for one state.
pub struct Commands<'a> {
    pub migrations: &'a MigrationProposer<'a>,
    pub options: &'a RunOptions,
    pub handle: &'a StateHandle,
}

/// The argument that names a state by its working directory, if it has one, since a plan needs that.
fn argument(handle: &StateHandle) -> StateArg {
    let Some(workdir) = &handle.workdir else { return handle.arg.clone() };
    let is_current = current_workspace(&workdir.folder).is_ok_and(|current| current == workdir.workspace);
    let workspace = (!is_current).then(|| workdir.workspace.clone());
    StateArg { place: StateArg::to(&workdir.folder).place, workspace, ..handle.arg.clone() }
}

/// The flags that say where the backups are, and which program to run.
fn shared_flags(options: &RunOptions, handle: &StateHandle) -> Vec<String> {
    let backups = options.history(handle).ok().map(|history| history.flags);
    let program = options.resolver.access.cli.iter().map(|program| format!("--cli={}", program.display()));
    backups.into_iter().flatten().chain(program).collect()
}

impl Commands<'_> {
    /// The flags that give a plan what the plans of this run have.
    fn plan_flags(&self) -> Vec<String> {
        self.handle
            .workdir
            .iter()
            .flat_map(|workdir| self.options.plan_arguments().flags_for(workdir))
            .collect()
    }

    /// `words`, with the state and the flags of this run. `prefix` goes before the state.
    fn line(&self, words: &[&str], prefix: &str, runs_plans: bool) -> String {
        let mut state = argument(self.handle).words();
        match state.remove(0) {
            here if here == "." => {}
            place => state.insert(0, format!("{prefix}{place}")),
        }
        let mut arguments = self.plan_flags();
        // OpenTofu may need variables to reach the state. Only the commands that edit take them.
        let needs_variables = !prefix.is_empty() && self.handle.backend.provenance().is_pulled;
        arguments.retain(|flag| runs_plans || (needs_variables && flag.starts_with("--var")));
        let files = &self.options.evidence.files;
        let files = [
            ("config-dir", &files.config_dir),
            ("plan-json", &files.plan_json),
            ("schema-json", &files.schema_json),
        ];
        let files = files
            .into_iter()
            .filter_map(|(flag, path)| Some(format!("--{flag}={}", path.as_ref()?.display())));
        if runs_plans {
            arguments.extend(files);
        }
        let own = ["tfstate-fix"].iter().chain(words).map(|word| word.to_string());
        shell_line(&Vec::from_iter(
            own.chain(state).chain(shared_flags(self.options, self.handle)).chain(arguments),
        ))
    }

    /// An editing command, from its name and its arguments.
    pub fn edit(&self, words: &[&str]) -> String {
        self.line(words, "--state=", ["adopt", "reimport"].contains(&words[0]))
    }

    /// A command that takes the state as its argument.
    pub fn on_state(&self, words: &[&str]) -> String {
        self.line(words, "", false)
    }

    fn doctor(&self, flags: &[String]) -> String {
        let folders = self
            .migrations
            .project
            .migration_folders
            .iter()
            .filter(|folder| !self.migrations.project.settings.migrations.contains(folder));
        let flags = Vec::from_iter(
            flags.iter().cloned().chain(folders.map(|folder| format!("--migrations={}", folder.display()))),
        );
        self.line(
            &Vec::from_iter(["doctor", "--fix"].into_iter().chain(flags.iter().map(String::as_str))),
            "",
            true,
        )
    }

    /// The command that patches this finding too, for each way in which it can be patched. `flags` are those of this run.
    fn consents(&self, finding: &Finding, proposal: &Proposal, flags: &[String]) -> Vec<String> {
        const SHOWN: usize = 4;
        let choice = awaited_choice(&finding.inputs);
        let is_open = finding.is_left_as(NotPatchedReason::Suspected)
            || (choice.is_some() && finding.is_left_as(NotPatchedReason::Input));
        if !is_open || finding.masked_address() != finding.address {
            return Vec::new();
        }
        let is_hidden = |own: &Finding| {
            proposal.checkup.as_ref().is_some_and(|checkup| checkup.hidden_findings.contains(&own.name()))
        };
        let is_plain = |own: &&Finding| {
            own.is_left_as(NotPatchedReason::Suspected)
                && !is_hidden(own)
                && own.diagnosis.as_ref().is_some_and(|own| !own.only_when_named)
        };
        // While the plan fails, one repair may be of no use without the others.
        let needs_others =
            proposal.checkup.as_ref().and_then(|own| own.standing(true)).is_some_and(|own| own.errors > 0)
                && is_plain(&finding)
                && proposal.findings.iter().filter(is_plain).nth(1).is_some();
        let consent = if needs_others || is_hidden(finding) {
            "--include-suspected".into()
        } else {
            format!("--agree={}", finding.name())
        };
        let named = [flags, &[consent]].concat();
        let Some(choice) = choice else { return vec![self.doctor(&named)] };
        let with = |value: &String| {
            self.doctor(&[named.clone(), vec![format!("--var={}={value}", choice.name)]].concat())
        };
        choice.choices.iter().take(SHOWN).map(with).collect()
    }

    /// The command that writes the patch of `proposal`, and answers its objections.
    pub fn answering(&self, proposal: &Proposal) -> String {
        let mut flags = self.choosing_flags(proposal);
        for finding in proposal.chosen() {
            flags.extend(
                (!self.migrations.policy().includes(finding)).then(|| format!("--agree={}", finding.name())),
            );
            let keep = self.migrations.inputs.all_kept().map(|given| finding.secrets.mask_keys(&given));
            flags.extend(keep.map(|given| format!("--var={}={given}", StorageCheck::VARIABLE)));
        }
        flags.extend(proposal.objections.iter().map(Objection::agree_flag));
        self.doctor(&distinct(flags))
    }

    /// The flags of this run that choose its findings.
    fn choosing_flags(&self, proposal: &Proposal) -> Vec<String> {
        let MigrationProposer { only, skip, agreed, targets, include_suspected, .. } = self.migrations;
        let mut flags = Vec::from_iter(
            only.iter().map(|id| format!("--only={id}")).chain(skip.iter().map(|id| format!("--skip={id}"))),
        );
        let secrets = proposal.findings.first().map(|finding| finding.secrets.clone()).unwrap_or_default();
        flags.extend(targets.iter().map(|target| format!("--target={}", secrets.mask_keys(&target.text))));
        flags.extend(include_suspected.then(|| "--include-suspected".into()));
        flags.extend(agreed.iter().map(|name| format!("--agree={}", secrets.mask_keys(name))));
        flags
    }

    pub fn add_to(&self, proposal: &mut Proposal, is_dry_run: bool) {
        let flags = self.choosing_flags(proposal);
        let consents =
            Vec::from_iter(proposal.findings.iter().map(|finding| self.consents(finding, proposal, &flags)));
        for (finding, consents) in proposal.findings.iter_mut().zip(consents) {
            finding.consents = consents;
        }
        let has_inputs = is_dry_run && proposal.chosen().any(|finding| !finding.inputs.is_empty());
        let Some(checkup) = &mut proposal.checkup else { return };
        checkup.fix_command = (!proposal.patch.is_empty()).then(|| self.doctor(&flags));
        let has_commands = !proposal.findings.is_empty()
            || checkup.losses.iter().any(|loss| !loss.commands.is_empty())
            || checkup.errors.iter().any(|error| !error.commands.is_empty());
        if has_commands && self.plan_flags().iter().any(|flag| flag.ends_with(&format!("={LEFT_OUT}"))) {
            proposal.warnings.push(format!(
                "the printed commands leave out the values of your variables, so put those in place of {LEFT_OUT}"
            ));
        }
        if has_inputs {
            proposal.warnings.push(
                "the printed commands leave out the values that you gave for the migrations, so add those"
                    .into(),
            );
        }
    }
}

/// Gives each object that one working directory destroys, and that just one other creates, the command that moves it.
pub fn suggest_moves(states: &mut [StateRun], options: &RunOptions) {
    let plan = |(place, state): (usize, &StateRun)| {
        if let Details::Plan(plan) = &state.proposal.details { Some((place, plan.clone())) } else { None }
    };
    let plans = Vec::from_iter(states.iter().enumerate().filter_map(plan));
    let changes = |wanted: fn(&ResourceChange) -> bool| -> (Vec<usize>, Vec<&ResourceChange>) {
        let all = plans.iter().flat_map(|(place, plan)| plan.changes.iter().map(|planned| (*place, planned)));
        all.filter(|(_, planned)| wanted(planned) && !planned.change.replaces()).unzip()
    };
    let ((sources, gone), (destinations, new)) =
        (changes(ResourceChange::may_have_left), changes(ResourceChange::may_have_arrived));
    let pairs = alike(&gone, &new);
    let (mut of_gone, mut of_new) = (vec![0; gone.len()], vec![0; new.len()]);
    for (old, other) in &pairs {
        (of_gone[*old], of_new[*other]) = (of_gone[*old] + 1, of_new[*other] + 1);
    }
    for (old, other) in pairs.into_iter().filter(|(old, other)| of_gone[*old] == 1 && of_new[*other] == 1) {
        let (source, destination) = (&states[sources[old]], &states[destinations[other]]);
        let Some((from, to)) = source.handle.as_ref().zip(destination.handle.as_ref()) else { continue };
        let folder = |handle: &StateHandle| {
            handle.workdir.as_ref().and_then(|workdir| crate::sys::real_path(&workdir.folder).ok())
        };
        let addresses = [gone[old], new[other]].map(|planned| planned.address.instance.to_string());
        let is_shown =
            |address: &String| source.secrets.and(&destination.secrets).mask_keys(address) == *address;
        // The workspaces of one directory are separate environments.
        if folder(from) == folder(to) || !addresses.iter().all(is_shown) {
            continue;
        }
        let workspace =
            |handle: &StateHandle| handle.workdir.as_ref().map(|workdir| workdir.workspace.clone());
        let mut to_state = argument(to);
        if workspace(from) != workspace(to) {
            to_state.workspace = workspace(to);
        }
        let command = move_command::line(
            addresses.to_vec(),
            &argument(from),
            Some(&to_state),
            shared_flags(options, from),
        );
        let next = format!(
            "{} creates {} with the same known values. If that is this object, move it:",
            to.location, addresses[1]
        );
        let losses = states[sources[old]].proposal.checkup.iter_mut().flat_map(|checkup| &mut checkup.losses);
        if let Some(loss) = losses.into_iter().find(|loss| loss.address == gone[old].address) {
            (loss.next, loss.commands) = (next, vec![command]);
        }
    }
}
