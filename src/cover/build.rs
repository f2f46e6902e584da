//! From the instrumented copy to a program, and from its profile to counts.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::conditions::Conditions;
use super::copy::Instrumented;
use super::program::Program;
use super::report::Counts;
use super::toolchain::Toolchain;
use super::{CoverError, counters, shims};
use crate::events::Reporter;

pub struct Build {
    pub executable: PathBuf,
    profiles: PathBuf,
    shim_objects: Vec<PathBuf>,
}

impl Build {
    pub fn make(
        toolchain: &Toolchain<'_>,
        program: &Program,
        copy: &Instrumented<'_>,
        conditions: &Conditions,
        work: &Path,
        reporter: &Reporter,
    ) -> Result<Self, CoverError> {
        let [profiles, module, counters_object, runtime, output] =
            ["profiles", "counters.ll", "counters.o", "profile.a", "bin"]
                .map(|name| work.join(name));
        fs_err::create_dir(&profiles)?;
        fs_err::write(&module, counters::module(copy.probes))?;
        // The bundle's own path may be one that ponyc refuses.
        fs_err::copy(&toolchain.profile_runtime, &runtime)?;

        let shims: Vec<_> = copy
            .packages
            .iter()
            .flat_map(|&package| package.shims.iter().map(move |shim| (shim, package)))
            .collect();
        let shim_objects: Vec<_> =
            (0..shims.len()).map(|index| work.join(format!("shim{index}.o"))).collect();
        let shim_flags =
            if shims.is_empty() { Vec::new() } else { toolchain.shim_flags(&profiles)? };
        let compile = |(&(shim, package), object): (&(&PathBuf, _), &PathBuf)| {
            toolchain.compile_shim(shim, object, &shim_flags, package, conditions)
        };
        let (counters, shims) = rayon::join(
            || toolchain.compile_counters(&module, &counters_object, &profiles),
            || shims.par_iter().zip(&shim_objects).map(compile).collect::<Result<Vec<_>, _>>(),
        );
        let (_, mut outputs) = (counters?, shims?);

        copy.write_probe_package(&[&shim_objects[..], &[counters_object, runtime]].concat())?;
        let main = copy.folder_for(&program.packages[0].folder);
        outputs.push(toolchain.ponyc(&main, &output, &safe_copies(toolchain, program, copy))?);
        outputs
            .iter()
            .filter(|output| !output.messages.is_empty())
            .for_each(|output| reporter.note(&output.messages));

        let mut name = program.name().to_owned();
        name.push(EXE_SUFFIX);
        Ok(Self { executable: output.join(name), profiles, shim_objects })
    }

    /// The count of each probe, if the program wrote them.
    pub fn counters(
        &self,
        toolchain: &Toolchain<'_>,
        probes: usize,
    ) -> Result<Option<Vec<u64>>, CoverError> {
        if fs_err::read_dir(&self.profiles)?.next().is_none() {
            return Ok(None);
        }
        Ok(counters::read(&toolchain.profile_text(&self.profiles)?, probes))
    }

    pub fn shim_counts(
        &self,
        toolchain: &Toolchain<'_>,
    ) -> Result<Vec<(PathBuf, Counts)>, CoverError> {
        // llvm-cov fails when no object has a function, and a shim may hold only data.
        let mut objects = Vec::new();
        for object in &self.shim_objects {
            if memchr::memmem::find(&fs_err::read(object)?, b"__covrec_").is_some() {
                objects.push(object.clone());
            }
        }
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        let [actual, scrambled, possible] = ["actual", "scrambled", "possible"]
            .map(|extension| self.profiles.with_extension(extension));
        fs_err::write(&scrambled, shims::scrambled(&toolchain.profile_text(&self.profiles)?))?;
        toolchain.index_profile(&self.profiles, &actual)?;
        toolchain.index_profile(&scrambled, &possible)?;
        let files = shims::read(
            &toolchain.export("lcov", &actual, &objects)?,
            &toolchain.export("text", &actual, &objects)?,
            &toolchain.export("text", &possible, &objects)?,
        )
        .ok_or_else(|| CoverError::Tool {
            tool: "llvm-cov",
            output: "its export is not in the expected form".into(),
        })?;
        Ok(files.into_iter().map(|(path, counts)| (path, counts.resolve(|count| count))).collect())
    }
}

/// Lets the probes, and the copies of the packages that `--safe` names, call C.
fn safe_copies(
    toolchain: &Toolchain<'_>,
    program: &Program,
    copy: &Instrumented<'_>,
) -> Vec<OsString> {
    if toolchain.flags.last("safe").is_none() {
        return Vec::new();
    }
    let named = toolchain
        .flags
        .all("safe")
        .flat_map(std::env::split_paths)
        .filter(|name| !name.as_os_str().is_empty());
    let copies =
        named.filter_map(|name| program.locate(None, &name)).map(|folder| copy.folder_for(&folder));
    copies
        .chain([copy.probe_package.clone()])
        .map(|folder| format!("--safe={}", folder.display()).into())
        .collect()
}
