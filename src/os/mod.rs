//! Everything that differs between the systems that ponypack runs on.

#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(target_os = "macos", path = "seatbelt.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "unconfined.rs")]
pub mod confine;
mod exchange;
mod handover;

mod positioned;
mod sdk;
mod tether;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(any(windows, test))]
mod windows_rules;

pub use exchange::exchange;
pub use handover::{PATH_SEPARATOR, become_command, keep_open, terminate};

pub use positioned::{open_uncached, read_at, start_writeback, write_at};
pub use sdk::system_sdk;
pub use tether::Tether;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use std::io;
use std::path::{Path, PathBuf};

pub const HAS_NAMESPACES: bool = cfg!(target_os = "linux");

/// A path without links, in the form that other programs accept: on Windows, without `\\?\`.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    Ok(dunce::simplified(&fs_err::canonicalize(path)?).into())
}

/// The same for a path whose end need not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let from = |known: &Path| {
        let mut real = real_path(known).ok()?;
        real.extend(path.strip_prefix(known).ok()?);
        Some(real)
    };
    path.ancestors().find_map(from).unwrap_or(path.clone())
}

/// Expands a leading `~`, which a shell leaves alone after `=` and which a file may hold.
pub fn expand_home(path: &Path) -> io::Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path.into()) };
    let home =
        std::env::home_dir().ok_or_else(|| io::Error::other("there is no home folder for `~`"))?;
    Ok(home.join(rest))
}

/// Creates the missing folders of a path for all to read, whatever the umask.
pub fn create_public_folders(path: &Path) -> io::Result<()> {
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs_err::create_dir_all(path)?;
    missing.into_iter().try_for_each(|folder| set_mode(folder, 0o755))
}

/// Removes a file, link or folder with all that it holds. A missing path is not an error.
pub fn remove_all(path: &Path) -> io::Result<()> {
    match fs_err::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(metadata) if !metadata.is_dir() && !metadata.is_symlink() => fs_err::remove_file(path),
        // This removes a link itself, of whichever kind.
        Ok(metadata) if metadata.is_symlink() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_dir_all(path).or_else(|_| {
            // A build may leave folders that even their owner cannot write to.
            open_up(path)?;
            fs_err::remove_dir_all(path)
        }),
    }
}

/// The same for a folder of many megabytes. Freeing a file waits for the disk, so several go at once.
pub fn remove_large(folder: &Path) -> io::Result<()> {
    const THREADS: usize = 8;
    let entries = walkdir::WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    let files = Vec::from_iter(entries.filter(|entry| entry.file_type().is_file()));
    // What stays is tried again, and reported then.
    crate::parallel::map(&files, THREADS, |file| std::fs::remove_file(file.path()).is_ok());
    remove_all(folder)
}

fn open_up(folder: &Path) -> io::Result<()> {
    set_mode(folder, 0o755)?;
    for child in fs_err::read_dir(folder)? {
        let child = child?;
        if child.file_type()?.is_dir() {
            open_up(&child.path())?;
        }
    }
    Ok(())
}

/// Replaces a small file in one step, so that a reader sees the old or the new content whole.
pub fn write_atomically(path: &Path, mut content: &[u8]) -> io::Result<()> {
    write_atomically_from(path, &mut content)
}

pub fn write_atomically_from(path: &Path, content: &mut impl io::Read) -> io::Result<()> {
    let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let mut aside = tempfile::Builder::new().prefix(".ponypack-").tempfile_in(folder)?;
    io::copy(content, &mut aside)?;
    set_mode(aside.path(), 0o644)?;
    aside.as_file().sync_data()?;
    rename(aside.path(), path)
}
