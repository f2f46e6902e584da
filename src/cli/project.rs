//! `init`, `lock` and `fetch`.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use miette::{IntoDiagnostic, Result, bail};
use serde_json::json;

use super::args::BundleArgs;
use super::{Context, check_outside_store};
use crate::lock::Mode;
use crate::plan::{Action, Step};
use crate::platform::Platform;
use crate::project::{DEFAULT_MANIFEST, MANIFEST_NAME};
use crate::session::{Options, Session};

/// Write a manifest, and its lock file
#[derive(Debug, clap::Args)]
pub struct Init {
    /// The project's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Init {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let path = context.global.manifest.clone().unwrap_or(self.folder.join(MANIFEST_NAME));
        check_outside_store(&path)?;
        if path.symlink_metadata().is_ok() {
            bail!(help = "edit it, or remove it first", "`{}` already exists", path.display());
        }
        fs_err::create_dir_all(path.parent().unwrap_or(&self.folder)).into_diagnostic()?;
        fs_err::File::create_new(&path)
            .and_then(|mut file| file.write_all(DEFAULT_MANIFEST.as_bytes()))
            .into_diagnostic()?;
        let session = pin(
            context,
            Options { manifest: Some(path.clone()), ..context.options() },
            &BundleArgs::default(),
        )
        .inspect_err(|_| drop(fs_err::remove_file(&path)))?;
        context.print(&json!({ "manifest": path, "lock": session.pins.path() }), path.display())
    }
}

/// Pin every input of the manifest in its lock file
#[derive(Debug, clap::Args)]
pub struct Lock {
    #[command(flatten)]
    bundle: BundleArgs,
    /// Drop every pin, and resolve again to the newest versions allowed
    #[arg(long)]
    update: bool,
}

impl Lock {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        if self.update && context.global.locked {
            bail!(
                help = "drop one of them",
                "`--update` changes the lock, which `--locked` forbids"
            );
        }
        if self.update && context.session()?.project.path.is_none() {
            bail!(
                help = "run `ponypack init` first",
                "there is no manifest, and so no lock to update"
            );
        }
        let options = context.options();
        let session = pin(
            context,
            Options { lock: if self.update { Mode::Update } else { options.lock }, ..options },
            &self.bundle,
        )?;
        if session.project.path.is_none() {
            context.reporter.note(
                "there is no manifest, so the embedded lock applies; `ponypack init` writes both",
            );
        }
        context.print(&json!({ "lock": session.pins.path() }), session.pins.path().display())
    }
}

fn pin(context: &Context, options: Options, bundle: &BundleArgs) -> Result<Session> {
    let session = Session::open(options, context.reporter.clone())?;
    session.plan_everything(&bundle.choices())?;
    development_steps(&session, bundle)?;
    session.executor()?;
    Ok(session)
}

/// What `run`, `env` and `libs` need, where this machine has packages for them.
fn development_steps(session: &Session, bundle: &BundleArgs) -> Result<Vec<Arc<Step>>> {
    let mut setting = session.setting_without_compiler(&bundle.choices())?;
    let host = Platform::named(&setting.description.host)?;
    if host.name != Platform::current()?.name || !host.vars.contains_key("libs") {
        return Ok(Vec::new());
    }
    Ok([crate::shell::plan(&mut setting)?, crate::libs::plan(&mut setting)?].concat())
}

/// Download every input, so that `build --offline` works
#[derive(Debug, clap::Args)]
pub struct Fetch {
    #[command(flatten)]
    bundle: BundleArgs,
    /// Also download what `run`, `env` and `libs` need
    #[arg(long)]
    dev: bool,
}

impl Fetch {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let session = context.session()?;
        let mut roots = session.plan_everything(&self.bundle.choices())?;
        if self.dev {
            roots.extend(development_steps(&session, &self.bundle)?);
        }
        let executor = session.executor()?;
        let steps: Vec<_> = roots
            .iter()
            .chain([&executor.sandbox_steps().bubblewrap])
            .flat_map(|root| root.closure())
            .collect();
        executor.realise_all(
            &steps
                .iter()
                .filter(|step| matches!(step.action, Action::Fetch(_)))
                .collect::<Vec<_>>(),
        )?;
        for step in &steps {
            if let Action::Fetch(fetch) = &step.action {
                session.fetcher.restock(fetch)?;
            }
        }
        let downloads = session.store.downloads_folder();
        context.print(&json!({ "downloads": downloads }), downloads.display())
    }
}
