//! Binary caches: signed store entries in a folder, on a web server, in S3 or in an OCI registry.
//!
//! docs/cache.md describes the format.

mod blob;
mod delta;
mod entry;
mod likeness;
mod pull;
mod push;
mod remote;
#[cfg(test)]
mod tests;

use std::io;

use miette::Diagnostic;
use reqwest::StatusCode;
use thiserror::Error;

pub use entry::{Blob, Entry};
pub use pull::{LocalFiles, pull};
pub use push::{Offer, Pushed, Pusher};
pub use remote::{Remote, connect};

use crate::net::NetError;
use crate::signing::SigningError;
use crate::tree::TreeError;

/// The version of the format, which is part of every name in a cache.
const FORMAT: &str = "v1";
/// Requests under way at once.
const CONNECTIONS: usize = 8;

#[derive(Debug, Error, Diagnostic)]
pub enum CacheError {
    #[error("{url} is not the address of a cache: {reason}")]
    #[diagnostic(help(
        "use a folder, `https://HOST/PATH`, `s3://BUCKET/PREFIX` or `oci://HOST/REPOSITORY`"
    ))]
    BadUrl { url: String, reason: String },
    #[error("{0}")]
    Protocol(&'static str),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Signature(#[from] SigningError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Net(#[from] NetError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl CacheError {
    fn is_forbidden(&self) -> bool {
        matches!(self, Self::Net(NetError::Status { status: StatusCode::FORBIDDEN, .. }))
    }

    /// Whether some file was not what it should be.
    fn is_damage(&self) -> bool {
        use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
        match self {
            Self::Io(error) | Self::Tree(TreeError::Io(error)) => {
                matches!(error.kind(), InvalidData | NotFound | UnexpectedEof)
            }
            Self::Tree(TreeError::Changed { .. }) => true,
            _ => false,
        }
    }
}
