//! ELF, Mach-O, COFF and archives of them: their headers and their symbols.

#![no_main]

use ponypack::bundle::binary::Binary;
use ponypack::ponyc::symbols::{defined_by, needed_by};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(Some(binary)) = Binary::parse(data) {
        assert!(binary.machines.len() == 1 || data.starts_with(b"!<arch>\n"));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    if let (Ok(needed), Ok(defined)) = (needed_by(file.path()), defined_by(file.path())) {
        assert!(needed.is_disjoint(&defined));
    }
});
