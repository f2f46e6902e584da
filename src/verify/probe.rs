//! Uses the bundle as ponyc and a user would: compile, link, run, and read the coverage.

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::{Report, Stage, VerifyError};
use crate::bundle::{Description, Inventory};
use crate::os;
use crate::platform::Platform;
use crate::sandbox::{Isolation, Job, LIBRARY_PATH};
use crate::scratch::{Capture, Captured};

/// Where the bundle and the SDK are, from the working folder.
pub(super) const BUNDLE: &str = "../bundle";
pub(super) const SDK: &str = "../sdk";

pub(super) fn run(
    folder: &Path,
    inventory: &Inventory,
    stage: &Stage<'_>,
    in_store: bool,
    report: &mut Report,
) -> Result<(), VerifyError> {
    os::remove_all(&stage.folder)?;
    fs_err::create_dir_all(stage.folder.join("work"))?;
    let mut mounts = BTreeMap::from([("bundle".into(), folder.into())]);
    for (place, aid) in [("tools", &stage.aids.tools), ("sdk", &stage.aids.sdk)] {
        if let Some(aid) = aid {
            mounts.insert(place.into(), os::real_path(aid)?);
        }
    }
    let mut job = Job {
        folder: stage.folder.clone(),
        system: stage.system.clone(),
        mounts,
        ..Job::default()
    };
    if stage.sandbox.isolation() == Isolation::Namespaces {
        job.env.insert(LIBRARY_PATH.0.into(), LIBRARY_PATH.1.into());
    }
    let bench =
        Bench { root: stage.sandbox.root(&job), job, stage, bundle: &inventory.description };
    let mut outcome = bench.run_all(report);
    if let Some(compiler) = &inventory.description.ponyc
        && Platform::named(&inventory.description.host)?.runs_here()
    {
        outcome =
            outcome.and_then(|()| super::pony::run(&bench, inventory, compiler, in_store, report));
    }
    os::remove_all(&stage.folder)?;
    outcome
}

/// A scratch folder with the bundle at hand.
pub(super) struct Bench<'a> {
    job: Job,
    pub stage: &'a Stage<'a>,
    /// The job's folder as the probes see it.
    root: PathBuf,
    pub bundle: &'a Description,
}

impl Bench<'_> {
    fn run_all(&self, report: &mut Report) -> Result<(), VerifyError> {
        for target in self.bundle.platforms()? {
            self.probe_target(target, report)?;
        }
        let has_programs = !self.bundle.runtime_kit || self.bundle.ponyc.is_some();
        if has_programs && !Platform::named(&self.bundle.host)?.runs_here() {
            report
                .skipped
                .push(format!("the bundle's own programs, which are for {}", self.bundle.host));
        }
        Ok(())
    }

    pub(super) fn has_own_tools(&self) -> bool {
        self.stage.aids.tools.is_none() && self.bundle.can_probe_itself()
    }

    pub(super) fn has_tools(&self) -> bool {
        self.stage.aids.tools.is_some() || self.has_own_tools()
    }

    /// A path of the bundle, as the probes see it.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join("bundle").join(relative)
    }

    /// A path in the working folder, as the probes see it.
    pub fn work(&self, relative: &str) -> PathBuf {
        self.root.join("work").join(relative)
    }

    pub fn write(&self, name: &str, content: &str) -> std::io::Result<()> {
        let path = self.stage.folder.join("work").join(name);
        fs_err::create_dir_all(path.with_file_name(""))?;
        fs_err::write(path, content)
    }

    /// Whether the probes are kept from the host's files.
    pub fn is_confined(&self) -> bool {
        self.stage.sandbox.isolation() > Isolation::CleanEnv
    }

    /// The bundle's folder, as its programs find it from their own path.
    pub fn real_path(&self) -> PathBuf {
        match self.stage.sandbox.isolation() {
            Isolation::Namespaces => self.path(""),
            _ => self.job.mounts["bundle"].clone(),
        }
    }

    pub fn spawn(
        &self,
        program: &Path,
        prepare: impl FnOnce(&mut Command),
    ) -> std::io::Result<Child> {
        self.stage.sandbox.spawn(&self.job, program, prepare)
    }

    pub fn tool(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, VerifyError> {
        let lent = self.stage.aids.tools.as_ref().map(|_| self.root.join("tools/bin"));
        self.run(
            &lent.unwrap_or_else(|| self.path("bin")).join(format!("{name}{EXE_SUFFIX}")),
            arguments,
        )
    }

    /// Returns what a successful program printed.
    pub fn run(
        &self,
        program: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, VerifyError> {
        let name = program.file_name().unwrap_or_default().display();
        let (capture, connect) = Capture::new(&self.stage.folder)?;
        let child = self.spawn(program, |command| connect(command.args(arguments)));
        let child = child.map_err(|error| VerifyError::Probe {
            what: format!("`{name}` does not start"),
            output: error.to_string(),
        })?;
        let Captured { status, stdout, stderr } = capture.finish(child)?;
        if !status.success() {
            let (what, output) =
                (format!("`{name}` failed ({status})"), (stdout + &stderr).trim().into());
            return Err(VerifyError::Probe { what, output });
        }
        Ok(stdout)
    }
}
