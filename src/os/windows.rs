//! Windows, where an ordinary user may make no symbolic link and files have no modes.

use std::fs::{File, Metadata};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::ptr::null_mut;

use rayon::prelude::*;
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{GetNamedSecurityInfoW, SE_FILE_OBJECT};
use windows_sys::Win32::Security::{
    CheckTokenMembership, IsWellKnownSid, OWNER_SECURITY_INFORMATION, WinBuiltinAdministratorsSid,
    WinLocalSystemSid,
};

use super::windows_rules;
pub use super::windows_rules::allows_name;

pub const HAS_LINKS_AND_MODES: bool = false;

/// Programs need the first to start, and clang needs the others to find MSVC.
pub const ESSENTIAL_VARIABLES: &[&str] = &["SystemRoot", "ProgramData", "ProgramFiles(x86)"];

/// A junction, which needs no rights but leads only to a folder, and by its absolute path.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    junction::create(link.parent().unwrap_or(link).join(target), link).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot link `{}`: {error}", link.display()))
    })
}

/// No rename replaces a junction, so this takes two steps. What must not be lost is a pointer.
pub fn replace_link(target: &Path, path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        fs_err::remove_dir(path)?;
    }
    symlink(target, path)
}

/// Records a path in one step, as a small file.
pub fn write_pointer(target: &Path, path: &Path) -> io::Result<()> {
    super::write_atomically(path, target.as_os_str().as_encoded_bytes())
}

pub fn read_pointer(path: &Path) -> io::Result<PathBuf> {
    fs_err::read_to_string(path).map(PathBuf::from)
}

/// The file in a prefix's `bin` that starts `program`.
pub fn entry_point(bin: &Path, program: &str) -> PathBuf {
    bin.join(format!("{program}.cmd"))
}

/// `pointer`, given from `bin`, names the bundle beside it that holds the program.
pub fn write_entry_point(bin: &Path, pointer: &str, program: &str) -> io::Result<()> {
    let script = windows_rules::forwarder(pointer, program);
    super::write_atomically(&entry_point(bin, program), script.as_bytes())
}

pub fn is_entry_point(bin: &Path, pointer: &str, program: &str) -> bool {
    fs_err::read_to_string(entry_point(bin, program))
        .is_ok_and(|script| script == windows_rules::forwarder(pointer, program))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    windows_rules::patiently(|| fs_err::rename(from, to), std::thread::sleep)
}

pub fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

/// The read-only attribute is not used: it would bar syncing, and replacing by rename.
pub fn set_file_mode(_file: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn is_executable(_metadata: &Metadata) -> Option<bool> {
    None
}

/// Unlike on Unix, it misses a change whose author puts the modification time back.
pub fn change_stamp(metadata: &Metadata) -> [i64; 4] {
    [metadata.creation_time(), metadata.file_size(), metadata.last_write_time(), 0]
        .map(u64::cast_signed)
}

/// Stable Rust does not give a file's index.
pub fn shared_identity(_: &Metadata) -> Option<[u64; 2]> {
    None
}

/// Whether anyone but this user, its groups, the administrators or the system owns the file.
pub fn is_foreign(path: &Path) -> io::Result<bool> {
    let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let (mut owner, mut descriptor, mut is_ours) = (null_mut(), null_mut(), 0);
    // SAFETY: `name` ends in a zero, and `owner` points into `descriptor`, which is freed last.
    unsafe {
        let (kind, wanted) = (SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION);
        let failure = GetNamedSecurityInfoW(
            name.as_ptr(),
            kind,
            wanted,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor,
        );
        if failure != 0 {
            return Err(io::Error::from_raw_os_error(failure.cast_signed()));
        }
        // FAT volumes record no owner.
        let is_trusted = owner.is_null()
            || (CheckTokenMembership(null_mut(), owner, &mut is_ours) != 0 && is_ours != 0)
            || IsWellKnownSid(owner, WinBuiltinAdministratorsSid) != 0
            || IsWellKnownSid(owner, WinLocalSystemSid) != 0;
        LocalFree(descriptor);
        Ok(!is_trusted)
    }
}

/// Makes everything under a folder durable. Only an administrator may flush a whole volume.
pub fn sync_tree(folder: &Path) -> io::Result<()> {
    walkdir::WalkDir::new(folder).into_iter().par_bridge().try_for_each(|entry| match entry? {
        file if file.file_type().is_file() => {
            match fs_err::OpenOptions::new().write(true).open(file.path()) {
                // Only a hard link to a running program is locked, and that was synced when made.
                Err(_)
                    if file
                        .path()
                        .extension()
                        .is_some_and(|ending| ending == "exe" || ending == "dll") =>
                {
                    Ok(())
                }
                opened => opened?.sync_all(),
            }
        }
        _ => Ok(()),
    })
}

/// NTFS journals names by itself.
pub fn sync_folder(_folder: &Path) -> io::Result<()> {
    Ok(())
}

pub fn exit_code(ending: ExitStatus) -> ExitCode {
    ending.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into()
}

/// Dies as if killed from outside: no destructor runs.
pub fn kill_self() -> ! {
    std::process::abort()
}
