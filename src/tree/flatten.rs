//! A tree as it stands on a system without links or modes: each link is a copy of its target.
//!
//! The recorded tree keeps its links, so a source or bundle has the same hash on every system.

use super::{Node, Resolved, Tree, TreePath};

impl Tree {
    /// Each file that stands in for a link, or for part of a linked folder, with its original.
    /// A link within a linked folder counts only if it leads to a file, so no loop is followed.
    pub(super) fn stand_ins(&self) -> impl Iterator<Item = (TreePath, &TreePath)> {
        let links = self.nodes.iter().filter(|(_, node)| matches!(node, Node::Link { .. }));
        links.flat_map(move |(link, _)| {
            let mut files = Vec::from_iter(self.file(link).map(|(file, _)| (link.clone(), file)));
            if let Resolved::Inside(folder) = self.resolve(link)
                && self.is_folder(&folder)
            {
                files.extend(self.nodes.keys().filter_map(|path| {
                    let copy = TreePath::new(&format!("{link}/{}", path.below(&folder)?)).ok()?;
                    Some((copy, self.file(path)?.0))
                }));
            }
            files
        })
    }

    pub(super) fn flattened(&self) -> Self {
        let own = self.nodes.keys().map(|path| (path.clone(), path));
        let nodes =
            own.chain(self.stand_ins()).filter_map(|(path, original)| match self.nodes[original] {
                Node::File { size, digest, .. } => {
                    Some((path, Node::File { size, digest, executable: false }))
                }
                Node::Dir => Some((path, Node::Dir)),
                Node::Link { .. } => None,
            });
        Self { nodes: nodes.collect() }
    }
}

#[cfg(test)]
mod tests {
    use crate::tree::{Access, Limits, Tree, TreeError, TreePath, TreeWriter};

    fn writer(root: &std::path::Path) -> TreeWriter {
        let path = |text| TreePath::new(text).unwrap();
        let writer = TreeWriter::new(root, Access::Writable).unwrap();
        for (link, target) in [
            ("a-tool", "real/tool"),
            ("alias", "real"),
            ("real/self", "."),
            ("real/again", "tool"),
            ("gone", "absent"),
        ] {
            writer.link(&path(link), target).unwrap();
        }
        writer.bytes(&path("real/tool"), true, b"tool").unwrap();
        writer
    }

    #[test]
    fn links_become_copies_and_the_hash_stays() {
        let folder = tempfile::tempdir().unwrap();
        let writer = writer(folder.path());
        let recorded = writer.tree().unwrap();
        writer.write_stand_ins(&recorded).unwrap();

        let found = Tree::scan(folder.path()).unwrap();
        let names = Vec::from_iter(found.files().map(|(path, _)| path.to_string()));
        let copies = [
            "a-tool",
            "alias/again",
            "alias/tool",
            "real/again",
            "real/self/again",
            "real/self/tool",
        ];
        assert_eq!(names, [&copies[..], &["real/tool"]].concat());
        assert_eq!(recorded.flattened(), found.flattened());
        assert_eq!(writer.tree().unwrap().digest(), recorded.digest());
    }

    #[test]
    fn linked_folders_cannot_multiply_past_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let writer = writer(folder.path()).with_limits(Limits { entries: 5, bytes: 100 });
        let outcome = writer.write_stand_ins(&writer.tree().unwrap());
        assert!(matches!(outcome, Err(TreeError::TooLarge { limit: 5, .. })), "{outcome:?}");
    }
}
