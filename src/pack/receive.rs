//! Downloads, checks and unpacks an archive in one pass.

use std::io::{self, Read, Write};
use std::path::Path;

use miette::Diagnostic;
use thiserror::Error;
use url::Url;

use super::trust::{Assurance, Checksum, Trust, Vouchers, vouchers};
use crate::events::{Reporter, Task, Unit};
use crate::net::{Net, NetError, local_path, redacted};
use crate::os;
use crate::signing::SigningError;
use crate::tree::{Access, Digest, Limits, Tree, TreeError, TreePath, TreeWriter};
use crate::unpack::{self, UnpackError};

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

impl Refusal {
    fn of(self, archive: &Url) -> ReceiveError {
        ReceiveError { archive: shown(archive), cause: self }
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
    let task = reporter.task("unpacking", file_name(archive));
    let received = unpack_checked(archive, trust, to, access, net, &task);
    drop(task);
    let received = received.map_err(|cause| cause.of(archive))?;
    report(archive, &received.assurances, reporter);
    Ok(received)
}

/// The checks of `receive`, for an archive that the caller downloads.
pub struct Examiner<'a> {
    archive: &'a Url,
    vouchers: Vouchers<'a>,
}

impl<'a> Examiner<'a> {
    /// Fails if nothing vouches for the archive.
    pub fn new(archive: &'a Url, trust: &'a Trust, net: &Net) -> Result<Self, ReceiveError> {
        let vouchers = vouchers(archive, trust, net).map_err(|cause| cause.of(archive))?;
        Ok(Self { archive, vouchers })
    }

    /// The SHA-256 that the archive must have, if that is how it is checked.
    pub fn sha256(&self) -> Option<Digest> {
        self.vouchers.checksum.as_ref()?.sha256()
    }

    /// Any `writer` is filled in the same pass, and is to be trusted only after success.
    pub fn read(
        self,
        stream: &mut dyn Read,
        writer: Option<&TreeWriter>,
        reporter: &Reporter,
    ) -> Result<(), ReceiveError> {
        let assurances = read_checked(stream, self.vouchers, writer, |_| ())
            .map_err(|cause| cause.of(self.archive))?;
        if !assurances.is_empty() {
            report(self.archive, &assurances, reporter);
        }
        Ok(())
    }
}

fn file_name(archive: &Url) -> String {
    let name = archive.path().rsplit('/').next().unwrap_or_default();
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().into()
}

fn shown(archive: &Url) -> String {
    local_path(archive).map_or_else(|| redacted(archive), |path| format!("`{}`", path.display()))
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
    // A mirror could serve an older release under a newer name, with its genuine signature.
    for assurance in assurances {
        if let Assurance::Signature { signed_as: Some(name), .. } = assurance
            && *name != file_name(archive)
        {
            reporter.warn(format!("{shown} was signed as `{name}`; unless it was renamed on purpose, it is another release"));
        }
    }
}

fn unpack_checked(
    archive: &Url,
    trust: &Trust,
    to: &Path,
    access: Access,
    net: &Net,
    task: &Task,
) -> Result<Received, Refusal> {
    let vouchers = vouchers(archive, trust, net)?;
    let mut download = net.open(archive, 0)?;
    let folder = std::path::absolute(to)?.with_file_name("");
    fs_err::create_dir_all(&folder)?;
    let aside = tempfile::Builder::new().prefix(".unpack-").tempdir_in(folder)?;
    let writer = TreeWriter::new(&aside.path().join("tree"), access)?;
    let size = download.size();
    let progress = |done| task.progress(done, size, Unit::Bytes);
    let assurances = read_checked(&mut download, vouchers, Some(&writer), progress)?;
    let root = writer.root().to_owned();
    let (top, tree) = without_top(writer.finish()?)?;
    os::rename(&root.join(top), to)?;
    Ok(Received { tree, assurances })
}

fn read_checked(
    source: &mut dyn Read,
    Vouchers { signature, checksum }: Vouchers<'_>,
    writer: Option<&TreeWriter>,
    progress: impl Fn(u64),
) -> Result<Vec<Assurance>, Refusal> {
    let mut stream = Watched { source, done: 0, progress, checksum, verifier: None };
    let mut assurances = Vec::new();
    std::thread::scope(|scope| {
        let mut verdict = None;
        if let Some(signature) = &signature {
            let (reader, pipe) = io::pipe()?;
            stream.verifier = Some(pipe);
            verdict = Some(scope.spawn(|| signature.verify(reader)));
            assurances.push(Assurance::from(signature));
        }
        let unpacked = writer.map_or(Ok(()), |writer| {
            unpack::unpack(&mut stream, &unpack::Options::default(), writer)
        });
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
    Ok(assurances)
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

/// Shows each byte that is read to the checks.
struct Watched<'a, Progress> {
    source: &'a mut dyn Read,
    done: u64,
    progress: Progress,
    checksum: Option<Checksum>,
    verifier: Option<io::PipeWriter>,
}

impl<Progress: Fn(u64)> Read for Watched<'_, Progress> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let bytes = &buffer[..count];
        if let Some(checksum) = &mut self.checksum {
            checksum.update(bytes);
        }
        // A verifier that has stopped reading has refused, and says so when it is joined.
        self.verifier.take_if(|pipe| pipe.write_all(bytes).is_err());
        self.done += count as u64;
        (self.progress)(self.done);
        Ok(count)
    }
}
