//! What a build of hours needs: room, a folder that outlives a failure, a cache and progress.

use std::fmt;
use std::io::{self, BufRead, BufReader};
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU16;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::str::FromStr;
use std::time::Duration;

use indicatif::DecimalBytes;

use super::{Attempt, BuildError, Executor};
use crate::events::{Task, Unit};
use crate::os;
use crate::plan::{Script, Step};
use crate::project::recipe::Long;
use crate::sandbox::Job;

const MEGABYTE: u64 = 1_000_000;
const POLL: Duration = Duration::from_millis(100);
/// In a build folder, the conditions under which it may be used again.
const STAMP: &str = "stamp";
/// The longest name that ecryptfs takes. A long build may count on two such, one inside the other.
const NAME_LENGTH: usize = 143;
const CACHE_MOUNT: &str = "cache";

/// A machine that takes compiles: `HOST[:PORT][/JOBS]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Worker {
    host: String,
    port: u16,
    jobs: NonZeroU16,
}

impl Worker {
    const DEFAULT_PORT: u16 = 3632;
    const DEFAULT_JOBS: &str = "4";

    /// The sandbox has no resolver, so a name is looked up outside it.
    fn address(&self) -> Result<SocketAddr, BuildError> {
        let found = (self.host.trim_matches(['[', ']']), self.port).to_socket_addrs();
        found
            .and_then(|addresses| addresses.min().ok_or(io::ErrorKind::NotFound.into()))
            .map_err(|source| BuildError::Worker { worker: self.to_string(), source })
    }
}

impl FromStr for Worker {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (place, jobs) = text.split_once('/').unwrap_or((text, Self::DEFAULT_JOBS));
            let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
                Some((host, port)) => (host, port.parse().ok()?),
                None => (place, Self::DEFAULT_PORT),
            };
            url::Host::parse(host).ok()?;
            Some(Self { host: host.into(), port, jobs: jobs.parse().ok()? })
        };
        parse().ok_or_else(|| "a worker is HOST[:PORT][/JOBS], such as `builder:3632/16`".into())
    }
}

impl fmt::Display for Worker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}/{}", self.host, self.port, self.jobs)
    }
}

impl Executor<'_> {
    /// Readies the folder of a long build, and gives its job what the recipe declares.
    pub(super) fn equip(
        &self,
        step: &Step,
        script: &Script,
        long: Long,
        attempt: Attempt,
        job: &mut Job,
    ) -> Result<(), BuildError> {
        let sandbox = self.shared_sandbox()?;
        // Nothing in the folder is synced, so after a restart of the machine it cannot be trusted.
        let boot = fs_err::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let workers = self.workers_for(script);
        let stamp = format!("{} {} {attempt:?} {boot}", step.key, sandbox.isolation());
        let stamp_path = job.folder.join(STAMP);
        if attempt == Attempt::First
            && fs_err::read_to_string(&stamp_path).is_ok_and(|found| found == stamp)
        {
            self.reporter.note(format!("resuming {}", step.name));
            os::remove_all(&job.folder.join("out"))?;
        } else {
            os::remove_all(&job.folder)?;
        }
        fs_err::create_dir_all(&job.folder)?;
        check_disk(&step.name, &job.folder, long.disk_mb.saturating_mul(MEGABYTE))?;
        check_lengths(&step.name, &job.folder)?;
        os::write_atomically(&stamp_path, stamp.as_bytes())?;

        let memory = free_memory(Path::new("/"));
        let jobs = fit(self.policy.jobs, memory, long.job_memory_mb.saturating_mul(MEGABYTE));
        if jobs < self.policy.jobs {
            self.reporter.note(format!(
                "{} runs {jobs} of {} jobs at once, to fit in memory",
                step.name, self.policy.jobs
            ));
        }
        job.env.insert("jobs".into(), jobs.to_string().into());

        if long.object_cache && attempt == Attempt::First {
            let tools = self.entry(&script.tools)?.record.content;
            let cache = self.store.objects_folder().join(tools.to_string());
            fs_err::create_dir_all(&cache)?;
            job.writable.insert(CACHE_MOUNT.into(), cache);
            job.env.insert("cache".into(), sandbox.root(job).join(CACHE_MOUNT).into());
        }
        if !workers.is_empty() {
            let listed =
                workers.iter().map(|worker| Ok(format!("{}/{}", worker.address()?, worker.jobs)));
            let listed = listed.collect::<Result<Vec<_>, BuildError>>()?.join(" ");
            self.reporter
                .note(format!("{} may use the network, for its workers: {listed}", step.name));
            job.network = true;
            job.env.insert("workers".into(), listed.into());
        }
        Ok(())
    }

    /// The user names workers, and the recipe says that it can use them. Neither alone opens the sandbox.
    pub(super) fn workers_for(&self, script: &Script) -> &[Worker] {
        if script.distributed { &self.policy.workers } else { &[] }
    }
}

/// Waits for a script, reporting each `[done/total]` line that it writes to its log.
pub(super) fn follow(child: &mut Child, log: &Path, task: &Task) -> io::Result<ExitStatus> {
    let (mut log, mut line) = (BufReader::new(fs_err::File::open(log)?), Vec::new());
    loop {
        let status = child.try_wait()?;
        let mut latest = None;
        while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            latest = counts(&String::from_utf8_lossy(&line)).or(latest);
            line.clear();
        }
        if let Some((done, total)) = latest {
            task.progress(done, Some(total), Unit::Steps);
        }
        match status {
            Some(status) => return Ok(status),
            None => std::thread::sleep(POLL),
        }
    }
}

fn counts(line: &str) -> Option<(u64, u64)> {
    let (done, total) = line.strip_prefix('[')?.split_once(']')?.0.split_once('/')?;
    Some((done.parse().ok()?, total.parse().ok()?))
}

fn check_disk(name: &str, folder: &Path, whole: u64) -> Result<(), BuildError> {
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

fn check_lengths(name: &str, folder: &Path) -> Result<(), BuildError> {
    let part = "x".repeat(NAME_LENGTH);
    let made = fs_err::create_dir_all(folder.join(&part).join(&part));
    if made.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidFilename) {
        return Err(BuildError::TooDeep { name: name.into(), length: NAME_LENGTH });
    }
    Ok(made.and_then(|()| os::remove_all(&folder.join(part)))?)
}

/// What the system under `root` can spare, within the limit of each control group around us.
fn free_memory(root: &Path) -> Option<u64> {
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

fn fit(jobs: usize, memory: Option<u64>, per_job: u64) -> usize {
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

    #[test]
    fn only_ninjas_counts_are_progress() {
        assert_eq!(counts("[12/3054] Building CXX object a.o\n"), Some((12, 3054)));
        assert_eq!(counts("[a/b] x"), None);
        assert_eq!(counts("note: [1/2]"), None);
    }

    #[test]
    fn workers_are_read_with_defaults() {
        let read = |text: &str| text.parse::<Worker>().map(|worker| worker.to_string()).ok();
        assert_eq!(read("builder").as_deref(), Some("builder:3632/4"));
        assert_eq!(read("127.0.0.1:9/16").as_deref(), Some("127.0.0.1:9/16"));
        assert_eq!(read("[::1]/2").as_deref(), Some("[::1]:3632/2"));
        for bad in ["", "a b", "user@host", "host:x", "host/0", "::1"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
