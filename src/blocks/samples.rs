//! Trees for the tests of archives and caches.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::tree::{Access, Tree, TreePath, TreeWriter};

/// Bytes that do not compress, and are the same for the same seed.
pub fn noise(seed: &str, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

pub struct Sample {
    pub tree: Tree,
    pub root: PathBuf,
    _folder: TempDir,
}

impl Sample {
    /// `files`, which are executable if in `bin/`, and one of each awkward thing.
    pub fn new(files: &[(&str, &[u8])]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().join("tree");
        let writer = TreeWriter::new(&root, Access::Writable).unwrap();
        let long = format!("share/{}/O'Brien ä 测试", "long".repeat(30));
        let awkward: [(&str, &[u8]); 4] =
            [("a-b", b"same"), ("a/b", b"same"), ("nothing", b""), (&long, b"far")];
        for (path, content) in files.iter().chain(&awkward) {
            writer.bytes(&TreePath::new(path).unwrap(), path.starts_with("bin/"), content).unwrap();
        }
        writer.link(&TreePath::new("near").unwrap(), "./a//b").unwrap();
        writer.link(&TreePath::new("far").unwrap(), &long).unwrap();
        writer.folder(&TreePath::new("share/empty").unwrap()).unwrap();
        Self { tree: writer.finish().unwrap(), root, _folder: folder }
    }
}
