//! Reading and writing one file at many offsets from many threads.

use std::io;

use fs_err::File;

#[cfg(unix)]
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file.file(), buffer, offset)
}

#[cfg(unix)]
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    fs_err::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    use fs_err::os::windows::fs::FileExt;
    let mut done = 0;
    while done < buffer.len() {
        match file.seek_read(&mut buffer[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}

#[cfg(windows)]
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    use fs_err::os::windows::fs::FileExt;
    let mut done = 0;
    while done < bytes.len() {
        match file.seek_write(&bytes[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => done += count,
        }
    }
    Ok(())
}

/// Has the disk start on a range now, so that the sync at the end finds little left to do.
#[cfg(target_os = "linux")]
pub fn start_writeback(file: &File, offset: u64, length: u64) {
    // Linux starts writing the dirty pages of the range, and keeps them cached since they are busy.
    let _ = rustix::fs::fadvise(
        file.file(),
        offset,
        length.try_into().ok(),
        rustix::fs::Advice::DontNeed,
    );
}

#[cfg(not(target_os = "linux"))]
pub fn start_writeback(_file: &File, _offset: u64, _length: u64) {}

/// A second handle whose writes go straight to the disk, where the file system has such a mode.
/// They must be aligned to pages, in memory as in the file.
#[cfg(target_os = "linux")]
pub fn open_uncached(file: &File, size: u64) -> Option<File> {
    use rustix::fs::{FallocateFlags, Mode, OFlags};
    // Writes into allocated space need not take turns.
    rustix::fs::fallocate(file.file(), FallocateFlags::empty(), 0, size).ok()?;
    let flags = OFlags::WRONLY | OFlags::DIRECT | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = rustix::fs::open(file.path(), flags, Mode::empty()).ok()?;
    Some(File::from_parts(handle.into(), file.path()))
}

#[cfg(not(target_os = "linux"))]
pub fn open_uncached(_file: &File, _size: u64) -> Option<File> {
    None
}
