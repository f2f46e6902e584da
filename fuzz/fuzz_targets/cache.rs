//! Cache entries, blobs and deltas.

#![no_main]

use std::io::{self, Read};
use std::path::Path;

use ponypack::blocks::record;
use ponypack::cache::delta::{Base, Patch};
use ponypack::cache::{Blob, CacheError, Entry, LocalFiles, Remote, pull};
use ponypack::events::Reporter;
use ponypack::tree::Digest;
use ponypack_fuzz::{Sketch, claimed_tree, confined};

/// Its contents and its base, as choices among the tree's, and streams to use in place of true ones.
type BlobSketch<'a> = (Vec<u8>, Option<u8>, Option<[&'a [u8]; 4]>);
type Edit<'a> = (u16, u8, &'a [u8]);
type Input<'a> = (bool, Vec<Sketch<'a>>, Vec<BlobSketch<'a>>, Vec<Edit<'a>>, &'a [u8]);

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let (is_entry, nodes, blobs, edits, old) = input;
    if is_entry {
        pull_gives_the_signed_tree_or_fails(&nodes, &blobs)
    } else {
        a_delta_comes_back(old, &edits)
    }
});

fn a_delta_comes_back(old: &[u8], edits: &[Edit<'_>]) {
    let mut new = old.to_vec();
    for &(at, removed, inserted) in edits {
        let at = usize::from(at) % (new.len() + 1);
        new.splice(at..new.len().min(at + usize::from(removed)), inserted.iter().copied());
    }
    let mut block = vec![0; new.len()];
    let read = |buffer: &mut [u8], offset| (&old[offset as usize..]).read_exact(buffer);
    Base::new(old.to_vec()).diff(&new).apply(&mut block, read).unwrap();
    assert_eq!(block, new);
}

fn pull_gives_the_signed_tree_or_fails(nodes: &[Sketch<'_>], sketches: &[BlobSketch<'_>]) {
    let (tree, contents) = claimed_tree(nodes);
    let mut digests = Vec::from_iter(contents.keys().copied().chain([Digest::of(b"absent")]));
    digests.sort();
    let choose = |choice: &u8| digests[usize::from(*choice) % digests.len()];
    let content = |digest: &Digest| contents.get(digest).copied().unwrap_or_default();
    let (mut served, mut blobs) = (Served(Vec::new()), Vec::new());
    for (number, (choices, base, forged)) in (0..4).zip(sketches) {
        let (contents, base) =
            (Vec::from_iter(choices.iter().map(choose)), base.as_ref().map(choose));
        let block = Vec::from_iter(contents.iter().flat_map(content).copied());
        let streams = match (forged, &base) {
            (Some(forged), _) => forged.map(<[u8]>::to_vec).into(),
            (None, None) => vec![block],
            (None, Some(base)) => {
                let Patch { copies, literals, gaps, addends } =
                    Base::new(content(base).into()).diff(&block);
                vec![copies, literals, gaps, addends]
            }
        };
        let frames = streams.iter().flat_map(|stream| zstd::bulk::compress(stream, 1).unwrap());
        served.0.push(record::wrap(&Vec::from_iter(frames)));
        blobs.push(Blob { sha256: Digest([number; 32]), size: 1, contents, base });
    }
    let entry = Entry { key: tree.digest(), record: ().into(), tree, blobs, upgrades: Vec::new() };
    let entry: Entry = record::inflate_json(&record::deflate_json(&entry).unwrap()).unwrap();
    confined(|out| {
        let task = Reporter::default().task("pulling", "entry");
        pull(&served, &entry, &LocalFiles::default(), out, &task).ok().map(|_| entry.tree.clone())
    });
}

struct Served(Vec<Vec<u8>>);

impl Remote for Served {
    fn open_blob(&self, sha256: &Digest) -> Result<Box<dyn Read + '_>, CacheError> {
        Ok(Box::new(io::Cursor::new(&self.0[usize::from(sha256.0[0])])))
    }

    fn entry(&self, _: &str) -> Result<Option<Vec<u8>>, CacheError> {
        unreachable!("a pull reads blobs only")
    }

    fn has_blob(&self, _: &Blob) -> Result<bool, CacheError> {
        unreachable!("a pull reads blobs only")
    }

    fn put_blob(&self, _: &Blob, _: &Path) -> Result<(), CacheError> {
        unreachable!("a pull writes nothing")
    }

    fn put_entry(&self, _: &str, _: &[u8], _: &Entry) -> Result<(), CacheError> {
        unreachable!("a pull writes nothing")
    }
}
