//! `install`, `list`, `switch`, `rollback` and `uninstall`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use serde_json::json;

use super::args::{BundleArgs, location};
use super::libs::checkout_here;
use super::{Context, lines};
use crate::doctor;
use crate::net::Net;
use crate::pack::Trust;
use crate::platform::Platform;
use crate::prefix::{Installed, Prefix};
use crate::signing::PublicKey;

#[derive(Debug, clap::Args)]
pub struct PrefixArgs {
    /// Where versions are installed, below `DESTDIR` if that is set [default: ~/.local]
    #[arg(long, env = "PONYPACK_PREFIX", hide_env_values = true, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl PrefixArgs {
    pub(super) fn open(&self, context: &Context) -> Result<Prefix> {
        let destdir =
            std::env::var_os("DESTDIR").filter(|destdir| !destdir.is_empty()).map(PathBuf::from);
        Prefix::new(self.prefix.as_deref(), destdir.as_deref(), context.reporter.clone())
            .into_diagnostic()
    }
}

/// Install a copy of the bundle, and make it the active version
#[derive(Debug, clap::Args)]
pub struct Install {
    /// Install an archive that `pack` wrote, instead of building
    #[arg(long, value_name = "FILE_OR_URL", conflicts_with_all = ["targets", "host", "from_source", "ponyc"])]
    archive: Option<String>,
    #[command(flatten)]
    prefix: PrefixArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl Install {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let prefix = self.prefix.open(context)?;
        prefix.check_place()?;
        let installed = match &self.archive {
            Some(archive) => self.install_archive(archive, &prefix, context)?,
            None => self.install_built(&prefix, context)?,
        };
        // Otherwise a missing SDK would show only at the first link.
        for finding in Platform::current().map(doctor::sdks::findings).unwrap_or_default() {
            if let Some(remedy) = &finding.remedy {
                context.reporter.warn(format!("{}: {}; {remedy}", finding.subject, finding.detail));
            }
        }
        if installed.written == 0 {
            context
                .reporter
                .note(format!("{} is installed already, and unchanged", installed.name));
        }
        context.print(&installed, installed.path.display())
    }

    fn install_built(&self, prefix: &Prefix, context: &Context) -> Result<Installed> {
        let (session, mut choices) = (context.session()?, self.bundle.choices());
        if choices.ponyc.from.is_none() && session.project.manifest.ponyc.from.is_none() {
            choices.ponyc.from = checkout_here().map(|checkout| checkout.to_string_lossy().into());
        }
        let entry = session.bundle(&choices)?;
        Ok(prefix.lock()?.install(&entry.path())?)
    }

    fn install_archive(
        &self,
        archive: &str,
        prefix: &Prefix,
        context: &Context,
    ) -> Result<Installed> {
        let (url, options) = (location(archive).into_diagnostic()?, context.options());
        let trust =
            Trust { sha256: self.bundle.sha256, keys: PublicKey::load_all(&options.trusted_keys)? };
        Ok(prefix.lock()?.install_archive(
            &url,
            &trust,
            &Net::new(options.offline, options.stall),
        )?)
    }
}

/// List the installed versions; `*` marks the active one
#[derive(Debug, clap::Args)]
pub struct List {
    #[command(flatten)]
    prefix: PrefixArgs,
}

impl List {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let versions = self.prefix.open(context)?.list()?;
        if versions.is_empty() {
            context.reporter.note("nothing is installed");
        }
        context.print(
            &versions,
            lines(versions.iter().map(|version| {
                format!("{} {}", if version.active { '*' } else { ' ' }, version.name)
            })),
        )
    }
}

/// Make another installed version the active one
#[derive(Debug, clap::Args)]
pub struct Switch {
    /// Its name, or enough of the start, such as 0.69.1
    name: String,
    #[command(flatten)]
    prefix: PrefixArgs,
}

impl Switch {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let name = self.prefix.open(context)?.lock_existing()?.switch(&self.name)?;
        context.print(&json!({ "active": name }), &name)
    }
}

/// Go back to the version that was active before
#[derive(Debug, clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    prefix: PrefixArgs,
}

impl Rollback {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let name = self.prefix.open(context)?.lock_existing()?.rollback()?;
        context.print(&json!({ "active": name }), &name)
    }
}

/// Remove an installed version
#[derive(Debug, clap::Args)]
pub struct Uninstall {
    /// Its name, or enough of the start, such as 0.69.1
    name: String,
    #[command(flatten)]
    prefix: PrefixArgs,
}

impl Uninstall {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let prefix = self.prefix.open(context)?;
        let name = prefix.lock_existing()?.uninstall(&self.name)?;
        context.print(&json!({ "removed": name, "active": prefix.active() }), &name)
    }
}
