//! Sources and recipes as written. Every `Text` is a template; scripts are not.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Text;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Source {
    pub conda: Vec<Text>,
    pub channel: Option<Text>,
    pub subdir: Option<Text>,
    /// Whether `conda` also brings what its packages depend on.
    pub dependencies: Option<bool>,
    /// Whether a channel may lack the packages. The lock then records that, and the source is empty.
    pub optional: bool,
    pub debian: Vec<Text>,
    pub debian_arch: Option<Text>,
    pub debian_source: Option<Text>,
    pub url: Option<Text>,
    pub path: Option<Text>,
    /// A repository, with one of `commit`, `branch` and `tag`.
    pub git: Option<Text>,
    pub commit: Option<Text>,
    pub branch: Option<Text>,
    pub tag: Option<Text>,
    pub sha256: Option<Text>,
    /// The content hash of what is selected, whichever origin serves it.
    pub tree: Option<Text>,
    /// Keeps a download whole, under this name.
    pub file: Option<Text>,
    pub strip: usize,
    pub select: Vec<Text>,
    pub exclude: Vec<Text>,
    pub reroot_links: bool,
    pub version: Option<Text>,
    pub license: Option<Text>,
}

/// A `script` to run in the sandbox, or else an assembly of other entries' files.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    /// Variables to change, for this recipe and all that it uses.
    pub with: BTreeMap<String, Text>,
    pub refuse: Vec<Refusal>,
    pub script: Option<String>,
    pub tools: Vec<Text>,
    pub inputs: BTreeMap<Text, Text>,
    pub env: BTreeMap<Text, Text>,
    pub long: Option<Long>,
    pub copy: Vec<Copy>,
    /// Files made from a template.
    pub write: BTreeMap<Text, Text>,
    /// Files taken as they are from beside the recipe.
    pub files: BTreeMap<Text, Text>,
    pub link: BTreeMap<Text, Text>,
    /// Diffs to apply, in order, to what was assembled.
    pub patches: Vec<Text>,
}

/// Marks a script that can start again in the folder that it was stopped in, and says what it needs.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Long {
    pub job_memory_mb: u64,
    pub disk_mb: u64,
    /// Whether it gets `$cache`, a folder shared by all scripts with the same tools.
    pub object_cache: bool,
    /// Whether it gets `$workers`, and the network, when the user names workers.
    pub workers: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Copy {
    pub from: Text,
    pub path: Option<Text>,
    pub to: Option<Text>,
    #[serde(default)]
    pub select: Vec<Text>,
    #[serde(default)]
    pub exclude: Vec<Text>,
    /// Whether it may find nothing.
    #[serde(default)]
    pub optional: bool,
    /// An expression; the copy is made if it is true.
    pub when: Option<Text>,
    /// An expression; the copy is made once for each `item` of it.
    pub each: Option<Text>,
    #[serde(default)]
    pub with: BTreeMap<String, Text>,
}

/// A case in which a recipe cannot be made, told in its author's words.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    /// An expression.
    pub when: Text,
    pub message: Text,
    pub help: Text,
}
