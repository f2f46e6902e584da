use std::path::PathBuf;

use miette::Result;

use super::args::BundleArgs;
use super::key::SignArgs;
use super::{Context, check_outside_store, lines};
use crate::pack::{Format, Naming, Request, pack};
use crate::store::Store;

/// Write a release archive with its checksums, bill of materials and provenance
#[derive(Debug, clap::Args)]
pub struct Pack {
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = "dist")]
    out: PathBuf,
    /// May be repeated [default: tar.zst, or with --ponyup the one that it takes]
    #[arg(long = "format", value_name = "FORMAT", value_delimiter = ',')]
    formats: Vec<Format>,
    /// Pack this bundle instead of building one
    #[arg(long = "bundle", value_name = "DIR", conflicts_with_all = ["targets", "host", "from_source", "ponyc", "sha256"])]
    existing: Option<PathBuf>,
    /// Use the names that ponyup expects; on Linux, for a distribution such as ubuntu24.04
    #[arg(long, value_name = "DISTRO")]
    ponyup: Option<Option<String>>,
    #[command(flatten)]
    sign: SignArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl Pack {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        check_outside_store(&self.out)?;
        let key = self.sign.load()?;
        let (bundle, built) = match self.existing {
            Some(folder) => (folder, None),
            None => {
                let entry = context.session()?.bundle(&self.bundle.choices())?;
                (entry.path(), Some(entry))
            }
        };
        let home = Store::locate(context.global.home.as_deref()).ok();
        let request = Request {
            bundle: &bundle,
            built: built.as_ref().map(|entry| &entry.record),
            home: home.as_deref(),
            out: &self.out,
            formats: &self.formats,
            naming: self.ponyup.map_or(Naming::Own, |distribution| Naming::Ponyup { distribution }),
            key: key.as_ref(),
        };
        let packed = pack(&request, &context.reporter)?;
        context
            .print(&packed, lines(packed.iter().map(|packed| packed.archive.display().to_string())))
    }
}
