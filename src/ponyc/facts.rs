//! What a compiler's files say about it. Nothing is run, so this works for any platform's.

use std::collections::BTreeSet;
use std::path::Path;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::catalogue::CATALOGUE;
use super::layout::Layout;
use super::symbols::{self, Symbols};
use super::{Libc, PonycError};
use crate::bundle::binary::Binary;
use crate::platform::Platform;
use crate::tree::{Selection, map_file};

/// A message of `recipes/libs/absent.cpp`, which only the prebuilt libraries have.
const PREBUILT_MARK: &str = "this LLVM cannot merge Windows manifests";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    /// As `ponyc --version` gives it, such as `0.69.1-38f9f11da`.
    pub version: String,
    pub llvm: Version,
    /// Whether that LLVM is the prebuilt one of `libs`.
    pub has_prebuilt_llvm: bool,
    /// Whether it compiles the `.c` files of a package.
    pub compiles_c: bool,
    /// The compiled-in `PONY_ARCH`. Empty on Windows.
    pub arch: String,
    /// The machine numbers of its programs.
    pub machines: BTreeSet<u32>,
    /// `None` unless it is a dynamically linked Linux program.
    pub libc: Option<Libc>,
    /// The shared libraries that its programs load.
    pub libraries: BTreeSet<String>,
    /// What its runtime takes from the C library and libgcc.
    pub runtime_needs: Symbols,
}

impl Facts {
    /// Inspects a built checkout or an installed tree.
    pub fn inspect(folder: &Path) -> Result<Self, PonycError> {
        Self::read(&Layout::find(folder)?)
    }

    pub(super) fn read(layout: &Layout) -> Result<Self, PonycError> {
        let program = &layout.files[layout.program()];
        let bytes = map_file(program)?;
        let holds = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
        let (compiles_c, has_prebuilt_llvm) = (holds("cincludedir:"), holds(PREBUILT_MARK));
        let (version, llvm) =
            versions(&bytes).ok_or_else(|| PonycError::NoVersion { path: program.clone() })?;
        // A nightly is named by its date.
        let release = version.split('-').next().and_then(|release| Version::parse(release).ok());
        if release.is_some_and(|release| release < CATALOGUE.oldest) {
            return Err(PonycError::TooOld { version, oldest: CATALOGUE.oldest.clone() });
        }

        let (mut machines, mut libraries, mut glibc) =
            (BTreeSet::new(), BTreeSet::<String>::new(), None);
        for (_, file) in
            layout.files.iter().filter(|(path, file)| path.below("bin").is_some() && file.is_file())
        {
            let binary = Binary::parse(&map_file(file)?)
                .map_err(|source| PonycError::Unreadable { path: file.clone(), source })?;
            let binary = binary.unwrap_or_default();
            machines.extend(binary.machines);
            libraries.extend(binary.needed);
            glibc = glibc.max(binary.glibc);
        }
        let is_musl =
            libraries.iter().any(|name| name == "libc.so" || name.starts_with("libc.musl-"));
        let libc = if is_musl { Some(Libc::Musl) } else { glibc.map(Libc::Glibc) };

        let mut runtime_needs = Symbols::new();
        if let Some(Libc::Glibc(_)) = libc {
            runtime_needs = self::runtime_needs(
                &layout.files[format!("lib/{}/libponyrt.a", layout.arch).as_str()],
            )?;
        }
        Ok(Self {
            version,
            llvm,
            has_prebuilt_llvm,
            compiles_c,
            arch: layout.arch.clone(),
            machines,
            libc,
            libraries,
            runtime_needs,
        })
    }

    /// Refuses a compiler that is not for `host`, or that `present`, its C library, cannot run.
    pub(super) fn check_runs_on(
        &self,
        host: &Platform,
        present: Option<Libc>,
    ) -> Result<(), PonycError> {
        let version = self.version.clone();
        let fits_system = (self.libc.is_none() || host.os == "linux")
            && self.arch.is_empty() == (host.os == "windows");
        if !fits_system || self.machines.iter().any(|machine| *machine != host.machine) {
            return Err(PonycError::OtherPlatform { version, host: host.name.clone() });
        }
        match (self.libc, present) {
            (Some(needs), None) if (needs == Libc::Musl) != host.uses_musl() => {
                Err(PonycError::OtherPlatform { version, host: host.name.clone() })
            }
            (Some(needs), Some(has)) if !needs.is_met_by(has) => Err(PonycError::CannotRun {
                version,
                needs: needs.to_string(),
                has: has.to_string(),
            }),
            _ => Ok(()),
        }
    }
}

/// What a libponyrt takes from the C library and libgcc.
pub(super) fn runtime_needs(library: &Path) -> Result<Symbols, PonycError> {
    let linked_in = Selection::new(&CATALOGUE.linked_in, &[""; 0])?;
    let mut needs = symbols::needed_by(library)?;
    needs.retain(|symbol| !linked_in.matches(symbol));
    Ok(needs)
}

/// Finds the text of `--version`: `<version> [<config>]\nCompiled with: LLVM <version> -- ...`.
pub fn versions(program: &[u8]) -> Option<(String, Version)> {
    const MARK: &[u8] = b"]\nCompiled with: LLVM ";
    const LONGEST: usize = 100;
    let at = memchr::memmem::find(program, MARK)?;
    let before = &program[at.saturating_sub(LONGEST)..at];
    let before = &before[..memchr::memmem::rfind(before, b" [")?];
    // The version becomes a folder's name.
    let version =
        before.rsplit(|byte| !byte.is_ascii_alphanumeric() && !b"._+-".contains(byte)).next()?;
    let llvm =
        program[at + MARK.len()..].split(|byte| !byte.is_ascii_digit() && *byte != b'.').next()?;
    version.first().filter(|first| first.is_ascii_alphanumeric())?;
    Some((str::from_utf8(version).ok()?.into(), str::from_utf8(llvm).ok()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::binary::LibcVersion;

    #[test]
    fn versions_are_read_from_the_bytes() {
        let found =
            versions(b"\x7fELF\0nightly-20260101 [debug]\nCompiled with: LLVM 22.1.6git -- GNU\0");
        assert_eq!(found, Some(("nightly-20260101".into(), Version::new(22, 1, 6))));
        assert_eq!(versions(b"\0.. [release]\nCompiled with: LLVM 22.1.6 --"), None);
        assert_eq!(versions(b"#!/bin/sh\n"), None);
    }

    #[test]
    fn the_prebuilt_libraries_hold_their_mark() {
        assert!(include_str!("../../recipes/libs/absent.cpp").contains(PREBUILT_MARK));
    }

    #[test]
    fn a_compiler_must_suit_the_host() {
        let host = Platform::named("x86_64-linux-gnu").unwrap();
        let glibc = |minor| Some(Libc::Glibc(LibcVersion(2, minor)));
        let facts = Facts {
            version: "0.69.1".into(),
            llvm: Version::new(22, 1, 6),
            has_prebuilt_llvm: false,
            compiles_c: true,
            arch: "x86-64".into(),
            machines: [host.machine].into(),
            libc: glibc(38),
            libraries: BTreeSet::new(),
            runtime_needs: Symbols::new(),
        };
        let refusal =
            |facts: &Facts, present| facts.check_runs_on(host, present).unwrap_err().to_string();
        assert!(facts.check_runs_on(host, glibc(38)).is_ok());
        assert_eq!(
            refusal(&facts, glibc(36)),
            "ponyc 0.69.1 needs glibc 2.38, and this machine has glibc 2.36"
        );
        assert_eq!(
            refusal(&facts, Some(Libc::Musl)),
            "ponyc 0.69.1 needs glibc 2.38, and this machine has musl"
        );
        assert_eq!(
            refusal(&Facts { machines: [183].into(), ..facts }, glibc(40)),
            "ponyc 0.69.1 is not built for x86_64-linux-gnu"
        );
    }
}
