use std::io::{self, Read, Seek};

use super::{Target, UnpackError};

const LONGEST_LINK: u64 = 4096;

pub(super) fn entries(
    archive: &mut zip::ZipArchive<impl Read + Seek>,
    target: &mut Target<'_>,
) -> Result<(), UnpackError> {
    for index in 0..archive.len() {
        let listed = archive.by_index_data(index)?;
        // Zip programs on Unix write UTF-8 without saying so.
        let mut name = match str::from_utf8(listed.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => listed.name()?.into(),
        };
        // PowerShell parts names with backslashes. Beside slashes, or from Unix, they belong to a name.
        if listed.system() != zip::System::Unix && !name.trim_end_matches('/').contains('/') {
            name = name.replace('\\', "/");
        }
        let size = listed.size();
        let Some(path) = target.admit(name.as_bytes(), size)? else { continue };
        if listed.encrypted() {
            return Err(UnpackError::Unsupported { path: name, what: "encrypted" });
        }
        let mut entry = archive.by_index(index)?;
        if name.ends_with('/') {
            target.writer.folder(&path)?;
        } else if entry.is_symlink() {
            let mut link_target = Vec::new();
            (&mut entry).take(LONGEST_LINK).read_to_end(&mut link_target)?;
            target.link(&path, &link_target)?;
        } else {
            target.writer.file(
                &path,
                entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
                size,
                &mut entry,
            )?;
        }
        // The checksum is compared on reaching the end.
        if entry.read(&mut [0])? != 0 {
            return Err(
                io::Error::other(format!("`{path}` is longer than the archive says")).into()
            );
        }
    }
    Ok(())
}
