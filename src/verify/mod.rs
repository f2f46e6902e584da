//! Proves a bundle whole, self-contained and working, wherever it stands.

mod contents;
mod cross;
mod layout;
mod link_line;
mod pony;
mod probe;
mod targets;

use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;
use serde::Serialize;
use thiserror::Error;

use crate::bundle::{BundleError, Inventory};
use crate::events::bullets;
use crate::platform::UnknownPlatform;
use crate::sandbox::Sandbox;
use crate::tree::{Tree, TreeError};

#[derive(Debug, Error, Diagnostic)]
pub enum VerifyError {
    #[error("the bundle differs from its inventory:\n{problems}")]
    #[diagnostic(help(
        "move any added files away; `ponypack repair`, or building or installing again, restores the others"
    ))]
    Damaged { problems: String },
    #[error("the bundle is not sound:\n{problems}")]
    #[diagnostic(help(
        "correct the recipe that puts these files in the bundle, or leaves them out"
    ))]
    Unsound { problems: String },
    #[error("the bundle does not work: {what}\n{output}")]
    Probe { what: String, output: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Platform(#[from] UnknownPlatform),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Where probes run.
pub struct Stage<'a> {
    pub sandbox: &'a Sandbox,
    /// The C library for a sandbox with namespaces.
    pub system: PathBuf,
    /// A scratch folder, which is emptied before and removed after.
    pub folder: PathBuf,
    pub aids: Aids,
}

/// What lets the probes reach a bundle that is for another system, or has no tools.
#[derive(Debug, Default)]
pub struct Aids {
    /// A folder whose `bin` has clang, lld and the LLVM tools, to use in place of the bundle's.
    pub tools: Option<PathBuf>,
    /// The host system's headers and libraries, where bundles have no sysroot.
    pub sdk: Option<PathBuf>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub name: String,
    pub passed: Vec<String>,
    /// The probes that cannot run here, each with the reason.
    pub skipped: Vec<String>,
}

/// `home` is ponypack's own folder, whose path no file may hold.
pub fn verify(
    folder: &Path,
    home: Option<&Path>,
    stage: &Stage<'_>,
) -> Result<Report, VerifyError> {
    let inventory = check(folder, home)?;
    let mut report = Report { name: inventory.name(), ..Report::default() };
    report.passed.push(format!("{} files match the inventory", inventory.tree.nodes.len()));
    report.passed.push("layout, machine types, libraries and paths".into());
    if inventory.description.runtime_kit {
        let host = &inventory.description.host;
        report.passed.push(format!("a runtime kit for {host}: it has no clang, lld or LLVM tools"));
    }
    let folder = crate::os::real_path(folder)?;
    let in_store = home.is_some_and(|home| folder.starts_with(home));
    probe::run(&folder, &inventory, stage, in_store, &mut report)?;
    Ok(report)
}

/// All that can be checked without running anything from the bundle.
pub fn check(folder: &Path, home: Option<&Path>) -> Result<Inventory, VerifyError> {
    let inventory = Inventory::read(folder)?;
    let differences = inventory.tree.differences(&Tree::scan(folder)?);
    if !differences.is_empty() {
        return Err(VerifyError::Damaged { problems: bullets(&differences) });
    }
    check_soundness(folder, &inventory, home)?;
    Ok(inventory)
}

/// The checks of a bundle whose files are known to match its inventory.
pub fn check_soundness(
    folder: &Path,
    inventory: &Inventory,
    home: Option<&Path>,
) -> Result<(), VerifyError> {
    let mut problems = layout::problems(inventory)?;
    problems.extend(contents::problems(folder, inventory, home)?);
    if problems.is_empty() {
        Ok(())
    } else {
        Err(VerifyError::Unsound { problems: bullets(&problems) })
    }
}
