//! Building LLVM from source: the manifest's settings, and the source that a ponyc checkout names.

mod checkout;

use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;
use thiserror::Error;

use crate::git::{Commit, GitError};
use crate::patch::PatchError;
use crate::plan::{Action, Assembly, Part, PlanError, Step};
use crate::platform::Platform;
use crate::project::{LlvmSettings, Project};
use crate::session::{Session, Setting};
use checkout::Vendored;
pub(crate) use checkout::{named_commit, patches};

const COMMIT_SOURCE: &str = "llvm-commit";
const PATCHED_SOURCE: &str = "llvm-patched";

#[derive(Debug, Error, Diagnostic)]
pub enum FromSourceError {
    #[error("this machine cannot build LLVM for `{host}`")]
    #[diagnostic(help(
        "LLVM is built on and for x86-64 Linux with glibc; leave out `--from-source`"
    ))]
    ForeignHost { host: String },
    #[error("`{target}` needs LLVM's {backend} back end")]
    #[diagnostic(help("add it to `backends` under [llvm] in the manifest"))]
    NoBackend { target: String, backend: String },
    #[error("the bundle is for LLVM {major}, but the source to build is {version}")]
    #[diagnostic(help("set `llvm` under [bundle], or `source` and `version` under [llvm]"))]
    OtherMajor { major: u32, version: String },
    #[error("`{}` does not say {what}", file.display())]
    #[diagnostic(help("name the top folder of a whole ponyc checkout"))]
    NotNamed { file: PathBuf, what: &'static str },
    #[error("the checkout names LLVM commit {named}, but its submodule is at {found}")]
    #[diagnostic(help(
        "run `git submodule update`, or change LLVM_DESIRED_HASH in lib/CMakeLists.txt"
    ))]
    OtherCommit { named: Commit, found: Commit },
    #[error(
        "`{path}` in the LLVM submodule has an edit that no patch holds, and so would not be built"
    )]
    #[diagnostic(help("save the edit as a .diff file in lib/llvm/patches, or undo it"))]
    UnsavedEdit { path: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Patch(#[from] PatchError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Setting<'_> {
    /// Gives recipes the `[llvm]` table as `from_source`, and switches the bundle over if asked to.
    pub(crate) fn choose_llvm(
        &mut self,
        project: &Project,
        asked: bool,
    ) -> Result<(), FromSourceError> {
        let mut llvm = project.manifest.llvm.clone();
        let mut listed = llvm.cmake_options.iter().chain(&llvm.check).chain(&llvm.lit);
        if let Some(text) =
            listed.find(|text| text.get_ref().is_empty() || text.get_ref().contains(['\n', '\0']))
        {
            let help = "give each as a string of its own";
            return Err(PlanError::from(project.document.mistake(
                text.span(),
                "this must be one line of text",
                Some(help.into()),
            ))
            .into());
        }
        let variable = |name: &str| project.cookbook.vars.get(name);
        let version = llvm.version.get_or_insert_with(|| {
            variable("llvm_release").and_then(toml::Value::as_str).unwrap_or_default().into()
        });
        llvm.from_source |= asked;
        if llvm.from_source {
            let description = &mut self.description;
            let machine = Platform::current().map_err(PlanError::from)?;
            let builders = variable("llvm_builders").and_then(toml::Value::as_array);
            if description.host != machine.name
                || !builders.is_some_and(|names| names.contains(&machine.name.as_str().into()))
            {
                return Err(FromSourceError::ForeignHost { host: description.host.clone() });
            }
            for target in description.targets.iter().chain([&description.host]) {
                let cpu = &Platform::named(target).map_err(PlanError::from)?.cpu;
                let needed =
                    variable("llvm_backend_of_cpu").and_then(|table| table.get(cpu)?.as_str());
                if let Some(backend) = needed
                    && !llvm.backends.is_empty()
                    && !llvm.backends.iter().any(|built| [backend, "all"].contains(&built.as_str()))
                {
                    return Err(FromSourceError::NoBackend {
                        target: target.clone(),
                        backend: backend.into(),
                    });
                }
            }
            if version.split('.').next() != Some(&description.llvm.to_string()) {
                return Err(FromSourceError::OtherMajor {
                    major: description.llvm,
                    version: version.clone(),
                });
            }
            description.llvm_version.clone_from(version);
        }
        self.vars.set("from_source", llvm);
        Ok(())
    }

    /// Makes the source of `llvm-build` exactly the commit and the patches that a ponyc checkout names.
    pub fn use_vendored_llvm(
        &mut self,
        session: &Session,
        checkout: &Path,
    ) -> Result<Commit, FromSourceError> {
        let Vendored { repository, commit, patches } = Vendored::read(checkout)?;
        self.vars.set(
            "checkout",
            serde_json::json!({ "llvm_repository": repository.0, "llvm_commit": commit }),
        );
        let parts = vec![Part::whole(self.plan(COMMIT_SOURCE)?)];
        let patched = Step::new(
            PATCHED_SOURCE,
            Action::Assemble(Assembly { parts, patches, ..Assembly::default() }),
        );
        self.planner.provide(PATCHED_SOURCE, patched);
        let given = session.project.manifest.llvm.clone();
        // The commit decides the version.
        let version = Some(String::new());
        self.vars.set(
            "from_source",
            LlvmSettings { from_source: true, source: PATCHED_SOURCE.into(), version, ..given },
        );
        Ok(commit)
    }
}
