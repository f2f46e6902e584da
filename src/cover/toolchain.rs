//! The bundle's programs, as `cover` runs them.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::CoverError;
use super::conditions::Conditions;
use super::flags::Flags;
use super::program::Package;
use crate::bundle::Inventory;
use crate::os;
use crate::platform::{Platform, dropped_character};
use crate::scratch::{Capture, Captured};

pub struct Toolchain<'a> {
    root: PathBuf,
    target: &'static Platform,
    pub profile_runtime: PathBuf,
    /// Older compilers ignore the C files of a package.
    pub compiles_c: bool,
    pub flags: &'a Flags<'a>,
}

/// What a program wrote to standard output and to standard error.
pub struct Output {
    pub data: String,
    pub messages: String,
}

impl<'a> Toolchain<'a> {
    pub fn open(bundle: &Path, flags: &'a Flags<'a>) -> Result<Self, CoverError> {
        let description = Inventory::read(bundle)?.description;
        let target = Platform::named(flags.last("triple").unwrap_or(&description.host))?;
        let root = os::real_path(bundle)?;
        if let Some(character) = dropped_character(&root) {
            return Err(CoverError::DroppedPath { bundle: root, character });
        }
        // The copy beside ponyc's runtime is a linker script; this one is the archive.
        let name = if target.os == "macos" {
            "libclang_rt.profile_osx.a"
        } else {
            "libclang_rt.profile.a"
        };
        let profile_runtime =
            root.join(format!("lib/clang/{}/lib/{}/{name}", description.llvm, target.triple));
        let compiles_c = description.ponyc.is_none_or(|ponyc| ponyc.compiles_c);
        let toolchain = Self { root, target, profile_runtime, compiles_c, flags };
        let programs =
            ["ponyc", "clang", "llvm-profdata", "llvm-cov"].map(|name| toolchain.program(name));
        let missing =
            programs.iter().chain([&toolchain.profile_runtime]).find(|file| !file.exists());
        match missing {
            Some(file) => Err(CoverError::Incomplete {
                missing: file.strip_prefix(&toolchain.root).unwrap_or(file).into(),
            }),
            None => Ok(toolchain),
        }
    }

    pub fn triple(&self) -> &str {
        &self.target.triple
    }

    fn program(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(format!("{name}{EXE_SUFFIX}"))
    }

    fn run(
        &self,
        tool: &'static str,
        arguments: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Output, CoverError> {
        let program = self.program(tool);
        let ((capture, connect), mut command) =
            (Capture::new(&std::env::temp_dir())?, Command::new(&program));
        connect(arguments(&mut command));
        let child = command.spawn().map_err(|source| CoverError::Start { program, source })?;
        let Captured { status, stdout, stderr } = capture.finish(child)?;
        let [data, messages] = [stdout, stderr].map(|text| text.trim_end().to_owned());
        if status.success() {
            Ok(Output { data, messages })
        } else {
            Err(CoverError::Tool {
                tool,
                output: format!("{data}\n{messages}\n({status})").trim_start().into(),
            })
        }
    }

    /// Makes a debug build of `package` in the folder `output`.
    pub fn ponyc(
        &self,
        package: &Path,
        output: &Path,
        extra: &[OsString],
    ) -> Result<Output, CoverError> {
        self.run("ponyc", |ponyc| {
            ponyc
                .arg(package)
                .args(["--debug", "--verbose=0", "--output"])
                .arg(output)
                .args(extra)
                .args(self.flags.words)
        })
    }

    fn clang(
        &self,
        input: &Path,
        object: &Path,
        flags: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Output, CoverError> {
        self.run("clang", |clang| {
            // ponyc's embedded clang has no driver, and so reads neither configuration nor these variables.
            clang
                .env_remove("CPATH")
                .env_remove("C_INCLUDE_PATH")
                .env_remove("CCC_OVERRIDE_OPTIONS");
            clang.args([
                "--no-default-config",
                "-c",
                "-fPIC",
                &format!("--target={}", self.triple()),
            ]);
            flags(clang).arg(input).arg("-o").arg(object)
        })
    }

    /// `%m` makes every process of the program add to one file.
    fn profiling(&self, profiles: &Path) -> Vec<String> {
        let mut flags = vec![
            format!("-fprofile-instr-generate={}", profiles.join("%m.profraw").display()),
            "-fprofile-update=atomic".into(),
        ];
        // With counters mapped onto the file, a crash loses nothing. Other systems need link flags that ponyc cannot pass.
        flags.extend(self.triple().contains("linux").then(|| "-fprofile-continuous".into()));
        flags
    }

    pub fn compile_counters(
        &self,
        module: &Path,
        object: &Path,
        profiles: &Path,
    ) -> Result<Output, CoverError> {
        self.clang(module, object, |clang| {
            clang.arg("-Wno-override-module").args(self.profiling(profiles))
        })
    }

    /// The flags that ponyc gives every shim, as clang's driver spells them.
    pub fn shim_flags(&self, profiles: &Path) -> Result<Vec<OsString>, CoverError> {
        let defaults =
            self.run("ponyc", |ponyc| ponyc.arg("--print-defaults").args(self.flags.words))?;
        let words: Vec<_> = defaults
            .data
            .lines()
            .map(String::from)
            .chain(self.flags.words.iter().cloned())
            .collect();
        let effective = Flags::parse(&words)?;

        let mut flags = self.profiling(profiles);
        flags.extend(["-g", "-fcoverage-mapping"].map(String::from));
        flags.extend(effective.last("sysroot").map(|sysroot| format!("--sysroot={sysroot}")));
        flags.extend(effective.last("abi").map(|abi| format!("-mabi={abi}")));
        let mut frontend = |option: &str, value: &str| {
            flags.extend(["-Xclang", option, "-Xclang", value].map(String::from))
        };
        effective
            .last("features")
            .iter()
            .flat_map(|list| list.split_terminator(','))
            .for_each(|feature| frontend("-target-feature", feature));
        match effective.last("cpu") {
            Some(cpu) => frontend("-target-cpu", cpu),
            None if effective.last("triple").is_some() => {}
            None => flags.push(
                if self.triple().starts_with("x86") { "-march=native" } else { "-mcpu=native" }
                    .into(),
            ),
        }
        let pony_headers = ["include/pony", "include"]
            .into_iter()
            .flat_map(|folder| ["-idirafter".into(), self.root.join(folder).into()]);
        Ok(flags.into_iter().map(OsString::from).chain(pony_headers).collect())
    }

    pub fn compile_shim(
        &self,
        shim: &Path,
        object: &Path,
        common: &[OsString],
        package: &Package,
        conditions: &Conditions,
    ) -> Result<Output, CoverError> {
        self.clang(shim, object, |clang| {
            clang.args(
                package.uses("cdefine", conditions).map(|used| format!("-D{}", used.locator)),
            );
            for used in package.uses("cincludedir", conditions) {
                clang.arg("-I").arg(package.folder.join(&used.locator));
            }
            // Static functions are told apart by this name, which is otherwise without its folder.
            clang.args(["-Xclang", "-main-file-name", "-Xclang"]).arg(shim).args(common)
        })
    }

    pub fn profile_text(&self, profiles: &Path) -> Result<String, CoverError> {
        Ok(self
            .run("llvm-profdata", |profdata| {
                profdata.args(["merge", "--text", "--output=-"]).arg(profiles)
            })?
            .data)
    }

    /// Turns a profile, or a folder of them, into the file that llvm-cov reads.
    pub fn index_profile(&self, profile: &Path, indexed: &Path) -> Result<Output, CoverError> {
        self.run("llvm-profdata", |profdata| {
            profdata.args(["merge", "--output"]).arg(indexed).arg(profile)
        })
    }

    /// The counts of the C code in `objects`, in one of llvm-cov's formats.
    pub fn export(
        &self,
        format: &str,
        indexed: &Path,
        objects: &[PathBuf],
    ) -> Result<String, CoverError> {
        let export = self.run("llvm-cov", |cov| {
            cov.args(["export", "--format", format, "--instr-profile"]).arg(indexed);
            objects.iter().fold(cov, |cov, object| cov.arg("--object").arg(object))
        })?;
        Ok(export.data)
    }
}
