//! The LLVM that a ponyc checkout pins, read without its submodule.

use std::path::Path;

use semver::Version;

use super::{CATALOGUE, PonycError};
use crate::from_source;

#[derive(Debug, PartialEq, Eq)]
pub struct Vendored {
    pub version: Version,
    /// The file names in `lib/llvm/patches`, in order.
    pub patches: Vec<String>,
}

impl Vendored {
    pub fn read(checkout: &Path) -> Result<Self, PonycError> {
        let commit = from_source::named_commit(checkout)?.to_string();
        let version = CATALOGUE.llvm_commits.get(&commit).cloned().or_else(|| announced(checkout));
        let version = version.ok_or_else(|| PonycError::UnknownLlvm { commit })?;
        let patches = from_source::patches(checkout)?.into_iter().map(|patch| patch.name).collect();
        Ok(Self { version, patches })
    }

    /// One line on how a prebuilt LLVM of `version` departs from this one; `None` if it does not.
    pub fn differences(&self, version: &str) -> Option<String> {
        let patches =
            Vec::from_iter(self.patches.iter().map(|name| name.trim_end_matches(".diff")));
        let release = (version != self.version.to_string())
            .then(|| format!("is not the vendored {}", self.version));
        let patches = (!patches.is_empty())
            .then(|| format!("lacks ponyc's patches ({})", patches.join(", ")));
        let differences = Vec::from_iter(release.into_iter().chain(patches));
        (!differences.is_empty())
            .then(|| format!("the prebuilt LLVM {version} {}", differences.join(" and ")))
    }
}

/// For a commit newer than the catalogue: the version of the latest update in the changelog.
fn announced(checkout: &Path) -> Option<Version> {
    let changelog = fs_err::read_to_string(checkout.join("CHANGELOG.md")).ok()?;
    let version = |line: &str| {
        Version::parse(
            line.split_once("LLVM ")?.1.trim_start_matches("to ").split([' ', ',']).next()?,
        )
        .ok()
    };
    let newest = changelog.lines().find_map(version)?;
    // A known version belongs to another commit, so the changelog has not caught up.
    CATALOGUE.llvm_commits.values().all(|known| *known < newest).then_some(newest)
}
