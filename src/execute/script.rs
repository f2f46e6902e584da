//! Runs a recipe's script in the sandbox and adopts what it wrote.

use std::path::Path;

use super::{Attempt, BuildError, Executor, long};
use crate::os::Tether;
use crate::plan::{Script, Step};
use crate::sandbox::{Isolation, Job};
use crate::store::Staging;
use crate::store::upkeep::DOWNLOADS_LEASE;
use crate::tree::{Access, Tree};
use crate::{checkpoint, os};

const EXCERPT_LINES: usize = 15;
const NO_ROOM: u64 = 1 << 20;
/// How compilers, CMake and lit begin to report a failure.
const ERROR_MARKS: [&str; 3] = ["error:", "CMake Error", "FAIL: "];

impl Executor<'_> {
    pub(super) fn run_script(
        &self,
        step: &Step,
        script: &Script,
        staging: &Staging,
        attempt: Attempt,
    ) -> Result<Tree, BuildError> {
        let task = self.reporter.task("building", &step.name);
        let (sandbox, folder) = (self.shared_sandbox()?, self.store.build_folder(&step.id()));
        let env = script.env.iter().map(|(name, value)| (name.clone(), value.into())).collect();
        let mounts = [("tools".into(), self.entry(&script.tools)?.path())].into();
        let mut job = Job {
            folder: folder.clone(),
            system: self.entry(&script.system)?.path(),
            mounts,
            env,
            ..Job::default()
        };
        let root = sandbox.root(&job);
        job.env.extend([
            ("out".into(), root.join("out").into()),
            ("jobs".into(), self.policy.jobs.to_string().into()),
        ]);
        for (name, input) in &script.inputs {
            job.mounts.insert(format!("in/{name}"), self.entry(input)?.path());
            job.env.insert(name.clone(), root.join("in").join(name).into());
        }

        // Keeps `gc --all` away from the object cache.
        let _lease = script.long.map(|_| self.store.lease(DOWNLOADS_LEASE)).transpose()?;
        match script.long {
            Some(long) => self.equip(step, script, long, attempt, &mut job)?,
            None => os::remove_all(&folder)?,
        }
        fs_err::create_dir_all(folder.join("out"))?;
        fs_err::write(folder.join("script"), &script.script)?;

        let log = self.store.log_path(&step.id());
        let stdout = fs_err::File::create(&log)?.into_parts().0;
        // A script that has not yet followed a killed ponypack keeps the lock, and so its folder.
        let (stderr, stdin) = (stdout.try_clone()?, staging.lock.as_stdin()?);
        // Namespaces end with their parent anyway.
        let shell = job.mounts["tools"].join("bin/bash");
        let tether = (sandbox.isolation() < Isolation::Namespaces).then(|| Tether::new(&shell));
        let tether = tether.transpose()?;
        let mut child = sandbox.spawn(&job, &root.join("tools/bin/bash"), |command| {
            tether.iter().for_each(|tether| tether.hold(command));
            command
                .args(["--norc", "-euo", "pipefail"])
                .arg(root.join("script"))
                .stdin(stdin)
                .stdout(stdout)
                .stderr(stderr);
        })?;
        let status = if script.long.is_some() {
            long::follow(&mut child, &log, &task)?
        } else {
            child.wait()?
        };
        drop(tether);
        // The log is on the same disk, so it may not say.
        if !status.success() && fs4::available_space(&folder).is_ok_and(|free| free < NO_ROOM) {
            return Err(BuildError::DiskFull { name: step.name.clone(), folder });
        } else if !status.success() {
            return Err(BuildError::Script {
                name: step.name.clone(),
                status,
                excerpt: excerpt(&fs_err::read(&log)?),
                log,
            });
        }
        checkpoint::reach("script.done")?;
        let tree = adopt(&folder.join("out"), &staging.out())?;
        os::remove_all(&folder)?;
        if tree.nodes.is_empty() {
            return Err(BuildError::NoOutput { name: step.name.clone() });
        }
        Ok(tree)
    }
}

/// Copying, rather than moving, leaves behind the modes, times and hard links that a script made.
fn adopt(written: &Path, out: &Path) -> Result<Tree, BuildError> {
    if !fs_err::symlink_metadata(written).is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(Tree::default());
    }
    let tree = Tree::scan(written)?;
    tree.copy(written, out, Access::ReadOnly)?;
    Ok(tree)
}

/// The lines around the first error in a log, or else its end.
fn excerpt(log: &[u8]) -> String {
    let text = String::from_utf8_lossy(log);
    let lines: Vec<&str> = text.lines().collect();
    let first_error =
        lines.iter().position(|line| ERROR_MARKS.iter().any(|mark| line.contains(mark)));
    let start = first_error
        .map_or(lines.len().saturating_sub(EXCERPT_LINES), |line| line.saturating_sub(2));
    lines[start..]
        .iter()
        .take(EXCERPT_LINES)
        .map(|line| line.chars().take(300).collect::<String>())
        .collect::<Vec<_>>()
        .join("\n")
}
