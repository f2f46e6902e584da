//! What is generated from the command line's definition.

use clap::CommandFactory;
use miette::Result;

use super::args::Cli;
use super::emit;

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ponypack", &mut script);
        emit(&script)
    }
}
