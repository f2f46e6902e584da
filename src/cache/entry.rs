//! The signed document that describes one store entry in a cache.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::CacheError;
use crate::blocks::{Member, record};
use crate::signing::{PublicKey, SecretKey, Signature, SigningError};
use crate::tree::{Digest, Tree};

const SIGNATURE_LINES: usize = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Signed with the rest, so that one entry cannot be passed off as another.
    pub key: Digest,
    /// The store's record of how it was made.
    pub record: serde_json::Value,
    pub tree: Tree,
    /// Each content of the tree once. A base is a content of an earlier blob.
    pub blobs: Vec<Blob>,
    /// Smaller stand-ins for some blobs, whose bases are files of the entry pushed before.
    pub upgrades: Vec<Blob>,
}

/// File contents, one after another, cut into blocks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    /// Its name in the cache.
    pub sha256: Digest,
    pub size: u64,
    pub contents: Vec<Digest>,
    /// The content that its blocks are patches against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Digest>,
}

impl Entry {
    /// A minisign signature, then what it signs.
    pub fn seal(&self, key: &SecretKey) -> Result<Vec<u8>, CacheError> {
        let body = record::deflate_json(self)?;
        let signature = key.sign(&body[..], &format!("cache entry {}", self.key))?;
        Ok([signature.into_bytes(), body].concat())
    }

    /// Returns the signer too. Nothing of the body is decoded before the signature holds.
    pub fn open<'a>(
        sealed: &[u8],
        trusted: &'a [PublicKey],
    ) -> Result<(Self, &'a PublicKey), CacheError> {
        let end = memchr::memchr_iter(b'\n', sealed)
            .nth(SIGNATURE_LINES - 1)
            .ok_or(SigningError::Malformed)?;
        let (signature, body) = sealed.split_at(end + 1);
        let signature = Signature::parse(signature, trusted)?;
        signature.verify(body)?;
        Ok((record::inflate_json(body)?, signature.key))
    }

    pub fn all_blobs(&self) -> impl Iterator<Item = &Blob> {
        self.blobs.iter().chain(&self.upgrades)
    }
}

/// For each content of a tree, the first file that has it.
pub fn homes(tree: &Tree) -> HashMap<Digest, Member<'_>> {
    let files = tree.nodes.iter().rev().filter_map(|(path, node)| Member::of(path, node));
    files.map(|file| (file.digest, file)).collect()
}
