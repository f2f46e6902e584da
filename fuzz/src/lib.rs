//! What the fuzz targets share.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use ponypack::tree::{Access, Digest, Limits, Node, Tree, TreePath, TreeWriter};
use ponypack::unpack::{Options, unpack};

pub const LIMITS: Limits = Limits { entries: 64, bytes: 1 << 20 };

/// Lets `write` fill a folder. Nothing beside it may change, and a tree that it returns must be
/// what is on the disk, with no link that the kernel follows outside.
pub fn confined(write: impl FnOnce(&Path) -> Option<Tree>) -> Option<Tree> {
    let scratch = tempfile::tempdir().unwrap();
    let around = scratch.path().canonicalize().unwrap();
    let (out, sibling) = (around.join("out"), around.join("sibling"));
    fs::write(&sibling, "kept").unwrap();
    let tree = write(&out);
    assert_eq!(fs::read(&sibling).unwrap(), b"kept");
    assert!(
        around.read_dir().unwrap().all(|entry| [&out, &sibling].contains(&&entry.unwrap().path()))
    );
    let tree = tree?;
    assert_eq!(tree.differences(&Tree::scan(&out).unwrap()), []);
    for real in tree.nodes.keys().filter_map(|path| path.under(&out).canonicalize().ok()) {
        assert!(real.starts_with(&out), "{real:?}");
    }
    Some(tree)
}

pub fn unpacked(mut archive: &[u8], options: &Options) -> Option<Tree> {
    confined(|out| {
        let writer = TreeWriter::new(out, Access::Writable).unwrap().with_limits(LIMITS);
        unpack(&mut archive, options, &writer).ok()?;
        writer.finish().ok()
    })
}

/// A node's kind, its path, and its content or target.
pub type Sketch<'a> = (u8, [u8; 3], &'a [u8]);

/// A tree that nothing has checked, as an index or a cache entry may claim, with its contents.
pub fn claimed_tree<'a>(sketches: &[Sketch<'a>]) -> (Tree, HashMap<Digest, &'a [u8]>) {
    let (mut tree, mut contents) = (Tree::default(), HashMap::new());
    for &(kind, path, content) in sketches.iter().take(12) {
        let Ok(path) = TreePath::new(&spell(&path)) else { continue };
        let digest = Digest::of(content);
        let node = match kind % 4 {
            0 => Node::Dir,
            1 => Node::Link { target: spell(content) },
            _ => Node::File { size: content.len() as u64, executable: kind % 4 == 3, digest },
        };
        contents.insert(digest, content);
        tree.nodes.insert(path, node);
    }
    (tree, contents)
}

/// A path of a few names, so that paths meet each other often.
pub fn spell(choices: &[u8]) -> String {
    let long = "ä".repeat(49);
    let names = [".", "a", "b", "a-b", "..", "", "sibling", "a\\b", &long];
    Vec::from_iter(choices.iter().map(|&choice| names[usize::from(choice) % names.len()])).join("/")
}
