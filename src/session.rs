//! One run's project, store, lock and network, and the planning of its bundle.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use miette::Diagnostic;
use thiserror::Error;
use url::Url;

use crate::bundle::{Description, Input};
use crate::cache::{self, CacheError, Caches};
use crate::events::Reporter;
use crate::execute::{BuildError, Executor, Policy, SandboxSteps, Worker};
use crate::fetch::{Fetcher, Mirrors};
use crate::lock::{self, Pins};
use crate::net::Net;
use crate::plan::{Action, BundleStep, PlanError, Planner, Step, Vars};
use crate::platform::Platform;
use crate::ponyc::{self, PonycError};
use crate::project::{Component, Project, ProjectError, Text, suggestion};
use crate::sandbox::{BUBBLEWRAP_RECIPE, Isolation, SYSTEM_RECIPE};
use crate::store::{Entry, Store, StoreError};

const CONTENT_RECIPE: &str = "bundle-content";
const SEED_RECIPE: &str = "seed";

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

/// What the command line changes about the manifest's bundle.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    pub host: Option<String>,
    pub targets: Vec<String>,
    pub from_source: bool,
    pub ponyc: ponyc::Choice,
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

/// A planner, with the variables and the description of the chosen bundle.
pub struct Setting<'a> {
    pub planner: Planner<'a>,
    pub vars: Vars,
    pub description: Description,
    /// The C library that the bundle's programs run on in a sandbox.
    pub system: Arc<Step>,
}

impl Session {
    pub fn open(options: Options, reporter: Reporter) -> Result<Self, SessionError> {
        let project = Project::open(options.manifest.as_deref(), &std::env::current_dir()?)?;
        let store = Store::open(options.home.as_deref())?;
        let lock_path = project.lock_path().unwrap_or_else(|| store.home().join("default.lock"));
        let pins = Pins::open(lock_path, project.path.is_some(), options.lock)?;
        let mut mirrors = options.mirrors.clone();
        let locate =
            |text: &Text| crate::net::location(text.get_ref(), |path| project.document.path(path));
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
        let caches = cache::Settings::new(&options.caches, &options.trusted_keys, &project)?;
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

    /// Settles what the manifest and the command line ask for.
    pub fn setting(&self, choices: &Choices) -> Result<Setting<'_>, SessionError> {
        let mut setting = self.setting_without_compiler(choices)?;
        ponyc::attach(self, &choices.ponyc, &mut setting)?;
        Ok(setting)
    }

    /// The same for what a compiler is built with, and so cannot depend on one.
    pub fn setting_without_compiler(&self, choices: &Choices) -> Result<Setting<'_>, SessionError> {
        let (given, defaults) = (&self.project.manifest.bundle, &self.project.defaults);
        let host = match (&choices.host, &given.host) {
            (Some(name), _) => Platform::named(name).map_err(PlanError::from)?,
            (None, Some(name)) => self.platform(name)?,
            (None, None) => Platform::native().map_err(PlanError::from)?,
        };
        let listed = given.targets.iter().map(|name| self.platform(name));
        let targets = listed
            .chain(choices.targets.iter().map(|name| Ok(Platform::named(name)?)))
            .map(|target| Ok(target?.name.clone()));
        let targets: BTreeSet<String> = targets.collect::<Result<_, PlanError>>()?;
        let llvm = given
            .llvm
            .as_ref()
            .or(defaults.llvm.as_ref())
            .expect("the embedded manifest names an LLVM");
        let oldest = Text::new(
            0..0,
            ponyc::offered_glibc(self).first().map(ToString::to_string).unwrap_or_default(),
        );
        let glibc = given.glibc.as_ref().unwrap_or(&oldest);
        self.offered("glibc_versions", glibc.get_ref(), glibc.span())?;
        let mut components: BTreeSet<Component> = given
            .components
            .as_ref()
            .or(defaults.components.as_ref())
            .into_iter()
            .flatten()
            .copied()
            .collect();
        if components.contains(&Component::ClangCxx) {
            components.extend([Component::Clang, Component::Sysroot]);
        }
        let mut description = Description {
            runtime_kit: false,
            host: host.name.clone(),
            targets: targets.into_iter().filter(|target| *target != host.name).collect(),
            arch: host.pony_arch.clone(),
            llvm: *llvm.get_ref(),
            llvm_version: self
                .offered("llvm_versions", &llvm.get_ref().to_string(), llvm.span())?
                .into(),
            components,
            glibc_floor: None,
            ponyc: None,
            inputs: BTreeSet::new(),
        };
        let mut vars = self.base_vars()?;
        vars.set("host", host);
        vars.set("target", host);
        vars.set(
            "targets",
            std::iter::once(&host.name).chain(&description.targets).collect::<Vec<_>>(),
        );
        vars.set("arch", &description.arch);
        vars.set("llvm", description.llvm);
        vars.set("llvm_version", &description.llvm_version);
        vars.set("glibc", glibc.get_ref());
        self.settle_tools(host, &vars, &mut description)?;
        vars.set("components", &description.components);
        vars.set("extras", &given.extras);
        let mut planner = self.planner();
        // The probes' programs need a glibc as new as the one that they are linked against.
        let is_newer = given.glibc.is_some() && host.os == "linux" && host.runs_here();
        let system =
            planner.plan(if is_newer { ponyc::GLIBC_ROOT_RECIPE } else { SYSTEM_RECIPE }, &vars)?;
        let mut setting = Setting { planner, system, vars, description };
        setting.choose_llvm(&self.project, choices.from_source)?;
        Ok(setting)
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

    /// Leaves out the tools that the host has no packages of, which makes the bundle a runtime kit.
    fn settle_tools(
        &self,
        host: &Platform,
        vars: &Vars,
        bundle: &mut Description,
    ) -> Result<(), PlanError> {
        const TOOLS: [Component; 3] = [Component::Clang, Component::ClangCxx, Component::LlvmTools];
        if host.has_sysroot() && host.tools.is_some() {
            return Ok(());
        }
        let is_empty = |step: &Arc<Step>| matches!(&step.action, Action::Fetch(fetch) if fetch.items.is_empty());
        bundle.runtime_kit = match host
            .tools
            .as_ref()
            .filter(|_| TOOLS.iter().any(|tool| bundle.has(*tool)))
        {
            None => true,
            Some(recipe) => {
                let is_lacking = self.planner().plan(recipe, vars)?.closure().iter().any(is_empty);
                if is_lacking {
                    self.reporter.warn(format!(
                        "the channel had no LLVM {} for {} when it was locked, so this is a runtime kit; `ponypack lock --update` asks again",
                        bundle.llvm_version, host.name
                    ));
                }
                is_lacking
            }
        };
        if bundle.runtime_kit {
            bundle.components.retain(|component| !TOOLS.contains(component));
        }
        Ok(())
    }

    /// The names of the manifest's own sources and recipes.
    fn own_definitions(&self) -> impl Iterator<Item = &String> {
        let all = self.project.cookbook.definitions.iter();
        all.filter(|(_, definition)| Arc::ptr_eq(&definition.document, &self.project.document))
            .map(|(name, _)| name)
    }

    fn platform(&self, name: &Text) -> Result<&'static Platform, PlanError> {
        Ok(Platform::named(name.get_ref()).map_err(|error| {
            self.project.document.mistake(name.span(), error.to_string(), Some(error.help))
        })?)
    }

    /// The value for `version` in one of the recipes' tables of versions.
    fn offered(
        &self,
        table: &str,
        version: &str,
        span: std::ops::Range<usize>,
    ) -> Result<&str, PlanError> {
        let offered = self.project.cookbook.vars.get(table).and_then(toml::Value::as_table);
        offered.and_then(|offered| offered.get(version)?.as_str()).ok_or_else(|| {
            let help = suggestion(
                "",
                offered.into_iter().flat_map(|offered| offered.keys().map(String::as_str)),
            );
            self.project
                .document
                .mistake(span, format!("no recipe offers version {version}"), Some(help))
                .into()
        })
    }
}

impl Setting<'_> {
    pub fn plan(&mut self, name: &str) -> Result<Arc<Step>, PlanError> {
        self.planner.plan(name, &self.vars)
    }

    pub fn bundle(mut self) -> Result<Arc<Step>, PlanError> {
        let (content, system) = (self.plan(CONTENT_RECIPE)?, self.system.clone());
        // A bundle that cannot probe its runtimes is lent the compiler that built them.
        let host = Platform::named(&self.description.host)?;
        let is_helpless = self.description.runtime_kit || !host.runs_here();

        let tools =
            (is_helpless && host.has_launcher()).then(|| self.plan(SEED_RECIPE)).transpose()?;
        let sdk = host.sdk.as_ref().map(|recipe| self.plan(recipe)).transpose()?;
        for step in content.closure() {
            if let Action::Fetch(fetch) = &step.action {
                self.description.inputs.extend(fetch.items.iter().map(|item| item.input.clone()));
            }
        }
        if let Some(version) = debian_llvm_version(&self.description) {
            self.description.llvm_version = version;
        }
        Ok(Step::new(
            "bundle",
            Action::Bundle(Box::new(BundleStep {
                content,
                description: self.description,
                tools,
                sdk,
                system,
            })),
        ))
    }
}

/// Debian's tools are of whichever point release the lock pins, such as `1:22.1.8-1`.
fn debian_llvm_version(bundle: &Description) -> Option<String> {
    let package = format!("llvm-{}", bundle.llvm);
    let is_it =
        |input: &&Input| input.name == package && input.registry.as_deref() == Some("debian");
    let version = bundle.inputs.iter().find(is_it)?.version.as_ref()?;
    Some(version.rsplit(':').next()?.split(['-', '~']).next()?.into())
}
