use std::io;
use std::path::Path;

/// Swaps two folders: in one step where the file system can, else through a third name.
pub fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    let between = first.with_added_extension("old");
    super::remove_all(&between)?;
    super::rename(second, &between)?;
    super::rename(first, second)
        .or_else(|error| super::rename(&between, second).and(Err(error)))?;
    super::rename(&between, first)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failed_swap_leaves_the_second_in_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let (absent, present) = (folder.path().join("absent"), folder.path().join("present"));
        std::fs::create_dir(&present).unwrap();
        assert!(super::exchange(&absent, &present).is_err());
        assert!(present.exists());
    }
}
