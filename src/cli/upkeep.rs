//! `gc`, `repair` and `doctor`.

use miette::{IntoDiagnostic, Result, bail};
use serde_json::json;

use super::args::BundleArgs;
use super::prefix::PrefixArgs;
use super::{Context, lines};
use crate::doctor::{Finding, Verdict, examine};
use crate::repair::{Repaired, repair};
use crate::session::Session;
use crate::store::upkeep::{Damage, Effect, Sweep};

/// Remove the store entries that no link leads to and no process uses
#[derive(Debug, clap::Args)]
pub struct Gc {
    /// Also remove downloads, package indexes, the object cache and unfinished builds
    #[arg(long)]
    all: bool,
    /// Print what would go
    #[arg(long)]
    dry_run: bool,
}

impl Gc {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let sweep = if self.all { Sweep::Everything } else { Sweep::Entries };
        let (effect, verb) = if self.dry_run {
            (Effect::DryRun, "would remove")
        } else {
            (Effect::Remove, "removed")
        };
        let collected = context.store()?.collect(sweep, effect).into_diagnostic()?;
        context.reporter.note(format!(
            "{verb} {} of {} entries",
            collected.removed.len(),
            collected.removed.len() + collected.kept
        ));
        let files = collected.files.iter().map(|path| path.display().to_string());
        context.print(&collected, lines(collected.removed.iter().cloned().chain(files)))
    }
}

/// Check the store and the prefix against their hashes, and mend what is damaged
#[derive(Debug, clap::Args)]
pub struct Repair {
    #[command(flatten)]
    prefix: PrefixArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl Repair {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let session = context.session()?;
        let prefix = self.prefix.open(context)?;
        let (Repaired { discarded, built, mended }, outcome) =
            repair(&session, &self.bundle.choices(), &prefix)?;
        let line =
            |verb: &str, Damage { id, problems }: &Damage| format!("{verb} {id}:\n{problems}");
        let mut report = Vec::from_iter(discarded.iter().map(|damage| line("discarded", damage)));
        report.extend(built.map(|id| format!("built {id}")));
        report.extend(mended.iter().map(|damage| line("mended", damage)));
        let mended = Vec::from_iter(mended.into_iter().map(|damage| damage.id));
        if report.is_empty() && outcome.is_ok() {
            context.reporter.note("nothing is damaged");
        }
        context.print(&json!({ "discarded": discarded, "mended": mended }), lines(report))?;
        Ok(outcome?)
    }
}

/// Say what this machine has and lacks, and which package holds each missing part
#[derive(Debug, clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    prefix: PrefixArgs,
}

impl Doctor {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let findings = examine(
            Session::open(context.options(), context.reporter.clone()),
            &self.prefix.open(context)?,
        );
        let describe = |Finding { subject, verdict, detail, remedy }: &Finding| {
            let word = match verdict {
                Verdict::Fine => "ok",
                Verdict::Limited => "limited",
                Verdict::Broken => "broken",
            };
            format!(
                "{word:<8}{subject}: {detail}{}",
                remedy.as_ref().map(|remedy| format!("\n{:8}{remedy}", "")).unwrap_or_default()
            )
        };
        context.print(&findings, lines(findings.iter().map(describe)))?;
        if findings.iter().any(|finding| finding.verdict == Verdict::Broken) {
            bail!("this machine is not ready");
        }
        Ok(())
    }
}
