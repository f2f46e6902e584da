//! Line and branch coverage of a Pony program and its C shims.
//!
//! A temporary copy of the source gets a probe before each statement and around each condition.
//! ponyc compiles and links that copy as it would the original. The probes count through the
//! bundle's profiling runtime, as do the shims, which the bundle's clang compiles.

pub mod booleans;
mod build;
mod choice;
pub mod conditions;
mod copy;
pub mod counters;
mod error;
pub mod flags;
pub mod pony;
pub mod probes;
mod program;
pub mod report;
pub mod shims;
#[cfg(test)]
mod tests;
mod toolchain;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use build::Build;
use choice::Choice;
use conditions::Conditions;
use copy::Instrumented;
pub use error::CoverError;
use flags::Flags;
use program::Program;
pub use report::{Branch, Counts, File, Function, Ratio, Report, Summary};
use toolchain::Toolchain;

use crate::events::Reporter;
use crate::scratch::{self, Scratch};

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub package: PathBuf,
    pub ponyc_flags: Vec<String>,
    pub arguments: Vec<OsString>,
    /// Packages to count besides the user's own.
    pub include: Vec<PathBuf>,
    /// Globs for files and folders not to count.
    pub exclude: Vec<String>,
    /// Sends the program's standard output to standard error.
    pub divert_output: bool,
}

impl Request {
    /// Finds the mistakes that need no bundle to see.
    pub fn check(&self) -> Result<(), CoverError> {
        Flags::parse(&self.ponyc_flags).map(drop)
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub report: Report,
    /// How the program ended. There is a report even if it failed.
    pub ending: ExitStatus,
}

/// Builds the program with probes, runs it once, and reports what ran.
pub fn measure(
    bundle: &Path,
    request: &Request,
    reporter: &Reporter,
) -> Result<Outcome, CoverError> {
    let flags = Flags::parse(&request.ponyc_flags)?;
    let toolchain = Toolchain::open(bundle, &flags)?;
    let scratch = Scratch::new("cover")?;
    let work = scratch.path();
    let explain = |error| explain(error, &toolchain, &request.package, work);

    let task = reporter.task("compiling", request.package.display().to_string());
    let conditions = Conditions::new(toolchain.triple(), flags.all("define"));
    let standard_library = bundle.join("packages");
    let mut program =
        Program::load(&request.package, search_path(&standard_library, &flags), &conditions)
            .map_err(explain)?;
    if !toolchain.compiles_c {
        program.packages.iter_mut().for_each(|package| package.shims.clear());
    }
    let choice = Choice::new(request, &program, &standard_library)?;
    let copy = Instrumented::write(&program, &choice, &conditions, work).map_err(explain)?;
    if copy.packages.is_empty() {
        return Err(CoverError::NothingToCount);
    }
    let build =
        Build::make(&toolchain, &program, &copy, &conditions, work, reporter).map_err(explain)?;
    copy.give_way_to_originals()?;
    drop(task);

    let ending = run(&build.executable, request)?;
    let counters =
        build.counters(&toolchain, copy.probes)?.ok_or(CoverError::NoProfile { ending })?;
    let mut files = Vec::new();
    for (source, formulas) in copy.counted {
        let counts = formulas.resolve(|formula| formula.value(&counters));
        files.push(File::new(
            choice.name(&source.path),
            source.path.clone(),
            source.text.clone(),
            counts,
        ));
    }
    for (path, counts) in build
        .shim_counts(&toolchain)?
        .into_iter()
        .filter(|(path, _)| choice.counts_c(path, &copy.packages))
    {
        files.push(File::new(choice.name(&path), path.clone(), fs_err::read(&path)?, counts));
    }
    let report = Report::new(program.name().to_string_lossy().into(), files);
    if report.files.is_empty() {
        Err(CoverError::NothingToCount)
    } else {
        Ok(Outcome { report, ending })
    }
}

fn search_path(standard_library: &Path, flags: &Flags<'_>) -> Vec<PathBuf> {
    let lists = flags.all("path").map(OsString::from).chain(std::env::var_os("PONYPATH"));
    let given = lists.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
    [standard_library.into()].into_iter().chain(given).collect()
}

/// A fault in the user's code is told in ponyc's words, about the user's files and not the copy.
fn explain(
    error: CoverError,
    toolchain: &Toolchain<'_>,
    package: &Path,
    work: &Path,
) -> CoverError {
    if !matches!(error, CoverError::Syntax { .. } | CoverError::Tool { .. }) {
        return error;
    }
    match (toolchain.ponyc(package, &work.join("plain"), &[]), error) {
        (Err(CoverError::Tool { output, .. }), _) => {
            CoverError::Compile { package: package.into(), output }
        }
        (_, CoverError::Tool { output, .. }) => CoverError::Instrumented { output },
        (_, error) => error,
    }
}

fn run(executable: &Path, request: &Request) -> Result<ExitStatus, CoverError> {
    let output = if request.divert_output { std::io::stderr().into() } else { Stdio::inherit() };
    let mut command = Command::new(executable);
    // The variable would send the counts elsewhere.
    command.args(&request.arguments).env_remove("LLVM_PROFILE_FILE").stdout(output);
    // Outliving the program is how a server, or a test that hangs, gets its report.
    let ending = scratch::check_signals().and_then(|()| scratch::wait(&mut command.spawn()?));
    if ending.is_ok() {
        scratch::forget_signals();
    }
    ending.map_err(|source| CoverError::Start { program: executable.into(), source })
}
