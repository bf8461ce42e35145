//! Saying why a plan replaces or destroys each object, and which command might keep it.
//!
//! A cause is named only where the plan or the state shows it.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::UpstreamOutputs;
use crate::address::{InstanceAddress, ObjectAddress, without_keys};
use crate::base::{distinct, parse_time, some_of};
use crate::commands::edit::{InstanceDraft, adopted};
use crate::commands::{ADOPT, RM, Request, UNTAINT};
use crate::evidence::{Evidence, PlanJson, ResourceChange};
use crate::hcl::wholly_known;
use crate::json::Path;
use crate::model::{Finding, Loss, LossAction};
use crate::redact::{Change, KnownSecrets};
use crate::state::{Draft, Edit, EditAction, Patch, State};

/// The attributes by which providers have a certificate renewed.
const RENEWALS: [&str; 2] = ["ready_for_renewal", "renew_pending"];

/// Makes the line of an edit of the state at hand.
pub type CommandLine<'a> = &'a dyn Fn(Request) -> String;

/// What explains the losses of one plan.
pub struct LossExplainer<'a> {
    pub state: &'a State<'a>,
    pub evidence: &'a Evidence,
    /// The plan of `state`.
    pub plan: &'a PlanJson,
    pub command: CommandLine<'a>,
    pub now: Timestamp,
    /// Whether the plan is known to be Terraform's, and not OpenTofu's.
    pub is_terraform: bool,
    /// Whether what the plan does to an instance can be relied on, so that a command may be offered.
    pub is_checked: &'a dyn Fn(&InstanceAddress) -> bool,
    /// The outputs that the plan has read from other states.
    pub upstream: &'a dyn Fn() -> &'a [UpstreamOutputs],
}

/// The losses of a plan, with the commands that have yet to be tried.
#[derive(Default)]
pub struct Explained {
    pub losses: Vec<Loss>,
    pub remedies: Vec<Remedy>,
    /// The state after all `remedies`, if there are any.
    pub remedied_state: Option<String>,
}

/// A command that edits an object in order to keep it.
pub struct Remedy {
    /// The position of its loss.
    pub loss: usize,
    /// The address in the state.
    pub address: ObjectAddress,
    /// The values that it adopts.
    pub paths: Vec<Path>,
}

/// What is said about one object.
#[derive(Default)]
struct Account {
    why: String,
    next: String,
    /// The command that is offered, without the address.
    request: Option<Request>,
    /// The text of the object after that command, and the values that it adopts.
    remedied: Option<(String, Vec<Path>)>,
}

fn account(why: impl Into<String>, next: impl Into<String>) -> Account {
    Account { why: why.into(), next: next.into(), ..Account::default() }
}

impl LossExplainer<'_> {
    /// `left` are the findings that are not patched in the state. `secrets` gives those that it no longer marks.
    pub fn explain(&self, left: &[&Finding], secrets: &dyn Fn() -> KnownSecrets) -> Result<Explained> {
        let LossExplainer { state, evidence, plan, .. } = *self;
        let is_loss =
            |planned: &&ResourceChange| planned.change.does("delete") || planned.change.does("create");
        let (mut explained, mut edited) = (Explained::default(), Draft::default());
        if !plan.changes.iter().any(|planned| is_loss(&planned)) {
            return Ok(explained);
        }
        // A planned value may be a copy of any other instance's secret.
        let secrets = secrets().with_all_of(state).with(plan.sensitive_values());
        let findings =
            HashMap::<_, _>::from_iter(left.iter().map(|finding| (&finding.address, finding.origin.name())));
        for (number, instance) in state.instances().filter(|(_, instance)| !instance.resource.is_data) {
            let address = instance.address();
            let Some(planned) = plan.change(&address).filter(is_loss) else { continue };
            let mut draft = InstanceDraft::new(state, instance, evidence, &secrets)?;
            let action = action_of(planned);
            let mut changes = forcing_changes(&draft, planned);
            let Account { why, next, request, remedied } = match action {
                _ if let Some(due) = self.due(&draft, planned) => {
                    changes.clear();
                    account(due, "Apply the plan. The state needs no edit.")
                }
                LossAction::Replace => self.replacement(&mut draft, planned),
                LossAction::Create => self.second_creation(&draft),
                LossAction::Destroy => destruction(planned),
            };
            let why = if planned.is_replaced_import() {
                format!("An `import` block brings it, and the plan then replaces it. {why}")
            } else {
                why
            };
            // Terraform 0.11 does not print the key of a deposed object.
            let shown = ObjectAddress { deposed: address.deposed.clone(), ..planned.address.clone() };
            let because_of = self
                .cause_of(&draft, planned)
                .map(|cause| (secrets.mask_address(&cause.address), action_of(cause)));
            let mut loss = Loss {
                changes,
                because_of,
                ..Loss::new(
                    secrets.mask_address(&shown),
                    action,
                    secrets.mask_keys(&why),
                    secrets.mask_keys(&next),
                )
            };
            if let Some(id) = findings.get(&address) {
                loss.next = format!("See the finding {id}.");
            } else if !(self.is_checked)(&address.instance) {
                loss.next = "Only the private copy shows this. Run `tfstate-fix doctor` again once your own plan works.".into();
            } else if let Some(request) = &request
                && secrets.mask_address(&address) != address
            {
                let name = request.operation.name;
                loss.next += &format!(" run `tfstate-fix {name}` on this address, with its real key.");
            } else if let Some(mut request) = request {
                request.arguments.insert(0, address.instance.to_string());
                loss.commands.push((self.command)(request));
                if let Some((text, paths)) = remedied {
                    edited.replace_instance(number, instance, &text);
                    explained.remedies.push(Remedy { loss: explained.losses.len(), address, paths });
                }
            }
            explained.losses.push(loss);
        }
        if !edited.is_empty() {
            explained.remedied_state = Some(Patch::default().push(state, &edited)?);
        }
        Ok(explained)
    }

    /// Says so if the object is made anew because its time has come.
    fn due(&self, draft: &InstanceDraft, planned: &ResourceChange) -> Option<String> {
        if !planned.change.does("create") || planned.is_forced() {
            return None;
        }
        let causes = planned.change.replace_paths();
        if RENEWALS.iter().any(|name| causes.contains(&Path::key(name))) {
            return Some("Its provider says that it is due for renewal.".into());
        }
        let time = parse_time(&draft.instance.text_attribute("rotation_rfc3339")?).ok()?;
        (planned.type_name() == "time_rotating" && time <= self.now)
            .then(|| format!("Its rotation has been due since {time}."))
    }

    fn second_creation(&self, draft: &InstanceDraft) -> Account {
        if self.is_terraform && draft.instance.member("provider").is_some() {
            return account(
                "OpenTofu has stored a provider for this instance alone, as it does for a `provider` block with \
                 `for_each`. Terraform does not read that.",
                "Do not apply this plan. Plan with OpenTofu. To go over to Terraform, first apply a configuration without \
                 that `for_each` with OpenTofu.",
            );
        }
        let seen = if self.plan.found_gone(&draft.address) {
            "During the refresh, the provider reported it as gone."
        } else {
            "The state has an entry for it, and the plan does not use that."
        };
        account(
            format!("{seen} The cause is not known."),
            "Check whether the real object exists. If it was deleted, apply the plan. If it exists, check the stored id, \
             the account and the region that the provider uses, and whether the provider's version has changed.",
        )
    }

    /// The objects that the plan makes anew or updates, and to which these arguments refer. `by_state` adds all on which
    /// the state says that the object depends.
    fn changing_dependencies(
        &self,
        draft: &InstanceDraft,
        arguments: &[Path],
        by_state: bool,
    ) -> Vec<&ResourceChange> {
        let mut names = Vec::new();
        for argument in arguments.iter().map(Path::attribute) {
            names.extend(self.plan.references(draft.instance.resource, &argument.to_string()));
        }
        if by_state {
            names.extend(draft.instance.dependencies().map(|(_, name)| without_keys(&name)));
        }
        let is_changing = |planned: &&ResourceChange| {
            (planned.change.does("create") || planned.change.does("update"))
                && names.contains(&planned.address.instance.resource.in_configuration())
        };
        self.plan.changes.iter().filter(is_changing).collect()
    }

    /// The object that is made anew, and so has this one replaced.
    fn cause_of(&self, draft: &InstanceDraft, planned: &ResourceChange) -> Option<&ResourceChange> {
        let is_triggered = planned.action_reason == "replace_by_triggers";
        if !planned.change.replaces() || (planned.is_forced() && !is_triggered) {
            return None;
        }
        let (known, open) = causes(draft, planned);
        let made_anew = |arguments: &[Path], by_state| {
            let mut all = self.changing_dependencies(draft, arguments, by_state);
            all.retain(|other| other.change.does("create"));
            // Of the instances of one resource, that with the same key is the one that is meant.
            let same_key =
                all.iter().find(|other| other.address.instance.key == planned.address.instance.key);
            same_key.or(all.first()).copied()
        };
        // A value may come through a variable or an output, which only the stored dependencies show.
        made_anew(&[&open[..], &known].concat(), false)
            .or_else(|| if is_triggered || !open.is_empty() { made_anew(&[], true) } else { None })
    }

    fn replacement(&self, draft: &mut InstanceDraft, planned: &ResourceChange) -> Account {
        let (known, open) = causes(draft, planned);
        match planned.action_reason.as_str() {
            "replace_because_tainted" => return untainting(draft),
            "replace_by_triggers" => return account("Something in its `replace_triggered_by` changes.", ""),
            "replace_by_request" => return account("The plan was given -replace for it.", ""),
            _ if known.is_empty() && open.is_empty() => {
                return account("The plan does not tell which value forces that.", "");
            }
            _ => {}
        }
        let entry = (draft.instance.resource, planned);
        let mut others = if known.is_empty() { &[] } else { (self.upstream)() }.iter();
        if let Some((other, source)) =
            others.find_map(|other| Some((other, other.explain(self.plan, entry, &known)?)))
        {
            let shown =
                distinct(known.iter().map(|path| draft.redactor().path(&path.attribute()).to_string()));
            let history = other.history.as_ref().map(|command| format!(" `{command}` lists its writes."));
            return account(
                format!("The provider cannot change {} in place. {source}", shown.join(" and ")),
                format!(
                    "No edit of this state is needed if that value is right. If it is not, start with the other state.{}",
                    history.unwrap_or_default()
                ),
            );
        }
        let upstream =
            if open.is_empty() { Vec::new() } else { self.changing_dependencies(draft, &open, true) };
        // A value that is open may be only the consequence of a known one, so those are worth a try.
        if !known.is_empty() && upstream.is_empty() {
            return adoption(draft, known);
        }
        let open =
            Vec::from_iter(open.iter().map(|path| draft.redactor().path(path).to_string())).join(" and ");
        let seen = format!("{open} will be known only after the apply, and cannot change in place.");
        if upstream.is_empty() {
            account(
                format!("{seen} Where that comes from is not known."),
                "Look at what the configuration gives it. A function such as `timestamp` has that effect.",
            )
        } else {
            account(
                format!(
                    "{seen} It depends on {}, which the plan changes too.",
                    some_of(upstream.iter().map(|each| each.address.to_string()))
                ),
                "Start with that change.",
            )
        }
    }
}

fn action_of(planned: &ResourceChange) -> LossAction {
    match &planned.change {
        change if change.replaces() => LossAction::Replace,
        change if change.does("create") => LossAction::Create,
        _ => LossAction::Destroy,
    }
}

/// The changes of the known values that force a replacement.
fn forcing_changes(draft: &InstanceDraft, planned: &ResourceChange) -> Vec<Change> {
    let change = |cause: &Path| {
        let old = cause.get(&planned.change.before).unwrap_or(&Value::Null);
        draft.redactor().change_from(cause, old, &draft.evidence.planned_at(cause), false)
    };
    if planned.is_forced() { Vec::new() } else { causes(draft, planned).0.iter().map(change).collect() }
}

/// The values that force a replacement: those that the plan knows, and those that only the apply will tell.
fn causes(draft: &InstanceDraft, planned: &ResourceChange) -> (Vec<Path>, Vec<Path>) {
    let mut causes = planned.change.replace_paths();
    causes.sort();
    causes.into_iter().partition(|cause| wholly_known(&draft.evidence.planned_at(cause)).is_ok())
}

fn destruction(planned: &ResourceChange) -> Account {
    if planned.address.deposed.is_some() {
        let why = "It was left over when a replacement stopped after it had created the new object.";
        return account(
            why,
            "Apply the plan, to finish that replacement. If that fails because the object is gone, give its log to `tfstate-fix doctor --log`.",
        );
    }
    let why = match planned.action_reason.trim_start_matches("delete_because_") {
        "wrong_repetition" => "Its resource has changed between `count`, `for_each` and neither.",
        "count_index" => "Its index is beyond the resource's `count`.",
        "each_key" => "Its key is no longer in the resource's `for_each`.",
        "enabled_false" => "Its resource has `enabled = false`.",
        "no_module" => "Its module instance is no longer in the configuration, or is not enabled.",
        "no_move_target" => "A `moved` block takes it to an address that is not declared.",
        "no_resource_config" => "It has left the configuration.",
        _ => "The plan does not tell why.",
    };
    let next = "If it was renamed, use `tfstate-fix mv`. To keep the real object, but no longer manage it:";
    // No plan can destroy what the state does not have, so this needs no trial.
    Account { request: Some(Request::of(RM)), ..account(why, next) }
}

fn untainting(draft: &InstanceDraft) -> Account {
    let why = "It is tainted: its creation failed part of the way, or somebody marked it.";
    let edits = [Edit { path: Path::field("status"), action: EditAction::Remove }];
    // Terraform 0.11 stores a taint in another way, so there the command is offered untried.
    let untainted = if draft.state.is_legacy() { None } else { draft.edited(&edits).ok() };
    Account {
        request: Some(Request::of(UNTAINT)),
        remedied: untainted.map(|object| (object.text, Vec::new())),
        ..account(why, "Only if you have checked that the real object is sound:")
    }
}

fn adoption(draft: &mut InstanceDraft, causes: Vec<Path>) -> Account {
    let attributes = distinct(causes.iter().map(Path::attribute));
    let shown =
        |paths: &[Path]| Vec::from_iter(paths.iter().map(|path| draft.redactor().path(path).to_string()));
    let listed = shown(&attributes).join(" and ");
    // A command cannot name a key that is a secret.
    let paths =
        if causes.iter().any(|cause| draft.redactor().path(cause) != *cause) { attributes } else { causes };
    let request = Some(Request::new(ADOPT, shown(&paths)));
    let why = format!("The provider cannot change {listed} in place. This may be a change that you want.");
    match adopted(draft, &paths) {
        Ok(Some(text)) => {
            let next = format!(
                "Only if the real object already is as planned, adopt that. It cancels the replacement, so nothing will \
                 carry out the change of {listed}:"
            );
            Account { request, remedied: Some((text, paths)), ..account(why, next) }
        }
        Ok(None) => account(
            format!(
                "The state has the planned value of {listed}, but the provider reads another, which it cannot change in \
                 place. Why it reads that is not known."
            ),
            "No edit of the state helps. If the real object has changed, change the configuration to match it. If this \
             began with a new version of the provider, try another version.",
        ),
        Err(error) => account(why, format!("The planned value cannot be adopted: {error:#}.")),
    }
}
