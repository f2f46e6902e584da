//! What an object file, library or program says about itself.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use object::read::archive::ArchiveFile;
use object::read::coff::{CoffBigFile, CoffFile, CoffHeader};
use object::read::elf::{Dyn, FileHeader};
use object::read::macho::{LoadCommandVariant, MachHeader};
use object::read::pe::{PeFile32, PeFile64};
use object::{Endianness, FileKind, elf, macho};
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
    fn of_machine(machine: impl Into<u32>) -> Self {
        Self { machines: [machine.into()].into(), ..Self::default() }
    }

    /// `None` for a file of another kind.
    pub fn parse(data: &[u8]) -> object::Result<Option<Self>> {
        match FileKind::parse(data) {
            Ok(FileKind::Elf32) => parse_elf::<elf::FileHeader32<Endianness>>(data).map(Some),
            Ok(FileKind::Elf64) => parse_elf::<elf::FileHeader64<Endianness>>(data).map(Some),
            Ok(FileKind::MachO64) => parse_mach_o(data).map(Some),
            Ok(FileKind::Coff) => {
                Ok(Some(Self::of_machine(<CoffFile>::parse(data)?.coff_header().machine().0)))
            }
            Ok(FileKind::CoffBig) => {
                Ok(Some(Self::of_machine(<CoffBigFile>::parse(data)?.coff_header().machine().0)))
            }
            Ok(FileKind::Pe32) => Ok(Some(Self::of_machine(
                <PeFile32>::parse(data)?.nt_headers().file_header.machine().0,
            ))),
            Ok(FileKind::Pe64) => Ok(Some(Self::of_machine(
                <PeFile64>::parse(data)?.nt_headers().file_header.machine().0,
            ))),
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
    let mut binary = Binary::of_machine(header.e_machine(endian).0);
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

fn parse_mach_o(data: &[u8]) -> object::Result<Binary> {
    let header = macho::MachHeader64::<Endianness>::parse(data, 0)?;
    let endian = header.endian()?;
    let mut binary = Binary::of_machine(header.cputype(endian).0);
    let mut commands = header.load_commands(endian, data, 0)?;
    while let Some(command) = commands.next()? {
        let text = |place| command.string(endian, place).map(String::from_utf8_lossy);
        match command.variant()? {
            LoadCommandVariant::Rpath(rpath) => binary.run_paths.push(text(rpath.path)?.into()),
            LoadCommandVariant::Dylib(library) => {
                binary.needed.push(text(library.dylib.name)?.trim_start_matches("@rpath/").into());
            }
            _ => {}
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
