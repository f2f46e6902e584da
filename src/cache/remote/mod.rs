//! The places where a cache can be kept.

pub mod credentials;
mod folder;
mod oci;
mod registry;
mod web;

use std::io::{self, Read};
use std::path::Path;

use reqwest::StatusCode;
use reqwest::blocking::{Body, RequestBuilder, Response};
use reqwest::header::CONTENT_LENGTH;
use url::Url;

use super::CacheError;
use super::entry::{Blob, Entry};
use crate::blocks::record::MAX_DOCUMENT;
use crate::net::{Net, NetError, redacted};
use crate::tree::Digest;

/// Each write is seen whole or not at all.
pub trait Remote: Send + Sync {
    fn entry(&self, name: &str) -> Result<Option<Vec<u8>>, CacheError>;
    fn open_blob(&self, sha256: &Digest) -> Result<Box<dyn Read + '_>, CacheError>;
    fn has_blob(&self, blob: &Blob) -> Result<bool, CacheError>;
    fn put_blob(&self, blob: &Blob, file: &Path) -> Result<(), CacheError>;
    fn put_entry(&self, name: &str, sealed: &[u8], entry: &Entry) -> Result<(), CacheError>;
}

/// Sends nothing yet.
pub fn connect<'a>(url: &Url, net: &'a Net) -> Result<Box<dyn Remote + 'a>, CacheError> {
    Ok(match url.scheme() {
        "file" => Box::new(folder::Folder::new(url)?),
        "http" | "https" => Box::new(web::Web::plain(url, net)),
        "s3" => Box::new(web::Web::s3(url, net)?),
        "oci" => Box::new(oci::Oci::new(url, net)?),
        _ => return Err(bad_url(url, "its scheme is not `file`, `http`, `https`, `s3` or `oci`")),
    })
}

fn bad_url(url: &Url, reason: impl ToString) -> CacheError {
    CacheError::BadUrl { url: redacted(url), reason: reason.to_string() }
}

fn entry_path(name: &str) -> String {
    format!("{}/entries/{name}", super::FORMAT)
}

fn blob_path(sha256: &Digest) -> String {
    format!("{}/blobs/{sha256}", super::FORMAT)
}

/// Anything longer is cut, and so fails its signature.
fn read_document(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(MAX_DOCUMENT).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn if_found<T>(outcome: Result<T, CacheError>) -> Result<Option<T>, CacheError> {
    match outcome {
        Err(CacheError::Net(error)) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// `url` is the one asked for: after a redirect, the response's may hold a secret in its path.
fn successful(response: Response, url: &Url) -> Result<Response, CacheError> {
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(NetError::Status { url: redacted(url), status }.into()),
    }
}

/// Reads the answer to an upload to `url`. A proxy's login page answers 200, and has stored nothing.
fn stored(response: Response, url: &Url, shown: &Url) -> Result<(), CacheError> {
    let is_moved = (response.url().origin(), response.url().path()) != (url.origin(), url.path());
    if is_moved || response.status().is_redirection() {
        return Err(CacheError::Protocol(
            "the server redirected an upload; check the login, or give the address that it redirects to",
        ));
    }
    successful(response, shown).map(drop)
}

/// Reads the answer to a `HEAD`. A blob of another size is a broken one, to be sent again.
fn holds(response: Response, url: &Url, blob: &Blob) -> Result<bool, CacheError> {
    // S3 answers 403 for what is absent, to those who may not list the bucket.
    if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::FORBIDDEN) {
        return Ok(false);
    }
    let size = successful(response, url)?.headers().get(CONTENT_LENGTH).cloned();
    Ok(size.is_none_or(|size| size == blob.size.to_string()))
}

/// Opens the file anew for each try.
fn with_file(request: RequestBuilder, file: &Path, size: u64) -> RequestBuilder {
    let body = match fs_err::File::open(file) {
        Ok(file) => Body::sized(file, size),
        Err(error) => Body::sized(Failing(Some(error)), size),
    };
    with_body(request, body, size)
}

fn with_body(request: RequestBuilder, body: impl Into<Body>, size: u64) -> RequestBuilder {
    request.header(CONTENT_LENGTH, size).body(body)
}

struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
