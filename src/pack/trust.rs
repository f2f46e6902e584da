//! What vouches for an archive: a given hash, a signature, or a checksum file beside it.

use std::fmt;

use sha2::{Digest as _, Sha256, Sha512};
use url::Url;

use super::Refusal;
use crate::net::{Net, NetError};
use crate::signing::{PublicKey, Signature};
use crate::tree::Digest;

const SIDE_FILE_LIMIT: u64 = 64 << 10;

/// What the user believes.
#[derive(Debug, Clone, Default)]
pub struct Trust {
    pub sha256: Option<Digest>,
    pub keys: Vec<PublicKey>,
}

/// What an archive was checked against.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Assurance {
    GivenHash,
    Signature { key_id: String, signed_as: Option<String> },
    ChecksumFile { extension: &'static str },
}

impl From<&Signature<'_>> for Assurance {
    fn from(signature: &Signature<'_>) -> Self {
        Self::Signature { key_id: signature.key.id(), signed_as: signature.file_name() }
    }
}

impl fmt::Display for Assurance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GivenHash => write!(formatter, "the given SHA-256"),
            Self::Signature { key_id, .. } => {
                write!(formatter, "its signature by the key {key_id}")
            }
            Self::ChecksumFile { extension } => {
                write!(formatter, "the `.{extension}` checksum file beside it")
            }
        }
    }
}

/// What an archive is to be checked against.
pub(super) struct Vouchers<'a> {
    pub signature: Option<Signature<'a>>,
    pub checksum: Option<Checksum>,
}

/// Comes before the archive's own download, since a server may take one request at a time.
pub(super) fn vouchers<'a>(
    archive: &Url,
    trust: &'a Trust,
    net: &Net,
) -> Result<Vouchers<'a>, Refusal> {
    let gather = || {
        let signature = signature(archive, trust, net)?;
        let checksum = match trust.sha256 {
            Some(given) => Some(Checksum {
                hasher: Hasher::Sha256(Sha256::new()),
                wanted: given.0.into(),
                assurance: Assurance::GivenHash,
            }),
            None if signature.is_some() => None,
            None => checksum_beside(archive, net)?,
        };
        Ok(Vouchers { signature, checksum })
    };
    // A wrong address is the likelier cause, and the one to name.
    gather().map_err(|refusal| match refusal {
        Refusal::Net(NetError::Request { .. }) => refusal,
        _ => net.open(archive, 0).err().map_or(refusal, Refusal::from),
    })
}

/// With a trusted key, a missing signature must not pass: removing it would be all that a forger
/// has to do.
fn signature<'a>(
    archive: &Url,
    trust: &'a Trust,
    net: &Net,
) -> Result<Option<Signature<'a>>, Refusal> {
    if trust.keys.is_empty() {
        return Ok(None);
    }
    match beside(archive, "minisig", net)? {
        Some(bytes) => Ok(Some(Signature::parse(&bytes, &trust.keys)?)),
        None if trust.sha256.is_some() => Ok(None),
        None => Err(Refusal::Unsigned),
    }
}

fn checksum_beside(archive: &Url, net: &Net) -> Result<Option<Checksum>, Refusal> {
    for (extension, length, hasher) in [
        ("sha256", 32, Hasher::Sha256(Sha256::new())),
        ("sha512", 64, Hasher::Sha512(Sha512::new())),
    ] {
        if let Some(text) = beside(archive, extension, net)? {
            // GNU's tools put the hash first, and BSD's put it last.
            let wanted = text
                .split(|byte| !byte.is_ascii_alphanumeric())
                .find_map(|word| hex::decode(word).ok().filter(|hash| hash.len() == length))
                .ok_or(Refusal::BadChecksumFile { extension })?;
            return Ok(Some(Checksum {
                hasher,
                wanted,
                assurance: Assurance::ChecksumFile { extension },
            }));
        }
    }
    if archive.scheme() == "file" { Ok(None) } else { Err(Refusal::Unvouched) }
}

fn beside(archive: &Url, extension: &str, net: &Net) -> Result<Option<Vec<u8>>, NetError> {
    let mut url = archive.clone();
    url.set_path(&format!("{}.{extension}", archive.path()));
    match net.get(&url, SIDE_FILE_LIMIT) {
        // S3 answers 403 for what is absent, to those who may not list the bucket.
        Err(NetError::Status { status: reqwest::StatusCode::FORBIDDEN, .. }) => Ok(None),
        Err(error) if error.is_not_found() => Ok(None),
        found => found.map(Some),
    }
}

enum Hasher {
    Sha256(Sha256),
    Sha512(Sha512),
}

pub(super) struct Checksum {
    hasher: Hasher,
    wanted: Vec<u8>,
    assurance: Assurance,
}

impl Checksum {
    pub(super) fn sha256(&self) -> Option<Digest> {
        self.wanted[..].try_into().ok().map(Digest)
    }

    pub(super) fn update(&mut self, bytes: &[u8]) {
        match &mut self.hasher {
            Hasher::Sha256(hasher) => hasher.update(bytes),
            Hasher::Sha512(hasher) => hasher.update(bytes),
        }
    }

    pub(super) fn check(self) -> Result<Assurance, Refusal> {
        let actual = match self.hasher {
            Hasher::Sha256(hasher) => hasher.finalize().to_vec(),
            Hasher::Sha512(hasher) => hasher.finalize().to_vec(),
        };
        if actual == self.wanted {
            return Ok(self.assurance);
        }
        let origin = if self.assurance == Assurance::GivenHash {
            "the given one"
        } else {
            "the one in the checksum file beside it"
        };
        Err(Refusal::Mismatch {
            origin,
            wanted: hex::encode(self.wanted),
            actual: hex::encode(actual),
        })
    }
}
