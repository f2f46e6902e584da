//! What is known of ponyc's releases. The data is in `recipes/ponyc/compilers.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use semver::Version;
use serde::Deserialize;
use url::Url;

use super::Libc;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Catalogue {
    pub oldest: Version,
    pub license: String,
    pub releases: Url,
    pub linked_in: Vec<String>,
    pub llvm_commits: BTreeMap<String, Version>,
    /// From an archive's word for a CPU to the platform table's.
    pub cpus: BTreeMap<String, String>,
    pub system: Vec<System>,
}

/// What one kind of release archive runs on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct System {
    /// A glob for the end of its name.
    pub name: String,
    pub os: String,
    pub libc: Option<Libc>,
}

pub static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    toml::from_str(include_str!("../../recipes/ponyc/compilers.toml"))
        .expect("the catalogue is tested")
});
