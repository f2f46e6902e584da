//! The table of platforms: what ponyc expects where. Its rows are in `recipes/platforms.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use miette::Diagnostic;
use serde::{Deserialize, Serialize};
use thiserror::Error;

#[derive(Debug, Error, Diagnostic)]
#[error("`{name}` is not a platform that ponypack knows")]
pub struct UnknownPlatform {
    pub name: String,
    #[help]
    pub help: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all(deserialize = "kebab-case"))]
pub struct Platform {
    pub name: String,
    /// LLVM's normal form of the triple.
    pub triple: String,
    pub cpu: String,
    pub os: String,
    /// ponyc's `PONY_ARCH` in official builds.
    pub pony_arch: String,
    /// The machine number in the headers of its object files.
    pub machine: u32,
    pub emulation: String,
    pub interpreter: String,
    /// The libraries that every system of this kind has.
    pub system_libraries: Vec<String>,
    /// What ponyc looks for in its runtime folder.
    pub runtime_files: Vec<String>,
    /// What ponyc's link line needs from a sysroot.
    pub sysroot_files: Vec<String>,
    /// Facts that only recipes read.
    #[serde(default)]
    pub vars: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    /// Other words for the parts of a name. A word that maps to nothing is dropped.
    spellings: BTreeMap<String, String>,
    platform: Vec<Platform>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../recipes/platforms.toml")).expect("the platform table is tested")
});

impl Platform {
    pub fn all() -> &'static [Self] {
        &TABLE.platform
    }

    /// Finds a platform by its name or by a common spelling of its triple.
    pub fn named(name: &str) -> Result<&'static Self, UnknownPlatform> {
        let lower = name.trim().to_lowercase().replace("x86-64", "x86_64");
        let words =
            lower.split('-').map(|word| TABLE.spellings.get(word).map_or(word, String::as_str));
        let plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        Self::all().iter().find(|platform| platform.name == plain).ok_or_else(|| UnknownPlatform {
            name: name.into(),
            help: crate::project::suggestion(
                &plain,
                Self::all().iter().map(|platform| platform.name.as_str()),
            ),
        })
    }

    /// The platform of this machine.
    pub fn current() -> Result<&'static Self, UnknownPlatform> {
        use std::env::consts::{ARCH, OS};
        Self::all()
            .iter()
            .find(|platform| platform.cpu == ARCH && platform.os == OS)
            .map_or_else(|| Self::named(&format!("{ARCH}-{OS}")), Ok)
    }
}
