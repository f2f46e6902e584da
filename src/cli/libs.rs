use std::path::PathBuf;

use miette::Result;

use super::Context;
use crate::ponyc::is_checkout;
use crate::session::Choices;

/// Fill a ponyc checkout's build/libs, in place of building LLVM
#[derive(Debug, clap::Args)]
pub struct Libs {
    /// The checkout [default: the one around the working folder]
    checkout: Option<PathBuf>,
    /// Build the very LLVM commit that the checkout names, with its patches
    #[arg(long)]
    from_source: bool,
}

impl Libs {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let checkout = self.checkout.unwrap_or_else(|| checkout_here().unwrap_or(".".into()));
        let choices = Choices { from_source: self.from_source, ..Choices::default() };
        let filled = crate::libs::fill(&context.session()?, &choices, &checkout)?;
        if let Some(differences) = &filled.differences {
            context.reporter.note(differences);
        }
        if !filled.changed {
            context.reporter.note("nothing to do");
        }
        context.print(&filled, filled.path.display())
    }
}

/// The ponyc checkout around the working folder.
pub(super) fn checkout_here() -> Option<PathBuf> {
    std::env::current_dir().ok()?.ancestors().find(|folder| is_checkout(folder)).map(Into::into)
}
