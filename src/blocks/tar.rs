//! A tree as a tar stream whose every byte follows from the tree, and the index that announces it.

use std::borrow::Cow;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};
use tar::EntryType;

use super::record::{self, Record};
use super::{Member, Piece, damaged};
use crate::tree::{FIXED_TIME, Node, Tree, TreePath};

const UNIT: u64 = 512;

/// An empty zstd frame, by which `tar` tells the format, then a skippable one that holds our name.
const OPENING: &[u8; 25] =
    b"\x28\xb5\x2f\xfd\x20\x00\x01\x00\x00\x5a\x2a\x4d\x18\x09\x00\x00\x00ponypack";
const VERSION: u8 = 1;

/// What an archive holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Index<'a> {
    /// The one folder that everything is in, if there is one.
    pub top: Option<TreePath>,
    #[serde(deserialize_with = "super::listing::read")]
    pub tree: Cow<'a, Tree>,
}

impl Index<'_> {
    /// Either half of the opening will do, so that damage to the other is reported as such.
    pub fn opens(head: &[u8]) -> bool {
        let (frames, name) = OPENING.split_at(17);
        head.starts_with(frames) || head.get(frames.len()..OPENING.len()) == Some(name)
    }

    /// The start of a tar.zst, all of which other programs skip.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let index = record::wrap(&record::skippable(&record::deflate_json(self)?));
        Ok([&OPENING[..], &[VERSION], &index].concat())
    }

    pub fn read(stream: &mut dyn Read) -> io::Result<Self> {
        let mut opening = Vec::new();
        stream.take(OPENING.len() as u64 + 1).read_to_end(&mut opening)?;
        match opening.strip_prefix(OPENING) {
            Some([VERSION]) => {
                record::inflate_json(Record::read(stream)?.payload()?.get(8..).unwrap_or_default())
            }
            Some([other]) => Err(io::Error::other(format!(
                "its index has version {other}, and this ponypack reads version {VERSION}; upgrade ponypack"
            ))),
            _ => Err(damaged("its first bytes are wrong")),
        }
    }

    /// Every entry under its full name, each folder before what it holds.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let folder = |name: String| Entry { name, kind: Kind::Folder };
        let mut previous: Option<&TreePath> = None;
        let nodes = self.tree.nodes.iter().flat_map(move |(path, node)| {
            let before = previous.replace(path);
            let new_folders = path
                .ancestors()
                .filter(move |parent| before.is_none_or(|before| before.below(parent).is_none()));
            let name = self.full_name(path);
            let entry = match node {
                Node::Link { target } => Entry { name, kind: Kind::Link(target) },
                _ => match Member::of(path, node) {
                    Some(file) => Entry { name, kind: Kind::File(file) },
                    None => folder(name + "/"),
                },
            };
            new_folders.map(move |parent| folder(self.full_name(parent) + "/")).chain([entry])
        });
        self.top.iter().map(move |top| folder(format!("{top}/"))).chain(nodes)
    }

    fn full_name(&self, path: &str) -> String {
        self.top.as_ref().map_or(path.into(), |top| format!("{top}/{path}"))
    }

    /// The uncompressed tar.
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let zeros = |count: u64| Piece::Framing(vec![0; count as usize]);
        let entries = self.entries().flat_map(move |entry| {
            let content = match entry.kind {
                Kind::File(file) => Some([file.into(), zeros(file.size.wrapping_neg() % UNIT)]),
                _ => None,
            };
            [Piece::Framing(entry.header())].into_iter().chain(content.into_iter().flatten())
        });
        entries.chain([zeros(2 * UNIT)])
    }
}

pub struct Entry<'a> {
    pub name: String,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Folder,
    Link(&'a str),
    File(Member<'a>),
}

impl Entry<'_> {
    pub fn mode(&self) -> u32 {
        match self.kind {
            Kind::Link(_) => 0o777,
            Kind::File(Member { executable: false, .. }) => 0o644,
            _ => 0o755,
        }
    }

    /// Names are written as they are: the tar crate would tidy them, and so change link targets.
    fn header(&self) -> Vec<u8> {
        let (kind, size, target) = match self.kind {
            Kind::Folder => (EntryType::Directory, 0, ""),
            Kind::Link(target) => (EntryType::Symlink, 0, target),
            Kind::File(file) => (EntryType::Regular, file.size, ""),
        };
        let mut bytes = Vec::new();
        for (kind, text) in [(EntryType::GNULongLink, target), (EntryType::GNULongName, &self.name)]
        {
            if text.len() > NAME_FIELD {
                bytes.extend(
                    header(kind, 0o644, text.len() as u64 + 1, "././@LongLink", "").as_bytes(),
                );
                bytes.extend(text.as_bytes());
                bytes.resize((bytes.len() + 1).next_multiple_of(UNIT as usize), 0);
            }
        }
        bytes.extend(header(kind, self.mode(), size, &self.name, target).as_bytes());
        bytes
    }
}

const NAME_FIELD: usize = 100;

fn header(kind: EntryType, mode: u32, size: u64, name: &str, target: &str) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    let fields = header.as_old_mut();
    for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, target)] {
        let length = text.len().min(NAME_FIELD);
        field[..length].copy_from_slice(&text.as_bytes()[..length]);
    }
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(FIXED_TIME);
    header.set_cksum();
    header
}
