//! The store under kills, crowds and `gc`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

fn manifest(word: &str) -> String {
    format!(
        r#"
[recipe.leaf]
write = {{ "leaf.txt" = "{word}" }}
[recipe.steady]
write = {{ "steady.txt" = "steady" }}
[recipe.top]
copy = [{{ from = "leaf" }}, {{ from = "steady" }}]
"#
    )
}

#[test]
fn a_kill_at_any_commit_step_leaves_a_sound_store() {
    for checkpoint in
        ["tree.write", "store.record", "store.sync", "store.rename", "store.renamed", "store.link"]
    {
        for action in ["kill", "enospc"] {
            let world = World::new();
            world.manifest(manifest("one"));
            let trap = format!("{checkpoint}#2={action}");
            assert!(
                !world
                    .command(["build", "top"])
                    .env("PONYPACK_CHECKPOINT", &trap)
                    .output()
                    .unwrap()
                    .status
                    .success(),
                "{trap}"
            );
            assert_eq!(world.ok(["repair"]).stdout, "", "{trap}");
            world.ok(["build", "top"]);
            assert_eq!(world.read("result/leaf.txt"), "one");
            assert_eq!(world.stored(), ["leaf", "steady", "top"]);
        }
    }
}

#[test]
fn killing_the_holder_of_a_lock_lets_the_others_through() {
    let world = World::new();
    world.manifest(manifest("one"));
    let mut holder = held(&world, &["build", "leaf"], "store.rename");
    let mut others = Vec::from_iter((0..7).map(|number| {
        let gate = world.path(&format!("committed-{number}"));
        let mut build = world.command(["build", "leaf", "--quiet"]);
        build.env("PONYPACK_CHECKPOINT", format!("store.renamed=hold:{}", gate.display()));
        (gate, build.stdout(Stdio::null()).spawn().unwrap())
    }));
    holder.kill().unwrap();
    holder.wait().unwrap();
    let mut commits = 0;
    while !others.is_empty() {
        others.retain_mut(|(gate, build)| {
            commits += usize::from(fs::remove_file(gate).is_ok());
            build.try_wait().unwrap().inspect(|status| assert!(status.success())).is_none()
        });
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert_eq!(commits, 1);
    assert_eq!(world.read("result/leaf.txt"), "one");
}

#[test]
fn gc_keeps_what_a_link_leads_to() {
    let world = World::new();
    for word in ["one", "two"] {
        world.manifest(manifest(word));
        world.ok(["build", "top"]);
    }
    assert_eq!(world.ok(["gc", "--dry-run"]).stdout.lines().count(), 2);
    assert_eq!(world.stored().len(), 5);
    world.ok(["gc"]);
    assert_eq!(world.stored(), ["leaf", "steady", "top"]);
    assert_eq!(world.read("result/leaf.txt"), "two");
    fs::remove_file(world.path("result")).unwrap();
    world.ok(["gc", "--all"]);
    assert_eq!(world.stored(), [""; 0]);
}

#[test]
fn gc_spares_what_a_running_build_needs() {
    let world = World::new();
    world.manifest(manifest("one"));
    let build = held(&world, &["build", "top"], "store.rename#3");
    assert_eq!(world.ok(["gc", "--all"]).stdout, "");
    release(&world, build);
    assert_eq!(world.stored(), ["leaf", "steady", "top"]);
}

#[test]
fn gc_spares_what_was_linked_after_it_marked() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    fs::remove_file(world.path("result")).unwrap();
    let gc = held(&world, &["gc"], "gc.marked");
    world.ok(["build", "top"]);
    release(&world, gc);
    assert_eq!(world.stored(), ["leaf", "steady", "top"]);
}

#[test]
fn why_names_the_input_that_changed() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    world.manifest(manifest("two"));
    let expected = "top will be made again:\n  input `leaf` changed\nleaf will be made again:\n  files.leaf.txt: `one` became `two`\n";
    assert_eq!(world.ok(["why", "top"]).stdout, expected);
    let plan = world.ok(["build", "top", "--dry-run"]).stdout;
    assert_eq!(
        plan.lines().map(|line| line.rsplit('-').next().unwrap()).collect::<Vec<_>>(),
        ["leaf", "top"]
    );
    assert_eq!(world.stored().len(), 3);
    world.ok(["build", "top"]);
    assert_eq!(world.ok(["why", "top"]).stdout, expected.replace("will be", "was"));
}

#[test]
fn an_entry_whose_record_is_lost_is_made_again() {
    let world = World::new();
    world.manifest(manifest("one"));
    let out = world.ok(["build", "leaf"]).path();
    fs::write(out.with_file_name("record.json"), "").unwrap();
    fs::remove_file(out.join("leaf.txt")).unwrap();
    world.ok(["build", "leaf"]);
    assert_eq!(world.read("result/leaf.txt"), "one");
}

#[test]
fn the_link_never_replaces_a_file() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.write("result", "mine");
    assert_says(
        &world.fails(["build", "leaf"]),
        &["`result` exists and is not a link", "--out-link"],
    );
    assert_eq!(world.read("result"), "mine");
}

/// A change here orphans every store and cache.
#[test]
fn keys_and_content_hashes_are_stable() {
    let world = World::new();
    world.manifest(manifest("one"));
    let record = &world.ok(["build", "top", "--json"]).json()["record"];
    assert_eq!(record["key"], "65d5fd51123563559495b3256ba42444e7c0f9d84209fd86af246bce1f41e3b2");
    assert_eq!(
        record["content"],
        "7bf975067bc65239cad299d649a5a6ce02b05079991ac445fc2a2b14575ff6d9"
    );
}

#[test]
fn gc_leaves_what_a_carelessly_chosen_home_held_before() {
    let world = World::new();
    world.manifest(manifest("one"));
    let folders = ["downloads", "builds", "staging", "conda", "apt", "objects", "store/v1"];
    let mine = folders.map(|folder| world.write(&format!("{folder}/my-file"), "mine"));
    let download = world.write(&format!("downloads/{}", sha256(b"")), "");
    world.ok(["gc", "--all", "--home", "."]);
    world.ok(["repair", "--home", "."]);
    assert_eq!(mine.iter().find(|file| !file.exists()), None);
    assert!(!download.exists());
}

#[test]
fn an_entry_that_was_emptied_through_its_link_is_made_again() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    // Longer than a tick of the file system's clock.
    std::thread::sleep(std::time::Duration::from_millis(30));
    world.write("result/mine.txt", "mine");
    world.ok(["build", "top"]);
    assert_eq!(world.read("result/mine.txt"), "mine");
    fs::remove_file(world.path("result/leaf.txt")).unwrap();
    assert_says(&world.ok(["build", "top", "--dry-run"]).stdout, &["-top"]);
    world.ok(["build", "top"]);
    assert_eq!(world.read("result/leaf.txt"), "one");
}

#[test]
fn the_link_replaces_no_link_of_the_user_and_needs_a_folder() {
    let world = World::new();
    world.manifest(manifest("one"));
    std::os::unix::fs::symlink(world.write("mine", "mine"), world.path("result")).unwrap();
    assert_says(&world.fails(["build", "leaf"]), &["not a link that ponypack made"]);
    assert_says(&world.fails(["build", "leaf", "-o", "no/link"]), &["no folder `no`"]);
    assert_eq!((&*world.read("result"), world.stored().len()), ("mine", 0));
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let world = World::new();
    world.manifest(manifest("one"));
    let empty = ["HOME", "MIRROR", "CACHE", "TIMEOUT"].map(|name| (format!("PONYPACK_{name}"), ""));
    let built = ok(world.command(["build", "leaf"]).envs(empty)).stdout;
    assert_says(&built, &["/ponypack/store/v1/"]);
}

#[test]
fn a_dry_run_of_gc_lists_all_that_the_real_one_removes() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    fs::remove_file(world.path("result")).unwrap();
    let (hash, id) = (sha256(b""), format!("{}-lost", "0".repeat(32)));
    let leftovers = [
        format!("downloads/{hash}"),
        format!("builds/{id}"),
        format!("staging/{id}"),
        "objects/v1".into(),
        "package-indexes/v1".into(),
    ];
    let leftovers = leftovers.map(|name| world.write(&format!("../home/{name}"), ""));
    let foreseen = world.ok(["gc", "--all", "--dry-run"]).stdout;
    assert_eq!(foreseen.lines().count(), 3 + leftovers.len(), "{foreseen}");
    assert!(leftovers.iter().all(|path| path.exists()));
    assert_eq!(world.ok(["gc", "--all"]).stdout, foreseen);
    assert!(!leftovers.iter().any(|path| path.exists()));
}

#[test]
fn gc_needs_no_room_to_rename() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    fs::remove_file(world.path("result")).unwrap();
    ok(world.command(["gc"]).env("PONYPACK_CHECKPOINT", "store.withdraw=enospc"));
    assert_eq!(world.stored(), [""; 0]);
}

#[test]
fn a_later_failure_keeps_what_was_finished() {
    let world = World::new();
    world.manifest(manifest("one").replace(r#""leaf" }"#, r#""leaf", path = "absent" }"#));
    assert_says(&world.fails(["build", "top"]), &["`leaf` has no `absent`"]);
    world.manifest(manifest("one"));
    assert_eq!(world.ok(["build", "top", "--dry-run"]).stdout.lines().count(), 1);
}

#[test]
fn repair_says_whom_it_waits_for() {
    let world = World::new();
    world.manifest(manifest("one"));
    overwrite(&world.ok(["build", "leaf"]).path().join("leaf.txt"), "two");
    let user = held(&world, &["build", "leaf", "-o", "other"], "store.link");
    let mut repair = world.command(["repair"]).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(repair.stderr.take().unwrap());
    let (sender, first_line) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(said.lines().next()));
    let line = first_line.recv_timeout(std::time::Duration::from_secs(60));
    release(&world, user);
    assert!(repair.wait().unwrap().success());
    assert_says(&format!("{line:?}"), &["waiting for other work on", "-leaf"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_huge_count_of_jobs_starts_few_threads() {
    let world = World::new();
    world.manifest(manifest("one"));
    let most = 4 * std::thread::available_parallelism().unwrap().get() + 8;
    let build = held(&world, &["build", "leaf", "--jobs", &(most + 50).to_string()], "store.link");
    let threads = fs::read_dir(format!("/proc/{}/task", build.id())).unwrap().count();
    release(&world, build);
    assert!(threads <= most, "{threads}");
}

#[test]
fn nothing_is_linked_or_installed_into_an_entry() {
    let world = World::new();
    world.manifest(manifest("one"));
    let entry = world.ok(["build", "leaf"]).path();
    assert_says(
        &fails(world.command(["build", "leaf"]).current_dir(&entry)),
        &["in a store entry"],
    );
    assert_says(
        &world.fails(["install", "--offline", "--prefix", "result/pony"]),
        &["lies in the store"],
    );
    assert_eq!(entry.read_dir().unwrap().count(), 1);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the test command's set-up")]
fn files_reach_the_disk_before_they_are_published() {
    let world = World::new();
    world.manifest(stand_in_manifest(Some("one")));
    let mut strace = std::process::Command::new("strace");
    strace.args(["--follow-forks", "--output=calls", "--trace=syncfs,/^rename"]);
    ok(&mut through(&strace, &world.stand_in(&["install", "--jobs", "1"])));
    let (mut synced, mut published) = (std::collections::BTreeSet::new(), 0);
    for (thread, call) in world.read("calls").lines().filter_map(|line| line.split_once(' ')) {
        if call.contains("syncfs(") {
            synced.insert(thread);
        } else if call.contains("/new\", ") || call.contains("/incoming\", ") {
            assert!(synced.remove(thread), "{call}");
            published += 1;
        }
    }
    assert_eq!(published, world.stored().len() + 1);
}
