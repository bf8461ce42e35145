//! The commands that `doctor` prints: to give a consent, and to edit.

use std::collections::HashSet;

use super::logic::removal;
use crate::backend::StateHandle;
use crate::base::distinct;
use crate::commands::Request;
use crate::commands::repair::{DOCTOR, MigrationProposer};
use crate::commands::request::by_directory;
use crate::migration::DoctorCheck;
use crate::model::{Consent, Finding, KEEP, NotPatchedReason, Objection, Proposal, awaited_choice};
use crate::run::RunOptions;
use crate::terraform::LEFT_OUT;

/// What makes command lines for one state.
pub struct Commands<'a> {
    pub migrations: &'a MigrationProposer<'a>,
    pub options: &'a RunOptions,
    pub handle: &'a StateHandle,
    /// The flags that say what else this run looks at.
    pub searches: Vec<String>,
}

/// Whether the command for a finding is `--include-suspected`, since the finding is one part of a repair.
fn needs_all(finding: &Finding, proposal: &Proposal) -> bool {
    let is_plain = |other: &&Finding| {
        other.is_left_as(NotPatchedReason::Suspected)
            && !proposal.is_hidden(other)
            && DoctorCheck::of(other).is_none()
            && other.diagnosis.as_ref().is_some_and(|diagnosis| !diagnosis.only_when_named)
    };
    let Some(checkup) = &proposal.checkup else { return false };
    // While the plan fails, one repair may be of no use without the others.
    let is_one_of_several = || {
        checkup.standing(true).is_some_and(|standing| standing.errors > 0)
            && proposal.findings.iter().filter(is_plain).nth(1).is_some()
    };
    proposal.is_hidden(finding)
        || (is_plain(&finding) && (!checkup.hidden_findings.is_empty() || is_one_of_several()))
}

impl Commands<'_> {
    /// The line of a request, with the state and the flags of this run.
    pub fn line(&self, request: Request) -> String {
        let Commands { options, handle, .. } = *self;
        let request = request.on(&by_directory(handle)).with_run_flags(handle, options);
        let files = &options.evidence.files;
        let request = if request.operation.runs_terraform {
            request
                .with_plan_flags(handle, options)
                .with("config-dir", files.config_dir.iter().map(|path| path.display()))
                .with("plan-json", files.plan_json.iter().map(|path| path.display()))
                .with("schema-json", files.schema_json.iter().map(|path| path.display()))
        } else {
            request.with_key_flags(handle, options)
        };
        request.line()
    }

    /// The `doctor --fix` that looks where this run has looked, with this consent.
    fn fixing(&self, consent: &Consent, proposal: &Proposal) -> Request {
        let MigrationProposer { project, skip, targets, .. } = self.migrations;
        let secrets = proposal.findings.first().map(|finding| finding.secrets.clone()).unwrap_or_default();
        let folders =
            project.migration_folders.iter().filter(|folder| !project.settings.migrations.contains(folder));
        Request::of(DOCTOR)
            .with_switch("fix", true)
            .with_words(self.searches.clone())
            .with("skip", *skip)
            .with("target", targets.iter().map(|target| secrets.mask_keys(&target.text)))
            .with_consent(consent, &secrets)
            .with("migrations", folders.map(|folder| folder.display()))
            .again(self.options)
    }

    /// The command that patches this finding too, for each way in which it can be patched.
    fn consents(&self, finding: &Finding, proposal: &Proposal) -> Vec<String> {
        const SHOWN: usize = 4;
        let choice = awaited_choice(&finding.inputs);
        let is_open = finding.is_left_as(NotPatchedReason::Suspected)
            || (choice.is_some() && finding.is_left_as(NotPatchedReason::Input));
        if !is_open || finding.masked_address() != finding.address {
            return Vec::new();
        }
        let given = &self.migrations.consent;
        let consent = if needs_all(finding, proposal) {
            Consent { suspected: true, ..given.clone() }
        } else {
            given.agreeing_to([finding.name()])
        };
        let Some(choice) = choice else { return vec![self.line(self.fixing(&consent, proposal))] };
        let with = |value: &String| {
            self.line(if choice.name == KEEP {
                let kept = [&consent.kept[..], std::slice::from_ref(value)].concat();
                self.fixing(&Consent { kept, ..consent.clone() }, proposal)
            } else {
                self.fixing(&consent, proposal).with("var", [format!("{}={value}", choice.name)])
            })
        };
        choice.choices.iter().take(SHOWN).map(with).collect()
    }

    /// The command that writes the patch of `proposal`, and answers its objections.
    pub fn answering(&self, proposal: &Proposal) -> String {
        let given = &self.migrations.consent;
        let findings = proposal.chosen().filter(|finding| !given.includes(finding)).map(Finding::name);
        let consent = given.agreeing_to(findings.chain(proposal.objections.iter().map(Objection::name)));
        self.line(self.fixing(&consent, proposal))
    }

    /// The `doctor` that also looks for existing objects. At a terminal, it asks what to import.
    pub fn finding_existing(&self) -> String {
        self.line(Request::of(DOCTOR).with_switch("find-existing", true))
    }

    /// Gives the findings that wait for the same kind of consent one command, and gives the commands that are shared.
    fn join_consents(&self, proposal: &mut Proposal) -> Vec<String> {
        use DoctorCheck::{ExistingObject, LostEntry, StaleId};
        let kind = |finding: &Finding| {
            let is_by_name = finding.consents.len() == 1
                && awaited_choice(&finding.inputs).is_none()
                && !needs_all(finding, proposal);
            match DoctorCheck::of(finding) {
                _ if !is_by_name => None,
                // What comes back is kept only together with its parents, wherever each is from.
                Some(LostEntry | ExistingObject | StaleId) => Some(LostEntry.about().id.clone()),
                // Each secret that changes owners gets a look of its own.
                _ if finding.moves_secret() => None,
                _ => Some(finding.origin.name().to_owned()),
            }
        };
        let kinds = Vec::from_iter(proposal.findings.iter().map(kind));
        for kind in distinct(kinds.iter().flatten()) {
            let members =
                Vec::from_iter((0..kinds.len()).filter(|position| kinds[*position].as_ref() == Some(kind)));
            let names = members.iter().map(|position| proposal.findings[*position].name());
            let command = self.line(self.fixing(&self.migrations.consent.agreeing_to(names), proposal));
            for position in members {
                proposal.findings[position].consents = vec![command.clone()];
            }
        }
        let single = proposal.findings.iter().filter(|finding| finding.consents.len() == 1);
        let mut seen = HashSet::new();
        distinct(single.map(|finding| &finding.consents[0]).filter(|command| !seen.insert(*command)).cloned())
    }

    pub fn add_to(&self, proposal: &mut Proposal, is_dry_run: bool) {
        let consents =
            Vec::from_iter(proposal.findings.iter().map(|finding| self.consents(finding, proposal)));
        for (finding, consents) in proposal.findings.iter_mut().zip(consents) {
            if DoctorCheck::of(finding) == Some(DoctorCheck::GoneObject) && !consents.is_empty() {
                finding.next += " `rm` does the same as the patch.";
                finding.commands = vec![self.line(removal(&finding.address))];
            }
            finding.consents = consents;
        }
        let joint_commands = self.join_consents(proposal);
        let has_inputs = is_dry_run && proposal.chosen().any(|finding| !finding.inputs.is_empty());
        let fix_command =
            (!proposal.patch.is_empty()).then(|| self.line(self.fixing(&self.migrations.consent, proposal)));
        let Some(checkup) = &mut proposal.checkup else { return };
        (checkup.fix_command, checkup.joint_commands) = (fix_command, joint_commands);
        let has_commands = !proposal.findings.is_empty()
            || checkup.find_command.is_some()
            || checkup.losses.iter().any(|loss| !loss.commands.is_empty())
            || checkup.errors.iter().any(|error| !error.commands.is_empty());
        let plans = Request::of(DOCTOR).with_plan_flags(self.handle, self.options);
        if has_commands && (!plans.values("var").is_empty() || plans.values("var-file").contains(&LEFT_OUT)) {
            let what_to_do = if self.handle.is_encrypted {
                "give them to each command".into()
            } else {
                format!("put those in place of {LEFT_OUT}")
            };
            proposal.warnings.push(format!(
                "the printed commands leave out the values of your variables, so {what_to_do}"
            ));
        }
        if !proposal.findings.is_empty() && self.searches.iter().any(|flag| flag == "--log=-") {
            proposal.warnings.push(
                "the printed commands read the log from standard input, so give it to them again".into(),
            );
        }
        if has_inputs {
            proposal.warnings.push(
                "the printed commands leave out the values that you gave for the migrations, so add those"
                    .into(),
            );
        }
    }
}
