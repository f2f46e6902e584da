//! Binary caches: signed store entries in a folder, on a web server, in S3 or in an OCI registry.
//!
//! docs/cache.md describes the format.

mod blob;
mod client;
pub mod delta;
mod entry;
mod likeness;
mod local;
mod pull;
mod push;
mod remote;
mod settings;
#[cfg(test)]
mod tests;

use std::io;

use miette::Diagnostic;
use reqwest::StatusCode;
use thiserror::Error;

pub use client::Caches;
pub(crate) use client::local_files;
pub use entry::{Blob, Entry};
pub use local::{LocalFiles, Standing};
pub use pull::pull;
pub use push::{Offer, Pushed, Pusher};
pub use remote::{Remote, connect, credentials};
pub use settings::Settings;

use crate::net::NetError;
use crate::project::ProjectError;
use crate::signing::SigningError;
use crate::store::StoreError;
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
    #[error("the cache {url} is given, but no key is trusted to sign it")]
    #[diagnostic(help(
        "pass its public key with `--trusted-key`, or set `trusted-keys` under `[cache]` in the manifest"
    ))]
    NoTrustedKey { url: String },
    #[error("there is no such folder")]
    NoFolder,
    #[error("it was signed as another entry")]
    WrongEntry,
    #[error("the login is missing, wrong or not allowed to do this")]
    #[diagnostic(help(
        "logins come from `~/.netrc` for HTTP, the `AWS_*` variables or `~/.aws` for S3, and `docker login` for a registry"
    ))]
    Denied(#[source] NetError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Project(#[from] ProjectError),
    #[error("{0}")]
    Protocol(&'static str),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Signature(#[from] SigningError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Net(NetError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<NetError> for CacheError {
    fn from(error: NetError) -> Self {
        match error {
            NetError::Status {
                status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, ..
            } => Self::Denied(error),
            _ => Self::Net(error),
        }
    }
}

impl CacheError {
    /// For a warning, which has no chain of its own.
    fn with_causes(&self) -> String {
        let chain =
            std::iter::successors(Some(self as &dyn std::error::Error), |error| error.source());
        Vec::from_iter(chain.map(ToString::to_string)).join(": ")
    }

    fn is_forbidden(&self) -> bool {
        matches!(self, Self::Denied(NetError::Status { status: StatusCode::FORBIDDEN, .. }))
    }

    /// Whether some file was not what it should be.
    fn is_damage(&self) -> bool {
        use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
        match self {
            Self::Io(error) | Self::Tree(TreeError::Io(error)) => {
                matches!(error.kind(), InvalidData | NotFound | UnexpectedEof)
            }
            Self::Tree(TreeError::Changed { .. }) => true,
            Self::Net(error) => error.is_not_found(),
            _ => false,
        }
    }
}
