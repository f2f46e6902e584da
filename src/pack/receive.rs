//! Downloads, checks and unpacks an archive in one pass.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;

use miette::Diagnostic;
use sha2::{Digest as _, Sha256, Sha512};
use thiserror::Error;
use url::Url;

use crate::events::{Reporter, Task, Unit};
use crate::net::{Net, NetError, redacted};
use crate::os;
use crate::signing::{PublicKey, Signature, SigningError};
use crate::tree::{Access, Digest, Limits, Tree, TreeError, TreePath, TreeWriter};
use crate::unpack::{self, UnpackError};

const SIDE_FILE_LIMIT: u64 = 64 << 10;

#[derive(Debug, Error, Diagnostic)]
#[error("cannot use the archive {archive}")]
#[diagnostic(forward(cause))]
pub struct ReceiveError {
    archive: String,
    #[source]
    pub cause: Refusal,
}

#[derive(Debug, Error, Diagnostic)]
pub enum Refusal {
    #[error("nothing vouches for it: there is no `.sha256` or `.sha512` file beside it")]
    #[diagnostic(help(
        "give its hash with `--sha256`, or its publisher's key with `--trusted-key`"
    ))]
    Unvouched,
    #[error("a key is trusted, but there is no `.minisig` file beside it")]
    #[diagnostic(help("ask its publisher to sign it, or give its hash with `--sha256`"))]
    Unsigned,
    #[error("the `.{extension}` file beside it holds no hash")]
    #[diagnostic(help("download both again, or give the hash with `--sha256`"))]
    BadChecksumFile { extension: &'static str },
    #[error("its hash is not {origin}\nwanted {wanted}\nactual {actual}")]
    #[diagnostic(help("it was damaged or replaced; download it again, or ask its publisher"))]
    Mismatch { origin: &'static str, wanted: String, actual: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Signature(#[from] SigningError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Net(#[from] NetError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Unpack(#[from] UnpackError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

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
    Signature { key_id: String },
    ChecksumFile { extension: &'static str },
}

impl fmt::Display for Assurance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GivenHash => write!(formatter, "the given SHA-256"),
            Self::Signature { key_id } => write!(formatter, "its signature by the key {key_id}"),
            Self::ChecksumFile { extension } => {
                write!(formatter, "the `.{extension}` checksum file beside it")
            }
        }
    }
}

#[derive(Debug)]
pub struct Received {
    pub tree: Tree,
    /// Empty only for a local file with nothing beside it.
    pub assurances: Vec<Assurance>,
}

/// Unpacks `archive`, without its top folder, as the new folder `to`, which appears only once every
/// check has passed. Nothing is synced. The checks made are reported in a note.
pub fn receive(
    archive: &Url,
    trust: &Trust,
    to: &Path,
    access: Access,
    net: &Net,
    reporter: &Reporter,
) -> Result<Received, ReceiveError> {
    let task = reporter.task("unpacking", archive.path().rsplit('/').next().unwrap_or_default());
    let received = unpack_checked(archive, trust, to, access, net, &task);
    drop(task);
    let received = received.map_err(|cause| ReceiveError { archive: shown(archive), cause })?;
    report(archive, &received.assurances, reporter);
    Ok(received)
}

/// Makes the checks of `receive` on `copy`, a download of `archive`, without unpacking it.
pub fn vouch(
    archive: &Url,
    copy: &Path,
    trust: &Trust,
    net: &Net,
    reporter: &Reporter,
) -> Result<(), ReceiveError> {
    let check = || -> Result<_, Refusal> {
        let (signature, checksum) = vouchers(archive, trust, net)?;
        let mut assurances = Vec::new();
        if let Some(signature) = signature {
            signature.verify(fs_err::File::open(copy)?)?;
            assurances.push(Assurance::Signature { key_id: signature.key.id() });
        }
        if let Some(mut checksum) = checksum {
            checksum.update(&crate::tree::map_file(copy)?);
            assurances.push(checksum.check()?);
        }
        Ok(assurances)
    };
    let assurances = check().map_err(|cause| ReceiveError { archive: shown(archive), cause })?;
    if !assurances.is_empty() {
        report(archive, &assurances, reporter);
    }
    Ok(())
}

fn shown(archive: &Url) -> String {
    let path = archive.to_file_path().ok().filter(|_| archive.scheme() == "file");
    path.map_or_else(|| redacted(archive), |path| format!("`{}`", path.display()))
}

fn report(archive: &Url, assurances: &[Assurance], reporter: &Reporter) {
    let shown = shown(archive);
    let checks: Vec<String> = assurances.iter().map(Assurance::to_string).collect();
    reporter.note(match checks.is_empty() {
        true => format!(
            "{shown} is a local file with no checksum beside it, so only its own hashes are checked"
        ),
        false => format!("checked {shown} against {}", checks.join(" and ")),
    });
}

fn vouchers<'a>(
    archive: &Url,
    trust: &'a Trust,
    net: &Net,
) -> Result<(Option<Signature<'a>>, Option<Checksum>), Refusal> {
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
    Ok((signature, checksum))
}

fn unpack_checked(
    archive: &Url,
    trust: &Trust,
    to: &Path,
    access: Access,
    net: &Net,
    task: &Task,
) -> Result<Received, Refusal> {
    let download = net.open(archive, 0)?;
    let (signature, checksum) = vouchers(archive, trust, net)?;
    let folder = std::path::absolute(to)?.with_file_name("");
    fs_err::create_dir_all(&folder)?;
    let aside = tempfile::Builder::new().prefix(".unpack-").tempdir_in(folder)?;
    let writer = TreeWriter::new(&aside.path().join("tree"), access)?;
    let mut stream = Watched {
        size: download.size(),
        source: download,
        done: 0,
        task,
        checksum,
        verifier: None,
    };
    let mut assurances = Vec::new();
    std::thread::scope(|scope| {
        let mut verdict = None;
        if let Some(signature) = &signature {
            let (reader, pipe) = io::pipe()?;
            stream.verifier = Some(pipe);
            verdict = Some(scope.spawn(|| signature.verify(reader)));
            assurances.push(Assurance::Signature { key_id: signature.key.id() });
        }
        let unpacked = unpack::unpack(&mut stream, &unpack::Options::default(), &writer);
        // An archive that is not the one vouched for says more than whatever broke in it.
        let must_finish = unpacked.is_ok() || stream.checksum.is_some() || signature.is_some();
        let rest = must_finish
            .then(|| io::copy(&mut (&mut stream).take(Limits::default().bytes), &mut io::sink()));
        stream.verifier = None;
        if let Some(Err(error)) = rest {
            return Err(unpacked.err().map_or(error.into(), Refusal::from));
        }
        assurances.extend(stream.checksum.take().map(Checksum::check).transpose()?);
        if let Some(verdict) = verdict {
            verdict.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(unpacked?)
    })?;
    let root = writer.root().to_owned();
    let (top, tree) = without_top(writer.finish()?)?;
    os::rename(&root.join(top), to)?;
    Ok(Received { tree, assurances })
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

/// Takes a tree out of its one top folder, if it has one.
fn without_top(tree: Tree) -> Result<(String, Tree), TreeError> {
    let top = tree
        .nodes
        .keys()
        .next()
        .and_then(|path| path.ancestors().next())
        .unwrap_or_default()
        .to_owned();
    if !tree.nodes.keys().all(|path| path.below(&top).is_some()) {
        return Ok((String::new(), tree));
    }
    let moved = tree
        .nodes
        .into_iter()
        .map(|(path, node)| Ok((TreePath::new(path.below(&top).unwrap_or_default())?, node)));
    let mut inner = Tree { nodes: moved.collect::<Result<_, TreeError>>()? };
    inner.settle()?;
    Ok((top, inner))
}

enum Hasher {
    Sha256(Sha256),
    Sha512(Sha512),
}

struct Checksum {
    hasher: Hasher,
    wanted: Vec<u8>,
    assurance: Assurance,
}

impl Checksum {
    fn update(&mut self, bytes: &[u8]) {
        match &mut self.hasher {
            Hasher::Sha256(hasher) => hasher.update(bytes),
            Hasher::Sha512(hasher) => hasher.update(bytes),
        }
    }

    fn check(self) -> Result<Assurance, Refusal> {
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

/// Shows each byte that is read to the checks.
struct Watched<'a, R> {
    source: R,
    size: Option<u64>,
    done: u64,
    task: &'a Task,
    checksum: Option<Checksum>,
    verifier: Option<io::PipeWriter>,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let bytes = &buffer[..count];
        if let Some(checksum) = &mut self.checksum {
            checksum.update(bytes);
        }
        // A verifier that has stopped reading has refused, and says so when it is joined.
        self.verifier.take_if(|pipe| pipe.write_all(bytes).is_err());
        self.done += count as u64;
        self.task.progress(self.done, self.size, Unit::Bytes);
        Ok(count)
    }
}
