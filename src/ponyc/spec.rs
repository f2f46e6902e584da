//! What `--ponyc` and the manifest may say.

use std::fmt;
use std::path::{Path, PathBuf};

use semver::{Version, VersionReq};
use url::Url;

use super::{PonycError, checkout_of};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Spec {
    /// The newest official release that meets the requirement.
    Release(VersionReq),
    /// A built checkout, an installed tree or an archive.
    Path(PathBuf),
    Url(Url),
}

impl Spec {
    /// A version wins over a file of the same name, so the meaning never depends on the folder.
    /// Relative paths start from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, PonycError> {
        let text = text.trim();
        let bare = text
            .strip_prefix(['v', 'V'])
            .filter(|rest| rest.starts_with(char::is_numeric))
            .unwrap_or(text);
        let requirement = match text {
            "" => return Err(PonycError::BadSpec { text: text.into() }),
            "latest" => Ok(VersionReq::STAR),
            // Cargo would read a bare version as "this or any compatible one".
            _ if Version::parse(bare).is_ok() => VersionReq::parse(&format!("={bare}")),
            _ => VersionReq::parse(bare),
        };
        if let Ok(requirement) = requirement {
            return Ok(Self::Release(requirement));
        }
        let path = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(Self::Url(url)),
            Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
            _ => base.join(crate::os::expand_home(Path::new(text))?),
        };
        match crate::os::real_path(&path) {
            Ok(path) => Ok(Self::Path(tree_of_program(&path).unwrap_or(&path).into())),
            Err(_) => Err(PonycError::BadSpec { text: text.into() }),
        }
    }
}

/// The program itself stands for the installed tree or the build that it is in.
fn tree_of_program(path: &Path) -> Option<&Path> {
    let is_program = path.is_file() && (path.ends_with("ponyc") || path.ends_with("ponyc.exe"));
    let folder = path.parent().filter(|_| is_program)?;
    if folder.ends_with("bin") { folder.parent() } else { checkout_of(folder).and(Some(folder)) }
}

impl fmt::Display for Spec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(requirement) if *requirement == VersionReq::STAR => {
                formatter.write_str("latest")
            }
            Self::Release(requirement) => requirement.fmt(formatter),
            Self::Path(path) => path.display().fmt(formatter),
            Self::Url(url) => crate::net::redacted(url).fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(text: &str, version: &str) -> bool {
        match Spec::parse(text, Path::new(".")).unwrap() {
            Spec::Release(requirement) => requirement.matches(&version.parse().unwrap()),
            other => panic!("{text} gave {other:?}"),
        }
    }

    #[test]
    fn a_full_version_is_exact_and_the_rest_are_ranges() {
        assert!(admits("0.69.0", "0.69.0") && !admits("0.69.0", "0.69.1"));
        assert!(admits("v0.69.0", "0.69.0") && admits("V0.69", "0.69.1"));
        assert!(admits("0.69", "0.69.1") && !admits("0.69", "0.70.0"));
        assert!(admits(">=0.64, <0.67", "0.66.0") && admits("latest", "1.2.3"));
    }

    #[test]
    fn a_folder_named_like_a_version_needs_a_path() {
        let base = tempfile::tempdir().unwrap();
        std::fs::create_dir(base.path().join("0.69.1")).unwrap();
        assert!(matches!(Spec::parse("0.69.1", base.path()), Ok(Spec::Release(_))));
        assert!(matches!(Spec::parse("./0.69.1", base.path()), Ok(Spec::Path(_))));
        for nonsense in ["", "newest", "./absent", "ftp://example.org/ponyc.tar.gz"] {
            assert!(matches!(Spec::parse(nonsense, base.path()), Err(PonycError::BadSpec { .. })));
        }
    }
}
