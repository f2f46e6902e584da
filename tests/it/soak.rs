//! Eight processes on one store, prefix and cache, killed and failed at random.
//!
//! `PONYPACK_SOAK_FAULTS` sets how many faults must land; `PONYPACK_SOAK_SEED` changes which.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ponypack::store::FileLock;

use crate::support::*;

const WORKERS: u64 = 8;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Each of a worker's versions is new, so that every step has real work to be stopped in.
fn work(world: &World, worker: u64, seed: u64, landed: &AtomicUsize, wanted: usize) {
    let link = format!("result-{worker}");
    let mut installed = Vec::<String>::new();
    for round in 0.. {
        if landed.load(Ordering::SeqCst) >= wanted {
            return;
        }
        let dice = noise(seed ^ (worker << 48) ^ (round << 24), 4);
        // Two workers share each version, so that they also meet on one key.
        let manifest = format!("versions/{worker}/ponypack.toml");
        world.write(&manifest, stand_in_manifest(Some(&format!("v{}-{round}", worker / 2))));
        let arguments =
            match (dice[0] % 6, installed.get(usize::from(dice[3]) % installed.len().max(1))) {
                (0, _) => vec!["build", "--out-link", &link],
                (1, _) => vec!["cache", "push", "cache", "--sign-key", "key"],
                (2, _) => vec!["gc", "--all"],
                (3, Some(name)) => vec!["switch", name],
                _ => vec!["install", "--cache", "cache", "--trusted-key", "key.pub"],
            };
        let command =
            || world.stand_in(&[&arguments[..], &["--json", "--manifest", &manifest]].concat());

        let mut faulty = command();
        faulty.stdout(Stdio::null()).stderr(Stdio::null());
        let steps = if matches!(arguments[0], "switch" | "gc") { 4 } else { 40 };
        let status = match ["kill", "enospc", "eio"].get(usize::from(dice[1] % 4)) {
            Some(action) => faulty
                .env("PONYPACK_CHECKPOINT", format!("*#{}={action}", dice[2] % steps + 1))
                .status()
                .unwrap(),
            None => {
                let mut child = faulty.spawn().unwrap();
                std::thread::sleep(Duration::from_millis(dice[2].into()));
                child.kill().unwrap();
                child.wait().unwrap()
            }
        };
        assert!(matches!(status.code(), None | Some(0 | 1)), "{faulty:?} crashed");
        landed.fetch_add(usize::from(!status.success()), Ordering::SeqCst);
        assert!(ok(&mut Command::new(world.path("prefix/bin/ponyc"))).stdout.starts_with('v'));

        let rerun = ok(&mut command()).json();
        installed.extend(rerun["name"].as_str().map(str::to_owned));
    }
}

#[test]
fn random_kills_and_io_errors_break_nothing() {
    let (wanted, seed) =
        (setting("PONYPACK_SOAK_FAULTS", 60) as usize, setting("PONYPACK_SOAK_SEED", 1));
    let (world, landed) = (&World::new(), &AtomicUsize::new(0));
    world.ok(["key", "generate", "key"]);
    world.manifest(stand_in_manifest(Some("v0")));
    ok(&mut world.stand_in(&["install"]));
    ok(&mut world.stand_in(&["cache", "push", "cache", "--sign-key", "key"]));
    std::thread::scope(|scope| {
        for worker in 0..WORKERS {
            scope.spawn(move || work(world, worker, seed, landed, wanted));
        }
    });

    assert_eq!(
        ok(&mut world.stand_in(&["repair"])).stdout,
        "",
        "the store or the prefix was damaged"
    );
    for lock in fs::read_dir(world.home.join("locks")).unwrap() {
        assert!(FileLock::try_exclusive(&lock.unwrap().path()).unwrap().is_some());
    }
    let versions = ok(&mut world.stand_in(&["list", "--json"])).json();
    let folders = fs::read_dir(world.path("prefix/lib/pony"))
        .unwrap()
        .flatten()
        .filter(|folder| folder.file_name().to_string_lossy().starts_with("llvm-"));
    assert_eq!(versions.as_array().unwrap().len(), folders.count());
    println!("{} faults landed", landed.load(Ordering::SeqCst));
}
