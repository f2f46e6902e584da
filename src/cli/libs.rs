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
}

impl Libs {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let checkout = self.checkout.unwrap_or_else(|| {
            let here = std::env::current_dir().unwrap_or_default();
            here.ancestors().find(|folder| is_checkout(folder)).unwrap_or(&here).into()
        });
        let filled = crate::libs::fill(&context.session()?, &Choices::default(), &checkout)?;
        if let Some(differences) = &filled.differences {
            context.reporter.note(differences);
        }
        if !filled.changed {
            context.reporter.note("nothing to do");
        }
        context.print(&filled, filled.path.display())
    }
}
