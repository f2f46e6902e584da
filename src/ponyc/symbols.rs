//! What a runtime archive needs of a sysroot, and what a sysroot's libraries give.

use std::collections::BTreeSet;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, Sym};
use object::{Object, ObjectSymbol};

use super::PonycError;
use crate::tree::map_file;

pub type Symbols = BTreeSet<String>;

/// The symbols that an archive's members need and none of them defines.
pub fn needed_by(archive: &Path) -> Result<Symbols, PonycError> {
    let (mut needed, mut defined) = (Symbols::new(), Symbols::new());
    let read = read_archive(&map_file(archive)?, &mut needed, &mut defined);
    read.map_err(|source| PonycError::Unreadable { path: archive.into(), source })?;
    Ok(&needed - &defined)
}

/// The symbols that a link can take from a library. A linker script gives none itself.
pub fn defined_by(library: &Path) -> Result<Symbols, PonycError> {
    let (bytes, mut defined) = (map_file(library)?, Symbols::new());
    let read = if bytes.starts_with(&object::archive::MAGIC) {
        read_archive(&bytes, &mut Symbols::new(), &mut defined)
    } else if bytes.starts_with(&object::elf::ELFMAG) {
        read_shared(&bytes, &mut defined)
    } else {
        Ok(())
    };
    read.map_err(|source| PonycError::Unreadable { path: library.into(), source })?;
    Ok(defined)
}

fn read_archive(bytes: &[u8], needed: &mut Symbols, defined: &mut Symbols) -> object::Result<()> {
    for member in ArchiveFile::parse(bytes)?.members() {
        // A build with LTO leaves bitcode members, which have no table to read.
        let Ok(file) = object::File::parse(member?.data(bytes)?) else { continue };
        for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
            if !symbol.is_undefined() {
                defined.insert(symbol.name()?.into());
            } else if !symbol.is_weak() {
                needed.insert(symbol.name()?.into());
            }
        }
    }
    Ok(())
}

fn read_shared(bytes: &[u8], defined: &mut Symbols) -> object::Result<()> {
    let file: ElfFile64<'_> = ElfFile64::parse(bytes)?;
    let (endian, table) = (file.endian(), file.elf_dynamic_symbol_table());
    let versions = file.elf_section_table().versions(endian, bytes)?;
    for (index, symbol) in table.enumerate() {
        // A hidden version serves old programs only.
        let hidden = versions
            .as_ref()
            .is_some_and(|versions| versions.version_index(endian, index).is_hidden());
        if !hidden && !symbol.is_undefined(endian) {
            defined.insert(String::from_utf8_lossy(table.symbol_name(endian, symbol)?).into());
        }
    }
    Ok(())
}
