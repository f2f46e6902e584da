//! What an object file, library or program says about itself.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use object::read::archive::ArchiveFile;
use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, FileKind, elf};
use serde::{Deserialize, Serialize};

/// A C library's version, such as 2.17.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LibcVersion(pub u32, pub u32);

#[derive(Debug, Default)]
pub struct Binary {
    /// One machine number, or those of an archive's members.
    pub machines: BTreeSet<u32>,
    pub needed: Vec<String>,
    /// The folders of `RPATH` and `RUNPATH`.
    pub run_paths: Vec<String>,
    /// The newest glibc whose symbols it asks for.
    pub glibc: Option<LibcVersion>,
}

impl Binary {
    /// `None` for a file of another kind.
    pub fn parse(data: &[u8]) -> object::Result<Option<Self>> {
        match FileKind::parse(data) {
            Ok(FileKind::Elf32) => parse_elf::<elf::FileHeader32<Endianness>>(data).map(Some),
            Ok(FileKind::Elf64) => parse_elf::<elf::FileHeader64<Endianness>>(data).map(Some),
            _ if data.starts_with(&object::archive::MAGIC) => {
                let mut archive = Self::default();
                for member in ArchiveFile::parse(data)?.members() {
                    // Members are only two-byte aligned, and the parser wants more.
                    let member = member?.data(data)?.to_vec();
                    if !member.starts_with(&object::archive::MAGIC) {
                        archive.machines.extend(
                            Self::parse(&member)?.into_iter().flat_map(|member| member.machines),
                        );
                    }
                }
                Ok(Some(archive))
            }
            _ => Ok(None),
        }
    }
}

fn parse_elf<Header: FileHeader<Endian = Endianness>>(data: &[u8]) -> object::Result<Binary> {
    let header = Header::parse(data)?;
    let endian = header.endian()?;
    let mut binary =
        Binary { machines: [header.e_machine(endian).0.into()].into(), ..Binary::default() };
    let sections = header.sections(endian, data)?;
    if let Some((entries, link)) = sections.dynamic(endian, data)? {
        let strings = sections.strings(endian, data, link)?;
        for entry in entries {
            let text = || {
                entry.string(endian, strings).map(|text| String::from_utf8_lossy(text).into_owned())
            };
            match entry.d_tag(endian) {
                elf::DT_NEEDED => binary.needed.push(text()?),
                elf::DT_RPATH | elf::DT_RUNPATH => {
                    binary.run_paths.extend(text()?.split(':').map(str::to_owned))
                }
                _ => {}
            }
        }
    }
    if let Some((mut libraries, link)) = sections.gnu_verneed(endian, data)? {
        let strings = sections.strings(endian, data, link)?;
        while let Some((_, mut versions)) = libraries.next()? {
            while let Some(version) = versions.next()? {
                let name = String::from_utf8_lossy(version.name(endian, strings)?);
                binary.glibc = binary
                    .glibc
                    .max(name.strip_prefix("GLIBC_").and_then(|number| number.parse().ok()));
            }
        }
    }
    Ok(binary)
}

impl FromStr for LibcVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut numbers = text.trim().split('.').map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self(major, minor)),
            _ => Err(format!("`{text}` is not a version such as 2.17")),
        }
    }
}

impl fmt::Display for LibcVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

impl TryFrom<String> for LibcVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<LibcVersion> for String {
    fn from(version: LibcVersion) -> Self {
        version.to_string()
    }
}
