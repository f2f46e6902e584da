//! Reads the tree of an index, which arrives before anything has vouched for it.
//!
//! serde holds a tagged enum's fields in memory until it has seen them all, so a kilobyte of
//! compressed arrays inside one `Node` would cost gigabytes. A struct is read as it comes.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::tree::{Digest, Node, Tree, TreePath};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    r#type: Box<str>,
    size: Option<u64>,
    executable: Option<bool>,
    digest: Option<Digest>,
    target: Option<String>,
}

impl Fields {
    fn into_node(self) -> Option<Node> {
        Some(match &*self.r#type {
            "file" => {
                Node::File { size: self.size?, executable: self.executable?, digest: self.digest? }
            }
            "link" => Node::Link { target: self.target? },
            "dir" => Node::Dir,
            _ => return None,
        })
    }
}

struct Listed(Node);

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let node = Fields::deserialize(source)?.into_node();
        node.map(Self).ok_or_else(|| D::Error::custom("an entry is not a file, link or folder"))
    }
}

pub(super) fn read<'de, 'a, D: Deserializer<'de>>(source: D) -> Result<Cow<'a, Tree>, D::Error> {
    let listed = BTreeMap::<TreePath, Listed>::deserialize(source)?;
    let nodes = listed.into_iter().map(|(path, Listed(node))| (path, node));
    Ok(Cow::Owned(Tree { nodes: nodes.collect() }))
}
