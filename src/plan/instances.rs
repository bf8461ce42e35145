//! The stage in which each instance passes through the migrations that take it.

use anyhow::{Context as _, Result, ensure};
use foldhash::{HashMap, HashMapExt};

use super::Unjudged;
use super::detect::{Detected, detect};
use super::examiner::Examiner;
use super::glance::may_hold;
use super::patch::Layer;
use super::site::Site;
use super::subject::Subject;
use crate::json::Path;
use crate::migration::Migration;
use crate::state::Instance;

impl<'a> Examiner<'a> {
    pub fn instances(&mut self, migrations: &[&Migration]) -> Result<Layer> {
        let (mut layer, mut by_type) = (Layer::default(), HashMap::new());
        let state = self.state;
        for (number, resource) in state.resources.iter().enumerate() {
            let taken = by_type.entry((resource.is_data, &resource.kind)).or_insert_with(|| {
                Vec::from_iter(
                    migrations
                        .iter()
                        .copied()
                        .filter(|migration| migration.selector.takes_resource(resource)),
                )
            });
            for instance in resource.instances() {
                if let Some(text) =
                    self.instance(instance, taken).with_context(|| instance.address().to_string())?
                {
                    layer.replace_instance(number, instance, text);
                }
            }
        }
        Ok(layer)
    }

    /// The instance's text after all migrations, if they changed it. It is decoded only once one may match.
    fn instance(&mut self, instance: Instance<'a>, migrations: &[&Migration]) -> Result<Option<String>> {
        let (mut decoded, mut is_edited) = (None, false);
        for migration in migrations {
            let lack = self.context.lack(migration);
            let condition = match (lack, &migration.requirement) {
                (Some(_), Some(requirement)) if requirement.when.is_none() => continue,
                (Some(_), Some(requirement)) => requirement.when.as_ref(),
                _ => migration.selector.when.as_ref(),
            };
            if !migration.selector.takes_provider(instance.provider())
                || !(is_edited || may_hold(condition, instance, self.context))
                || !self.takes_address(migration, || instance.address().instance)
            {
                continue;
            }
            let subject = match &mut decoded {
                Some(subject) => subject,
                None => {
                    decoded.insert(Subject::new(self.state, instance, self.context.evidence, &self.secrets)?)
                }
            };
            let in_migration = || format!("migration {}", migration.about.id);
            let Some(need) = lack else {
                is_edited |= self.migrate(migration, subject).with_context(in_migration)?;
                continue;
            };
            let site = Site::new(migration, subject, self.context, self.reviewer.inputs());
            let is_telling =
                site.at(Path::default()).holds(condition).with_context(in_migration)? == Ok(true);
            if is_telling && self.ignore(migration, &subject.address).is_none() {
                self.plan.unjudged.push(Unjudged {
                    migration: migration.about.id.clone(),
                    need,
                    address: self.secrets.mask_address(&subject.address),
                });
            }
        }
        Ok(decoded.filter(|_| is_edited).map(|subject| subject.object.text))
    }

    fn detect(&self, migration: &Migration, subject: &Subject) -> Result<Detected> {
        detect(&Site::new(migration, subject, self.context, self.reviewer.inputs()))
    }

    /// True if it changed the subject.
    fn migrate(&mut self, migration: &Migration, subject: &mut Subject) -> Result<bool> {
        let settled = self.settle(
            migration,
            |this| this.detect(migration, subject),
            |candidate| subject.edited(&candidate.repair.edits).map(drop),
        )?;
        settled.secrets.into_iter().for_each(|secrets| subject.secrets = secrets);
        let (mut edits, mut marks) = (Vec::new(), Vec::new());
        for candidate in settled.chosen {
            edits.extend(candidate.repair.edits);
            marks.extend(candidate.repair.marks);
            subject.tainted.extend(candidate.repair.tainted);
        }
        if !edits.is_empty() {
            subject.object = subject.marked(subject.edited(&edits)?, &marks)?;
            ensure!(self.detect(migration, subject)?.matches.len() <= settled.left, super::NoConvergence);
        }
        Ok(!edits.is_empty())
    }
}
