use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use miette::{Context as _, IntoDiagnostic, Result, bail};

use super::args::BundleArgs;
use super::prefix::PrefixArgs;
use super::{Context, check_outside_store, names_folder};
use crate::cover::{self, Outcome, Request};
use crate::os;

/// Run a Pony program, and report which of its lines and branches ran
#[derive(Debug, clap::Args)]
pub struct Cover {
    /// The package that holds `Main`
    #[arg(default_value = ".")]
    package: PathBuf,
    /// Arguments for the program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
    /// Write an lcov tracefile
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// Write the annotated source to DIR/index.html
    #[arg(long, value_name = "DIR")]
    html: Option<PathBuf>,
    /// Fail if less than this percentage of the lines ran
    #[arg(long, value_name = "N", value_parser = percentage)]
    fail_under: Option<f64>,
    /// Also count this dependency or standard package; may be repeated
    #[arg(long, value_name = "PACKAGE")]
    include: Vec<PathBuf>,
    /// Leave out these files or folders; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Define a build flag, as ponyc does
    #[arg(long, short = 'D', value_name = "NAME")]
    define: Vec<String>,
    /// Search this folder for packages and libraries, as ponyc does
    #[arg(long, short, value_name = "DIR")]
    path: Vec<String>,
    /// Pass any other flag to ponyc; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    ponyc_flag: Vec<String>,
    /// Accepted from habit: the build is always a debug build
    #[arg(long, hide = true)]
    debug: bool,
    /// Known only so that it can be refused with the reason
    #[arg(long, hide = true)]
    release: bool,
    /// Use this bundle [default: the manifest's if a compiler is named, else the installed one]
    #[arg(long = "bundle", value_name = "DIR", conflicts_with = "BundleArgs")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    prefix: PrefixArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl Cover {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let defines = self.define.iter().map(|name| format!("--define={name}"));
        let paths = self.path.iter().map(|folder| format!("--path={folder}"));
        let release = self.release.then(|| "--release".into());
        let request = Request {
            package: self.package,
            ponyc_flags: defines.chain(paths).chain(self.ponyc_flag).chain(release).collect(),
            arguments: self.arguments,
            include: self.include,
            exclude: self.exclude,
            divert_output: context.global.json,
        };
        request.check()?;
        self.lcov.iter().chain(&self.html).try_for_each(|place| check_outside_store(place))?;
        self.lcov.as_deref().map(check_tracefile).transpose()?;
        // The entry's lease keeps `gc` away until the run is over.
        let entry;
        let folder = match self.folder {
            Some(folder) => folder,
            None => {
                let session = context.session()?;
                let is_unchosen =
                    self.bundle.is_default() && session.project.manifest.ponyc.from.is_none();
                match self.prefix.open(context)?.active_compiler().filter(|_| is_unchosen) {
                    Some(installed) => {
                        context
                            .reporter
                            .note(format!("using the installed {}", installed.display()));
                        installed
                    }
                    None => {
                        entry = session.bundle(&self.bundle.choices())?;
                        entry.path()
                    }
                }
            }
        };
        let Outcome { report, ending } = cover::measure(&folder, &request, &context.reporter)?;

        context.print(&report, report.table().trim_end())?;
        if let Some(file) = &self.lcov {
            write(file, &report.lcov())?;
        }
        if let Some(folder) = &self.html {
            write(&folder.join("index.html"), &report.html())?;
        }
        if !ending.success() {
            context.reporter.warn(format!("the program failed ({ending})"));
            return Ok(os::exit_code(ending));
        }
        report.require(self.fail_under.unwrap_or(0.0))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Whoever takes `--lcov` for a switch would otherwise lose the source file after it.
fn check_tracefile(file: &Path) -> Result<()> {
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|at| file.starts_with(at));
    let holds_other_text = file.is_file()
        && !is_stream
        && fs_err::read(file).is_ok_and(|text| {
            !(text.is_empty() || text.starts_with(b"TN:") || text.starts_with(b"SF:"))
        });
    if holds_other_text || names_folder(file) || file == Path::new("-") {
        bail!(
            help = "give `--lcov` a new file such as `lcov.info`, or `/dev/stdout`",
            "`{}` is not a tracefile, so it is left alone",
            file.display()
        );
    }
    Ok(())
}

/// Not by rename, so that the file may be `/dev/stdout` or a link.
fn write(file: &Path, text: &str) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs_err::create_dir_all(folder)
        .and_then(|()| fs_err::write(file, text))
        .into_diagnostic()
        .wrap_err("cannot write the report")
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a number from 0 to 100")
}
