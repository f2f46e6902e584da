//! Release archives: writing them, and reading them back with their checks.

mod compress;
mod receive;
#[cfg(test)]
mod tests;

use std::io;

use miette::Diagnostic;
use serde::Serialize;
use thiserror::Error;

pub use compress::write;
pub use receive::{Assurance, ReceiveError, Received, Refusal, Trust, locate, receive};

use crate::tree::TreeError;

#[derive(Debug, Error, Diagnostic)]
pub enum PackError {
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
