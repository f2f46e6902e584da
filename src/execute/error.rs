use std::io;
use std::path::PathBuf;

use miette::Diagnostic;
use thiserror::Error;

use crate::bundle::BundleError;
use crate::fetch::FetchError;
use crate::plan::InspectionError;
use crate::sandbox::Isolation;
use crate::store::StoreError;
use crate::tree::TreeError;
use crate::verify::VerifyError;

#[derive(Debug, Error, Diagnostic)]
pub enum BuildError {
    #[error("the recipe `{name}` failed ({status}):\n{excerpt}")]
    #[diagnostic(help("the whole log is `{}`, which `ponypack log {name}` prints", log.display()))]
    Script { name: String, status: std::process::ExitStatus, excerpt: String, log: PathBuf },
    #[error("`{name}` needs {needed} of disk space, but only {free} is free")]
    #[diagnostic(help("run `ponypack gc --all`, or set `PONYPACK_HOME` to a larger disk"))]
    NoRoom { name: String, needed: indicatif::DecimalBytes, free: indicatif::DecimalBytes },
    #[error("`{name}` needs room for two names of {length} bytes below its build folder")]
    #[diagnostic(help(
        "set `PONYPACK_HOME` to a shorter path, or to a file system that takes longer names"
    ))]
    TooDeep { name: String, length: usize },
    #[error("the recipe `{name}` failed, and the disk of `{}` is full", folder.display())]
    #[diagnostic(help("run `ponypack gc --all`, or set `PONYPACK_HOME` to a larger disk"))]
    DiskFull { name: String, folder: PathBuf },
    #[error("cannot find the worker {worker}")]
    #[diagnostic(help("check its name, or give its address"))]
    Worker { worker: String, source: io::Error },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Patch(#[from] crate::patch::PatchError),
    #[error("the recipe `{name}` wrote nothing")]
    #[diagnostic(help("a script leaves its files in `$out`"))]
    NoOutput { name: String },
    #[error("`{from}` has no `{wanted}`, which `{name}` copies")]
    #[diagnostic(help(
        "check the path against what `{from}` selects, or mark the copy `optional`"
    ))]
    NothingToCopy { name: String, from: String, wanted: String },
    #[error("`{name}` does not build the same twice:\n{differences}")]
    #[diagnostic(help("look for times, random names or an unsorted listing in its script"))]
    Unrepeatable { name: String, differences: String },
    #[error(
        "the manifest requires `{required}` isolation, but this machine gives only `{reached}`"
    )]
    #[diagnostic(help(
        "allow user namespaces, use a cache that was filled with them, or lower `isolation`"
    ))]
    Isolation { required: Isolation, reached: Isolation },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Inspection(InspectionError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("an input of this step failed")]
    InputFailed,
}
