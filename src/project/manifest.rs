//! `ponypack.toml`. The embedded recipe files have the same form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use url::Url;

use super::Text;
use super::recipe::{Recipe, Source};
use crate::sandbox::Isolation;
use crate::tree::Digest;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    pub format: Option<Spanned<u32>>,
    pub bundle: BundleSettings,
    pub llvm: LlvmSettings,
    pub ponyc: PonycSettings,
    pub mirrors: MirrorSettings,
    pub cache: CacheSettings,
    /// Variables for templates.
    pub vars: toml::Table,
    pub source: BTreeMap<Text, Source>,
    pub recipe: BTreeMap<Text, Recipe>,
}

/// Each setting that is left out comes from the embedded manifest.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BundleSettings {
    pub llvm: Option<Spanned<u32>>,
    pub glibc: Option<Text>,
    pub host: Option<Text>,
    pub targets: Vec<Text>,
    pub components: Option<Vec<Component>>,
    /// The user's own recipes or sources, laid over the bundle.
    pub extras: Vec<Text>,
    /// The least isolation that builds may have had.
    pub isolation: Option<Isolation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Clang,
    #[serde(rename = "clang++")]
    ClangCxx,
    LlvmTools,
    /// libponyc and libponyc-standalone, which programs that embed the compiler link.
    PonycLibraries,
    Sysroot,
}

/// The manifest's `[llvm]` table. Recipes supply whatever is left empty.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all(deserialize = "kebab-case"))]
pub struct LlvmSettings {
    /// Whether to build from source even without `--from-source`.
    pub from_source: bool,
    /// The source or recipe that holds the source tree.
    pub source: String,
    /// What that source must call itself.
    pub version: Option<String>,
    pub backends: Vec<String>,
    pub cmake_options: Vec<Text>,
    /// Ninja targets that must succeed.
    pub check: Vec<Text>,
    /// Folders of the source whose lit tests must pass.
    pub lit: Vec<Text>,
    /// LLVM's distribution components, in place of what ponyc and the bundle use.
    pub parts: Vec<String>,
}

/// The manifest's `[ponyc]`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PonycSettings {
    /// As `--ponyc`; a path is relative to the manifest.
    pub from: Option<String>,
    pub sha256: Option<Digest>,
    pub sysroot: SysrootUse,
    pub cpu: Option<String>,
    /// Each cross target's libponyrt: the library, its folder, or whatever `from` may name.
    pub runtimes: BTreeMap<String, String>,
    /// A stand-in for GitHub's list of releases.
    pub releases: Option<Url>,
}

/// When `bin/ponyc` links against the bundle's own sysroot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SysrootUse {
    /// Where the host lacks part of its libc-dev or gcc libraries.
    #[default]
    Auto,
    Bundled,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MirrorSettings {
    /// Folders or URLs that serve any input under its hash.
    pub files: Vec<Text>,
    /// What conda channel names are resolved against.
    pub conda: Option<Text>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CacheSettings {
    pub urls: Vec<Text>,
    pub trusted_keys: Vec<Text>,
}
