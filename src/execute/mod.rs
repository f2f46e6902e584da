//! Realises a plan: each missing step once, in parallel, then into the store.

mod assemble;
mod cached;
mod error;
mod long;
mod room;
mod script;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rayon::prelude::*;

pub use error::BuildError;
pub use worker::Worker;

use crate::bundle;
use crate::cache::Caches;
use crate::events::{Reporter, bullets};
use crate::fetch::Fetcher;
use crate::parallel::{self, Slots};
use crate::plan::{Action, BundleStep, Inspection, Step};
use crate::sandbox::{Isolation, Sandbox};
use crate::store::{Entry, Lease, Record, Staging, Store};
use crate::tree::{Access, Digest, Tree, TreePath, TreeWriter};
use crate::verify;

/// A second attempt is for comparison, so it takes nothing over from the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Attempt {
    First,
    Second,
}

#[derive(Debug, Clone)]
pub struct Policy {
    pub jobs: usize,
    pub workers: Vec<Worker>,
    /// Entries built with less are not reused.
    pub required: Isolation,
    /// The most isolation to try for.
    pub ceiling: Isolation,
}

/// The steps that a sandbox is made of.
pub struct SandboxSteps {
    pub bubblewrap: Arc<Step>,
    pub system: Arc<Step>,
}

pub struct Executor<'a> {
    store: &'a Store,
    fetcher: &'a Fetcher,
    caches: Caches<'a>,
    reporter: &'a Reporter,
    policy: Policy,
    sandbox_steps: SandboxSteps,
    sandbox: OnceLock<Option<Sandbox>>,
    slots: Slots,
    /// `None` for a step that failed. The entries' leases last as long as the executor.
    outcomes: Mutex<HashMap<Digest, Arc<OnceLock<Option<Entry>>>>>,
    first_failure: Mutex<Option<BuildError>>,
}

/// What a step made, before it is committed.
struct Made {
    tree: Tree,
    isolation: Option<Isolation>,
    origins: Vec<String>,
}

impl<'a> Executor<'a> {
    pub fn new(
        store: &'a Store,
        fetcher: &'a Fetcher,
        caches: Caches<'a>,
        reporter: &'a Reporter,
        policy: Policy,
        sandbox_steps: SandboxSteps,
    ) -> Self {
        let slots = Slots::new(policy.jobs);
        Self {
            store,
            fetcher,
            caches,
            reporter,
            policy,
            sandbox_steps,
            sandbox: OnceLock::new(),
            slots,
            outcomes: Mutex::default(),
            first_failure: Mutex::default(),
        }
    }

    pub fn sandbox_steps(&self) -> &SandboxSteps {
        &self.sandbox_steps
    }

    pub fn realise(&self, step: &Arc<Step>) -> Result<Entry, BuildError> {
        self.entry(step).map_err(|error| self.cause(error))
    }

    pub fn realise_all(&self, steps: &[&Arc<Step>]) -> Result<Vec<Entry>, BuildError> {
        self.entries(steps).map_err(|error| self.cause(error))
    }

    /// The steps that `realise` would have to make, in order.
    pub fn missing(&self, step: &Arc<Step>) -> Vec<Arc<Step>> {
        let is_missing = |step: &Step| {
            !self.store.lease(&step.id()).is_ok_and(|lease| self.stored(&lease).is_some())
        };
        let made = step.closure_where(&|step| is_missing(step) && !self.is_cached(step));
        let needed = made.iter().flat_map(|step| step.inputs()).chain([step]);
        let pulled = needed.filter(|step| is_missing(step) && self.is_cached(step));
        let pulled: BTreeMap<Digest, &Arc<Step>> = pulled.map(|step| (step.key, step)).collect();
        pulled.into_values().chain(&made).cloned().collect()
    }

    /// Makes every built step behind `root` again, and compares it with the stored entry.
    pub fn check(&self, root: &Arc<Step>) -> Result<(), BuildError> {
        let steps = root.closure();
        self.realise_all(&steps.iter().collect::<Vec<_>>())?;
        for step in
            steps.iter().filter(|step| !matches!(step.action, Action::Fetch(_) | Action::Import(_)))
        {
            let entry = self.realise(step)?;
            let staging = self.store.stage(&self.store.lease(entry.id())?, self.reporter)?;
            let differences = entry.tree()?.differences(
                &self
                    .make(step, &staging, Attempt::Second)
                    .map_err(|error| self.cause(error))?
                    .tree,
            );
            if !differences.is_empty() {
                return Err(BuildError::Unrepeatable {
                    name: step.name.clone(),
                    differences: bullets(&differences),
                });
            }
        }
        Ok(())
    }

    /// The strongest sandbox that this machine allows.
    pub fn sandbox(&self) -> Result<&Sandbox, BuildError> {
        self.shared_sandbox().map_err(|error| self.cause(error))
    }

    fn shared_sandbox(&self) -> Result<&Sandbox, BuildError> {
        self.sandbox
            .get_or_init(|| self.note_failure(self.probe()))
            .as_ref()
            .ok_or(BuildError::InputFailed)
    }

    fn probe(&self) -> Result<Sandbox, BuildError> {
        let mut pinned = Vec::new();
        if crate::os::HAS_NAMESPACES && self.policy.ceiling == Isolation::Namespaces {
            pinned = self
                .entries(&[&self.sandbox_steps.bubblewrap, &self.sandbox_steps.system])?
                .iter()
                .map(Entry::path)
                .collect();
        }
        let pinned = pinned
            .first_chunk()
            .map(|[bubblewrap, system]| (bubblewrap.as_path(), system.as_path()));
        let sandbox = Sandbox::strongest(pinned, self.policy.ceiling, |refusal| {
            self.reporter.warn(format!("this machine refuses namespaces ({refusal})"))
        });
        let (reached, required) = (sandbox.isolation(), self.policy.required);
        if reached < required {
            return Err(BuildError::Isolation { required, reached });
        }
        self.reporter.note(format!("isolation: {reached}"));
        Ok(sandbox)
    }

    /// Whether an entry of the store or of a cache may be used.
    pub fn accepts(&self, record: &Record) -> bool {
        record.isolation.is_none_or(|level| level >= self.policy.required)
            && self.caches.trusts(record)
    }

    fn stored(&self, lease: &Lease) -> Option<Entry> {
        self.store.entry(lease).filter(|entry| self.accepts(&entry.record) && !entry.is_gutted())
    }

    fn entries(&self, steps: &[&Arc<Step>]) -> Result<Vec<Entry>, BuildError> {
        const THREADS: usize = 64;
        parallel::map(steps, THREADS, |step| self.entry(step)).into_iter().collect()
    }

    fn entry(&self, step: &Arc<Step>) -> Result<Entry, BuildError> {
        let outcome = self
            .outcomes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(step.key)
            .or_default()
            .clone();
        outcome
            .get_or_init(|| self.note_failure(self.provide(step)))
            .clone()
            .ok_or(BuildError::InputFailed)
    }

    fn provide(&self, step: &Arc<Step>) -> Result<Entry, BuildError> {
        let lease = self.store.lease(&step.id())?;
        let stored = || self.stored(&lease);
        if let Some(entry) = stored() {
            return Ok(entry);
        }
        if let Some(entry) = self.pull(step, &lease, stored)? {
            return Ok(entry);
        }
        // Inputs come before the lock, so that no process holds one lock while it waits for another.
        let inputs = self.entries(&step.inputs())?;
        if matches!(step.action, Action::Script(_) | Action::Bundle(_)) {
            self.shared_sandbox()?;
        }
        let staging = self.store.stage(&lease, self.reporter)?;
        if let Some(entry) = stored() {
            return Ok(entry);
        }
        let Made { tree, isolation, origins } = self.make(step, &staging, Attempt::First)?;
        let isolation =
            inputs.iter().filter_map(|input| input.record.isolation).chain(isolation).min();
        let manifest_keys = cached::manifest_keys(&inputs);
        let record = Record { manifest_keys, ..Record::new(step, &tree, isolation, origins) };
        Ok(staging.commit(step, record, tree)?)
    }

    fn make(&self, step: &Step, staging: &Staging, attempt: Attempt) -> Result<Made, BuildError> {
        let plain = |tree| Made { tree, isolation: None, origins: Vec::new() };
        let writer = || TreeWriter::new(&staging.out(), Access::ReadOnly);
        Ok(match &step.action {
            Action::Fetch(fetch) => {
                let _task = self.reporter.task("fetching", &step.name);
                let fetched = self.fetcher.fetch(fetch, &staging.out())?;
                Made { origins: fetched.origins, ..plain(fetched.tree) }
            }
            Action::Import(import) => {
                let (_task, writer) = (self.reporter.task("importing", &step.name), writer()?);
                import
                    .tree
                    .nodes
                    .par_iter()
                    .try_for_each(|(path, node)| writer.copy(path, node, &import.places[path]))?;
                plain(writer.finish()?)
            }
            Action::Script(script) => {
                let isolation = Some(self.shared_sandbox()?.isolation());
                Made {
                    isolation,
                    origins: self
                        .workers_for(script)
                        .iter()
                        .map(|worker| format!("worker {worker}"))
                        .collect(),
                    ..plain(self.slots.with(|| self.run_script(step, script, staging, attempt))?)
                }
            }
            Action::Assemble(assembly) => plain(self.assemble(step, assembly, writer()?)?),
            Action::Bundle(bundle) => plain(self.seal(step, bundle, writer()?)?),
            Action::Inspect(Inspection { subject, inspector, .. }) => {
                let (subject, writer) = (self.entry(subject)?, writer()?);
                let answer = inspector.0(&subject.path(), subject.tree()?);
                let answer = answer.map_err(BuildError::Inspection)?;
                writer.bytes(&TreePath::new(Inspection::ANSWER)?, false, &answer)?;
                plain(writer.finish()?)
            }
        })
    }

    /// A bundle enters the store only once it has passed `verify`.
    fn seal(
        &self,
        step: &Step,
        bundle: &BundleStep,
        writer: TreeWriter,
    ) -> Result<Tree, BuildError> {
        let _task = self.reporter.task("verifying", &step.name);
        let (content, folder) = (self.entry(&bundle.content)?, writer.root().to_owned());
        let tree =
            bundle::seal(&content.path(), content.tree()?, bundle.description.clone(), writer)?;
        let system = self.entry(&bundle.system)?.path();
        let path = |step: &Option<Arc<Step>>| {
            step.as_ref().map(|step| Ok::<_, BuildError>(self.entry(step)?.path())).transpose()
        };
        let stage = verify::Stage {
            aids: verify::Aids { tools: path(&bundle.tools)?, sdk: path(&bundle.sdk)? },
            sandbox: self.shared_sandbox()?,
            system,
            folder: self.store.build_folder(&step.id()),
        };
        for probe in verify::verify(&folder, Some(self.store.home()), &stage)?.skipped {
            self.reporter.note(format!("not run: {probe}"));
        }
        Ok(tree)
    }

    fn note_failure<T>(&self, outcome: Result<T, BuildError>) -> Option<T> {
        let mut first = self.first_failure.lock().unwrap_or_else(PoisonError::into_inner);
        outcome.map_err(|error| *first = first.take().or(Some(error))).ok()
    }

    /// The failure that started it all, in place of one that merely followed from it.
    fn cause(&self, error: BuildError) -> BuildError {
        self.first_failure.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or(error)
    }
}
