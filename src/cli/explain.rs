//! `why` and `log`.

use std::collections::BTreeSet;

use miette::{IntoDiagnostic, Result, miette};

use super::args::BundleArgs;
use super::{Context, emit, lines};
use crate::store::name_in;
use crate::store::why::{Reason, explain};

/// Name the inputs that cause a rebuild, or caused the last one
#[derive(Debug, clap::Args)]
pub struct Why {
    /// A source or recipe to explain in place of the bundle; in a ponyc checkout, also `libs`
    recipe: Option<String>,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl Why {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let session = context.session()?;
        let (choices, name) = (self.bundle.choices(), self.recipe.as_deref());
        let step = match super::libs::checkout_here().filter(|_| name == Some("libs")) {
            Some(checkout) => crate::libs::choose(&session, &choices, &checkout)?.steps[0].clone(),
            None => session.plan(&choices, name)?,
        };
        let reasons = explain(&session.store, &step).into_diagnostic()?;
        let describe =
            |Reason { name, stored, changes, .. }: &Reason| match (stored, changes.is_empty()) {
                (true, true) => format!("{name} is in the store, with no earlier build"),
                (false, true) => format!("{name} will be made: the store has no earlier build"),
                (true, false) => format!("{name} was made again:\n  {}", changes.join("\n  ")),
                (false, false) => format!("{name} will be made again:\n  {}", changes.join("\n  ")),
            };
        context.print(&reasons, lines(reasons.iter().map(describe)))
    }
}

/// Print the latest log of a recipe's script
#[derive(Debug, clap::Args)]
pub struct Log {
    /// The recipe's name or its entry's id [default: the last script that ran]
    recipe: Option<String>,
}

impl Log {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let logs = context.store()?.logs().into_diagnostic()?;
        let found = logs.iter().rfind(|(id, _)| {
            self.recipe.as_ref().is_none_or(|wanted| wanted == id || *wanted == name_in(id))
        });
        let (id, path) = found.ok_or_else(|| {
            let known = BTreeSet::from_iter(logs.iter().map(|(id, _)| name_in(id)));
            match &self.recipe {
                Some(wanted) if !known.is_empty() => miette!(
                    help = crate::project::suggestion(wanted, known),
                    "`{wanted}` has no log"
                ),
                _ => miette!(
                    help = "`ponypack build` writes one for each script that it runs",
                    "there are no logs"
                ),
            }
        })?;
        let log = fs_err::read(path).into_diagnostic()?;
        if log.is_empty() {
            context.reporter.note(format!("the script of `{}` printed nothing", name_in(id)));
        }
        emit(&log)
    }
}
