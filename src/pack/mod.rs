//! Release archives: writing them, and reading them back with their checks.

mod compress;
mod documents;
mod naming;
mod receive;
mod release;
#[cfg(test)]
mod tests;
mod trust;

use std::io;
use std::path::PathBuf;

use miette::Diagnostic;
use serde::Serialize;
use thiserror::Error;

pub use naming::Naming;
pub use receive::{Examiner, ReceiveError, Received, Refusal, receive};
pub use release::{Hashes, Packed, Request, pack};
pub use trust::{Assurance, Trust};

use crate::platform::UnknownPlatform;
use crate::signing::SigningError;
use crate::tree::TreeError;
use crate::verify::VerifyError;

#[derive(Debug, Error, Diagnostic)]
pub enum PackError {
    #[error("the bundle's compiler was built for the `native` CPU, so it may crash on any other")]
    #[diagnostic(help(
        "use a ponyc that was built with a fixed `PONY_ARCH`, such as `x86-64` or `armv8-a`"
    ))]
    Native,
    #[error("`{}` is inside the bundle", out.display())]
    #[diagnostic(help("choose another folder with `--out`"))]
    OutInBundle { out: PathBuf },
    #[error("ponyup could not use this archive: {reason}")]
    NotForPonyup {
        reason: &'static str,
        #[help]
        help: &'static str,
    },
    #[error("`{name}` cannot be an archive's name")]
    #[diagnostic(help("use ASCII letters, digits and `._-+` only"))]
    BadName { name: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Platform(#[from] UnknownPlatform),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Signing(#[from] SigningError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Zip(#[from] zip::result::ZipError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
pub enum Format {
    /// The smallest, and the fastest to install
    #[value(name = "tar.zst")]
    #[serde(rename = "tar.zst")]
    TarZst,
    #[value(name = "tar.gz")]
    #[serde(rename = "tar.gz")]
    TarGz,
    #[serde(rename = "zip")]
    Zip,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::TarZst => "tar.zst",
            Self::TarGz => "tar.gz",
            Self::Zip => "zip",
        }
    }
}
