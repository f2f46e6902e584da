//! Gives a ponyc checkout what its CMake expects of `build/libs`, in place of an LLVM build.

mod crt;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::Diagnostic;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::events::bullets;
use crate::plan::{PlanError, Step};
use crate::ponyc::{Vendored, follow_llvm, is_checkout};
use crate::session::{Choices, Session, SessionError, Setting};
use crate::store::{Entry, FileLock};
use crate::tree::{Access, Difference, Digest, Selection, Tree, TreeError};
use crate::{checkpoint, os};

const LIBS: &str = "build/libs";
const ASIDE: &str = "build/.ponypack-libs";
/// In `build/libs`.
const RECEIPT: &str = "ponypack.json";
const FORMAT: u32 = 1;

#[derive(Debug, Error, Diagnostic)]
pub enum LibsError {
    #[error("`{}` is not a ponyc checkout", path.display())]
    #[diagnostic(help(
        "name the folder that holds ponyc's `VERSION`, `src/libponyc` and `src/libponyrt`"
    ))]
    NotACheckout { path: PathBuf },
    #[error("`{}` exists, and ponypack did not make it", path.display())]
    #[diagnostic(help(
        "it may hold hours of work, so it is left alone: move or remove it, then try again"
    ))]
    Foreign { path: PathBuf },
    #[error("`{}` has changed since ponypack made it:\n{changes}", path.display())]
    #[diagnostic(help("it is left alone: move or remove it, then try again"))]
    Edited { path: PathBuf, changes: String },
    #[error("`{}` is in use but lacks `{file}`", path.display())]
    #[diagnostic(help("finish `git submodule update --init`, or empty that folder"))]
    PartialSubmodule { path: PathBuf, file: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Session(Box<SessionError>),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
}

impl<E> From<E> for LibsError
where
    SessionError: From<E>,
{
    fn from(error: E) -> Self {
        Self::Session(Box::new(error.into()))
    }
}

/// What was put in a checkout. Only that is ever replaced.
#[derive(Serialize, Deserialize, PartialEq, Eq)]
struct Receipt {
    format: u32,
    libs: Tree,
}

impl Receipt {
    fn read(libs: &Path) -> Option<Self> {
        let receipt: Self = serde_json::from_slice(&fs_err::read(libs.join(RECEIPT)).ok()?).ok()?;
        (receipt.format == FORMAT).then_some(receipt)
    }
}

#[derive(Debug, Serialize)]
pub struct Filled {
    pub path: PathBuf,
    /// Or the commit, for a build from source.
    pub llvm_version: String,
    /// How that LLVM departs from the vendored one.
    pub differences: Option<String>,
    /// False if all was in place, in which case no file's time has changed.
    pub changed: bool,
}

/// The steps for `build/libs` and for the crt sources.
pub fn plan(setting: &mut Setting<'_>) -> Result<[Arc<Step>; 2], PlanError> {
    Ok([setting.plan("libs")?, setting.plan("libs-crt")?])
}

/// What a checkout is to be given.
pub struct Choice {
    /// As `plan` returns them.
    pub steps: [Arc<Step>; 2],
    llvm_version: String,
    differences: Option<String>,
}

pub fn choose(session: &Session, choices: &Choices, checkout: &Path) -> Result<Choice, LibsError> {
    if !is_checkout(checkout) {
        return Err(LibsError::NotACheckout { path: checkout.into() });
    }
    let mut setting = session.setting_without_compiler(choices)?;
    if choices.from_source || session.project.manifest.llvm.from_source {
        let commit = setting.use_vendored_llvm(session, checkout)?;
        let steps = [setting.plan("built-libs")?, setting.plan("built-libs-crt")?];
        return Ok(Choice { steps, llvm_version: commit.to_string(), differences: None });
    }
    let vendored = Vendored::read(checkout)?;
    follow_llvm(session, &mut setting, "the checkout", &vendored.version)?;
    let llvm_version = setting.description.llvm_version.clone();
    let differences = vendored.differences(&llvm_version);
    Ok(Choice { steps: plan(&mut setting)?, llvm_version, differences })
}

pub fn fill(session: &Session, choices: &Choices, checkout: &Path) -> Result<Filled, LibsError> {
    let Choice { steps: [libs, crt], llvm_version, differences } =
        choose(session, choices, checkout)?;
    let checkout = os::real_path(checkout)?;
    let lock = session
        .store
        .lock_path(&format!("{}.checkout", Digest::of(checkout.as_os_str().as_encoded_bytes())));
    let _lock = FileLock::exclusive(&lock, "this checkout", &session.reporter)?;
    let path = checkout.join(LIBS);
    let (old, is_whole) = examine(&path)?;

    let entries = session.executor()?.realise_all(&[&libs, &crt])?;
    let (libs, crt) = (&entries[0], &entries[1]);
    let receipt = Receipt { format: FORMAT, libs: libs.tree()?.clone() };
    let mut changed = crt::place(&checkout, crt, &session.reporter)?;
    if !is_whole || old.as_ref() != Some(&receipt) {
        let _task = session.reporter.task("copying", LIBS);
        let aside = checkout.join(ASIDE);
        let placed = place_libs(libs, &receipt, &aside, &path);
        os::remove_all(&aside)?;
        placed?;
        changed = true;
    }
    os::remove_all(&checkout.join(ASIDE))?;
    Ok(Filled { path, llvm_version, differences, changed })
}

/// The receipt of an earlier `build/libs` and whether all its files are there, if it may be replaced.
fn examine(path: &Path) -> Result<(Option<Receipt>, bool), LibsError> {
    let is_vacant =
        || std::fs::read_dir(path).map_or(!path.exists(), |mut children| children.next().is_none());
    let receipt = match Receipt::read(path) {
        _ if path.is_symlink() => return Err(LibsError::Foreign { path: path.into() }),
        Some(receipt) => receipt,
        None if is_vacant() => return Ok((None, false)),
        None => return Err(LibsError::Foreign { path: path.into() }),
    };
    let found = Tree::scan_selected(path, &Selection::new(&[""; 0], &[RECEIPT])?)?;
    let (lost, edits): (Vec<_>, Vec<_>) = receipt
        .libs
        .differences(&found)
        .into_iter()
        .partition(|difference| matches!(difference, Difference::Missing(_)));
    if !edits.is_empty() {
        return Err(LibsError::Edited { path: path.into(), changes: bullets(&edits) });
    }
    Ok((Some(receipt), lost.is_empty()))
}

/// Leaves whatever stood at `path` in `aside`.
fn place_libs(
    entry: &Entry,
    receipt: &Receipt,
    aside: &Path,
    path: &Path,
) -> Result<(), LibsError> {
    os::remove_all(aside)?;
    receipt.libs.copy(&entry.path(), aside, Access::Writable)?;
    fs_err::write(aside.join(RECEIPT), serde_json::to_vec(receipt).map_err(io::Error::from)?)?;
    checkpoint::reach("libs.sync")?;
    os::sync_tree(aside)?;
    checkpoint::reach("libs.rename")?;
    match if path.exists() { os::exchange(aside, path) } else { os::rename(aside, path) } {
        // A folder in a container's image cannot be renamed. Its receipt goes last, so that the
        // next run still knows whatever is left as ours.
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            for child in fs_err::read_dir(path)? {
                let child = child?;
                if child.file_name() != RECEIPT {
                    os::remove_all(&child.path())?;
                }
            }
            os::remove_all(path)?;
            os::rename(aside, path)?;
        }
        outcome => outcome?,
    }
    Ok(checkpoint::reach("libs.renamed")?)
}
