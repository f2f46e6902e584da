//! Whether the machine has the disk, the path lengths and the memory for a long build.

use std::io;
use std::path::Path;

use indicatif::DecimalBytes;

use super::BuildError;
use crate::os;

/// The longest name that ecryptfs takes. A long build may count on two such, one inside the other.
const NAME_LENGTH: usize = 143;

pub(super) fn check_disk(name: &str, folder: &Path, whole: u64) -> Result<(), BuildError> {
    let files =
        walkdir::WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    let needed = whole.saturating_sub(files.map(|metadata| metadata.len()).sum());
    let free = fs4::available_space(folder)?;
    if free < needed {
        return Err(BuildError::NoRoom {
            name: name.into(),
            needed: DecimalBytes(needed),
            free: DecimalBytes(free),
        });
    }
    Ok(())
}

pub(super) fn check_lengths(name: &str, folder: &Path) -> Result<(), BuildError> {
    let part = "x".repeat(NAME_LENGTH);
    let made = fs_err::create_dir_all(folder.join(&part).join(&part));
    if made.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidFilename) {
        return Err(BuildError::TooDeep { name: name.into(), length: NAME_LENGTH });
    }
    Ok(made.and_then(|()| os::remove_all(&folder.join(part)))?)
}

/// What the system under `root` can spare, within the limit of each control group around us.
pub(super) fn free_memory(root: &Path) -> Option<u64> {
    let read = |file: &Path| fs_err::read_to_string(root.join(file)).unwrap_or_default();
    let number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    let system = read("proc/meminfo".as_ref())
        .split_once("MemAvailable:")
        .and_then(|(_, kibibytes)| Some(number(kibibytes)? << 10));
    let groups = read("proc/self/cgroup".as_ref());
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let files = Path::new(group).ancestors().map(|at| Path::new(mount).join(at).join(file));
        files.filter_map(|file| number(&read(&file))).min()
    });
    limits.chain(system).min()
}

pub(super) fn fit(jobs: usize, memory: Option<u64>, per_job: u64) -> usize {
    let room = memory.and_then(|memory| usize::try_from(memory.checked_div(per_job)?).ok());
    room.map_or(jobs, |room| room.clamp(1, jobs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_shrink_to_fit_memory_but_never_to_none() {
        assert_eq!(fit(64, Some(16_000), 1_500), 10);
        assert_eq!(fit(4, Some(16_000), 1_500), 4);
        assert_eq!(fit(4, Some(100), 1_500), 1);
        assert_eq!(fit(4, None, 1_500), 4);
        assert_eq!(fit(4, Some(100), 0), 4);
    }

    #[test]
    fn the_tightest_limit_around_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        let after = |file: &str, text: &str| {
            let file = root.path().join(file);
            fs_err::create_dir_all(file.parent().unwrap()).unwrap();
            fs_err::write(file, text).unwrap();
            free_memory(root.path())
        };
        assert_eq!(after("proc/self/cgroup", "4:memory:/docker/a\n0::/ci/job\n"), None);
        assert_eq!(after("proc/meminfo", "MemTotal: 9 kB\nMemAvailable: 8 kB\n"), Some(8192));
        assert_eq!(after("sys/fs/cgroup/ci/job/memory.max", "max\n"), Some(8192));
        assert_eq!(after("sys/fs/cgroup/memory.max", "7000\n"), Some(7000));
        assert_eq!(after("sys/fs/cgroup/ci/memory.max", "6000\n"), Some(6000));
        assert_eq!(after("sys/fs/cgroup/other/memory.max", "1\n"), Some(6000));
        assert_eq!(after("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"), Some(5000));
    }
}
