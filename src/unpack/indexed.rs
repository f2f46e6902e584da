//! Unpacks a tar.zst that `pack` wrote, decoding, hashing and writing its blocks on all cores.
//!
//! The tar headers are compared with the index, so this sees the same files that `tar` would.

use std::collections::HashMap;
use std::io::Read;

use super::{Target, UnpackError};
use crate::blocks::record::{self, BlockBuffer, Inflater, Record};
use crate::blocks::tar::{Index, Kind};
use crate::blocks::workers::{self, Feed};
use crate::blocks::{self, Assembler, Block};

pub(super) fn entries(stream: &mut dyn Read, target: &mut Target<'_>) -> Result<(), UnpackError> {
    let index = Index::read(stream)?;
    let mut places = HashMap::new();
    for entry in index.entries() {
        let size = if let Kind::File(file) = entry.kind { file.size } else { 0 };
        let Some(path) = target.admit(entry.name.as_bytes(), size)? else { continue };
        match entry.kind {
            Kind::Folder => target.writer.folder(&path)?,
            Kind::Link(link_target) => target.link(&path, link_target.as_bytes())?,
            Kind::File(file) => drop(places.insert(file.path, path)),
        }
    }
    let assembler = Assembler::new(target.writer);
    workers::fan_out(
        workers::count(),
        |feed: &Feed<'_, (Block<'_>, Record), UnpackError>| {
            for block in blocks::cut(index.pieces()) {
                if !feed.send((block, Record::read(stream)?)) {
                    return Ok(());
                }
            }
            Ok(record::expect_end(stream)?)
        },
        |(inflater, buffer): &mut (Inflater, BlockBuffer), (block, record)| {
            let bytes = inflater.inflate(record.payload()?, buffer)?;
            Ok(assembler.write(&block, bytes, |path| places.get(path))?)
        },
    )
}
