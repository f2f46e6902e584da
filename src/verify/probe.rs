//! Uses the bundle as ponyc and a user would: compile, link, run, and read the coverage.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::link_line::{LinkLine, Linkage};
use super::{Report, Stage, VerifyError};
use crate::bundle::{Description, Inventory};
use crate::os;
use crate::platform::Platform;
use crate::project::Component;
use crate::sandbox::Job;

const C_PROBE: &str = include_str!("../../recipes/probes/branch.c");
const CXX_PROBE: &str = include_str!("../../recipes/probes/throw.cpp");

pub(super) fn run(
    folder: &Path,
    inventory: &Inventory,
    stage: &Stage<'_>,
    report: &mut Report,
) -> Result<(), VerifyError> {
    os::remove_all(&stage.folder)?;
    fs_err::create_dir_all(stage.folder.join("work"))?;
    let job = Job {
        folder: stage.folder.clone(),
        system: stage.system.clone(),
        mounts: [("bundle".into(), folder.into())].into(),
        env: BTreeMap::new(),
    };
    let bench =
        Bench { root: stage.sandbox.root(&job), job, stage, bundle: &inventory.description };
    let outcome = bench.run_all(report);
    os::remove_all(&stage.folder)?;
    outcome
}

/// A scratch folder with the bundle at hand.
pub(super) struct Bench<'a> {
    job: Job,
    stage: &'a Stage<'a>,
    /// The job's folder as the probes see it.
    root: PathBuf,
    pub bundle: &'a Description,
}

impl Bench<'_> {
    fn run_all(&self, report: &mut Report) -> Result<(), VerifyError> {
        let host = Platform::named(&self.bundle.host)?;
        if host.name != Platform::current()?.name {
            report
                .skipped
                .push(format!("every probe, since the bundle's programs are for {}", host.name));
            return Ok(());
        }
        if ![Component::Clang, Component::LlvmTools, Component::Sysroot]
            .iter()
            .all(|component| self.bundle.has(*component))
        {
            report.skipped.push(
                "the C probes, which need the components `clang`, `llvm-tools` and `sysroot`"
                    .into(),
            );
            return Ok(());
        }
        self.write("branch.c", C_PROBE)?;
        self.tool(
            "clang",
            [
                "-fprofile-instr-generate=probe.profraw",
                "-fcoverage-mapping",
                "-fPIC",
                "-c",
                "branch.c",
            ],
        )?;
        let (sysroot, runtime) = (
            self.path(&self.bundle.sysroot_folder(host)),
            self.path(&self.bundle.runtime_folder(host)),
        );
        for (linkage, word) in [(Linkage::Dynamic, "dynamic"), (Linkage::Static, "static")] {
            let line = LinkLine { target: host, linkage, sysroot: &sysroot, runtime: &runtime };
            self.tool(
                "ld.lld",
                line.arguments(&["branch.o", "-lclang_rt.profile", "-lrt"], "probe"),
            )?;
            self.expect_branches()?;
            report.passed.push(format!(
                "{}: a {word} link in ponyc's order runs, and llvm-cov reads its branches",
                host.name
            ));
        }
        self.tool("clang", ["-fprofile-instr-generate", "branch.o", "-latomic", "-o", "probe"])?;
        self.expect_branches()?;
        report.passed.push(format!("{}: clang links the same program by itself", host.name));
        if self.bundle.has(Component::ClangCxx) {
            self.write("throw.cpp", CXX_PROBE)?;
            self.tool("clang++", ["throw.cpp", "-o", "throw"])?;
            self.run(&self.work("throw"), [""; 0])?;
            report.passed.push(format!("{}: a C++ program catches an exception", host.name));
        }
        Ok(())
    }

    /// Runs `probe`, whose one condition is true once and never false.
    fn expect_branches(&self) -> Result<(), VerifyError> {
        os::remove_all(&self.stage.folder.join("work/probe.profraw"))?;
        self.run(&self.work("probe"), [""; 0])?;
        self.tool("llvm-profdata", ["merge", "probe.profraw", "-o", "probe.profdata"])?;
        let lcov = self.tool(
            "llvm-cov",
            ["export", "--format=lcov", "--instr-profile=probe.profdata", "probe"],
        )?;
        let counts: Vec<&str> = lcov
            .lines()
            .filter(|line| line.starts_with("BRDA:"))
            .filter_map(|line| line.rsplit(',').next())
            .collect();
        if counts != ["1", "0"] {
            return Err(VerifyError::Probe {
                what: "llvm-cov does not show one taken and one untaken branch".into(),
                output: lcov,
            });
        }
        Ok(())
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
        fs_err::write(self.stage.folder.join("work").join(name), content)
    }

    pub fn tool(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, VerifyError> {
        self.run(&self.path("bin").join(name), arguments)
    }

    /// Returns what a successful program printed.
    pub fn run(
        &self,
        program: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, VerifyError> {
        let name = program.file_name().unwrap_or_default().display();
        let child = self.stage.sandbox.spawn(&self.job, program, |command| {
            command
                .args(arguments)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
        });
        let output = child
            .map_err(|error| VerifyError::Probe {
                what: format!("`{name}` does not start"),
                output: error.to_string(),
            })?
            .wait_with_output()?;
        if !output.status.success() {
            let printed =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().into();
            return Err(VerifyError::Probe {
                what: format!("`{name}` failed ({})", output.status),
                output: printed,
            });
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
