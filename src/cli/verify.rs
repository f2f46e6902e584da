use std::path::PathBuf;

use miette::Result;

use super::{Context, lines};
use crate::bundle::Inventory;
use crate::os;
use crate::platform::Platform;
use crate::sandbox::Sandbox;
use crate::scratch::Scratch;
use crate::verify::{Aids, Stage, verify};

/// Prove a bundle whole and working, wherever it stands
#[derive(Debug, clap::Args)]
pub struct Verify {
    /// The bundle's top folder
    #[arg(value_name = "DIR", default_value = "result")]
    folder: PathBuf,
    /// A bundle for this machine, whose tools probe a foreign bundle or a runtime kit
    #[arg(long, value_name = "DIR")]
    tools: Option<PathBuf>,
    /// The SDK to link against, for a macOS, Windows or BSD bundle [default: this machine's]
    #[arg(long, value_name = "DIR")]
    sdk: Option<PathBuf>,
}

impl Verify {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let host = Platform::named(&Inventory::read(&self.folder)?.description.host)?;
        let sdk = self.sdk.or_else(|| host.runs_here().then(os::system_sdk).flatten());
        let scratch = Scratch::new("verify")?;
        // The question is whether it works on this machine, so the probes see this machine.
        let stage = Stage {
            sandbox: &Sandbox::CleanEnv,
            system: PathBuf::new(),
            folder: scratch.path().join("probes"),
            aids: Aids { tools: self.tools, sdk },
        };
        let home = crate::store::Store::locate(context.global.home.as_deref()).ok();
        let report = verify(&self.folder, home.as_deref(), &stage)?;
        let passed = report.passed.iter().map(|check| format!("ok: {check}"));
        context.print(
            &report,
            lines(passed.chain(report.skipped.iter().map(|probe| format!("not run: {probe}")))),
        )
    }
}
