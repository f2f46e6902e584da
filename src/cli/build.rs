use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, bail};
use serde_json::json;

use super::args::BundleArgs;
use super::{Context, check_outside_store, lines};
use crate::plan::Action;
use crate::store::Store;

/// Build the bundle, check it, print its store path and link ./result
#[derive(Debug, clap::Args)]
pub struct Build {
    /// A source or recipe to build in place of the bundle
    recipe: Option<String>,
    #[command(flatten)]
    bundle: BundleArgs,
    /// Where to put the link
    #[arg(long, short, value_name = "PATH", default_value = "result")]
    out_link: PathBuf,
    /// Print what would be fetched and built
    #[arg(long, conflicts_with = "check")]
    dry_run: bool,
    /// Build everything a second time, and compare
    #[arg(long)]
    check: bool,
}

impl Build {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let link: PathBuf = self.out_link.components().collect();
        if !self.dry_run {
            check_place(&link)?;
        }
        let session = context.session()?;
        let step = session.plan(&self.bundle.choices(), self.recipe.as_deref())?;
        if self.dry_run {
            let executor = session.executor_for_dry_run()?;
            let steps = executor.missing(&step);
            if steps.is_empty() {
                context.reporter.note("nothing to do");
            }
            let listed: Vec<_> = steps.iter().map(|step| json!({ "action": executor.verb(step), "name": step.name, "id": step.id() })).collect();
            return context.print(
                &listed,
                lines(steps.iter().map(|step| format!("{:<8} {}", executor.verb(step), step.id()))),
            );
        }
        let executor = session.executor()?;
        let entry = executor.realise(&step)?;
        if self.check {
            executor.check(&step)?;
            context.reporter.note("a second build gave the same bytes");
        }
        if let Some(bar) = session.store.bar_to_linking()
            && matches!(&step.action, Action::Bundle(bundle) if bundle.description.ponyc.is_some())
        {
            context.reporter.warn(format!("{bar}: use `install`, or another `PONYPACK_HOME`"));
        }
        session.store.link(&entry, &link).into_diagnostic()?;
        context.print(
            &json!({ "path": entry.path(), "link": link, "record": entry.record }),
            entry.path().display(),
        )
    }
}

/// Fails before a long build rather than after it.
fn check_place(link: &Path) -> Result<()> {
    if link.exists() && !link.read_link().is_ok_and(|target| Store::is_entry_path(&target)) {
        bail!(
            help = "move it away, or choose another place with `--out-link`",
            "`{}` exists and is not a link that ponypack made",
            link.display()
        );
    }
    check_outside_store(&Path::new(".").join(link).with_file_name(""))?;
    if let Some(folder) = link.parent().filter(|folder| !Path::new(".").join(folder).is_dir()) {
        bail!(
            help = "create it, or choose another place with `--out-link`",
            "there is no folder `{}` to put the link in",
            folder.display()
        );
    }
    Ok(())
}
