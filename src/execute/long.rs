//! Runs a build of hours: in a folder that outlives a failure, with a cache and with progress.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use super::room::{check_disk, check_lengths, fit, free_memory};
use super::{Attempt, BuildError, Executor, Worker};
use crate::events::{Task, Unit};
use crate::os;
use crate::plan::{Script, Step};
use crate::project::recipe::Long;
use crate::sandbox::Job;

const MEGABYTE: u64 = 1_000_000;
const POLL: Duration = Duration::from_millis(100);
/// In a build folder, the conditions under which it may be used again.
const STAMP: &str = "stamp";
const CACHE_MOUNT: &str = "cache";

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
            let listed = workers.iter().map(Worker::resolved);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ninjas_counts_are_progress() {
        assert_eq!(counts("[12/3054] Building CXX object a.o\n"), Some((12, 3054)));
        assert_eq!(counts("[a/b] x"), None);
        assert_eq!(counts("note: [1/2]"), None);
    }
}
