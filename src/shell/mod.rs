//! The pinned toolchain for the user's own commands: `run` and `env`.

mod hermetic;
mod syntax;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use miette::Diagnostic;
use semver::Version;
use thiserror::Error;

pub use syntax::{Syntax, Variables};

use crate::execute::BuildError;
use crate::plan::{PlanError, Step};
use crate::platform::Platform;
use crate::ponyc::{self, PonycError, Spec, Vendored};
use crate::project::Component;
use crate::session::{Choices, Session, SessionError, Setting};
use crate::store::Entry;
use crate::tree::Digest;
use crate::verify::VerifyError;

#[derive(Debug, Error, Diagnostic)]
pub enum ShellError {
    #[error("the store's path cannot go on `PATH`")]
    #[diagnostic(help("set `PONYPACK_HOME` to a folder whose path has no list separator"))]
    Separator(#[from] std::env::JoinPathsError),
    #[error("the path `{value}` is not UTF-8")]
    #[diagnostic(help("set `PONYPACK_HOME` to a folder whose path is"))]
    NotText { value: String },
    #[error("hiding the host needs user namespaces, which are refused or turned off")]
    #[diagnostic(help("drop `--hermetic`, or see what `ponypack doctor` says of the sandbox"))]
    NoNamespaces,
    #[error("the toolchain is for {host}, so it does not run here")]
    #[diagnostic(help("drop `host`; `--target` compiles for another platform"))]
    OtherHost { host: String },
    #[error("cannot run `{program}` without the checkout's compiler")]
    #[diagnostic(help("build it first; `ponypack build` says what is wrong with it"))]
    NoCompiler { program: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Session(Box<SessionError>),
}

impl<E> From<E> for ShellError
where
    SessionError: From<E>,
{
    fn from(error: E) -> Self {
        Self::Session(Box::new(error.into()))
    }
}

/// The steps for the toolchain, and for the `/usr` of a hermetic run.
pub fn plan(setting: &mut Setting<'_>) -> Result<[Arc<Step>; 2], PlanError> {
    let components =
        [Component::Clang, Component::ClangCxx, Component::LlvmTools, Component::Sysroot];
    let vars = setting.vars.with("components", components);
    Ok([setting.planner.plan("run-toolchain", &vars)?, setting.planner.plan("run-usr", &vars)?])
}

/// The entries are safe from `gc` for as long as this lives, and after it until the project's
/// toolchain changes: a shell or a CMake cache may still name them.
pub struct Shell<'a> {
    session: &'a Session,
    toolchain: Entry,
    /// Present where a compiler is chosen.
    bundle: Option<Entry>,
    /// A compiler is chosen, and cannot be had yet.
    is_compiler_lacking: bool,
    usr: Arc<Step>,
    system: Arc<Step>,
}

/// A bundle that has a compiler.
struct Compiler {
    bundle: Entry,
    system: Arc<Step>,
    llvm: Version,
}

impl Compiler {
    fn realise(session: &Session, choices: &Choices) -> Result<Option<Self>, ShellError> {
        let setting = session.setting(choices)?;
        if !Platform::named(&setting.description.host).is_ok_and(Platform::runs_here) {
            return Err(ShellError::OtherHost { host: setting.description.host });
        }
        let Some(compiler) = &setting.description.ponyc else { return Ok(None) };
        let (llvm, system) = (compiler.llvm_version.clone(), setting.system.clone());
        let step = setting.bundle()?;
        Ok(Some(Self { bundle: session.executor()?.realise(&step)?, system, llvm }))
    }
}

/// Whether building the compiler again could mend it.
fn is_about_compiler(error: &SessionError) -> bool {
    use PonycError::*;
    match error {
        SessionError::Ponyc(error) => matches!(
            error,
            NotBuilt { .. }
                | Incomplete { .. }
                | NoVersion { .. }
                | Several { .. }
                | NoSysroot { .. }
                | NoBundledSysroot { .. }
                | BadSpec { .. }
                | Unreadable { .. }
                | CannotRun { .. }
                | OtherPlatform { .. }
        ),
        SessionError::Build(BuildError::Verify(error)) => !matches!(error, VerifyError::Io(_)),
        _ => false,
    }
}

impl<'a> Shell<'a> {
    pub fn open(session: &'a Session, choices: &Choices) -> Result<Self, ShellError> {
        let checkout = ponyc::manifests_checkout(session, &choices.ponyc);
        let compiler = match Compiler::realise(session, choices) {
            // This may be the very command that builds it, or mends it.
            Err(ShellError::Session(error)) if checkout.is_some() && is_about_compiler(&error) => {
                session.reporter.warn(format!("going on without the checkout's compiler: {error}"));
                None
            }
            outcome => outcome?,
        };
        // On musl too, the build tools are those for glibc.
        let host = Some(Platform::current().map_err(PlanError::from)?.name.clone());
        let mut setting = session.setting_without_compiler(&Choices { host, ..choices.clone() })?;
        // A checkout keeps one toolchain, built or not, since CMake starts afresh with another.
        let pinned = checkout.as_ref().and_then(|checkout| Vendored::read(checkout).ok());
        let llvm = pinned.as_ref().map(|vendored| &vendored.version);
        if let Some(llvm) = llvm.or(compiler.as_ref().map(|compiler| &compiler.llvm)) {
            ponyc::follow_llvm(session, &mut setting, "the compiler", llvm)?;
            setting.choose_llvm(&session.project, choices.from_source)?;
        }
        let [toolchain, usr] = plan(&mut setting)?;
        let toolchain = session.executor()?.realise(&toolchain)?;
        let is_compiler_lacking = checkout.is_some() && compiler.is_none();
        let (bundle, system) = match compiler {
            Some(Compiler { bundle, system, .. }) => (Some(bundle), system),
            None => (None, setting.system),
        };
        let shell = Self { session, toolchain, bundle, is_compiler_lacking, usr, system };
        shell.shield_from_gc(choices)?;
        Ok(shell)
    }

    /// Each project has one link to each entry, for each choice that the command line makes.
    fn shield_from_gc(&self, choices: &Choices) -> Result<(), ShellError> {
        let Session { store, project, .. } = self.session;
        let compiler = choices.ponyc.from.as_ref().map(|from| Spec::parse(from, Path::new(".")));
        let manifest = project.path.as_ref().map(|path| path.as_os_str().as_encoded_bytes());
        let compiler = compiler.transpose()?.map(|spec| spec.to_string());
        let owner = Digest::of_value(&(manifest, compiler, &choices.targets, choices.from_source));
        let links = store.home().join("shells");
        fs_err::create_dir_all(&links)?;
        for entry in self.entries() {
            store.link(entry, &links.join(format!("{}-{}", owner.short(), entry.record.name)))?;
        }
        Ok(())
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::once(&self.toolchain).chain(&self.bundle)
    }

    pub fn variables(&self) -> Result<Variables, ShellError> {
        let bundle = self.bundle.as_ref().map(Entry::path);
        if let Some(bar) = self.session.store.bar_to_linking().filter(|_| bundle.is_some()) {
            self.session
                .reporter
                .warn(format!("{bar}: use `run --hermetic`, or another `PONYPACK_HOME`"));
        }
        self.variables_at(&self.toolchain.path(), bundle)
    }

    /// A command with the toolchain in front of all that the host has. The leases that it needs
    /// pass to it, and last as long as it runs.
    pub fn command(&self, program: &OsString) -> Result<Command, ShellError> {
        // Any of that name on `PATH` is another compiler's.
        if self.is_compiler_lacking && ponyc::PROGRAMS.iter().any(|name| program == name) {
            return Err(ShellError::NoCompiler { program: program.display().to_string() });
        }
        let Variables { path, set } = self.variables()?;
        let inherited = std::env::var_os("PATH").filter(|path| !path.is_empty());
        let path = std::env::join_paths(
            path.into_iter().chain(inherited.iter().flat_map(std::env::split_paths)),
        )?;
        self.pass_on_leases()?;
        let mut command = self.with_loader(program)?.unwrap_or_else(|| Command::new(program));
        command.env("PATH", path).envs(set);
        Ok(command)
    }

    fn variables_at(
        &self,
        toolchain: &Path,
        bundle: Option<PathBuf>,
    ) -> Result<Variables, ShellError> {
        let table =
            self.session.project.cookbook.vars.get("run_variables").and_then(toml::Value::as_table);
        let is_name =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let set =
            table.into_iter().flatten().filter(|(name, _)| is_name(name)).map(|(name, place)| {
                let path = toolchain.join(place.as_str().unwrap_or_default()).into_os_string();
                Ok((
                    name.clone(),
                    path.into_string().map_err(|path| ShellError::NotText {
                        value: path.display().to_string(),
                    })?,
                ))
            });
        let path = std::iter::once(toolchain.into())
            .chain(bundle)
            .map(|folder: PathBuf| folder.join("bin"))
            .collect();
        Ok(Variables { path, set: set.collect::<Result<_, ShellError>>()? })
    }

    fn pass_on_leases(&self) -> io::Result<()> {
        self.entries().try_for_each(Entry::pass_on_lease)
    }
}
