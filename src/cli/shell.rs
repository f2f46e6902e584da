//! `run` and `env`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;

use miette::{IntoDiagnostic, Result, miette};

use super::args::BundleArgs;
use super::{Context, listeners};
use crate::os;
use crate::shell::{Shell, Syntax};

/// Run a command with the pinned clang, CMake, Ninja and sysroot, and the compiler if one is chosen
#[derive(Debug, clap::Args)]
pub struct Run {
    #[command(flatten)]
    bundle: BundleArgs,
    /// Hide the host's files, network and environment; the working folder appears as /work
    #[arg(long)]
    hermetic: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let session = context.session()?;
        let shell = Shell::open(&session, &self.bundle.choices())?;
        let program = &self.command[0];
        let mut command = if self.hermetic {
            shell.hermetic_command(program, &std::env::current_dir().into_diagnostic()?)?
        } else {
            shell.command(program)?
        };
        let error = os::become_command(command.args(&self.command[1..]));
        let failure = miette!(
            help = "check its name, and that it is a program",
            "cannot run `{}`: {error}",
            program.display()
        );
        listeners::report_failure(&context.global, &failure);
        // As a shell does.
        Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
    }
}

/// Print the environment of `run`, for a shell or a CI job
#[derive(Debug, clap::Args)]
pub struct Env {
    #[command(flatten)]
    bundle: BundleArgs,
    /// The syntax to print
    #[arg(long, alias = "format", default_value = "sh")]
    shell: Syntax,
}

impl Env {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let session = context.session()?;
        let variables = Shell::open(&session, &self.bundle.choices())?.variables()?;
        let script = variables.render(self.shell, &std::env::var("PATH").unwrap_or_default())?;
        context.print(&variables, script.trim_end_matches('\n'))
    }
}
