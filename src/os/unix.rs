use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub const HAS_LINKS_AND_MODES: bool = true;

/// What even a cleared environment must keep.
pub const ESSENTIAL_VARIABLES: &[&str] = &[];

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    fs_err::os::unix::fs::symlink(target, link)
}

/// Points the link at `path` to `target` in one step, whether or not it exists.
pub fn replace_link(target: &Path, path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let aside = tempfile::Builder::new()
        .prefix(".ponypack-")
        .make_in(folder, |aside| symlink(target, aside))?;
    rename(aside.path(), path)
}

/// Records a path in one step.
pub fn write_pointer(target: &Path, path: &Path) -> io::Result<()> {
    replace_link(target, path)
}

pub fn read_pointer(path: &Path) -> io::Result<PathBuf> {
    fs_err::read_link(path)
}

/// The file in a prefix's `bin` that starts `program`.
pub fn entry_point(bin: &Path, program: &str) -> PathBuf {
    bin.join(program)
}

/// `pointer`, given from `bin`, names the bundle beside it that holds the program.
pub fn write_entry_point(bin: &Path, pointer: &str, program: &str) -> io::Result<()> {
    symlink(&Path::new(pointer).join("bin").join(program), &bin.join(program))
}

pub fn is_entry_point(bin: &Path, pointer: &str, program: &str) -> bool {
    fs_err::read_link(bin.join(program))
        .is_ok_and(|target| target == Path::new(pointer).join("bin").join(program))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs_err::rename(from, to)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_file_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// `None` where the file system has no such bit.
pub fn is_executable(metadata: &Metadata) -> Option<bool> {
    Some(metadata.mode() & 0o100 != 0)
}

/// Whether this system can give a file that name.
pub fn allows_name(name: &str) -> bool {
    !name.contains('\0')
}

/// Changes whenever the file may have, even if its modification time is put back.
pub fn change_stamp(metadata: &Metadata) -> [i64; 4] {
    [metadata.ino() as i64, metadata.size() as i64, metadata.ctime(), metadata.ctime_nsec()]
}

/// The same for each of a file's hard links, if it has several.
pub fn shared_identity(metadata: &Metadata) -> Option<[u64; 2]> {
    (metadata.is_file() && metadata.nlink() > 1).then(|| [metadata.dev(), metadata.ino()])
}

/// Whether a user other than this one or root owns the file.
pub fn is_foreign(path: &Path) -> io::Result<bool> {
    Ok(![0, rustix::process::geteuid().as_raw()].contains(&fs_err::symlink_metadata(path)?.uid()))
}

/// Makes everything under a folder durable.
pub fn sync_tree(folder: &Path) -> io::Result<()> {
    // One call for the whole file system is far cheaper than one for each of thousands of files.
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(fs_err::File::open(folder)?.file())?;
    #[cfg(not(target_os = "linux"))]
    {
        rustix::fs::sync();
        sync_folder(folder)?;
    }
    Ok(())
}

/// Makes the names in a folder durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    fs_err::File::open(folder)?.sync_all()
}

/// How a child ended, as a shell reports it.
pub fn exit_code(ending: std::process::ExitStatus) -> std::process::ExitCode {
    use std::os::unix::process::ExitStatusExt;
    let code = ending.code().or(ending.signal().map(|signal| 128 + signal));
    (code.unwrap_or(1) as u8).into()
}

/// Dies as if killed from outside: no destructor runs.
pub fn kill_self() -> ! {
    let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    std::process::abort()
}
