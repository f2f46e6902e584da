//! Tar, zip, their compressions, and conda and Debian packages.

#![no_main]

use ponypack::unpack::Options;
use ponypack_fuzz::{LIMITS, unpacked};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((flags, archive)) = data.split_first() else { return };
    let options = Options {
        strip: usize::from(flags & 1),
        reroot_links: flags & 2 != 0,
        conda_package: (flags & 4 != 0).then(|| "package".into()),
        ..Options::default()
    };
    if let Some(tree) = unpacked(&with_right_checksums(archive), &options) {
        assert!(tree.size() <= LIMITS.bytes && tree.nodes.len() as u64 <= LIMITS.entries);
    }
});

/// Without this, nearly every change to a tar header would stop at its checksum.
fn with_right_checksums(archive: &[u8]) -> Vec<u8> {
    let mut archive = archive.to_vec();
    for block in archive.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    archive
}
