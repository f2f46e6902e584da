//! The table of platforms: what ponyc expects where. Its rows are in `recipes/platforms.toml`.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::path::Path;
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Elf,
    MachO,
    Coff,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all(deserialize = "kebab-case"))]
pub struct Platform {
    pub name: String,
    /// LLVM's normal form of the triple.
    pub triple: String,
    /// This and `os` are spelled as in `std::env::consts`.
    pub cpu: String,
    pub os: String,
    pub format: Format,
    /// How the names of programs end.
    #[serde(default)]
    pub exe: String,
    /// ponyc's `PONY_ARCH` in official builds.
    pub pony_arch: String,
    /// The machine number in the headers of its object files.
    pub machine: u32,
    pub linker: String,
    /// The linker's word for the machine.
    pub emulation: String,
    #[serde(default)]
    pub interpreter: String,
    /// The libraries that every system of this kind has. A last `*` stands for any text.
    #[serde(default)]
    pub system_libraries: Vec<String>,
    /// What ponyc looks for in its runtime folder.
    #[serde(default)]
    pub runtime_files: Vec<String>,
    /// Why the profiling runtime cannot be built.
    pub no_runtime: Option<String>,
    /// What ponyc's link line needs from a sysroot. Empty where it links against the system's SDK.
    #[serde(default)]
    pub sysroot_files: Vec<String>,
    /// The recipe of a stand-in for that SDK, good enough to link the probe.
    pub sdk: Option<String>,
    /// Where its clang, lld and LLVM tools come from. Without it, a bundle is a runtime kit.
    pub tools: Option<String>,
    /// A program that runs its programs on another kind of machine.
    pub emulator: Option<String>,
    /// What points clang at a sysroot or an SDK.
    #[serde(default, skip_serializing)]
    pub probe_flags: Vec<String>,
    /// ponyc's link lines, by kind of linkage.
    #[serde(default, skip_serializing)]
    pub links: BTreeMap<String, String>,
    /// Facts that only recipes read.
    #[serde(default)]
    pub vars: toml::Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table<Row> {
    /// Other words for the parts of a name. A word that maps to nothing is dropped.
    spellings: BTreeMap<String, String>,
    family: BTreeMap<String, toml::Table>,
    platform: Vec<Row>,
}

static TABLE: LazyLock<Table<Platform>> = LazyLock::new(|| {
    const TESTED: &str = "the platform table is tested";
    let Table { spellings, family, platform } =
        toml::from_str::<Table<toml::Table>>(include_str!("../recipes/platforms.toml"))
            .expect(TESTED);
    let complete = |mut row: toml::Table| {
        while let Some(like) = row.remove("like") {
            inherit(&mut row, &family[like.as_str().expect(TESTED)]);
        }
        row.try_into().expect(TESTED)
    };
    Table { platform: platform.into_iter().map(complete).collect(), spellings, family }
});

/// Adds what `row` leaves out. Lists are joined.
fn inherit(row: &mut toml::Table, family: &toml::Table) {
    use toml::Value::{Array, Table};
    for (key, inherited) in family {
        match (row.get_mut(key), inherited) {
            (Some(Table(own)), Table(inherited)) => inherit(own, inherited),
            (Some(Array(own)), Array(inherited)) => own.extend_from_slice(inherited),
            (Some(_), _) => {}
            (None, _) => drop(row.insert(key.clone(), inherited.clone())),
        }
    }
}

impl Platform {
    pub fn all() -> &'static [Self] {
        &TABLE.platform
    }

    /// Finds a platform by its name or by a common spelling of its triple.
    pub fn named(name: &str) -> Result<&'static Self, UnknownPlatform> {
        let lower = name.trim().to_lowercase().replace("x86-64", "x86_64");
        let words = lower.split('-').enumerate().map(|(place, word)| {
            // A system may be followed by its version, as in `freebsd14.2`.
            let is_system = place > 0 && !word.ends_with("64");
            let is_version = |letter: char| is_system && (letter.is_ascii_digit() || letter == '.');
            let word = word.trim_end_matches(is_version);
            TABLE.spellings.get(word).map_or(word, String::as_str)
        });
        let plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        Self::all().iter().find(|platform| platform.name == plain).ok_or_else(|| {
            let names = Self::all().iter().map(|platform| platform.name.as_str());
            // Part of a name, such as `arm64`, is no misspelling of any one of them.
            let fits =
                |name: &&str| plain.split('-').all(|word| name.split('-').any(|own| own == word));
            let help = match Vec::from_iter(names.clone().filter(fits)) {
                fitting if fitting.is_empty() => crate::project::suggestion(&plain, names),
                fitting => format!("give the whole name: `{}`", fitting.join("`, `")),
            };
            UnknownPlatform { name: name.into(), help }
        })
    }

    /// Whether bundles hold its C library, which is what a cross target needs.
    pub fn has_sysroot(&self) -> bool {
        !self.sysroot_files.is_empty()
    }

    pub fn uses_musl(&self) -> bool {
        self.triple.ends_with("musl")
    }

    /// Whether there is a C library to build `bin/ponyc` against. If not, that is ponyc itself.
    pub fn has_launcher(&self) -> bool {
        self.has_sysroot() || self.sdk.is_some()
    }

    pub fn runs_here(&self) -> bool {
        self.cpu == ARCH && self.os == OS
    }

    pub fn has_library(&self, library: &str) -> bool {
        let covers = |known: &String| {
            known == library
                || known.strip_suffix('*').is_some_and(|start| library.starts_with(start))
        };
        self.system_libraries.iter().any(covers)
    }

    /// The host of a bundle for this machine: as `current`, but with the machine's own C library.
    pub fn native() -> Result<&'static Self, UnknownPlatform> {
        let has_loader = |row: &&Self| row.runs_here() && Path::new(&row.interpreter).exists();
        Self::all().iter().find(has_loader).map_or_else(Self::current, Ok)
    }

    /// The platform that builds run as. On Linux that is glibc, which the sandbox brings.
    pub fn current() -> Result<&'static Self, UnknownPlatform> {
        Self::all()
            .iter()
            .find(|platform| platform.runs_here())
            .map_or_else(|| Self::named(&format!("{ARCH}-{OS}")), Ok)
    }
}

/// The first character of `path` for which ponyc silently leaves it out of its link paths.
pub fn dropped_character(path: &std::path::Path) -> Option<char> {
    let dropped = |character: &char| {
        "\t\r\n\"'`;$|&<>%*?[]{}".contains(*character)
            || (std::env::consts::OS != "windows" && "()".contains(*character))
    };
    path.to_string_lossy().chars().find(dropped)
}
