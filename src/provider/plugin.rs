//! One build of a provider, which is started when it is first needed, and again after a crash or a hang.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use prost::Message;

use super::answers::first_error;
use super::channel::CallError;
use super::messages::{IdentitySchemaAnswer, SchemaAnswer};
use super::process::{Method, ProviderProcess};
use super::schema_text::schema_text;
use super::{checksum, schema_cache};
use crate::base::clip;
use crate::evidence::ProviderSchema;
use crate::redact::mask_by_schemas;
use crate::terraform::Package;

/// How many times as long as for a call a provider may take to start, or to give its schema.
const START_FACTOR: u32 = 4;
/// After this many kinds of call have made it hang, a provider is asked nothing more.
const MOST_SILENCES: usize = 3;
/// The bytes from which a schema is large. A provider gives a smaller one at once.
const LARGE: usize = 256 << 10;

/// A provider that this run can ask. Any thread may do so.
pub struct Plugin {
    pub package: Package,
    /// How long one call may take.
    timeout: Duration,
    /// Whether even a small schema is cached. A run that leaves nothing else behind keeps only a large one.
    keeps_any_schema: bool,
    schema: OnceLock<Result<Arc<ProviderSchema>, String>>,
    session: Mutex<Session>,
    /// Calls share this. One that meets a crash or a hang is made again alone, which shows whether it was the cause.
    turns: RwLock<()>,
}

/// The process of a provider, and what the run has learnt of its failures.
#[derive(Default)]
struct Session {
    process: Option<Arc<ProviderProcess>>,
    is_checked: bool,
    has_started: bool,
    has_mover: bool,
    /// Why the provider is asked nothing more.
    refusal: Option<String>,
    /// What went wrong, for each kind of call that is not made again.
    failed: HashMap<String, String>,
    silences: usize,
}

impl Plugin {
    pub(super) fn new(package: Package, timeout: Duration, keeps_any_schema: bool) -> Self {
        Plugin {
            package,
            timeout,
            keeps_any_schema,
            schema: OnceLock::new(),
            session: Mutex::default(),
            turns: RwLock::default(),
        }
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the process, which frees its memory. The next call starts another.
    pub fn stop(&self) {
        self.session().process = None;
    }

    /// Starts the provider, and gives its first answer. One that is made of several routes no call before this one.
    fn start(&self, session: &mut Session) -> Result<SchemaAnswer, String> {
        if let Some(refusal) = &session.refusal {
            return Err(refusal.clone());
        }
        let launch = || {
            let limit = self.timeout * START_FACTOR;
            let process = ProviderProcess::start(&self.package.program, limit).context("does not start")?;
            let answer: SchemaAnswer = process.call(Method::Schema, &(), limit).context("gives no schema")?;
            anyhow::Ok((process, answer))
        };
        let mut start = || {
            if !session.is_checked {
                checksum::check(&self.package).context("is not run")?;
                session.is_checked = true;
            }
            // One process that is killed, as for lack of memory, must not leave a fleet unjudged.
            let (process, answer) = launch().or_else(|_| launch())?;
            if let Some(error) = first_error(&answer.diagnostics) {
                bail!("gives no schema: {}", clip(&error, 300));
            }
            session.has_mover = answer.capabilities.as_ref().is_some_and(|capabilities| capabilities.moves);
            (session.process, session.has_started) = (Some(process.into()), true);
            Ok(answer)
        };
        start().map_err(|error| session.refusal.insert(format!("{} {error:#}", self.package.title())).clone())
    }

    /// Why the provider is of no use at all, if it has never started or has no schema.
    pub fn failure(&self) -> Option<String> {
        let of_schema = self.schema.get().and_then(|schema| schema.as_ref().err().cloned());
        let session = self.session();
        if session.has_started { of_schema } else { session.refusal.clone() }
    }

    /// The schema, or why there is none. From then on, the run masks what it calls sensitive.
    pub fn try_schema(&self) -> Result<&Arc<ProviderSchema>, &str> {
        let load = || {
            let schema =
                Arc::new(schema_cache::read(&self.package).map_or_else(|| self.ask_for_schema(), Ok)?);
            let marks = schema.clone();
            mask_by_schemas(move || vec![marks]);
            Ok(schema)
        };
        self.schema.get_or_init(load).as_ref().map_err(String::as_str)
    }

    fn ask_for_schema(&self) -> Result<ProviderSchema, String> {
        let mut session = self.session();
        let answer = self.start(&mut session)?;
        let read = || {
            let process = session.process.as_ref().context("it has ended")?;
            let identities = match process.call(Method::IdentitySchemas, &(), self.timeout * START_FACTOR) {
                Err(CallError::Unimplemented) => IdentitySchemaAnswer::default(),
                identities => identities?,
            };
            if let Some(error) = first_error(&identities.diagnostics) {
                bail!(clip(&error, 300));
            }
            let text = schema_text(&self.package.provider.to_string(), &answer, &identities)?;
            let schema = ProviderSchema::parse(&text)?;
            if self.keeps_any_schema || text.len() >= LARGE {
                schema_cache::keep(&self.package, &text);
            }
            Ok(schema)
        };
        read().map_err(|error| format!("{} gives no usable schema: {error:#}", self.package.title()))
    }

    /// Whether the provider can move entries between types at all, or why it cannot be asked.
    pub(super) fn has_mover(&self) -> Result<bool, String> {
        let mut session = self.session();
        if session.process.is_none() {
            self.start(&mut session)?;
        }
        Ok(session.has_mover)
    }

    /// The process for a call of this kind, or why no such call is made.
    fn process_for(&self, kind: &str) -> Result<Arc<ProviderProcess>, String> {
        let mut session = self.session();
        if let Some(why) = session.failed.get(kind) {
            return Err(why.clone());
        }
        if session.process.is_none() {
            self.start(&mut session)?;
        }
        session.process.clone().ok_or("the provider has ended".into())
    }

    /// The answer to one call, or why there is none. After a crash or a hang, no call of the same `kind` is made again.
    pub(super) fn ask<A: Message + Default>(
        &self,
        kind: &str,
        method: Method,
        request: &impl Message,
    ) -> Result<A, String> {
        let call = || {
            let process = self.process_for(kind)?;
            let answer = process.call(method, request, self.timeout);
            if answer.as_ref().is_err_and(CallError::is_of_process) {
                // Another call may have started a new one already.
                self.session().process.take_if(|current| Arc::ptr_eq(current, &process));
            }
            Ok::<_, String>(answer)
        };
        let shared = self.turns.read().unwrap_or_else(PoisonError::into_inner);
        let answer = call()?;
        if !answer.as_ref().is_err_and(CallError::is_of_process) {
            return answer.map_err(|error| error.to_string());
        }
        drop(shared);
        let _alone = self.turns.write().unwrap_or_else(PoisonError::into_inner);
        call()?.map_err(|error| self.note_failure(kind, &error))
    }

    /// Remembers a crash or a hang, and gives the reason why a call has no answer.
    fn note_failure(&self, kind: &str, error: &CallError) -> String {
        let why = match error {
            CallError::Crash => format!("{error} on {kind}. It may only lack its configuration"),
            CallError::Silence(_) => format!("on {kind}, {error}"),
            _ => return error.to_string(),
        };
        let mut session = self.session();
        session.failed.insert(kind.into(), why.clone());
        session.silences += usize::from(matches!(error, CallError::Silence(_)));
        if session.silences >= MOST_SILENCES {
            session.process = None;
            session.refusal = Some(format!(
                "{} has hung on {MOST_SILENCES} entries, so it is asked nothing more",
                self.package.title()
            ));
        }
        why
    }
}
