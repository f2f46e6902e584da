//! A cache in an OCI registry. An entry is a tagged artifact whose first layer is the signed
//! document. Its blobs are the other layers, so that the registry's collector keeps them.

use std::io::Read;
use std::path::Path;

use reqwest::blocking::RequestBuilder;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use url::Url;

use super::registry::Registry;
use super::{
    Blob, CacheError, Entry, Remote, holds, if_found, read_document, stored, successful, with_body,
    with_file,
};
use crate::cache::FORMAT;
use crate::net::{Net, NetError, redacted};
use crate::tree::Digest;

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Oci<'a>(Registry<'a>);

impl<'a> Oci<'a> {
    pub fn new(url: &Url, net: &'a Net) -> Result<Self, CacheError> {
        Registry::new(url, net).map(Self)
    }

    fn blob_url(&self, sha256: &Digest) -> Url {
        self.0.url(&format!("blobs/sha256:{sha256}"))
    }

    fn manifest_url(&self, name: &str) -> Url {
        self.0.url(&format!("manifests/{FORMAT}-{name}"))
    }

    fn upload(
        &self,
        sha256: &Digest,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<(), CacheError> {
        let start = self.0.url("blobs/uploads/");
        let session = successful(
            self.0.send(&Method::POST, &start, |request| request.header(CONTENT_LENGTH, 0))?,
            &start,
        )?;
        let place = session
            .headers()
            .get(LOCATION)
            .and_then(|place| session.url().join(place.to_str().ok()?).ok());
        let mut place =
            place.ok_or(CacheError::Protocol("the registry gave no place to upload to"))?;
        place.query_pairs_mut().append_pair("digest", &format!("sha256:{sha256}"));
        let response = self.0.send(&Method::PUT, &place, |request| {
            fill(request.header(CONTENT_TYPE, "application/octet-stream"))
        })?;
        stored(response, &place, &start)
    }

    fn upload_bytes(&self, media_type: &str, bytes: &[u8]) -> Result<Value, CacheError> {
        let (sha256, size) = (Digest(Sha256::digest(bytes).into()), bytes.len() as u64);
        if !self.has_blob(&Blob { sha256, size, contents: Vec::new(), base: None })? {
            self.upload(&sha256, |request| with_body(request, bytes.to_vec(), size))?;
        }
        Ok(descriptor(media_type, &sha256, size))
    }
}

fn our_type(kind: &str) -> String {
    format!("application/vnd.ponypack.{kind}.{FORMAT}")
}

fn descriptor(media_type: &str, sha256: &Digest, size: u64) -> Value {
    json!({ "mediaType": media_type, "digest": format!("sha256:{sha256}"), "size": size })
}

impl Remote for Oci<'_> {
    fn entry(&self, name: &str) -> Result<Option<Vec<u8>>, CacheError> {
        let url = self.manifest_url(name);
        let response =
            self.0.send(&Method::GET, &url, |request| request.header(ACCEPT, MANIFEST_TYPE))?;
        // As with S3's 403, a token that is refused may only mean that the repository is absent.
        if response.status() == StatusCode::UNAUTHORIZED && self.0.has_token() {
            let (url, status) = (redacted(&url), StatusCode::FORBIDDEN);
            return Err(NetError::Status { url, status }.into());
        }
        let Some(response) = if_found(successful(response, &url))? else { return Ok(None) };
        let manifest: Value = serde_json::from_slice(&read_document(response)?).unwrap_or_default();
        let sha256 = manifest["layers"][0]["digest"]
            .as_str()
            .and_then(|digest| digest.strip_prefix("sha256:")?.parse().ok());
        let sha256 = sha256.ok_or(CacheError::Protocol("the registry's manifest has no layers"))?;
        Ok(if_found(self.open_blob(&sha256))?.map(read_document).transpose()?)
    }

    fn open_blob(&self, sha256: &Digest) -> Result<Box<dyn Read + '_>, CacheError> {
        Ok(Box::new(self.0.open(&self.blob_url(sha256))?))
    }

    fn has_blob(&self, blob: &Blob) -> Result<bool, CacheError> {
        // Only a push asks this, and before each of its uploads.
        self.0.begin_push();
        let url = self.blob_url(&blob.sha256);
        holds(self.0.send(&Method::HEAD, &url, |request| request)?, &url, blob)
    }

    fn put_blob(&self, blob: &Blob, file: &Path) -> Result<(), CacheError> {
        self.upload(&blob.sha256, |request| with_file(request, file, blob.size))
    }

    fn put_entry(&self, name: &str, sealed: &[u8], entry: &Entry) -> Result<(), CacheError> {
        let mut layers = vec![self.upload_bytes(&our_type("entry"), sealed)?];
        layers.extend(
            entry.all_blobs().map(|blob| descriptor(&our_type("blob"), &blob.sha256, blob.size)),
        );
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "artifactType": our_type("entry"),
            "config": self.upload_bytes("application/vnd.oci.empty.v1+json", b"{}")?,
            "layers": layers,
        });
        let url = self.manifest_url(name);
        let response = self.0.send(&Method::PUT, &url, |request| {
            request.header(CONTENT_TYPE, MANIFEST_TYPE).body(manifest.to_string())
        })?;
        stored(response, &url, &url)
    }
}
