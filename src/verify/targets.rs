//! The C probe for each platform of a bundle, taken as far as this machine allows.

use std::path::PathBuf;

use which::which_global;

use super::link_line::{OBJECT, Places, strays};
use super::probe::{BUNDLE, Bench, SDK};
use super::{Report, VerifyError};
use crate::events::bullets;
use crate::os;
use crate::platform::{Format, Platform};
use crate::project::Component;
use crate::sandbox::Isolation;

const C_PROBE: &str = include_str!("../../recipes/probes/branch.c");
const CXX_PROBE: &str = include_str!("../../recipes/probes/throw.cpp");

const TRACE: &str = "--dependency-file=probe.d";

/// What goes before a program's name to start it here, or why nothing can.
type Starter = Result<Vec<PathBuf>, String>;

impl Bench<'_> {
    pub(super) fn probe_target(
        &self,
        target: &Platform,
        report: &mut Report,
    ) -> Result<(), VerifyError> {
        let places = match self.places(target) {
            Ok(places) => places,
            Err(reason) => {
                report
                    .skipped
                    .push(format!("{}: compiling and linking, since {reason}", target.name));
                return Ok(());
            }
        };
        self.write("branch.c", C_PROBE)?;
        let mut compile = vec![format!("--target={}", target.triple)];
        if places.sysroot.is_some() {
            compile.extend(places.fill(target.probe_flags.iter().map(String::as_str)));
        }
        compile.push(format!("-resource-dir={BUNDLE}/lib/clang/{}", self.bundle.llvm));
        let instrument =
            "-fprofile-instr-generate=probe.profraw -fcoverage-mapping -c branch.c -o {object}";
        compile.extend(places.fill(instrument.split(' ')));
        self.tool("clang", compile)?;

        for (linkage, line) in &target.links {
            self.link(&places, line)?;

            self.finish(
                &places,
                linkage == "static",
                &format!("a {linkage} link in ponyc's order"),
                report,
            )?;
        }
        if self.has_own_tools() && target.has_sysroot() {
            self.probe_driver(&places, report)?;
        }
        Ok(())
    }

    /// Links through the bundle's clang, which has only its configuration files to go by.
    fn probe_driver(&self, places: &Places<'_>, report: &mut Report) -> Result<(), VerifyError> {
        let is_host = places.target.name == self.bundle.host;
        let target = (!is_host).then(|| format!("--target={}", places.target.name));
        let link = ["-fprofile-instr-generate", OBJECT, "-latomic", "-o", "probe"];
        let trace = format!("-Wl,{TRACE}");
        self.tool("clang", target.as_deref().into_iter().chain(link).chain([&*trace]))?;
        self.check_trace(places.target)?;
        self.finish(places, false, "a link by clang itself", report)?;
        if is_host && self.bundle.has(Component::ClangCxx) {
            self.write("throw.cpp", CXX_PROBE)?;
            self.tool("clang++", ["throw.cpp", "-c"])?;
            self.tool("clang++", ["throw.o", "-o", "throw", &trace])?;
            self.check_trace(places.target)?;
            self.run(&self.work("throw"), [""; 0])?;
            report.passed.push(format!("{}: a C++ program catches an exception", self.bundle.host));
        }
        Ok(())
    }

    fn places<'p>(&self, target: &'p Platform) -> Result<Places<'p>, String> {
        if let Some(reason) = &target.no_runtime {
            return Err(format!("there is no profiling runtime: {reason}"));
        } else if !self.has_tools() {
            return Err("the bundle has no clang and LLVM tools that run here; `--tools` names one that has".into());
        }
        let sysroot = if target.has_sysroot() && self.bundle.has(Component::Sysroot) {
            Some(self.bundled_sysroot(target))
        } else if target.has_sysroot() {
            return Err("the bundle has no `sysroot` component".into());
        } else if self.stage.aids.sdk.is_some() {
            Some(SDK.into())
        } else if target.runs_here() && target.format == Format::Coff {
            None
        } else {
            return Err("that needs the system's SDK, which `--sdk` names".into());
        };
        Ok(Places {
            target,
            sysroot,
            runtime: format!("{BUNDLE}/{}", self.bundle.runtime_folder(target)),
        })
    }

    fn link(&self, places: &Places<'_>, line: &str) -> Result<(), VerifyError> {
        let mut arguments = places.fill(line.split_whitespace());
        if places.target.format != Format::Elf {
            return self.tool(&places.target.linker, arguments).map(drop);
        }
        // Only ELF has linker scripts, which can name any file of the machine.
        arguments.push(TRACE.into());
        self.tool(&places.target.linker, arguments)?;
        self.check_trace(places.target)
    }

    /// Fails if the last link opened a file that is not the bundle's.
    fn check_trace(&self, target: &Platform) -> Result<(), VerifyError> {
        let dependencies = fs_err::read_to_string(self.stage.folder.join("work/probe.d"))?;
        // clang names the bundle by the path that it finds itself at.
        let real = self.real_path();
        match strays(&dependencies, &[BUNDLE, SDK, &real.to_string_lossy()])[..] {
            [] => Ok(()),
            ref files => Err(VerifyError::Probe {
                what: format!("a link for {} reads files of this machine", target.name),
                output: bullets(files),
            }),
        }
    }

    pub(super) fn bundled_sysroot(&self, target: &Platform) -> String {
        format!("{BUNDLE}/{}", self.bundle.sysroot_folder(target))
    }

    pub(super) fn starter(&self, target: &Platform, sysroot: &str, is_static: bool) -> Starter {
        if target.runs_here() {
            // The machine need not have the other C library's loader.
            let is_usual = Platform::current().is_ok_and(|here| here.name == target.name);
            let loader = self.work(&format!("{sysroot}{}", target.interpreter));
            return Ok(Vec::from_iter((!is_static && !is_usual).then_some(loader)));
        }
        let emulator =
            target.emulator.as_deref().ok_or(format!("this is no {} machine", target.name))?;
        if self.stage.sandbox.isolation() != Isolation::CleanEnv {
            return Err(format!(
                "the sandbox has no `{emulator}`; `ponypack verify` uses this machine's"
            ));
        }
        let found =
            which_global(emulator).or_else(|_| which_global(format!("{emulator}-static"))).ok();
        let mut words = vec![found.ok_or(format!("`{emulator}` is not installed"))?];
        if target.has_sysroot() {
            words.extend(["-L".into(), sysroot.into()]);
        }
        Ok(words)
    }

    /// Runs the linked probe, whose one condition is true once and never false.
    fn finish(
        &self,
        places: &Places<'_>,
        is_static: bool,
        link: &str,
        report: &mut Report,
    ) -> Result<(), VerifyError> {
        let (name, program) = (&places.target.name, places.program());
        let sysroot = places.sysroot.as_deref().unwrap_or_default();
        let words = match self.starter(places.target, sysroot, is_static) {
            Ok(words) => [&words[..], &[self.work(&program)]].concat(),
            Err(reason) => {
                report.passed.push(format!("{name}: {link} leaves no symbol undefined"));
                let skipped = format!("{name}: running a program, since {reason}");
                report.skipped.retain(|earlier| *earlier != skipped);
                report.skipped.push(skipped);
                return Ok(());
            }
        };
        os::remove_all(&self.stage.folder.join("work/probe.profraw"))?;
        self.run(&words[0], &words[1..])?;
        self.tool("llvm-profdata", ["merge", "probe.profraw", "-o", "probe.profdata"])?;
        let lcov = self.tool(
            "llvm-cov",
            ["export", "--format=lcov", "--instr-profile=probe.profdata", &program],
        )?;
        let branches = lcov.lines().filter(|line| line.starts_with("BRDA:"));
        if !branches.filter_map(|line| line.rsplit(',').next()).eq(["1", "0"]) {
            let what =
                format!("llvm-cov does not show one taken and one untaken branch for {name}");
            return Err(VerifyError::Probe { what, output: lcov });
        }
        let emulator = places.target.emulator.as_ref().filter(|_| !places.target.runs_here());
        let under = emulator.map(|emulator| format!(" under {emulator}")).unwrap_or_default();
        report.passed.push(format!("{name}: {link} runs{under}, and llvm-cov reads its branches"));
        Ok(())
    }
}
