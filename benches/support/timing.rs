//! Times commands in turn, each from a clean disk until its output is on the disk.

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::ok;

const ROUNDS: usize = 5;
/// A command stops taking part once it has used this many seconds.
const ALLOWANCE: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct Timing {
    pub seconds: f64,
    pub peak_bytes: u64,
}

impl fmt::Display for Timing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.2} s, {} MB peak", self.seconds, self.peak_bytes / 1_000_000)
    }
}

pub fn shell(folder: &Path, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder);
    command
}

/// One run, in a working folder whose `out` is emptied first.
pub fn once(command: &Command) -> Timing {
    let folder = command.get_current_dir().unwrap();
    ponypack::os::remove_all(&folder.join("out")).unwrap();
    std::fs::create_dir(folder.join("out")).unwrap();
    let mut measured = Command::new("time");
    measured
        .args(["--format=%M", "--output=peak"])
        .arg(command.get_program())
        .args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => measured.env(name, value),
            None => measured.env_remove(name),
        };
    }
    ponypack::os::sync_tree(folder).unwrap();
    let start = Instant::now();
    ok(measured.current_dir(folder));
    ponypack::os::sync_tree(folder).unwrap();
    let seconds = start.elapsed().as_secs_f64();
    let kibibytes: u64 =
        std::fs::read_to_string(folder.join("peak")).unwrap().trim().parse().unwrap();
    Timing { seconds, peak_bytes: kibibytes * 1024 }
}

/// The median of each command. `after` is given the command's index when it has first run.
pub fn side_by_side(commands: &[Command], mut after: impl FnMut(usize)) -> Vec<Timing> {
    let mut runs: Vec<Vec<Timing>> = vec![Vec::new(); commands.len()];
    for round in 0..ROUNDS {
        for (index, (command, runs)) in commands.iter().zip(&mut runs).enumerate() {
            if runs.iter().map(|run| run.seconds).sum::<f64>() < ALLOWANCE {
                runs.push(once(command));
            }
            if round == 0 {
                after(index);
            }
        }
    }
    let median = |mut runs: Vec<Timing>| {
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        runs[(runs.len() - 1) / 2]
    };
    runs.into_iter().map(median).collect()
}

pub fn compare(what: &str, ours: Timing, peer: &str, theirs: Timing, goal: f64) {
    let ratio = theirs.seconds / ours.seconds;
    println!("{what}: {ours}; {peer}: {:.2} s; {ratio:.1}x (goal {goal}x)", theirs.seconds);
}

/// The median seconds of commands too brief for `once`, run in turn.
pub fn brief<const N: usize>(mut commands: [Command; N], rounds: usize) -> [f64; N] {
    let mut runs = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (command, runs) in commands.iter_mut().zip(&mut runs) {
            let start = Instant::now();
            ok(command);
            runs.push(start.elapsed().as_secs_f64());
        }
    }
    runs.map(|mut runs| {
        runs.sort_by(f64::total_cmp);
        runs[runs.len() / 2]
    })
}

pub fn print_load() {
    println!("load: {}", std::fs::read_to_string("/proc/loadavg").unwrap_or_default().trim());
}
