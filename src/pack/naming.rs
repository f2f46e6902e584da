//! What an archive and its top folder are called.

use super::{Format, PackError};
use crate::bundle::Inventory;
use crate::platform::Platform;
use crate::tree::TreePath;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    Own,
    /// As upstream's releases, whose Linux archives name a distribution such as `ubuntu24.04`.
    Ponyup { distribution: Option<String> },
}

pub struct Names {
    pub format: Format,
    pub archive: String,
    pub top: Option<TreePath>,
}

impl Naming {
    pub fn names(&self, inventory: &Inventory, format: Option<Format>) -> Result<Names, PackError> {
        let (host, version) =
            (Platform::named(&inventory.description.host)?, inventory.description.version_name());
        let Self::Ponyup { distribution } = self else {
            let (format, stem) =
                (format.unwrap_or(Format::TarZst), word(&format!("pony-{version}-{}", host.name))?);
            return Ok(Names {
                format,
                archive: format!("{stem}.{}", format.extension()),
                top: Some(stem),
            });
        };
        let unfit = |reason, help| PackError::NotForPonyup { reason, help };
        if !["bin/ponyc", "bin/ponyc.exe"].iter().any(|path| inventory.tree.file(path).is_some()) {
            return Err(unfit("the bundle has no compiler", "add one with `--ponyc`"));
        }
        let unknown = || unfit("it knows no such platform", "pack without `--ponyup`");
        let cpu = match host.cpu.as_str() {
            "x86_64" => "x86-64",
            "aarch64" => "arm64",
            _ => return Err(unknown()),
        };
        let (system, wanted) = match (host.os.as_str(), distribution) {
            // ponyup splits a platform at each hyphen.
            ("linux", Some(name)) if !name.is_empty() && !name.contains('-') => {
                (format!("unknown-linux-{name}"), Format::TarGz)
            }
            ("linux", _) => {
                return Err(unfit(
                    "its Linux archives name a distribution, without a hyphen",
                    "give one, as in `--ponyup ubuntu24.04`",
                ));
            }
            ("macos", _) => ("apple-darwin".into(), Format::TarGz),
            ("windows", _) => ("pc-windows-msvc".into(), Format::Zip),
            _ => return Err(unknown()),
        };
        if format.is_some_and(|format| format != wanted) {
            return Err(unfit(
                "it takes zip on Windows, and tar.gz elsewhere",
                "leave out `--format`",
            ));
        }
        // ponyup strips one folder from a tar, and none from a zip.
        let top = Some(word(&version)?).filter(|_| wanted != Format::Zip);
        Ok(Names {
            format: wanted,
            archive: word(&format!("ponyc-{cpu}-{system}.{}", wanted.extension()))?.to_string(),
            top,
        })
    }
}

/// A name that needs no quoting in a path, a URL or a checksum file.
fn word(name: &str) -> Result<TreePath, PackError> {
    if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-+".contains(letter)) {
        return Err(PackError::BadName { name: name.into() });
    }
    Ok(TreePath::new(name)?)
}
