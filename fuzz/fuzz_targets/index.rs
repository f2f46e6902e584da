//! The indexed tar.zst. Whatever its index claims, it gives the tree that its plain tar gives.

#![no_main]

use std::borrow::Cow;

use ponypack::blocks::tar::Index;
use ponypack::blocks::{Piece, record};
use ponypack::tree::{Node, TreePath};
use ponypack::unpack::Options;
use ponypack_fuzz::{Sketch, claimed_tree, spell, unpacked};

/// The top folder, a bit to flip, a false size, and the nodes.
type Input<'a> = ([u8; 2], Option<u16>, Option<u64>, Vec<Sketch<'a>>);

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let (top, flip, false_size, sketches) = input;
    let (tree, contents) = claimed_tree(&sketches);
    let mut index = Index { top: TreePath::new(&spell(&top)).ok(), tree: Cow::Owned(tree) };
    let plain = Vec::from_iter(index.pieces().flat_map(|piece| match piece {
        Piece::Framing(bytes) => bytes,
        Piece::Content { file, .. } => contents[&file.digest].to_vec(),
    }));
    let mut is_damaged = flip.is_some();
    if let (Some(claim), Some(Node::File { size, .. })) =
        (false_size, index.tree.to_mut().nodes.values_mut().next())
    {
        is_damaged |= std::mem::replace(size, claim) != claim;
    }
    let block = record::wrap(&zstd::bulk::compress(&plain, 1).unwrap());
    let mut archive = [index.to_bytes().unwrap(), block].concat();
    if let Some(bit) = flip {
        let at = usize::from(bit / 8) % archive.len();
        archive[at] ^= 1 << (bit % 8);
    }
    let options = Options::default();
    match unpacked(&archive, &options) {
        Some(tree) => assert_eq!((is_damaged, Some(tree)), (false, unpacked(&plain, &options))),
        None => assert!(
            is_damaged
                || index.tree.to_mut().settle().is_err()
                || unpacked(&plain, &options).is_none()
        ),
    }
});
