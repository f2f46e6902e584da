//! `ponypack.toml`. The embedded recipe files have the same form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::Text;
use super::recipe::{Recipe, Source};
use crate::sandbox::Isolation;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    pub format: Option<Spanned<u32>>,
    pub bundle: BundleSettings,
    pub llvm: crate::from_source::LlvmSettings,
    pub ponyc: crate::ponyc::Settings,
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
