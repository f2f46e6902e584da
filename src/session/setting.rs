//! From the manifest and the command line to the variables and the plan of one bundle.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Session, SessionError};
use crate::bundle::{Description, Input};
use crate::plan::{Action, BundleStep, PlanError, Planner, Step, Vars};
use crate::platform::Platform;
use crate::ponyc;
use crate::project::{Component, Text, suggestion};
use crate::sandbox::SYSTEM_RECIPE;

const CONTENT_RECIPE: &str = "bundle-content";
const SEED_RECIPE: &str = "seed";

/// What the command line changes about the manifest's bundle.
#[derive(Debug, Clone, Default)]
pub struct Choices {
    pub host: Option<String>,
    pub targets: Vec<String>,
    pub from_source: bool,
    pub ponyc: ponyc::Choice,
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
    /// Settles what the manifest and the command line ask for.
    pub fn setting(&self, choices: &Choices) -> Result<Setting<'_>, SessionError> {
        let mut setting = self.setting_without_compiler(choices)?;
        ponyc::attach(self, &choices.ponyc, &mut setting)?;
        // The compiler may have moved the bundle to another LLVM than the source's.
        setting.choose_llvm(&self.project, choices.from_source)?;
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
