//! Writes an archive and the files that stand beside it.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use sha2::{Digest as _, Sha256, Sha512};
use tempfile::NamedTempFile;

use super::naming::{Names, Naming};
use super::{Format, PackError, compress, documents};
use crate::blocks::BLOCK_SIZE;
use crate::blocks::tar::Index;
use crate::bundle::Inventory;
use crate::events::Reporter;
use crate::signing::SecretKey;
use crate::store::{FileLock, Record};
use crate::{checkpoint, os, verify};

const PROVENANCE_FIELD: &str = "provenance-sha256:";

pub struct Request<'a> {
    pub bundle: &'a Path,
    /// The store's record of the bundle, if it is from there.
    pub built: Option<&'a Record>,
    /// ponypack's own folder, whose path no file may hold.
    pub home: Option<&'a Path>,
    pub out: &'a Path,
    /// Empty for the usual one.
    pub formats: &'a [Format],
    pub naming: Naming,
    pub key: Option<&'a SecretKey>,
}

#[derive(Debug, Serialize)]
pub struct Hashes {
    pub sha256: String,
    pub sha512: String,
}

#[derive(Debug, Serialize)]
pub struct Packed {
    pub archive: PathBuf,
    pub format: Format,
    pub size: u64,
    #[serde(flatten)]
    pub hashes: Hashes,
    pub beside: Vec<PathBuf>,
}

/// Checks the bundle, then writes one archive for each format.
pub fn pack(request: &Request<'_>, reporter: &Reporter) -> Result<Vec<Packed>, PackError> {
    let checking = reporter.task("checking", request.bundle.display().to_string());
    let inventory = verify::check(request.bundle, request.home)?;
    drop(checking);
    if inventory.description.arch == "native" {
        return Err(PackError::Native);
    }
    let mut formats: Vec<Option<Format>> = request.formats.iter().copied().map(Some).collect();
    formats.sort();
    formats.dedup();
    formats.resize(formats.len().max(1), None);
    let names = formats
        .into_iter()
        .map(|format| request.naming.names(&inventory, format))
        .collect::<Result<Vec<_>, _>>()?;
    if os::resolved(request.out).starts_with(os::real_path(request.bundle)?) {
        return Err(PackError::OutInBundle { out: request.out.into() });
    }
    fs_err::create_dir_all(request.out)?;
    // Each run clears away the unfinished archives that it finds.
    let _alone = FileLock::on_folder(request.out, reporter);
    names.into_iter().map(|names| pack_one(request, &inventory, names, reporter)).collect()
}

fn pack_one(
    request: &Request<'_>,
    inventory: &Inventory,
    names: Names,
    reporter: &Reporter,
) -> Result<Packed, PackError> {
    let Names { format, archive: name, top } = names;
    let task = reporter.task("packing", &name);
    let (file, aside) = start_aside(request.out, &name)?.into_parts();
    let archive = request.out.join(&name);
    let sink = Sink {
        file: fs_err::File::from_parts(file, &archive),
        size: 0,
        sha256: Sha256::new(),
        sha512: Sha512::new(),
    };
    let mut buffered = BufWriter::with_capacity(BLOCK_SIZE, sink);
    compress::write(
        format,
        &Index { top, tree: Cow::Borrowed(&inventory.tree) },
        request.bundle,
        &mut buffered,
        &task,
    )?;
    let Sink { file, size, sha256, sha512 } =
        buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
    let hashes =
        Hashes { sha256: hex::encode(sha256.finalize()), sha512: hex::encode(sha512.finalize()) };
    let (mut side_files, subject) = side_files(request, inventory, &name, &hashes);
    if let Some(key) = request.key {
        side_files.push(("minisig", key.sign(fs_err::File::open(&*aside)?, &subject)?));
    }
    os::set_file_mode(file.file(), 0o644)?;
    file.sync_data()?;
    drop(file);

    checkpoint::reach("pack.rename")?;
    let place = |extension: &str| request.out.join(format!("{name}.{extension}"));
    if !earlier_signature_fits(place, &hashes, &subject) {
        os::remove_all(&place("minisig"))?;
    }
    os::rename(&aside, &archive)?;
    for (extension, content) in &side_files {
        os::write_atomically(&place(extension), content.as_bytes())?;
    }
    os::sync_folder(request.out)?;
    let beside = side_files.iter().map(|(extension, _)| place(extension)).collect();
    Ok(Packed { archive, format, size, hashes, beside })
}

/// A new file beside the archive `name`, in place of any that a killed run has left there.
fn start_aside(out: &Path, name: &str) -> io::Result<NamedTempFile> {
    let prefix = format!(".ponypack-{name}-");
    for child in fs_err::read_dir(out)? {
        let child = child?;
        if child.file_name().to_string_lossy().starts_with(&prefix) {
            os::remove_all(&child.path())?;
        }
    }
    tempfile::Builder::new().prefix(&prefix).tempfile_in(out)
}

/// One of ours covers the documents too; one that the user made covers the archive alone.
fn earlier_signature_fits(place: impl Fn(&str) -> PathBuf, hashes: &Hashes, subject: &str) -> bool {
    let earlier = |extension| fs_err::read_to_string(place(extension)).unwrap_or_default();
    match earlier("minisig") {
        signature if signature.contains(PROVENANCE_FIELD) => signature.contains(subject),
        _ => earlier("sha256").starts_with(&hashes.sha256),
    }
}

/// Each one's extension and text, and the comment by which a signature covers the two documents.
fn side_files(
    request: &Request<'_>,
    inventory: &Inventory,
    name: &str,
    hashes: &Hashes,
) -> (Vec<(&'static str, String)>, String) {
    let sbom = format!("{:#}\n", documents::sbom(inventory, name, hashes));
    let provenance =
        format!("{:#}\n", documents::provenance(inventory, request.built, name, hashes));
    let mut files = vec![("sha256", format!("{}  {name}\n", hashes.sha256))];
    files.push(match request.naming {
        Naming::Own => ("sha512", format!("{}  {name}\n", hashes.sha512)),
        Naming::Ponyup { .. } => ("sha512", format!("{}\n", hashes.sha512)),
    });
    let hash = |text: &str| hex::encode(Sha256::digest(text));
    let subject =
        format!("file:{name} sbom-sha256:{} {PROVENANCE_FIELD}{}", hash(&sbom), hash(&provenance));
    files.extend([("cdx.json", sbom), ("intoto.json", provenance)]);
    (files, subject)
}

/// The archive's file, hashed as it is written.
struct Sink {
    file: fs_err::File,
    size: u64,
    sha256: Sha256,
    sha512: Sha512,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        checkpoint::reach("pack.write")?;
        self.file.write_all(bytes)?;
        os::start_writeback(&self.file, self.size, bytes.len() as u64);
        self.size += bytes.len() as u64;
        self.sha256.update(bytes);
        self.sha512.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
