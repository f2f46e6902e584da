use std::cell::Cell;
use std::io::{self, Read};

use tar::EntryType;

use super::{Target, UnpackError};
use crate::tree::Node;

/// The most that may stand between two entries: long names and PAX records are held in memory.
const HEADER_LIMIT: u64 = 4 << 20;
/// How many unselected entries in a row suggest that the selection is over.
const QUIET_RUN: u64 = 1000;
const END_MARK: u64 = 512;

/// Whether a block is a tar header, by its checksum, or the end mark of an empty archive.
pub(super) fn is_start(block: &[u8]) -> bool {
    if block.len() != 512 {
        return false;
    }
    let mut header = tar::Header::from_byte_slice(block).clone();
    let stated = header.cksum().ok();
    header.set_cksum();
    stated == header.cksum().ok() || block.iter().all(|byte| *byte == 0)
}

pub(super) fn entries(stream: &mut dyn Read, target: &mut Target<'_>) -> Result<(), UnpackError> {
    let allowance = Cell::new(HEADER_LIMIT);
    let mut archive = tar::Archive::new(Metered { stream, allowance: &allowance });
    let mut since_selected = 0;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (size, kind, name) =
            (entry.size(), entry.header().entry_type(), entry.path_bytes().into_owned());
        allowance.set(size.saturating_add(HEADER_LIMIT));
        if !kind.is_pax_global_extensions()
            && let Some(path) = target.admit(&name, size)?
        {
            since_selected = 0;
            let unsupported = |what| UnpackError::Unsupported { path: path.to_string(), what };
            let link_target = entry.link_name_bytes().unwrap_or_default().into_owned();
            if is_pax_sparse(&mut entry)? {
                return Err(unsupported("a sparse file in PAX form"));
            }
            match kind {
                EntryType::Directory => target.writer.folder(&path)?,
                EntryType::Regular if name.ends_with(b"/") => target.writer.folder(&path)?,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    target.writer.file(
                        &path,
                        entry.header().mode()? & 0o100 != 0,
                        size,
                        &mut entry,
                    )?;
                }
                EntryType::Symlink => target.link(&path, &link_target)?,
                EntryType::Link => {
                    let earlier = target
                        .locate(&link_target)?
                        .and_then(|earlier| Some((target.writer.node(&earlier)?, earlier)));
                    let Some((node @ (Node::File { .. } | Node::Link { .. }), earlier)) = earlier
                    else {
                        return Err(UnpackError::LostLinkTarget {
                            path,
                            target: String::from_utf8_lossy(&link_target).into(),
                        });
                    };
                    target.writer.copy(&path, &node, &earlier.under(target.writer.root()))?;
                }
                _ => return Err(unsupported("a device, pipe or other special entry")),
            }
        }
        since_selected += 1;
        if since_selected == QUIET_RUN && target.is_complete() {
            return Ok(());
        }
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(HEADER_LIMIT);
    }
    // Reading to the end makes the decompressor check its trailer.
    let mut rest = Vec::new();
    archive.into_inner().read_to_end(&mut rest)?;
    if (rest.len() as u64) < END_MARK {
        return Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the archive is cut short: it has no end mark",
        )
        .into());
    } else if rest.iter().any(|byte| *byte != 0) {
        return Err(io::Error::other("the archive goes on after its end mark").into());
    }
    Ok(())
}

/// The tar crate would hand over such a file's block map as its content.
fn is_pax_sparse(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<bool> {
    let records = entry.pax_extensions()?;
    Ok(records
        .into_iter()
        .flatten()
        .flatten()
        .any(|record| record.key_bytes().starts_with(b"GNU.sparse.")))
}

struct Metered<'a> {
    stream: &'a mut dyn Read,
    allowance: &'a Cell<u64>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| {
            io::Error::other(format!("a header is past the limit of {HEADER_LIMIT} bytes"))
        })?);
        Ok(count)
    }
}
