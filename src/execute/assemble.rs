//! Composes an entry from other entries' files. It runs no program, so it works for any platform.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{BuildError, Executor};
use crate::plan::{Assembly, Part, Step};
use crate::tree::{Node, Resolved, Selection, Tree, TreePath, TreeWriter};

impl Executor<'_> {
    pub(super) fn assemble(
        &self,
        step: &Step,
        assembly: &Assembly,
        writer: TreeWriter,
    ) -> Result<Tree, BuildError> {
        let mut copies: BTreeMap<TreePath, (Node, PathBuf)> = BTreeMap::new();
        for part in &assembly.parts {
            let entry = self.entry(&part.from)?;
            let (tree, folder) = (entry.tree()?, entry.path());
            let chosen = choose(part, tree)?;
            if let Some(wanted) = first_absent(part, &chosen).filter(|_| !part.optional) {
                return Err(BuildError::NothingToCopy {
                    name: step.name.clone(),
                    from: part.from.name.clone(),
                    wanted,
                });
            }
            for (rest, source) in chosen {
                let to = if part.to.is_empty() && rest.is_empty() {
                    source.file_name()
                } else {
                    &format!("./{}/{rest}", part.to)
                };
                copies.insert(
                    TreePath::new(to)?,
                    (tree.nodes[source].clone(), source.under(&folder)),
                );
            }
        }
        copies.retain(|path, _| {
            !assembly.files.contains_key(path) && !assembly.links.contains_key(path)
        });
        for (path, (node, source)) in &copies {
            writer.share(path, node, source)?;
        }
        for (path, content) in &assembly.files {
            writer.bytes(path, content.starts_with("#!"), content.as_bytes())?;
        }
        for (path, target) in &assembly.links {
            writer.link(path, target)?;
        }
        crate::patch::apply(&assembly.patches, &writer)?;
        Ok(writer.finish()?)
    }
}

/// The nodes that a part takes, by their path below `part.path`: empty if that names a file.
fn choose<'a>(part: &Part, tree: &'a Tree) -> Result<BTreeMap<&'a str, &'a TreePath>, BuildError> {
    if let Some((file, _)) = tree.file(&part.path) {
        return Ok([("", file)].into());
    }
    let Resolved::Inside(folder) = tree.resolve(&part.path) else { return Ok(BTreeMap::new()) };
    let selection = Selection::new(&part.select, &part.exclude)?;
    Ok(tree
        .nodes
        .keys()
        .filter_map(|path| {
            Some((path.below(&folder).filter(|rest| selection.matches(rest))?, path))
        })
        .collect())
}

/// A path that the part names outright but did not find. A glob may match nothing, if others match.
fn first_absent(part: &Part, chosen: &BTreeMap<&str, &TreePath>) -> Option<String> {
    let mut literals = part
        .select
        .iter()
        .map(|name| name.trim_end_matches('/'))
        .filter(|name| !name.contains(['*', '?', '[', '{']));
    let is_found = |name: &&str| {
        chosen.keys().any(|path| {
            path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    };
    let absent = literals
        .find(|name| !is_found(name))
        .or(chosen.is_empty().then(|| part.select.first().map_or("", String::as_str)))?;
    Some(format!("{}/{absent}", part.path).trim_matches('/').into())
}
