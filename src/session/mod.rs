//! One run's project, store, lock and network.

mod publish;
mod setting;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use miette::Diagnostic;
use thiserror::Error;
use url::Url;

pub use publish::{Reach, publish};
pub use setting::{Choices, Setting};

use crate::cache::{self, CacheError, Caches};
use crate::events::Reporter;
use crate::execute::{BuildError, Executor, Policy, SandboxSteps, Worker};
use crate::fetch::{Fetcher, Mirrors};
use crate::lock::{self, Pins};
use crate::net::Net;
use crate::plan::{PlanError, Planner, Step, Vars};
use crate::platform::Platform;
use crate::ponyc::PonycError;
use crate::project::{Project, ProjectError, Text};
use crate::sandbox::{BUBBLEWRAP_RECIPE, Isolation, SYSTEM_RECIPE};
use crate::store::{Entry, Store, StoreError};

#[derive(Debug, Error, Diagnostic)]
pub enum SessionError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Project(#[from] ProjectError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Cache(#[from] CacheError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    FromSource(#[from] crate::from_source::FromSourceError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Ponyc(#[from] PonycError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, Clone)]
pub struct Options {
    pub home: Option<PathBuf>,
    pub manifest: Option<PathBuf>,
    pub offline: bool,
    /// How long a connection may stay silent.
    pub stall: Duration,
    pub lock: lock::Mode,
    pub jobs: usize,
    pub workers: Vec<Worker>,
    pub max_isolation: Isolation,
    /// Asked before the manifest's.
    pub mirrors: Mirrors,
    /// Folders or URLs, asked before the manifest's.
    pub caches: Vec<String>,
    /// Public keys, or their files.
    pub trusted_keys: Vec<String>,
}

pub struct Session {
    pub project: Project,
    pub store: Store,
    pub pins: Pins,
    pub fetcher: Fetcher,
    pub caches: cache::Settings,
    pub reporter: Reporter,
    pub options: Options,
    /// The steps whose answers planning reads. They are no input of the plan, yet a cache needs them.
    consulted: Mutex<Vec<Arc<Step>>>,
}

impl Session {
    pub fn open(options: Options, reporter: Reporter) -> Result<Self, SessionError> {
        let project = Project::open(options.manifest.as_deref(), &std::env::current_dir()?)?;
        let store = Store::open(options.home.as_deref())?;
        let lock_path = project.lock_path().unwrap_or_else(|| store.home().join("default.lock"));
        let pins = Pins::open(lock_path, project.path.is_some(), options.lock)?;
        let mut mirrors = options.mirrors.clone();
        let locate = |text: &Text| project.document.location(text).map_err(ProjectError::from);
        for mirror in &project.manifest.mirrors.files {
            mirrors.files.push(locate(mirror)?);
        }
        let conda: Option<Url> = project.manifest.mirrors.conda.as_ref().map(locate).transpose()?;
        mirrors.conda = mirrors.conda.or(conda);
        let fetcher = Fetcher::new(
            store.clone(),
            Arc::new(Net::new(options.offline, options.stall)),
            mirrors,
            reporter.clone(),
        );
        let caches =
            cache::Settings::new(&options.caches, &options.trusted_keys, &project, &reporter)?;
        Ok(Self {
            project,
            store,
            pins,
            fetcher,
            caches,
            reporter,
            options,
            consulted: Mutex::default(),
        })
    }

    pub(crate) fn consult(&self, step: &Arc<Step>) {
        self.consulted.lock().unwrap_or_else(PoisonError::into_inner).push(step.clone());
    }

    pub fn consulted(&self) -> Vec<Arc<Step>> {
        self.consulted.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn planner(&self) -> Planner<'_> {
        Planner::new(&self.project.cookbook, &self.pins, &self.fetcher)
    }

    /// The manifest's variables, with this machine as `build`.
    pub fn base_vars(&self) -> Result<Vars, PlanError> {
        let mut vars = Vars::default();
        for (name, value) in &self.project.cookbook.vars {
            vars.set(name, value);
        }
        vars.set("build", Platform::current()?);
        vars.set("distributed", !self.options.workers.is_empty());
        vars.set("defined", Vec::from_iter(self.own_definitions()));
        Ok(vars)
    }

    /// Call it after planning: it also saves the pins that planning added.
    pub fn executor(&self) -> Result<Executor<'_>, SessionError> {
        let executor = self.executor_for_dry_run()?;
        self.pins.save()?;
        Ok(executor)
    }

    /// The same, leaving the lock file as it is.
    pub fn executor_for_dry_run(&self) -> Result<Executor<'_>, SessionError> {
        let (mut planner, vars) = (self.planner(), self.base_vars()?);
        let steps = SandboxSteps {
            bubblewrap: planner.plan(BUBBLEWRAP_RECIPE, &vars)?,
            system: planner.plan(SYSTEM_RECIPE, &vars)?,
        };
        let required = self.project.manifest.bundle.isolation.unwrap_or(Isolation::CleanEnv);
        let policy = Policy {
            jobs: self.options.jobs,
            workers: self.options.workers.clone(),
            required,
            ceiling: self.options.max_isolation,
        };
        let caches = Caches::new(&self.caches, &self.fetcher.net, &self.store, &self.reporter)?;
        Ok(Executor::new(&self.store, &self.fetcher, caches, &self.reporter, policy, steps))
    }

    /// Plans the named source or recipe, or else the bundle.
    pub fn plan(&self, choices: &Choices, name: Option<&str>) -> Result<Arc<Step>, SessionError> {
        let mut setting = self.setting(choices)?;
        Ok(match name.filter(|name| *name != "bundle") {
            Some(name) => setting.plan(name)?,
            None => setting.bundle()?,
        })
    }

    /// Plans the bundle and each of the manifest's own definitions, for `lock` and `fetch`.
    pub fn plan_everything(&self, choices: &Choices) -> Result<Vec<Arc<Step>>, SessionError> {
        let mut setting = self.setting(choices)?;
        let own = self.own_definitions().map(|name| setting.plan(name));
        let mut steps = own.collect::<Result<Vec<_>, _>>()?;
        steps.push(setting.bundle()?);
        Ok(steps)
    }

    /// The chosen bundle, built if need be.
    pub fn bundle(&self, choices: &Choices) -> Result<Entry, SessionError> {
        let step = self.plan(choices, None)?;
        Ok(self.executor()?.realise(&step)?)
    }

    /// The names of the manifest's own sources and recipes.
    fn own_definitions(&self) -> impl Iterator<Item = &String> {
        let all = self.project.cookbook.definitions.iter();
        all.filter(|(_, definition)| Arc::ptr_eq(&definition.document, &self.project.document))
            .map(|(name, _)| name)
    }
}
